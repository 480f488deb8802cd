"""The kernels of `PairTest`. A graph's colours are a matrix, with c(u, v) at [v, u].

A term is four integers: the range of w, whether x is u, and the view masks of two factors. Here x
is the term's `near` node, and y is the other node of the pair. The term adds to (x, y) the sum over
w of `first[x, w] * second[w, y]`, where each factor hashes a set of views of the matrix. The inner
loop therefore adds a multiple of one contiguous row to another.
"""

import numpy as np

from wlkit.runtime.kernels import Array, kernel
from wlkit.runtime.tiers import tiered
from wlkit.wl.hashing import SELF_WEIGHT, compute_table_size, mix64, update_colors

# View bits. At [r, c], these views read [r, c], [c, r], [r, r] and [c, c] of the colour matrix.
IDENTITY, TRANSPOSED, ROW_DIAGONAL, COLUMN_DIAGONAL = 1, 2, 4, 8
NO_NODE, NEIGHBORS, ALL_NODES = range(3)  # the range of w


@tiered(lambda start, stop, groups, offsets, cell_offsets, *_: 8 * int(cell_offsets[-1]) ** 1.5)
def refine_pair_colors(
    start: int,
    stop: int,
    group_offsets: Array,
    offsets: Array,
    cell_offsets: Array,
    indptr: Array,
    neighbors: Array,
    weights: Array,
    terms: Array,
    pool_by_v: bool,
    max_rounds: int,
    paired: bool,
    colors: Array,
    node_colors: Array,
    rounds: Array,
) -> None:
    """Refine the `colors` of groups `start:stop` in place, and pool them into `node_colors`.

    If `paired`, a group is two graphs, and stops at the first round that separates them.
    """
    max_group_cells = max_graph_cells = 0
    for group in range(start, stop):
        max_group_cells = max(
            max_group_cells,
            cell_offsets[group_offsets[group + 1]] - cell_offsets[group_offsets[group]],
        )
    for graph in range(group_offsets[start], group_offsets[stop]):
        max_graph_cells = max(max_graph_cells, cell_offsets[graph + 1] - cell_offsets[graph])
    sums = np.empty(max_group_cells, np.uint64)
    scratch = np.empty((3, max_graph_cells), np.uint64)
    table = np.empty(compute_table_size(max_group_cells), np.uint32)
    for group in range(start, stop):
        first, last = group_offsets[group], group_offsets[group + 1]
        group_colors = colors[cell_offsets[first] : cell_offsets[last]]
        split = True
        while True:
            done = rounds[group] == max_rounds or not split
            if done or paired:
                difference = np.uint64(0)
                for graph in range(first, last):
                    pooled = node_colors[offsets[graph] : offsets[graph + 1]]
                    difference = (
                        _pool_node_colors(colors[cell_offsets[graph] :], pool_by_v, pooled)
                        - difference
                    )
                if done or difference:
                    break
            for graph in range(first, last):
                base = offsets[graph]
                graph_indptr = indptr[base : offsets[graph + 1] + 1]
                graph_sums = sums[cell_offsets[graph] - cell_offsets[first] :]
                _sum_terms(
                    colors[cell_offsets[graph] :],
                    terms,
                    base,
                    graph_indptr,
                    neighbors,
                    weights,
                    scratch,
                    graph_sums,
                )
            split = update_colors(group_colors, sums, table)
            rounds[group] += 1


@tiered()
def initialize_pair_colors(
    offsets: Array, cell_offsets: Array, labels: Array, colors: Array
) -> None:
    """Hash into each cell (u, v) of `colors` the label of v, and whether u equals v."""
    for graph in range(len(offsets) - 1):
        n = offsets[graph + 1] - offsets[graph]
        matrix = _as_matrix(colors[cell_offsets[graph] :], n)
        for v in range(n):
            label = labels[offsets[graph] + v] * SELF_WEIGHT
            for u in range(n):
                matrix[v, u] = mix64(matrix[v, u] + label)
            matrix[v, v] = mix64(matrix[v, v])


@kernel
def _as_matrix(hashes: Array, n: int) -> Array:
    return hashes[: n * n].reshape(n, n)


@kernel
def _pool_node_colors(colors: Array, pool_by_v: bool, node_colors: Array) -> np.uint64:
    """Write each node's multiset of pair colours to `node_colors`; return the graph's hash."""
    n = len(node_colors)
    matrix = _as_matrix(colors, n)
    _fill_zeros(node_colors, n)
    for v in range(n):
        if pool_by_v:
            node_colors[v] = _sum_hashes(matrix[v])
        else:
            _add_scaled(node_colors, np.uint64(1), matrix[v])
    for v in range(n):
        node_colors[v] = mix64(node_colors[v])
    return _sum_hashes(node_colors)


@kernel
def _sum_terms(
    flat_colors: Array,
    terms: Array,
    base: int,
    indptr: Array,
    neighbors: Array,
    weights: Array,
    scratch: Array,
    flat_sums: Array,
) -> None:
    """Write the sum of all `terms` for each cell of one graph to `flat_sums`."""
    n = len(indptr) - 1
    if n == 0:
        return
    colors = _as_matrix(flat_colors, n)
    sums = _as_matrix(flat_sums, n)
    _fill_zeros(flat_sums, n * n)
    salt = SELF_WEIGHT
    for term in terms:
        w_range, near_u, first_views, second_views = term[0], term[1], term[2], term[3]
        salt = mix64(salt) | np.uint64(1)
        first = _build_view(colors, first_views, _as_matrix(scratch[0], n))
        second = _build_view(colors, second_views, _as_matrix(scratch[1], n))
        if w_range == NO_NODE:
            _add_scaled(flat_sums[: n * n], salt, first.reshape(n * n))
            continue
        out = sums
        if near_u:
            _fill_zeros(scratch[2], n * n)
            out = _as_matrix(scratch[2], n)
        for x in range(n):
            row_constant = np.uint64(0)
            if w_range == ALL_NODES and not second_views:
                row_constant = salt * _sum_hashes(first[x])
            else:
                for i in range(n if w_range == ALL_NODES else indptr[x + 1] - indptr[x]):
                    w, factor = i, salt
                    if w_range == NEIGHBORS:
                        w = neighbors[indptr[x] + i] - base
                        factor *= weights[indptr[x] + i if len(weights) > 1 else 0]
                    if first_views:
                        factor *= mix64(first[x, w])
                    row_constant += factor
                    for y in range(n if second_views else 0):
                        out[x, y] += factor * second[w, y]
            for y in range(0 if second_views else n):
                out[x, y] += row_constant
        for v in range(n if near_u else 0):
            for u in range(n):
                sums[v, u] += out[u, v]


@kernel
def _build_view(colors: Array, views: int, out: Array) -> Array:
    """Return a matrix that hashes together the views of `colors` in the mask `views`.

    The result is `out`, or `colors` itself if no view other than IDENTITY is requested.
    """
    if views <= IDENTITY:
        return colors
    n = len(colors)
    diagonal = np.diag(colors) if views & COLUMN_DIAGONAL else colors[0]
    for r in range(n):
        if views == TRANSPOSED:
            for c in range(n):
                out[r, c] = colors[c, r]
            continue
        row_color = mix64(colors[r, r]) if views & ROW_DIAGONAL else np.uint64(0)
        for c in range(n):
            out[r, c] = row_color
        for c in range(n if views & IDENTITY else 0):
            out[r, c] = mix64(out[r, c] * SELF_WEIGHT + colors[r, c])
        for c in range(n if views & TRANSPOSED else 0):
            out[r, c] = mix64(out[r, c] * SELF_WEIGHT + colors[c, r])
        for c in range(n if views & COLUMN_DIAGONAL else 0):
            out[r, c] = mix64(out[r, c] * SELF_WEIGHT + diagonal[c])
    return out


@kernel
def _add_scaled(out: Array, factor: np.uint64, hashes: Array) -> None:
    for i in range(len(out)):
        out[i] += factor * hashes[i]


@kernel
def _sum_hashes(hashes: Array) -> np.uint64:
    total = np.uint64(0)
    for i in range(len(hashes)):
        total += hashes[i]
    return total


@kernel
def _fill_zeros(hashes: Array, count: int) -> None:
    for i in range(count):
        hashes[i] = 0

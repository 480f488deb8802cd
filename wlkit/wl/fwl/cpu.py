"""The CPU backend of k-FWL.

Its kernels view a tensor as [graphs, n ** (k - 1), width]. A row holds the tuples that share a
prefix, which is their first k - 1 nodes.
"""

from collections.abc import Sequence

import numpy as np

from wlkit.runtime.kernels import THREAD_COUNT, Array, kernel, run_in_chunks
from wlkit.runtime.memory import get_free_memory, require_memory
from wlkit.runtime.tiers import tiered
from wlkit.wl.fwl.symmetry import RowOrbits, copy_rows
from wlkit.wl.fwl.tuples import compute_initial_pair_colors, compute_padded_width
from wlkit.wl.hashing import SELF_WEIGHT, compute_table_size, has_split, mix64

_BAND_ROWS = 4
_LANES = 8
_SMALL_JOB_BYTES = 2**24  # below this, querying the free memory takes longer than the job
_TILE_COLORS = 2**16


class CpuBackend:
    """The `FwlBackend` that runs Numba kernels on NumPy arrays."""

    lanes = _LANES
    uses_orbits = True
    batch_tuples = 2**16  # a batch stays in the core's cache

    def require_capacity(self, k: int, n: int, graph_count: int, job: str) -> bool:
        # Each tuple needs k factors, a sum, and up to four 4-byte hash table slots.
        byte_count = (
            graph_count * n ** (k - 1) * compute_padded_width(n, self.lanes) * (8 * k + 8 + 16)
        )
        require_memory(byte_count, job)
        return byte_count < _SMALL_JOB_BYTES or THREAD_COUNT * byte_count < get_free_memory()

    def zeros(self, *shape: int) -> Array:
        return np.zeros(shape, np.int64)

    def to_device(self, array: Array) -> Array:
        return array

    to_host = to_device

    def mix_hashes(self, hashes: Array, out: Array) -> None:
        if hashes is out:
            _mix_in_place(hashes.view(np.uint64).reshape(-1))
        else:
            _mix_into(hashes.view(np.uint64).reshape(-1), out.view(np.uint64).reshape(-1))

    def find_splits(self, colors: Array, sums: Array) -> Array:
        colors, sums = (hashes.view(np.uint64).reshape(len(sums), -1) for hashes in (colors, sums))
        return _find_splits(colors, sums, np.empty(compute_table_size(colors.shape[1]), np.uint32))

    def contract_factors(
        self, factors: Array, keys: Array, sums: Array, orbits: Sequence[RowOrbits] = ()
    ) -> None:
        graph_count, n = keys.shape
        sums = sums.view(np.uint64).reshape(graph_count, -1, sums.shape[-1])
        factors = factors.view(np.uint64).reshape(-1, *sums.shape)
        row_count = graph_count * sums.shape[1]
        is_copied = np.zeros(sums.shape[:2], np.bool_)
        for graph, graph_orbits in enumerate(orbits):
            is_copied[graph, graph_orbits.copies[:, 0]] = True
        run_in_chunks(
            _contract_rows, row_count, row_count * n**2 // 256, n, factors, keys, is_copied, sums
        )
        for graph, graph_orbits in enumerate(orbits):
            copy_rows(*graph_orbits, sums[graph])
        _copy_sorted_sums(len(factors), n, keys, sums)


@tiered(lambda bases, n, *_: 4 * n**3)
def find_2fwl_separating_round(
    bases: Array, n: int, indptr: Array, neighbors: Array, weights: Array, labels: Array
) -> int:
    """Return the first round at which 2-FWL separates two graphs of `n` nodes, or -1.

    This fuses the steps of `TupleColoring` into one kernel, because for a single small pair the
    overhead of their Python calls exceeds the work. Only the hashing loops are specific to it.
    """
    width = compute_padded_width(n, _LANES)
    factors = np.zeros((2, 2, n, width), np.uint64)
    colors, mixed = factors[0], factors[1]
    sums = np.zeros((2, n, width), np.uint64)
    cells, values = compute_initial_pair_colors(bases, n, indptr, neighbors, weights, labels)
    for i in range(len(cells)):
        row, v = divmod(cells[i], n)
        sums[row // n, row % n, v] = values[i]
    node_keys = np.empty((2, n), np.uint64)  # hashed into the next colours of each node's row
    for graph in range(2):
        for u in range(n):
            node_keys[graph, u] = sums[graph, u, u]
        for u in range(n):
            colors[graph, u, :n] = node_keys[graph]
    is_copied = np.zeros((2, n), np.bool_)
    table = np.empty(compute_table_size(n * width), np.uint32)
    round_count = 0
    split = True
    while True:
        difference = np.uint64(0)
        for graph in range(2):
            difference = -difference
            for u in range(n):
                key = np.uint64(0)
                salt = mix64(node_keys[graph, u])
                for v in range(n):
                    color = mix64(
                        mix64(colors[graph, u, v] + salt) * SELF_WEIGHT + sums[graph, u, v]
                    )
                    colors[graph, u, v] = color
                    mixed[graph, u, v] = mix64(color)
                    key += mix64(color)
                node_keys[graph, u] = key
                difference += key
        if difference:
            return round_count
        if not split:
            return -1
        keys = node_keys.view(np.int64)
        _contract_rows(0, 2 * n, n, factors, keys, is_copied, sums)
        _copy_sorted_sums(2, n, keys, sums)
        # If only the second graph splits, the next colours separate the two graphs.
        split = _find_splits(colors[:1].reshape(1, -1), sums[:1].reshape(1, -1), table)[0]
        round_count += 1


@tiered()
def _mix_into(hashes: Array, out: Array) -> None:
    for i in range(len(hashes)):
        out[i] = mix64(hashes[i])


@tiered()
def _mix_in_place(hashes: Array) -> None:
    """Mix `hashes` in place. The loop of `_mix_into` is vectorised only without overlap."""
    for i in range(len(hashes)):
        hashes[i] = mix64(hashes[i])


@tiered()
def _find_splits(colors: Array, sums: Array, table: Array) -> Array:
    """Return, for each graph, whether two tuples of equal colour have different sums."""
    split = np.empty(len(colors), np.bool_)
    # A prefix is tested first: it contains most splits, and clearing the whole table is slow.
    prefix_size = colors.shape[1] // 16
    for graph in range(len(colors)):
        graph_colors, graph_sums = colors[graph], sums[graph]
        split[graph] = has_split(
            graph_colors[:prefix_size], graph_sums[:prefix_size], table
        ) or has_split(graph_colors, graph_sums, table)
    return split


@kernel
def _decode_prefix(row: int, n: int, prefix: Array) -> None:
    """Write the nodes of `row`, which are its base-n digits, to `prefix`."""
    for i in range(len(prefix) - 1, -1, -1):
        prefix[i] = row % n
        row //= n


@kernel
def _get_banded_row(index: int, outer_count: int, n: int) -> int:
    """Return the row at `index` in a cache-friendly order.

    `_BAND_ROWS` consecutive rows end in the same node, and therefore read the same factors.
    """
    band, index_in_band = divmod(index, _BAND_ROWS * n)
    last_node, offset = divmod(index_in_band, min(_BAND_ROWS, outer_count - _BAND_ROWS * band))
    return (_BAND_ROWS * band + offset) * n + last_node


@tiered(lambda start, stop, n, *_: (stop - start) * n**2)
def _contract_rows(
    start: int, stop: int, n: int, factors: Array, keys: Array, is_copied: Array, sums: Array
) -> None:
    """Write the sum over w of the k factors' product, for sorted tuples in rows `start:stop`."""
    k, _, row_count, width = factors.shape
    prefix, bases = np.empty((2, k - 1), np.int64)
    last_nodes = np.empty(n + 4, np.int64)
    product = np.empty(width, np.uint64)
    # All rows process one tile of last nodes before the next, so that the tile stays in cache.
    tile, job_count = max(32, _TILE_COLORS // width), stop - start
    for step in range(-(-n // tile) * job_count):
        first, job = step // job_count * tile, start + step % job_count
        graph, row = job // row_count, _get_banded_row(job % row_count, row_count // n, n)
        if is_copied[graph, row]:
            continue
        key = keys[graph]
        _decode_prefix(row, n, prefix)
        is_sorted = True
        for j in range(k - 1):
            is_sorted &= j == 0 or key[prefix[j - 1]] <= key[prefix[j]]
            bases[j] = 0
            for i in range(k - 1):
                if i != j:
                    bases[j] = (bases[j] + prefix[i]) * n
        if not is_sorted:
            continue
        count, min_key = 0, key[prefix[-1]]
        for x in range(first, min(first + tile, n)):
            last_nodes[count] = x
            count += key[x] >= min_key
        for i in range(count, count + 4):
            last_nodes[i] = last_nodes[0]
        row_factor, out = factors[k - 1, graph, row], sums[graph, row]
        if k == 2:
            _compute_dots(row_factor, factors[0, graph], last_nodes, count, out)
        elif k == 3:
            left, right = factors[0, graph, bases[0] :], factors[1, graph, bases[1] :]
            _compute_triple_dots(row_factor, left, right, last_nodes, count, out)
        else:
            for x in last_nodes[:count]:
                for w in range(width):
                    product[w] = row_factor[w]
                for j in range(k - 1):
                    factor = factors[j, graph, bases[j] + x]
                    for w in range(width):
                        product[w] *= factor[w]
                out[x] = product.sum()


@kernel
def _compute_dots(
    row_factor: Array, rows: Array, last_nodes: Array, count: int, out: Array
) -> None:
    """Set `out[x]` to the dot product of `row_factor` and `rows[x]`, for `last_nodes[:count]`.

    Unrolling by four shares the loads of `row_factor`, and saturates the multipliers.
    """
    for i in range(0, count, 4):
        a, b, c, d = last_nodes[i], last_nodes[i + 1], last_nodes[i + 2], last_nodes[i + 3]
        p = q = r = s = np.uint64(0)
        for w in range(len(row_factor)):
            p += row_factor[w] * rows[a, w]
            q += row_factor[w] * rows[b, w]
            r += row_factor[w] * rows[c, w]
            s += row_factor[w] * rows[d, w]
        out[a], out[b], out[c], out[d] = p, q, r, s


@kernel
def _compute_triple_dots(
    row_factor: Array, left: Array, right: Array, last_nodes: Array, count: int, out: Array
) -> None:
    """Set `out[x]` to the sum of `row_factor * left[x] * right[x]`, as in `_compute_dots`."""
    for i in range(0, count, 4):
        a, b, c, d = last_nodes[i], last_nodes[i + 1], last_nodes[i + 2], last_nodes[i + 3]
        p = q = r = s = np.uint64(0)
        for w in range(len(row_factor)):
            p += row_factor[w] * left[a, w] * right[a, w]
            q += row_factor[w] * left[b, w] * right[b, w]
            r += row_factor[w] * left[c, w] * right[c, w]
            s += row_factor[w] * left[d, w] * right[d, w]
        out[a], out[b], out[c], out[d] = p, q, r, s


@tiered()
def _copy_sorted_sums(k: int, n: int, keys: Array, sums: Array) -> None:
    """Copy to each tuple the sum of its sorted form."""
    graph_count, row_count, width = sums.shape
    prefix = np.empty(k - 1, np.int64)
    bases, strides = np.empty((2, k), np.uint64)
    flat_indices = np.empty(n, np.uint64)
    for graph in range(graph_count):
        key, flat = keys[graph], sums[graph].reshape(-1)
        for row in range(row_count):
            _decode_prefix(row, n, prefix)
            for i in range(1, k - 1):  # a stable sort, so the order never depends on node indices
                while i and key[prefix[i - 1]] > key[prefix[i]]:
                    prefix[i - 1], prefix[i] = prefix[i], prefix[i - 1]
                    i -= 1
            for position in range(k):
                bases[position], stride = 0, 1
                for i in range(k - 1, -1, -1):
                    if i == position:
                        strides[position] = stride
                    else:
                        bases[position] += np.uint64(stride * prefix[i - (i > position)])
                    stride *= width if i == k - 1 else n
            for x in range(n):
                flat_indices[x] = bases[0] + strides[0] * np.uint64(x)
            for i in range(k - 1):
                min_key, base, step = key[prefix[i]], bases[i + 1], strides[i + 1]
                for x in range(n):
                    flat_indices[x] = (
                        base + step * np.uint64(x) if key[x] >= min_key else flat_indices[x]
                    )
            out = sums[graph, row]
            for x in range(n):
                out[x] = flat[flat_indices[x]]

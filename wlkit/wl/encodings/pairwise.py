"""Compute encodings of node pairs, as flat uint64 arrays.

A graph of n nodes has n * n cells, and the pair (u, v) is its cell v * n + u.
"""

import numpy as np

from wlkit.graphs import Graph
from wlkit.graphs.ragged import offsets_to_index, sizes_to_offsets
from wlkit.runtime.kernels import Array, kernel, run_in_chunks
from wlkit.runtime.tiers import tiered
from wlkit.wl.color.arcs import build_wl_arcs, compute_initial_colors
from wlkit.wl.encodings.modular import compute_resistances
from wlkit.wl.hashing import SELF_WEIGHT, mix64


def compute_cell_offsets(graphs: Graph) -> Array:
    """Return the index of each graph's first cell, shape [graphs + 1]."""
    return sizes_to_offsets(graphs.sizes**2)


def compute_row_offsets(graphs: Graph) -> Array:
    """Return the index of the first cell (·, v) of each node v, shape [nodes + 1]."""
    return sizes_to_offsets(np.repeat(graphs.sizes, graphs.sizes))


def compute_cell_indices(graphs: Graph, u: Array, v: Array) -> Array:
    """Return the cell index of each pair (u[i], v[i]), given collection-wide node indices."""
    return np.asarray(
        compute_row_offsets(graphs)[v] + u - graphs.offsets[offsets_to_index(graphs.offsets)[u]]
    )


def encode_edges(graphs: Graph) -> Array:
    """Return the total weight of the arcs between each pair, or 0 if there is none."""
    arcs = build_wl_arcs(graphs)
    out = np.zeros(compute_cell_offsets(graphs)[-1], np.uint64)
    np.add.at(
        out,
        compute_cell_indices(graphs, arcs.neighbors, offsets_to_index(arcs.indptr)),
        arcs.weights,
    )
    return out


def encode_endpoints(graphs: Graph) -> Array:
    """Return a hash of the labels and loops of both nodes of each pair."""
    arcs = build_wl_arcs(graphs)
    loops = arcs.neighbors == offsets_to_index(arcs.indptr)
    node_colors = compute_initial_colors(graphs)
    np.add.at(node_colors, arcs.neighbors[loops], np.broadcast_to(arcs.weights, loops.shape)[loops])
    return _combine_endpoint_colors(
        graphs.offsets, compute_cell_offsets(graphs), mix64(node_colors)
    )


def encode_distances(graphs: Graph) -> Array:
    """Return 1 + each pair's distance in hops, ignoring direction, or 0 if it is disconnected."""
    arcs = build_wl_arcs(graphs)
    row_offsets = compute_row_offsets(graphs)
    out = np.zeros(row_offsets[-1], np.uint64)
    bases = graphs.offsets[offsets_to_index(graphs.offsets)]
    run_in_chunks(
        _run_bfs,
        graphs.num_nodes,
        8 * len(out),
        bases,
        row_offsets,
        arcs.indptr,
        arcs.neighbors,
        out,
    )
    return out


def encode_resistances(graphs: Graph) -> Array:
    """Return a hash of each pair's exact effective resistance."""
    return np.asarray(
        mix64(compute_resistances(graphs, compute_cell_offsets(graphs)).view(np.uint64))
    )


@kernel
def _combine_endpoint_colors(offsets: Array, cell_offsets: Array, node_colors: Array) -> Array:
    out = np.empty(cell_offsets[-1], np.uint64)
    for graph in range(len(offsets) - 1):
        colors = node_colors[offsets[graph] : offsets[graph + 1]]
        for v in range(len(colors)):
            row = out[cell_offsets[graph] + v * len(colors) :]
            for u in range(len(colors)):
                row[u] = mix64(colors[v] * SELF_WEIGHT + colors[u])
    return out


@tiered(
    lambda start, stop, bases, rows, indptr, neighbors, _: len(bases) * len(neighbors) + rows[-1]
)
def _run_bfs(
    start: int, stop: int, bases: Array, rows: Array, indptr: Array, neighbors: Array, out: Array
) -> None:
    """Write 1 + the hop distances from each node in `start:stop` to its row of `out`.

    `bases` holds the index of the first node of each node's graph, and `rows` the row offsets.
    """
    queue = np.empty(len(bases), np.uint32)
    for node in range(start, stop):
        base = np.uint64(bases[node])
        row = out[rows[node] : rows[node + 1]]
        queue[0] = node
        row[node - bases[node]] = 1
        head, tail = 0, 1
        while head < tail < len(row):
            current = queue[head]
            head += 1
            for neighbor in neighbors[indptr[current] : indptr[current + 1]]:
                if not row[neighbor - base]:
                    row[neighbor - base] = row[current - base] + np.uint64(1)
                    queue[tail] = neighbor
                    tail += 1

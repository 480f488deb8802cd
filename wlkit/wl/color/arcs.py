"""Convert a graph to the weighted arcs that 1-WL aggregates over, and sum along them."""

from functools import cache
from typing import NamedTuple, Self

import numpy as np

from wlkit.graphs import Graph, Labels
from wlkit.graphs.ragged import sort_arcs
from wlkit.runtime.kernels import Array, run_in_chunks
from wlkit.runtime.tiers import tiered
from wlkit.wl.hashing import mix64

INCOMING, OUTGOING, LOOP = range(3)
_BLOCK_ARCS = 2048
_UNLABELED = Labels.unlabeled(0)


class Arcs(NamedTuple):
    """Weighted arcs in CSR form, grouped by the receiving node."""

    indptr: Array  # int64 [nodes + 1]
    neighbors: Array  # uint32 [arcs]
    weights: Array  # uint64 [arcs], or [1] where all are equal

    @classmethod
    def from_pairs(cls, node_count: int, pairs: Array, weights: Array) -> Self:
        """Build arcs from unordered `pairs`, shape [arcs, 2], whose rows are (neighbour, node)."""
        indptr, neighbors, order = sort_arcs(
            np.ascontiguousarray(pairs, np.uint32), node_count, False, True
        )
        return cls(indptr, neighbors, weights[order]).make_read_only()

    def make_read_only(self) -> Self:
        """Make the index arrays read-only like a Graph's, so Numba compiles each kernel once."""
        self.indptr.setflags(write=False)
        self.neighbors.setflags(write=False)
        return self


def compute_initial_colors(graph: Graph) -> Array:
    """Return the colours of round 0, shape [nodes]: a fixed hash of each node's label."""
    if labels := graph.node_labels:
        return labels.hashes.take(labels.codes)
    return _UNLABELED.hashes.repeat(graph.num_nodes)


def list_bidirectional_arcs(graph: Graph) -> tuple[Array, Array, Array]:
    """List each arc from both endpoints, and each loop once.

    Returns the (neighbour, node) rows, their kinds (INCOMING, OUTGOING or LOOP) and their label
    codes.
    """
    arcs = graph.arcs
    codes = (graph.edge_labels or Labels.unlabeled(len(arcs))).codes
    is_loop = arcs[:, 0] == arcs[:, 1]
    kinds = np.concatenate([np.where(is_loop, LOOP, INCOMING), np.full((~is_loop).sum(), OUTGOING)])
    return (
        np.concatenate([arcs, arcs[~is_loop, ::-1]]),
        kinds,
        np.concatenate([codes, codes[~is_loop]]),
    )


def build_wl_arcs(graph: Graph) -> Arcs:
    """Build the arcs that 1-WL aggregates over, weighted by edge label and kind.

    An undirected edge's weight is the sum of its two arcs' weights, so both representations get the
    same fingerprint.
    """
    weights = (
        _compute_arc_weights(graph.edge_labels) if graph.edge_labels else _get_unlabeled_weights()
    )
    if graph.directed:
        pairs, kinds, codes = list_bidirectional_arcs(graph)
        return Arcs.from_pairs(graph.num_nodes, pairs, weights[kinds, codes])
    undirected = weights[INCOMING] + weights[OUTGOING]
    if graph.edge_labels or graph.num_loops:
        codes = (graph.edge_labels or Labels.unlabeled(len(graph.sources))).codes
        undirected = undirected.take(codes)
        if graph.num_loops:
            loops = graph.sources == graph.targets
            undirected[loops] = weights[LOOP, codes[loops]]
    return Arcs(graph.indptr, graph.sources, undirected)


def _compute_arc_weights(labels: Labels) -> Array:
    """Return a weight for each arc kind and label, shape [3, labels].

    INCOMING and LOOP weights are odd, and OUTGOING weights are twice an odd number. An undirected
    edge's weight is then odd, so multiplying by it loses no bits.
    """
    hashes = labels.hashes
    return np.stack([mix64(hashes) | 1, (mix64(hashes + 1) | 3) ^ 1, mix64(hashes + 2) | 1])


@cache
def _get_unlabeled_weights() -> Array:
    return _compute_arc_weights(_UNLABELED)


def sum_neighbors(arcs: Arcs, colors: Array) -> Array:
    """Return the weighted sum of each node's neighbour colours, modulo 2 ** 64."""
    node_count = len(arcs.indptr) - 1
    sums = np.empty(node_count, np.uint64)
    run_in_chunks(
        sum_neighbors_in_range, node_count, node_count + len(arcs.neighbors), *arcs, colors, sums
    )
    return sums


@tiered()
def sum_neighbors_in_range(
    start: int,
    stop: int,
    indptr: Array,
    neighbors: Array,
    weights: Array,
    colors: Array,
    sums: Array,
) -> None:
    """Write the weighted neighbour sums of nodes `start:stop` to `sums`."""
    # Prefix sums avoid a loop over each node's few arcs, whose exit branch would be mispredicted.
    prefix_sums = np.empty(_BLOCK_ARCS + 1, np.uint64)
    prefix_sums[0] = total = sum_before = np.uint64(0)
    uniform = len(weights) == 1
    scale = weights[0] if uniform else np.uint64(1)
    node, first = start, indptr[start]
    while node < stop:
        last = min(first + _BLOCK_ARCS, indptr[stop])
        prefix_sums[0] = total
        for i in range(last - first):
            arc = np.uint64(first + i)
            color = colors[neighbors[arc]]
            total += color if uniform else color * weights[arc]
            prefix_sums[i + 1] = total
        while node < stop and indptr[np.uint64(node + 1)] <= last:
            sum_after = prefix_sums[np.uint64(indptr[np.uint64(node + 1)] - first)]
            sums[np.uint64(node)] = (sum_after - sum_before) * scale
            sum_before = sum_after
            node += 1
        first = last

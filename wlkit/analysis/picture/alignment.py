"""Align the nodes of two nearly identical graphs, so that both can share one layout."""

from collections.abc import Iterator

import numpy as np
from scipy.optimize import linear_sum_assignment
from scipy.sparse.csgraph import shortest_path
from scipy.spatial.distance import cdist

from wlkit.graphs import Graph
from wlkit.runtime.kernels import Array

_MIN_SHARED_FRACTION = 0.85  # of the edges of the graph that has more
_GREEDY_ATTEMPTS = 40


def align_nodes(pair: Graph) -> Array | None:
    """Map the second graph's nodes to the first's, or return None if too few edges coincide.

    If the second graph is larger, its extra nodes get indices beyond the first graph's.
    """
    node_count = int(pair.sizes.max())
    a, b = adjacencies = np.zeros((2, node_count, node_count))
    for adjacency, graph in zip(adjacencies, pair, strict=True):
        adjacency[graph.sources, graph.targets] = adjacency[graph.targets, graph.sources] = 1
    max_arc_count = max(a.sum(), b.sum())
    if not max_arc_count or min(a.sum(), b.sum()) < _MIN_SHARED_FRACTION * max_arc_count:
        return None

    def count_shared_arcs(matching: Array) -> float:
        return float((a[np.ix_(matching, matching)] * b).sum())

    best_matching = max(_iter_matchings(pair, a, b), key=count_shared_arcs)
    return (
        best_matching[: pair.sizes[1]]
        if count_shared_arcs(best_matching) >= _MIN_SHARED_FRACTION * max_arc_count
        else None
    )


def _iter_matchings(pair: Graph, a: Array, b: Array) -> Iterator[Array]:
    """Yield candidate maps from the nodes of `b` to those of `a`: by name, index and structure."""
    node_count = len(a)
    names = np.full((2, node_count), "", object)
    for row, graph in zip(names, pair, strict=True):
        row[: graph.num_nodes] = [graph.get_node_name(node) for node in range(graph.num_nodes)]
    yield linear_sum_assignment(names[1][:, None] != names[0])[1]
    yield np.arange(node_count)
    proximity_a, proximity_b = (
        0.5 ** shortest_path(adjacency, unweighted=True) for adjacency in (a, b)
    )
    dissimilarity = cdist(np.sort(proximity_b), np.sort(proximity_a))
    rng = np.random.default_rng(0)
    for _ in range(_GREEDY_ATTEMPTS):
        yield _match_greedily(
            proximity_a, proximity_b, dissimilarity + rng.random(dissimilarity.shape) / 4
        )


def _match_greedily(proximity_a: Array, proximity_b: Array, dissimilarity: Array) -> Array:
    """Match nodes one at a time, rescoring the rest by their proximity to the matched nodes.

    All arguments have shape [n, n]. `dissimilarity` has a row per node of the second graph.
    """
    matching = np.empty(len(dissimilarity), np.int64)
    scores = -dissimilarity
    for _ in matching:
        node, match = np.unravel_index(scores.argmax(), scores.shape)
        matching[node] = match
        node_proximity = proximity_b[node][:, None] ** 2
        match_proximity = proximity_a[match] ** 2
        scores += 8 * np.minimum(node_proximity, match_proximity) - 4 * np.abs(
            node_proximity - match_proximity
        )
        scores[node] = scores[:, match] = -np.inf
    return matching

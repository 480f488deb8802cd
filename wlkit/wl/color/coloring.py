"""Compute 1-WL node colours, and verify a stable colouring without hashing."""

from dataclasses import dataclass

import numpy as np

from wlkit.errors import validate_count
from wlkit.graphs import Graph, Graphs, Labels, as_graphs
from wlkit.runtime.kernels import Array, kernel
from wlkit.runtime.tiers import tiered
from wlkit.wl.color import engine
from wlkit.wl.color.arcs import Arcs, build_wl_arcs, compute_initial_colors, list_bidirectional_arcs
from wlkit.wl.hashing import find_representatives, rank_in_place

_MIN_SHORTCUT_NODES = 500  # for smaller inputs, compiling `_is_nearly_regular` costs too much


@dataclass(frozen=True, eq=False)
class Coloring:
    """The result of `refine`: the `colors`, their `count`, and the `rounds` that split a class."""

    colors: Array  # [nodes], numbered from 0 in an order that does not depend on node indices
    rounds: int  # the number of rounds that split a colour class

    @property
    def count(self) -> int:
        return int(self.colors.max(initial=-1)) + 1


def refine(graph: Graphs, rounds: int | None = None) -> Coloring:
    """Return the 1-WL colour of each node. The graphs of a collection are coloured jointly.

    Parameters
    ----------
    graph : graph or iterable of graphs
        Anything that `as_graphs` accepts.
    rounds : int, optional
        The maximum number of rounds. By default, refine until the colouring is stable.

    Returns
    -------
    Coloring
        `colors` has an integer for each node. Colours from separate calls are not comparable.

    Examples
    --------
    >>> import networkx as nx
    >>> refine(nx.path_graph(5)).count
    3
    """
    validate_count("rounds", rounds)
    result = refine_jointly(as_graphs(graph), rounds)
    return Coloring(rank_in_place(result.colors), int(result.rounds[0]))


def refine_jointly(graphs: Graph, rounds: int | None) -> engine.NodeRefinementResult:
    """Run 1-WL on the disjoint union, so that colours are comparable across `graphs`."""
    colors = compute_initial_colors(graphs)
    is_nearly_regular = len(colors) > _MIN_SHORTCUT_NODES and _is_nearly_regular(
        graphs.indptr, colors
    )
    full_rounds = 1 if is_nearly_regular else engine.FULL_ROUNDS
    return engine.refine_colors(
        graphs.to_disjoint_union().offsets, build_wl_arcs(graphs), colors, rounds, full_rounds
    )


def refine_separately(graphs: Graph, colors: Array, rounds: int | None = None) -> Array:
    """Refine each graph's `colors` in place, and return the digests, shape [graphs, 2]."""
    return engine.refine_colors(graphs.offsets, build_wl_arcs(graphs), colors, rounds).digests


def is_stable(graph: Graph, colors: Array) -> bool:
    """Check, without hashing, that nodes of equal colour have equal labels and arc multisets."""
    representatives = find_representatives(colors)
    labels = (graph.node_labels or Labels.unlabeled(graph.num_nodes)).codes
    indptr, arc_classes = graph.indptr, representatives[graph.sources]
    if graph.directed or graph.edge_labels or graph.num_loops:
        pairs, kinds, codes = list_bidirectional_arcs(graph)
        keys = (codes.astype(np.int64) * 3 + kinds) * graph.num_nodes + representatives[pairs[:, 0]]
        key_ranks = np.unique(keys, return_inverse=True)[1].astype(np.uint32)
        indptr, _, arc_classes = Arcs.from_pairs(graph.num_nodes, pairs, key_ranks)
    return np.array_equal(labels, labels[representatives]) and _match_neighbor_multisets(
        indptr, arc_classes, representatives
    )


@kernel
def _is_nearly_regular(indptr: Array, colors: Array) -> bool:
    """Return whether 99% of the nodes share a label and a degree.

    Full rounds would then spend most of their time on nodes that do not split.
    """
    candidate = np.uint64(0)
    margin = 0
    for node in range(len(colors) // 32):  # such nodes win a Boyer-Moore vote in this prefix
        signature = colors[node] + np.uint64(indptr[node + 1] - indptr[node])
        if margin == 0:
            candidate = signature
        margin += 1 if signature == candidate else -1
    match_count = 0
    for node in range(len(colors)):
        match_count += colors[node] + np.uint64(indptr[node + 1] - indptr[node]) == candidate
    return 100 * match_count >= 99 * len(colors)


@tiered()
def _match_neighbor_multisets(indptr: Array, arc_classes: Array, representatives: Array) -> bool:
    """Return whether every node has the same multiset of `arc_classes` as its representative."""
    count_difference = np.zeros(max(len(representatives), len(arc_classes)), np.int64)
    for node, representative in enumerate(representatives):
        if indptr[node + 1] - indptr[node] != indptr[representative + 1] - indptr[representative]:
            return False
        for code in arc_classes[indptr[representative] : indptr[representative + 1]]:
            count_difference[code] += 1
        for code in arc_classes[indptr[node] : indptr[node + 1]]:
            count_difference[code] -= 1
            if count_difference[code] < 0:
                return False
    return True

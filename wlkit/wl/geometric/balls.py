"""The geometric WL test of Joshi et al. 2023, as congruence of the balls around nodes."""

from dataclasses import dataclass

import numpy as np

from wlkit.graphs import Graph, Labels
from wlkit.graphs.positions import compute_tolerances, get_positions, replace_positions
from wlkit.graphs.ragged import gather_ranges, offsets_to_index
from wlkit.runtime.kernels import Array
from wlkit.wl.geometric.base import GeometricColors, GeometricTest
from wlkit.wl.geometric.congruence import find_congruence_classes
from wlkit.wl.geometric.local import DistanceTest
from wlkit.wl.hashing import combine_keys


@dataclass(frozen=True)
class BallTest(GeometricTest):
    """Colours a node in round t by the congruence class, up to reflection, of its t-hop ball."""

    def compute_initial_keys(self, graphs: Graph, rounds: int | None) -> Array:
        # A ball of radius t determines the paths of up to t arcs that end at its root.
        if rounds == 0:
            return super().compute_initial_keys(graphs, rounds)
        return DistanceTest(self.name).digests(graphs, rounds)

    def count_terms(self, graphs: Graph, rounds: int | None) -> Array:
        return np.asarray(graphs.sizes * (1 + (rounds != 0) * (graphs.sizes + graphs.arc_counts)))

    def compute_colors(self, graphs: Graph, colors: Array, rounds: int | None) -> GeometricColors:
        if rounds == 0 or not graphs.num_nodes:
            return GeometricColors.from_nodes(graphs, colors)
        balls = _extract_balls(graphs, graphs.num_nodes if rounds is None else rounds)
        tolerances = compute_tolerances(graphs).repeat(graphs.sizes)
        representatives = find_congruence_classes(balls, colors, True, tolerances)
        return GeometricColors.from_nodes(graphs, combine_keys(representatives))


def _compute_depths(graph: Graph) -> Array:
    """Return the hop count between each two nodes, in either direction; inf without a path."""
    from scipy.sparse import csr_array
    from scipy.sparse.csgraph import shortest_path

    shape = (graph.num_nodes, graph.num_nodes)
    arrays = np.ones(len(graph.sources)), graph.sources.astype(int), graph.indptr.copy()
    return np.asarray(shortest_path(csr_array(arrays, shape), directed=False, unweighted=True))


def _extract_balls(graphs: Graph, radius: int) -> Graph:
    """Return each node's ball, with its root marked and no edge between two nodes at `radius`."""
    graph_index = offsets_to_index(graphs.offsets)
    copies = graphs[graph_index]
    depths = np.concatenate([_compute_depths(g).ravel() for g in graphs if g.num_nodes])
    is_inside = depths <= radius
    arcs = copies.arcs
    kept_arcs = np.flatnonzero(
        (depths[arcs].min(1) < radius) & (graphs.directed | (arcs[:, 0] <= arcs[:, 1]))
    )
    nodes = gather_ranges(graphs.offsets, graph_index)[0][is_inside]
    labels = (graphs.node_labels or Labels.unlabeled(graphs.num_nodes)).take(nodes)
    balls = Graph.from_edges(
        np.add.reduceat(is_inside.astype(np.int64), copies.offsets[:-1]),
        (np.cumsum(is_inside) - 1)[arcs[kept_arcs]],
        directed=graphs.directed,
        node_labels=Labels.zip_columns([labels, Labels.from_values(depths[is_inside] == 0)]),
        edge_labels=copies.edge_labels and copies.edge_labels.take(kept_arcs),
    )
    return replace_positions(balls, get_positions(graphs)[nodes])

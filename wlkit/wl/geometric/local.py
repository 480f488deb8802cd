"""The geometric tests that pass messages: over distances, angles and dihedral angles."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from wlkit.graphs import Graph
from wlkit.graphs.ragged import gather_ranges, offsets_to_index, sizes_to_offsets
from wlkit.runtime.kernels import Array
from wlkit.wl.color.arcs import Arcs, build_wl_arcs
from wlkit.wl.geometric.base import GeometricColors, GeometricTest, run_rounds
from wlkit.wl.geometric.classes import Measurements, PointCloud
from wlkit.wl.hashing import combine_keys, sum_ranges


def build_complete_arcs(graphs: Graph) -> Arcs:
    """Build an arc for each ordered pair of nodes within a graph, including a node and itself."""
    neighbors, indptr = gather_ranges(graphs.offsets, offsets_to_index(graphs.offsets))
    return Arcs(indptr, neighbors, (neighbors == offsets_to_index(indptr)).astype(np.uint64))


@dataclass(frozen=True)
class DistanceTest(GeometricTest):
    """1-WL with the length of each arc as a label, on the given edges or on all node pairs."""

    is_complete: bool = False

    def count_terms(self, graphs: Graph, rounds: int | None) -> Array:
        arc_counts = graphs.sizes**2 if self.is_complete else 2 * graphs.arc_counts
        return np.asarray(graphs.sizes + (rounds != 0) * arc_counts)

    def compute_colors(self, graphs: Graph, colors: Array, rounds: int | None) -> GeometricColors:
        if rounds == 0:
            return GeometricColors.from_nodes(graphs, colors)
        arcs = build_complete_arcs(graphs) if self.is_complete else build_wl_arcs(graphs)
        targets = offsets_to_index(arcs.indptr)
        lengths = PointCloud.from_graphs(graphs).measure_distances(arcs.neighbors, targets)

        def run_round(colors: Array) -> Array:
            arc_colors = combine_keys(colors[targets], colors[arcs.neighbors], arcs.weights)
            return combine_keys(colors, sum_ranges(lengths.refine_colors(arc_colors), arcs.indptr))

        return GeometricColors.from_nodes(graphs, run_rounds(run_round, colors, rounds))


class _Paths(NamedTuple):
    """Simple paths of equal length, grouped by their last arc."""

    arcs: list[Array]  # each [paths]; the last arc comes first
    offsets: Array  # [arcs + 1]
    chords: list[Measurements]  # the distances between nodes that are not consecutive

    def sum_colors(self, arc_colors: Array) -> Array:
        """Hash, for each arc, the multiset of the paths that end in it."""
        path_colors = combine_keys(*(arc_colors[indices] for indices in self.arcs))
        for distances in self.chords:
            path_colors = distances.refine_colors(path_colors)
        return sum_ranges(path_colors, self.offsets)


def _list_paths(arcs: Arcs, cloud: PointCloud, arc_count: int) -> _Paths:
    """List the paths of `arc_count` arcs, by prepending one arc at a time."""
    path_arcs = [np.arange(len(arcs.neighbors))]
    path_nodes = [offsets_to_index(arcs.indptr), arcs.neighbors]
    for _ in range(arc_count - 1):
        new_arcs, offsets = gather_ranges(arcs.indptr, path_nodes[-1].astype(np.int64))
        rows, new_nodes = offsets_to_index(offsets), arcs.neighbors[new_arcs]
        is_simple = np.all([nodes[rows] != new_nodes for nodes in path_nodes], axis=0)
        rows = rows[is_simple]
        path_arcs = [*(indices[rows] for indices in path_arcs), new_arcs[is_simple]]
        path_nodes = [*(nodes[rows] for nodes in path_nodes), new_nodes[is_simple]]
    chords = [
        cloud.measure_distances(first, second)
        for index, first in enumerate(path_nodes)
        for second in path_nodes[index + 2 :]
    ]
    offsets = sizes_to_offsets(np.bincount(path_arcs[0], minlength=len(arcs.neighbors)))
    return _Paths(path_arcs, offsets, chords)


@dataclass(frozen=True)
class PathTest(GeometricTest):
    """Colours arcs by the shapes of the paths that end in them.

    A path of two arcs spans an angle, and one of three a dihedral angle.
    """

    max_arcs: int = 2

    def count_terms(self, graphs: Graph, rounds: int | None) -> Array:
        degrees = np.diff(build_wl_arcs(graphs).indptr).astype(np.uint64)
        path_counts = degrees if rounds == 0 else degrees**self.max_arcs * (self.max_arcs - 1)
        return sum_ranges(1 + path_counts, graphs.offsets).astype(np.int64)

    def compute_colors(self, graphs: Graph, colors: Array, rounds: int | None) -> GeometricColors:
        arcs, cloud = build_wl_arcs(graphs), PointCloud.from_graphs(graphs)
        targets = offsets_to_index(arcs.indptr)
        lengths = cloud.measure_distances(arcs.neighbors, targets)
        arc_counts = range(2, self.max_arcs + 1) if rounds != 0 else ()
        path_sets = [_list_paths(arcs, cloud, arc_count) for arc_count in arc_counts]

        def run_round(arc_colors: Array) -> Array:
            sums = (paths.sum_colors(arc_colors) for paths in path_sets)
            return lengths.refine_colors(combine_keys(arc_colors, *sums))

        initial = combine_keys(colors[targets], colors[arcs.neighbors], arcs.weights)
        arc_colors = run_rounds(run_round, lengths.refine_colors(initial), rounds)
        return GeometricColors.from_nodes(
            graphs, combine_keys(colors, sum_ranges(arc_colors, arcs.indptr))
        )

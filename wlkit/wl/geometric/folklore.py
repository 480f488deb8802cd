"""2-FWL on the matrix of distances, with or without orientation."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from wlkit.errors import TooLargeError
from wlkit.graphs import Graph
from wlkit.graphs.positions import center_positions
from wlkit.graphs.ragged import offsets_to_index
from wlkit.runtime.kernels import Array
from wlkit.wl.geometric.base import GeometricColors, GeometricTest, run_rounds
from wlkit.wl.geometric.classes import Measurements, PointCloud
from wlkit.wl.geometric.local import build_complete_arcs
from wlkit.wl.hashing import combine_keys, mix64, sum_ranges

MAX_NODES = 1000  # a round takes the cube of this in steps


class _Block(NamedTuple):
    """The graphs of one size, as dense arrays."""

    cells: Array  # [graphs, n, n]: the index of each pair
    orientations: Array | None  # [graphs, n, n, n]: a hash of the sign of each triple


@dataclass(frozen=True)
class FolkloreTest(GeometricTest):
    """Colours ordered pairs of nodes, starting from their distance. It ignores the edges."""

    is_chiral: bool = False

    def count_terms(self, graphs: Graph, rounds: int | None) -> Array:
        return np.asarray(graphs.sizes ** (3 if self.is_chiral and rounds != 0 else 2))

    def compute_colors(self, graphs: Graph, colors: Array, rounds: int | None) -> GeometricColors:
        arcs, cloud = build_complete_arcs(graphs), PointCloud.from_graphs(graphs)
        rows = offsets_to_index(arcs.indptr)
        distances = cloud.measure_distances(rows, arcs.neighbors)
        initial = distances.refine_colors(
            combine_keys(colors[rows], colors[arcs.neighbors], arcs.weights)
        )
        cell_offsets = arcs.indptr[graphs.offsets]
        sizes = np.unique(graphs.sizes[graphs.sizes > 0]).tolist() if rounds != 0 else []
        blocks = [self._build_block(graphs, cloud, cell_offsets, initial, size) for size in sizes]

        def run_round(pair_colors: Array) -> Array:
            sums = np.empty_like(pair_colors)
            # A multiset of colour pairs is hashed as a sum of products, which is a matrix product.
            left, right = mix64(pair_colors) | 1, mix64(~pair_colors) | 1
            for cells, orientations in blocks:
                sums[cells] = (
                    left[cells] @ right[cells]
                    if orientations is None
                    else np.einsum("gik,gkj,gijk->gij", left[cells], right[cells], orientations)
                )
            return distances.refine_colors(combine_keys(pair_colors, sums))

        pair_colors = run_rounds(run_round, initial, rounds)
        return GeometricColors(
            sum_ranges(pair_colors, cell_offsets), pair_colors[arcs.weights == 1], pair_colors
        )

    def _build_block(
        self, graphs: Graph, cloud: PointCloud, cell_offsets: Array, pair_colors: Array, size: int
    ) -> _Block:
        if size > MAX_NODES:
            raise TooLargeError(f"{self.name} takes at most {MAX_NODES:,} nodes; got {size:,}")
        indices = np.flatnonzero(graphs.sizes == size)
        cells = cell_offsets[indices, None, None] + np.arange(size**2).reshape(size, size)
        if not self.is_chiral:
            return _Block(cells, None)
        nodes = graphs.offsets[indices, None] + np.arange(size)
        signs = _compute_signs(
            center_positions(graphs)[nodes], cloud.tolerances[nodes[:, 0]], pair_colors[cells]
        )
        return _Block(cells, mix64((signs + 1).astype(np.uint64)) | 1)


def _compute_signs(points: Array, tolerances: Array, pair_colors: Array) -> Array:
    """Return the sign of det(x_i, x_j, x_k) for `points` [graphs, n, 3]; 0 within rounding."""
    volumes = np.cross(points[:, :, None], points[:, None]) @ points.mT[:, None]
    volume_tolerances = 3 * tolerances * (np.linalg.norm(points, axis=2).max(1) + tolerances) ** 2
    triple_colors = mix64(mix64(pair_colors[:, :, None]) + pair_colors[:, None])
    is_zero = Measurements.from_values(
        np.abs(volumes).ravel(), volume_tolerances.repeat(volumes[0].size)
    ).mask_zeros(mix64(triple_colors + pair_colors[..., None]).ravel())
    return np.where(is_zero.reshape(volumes.shape), 0, np.sign(volumes)).astype(np.int8)

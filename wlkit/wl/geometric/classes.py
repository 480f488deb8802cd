"""Group lengths that are equal up to rounding.

Rounding each length to a grid would separate two copies of a length that lies near a grid line.
The lengths are therefore sorted, and a class ends only at a gap that rounding cannot explain.
"""

from typing import NamedTuple, Self

import numpy as np

from wlkit.graphs import Graph
from wlkit.graphs.positions import compute_tolerances, get_positions
from wlkit.runtime.kernels import Array
from wlkit.wl.hashing import mix64


class Measurements(NamedTuple):
    """Real values in ascending order, each with a bound on its error."""

    order: Array  # the original index of each value
    values: Array
    tolerances: Array

    @classmethod
    def from_values(cls, values: Array, tolerances: Array) -> Self:
        order = np.argsort(values)
        return cls(order, values[order], tolerances[order])

    def refine_colors(self, colors: Array) -> Array:
        """Split each class of `colors` by value. Colours of separate calls are not comparable."""
        order, _, is_first = self._find_classes(colors)
        class_indices = np.empty(len(order), np.uint64)
        class_indices[self.order[order]] = np.cumsum(is_first)
        return np.asarray(mix64(mix64(class_indices) + colors))

    def mask_zeros(self, colors: Array) -> Array:
        """Return whether each non-negative value is in a class that may contain 0."""
        order, tolerances, is_first = self._find_classes(colors)
        is_zero = np.empty(len(order), bool)
        is_zero_class = (self.values[order] <= tolerances)[is_first]
        is_zero[self.order[order]] = is_zero_class[np.cumsum(is_first) - 1]
        return is_zero

    def _find_classes(self, colors: Array) -> tuple[Array, Array, Array]:
        """Sort by colour, then value; return the order, the tolerances and each class's start.

        Only values of one colour are pooled, because small gaps join all of a large pool.
        """
        if not len(colors):
            return self.order, self.tolerances, np.zeros(0, bool)
        # The rank of the value replaces the colour's low bits, so that one sort suffices.
        rank_mask = np.uint64(2 ** len(colors).bit_length() - 1)
        packed = colors[self.order] & ~rank_mask | np.arange(len(colors), dtype=np.uint64)
        packed.sort()
        order = (packed & rank_mask).view(np.int64)
        is_first = np.append(True, packed[1:] ^ packed[:-1] > rank_mask)
        starts = np.flatnonzero(is_first)
        tolerances = np.maximum.reduceat(self.tolerances[order], starts).repeat(
            np.diff(starts, append=len(order))
        )
        is_first[1:] |= np.diff(self.values[order]) > 2 * tolerances[1:]
        return order, tolerances, is_first


class PointCloud(NamedTuple):
    """The coordinates of a collection's nodes."""

    axes: Array  # [3, nodes]
    tolerances: Array  # [nodes]: the error bound of a distance in the node's graph

    @classmethod
    def from_graphs(cls, graphs: Graph) -> Self:
        return cls(get_positions(graphs).T.copy(), compute_tolerances(graphs).repeat(graphs.sizes))

    def measure_distances(self, first: Array, second: Array) -> Measurements:
        """Measure the distance between the nodes `first[i]` and `second[i]`, for each i."""
        squares = sum(np.square(axis[first] - axis[second]) for axis in self.axes)
        return Measurements.from_values(np.sqrt(squares), self.tolerances[first])

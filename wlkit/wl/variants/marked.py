"""Run subgraph WL in linear memory, as 1-WL on copies of a graph with one node marked in each."""

import numpy as np

from wlkit.errors import TooLargeError
from wlkit.graphs import Graph, Items
from wlkit.graphs.ragged import find_chunk_boundaries, offsets_to_index
from wlkit.runtime.kernels import Array
from wlkit.wl.color.arcs import compute_initial_colors
from wlkit.wl.color.coloring import refine_separately
from wlkit.wl.hashing import combine_keys, mix64, sum_ranges
from wlkit.wl.refinement import Refinement
from wlkit.wl.variants.base import MAX_CHUNK_PAIRS
from wlkit.wl.variants.pairs import MAX_ROUND_STEPS, PairTest

_MAX_DENSE_NODES = 256  # up to this size, the dense rounds of `PairTest` are faster


class MarkedWL(PairTest):
    """The test `swl-vs`. Its marked copies exchange no colours, so each is refined separately."""

    def digests(self, graphs: Graph, rounds: int | None) -> Array:
        copy_digests = self._refine_marked_copies(graphs, np.arange(graphs.num_nodes), rounds)
        return sum_ranges(mix64(copy_digests.ravel()).reshape(-1, 2), graphs.offsets)

    def compute_keys(self, items: Items, rounds: int | None) -> Array:
        if items.nodes is not None and items.level == "node":
            return combine_keys(self._refine_marked_copies(items.graphs, items.nodes[:, 0], rounds))
        if items.nodes is None and _is_small(items):
            return combine_keys(super().digests(items.graphs, rounds))
        return super().compute_keys(items, rounds)

    def separate_pairs(self, pairs: Items) -> Array:
        return (PairTest if _is_small(pairs) else Refinement).separate_pairs(self, pairs)

    def find_separating_round(self, pair: Items) -> int | None:
        return (PairTest if _is_small(pair) else Refinement).find_separating_round(self, pair)

    describe_witness = Refinement.describe_witness

    def _refine_marked_copies(
        self, graphs: Graph, marked_nodes: Array, rounds: int | None
    ) -> Array:
        """Return the 1-WL digest of the copy for each of `marked_nodes`, shape [copies, 2]."""
        graph_indices = offsets_to_index(graphs.offsets).astype(np.int64)[marked_nodes]
        costs = (graphs.sizes + graphs.arc_counts)[graph_indices]
        if (steps := np.bincount(graph_indices, costs).max(initial=0)) > MAX_ROUND_STEPS:
            raise TooLargeError(
                f"{self.title} needs {steps:.1e} steps per round; "
                f"the limit is {MAX_ROUND_STEPS:.0e}"
            )
        digests = np.empty((len(marked_nodes), 2), np.uint64)
        for chunk in np.split(
            np.arange(len(marked_nodes)), find_chunk_boundaries(costs, MAX_CHUNK_PAIRS)
        ):
            copies = graphs[graph_indices[chunk]]
            colors = compute_initial_colors(copies)
            copy_marks = (
                copies.offsets[:-1] + marked_nodes[chunk] - graphs.offsets[graph_indices[chunk]]
            )
            colors[copy_marks] = mix64(colors[copy_marks])
            digests[chunk] = refine_separately(copies, colors, rounds)
        return digests


def _is_small(items: Items) -> bool:
    return bool(items.graphs.sizes.max(initial=0) <= _MAX_DENSE_NODES)

"""Run tests that colour nodes, by giving the 1-WL engine other initial colours and arcs."""

import sys
from collections.abc import Iterable

import numpy as np

from wlkit.errors import InputError
from wlkit.graphs import Graph, Items
from wlkit.graphs.ragged import gather_ranges, offsets_to_index
from wlkit.runtime.kernels import Array
from wlkit.runtime.memory import require_memory
from wlkit.wl.color import engine
from wlkit.wl.color.arcs import Arcs, build_wl_arcs, compute_initial_colors
from wlkit.wl.encodings import pairwise
from wlkit.wl.encodings.registry import Encodings, encode_nodes, encode_pairs, validate_encodings
from wlkit.wl.hashing import combine_keys, mix64
from wlkit.wl.item_keys import compute_item_keys
from wlkit.wl.variants.base import MAX_CHUNK_PAIRS, DeclarativeTest
from wlkit.wl.variants.colors import Colors

NEIGHBORS = Colors("w", near="v")


class NodeTest(DeclarativeTest):
    """A test that colours each node v, starting from its label.

    Parameters
    ----------
    name : str
        The test's key in results.
    adds : Colors or a list of them
        The terms that each round hashes into a colour. By default, the neighbours' colours, as
        in 1-WL.
    start : str, function or a list of them
        Further initial encodings: "degree", "cycles:N", "graphlets:N", "rwse:N", or a
        function that takes one `Graph` and returns an exact value for each node.
    refines : str or a list of them
        Tests that this one is known to be at least as strong as.

    Examples
    --------
    >>> import wlkit
    >>> test = NodeTest("mine", Colors("w", by="distance"))
    >>> wlkit.distinguish(*wlkit.read_graphs("c6-vs-2c3"), test).round
    1
    """

    def __init__(
        self,
        name: str,
        adds: Colors | Iterable[Colors] = NEIGHBORS,
        *,
        start: Encodings = (),
        refines: str | Iterable[str] = (),
    ) -> None:
        super().__init__(name, adds, validate_encodings(start, "nodes"), refines)
        if any(term.at != ("w",) or term.near == "u" for term in self.adds):
            raise InputError(
                f"{name} colours nodes, so each term of adds must be Colors('w'), "
                f"with near='v' or near=None; got {adds!r}"
            )
        self._is_dense = set(self.adds) != {NEIGHBORS}

    def digests(self, graphs: Graph, rounds: int | None) -> Array:
        chunks = (
            graphs.iter_chunks(graphs.sizes**2, MAX_CHUNK_PAIRS) if self._is_dense else [graphs]
        )
        results = (
            self._refine_colors(chunk, chunk.offsets, self._build_arcs(chunk), rounds)
            for chunk in chunks
        )
        return np.concatenate([result.digests for result in results])

    def compute_keys(self, items: Items, rounds: int | None) -> Array:
        """Return the items' keys. A link is keyed by its endpoints and its `by` encodings."""
        if items.nodes is None:
            return super().compute_keys(items, rounds)
        graphs = items.graphs
        colors = self._refine_colors(
            graphs, graphs.to_disjoint_union().offsets, self._build_arcs(graphs), rounds
        ).colors
        pair_encodings = [encoding for term in self.adds for encoding in term.by]
        if not pair_encodings or items.level == "node":
            return compute_item_keys(items, colors)
        target_colors = np.repeat(colors, np.diff(pairwise.compute_row_offsets(graphs)))
        return compute_item_keys(
            items, colors, combine_keys(encode_pairs(graphs, pair_encodings), target_colors)
        )

    def _refine_colors(
        self, graphs: Graph, offsets: Array, arcs: Arcs, rounds: int | None
    ) -> engine.NodeRefinementResult:
        """Refine from the labels and `start`, treating each range of `offsets` as one graph."""
        colors = compute_initial_colors(graphs)
        if self.start:
            colors = combine_keys(
                colors, *(encode_nodes(graphs, encoding) for encoding in self.start)
            )
        # Incremental rounds traverse arcs in reverse, and a user's encoding may be asymmetric.
        has_user_encoding = any(callable(encoding) for term in self.adds for encoding in term.by)
        full_rounds = sys.maxsize if has_user_encoding else engine.FULL_ROUNDS
        return engine.refine_colors(offsets, arcs, colors, rounds, full_rounds)

    def _build_arcs(self, graphs: Graph) -> Arcs:
        """Return 1-WL's arcs or, for other terms, one weighted arc for each pair of nodes."""
        if not self._is_dense:
            return build_wl_arcs(graphs)
        row_offsets = pairwise.compute_row_offsets(graphs)
        require_memory(36 * int(row_offsets[-1]), f"{self.title} on {graphs.num_nodes:,} nodes")
        weights = np.zeros(row_offsets[-1], np.uint64)
        for position, term in enumerate(self.adds):
            term_weights = mix64(encode_pairs(graphs, term.by) + np.uint64(position << 32)) | 1
            weights += term_weights * pairwise.encode_edges(graphs) if term.near else term_weights
        neighbors = gather_ranges(graphs.offsets, offsets_to_index(graphs.offsets))[0]
        return Arcs(row_offsets, neighbors.astype(np.uint32), weights).make_read_only()

"""Run tests that colour ordered node pairs, which lie between 1-WL and 2-FWL."""

import sys
from collections.abc import Iterable, Iterator
from typing import Literal, NamedTuple

import numpy as np

from wlkit.errors import InputError, TooLargeError
from wlkit.graphs import Graph, Items
from wlkit.graphs.ragged import find_chunk_boundaries
from wlkit.runtime.kernels import Array, run_in_chunks
from wlkit.runtime.memory import require_memory
from wlkit.wl.color.arcs import build_wl_arcs, compute_initial_colors
from wlkit.wl.encodings import pairwise
from wlkit.wl.encodings.registry import Encodings, encode_pairs, validate_encodings
from wlkit.wl.hashing import mix64, sum_ranges
from wlkit.wl.item_keys import compute_item_keys
from wlkit.wl.variants import pair_kernels as kernels
from wlkit.wl.variants.base import MAX_CHUNK_PAIRS, DeclarativeTest
from wlkit.wl.variants.colors import Colors

MAX_ROUND_STEPS = 10**11
_MAX_CELLS = 2**31  # tables hold 32-bit indices


class PairRefinementResult(NamedTuple):
    """The final colours and digests of a `PairTest` run."""

    pair_colors: Array  # [cells]
    node_colors: Array  # [nodes]
    digests: Array  # [graphs, 2]
    rounds: Array  # [groups]


class PairTest(DeclarativeTest):
    """A test that colours each pair (u, v), starting from v's label and whether u is v.

    Parameters
    ----------
    name : str
        The test's key in results.
    adds : Colors or a list of them
        The terms that each round hashes into a colour.
    start : str, function or a list of them
        Further initial encodings: the pair's "edges", "ends", "distance" or "resistance", a node
        encoding of v, or a function that takes one `Graph` and returns a matrix with an exact
        value at each [u, v].
    pool : {"vs", "sv"}
        A node's colour is the multiset over the pairs in which it is u ("vs") or v ("sv"). A
        graph's key is the multiset of its node colours. A link (u, v) is keyed by the colours of
        u and of the pair.
    refines : str or a list of them
        Tests that this one is known to be at least as strong as.

    Examples
    --------
    >>> import wlkit
    >>> test = PairTest("mine", [Colors("uw", near="v"), Colors("vu")])
    >>> wlkit.distinguish(*wlkit.read_graphs("c6-vs-2c3"), test).round
    2
    """

    def __init__(
        self,
        name: str,
        adds: Colors | Iterable[Colors],
        *,
        start: Encodings = (),
        pool: Literal["vs", "sv"] = "vs",
        refines: str | Iterable[str] = (),
    ) -> None:
        super().__init__(name, adds, validate_encodings(start, "nodes", "pairs"), refines)
        if pool not in ("vs", "sv"):
            raise InputError(f"pool must be 'vs' or 'sv'; got {pool!r}")
        if any(term.by or set(map(len, term.at)) != {2} for term in self.adds):
            raise InputError(
                f"{name} colours pairs, so each term of adds must have indices of two letters and "
                f"no `by` (pass encodings as `start`); got {adds!r}"
            )
        self.pool = pool
        self._terms = np.array([_compile_term(term) for term in self.adds])

    def digests(self, graphs: Graph, rounds: int | None) -> Array:
        return np.concatenate(
            [self._refine_colors(chunk, 1, rounds).digests for chunk in _iter_chunks(graphs, 1)]
        )

    def compute_keys(self, items: Items, rounds: int | None) -> Array:
        if items.nodes is None:
            return super().compute_keys(items, rounds)
        result = self._refine_colors(items.graphs, max(len(items.graphs), 1), rounds)
        return compute_item_keys(items, result.node_colors, result.pair_colors)

    def separate_pairs(self, pairs: Items) -> Array:
        if pairs.nodes is not None:
            return super().separate_pairs(pairs)
        digests = np.concatenate(
            [
                self._refine_colors(chunk, 2, None, True).digests
                for chunk in _iter_chunks(pairs.graphs, 2)
            ]
        )
        return np.asarray(digests[::2, 0] != digests[1::2, 0])

    def find_separating_round(self, pair: Items) -> int | None:
        if pair.nodes is not None:
            return super().find_separating_round(pair)
        result = self._refine_colors(pair.graphs, 2, None, True)
        return int(result.rounds[0]) if result.digests[0, 0] != result.digests[1, 0] else None

    def describe_witness(self, pair: Items, round_: int) -> str:
        return "the colours of pairs of nodes differ"

    def _refine_colors(
        self, graphs: Graph, group_size: int, max_rounds: int | None, paired: bool = False
    ) -> PairRefinementResult:
        """Refine the pair colours of `graphs`, in groups of `group_size` consecutive graphs.

        A group's graphs run the same number of rounds, so that their colours are comparable. If
        `paired`, a group of two stops at the first round that separates it.
        """
        work = self._require_capacity(graphs)
        cell_offsets = pairwise.compute_cell_offsets(graphs)
        colors = encode_pairs(graphs, self.start)
        kernels.initialize_pair_colors(
            graphs.offsets, cell_offsets, compute_initial_colors(graphs), colors
        )
        group_offsets = np.arange(0, len(graphs) + 1, group_size)
        node_colors = np.empty(graphs.num_nodes, np.uint64)
        rounds = np.zeros(len(group_offsets) - 1, np.int64)
        max_rounds = sys.maxsize if max_rounds is None else min(int(max_rounds), sys.maxsize)
        layout = group_offsets, graphs.offsets, cell_offsets, *build_wl_arcs(graphs)
        rule = self._terms, self.pool == "sv", max_rounds, paired
        run_in_chunks(
            kernels.refine_pair_colors,
            len(rounds),
            work,
            *layout,
            *rule,
            colors,
            node_colors,
            rounds,
        )
        digests = sum_ranges(np.stack([node_colors, mix64(node_colors)], axis=1), graphs.offsets)
        return PairRefinementResult(colors, node_colors, digests, rounds)

    def _require_capacity(self, graphs: Graph) -> int:
        """Return the estimated steps per round, or raise TooLargeError if a limit is exceeded."""
        sizes = graphs.sizes.astype(float)
        cell_count = int(sizes @ sizes)
        max_nodes = int(sizes.max(initial=0))
        job = f"{self.title} on {graphs.num_nodes:,} nodes"
        require_memory(32 * cell_count + 24 * max_nodes**2, job)
        is_cubic = any(
            w_range == kernels.ALL_NODES and second for w_range, _, _, second in self._terms
        )
        steps = sizes * (sizes + (sizes**2 if is_cubic else graphs.arc_counts))
        if steps.max(initial=0) > MAX_ROUND_STEPS or cell_count > _MAX_CELLS:
            raise TooLargeError(
                f"{job} has {cell_count:,} pairs and needs {steps.max():.1e} steps per round; "
                f"the limits are {_MAX_CELLS:,} and {MAX_ROUND_STEPS:.0e}"
            )
        return int(steps.sum())


def _iter_chunks(graphs: Graph, group_size: int) -> Iterator[Graph]:
    """Yield runs of whole groups of graphs, with about `MAX_CHUNK_PAIRS` node pairs each."""
    cuts = group_size * find_chunk_boundaries(
        (graphs.sizes**2).reshape(-1, group_size).sum(1), MAX_CHUNK_PAIRS
    )
    for start, stop in zip([0, *cuts], [*cuts, len(graphs)], strict=True):
        yield graphs[start:stop] if len(cuts) else graphs


def _compile_term(term: Colors) -> tuple[int, bool, int, int]:
    """Encode `term` for `pair_kernels`: the range of w, whether x is u, and two view masks."""
    if "w" not in term.at[0]:
        return kernels.NO_NODE, False, _compute_view_mask(term.at, "v", "u"), 0
    x = term.near or ("v" if any("v" in index for index in term.at) else "u")
    y = "u" if x == "v" else "v"
    first = _compute_view_mask([index for index in term.at if y not in index], x, "w")
    second = _compute_view_mask([index for index in term.at if y in index], "w", y)
    return kernels.NEIGHBORS if term.near else kernels.ALL_NODES, x == "u", first, second


def _compute_view_mask(indices: Iterable[str], row: str, column: str) -> int:
    """Return the view bits that read `indices` from a matrix with axes `row` and `column`."""
    view_bits = {
        column + row: kernels.IDENTITY,
        row + column: kernels.TRANSPOSED,
        row + row: kernels.ROW_DIAGONAL,
        column + column: kernels.COLUMN_DIAGONAL,
    }
    return sum({view_bits[index] for index in indices})

"""The base class of the geometric tests."""

from abc import abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from itertools import count
from typing import NamedTuple

import numpy as np

from wlkit.graphs import Graph, Items
from wlkit.graphs.positions import require_positions
from wlkit.graphs.ragged import find_chunk_boundaries
from wlkit.runtime.kernels import Array
from wlkit.runtime.memory import require_memory
from wlkit.wl.color.arcs import compute_initial_colors
from wlkit.wl.geometric.congruence import find_congruence_classes
from wlkit.wl.hashing import combine_keys, find_representatives, mix64, sum_ranges
from wlkit.wl.isomorphism import mask_repeated_keys
from wlkit.wl.item_keys import compute_item_keys
from wlkit.wl.refinement import Refinement

_MAX_CHUNK_TERMS = 2**18
_BYTES_PER_TERM = 100
_CONGRUENCE_COST = 2**12  # of one search, in terms
_MAX_SEARCHED_GROUP = 8  # the search may compare every two graphs of a group


class GeometricColors(NamedTuple):
    """The colours of a collection after some rounds."""

    graphs: Array
    nodes: Array
    pairs: Array | None = None  # indexed as in `encodings.pairwise`

    @classmethod
    def from_nodes(cls, graphs: Graph, node_colors: Array) -> "GeometricColors":
        return cls(sum_ranges(mix64(node_colors), graphs.offsets), node_colors)


@dataclass(frozen=True)
class GeometricTest(Refinement):
    """A test that reads coordinates, and is invariant to rotation and translation."""

    name: str
    refines: tuple[str, ...] = ()
    reads: str = ""  # what the test compares, as a plural noun phrase

    @abstractmethod
    def compute_colors(self, graphs: Graph, colors: Array, rounds: int | None) -> GeometricColors:
        """Refine all `graphs` jointly, starting from the node `colors`."""

    @abstractmethod
    def count_terms(self, graphs: Graph, rounds: int | None) -> Array:
        """Estimate how many values `compute_colors` holds in memory for each graph."""

    def compute_initial_keys(self, graphs: Graph, rounds: int | None) -> Array:
        """Return cheap keys, one for each graph, that `rounds` rounds are known to refine."""
        return sum_ranges(mix64(compute_initial_colors(graphs)), graphs.offsets)

    def digests(self, graphs: Graph, rounds: int | None) -> Array:
        """Return a key for each graph.

        Only graphs that share a key are refined further, and their lengths are pooled anew. A large
        collection therefore resolves lengths as finely as a single pair does.
        """
        require_positions(graphs, self.name)
        keys = self.compute_initial_keys(graphs, rounds)
        stages = [stage for stage in (0, 1) if rounds is None or stage < rounds]
        representatives = np.arange(len(graphs))  # a rotated copy gets the key of another graph
        tied = np.flatnonzero(mask_repeated_keys(keys))
        while len(tied):
            is_last_stage, stage = not stages, stages.pop(0) if stages else rounds
            if stage != 0:
                copied = self._find_rotated_copies(graphs[tied], keys[tied], stage)
                representatives[tied] = tied[copied]
                tied = tied[representatives[tied] == tied]
                tied = tied[mask_repeated_keys(keys[tied])]
            tied = tied[np.argsort(keys[tied])]
            class_count = count_colors(keys[tied])
            if len(tied):
                keys[tied] = self._refine_keys(graphs[tied], keys[tied], stage)
            if is_last_stage and count_colors(keys[tied]) == class_count:
                break
            tied = tied[mask_repeated_keys(keys[tied])]
        while (representatives != representatives[representatives]).any():
            representatives = representatives[representatives]
        return np.asarray(keys[representatives])

    def compute_keys(self, items: Items, rounds: int | None) -> Array:
        if items.nodes is None:
            return self.digests(items.graphs, rounds)
        require_positions(items.graphs, self.name)
        colors = self._compute_checked(items.graphs, compute_initial_colors(items.graphs), rounds)
        return compute_item_keys(items, colors.nodes, colors.pairs)

    def describe_witness(self, pair: Items, round_: int) -> str:
        if round_ == 0 and len(set(map(int, _hash_item_labels(pair)))) == 2:
            return "the labels of nodes differ"
        return f"the {self.reads} differ"

    def _find_rotated_copies(self, graphs: Graph, keys: Array, rounds: int | None) -> Array:
        """Return each graph's first congruent one, where a search costs less than refinement."""
        groups = find_representatives(keys)
        indices = np.flatnonzero(
            (self.count_terms(graphs, rounds) > _CONGRUENCE_COST)
            & (np.bincount(groups)[groups] <= _MAX_SEARCHED_GROUP)
        )
        firsts = np.arange(len(graphs))
        if len(indices):
            firsts[indices] = indices[
                find_congruence_classes(graphs[indices], keys[indices], False)
            ]
        return firsts

    def _refine_keys(self, graphs: Graph, keys: Array, rounds: int | None) -> Array:
        """Refine the sorted `keys` of `graphs`, in chunks that keep equal keys together."""
        starts = np.flatnonzero(np.append(True, keys[1:] != keys[:-1]))
        costs = np.add.reduceat(self.count_terms(graphs, rounds), starts)
        cuts = starts[find_chunk_boundaries(costs, _MAX_CHUNK_TERMS)].tolist()
        refined = []
        for start, stop in zip([0, *cuts], [*cuts, len(keys)], strict=True):
            chunk = graphs[start:stop]
            colors = combine_keys(
                compute_initial_colors(chunk), keys[start:stop].repeat(chunk.sizes)
            )
            refined.append(self._compute_checked(chunk, colors, rounds).graphs)
        return combine_keys(keys, np.concatenate(refined))

    def _compute_checked(self, graphs: Graph, colors: Array, rounds: int | None) -> GeometricColors:
        byte_count = _BYTES_PER_TERM * int(self.count_terms(graphs, rounds).sum())
        require_memory(byte_count, f"{self.name} on {graphs.num_nodes:,} nodes")
        return self.compute_colors(graphs, colors, rounds)


def _hash_item_labels(items: Items) -> Array:
    colors = mix64(compute_initial_colors(items.graphs))
    if items.nodes is None:
        return sum_ranges(colors, items.graphs.offsets)
    return compute_item_keys(items, colors)


def count_colors(colors: Array) -> int:
    return int(np.count_nonzero(find_representatives(colors) == np.arange(len(colors))))


def run_rounds(run_round: Callable[[Array], Array], colors: Array, rounds: int | None) -> Array:
    """Apply `run_round` to `colors` until no class splits, or at most `rounds` times."""
    class_count = count_colors(colors)
    for _ in count() if rounds is None else range(rounds):
        colors, previous_count = run_round(colors), class_count
        if (class_count := count_colors(colors)) == previous_count:
            break
    return colors

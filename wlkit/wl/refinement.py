"""Base classes of the tests, which colour graphs, nodes or links round by round."""

from abc import ABC, abstractmethod
from bisect import bisect_left
from collections.abc import Callable
from typing import Any

import numpy as np

from wlkit.errors import InputError
from wlkit.graphs import Graph, Items, Labels
from wlkit.runtime.kernels import Array
from wlkit.wl.hashing import combine_keys, mix64, sum_ranges
from wlkit.wl.item_keys import compute_item_keys


class Refinement(ABC):
    """The base class of WL tests. An instance is accepted wherever a test's name is.

    A subclass defines `digests`. A node or link is then compared by marking it in its graph.
    A later round must never merge items that an earlier round separated.

    Attributes
    ----------
    name : str
        The test's key in results. By default, the class name.
    refines : tuple of str
        Names of tests that this one is known to be at least as strong as. Those run first, and
        this test receives only the pairs that they do not separate.
    portable : bool
        Whether a graph's digest is the same in any collection, as a fingerprint must be.

    Examples
    --------
    >>> import wlkit
    >>> class Size(Refinement):
    ...     def digests(self, graphs, rounds):
    ...         return graphs.sizes
    >>> bool(wlkit.distinguish(*wlkit.read_graphs("c3-vs-2c3"), Size()))
    True
    """

    name: str
    refines: tuple[str, ...] = ()
    portable: bool = False
    rounds_of: str | None = None  # the equivalent test whose round numbers are reported, if any

    def __init_subclass__(cls) -> None:
        if "name" not in vars(cls) and "name" not in cls.__annotations__:
            cls.name = cls.__name__

    @property
    def title(self) -> str:
        """The name as displayed in reports."""
        return self.name

    @abstractmethod
    def digests(self, graphs: Graph, rounds: int | None) -> Any:
        """Return one value per graph, equal for graphs that `rounds` rounds do not separate.

        With `rounds=None`, refine until the colouring is stable.
        """

    def compute_keys(self, items: Items, rounds: int | None) -> Array:
        """Return one uint64 key per item, equal for items that `rounds` rounds do not separate."""
        return self._hash_values(
            self.digests(items.to_marked_graphs(), rounds), len(items), "graph"
        )

    def separate_pairs(self, pairs: Items) -> Array:
        """Return, for each i, whether the stable colouring separates items 2i and 2i + 1."""
        keys = self.compute_keys(pairs, None)
        return np.asarray(keys[::2] != keys[1::2])

    def find_separating_round(self, pair: Items) -> int | None:
        """Return the first round that separates the two items, or None if no round does."""
        return find_first_round(lambda rounds: len(set(self.compute_keys(pair, rounds))) == 2)

    def describe_witness(self, pair: Items, round_: int) -> str:
        """Describe how the two items differ at round `round_`."""
        return "the colours of nodes differ"

    def _hash_values(self, values: Any, expected_count: int, unit: str) -> Array:
        """Hash a subclass's values to uint64, requiring one per `unit` ("graph" or "node")."""
        if not (isinstance(values, np.ndarray) and values.dtype.kind in "iu"):
            labels = Labels.from_values(values)
            values = labels.hashes[labels.codes]
        if len(values) != expected_count:
            raise InputError(
                f"{self.name} returned {len(values):,} values for {expected_count:,} {unit}s"
            )
        return combine_keys(values)


class NodeRefinement(Refinement):
    """A test that gives each node a colour. A subclass defines `colors`.

    A graph's key is the multiset of its node colours, and a link's key is its endpoints' colours.

    Examples
    --------
    >>> import wlkit
    >>> class Degrees(NodeRefinement):
    ...     def colors(self, graphs, rounds):
    ...         return np.diff(graphs.indptr) * (rounds != 0)
    >>> wlkit.distinguish(*wlkit.read_graphs("c4-vs-k4"), Degrees()).round
    1
    """

    @abstractmethod
    def colors(self, graphs: Graph, rounds: int | None) -> Any:
        """Return each node's colour after `rounds` rounds, comparable across all `graphs`.

        With `rounds=None`, refine until the colouring is stable.
        """

    def digests(self, graphs: Graph, rounds: int | None) -> Any:
        return sum_ranges(self._hash_node_colors(graphs, rounds), graphs.offsets)

    def compute_keys(self, items: Items, rounds: int | None) -> Array:
        if items.nodes is None:
            return super().compute_keys(items, rounds)
        return compute_item_keys(items, self._hash_node_colors(items.graphs, rounds))

    def _hash_node_colors(self, graphs: Graph, rounds: int | None) -> Array:
        return mix64(self._hash_values(self.colors(graphs, rounds), graphs.num_nodes, "node"))


def find_first_round(differs: Callable[[int | None], bool]) -> int | None:
    """Return the smallest round count for which the monotone predicate `differs` is true.

    `differs(None)` tests the stable colouring; if that is false, the result is None.
    """
    low = high = 0
    while not differs(high):
        if high == 1 and not differs(None):
            return None
        if high > 2**40:
            raise InputError(
                "the test separates the pair with rounds=None, but not with any rounds up to 2**40"
            )
        low = high + 1
        high = max(1, high * min(max(high, 2), 16))
    return low + bisect_left(range(low, high), True, key=differs)

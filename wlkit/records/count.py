"""The records that `count` returns."""

from collections.abc import Callable
from dataclasses import dataclass, field

from wlkit.records.base import HIDDEN, Result
from wlkit.records.graph_summary import GraphSummary
from wlkit.records.picture import PairPicture


@dataclass(frozen=True)
class CountWitness:
    """Two indistinguishable graphs, nodes or links whose pattern counts differ."""

    graphs: tuple[GraphSummary, ...]
    counts: tuple[int, ...]
    roots: tuple[tuple[int, ...], ...] | None = None  # the node or link in each graph


@dataclass(frozen=True)
class Countability:
    """Whether one test or model can count one pattern."""

    counts: bool | None  # None if undecided
    proved: bool  # an unproved True is only evidence: the search found no witness
    witness: CountWitness | None = None


@dataclass(frozen=True, kw_only=True, repr=False)
class Counting(Result):
    """The result of `count`: `counts[test or model][pattern]`."""

    level: str
    homomorphisms: bool
    patterns: dict[str, GraphSummary]
    counts: dict[str, dict[str, Countability]]
    pictures: Callable[[], dict[tuple[str, CountWitness], PairPicture]] = field(
        default=dict, metadata=HIDDEN, compare=False
    )

"""The records that `separate` returns."""

from collections.abc import Callable
from dataclasses import dataclass, field

from wlkit.records.base import HIDDEN, Result
from wlkit.records.graph_summary import GraphSummary
from wlkit.records.picture import PairPicture


@dataclass(frozen=True)
class SearchCoverage:
    """How far each stage of the search got."""

    all_nodes: int  # every unlabelled graph of up to this many nodes
    family_nodes: int = 0  # regular, Fürer and zoo graphs of up to this many nodes
    colored_nodes: int = 0  # every two-coloured graph of up to this many nodes
    graphs: int = 0  # the number of graphs searched
    inconclusive: int = 0  # smaller candidate pairs whose verdict was inconclusive
    geometric_nodes: int = 0  # the zoo pairs with coordinates of up to this many nodes


@dataclass(frozen=True, kw_only=True, repr=False)
class Separation(Result):
    """The result of `separate`: the `graphs` that `a` separates and `b` does not, if `found`."""

    a: str
    b: str
    found: bool
    smallest: bool = False  # no such pair, labelled as these graphs are, has fewer nodes
    proved: bool = False  # `b` collapses them for all weights; if not `found`, no pair exists
    graphs: tuple[GraphSummary, ...] = ()
    name: str | None = None  # in the zoo
    searched: SearchCoverage
    picture: Callable[[], PairPicture] | None = field(default=None, metadata=HIDDEN, compare=False)

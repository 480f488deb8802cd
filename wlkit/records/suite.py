"""The records that `suite` returns."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from wlkit.records.base import HIDDEN, AnalysisMethod, Result
from wlkit.records.compare import PairResult

if TYPE_CHECKING:
    from wlkit.graphs import Graph

type Roots = tuple[tuple[int, ...], tuple[int, ...]] | None  # a node or link in each of two graphs


@dataclass(frozen=True)
class TestCount:
    """The number of pairs that one test collapses and separates."""

    test: str
    undistinguished: int
    distinguished: int


@dataclass(frozen=True)
class FlaggedPair:
    """A pair that a model collapses although stable 1-WL separates it."""

    graphs: tuple[int, int]  # indices in the category
    cause: str
    proved: bool
    roots: Roots = None


@dataclass(frozen=True)
class PairOutcome:
    """The verdicts of all tests and models on one pair."""

    graphs: tuple[int, int]
    roots: Roots
    wl: dict[str, bool]  # whether each test separates the pair
    models: dict[str, str]  # each model's verdict


@dataclass(frozen=True)
class ModelCount:
    """One model's pair counts, by verdict and relative to 1-WL."""

    undistinguished: int  # collapsed pairs
    inconclusive: int
    distinguished: int
    flagged: int  # collapsed, although stable 1-WL separates them
    beyond_wl: int | None  # separated, although stable 1-WL collapses them; None if unsound
    misses: int  # as `flagged`, against 1-WL at the model's depth
    wins: int | None  # as `beyond_wl`, against 1-WL at the model's depth
    bound: int | None  # pairs that no weights can separate
    causes: dict[str, int]  # collapsed pairs by cause
    method: AnalysisMethod
    flagged_pairs: tuple[FlaggedPair, ...] = ()


@dataclass(frozen=True)
class CategoryResult:
    """The counts and per-pair results of one category."""

    name: str
    graphs: int
    pairs: int
    wl: dict[str, TestCount]
    models: dict[str, Any]  # ModelCount, or RpcCount under BREC's protocol
    results: tuple[PairOutcome, ...] | None = None  # None if there are too many pairs
    source_graphs: "Graph | None" = field(default=None, metadata=HIDDEN, compare=False)
    classifications: dict[str, Any] = field(default_factory=dict, metadata=HIDDEN, compare=False)


@dataclass(frozen=True)
class SeedCount:
    """One model's pair counts under one seed of BREC's protocol."""

    seed: int
    distinguished: int
    undistinguished: int
    unreliable: int  # pairs whose same-graph control failed; they do not count
    before_failures: int  # BREC's first count: the pairs that pass, regardless of their control
    after_failures: int  # BREC's second count: `before_failures` minus `unreliable`


@dataclass(frozen=True)
class RpcCount(SeedCount):
    """The counts of the seed that separated the most pairs over all categories."""

    reliable: bool  # no control failed under any seed, which BREC requires of a result
    by_seed: tuple[SeedCount, ...]


@dataclass(frozen=True)
class SuiteExample:
    """A pair that a report draws, with the `compare` command that reproduces it."""

    name: str  # of the test or model that does not separate the pair
    cause: str | None
    pair: PairResult
    command: str | None


@dataclass(frozen=True, kw_only=True, repr=False)
class SuiteResult(Result):
    """The result of `suite`: the total counts, and those of each of `categories`."""

    graphs: int
    pairs: int
    wl: dict[str, TestCount]
    models: dict[str, Any]
    categories: tuple[CategoryResult, ...]
    level: str = "graph"
    subsumption: dict[str, dict[str, int]] | None = None  # [a][b]: pairs that only b separates
    commands: dict[str, str] = field(default_factory=dict)  # each explains a model's flagged pair
    examples: Callable[[], tuple[SuiteExample, ...]] = field(
        default=tuple, metadata=HIDDEN, compare=False
    )

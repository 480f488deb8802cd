"""The records that `compare` and `distinguish` return, with the typed reasons for a verdict."""

from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

from wlkit.records.base import HIDDEN, AnalysisMethod, Result, SourceLocation, report_text


@dataclass(frozen=True)
class PatternCount:
    """A small graph that occurs a different number of times in the two graphs of a pair."""

    name: str  # singular, such as "triangle"
    edges: tuple[tuple[int, int], ...]
    counts: tuple[int, int]  # unlabelled subgraphs in each graph; with roots, those at the root


@dataclass(frozen=True)
class Distinction:
    """A WL test's result on a pair. "Not distinguished" never means isomorphic."""

    test: str  # the test's name in both conventions
    distinguishes: bool
    round: int | None  # the first separating round; 0 is the input
    witness: str | None
    rounds_of: str | None = None  # the test whose rounds are counted, if it ran as another
    pattern: PatternCount | None = None  # the pattern that `witness` names

    def __bool__(self) -> bool:
        return self.distinguishes


@dataclass(frozen=True)
class GraphSize:
    """The numbers of nodes and edges of a graph."""

    nodes: int
    edges: int


type LossKind = Literal[
    "mean",
    "max",
    "attention",
    "normalization",  # by powers of the degrees
    "root_term",  # a node's own state has no separate weight
    "linear",  # a sum with no non-linearity before it
    "no_aggregation",
]


class LossyOperation(NamedTuple):
    """An operation of a model that can map different multisets of states to one value."""

    kind: LossKind
    role: Literal["aggregator", "readout"]  # it reduces over neighbours, or over a graph
    location: SourceLocation | None = None  # None for wlkit's readout, or if known from a rule


class OperationFix(NamedTuple):
    """The operations to replace so that a pair is separated, and what else that requires."""

    replaced: tuple[LossyOperation, ...]
    layers: int | None = None  # if more are needed than the model has
    builtin_model: str | None = None  # one that has the replacement
    missing_inputs: tuple[str, ...] = ()  # that the model must read as well


class InformationLoss(NamedTuple):
    """The reason for the causes `readout`, `aggregator` and `activation`."""

    operations: tuple[LossyOperation, ...]
    fix: OperationFix | None
    at_any_depth: bool = False  # it is proved that more layers do not help
    neighborhoods: tuple[str, ...] = ()  # 1-WL's descriptions of the two `confused_nodes`


class WLLimit(NamedTuple):
    """The reason for the cause `wl-limit`, unless the items are isomorphic."""

    failing_test: str  # the strongest test found to fail too
    separating_test: str | None = None  # the cheapest test found to succeed
    marked_roots_separate: bool = False  # 1-WL succeeds if the roots get a label of their own
    bounds_model: bool = False  # 1-WL is a known upper bound of the model


class IgnoredInputs(NamedTuple):
    """The reason for the cause `input`."""

    unread: tuple[str, ...]  # feature columns, "edge labels", "outgoing edges" or "loops"
    merged: tuple[str, ...]  # kinds of edge that only 1-WL keeps separate from incoming edges
    builtin_model: str | None = None  # one that reads all of them


class InsufficientDepth(NamedTuple):
    """The reason for the cause `depth`."""

    depth: int  # the model's layers if it has an aggregation rule, and otherwise its rounds
    # How many layers of the rule were examined. Without a rule it is None and no fix is
    # advised, since wlkit cannot add a layer to a user's model to confirm one.
    searched_layers: int | None = None
    is_tight: bool = False  # some weights reach the rule, so `layers_needed` is sufficient


class GeometricLimit(NamedTuple):
    """The reason for the collapse of two graphs with coordinates that are not congruent."""

    separating_tests: tuple[str, ...]  # the weakest found
    takes_positions: bool
    takes_edges: bool


class GivenWeights(NamedTuple):
    """The reason for the cause `weights`, if one set of weights was evaluated."""

    others_separate: bool
    other_sample_count: int


type Reason = (
    InformationLoss
    | WLLimit
    | IgnoredInputs
    | InsufficientDepth
    | GivenWeights
    | GeometricLimit
    | Literal["congruent_graphs", "congruent_mismatch", "rounded_mirror_images"]
    # Collapses that need no data beyond the verdict's `method`.
    | Literal["isomorphic_graphs", "isomorphic_roots", "not_localized"]
    # Inconclusive verdicts.
    | Literal["no_proof", "rounded_values", "isomorphic_mismatch"]
    | Literal["float_mismatch", "unsound", "not_significant"]
    | Literal["borderline", "below_rounding"]
)


@dataclass(frozen=True)
class Diagnosis:
    """Why a model does not separate a pair. The defaults stand for a separated pair."""

    cause: str | None = None  # of a collapse; docs/verdicts.md lists the values
    proved: bool = False  # the collapse holds for all weights
    reason: Reason | None = field(default=None, metadata=HIDDEN)
    # The outputs are equal only without the added epsilons in `method.guards`.
    depends_on_epsilon: bool = field(default=False, metadata=HIDDEN)
    confused_nodes: tuple[int, int] | None = None  # see `confused`; an index into each graph
    layers_needed: int | None = None
    lost_at: SourceLocation | None = None  # where the difference is lost, if on a single line
    source_line: str | None = None  # the text of that line


@dataclass(frozen=True, kw_only=True)
class Verdict(Diagnosis):
    """A model's result on a pair, with the cause and a fix if the pair collapses."""

    explanation: str | None = report_text("wlkit.report.diagnosis:format_explanation")
    fix: str | None = report_text("wlkit.report.diagnosis:format_fix")
    # Two nodes that 1-WL separates and the model does not.
    confused: tuple[str, str] | None = report_text("wlkit.report.diagnosis:format_confused")
    verdict: str  # separated, collapsed or inconclusive
    flagged: bool  # collapsed, although 1-WL distinguishes the pair
    beyond_wl: bool  # separated, although 1-WL does not distinguish the pair
    distance: float  # between the outputs, in the channel with the largest ratio to `noise`
    noise: float  # the rounding error of that channel
    method: AnalysisMethod
    p_value: float | None = None  # of the two-sample test, for a random or order-dependent model
    link_scores: tuple[float, ...] | None = None  # an autoencoder's logits for the two links


@dataclass(frozen=True)
class PairResult:
    """The results of the WL tests and the models on one pair, each by name."""

    name: str
    shows: str  # what a zoo pair demonstrates; empty for other pairs
    graphs: tuple[GraphSize, ...]
    wl: dict[str, Distinction]
    models: dict[str, Verdict]
    roots: Any = None
    isomorphism: str | None = None  # isomorphic, not isomorphic or undecided
    mapping: tuple[int, ...] | None = None  # an isomorphism from the first graph to the second
    congruence: str | None = None  # rotation, mirror, no or undecided; None without coordinates
    picture: Any = field(default=None, metadata=HIDDEN, compare=False)  # returns the PairPicture


@dataclass(frozen=True, kw_only=True, repr=False)
class Comparison(Result):
    """The result of `compare`: for each of `pairs`, the results of the tests and models."""

    pairs: tuple[PairResult, ...]

    @property
    def flagged(self) -> list[tuple[str, str]]:
        """The pair name and model name of each collapse of a pair that 1-WL distinguishes."""
        return [
            (pair.name, name)
            for pair in self.pairs
            for name, verdict in pair.models.items()
            if verdict.flagged
        ]

"""The records that `check` returns."""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from wlkit.records.base import HIDDEN, AnalysisMethod, Result, SourceLocation, report_text
from wlkit.records.compare import GraphSize
from wlkit.records.inputs import InputDescription, TypeUsage
from wlkit.records.symmetry import MotionResult

if TYPE_CHECKING:
    from wlkit.graphs import Graph

# For each column of an input, whether it reaches the output; None if no second value is legal.
type ColumnUsage = list[bool | None]


@dataclass(frozen=True)
class Soundness:
    """Whether a model's output is finite and depends on nothing but the graph."""

    deterministic: bool = True
    permutation_invariant: bool = True
    batch_independent: bool = True
    culprit: str | None = None  # the submodule and operation that cause the first fault
    evidence: str | None = None  # the smallest graph that shows that fault, and the margin
    finite: bool = True
    fault_at: SourceLocation | None = None
    # The graph of `evidence`, with the model's inputs as its fields.
    graph: "Graph | None" = field(default=None, metadata=HIDDEN, compare=False)
    unregistered_parameters: tuple[str, ...] = ()  # that no optimiser would receive
    error: str | None = None  # the first that the model raised on a probe

    @property
    def faults(self) -> list[str]:
        """The names of the violations, such as "order-dependent". Empty for a sound model."""
        properties = {
            "random": self.deterministic,
            "order-dependent": self.permutation_invariant,
            "batch-dependent": self.batch_independent,
            "not finite": self.finite,
            "partly unregistered": not self.unregistered_parameters,
            "undefined on some graphs": not self.error,
        }
        return [fault for fault, holds in properties.items() if not holds]


@dataclass(frozen=True)
class ProbeExtent:
    """The greatest node count and degree on which a model's soundness was tested."""

    max_nodes: int
    max_degree: int


@dataclass(frozen=True)
class InputUsage:
    """Which inputs reach a model's output. None stands for an input that it does not accept."""

    node_columns: ColumnUsage | None
    edge_columns: ColumnUsage | None
    edge_attr: bool | None
    edge_weight: bool | None
    direction: bool | None
    fields: dict[str, ColumnUsage]  # every input that the model accepts, by name
    types: TypeUsage | None = None  # of a heterogeneous model

    @property
    def by_name(self) -> dict[str, bool | None]:
        """The usage by names such as `x[2]` or `direction`. A one-column input has no index."""
        types = self.types.node_types | self.types.edge_types if self.types else {}
        return (
            types
            | {
                f"{name}[{column}]" if len(columns) > 1 else name: is_used
                for name, columns in self.fields.items()
                for column, is_used in enumerate(columns)
            }
            | {"direction": self.direction}
        )


@dataclass(frozen=True)
class LevelResult:
    """The comparison of a model with one level of the WL hierarchy."""

    status: str  # matches, falls short or undecided
    rounds: int  # the number of the level's rounds that `status` refers to
    matched: int | None  # the most rounds that the model matches; None if not even round 0
    within: bool  # the model separated no pair that the level cannot separate at any depth
    decisive: int  # pairs that `rounds` rounds separate, and that no weaker level ever does
    above: tuple[str, ...]  # the levels directly below this one


@dataclass(frozen=True)
class LevelCounts:
    """Numbers of ladder pairs, by whether one level and the model separate them."""

    pairs: int  # separated by the level
    misses: int  # separated by the level, and collapsed by the model
    wins: int  # separated by the model, and not by the level


@dataclass(frozen=True, kw_only=True)
class Counterexample:
    """The smallest pair that `level` separates and the model collapses, with its diagnosis."""

    name: str  # SUITE@I,J in the zoo
    level: str
    graphs: tuple[GraphSize, ...]
    graph6: tuple[str, ...]
    roots: tuple[Any, ...] | None  # the link of each graph, for a link predictor
    edge_lists: tuple[Any, ...]
    labels: tuple[Any, ...] | None  # node labels; None for unlabelled graphs
    edge_labels: tuple[Any, ...] | None
    positions: tuple[Any, ...] | None  # None without coordinates
    distance: float
    noise: float
    likely_cause: str
    proved: bool
    fix: str | None
    lost_at: SourceLocation | None
    source_line: str | None
    command: str  # that reproduces the collapse
    pytest: str  # the source of a test that does
    picture: Any = field(default=None, metadata=HIDDEN, compare=False)


@dataclass(frozen=True, kw_only=True, repr=False)
class CheckResult(Result):
    """The result of `check`. Its fields are the keys of its JSON."""

    notes: tuple[str, ...] = report_text("wlkit.report.views.check:format_notes")
    input_notes: tuple[str, ...] = field(metadata=HIDDEN)  # on how the user's graphs were read
    omitted_graph_count: int = field(metadata=HIDDEN)  # of the user's, beyond the size limit
    tested_node_labels: bool = field(metadata=HIDDEN)  # False if the model accepts only one label
    model: str
    outcome: str  # passed, failed or inconclusive
    passed: bool
    inputs: dict[str, InputDescription]  # what the model was given, by name
    domain: tuple[str, ...]  # the terms of `--domain`, with the defaults filled in
    level: str  # graph, node or link: what one row of the model's output describes
    method: AnalysisMethod
    deterministic: bool
    permutation_invariant: bool
    batch_independent: bool
    finite: bool
    sound_on_directed: bool | None  # None if not tested
    culprit: str | None
    fault_at: SourceLocation | None
    evidence: str | None
    unregistered_parameters: tuple[str, ...]
    error: str | None
    probed: ProbeExtent
    skipped: int  # graphs that the model's transform rejected
    reads: InputUsage
    symmetry: dict[str, str] | None  # the status of each of `motions`; None without coordinates
    motions: dict[str, MotionResult]  # for translation, rotation and reflection
    radius: float | None  # within which the model joins nodes, if it builds its own edges
    unused_parameters: tuple[str, ...]
    depth: int | None
    depth_from: str | None
    levels: dict[str, LevelResult]  # empty for an unsound model
    ladder: dict[str, dict[str, LevelCounts]]  # by level, then by kind of labels
    inconclusive: int  # pairs that are neither proved equal nor separated
    open_pair: str | None  # the smallest of those, as an argument of `compare`
    matched_level: str | None  # the last built-in level that the model matches
    matches_1wl: bool | None
    beyond_1wl: bool | None
    counterexample: Counterexample | None
    expect: str | None
    command: str | None  # reproduces an outcome other than "passed"

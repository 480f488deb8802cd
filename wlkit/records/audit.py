"""The records that `audit` returns."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, Literal

from wlkit.records.base import HIDDEN, Obstacle, Result, report_text
from wlkit.records.picture import PairPicture

type Scores = dict[str, float]  # by metric: accuracy, auc, rmse or mae
type BoundsByRound = dict[str, tuple[float, ...]]  # by test or aggregator, then round from 0


@dataclass(frozen=True)
class EquivalentItems:
    """A group of items that 1-WL cannot separate."""

    items: tuple[int, ...]
    graphs: tuple[int, ...]  # the index of each item's graph
    names: tuple[str, ...]
    classes: tuple[Any, ...]  # each item's class, number, or tuple of targets


@dataclass(frozen=True, kw_only=True)
class Conflict(EquivalentItems):
    """A group whose targets differ. Duplicates are equal in all that the source says of them."""

    kind: Literal["duplicates", "same-features", "merged", "undecided"]
    # What separates its isomorphic items: unread columns, "stereochemistry" or "isotopes".
    differ_in: tuple[str, ...] = ()


@dataclass(frozen=True)
class FoldLeakage:
    """The overlap between the test split of one fold and its other splits."""

    test: int  # the number of test items
    leaked: int  # those that are WL-equivalent to a training or validation item


@dataclass(frozen=True)
class SubsetBounds:
    """The bounds for one target, or within one split of a fold."""

    items: int
    best: dict[str, Scores]  # by test or model


@dataclass(frozen=True)
class Remedy:
    """One change to a model, and its effect on the bound."""

    kind: Literal["layers", "sum", "features", "encoding", "test"]
    names: tuple[str, ...]  # of the features, encoding or test
    reached: float  # the bound after the change
    gain: float
    with_sums: bool = False  # the gain includes that of switching to sum aggregation


@dataclass(frozen=True)
class Conclusion:
    """Whether expressivity limits a model on the data set."""

    limited: bool | None  # None if that could not be decided
    metric: str
    reached: float | None  # the model's bound
    possible: float  # the bound of a model that separates all items except duplicates
    exact: bool = True  # False if `possible` may be optimistic, because some pairs are undecided
    conflicts: int = 0  # groups of items that the model cannot separate and whose targets differ
    merged: int = 0  # the conflicts that hold non-isomorphic items
    remedies: tuple[Remedy, ...] = ()  # the greatest gain first
    untried: tuple[str, ...] = ()  # the tests that exceeded the step budget
    witnessed: float | None = None  # the score that witnesses support, if below the bound
    same_features: int = 0  # the conflicts of isomorphic items that are not duplicates


@dataclass(frozen=True)
class ModelBound:
    """The best scores that any weights of a model can reach. They are None unless `proved`."""

    proved: bool
    ceiling: float | None = None  # accuracy
    auc: float | None = None
    rmse: float | None = None
    mae: float | None = None
    confused: int | None = None  # edges that are indistinguishable from some non-edge
    unread: tuple[str, ...] = ()  # feature columns and fields that never reach its output
    with_degree: Scores | None = None  # on unlabelled graphs, with the features of `train`
    obstacle: Obstacle | None = field(default=None, metadata=HIDDEN)
    unproved: str | None = report_text("wlkit.report.views.method:format_obstacle")


@dataclass(frozen=True)
class AuditExample:
    """Two items with different targets that some test or model does not separate."""

    alike: tuple[tuple[str, int | None], ...]  # each test or model and depth that collapses them
    names: tuple[str, ...]
    targets: tuple[Any, ...]
    isomorphism: str | None  # the isomorphism search's verdict, if 1-WL collapses the pair
    picture: PairPicture
    command: str | None


@dataclass(frozen=True, kw_only=True, repr=False)
class Audit(Result):
    """The result of `audit`: bounds by name and depth, `conclusions` and `conflicts`."""

    dataset: str
    task: str  # classification, regression or multitask
    level: str
    targets: tuple[str, ...]  # empty if all edges are ranked against all non-edges
    items: int  # the number of items with a target
    graphs: int
    nodes: int
    edges: int
    classes: int | None
    distinct: int  # the number of 1-WL equivalence classes
    majority: float | None  # the accuracy of predicting the majority class
    baseline: Scores  # of the best constant prediction
    conclusions: dict[str, Conclusion]  # for 1-wl, and each model
    models: dict[str, ModelBound]
    ceiling: BoundsByRound  # accuracy
    auc: BoundsByRound
    floor: dict[str, BoundsByRound]  # rmse and mae
    limit: dict[str, float]  # the accuracy at any depth
    best: dict[str, Scores]  # each metric at any depth
    depth: dict[str, int | None]  # the first depth that reaches `best`; None if none was found
    confused: dict[str, int]  # edges that are indistinguishable from some non-edge, at any depth
    by_target: dict[str, SubsetBounds]  # empty unless there are several targets
    by_split: tuple[dict[str, SubsetBounds], ...]  # for each fold: train, validation and test
    groups: tuple[EquivalentItems, ...]  # of two or more items
    conflicts: tuple[Conflict, ...]
    leakage: tuple[FoldLeakage, ...] | None  # for each fold
    notes: tuple[str, ...] = report_text("wlkit.report.views.audit:format_notes")
    input_notes: tuple[str, ...] = field(default=(), metadata=HIDDEN)
    examples: Callable[[], tuple[AuditExample, ...]] = field(
        default=tuple, metadata=HIDDEN, compare=False
    )

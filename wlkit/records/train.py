"""Define the records that `cross_validate` returns."""

from dataclasses import dataclass
from typing import Any

from wlkit.records.audit import Scores
from wlkit.records.base import Result


@dataclass(frozen=True)
class MeanStd:
    """The mean and standard deviation of a score over the folds."""

    mean: float
    std: float


@dataclass(frozen=True)
class FoldScore:
    """One model's scores on one fold.

    The first five fields repeat the accuracies among the later fields, and are None for regression.
    """

    accuracy: float | None
    train_accuracy: float | None
    validation_accuracy: float | None
    unseen_accuracy: float | None
    ceiling: float | None
    test: Scores
    training: Scores
    validation: Scores
    unseen: Scores  # on test graphs that WL separates from every training graph
    bounds: Scores  # the best training scores that any weights can reach, where proved
    epoch: int | None
    chosen: dict[str, Any]  # hyper-parameters selected on the validation split
    curves: dict[str, list[float]]


@dataclass(frozen=True)
class ModelScore:
    """One model's scores, aggregated over the folds.

    `accuracy`, `auc`, `rmse` and `mae` are test scores, each None if the task lacks that metric.
    """

    model: str
    accuracy: MeanStd | None
    auc: MeanStd | None
    rmse: MeanStd | None
    mae: MeanStd | None
    train_accuracy: MeanStd | None
    unseen_accuracy: MeanStd | None
    ceiling: float | None
    training: dict[str, MeanStd]
    unseen: dict[str, MeanStd]
    bounds: Scores
    by_target: dict[str, dict[str, MeanStd]]  # test scores, if there are several targets
    folds: tuple[FoldScore, ...]  # ordered by repeat, then by fold


@dataclass(frozen=True)
class PairedComparison:
    """The difference between two models that were trained on the same folds and seeds."""

    first: str
    second: str
    difference: float  # the mean of the first model's test score minus the second's
    margin: float  # the half-width of its 95% confidence interval
    p_value: float | None  # None if the difference never varies
    wins: int  # folds in which the first model scores better
    losses: int
    resampled: bool  # False for one split, where only the seeds vary


@dataclass(frozen=True, kw_only=True, repr=False)
class Training(Result):
    """The result of `cross_validate`. Its fields are the keys of its JSON."""

    dataset: str
    task: str  # classification, regression or multitask
    targets: tuple[str, ...]
    metric: str  # the metric for model selection and comparison
    graphs: int
    classes: int | None
    features: str
    majority: float | None
    baseline: Scores  # of always predicting the training split's majority class or mean
    results: tuple[ModelScore, ...]
    comparisons: tuple[PairedComparison, ...]

"""The learning task: targets, loss, metrics, bounds and strata. Torch is imported lazily."""

from collections.abc import Hashable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from wlkit.data.metrics import ACCURACY, AUC, MAE, RMSE, Metric
from wlkit.runtime.kernels import Array
from wlkit.wl.hashing import combine_keys, find_representatives

if TYPE_CHECKING:
    from torch import Tensor

type Scores = dict[str, float]  # keyed by metric name; undefined metrics are omitted
type ItemIndices = Array | slice

_ALL_ITEMS = slice(None)
_STRATUM_COUNT = 10


class TargetScaling(NamedTuple):
    """The standardisation of regression targets: a network learns `(target - shift) / scale`."""

    shift: tuple[float, ...] = (0.0,)
    scale: tuple[float, ...] = (1.0,)


@dataclass(frozen=True, eq=False)
class Task:
    """The targets of a classification, regression or multi-label binary task.

    Predictions have `output_count` columns: the probability of each class, the value of each
    regression target, or the positive probability of each binary target.
    """

    # Classification: [items] of indices into `classes`, with -1 if missing.
    # Other tasks: [items, names] of floats, with NaN if missing.
    targets: Array
    classes: tuple[Hashable, ...] = ()  # empty for regression; (0, 1) for binary targets
    names: tuple[str, ...] = ("y",)

    @property
    def has_classes(self) -> bool:
        """Whether this is single-label classification."""
        return self.targets.ndim == 1

    @property
    def is_regression(self) -> bool:
        """Whether the targets, one or several, are continuous."""
        return not self.classes

    @property
    def kind(self) -> str:
        if self.has_classes:
            return "classification"
        return "regression" if self.is_regression and len(self.names) == 1 else "multitask"

    @property
    def metrics(self) -> tuple[Metric, ...]:
        """The task's metrics. The first is used for model selection."""
        if self.has_classes:
            return (ACCURACY, AUC) if len(self.classes) == 2 else (ACCURACY,)
        return (RMSE, MAE) if self.is_regression else (AUC, ACCURACY)

    @property
    def output_count(self) -> int:
        """The number of model outputs per item."""
        return len(self.classes if self.has_classes else self.names)

    @cached_property
    def has_target(self) -> Array:
        """Whether each item has at least one target, shape [items]."""
        return np.asarray(self.targets >= 0 if self.has_classes else ~np.isnan(self.targets).all(1))

    @property
    def labeled_indices(self) -> Array:
        """The indices of the items that have at least one target."""
        return np.flatnonzero(self.has_target)

    @property
    def strata(self) -> Array:
        """Each item's stratum for stratified folds: its class, rarest positive or decile."""
        if self.has_classes:
            return self.targets
        if not self.is_regression:
            is_positive = self.targets == 1
            rarity = is_positive.sum(0).argsort(kind="stable").argsort()
            return np.asarray(np.where(is_positive, rarity, len(rarity)).min(1))
        ranks = self.targets[:, 0].argsort(kind="stable").argsort()
        return np.asarray(ranks * _STRATUM_COUNT // len(ranks))

    def take(self, item_indices: Array) -> "Task":
        """Return the task restricted to `item_indices`."""
        return replace(self, targets=self.targets[item_indices])

    def select_target(self, column: int) -> "Task":
        """Return the task restricted to the target at index `column`."""
        return Task(self.targets[:, [column]], self.classes, (self.names[column],))

    def get_target_values(self, item_indices: ItemIndices) -> list[Any]:
        """Return each item's decoded target: a tuple if there are several, None if missing."""
        encoded = self.targets[item_indices].tolist()
        if self.has_classes:
            return [self.classes[code] if code >= 0 else None for code in encoded]
        value_type = float if self.is_regression else int
        rows = [tuple(value_type(x) if x == x else None for x in row) for row in encoded]
        return [row[0] for row in rows] if len(self.names) == 1 else rows

    def decode_predictions(self, predictions: Array) -> list[Any]:
        """Convert `predictions` to the format of `get_target_values`."""
        if self.has_classes:
            predictions = predictions.argmax(1)
        elif not self.is_regression:
            predictions = (predictions > 0.5).astype(float)
        return replace(self, targets=predictions).get_target_values(_ALL_ITEMS)

    def fit_scaling(self, train: Array) -> TargetScaling:
        """Fit the standardisation of regression targets on the training items `train` only."""
        if not self.is_regression:
            return TargetScaling()
        columns = [y_true for _, y_true, _ in self._iter_targets(train)]
        shift = (float(y_true.mean()) if len(y_true) else 0.0 for y_true in columns)
        scale = (float(y_true.std() or 1) if len(y_true) else 1.0 for y_true in columns)
        return TargetScaling(tuple(shift), tuple(scale))

    def scale_targets(self, scaling: TargetScaling) -> Array:
        """Return the targets in the form that `compute_losses` takes."""
        if self.has_classes:
            return self.targets
        return np.asarray((self.targets - scaling.shift) / scaling.scale, np.float32)

    def compute_losses(self, logits: "Tensor", targets: "Tensor") -> "Tensor":
        """Return each item's loss, from `logits` [..., output_count] and scaled `targets`."""
        from torch.nn.functional import softplus

        if self.has_classes:
            return -logits.log_softmax(-1).gather(-1, targets[..., None])[..., 0]
        y_true = targets.nan_to_num()
        losses = (
            (logits - y_true).square() if self.is_regression else softplus(logits) - logits * y_true
        )
        return (losses * ~targets.isnan()).mean(-1)

    def logits_to_predictions(self, logits: "Tensor", scaling: TargetScaling) -> Array:
        """Convert network outputs to probabilities or unscaled regression values.

        The logits are rounded to float32, so that rounding noise does not rank equal graphs.
        """
        logits = logits.detach().cpu().float().double()
        if self.is_regression:
            return np.asarray(logits.numpy() * scaling.scale + scaling.shift)
        return (logits.softmax(1) if self.has_classes else logits.sigmoid()).numpy()

    def compute_scores(self, predictions: Array, item_indices: Array) -> Scores:
        """Score `predictions`, one row for each of `item_indices`, averaged over the targets."""
        scores: dict[str, list[float | None]] = {metric.name: [] for metric in self.metrics}
        for column, y_true, mask in self._iter_targets(item_indices):
            rows = predictions[mask]
            for metric in self.metrics if len(y_true) else ():
                if self.has_classes:
                    y_pred = rows.argmax(1) if metric is ACCURACY else rows[:, 1]
                else:
                    y_pred = rows[:, column] > 0.5 if metric is ACCURACY else rows[:, column]
                scores[metric.name].append(metric.score(y_true, y_pred))
        return _average_scores(scores)

    def compute_bounds(self, keys: Array, item_indices: ItemIndices = _ALL_ITEMS) -> Scores:
        """Return the best scores on `item_indices` of any function of the items' `keys`."""
        keys = keys[item_indices]
        scores: dict[str, list[float | None]] = {metric.name: [] for metric in self.metrics}
        for _, y_true, mask in self._iter_targets(item_indices):
            groups = find_representatives(combine_keys(keys[mask]))
            for metric in self.metrics if len(y_true) else ():
                scores[metric.name].append(metric.score(y_true, metric.oracle(y_true, groups)))
        return _average_scores(scores)

    def compute_baselines(self, train: Array, test: Array) -> Scores:
        """Score a constant prediction on `test`: the majority class or the mean of `train`."""
        if self.has_classes:
            prediction = np.bincount(self.targets[train], minlength=self.output_count) / len(train)
        else:
            prediction = np.array(
                [t.mean() if len(t) else 0 for _, t, _ in self._iter_targets(train)]
            )
        return self.compute_scores(
            np.broadcast_to(prediction, (len(test), self.output_count)), test
        )

    def mask_conflicts(self, keys: Array) -> Array:
        """Return whether each item's key is shared by two items that differ in some target."""
        groups = find_representatives(combine_keys(keys))
        has_conflict = np.zeros(len(keys), bool)
        for _, y_true, mask in self._iter_targets(_ALL_ITEMS):
            labeled_groups = groups[mask]
            representatives = find_representatives(combine_keys(labeled_groups))
            has_conflict[labeled_groups[y_true != y_true[representatives]]] = True
        return np.asarray(has_conflict[groups])

    def _iter_targets(self, item_indices: ItemIndices) -> Iterator[tuple[int, Array, Array]]:
        """Yield each target's column index, its non-missing values, and the mask of those."""
        targets = self.targets[item_indices]
        for column, values in enumerate([targets] if self.has_classes else targets.T):
            mask = values >= 0 if self.has_classes else ~np.isnan(values)
            yield column, values[mask], mask


def _average_scores(scores_by_metric: dict[str, list[float | None]]) -> Scores:
    """Average each metric over the targets for which it is defined."""
    defined = {
        name: [x for x in values if x is not None] for name, values in scores_by_metric.items()
    }
    return {name: float(np.mean(values)) for name, values in defined.items() if values}

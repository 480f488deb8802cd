"""Evaluation metrics, and for each the best prediction that is constant within groups."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from wlkit.runtime.kernels import Array
from wlkit.wl.hashing import combine_keys, find_representatives


class Metric(NamedTuple):
    """A score function, with the oracle that gives its best value for grouped items.

    `score(y_true, y_pred)` returns None if the metric is undefined. `oracle(y_true, groups)`
    returns the optimal prediction for each item, given that a group shares one prediction;
    `groups[i]` is the index of the first item in item i's group.
    """

    name: str
    score: Callable[[Array, Array], float | None]
    oracle: Callable[[Array, Array], Array]
    sign: int  # 1 if higher is better, else -1


def compute_weighted_auc(scores: Array, positives: Array, negatives: Array) -> float | None:
    """Return the ROC-AUC, where `scores[i]` has `positives[i]` and `negatives[i]` samples.

    A tied pair counts as 0.5. Return None if either class is empty.
    """
    score_ranks = np.unique(scores, return_inverse=True)[1]
    positives = np.bincount(score_ranks, positives)
    negatives = np.bincount(score_ranks, negatives)
    pair_count = positives.sum() * negatives.sum()
    return (
        float(positives @ (np.cumsum(negatives) - negatives / 2) / pair_count)
        if pair_count
        else None
    )


def _compute_accuracy(y_true: Array, y_pred: Array) -> float:
    return float(np.mean(y_true == y_pred))


def _compute_auc(y_true: Array, y_pred: Array) -> float | None:
    return compute_weighted_auc(y_pred, y_true, 1 - y_true)


def _compute_rmse(y_true: Array, y_pred: Array) -> float:
    return float(np.sqrt(np.mean(np.square(y_true - y_pred))))


def _compute_mae(y_true: Array, y_pred: Array) -> float:
    return float(np.mean(np.abs(y_true - y_pred)))


def _compute_group_modes(y_true: Array, groups: Array) -> Array:
    """Return the most frequent class in each item's group; the lowest class breaks a tie."""
    representatives = find_representatives(combine_keys(groups, y_true))
    scale = int(y_true.max()) + 1
    best = np.zeros(len(groups), np.int64)
    np.maximum.at(
        best,
        groups,
        np.bincount(representatives)[representatives] * scale + scale - 1 - y_true.astype(int),
    )
    return np.asarray(scale - 1 - best[groups] % scale)


def _compute_group_means(y_true: Array, groups: Array) -> Array:
    """Return the mean target of each item's group.

    Values are centred on the group's first value, so a constant group has no rounding error.
    """
    reference = y_true[groups]
    return np.asarray(
        reference + np.bincount(groups, y_true - reference)[groups] / np.bincount(groups)[groups]
    )


def _compute_positive_rates(y_true: Array, groups: Array) -> Array:
    """Return the fraction of positives in each item's group."""
    return np.asarray(np.bincount(groups, y_true)[groups] / np.bincount(groups)[groups])


def _compute_group_medians(y_true: Array, groups: Array) -> Array:
    """Return the lower median of each item's group."""
    sizes = np.bincount(groups)
    median_indices = np.cumsum(sizes) - sizes // 2 - 1
    return np.asarray(y_true[np.lexsort((y_true, groups))][median_indices[groups]])


ACCURACY = Metric("accuracy", _compute_accuracy, _compute_group_modes, 1)
AUC = Metric("auc", _compute_auc, _compute_positive_rates, 1)
RMSE = Metric("rmse", _compute_rmse, _compute_group_means, -1)
MAE = Metric("mae", _compute_mae, _compute_group_medians, -1)
METRICS = {metric.name: metric for metric in (ACCURACY, AUC, RMSE, MAE)}

"""The folds of a run: given by the user, or stratified or grouped at random for each repeat."""

from typing import Any

import numpy as np

from wlkit.data.datasets import Dataset
from wlkit.data.folds import Fold, add_validation_split, make_grouped_folds, make_stratified_folds
from wlkit.data.splits import Splits, load_folds, resolve_groups
from wlkit.errors import InputError, format_option


def build_folds(
    data: Dataset, splits: Splits, groups: Any, fold_count: int | None, repeats: int, seed: int
) -> list[Fold]:
    """Return the folds of all repeats, in order. Graphs without a target are in no split."""
    group_index = np.arange(len(data.graphs)) if groups is None else resolve_groups(groups, data)
    if splits is not None:
        rng = np.random.default_rng(seed)
        user_folds = load_folds(splits, data)[:fold_count]
        for index, fold in enumerate(user_folds):
            if not len(fold.train) or not len(fold.test):
                raise InputError(
                    f"fold {index} has no graph with a target in its training or test split"
                )
            if np.isin(group_index[fold.test], group_index[fold.train]).any():
                raise InputError(
                    f"fold {index} divides one of the {format_option('groups')} "
                    "between its training and test splits"
                )
        return [add_validation_split(fold, group_index, rng) for fold in user_folds] * repeats
    labeled_indices = data.task.labeled_indices
    make_folds = make_stratified_folds if groups is None else make_grouped_folds
    keys = (
        data.task.take(labeled_indices).strata if groups is None else group_index[labeled_indices]
    )
    seeds = [[seed, repeat] if repeat else seed for repeat in range(repeats)]
    folds = (fold for s in seeds for fold in make_folds(keys, fold_count or 10, s))
    return [Fold(*(labeled_indices[split] for split in fold)) for fold in folds]

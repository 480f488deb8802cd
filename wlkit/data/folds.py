"""Generation of cross-validation folds and training batches."""

import heapq
from typing import NamedTuple

import numpy as np

from wlkit.errors import InputError
from wlkit.runtime.kernels import Array

_VALIDATION_DIVISOR = 10  # 1 in 10 non-test items goes to the validation split


class Fold(NamedTuple):
    """The item indices of one fold's training, validation and test splits."""

    train: Array
    validation: Array
    test: Array


def make_stratified_folds(targets: Array, fold_count: int, seed: int | list[int]) -> list[Fold]:
    """Return stratified folds, each with a validation split of a tenth of its non-test items.

    Each class is assigned to the test folds round-robin, so a small class needs no special case.
    """
    if fold_count < 2 or len(targets) < max(fold_count, 4):
        raise InputError(
            f"{len(targets)} graphs cannot make {fold_count} folds; use 2 or more folds, "
            "and at least as many graphs (minimum 4)"
        )
    rng = np.random.default_rng(seed)

    def shuffle_within_classes(item_indices: Array) -> Array:
        shuffled = rng.permutation(item_indices)
        return shuffled[np.argsort(targets[shuffled], kind="stable")]

    order, folds = shuffle_within_classes(np.arange(len(targets))), []
    for index in range(fold_count):
        non_test = shuffle_within_classes(np.delete(order, np.s_[index::fold_count]))
        validation = np.s_[min(_VALIDATION_DIVISOR, len(non_test)) // 2 :: _VALIDATION_DIVISOR]
        splits = np.delete(non_test, validation), non_test[validation], order[index::fold_count]
        folds.append(Fold(*map(np.sort, splits)))
    return folds


def make_grouped_folds(groups: Array, fold_count: int, seed: int | list[int]) -> list[Fold]:
    """Return folds in which every group lies entirely within one split."""
    if fold_count < 2 or len(np.unique(groups)) < max(fold_count, 4):
        raise InputError(
            f"{len(np.unique(groups)):,} groups cannot make {fold_count} folds; "
            "use 2 or more folds, and at least as many groups (minimum 4)"
        )
    rng = np.random.default_rng(seed)
    test_fold_index = _partition_groups(groups, fold_count, rng)
    folds = []
    for index in range(fold_count):
        non_test = np.flatnonzero(test_fold_index != index)
        fold = Fold(non_test, non_test[:0], np.flatnonzero(test_fold_index == index))
        folds.append(add_validation_split(fold, groups, rng))
    return folds


def _partition_groups(groups: Array, partition_count: int, rng: np.random.Generator) -> Array:
    """Return each item's partition, assigning the largest group left to the smallest partition."""
    _, group_index, sizes = np.unique(groups, return_inverse=True, return_counts=True)
    loads = [(0, partition) for partition in range(partition_count)]
    partitions = np.empty(len(sizes), np.int64)
    for group in np.lexsort((rng.random(len(sizes)), -sizes)).tolist():
        load, partitions[group] = loads[0]
        heapq.heapreplace(loads, (load + sizes[group], partitions[group]))
    return np.asarray(partitions[group_index])


def add_validation_split(fold: Fold, groups: Array, rng: np.random.Generator) -> Fold:
    """Move a tenth of the training split, in whole groups, to an empty validation split."""
    if len(fold.validation):
        return fold
    partition_count = min(_VALIDATION_DIVISOR, len(np.unique(groups[fold.train])))
    if partition_count < 2:
        raise InputError("the training split is too small to hold out a validation split")
    validation_mask = (
        _partition_groups(groups[fold.train], partition_count, rng) == partition_count - 1
    )
    return Fold(fold.train[~validation_mask], fold.train[validation_mask], fold.test)


def mask_leaked_test_items(fold: Fold, keys: Array) -> Array:
    """Return whether each test item's key also occurs in the training or validation split."""
    return np.isin(keys[fold.test], keys[np.concatenate([fold.train, fold.validation])])


def make_epoch_batches(train: Array, batch_size: int, rng: np.random.Generator) -> list[Array]:
    """Shuffle the indices `train` and split them into batches of `batch_size`.

    A final batch of size 1 is merged into the previous one, since batch norm cannot train on it.
    """
    return np.split(
        rng.permutation(train), range(batch_size, len(train) - (batch_size > 1), batch_size)
    )

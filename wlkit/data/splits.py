"""Parsing of user-defined splits: a file, index lists, masks, a column, or a scaffold split."""

import json
import os
from collections.abc import Mapping, Set
from typing import Any

import numpy as np

from wlkit.data.datasets import Dataset
from wlkit.data.folds import Fold
from wlkit.errors import InputError, format_option, suggest_name
from wlkit.graphs import Labels, headers
from wlkit.graphs.pyg import MASK_PATTERN
from wlkit.graphs.smiles import import_rdkit, parse_smiles
from wlkit.io.files import decode_text, prefix_errors, read_bytes, wrap_parser_errors
from wlkit.runtime.kernels import Array

type Splits = Any  # a path or name, one fold as a mapping or tuple, or a list of folds

_SPLIT_INDEX_BY_NAME = {
    "train": 0,
    "training": 0,
    "val": 1,
    "valid": 1,
    "validation": 1,
    "dev": 1,
    "test": 2,
}
# DeepChem's scaffolds ignore stereochemistry, and OGB's keep it.
_KEEPS_STEREO_BY_SCAFFOLD = {"scaffold": False, "ogb-scaffold": True}
_SPLIT_COLUMN = r".*split\d*|(cv|k)?fold(id|index)?\d*"
_MAX_TRAILING_SKIPPED_ROWS = 10
_EMPTY_SPLIT = np.empty(0, np.int64)


def load_folds(splits: Splits, dataset: Dataset) -> list[Fold]:
    """Return the folds that `splits` defines. Items without a target are removed from them."""
    names = ("masks", *_KEEPS_STEREO_BY_SCAFFOLD, *dataset.columns)
    if isinstance(splits, str) and splits in names and not os.path.exists(splits):
        folds = _build_named_folds(splits, dataset)
    elif isinstance(splits, str | os.PathLike):
        with prefix_errors(splits):
            text = decode_text(read_bytes(os.fspath(splits)))
            with wrap_parser_errors('splits: {"train", "validation", "test"}, or a list of such'):
                folds = _parse_folds(json.loads(text), dataset)
    else:
        with prefix_errors("the splits"), wrap_parser_errors("index lists or masks"):
            folds = _parse_folds(splits, dataset)
    has_target = dataset.task.has_target
    return [Fold(*(split[has_target[split]] for split in fold)) for fold in folds]


def has_split_masks(dataset: Dataset) -> bool:
    """Return whether `dataset` has both a training mask and a test mask among its columns."""
    return {0, 2} <= {
        _parse_split_name(name) for name in dataset.columns if MASK_PATTERN.fullmatch(name)
    }


def is_split_column(name: str, values: Array) -> bool:
    """Return whether the column `name` is a split mask, or assigns each item to a split or fold."""
    if MASK_PATTERN.fullmatch(name) or headers.match_columns(_SPLIT_COLUMN, [name]):
        return True
    return values.dtype == object and all(
        x is None or _parse_split_name(str(x)) is not None for x in values
    )


def resolve_groups(groups: Any, dataset: Dataset) -> Array:
    """Return each item's group code, from a column name, a scaffold kind, or one value per item."""
    if not isinstance(groups, str):
        values = groups if isinstance(groups, np.ndarray) else list(groups)
        return dataset.align_to_items(Labels.from_values(values).codes, "groups")
    if groups in dataset.columns:
        return Labels.from_values(dataset.columns[groups]).codes
    if groups in _KEEPS_STEREO_BY_SCAFFOLD:
        scaffolds = _compute_scaffolds(dataset, _KEEPS_STEREO_BY_SCAFFOLD[groups])
        return Labels.from_values(scaffolds).codes
    names = [*dataset.columns, *_KEEPS_STEREO_BY_SCAFFOLD]
    raise InputError(f"there is no column {groups!r}. {suggest_name(groups, names)}")


def _build_named_folds(name: str, dataset: Dataset) -> list[Fold]:
    """Build folds from "masks", a scaffold kind, or a column that names each item's split."""
    if name == "masks" and name not in dataset.columns:
        if not has_split_masks(dataset):
            raise InputError(f"{dataset.name} has no train_mask and test_mask")
        masks = {
            key: np.asarray(dataset.columns[key])
            for key in dataset.columns
            if MASK_PATTERN.fullmatch(key)
        }
        return _parse_folds({key: mask == 1 for key, mask in masks.items()}, dataset)
    if name in _KEEPS_STEREO_BY_SCAFFOLD:
        return [_make_scaffold_fold(resolve_groups(name, dataset))]
    labels = Labels.from_values(dataset.columns[name])
    for value in labels.values:
        if value is not None and _parse_split_name(str(value)) is None:
            raise InputError(
                f"the column {name!r} holds {value!r}, not train, validation or test; "
                f"to keep its groups together, pass it as {format_option('groups')}"
            )
    split_by_code = [-1 if x is None else _parse_split_name(str(x)) for x in labels.values]
    split_index = np.array(split_by_code)[labels.codes]
    return _parse_folds(tuple(split_index == split for split in range(3)), dataset)


def _compute_scaffolds(dataset: Dataset, keep_stereo: bool) -> list[str]:
    """Return each molecule's scaffold: its ring systems and linkers (Bemis and Murcko 1996)."""
    smiles = dataset.columns.get("smiles", dataset.ids if dataset.nodes is None else None)
    if smiles is None:
        raise InputError(f"scaffolds need molecules, and {dataset.name} has no SMILES")
    chem = import_rdkit()
    from rdkit import rdBase
    from rdkit.Chem.Scaffolds.MurckoScaffold import MurckoScaffoldSmiles

    def compute_scaffold(text: str) -> str:
        if (molecule := parse_smiles(str(text))) is None:
            raise InputError(f"scaffolds need molecules, and {text!r} is not valid SMILES")
        if not keep_stereo:
            chem.RemoveStereochemistry(molecule)
        return str(MurckoScaffoldSmiles(mol=molecule, includeChirality=keep_stereo))  # type: ignore[no-untyped-call]

    with rdBase.BlockLogs():
        return list(map(compute_scaffold, smiles))


def _make_scaffold_fold(groups: Array) -> Fold:
    """Build MoleculeNet's 80/10/10 split: each group, largest first, joins the first it fits."""
    _, first_indices, group_index, sizes = np.unique(groups, True, True, True)
    group_splits = np.empty(len(sizes), np.int64)
    train_size = validation_size = 0
    for group in np.lexsort((first_indices, sizes))[::-1].tolist():
        size = sizes[group]
        if 10 * (train_size + size) <= 8 * len(groups):
            group_splits[group] = 0
            train_size += size
        elif 10 * (train_size + validation_size + size) <= 9 * len(groups):
            group_splits[group] = 1
            validation_size += size
        else:
            group_splits[group] = 2
    fold = Fold(*(np.flatnonzero(group_splits[group_index] == split) for split in range(3)))
    if not len(fold.train):
        raise InputError("most molecules share one scaffold, so the training split would be empty")
    return fold


def _parse_split_name(name: str) -> int | None:
    """Return the index in `Fold` of a split name such as "val_mask", or None if it is unknown."""
    return _SPLIT_INDEX_BY_NAME.get(name.strip().lower().partition("_")[0])


def _parse_folds(definition: Any, dataset: Dataset) -> list[Fold]:
    """Parse and validate one fold or a list of folds.

    Folds with the key "model_selection" are in the format of Errica et al., and must cover every
    item.
    """
    if not isinstance(definition, Mapping):
        definition = list(definition)
    if not len(definition):
        raise InputError("no fold was given")
    is_single_fold = isinstance(definition, Mapping) or not _is_fold(definition[0])
    folds = [
        splits
        for fold in ([definition] if is_single_fold else definition)
        for splits in _unstack_masks(_parse_splits(fold), dataset)
    ]
    is_errica_format = (
        not is_single_fold
        and isinstance(definition[0], Mapping)
        and "model_selection" in definition[0]
    )
    return [
        _build_fold(index, splits, dataset, is_errica_format) for index, splits in enumerate(folds)
    ]


def _is_fold(value: Any) -> bool:
    """Return whether `value` is a complete fold rather than a single split."""
    is_sequence = isinstance(value, list | tuple) and len(value)
    return isinstance(value, Mapping) or bool(is_sequence and np.ndim(value[0]))


def _parse_splits(fold: Any) -> list[Array]:
    """Return a fold's training, validation and test arrays; an absent split is empty."""
    splits = [_EMPTY_SPLIT] * 3
    if not isinstance(fold, Mapping):
        if len(fold) not in (2, 3):
            raise InputError("a fold must be (train, test) or (train, validation, test)")
        fold = dict(zip(("train", "test") if len(fold) == 2 else Fold._fields, fold, strict=True))
    elif "model_selection" in fold:
        fold = {"test": fold["test"], **fold["model_selection"][0]}
    for name, item_indices in fold.items():
        if (split := _parse_split_name(str(name))) is None:
            raise InputError(f"unknown split {name!r}. {suggest_name(str(name), Fold._fields)}")
        item_indices = item_indices.cpu() if hasattr(item_indices, "detach") else item_indices
        splits[split] = np.asarray(
            sorted(item_indices) if isinstance(item_indices, Set) else item_indices
        )
    return splits


def _unstack_masks(splits: list[Array], dataset: Dataset) -> list[list[Array]]:
    """Expand 2D masks into one fold per row or column. A 1D split is shared by all folds."""
    item_count = len(dataset.items)
    splits = [
        split.T if split.ndim == 2 and len(split) == item_count else split for split in splits
    ]
    fold_counts = {len(split) for split in splits if split.ndim == 2}
    if len(fold_counts) > 1:
        raise InputError("the masks contain different numbers of folds")
    return [
        [split[i] if split.ndim == 2 else split for split in splits]
        for i in range(max(fold_counts, default=1))
    ]


def _build_fold(
    fold_index: int, splits: list[Array], dataset: Dataset, require_all_items: bool
) -> Fold:
    """Build a `Fold` from `splits`, and validate that its indices are disjoint and in range."""
    item_count = len(dataset.items)
    fold = Fold(*(_resolve_item_indices(fold_index, split, dataset) for split in splits))
    if not len(fold.train) or not len(fold.test):
        raise InputError(f"fold {fold_index} needs non-empty training and test splits")
    item_indices = np.concatenate(fold)
    if len(np.unique(item_indices)) < len(item_indices):
        raise InputError(f"fold {fold_index} lists an item twice, so its splits overlap")
    if (
        item_indices.min() < 0
        or item_indices.max() >= item_count
        or (require_all_items and len(item_indices) < item_count)
    ):
        raise InputError(
            f"fold {fold_index} lists {len(item_indices):,} {dataset.items.level}s, "
            f"numbered {item_indices.min()} to {item_indices.max()}, "
            f"but the data set has {item_count:,}, numbered from 0. Are these its splits?"
        )
    return fold


def _resolve_item_indices(fold_index: int, split: Array, dataset: Dataset) -> Array:
    """Convert a mask, or a list of source row indices, to item indices."""
    if split.ndim != 1 or (split.size and split.dtype.kind not in "biu"):
        raise InputError(f"fold {fold_index}: each split must be a mask or a list of integers")
    is_integer_mask = len(split) > 2 and np.isin(split, (0, 1)).all()
    if split.dtype.kind == "b" or is_integer_mask:
        return np.flatnonzero(dataset.align_to_items(split, "entries of a mask"))
    split = split.astype(np.int64)
    if dataset.rows is None or not len(split):
        return split
    # The indices refer to source rows. A few rows after the last graph may have been skipped too.
    if split.min() < 0 or split.max() > dataset.rows.max() + _MAX_TRAILING_SKIPPED_ROWS:
        return split
    return np.searchsorted(dataset.rows, split[np.isin(split, dataset.rows)])

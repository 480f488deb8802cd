"""Find what a table says about its rows beyond their graphs: columns, stereochemistry, isotopes.

Rows with isomorphic graphs are duplicates only if they also agree in all of these.
"""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from wlkit.data.datasets import Dataset
from wlkit.data.identifiers import is_identifier
from wlkit.data.splits import is_split_column
from wlkit.errors import InputError
from wlkit.graphs import Labels, headers
from wlkit.graphs.columns import column_to_array
from wlkit.graphs.smiles import compute_canonical_forms
from wlkit.runtime.kernels import Array
from wlkit.wl.hashing import combine_keys, find_representatives

type UnreadColumns = Mapping[str, Array]  # by name: integer codes, shape [item_count]

_MOLECULE_ASPECTS = ("smiles", "isotopes", "stereochemistry")  # as `compute_canonical_forms`
_TOLERANCE_EXPONENT = 0.75  # three quarters of a type's digits must agree: 12 in float64


def find_unread_columns(data: Dataset, isomorphism_keys: Array) -> tuple[UnreadColumns, list[str]]:
    """Return the columns that separate some graphs with equal keys and different targets.

    Also return a note for each column whose cells cannot be parsed.
    """
    if data.nodes is not None:
        return {}, []
    item_indices = np.flatnonzero(data.task.mask_conflicts(isomorphism_keys) & data.task.has_target)
    if not len(item_indices):
        return {}, []
    columns, notes = {}, []
    for name in data.columns:
        try:
            columns[name] = column_to_array(data.columns[name])
        except InputError as error:
            notes.append(f"did not compare the column {name!r} among duplicates: {error}")
    representatives = item_indices[find_representatives(isomorphism_keys[item_indices])]
    return {
        name: codes
        for name, codes in _iter_column_codes(data, columns, item_indices, isomorphism_keys)
        if (codes[item_indices] != codes[representatives]).any()
    }, notes


def _iter_column_codes(
    data: Dataset, columns: Mapping[str, Array], item_indices: Array, isomorphism_keys: Array
) -> Iterator[tuple[str, Array]]:
    """Yield the name and codes of each candidate. SMILES are compared only at `item_indices`."""
    for name, values in columns.items():
        if name == "smiles":
            yield from _iter_molecule_aspects(values, item_indices, isomorphism_keys)
        elif headers.match_columns(headers.SMILES, [name]) and values.dtype == object:
            canonical = values.copy()
            canonical[item_indices] = [
                compute_canonical_forms(str(text))[-1] for text in values[item_indices]
            ]
            yield name, Labels.from_values(canonical).codes
        elif _is_possible_feature(data, name, values):
            yield name, _encode_values(values)


def _encode_values(values: Array) -> Array:
    """Return a code for each of `values`. Fractions that differ only by rounding share one."""
    if values.dtype.kind != "f" or values.ndim != 1 or not (values[np.isfinite(values)] % 1).any():
        return Labels.from_values(values).codes
    distinct, inverse = np.unique(values, return_inverse=True)
    tolerance = np.finfo(values.dtype).eps ** _TOLERANCE_EXPONENT
    starts_class = ~np.isclose(distinct[1:], distinct[:-1], rtol=tolerance, atol=0)
    return np.asarray(np.append(0, np.cumsum(starts_class))[inverse])


def _is_possible_feature(data: Dataset, name: str, values: Array) -> bool:
    """Return whether the column `name` is not a target, a split, an identifier or an object."""
    if name in data.target_columns or not _holds_labels(values):
        return False
    return not (
        is_split_column(name, values) or is_identifier(name, values) or _equals_target(data, values)
    )


def _holds_labels(values: Array) -> bool:
    """Return whether `values` are numbers, text or rows of them, rather than other objects."""
    label_types = (str, int, float, list, tuple, np.generic, np.ndarray, type(None))
    return values.dtype != object or all(isinstance(x, label_types) for x in values.flat)


def _equals_target(data: Dataset, values: Array) -> bool:
    """Return whether `values` are a target, as when the caller passed this column's values."""
    item_indices = data.task.labeled_indices
    targets: list[Any] = data.task.get_target_values(item_indices)
    target_columns = zip(*targets, strict=True) if len(data.task.names) > 1 else [targets]
    cells = [None if x != x else x for x in Labels.from_values(values[item_indices]).tolist()]
    return any(list(column) == cells for column in target_columns)


def _iter_molecule_aspects(
    smiles: Array, item_indices: Array, isomorphism_keys: Array
) -> Iterator[tuple[str, Array]]:
    """Yield codes for the constitution, the isotopes and the stereochemistry of the molecules.

    Each code numbers the variants of its aspect among the molecules that agree in the earlier ones.
    """
    forms = [compute_canonical_forms(str(text)) for text in smiles[item_indices]]
    parents = isomorphism_keys[item_indices]
    for aspect, texts in zip(_MOLECULE_ASPECTS, zip(*forms, strict=True), strict=True):
        codes = np.zeros(len(smiles), np.int64)
        variants_by_parent: dict[int, dict[str, int]] = {}
        for index, parent, text in zip(item_indices, parents.tolist(), texts, strict=True):
            variants = variants_by_parent.setdefault(parent, {})
            codes[index] = variants.setdefault(text, len(variants))
        yield aspect, codes
        parents = combine_keys(parents, codes[item_indices])

"""Dictionary-encoded node and edge labels, which are compared by value."""

import math
from collections.abc import Hashable, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from decimal import Decimal
from enum import Enum
from fractions import Fraction
from functools import cached_property
from hashlib import blake2b
from itertools import chain
from typing import Any

import numpy as np

from wlkit.errors import InputError
from wlkit.runtime.kernels import Array

_SCALAR_TYPES = {str, int, float, bool, type(None)}


@dataclass(frozen=True, eq=False)
class Labels:
    """One label per item: item `i` has `values[codes[i]]`. The value None means unlabelled."""

    codes: Array  # int32 [items]
    values: tuple[Hashable, ...]
    names: tuple[str, ...] = ()  # the name of the source attribute, or of each of its columns

    @classmethod
    def from_values(cls, items: "Iterable[object] | Labels") -> "Labels":
        """Encode Python values, or the rows of a numeric array, as labels."""
        if isinstance(items, Labels):
            return items
        if isinstance(items, np.ndarray) and items.dtype.kind in "biuf":
            return cls._from_array(items)
        code_by_value: dict[Hashable, int] = {}
        if isinstance(items, list) and set(map(type, items)) <= _SCALAR_TYPES:
            # Canonicalize each distinct value only once.
            code_by_item = {
                x: code_by_value.setdefault(_canonicalize_label(x), len(code_by_value))
                for x in dict.fromkeys(items)
            }
            codes = list(map(code_by_item.__getitem__, items))
        else:
            codes = [
                code_by_value.setdefault(_canonicalize_label(item), len(code_by_value))
                for item in items
            ]
        return cls(np.array(codes, np.int32), tuple(code_by_value) or (None,))

    @classmethod
    def _from_array(cls, array: Array) -> "Labels":
        rows = np.ascontiguousarray(array).reshape(len(array), math.prod(array.shape[1:]))
        if rows.size == 0:
            return cls.unlabeled(len(rows))
        width = rows.shape[1]
        representatives, codes = _find_unique_rows(rows)
        values = rows[representatives, 0] if width == 1 else rows[representatives]
        are_small_integers = (
            values.dtype.kind == "f" and (np.abs(values) < 2**15).all() and not (values % 1).any()
        )
        if are_small_integers and not np.signbit(values[values == 0]).any():
            values = values.astype(np.int16)  # much cheaper for bag-of-words features
        if values.dtype.kind in "iu":
            value_list = values.tolist()
            return cls(
                codes.astype(np.int32), tuple(value_list if width == 1 else map(tuple, value_list))
            )
        if width == 1 and values.dtype == np.float64 and np.isfinite(values).all():
            value_list = values.tolist()
            for index in np.flatnonzero(values % 1 == 0).tolist():
                value_list[index] = int(value_list[index])
            return cls(codes.astype(np.int32), tuple(value_list))
        canonical = cls.from_values(values.tolist())  # 0.0 and -0.0 differ as bytes
        return cls(canonical.codes[codes], canonical.values)

    @classmethod
    def unlabeled(cls, count: int) -> "Labels":
        """Return `count` labels that are all None."""
        return cls(np.zeros(count, np.int32), (None,))

    @classmethod
    def concat(cls, label_sets: Sequence["Labels"]) -> "Labels":
        """Concatenate `label_sets`, giving equal values the same code."""
        merged = cls.from_values(value for labels in label_sets for value in labels.values)
        starts = np.cumsum([0] + [len(labels.values) for labels in label_sets])
        codes = [labels.codes + start for labels, start in zip(label_sets, starts, strict=False)]
        names = max(labels.names for labels in label_sets)
        return cls(merged.codes[np.concatenate(codes)], merged.values, names)

    @classmethod
    def zip_columns(cls, columns: Sequence["Labels"]) -> "Labels":
        """Combine each item's labels in two or more `columns` into one tuple label."""
        rows = cls.from_values(np.stack([column.codes for column in columns], axis=1))
        values: list[Any] = list(rows.values) if len(rows.codes) else []
        tuples = (
            tuple(column.values[code] for column, code in zip(columns, row, strict=True))
            for row in values
        )
        return cls(rows.codes, tuple(tuples) or (None,))

    def take(self, index: Array | slice) -> "Labels":
        """Select items by `index`, dropping unused values if there are more values than items."""
        subset = replace(self, codes=self.codes[index])
        return subset if len(self.values) <= len(subset.codes) else subset.drop_unused_values()

    def drop_unused_values(self) -> "Labels":
        """Return the same labels, keeping only the `values` that some item has."""
        used_codes, codes = np.unique(self.codes, return_inverse=True)
        values = tuple(self.values[code] for code in used_codes) or (None,)
        return Labels(codes.astype(np.int32), values, self.names)

    def compute_ranks(self) -> Array:
        """Return the rank of each of `values` in sorted order."""
        return np.argsort(
            sorted(range(len(self.values)), key=lambda i: _compute_sort_key(self.values[i]))
        )

    def tolist(self) -> list[Hashable]:
        return [self.values[code] for code in self.codes.tolist()]

    @cached_property
    def numeric_rows(self) -> Array | None:
        """The `values` as a float array of shape [values, columns], or None.

        It is None unless all values are finite numbers, or tuples of them with equal lengths.
        """
        rows = [value if isinstance(value, tuple) else (value,) for value in self.values]
        have_equal_length = len(set(map(len, rows))) == 1 and rows[0]
        if not have_equal_length or not set(map(type, chain.from_iterable(rows))) <= {int, float}:
            return None
        with suppress(OverflowError):
            table = np.array(rows, float)
            return table if (np.abs(table) < 1e300).all() else None
        return None

    @property
    def column_names(self) -> tuple[str, ...]:
        """The name of each column of `numeric_rows`."""
        width = 1 if self.numeric_rows is None else self.numeric_rows.shape[1]
        if len(self.names) == width:
            return self.names
        return tuple(f"{''.join(self.names)}[{column}]" for column in range(width))

    @property
    def are_one_hot(self) -> bool:
        """Whether the values are binary rows with at most one 1, and some row has one."""
        if self.numeric_rows is None or self.numeric_rows.shape[1] < 2:
            return False
        return bool(
            np.isin(self.numeric_rows, (0, 1)).all() and self.numeric_rows.sum(1).max() == 1
        )

    @cached_property
    def hashes(self) -> Array:
        """A 64-bit hash of each of `values`. Stored formats depend on it, so it must not change."""
        digests = (
            blake2b(_serialize_label(value).encode(), digest_size=8) for value in self.values
        )
        return np.frombuffer(b"".join(digest.digest() for digest in digests), "<u8").astype(
            np.uint64
        )


def _find_unique_rows(rows: Array) -> tuple[Array, Array]:
    """Return one row index per distinct row, and each row's code among the distinct rows."""
    keys = rows if rows.shape[1] == 1 else rows.view(f"V{rows.itemsize * rows.shape[1]}")
    if rows.dtype.kind in "iu" and 1 < rows.shape[1] <= 32 and 0 <= rows.min() <= rows.max() < 256:
        radices = [int(maximum) + 1 for maximum in rows.max(0)]
        if math.prod(radices) < 2**62:  # integers sort many times faster than bytes
            keys = np.ravel_multi_index(tuple(rows.T), radices)
    unique_keys, codes = np.unique(keys.ravel(), return_inverse=True)
    representatives = np.empty(len(unique_keys), np.int64)
    representatives[codes] = np.arange(len(codes))
    return representatives, codes


def _compute_sort_key(value: Hashable) -> tuple[int, float, str]:
    """Return a key that sorts numbers in ascending order, then all other values by `repr`."""
    if isinstance(value, int | float) and value == value:
        return 0, value, ""
    return 1, 0, repr(value)


def _canonicalize_label(value: Any) -> Hashable:
    """Return the hashable form that equal values share: 1, 1.0 and True all become 1."""
    if value is None or type(value) in (str, int, bytes):
        return value
    if hasattr(value, "tolist") and not isinstance(value, np.longdouble):
        return _canonicalize_label(value.tolist())
    if isinstance(value, int | float | Fraction | Decimal):
        if value != value:
            return math.nan  # a singleton, so that dict lookups match it by identity
        if math.isfinite(value) and value == int(value):
            return int(value)
        return float(value) if float(value) == value else Fraction(value)
    if isinstance(value, Enum):
        return _canonicalize_label(value.value)
    if isinstance(value, tuple | list):
        return tuple(map(_canonicalize_label, value))
    if isinstance(value, set | frozenset | Mapping):
        return frozenset(
            map(_canonicalize_label, value.items() if isinstance(value, Mapping) else value)
        )
    raise InputError(
        f"cannot use {value!r} as a label: labels must be numbers, strings, or collections of them"
    )


def _serialize_label(value: Hashable) -> str:
    """Return the text that is hashed for a canonical label. It is the same in every process."""
    if isinstance(value, tuple):
        is_numeric = set(map(type, value)) <= {int, float}
        return f"({','.join(map(repr if is_numeric else _serialize_label, value))})"
    if isinstance(value, frozenset):
        return f"{{{','.join(sorted(map(_serialize_label, value)))}}}"
    return ascii(value)

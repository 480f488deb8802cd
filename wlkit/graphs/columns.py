"""Lazily evaluated table columns, with one row for each graph, node or edge."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import partial
from numbers import Real
from typing import Any

import numpy as np

from wlkit.graphs.labels import Labels
from wlkit.runtime.kernels import Array

type Column = Sequence[Any] | Array | Labels
type Columns = Mapping[str, Column]


class LazyMapping[Value](Mapping[str, Value]):
    """A mapping with fixed keys that calls `read(name)` on every lookup and caches nothing."""

    def __init__(self, names: Iterable[str], read: Callable[[str], Value]) -> None:
        self._names = dict.fromkeys(names)
        self._read = read

    def __getitem__(self, name: str) -> Value:
        if name not in self._names:
            raise KeyError(name)
        return self._read(name)

    def __contains__(self, name: object) -> bool:
        return name in self._names

    def __iter__(self) -> Iterator[str]:
        return iter(self._names)

    def __len__(self) -> int:
        return len(self._names)


def rows_to_columns(rows: Sequence[Mapping[Any, Any]]) -> Columns:
    """Transpose one attribute dictionary per item into one column per attribute."""
    keys = {str(key): key for key in set().union(*rows)}
    return LazyMapping(sorted(keys), partial(_extract_column, rows, keys))


def _extract_column(
    rows: Sequence[Mapping[Any, Any]], keys: Mapping[str, Any], name: str
) -> Column:
    key = keys[name]
    return [row.get(key) for row in rows]


def column_to_array(column: Column) -> Array:
    """Convert `column` to an array.

    Numbers, or numeric rows of equal length, give a numeric array with NaN for missing values. Any
    other column gives an object array with None for missing values.
    """
    if isinstance(column, np.ndarray):
        return column
    if isinstance(column, Labels):
        return column_to_array(column.values)[column.codes]
    values = [value.tolist() if hasattr(value, "tolist") else value for value in column]
    shapes = {_get_numeric_shape(value) for value in values if value is not None}
    if len(shapes) != 1 or (shape := shapes.pop()) is None:
        return np.fromiter(values, object, len(values))
    missing_value = np.full(shape, np.nan)
    return np.array([missing_value if value is None else value for value in values])


def _get_numeric_shape(value: object) -> tuple[int, ...] | None:
    """Return () for a number, (n,) for a sequence of n numbers, and None for any other value."""
    if isinstance(value, list | tuple) and all(isinstance(x, Real) for x in value):
        return (len(value),)
    return () if isinstance(value, Real) else None


def concat_columns(tables: Sequence[Columns], row_counts: Sequence[int]) -> Mapping[str, Array]:
    """Concatenate `tables` row-wise. A table that lacks a column contributes missing values."""
    return LazyMapping(
        (name for table in tables for name in table), partial(_concat_column, tables, row_counts)
    )


def _concat_column(tables: Sequence[Columns], row_counts: Sequence[int], name: str) -> Array:
    arrays = [
        column_to_array(table[name]) if name in table else np.full(row_count, None)
        for table, row_count in zip(tables, row_counts, strict=True)
    ]
    if len({(array.shape[1:], array.dtype.kind in "biuf") for array in arrays}) == 1:
        return arrays[0] if len(arrays) == 1 else np.concatenate(arrays)
    return column_to_array([value for array in arrays for value in array])


def merge_columns[Value](*tables: Mapping[str, Value]) -> Mapping[str, Value]:
    """Combine the columns of `tables`. If a name repeats, the last table takes precedence."""
    table_by_name = {name: table for table in tables for name in table}
    return LazyMapping(table_by_name, partial(_lookup_column, table_by_name))


def _lookup_column[Value](table_by_name: Mapping[str, Mapping[str, Value]], name: str) -> Value:
    return table_by_name[name][name]


def drop_columns[Value](columns: Mapping[str, Value], *names: str | None) -> Mapping[str, Value]:
    """Return a view of `columns` without the columns `names`."""
    return LazyMapping((name for name in columns if name not in names), columns.__getitem__)


def take_rows(columns: Columns, row_indices: Array) -> Mapping[str, Any]:
    """Select `row_indices` from each column. Index -1 gives a missing value."""
    return LazyMapping(columns, partial(_take_column_rows, columns, row_indices))


def _take_column_rows(columns: Columns, row_indices: Array, name: str) -> Column:
    column = columns[name]
    if isinstance(column, np.ndarray) and (row_indices >= 0).all():
        return column[row_indices]
    labels = Labels.concat([Labels.from_values(column), Labels.unlabeled(1)])
    return labels.take(row_indices).drop_unused_values()

"""Inference of the target columns and the task kind. Ambiguous input raises `InputError`."""

import math
import re
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from wlkit.data.identifiers import is_identifier
from wlkit.data.tasks import Task
from wlkit.errors import InputError, format_count, format_option, suggest_name
from wlkit.graphs import Labels
from wlkit.graphs.columns import column_to_array
from wlkit.graphs.pyg import MASK_PATTERN
from wlkit.io.values import parse_scalar
from wlkit.runtime.kernels import Array

TASK_KINDS = ("classification", "regression", "multitask")


_CLASS_COLUMN_PATTERN = re.compile(r"(.*[\W_])?(class|classes|labels?|category)", re.I)
_MISSING_MARKERS = frozenset({"", "na", "n/a", "nan", "null", "none", "?", "-"})
_MAX_INFERRED_CLASSES = 20
# Such as #DIV/0!, #NAME?, their translations, LibreOffice's Err:502, and a too narrow column's ###.
_SPREADSHEET_ERROR = re.compile(r"#[^\s#]+[!?]|Err:\d+|#{3,}")
# A fractional number with a decimal comma, a comparison, a currency or a unit, such as ">1.5 nM".
_ANNOTATED_FRACTION = re.compile(r"[^\w.,]*\d*[.,]\d+([eE][-+]?\d+)?(\s.*|[^\d.,]*)")


def parse_target_names(target: str | Iterable[str], columns: Mapping[str, Array]) -> list[str]:
    """Return the distinct column names in `target`. A string may be a comma-separated list."""
    if isinstance(target, str):
        target = [target] if target in columns else [name.strip() for name in target.split(",")]
    names = list(dict.fromkeys(target))
    for name in names:
        if name not in columns:
            raise InputError(f"there is no column {name!r}. {suggest_name(name, columns)}")
    return names


def infer_target_names(columns: Mapping[str, Array]) -> list[str]:
    """Return the only numeric column, or all of them if all are binary; else an empty list.

    Split masks, constant columns and identifiers are ignored. A column of mostly numbers counts as
    numeric, so that one invalid cell cannot make another column the target.
    """
    numeric = {}
    for name in columns:
        if MASK_PATTERN.fullmatch(name):
            continue
        values = _normalize_missing(columns[name])
        distinct = np.unique(_extract_numbers(values))
        if len(distinct) < 2 or not _is_mostly_numeric(values):
            continue
        may_number_rows = len(distinct) > 2 and not (distinct[np.isfinite(distinct)] % 1).any()
        if not (may_number_rows and is_identifier(name, values)):
            numeric[name] = distinct
    is_unambiguous = len(numeric) == 1 or all(map(_is_binary, numeric.values()))
    return list(numeric) if is_unambiguous else []


def _is_mostly_numeric(values: Array) -> bool:
    """Return whether over half of the non-missing `values` are numbers."""
    if values.dtype != object:
        return True
    return 2 * len(_extract_numbers(values)) > sum(value is not None for value in values.flat)


def _extract_numbers(values: Array) -> Array:
    """Return the numbers among `values` as a flat float array, without NaN."""
    if values.dtype == object:
        values = np.array([x for x in values.flat if isinstance(x, int | float | np.number)], float)
    numbers = values.astype(float).ravel()
    return np.asarray(numbers[~np.isnan(numbers)])


def build_task(columns: Mapping[str, Any], kind: str | None = None) -> Task:
    """Build a task from the target `columns`, inferring `kind` if it is None.

    Each column has one value, or one row of values, per item.
    """
    if kind not in (None, *TASK_KINDS):
        raise InputError(f"unknown task {kind!r}. {suggest_name(str(kind), TASK_KINDS)}")
    flat_columns = dict(
        pair for name, values in columns.items() for pair in _flatten_target(name, values)
    )
    names = tuple(flat_columns)
    for name, values in flat_columns.items():
        _reject_spreadsheet_errors(name, values)
    numbers = {name: _convert_to_floats(values) for name, values in flat_columns.items()}
    if len(flat_columns) == 1:
        name = names[0]
        if (kind or _infer_task_kind(name, flat_columns[name], numbers[name])) == "classification":
            return _build_classification_task(name, flat_columns[name])
    elif kind == "classification":
        raise InputError(
            f"classification needs exactly one target; got {len(names):,}. "
            f"Name one with {format_option('target')}, "
            f"or pass {format_option('task', 'multitask')}"
        )
    table = np.stack(
        [_require_finite(name, flat_columns[name], numbers[name]) for name in names], axis=1
    )
    distinct = [np.unique(column[~np.isnan(column)]) for column in table.T]
    if kind != "regression" and all(map(_is_binary, distinct)) and (kind or len(names) > 1):
        return Task(np.where(np.isnan(table), np.nan, table == 1), (0, 1), names)
    integer_names = [
        name for name, x in zip(names, distinct, strict=True) if len(x) and not (x % 1).any()
    ]
    if kind is None and integer_names:
        raise InputError(
            f"the target {integer_names[0]!r} holds integers, and not all targets are binary. "
            f"Pass {format_option('task', 'regression')} to treat all as continuous, "
            "or name one target"
        )
    return Task(table, (), names)


def _reject_spreadsheet_errors(name: str, values: Array) -> None:
    """Raise `InputError` if the target `values` hold the error value of a spreadsheet formula."""
    strings = _find_non_numeric_strings(values) if values.dtype == object else []
    for error_value in filter(_SPREADSHEET_ERROR.fullmatch, strings):
        raise InputError(
            f"the target {name!r} holds the spreadsheet error {error_value!r} in "
            f"{format_count(values.tolist().count(error_value), 'cell')}; "
            "correct the formula, or leave the cell empty"
        )


def _flatten_target(name: str, values: Any) -> list[tuple[str, Array]]:
    """Split a target into named 1D columns.

    Numeric rows give one target per column, never a class. A tuple is a single value.
    """
    if not hasattr(values, "__iter__"):
        raise InputError(f"target must be column names, or one value per item; got {values!r}")
    if hasattr(values, "columns"):
        return [pair for key in values.columns for pair in _flatten_target(str(key), values[key])]
    if hasattr(values, "to_numpy"):
        values = values.astype(object).where(values.notna(), None)
    values = values.detach().cpu().numpy() if hasattr(values, "detach") else values
    if not isinstance(values, np.ndarray):
        values = list(values)
        has_tuples = any(isinstance(value, tuple) for value in values)
        values = np.fromiter(values, object, len(values)) if has_tuples else column_to_array(values)
    if values.dtype == object and any(
        isinstance(value, list | np.ndarray) for value in values.flat
    ):
        values = _stack_rows(name, values)
    if values.ndim == 1 or values.size == len(values):
        return [(name, _normalize_missing(values.ravel()))]
    columns = values.reshape(len(values), -1).T
    return [
        (f"{name}[{index}]", _normalize_missing(column)) for index, column in enumerate(columns)
    ]


def _stack_rows(name: str, values: Array) -> Array:
    """Convert an object array of rows to a 2D float array."""
    try:
        return np.array(values.tolist(), float)
    except (ValueError, TypeError):
        raise InputError(f"the rows of {name!r} must be numeric and of equal length") from None


def _normalize_missing(values: Array) -> Array:
    """Replace missing values in a non-numeric array by None.

    Among numbers, a marker such as NA is missing. Among other strings, only "" and #N/A are.
    """
    if values.dtype.kind in "biuf":
        return values
    cells = [
        None if value != value or value in ("", "#N/A") else value for value in values.tolist()
    ]
    strings = {value for value in cells if isinstance(value, str)}
    missing_markers = {string for string in strings if string.strip().lower() in _MISSING_MARKERS}
    if missing_markers and not any(
        isinstance(parse_scalar(string), str) for string in strings - missing_markers
    ):
        numbers = {
            string: None if string in missing_markers else parse_scalar(string)
            for string in strings
        }
        cells = [numbers[value] if isinstance(value, str) else value for value in cells]
    return np.fromiter(cells, object, len(cells))


def _convert_to_floats(values: Array) -> Array | None:
    """Return `values` as floats with NaN for None, or None if some value is not a number."""
    if values.dtype != object:
        return values.astype(float)
    if all(value is None or isinstance(value, int | float | np.number) for value in values.flat):
        return values.astype(float)
    return None


def _require_finite(name: str, values: Array, numbers: Array | None) -> Array:
    """Return `numbers`, the float form of `values`; raise `InputError` if it is None or huge."""
    if numbers is None:
        invalid_value = next(
            iter(_find_non_numeric_strings(values)),
            next(x for x in values if x is not None),
        )
        raise InputError(
            f"the target {name!r} must hold numbers for this task; it holds {invalid_value!r}"
        )
    if (np.abs(numbers) > 1e150).any():
        raise InputError(f"the target {name!r} holds an infinite value, or one beyond ±1e150")
    return numbers


def _find_non_numeric_strings(values: Array) -> list[str]:
    """Return the distinct strings in `values` that do not parse as numbers."""
    texts = dict.fromkeys(value for value in values if isinstance(value, str))
    return [text for text in texts if isinstance(parse_scalar(text), str)]


def _infer_task_kind(name: str, values: Array, numbers: Array | None) -> str:
    """Return "classification" or "regression" for one target; raise `InputError` if ambiguous."""
    hint = f"pass {format_option('task', 'classification')}"
    if numbers is None:
        strings = _find_non_numeric_strings(values)
        if strings and _are_measurements(name, values, strings):
            raise InputError(
                f"the target {name!r} holds numbers, and text such as {strings[0]!r}. Make each a "
                f"number or leave it empty; or, if they are classes, {hint}"
            )
        return "classification"
    finite_values = numbers[np.isfinite(numbers)]
    distinct = np.unique(finite_values)
    if (distinct % 1).any():
        return "regression"
    has_few_values = len(distinct) <= max(_MAX_INFERRED_CLASSES, math.isqrt(4 * len(finite_values)))
    has_class_name = _CLASS_COLUMN_PATTERN.fullmatch(name) or (
        name == "y" and values.dtype.kind in "iu"
    )
    if len(distinct) <= 2 or (has_few_values and has_class_name):
        return "classification"
    raise InputError(
        f"the target {name!r} holds {len(distinct):,} distinct integers, from "
        f"{distinct[0]:.0f} to {distinct[-1]:.0f}. If they are classes, {hint}; "
        f"if they are continuous, pass {format_option('task', 'regression')}"
    )


def _are_measurements(name: str, values: Array, strings: list[str]) -> bool:
    """Return whether `values`, whose distinct texts are `strings`, are numbers and not classes."""
    numbers = _extract_numbers(values)
    fraction_count = len(list(filter(_ANNOTATED_FRACTION.fullmatch, strings)))
    if (numbers[np.isfinite(numbers)] % 1).any() or 2 * fraction_count > len(strings):
        return True
    if _CLASS_COLUMN_PATTERN.fullmatch(name):
        return len(np.unique(numbers)) > max(_MAX_INFERRED_CLASSES, len(strings))
    return _is_mostly_numeric(values)


def build_task_from_classes(classes: Any, kind: str | None) -> Task:
    """Build a task from the argument `classes`, in which integers are always classes."""
    flat_columns = dict(_flatten_target("y", classes))
    numbers = _convert_to_floats(flat_columns["y"]) if "y" in flat_columns else None
    if kind is None and len(flat_columns) == 1:
        if numbers is not None and (numbers[np.isfinite(numbers)] % 1).any():
            raise InputError(
                f"these classes are real-valued; pass them as {format_option('target')}"
            )
        kind = "classification"
    return build_task(flat_columns, kind)


def _build_classification_task(name: str, values: Array) -> Task:
    """Build a task whose classes are the sorted distinct `values`. A missing value gets -1."""
    labels = Labels.from_values(values)
    order = [i for i in np.argsort(labels.compute_ranks()) if not _is_missing(labels.values[i])]
    class_indices = np.full(len(labels.values), -1)
    class_indices[order] = np.arange(len(order))
    return Task(
        class_indices[labels.codes], tuple(labels.values[i] for i in order) or (None,), (name,)
    )


def _is_missing(value: object) -> bool:
    return value is None or value != value


def _is_binary(distinct: Array) -> bool:
    """Return whether the values lie in {0, 1} or in {-1, 1}."""
    return bool(np.isin(distinct, (0, 1)).all() or np.isin(distinct, (-1, 1)).all())

"""The CSV table of each test graph's target and prediction."""

import csv
import io
from collections.abc import Iterator
from typing import Any

import numpy as np

from wlkit.data.datasets import Dataset
from wlkit.data.folds import Fold
from wlkit.data.tasks import Task
from wlkit.errors import escape_unprintable
from wlkit.io.files import escape_csv_formula
from wlkit.runtime.kernels import Array
from wlkit.train.jobs import BestResults


def format_predictions_csv(
    best_results: dict[str, BestResults], data: Dataset, folds: list[Fold]
) -> str:
    """Return the text of predictions.csv, with one row per model, fold and test graph."""
    text = io.StringIO()
    writer = csv.writer(text)
    writer.writerow(map(_format_cell, ["model", "fold", "graph", *_build_header(data.task), "id"]))
    for job, result in (entry for selected in best_results.values() for entry in selected):
        test = folds[job.fold_index].test
        assert result.predictions is not None
        row_numbers = (test if data.rows is None else data.rows[test]).tolist()
        rows = _iter_rows(data.task, test, result.predictions[test], job.builder is not None)
        for row_number, row, name in zip(row_numbers, rows, data.get_item_names(test), strict=True):
            writer.writerow(map(_format_cell, [job.name, job.fold_index, row_number, *row, name]))
    return text.getvalue()


def _build_header(task: Task) -> list[str]:
    """Return the names of the target, prediction and probability columns."""
    if task.has_classes:
        return ["class", "predicted", *(f"probability_{value}" for value in task.classes)]
    if task.kind == "regression":
        return ["target", "predicted"]
    prefixes = ("predicted",) if task.is_regression else ("predicted", "probability")
    return [f"{prefix}_{name}" for prefix in ("target", *prefixes) for name in task.names]


def _iter_rows(
    task: Task, test: Array, predicted: Array, has_probabilities: bool
) -> Iterator[list[Any]]:
    """Yield the cells under `_build_header` for each graph in `test`."""
    for target, prediction, probabilities in zip(
        task.get_target_values(test),
        task.decode_predictions(predicted),
        (predicted if has_probabilities else np.full(predicted.shape, None)).tolist(),
        strict=True,
    ):
        cells = [target, prediction] if len(task.names) == 1 else [*target, *prediction]
        yield cells if task.is_regression else [*cells, *probabilities]


def _format_cell(value: object) -> str:
    """Return `value` as text that a terminal or spreadsheet will not interpret."""
    return "" if value is None else escape_csv_formula(escape_unprintable(str(value)))

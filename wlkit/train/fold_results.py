"""The inputs and the result of training one fold, and the file that stores the result."""

import json
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

import torch
from safetensors.torch import save
from torch import Tensor

from wlkit.data.folds import Fold
from wlkit.data.metrics import METRICS
from wlkit.data.tasks import TargetScaling, Task
from wlkit.errors import InputError, format_option
from wlkit.graphs import Graph
from wlkit.io.files import prefix_errors, wrap_parser_errors, write_bytes
from wlkit.models.user.loading import read_metadata, read_weights
from wlkit.runtime.kernels import Array
from wlkit.runtime.workers import ProgressChannel
from wlkit.train.runs import RUN_VERSION, require_version

# The tensors in a fold's file that are not weights. Version 1 stored only predicted classes.
_V1_PREDICTIONS_KEY = "wlkit.predictions"
_OUTPUTS_KEY = "wlkit.outputs"


class TrainingContext(NamedTuple):
    """The data and settings that all folds of a run share."""

    graphs: Graph
    task: Task
    metric: str  # selects epochs and hyperparameters on the validation split
    patience: int | None = None  # for early stopping, in epochs
    report_progress: ProgressChannel = ProgressChannel()

    def compute_selection_score(self, predictions: Array, graph_indices: Array) -> float:
        """Return `metric` on `graph_indices`, signed so that higher is better; 0 if undefined."""
        scores = self.task.compute_scores(predictions, graph_indices)
        return METRICS[self.metric].sign * scores.get(self.metric, 0)


class FoldSpec(NamedTuple):
    """One fold's index, splits and random seed."""

    fold_index: int
    fold: Fold
    seed: int


@dataclass
class FoldResult:
    """The result of training one model with one configuration on one fold."""

    curves: dict[str, list[float]] = field(default_factory=dict)
    best_epoch: int | None = None  # counted from 1
    hyperparameters: dict[str, float] = field(default_factory=dict)  # selected by an SVM
    weights: dict[str, Tensor] = field(default_factory=dict)
    predictions: Array | None = None  # [graphs, outputs]
    scaling: TargetScaling = field(default_factory=TargetScaling)


def save_fold_result(path: Path, result: FoldResult, description: dict[str, Any] | None) -> None:
    """Write `result` and the model `description` atomically to a safetensors file."""
    metadata = {
        "version": RUN_VERSION,
        "curves": result.curves,
        "epoch": result.best_epoch,
        "chosen": result.hyperparameters,
        "scaling": result.scaling,
        "description": description,
    }
    with prefix_errors(path.parent):
        path.parent.mkdir(exist_ok=True)
    tensors = result.weights | {_OUTPUTS_KEY: torch.as_tensor(result.predictions).contiguous()}
    write_bytes(path, save(tensors, {"wlkit": json.dumps(metadata)}))


def load_fold_result(path: Path) -> tuple[FoldResult, dict[str, Any] | None]:
    """Read a fold's file; return its result and its model description (None for a kernel)."""
    weights, metadata = read_weights(str(path)), read_metadata(str(path))
    if metadata is None:
        raise InputError(
            f"{path} was not written by wlkit train; "
            f"name the model, and pass the file as {format_option('weights')}"
        )
    with prefix_errors(path), wrap_parser_errors("saved model data"):
        require_version(metadata["version"], path)
        weights.pop(_V1_PREDICTIONS_KEY, None)
        predictions = weights.pop(_OUTPUTS_KEY).numpy() if _OUTPUTS_KEY in weights else None
        scaling = TargetScaling(*map(tuple, metadata.get("scaling", ())))
        result = FoldResult(
            metadata["curves"], metadata["epoch"], metadata["chosen"], weights, predictions, scaling
        )
        return result, metadata["description"]

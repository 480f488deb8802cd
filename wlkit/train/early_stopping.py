"""Early stopping, and the selection of each fold's best epoch."""

from math import inf, isfinite

import numpy as np
import torch

from wlkit.data.metrics import METRICS
from wlkit.errors import ModelError, format_option
from wlkit.train.fold_results import FoldResult, FoldSpec, TrainingContext


class EarlyStoppingTracker:
    """Records one fold's learning curves and best epoch in `result`, and decides when to stop."""

    def __init__(
        self, name: str, context: TrainingContext, fold_spec: FoldSpec, max_epochs: int
    ) -> None:
        self.name, self.context, self.fold_index = name, context, fold_spec.fold_index
        self.max_epochs = max_epochs
        self.epoch_count = 0
        self.result = FoldResult(scaling=context.task.fit_scaling(fold_spec.fold.train))
        self._validation_task = task = context.task.take(fold_spec.fold.validation)
        self._validation_targets = torch.as_tensor(task.scale_targets(self.result.scaling))
        self._best_score = (-inf, -inf)

    @property
    def should_stop(self) -> bool:
        """Whether `max_epochs` have run, or `context.patience` epochs since the best one."""
        stalled_epochs = self.epoch_count - (self.result.best_epoch or 0)
        return self.epoch_count == self.max_epochs or stalled_epochs == self.context.patience

    def record_epoch(self, loss: float, outputs: torch.Tensor) -> bool:
        """Record an epoch, and return whether it is the best so far.

        `loss` is the mean training loss, and `outputs` has shape [validation graphs, outputs].
        Epochs are ranked by the validation metric, and then by the validation loss.
        """
        self.epoch_count += 1
        task = self._validation_task
        validation_loss = float(task.compute_losses(outputs.cpu(), self._validation_targets).mean())
        if not isfinite(loss + validation_loss):
            raise ModelError(
                f"{self.name} diverged: its loss is not finite at epoch {self.epoch_count}. "
                f"Try a lower {format_option('lr')}"
            )
        predictions = task.logits_to_predictions(outputs, self.result.scaling)
        scores = task.compute_scores(predictions, np.arange(len(predictions)))
        points = {"loss": loss, "validation_loss": validation_loss}
        for key, value in (points | {f"validation_{k}": x for k, x in scores.items()}).items():
            self.result.curves.setdefault(key, []).append(value)
        metric = METRICS[self.context.metric]
        score = metric.sign * scores.get(metric.name, 0), -validation_loss
        if score > self._best_score:
            self._best_score = score
            self.result.best_epoch = self.epoch_count
        self.context.report_progress(
            self.max_epochs - self.epoch_count + 1 if self.should_stop else 1,
            f"{self.name}, fold {self.fold_index}, epoch {self.epoch_count}, loss {loss:.3g}",
        )
        return self.result.best_epoch == self.epoch_count

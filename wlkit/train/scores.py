"""Per-fold scores and ceilings of a model, and their summary statistics."""

from collections.abc import Iterable
from dataclasses import asdict, replace

import numpy as np

from wlkit.data.folds import Fold, mask_leaked_test_items
from wlkit.data.tasks import Scores, Task
from wlkit.graphs import Graph, Items
from wlkit.records.train import FoldScore, MeanStd, ModelScore
from wlkit.runtime.kernels import Array
from wlkit.train.ceilings import compute_ceiling_keys
from wlkit.train.config import Config, find_varied_settings
from wlkit.train.jobs import BestResults
from wlkit.wl.color.one_wl import ONE_WL


def compute_model_score(
    name: str,
    graphs: Graph,
    task: Task,
    folds: list[Fold],
    best_results: BestResults,
    grid: list[Config],
) -> ModelScore:
    """Score one model's predictions on each split of each fold, and summarise over the folds."""
    stable_keys = ONE_WL.compute_keys(Items(graphs), None)
    keys_by_shape: dict[object, Array | None] = {}
    scores = []
    by_target: dict[str, list[Scores]] = {}
    for fold, (job, result) in zip(folds, best_results, strict=True):
        builder = job.builder
        if builder is None:
            ceiling_keys: Array | None = ONE_WL.compute_keys(
                Items(graphs), int(result.hyperparameters["rounds"])
            )
        else:
            shape = builder.config.hidden, builder.config.layers, builder.config.readout
            if shape not in keys_by_shape:
                keys_by_shape[shape] = compute_ceiling_keys(builder, graphs, stable_keys)
            ceiling_keys = keys_by_shape[shape]
        bounds = {} if ceiling_keys is None else task.compute_bounds(ceiling_keys, fold.train)
        predictions = result.predictions
        assert predictions is not None
        splits = (*fold, fold.test[~mask_leaked_test_items(fold, stable_keys)])
        training, validation, test, unseen = (
            task.compute_scores(predictions[split], split) for split in splits
        )
        scores.append(
            FoldScore(
                accuracy=test.get("accuracy"),
                train_accuracy=training.get("accuracy"),
                validation_accuracy=validation.get("accuracy"),
                unseen_accuracy=unseen.get("accuracy"),
                ceiling=bounds.get("accuracy"),
                test=test,
                training=training,
                validation=validation,
                unseen=unseen,
                bounds=bounds,
                epoch=result.best_epoch,
                chosen=(
                    {k: asdict(builder.config)[k] for k in find_varied_settings(grid)}
                    if builder
                    else result.hyperparameters
                ),
                curves=result.curves,
            )
        )
        for column, target in enumerate(task.names if len(task.names) > 1 else ()):
            by_target.setdefault(target, []).append(
                task.select_target(column).compute_scores(
                    predictions[fold.test][:, [column]], fold.test
                )
            )
    builder = best_results[0][0].builder
    if builder and builder.spec.is_user_defined and any(map(_exceeds_ceiling, scores)):
        scores = [replace(score, ceiling=None, bounds={}) for score in scores]
    test_summary = compute_mean_std(score.test for score in scores)
    training_summary = compute_mean_std(score.training for score in scores)
    unseen_summary = compute_mean_std(score.unseen for score in scores)
    mean_bounds = compute_means(score.bounds for score in scores)
    return ModelScore(
        model=name,
        accuracy=test_summary.get("accuracy"),
        auc=test_summary.get("auc"),
        rmse=test_summary.get("rmse"),
        mae=test_summary.get("mae"),
        train_accuracy=training_summary.get("accuracy"),
        unseen_accuracy=unseen_summary.get("accuracy"),
        ceiling=mean_bounds.get("accuracy"),
        training=training_summary,
        unseen=unseen_summary,
        bounds=mean_bounds,
        by_target={
            target: compute_mean_std(fold_scores) for target, fold_scores in by_target.items()
        },
        folds=tuple(scores),
    )


def _exceeds_ceiling(score: FoldScore) -> bool:
    """Return whether the training accuracy exceeds the ceiling, which invalidates the proof.

    It means that training changed a value that the finite-field evaluation treated as constant.
    """
    return score.ceiling is not None and (score.train_accuracy or 0) > score.ceiling + 1e-9


def compute_mean_std(folds: Iterable[Scores]) -> dict[str, MeanStd]:
    """Return each metric's mean and standard deviation over the folds where it is defined."""
    values: dict[str, list[float]] = {}
    for scores in folds:
        for metric, value in scores.items():
            values.setdefault(metric, []).append(value)
    return {name: MeanStd(float(np.mean(x)), float(np.std(x))) for name, x in values.items()}


def compute_means(folds: Iterable[Scores]) -> Scores:
    """Return each metric's mean over the folds where it is defined."""
    return {name: summary.mean for name, summary in compute_mean_std(folds).items()}

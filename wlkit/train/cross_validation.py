"""Cross-validation: train on one split, select on a second, and score on a third."""

import os
from collections.abc import Collection, Iterable, Iterator
from dataclasses import asdict
from itertools import combinations
from typing import Any

import numpy as np

from wlkit.data.datasets import Dataset, apply_node_features, choose_default_features, load_dataset
from wlkit.data.folds import Fold
from wlkit.data.splits import Splits, has_split_masks
from wlkit.docstrings import with_shared_docs
from wlkit.errors import InputError, format_count, format_option, validate_count
from wlkit.graphs import Graphs, ReadOptions
from wlkit.graphs.domain import DomainLike
from wlkit.io.files import write_bytes
from wlkit.models.spec import Example, Models, parse_models
from wlkit.records.train import Training
from wlkit.train import runs
from wlkit.train.builder import ModelBuilder
from wlkit.train.config import Config, expand_grid, find_varied_settings
from wlkit.train.fold_results import TrainingContext
from wlkit.train.folds import build_folds
from wlkit.train.jobs import Trainer, resolve_device_name
from wlkit.train.predictions import format_predictions_csv
from wlkit.train.scores import compute_means, compute_model_score
from wlkit.train.significance import compare_paired_scores


@with_shared_docs
def cross_validate(
    dataset: Graphs,
    models: Models = "gin",
    *,
    classes: Iterable[object] | None = None,
    target: Any = None,
    task: str | None = None,
    example: Example = None,
    domain: DomainLike = None,
    features: str | None = None,
    folds: int | None = None,
    splits: Splits = None,
    groups: Any = None,
    repeats: int = 1,
    metric: str | None = None,
    epochs: int = Config.epochs,
    patience: int | None = None,
    batch_size: int = Config.batch_size,
    hidden: int | None = None,
    layers: int | None = None,
    lr: float = Config.lr,
    dropout: float | None = None,
    readout: str = Config.readout,
    grid: str | os.PathLike[str] | dict[str, Any] | None = None,
    seed: int = 0,
    device: str | None = None,
    out: str | os.PathLike[str] | None = None,
    resume: bool = False,
    cluster: str | None = None,
    node_attr: str | None = None,
    edge_attr: str | None = None,
    directed: bool | None = None,
    node_labels: bool = True,
    edge_labels: bool = True,
    format: str | None = None,
    smiles: str | None = None,
    molecule_features: str | None = None,
    nodes: str | os.PathLike[str] | None = None,
    graph_column: str | None = None,
    cutoff: float | None = None,
) -> Training:
    """Cross-validate models, and report each score with its proved ceiling.

    Parameters
    ----------
    dataset : str, path, PyG data set, or graphs
        A TU name, a file or directory, or graphs in memory.
    classes : iterable, optional
        A class for each graph, in place of `target`.
    target : str, list of str, or array, optional
        The target columns, or a value or row for each graph. By default the data set's own.
    task : {"classification", "regression", "multitask"}, optional
        Required where the target values are ambiguous.
    features : {"labels", "degree", "constant", "attributes", "values"}, optional
        The node features. By default the labels, or the degrees if there are no labels.
    folds : int, optional
        By default 10. With `splits`, how many of them to use.
    splits : path, str, dict or list, optional
        The splits of each fold as lists or masks, a JSON file of them, a column, "masks" for the
        data set's own, "scaffold" or "ogb-scaffold".
    groups : str or iterable, optional
        A column, "scaffold", or a value for each graph. No fold divides a group.
    repeats : int
        The number of repetitions, each with new weights, and new folds unless `splits` is given.
    metric : {"accuracy", "auc", "rmse", "mae"}, optional
        The metric that selects epochs and hyperparameters. By default accuracy for classification,
        RMSE for regression, and ROC-AUC for several binary targets.
    epochs, batch_size : int
        The maximum epoch count and the batch size. The validation split selects the epoch.
    patience : int, optional
        Early stopping: stop a fold this many epochs after its best one.
    hidden, layers : int, optional
        The width and depth: by default 64 and 4.
    lr : float
        Adam's learning rate, halved every 50 epochs.
    dropout : float, optional
        The dropout rate before the final linear map: by default 0.5.
    grid : path or dict, optional
        Lists of settings to sweep, such as `{"hidden": [32, 64]}`, or a TOML file of them.
    device : str, optional
        "cpu", "cuda" or "cuda:N". By default a GPU, if there is one.
    out : path, optional
        A new directory to save the run in.
    resume : bool
        Whether to continue the run in `out`.
    {shared}

    Returns
    -------
    Training
        `results` holds each model's scores, per fold and summarised.

    Examples
    --------
    >>> cross_validate("hubs", "wl-kernel", folds=2).results[0].accuracy.mean > 0.9
    True
    """
    validate_count("seed", seed)
    for name, value in (("folds", folds), ("repeats", repeats), ("patience", patience)):
        validate_count(name, value, min_value=1)
    optional_settings: dict[str, Any] = {"hidden": hidden, "layers": layers, "dropout": dropout}
    explicit_settings = {
        key: value for key, value in optional_settings.items() if value is not None
    }
    base_config = Config(
        epochs=epochs, batch_size=batch_size, lr=lr, readout=readout, **explicit_settings
    )
    configs = expand_grid(base_config, grid)
    read_options = ReadOptions.from_arguments(locals())
    device_name = resolve_device_name(cluster, device)
    specs = parse_models(models, example, domain)
    names = [spec.name for spec in specs]
    if not specs:
        raise InputError(f"{format_option('models')} is empty; name a model to train")
    if resume and out is None:
        raise InputError(
            f"{format_option('resume')} requires {format_option('out')}, the directory of the run"
        )
    data = load_dataset(dataset, classes, read_options, target, task)
    metric = _resolve_metric(data, metric)
    all_folds = build_folds(data, splits, groups, folds, repeats, seed)
    notes = [
        *data.iter_notes(features),
        *_iter_data_notes(data, features, all_folds, splits, metric),
    ]
    features = features or choose_default_features(data.graphs.node_labels)
    graphs = apply_node_features(data.graphs, features, data.attribute_reader)
    graphs = runs.restore_v1_inputs(graphs, out) if resume and out else graphs

    trainer = Trainer(
        TrainingContext(graphs, data.task, metric, patience), features, all_folds, seed, device
    )
    jobs = [job for spec in specs for job in trainer.iter_jobs(spec, configs, is_local=not cluster)]
    for builder in {job.name: job.builder for job in jobs if job.builder}.values():
        notes += _iter_unused_setting_notes(
            builder, explicit_settings, find_varied_settings(configs)
        )
    if out is not None and data.task.is_regression and any(spec.is_user_defined for spec in specs):
        notes.append("the saved weights predict standardised targets; load_model gives the scaling")
    settings = {
        "models": names,
        **asdict(base_config),
        "features": features,
        "folds": len(all_folds) // repeats,
        "seed": seed,
        "grid": grid and [asdict(config) for config in configs],
        "patience": patience,
    }
    field_arrays = [field.values for field in graphs.fields.values()]
    identity = {  # a key that version 1 lacked must be None at its default value
        "metric": None if metric == "accuracy" and data.task.has_classes else metric,
        "data": runs.compute_checksum(graphs, data.task.targets),
        "fields": runs.compute_checksum(graphs[:0], *field_arrays) if field_arrays else None,
        "splits": runs.compute_checksum(
            graphs[:0], *(split for fold in all_folds for split in fold)
        ),
        "code": [runs.compute_model_identity(spec) for spec in specs],
    }
    run_directory = (
        None if out is None else runs.open_run(out, "wlkit-train", settings | identity, resume)
    )

    fold_results = trainer.run_jobs(
        jobs, run_directory, cluster, on_gpu=not device_name.startswith("cpu")
    )
    best_results = {name: trainer.select_best_results(name, jobs, fold_results) for name in names}
    scores = [
        compute_model_score(name, graphs, data.task, all_folds, best_results[name], configs)
        for name in names
    ]
    baseline = compute_means(
        data.task.compute_baselines(fold.train, fold.test) for fold in all_folds
    )
    settings |= read_options.overrides | {
        "repeats": repeats,
        "device": device_name,
        "splits": os.fspath(splits) if isinstance(splits, str | os.PathLike) else None,
        "groups": groups if isinstance(groups, str) else None,
    }
    result = Training(
        settings=settings,
        notes=tuple(notes),
        dataset=data.name,
        task=data.task.kind,
        targets=data.task.names,
        metric=metric,
        graphs=len(data.task.labeled_indices),
        classes=len(data.task.classes) if data.task.has_classes else None,
        features=features,
        majority=baseline.get("accuracy"),
        baseline=baseline,
        results=tuple(scores),
        comparisons=tuple(
            filter(
                None,
                (
                    compare_paired_scores(a, b, metric, all_folds)
                    for a, b in combinations(scores, 2)
                ),
            )
        ),
    )
    if run_directory:
        write_bytes(
            run_directory / "predictions.csv",
            format_predictions_csv(best_results, data, all_folds).encode(),
        )
        runs.write_json(run_directory / "results.json", result.to_dict())
        files = {
            name: [job.relative_path for job, _ in selected]
            for name, selected in best_results.items()
        }
        runs.write_json(
            run_directory / "chosen.json", {"version": runs.RUN_VERSION, "files": files}
        )
    return result


def _resolve_metric(data: Dataset, metric: str | None) -> str:
    """Return `metric`, or the task's default, after validating it against the task."""
    if data.task.has_classes and len(data.task.classes) < 2:
        raise InputError(f"{data.name} has only one class")
    metric_names = [candidate.name for candidate in data.task.metrics]
    if metric not in (None, *metric_names):
        raise InputError(
            f"{format_option('metric')} must be {' or '.join(metric_names)} "
            f"for this task; got {metric!r}"
        )
    return metric or metric_names[0]


def _iter_data_notes(
    data: Dataset, features: str | None, folds: list[Fold], splits: Splits, metric: str
) -> Iterator[str]:
    """Yield notes on default features, an unused split, and folds that cannot be scored fully."""
    task = data.task
    if features is None and data.graphs.node_labels is None:
        yield (
            "the nodes have no labels, so their one-hot degree is the feature "
            f"(see {format_option('features')})"
        )
    if splits is None and has_split_masks(data):
        yield f"the data set's own split is not used (see {format_option('splits', 'masks')})"
    if task.has_classes:
        min_class_size = int(np.bincount(task.targets[task.labeled_indices]).min())
        if min_class_size < len({fold.test.tobytes() for fold in folds[:10]}):
            yield (
                f"a class has only {format_count(min_class_size, 'graph')}, "
                "so it is absent from some test splits"
            )
    for split, effect in (("validation", "its loss selects the epoch"), ("test", "it is omitted")):
        indices = (getattr(fold, split) for fold in folds)
        if undefined_count := sum(metric not in task.compute_baselines(i, i) for i in indices):
            yield (
                f"{metric} is undefined on the {split} split of "
                f"{format_count(undefined_count, 'fold')}, so {effect}"
            )


def _iter_unused_setting_notes(
    builder: ModelBuilder, explicit_settings: Collection[str], varied_settings: Collection[str]
) -> Iterator[str]:
    """Yield a note for each explicit setting that the model ignores; raise if it is varied."""
    for setting, parameter in builder.find_unused_settings().items():
        reason = f"{builder.name} has no required parameter {parameter}"
        if setting in varied_settings:
            raise InputError(f"the grid varies {setting}, but {reason} to take it")
        if setting in explicit_settings:
            yield f"{reason}, so {format_option(setting)} does not change it"

"""Scheduling of a cross-validation, with one job per model, configuration and fold."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

import torch

from wlkit.data.folds import Fold
from wlkit.errors import InputError
from wlkit.models.isolation import isolate_global_state
from wlkit.models.spec import KERNELS, ModelSpec
from wlkit.runtime.cluster import run_tasks
from wlkit.runtime.devices import get_free_device_memory, resolve_device
from wlkit.runtime.memory import require_memory
from wlkit.runtime.progress import track_progress
from wlkit.runtime.workers import ProgressChannel, open_progress_channel, run_in_workers
from wlkit.train.backends.gpu_stacked import train_stacked_folds
from wlkit.train.backends.selection import select_backend
from wlkit.train.builder import ModelBuilder
from wlkit.train.config import Config
from wlkit.train.fold_results import (
    FoldResult,
    FoldSpec,
    TrainingContext,
    load_fold_result,
    save_fold_result,
)
from wlkit.train.loop import predict_graphs, train_fold
from wlkit.train.memory import compute_max_workers, estimate_step_bytes
from wlkit.train.runs import make_directory_name
from wlkit.train.saved import describe_model

_MIN_PARALLEL_STEPS = 1000  # optimiser steps in total that justify starting workers
_SVM_STEPS_PER_GRAPH = 0.2  # the cost of a kernel baseline, in optimiser steps
_MAX_STACKED_FOLDS = 30


class TrainingJob(NamedTuple):
    """One model with one configuration on one fold."""

    name: str
    learner: ModelBuilder | str  # a string is the `kind` of a `WLKernel`
    fold_index: int
    relative_path: str  # of the job's file in the run directory

    @property
    def builder(self) -> ModelBuilder | None:
        return None if isinstance(self.learner, str) else self.learner

    @property
    def epochs(self) -> int:
        return self.builder.config.epochs if self.builder else 1

    @property
    def steps_per_graph(self) -> float:
        """The estimated cost of the job, in optimiser steps per graph of the data set."""
        return (
            self.epochs / self.builder.config.batch_size if self.builder else _SVM_STEPS_PER_GRAPH
        )


type BestResults = list[tuple[TrainingJob, FoldResult]]  # one for each fold


def resolve_device_name(cluster: str | None, device: str | None) -> str:
    """Resolve `device` on the machine that will train: a cluster worker, or this one."""
    (resolved,) = run_tasks(resolve_device, [(device,)], cluster)
    return str(resolved)


@dataclass(frozen=True, eq=False)
class Trainer:
    """Creates, runs and stores the jobs of a cross-validation. Each worker receives a copy."""

    context: TrainingContext
    feature_kind: str
    folds: list[Fold]
    seed: int
    device: str | None  # a name, which each worker resolves locally

    def iter_jobs(
        self, spec: ModelSpec, configs: list[Config], is_local: bool
    ) -> Iterator[TrainingJob]:
        """Yield a job for each configuration and fold of `spec`."""
        device = resolve_device(self.device) if is_local else None
        for index, learner in enumerate(self._build_learners(spec, configs, device)):
            suffix = f"-config-{index}" if len(configs) > 1 else ""
            for fold_index in range(len(self.folds)):
                relative_path = (
                    f"{make_directory_name(spec.name)}/fold-{fold_index}{suffix}.safetensors"
                )
                yield TrainingJob(spec.name, learner, fold_index, relative_path)

    def _build_learners(
        self, spec: ModelSpec, configs: list[Config], device: torch.device | None
    ) -> list[ModelBuilder | str]:
        """Return a builder for each configuration, or the kernel kind for a kernel baseline."""
        if spec.kind == "kernel":
            return [KERNELS[spec.source]]
        if spec.kind == "saved":
            raise InputError(
                f"{spec.name} is already trained; name its architecture to train a new model"
            )
        builder = ModelBuilder.from_spec(
            spec, configs[0], self.context.task, self.context.graphs, self.feature_kind
        )
        if device:  # report an unknown name or a broken model before any training starts
            with isolate_global_state(0):
                builder.build_module(device)
        return [replace(builder, config=config) for config in configs]

    def run_jobs(
        self, jobs: list[TrainingJob], directory: Path | None, cluster: str | None, on_gpu: bool
    ) -> dict[str, FoldResult]:
        """Run `jobs`, and return their results without weights, keyed by `relative_path`.

        Results that are already in `directory` are loaded, and new ones are saved there.
        """
        results = {
            job.relative_path: stored
            for job in jobs
            if directory and (stored := self._load_result(job, directory))
        }
        pending = [job for job in jobs if job.relative_path not in results]
        groups: dict[object, list[TrainingJob]] = {}
        for job in pending:
            backend = job.builder and select_backend(job.builder, on_gpu, len(self.folds))
            key = (
                (job.learner, job.fold_index // _MAX_STACKED_FOLDS)
                if backend == "gpu_stacked"
                else job.relative_path
            )
            groups.setdefault(key, []).append(job)
        step_count = len(self.context.graphs) * sum(job.steps_per_graph for job in pending)
        use_workers = not on_gpu and step_count > _MIN_PARALLEL_STEPS
        max_workers = compute_max_workers(
            {job.learner for job in pending if not cluster}, self.context, on_gpu
        )
        with (
            track_progress("Training", sum(job.epochs for job in pending)) as advance,
            open_progress_channel(advance) as channel,
        ):
            trainer = replace(
                self,
                context=self.context._replace(
                    report_progress=ProgressChannel() if cluster else channel
                ),
            )
            tasks = [(group,) for group in groups.values()]
            outcomes = run_in_workers(
                Trainer.train_group, tasks, cluster, use_workers, (trainer,), max_workers
            )
            for group, outcome in zip(groups.values(), outcomes, strict=True):
                for job, result in zip(group, outcome, strict=True):
                    if directory:
                        self._save_result(job, result, directory)
                    results[job.relative_path] = replace(result, weights={})
                    if cluster or not job.builder:  # local neural jobs report after each epoch
                        channel(job.epochs, _format_progress(job, result))
        return results

    def train_group(self, group: list[TrainingJob]) -> list[FoldResult]:
        """Train a group of jobs that differ only in their fold."""
        learner = group[0].learner
        device = resolve_device(self.device)
        fold_specs = [
            FoldSpec(j.fold_index, self.folds[j.fold_index], 1000 * self.seed + j.fold_index)
            for j in group
        ]
        if isinstance(learner, str):
            from wlkit.train.svm import fit_svm

            return [fit_svm(learner, self.context, fold_specs[0].fold)]
        if device.type == "cuda":
            job_bytes = len(group) * estimate_step_bytes(learner, self.context.graphs, fused=False)
            require_memory(
                job_bytes, f"training {learner.name} on {device}", get_free_device_memory(device)
            )
        if select_backend(learner, device.type != "cpu", len(group)) == "gpu_stacked":
            return train_stacked_folds(learner, self.context, fold_specs, device)
        return [train_fold(learner, self.context, fold_spec, device) for fold_spec in fold_specs]

    def select_best_results(
        self, name: str, jobs: list[TrainingJob], results: dict[str, FoldResult]
    ) -> BestResults:
        """Select the configuration of model `name` with the best validation score in each fold."""

        def score_job(job: TrainingJob) -> float:
            validation = self.folds[job.fold_index].validation
            predictions = results[job.relative_path].predictions
            assert predictions is not None
            return self.context.compute_selection_score(predictions[validation], validation)

        best_jobs = (
            max((job for job in jobs if (job.name, job.fold_index) == (name, i)), key=score_job)
            for i in range(len(self.folds))
        )
        return [(job, results[job.relative_path]) for job in best_jobs]

    def _save_result(self, job: TrainingJob, result: FoldResult, directory: Path) -> None:
        description = describe_model(job.builder, self.feature_kind) if job.builder else None
        save_fold_result(directory / job.relative_path, result, description)

    def _load_result(self, job: TrainingJob, directory: Path) -> FoldResult | None:
        """Load a stored result without its weights, or return None if the job must run.

        A version 1 file has no probabilities. They are recomputed from its weights; a kernel
        baseline has no weights, so it runs again.
        """
        try:
            result = load_fold_result(directory / job.relative_path)[0]
        except InputError:  # the file is missing or damaged
            return None
        if result.predictions is None and job.builder:
            with isolate_global_state(0):
                result.predictions = predict_graphs(
                    job.builder,
                    job.builder.build_module(),
                    result,
                    self.context.graphs,
                    torch.device("cpu"),
                )
        return None if result.predictions is None else replace(result, weights={})


def _format_progress(job: TrainingJob, result: FoldResult) -> str:
    losses = result.curves.get("loss")
    epoch = f", epoch {len(losses)}, loss {losses[-1]:.3g}" if losses else ""
    return f"{job.name}, fold {job.fold_index}{epoch}"

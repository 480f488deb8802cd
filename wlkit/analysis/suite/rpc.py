"""Run BREC's protocol, reliable paired comparisons (RPC; Wang and Zhang 2024)."""

import os
import uuid
from collections.abc import Iterator
from dataclasses import asdict
from hashlib import blake2b
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor

from wlkit.analysis.suite.categories import CategoryInput
from wlkit.errors import InputError, ModelError, TooLargeError, format_option
from wlkit.graphs import Graph, concat_graphs
from wlkit.io.download import get_cache_directory, make_cache_directory
from wlkit.io.files import prefix_errors
from wlkit.models.isolation import isolate_global_state
from wlkit.models.settings import ModelSettings
from wlkit.models.spec import ModelSpec
from wlkit.records.suite import RpcCount, SeedCount
from wlkit.runtime.devices import resolve_device
from wlkit.runtime.kernels import Array
from wlkit.runtime.progress import track_progress
from wlkit.runtime.workers import run_in_workers
from wlkit.train import runs
from wlkit.train.builder import ModelBuilder
from wlkit.train.classifier import LogitHead
from wlkit.train.config import Config
from wlkit.verification.classification import PairClassification
from wlkit.verification.pair_sets import PairSet

# These values are those of the published protocol.
PERMUTATION_COUNT = 32
OUTPUT_WIDTH = 16
BATCH_SIZE = 16
MAX_EPOCHS = 20
LEARNING_RATE = WEIGHT_DECAY = 1e-4
LOSS_THRESHOLD = 0.2
T_SQUARED_THRESHOLD = 72.34
DEFAULT_SEED_COUNT = 10

VERDICT_NAMES = {
    "separated": "distinguished",
    "collapsed": "undistinguished",
    "inconclusive": "unreliable",
}

_MAX_MODELS = 10**6


def count_by_rpc(
    specs: list[ModelSpec],
    inputs: list[CategoryInput],
    settings: ModelSettings,
    seed_count: int,
    output_directory: str | os.PathLike[str] | None,
    resume: bool,
    cluster: str | None,
) -> dict[tuple[int, str], tuple[RpcCount, PairClassification]]:
    """Run the protocol, and return counts and classifications by (category index, model name).

    Each finished pair is written to its own file, so that `resume` can skip it.
    """
    if settings.weights not in (None, "fresh"):
        raise InputError(
            "BREC's protocol trains a fresh model for each pair, "
            f"so it does not accept {format_option('weights')}"
        )
    model_count = seed_count * sum(len(category_input.query_pairs) for category_input in inputs)
    if model_count > _MAX_MODELS:
        raise TooLargeError(
            f"BREC's protocol would train {model_count:,} models, one for each pair and seed; "
            f"the limit is {_MAX_MODELS:,}"
        )
    config = Config(layers=settings.layers, readout=settings.readout, hidden=32, dropout=0)
    pairs = [
        [category_input.items.graphs[pair] for pair in category_input.query_pairs.to_array()]
        for category_input in inputs
    ]
    job = asdict(settings) | {
        "models": [spec.name for spec in specs],
        "code": [runs.compute_model_identity(spec) for spec in specs],
        "data": [runs.compute_checksum(concat_graphs(category_pairs)) for category_pairs in pairs],
    }
    if output_directory is None:
        directory = _open_cached_run(job, specs, resume)
    else:
        directory = runs.open_run(output_directory, "wlkit-rpc", job, resume)
    seed_range = range(settings.seed, settings.seed + seed_count)

    def get_result_path(spec: ModelSpec, seed: int, category: int, index: int) -> Path:
        suffix = "" if seed == settings.seed else f".{seed}"
        return directory / f"{runs.make_directory_name(spec.name)}-{category}-{index}{suffix}.json"

    tasks = {
        get_result_path(spec, seed, category, index): (
            spec,
            config,
            pair,
            [seed, category, index],
            settings.device,
        )
        for seed in seed_range
        for category, category_pairs in enumerate(pairs)
        for spec in specs
        for index, pair in enumerate(category_pairs)
    }
    stored = {path: statistics for path in tasks if (statistics := _read_statistics(path))}
    statistics_by_path = stored if resume else {}
    pending_paths = [path for path in tasks if path not in statistics_by_path]
    title = "BREC's protocol"
    if stored and not resume:
        title += f", again ({format_option('resume', True)} reuses {len(stored):,} stored results)"
    outcomes = run_in_workers(
        compute_pair_statistics,
        [tasks[path] for path in pending_paths],
        cluster,
        settings.device == "cpu" and len(pending_paths) > 20,
    )
    with track_progress(title, len(pending_paths)) as advance:
        for path, (statistic, control) in zip(pending_paths, outcomes, strict=True):
            runs.write_json(
                path, {"version": runs.RUN_VERSION, "test": statistic, "control": control}
            )
            statistics_by_path[path] = statistic, control
            advance(1)
    results = {}
    for spec in specs:
        tables = [
            np.array(
                [
                    [
                        statistics_by_path[get_result_path(spec, seed, category, i)]
                        for i in range(len(category_pairs))
                    ]
                    for seed in seed_range
                ]
            )
            for category, category_pairs in enumerate(pairs)
        ]
        for category, result in enumerate(summarize_seeds(seed_range, tables, inputs)):
            results[category, spec.name] = result
    return results


def summarize_seeds(
    seeds: range, tables: list[Array], inputs: list[CategoryInput]
) -> Iterator[tuple[RpcCount, PairClassification]]:
    """Yield each category's counts and classification, under the best seed over all categories.

    `tables` has one array per category, shape [seed_count, pair_count, 2], of each pair's T²
    statistic and its control's.
    """
    counts = [list(map(count_seed_outcomes, seeds, table)) for table in tables]
    best_index = int(
        np.sum([[count.distinguished for count in row] for row in counts], axis=0).argmax()
    )
    reliable = not any(count.unreliable for row in counts for count in row)
    for row, table, category_input in zip(counts, tables, inputs, strict=True):
        passed, failed = _apply_thresholds(table[best_index])
        pairs = category_input.query_pairs.to_array()
        masks = ~passed & ~failed, failed, np.zeros_like(failed)
        collapsed, inconclusive, proved = (
            PairSet.from_pairs(len(category_input.items), pairs[mask]) for mask in masks
        )
        classification = PairClassification(collapsed, inconclusive, proved)
        yield (
            RpcCount(**asdict(row[best_index]), reliable=reliable, by_seed=tuple(row)),
            classification,
        )


def _read_statistics(path: Path) -> tuple[float, float] | None:
    """Return a pair's stored statistic and control, or None if its file is missing or damaged."""
    try:
        document = runs.read_json(path)
        return float(document["test"]), float(document["control"])
    except (KeyError, TypeError, ValueError):
        return None


def _open_cached_run(job: dict[str, Any], specs: list[ModelSpec], resume: bool) -> Path:
    """Open the cache directory that is named by the hash of `job`, and keep its stored results.

    `job` has no checksum of a model that is passed as an object, so its stored results may be
    those of other code. Unless `resume` is set, they move to a directory with a unique suffix.
    """
    directory = (
        get_cache_directory() / "rpc" / blake2b(repr(job).encode(), digest_size=8).hexdigest()
    )
    has_checksums = all(isinstance(spec.source, str) for spec in specs)
    make_cache_directory(directory.parent)
    if directory.exists() and not resume and not has_checksums:
        with prefix_errors(directory):
            directory.rename(f"{directory}-{uuid.uuid4().hex[:8]}")
    make_cache_directory(directory)
    return runs.open_run(directory, "wlkit-rpc", job, resume=True)


def count_seed_outcomes(seed: int, outcomes: Array) -> SeedCount:
    """Count the verdicts under one seed, from statistics and controls of shape [pair_count, 2]."""
    passed, failed = _apply_thresholds(outcomes)
    distinguished = int((passed & ~failed).sum())
    passed_count, failure_count = int(passed.sum()), int(failed.sum())
    return SeedCount(
        seed=seed,
        distinguished=distinguished,
        undistinguished=len(passed) - distinguished,
        unreliable=failure_count,
        before_failures=passed_count,
        after_failures=passed_count - failure_count,
    )


def _apply_thresholds(outcomes: Array) -> tuple[Array, Array]:
    """Return masks of the pairs that pass the T² test, and of those whose control fails."""
    statistic, control = outcomes.T
    passed = (statistic > T_SQUARED_THRESHOLD) & ~np.isclose(statistic, control, atol=1e-6)
    return passed, ~(control < T_SQUARED_THRESHOLD)


def compute_t_squared(first: Tensor, second: Tensor) -> float:
    """Return Hotelling's T² of paired outputs, each of shape [permutation_count, channel_count].

    As in the published protocol, the factor of 32 for the sample size is omitted.
    """
    differences = (first - second).T
    mean = differences.mean(1)
    return float(mean @ torch.linalg.pinv(torch.cov(differences)) @ mean)


def compute_pair_statistics(
    spec: ModelSpec, config: Config, pair: Graph, seed: list[int], device_name: str
) -> tuple[float, float]:
    """Train a fresh model to separate `pair`, and return its T² and the same-graph control's."""
    rng, device = np.random.default_rng(seed), resolve_device(device_name)
    control_index = int(rng.integers(2))  # the control compares this graph with itself
    copy_indices = [0, 1] * PERMUTATION_COUNT + [control_index] * 2 * PERMUTATION_COUNT
    graphs, _ = pair[copy_indices].permute_nodes(rng)
    builder = ModelBuilder.from_spec(spec, config, OUTPUT_WIDTH, graphs, "labels")
    with isolate_global_state(int(rng.integers(2**31))):
        module = builder.build_module(device)
        if isinstance(module.head, LogitHead):  # the protocol uses the output as an embedding
            module.head = torch.nn.Identity()
        batcher = builder.build_batcher(module, graphs, device)
        batches = [
            batcher.build_batch(graph_indices)
            for graph_indices in np.arange(len(graphs)).reshape(-1, BATCH_SIZE)
        ]
        optimizer = torch.optim.Adam(module.parameters(), LEARNING_RATE, weight_decay=WEIGHT_DECAY)
        scheduler = torch.optim.lr_scheduler.ReduceLROnPlateau(optimizer)
        for _ in range(MAX_EPOCHS):
            losses = []
            for batch in batches[: len(batches) // 2]:
                optimizer.zero_grad()
                embeddings = module(batch)
                loss = torch.nn.functional.cosine_embedding_loss(
                    embeddings[::2], embeddings[1::2], -torch.ones_like(embeddings[::2, 0])
                )
                loss.backward()
                optimizer.step()
                losses.append(loss.item())
            if np.mean(losses) < LOSS_THRESHOLD:
                break
            scheduler.step(np.mean(losses))
        with torch.no_grad():
            outputs = torch.cat([module.eval()(batch) for batch in batches])
    if not outputs.isfinite().all():
        raise ModelError(f"{spec.name} returned NaN or infinity, so there is no verdict")
    statistic, control = (compute_t_squared(half[::2], half[1::2]) for half in outputs.chunk(2))
    return statistic, control

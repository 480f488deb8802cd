"""Test how a model's outputs change when its coordinates are translated, rotated or reflected."""

import linecache
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import torch
from torch import Tensor

from wlkit.errors import ModelError
from wlkit.graphs import Graph, Items, concat_graphs
from wlkit.graphs.fields import Field
from wlkit.models.under_test import ModelUnderTest
from wlkit.records.base import SourceLocation
from wlkit.records.symmetry import MotionResult, SymmetryStatus
from wlkit.runtime.kernels import Array
from wlkit.verification.analyzer import SeparationAnalyzer
from wlkit.verification.numeric.weight_sampling import sample_weights
from wlkit.verification.properties import clouds, probes
from wlkit.verification.properties.clouds import Motion
from wlkit.verification.properties.correspondence import (
    list_output_tensors,
    locate_mismatch,
    measure_change,
    measure_equivariance_error,
    to_rows,
)

_WEIGHT_SAMPLE_COUNT = 4
_MIN_BROKEN_RATIO = 1e3  # of an error to the change that rounding the coordinates causes
_MIN_FLOAT64_ERROR = 1e-11
_MIN_FLOAT32_ERROR = 2e-5  # for a model that computes in float32, or has constants rounded to it
_MAX_USER_CLOUDS = 8
_MAX_USER_NODES = 100
_STATUSES: tuple[SymmetryStatus, ...] = ("invariant", "equivariant", "broken")

# For each output's index and width, its rows. Index -1 is the output that pairs are judged by.
type Outputs = dict[tuple[int, int], Array]


def check_symmetry(
    analyzer: SeparationAnalyzer, user_graphs: Graph | None = None
) -> dict[str, MotionResult]:
    """Return the result for each motion, or nothing if the model takes no coordinates.

    Every real tensor that the model returns is tested, on generated clouds and on some of the
    `user_graphs`. A broken symmetry always has a witness in float64.
    """
    model = analyzer.model
    if not (inputs := clouds.find_position_inputs(model)):
        return {}
    generated = clouds.build_clouds(inputs)
    features = probes.assign_features(generated, analyzer.feature_samples).fields
    generated = _select_runnable(model, replace(generated, fields={**features, **generated.fields}))
    collections = [generated] if len(generated) else []
    if user_graphs is not None:
        is_small = (user_graphs.sizes > 0) & (user_graphs.sizes <= _MAX_USER_NODES)
        encoded = model.adapter.encode_graphs(user_graphs)[
            np.flatnonzero(is_small)[:_MAX_USER_CLOUDS]
        ]
        if inputs.keys() <= encoded.fields.keys() and len(
            encoded := _select_runnable(model, encoded)
        ):
            collections.append(encoded)
    if not collections:
        raise ModelError(f"{model.name} fails on every point cloud, so its symmetry is unknown")
    motions = clouds.build_motions(min(inputs.values()))
    results = dict.fromkeys(motions, MotionResult("invariant"))
    for sample_index in range(_WEIGHT_SAMPLE_COUNT if model.samples_weights else 1):
        with sample_weights(model, sample_index, Items(collections[0])):
            for graphs in collections:
                run = _Run.from_graphs(model, graphs)
                for name, motion in motions.items():
                    if results[name].status != "broken":
                        results[name] = _merge_results(results[name], run.test_motion(motion))
    # The finite-field evaluation covers only the outputs that pairs are judged by.
    is_covered = model.adapter.is_builtin or max(index for index, _ in run.outputs) == 0
    for name, result in results.items():
        if result.status == "invariant" and is_covered and len(generated):
            results[name] = replace(
                result, proved=_prove_invariance(analyzer, generated, motions[name])
            )
    return results


def _select_runnable(model: ModelUnderTest, graphs: Graph) -> Graph:
    graphs = graphs[probes.find_accepted_graphs(model, graphs)]
    return graphs[probes.find_runnable_graphs(model, graphs)[0]]


def _merge_results(first: MotionResult, second: MotionResult) -> MotionResult:
    worst = max(first, second, key=lambda result: _STATUSES.index(result.status))
    return replace(
        worst, judged_status=max(first.judged_status, second.judged_status, key=_STATUSES.index)
    )


@dataclass(frozen=True, eq=False)
class _Run:
    """A model's outputs on encoded graphs, under its current weights."""

    model: ModelUnderTest
    graphs: Graph
    outputs: Outputs
    tolerances: dict[tuple[int, int], float]  # the relative error that rounding may cause

    @classmethod
    def from_graphs(cls, model: ModelUnderTest, graphs: Graph) -> "_Run":
        rng, fields = np.random.default_rng(0), dict(graphs.fields)
        for name in clouds.find_position_inputs(model):
            values = fields[name].values
            fields[name] = Field(
                "node", values + 2.0**-50 * np.abs(values).max() * rng.normal(size=values.shape)
            )
        outputs = _compute_outputs(model, graphs)
        perturbed = _compute_outputs(model, replace(graphs, fields=fields))
        mode = model.adapter.promotion_mode
        is_float32 = model.precision == torch.float32 or (mode and mode.has_rounded_constants)
        floor = _MIN_FLOAT32_ERROR if is_float32 else _MIN_FLOAT64_ERROR
        noise = {
            key: measure_change(rows, perturbed.get(key, rows)) for key, rows in outputs.items()
        }
        # A jump is no rounding error: the perturbation has crossed a cutoff or broken a tie.
        tolerances = {
            key: float(np.clip(_MIN_BROKEN_RATIO * value, floor, 1e-3))
            for key, value in noise.items()
        }
        return cls(model, graphs, outputs, tolerances)

    def test_motion(self, motion: Motion) -> MotionResult:
        """Classify the outputs under `motion`, and explain the result if it is broken."""
        statuses, _ = self._classify_outputs(motion)
        status = max(statuses.values(), key=_STATUSES.index)
        judged = max((statuses[key] for key in statuses if key[0] < 0), key=_STATUSES.index)
        result = self._explain_break(motion) if status == "broken" else MotionResult(status)
        return replace(result, judged_status=judged)

    def _classify_outputs(
        self, motion: Motion
    ) -> tuple[dict[tuple[int, int], SymmetryStatus], float]:
        """Return each output's status, and the largest error of a broken one."""
        moved = _compute_outputs(self.model, _move_graphs(self.model, self.graphs, motion))
        statuses: dict[tuple[int, int], SymmetryStatus] = {}
        max_error = 0.0
        for key, before in self.outputs.items():
            after, tolerance = moved.get(key, before[:0]), self.tolerances[key]
            if (change := measure_change(before, after)) <= tolerance:
                statuses[key] = "invariant"
            elif measure_equivariance_error(before, after, motion) <= min(
                tolerance, change / _MIN_BROKEN_RATIO
            ):
                statuses[key] = "equivariant"
            else:
                statuses[key], max_error = "broken", max(max_error, min(change, 2))
        return statuses, max_error

    def _explain_break(self, motion: Motion) -> MotionResult:
        """Find the smallest cloud on which `motion` breaks the outputs, and the line at fault."""
        model, graphs = self.model, self.graphs
        singles = (graphs[index] for index in np.argsort(graphs.sizes, kind="stable"))
        errors = ((g, _Run.from_graphs(model, g)._classify_outputs(motion)[1]) for g in singles)
        smallest, error = next(
            ((graph, error) for graph, error in errors if error),
            (graphs[-1], self._classify_outputs(motion)[1]),
        )
        moved = _move_graphs(model, smallest, motion)
        step = locate_mismatch(
            model, smallest, moved, motion, max(min(self.tolerances.values()), error * 1e-6)
        )
        location = step and step.location
        if step and step.operation is None and model.adapter.has_transform:
            code = getattr(model.module.transform, "__code__", None)
            location = SourceLocation(
                "transform", code and code.co_filename, code and code.co_firstlineno
            )
        positions = smallest.fields[next(iter(clouds.find_position_inputs(model)))].values
        return MotionResult(
            "broken",
            error=error,
            operation=step.operation if step else None,
            broken_at=location,
            source_line=linecache.getline(location.file, location.line).strip()
            if location and location.file and location.line
            else None,
            positions=tuple(map(tuple, positions.tolist())),
            graph=smallest,
        )


def _move_graphs(model: ModelUnderTest, graphs: Graph, motion: Motion) -> Graph:
    return motion.move_graphs(graphs, list(clouds.find_position_inputs(model)))


def _compute_outputs(model: ModelUnderTest, graphs: Graph) -> Outputs:
    """Run `model` on encoded `graphs`, and collect the rows of everything that it returns."""
    dimension = min(clouds.find_position_inputs(model).values())
    chunks: dict[tuple[int, int], list[Array]] = {}
    returned: list[Tensor] = []

    def record_outputs(module: Any, inputs: Any, output: Any) -> None:
        returned[:] = list_output_tensors(output)

    items = Items(graphs)
    with model.module.register_forward_hook(record_outputs):
        for item_indices in model.iter_chunks(items):
            judged = model.compute_grouped_outputs(items[item_indices])[-1].rows
            for index, tensor in enumerate([judged, *returned], -1):
                rows = to_rows(tensor, dimension)
                chunks.setdefault((index, rows.shape[1]), []).append(rows)
    return {key: np.concatenate(rows) for key, rows in chunks.items()}


def _prove_invariance(analyzer: SeparationAnalyzer, graphs: Graph, motion: Motion) -> bool:
    """Return whether the finite-field outputs for `graphs` equal those for their moved copies."""
    moved = _move_graphs(analyzer.model, graphs, motion)
    proof = analyzer.compute_proof(Items(concat_graphs([graphs, moved])))
    return (
        np.array_equal(proof.keys[: len(graphs)], proof.keys[len(graphs) :])
        and not proof.dropped_epsilons
    )

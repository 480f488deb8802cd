"""Compare a tensor with its counterpart in a run on moved coordinates, and locate a mismatch."""

from collections import Counter
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.utils.weak import WeakIdKeyDictionary

from wlkit.graphs import Graph, Items
from wlkit.models.under_test import ModelUnderTest
from wlkit.records.base import SourceLocation
from wlkit.runtime.kernels import Array
from wlkit.tracing.interception import CallbackInterceptor, Operation, collect_tensors
from wlkit.tracing.source_locations import SourceLocator
from wlkit.verification.properties.clouds import Motion

_MAX_GRAM_ROWS = 256


def to_rows(tensor: Tensor, dimension: int) -> Array:
    """Return `tensor` as a matrix in which a row may be a vector. Non-finite entries become 0."""
    values = np.nan_to_num(
        tensor.detach().to("cpu", torch.float64, copy=True).numpy(), posinf=0, neginf=0
    )
    if values.shape[-1:] == (dimension,) and values.shape[-2:] != (dimension, dimension):
        return values.reshape(-1, dimension)
    return values.reshape(len(values) if values.ndim and values.size else 1, -1)


def measure_change(before: Array, after: Array) -> float:
    """Return the largest difference between two matrices, relative to their largest entry."""
    if before.shape != after.shape:
        return np.inf
    magnitude = max(np.abs(before).max(initial=1e-300), np.abs(after).max(initial=0))
    return float(np.abs(after - before).max(initial=0) / magnitude)


def measure_equivariance_error(before: Array, after: Array, motion: Motion) -> float:
    """Return the relative distance of `after` from an equivariant image of `before`."""
    if before.shape != after.shape or not before.size:
        return measure_change(before, after)
    if motion.shift.any():  # each column is a feature or a coordinate
        shifts = np.append(motion.shift, 0)
        nearest = np.abs((after - before).mean(0)[:, None] - shifts).argmin(1)
        return measure_change(before + shifts[nearest], after)
    if before.shape[1] == len(motion.shift):  # a vector or a pseudovector, or three scalars
        rotated = motion.rotate(before)
        sign = np.sign(np.linalg.det(motion.matrix))
        candidates = before, sign * before, rotated, sign * rotated
        return min(measure_change(candidate, after) for candidate in candidates)
    # One orthogonal map takes every row to its image exactly if the Gram matrices are equal. That
    # covers any mixture of scalars, vectors and tensors.
    scale = max(np.abs(before).max(), np.abs(after).max(), 1e-300)
    step = -(-len(before) // _MAX_GRAM_ROWS)
    first, second = before / scale, after / scale
    return measure_change(first @ first[::step].T, second @ second[::step].T)


class Step(NamedTuple):
    """Identifies a tensor in a run, so that it can be matched with that of another run."""

    location: SourceLocation
    operation: str | None  # None for an input or a weight, which `location` first reads
    number: int


class _Trace(NamedTuple):
    values: dict[Step, Tensor]
    parents: dict[Step, list[Step]]
    outputs: list[Step]


def list_output_tensors(output: Any) -> list[Tensor]:
    """List the dense floating-point tensors in a module's output, such as a tuple or a `Data`."""
    if hasattr(output, "to_dict"):
        output = output.to_dict()
    if hasattr(output, "values") and not isinstance(output, Tensor):
        output = list(output.values())
    if isinstance(output, list | tuple):
        return [tensor for item in output for tensor in list_output_tensors(item)]
    is_real = isinstance(output, Tensor) and output.is_floating_point()
    return [output] if is_real and output.layout == torch.strided else []


def _record_trace(model: ModelUnderTest, graphs: Graph) -> _Trace:
    """Run `model` on encoded `graphs`, and record each tensor and the tensors that it came from."""
    locator, trace = SourceLocator(model.module), _Trace({}, {}, [])
    counts: Counter[tuple[SourceLocation, str | None]] = Counter()
    producers = WeakIdKeyDictionary()

    def add_step(
        tensor: Tensor, location: SourceLocation, name: str | None, parents: list[Step]
    ) -> None:
        if tensor.layout == torch.strided and not tensor.is_complex():
            counts[location, name] += 1
            producers[tensor] = step = Step(location, name, counts[location, name])
            trace.values[step], trace.parents[step] = tensor.detach().clone(), parents

    def record_op(operation: Operation) -> Any:
        location = locator.locate_current()
        for tensor in operation.tensors:
            if tensor not in producers:
                add_step(tensor, location, None, [])
        parents = [producers[tensor] for tensor in operation.tensors if tensor in producers]
        out = operation.run()
        for tensor in () if "empty" in operation.name else collect_tensors(out):
            add_step(tensor, location, operation.name, parents)
        return out

    def record_outputs(module: Any, inputs: Any, output: Any) -> None:
        trace.outputs.extend(producers[t] for t in list_output_tensors(output) if t in producers)

    traced = replace(model, make_interceptor=lambda _: CallbackInterceptor(record_op))
    with model.module.register_forward_hook(record_outputs):
        traced.compute_grouped_outputs(Items(graphs))
    return trace


def locate_mismatch(
    model: ModelUnderTest, graphs: Graph, moved: Graph, motion: Motion, tolerance: float
) -> Step | None:
    """Find the step whose operands correspond between the two runs, and whose result does not.

    The search runs backwards from an output, since a later step may restore the correspondence, as
    the sum over squared coordinates does.
    """
    first, second = _record_trace(model, graphs), _record_trace(model, moved)

    def is_mismatched(step: Step) -> bool:
        if step not in second.values:
            return True
        before, after = first.values[step], second.values[step]
        layouts = (
            [(before, after), (before.mT, after.mT)]
            if before.ndim == after.ndim > 1
            else [(before, after)]
        )
        dimension = len(motion.shift)
        return all(
            measure_equivariance_error(to_rows(a, dimension), to_rows(b, dimension), motion)
            > tolerance
            for a, b in layouts
        )

    step, candidates = None, first.outputs
    while (parent := next(filter(is_mismatched, candidates), None)) is not None:
        step, candidates = parent, first.parents[parent]
    return step

"""Localisation of the operation that causes a fault, by comparing traces of two forward passes."""

from collections import Counter
from dataclasses import replace
from typing import Any, NamedTuple

import torch
from torch import Tensor

from wlkit.errors import ModelError
from wlkit.graphs import Graph, Items
from wlkit.models.isolation import isolate_global_state
from wlkit.models.under_test import ModelUnderTest, describe_graph
from wlkit.records.base import SourceLocation
from wlkit.tracing.dataflow import DataFlowTracer
from wlkit.tracing.interception import SCATTER_OPS, Operation, collect_tensors
from wlkit.tracing.source_locations import SourceLocator
from wlkit.verification.numeric.noise import Embedding
from wlkit.verification.properties.randomness import locate_random_draw

_ORDERING_OPS = ("sort", "argsort", "topk", "argmax", "argmin", "kthvalue")
_COMPARISON_OPS = ("lt", "le", "gt", "ge")
_OVERFLOWING_OPS = ("div", "reciprocal", "rsqrt", "pow", "log", "exp")
_TOLERANCE_EPSILONS = 1e6


class Fault(NamedTuple):
    """The cause of a non-finite output or of a failed invariance, as far as it is known."""

    culprit: str | None  # names the submodule, the operation and the source line
    location: SourceLocation | None
    evidence: str | None = None  # describes the failing graph and the size of the effect
    graph: Graph | None = None
    operation: str | None = None


class TraceStep(NamedTuple):
    """Identifies one operation call, so that it can be matched between two traces."""

    location: SourceLocation
    name: str
    call_number: int  # counts the calls of this operator at this location, from 1


class OperationTrace(NamedTuple):
    """The record of one forward pass. Entries are sorted, so the node order does not affect it."""

    inputs: dict[str, Tensor]  # the sorted entries of each floating-point input
    entries: dict[TraceStep, Tensor]  # the sorted entries of each floating-point result
    random_steps: list[TraceStep]
    ordering_steps: set[TraceStep]  # sorts, and comparisons of indices
    steps: list[TraceStep]  # in the order of `flow.steps`
    flow: DataFlowTracer

    def find_ancestors(self, step: TraceStep) -> set[TraceStep]:
        """Return `step` and every step whose result flows into it."""
        return {self.steps[i] for i in self.flow.find_ancestors([self.steps.index(step)])}


def _record_trace(
    model: ModelUnderTest, graphs: Graph, seed: int = 0, shuffle: bool = False
) -> OperationTrace:
    """Run `model` once on encoded `graphs`, and record every operation."""
    locator = SourceLocator(model.module)
    call_counts: Counter[tuple[SourceLocation, str]] = Counter()
    with isolate_global_state(model.settings.seed + seed, torch.float64):
        values = model.prepare_inputs(graphs, model.device, shuffle)
    inputs = {
        n: _sort_entries(v)
        for n, v in values.items()
        if isinstance(v, Tensor) and v.is_floating_point()
    }

    def record_op(operation: Operation) -> Any:
        out = operation.run()
        key = locator.locate_current(), operation.name
        call_counts[key] += 1
        step = TraceStep(*key, call_counts[key])
        floats = [
            t for t in collect_tensors(out) if t.is_floating_point() and t.layout == torch.strided
        ]
        if operation.is_random:
            trace.random_steps.append(step)
        trace.steps.append(step)
        indices = [t for t in operation.tensors if t.ndim and not t.is_floating_point()]
        if operation.name in _ORDERING_OPS or (
            operation.name in _COMPARISON_OPS and len(indices) == 2
        ):
            trace.ordering_steps.add(step)
            trace.entries[step] = torch.empty(0)
        elif floats and "empty" not in operation.name:
            trace.entries[step] = _sort_entries(floats[0])
        return out

    trace = OperationTrace(inputs, {}, [], set(), [], DataFlowTracer(record_op))
    traced_model = replace(model, make_interceptor=lambda _: trace.flow)
    traced_model.compute_grouped_outputs(Items(graphs), seed, shuffle)
    return trace


def _sort_entries(tensor: Tensor) -> Tensor:
    return tensor.detach().flatten().cpu().sort().values


def _build_step_fault(model: ModelUnderTest, step: TraceStep | None) -> Fault:
    """Return a fault that names the submodule, operator and source line of `step`."""
    if step is None:
        return Fault(None, None)
    module_path, file, line = step.location.module, step.location.file, step.location.line
    class_name = type(model.module.get_submodule(module_path)).__name__
    location_text = f", at {SourceLocation('', file, line)}" if file else ""
    name = {"bernoulli": "dropout", "native_dropout": "dropout"}.get(
        step.name, step.name.strip("_")
    )
    return Fault(
        f"{module_path or 'forward'} ({class_name}): {name}{location_text}",
        step.location,
        operation=name,
    )


def _build_transform_fault(model: ModelUnderTest, input_name: str) -> Fault:
    """Return a fault that names the model's transform and the input that it produced."""
    transform: Any = model.module.transform
    transform_name = getattr(transform, "__name__", type(transform).__name__)
    code = getattr(transform, "__code__", None)
    location = SourceLocation("transform", code and code.co_filename, code and code.co_firstlineno)
    return Fault(f"transform ({transform_name}): output {input_name}", location)


def _find_first_difference(
    model: ModelUnderTest, first: OperationTrace, second: OperationTrace, as_subset: bool
) -> Fault:
    """Locate the first step whose entries differ between two traces.

    With `as_subset`, each entry of `first` only has to occur in `second`. Otherwise the fault is
    attributed to the latest ordering operation that flows into the step, if there is one.
    """
    tolerance = _TOLERANCE_EPSILONS * torch.finfo(model.precision).eps

    def entries_match(a: Tensor, b: Tensor) -> bool:
        a, b = a[a.isfinite()], b[b.isfinite()]
        if not (len(a) and len(b)) or (len(a) != len(b) and not as_subset):
            return len(a) == len(b) or as_subset
        if as_subset:
            above = torch.searchsorted(b, a).clamp(max=len(b) - 1)
            below = (above - 1).clamp(min=0)
            b = torch.where((b[above] - a).abs() < (b[below] - a).abs(), b[above], b[below])
        return bool((a - b).abs().max() <= tolerance * a.abs().max().clamp(min=1e-3))

    for name, entries in first.inputs.items() if model.adapter.has_transform else ():
        if not entries_match(entries, second.inputs.get(name, entries)):
            return _build_transform_fault(model, name)
    suspects: list[TraceStep] = []
    for step, entries in first.entries.items():
        if step in first.ordering_steps and not as_subset:
            # Its sorted result is the same in any order, so a difference appears only later.
            suspects.append(step)
        elif not entries_match(entries, second.entries.get(step, entries)):
            ancestors = first.find_ancestors(step)
            return _build_step_fault(
                model, next((s for s in suspects[::-1] if s in ancestors), step)
            )
        elif step.name in SCATTER_OPS and len(entries.unique()) > 16:
            suspects.clear()  # a matching aggregation of many values clears the earlier sorts
    return Fault(None, None)


def locate_randomness(model: ModelUnderTest, graph: Graph) -> Fault:
    """Locate the first random draw, or else the first difference between two seeds."""
    first, second = _record_trace(model, graph), _record_trace(model, graph, seed=1)
    if first.random_steps:
        return _build_step_fault(model, first.random_steps[0])
    if location := locate_random_draw(model, Items(graph)):
        return _build_step_fault(model, TraceStep(location, "a random draw", 1))
    return _find_first_difference(model, first, second, as_subset=False)


def locate_order_dependence(model: ModelUnderTest, graph: Graph, permuted_graph: Graph) -> Fault:
    """Locate the operation that makes the outputs for `graph` and `permuted_graph` differ."""
    return _find_first_difference(
        model,
        _record_trace(model, graph),
        _record_trace(model, permuted_graph, shuffle=True),
        as_subset=False,
    )


def locate_batch_dependence(model: ModelUnderTest, graph: Graph, batch: Graph) -> Fault:
    """Locate the first operation whose result for `graph` changes when it runs in `batch`."""
    return _find_first_difference(
        model, _record_trace(model, graph), _record_trace(model, batch), as_subset=True
    )


def _find_nonfinite_origin(trace: OperationTrace) -> TraceStep | None:
    """Return the step that causes the last non-finite result, or None if there is none.

    An infinite mask is intentional, so a step that can overflow or that yields NaN is preferred.
    """
    nonfinite_steps = [
        step for step, entries in trace.entries.items() if not entries.isfinite().all()
    ]
    reaching = set(nonfinite_steps[-1:])
    for step in nonfinite_steps[::-1]:
        if step in reaching:
            parents = trace.flow.steps[trace.steps.index(step)].parents
            reaching |= {trace.steps[i] for i in parents}
    nonfinite_steps = [step for step in nonfinite_steps if step in reaching]
    overflows = (
        s for s in nonfinite_steps if s.name in _OVERFLOWING_OPS or trace.entries[s].isnan().any()
    )
    return next(overflows, nonfinite_steps[0] if nonfinite_steps else None)


def locate_nonfinite_output(model: ModelUnderTest, items: Items, embedding: Embedding) -> Fault:
    """Locate the operation that yields NaN or infinity on the smallest failing graph."""
    graph_indices = items.owners[~embedding.is_finite]
    graph = items.graphs[graph_indices[items.graphs.sizes[graph_indices].argmin()]]
    trace = _record_trace(model, graph)
    fault = _build_step_fault(model, _find_nonfinite_origin(trace))
    for name, entries in trace.inputs.items() if model.adapter.has_transform else ():
        if not entries.isfinite().all():
            fault = _build_transform_fault(model, name)
    origin = f", from {fault.culprit}" if fault.culprit else ""
    return fault._replace(
        evidence=f"{model.name} gives NaN or infinity on {describe_graph(graph)}{origin}",
        graph=graph,
    )


def require_finite(model: ModelUnderTest, items: Items, embedding: Embedding) -> None:
    """Raise `ModelError`, naming the graph and the operation, if `embedding` is not finite."""
    if not embedding.is_finite.all():
        evidence = locate_nonfinite_output(model, items, embedding).evidence
        raise ModelError(f"there is no verdict: {evidence}")

"""Substitute a running model's lossy operations, such as a mean, by ones that lose nothing."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, override

import torch
from torch import Tensor

from wlkit.graphs import Graph, Items
from wlkit.models.under_test import ModelUnderTest
from wlkit.records.compare import LossKind, LossyOperation
from wlkit.tracing.dataflow import DataFlowTracer
from wlkit.tracing.interception import SCATTER_OPS, Operation, OpInterceptor
from wlkit.tracing.source_locations import SourceLocator
from wlkit.verification.proof import compute_finite_field_keys

# The stages in the order in which they are substituted, each with the cause that it indicates.
CAUSE_BY_STAGE = {
    "readout": "readout",
    "aggregator": "aggregator",
    "root_term": "aggregator",
    "activation": "activation",
}
SUBSTITUTION_STAGES = tuple(CAUSE_BY_STAGE)
# No ratio of small integers, so no sum of scaled neighbours can imitate a node's own state.
_NEIGHBOR_WEIGHT = 0.6180339887
_TRANSFORM = "transform"

type OperationFilter = Callable[[LossyOperation], bool]


def get_stage(operation: LossyOperation) -> str:
    """Return the entry of `SUBSTITUTION_STAGES` that substitutes `operation`."""
    reduction_stage = "aggregator" if operation.role == "aggregator" else "readout"
    return {"root_term": "root_term", "linear": "activation"}.get(operation.kind, reduction_stage)


def find_lossy_operations(model: ModelUnderTest, items: Items) -> dict[LossyOperation, bool]:
    """List the operations that can be substituted on encoded `items`, in order of execution.

    Each maps to whether it can be a cause: it must reach the judged output, and if it pools over
    a graph, it must be a readout, as the mean of a norm is not.
    """
    operations: dict[LossyOperation, bool] = {}
    items = items[next(model.iter_chunks(items))]
    steps: list[tuple[LossyOperation, int]] = []
    tracer = DataFlowTracer()

    def record_operation(operation: LossyOperation) -> bool:
        is_traced = operation.location is not None and operation.location.module != _TRANSFORM
        operations[operation] = not is_traced
        steps.append((operation, len(tracer.steps)))
        return True

    substituted = substitute_operations(model, record_operation)
    mode = substituted.make_interceptor(items.graphs)
    assert isinstance(mode, OpInterceptor)
    tracer.evaluate = mode.intercept_op
    compute_finite_field_keys(replace(substituted, make_interceptor=lambda _: tracer), items)
    eligible_steps = {
        "aggregator": tracer.find_used_steps(),
        "readout": tracer.find_readout_steps(items.graphs.sizes.tolist()),
    }
    for operation, step in steps:
        operations[operation] |= step in eligible_steps[operation.role]
    return operations


def substitute_operations(model: ModelUnderTest, is_selected: OperationFilter) -> ModelUnderTest:
    """Return a view of `model` that substitutes each operation for which `is_selected` is true.

    `is_selected` is called for every lossy operation, in order of execution, except that
    wlkit's own readout comes first.
    """
    readout: Any = model.settings.readout
    if (
        model.adapter.needs_readout
        and readout != "sum"
        and is_selected(LossyOperation(readout, "readout"))
    ):
        model = replace(model, settings=replace(model.settings, readout="sum"))
    locator = SourceLocator(model.module)
    return replace(
        model,
        make_interceptor=lambda graphs: _SubstitutionMode(graphs, locator, is_selected),
        make_transform_interceptor=lambda g: _TransformSubstitutionMode(g, locator, is_selected),
    )


def iter_substituted_stages(model: ModelUnderTest, items: Items) -> Iterator[ModelUnderTest]:
    """Yield views of `model` with the first one, two, ... `SUBSTITUTION_STAGES` applied."""
    operations = find_lossy_operations(model, items)
    eligible = {(op.location, op.role) for op, is_eligible in operations.items() if is_eligible}
    excluded = {(op.location, op.role) for op in operations} - eligible

    def is_selected(stages: Sequence[str], op: LossyOperation) -> bool:
        return get_stage(op) in stages and (op.location, op.role) not in excluded

    for count in range(1, len(SUBSTITUTION_STAGES) + 1):
        yield substitute_operations(model, partial(is_selected, SUBSTITUTION_STAGES[:count]))


class _SubstitutionMode(OpInterceptor):
    """Intercepts the torch operations of one pass over `graphs`, and substitutes those selected.

    A mean, max or softmax becomes a sum, a degree normalisation is removed, and a sum gets a
    non-linearity before it or a separate weight for the neighbours.
    """

    def __init__(self, graphs: Graph, locator: SourceLocator, is_selected: OperationFilter) -> None:
        super().__init__()
        self.graphs = graphs
        self.locator = locator
        self.is_selected = is_selected

    @override
    def intercept_op(self, operation: Operation) -> Any:
        operand = next(iter(operation.arguments), None)
        if not (isinstance(operand, Tensor) and operand.is_floating_point() and operand.ndim):
            return operation.run()
        if operation.name in SCATTER_OPS:
            return self._substitute_scatter(operation)
        if operation.name in ("sum", "mean", "amax", "amin", "max", "min"):
            return self._substitute_reduction(operation)
        if operation.name == "bmm" and self._should_substitute("linear", False):
            return operand.bmm(_apply_nonlinearity(operation.arguments[1]))
        if (out := self._remove_normalization(operation)) is None:
            return operation.run()
        return operation.write_result(out)

    def _should_substitute(self, kind: LossKind, is_pooling: bool) -> bool:
        location = self.locator.locate_current()
        return self.is_selected(
            LossyOperation(kind, "readout" if is_pooling else "aggregator", location)
        )

    def _has_graph_rows(self, out: Tensor) -> bool:
        """Return whether `out` has one row per graph, which indicates a pooling."""
        graph_count = len(self.graphs)
        return (out.ndim == 2 and len(out) == graph_count) or (
            out.ndim == 1 and graph_count == 1 and len(out) != self.graphs.num_nodes
        )

    def _substitute_scatter(self, operation: Operation) -> Any:
        """Run a scatter, such as a sparse aggregation, with the selected substitutions."""
        out, dim, index, source, *reduce_arguments = operation.arguments
        if source.ndim < 2:  # a vector counts degrees or nodes, and carries no states
            return operation.run()
        is_pooling = self._has_graph_rows(out)
        function = operation.function
        if reduce_arguments and reduce_arguments[0] != "sum":
            if reduce_arguments[0] == "prod" or not self._should_substitute(
                "mean" if reduce_arguments[0] == "mean" else "max", is_pooling
            ):
                return operation.run()
            aten = torch.ops.aten
            function = aten.index_add if operation.name == "index_reduce" else aten.scatter_add
            return self._scatter_as_sum(operation, function, torch.zeros_like(out))
        if self._should_substitute("linear", is_pooling):
            source = _apply_nonlinearity(source)
        if not is_pooling and self._should_substitute("root_term", is_pooling):
            source = source * _NEIGHBOR_WEIGHT
        return function(out, dim, index, source, *reduce_arguments, **operation.options)

    def _scatter_as_sum(self, operation: Operation, function: Any, zeros: Tensor) -> Tensor:
        """Run a mean or max scatter as the summing `function`, which starts from `zeros`."""
        out = self._substitute_scatter(
            Operation(function.default, (zeros, *operation.arguments[1:4]), {})
        )
        return operation.write_result(out)

    def _substitute_reduction(self, operation: Operation) -> Any:
        """Run a dense reduction, with the selected substitutions if it reduces a node axis."""
        x, dim = operation.arguments[0], operation.get_argument("dim")
        axes = [axis % x.ndim for axis in ([dim] if isinstance(dim, int) else dim or ())]
        node_axis_sizes = (self.graphs.num_nodes, int(self.graphs.sizes.max()))
        out = operation.run()
        if x.ndim < 2 or not any(x.shape[axis] in node_axis_sizes for axis in axes):
            return out
        values = out if isinstance(out, Tensor) else out[0]
        is_pooling = self._has_graph_rows(values)
        is_sum = operation.name == "sum"
        if not (
            is_sum
            or self._should_substitute("mean" if operation.name == "mean" else "max", is_pooling)
        ):
            return out
        x = _apply_nonlinearity(x) if self._should_substitute("linear", is_pooling) else x
        total = x.sum(axes, keepdim=values.ndim == x.ndim)
        return total if isinstance(out, Tensor) else (total, out[1])

    def _remove_normalization(self, operation: Operation) -> Tensor | None:
        """Return the unnormalised result of a selected operation, or None to run it unchanged.

        A quotient or a softmax loses its divisor, and a negative power of a degree becomes 1.
        """
        x = operation.arguments[0]
        operand: Any = next(iter(operation.arguments[1:]), None)  # the divisor or exponent
        if operation.name in ("_softmax", "_safe_softmax"):
            return x.exp() if self._should_substitute("attention", False) else None
        if operation.name == "div" and not operation.options:
            has_tensor_divisor = isinstance(operand, Tensor) and operand.ndim > 0
            divisor_shape = operand.shape if has_tensor_divisor else ()
            # A softmax over edges divides one weight per arc by the total of its target node.
            has_arc_rows = len(x) >= len(self.graphs.sources) > self.graphs.num_nodes
            kind: LossKind = "attention" if has_arc_rows and divisor_shape == x.shape else "mean"
            is_pooling = self._has_graph_rows(x)
            if (has_tensor_divisor or is_pooling) and self._should_substitute(kind, is_pooling):
                return x.expand(torch.broadcast_shapes(x.shape, divisor_shape)).clone()
        is_negative_power = operation.name in ("rsqrt", "reciprocal") or (
            operation.name == "pow" and not isinstance(operand, Tensor) and operand < 0
        )
        if is_negative_power and self._should_substitute("normalization", False):
            return torch.ones_like(x)
        return None


class _TransformSubstitutionMode(_SubstitutionMode):
    """Removes the selected normalisations from a transform, which sees one graph at a time."""

    @override
    def intercept_op(self, operation: Operation) -> Any:
        is_candidate = operation.is_pointwise and operation.tensors[0].is_floating_point()
        return super().intercept_op(operation) if is_candidate else operation.run()

    @override
    def _should_substitute(self, kind: LossKind, is_pooling: bool) -> bool:
        location = replace(self.locator.locate_current(), module=_TRANSFORM)
        return self.is_selected(LossyOperation("normalization", "aggregator", location))


def _apply_nonlinearity(x: Tensor) -> Tensor:
    return x + (2 * x).sin()

"""Measurement of a model's depth: the number of message-passing rounds that it performs."""

from contextlib import ExitStack, suppress
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from torch import Tensor
from torch_geometric.nn import MessagePassing

from wlkit.errors import ModelError
from wlkit.graphs import Graph, Items
from wlkit.graphs.fields import Field, Fields
from wlkit.models.under_test import ModelUnderTest
from wlkit.tracing.dataflow import DataFlowTracer
from wlkit.tracing.interception import Operation, collect_tensors
from wlkit.verification.finite_field.tensor import FiniteFieldTensor
from wlkit.verification.proof import NoProofError, compute_finite_field_keys
from wlkit.verification.properties.probes import assign_features

_PATH_NODE_COUNT = 41  # a prime, so that only node tensors have this many rows


class ModelDepth(NamedTuple):
    """A model's number of message-passing rounds. Both fields are None if it is unknown."""

    rounds: int | None
    source: str | None  # a phrase that says how `rounds` was determined


def measure_depth(
    model: ModelUnderTest, feature_samples: Fields, use_finite_field: bool
) -> ModelDepth:
    """Return the model's known layer count, or else measure its depth on a path graph.

    The receptive field is tried first, if `use_finite_field` is set. If it is empty or global, as
    with a virtual node, the depth is the longest chain of `MessagePassing` layers.
    """
    if model.adapter.is_builtin:
        return ModelDepth(model.settings.layers, "its layers")
    edges = np.stack([np.arange(_PATH_NODE_COUNT - 1), np.arange(1, _PATH_NODE_COUNT)], axis=1)
    path = assign_features(
        Graph.from_edges([_PATH_NODE_COUNT], edges), feature_samples, mixed=False
    )
    with suppress(NoProofError, ModelError):  # the model's transform may reject a path
        radius = _measure_receptive_field(model, path, feature_samples) if use_finite_field else 0
        if 0 < radius < _PATH_NODE_COUNT - 1:
            return ModelDepth(radius, "its receptive field")
        if chain_length := _measure_longest_chain(model, path):
            return ModelDepth(chain_length, "its chain of message-passing layers")
    return ModelDepth(None, None)


def _measure_receptive_field(model: ModelUnderTest, path: Graph, feature_samples: Fields) -> int:
    """Return how many hops along `path` a change in the first node's features propagates."""
    changed_fields = dict(path.fields)
    for name in (n for n in path.fields if model.adapter.schema.get_attribute(n) in ("x", "z")):
        rows, values = feature_samples[name].values, changed_fields[name].values.copy()
        values[0] = rows[-1] if len(rows) > 1 or rows.dtype.kind != "f" else rows[0] + 1
        changed_fields[name] = Field("node", values)
    before, after = (
        _record_node_tensors(model, graph) for graph in (path, replace(path, fields=changed_fields))
    )
    changed_nodes = [
        (a != b).any(1).nonzero() for a, b in zip(before, after, strict=False) if a.shape == b.shape
    ]
    return max((int(rows.max()) for rows in changed_nodes if len(rows)), default=0)


def _record_node_tensors(model: ModelUnderTest, path: Graph) -> list[Tensor]:
    """Return the residues, [nodes, channels], of each node tensor that reaches the output.

    Operations are recorded rather than submodules, because a layer need not be a submodule.
    """
    tensors: dict[int, Tensor] = {}

    def record_output(operation: Operation) -> Any:
        out = operation.run()
        if (
            isinstance(out, FiniteFieldTensor)
            and out.shape[:-1] in ((_PATH_NODE_COUNT,), (1, _PATH_NODE_COUNT))
            and out.numel()
        ):
            tensors[len(tracer.steps)] = out.residue.reshape(_PATH_NODE_COUNT, -1).clone()
        return out

    tracer = DataFlowTracer(record_output)
    compute_finite_field_keys(replace(model, make_interceptor=lambda _: tracer), Items(path))
    return [tensors[step] for step in sorted(tensors.keys() & tracer.find_used_steps())]


def _measure_longest_chain(model: ModelUnderTest, path: Graph) -> int:
    """Return the largest number of `propagate` calls along any data-flow path to the output.

    Layers that run in parallel, as in a subgraph GNN, therefore count as one round.
    """
    tracer = DataFlowTracer()
    propagate_steps: set[int] = set()

    def mark_propagation(layer: Any, inputs: Any, out: Any) -> None:
        if producers := tracer.find_producers(collect_tensors(out)):
            propagate_steps.add(max(producers))

    with ExitStack() as hooks:
        for submodule in model.module.modules():
            if isinstance(submodule, MessagePassing):
                hooks.enter_context(submodule.register_propagate_forward_hook(mark_propagation))
        replace(model, make_interceptor=lambda _: tracer).compute_grouped_outputs(Items(path))
    depths: list[int] = []
    for index, step in enumerate(tracer.steps):
        depths.append(
            max((depths[i] for i in step.parents), default=0) + (index in propagate_steps)
        )
    return max((depths[i] for i in tracer.output_steps), default=0)

"""Describe what `check` gives a model: its tensors, its domain and the level of its output."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np
import torch
from torch import Tensor

from wlkit.data.features import LINK_INPUT
from wlkit.data.typed_features import EDGE_TYPE_MASK, NODE_TYPE_MASK
from wlkit.graphs import Graph
from wlkit.graphs.domain import Domain
from wlkit.graphs.fields import Field
from wlkit.graphs.items import Level
from wlkit.graphs.pyg import format_typed_name
from wlkit.models.adapters.user import UserAdapter
from wlkit.models.isolation import isolate_global_state
from wlkit.models.under_test import ModelUnderTest
from wlkit.models.user.argument_names import STRUCTURAL_INPUTS
from wlkit.models.user.convention import CallingConvention
from wlkit.models.user.typed_convention import TypedConvention
from wlkit.records.inputs import InputDescription, InputRole, InputSource, TypeUsage
from wlkit.verification.analyzer import SeparationAnalyzer
from wlkit.verification.properties import input_usage, probes

_ROLE_BY_AXIS: dict[int | str, InputRole] = {"nodes": "node", "edges": "edge", "graphs": "graph"}


def resolve_domain(model: ModelUnderTest, user_graphs: Graph | None) -> Domain:
    """Complete the declared domain from the example and the user's graphs.

    It is undirected unless one of those is directed, and has loops unless they all lack them.
    """
    implied = [model.adapter.schema.example_domain]
    if user_graphs is not None:
        implied.append(Domain(user_graphs.directed, loops=user_graphs.num_loops > 0))
    given = [domain for domain in implied if domain]
    defaults = {
        "directed": any(domain.directed for domain in given),
        "loops": any(domain.loops for domain in given)
        # A self-loop has length 0, and so no direction.
        or not (given or model.adapter.schema.position_names),
    }
    open_values = {key: v for key, v in defaults.items() if getattr(model.domain, key) is None}
    return replace(model.domain, **open_values)


def get_output_level(model: ModelUnderTest) -> Level:
    """Return what one row of the model's output describes, before wlkit pools it."""
    if model.adapter.schema.takes_links:
        return "link"
    return "node" if model.adapter.needs_readout else "graph"


def describe_inputs(
    analyzer: SeparationAnalyzer, graphs: Graph, user_graphs: Graph | None
) -> dict[str, InputDescription]:
    """Describe each tensor that the model takes, from its inputs for two of the probe `graphs`."""
    model = analyzer.model
    specs = model.adapter.schema.specs

    def get_source(name: str) -> InputSource:
        if name not in specs:
            return "generated"
        labels = user_graphs and getattr(user_graphs, f"{specs[name].role}_labels", None)
        return "graphs" if labels and specs[name].source == "generated" else specs[name].source

    if not isinstance(model.adapter, UserAdapter):
        return {
            name: InputDescription(
                get_source(name),
                spec.role,
                "integer" if spec.cardinalities else "float",
                (f"{spec.per}s", *spec.shape),
            )
            for name, spec in specs.items()
        }
    convention = model.adapter.convention
    graphs = probes.assign_features(graphs, analyzer.feature_samples, mixed=False)
    smallest, largest = graphs.sizes.argmin(), graphs.sizes.argmax()
    batches = graphs[[smallest]], graphs[[largest] * (1 if convention.runs_unbatched else 2)]
    first, second = (_collect_tensors(model, convention, batch) for batch in batches)
    untransformed = first
    if convention.applies_transform:
        untransformed = _collect_tensors(
            model, replace(convention, applies_transform=False), batches[0]
        )
    axis_names = {
        (len(batches[0]) + 1, len(batches[1]) + 1): "graphs + 1",
        (int(batches[0].sizes[0]), int(batches[1].sizes[0])): "n",
        (len(batches[0].sources), len(batches[1].sources)): "edges",
        (batches[0].num_nodes, batches[1].num_nodes): "nodes",
        (len(batches[0]), len(batches[1])): "graphs",
    }
    descriptions = {}
    for name, tensor in first.items():
        shape = tuple(
            a if a == b else axis_names.get((a, b), "variable")
            for a, b in zip(tensor.shape, second.get(name, tensor).shape, strict=False)
        )
        source = get_source(name)
        if name not in untransformed or not _are_equal(tensor, untransformed[name]):
            source = "transform"
        is_adjacency = name in ("adj", "pairs") and source != "transform"
        descriptions[name] = InputDescription(
            source,
            specs[name].role if name in specs else _infer_role(name, shape),
            "float"
            if tensor.is_floating_point()
            else "boolean"
            if tensor.dtype == torch.bool
            else "integer",
            (2, "links") if name.startswith(LINK_INPUT) else shape,
            convention.schema.adjacency if is_adjacency else None,
        )
    return descriptions


def _collect_tensors(
    model: ModelUnderTest, convention: CallingConvention, graphs: Graph
) -> dict[str, Tensor]:
    """Return the tensors that `convention` passes for `graphs`, with one entry for each type."""
    adapter = replace(model.adapter, convention=convention)  # type: ignore[call-arg]
    with isolate_global_state(model.settings.seed, torch.float64):
        values = replace(model, adapter=adapter).prepare_inputs(graphs, torch.device("cpu"))
    names = [name for _, name in convention.arguments]
    if "data" in names:
        names += [name for name in values if name in values["data"].keys()]  # noqa: SIM118
    tensors: dict[str, object] = {}
    for name in filter(values.__contains__, names):
        value = values[name]
        if isinstance(value, Mapping):
            tensors |= {format_typed_name(name, key): item for key, item in value.items()}
        else:
            tensors[name] = value
    return {name: value for name, value in tensors.items() if isinstance(value, Tensor)}


def _are_equal(a: Tensor, b: Tensor) -> bool:
    return a.layout == b.layout == torch.strided and torch.equal(a, b)


def _infer_role(name: str, shape: tuple[int | str, ...]) -> InputRole:
    """Return the role of a tensor that has no spec, from its name or else its axes."""
    attribute = name.partition(".")[0]
    if attribute == LINK_INPUT:
        return "candidate link"
    if sum(axis in ("n", "nodes") for axis in shape) == 2:
        return "pair"
    if attribute in STRUCTURAL_INPUTS or not shape:
        return "structure"
    return "node" if "n" in shape else _ROLE_BY_AXIS.get(shape[0], "structure")


def measure_type_usage(analyzer: SeparationAnalyzer) -> TypeUsage | None:
    """Find which types reach the output, by removing each from a lifted graph in turn."""
    convention = getattr(analyzer.model.adapter, "convention", None)
    if not isinstance(convention, TypedConvention):
        return None
    samples = analyzer.feature_samples
    lifted = {
        name: Field(samples[name].per, samples[name].values[:1])
        for name in (NODE_TYPE_MASK, EDGE_TYPE_MASK)
    }
    base = input_usage.build_usage_probe(analyzer.model, {**samples, **lifted})

    def measure_mask(name: str) -> list[bool | None]:
        per, mask = base.fields[name]
        # Keep the type at a few nodes or arcs, since the model may reject an empty type.
        is_kept = np.arange(len(mask))[:, None] % 8 == (0, 2)
        variants = [
            replace(
                base,
                fields={
                    **base.fields,
                    name: Field(per, mask * (is_kept.any(1, keepdims=True) | ~is_removed)),
                },
            )
            for is_removed in np.eye(mask.shape[1], dtype=bool)
        ]
        return input_usage.compare_variants(analyzer, base, variants)

    types = convention.types
    return TypeUsage(
        dict(zip(types.node_types, measure_mask(NODE_TYPE_MASK), strict=True)),
        dict(zip(map("__".join, types.edge_types), measure_mask(EDGE_TYPE_MASK), strict=True)),
        None if convention.takes_links else convention.accepts_empty_types,
    )

"""The adapter of the built-in models."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from wlkit.data.features import (
    MAX_EDGE_ONE_HOT,
    InputSpec,
    attach_inputs,
    build_input_columns,
    encode_labels,
)
from wlkit.graphs import Graph
from wlkit.graphs.positions import get_dimension, has_positions
from wlkit.models.adapters.base import HIDDEN_CHANNELS, ExpressivityBound, LoadedModel, ModelAdapter
from wlkit.models.builtin.registry import get_architecture
from wlkit.models.builtin.stack import Architecture, StackOptions
from wlkit.models.input_schema import build_missing_input_error
from wlkit.models.inputs import GraphTensors, ModelOutput, reset_self_loops
from wlkit.models.isolation import isolate_global_state
from wlkit.models.settings import ModelSettings
from wlkit.models.spec import ModelSpec
from wlkit.models.user.convention import InputValues
from wlkit.runtime.devices import resolve_device
from wlkit.wl import rules

_MAX_TENSOR_ELEMENTS = 2**23


@dataclass(frozen=True, eq=False, kw_only=True)
class BuiltinAdapter(ModelAdapter):
    """Returns the node states after every layer, but never the input."""

    is_builtin = True
    self_loops: bool

    def prepare_inputs(
        self, module: nn.Module, graphs: Graph, device: torch.device, shuffle: bool
    ) -> InputValues:
        inputs = GraphTensors.from_graphs(
            reset_self_loops(graphs) if self.self_loops else graphs, torch.float64, device
        )
        positions = {"pos": inputs.fields["pos"][1]} if "pos" in self.input_specs else {}
        return inputs._replace(fields={})._asdict() | positions

    def compute_outputs(
        self, module: Any, values: InputValues, nodes: Tensor | None
    ) -> list[ModelOutput]:
        graphs = GraphTensors(*(values[name] for name in GraphTensors._fields))
        if "pos" in values:
            graphs = graphs._replace(fields={"pos": ("node", values["pos"])})
        states = module(graphs)
        outputs = [ModelOutput("node", x) for x in states]
        if nodes is None or nodes.shape[1] == 1:
            return outputs
        if hasattr(module, "link_logits"):
            return [ModelOutput("item", module.link_logits(states[-1], nodes.T)[:, None])]
        pair_states = module.pair_states(graphs) if hasattr(module, "pair_states") else []
        return [*outputs, *(ModelOutput("pair", x) for x in pair_states)]


def get_expressivity_bound(architecture: Architecture) -> ExpressivityBound | None:
    if not architecture.bounded_by_1wl:
        return None
    return ExpressivityBound(
        architecture.rule, architecture.rounds_per_layer, architecture.local_message_passing
    )


def load_builtin_model(spec: ModelSpec, graphs: Graph, settings: ModelSettings) -> LoadedModel:
    """Build the built-in model that `spec` names, for the labels of `graphs`."""
    architecture = get_architecture(spec.source)

    def encode_features(graphs: Graph) -> tuple[Any, Any]:
        timed = False if architecture.temporal_edges else None
        node_features = encode_labels(graphs.node_labels, max_width=HIDDEN_CHANNELS)
        return node_features, encode_labels(graphs.edge_labels, timed, max_width=MAX_EDGE_ONE_HOT)

    node_features, edge_features = encode_features(graphs)
    input_specs = {
        "x": InputSpec("node", (node_features.width,)),
        "edge_attr": InputSpec("edge", (edge_features.width,)),
    }
    if architecture.reads_positions:
        if not has_positions(graphs):
            raise build_missing_input_error("pos", is_position=True)
        input_specs["pos"] = InputSpec("node", (get_dimension(graphs),), special_role="position")
    options = StackOptions(
        node_features.width,
        HIDDEN_CHANNELS,
        settings.layers,
        edge_features.width,
        True,
        _count_max_channels(architecture, graphs),
    )
    with isolate_global_state(settings.seed, torch.float64):
        module = architecture.build_body(options).to(resolve_device(settings.device)).eval()
    adapter = BuiltinAdapter(
        input_specs=input_specs,
        encode_graphs=lambda graphs: attach_inputs(
            graphs, build_input_columns(graphs, input_specs, *encode_features(graphs))
        ),
        bound=get_expressivity_bound(architecture),
        self_loops=architecture.self_loops,
    )
    return LoadedModel(module, adapter, replace(settings, weights="fresh"))


def _count_max_channels(architecture: Architecture, graphs: Graph) -> int:
    """Return the width that a max aggregator needs: about one channel for each neighbour."""
    if architecture.rule != rules.SET or not graphs.node_labels:
        return 0
    channel_limit = _MAX_TENSOR_ELEMENTS // (graphs.num_nodes + len(graphs.sources) + 1)
    return min(int(np.diff(graphs.indptr).max(initial=0)), channel_limit)

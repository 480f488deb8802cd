"""The adapter of a saved built-in model, whose trained weights are judged."""

from dataclasses import replace
from typing import Any

import torch
from torch import Tensor

from wlkit.data.datasets import CONTINUOUS_FEATURE_KINDS, apply_node_features
from wlkit.data.features import InputSpec, attach_inputs, build_input_columns, encode_labels
from wlkit.graphs import Graph
from wlkit.models.adapters.base import ExpressivityBound, LoadedModel
from wlkit.models.adapters.builtin import BuiltinAdapter, get_expressivity_bound
from wlkit.models.inputs import GraphTensors, ModelOutput
from wlkit.models.settings import ModelSettings
from wlkit.models.spec import ModelSpec
from wlkit.models.user.convention import InputValues
from wlkit.runtime.devices import resolve_device
from wlkit.train.saved import load_model


class _SavedModelAdapter(BuiltinAdapter):
    """Returns the classifier's scores for a graph, and the states of its body for a node."""

    def compute_outputs(
        self, module: Any, values: InputValues, nodes: Tensor | None
    ) -> list[ModelOutput]:
        if nodes is None:
            return [ModelOutput("graph", module(GraphTensors(**values)))]
        return super().compute_outputs(module.body, values, nodes)


def load_saved_model(spec: ModelSpec, graphs: Graph, settings: ModelSettings) -> LoadedModel:
    """Load the model that `wlkit train` saved at `spec.source`."""
    saved = load_model(spec.source)
    builder, architecture = saved.blueprint, saved.blueprint.architecture
    assert architecture is not None
    input_specs = {
        "x": InputSpec("node", (builder.node_features.width,)),
        "edge_attr": InputSpec("edge", (builder.edge_features.width,)),
    }

    def encode_graphs(graphs: Graph) -> Graph:
        if graphs.fields.keys() >= input_specs.keys():
            return graphs
        featurized = apply_node_features(graphs, saved.features, None)
        edge_features = builder.edge_features
        if edge_features.is_continuous:
            edge_features = encode_labels(graphs.edge_labels, is_continuous=True)
        inputs = build_input_columns(
            featurized, input_specs, saved.encode_node_features(featurized), edge_features
        )
        if graphs.edge_labels is None:  # use the first label, not an unseen one
            inputs["edge_attr"] = inputs["edge_attr"]._replace(
                table=builder.edge_features.table[:1]
            )
        return attach_inputs(graphs, inputs)

    bound = get_expressivity_bound(architecture)
    if bound and saved.features == "degree":  # degrees add a round to its rule
        bound = ExpressivityBound()
    has_labels = saved.features in ("labels", *CONTINUOUS_FEATURE_KINDS)
    adapter = _SavedModelAdapter(
        input_specs=input_specs,
        encode_graphs=encode_graphs,
        vocabulary=builder.node_features.values if has_labels else (None,),
        bound=bound,
        needs_readout=False,
        self_loops=architecture.self_loops,
    )
    config = builder.config
    return LoadedModel(
        saved.module.to(resolve_device(settings.device), torch.float64).eval(),
        adapter,
        replace(settings, layers=config.layers, readout=config.readout, weights="given"),
    )

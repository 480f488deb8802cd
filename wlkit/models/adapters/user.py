"""The adapter of a user's own model."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import torch
from torch import Tensor, nn

from wlkit.data.features import (
    MAX_EDGE_ONE_HOT,
    FeatureTable,
    attach_inputs,
    encode_labels,
)
from wlkit.data.typed_features import infer_graph_types
from wlkit.errors import InputError
from wlkit.graphs import Graph
from wlkit.models.adapters.base import HIDDEN_CHANNELS, LoadedModel, ModelAdapter
from wlkit.models.input_schema import InputSchema
from wlkit.models.inputs import GraphTensors, ModelOutput
from wlkit.models.isolation import isolate_global_state
from wlkit.models.settings import ModelSettings
from wlkit.models.spec import ModelSpec
from wlkit.models.user.convention import CallingConvention, InputValues
from wlkit.models.user.convention_search import ConventionSearch
from wlkit.models.user.declaration import declare_schema, get_metadata_argument
from wlkit.models.user.loading import (
    REBUILD_COUNT,
    ModuleTraits,
    get_factory_hyperparameters,
    load_checkpoint,
    make_module_factory,
    prepare_module,
    resolve_model_source,
)
from wlkit.runtime.devices import resolve_device
from wlkit.tracing.dataflow import DataFlowTracer
from wlkit.tracing.float64_promotion import Float64PromotionMode
from wlkit.tracing.interception import SCATTER_OPS, Operation

_POOLING_OPS = ("sum", "mean", "amax", "amin", "max", "min")


@dataclass(frozen=True, eq=False, kw_only=True)
class UserAdapter(ModelAdapter):
    """Calls a user's module, unchanged, by its `convention`."""

    name: str
    convention: CallingConvention

    @classmethod
    def from_convention(
        cls,
        name: str,
        convention: CallingConvention,
        encode_features: Callable[[Graph], tuple[FeatureTable, FeatureTable]],
        traits: ModuleTraits,
    ) -> "UserAdapter":
        """Build the adapter. `encode_features` returns the node and edge tables of graphs."""
        input_specs = convention.input_specs
        takes_batch = bool(convention.input_names & {"batch", "data", "ptr"})
        return cls(
            name=name,
            convention=convention,
            input_specs=input_specs,
            encode_graphs=lambda graphs: attach_inputs(
                graphs, convention.schema.build_columns(graphs, *encode_features(graphs))
            ),
            has_transform=convention.applies_transform,
            needs_readout=convention.per != "graph",
            needs_equal_sizes=convention.needs_equal_sizes,
            needs_single_graphs=convention.runs_unbatched,
            ignores_batch=convention.runs_unbatched and takes_batch,
            cached_layer=traits.cached_layer,
            random_attributes=traits.random_attributes,
            unregistered_parameters=traits.unregistered_parameters,
            promotion_mode=Float64PromotionMode(),
            state_snapshot=traits.state_snapshot.finish_initialization(),
        )

    @property
    def schema(self) -> InputSchema:
        return self.convention.schema

    def prepare_inputs(
        self, module: nn.Module, graphs: Graph, device: torch.device, shuffle: bool
    ) -> InputValues:
        tensors = GraphTensors.from_graphs(graphs, torch.float64, device)
        values = self.convention.prepare_inputs(module, tensors, shuffle)
        return values | {"is_directed": graphs.directed}

    def compute_outputs(
        self, module: nn.Module, values: InputValues, nodes: Tensor | None
    ) -> list[ModelOutput]:
        if nodes is not None and self.convention.takes_links:
            return [self._score_links(module, values, nodes.T)]
        if nodes is None or self.convention.per != "graph":
            return [self.convention.compute_output(module, values)]
        return [self._capture_pooled_states(module, values)]

    def _score_links(self, module: nn.Module, values: InputValues, links: Tensor) -> ModelOutput:
        """Score `links`, shape [2, links], in both directions if the graphs are undirected."""
        scores = self.convention.score_links(module, values, links)
        if values["is_directed"]:
            return ModelOutput("item", scores)
        reverse_scores = self.convention.score_links(module, values, links.flip(0))
        return ModelOutput("link", torch.stack([scores, reverse_scores], 1).flatten(0, 1))

    def _capture_pooled_states(self, module: nn.Module, values: InputValues) -> ModelOutput:
        """Call a model that pools by itself, and return the node or pair states that it pools."""
        if self.schema.types:
            raise InputError(f"{self.name} must return its node states to be judged at a root")
        candidates: dict[int, tuple[Tensor, Any]] = {}  # by step

        def record_states(operation: Operation) -> Any:
            if states := self._find_pooled_states(operation, values):
                candidates[len(tracer.steps)] = states[0].clone(), states[1]
            return operation.run()

        tracer = DataFlowTracer(record_states)
        with tracer:
            outputs = self.convention.call_module(module, values)
        tracer.observe_outputs([outputs[self.convention.output_index]])
        if not candidates:
            raise InputError(
                f"{self.name} has no node states to judge at a root: it neither returns them "
                "nor pools them by a sum, mean or max"
            )
        used = tracer.find_used_steps()
        readouts = tracer.find_readout_steps(values["batch"].bincount().tolist())

        def rank_step(step: int) -> tuple[int, ...]:
            # One channel is more likely an attention score than the state.
            return step in used, step in readouts, candidates[step][0].shape[-1] > 1, step

        states, per = candidates[max(candidates, key=rank_step)]
        return self.convention.unpad_states(states, per, values)

    def _find_pooled_states(
        self, operation: Operation, values: InputValues
    ) -> tuple[Tensor, str] | None:
        """If `operation` pools over each graph, return its operand, and "node" or "pair"."""
        node_count = values["num_nodes"]
        if operation.name in SCATTER_OPS:
            states, index = operation.arguments[3], operation.get_argument("index")
            pools_by_graph = states.ndim == 2 and len(states) == node_count == len(index)
            pools_by_graph = pools_by_graph and torch.equal(
                index.reshape(node_count, -1)[:, 0], values["batch"]
            )
            return (states, "node") if pools_by_graph else None
        if operation.name not in _POOLING_OPS or not operation.arguments[0].is_floating_point():
            return None
        states, dim = operation.arguments[0], operation.get_argument("dim")
        axes = {axis % states.ndim for axis in ([dim] if isinstance(dim, int) else dim or ())}
        if states.ndim == 2 and len(states) == node_count and axes == {0}:
            return states, "node"
        padded_shape = tuple(values["mask"].shape) if "mask" in values else None
        if padded_shape and states.ndim == 3 and states.shape[:2] == padded_shape and axes == {1}:
            return states, "node"
        first_axis = 2 if self.convention.layout == "pairs" else 1
        is_pairwise = (
            padded_shape
            and states.ndim == 4
            and states.shape[first_axis : first_axis + 2] == (padded_shape[1],) * 2
        )
        return (
            (states, "pair")
            if is_pairwise and axes and axes <= {first_axis, first_axis + 1}
            else None
        )


def load_user_model(spec: ModelSpec, graphs: Graph, settings: ModelSettings) -> LoadedModel:
    """Build or copy the user's module, and find how to call it on `graphs`."""

    def encode_features(graphs: Graph) -> tuple[FeatureTable, FeatureTable]:
        node_features = encode_labels(
            graphs.node_labels, is_user_model=True, max_width=HIDDEN_CHANNELS
        )
        return node_features, encode_labels(
            graphs.edge_labels, is_user_model=True, max_width=MAX_EDGE_ONE_HOT
        )

    source = resolve_model_source(spec)
    device = resolve_device(settings.device)
    weights = settings.weights or ("given" if isinstance(source, nn.Module) else "fresh")
    hyperparameters = get_factory_hyperparameters(
        {"hidden": HIDDEN_CHANNELS, "layers": settings.layers, "dropout": 0.0}, HIDDEN_CHANNELS
    )
    declared = declare_schema(spec.example, graphs.fields, infer_graph_types(graphs))
    hyperparameters |= get_metadata_argument(declared)
    is_instance = isinstance(source, nn.Module)
    traits: dict[nn.Module, ModuleTraits] = {}

    def instantiate_module(width: int, seed: int, copies: bool = True) -> nn.Module:
        # A constant that is created in float32 would stay rounded.
        with isolate_global_state(seed, torch.float64):
            if settings.checkpoint:
                return load_checkpoint(spec.name, source, settings.checkpoint, hyperparameters)
            return make_module_factory(spec.name, source, copies, **hyperparameters)(width)

    def build_module(width: int) -> nn.Module:
        module = instantiate_module(width, settings.seed).double().to(device).eval()
        is_rebuilt = weights == "fresh" and not is_instance
        seeds = range(settings.seed + 1, settings.seed + 1 + REBUILD_COUNT) if is_rebuilt else ()
        rebuilt = (instantiate_module(width, seed, copies=False) for seed in seeds)
        traits[module] = prepare_module(module, rebuilt, may_have_cache=is_instance)
        return module

    search = ConventionSearch(
        spec.name,
        build_module,
        *encode_features(graphs),
        declared,
        torch.float64,
        device,
    )
    module, convention = search.find_convention()
    adapter = UserAdapter.from_convention(spec.name, convention, encode_features, traits[module])
    return LoadedModel(module, adapter, replace(settings, weights=weights))

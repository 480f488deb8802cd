"""Construction of a trainable model: locally, in a worker, or from a saved run."""

from dataclasses import asdict, dataclass, field, replace
from typing import Any, Self

import numpy as np
import torch
from torch import nn

from wlkit.data.datasets import CONTINUOUS_FEATURE_KINDS
from wlkit.data.features import (
    MAX_EDGE_ONE_HOT,
    FeatureTable,
    InputColumn,
    InputSpec,
    assign_label_inputs,
    encode_labels,
)
from wlkit.data.tasks import Task
from wlkit.data.typed_features import GraphTypes, infer_graph_types
from wlkit.errors import InputError, ModelError
from wlkit.graphs import Graph, Labels
from wlkit.graphs.fields import Field, Fields
from wlkit.graphs.molecule_features import identify_feature_set
from wlkit.models.builtin.layers.gin import GIN, GIN_0
from wlkit.models.builtin.registry import get_architecture
from wlkit.models.builtin.stack import Architecture, StackOptions
from wlkit.models.inputs import reset_self_loops
from wlkit.models.spec import ModelSpec
from wlkit.models.user.attributes import find_unregistered_parameters
from wlkit.models.user.convention_search import ConventionSearch
from wlkit.models.user.declaration import declare_schema, get_metadata_argument
from wlkit.models.user.loading import (
    FACTORY_PARAMETER_NAMES,
    disable_caching,
    find_required_parameters,
    get_factory_hyperparameters,
    make_module_factory,
    reset_parameters,
    resolve_model_source,
)
from wlkit.train.batches import Batcher
from wlkit.train.classifier import BuiltinClassifier, UserClassifier
from wlkit.train.config import Config
from wlkit.train.one_hot import ImplicitOneHot, encode_node_labels

_CPU = torch.device("cpu")


@dataclass(frozen=True, eq=False)
class ModelBuilder:
    """Everything needed to build a model and its batches, without the weights or the data."""

    spec: ModelSpec
    config: Config
    task: Task  # without its targets
    node_features: FeatureTable
    edge_features: FeatureTable
    fields: Fields = field(default_factory=dict)  # sample rows that show shape and dtype
    types: GraphTypes | None = None  # of heterogeneous graphs
    molecule_features: str | None = None  # the feature set, if the graphs were read as molecules

    @classmethod
    def from_spec(
        cls,
        spec: ModelSpec,
        config: Config,
        task: Task | int,
        graphs: Graph,
        node_feature_kind: str,
        edge_feature_kind: str | None = None,
    ) -> Self:
        """Create a builder with feature encodings fitted to the labels of `graphs`.

        An integer `task` means classification with that many classes.
        """
        spec.domain.validate_graphs(graphs)
        if isinstance(task, int):
            task = Task(np.arange(0), tuple(range(task)))
        if spec.encoding:
            raise InputError(
                f"{spec.name}: a model with an encoding can be checked, but not trained"
            )
        if not spec.is_user_defined and get_architecture(spec.source).reads_positions:
            raise InputError(f"{spec.name} can be checked and compared, but not trained")
        is_temporal = not spec.is_user_defined and get_architecture(spec.source).temporal_edges
        is_continuous = edge_feature_kind in CONTINUOUS_FEATURE_KINDS if edge_feature_kind else None
        node_features = encode_node_labels(
            graphs.node_labels, node_feature_kind in CONTINUOUS_FEATURE_KINDS, spec.is_user_defined
        )
        edge_features = encode_labels(
            graphs.edge_labels,
            False if is_temporal else is_continuous,
            spec.is_user_defined,
            MAX_EDGE_ONE_HOT,
        )
        fields = {
            name: Field(per, values[:64])
            for name, (per, values) in graphs.fields.items()
            if spec.is_user_defined
        }
        types = infer_graph_types(graphs) if spec.is_user_defined else None
        return cls(
            spec,
            config,
            task.take(np.arange(0)),
            node_features,
            edge_features,
            fields,
            types,
            identify_feature_set(graphs.node_labels),
        )

    @property
    def name(self) -> str:
        return self.spec.name

    @property
    def architecture(self) -> Architecture | None:
        return None if self.spec.is_user_defined else get_architecture(self.spec.source)

    @property
    def is_fusable(self) -> bool:
        """Whether the CPU backend can run the model as `FusedGin`."""
        return self.architecture in (GIN, GIN_0) and self.config.readout == "sum"

    def find_unused_settings(self) -> dict[str, str]:
        """Map each setting that a user's factory does not take to the parameter that it lacks."""
        if self.architecture:
            return {}
        parameter_names = find_required_parameters(resolve_model_source(self.spec)).values()
        return {
            setting: name
            for setting, name in FACTORY_PARAMETER_NAMES.items()
            if name not in parameter_names
        }

    def build_module(self, device: torch.device = _CPU) -> nn.Module:
        """Build the classifier on `device`, with new weights from torch's global generator.

        A user's model is run once or more on `device` to find its calling convention.
        """
        config, output_count = self.config, self.task.output_count
        if architecture := self.architecture:
            options = StackOptions(
                self.node_features.width, config.hidden, config.layers, self.edge_features.width
            )
            return BuiltinClassifier(architecture, options, output_count, config).to(device)
        source = resolve_model_source(self.spec)
        declared = declare_schema(self.spec.example, self.fields, self.types)
        factory = make_module_factory(
            self.name,
            source,
            **get_factory_hyperparameters(asdict(config), output_count),
            **get_metadata_argument(declared),
        )

        def instantiate_module(width: int) -> nn.Module:
            module = factory(width).float()
            if names := find_unregistered_parameters(module):
                raise ModelError(
                    f"your model {self.name} holds {names[0]} outside its registered parameters, "
                    "so it would never be trained or saved. Use an nn.ModuleList, nn.ModuleDict "
                    f"or nn.Parameter for {names[0].partition('.')[0]!r}"
                )
            disable_caching(module)
            if isinstance(source, nn.Module):
                # The weights of a module instance may have been trained on the test graphs.
                reset_parameters(module)
            return module.to(device).eval()

        search = ConventionSearch(
            self.name,
            instantiate_module,
            self.node_features,
            self.edge_features,
            declared,
            torch.float32,
            device,
        )
        module, convention = search.find_convention()
        inputs = search.build_inputs(convention)
        return UserClassifier(self.name, module, convention, inputs, self.task, config).to(device)

    def build_batcher(
        self,
        module: Any,
        graphs: Graph,
        device: torch.device,
        dtype: torch.dtype = torch.float32,
    ) -> Batcher:
        """Return a batcher that encodes `graphs` as the inputs that `module` takes."""
        module.schema.validate_graphs(graphs)
        input_specs = dict(module.schema.specs)
        if self.architecture and self.architecture.self_loops:
            graphs = reset_self_loops(graphs)
        features = self.node_features
        name = assign_label_inputs(graphs, input_specs).get("node", "")
        implicit_columns = {}
        if isinstance(features, ImplicitOneHot) and (
            input_specs.get(name) == InputSpec("node", (features.width,))
        ):
            del input_specs[name]
            labels = graphs.node_labels or Labels.unlabeled(graphs.num_nodes)
            implicit_columns[name] = InputColumn(
                "node", features.find_columns(labels), labels.codes
            )
        columns = replace(module.schema, specs=input_specs).build_columns(
            graphs, features, self.edge_features
        )
        one_hot_widths = dict.fromkeys(implicit_columns, features.width)
        return Batcher(graphs, columns | implicit_columns, device, dtype, one_hot_widths)

"""The schema of a model's inputs: what each one means, and on which graphs it is defined."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from wlkit.data.features import (
    LINK_INPUT,
    FeatureTable,
    InputColumn,
    InputSpec,
    build_input_columns,
)
from wlkit.data.typed_features import GraphTypes, build_typed_columns
from wlkit.errors import ModelError, format_option
from wlkit.graphs import Graph
from wlkit.graphs.domain import Domain
from wlkit.records.inputs import AdjacencyForm

POSITION_INPUT = "pos"


class MissingInputError(ModelError):
    """The model requires an input that wlkit cannot supply without inventing its meaning."""


class MissingPositionsError(MissingInputError):
    """The model requires coordinates, and the graphs have none."""


def build_missing_input_error(name: str, is_position: bool = False) -> MissingInputError:
    """Build the error for the input `name`, with the ways to supply it."""
    if is_position:
        return MissingPositionsError(
            f"the model takes the coordinates {name!r}, which the graphs do not have. Give graphs "
            "with coordinates, such as a PyG Data or an .npz file with that array; "
            f"{format_option('example')} declares only their shape"
        )
    declaration = (
        ""
        if "index" in name
        else f"If it has a row for each node, edge or graph, give graphs with that field, or "
        f"declare it with {format_option('example')}, as in\n"
        f"  example=Data(x=x, edge_index=edge_index, {name}=...)\n"
    )
    return MissingInputError(
        f"the model takes {name!r}, whose role wlkit does not know.\n{declaration}"
        f"If it is computed from the graph, let the module's `transform` attribute set "
        f"data.{name}. If it is x, edge_index, edge_attr, batch, adj, pos or edge_label_index "
        "under another name, rename it in a wrapper module"
    )


@dataclass(frozen=True)
class InputSchema:
    """What a model takes. Every command encodes graphs for the model through this."""

    specs: Mapping[str, InputSpec] = field(default_factory=dict)  # by input name
    adjacency: AdjacencyForm = "plain"  # of a dense model
    types: GraphTypes | None = None  # of a heterogeneous model
    example_domain: Domain | None = None  # whether the example is directed, and has loops

    @property
    def is_from_example(self) -> bool:
        """Whether an example declared the inputs, so that the model gets no others."""
        return self.example_domain is not None

    @property
    def takes_links(self) -> bool:
        """Whether the model scores candidate links."""
        return LINK_INPUT in self.specs

    @property
    def position_names(self) -> list[str]:
        """The names of the inputs that hold coordinates."""
        return [name for name, spec in self.specs.items() if spec.role == "position"]

    def get_attribute(self, name: str) -> str:
        """Return the input `name` without its type: "x" for "x.user"."""
        return name.partition(".")[0] if self.types else name

    def validate_graphs(self, graphs: Graph) -> None:
        """Raise `MissingInputError` if `graphs` lack coordinates that the model requires."""
        for name in self.position_names:
            if self.specs[name].required and name not in graphs.fields:
                raise build_missing_input_error(name, is_position=True)

    def build_columns(
        self, graphs: Graph, node_features: FeatureTable, edge_features: FeatureTable
    ) -> dict[str, InputColumn]:
        """Encode the labels and fields of `graphs` as the model's inputs."""
        if self.types:
            return build_typed_columns(graphs, self.specs, self.types, node_features, edge_features)
        return build_input_columns(graphs, self.specs, node_features, edge_features)

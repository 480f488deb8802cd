"""Find the node and edge types that a heterogeneous module was built for."""

from collections.abc import Iterator
from typing import Any

from torch import fx, nn
from torch_geometric.nn import HANConv, HeteroConv, HGTConv

from wlkit.data.typed_features import GraphTypes
from wlkit.errors import InputError, format_option
from wlkit.graphs.pyg import TypeKey
from wlkit.models.input_schema import MissingInputError

_EXAMPLE_HINT = (
    "as in\n  example=HeteroData(user={'x': x}, user__follows__user={'edge_index': edge_index})"
)


def find_module_types(module: nn.Module) -> GraphTypes | None:
    """Return the types in the heterogeneous PyG layers of `module`, or None if it has none."""
    types = GraphTypes.from_keys(key for layer in module.modules() for key in _iter_keys(layer))
    return types if types.edge_types else None


def _iter_keys(layer: Any) -> Iterator[TypeKey]:
    if isinstance(layer, HGTConv):
        yield from (*layer.node_types, *layer.edge_types)
    elif isinstance(layer, HANConv):
        yield from (*layer.metadata[0], *layer.metadata[1])
    elif isinstance(layer, HeteroConv):
        yield from layer.convs.keys()
    elif isinstance(layer, fx.GraphModule):
        for node in layer.graph.nodes:
            if node.target == "get" and node.args[0].name.endswith("_dict"):
                yield node.args[1]  # `to_hetero` calls `x_dict.get(key)` for each type
            elif getattr(node.target, "__name__", "").endswith("_placeholder"):
                yield from node.args[1]  # `to_hetero_with_bases` passes each type's index


def merge_types(own: GraphTypes | None, declared: GraphTypes | None) -> GraphTypes:
    """Join a module's `own` types with those `declared` by its example or the user's graphs."""
    if own and declared:
        if not set(own.edge_types) & set(declared.edge_types):
            raise InputError(
                f"the model has the edge types {list(own.edge_types)}, "
                f"but its input has {list(declared.edge_types)}"
            )
        return GraphTypes.from_keys([*own.keys, *declared.keys], declared.link_type)
    if types := own or declared:
        return types
    raise MissingInputError(
        "the model takes heterogeneous graphs, whose types wlkit cannot find. Give the graphs as "
        f"HeteroData, or declare the types with {format_option('example')}, {_EXAMPLE_HINT}"
    )


def resolve_link_type(types: GraphTypes) -> GraphTypes:
    """Return `types` with the edge type of the candidate links, if only one is possible."""
    if types.link_type:
        return types
    if len(types.edge_types) == 1:
        return GraphTypes(types.node_types, types.edge_types, types.edge_types[0])
    raise MissingInputError(
        "the model takes 'edge_label_index', whose edge type wlkit does not know. Pass a "
        f"HeteroData as {format_option('example')}, in which that one type has edge_label_index"
    )

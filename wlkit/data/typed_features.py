"""Encoding of graphs as the inputs of a heterogeneous model.

Two masks assign each node and arc to types. A typed graph has one type for each. An untyped graph
is lifted: each node has every node type, and each arc every edge type. The lift maps isomorphic
graphs to isomorphic ones, and typed 1-WL separates no more on it than 1-WL does on the graph.
"""

from collections.abc import Hashable, Iterable, Mapping
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from wlkit.data.features import (
    LINK_INPUT,
    MAX_EDGE_ONE_HOT,
    FeatureTable,
    InputColumn,
    InputSpec,
    build_input_columns,
    encode_labels,
)
from wlkit.errors import InputError
from wlkit.graphs import Graph, Labels
from wlkit.graphs.fields import FieldScope
from wlkit.graphs.pyg import EdgeType, TypeKey, format_typed_name
from wlkit.graphs.ragged import offsets_to_index
from wlkit.runtime.kernels import Array

NODE_TYPE_MASK = "node_type_mask"  # [nodes, node types]; 1 where the node has the type
EDGE_TYPE_MASK = "edge_type_mask"  # [arcs, edge types]; it counts only if the endpoints fit


@dataclass(frozen=True)
class GraphTypes:
    """The node and edge types of heterogeneous graphs, as in PyG's `metadata`."""

    node_types: tuple[str, ...] = ()
    edge_types: tuple[EdgeType, ...] = ()
    link_type: EdgeType | None = None  # of the candidate links

    @classmethod
    def from_keys(cls, keys: Iterable[TypeKey], link_type: EdgeType | None = None) -> Self:
        """Collect the distinct types in `keys`, and the endpoint types of the edge types."""
        keys = list(dict.fromkeys(keys))
        edge_types = [key for key in keys if not isinstance(key, str)]
        node_types = [key for key in keys if isinstance(key, str)]
        node_types += [name for source, _, target in edge_types for name in (source, target)]
        return cls(tuple(dict.fromkeys(node_types)), tuple(edge_types), link_type)

    @property
    def keys(self) -> tuple[TypeKey, ...]:
        return (*self.node_types, *self.edge_types)

    def get_keys(self, per: FieldScope) -> tuple[TypeKey, ...]:
        return self.node_types if per == "node" else self.edge_types


def build_mask_specs(types: GraphTypes, allows_empty_types: bool) -> dict[str, InputSpec]:
    """Build the specs of the two masks. Their first example row lifts an untyped graph."""
    node_rows, edge_rows = np.eye(len(types.node_types)), 1 - np.eye(len(types.edge_types))
    masks: list[tuple[str, FieldScope, Array]] = [
        (NODE_TYPE_MASK, "node", node_rows),
        (EDGE_TYPE_MASK, "edge", edge_rows),
    ]
    return {
        name: InputSpec(
            per,
            (len(rows),),
            examples=np.vstack([np.ones(len(rows)), *(rows if allows_empty_types else ())]),
            special_role="type",
        )
        for name, per, rows in masks
    }


def _split_label(value: Hashable) -> tuple[str | None, Hashable]:
    """Split a label of a `HeteroData` into its type name and its features; either may be None."""
    if isinstance(value, tuple) and len(value) == 2 and isinstance(value[0], str):
        return value[0], value[1]
    return (value if isinstance(value, str) else None), None


def has_typed_labels(graphs: Graph, types: GraphTypes) -> bool:
    """Return whether `graphs` come from `HeteroData`, or are labelled with the node `types`."""
    if not (labels := graphs.node_labels):
        return False
    names = {_split_label(value)[0] for value in labels.values}
    return None not in names and (labels.names == ("x",) or names <= set(types.node_types))


def _assign_types(graphs: Graph, types: GraphTypes) -> dict[FieldScope, Labels]:
    """Return the type of each node and arc of typed `graphs`, as labels.

    An unlabelled arc gets the one relation of `types` that fits its endpoints.
    """

    def extract_names(labels: Labels) -> Labels:
        names = Labels.from_values([_split_label(value)[0] for value in labels.values])
        return names.take(labels.codes).drop_unused_values()

    def resolve_relation(key: Hashable) -> Hashable:
        assert isinstance(key, tuple)
        matches = [other for other in types.edge_types if other[::2] == key[::2]]
        if key[1] is None and len(matches) != 1:
            raise InputError(
                f"the edges from {key[0]!r} to {key[2]!r} nodes need their relation as a label"
            )
        return matches[0] if key[1] is None else key

    assert graphs.node_labels
    nodes = extract_names(graphs.node_labels)
    relations = extract_names(graphs.edge_labels or Labels.unlabeled(len(graphs.sources)))
    arcs = Labels.zip_columns([nodes.take(graphs.sources), relations, nodes.take(graphs.targets)])
    edge_types = tuple(resolve_relation(key) for key in arcs.values if key)
    return {"node": nodes, "edge": Labels(arcs.codes, edge_types)}


def infer_graph_types(graphs: Graph) -> GraphTypes | None:
    """Return the sorted types that occur in `graphs`, or None if they are not from `HeteroData`."""
    if not (graphs.edge_labels and has_typed_labels(graphs, GraphTypes())):
        return None
    assigned: dict[FieldScope, Any] = _assign_types(graphs, GraphTypes())
    return GraphTypes.from_keys(
        [*sorted(assigned["node"].values), *sorted(assigned["edge"].values)]
    )


def _select_features(labels: Labels, key: TypeKey) -> Labels | None:
    """Return the features in the typed `labels` of the type `key`, or None if it has none.

    The items of other types get the first of those features.
    """
    name, attribute = (key, "x") if isinstance(key, str) else (key[1], "edge_attr")
    features = [row if other == name else None for other, row in map(_split_label, labels.values)]
    first = next((row for row in features if row is not None), None)
    if first is None:
        return None
    distinct = Labels.from_values([first if row is None else row for row in features])
    return Labels(distinct.codes[labels.codes], distinct.values, (attribute,))


def _encode_features(labels: Labels | None) -> FeatureTable:
    return encode_labels(labels, is_user_model=True, max_width=MAX_EDGE_ONE_HOT)


def select_feature_table(features: FeatureTable, key: TypeKey) -> FeatureTable:
    """Return the table of the type `key`, from the table of all the labels of typed graphs."""
    return _encode_features(_select_features(Labels(np.empty(0, int), features.values), key))


def build_typed_columns(
    graphs: Graph,
    specs: Mapping[str, InputSpec],
    types: GraphTypes,
    node_features: FeatureTable,
    edge_features: FeatureTable,
) -> dict[str, InputColumn]:
    """Build the type masks, and the inputs of each type as `build_input_columns` does."""
    shared_specs = {name: spec for name, spec in specs.items() if "." not in name}
    columns = build_input_columns(graphs, shared_specs, node_features, edge_features)
    is_typed = has_typed_labels(graphs, types)
    relations = {_split_label(value)[0] for value in getattr(graphs.edge_labels, "values", ())}
    if not is_typed and relations & {relation for _, relation, _ in types.edge_types}:
        raise InputError(
            "the edges are labelled with the model's relations, but the node labels do not hold "
            f"its node types {list(types.node_types)}; keep those labels, and add no encoding"
        )
    if is_typed and NODE_TYPE_MASK not in graphs.fields:
        columns |= _build_mask_columns(graphs, types, LINK_INPUT in specs)
    for key in types.keys:
        names = {
            attribute: name
            for name in specs
            if name == format_typed_name(attribute := name.partition(".")[0], key)
        }
        fields = {
            base: graphs.fields[name] for base, name in names.items() if name in graphs.fields
        }
        view, tables = (
            replace(graphs, fields={**graphs.fields, **fields}),
            [node_features, edge_features],
        )
        if is_typed and names:
            is_node_type = isinstance(key, str)
            labels = graphs.node_labels if is_node_type else graphs.edge_labels
            if labels and not isinstance(key, str):
                # Edge types with different features may share the name of their relation.
                is_member = columns[EDGE_TYPE_MASK].table[:, types.edge_types.index(key)] == 1
                codes = np.where(is_member[columns[EDGE_TYPE_MASK].codes], labels.codes + 1, 0)
                labels = Labels(codes, (None, *labels.values)).drop_unused_values()
            labels = labels and _select_features(labels, key)
            view = replace(
                view,
                node_labels=labels if is_node_type else None,
                edge_labels=None if is_node_type else labels,
            )
            tables = [_encode_features(labels)] * 2
        type_specs = {attribute: specs[name] for attribute, name in names.items()}
        for attribute, column in build_input_columns(view, type_specs, *tables).items():
            columns[names[attribute]] = column
    return columns


def _build_mask_columns(
    graphs: Graph, types: GraphTypes, marks_links: bool
) -> dict[str, InputColumn]:
    """Build the one-hot masks of typed `graphs`, and a default link whose endpoints fit."""
    columns = {}
    for name, (per, labels) in zip(
        (NODE_TYPE_MASK, EDGE_TYPE_MASK), _assign_types(graphs, types).items(), strict=True
    ):
        keys = types.get_keys(per)
        for unknown in set(labels.values) - set(keys):
            raise InputError(f"the graphs have the {per} type {unknown!r}; the model has {keys}")
        indices = np.array([keys.index(key) for key in labels.values], int)
        columns[name] = InputColumn(per, np.eye(len(keys)), indices[labels.codes])
    if marks_links and types.link_type:
        marks = np.zeros((graphs.num_nodes, 2))
        for end, node_type in enumerate(types.link_type[::2]):
            nodes = np.flatnonzero(
                columns[NODE_TYPE_MASK].codes == types.node_types.index(node_type)
            )
            first_indices = np.unique(offsets_to_index(graphs.offsets)[nodes], return_index=True)[1]
            if len(first_indices) < len(graphs):
                raise InputError(f"a graph has no {node_type!r} node for a {types.link_type} link")
            marks[nodes[first_indices], end] = 1
        columns[LINK_INPUT] = InputColumn("node", marks, np.arange(len(marks)))
    return columns

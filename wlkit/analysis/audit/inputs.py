"""Move features between a graph's labels, which tests read, and its fields, which they ignore."""

from collections.abc import Collection, Iterable
from dataclasses import replace

import numpy as np

from wlkit.data.datasets import Dataset
from wlkit.graphs import Graph, Items, Labels
from wlkit.graphs.fields import Field, Fields, FieldScope
from wlkit.runtime.kernels import Array
from wlkit.wl.hashing import combine_keys

_LABEL_ATTRIBUTES: dict[FieldScope, str] = {"node": "node_labels", "edge": "edge_labels"}
_LOADER_INDEX_FIELDS = ("n_id", "e_id", "batch")  # added by PyG's loaders; these are not features


def find_unused_fields(data: Dataset, features: str) -> Fields:
    """Return the data set's node and edge features, except the labels that `features` selects."""
    graphs = data.graphs
    fields = {
        name: field
        for name, field in graphs.fields.items()
        if field.per != "graph" and name not in _LOADER_INDEX_FIELDS
    }
    uses_attributes = features == "attributes" and data.attribute_reader
    if graphs.node_labels and (uses_attributes or features in ("constant", "degree")):
        fields["node labels"] = Field("node", graphs.node_labels.codes)
    if data.attribute_reader and not uses_attributes:
        fields["attributes"] = Field("node", data.attribute_reader())
    return fields


def move_labels_to_fields(graphs: Graph, names: Collection[str]) -> Graph:
    """Return `graphs` with the label columns in `names` moved to the fields.

    The names "node labels" and "edge labels" select all the columns of that kind.
    """
    fields = dict(graphs.fields)
    for scope, attribute in _LABEL_ATTRIBUTES.items():
        labels: Labels | None = getattr(graphs, attribute)
        if labels and f"{scope} labels" in names:
            fields[f"{scope} labels"] = Field(scope, labels.codes)
            graphs = replace(graphs, **{attribute: None})  # type: ignore[arg-type]
            continue
        if labels is None or not set(names) & set(labels.column_names):
            continue
        rows = (
            np.arange(len(labels.values))[:, None]
            if labels.numeric_rows is None
            else labels.numeric_rows
        )
        is_moved = np.isin(labels.column_names, list(names))
        for column in np.flatnonzero(is_moved):
            fields[labels.column_names[column]] = Field(scope, rows[labels.codes, column])
        remaining_labels = _encode_labels(_hash_rows(rows[:, ~is_moved])[labels.codes])
        graphs = replace(graphs, **{attribute: remaining_labels})  # type: ignore[arg-type]
    return replace(graphs, fields=fields)


def add_fields_to_labels(graphs: Graph, names: Iterable[str]) -> Graph:
    """Return `graphs` with the fields in `names` merged into the node and edge labels."""
    fields = [graphs.fields[name] for name in names]
    for scope, attribute in _LABEL_ATTRIBUTES.items():
        if hashes := [_hash_rows(field.values) for field in fields if field.per == scope]:
            if labels := getattr(graphs, attribute):
                hashes.append(labels.codes)
            graphs = replace(graphs, **{attribute: _encode_labels(combine_keys(*hashes))})  # type: ignore[arg-type]
    return graphs


def add_fields_to_items(items: Items, names: Iterable[str]) -> Items:
    """Return `items` with the fields in `names` merged into the labels of their graphs."""
    return Items(add_fields_to_labels(items.graphs, names), items.nodes)


def _hash_rows(values: Array) -> Array:
    """Return a 64-bit hash of each row, shape [row_count]. Equal rows get equal hashes."""
    if values.dtype.kind == "f":
        values = (values.astype(np.float64) + 0.0).view(np.uint64)  # the sum turns -0.0 into 0.0
    elif values.dtype.kind not in "biu":
        values = Labels.from_values(values.tolist()).codes
    return combine_keys(values.reshape(len(values), values[:1].size))


def _encode_labels(hashes: Array) -> Labels:
    """Return labels with one consecutive code for each distinct hash."""
    distinct, codes = np.unique(hashes, return_inverse=True)
    return Labels(codes.astype(np.int32), tuple(range(len(distinct))) or (None,))

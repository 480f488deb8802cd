"""Conversion of PyG data objects, and of arrays in PyG's layout, to edge lists."""

import re
from dataclasses import replace
from typing import Any

import numpy as np

from wlkit.errors import InputError
from wlkit.graphs.columns import concat_columns
from wlkit.graphs.edges import Edges
from wlkit.graphs.fields import Field, Fields, FieldScope
from wlkit.graphs.labels import Labels
from wlkit.graphs.ragged import offsets_to_index, sizes_to_offsets
from wlkit.runtime.kernels import Array

MASK_PATTERN = re.compile(r"(train|val|valid|validation|test)_masks?")

type EdgeType = tuple[str, str, str]  # the source type, the relation and the target type
type TypeKey = str | EdgeType


def format_typed_name(attribute: str, key: TypeKey) -> str:
    """Name the `attribute` of one type, as in "x.user" or "edge_attr.user__rates__item"."""
    return f"{attribute}.{key if isinstance(key, str) else '__'.join(key)}"


def flatten_arrays(data: Any) -> dict[str, Array]:
    """Return the tensors of a `Data` or `HeteroData` as arrays, under the names of an .npz file."""
    if not hasattr(data, "node_items"):
        return {name: _to_numpy(value) for name, value in data.items() if hasattr(value, "detach")}
    arrays = {
        format_typed_name(name, key): array
        for key, store in (*data.node_items(), *data.edge_items())
        for name, array in flatten_arrays(store).items()
    }
    return arrays | {
        format_typed_name("num_nodes", key): np.array(store.num_nodes or 0)
        for key, store in data.node_items()
    }


def _to_numpy(tensor: Any) -> Array:
    return np.asarray(tensor.detach().cpu().to_dense().numpy())


def arrays_to_edges(sizes: Array, arrays: dict[str, Array], target: str = "y") -> Edges:
    """Convert arrays in PyG's layout to an edge list, with `x` and `edge_attr` as the labels.

    `sizes` holds each graph's node count. `edge_index` and `target` are removed from `arrays`.
    """
    node_count = int(sizes.sum())
    pairs = _edge_index_to_pairs(arrays.pop("edge_index", None), node_count, node_count)
    if (
        len(sizes) > 1
        and np.diff(offsets_to_index(sizes_to_offsets(sizes))[pairs].astype(np.int64)).any()
    ):
        raise InputError("edge_index connects nodes of two different graphs in the batch")
    targets = arrays.pop(target, None)
    fields = _infer_fields(arrays, {"node": node_count, "edge": len(pairs), "graph": len(sizes)})
    node_columns = {name: field.values for name, field in fields.items() if field.per == "node"}
    graph_columns = {name: field.values for name, field in fields.items() if field.per == "graph"}
    if "pos" in arrays and arrays["pos"].ndim == 2 and "pos" not in node_columns:
        raise InputError(f"pos has {len(arrays['pos']):,} rows for {node_count:,} nodes")
    has_elements = {"z", "pos"} <= node_columns.keys()
    # The target's shape may fit both scopes. `GraphSource.from_edge_lists` decides between them
    # once it has all the graphs.
    if targets is not None:
        if targets.shape[:1] == (node_count,):
            node_columns[target] = _reshape_to_rows(targets, node_count)
        is_flat = targets.ndim < 2 and targets.size % max(len(sizes), 1) == 0
        if is_flat or targets.shape[:1] == (len(sizes),):
            graph_columns[target] = _reshape_to_rows(targets, len(sizes))
    mask_names = set(filter(MASK_PATTERN.fullmatch, fields))
    # An "index" array holds node indices, which would be wrong after slicing or permutation.
    field_names = [
        name
        for name in fields
        if name not in ("x", "edge_attr", *mask_names) and "index" not in name
    ]
    return Edges(
        sizes,
        pairs,
        "arcs",
        node_columns=node_columns,
        edge_columns={name: field.values for name, field in fields.items() if field.per == "edge"},
        node_label_column="x" if "x" in fields else "z" if has_elements else None,
        edge_label_column="edge_attr" if "edge_attr" in fields else None,
        ignored_columns=frozenset({target, *mask_names}),
        fields={name: fields[name] for name in field_names},
        graph_columns=graph_columns,
        target=target if target in node_columns or target in graph_columns else None,
    )


def _edge_index_to_pairs(edge_index: Array | None, source_count: int, target_count: int) -> Array:
    """Validate `edge_index`, shape [2, edges], and return it as int64 of shape [edges, 2]."""
    if edge_index is None or not edge_index.size:
        return np.empty((0, 2), np.int64)
    if edge_index.ndim != 2 or len(edge_index) != 2 or edge_index.dtype.kind not in "iu":
        raise InputError(f"edge_index must be integers of shape (2, edges); got {edge_index.shape}")
    for endpoints, node_count in zip(edge_index, (source_count, target_count), strict=True):
        if not 0 <= endpoints.min() <= endpoints.max() < node_count:
            raise InputError(f"edge_index contains a node index outside 0..{node_count - 1}")
    return edge_index.T.astype(np.int64)


def _reshape_to_rows(values: Array, row_count: int) -> Array:
    """Reshape `values` to [row_count, columns], or to [row_count] if there is one column."""
    rows = values.reshape(row_count, values.size // max(row_count, 1))
    return rows[:, 0] if rows.shape[1] == 1 else rows


def _infer_fields(arrays: dict[str, Array], row_counts: dict[FieldScope, int]) -> Fields:
    """Infer each array's scope from its name, or else its length. Drop arrays that fit none."""
    fields = {}
    for name, values in arrays.items():
        scopes = [per for per, count in row_counts.items() if values.shape[:1] == (count,)]
        if name == "x":
            fields[name] = Field("node", values)
        elif name == "edge_attr" or (name.startswith("edge_") and "edge" in scopes):
            fields[name] = Field("edge", values)
        elif scopes and not name.startswith("edge_"):
            fields[name] = Field(scopes[0], values)
    return fields


def _extract_arrays(store: Any) -> dict[str, Array]:
    """Return the tensors and the target `y` of a PyG storage object as NumPy arrays."""
    if "edge_index" not in store and ("adj_t" in store or "adj" in store):
        raise InputError(
            "this PyG graph stores its edges in adj or adj_t; wlkit requires edge_index"
        )
    return {
        name: _to_numpy(value) if hasattr(value, "detach") else np.array(value)
        for name, value in store.items()
        if name == "y" or (hasattr(value, "detach") and name not in ("batch", "ptr"))
    }


def reject_hypergraph(data: Any) -> None:
    """Raise `InputError` if the `edge_index` of `data` is the incidence list of a hypergraph."""
    if any(cls.__name__ == "HyperGraphData" for cls in type(data).__mro__):
        raise InputError("hypergraphs are not supported; got a HyperGraphData")


def data_to_edges(data: Any) -> Edges:
    """Convert a PyG `Data` or `Batch` to an edge list."""
    reject_hypergraph(data)
    sizes = np.diff(data.ptr.cpu().numpy()) if "ptr" in data else np.array([data.num_nodes or 0])
    ids = next((data[name] for name in ("smiles", "name") if name in data), None)
    ids = ids if isinstance(ids, list) else [ids]
    has_ids = len(ids) == len(sizes) and all(isinstance(name, str) for name in ids)
    edges = arrays_to_edges(sizes, _extract_arrays(data))
    if has_ids and "smiles" in data:
        edges = replace(edges, graph_columns={**edges.graph_columns, "smiles": ids})
    return replace(edges, ids=ids if has_ids else None)


def hetero_data_to_edges(data: Any) -> Edges:
    """Convert a PyG `HeteroData` to the edge list of one labelled graph.

    A node's label is its type and its `x`. An edge's label is its relation and its `edge_attr`.
    """
    if hasattr(data, "to_data_list"):
        raise InputError("pass HeteroData graphs as a list or a data set, not as a batch")
    node_counts = {node_type: store.num_nodes for node_type, store in data.node_items()}
    node_arrays = [_extract_arrays(store) for store in data.node_stores]
    edge_arrays = [_extract_arrays(store) for store in data.edge_stores]
    for node_type in [
        *node_counts,
        *(node_type for edge_type in data.edge_types for node_type in edge_type[::2]),
    ]:
        if node_counts.get(node_type) is None:
            raise InputError(f"the node type {node_type!r} needs x or num_nodes")
    starts = dict(zip(node_counts, sizes_to_offsets(list(node_counts.values())), strict=False))
    pairs = [
        _edge_index_to_pairs(arrays.get("edge_index"), node_counts[source], node_counts[target])
        + np.array([starts[source], starts[target]])
        for (source, _, target), arrays in zip(data.edge_types, edge_arrays, strict=True)
    ]
    sizes = list(node_counts.values())
    masks = {
        name: array
        for arrays in node_arrays
        for name, array in arrays.items()
        if MASK_PATTERN.fullmatch(name)
    }
    columns_per_type = [
        {name: np.zeros((size, *mask.shape[1:]), bool) for name, mask in masks.items()}
        | {
            name: _reshape_to_rows(array, size)
            for name, array in arrays.items()
            if name in ("y", *masks)
        }
        for size, arrays in zip(sizes, node_arrays, strict=True)
    ]
    node_columns = dict(concat_columns(columns_per_type, sizes))
    graph_arrays = _extract_arrays(data.stores[0])
    graph_columns = {
        name: _reshape_to_rows(graph_arrays[name], 1) for name in graph_arrays.keys() & {"y"}
    }
    relations = [relation for _, relation, _ in data.edge_types]
    return Edges(
        [sum(sizes)],
        np.concatenate([np.empty((0, 2), np.int64), *pairs]),
        "arcs",
        node_columns=node_columns
        | _build_typed_columns(list(node_counts), sizes, node_arrays, "x"),
        edge_columns=_build_typed_columns(
            relations, list(map(len, pairs)), edge_arrays, "edge_attr"
        ),
        node_label_column="x",
        edge_label_column="edge_attr" if relations else None,
        ignored_columns=frozenset({"type", "y", *masks}),
        names=[
            f"{node_type} {i}" for node_type, count in node_counts.items() for i in range(count)
        ],
        fields=_build_typed_fields("node", list(node_counts), sizes, node_arrays)
        | _build_typed_fields("edge", data.edge_types, list(map(len, pairs)), edge_arrays),
        graph_columns=graph_columns,
        target="y" if "y" in node_columns or graph_columns else None,
    )


def _build_typed_fields(
    per: FieldScope, keys: list[TypeKey], row_counts: list[int], stores: list[dict[str, Array]]
) -> dict[str, Field]:
    """Build a field for each array that is no label or target. Other types repeat its first row."""
    fields = {}
    offsets = sizes_to_offsets(row_counts)
    for key, start, row_count, arrays in zip(keys, offsets, row_counts, stores, strict=False):
        for name, values in arrays.items():
            is_reserved = name in ("x", "y", "edge_attr", "edge_label") or "index" in name
            if (
                row_count
                and values.shape[:1] == (row_count,)
                and not (is_reserved or MASK_PATTERN.fullmatch(name))
            ):
                padded = np.repeat(values[:1], offsets[-1], axis=0)
                padded[start : start + row_count] = values
                fields[format_typed_name(name, key)] = Field(per, padded)
    return fields


def _build_typed_columns(
    type_names: list[str], row_counts: list[int], stores: list[dict[str, Array]], name: str
) -> dict[str, Any]:
    """Build the column `type`, and the column `name` with each value paired with its type."""
    type_labels = [
        Labels(np.zeros(n, np.int32), (type_name,))
        for type_name, n in zip(type_names, row_counts, strict=True)
    ]
    typed_labels = [
        Labels.zip_columns([type_label, Labels.from_values(arrays[name])])
        if name in arrays
        else type_label
        for type_label, arrays in zip(type_labels, stores, strict=True)
    ]
    return (
        {"type": Labels.concat(type_labels), name: Labels.concat(typed_labels)}
        if type_names
        else {}
    )

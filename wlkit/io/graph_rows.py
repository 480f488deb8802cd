"""Convert tables with one graph per row, as Hugging Face stores them in JSON Lines and Parquet."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from wlkit.errors import InputError
from wlkit.graphs import headers
from wlkit.graphs.edges import Edges
from wlkit.graphs.graph import validate_node_count
from wlkit.graphs.pyg import arrays_to_edges
from wlkit.graphs.ragged import sizes_to_offsets
from wlkit.runtime.kernels import Array

_PYG_NAMES = {name: name for name in ("edge_index", "num_nodes", "x", "edge_attr", "y", "pos")} | {
    "node_feat": "x",
    "edge_feat": "edge_attr",
}


def is_graph_row(row: object) -> bool:
    """Return whether `row` is a mapping with a list under `edge_index`."""
    return isinstance(row, Mapping) and any(
        _normalize_name(name) == "edge_index" and isinstance(value, list)
        for name, value in row.items()
    )


def graph_rows_to_edges(rows: Iterable[Any], describe_row: Callable[[int], str]) -> Edges:
    """Convert rows of PyG's attributes to one edge list. `describe_row` formats a row's index.

    A list with one entry per node, or per edge, in every row is an attribute of those. Any other
    column is an attribute of the graphs.
    """
    graphs: list[dict[str, Any]] = []
    for index, row in enumerate(rows):
        try:
            graphs.append(_parse_row(row))
        except InputError as error:
            raise InputError(f"{describe_row(index)}: {error}") from None
    sizes = [graph.pop("num_nodes") for graph in graphs]
    validate_node_count(sum(sizes))
    edge_indices = [graph.pop("edge_index") for graph in graphs]
    edge_counts = [edge_index.shape[1] for edge_index in edge_indices]
    offsets = np.repeat(sizes_to_offsets(sizes)[:-1], edge_counts)
    arrays = {"edge_index": np.concatenate(edge_indices, axis=1) + offsets}
    graph_columns = {}
    for name in dict.fromkeys(name for graph in graphs for name in graph):
        values = [graph.get(name) for graph in graphs]
        per, counts = ("edge", edge_counts) if name.startswith("edge_") else ("node", sizes)
        mismatch = _find_mismatch(values, counts)
        if mismatch is None and any(counts) and not _is_graph_target(name, sizes):
            arrays[name] = np.concatenate([x for x, n in zip(values, counts, strict=True) if n])
        elif mismatch is not None and name in ("x", "edge_attr", "pos"):
            raise InputError(
                f"{describe_row(mismatch)}: {name} must have {counts[mismatch]:,} entries, one for "
                f"each {per}, of the same shape and type as in the other rows"
            )
        elif any(counts) or per == "node":
            graph_columns[name] = list(map(_flatten_value, values))
    edges = arrays_to_edges(np.array(sizes), arrays)
    id_columns = headers.match_columns(headers.MOLECULE_ID, list(graph_columns))
    return replace(
        edges,
        graph_columns={**edges.graph_columns, **graph_columns},
        target="y" if "y" in graph_columns else edges.target,
        ids=graph_columns[id_columns[0]] if id_columns else None,
    )


def _normalize_name(name: str) -> str:
    return _PYG_NAMES.get(name.strip().lower(), name)


def _parse_row(row: Any) -> dict[str, Any]:
    """Return a row's non-null values, with lists as arrays. Validate its edges and node count."""
    if not is_graph_row(row):
        raise InputError("expected an object with a list edge_index")
    graph = {
        _normalize_name(name): _convert_list(value) if isinstance(value, list) else value
        for name, value in row.items()
        if value is not None
    }
    if len(graph) < sum(value is not None for value in row.values()):
        raise InputError(f"two of the keys {', '.join(row)} name the same attribute")
    edge_index = graph["edge_index"]
    if isinstance(edge_index, np.ndarray) and not edge_index.size:
        edge_index = np.empty((2, 0), np.int64)
    if not (
        isinstance(edge_index, np.ndarray)
        and edge_index.shape[:-1] == (2,)
        and edge_index.dtype.kind in "if"
        and (edge_index == np.rint(edge_index)).all()
        and np.isfinite(edge_index).all()
    ):
        raise InputError("edge_index must be two lists of integers, the sources and the targets")
    has_features = isinstance(graph.get("x"), np.ndarray)
    inferred_count = len(graph["x"]) if has_features else int(edge_index.max(initial=-1)) + 1
    node_count = _flatten_value(graph.get("num_nodes", inferred_count))
    if not isinstance(node_count, int | float) or node_count < 0 or node_count % 1:
        raise InputError(f"num_nodes must be a non-negative integer; got {node_count!r}")
    if edge_index.size and not 0 <= edge_index.min() <= edge_index.max() < node_count:
        raise InputError(f"edge_index contains a node index outside 0..{node_count - 1}")
    validate_node_count(int(node_count))
    return graph | {"edge_index": edge_index.astype(np.int64), "num_nodes": int(node_count)}


def _convert_list(values: list[Any]) -> Array | list[Any]:
    """Convert nested lists to an array, with NaN for null. Return irregular ones unchanged."""
    try:
        array = np.array(values)
        if array.dtype.kind in "UO":
            types = set(map(type, np.array(values, object).flat))
            if types != {str}:
                return values if str in types else array.astype(float)
    except (TypeError, ValueError, OverflowError):
        return values
    return array


def _find_mismatch(values: list[Any], counts: list[int]) -> int | None:
    """Return the first index whose value is not an array of its count of rows, like the others."""
    row_types = set()
    for index, (value, count) in enumerate(zip(values, counts, strict=True)):
        if value is None and not count:
            continue
        if not isinstance(value, np.ndarray) or len(value) != count:
            return index
        if count:
            row_types.add((value.shape[1:], value.dtype.kind == "U"))
        if len(row_types) > 1:
            return index
    return None


def _is_graph_target(name: str, sizes: list[int]) -> bool:
    """Return whether `name` is the target and every graph has one node, so both scopes fit."""
    return name == "y" and max(sizes) == 1


def _flatten_value(value: Any) -> Any:
    """Return an array's only entry, or else its entries as a list. Return other values as is."""
    if not isinstance(value, np.ndarray):
        return value
    return value.item() if value.size == 1 else value.ravel().tolist() or None

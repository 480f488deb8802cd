"""Node coordinates: their validation, their rounding error, and the radius graph."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from numbers import Real
from typing import Any

import numpy as np

from wlkit.errors import InputError, format_option
from wlkit.graphs.fields import Field, Fields
from wlkit.graphs.graph import Graph
from wlkit.graphs.ragged import offsets_to_index
from wlkit.runtime.kernels import Array
from wlkit.runtime.memory import require_memory

_FLOAT32_EPSILON = 2.0**-23
_FLOAT64_EPSILON = 2.0**-44  # allows for a few hundred float64 operations on each coordinate
_SHORT_MANTISSA = 2**12  # values with so few significant bits, such as integers, are exact


def get_dimension(graphs: Graph) -> int:
    """Return 2 or 3 if the node field `pos` holds coordinates of that dimension, or else 0."""
    per, values = graphs.fields.get("pos", ("graph", np.empty(0)))
    is_matrix = per == "node" and values.ndim == 2 and values.dtype.kind in "iuf"
    return values.shape[1] if is_matrix and values.shape[1] in (2, 3) else 0


def has_positions(graphs: Graph) -> bool:
    return get_dimension(graphs) > 0


def get_positions(graphs: Graph) -> Array:
    """Return the coordinates as float64, shape [nodes, 3]. Planar ones get a third value of 0."""
    positions = np.zeros((graphs.num_nodes, 3))
    positions[:, : get_dimension(graphs)] = graphs.fields["pos"].values
    return positions


def replace_positions(graphs: Graph, positions: Array) -> Graph:
    return replace(graphs, fields={**graphs.fields, "pos": Field("node", positions)})


def require_positions(graphs: Graph, user: str) -> None:
    """Raise `InputError` unless `graphs` has coordinates. `user` names what needs them."""
    if not has_positions(graphs):
        raise InputError(
            f"{user} needs coordinates for every node: pos of shape [nodes, 2] or [nodes, 3] in a "
            "PyG graph or an .npz file, or an .sdf or .xyz file"
        )


def read_position_attribute(nodes: Mapping[Any, Any], attribute: str | None) -> Fields:
    """Return the field `pos` from each node's `attribute`, or no field if that is None."""
    if attribute is None:
        return {}
    rows = [attributes.get(str(attribute)) for attributes in nodes.values()]
    for node, row in zip(nodes, rows, strict=True):
        is_point = isinstance(row, Collection) and all(isinstance(x, Real) for x in row)
        if not is_point or len(row) not in (2, 3) or len(row) != len(rows[0]):
            raise InputError(
                f"{attribute} must be 2 coordinates for every node, or 3; node {node} has {row!r}"
            )
    return {"pos": Field("node", np.array(rows or np.empty((0, 3)), float))}


def prepare_positions(graphs: Graph, resolution: float, cutoff: float | None) -> Graph:
    """Validate the coordinates of newly read `graphs`, and apply `cutoff` if it is given."""
    if has_positions(graphs):
        _validate_positions(graphs)
        graphs = replace(graphs.mark_attributes_used(["pos"]), position_resolution=resolution)
    return graphs if cutoff is None else build_radius_graph(graphs, cutoff)


def _validate_positions(graphs: Graph) -> None:
    """Raise `InputError` if a coordinate is NaN or infinite."""
    positions = graphs.fields["pos"].values
    for node in np.flatnonzero(~np.isfinite(positions).all(1))[:1].tolist():
        index = np.searchsorted(graphs.offsets, node, "right") - 1
        suffix = f" of graph {index}" if len(graphs) > 1 else ""
        raise InputError(
            f"coordinates must be finite; pos of node {graphs.get_node_name(node)}{suffix} "
            f"is {positions[node].tolist()}"
        )


def require_same_dimension(collections: Sequence[Graph], names: Sequence[str] = ()) -> None:
    """Raise `InputError` unless all `collections` have coordinates of one dimension, or none do."""
    dimensions = [get_dimension(graphs) for graphs in collections]
    for index, dimension in enumerate(dimensions):
        if dimension != dimensions[0]:
            names = names or [f"graph {i}" for i in np.cumsum([0, *map(len, collections)])]
            first, other = (f"{d}-dimensional" if d else "no" for d in (dimensions[0], dimension))
            raise InputError(
                f"{names[0]} has {first} coordinates (pos), but {names[index]} has {other} "
                "coordinates; all graphs need the same dimension"
            )


def center_positions(graphs: Graph) -> Array:
    """Return the coordinates relative to each graph's centroid, shape [nodes, 3]."""
    positions, graph_index = get_positions(graphs), offsets_to_index(graphs.offsets)
    sums = np.stack([np.bincount(graph_index, axis, len(graphs)) for axis in positions.T], axis=1)
    return np.asarray(positions - (sums / np.maximum(graphs.sizes, 1)[:, None])[graph_index])


def compute_graph_maxima(graphs: Graph, node_values: Array) -> Array:
    """Return the maximum of the non-negative `node_values` in each graph, shape [graphs]."""
    maxima = np.zeros(len(graphs))
    np.maximum.at(maxima, offsets_to_index(graphs.offsets), node_values.astype(float))
    return maxima


def compute_tolerances(graphs: Graph) -> Array:
    """Bound the rounding error of a distance within each graph, shape [graphs].

    The precision is inferred from the values, since float32 coordinates are often cast to float64.
    """
    positions = get_positions(graphs)
    mantissas = np.frexp(positions)[0]

    def fits_mantissa(scale: int) -> Array:
        return compute_graph_maxima(graphs, (mantissas * scale % 1).any(1)) == 0

    is_float32 = fits_mantissa(2**24) & ~fits_mantissa(_SHORT_MANTISSA)
    magnitudes, radii = (
        compute_graph_maxima(graphs, np.linalg.norm(points, axis=1))
        for points in (positions, center_positions(graphs))
    )
    # Rounding errors grow with the magnitude; those of an inexact rotation, with the radius.
    errors = np.where(is_float32, _FLOAT32_EPSILON, _FLOAT64_EPSILON) * (3 * magnitudes + 8 * radii)
    return np.asarray(errors + 3**0.5 * graphs.position_resolution)


def build_radius_graph(graphs: Graph, cutoff: float) -> Graph:
    """Replace the edges by one for each two nodes of a graph that lie within `cutoff`.

    A distance that equals `cutoff` up to rounding counts as within it.
    """
    from scipy.spatial import KDTree

    option_name = format_option("cutoff")
    if not isinstance(cutoff, Real) or not cutoff > 0:
        raise InputError(f"{option_name} must be a positive number; got {cutoff!r}")
    require_positions(graphs, option_name)
    positions, radii = get_positions(graphs), cutoff + compute_tolerances(graphs)
    edges = [np.empty((0, 2), np.int64)]
    for start, stop, radius in zip(graphs.offsets, graphs.offsets[1:], radii, strict=False):
        tree = KDTree(positions[start:stop])
        if stop - start > 1000:
            require_memory(32 * int(tree.count_neighbors(tree, radius)), f"{option_name} {cutoff}")
        edges.append(tree.query_pairs(radius, output_type="ndarray") + start)
    joined = Graph.from_edges(graphs.sizes, np.concatenate(edges))
    notes = [f"{option_name} replaced the edges of the source"] if len(graphs.sources) else []
    return replace(
        graphs,
        indptr=joined.indptr,
        sources=joined.sources,
        directed=False,
        edge_labels=None,
        remarks=(*graphs.remarks, *notes),
        fields={name: field for name, field in graphs.fields.items() if field.per != "edge"},
    )

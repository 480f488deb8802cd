"""Conversion from the graph types of other libraries to `Graph`."""

import sys
from collections.abc import Callable, Iterable, Iterator
from itertools import chain, groupby
from typing import Any

import numpy as np

from wlkit.docstrings import with_shared_docs
from wlkit.errors import InputError
from wlkit.graphs.columns import rows_to_columns
from wlkit.graphs.edges import Edges, ReadOptions
from wlkit.graphs.fields import take_fields
from wlkit.graphs.graph import Graph, concat_graphs
from wlkit.graphs.molecules import molecules_to_edges_strict
from wlkit.graphs.positions import read_position_attribute, require_same_dimension
from wlkit.graphs.pyg import data_to_edges, hetero_data_to_edges

type GraphLike = Any  # any type that `as_graph` accepts
type Graphs = GraphLike | Iterable[GraphLike]


@with_shared_docs
def as_graph(
    graph: GraphLike,
    *,
    node_attr: str | None = None,
    edge_attr: str | None = None,
    directed: bool | None = None,
    node_labels: bool = True,
    edge_labels: bool = True,
    molecule_features: str | None = None,
    cutoff: float | None = None,
) -> Graph:
    """Convert one graph to a `Graph`.

    Parameters
    ----------
    graph : graph
        A `Graph`, a NetworkX or igraph graph, a PyG `Data`, `HeteroData` or `Batch`, an RDKit
        molecule, a DataFrame of edges, or a NumPy or SciPy adjacency matrix.
    {shared}

    Returns
    -------
    Graph

    Examples
    --------
    >>> import networkx as nx
    >>> as_graph(nx.cycle_graph(4))
    Graph(4 nodes, 4 edges)
    """
    read_options = ReadOptions.from_arguments(locals())
    return _build_graph(_to_edge_list(graph, read_options), read_options)


@with_shared_docs
def as_graphs(
    graphs: Graphs,
    *,
    node_attr: str | None = None,
    edge_attr: str | None = None,
    directed: bool | None = None,
    node_labels: bool = True,
    edge_labels: bool = True,
    smiles: str | None = None,
    molecule_features: str | None = None,
    nodes: Any = None,
    graph_column: str | None = None,
    cutoff: float | None = None,
) -> Graph:
    """Convert one or more graphs to a single `Graph` collection.

    Parameters
    ----------
    graphs : graph or iterable of graphs
        Any type that `as_graph` accepts, a list of such graphs, a PyG data set, or a DataFrame
        of molecules.
    nodes : DataFrame, optional
        The node table that accompanies a DataFrame of edges.
    {shared}

    Returns
    -------
    Graph
        A sequence of the graphs.

    Examples
    --------
    >>> import networkx as nx
    >>> as_graphs([nx.cycle_graph(4), nx.path_graph(2)])
    Graph(2 graphs, 6 nodes, 5 edges)
    """
    read_options = ReadOptions.from_arguments(locals())
    edge_lists = iter_edge_lists(graphs, read_options)
    collections = [_build_graph(edges, read_options) for edges in edge_lists]
    require_same_dimension(collections)
    return concat_graphs(collections)


def _build_graph(edges: Edges | Graph, read_options: ReadOptions) -> Graph:
    return edges if isinstance(edges, Graph) else edges.build(read_options)


def iter_edge_lists(graphs: Graphs, read_options: ReadOptions) -> Iterator[Edges | Graph]:
    """Yield the `Edges` of each graph in `graphs`; consecutive molecules share one `Edges`.

    A `Graph` is yielded unchanged if `read_options` has only default values.
    """
    is_collection = isinstance(graphs, Iterable) or _is_instance(
        graphs, "torch_geometric.data", "Dataset"
    )
    if (
        isinstance(graphs, Graph | str)
        or _find_converter(graphs, read_options)
        or not is_collection
    ):
        graphs = [graphs]
    for are_molecules, group in groupby(graphs, _is_molecule):
        if are_molecules:
            yield molecules_to_edges_strict(list(group), read_options)
        else:
            yield from (_to_edge_list(graph, read_options) for graph in group)


def _to_edge_list(graph: GraphLike, read_options: ReadOptions) -> Edges | Graph:
    if isinstance(graph, Graph):
        return _graph_to_edges(graph) if read_options.overrides else graph
    if (converter := _find_converter(graph, read_options)) is None:
        raise InputError(
            "expected a wlkit, NetworkX, igraph or PyG graph, a molecule, a DataFrame or an "
            f"adjacency matrix; got {type(graph).__name__}. To read a file, call wlkit.read_graphs"
        )
    return converter(graph)


def _find_converter(graph: object, read_options: ReadOptions) -> Callable[[Any], Edges] | None:
    """Return the function that converts `graph` to `Edges`, or None for an unsupported type."""
    if _is_instance(graph, "networkx", "Graph"):
        return networkx_to_edges
    if _is_instance(graph, "torch_geometric.data", "Data"):
        return data_to_edges
    if _is_instance(graph, "torch_geometric.data", "HeteroData"):
        return hetero_data_to_edges
    if _is_instance(graph, "igraph", "Graph"):
        return _igraph_to_edges
    if _is_molecule(graph):
        return lambda molecule: molecules_to_edges_strict([molecule], read_options)
    if _is_instance(graph, "pandas", "DataFrame") or _is_instance(graph, "pyarrow", "Table"):
        # This import is lazy because pyarrow is slow to load.
        from wlkit.graphs.tables import InputTable, table_to_edges

        return lambda frame: table_to_edges(InputTable.from_frame(frame), read_options)
    return matrix_to_edges if _is_matrix(graph) else None


def _is_instance(value: object, module_name: str, *class_names: str) -> bool:
    """Test `isinstance` without importing: a module that is not loaded has no instances."""
    return module_name in sys.modules and any(
        isinstance(value, getattr(sys.modules[module_name], name, ())) for name in class_names
    )


def _is_matrix(value: object) -> bool:
    return _is_instance(value, "scipy.sparse", "sparray", "spmatrix") or (
        isinstance(value, np.ndarray) and value.ndim == 2
    )


def _is_molecule(value: object) -> bool:
    return _is_instance(value, "rdkit.Chem", "Mol")


def _graph_to_edges(graph: Graph) -> Edges:
    """Convert `graph` back to an edge list, so that read options can be applied to it."""
    arc_indices = np.flatnonzero(graph.directed | (graph.sources <= graph.targets))
    node_labels = graph.node_labels
    edge_labels = graph.edge_labels
    return Edges(
        graph.sizes,
        graph.arcs[arc_indices],
        "directed" if graph.directed else "undirected",
        node_columns={"label": node_labels.tolist()} if node_labels else {},
        edge_columns={"label": edge_labels.take(arc_indices).tolist()} if edge_labels else {},
        node_label_column="label" if node_labels else None,
        edge_label_column="label" if edge_labels else None,
        names=None if graph.names is None else list(graph.names),
        fields=take_fields(graph.fields, slice(None), slice(None), arc_indices),
        position_resolution=graph.position_resolution,
    )


def networkx_to_edges(graph: Any) -> Edges:
    """Convert a NetworkX graph to an edge list.

    `graph.graph["node_attr"]` and `graph.graph["edge_attr"]` may name the label attributes,
    and `graph.graph["pos_attr"]` the node attribute with the coordinates.
    """
    node_index = {node: i for i, node in enumerate(graph)}
    edges = list(graph.edges(data=True))
    endpoints = chain.from_iterable((node_index[u], node_index[v]) for u, v, _ in edges)
    return Edges(
        [len(node_index)],
        np.fromiter(endpoints, np.int64, 2 * len(edges)),
        "directed" if graph.is_directed() else "undirected",
        node_columns=rows_to_columns(list(graph.nodes.values())),
        edge_columns=rows_to_columns([data for _, _, data in edges]),
        node_label_column=graph.graph.get("node_attr"),
        edge_label_column=graph.graph.get("edge_attr"),
        names=list(node_index),
        fields=read_position_attribute(graph.nodes, graph.graph.get("pos_attr")),
        graph_columns=rows_to_columns([graph.graph]),
        ids=[graph.name] if graph.name else None,
    )


def matrix_to_edges(matrix: Any) -> Edges:
    """Convert an adjacency matrix: non-zero entry (i, j) is the `weight` of the arc i -> j."""
    from scipy.sparse import coo_array

    if matrix.ndim != 2 or matrix.shape[0] != matrix.shape[1] or matrix.dtype.kind not in "biuf":
        raise InputError(
            "an adjacency matrix must be square and real; "
            f"got {matrix.dtype} of shape {matrix.shape}"
        )
    entries = coo_array(matrix.astype(float) if matrix.dtype == np.float16 else matrix, copy=True)
    entries.sum_duplicates()
    entries.eliminate_zeros()
    if np.isnan(entries.data).any():
        raise InputError("the adjacency matrix contains NaN; use 0 for an absent edge")
    pairs = np.stack([entries.row, entries.col], axis=1)
    return Edges(
        [matrix.shape[0]],
        pairs,
        "arcs",
        edge_columns={"weight": entries.data},
        ignored_columns=frozenset({"weight"} if (entries.data == 1).all() else ()),
    )


def _igraph_to_edges(graph: Any) -> Edges:
    graph_attributes = {name: graph[name] for name in graph.attributes()}
    return Edges(
        [graph.vcount()],
        np.array(graph.get_edgelist(), np.int64),
        "directed" if graph.is_directed() else "undirected",
        node_columns={name: graph.vs[name] for name in graph.vs.attributes()},
        edge_columns={name: graph.es[name] for name in graph.es.attributes()},
        node_label_column=graph_attributes.get("node_attr"),
        edge_label_column=graph_attributes.get("edge_attr"),
        ignored_columns=frozenset({"name"}),
        names=graph.vs["name"] if "name" in graph.vs.attributes() else None,
        graph_columns=rows_to_columns([graph_attributes]),
        ids=[graph_attributes["name"]] if graph_attributes.get("name") else None,
    )

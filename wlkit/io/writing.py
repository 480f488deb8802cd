"""Write graphs in a lossless format."""

import json
import os
from pathlib import Path

import numpy as np

from wlkit.errors import InputError
from wlkit.graphs import Graph, Graphs, as_graphs
from wlkit.graphs.positions import has_positions
from wlkit.io import graph6
from wlkit.io.files import write_bytes
from wlkit.io.formats import NAUTY_FORMATS, detect_format


def write_graphs(
    graphs: Graphs, path: str | os.PathLike[str], *, format: str | None = None
) -> None:
    """Save as graph6, sparse6, digraph6 or JSON (with labels and coordinates), by suffix.

    Parameters
    ----------
    graphs : graph or iterable of graphs
        Any input that `as_graphs` accepts.
    path : str or path
        The output file. It is written atomically, and never in a format that would lose data.
    format : str, optional
        "graph6", "sparse6", "digraph6" or "json", to override the suffix.

    Examples
    --------
    >>> import networkx as nx
    >>> write_graphs([nx.path_graph(3), nx.cycle_graph(3)], "pair.g6")  # doctest: +SKIP
    """
    path = Path(path)
    if path.suffix == ".gz":
        raise InputError(f"{path}: wlkit writes uncompressed files; omit the .gz suffix")
    write_bytes(path, encode_graphs(as_graphs(graphs), detect_format(path, format)))


def list_lossless_formats(graphs: Graph) -> list[str]:
    """Return the formats that can store `graphs` without loss, the most compact first."""
    if graphs.node_labels or graphs.edge_labels or has_positions(graphs):
        return ["json"]
    arc_keys = graphs.sources.astype(np.int64) * graphs.num_nodes + graphs.targets
    no_parallel_arcs = bool(np.diff(np.sort(arc_keys)).all())
    if graphs.directed:
        return ["digraph6"] * no_parallel_arcs + ["json"]
    return ["graph6"] * (no_parallel_arcs and not graphs.num_loops) + ["sparse6", "json"]


def encode_graphs(graphs: Graph, format_name: str) -> bytes:
    """Return `graphs` encoded as `format_name`. Raise `InputError` if that would lose data."""
    if format_name not in (lossless := list_lossless_formats(graphs)):
        raise InputError(
            f"cannot write these graphs losslessly as {format_name}; use {' or '.join(lossless)}"
        )
    if format_name in NAUTY_FORMATS:
        return graph6.encode_graph6(graphs, format_name)
    import networkx as nx

    documents = [nx.node_link_data(graph.to_networkx(), edges="edges") for graph in graphs]
    for document, graph in zip(documents, graphs if has_positions(graphs) else (), strict=False):
        document["graph"]["pos_attr"] = "pos"
        for node, position in zip(document["nodes"], graph.fields["pos"].values, strict=True):
            node["pos"] = position.tolist()
    try:
        return (json.dumps(documents[0] if len(graphs) == 1 else documents) + "\n").encode()
    except TypeError as error:
        raise InputError(f"a label cannot be written as JSON: {error}") from None

"""Convert small undirected graphs to the records that results hold."""

from typing import Any

from wlkit.graphs import Graph
from wlkit.io import graph6
from wlkit.records.graph_summary import GraphSummary


def to_graph_record(graph: Graph) -> GraphSummary:
    """Summarise one undirected graph by its size, its graph6 string and its node labels."""
    text = graph6.encode_graph6(graph, "graph6").decode().strip()
    colors: Any = graph.node_labels and tuple(graph.node_labels.tolist())
    return GraphSummary(graph.num_nodes, graph.num_edges, text, colors)

"""The array type that holds graphs, and conversion to it."""

from wlkit.graphs.convert import GraphLike, Graphs, as_graph, as_graphs
from wlkit.graphs.edges import ReadOptions
from wlkit.graphs.graph import Graph, concat_graphs
from wlkit.graphs.items import Items
from wlkit.graphs.labels import Labels

__all__ = [
    "Graph",
    "GraphLike",
    "Graphs",
    "Items",
    "Labels",
    "ReadOptions",
    "as_graph",
    "as_graphs",
    "concat_graphs",
]

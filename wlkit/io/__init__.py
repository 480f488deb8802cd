"""Graph readers and writers, with one module per format."""

from wlkit.graphs.source import GraphSource
from wlkit.io.sources import is_source_name, load_source, read_graphs, read_source, stream_graphs
from wlkit.io.writing import write_graphs

__all__ = [
    "GraphSource",
    "is_source_name",
    "load_source",
    "read_graphs",
    "read_source",
    "stream_graphs",
    "write_graphs",
]

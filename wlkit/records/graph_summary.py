"""Define the record of a graph that a result reports."""

from dataclasses import dataclass


@dataclass(frozen=True)
class GraphSummary:
    """A graph's node count, edge count and graph6 encoding."""

    nodes: int
    edges: int
    graph6: str
    colors: tuple[int, ...] | None = None  # the node labels, if the graph has any

"""Collect named nodes and edges with their attributes, for the readers of markup formats."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from wlkit.errors import InputError, format_option
from wlkit.graphs import ReadOptions
from wlkit.graphs.columns import rows_to_columns
from wlkit.graphs.edges import Edges


@dataclass
class GraphElements:
    """The nodes and edges of one graph, in file order.

    A position is an integer, such as a line number, that locates an element for error messages.
    """

    nodes: list[Any] = field(default_factory=list)
    node_attributes: list[dict[str, Any]] = field(default_factory=list)
    node_positions: list[int] = field(default_factory=list)
    endpoints: list[Any] = field(default_factory=list)  # two node names per edge
    edge_attributes: list[dict[str, Any]] = field(default_factory=list)
    edge_positions: list[int] = field(default_factory=list)

    def add_node(self, name: object, attributes: dict[str, Any], position: int) -> None:
        self.nodes.append(name)
        self.node_attributes.append(attributes)
        self.node_positions.append(position)

    def add_edge(
        self, endpoints: Sequence[object], attributes: dict[str, Any], position: int
    ) -> None:
        self.endpoints += endpoints
        self.edge_attributes.append(attributes)
        self.edge_positions.append(position)

    def to_edges(
        self,
        directed: bool,
        is_multigraph: bool,
        graph_attributes: Mapping[str, Any],
        format_location: Callable[[int], str] = "line {}".format,
    ) -> Edges:
        """Resolve the endpoint names to node indices, and return the graph as `Edges`.

        `graph_attributes` may name the label attributes in `node_attr` and `edge_attr`.
        `format_location` formats a position for an error message.
        """
        node_indices: dict[object, int] = {}
        for row, name in enumerate(self.nodes):
            if node_indices.setdefault(name, row) != row:
                raise InputError(
                    f"{format_location(self.node_positions[row])}: node {name!r} is declared twice"
                )
        positions = self.edge_positions
        try:
            pairs = np.fromiter(
                map(node_indices.__getitem__, self.endpoints), np.int64, len(self.endpoints)
            )
        except KeyError as error:
            location = format_location(positions[self.endpoints.index(error.args[0]) // 2])
            raise InputError(
                f"{location}: the edge names node {error}, which is not declared"
            ) from None
        node_attr, edge_attr = (graph_attributes.get(f"{kind}_attr") for kind in ("node", "edge"))
        name = graph_attributes.get("name")
        return Edges(
            [len(node_indices)],
            pairs,
            "directed" if directed else "undirected",
            is_multigraph,
            rows_to_columns(self.node_attributes),
            rows_to_columns(self.edge_attributes),
            node_attr if isinstance(node_attr, str) else None,
            edge_attr if isinstance(edge_attr, str) else None,
            names=self.nodes,
            describe_row=lambda row: format_location(positions[row]),
            graph_columns=rows_to_columns([graph_attributes]),
            ids=[name] if name else None,
        )


def resolve_direction(directions: set[bool], default: bool, read_options: ReadOptions) -> bool:
    """Return whether a graph is directed, given the `directions` that its edges declare.

    A graph without edges gets `default`. Mixed directions are an error unless the user drops them.
    """
    if len(directions) == 2 and read_options.directed is not False:
        raise InputError(
            "the graph mixes directed and undirected edges; "
            f"pass {format_option('directed', False)}"
        )
    return any(directions) if directions else default

"""Convert node-link JSON, as NetworkX and D3 write it."""

import json
from dataclasses import replace
from itertools import chain
from operator import itemgetter
from typing import Any

from wlkit.errors import InputError
from wlkit.graphs.columns import drop_columns
from wlkit.graphs.edges import Edges
from wlkit.graphs.positions import read_position_attribute
from wlkit.io.elements import GraphElements


def node_link_to_edges(graph: Any) -> Edges:
    """Validate one node-link object and convert it to `Edges`."""
    edge_keys = [key for key in ("edges", "links") if isinstance(graph, dict) and key in graph]
    if len(edge_keys) != 1 or not all(
        isinstance(graph.get(key), list) for key in ("nodes", *edge_keys)
    ):
        raise InputError(
            'a graph in JSON needs a list "nodes" and one list "edges" or "links", '
            'or else a list "edge_index"'
        )
    for flag in ("directed", "multigraph"):
        if graph.get(flag) not in (None, True, False):
            raise InputError(f'"{flag}" must be true or false; got {graph[flag]!r}')
    nodes = [node if isinstance(node, dict) else {"id": node} for node in graph["nodes"]]
    edges = graph[edge_keys[0]]
    try:
        endpoints = list(chain.from_iterable(map(itemgetter("source", "target"), edges)))
    except (KeyError, TypeError):
        endpoints = [None]
    endpoint_types = set(map(type, endpoints))
    if type(None) in endpoint_types:
        row = next(row for row, edge in enumerate(edges) if not _has_endpoints(edge))
        raise InputError(f"{edge_keys[0]}[{row}] needs a source and a target")
    if str in endpoint_types and any("id" not in node for node in nodes):
        raise InputError(f'the {edge_keys[0]} have string endpoints, so each node needs an "id"')
    names = [node.pop("id", index) for index, node in enumerate(nodes)]
    if endpoint_types.union(map(type, names)) not in ({int}, {str}):  # make 1 and "1" one node
        names = list(map(_to_node_name, names))
        endpoints = list(map(_to_node_name, endpoints))
    # Nodes get negative positions, so that an error can name the right list.
    node_positions = list(range(-1, -len(nodes) - 1, -1))
    elements = GraphElements(
        names, nodes, node_positions, endpoints, edges, list(range(len(edges)))
    )
    result = elements.to_edges(
        bool(graph.get("directed")),
        bool(graph.get("multigraph")),
        graph["graph"] if isinstance(graph.get("graph"), dict) else {},
        lambda position: (
            f"nodes[{-1 - position}]" if position < 0 else f"{edge_keys[0]}[{position}]"
        ),
    )
    reserved = ("source", "target", "key") if result.is_multigraph else ("source", "target")
    position_attribute = (
        graph["graph"].get("pos_attr") if isinstance(graph.get("graph"), dict) else None
    )
    return replace(
        result,
        edge_columns=drop_columns(result.edge_columns, *reserved),
        fields=read_position_attribute(dict(zip(names, nodes, strict=True)), position_attribute),
    )


def _has_endpoints(edge: Any) -> bool:
    return isinstance(edge, dict) and None not in (edge.get("source"), edge.get("target"))


def _to_node_name(value: object) -> str:
    return value if isinstance(value, str) else json.dumps(value)

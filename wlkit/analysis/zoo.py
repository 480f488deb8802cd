"""Describe the zoo's catalogue as JSON values."""

from typing import Any

import graph_zoo
from wlkit.errors import InputError, suggest_name
from wlkit.io import read_graphs

_BREC_ENTRY = {
    "shows": "400 pairs in seven categories; downloaded, or brec:DIRECTORY",
    "source": "Wang and Zhang 2024",
    "pairs": "consecutive",
}


def list_entries() -> dict[str, list[dict[str, Any]]]:
    """Return the zoo's pairs, suites, graphs and data sets, without building any graph."""

    def list_table(table: dict[str, Any], *keys: str) -> list[dict[str, Any]]:
        return [
            {"name": name, **{key: getattr(item, key) for key in keys}}
            for name, item in table.items()
        ]

    return {
        "pairs": list_table(graph_zoo.PAIRS, "shows", "source", "weakest", "roots"),
        "geometric_pairs": list_table(graph_zoo.GEOMETRIC_PAIRS, "shows", "source", "weakest"),
        "suites": [
            *list_table(graph_zoo.SUITES, "shows", "source", "pairs"),
            {"name": "brec", **_BREC_ENTRY},
        ],
        "graphs": list_table(graph_zoo.GRAPHS),
        "datasets": list_table(graph_zoo.DATASETS),
    }


def describe_entry(name: str) -> dict[str, Any]:
    """Return the catalogue entry for `name`, with the node and edge count of each of its graphs."""
    entries_by_name = {item["name"]: item for items in list_entries().values() for item in items}
    if (key := name.partition(":")[0]) not in entries_by_name:
        raise InputError(f"the zoo has no {name!r}. {suggest_name(key, entries_by_name)}")
    sizes = [{"nodes": graph.num_nodes, "edges": graph.num_edges} for graph in read_graphs(name)]
    return entries_by_name[key] | {"name": name, "graphs": sizes}

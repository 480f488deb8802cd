"""Parse JSON and JSON Lines: node-link graphs, one graph per row, or the rows of a table."""

import json
import re
from collections.abc import Callable, Iterable
from dataclasses import replace
from typing import Any

from wlkit.errors import InputError
from wlkit.graphs import ReadOptions, headers
from wlkit.graphs.edges import Edges
from wlkit.io import graph_rows, nodelink
from wlkit.io.files import wrap_parser_errors

_NON_WHITESPACE = re.compile(r"\S")


def parse_json(text: str, read_options: ReadOptions) -> Iterable[Edges]:
    """Return the graphs of one object, a list of objects, or one object per line."""
    with wrap_parser_errors("JSON"):
        objects, line_numbers = _decode_documents(text, json.JSONDecoder())
        if len(objects) == 1 and isinstance(objects[0], list):
            objects, line_numbers = objects[0], []
        # Each key has a colon, so equal counts rule out duplicate keys without the slow hook.
        if sum(map(_count_keys, objects)) != text.count(":"):
            _decode_documents(text, json.JSONDecoder(object_pairs_hook=_reject_duplicate_keys))

    def describe_row(index: int) -> str:
        return f"line {line_numbers[index]}" if line_numbers else f"list index {index}"

    if not read_options.smiles and any(map(graph_rows.is_graph_row, objects)):
        return [graph_rows.graph_rows_to_edges(objects, describe_row)]
    if _is_table(objects, read_options):
        return [_convert_table_rows(objects, describe_row, read_options)]
    return map(nodelink.node_link_to_edges, objects)


def _decode_documents(text: str, decoder: json.JSONDecoder) -> tuple[list[Any], list[int]]:
    """Decode consecutive JSON documents. Return them, and the line on which each starts."""
    documents, line_numbers = [], []
    start, end, line = 0, 0, 1
    while match := _NON_WHITESPACE.search(text, end):
        line += text.count("\n", start, match.start())
        start = match.start()
        document, end = decoder.raw_decode(text, start)
        documents.append(document)
        line_numbers.append(line)
    return documents, line_numbers


def _count_keys(graph: Any) -> int:
    """Count the JSON keys of a graph object, its attributes, its nodes and its edges."""
    if not isinstance(graph, dict):
        return 0
    groups = [value if isinstance(value, list) else [value] for value in [graph, *graph.values()]]
    return sum(sum(map(len, group)) for group in groups if set(map(type, group)) == {dict})


def _reject_duplicate_keys(items: list[tuple[str, Any]]) -> None:
    if len(dict(items)) < len(items):
        raise InputError(f"an object repeats one of its keys: {', '.join(k for k, _ in items)}")


def _is_table(objects: list[Any], read_options: ReadOptions) -> bool:
    """Return whether `objects` are rows whose keys name an edge's endpoints, or SMILES."""
    if not all(isinstance(row, dict) and "nodes" not in row for row in objects):
        return False
    names = list({name for row in objects for name in row})
    has_smiles = read_options.smiles or headers.match_columns(headers.SMILES, names)
    return bool(has_smiles or headers.list_endpoint_candidates(names))


def _convert_table_rows(
    rows: list[dict[str, Any]], describe_row: Callable[[int], str], read_options: ReadOptions
) -> Edges:
    """Convert the rows of a table of edges or molecules."""
    import pyarrow as pa

    from wlkit.graphs.tables import InputTable, table_to_edges

    columns = {}
    for name in dict.fromkeys(name for row in rows for name in row):
        with wrap_parser_errors(f"table data, since the values of {name!r} differ in type"):
            columns[name] = pa.array([row.get(name) for row in rows])
    table = replace(InputTable.from_frame(pa.table(columns)), describe_row=describe_row)
    return table_to_edges(table, read_options)

"""Parse GML. NetworkX's parser is slow, and rejects many files from igraph and other tools."""

import re
from collections.abc import Callable, Iterator
from dataclasses import replace
from html import unescape
from typing import Any

from wlkit.errors import InputError
from wlkit.graphs.edges import Edges
from wlkit.io.elements import GraphElements
from wlkit.io.values import parse_scalar

_TOKEN = re.compile(
    r'\s*+(?:([A-Za-z_]\w*+)\s*+(?:(\[)|(\d{1,18})(?![^\s\]])|"([^"]*+)"|([^\s\[\]"#]++))'
    r"|(\])|#.*|(\S))"
)
_ENTITY = re.compile(r"&#?\w+;")
_LIST_START = "_networkx_list_start"  # NetworkX puts it before the only item of a list
_EMPTY_SEQUENCES = ("()", "[]")


def parse_gml(text: str) -> Iterator[Edges]:
    """Yield each top-level `graph` block. A key that repeats in a block becomes a list."""

    def format_location(position: int) -> str:
        return f"line {text.count(chr(10), 0, position) + 1}"

    elements = GraphElements()
    block: dict[str, Any] = {}
    stack: list[tuple[str, int, dict[str, Any]]] = []  # (key, position, parent) per open block
    for token in _TOKEN.finditer(text.rstrip()):
        key, open_bracket, integer, quoted, unquoted, close_bracket, unexpected = token.groups()
        value: Any
        if integer:
            value = int(integer)
        elif open_bracket:
            stack.append((key, token.end(), block))
            block = {}
            continue
        elif close_bracket and stack:
            value = block
            key, position, block = stack.pop()
            if key in ("node", "edge") and len(stack) == 1 and stack[0][0] == "graph":
                try:
                    _add_element(elements, key, value, position)
                except InputError as error:
                    raise InputError(f"{format_location(position)}: {error}") from None
                continue
            if key == "graph" and not stack:
                yield _build_edges(elements, value, format_location)
                elements = GraphElements()
        elif key:
            value = _parse_unquoted(unquoted) if unquoted else _parse_quoted(quoted)
        elif close_bracket or unexpected:
            raise InputError(
                f"{format_location(token.end())}: not valid GML at {close_bracket or unexpected!r}"
            )
        else:
            continue
        if key not in block:
            block[key] = value
        elif isinstance(block[key], list):
            block[key].append(value)
        else:
            block[key] = [value] if block[key] == _LIST_START else [block[key], value]
    if stack:
        raise InputError(f"{format_location(stack[-1][1])}: this {stack[-1][0]} [ is never closed")


def _parse_unquoted(unquoted: str) -> object:
    """Parse an unquoted value. Leading zeros are ignored, so `01` is the number 1."""
    return parse_scalar(
        re.sub(r"^([-+]?)0+(?=\d)", r"\1", unquoted) if "0" in unquoted[:2] else unquoted
    )


def _parse_quoted(quoted: str) -> object:
    """Parse a quoted value: unescape HTML entities, and read `()` and `[]` as an empty tuple."""
    if quoted in _EMPTY_SEQUENCES:
        return ()
    return _ENTITY.sub(lambda entity: unescape(entity[0]), quoted) if "&" in quoted else quoted


def _add_element(elements: GraphElements, kind: str, block: dict[str, Any], position: int) -> None:
    """Add a node or edge block to `elements`, according to `kind`."""
    if kind == "edge":
        elements.add_edge(
            (_pop_node_id(block, "source"), _pop_node_id(block, "target")), block, position
        )
    else:
        elements.add_node(_pop_node_id(block, "id"), block, position)


def _pop_node_id(block: dict[str, Any], key: str) -> object:
    """Remove and return the node ID under `key`, which must occur exactly once."""
    name = block.pop(key, None)
    if name is None or isinstance(name, list | dict):
        raise InputError(f"expected exactly one scalar {key}")
    return name


def _build_edges(
    elements: GraphElements, block: dict[str, Any], format_location: Callable[[int], str]
) -> Edges:
    """Convert a graph block to `Edges`. If every node has a `label`, those are the node names."""
    if (directed := block.pop("directed", 0)) not in (0, 1):
        raise InputError(f"`directed` must be 0 or 1; got {directed!r}")
    is_multigraph = block.pop("multigraph", 0)
    for row in elements.edge_attributes:
        if row.get("directed") == 1 - directed:
            raise InputError(
                f"an edge declares `directed {1 - directed}` but the graph does not; "
                "declare the direction only on the graph"
            )
        if is_multigraph:
            row.pop("key", None)
    edges = elements.to_edges(bool(directed), True, block, format_location)
    labels = [row.get("label") for row in elements.node_attributes]
    return edges if None in labels else replace(edges, names=labels)

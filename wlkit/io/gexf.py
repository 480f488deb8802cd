"""Parse GEXF 1.1 to 1.3 with a streaming XML parser.

NetworkX's reader rejects list attributes and edges whose type overrides the default, and creates
undeclared nodes.
"""

import csv
import re
from dataclasses import replace
from typing import Any, NamedTuple
from unicodedata import normalize

from wlkit.errors import InputError
from wlkit.graphs import ReadOptions
from wlkit.graphs.edges import Edges
from wlkit.io.elements import GraphElements, resolve_direction
from wlkit.io.files import wrap_parser_errors
from wlkit.io.graphml import BOOLEANS, make_xml_parser

_NUMERIC_TYPES = {"integer", "int", "long", "short", "byte", "biginteger"}
_NUMERIC_TYPES |= {"float", "double", "bigdecimal"}
_EDGE_TYPES = ("directed", "undirected", "mutual")
_TIME_KEYS = ("start", "startopen", "end", "endopen", "timestamp")


class _Declaration(NamedTuple):
    """An `<attribute>` element: the attribute's name and its GEXF type."""

    title: str
    type: str


def parse_gexf(data: bytes, read_options: ReadOptions) -> Edges:
    """Parse one graph. Nested nodes are flattened, and all times of a dynamic graph are merged."""
    reader = _GexfReader()
    with wrap_parser_errors("GEXF"):
        reader.parser.Parse(data, True)
    if reader.graph_attributes is None:
        raise InputError("not valid GEXF: there is no graph element")
    elements, edge_types = reader.elements, set(reader.edge_types)
    directions = {edge_type == "directed" for edge_type in edge_types - {"mutual"}}
    directed = resolve_direction(directions, reader.default_type == "directed", read_options)
    for row, edge_type in enumerate(reader.edge_types if directed else ()):
        source, target = elements.endpoints[2 * row : 2 * row + 2]
        if edge_type == "mutual" and source != target:
            attributes, line = elements.edge_attributes[row], elements.edge_positions[row]
            elements.add_edge((target, source), attributes, line)
    edges = elements.to_edges(directed, True, reader.graph_attributes)
    return replace(edges, ignored_columns=frozenset({"id"}))


class _GexfReader:
    """Expat handlers that collect the nodes and edges of a GEXF document."""

    def __init__(self) -> None:
        self.parser = make_xml_parser()
        self.parser.StartElementHandler = self._start_element
        self.parser.EndElementHandler = self._end_element
        self.elements = GraphElements()
        self.graph_attributes: dict[str, str] | None = None
        self.default_type = "undirected"
        self.edge_types: list[str] = []
        self.edge_ids: set[tuple[str, str, str]] = set()
        self.declarations: dict[tuple[str, str], _Declaration] = {}  # by class and id
        self.defaults: dict[str, dict[str, Any]] = {}  # by class
        self.declared_class = "node"  # of the latest `<attributes>`
        self.declaration = _Declaration("", "")  # the latest
        self.default_text: list[str] = []
        # The class, attributes and timed values of each open node or edge.
        self.open_items: list[tuple[str, dict[str, Any], dict[str, list[Any]]]] = []

    def _make_error(self, message: str) -> InputError:
        """Return an `InputError` that names the current line."""
        return InputError(f"line {self.parser.CurrentLineNumber}: {message}")

    def _start_element(self, tag: str, attributes: dict[str, str]) -> None:
        try:
            match tag.rpartition(":")[2]:
                case "attvalue" if self.open_items:
                    self._add_value(attributes)
                case "node":
                    name = attributes.pop("id")
                    row = self._open_item("node", attributes)
                    self.elements.add_node(name, row, self.parser.CurrentLineNumber)
                case "edge":
                    self._add_edge(attributes)
                case "graph":
                    if self.graph_attributes is not None:
                        raise self._make_error("a GEXF file has only one graph element")
                    self.graph_attributes = attributes
                    self.default_type = attributes.pop("defaultedgetype", self.default_type)
                case "attributes":
                    self.declared_class = attributes["class"].lower()
                case "attribute":
                    key = attributes["id"]
                    self.declaration = self.declarations[self.declared_class, key] = _Declaration(
                        attributes.get("title", key), attributes.get("type", "string").lower()
                    )
                case "default":
                    self.default_text = []
                    self.parser.CharacterDataHandler = self.default_text.append
        except KeyError as error:
            raise self._make_error(f"the {tag} element has no {error.args[0]} attribute") from None

    def _end_element(self, tag: str) -> None:
        match tag.rpartition(":")[2]:
            case "node" | "edge":
                _, row, timed_values = self.open_items.pop()
                row |= {name: tuple(sorted(x, key=repr)) for name, x in timed_values.items()}
            case "default":
                self.parser.CharacterDataHandler = None
                value = self._parse_value("".join(self.default_text), self.declaration.type)
                self.defaults.setdefault(self.declared_class, {})[self.declaration.title] = value

    def _open_item(self, item_class: str, attributes: dict[str, str]) -> dict[str, Any]:
        """Open a node or an edge, and return its attributes, which its `attvalue`s will update."""
        row = self.defaults.get(item_class, {}) | {
            name: self._parse_value(text, "double" if name == "weight" else "string")
            for name, text in attributes.items()
        }
        self.open_items.append((item_class, row, {}))
        return row

    def _add_edge(self, attributes: dict[str, str]) -> None:
        source, target = attributes.pop("source"), attributes.pop("target")
        if (edge_type := attributes.pop("type", self.default_type).lower()) not in _EDGE_TYPES:
            raise self._make_error(
                f"an edge's type must be one of {', '.join(_EDGE_TYPES)}; got {edge_type!r}"
            )
        if "id" in attributes:
            if (key := (attributes["id"], source, target)) in self.edge_ids:
                raise self._make_error(f"edge {attributes['id']!r} is declared twice")
            self.edge_ids.add(key)
        self.edge_types.append(edge_type)
        row = self._open_item("edge", attributes)
        self.elements.add_edge((source, target), row, self.parser.CurrentLineNumber)

    def _add_value(self, attributes: dict[str, str]) -> None:
        """Store an `attvalue`. A dynamic attribute's value is all its values, with their times."""
        item_class, row, timed_values = self.open_items[-1]
        key = attributes.get("for") or attributes["id"]  # GEXF 1.0 wrote `id`
        implicit = _Declaration(key, "double") if key == "weight" else None
        if (declaration := self.declarations.get((item_class, key), implicit)) is None:
            raise self._make_error(f"the {item_class} attribute {key!r} is not declared")
        value = self._parse_value(attributes["value"], declaration.type)
        if any(times := tuple(map(attributes.get, _TIME_KEYS))):
            timed_values.setdefault(declaration.title, []).append((value, *times))
        else:
            row[declaration.title] = value

    def _parse_value(self, text: str, type_name: str) -> object:
        """Convert `text` to the GEXF type `type_name`, or return None if it is empty."""
        if not (text := normalize("NFC", text.strip())):
            return None
        if type_name.startswith("list"):
            item_type = type_name.removeprefix("list")
            return tuple(self._parse_value(item, item_type) for item in _split_list(text))
        try:
            if type_name in _NUMERIC_TYPES:  # NetworkX declares integer if the first value is one
                return int(text) if text.lstrip("+-").isdecimal() else float(text)
            return BOOLEANS[text.lower()] if type_name == "boolean" else text
        except (KeyError, ValueError):
            raise self._make_error(f"{text!r} is not of type {type_name}") from None


def _split_list(text: str) -> list[str]:
    """Split a list, which is `[a, "b"]` in GEXF 1.3, and `a|b`, `a,b` or `a;b` before that."""
    if text.startswith("[") and text.endswith("]"):
        quote = "'" if text[1:].lstrip().startswith("'") else '"'
        return next(csv.reader([text[1:-1].strip()], quotechar=quote, skipinitialspace=True))
    return re.split("[|,;]", text)

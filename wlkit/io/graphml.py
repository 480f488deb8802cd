"""Parse GraphML with a streaming XML parser.

NetworkX's reader ignores key defaults and all graphs but the first, and creates undeclared nodes.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any, NamedTuple
from unicodedata import normalize
from xml.parsers import expat

from wlkit.errors import InputError
from wlkit.graphs import ReadOptions
from wlkit.graphs.edges import Edges
from wlkit.io.elements import GraphElements, resolve_direction
from wlkit.io.files import wrap_parser_errors

BOOLEANS = {"true": True, "1": True, "false": False, "0": False}
_TYPE_PARSERS: dict[str, Callable[[str], object]] = {
    "int": int,
    "long": int,
    "integer": int,
    "float": float,
    "double": float,
    "boolean": lambda text: BOOLEANS[text.lower()],
}
_XML_DESCRIPTION = "XML (the file may be truncated, or declare the wrong encoding)"


class _GraphMLKey(NamedTuple):
    """A `<key>` declaration: an attribute's name, its type, and the elements it applies to."""

    name: str
    type: str
    scope: str


@dataclass
class _GraphMLGraph:
    """A top-level graph. `directed` is its default, and `directions` are those of its edges."""

    attributes: dict[str, Any]
    directed: bool
    elements: GraphElements = field(default_factory=GraphElements)
    directions: set[bool] = field(default_factory=set)


def parse_graphml(data: bytes, read_options: ReadOptions) -> Iterator[Edges]:
    """Yield each top-level graph of a GraphML document."""
    reader = _GraphMLReader()
    with wrap_parser_errors(_XML_DESCRIPTION):
        reader.parser.Parse(data, True)
    for graph in reader.graphs:
        directed = resolve_direction(graph.directions, graph.directed, read_options)
        yield graph.elements.to_edges(directed, True, graph.attributes)


def make_xml_parser() -> expat.XMLParserType:
    """Return an Expat parser that rejects entity declarations, to prevent entity expansion."""
    parser = expat.ParserCreate()

    def reject_entity(*_: object) -> None:
        raise InputError(
            f"line {parser.CurrentLineNumber}: XML entity declarations are not allowed"
        )

    parser.EntityDeclHandler = reject_entity
    parser.buffer_text = True
    return parser


class _GraphMLReader:
    """Expat handlers that collect the graphs of a GraphML document.

    A nested graph, such as a yEd group, adds its nodes and edges to the top-level graph.
    """

    def __init__(self) -> None:
        self.parser = make_xml_parser()
        self.parser.StartElementHandler = self._start_root
        self.parser.EndElementHandler = self._end_element
        self.graphs: list[_GraphMLGraph] = []
        self.keys: dict[str, _GraphMLKey] = {}
        self.defaults: dict[str, dict[str, Any]] = {"graph": {}, "node": {}, "edge": {}}
        self.attribute_stack: list[dict[str, Any]] = []  # one entry per open element
        self.graph_stack: list[tuple[int, bool]] = []  # (depth, directed) per open graph
        self.key = _GraphMLKey("", "", "")  # the key most recently declared or referenced
        self.text: list[str] = []
        self.text_depth = 0  # nesting depth inside an element that is read as plain text

    def _make_error(self, message: str) -> InputError:
        """Return an `InputError` that names the current line."""
        return InputError(f"line {self.parser.CurrentLineNumber}: {message}")

    def _start_root(self, tag: str, _: dict[str, str]) -> None:
        if tag.rpartition(":")[2] != "graphml":
            raise InputError(f"not GraphML: the root element is {tag!r}")
        self.attribute_stack.append({})
        self.parser.StartElementHandler = self._start_element

    def _start_element(self, tag: str, attributes: dict[str, str]) -> None:
        """Handle the start of `data`, `edge` and `node`, the frequent tags. Delegate the others."""
        if self.text_depth:
            self.text_depth += 1
            return
        try:
            if tag == "data":
                if (key := self.keys.get(attributes["key"])) is None:
                    raise self._make_error(f"key {attributes['key']!r} is not declared")
                self.key = key
                self._start_text()
            elif tag == "edge" and self.graph_stack:
                graph = self.graphs[-1]
                self.attribute_stack.append(row := self.defaults["edge"].copy())
                endpoints = (attributes["source"], attributes["target"])
                graph.elements.add_edge(endpoints, row, self.parser.CurrentLineNumber)
                directed = self.graph_stack[-1][1]
                if "directed" in attributes:
                    directed = BOOLEANS.get(attributes["directed"].lower(), directed)
                graph.directions.add(directed)
            elif tag == "node" and self.graph_stack:
                self.attribute_stack.append(row := self.defaults["node"].copy())
                self.graphs[-1].elements.add_node(
                    attributes["id"], row, self.parser.CurrentLineNumber
                )
            else:
                self._start_other_element(tag, attributes)
        except KeyError as error:
            raise self._make_error(f"the {tag} element has no {error.args[0]} attribute") from None

    def _start_other_element(self, tag: str, attributes: dict[str, str]) -> None:
        """Handle the start of `graph`, `key`, namespaced and unknown tags."""
        if ":" in tag:
            self._start_element(tag.rpartition(":")[2], attributes)
        elif tag == "graph":
            default = attributes.get("edgedefault", "undirected")
            if default not in ("directed", "undirected"):
                raise self._make_error(f"edgedefault cannot be {default!r}")
            directed = default == "directed"
            self.attribute_stack.append(self.defaults["graph"].copy())
            if not self.graph_stack:
                self.graphs.append(_GraphMLGraph(self.attribute_stack[-1], directed))
            elif "edgedefault" not in attributes:
                directed = self.graph_stack[-1][1]
            self.graph_stack.append((len(self.attribute_stack), directed))
        elif tag == "key":
            name = attributes.get("attr.name", attributes["id"])
            self.key = _GraphMLKey(
                name, attributes.get("attr.type", "string"), attributes.get("for", "all")
            )
            self.keys[attributes["id"]] = self.key
            self.attribute_stack.append({})
        elif tag in ("hyperedge", "locator"):
            raise self._make_error(f"a {tag} is not supported")
        elif (
            self.graph_stack
            and self.graph_stack[-1][0] == len(self.attribute_stack)
            and tag != "desc"
        ):
            raise self._make_error(f"a graph cannot contain the element {tag!r}")
        else:
            self._start_text()

    def _start_text(self) -> None:
        """Start collecting the current element's content as text, ignoring nested tags."""
        self.text_depth = 1
        self.text = []
        self.parser.CharacterDataHandler = self.text.append

    def _end_element(self, tag: str) -> None:
        """Close an element, and store the value of a `data` or `default` element."""
        if not self.text_depth:
            if self.graph_stack and self.graph_stack[-1][0] == len(self.attribute_stack):
                self.graph_stack.pop()
            self.attribute_stack.pop()
            return
        self.text_depth -= 1
        if self.text_depth:
            return
        self.parser.CharacterDataHandler = None
        if tag == "data" or tag.endswith(":data"):
            self.attribute_stack[-1][self.key.name] = self._parse_value()
        elif tag.rpartition(":")[2] == "default":
            for scope, defaults in self.defaults.items():
                if self.key.scope in (scope, "all"):
                    defaults[self.key.name] = self._parse_value()

    def _parse_value(self) -> object:
        """Convert the collected text to the current key's type, or return None if it is empty."""
        text = "".join(self.text).strip()
        try:
            convert = _TYPE_PARSERS.get(self.key.type)
            return None if not text else convert(text) if convert else normalize("NFC", text)
        except (ValueError, KeyError):
            raise self._make_error(f"{text!r} is not of type {self.key.type}") from None

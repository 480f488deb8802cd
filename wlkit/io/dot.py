"""Parse Graphviz DOT, by the grammar at https://graphviz.org/doc/info/lang.html.

pydot's parser rejects negative numerals and node lists, and repeats a subgraph inside a chain.
"""

import re
from collections import ChainMap
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import pairwise, product
from typing import Any, NamedTuple

from wlkit.errors import InputError, TooLargeError
from wlkit.graphs.edges import Edges
from wlkit.io.elements import GraphElements
from wlkit.io.values import parse_scalar
from wlkit.runtime.memory import require_memory

_TOKEN = re.compile(
    r"""(?P<skipped>\s+|//[^\n]*|\#[^\n]*|/\*.*?\*/)
    |"(?P<quoted>(?:[^"\\]|\\.)*+)"
    |(?P<word>-?\.?\d[\d.]*[eE][-+]\d+|(?:-(?=\.?\d))?[\w.\x80-\U0010ffff]+)
    |--|->|.""",
    re.DOTALL | re.VERBOSE | re.ASCII,
)
_ANGLE_BRACKET = re.compile("[<>]")
_ESCAPES = {'\\"': '"', "\\\n": ""}  # every other backslash is literal
_KEYWORDS = ("strict", "graph", "digraph", "subgraph", "node", "edge")
_ID, _END = "an ID", "the end of the file"  # token kinds; any other token's kind is its text
_MAX_SUBGRAPH_DEPTH = 100
_BYTES_PER_EDGE = 200
type _Attributes = dict[str, Any]


class _Token(NamedTuple):
    kind: str
    text: str
    line: int


@dataclass
class _Scope:
    """A graph or subgraph. A reused subgraph name reopens the scope, with its nodes."""

    node_defaults: ChainMap[str, Any] = field(default_factory=ChainMap)
    edge_defaults: ChainMap[str, Any] = field(default_factory=ChainMap)
    attributes: _Attributes = field(default_factory=dict)
    nodes: dict[str, None] = field(default_factory=dict)  # an ordered set
    subgraphs: dict[str, "_Scope"] = field(default_factory=dict)


def parse_dot(text: str) -> Iterator[Edges]:
    """Yield each graph in `text`, with subgraphs flattened and default attributes applied."""
    tokens = _TokenStream(text)
    while tokens.current.kind != _END:
        yield _GraphParser(tokens).parse_graph()


def _iter_tokens(text: str) -> Iterator[_Token]:
    """Yield the tokens of `text`, without comments, and with IDs unquoted."""
    position, line = 0, 1
    while match := _TOKEN.match(text, position):
        end = match.end()
        if match.lastgroup == "quoted":
            value = re.sub(r"(?s)\\.", lambda x: _ESCAPES.get(x[0], x[0]), match["quoted"])
            yield _Token(_ID, value, line)
        elif match.lastgroup == "word":
            yield _Token(word if (word := match[0].lower()) in _KEYWORDS else _ID, match[0], line)
        elif match[0] == "<":
            end = _find_html_end(text, position, line)
            yield _Token(_ID, text[position + 1 : end - 1], line)
        elif match.lastgroup != "skipped":
            yield _Token(match[0], match[0], line)
        line += text.count("\n", position, end)
        position = end
    yield _Token(_END, "", line)


def _find_html_end(text: str, start: int, line: int) -> int:
    """Return the index after the `>` that matches the `<` at index `start`."""
    depth = 0
    for bracket in _ANGLE_BRACKET.finditer(text, start):
        depth += 1 if bracket[0] == "<" else -1
        if not depth:
            return bracket.end()
    raise InputError(f"line {line}: not valid DOT: a < is never closed")


class _TokenStream:
    """Tokens with a lookahead of one, `current`."""

    def __init__(self, text: str) -> None:
        self._tokens = _iter_tokens(text)
        self.current = next(self._tokens)

    def accept_token(self, *kinds: str) -> _Token | None:
        """Consume and return the current token if it has one of `kinds`."""
        if (token := self.current).kind not in kinds:
            return None
        self.current = next(self._tokens)
        return token

    def expect_token(self, *kinds: str) -> _Token:
        """Consume and return the current token, which must have one of `kinds`."""
        if token := self.accept_token(*kinds):
            return token
        kind, text, line = self.current
        raise InputError(
            f"line {line}: not valid DOT: expected {' or '.join(kinds)}; "
            f"got {kind if kind == _END else repr(text[:60])}"
        )

    def read_id(self) -> str:
        """Consume an ID, which may be a concatenation such as `"a" + "b"`."""
        text = self.expect_token(_ID).text
        while self.accept_token("+"):
            text += self.expect_token(_ID).text
        return text


class _GraphParser:
    """A recursive-descent parser of one graph. Its constructor consumes the graph's header."""

    def __init__(self, tokens: _TokenStream) -> None:
        self.tokens = tokens
        self.is_strict = bool(tokens.accept_token("strict"))
        self.directed = tokens.expect_token("graph", "digraph").kind == "digraph"
        if tokens.current.kind == _ID:
            tokens.read_id()
        self.elements = GraphElements()
        self.nodes: dict[str, _Attributes] = {}
        self.identified_edges: dict[object, _Attributes] = {}

    def parse_graph(self) -> Edges:
        """Parse the graph's body."""
        self._parse_body(root := _Scope(), depth=0)
        for name, attributes in self.nodes.items():
            self.elements.add_node(name, attributes, 0)
        return self.elements.to_edges(self.directed, not self.is_strict, root.attributes)

    def _parse_body(self, scope: _Scope, depth: int) -> None:
        if depth > _MAX_SUBGRAPH_DEPTH:
            raise TooLargeError(
                f"subgraphs may be nested at most {_MAX_SUBGRAPH_DEPTH} levels deep"
            )
        self.tokens.expect_token("{")
        while not self.tokens.accept_token("}"):
            if not self.tokens.accept_token(";"):
                self._parse_statement(scope, depth)

    def _parse_statement(self, scope: _Scope, depth: int) -> None:
        """Parse defaults, a graph attribute, or a chain of one or more node lists and subgraphs."""
        tokens = self.tokens
        line = tokens.current.line
        if keyword := tokens.accept_token("graph", "node", "edge"):
            defaults = {"node": scope.node_defaults, "edge": scope.edge_defaults}
            defaults.get(keyword.kind, scope.attributes).update(self._parse_attributes())
            return
        first_id = tokens.read_id() if tokens.current.kind == _ID else None
        if first_id is not None and tokens.accept_token("="):
            scope.attributes[first_id] = parse_scalar(tokens.read_id())
            return
        operands = [self._parse_operand(scope, depth, first_id)]
        while tokens.current.kind in ("--", "->"):
            tokens.expect_token("->" if self.directed else "--")
            operands.append(self._parse_operand(scope, depth))
        attributes = self._parse_attributes()
        if len(operands) == 1 and isinstance(operands[0], list):
            for name in operands[0]:
                self.nodes[name].update(attributes)
        for sources, targets in pairwise(operands):
            require_memory(_BYTES_PER_EDGE * len(sources) * len(targets), f"line {line}")
            for endpoints in product(sources, targets):
                self._add_edge(endpoints, scope, attributes, line)

    def _parse_operand(
        self, scope: _Scope, depth: int, first_id: str | None = None
    ) -> list[str] | dict[str, None]:
        """Parse a list of nodes, or a subgraph, and return its node names.

        `first_id` is the first name of the list, if that is already consumed.
        """
        tokens = self.tokens
        if first_id is None and tokens.current.kind in ("subgraph", "{"):
            subgraph = _Scope(scope.node_defaults.new_child(), scope.edge_defaults.new_child())
            if tokens.accept_token("subgraph") and tokens.current.kind == _ID:
                subgraph = scope.subgraphs.setdefault(tokens.read_id(), subgraph)
            self._parse_body(subgraph, depth + 1)
            scope.nodes |= subgraph.nodes
            return subgraph.nodes
        names = [tokens.read_id() if first_id is None else first_id]
        while separator := tokens.accept_token(",", ":"):
            name = tokens.read_id()
            if separator.kind == ",":  # a colon precedes a port, which is part of the same node
                names.append(name)
        for name in names:
            scope.nodes[name] = None
            if name not in self.nodes:
                self.nodes[name] = dict(scope.node_defaults)
        return names

    def _parse_attributes(self) -> _Attributes:
        """Parse any number of `[...]` lists. DOT is untyped, so a quoted number is a number."""
        tokens, attributes = self.tokens, {}
        while tokens.accept_token("["):
            while not tokens.accept_token("]"):
                name = tokens.read_id()
                value = tokens.read_id() if tokens.accept_token("=") else ""
                attributes[name] = parse_scalar(value)
                tokens.accept_token(",", ";")
        return attributes

    def _add_edge(
        self, endpoints: tuple[str, str], scope: _Scope, attributes: _Attributes, line: int
    ) -> None:
        """Add an edge. A repeat in a strict graph, or with the same `key`, updates the first."""
        row = new_row = dict(scope.edge_defaults)
        if self.is_strict or "key" in attributes:
            pair = endpoints if self.directed else frozenset(endpoints)
            identity = pair if self.is_strict else (pair, attributes["key"])
            row = self.identified_edges.setdefault(identity, new_row)
        row.update(attributes)
        if row is new_row or self.is_strict:  # `Edges.build` merges and reports a strict repeat
            self.elements.add_edge(endpoints, row, line)

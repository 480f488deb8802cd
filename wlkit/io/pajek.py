"""Parse Pajek networks and projects.

NetworkX's reader merges nodes that share a label, and reads any later section as more edges.
"""

import re
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from wlkit.errors import InputError
from wlkit.graphs import ReadOptions
from wlkit.graphs.columns import merge_columns
from wlkit.graphs.edges import Edges
from wlkit.graphs.graph import validate_node_count
from wlkit.io.elements import GraphElements, resolve_direction
from wlkit.io.values import parse_scalar

_CELL = re.compile(r'"([^"]*)"|(\S+)')
_SECTIONS = ("edges", "arcs", "edgeslist", "arcslist", "matrix")
_PROJECT_OBJECTS = ("network", "partition", "vector", "permutation", "cluster", "hierarchy")
_NO_VERTICES = "a Pajek network must start with *Vertices N"
type _Lines = list[tuple[int, list[str]]]  # the number and the cells of each line


def parse_pajek(text: str, read_options: ReadOptions) -> Iterator[Edges]:
    """Yield each network of a file or project.

    A partition or vector is a node attribute of each network that has as many nodes.
    """
    networks, notes = [], []
    columns: dict[str, list[object]] = {}
    for kind, title, lines in _split_objects(text):
        if kind == "network":
            networks.append(_parse_network(title, lines, read_options))
        elif kind in ("partition", "vector"):
            name = title or kind
            name = f"{name}.{len(columns) + 1}" if name in (*columns, "label") else name
            columns[name] = _parse_column(name, lines)
        else:
            notes.append(f"the {kind} {title!r} is not read")
    if not networks:
        raise InputError(_NO_VERTICES)
    sizes = {edges.sizes[0] for edges in networks}
    notes += [f"{name!r} fits no network" for name, x in columns.items() if len(x) not in sizes]
    for edges in networks:
        fitting = {name: x for name, x in columns.items() if len(x) == edges.sizes[0]}
        node_columns = merge_columns(edges.node_columns, fitting)
        yield replace(edges, node_columns=node_columns, notes=tuple(notes))


def _split_objects(text: str) -> list[tuple[str, str, _Lines]]:
    """Return the kind, title and lines of each object. A lone network needs no `*Network` line."""
    objects: list[tuple[str, str, _Lines]] = [("network", "", [])]
    for line_number, line in enumerate(text.split("\n"), 1):
        cells = [a or b for a, b in _CELL.findall(line)] if '"' in line else line.split()
        if not cells or line.lstrip().startswith(("%", "#")):
            continue
        if cells[0].startswith("*") and (kind := cells[0][1:].lower()) in _PROJECT_OBJECTS:
            objects.append((kind, " ".join(cells[1:]), []))
        else:
            objects[-1][2].append((line_number, cells))
    return objects if objects[0][2] else objects[1:]


def _parse_column(name: str, lines: _Lines) -> list[object]:
    """Parse a partition or vector: `*Vertices N`, then N numbers."""
    cells = [(line_number, cell) for line_number, row in lines for cell in row]
    header = lines[0][1] if lines else []
    if len(header) < 2 or header[0].lower() != "*vertices":
        raise InputError(f"{name!r} must start with *Vertices N")
    values = []
    for line_number, cell in cells[len(header) :]:
        values.append(parse_scalar(cell))
        if isinstance(values[-1], str):
            raise InputError(f"line {line_number}: expected a number; got {cell!r}")
    if str(len(values)) != header[1]:
        raise InputError(f"line {lines[0][0]}: expected {header[1]} values; got {len(values)}")
    return values


def _parse_network(title: str, lines: _Lines, read_options: ReadOptions) -> Edges:
    """Parse one network. A node's name is its label, or else its number."""
    reader = _PajekReader()
    for line_number, cells in lines:
        try:
            reader.read_line(cells, line_number)
        except InputError as error:
            raise InputError(f"line {line_number}: {error}") from None
    if reader.node_attributes is None:
        raise InputError(_NO_VERTICES)
    reader.end_section()
    elements = reader.elements
    for node in range(1, reader.node_count + 1):
        elements.add_node(node, reader.node_attributes.get(node, {}), 0)
    directed = resolve_direction(reader.directions, reader.section.startswith("arcs"), read_options)
    edges = elements.to_edges(directed, True, {})
    return replace(
        edges,
        names=[row.get("label", node) for node, row in enumerate(elements.node_attributes, 1)],
        direction="arcs" if reader.matrix_row else edges.direction,
        ids=[title] if title else None,
    )


class _PajekReader:
    """A line-by-line Pajek parser, whose state is the current section."""

    def __init__(self) -> None:
        self.elements = GraphElements()
        self.node_attributes: dict[int, dict[str, Any]] | None = None  # None before *Vertices
        self.directions: set[bool] = set()
        self.section = ""
        self.relation: dict[str, object] = {}
        self.node_count = 0
        self.first_mode_count = 0  # nodes in the first mode of a two-mode network, else 0
        self.matrix_row = 0

    def read_line(self, cells: list[str], line: int) -> None:
        """Process the `cells` of one line. `line` is the line number, for error messages."""
        if cells[0].startswith("*"):
            self._start_section(cells[0][1:].lower(), cells[1:])
        elif self.node_attributes is None:
            raise InputError(_NO_VERTICES)
        elif self.section == "vertices":
            if (node := self._parse_node(cells[0])) in self.node_attributes:
                raise InputError(f"node {node} is declared twice")
            label = {"label": cells[1]} if cells[1:] else {}
            self.node_attributes[node] = label | _parse_attributes(cells[2:], ("x", "y", "z"))
        elif self.section == "matrix":
            self._read_matrix_row(cells, line)
        elif self.section.endswith("list"):
            for target in cells[1:]:
                self._add_edge(self._parse_node(cells[0]), self._parse_node(target), {}, line)
        elif len(cells) < 2:
            raise InputError("an edge needs a source and a target")
        else:
            attributes = _parse_attributes(cells[2:], ("weight",)) if cells[2:] else {}
            self._add_edge(self._parse_node(cells[0]), self._parse_node(cells[1]), attributes, line)

    def _start_section(self, section: str, cells: list[str]) -> None:
        """End the current section and start `section`, whose arguments are `cells`."""
        self.end_section()
        if section == "vertices" and self.node_attributes is None and cells:
            self.node_count = _parse_integer(cells[0])
            validate_node_count(self.node_count)
            self.first_mode_count = _parse_integer(cells[1]) if cells[1:] else 0
            self.node_attributes = {}
        elif self.node_attributes is None:
            raise InputError(_NO_VERTICES)
        elif section not in _SECTIONS:
            raise InputError(f"*{section} is not allowed here; start each network with *Network")
        self.section = section
        self.matrix_row = 0 if section == "matrix" else self.matrix_row
        self.relation = {"relation": cells[0][1:]} if cells and cells[0].startswith(":") else {}

    def end_section(self) -> None:
        """Raise `InputError` if the current section is a matrix with the wrong row count."""
        row_count = self.first_mode_count or self.node_count
        if self.section == "matrix" and self.matrix_row != row_count:
            raise InputError(f"the matrix has {self.matrix_row} rows; expected {row_count}")

    def _read_matrix_row(self, cells: list[str], line: int) -> None:
        """Add an arc for each non-zero weight, and its reverse in a two-mode network."""
        self.matrix_row += 1
        if len(cells) != self.node_count - self.first_mode_count:
            raise InputError(f"expected {self.node_count - self.first_mode_count} numbers")
        for target, weight in enumerate(map(parse_scalar, cells), self.first_mode_count + 1):
            if isinstance(weight, str):
                raise InputError(f"expected a number; got {weight!r}")
            if weight:
                self._add_edge(self.matrix_row, target, {"weight": weight}, line)
                if self.first_mode_count:
                    self._add_edge(target, self.matrix_row, {"weight": weight}, line)

    def _add_edge(self, source: int, target: int, attributes: dict[str, Any], line: int) -> None:
        self.elements.add_edge((source, target), attributes | self.relation, line)
        self.directions.add(not self.section.startswith("edges"))

    def _parse_node(self, cell: str) -> int:
        """Parse a node number, from 1 to the node count."""
        if not 1 <= (node := _parse_integer(cell)) <= self.node_count:
            raise InputError(f"nodes are numbered 1 to {self.node_count}; got {cell}")
        return node


def _parse_integer(cell: str) -> int:
    if not cell.isdecimal() or len(cell) > 18:
        raise InputError(f"expected a non-negative integer; got {cell!r}")
    return int(cell)


def _parse_attributes(cells: list[str], numeric_names: tuple[str, ...]) -> dict[str, Any]:
    """Parse leading numbers as `numeric_names`, an optional shape, then key-value pairs."""
    values = [parse_scalar(cell) for cell in cells]
    count = 0
    while count < min(len(numeric_names), len(cells)) and not isinstance(values[count], str):
        count += 1
    start = count + (len(cells) - count) % 2
    keywords = dict(zip(cells[start::2], values[start + 1 :: 2], strict=True))
    return dict(zip(numeric_names, values[:count], strict=False)) | keywords

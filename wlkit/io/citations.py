"""Read node classification benchmarks that are an edge file beside a node file.

LINQS stores Cora, CiteSeer and WebKB as NAME.cites and NAME.content. Geom-GCN (Pei et al. 2020)
stores its data sets as out1_graph_edges.txt and out1_node_feature_label.txt.
"""

import re
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from wlkit.errors import InputError, format_count
from wlkit.graphs import ReadOptions
from wlkit.graphs.edges import Edges
from wlkit.io.files import decode_text, prefix_errors, read_bytes
from wlkit.io.values import parse_scalar
from wlkit.runtime.kernels import Array
from wlkit.runtime.memory import require_memory

_NAME_ENDINGS = {  # of the edge file and the node file
    "linqs": (".cites", ".content"),
    "geom-gcn": ("_graph_edges.txt", "_node_feature_label.txt"),
}
_NODE_HEADER = re.compile(r"(?i)node[_ ]?id\s+feature(\(feature_amount:\d+\))?\s+label")


class _NodeTable(NamedTuple):
    names: list[str]
    features: Array  # [nodes, features]
    targets: list[object]


def detect_layout(path: Path) -> str | None:
    """Return "linqs" or "geom-gcn" if `path` is one of such a pair of files, or their directory."""
    return next((layout for layout in _NAME_ENDINGS if _find_file_pairs(path, layout)), None)


def _find_file_pairs(path: Path, layout: str) -> list[tuple[Path, Path]]:
    """Return each edge file and node file that exist together, and include or lie in `path`."""
    edge_ending, node_ending = _NAME_ENDINGS[layout]
    if path.is_dir():
        files = [*path.glob("*"), *path.glob("raw/*")]
    elif path.name.lower().removesuffix(".gz").endswith((edge_ending, node_ending)):
        files = list(path.parent.glob("*"))
    else:
        return []
    files_by_key = {str(file).lower().removesuffix(".gz"): file for file in sorted(files)[::-1]}
    pairs = [
        (file, node_file)
        for key, file in sorted(files_by_key.items())
        if key.endswith(edge_ending)
        and (node_file := files_by_key.get(key.removesuffix(edge_ending) + node_ending))
    ]
    key = str(path).lower().removesuffix(".gz")
    return [pair for pair in pairs if path.is_dir() or files_by_key.get(key) in pair]


def read_file_pair(path: Path, layout: str, read_options: ReadOptions) -> Edges:
    """Read one graph, with the features as its node labels `x`, and the classes as its target."""
    from wlkit.io.table import parse_edge_table  # Arrow is slow to import

    if read_options.nodes is not None and path.is_file():  # the user's table replaces the node file
        return parse_edge_table(decode_text(read_bytes(path)), read_options, False)
    if len(file_pairs := _find_file_pairs(path, layout)) != 1:
        expected = " and ".join(f"NAME{ending}" for ending in _NAME_ENDINGS[layout])
        raise InputError(
            f"expected one pair of files {expected}; found {len(file_pairs)}"
            + ". Pass one of the files" * bool(file_pairs)
        )
    edge_file, node_file = file_pairs[0]
    with prefix_errors(edge_file.name):
        edges = parse_edge_table(decode_text(read_bytes(edge_file)), ReadOptions(), False)
    with prefix_errors(node_file.name):
        nodes = _parse_node_table(decode_text(read_bytes(node_file)), layout)
    indices = {name: index for index, name in enumerate(nodes.names)}
    edge_names = [] if edges.names is None else list(map(str, edges.names))
    node_index = np.array([indices.setdefault(name, len(indices)) for name in edge_names])
    pairs = node_index[edges.pairs]
    is_unlisted = pairs >= len(nodes.names)
    # CiteSeer cites papers that have no content. A first row with two such names is no citation.
    invalid_rows = is_unlisted[:1].all(1) if layout == "linqs" else is_unlisted.any(1)
    for row in np.flatnonzero(invalid_rows)[:1].tolist():
        name = list(indices)[pairs[row].max()]
        raise InputError(
            f"{edge_file.name}, {edges.describe_row(row)}: {name!r} is no node of {node_file.name}"
        )
    notes = [*edges.notes, f"read {edge_file.name} with {node_file.name}"]
    if unlisted_count := len(indices) - len(nodes.names):
        notes.append(
            f"{node_file.name} lacks {format_count(unlisted_count, 'node')} of {edge_file.name}; "
            "their features are 0, and they have no target"
        )
    return replace(
        edges,
        sizes=[len(indices)],
        pairs=pairs[:, ::-1] if layout == "linqs" else pairs,  # LINQS lists the cited paper first
        node_columns={
            "x": np.pad(nodes.features, ((0, unlisted_count), (0, 0))),
            "y": nodes.targets + [None] * unlisted_count,
        },
        node_label_column="x",
        ignored_columns=frozenset({"y"}),
        names=list(indices),
        notes=tuple(notes),
        used_options=frozenset(),
        target="y",
    )


def _parse_node_table(text: str, layout: str) -> _NodeTable:
    """Parse one line `ID FEATURES CLASS` per node. Geom-GCN's nodes are sorted by their ids."""
    rows: dict[str, tuple[Array, object]] = {}
    has_indices = False  # whether a line lists the indices of its non-zero features
    width = None
    for number, line in enumerate(map(str.strip, text.split("\n")), 1):
        if header := _NODE_HEADER.fullmatch(line.replace('"', "")):
            has_indices = bool(header[1])
        elif line and not line.startswith(("#", "%")):
            try:
                name, features, target = _parse_node_line(line, layout, has_indices)
                if name in rows:
                    raise InputError(f"node {name!r} is declared twice")
                if not has_indices and len(features) != (width := width or len(features)):
                    raise InputError(f"expected {width:,} features; got {len(features):,}")
            except InputError as error:
                raise InputError(f"line {number}: {error}") from None
            rows[name] = features, target
    if not rows:
        raise InputError("the file contains no node")
    names = sorted(rows, key=int) if layout == "geom-gcn" else list(rows)
    vectors, targets = zip(*(rows[name] for name in names), strict=True)
    matrix = _expand_indices(vectors) if has_indices else np.stack(vectors)
    return _NodeTable(names, matrix, list(targets))


def _parse_node_line(line: str, layout: str, has_indices: bool) -> tuple[str, Array, object]:
    """Return a node's name, features (or their indices, if `has_indices`) and class."""
    cells = [cell.strip(' "') for cell in line.split("\t" if "\t" in line else None)]
    try:
        name, *values, target = cells
        if layout == "geom-gcn":
            (joined_values,) = values
            name, values = str(int(name)), joined_values.split(",") if joined_values else []
        features = np.array(values, np.uint32 if has_indices else float)
        if not has_indices and not len(features):
            raise ValueError
    except (ValueError, OverflowError):
        numbers = "numbers joined by commas" if layout == "geom-gcn" else "numbers"
        raise InputError(
            f"expected an id, {numbers} and a class, separated by tabs; got {line[:60]!r}"
        ) from None
    return name, features, parse_scalar(target)


def _expand_indices(vectors: tuple[Array, ...]) -> Array:
    """Return the 0/1 matrix [nodes, features] that has a 1 at each index in `vectors`."""
    columns = np.concatenate(vectors)
    width = int(columns.max(initial=0)) + 1
    require_memory(8 * len(vectors) * width, "the feature matrix")
    matrix = np.zeros((len(vectors), width))
    matrix[np.repeat(np.arange(len(vectors)), list(map(len, vectors))), columns] = 1
    return matrix

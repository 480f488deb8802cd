"""Parse the text format of the GIN paper (Xu et al. 2019).

The first line is the graph count. Each graph is a line `NODES CLASS`, followed by a line `LABEL
DEGREE NEIGHBOUR... [FEATURE...]` for each node.
"""

import re

import numpy as np

from wlkit.errors import InputError
from wlkit.graphs.edges import Edges
from wlkit.io.values import parse_scalar

_FIRST_LINES = re.compile(r"\s*\d+ *\n\s*\d+[ \t]+\S+ *\n\s*\S+[ \t]+\d+\s")


def is_gin_format(text: str) -> bool:
    """Return whether `text` starts like a GIN file. No edge list starts with a single number."""
    return bool(_FIRST_LINES.match(text[:1000]))


def parse_gin(text: str) -> Edges:
    """Parse all the graphs, with their node labels, node features and classes."""
    rows = ((i, row) for i, line in enumerate(text.split("\n"), 1) if (row := line.split()))
    sizes: list[int] = []
    classes: list[object] = []
    labels: list[object] = []
    features: list[list[float]] = []
    degrees: list[int] = []
    neighbors: list[int] = []
    line = 1
    try:
        line, (graph_count,) = next(rows)
        for _ in range(int(graph_count)):
            line, (size, target) = next(rows)
            sizes.append(int(size))
            classes.append(parse_scalar(target))
            for _ in range(sizes[-1]):
                line, (label, degree, *fields) = next(rows)
                adjacent = list(map(int, fields[: int(degree)]))
                if len(adjacent) != int(degree) or (
                    adjacent and not 0 <= min(adjacent) <= max(adjacent) < sizes[-1]
                ):
                    raise ValueError
                labels.append(parse_scalar(label))
                features.append(list(map(float, fields[len(adjacent) :])))
                degrees.append(len(adjacent))
                neighbors += adjacent
        for line, _ in rows:  # noqa: B007 (no row may follow the last graph)
            raise ValueError
    except (ValueError, StopIteration):
        raise InputError(
            f"line {line}: the file starts with a count of graphs, as the GIN paper's files do, "
            "but this line breaks that format. If the first line is a count of nodes above an "
            "edge list, delete it"
        ) from None
    graph_offsets = np.repeat(np.repeat(np.cumsum(sizes, dtype=int) - sizes, sizes), degrees)
    sources = np.repeat(np.arange(len(degrees)), degrees)
    return Edges(
        sizes,
        np.stack([sources, graph_offsets + np.array(neighbors, np.int64)], axis=1),
        "open",
        is_multigraph=False,
        node_columns={"labels": labels} | ({"attributes": features} if any(features) else {}),
        node_label_column="labels",
        graph_columns={"graph_labels": classes},
        target="graph_labels",
    )

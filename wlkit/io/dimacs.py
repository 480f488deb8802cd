"""Parse DIMACS: `p edge N M`, then `e U V` edges or `a U V` arcs, and bliss's `n V COLOUR`.

PACE files are the same, except that their edges are `U V` with no prefix.
"""

import numpy as np

from wlkit.errors import InputError
from wlkit.graphs.edges import Edges
from wlkit.graphs.graph import validate_node_count
from wlkit.io.values import parse_cell


def parse_dimacs(text: str) -> Edges:
    """Parse one graph, and validate its edge count against the p line."""
    counts: list[int] = []  # the node and edge counts of the p line
    endpoints: list[int] = []
    line_numbers: list[int] = []
    weights: list[object] = []
    colors: dict[int, object] = {}
    edge_kinds = set()
    for line_number, line in enumerate(text.split("\n"), 1):
        kind, *fields = line.split() or ["c"]
        if kind[0] in "c#%":
            continue
        if kind.isdecimal() and len(fields) == 1:
            kind, fields = "e", [kind, *fields]
        try:
            if kind == "p" and not counts and len(fields) == 3:
                counts = [_parse_bounded_int(field, 0, 2**62) for field in fields[1:]]
                validate_node_count(counts[0])
            elif kind in ("e", "a") and counts and len(fields) in (2, 3):
                endpoints += [_parse_bounded_int(field, 1, counts[0]) - 1 for field in fields[:2]]
                weights.append(parse_cell(fields[2]) if fields[2:] else None)
                line_numbers.append(line_number)
                edge_kinds.add(kind)
            elif kind == "n" and counts and len(fields) == 2:
                color = parse_cell(fields[1])
                if (
                    colors.setdefault(_parse_bounded_int(fields[0], 1, counts[0]) - 1, color)
                    != color
                ):
                    raise ValueError(f"node {fields[0]} has two colours")
            else:
                expected = "e U V, a U V or n V COLOUR" if counts else "p edge NODES EDGES"
                raise ValueError(f"expected {expected}")
        except ValueError as error:
            raise InputError(f"line {line_number}: {error}") from None
    if not counts or len(edge_kinds) > 1:
        raise InputError("the file mixes e and a lines" if counts else "the file has no p line")
    (node_count, edge_count), pairs = counts, np.array(endpoints, np.int64).reshape(-1, 2)
    # Files that list each edge in both directions declare the count of either lines or edges.
    if edge_count != len(pairs) and edge_count != len(np.unique(np.sort(pairs), axis=0)):
        raise InputError(f"the p line declares {edge_count:,} edges, but {len(pairs):,} follow")
    return Edges(
        [node_count],
        pairs,
        "directed" if "a" in edge_kinds else "open",
        is_multigraph="a" in edge_kinds,
        node_columns={"color": [colors.get(v, 0) for v in range(node_count)]} if colors else {},
        edge_columns={"weight": weights} if any(w is not None for w in weights) else {},
        node_label_column="color" if colors else None,
        names=range(1, node_count + 1),
        describe_row=lambda row: f"line {line_numbers[row]}",
    )


def _parse_bounded_int(text: str, min_value: int, max_value: int) -> int:
    if not text.isdecimal() or not min_value <= int(text) <= max_value:
        raise ValueError(f"expected an integer from {min_value} to {max_value}; got {text!r}")
    return int(text)

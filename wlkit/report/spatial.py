"""The content of a drawing in three dimensions, which the page's script projects and turns."""

from itertools import pairwise
from typing import NamedTuple

import numpy as np

from wlkit.graphs import Graph, Labels
from wlkit.records.picture import GeometricDifference, SpatialView
from wlkit.report.palette import get_fill_color

_RADIUS = 120  # of the sphere that holds both graphs, in pixels


class SpatialScene(NamedTuple):
    """One graph, with node indices that count through both graphs."""

    points: dict[int, list[float]]
    fills: dict[int, str]
    lines: list[tuple[int, int, str]]  # two nodes and a CSS class
    marked_nodes: tuple[int, ...]
    caption: str


def build_spatial_scenes(pair: Graph, view: SpatialView) -> list[SpatialScene]:
    """Scale both graphs alike, and mark `view.difference` in each."""
    points = view.positions * _RADIUS / (np.linalg.norm(view.positions, axis=1).max(initial=0) or 1)
    codes = (pair.node_labels or Labels.unlabeled(pair.num_nodes)).drop_unused_values().codes
    difference, scenes = view.difference, []
    for side, (start, stop) in enumerate(pairwise(pair.offsets.tolist())):
        nodes, marked = range(start, stop), difference.nodes[side] if difference else ()
        edges = sorted({(min(arc), max(arc)) for arc in pair.arcs.tolist() if arc[0] in nodes})
        marks = [(marked[0], node) for node in marked[1:]] if len(marked) == 4 else pairwise(marked)
        scenes.append(
            SpatialScene(
                {node: points[node].tolist() for node in nodes},
                {node: get_fill_color(codes[node]) for node in nodes},
                [(u, v, "edge") for u, v in edges] + [(u, v, "mark") for u, v in marks],
                marked,
                _describe_difference(pair, difference, side) if difference else "",
            )
        )
    return scenes


def _describe_difference(pair: Graph, difference: GeometricDifference, side: int) -> str:
    names, value = list(map(pair.get_node_name, difference.nodes[side])), difference.values[side]
    if difference.kind == "handedness":
        hand = "right" if value > 0 else "left"
        return f"from node {names[0]}, nodes {', '.join(names[1:])} are {hand}-handed"
    digits = next((n for n in range(4, 9) if len({f"{x:.{n}g}" for x in difference.values}) > 1), 9)
    unit = "°" if difference.kind == "angle" else ""
    return f"the {difference.kind} {'-'.join(names)} is {value:.{digits}g}{unit}"

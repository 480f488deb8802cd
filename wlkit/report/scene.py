"""Compute a drawing's geometry in pixels, so that edges avoid nodes and captions never overlap.

Node indices count through both graphs of the pair.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from rich.cells import cell_len
from scipy.linalg import orthogonal_procrustes
from scipy.spatial.distance import pdist

from wlkit.graphs import Graph
from wlkit.report import chemistry, layout
from wlkit.report.labels import DrawingLabels
from wlkit.runtime.kernels import Array

NODE_RADIUS = 12
CHAR_WIDTH = 6.6  # of a monospace character in a caption
_LINE_HEIGHT = 16
_CLEARANCE = NODE_RADIUS + 6  # the minimum distance from an edge to another node's centre
_MIN_EDGE_LENGTH = 52
_SCALE_GROWTH = 1.15
_MAX_ATTEMPTS = 7
# Candidate sideways offsets of an edge's midpoint, in order of preference.
_BENDS = [0, *(side * depth for depth in (10, 20, 30, 42, 56, 75, 100) for side in (1, -1))]
_BOND_OFFSETS: dict[str, list[float]] = {
    "single": [0],
    "double": [-2.5, 2.5],
    "aromatic": [-2.5, 2.5],
    "triple": [-4, 0, 4],
}
# Unit vectors at multiples of 30 degrees, shape [12, 2], in order of preference.
_ANGLES = 2 * np.pi * (np.array([0, 6, 3, 9, 1, 11, 5, 7, 2, 10, 4, 8]) / 12 - 0.25)
_DIRECTIONS = np.stack([np.cos(_ANGLES), np.sin(_ANGLES)], axis=1)
# Candidate positions of a caption along its edge, in order of preference.
_CAPTION_FRACTIONS = np.array(
    [0.5, 0.4, 0.6, 0.3, 0.7, 0.45, 0.55, 0.35, 0.65, 0.22, 0.78, 0.15, 0.85]
)


class Caption(NamedTuple):
    """The text of a node or an edge, centred on (x, y)."""

    text: str
    x: float
    y: float
    width: float
    is_node_caption: bool
    label_only: str = ""  # a node's label without its name, shown when names are hidden


class SceneEdge(NamedTuple):
    """One drawn edge, which represents all parallel arcs between `ends`."""

    ends: tuple[int, int]
    curve: Array  # [3, 2] Bézier control points; for a loop, the node's and the circle's centres
    caption: str
    bond_order: str  # a key of _BOND_OFFSETS

    @property
    def is_loop(self) -> bool:
        return self.ends[0] == self.ends[1]

    @property
    def stroke_offsets(self) -> Array:
        """The sideways offset of each line of the bond, shape [line_count, 2]."""
        direction = self.curve[2] - self.curve[0]
        return np.outer(
            _BOND_OFFSETS[self.bond_order], direction[::-1] * (1, -1) / np.linalg.norm(direction)
        )

    @property
    def arrowhead(self) -> Array:
        """The corners, shape [3, 2], of a triangle whose tip touches the target node."""
        points = _evaluate_bezier(self.curve, np.linspace(0, 1, 200))
        tip = points[np.linalg.norm(points - points[-1], axis=1) > NODE_RADIUS][-1]
        backward = (tip - points[-1]) / np.linalg.norm(tip - points[-1])
        normal = backward[::-1] * (4, -4)
        return np.array([tip, tip + 9 * backward + normal, tip + 9 * backward - normal])


@dataclass(frozen=True)
class Scene:
    """The geometry of one graph's drawing."""

    nodes: dict[int, Array]  # node index -> centre
    edges: list[SceneEdge]
    captions: list[Caption]
    omitted_captions: int  # the number of captions that had no free position

    @property
    def bounds(self) -> Array:
        """The minimum and maximum corners of the bounding box, shape [2, 2]."""
        points = [np.zeros(2)] if not self.nodes else list(self.nodes.values())
        points += [_evaluate_bezier(edge.curve, np.array([0.5]))[0] for edge in self.edges]
        points += [np.array([c.x + s * c.width / 2, c.y]) for c in self.captions for s in (-1, 1)]
        return np.array(
            [np.min(points, axis=0) - 2 * NODE_RADIUS, np.max(points, axis=0) + 2 * NODE_RADIUS]
        )


def build_scenes(pair: Graph, alignment: Array | None, labels: DrawingLabels) -> list[Scene]:
    """Return a scene for each graph of `pair`, or an empty list if no layout avoids overlaps.

    Each layout is tried at increasing scales until all captions fit. `alignment` maps the second
    graph's nodes to the first graph's positions, as in `PairPicture`.
    """
    for positions in _iter_layouts(pair, alignment):
        min_distance = min(
            (pdist(points).min() for points in positions if len(points) > 1), default=1
        )
        if min_distance < 0.3:
            continue
        extent = max(np.ptp(points, axis=0).max() if len(points) else 0 for points in positions)
        base_scale = max(
            _MIN_EDGE_LENGTH,
            2.2 * _CLEARANCE / min_distance,
            min(1.7 * _MIN_EDGE_LENGTH, 220 / (extent + 0.1)),
        )
        for attempt in range(_MAX_ATTEMPTS):
            scale = base_scale * _SCALE_GROWTH**attempt
            candidates = [
                _build_scene(pair, side, scale * positions[side], labels) for side in (0, 1)
            ]
            scenes = [scene for scene in candidates if scene]
            is_acceptable = attempt == _MAX_ATTEMPTS - 1 or not any(
                scene.omitted_captions for scene in scenes
            )
            if len(scenes) == 2 and is_acceptable:
                return scenes
    return []


def _iter_layouts(pair: Graph, alignment: Array | None) -> Iterator[list[Array]]:
    """Yield candidate node positions for both graphs, in order of preference."""
    first, second = pair
    if chemistry.is_molecule(pair):
        a, b = (points - points.mean(axis=0) for points in map(chemistry.compute_positions, pair))
        if alignment is not None:
            is_aligned = alignment < len(a)
            b = b @ orthogonal_procrustes(b[is_aligned], a[alignment[is_aligned]])[0]
        yield [a, b]
    for lay_out in (layout.compute_stress_layout, layout.compute_circular_layout):
        if alignment is None:
            yield [lay_out(graph.num_nodes, graph.arcs) for graph in pair]
        else:
            union_positions = lay_out(
                int(pair.sizes.max()), np.concatenate([first.arcs, alignment[second.arcs]])
            )
            yield [union_positions[: first.num_nodes], union_positions[alignment]]


def _build_scene(pair: Graph, side: int, points: Array, labels: DrawingLabels) -> Scene | None:
    """Route the edges and place the captions of graph `side`; return None if an edge is blocked."""
    nodes = dict(enumerate(points, int(pair.offsets[side])))
    arcs: dict[tuple[int, int], list[int]] = {}
    for arc, (source, target) in enumerate(pair.arcs.tolist()):
        if source in nodes and (pair.directed or source <= target):
            arcs.setdefault((source, target), []).append(arc)
    bond_orders = chemistry.list_bond_orders(pair)
    edges = []
    for ends, parallel_arcs in arcs.items():
        if ends[0] == ends[1]:
            curve = _route_loop(
                ends[0], nodes, [end for other in arcs if ends[0] in other for end in other]
            )
        else:
            curve = _route_edge(ends, nodes, is_bidirectional=ends[::-1] in arcs)
        if curve is None:
            return None
        edges.append(
            SceneEdge(
                ends,
                curve,
                _join_edge_labels([labels.arc_labels[a] for a in parallel_arcs]),
                bond_orders[parallel_arcs[0]],
            )
        )
    expected_count = len(nodes) + sum(bool(edge.caption) for edge in edges)
    captions = list(_place_captions(nodes, edges, labels))
    return Scene(nodes, edges, captions, expected_count - len(captions))


def _join_edge_labels(labels: list[str]) -> str:
    """Join the labels of parallel edges into one caption, such as "a×2, b"."""
    counts = {label: labels.count(label) for label in sorted(labels)}
    return ", ".join(label if n == 1 else f"{label}×{n}" for label, n in counts.items())


def _evaluate_bezier(curve: Array, fractions: Array) -> Array:
    """Return the points, shape [len(fractions), 2], of a quadratic Bézier curve."""
    return (
        np.stack([(1 - fractions) ** 2, 2 * fractions * (1 - fractions), fractions**2], axis=1)
        @ curve
    )


def _get_other_positions(nodes: dict[int, Array], ends: tuple[int, ...]) -> Array:
    """Return the positions, shape [n, 2], of all nodes except `ends`."""
    return np.array([point for node, point in nodes.items() if node not in ends]).reshape(-1, 2)


def _route_edge(
    ends: tuple[int, int], nodes: dict[int, Array], is_bidirectional: bool
) -> Array | None:
    """Return the straightest Bézier curve between `ends` that avoids all other nodes, or None.

    If `is_bidirectional`, the two opposite arcs bend to opposite sides.
    """
    start, end = (nodes[node] for node in ends)
    length = np.linalg.norm(end - start)
    normal = (end - start)[::-1] * (1, -1) / length
    obstacles = _get_other_positions(nodes, ends)
    # If one side is blocked, both arcs use the other. The shift by 6 keeps them from coinciding.
    bends = [bend if bend > 0 else bend - 6 for bend in _BENDS[1:]] if is_bidirectional else _BENDS
    for bend in (bend for bend in bends if abs(bend) <= 0.4 * length):
        curve = np.array([start, (start + end) / 2 + 2 * bend * normal, end])
        points = _evaluate_bezier(curve, np.linspace(0, 1, 17 if bend else 2))
        displacements = layout.project_onto_segments(obstacles, points[:-1], points[1:])[0]
        if ((displacements**2).sum(axis=-1) >= _CLEARANCE**2).all():
            return curve
    return None


def _route_loop(node: int, nodes: dict[int, Array], neighbors: list[int]) -> Array | None:
    """Return a self-loop's curve in the free direction farthest from the node's edges, or None."""
    edges = np.array([nodes[v] - nodes[node] for v in neighbors if v != node]).reshape(-1, 2)
    max_cosines = (_DIRECTIONS @ (edges.T / np.linalg.norm(edges, axis=1))).max(axis=1, initial=-1)
    for direction in _DIRECTIONS[np.argsort(max_cosines, kind="stable")]:
        center = nodes[node] + 1.3 * NODE_RADIUS * direction
        if (
            np.linalg.norm(_get_other_positions(nodes, (node,)) - center, axis=1)
            > 2.2 * NODE_RADIUS
        ).all():
            return np.array([nodes[node], center, center])
    return None


def _place_captions(
    nodes: dict[int, Array], edges: list[SceneEdge], labels: DrawingLabels
) -> Iterator[Caption]:
    """Yield the edge captions and then the node captions, omitting those with no free position.

    An edge caption takes its first free position. A node caption takes the one with the fewest
    edges across it and the fewest nodes and captions near it.
    """
    loops = [edge.curve[1] for edge in edges if edge.is_loop]
    centers = np.array([*nodes.values(), *loops]).reshape(-1, 2)
    half_sizes = np.full(centers.shape, NODE_RADIUS + 1.0)
    drawn_points = np.vstack(
        [centers, *(_evaluate_bezier(edge.curve, np.linspace(0, 1, 24)) for edge in edges)]
    )

    def list_positions_around(point: Array, half_size: Array) -> Array:
        """Return a caption's candidate centres around the node at `point`, one per direction."""
        distances = ((half_size + NODE_RADIUS + 5) / (np.abs(_DIRECTIONS) + 1e-9)).min(
            axis=1, keepdims=True
        )
        return point + _DIRECTIONS * distances

    requests: list[tuple[str, str, SceneEdge | int]] = [
        (e.caption, "", e) for e in edges if e.caption
    ]
    for node in nodes:
        label = labels.node_labels[node]
        requests.append(
            (f"{labels.names[node]}: {label}" if label else labels.names[node], label, node)
        )
    for text, label_only, anchor in requests:
        half_size = np.array([CHAR_WIDTH * cell_len(text) + 3, _LINE_HEIGHT]) / 2
        if not isinstance(anchor, SceneEdge):
            candidates = list_positions_around(nodes[anchor], half_size)
        else:
            candidates = (
                list_positions_around(anchor.curve[1], half_size)
                if anchor.is_loop
                else _evaluate_bezier(anchor.curve, _CAPTION_FRACTIONS)
            )
        candidates = candidates[
            (np.abs(candidates[:, None] - centers) >= half_sizes + half_size)
            .any(axis=2)
            .all(axis=1)
        ]
        if not len(candidates):
            continue
        if not isinstance(anchor, SceneEdge):
            crossings = (
                (np.abs(candidates[:, None] - drawn_points) < half_size + 2).all(axis=2).sum(axis=1)
            )
            neighbor_counts = (
                (np.abs(candidates[:, None] - centers) < half_sizes + half_size + 10)
                .all(axis=2)
                .sum(axis=1)
            )
            candidates = candidates[np.argsort(crossings + 3 * neighbor_counts, kind="stable")]
        centers = np.vstack([centers, candidates[0]])
        half_sizes = np.vstack([half_sizes, half_size])
        x, y = candidates[0]
        yield Caption(
            text, x, y, CHAR_WIDTH * cell_len(text), not isinstance(anchor, SceneEdge), label_only
        )

"""Decide congruence: whether a rigid motion maps one graph, with labels and edges, to another."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import chain
from typing import Literal, NamedTuple

import numpy as np

from wlkit.graphs import Graph, Items, Labels
from wlkit.graphs.positions import center_positions, compute_tolerances
from wlkit.runtime.kernels import Array
from wlkit.wl.color.arcs import compute_initial_colors
from wlkit.wl.color.coloring import refine_separately
from wlkit.wl.geometric.classes import Measurements
from wlkit.wl.hashing import combine_keys, find_representatives
from wlkit.wl.isomorphism import IsomorphismResult, find_isomorphism

# "rotation" includes translation. "mirror" needs a reflection as well.
CongruenceKind = Literal["rotation", "mirror", "no", "undecided"]


class Congruence(NamedTuple):
    """How two items are congruent and, if they are, the node mapping."""

    kind: CongruenceKind
    mapping: Array | None = None  # for each node of the first graph, its index in the second

    def to_isomorphism(self) -> IsomorphismResult:
        """Convert to a verdict in which only a rotated and translated copy is isomorphic."""
        if self.kind == "rotation":
            return IsomorphismResult("isomorphic", self.mapping)
        return IsomorphismResult("undecided" if self.kind == "undecided" else "not isomorphic")


def find_congruence(pair: Items) -> Congruence:
    """Search for a rigid motion, up to rounding, that maps the first item to the second."""
    graphs = pair.to_marked_graphs()
    return _match_graphs(graphs, compute_tolerances(graphs).max())


def find_congruence_classes(
    graphs: Graph, keys: Array, allow_mirror: bool, tolerances: Array | None = None
) -> Array:
    """Return, for each graph, the first one that has its key and is congruent to it.

    `tolerances` bounds the error of each graph's distances; by default, it is inferred.
    """
    tolerances = compute_tolerances(graphs) if tolerances is None else tolerances
    radii = Measurements.from_values(
        np.linalg.norm(center_positions(graphs), axis=1), tolerances.repeat(graphs.sizes)
    )
    colors = combine_keys(compute_initial_colors(graphs), keys.repeat(graphs.sizes))
    digests = refine_separately(graphs, radii.refine_colors(colors))
    buckets = find_representatives(combine_keys(keys, digests))
    accepted = ("rotation", "mirror") if allow_mirror else ("rotation",)

    def is_congruent(first: int, second: int) -> bool:
        pair = np.array([first, second])
        return _match_graphs(graphs[pair], tolerances[pair].max()).kind in accepted

    # Congruence up to rounding is not transitive, so a class is a connected component.
    representatives = np.arange(len(graphs))
    classes: dict[int, list[list[int]]] = {}
    for index in np.flatnonzero(buckets != representatives).tolist():
        known = classes.setdefault(buckets[index], [[int(buckets[index])]])
        matches = [members for members in known if any(is_congruent(i, index) for i in members)]
        merged = sorted([index, *chain.from_iterable(matches)])
        known[:] = [merged, *(members for members in known if members not in matches)]
        representatives[merged] = merged[0]
    return representatives


def _match_graphs(pair: Graph, tolerance: float) -> Congruence:
    """Try each rotation, then each reflection, that is consistent with two anchor nodes."""
    if pair.sizes[0] != pair.sizes[1]:
        return Congruence("no")
    if not pair.num_nodes:
        return Congruence("rotation", np.empty(0, np.int64))
    source, target = np.split(center_positions(pair), 2)
    anchors, max_error = source[_select_anchors(source)], 4 * tolerance
    source = source @ _build_frame(anchors)
    labels = pair.node_labels or Labels.unlabeled(pair.num_nodes)
    signs: dict[CongruenceKind, int] = {"rotation": 1, "mirror": -1}
    for kind, sign in signs.items():
        is_undecided = False
        for images in _iter_anchor_images(anchors, target, max_error):
            moved = target @ _build_frame(target[images]) * [1, 1, sign]
            sites = _cluster_points(np.concatenate([source, moved]), max_error)
            if not np.array_equal(*np.sort(sites.reshape(2, -1))):
                continue
            # Several nodes may share a site, and the edges must match too.
            site_labels = Labels.zip_columns([labels, Labels.from_values(sites)])
            result = find_isomorphism(Items(replace(pair, node_labels=site_labels)))
            if result.mapping is not None:
                return Congruence(kind, result.mapping)
            is_undecided |= result.verdict == "undecided"
        if is_undecided:
            return Congruence("undecided")
    return Congruence("no")


def _build_frame(anchors: Array) -> Array:
    """Return a right-handed orthonormal basis, as columns, whose first two span `anchors`."""
    frame, triangle = np.linalg.qr(anchors.T)
    frame = frame * np.where(triangle.diagonal() < 0, -1, 1)
    return np.column_stack([frame, np.cross(*frame.T)])


def _cluster_points(points: Array, radius: float) -> Array:
    """Number the groups of `points` that are connected by steps of at most `radius`."""
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components
    from scipy.spatial import KDTree

    pairs = KDTree(points).query_pairs(radius, output_type="ndarray")
    adjacency = coo_array((np.ones(len(pairs)), tuple(pairs.T)), (len(points), len(points)))
    return np.asarray(connected_components(adjacency, directed=False)[1])


def _select_anchors(points: Array) -> list[int]:
    """Select the point farthest from the centroid, and the one farthest from that axis."""
    first = int(np.square(points).sum(1).argmax())
    return [first, int(np.square(np.cross(points, points[first])).sum(1).argmax())]


def _iter_anchor_images(anchors: Array, points: Array, max_error: float) -> Iterator[list[int]]:
    """Yield each two of `points` that form the same triangle with the origin as `anchors`."""
    radii = np.linalg.norm(points, axis=1)
    firsts, seconds = (
        np.flatnonzero(np.abs(radii - radius) <= max_error)
        for radius in np.linalg.norm(anchors, axis=1)
    )
    for first in firsts:
        sides = np.linalg.norm(points[seconds] - points[first], axis=1)
        is_match = np.abs(sides - np.linalg.norm(anchors[0] - anchors[1])) <= max_error
        yield from ([int(first), second] for second in seconds[is_match].tolist())

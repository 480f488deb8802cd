"""Orient a pair of graphs in space, and find a length, angle or handedness that differs."""

from itertools import combinations

import numpy as np

from wlkit.graphs import Graph, Items
from wlkit.graphs.positions import center_positions
from wlkit.records.picture import GeometricDifference, SpatialView
from wlkit.runtime.kernels import Array
from wlkit.wl.color.arcs import compute_initial_colors
from wlkit.wl.geometric.classes import PointCloud
from wlkit.wl.geometric.congruence import find_congruence
from wlkit.wl.hashing import combine_keys


def build_spatial_view(pair: Graph) -> SpatialView:
    """Turn the first graph's widest side to the viewer, and rotate the second to fit it."""
    congruence = find_congruence(Items(pair))
    first, second = (_align_axes(p) for p in np.split(center_positions(pair), pair.offsets[1:2]))
    if len(first) == len(second):
        matched = second if congruence.mapping is None else second[congruence.mapping]
        second = second @ _to_rotation(matched.T @ first)
    difference = None
    if congruence.kind == "mirror" and congruence.mapping is not None:
        difference = _find_handedness(pair, first, congruence.mapping)
    elif congruence.kind == "no":
        difference = _find_measured_difference(pair)
    return SpatialView(np.concatenate([first, second]), difference)


def _align_axes(points: Array) -> Array:
    return np.asarray(points @ _to_rotation(np.linalg.eigh(points.T @ points)[1][:, ::-1]))


def _to_rotation(matrix: Array) -> Array:
    """Return the rotation, without a reflection, that is nearest to `matrix`."""
    left, _, right = np.linalg.svd(matrix)
    left[:, -1] *= np.sign(np.linalg.det(left @ right))
    return np.asarray(left @ right)


def _find_handedness(pair: Graph, points: Array, mapping: Array) -> GeometricDifference:
    """Select four nodes that span a large volume, and their mirror images under `mapping`."""
    nodes = [int(np.diff(pair[0].indptr).argmax())]
    residuals = points - points[nodes[0]]
    for _ in range(3):
        nodes.append(int(np.square(residuals).sum(1).argmax()))
        axis = residuals[nodes[-1]] / np.linalg.norm(residuals[nodes[-1]])
        residuals = residuals - np.outer(residuals @ axis, axis)
    volume = float(np.linalg.det(points[nodes[1:]] - points[nodes[0]])) / 6
    images = tuple((mapping[nodes] + len(points)).tolist())
    return GeometricDifference("handedness", (tuple(nodes), images), (volume, -volume))


def _find_measured_difference(pair: Graph) -> GeometricDifference | None:
    """Find an edge length, else an angle, else a distance that occurs more often in each graph."""
    arcs = pair.arcs.astype(np.int64)
    arcs = arcs[arcs[:, 0] != arcs[:, 1]]
    adjacency = np.zeros((pair.num_nodes,) * 2, bool)
    adjacency[*arcs.T] = adjacency[*arcs.T[::-1]] = True
    angles = np.argwhere(
        adjacency[:, :, None] & adjacency & ~np.eye(len(adjacency), dtype=bool)[:, None]
    )
    is_second = np.arange(pair.num_nodes) >= pair.offsets[1]
    node_pairs = np.argwhere(
        (is_second[:, None] == is_second) & ~np.eye(len(adjacency), dtype=bool)
    )
    cloud, labels = PointCloud.from_graphs(pair), compute_initial_colors(pair)
    for tuples in filter(len, (arcs, angles, node_pairs)):
        contexts = colors = combine_keys(labels[tuples])
        for first, second in combinations(tuples.T, 2):
            colors = cloud.measure_distances(first, second).refine_colors(colors)
        codes, signs = np.unique(colors, return_inverse=True)[1], 1 - 2 * is_second[tuples[:, 0]]
        is_surplus = np.bincount(codes, signs)[codes] * signs > 0
        rows_a, rows_b = (np.flatnonzero(is_surplus & (signs == sign)) for sign in (1, -1))
        if not (len(rows_a) and len(rows_b)):
            continue
        values = _measure_tuples(cloud.axes.T[tuples])
        # Of the tuples without a counterpart, mark two of one kind whose values are extreme.
        row_a = rows_a[values[rows_a].argmax()]
        row_b = rows_b[np.lexsort((-values[rows_b], contexts[rows_b] != contexts[row_a]))[0]]
        if not np.isclose(values[row_a], values[row_b], rtol=1e-6, atol=0):
            return GeometricDifference(
                "angle" if tuples is angles else "distance",
                (tuple(tuples[row_a].tolist()), tuple(tuples[row_b].tolist())),
                (float(values[row_a]), float(values[row_b])),
            )
    return None


def _measure_tuples(points: Array) -> Array:
    """Return the distance of two `points`, or the angle in degrees at the middle one of three."""
    first, last = points[:, 0] - points[:, 1], points[:, -1] - points[:, 1]
    if points.shape[1] == 2:
        return np.asarray(np.linalg.norm(first, axis=1))
    sines = np.linalg.norm(np.cross(first, last), axis=1)
    return np.asarray(np.degrees(np.arctan2(sines, (first * last).sum(1))))

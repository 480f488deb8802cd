"""Compute node positions for drawing, in units of about one edge length."""

from collections.abc import Callable

import numpy as np
from scipy.sparse.csgraph import connected_components, shortest_path

from wlkit.runtime.kernels import Array

_RESTART_COUNT = 8
_MIN_CIRCULAR_DEGREE = 6  # from this mean degree on, a circular layout is more legible
_MAX_UNFOLDED_LENGTH = 9
_NODE_GAP = 0.85  # nodes that are closer than this repel each other
_EDGE_GAP = 0.42  # the same for a node and a non-incident edge


def compute_stress_layout(node_count: int, arcs: Array) -> Array:
    """Return positions, shape [node_count, 2], whose distances approximate graph distances.

    Nodes are moved away from non-incident edges where possible.
    """
    return _pack_components(node_count, arcs, _lay_out_component)


def compute_circular_layout(node_count: int, arcs: Array) -> Array:
    """Return positions, shape [node_count, 2], with each connected component on a circle.

    This is the fallback: on a circle, a curved edge can always avoid the other nodes.
    """
    return _pack_components(node_count, arcs, _lay_out_circle)


def project_onto_segments(points: Array, starts: Array, ends: Array) -> tuple[Array, Array]:
    """Project each of `points` onto each line segment from `starts` to `ends`.

    Return the vectors from the projections to the points, shape [segments, points, 2], and the
    projections' fractional positions along the segments, shape [segments, points].
    """
    directions = (ends - starts)[..., None, :]
    offsets = points - starts[..., None, :]
    fractions = np.clip((offsets * directions).sum(-1) / ((directions**2).sum(-1) + 1e-12), 0, 1)
    return offsets - fractions[..., None] * directions, fractions


def _pack_components(node_count: int, arcs: Array, lay_out: Callable[[Array], Array]) -> Array:
    """Lay out each connected component with `lay_out`, and pack them in rows, largest first."""
    positions = np.zeros((node_count, 2))
    if not node_count:
        return positions
    adjacency = np.zeros((node_count, node_count), bool)
    adjacency[arcs[:, 0], arcs[:, 1]] = adjacency[arcs[:, 1], arcs[:, 0]] = True
    np.fill_diagonal(adjacency, False)
    component_count, component_index = connected_components(adjacency)
    components = sorted(
        (np.flatnonzero(component_index == component) for component in range(component_count)),
        key=len,
        reverse=True,
    )
    layouts = [lay_out(adjacency[np.ix_(component, component)]) for component in components]
    boxes = np.array([np.ptp(points, axis=0) + 1 for points in layouts])
    width = max(boxes[:, 0].max(), 1.45 * boxes.prod(axis=1).sum() ** 0.5)
    x = y = row_height = 0.0
    for component, points, box in zip(components, layouts, boxes, strict=True):
        if x + box[0] > width:
            y += row_height
            x = row_height = 0
        positions[component] = points - points.min(axis=0) + (x, y)
        x += box[0]
        row_height = max(row_height, box[1])
    return positions


def _lay_out_component(adjacency: Array) -> Array:
    """Return a stress layout of a connected graph, or a circular one if it is tiny or dense."""
    node_count = len(adjacency)
    degree = adjacency.sum() / node_count
    if node_count < 3 or degree >= min(_MIN_CIRCULAR_DEGREE, node_count - 1):
        return _lay_out_circle(adjacency)
    edges = np.argwhere(np.triu(adjacency))
    points = _align_with_x_axis(_minimize_stress(adjacency), edges[0])
    length, thickness = np.ptp(points, axis=0)
    if length > max(_MAX_UNFOLDED_LENGTH, 4 * thickness):
        points = _fold_serpentine(points)
    else:
        area = 2 * np.pi * points.var(axis=0).sum()
        points *= max(1, (node_count * degree / 3.5 / area) ** 0.5)
    return _remove_overlaps(points, edges)


def _lay_out_circle(adjacency: Array) -> Array:
    """Place the nodes on a circle, in index or stress-layout order, whichever has shorter edges."""
    node_count = len(adjacency)
    angles = 2 * np.pi * (np.arange(node_count) + 0.5) / node_count
    ring = np.stack([np.sin(angles), np.cos(angles)], axis=1) * max(0.6, node_count / 8)
    if node_count < 4:
        return ring
    x, y = _align_with_x_axis(_minimize_stress(adjacency), np.arange(2)).T
    candidates = ring, ring[np.argsort(np.argsort(np.arctan2(y, x)))]
    return min(candidates, key=lambda points: _compute_distances(points)[adjacency].sum().round(6))


def _minimize_stress(adjacency: Array) -> Array:
    """Return the best of several runs of stress majorisation (Gansner, Koren and North 2004).

    The first run starts from classical multidimensional scaling, and the others at random.
    """
    hops = shortest_path(adjacency, unweighted=True)
    weights = np.divide(1, hops**2, out=np.zeros_like(hops), where=hops > 0)
    laplacian_inverse = np.linalg.pinv(np.diag(weights.sum(axis=1)) - weights, hermitian=True)
    points = np.random.default_rng(0).normal(size=(_RESTART_COUNT, len(hops), 2))
    centering = np.eye(len(hops)) - 1 / len(hops)
    eigenvalues, eigenvectors = np.linalg.eigh(-centering @ hops**2 @ centering / 2)
    points[0] = points[0] / 100 + eigenvectors[:, -2:] * np.abs(eigenvalues[-2:]) ** 0.5
    for _ in range(120):
        coefficients = weights * hops / (_compute_distances(points) + 1e-9)
        points = laplacian_inverse @ (
            coefficients.sum(axis=2)[..., None] * points - coefficients @ points
        )
    stress = (weights * (_compute_distances(points) - hops) ** 2).sum(axis=(1, 2))
    return points[stress.round(2).argmin()]


def _align_with_x_axis(points: Array, ends: Array) -> Array:
    """Centre `points`, and rotate their principal axis onto the x axis.

    If no axis dominates, use the line through the two nodes `ends`.
    """
    points = points - points.mean(axis=0)
    _, singular_values, axes = np.linalg.svd(points)
    if singular_values[0] < 1.1 * singular_values[1]:
        axes = np.linalg.svd(np.diff(points[ends], axis=0))[2]
    return points @ axes.T


def _fold_serpentine(points: Array) -> Array:
    """Map a long, thin layout onto a serpentine curve, to bring its aspect ratio near 1.4."""
    x = points[:, 0] - points[:, 0].min()
    pitch = np.ptp(points[:, 1]) * 1.6 + 1.2
    row_count = max(2, round((x.max() / pitch / 1.4) ** 0.5))
    turn_length = np.pi * pitch / 2
    period = (x.max() + turn_length) / row_count
    steps = np.linspace(0, x.max(), 1000)
    row, row_offset = np.divmod(steps, period)
    turn_fraction = np.clip((row_offset - period) / turn_length + 1, 0, 1)
    heading = np.exp(1j * np.pi * np.where(row % 2, 1 - turn_fraction, turn_fraction))
    center_line = np.cumsum(heading) * steps[1]
    positions = np.interp(x, steps, center_line) + 1j * np.interp(x, steps, heading) * points[:, 1]
    return np.stack([positions.real, positions.imag], axis=1)


def _remove_overlaps(initial_points: Array, edges: Array) -> Array:
    """Move nodes away from each other and from non-incident edges, by repulsive forces."""
    points = initial_points + np.random.default_rng(0).normal(size=initial_points.shape) / 1000
    incidence = np.eye(len(points))[edges.T]
    is_nonincident = incidence.sum(axis=0) == 0

    def compute_repulsion(displacements: Array, gap: float) -> Array:
        lengths = np.linalg.norm(displacements, axis=-1, keepdims=True)
        return displacements * np.maximum(gap - lengths, 0) / (lengths + 1e-9)

    for _ in range(100):
        displacements, fractions = project_onto_segments(points, *points[edges.T])
        edge_repulsion = compute_repulsion(displacements, _EDGE_GAP) * is_nonincident[..., None]
        end_reaction = (edge_repulsion * fractions[..., None]).sum(axis=1)
        force = (
            edge_repulsion.sum(axis=0)
            - incidence[0].T @ (edge_repulsion.sum(axis=1) - end_reaction)
            - incidence[1].T @ end_reaction
        )
        force += compute_repulsion(points[:, None] - points, _NODE_GAP).sum(axis=1)
        if np.abs(force).max() < 0.01:
            break
        points += np.clip(0.3 * force, -0.1, 0.1)
    return points


def _compute_distances(points: Array) -> Array:
    """Return the pairwise distances, shape [..., n, n], of `points`, shape [..., n, 2]."""
    complex_points = points[..., 0] + 1j * points[..., 1]
    return np.abs(complex_points[..., None] - complex_points[..., None, :])

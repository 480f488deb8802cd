"""Pairs of graphs with integer coordinates, which separate the geometric WL tests."""

from collections.abc import Iterable, Sequence
from itertools import combinations, pairwise

import networkx as nx

type Point = tuple[int, int, int]
type GraphPair = tuple[nx.Graph, nx.Graph]

_ORIGIN = (0, 0, 0)


def build_cloud(
    points: Sequence[Point], edges: Iterable[tuple[int, int]], labels: Iterable[int] = ()
) -> nx.Graph:
    """Build a graph with a node at each of `points`. By default, every label is 0."""
    graph = nx.Graph(node_attr="z", pos_attr="pos")
    labels = list(labels) or [0] * len(points)
    graph.add_nodes_from((i, {"pos": point, "z": labels[i]}) for i, point in enumerate(points))
    graph.add_edges_from(edges)
    return graph


def _build_star(leaves: Sequence[Point], labels: Iterable[int] = ()) -> nx.Graph:
    return build_cloud([_ORIGIN, *leaves], nx.star_graph(len(leaves)).edges, labels)


def _build_path(points: Sequence[Point]) -> nx.Graph:
    return build_cloud(points, pairwise(range(len(points))))


def _build_complete(points: Sequence[Point]) -> nx.Graph:
    return build_cloud(points, combinations(range(len(points)), 2))


def _flip_last_leaf(fixed: Sequence[Point], leaf: Point) -> GraphPair:
    """Build two stars whose last `leaf` lies on opposite sides of the plane y = 0."""
    x, y, z = leaf
    return _build_star([*fixed, leaf]), _build_star([*fixed, (x, -y, z)])


def build_two_body_pair() -> GraphPair:
    """Build two stars with equal edge lengths and different angles."""
    return _build_star([(5, 0, 0), (3, 0, 4)]), _build_star([(5, 0, 0), (-5, 0, 0)])


def build_three_body_pair() -> GraphPair:
    """Build two stars with equal multisets of lengths and angles at the centre."""
    return _flip_last_leaf([(5, 0, 5), (5, 5, 5), (-5, -5, 5)], (0, 5, 5))


def build_four_body_pair() -> GraphPair:
    """Build two stars from a scalene triangle, a rotated copy of it, and a leaf on their axis."""
    triangle = [(5, 0), (3, 4), (-4, -3)]
    upper = [(x, 2, z) for x, z in triangle]
    lower = [(-z, -2, x) for x, z in triangle]
    return _flip_last_leaf(upper + lower, (0, 5, 0))


def build_chiral_pair() -> GraphPair:
    """Build mirror images: a leaf above or below a scalene triangle."""
    return _flip_last_leaf([(5, 0, 0), (3, 0, 4), (-4, 0, -3)], (0, 5, 0))


def build_isosceles_pair() -> GraphPair:
    """Build a leaf above or below an isosceles triangle. A rotation maps one to the other."""
    return _flip_last_leaf([(3, 0, -4), (0, 0, 5), (-3, 0, -4)], (0, 5, 0))


def build_enantiomers() -> GraphPair:
    """Build a regular tetrahedron with four distinct labels, and its mirror image."""
    corners = [(1, 1, 1), (1, -1, -1), (-1, 1, -1), (-1, -1, 1)]
    mirrored = [(-x, y, z) for x, y, z in corners]
    return _build_star(corners, range(5)), _build_star(mirrored, range(5))


def build_torsion_pair() -> GraphPair:
    """Build two paths with dihedral angles of +90 and -90 degrees."""
    start = [(1, 0, 0), _ORIGIN, (0, 0, 1)]
    return _build_path([*start, (0, 1, 1)]), _build_path([*start, (0, -1, 1)])


def build_chain_pair(middle_count: int) -> GraphPair:
    """Build two straight chains whose ends bend to opposite sides, or to the same side."""
    if not 2 <= middle_count <= 100_000:
        raise ValueError(f"a chain must have 2 to 100,000 middle nodes; got {middle_count}")
    rest = [*((0, 5 * i, 0) for i in range(middle_count)), (4, 5 * middle_count - 2, 0)]
    return _build_path([(-4, -3, 0), *rest]), _build_path([(4, -3, 0), *rest])


def build_rotor_pair() -> GraphPair:
    """Build two blades on an axis, either parallel or crossed."""
    fixed = [_ORIGIN, (0, 0, 2), (1, 0, -1), (-1, 0, -1)]
    edges = [(0, 1), (0, 2), (0, 3), (1, 4), (1, 5)]
    return (
        build_cloud([*fixed, (1, 0, 3), (-1, 0, 3)], edges),
        build_cloud([*fixed, (0, 1, 3), (0, -1, 3)], edges),
    )


def build_homometric_pair() -> GraphPair:
    """Build a trapezoid and a kite, which have the same multiset of distances."""
    fixed = [_ORIGIN, (4, 0, 0), (3, 1, 0)]
    return _build_complete([*fixed, (1, 1, 0)]), _build_complete([*fixed, (3, -1, 0)])


def build_pozdnyakov_pair() -> GraphPair:
    """Build two centrally symmetric clouds in which every node has the same distances."""

    def build_symmetric_cloud(sign: int) -> nx.Graph:
        half = [(sign, 2, 0), (0, 1, 3), (2, 0, 1)]
        return _build_complete(half + [(-x, -y, -z) for x, y, z in half])

    return build_symmetric_cloud(1), build_symmetric_cloud(-1)


def build_calibration_pairs() -> dict[str, GraphPair]:
    """Build small pairs that differ in one label, length, degree or wide angle, by name."""

    def build_line(long_edge: int, edge_count: int) -> nx.Graph:
        return _build_path([(2 * i + (i > long_edge), 0, 0) for i in range(edge_count + 1)])

    square = [(1, 0, 0), (0, 1, 0), (-1, 0, 0), (0, -1, 0)]
    return {
        "labels": (_build_star([(1, 0, 0)]), _build_star([(1, 0, 0)], (0, 1))),
        "edge-length": (_build_star([(4, 0, 0)]), _build_star([(5, 0, 0)])),
        "wide-angle": (_build_star([(5, 0, 0), (-3, 4, 0)]), _build_star([(5, 0, 0), (-4, 3, 0)])),
        "square-vs-tetrahedron": (
            build_cloud(square, nx.cycle_graph(4).edges),
            _build_complete([_ORIGIN, (1, 1, 0), (1, 0, 1), (0, 1, 1)]),
        ),
        **{
            f"long-edge-{index}": (
                build_line(index, 2 * index + 3),
                build_line(index + 1, 2 * index + 3),
            )
            for index in range(1, 12, 2)  # these need up to six rounds
        },
    }

"""Strongly regular graphs, which 2-FWL cannot tell apart, and CFI pairs."""

from collections.abc import Callable, Iterable, Sequence
from itertools import combinations, product
from typing import Any

import networkx as nx


def _build_graph(nodes: Iterable[Any], is_adjacent: Callable[[Any, Any], bool]) -> nx.Graph:
    items = list(nodes)
    graph = nx.empty_graph(len(items))
    graph.add_edges_from(
        (i, j) for (i, u), (j, v) in combinations(enumerate(items), 2) if is_adjacent(u, v)
    )
    return graph


def rook(side: int = 4) -> nx.Graph:
    """The squares of a board, joined along rows and columns."""
    return _build_graph(product(range(side), repeat=2), lambda u, v: u[0] == v[0] or u[1] == v[1])


def shrikhande() -> nx.Graph:
    """The Cayley graph of Z4 x Z4 on (0, 1), (1, 0), (1, 1) and their negatives."""
    steps = {(0, 1), (0, 3), (1, 0), (3, 0), (1, 1), (3, 3)}
    cells = product(range(4), repeat=2)
    return _build_graph(cells, lambda u, v: ((u[0] - v[0]) % 4, (u[1] - v[1]) % 4) in steps)


def chang_family() -> list[nx.Graph]:
    """The line graph of K8, then the three Chang graphs, got from it by Seidel switching."""

    def switch_edges(edges: Iterable[tuple[int, int]]) -> nx.Graph:
        switching_set = set(map(frozenset, edges))
        return _build_graph(
            map(frozenset, combinations(range(8), 2)),
            lambda u, v: bool(u & v) != ((u in switching_set) != (v in switching_set)),
        )

    three_and_five = nx.disjoint_union(nx.cycle_graph(3), nx.cycle_graph(5))
    matching = [(i, i + 1) for i in range(0, 8, 2)]
    return list(map(switch_edges, [[], matching, nx.cycle_graph(8).edges, three_and_five.edges]))


def latin_square_graph(square: Sequence[Sequence[object]]) -> nx.Graph:
    """The cells of a Latin square, joined when they share a row, a column or a symbol."""
    cells = [(r, c, symbol) for r, row in enumerate(square) for c, symbol in enumerate(row)]
    return _build_graph(cells, lambda u, v: any(x == y for x, y in zip(u, v, strict=True)))


def latin_pair(order: int) -> tuple[nx.Graph, nx.Graph]:
    """Latin square graphs of the cyclic and the dihedral group of an even order."""
    if order < 4 or order % 2:
        raise ValueError(f"the order must be even and at least 4; got {order}")
    rotation_count = order // 2
    dihedral = list(product(range(rotation_count), (1, -1)))
    return (
        latin_square_graph([[(a + b) % order for b in range(order)] for a in range(order)]),
        latin_square_graph(
            [[((a + s * b) % rotation_count, s * t) for b, t in dihedral] for a, s in dihedral]
        ),
    )


def cfi_sizes(base: nx.Graph) -> dict[Any, int]:
    """How many nodes stand for each base node, in order. The first has the empty subset."""
    return {v: 2 ** (degree - 1) for v, degree in base.degree}


def cfi(base: nx.Graph, twist: tuple[Any, Any] | None = None) -> tuple[nx.Graph, nx.Graph]:
    """The Cai-Fürer-Immerman pair over a connected graph, in its even-subset form.

    A node is a base node with an even subset of its edges. Two are joined when they agree on
    the edge between them; in the second graph, the edge `twist` asks them to disagree.
    """
    if not base.size() or not nx.is_connected(base):
        raise ValueError("the base graph must be connected and have an edge")
    node_indices: dict[Any, dict[frozenset[Any], int]] = {}
    node_count = 0
    for v in base:
        subsets = [s for size in range(0, len(base[v]) + 1, 2) for s in combinations(base[v], size)]
        node_indices[v] = {frozenset(subset): node_count + i for i, subset in enumerate(subsets)}
        node_count += len(subsets)

    def build_graph(twisted: set[Any]) -> nx.Graph:
        graph = nx.empty_graph(node_count)
        for u, v in base.edges:
            graph.add_edges_from(
                (i, j)
                for (at_u, i), (at_v, j) in product(
                    node_indices[u].items(), node_indices[v].items()
                )
                if ((v in at_u) != (u in at_v)) == ({u, v} == twisted)
            )
        return graph

    return build_graph(set()), build_graph(set(twist or next(iter(base.edges))))

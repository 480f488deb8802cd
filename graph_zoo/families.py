"""Enumerate graph families, with one graph per isomorphism class."""

from collections.abc import Iterator
from functools import cache
from itertools import permutations, product

import networkx as nx
import numpy as np

from graph_zoo.basic import colored, cycles

MAX_ATLAS_NODES = 7


@cache
def _load_atlas() -> list[nx.Graph]:
    return list(nx.graph_atlas_g())


def small_graphs(nodes: int, connected: bool = False) -> list[nx.Graph]:
    """Return every graph on `nodes` nodes, from Read and Wilson's atlas."""
    if not 1 <= nodes <= MAX_ATLAS_NODES:
        raise ValueError(f"the atlas covers 1 to 7 nodes; got {nodes}. For more, use nauty's geng")
    return [
        g.copy() for g in _load_atlas() if len(g) == nodes and (not connected or nx.is_connected(g))
    ]


def colorings(graph: nx.Graph, colors: int = 2) -> list[tuple[int, ...]]:
    """Return one node colouring from each orbit under the graph's automorphisms."""
    adjacency = nx.to_numpy_array(graph, dtype=bool)
    node_orders = np.array(list(permutations(range(len(graph)))))
    permuted = adjacency[node_orders[:, :, None], node_orders[:, None, :]]
    automorphisms = node_orders[(permuted == adjacency).all(axis=(1, 2))]
    all_colorings = np.array(list(product(range(colors), repeat=len(graph))))
    orbit_minimum = (all_colorings[:, automorphisms] @ colors ** np.arange(len(graph))[::-1]).min(
        axis=1
    )
    return [
        tuple(row) for row in all_colorings[orbit_minimum == np.arange(len(all_colorings))].tolist()
    ]


def colored_graphs(nodes: int, colors: int = 2, connected: bool = True) -> list[nx.Graph]:
    """Return every graph on `nodes` nodes, under every colouring with at most `colors` colours."""
    if not 1 <= colors <= (2 if nodes > 6 else 3):
        raise ValueError(f"colors must be 1 to 3, and at most 2 on seven nodes; got {colors}")
    graphs = small_graphs(nodes, connected)
    return [colored(graph, coloring) for graph in graphs for coloring in colorings(graph, colors)]


def cycle_unions(nodes: int) -> list[nx.Graph]:
    """Return every 2-regular graph on `nodes` nodes."""
    if not 3 <= nodes <= 60:
        raise ValueError(f"nodes must be 3 to 60; got {nodes}")

    def iter_partitions(total: int, min_term: int) -> Iterator[tuple[int, ...]]:
        yield (total,)
        for first in range(min_term, total // 2 + 1):
            yield from ((first, *remainder) for remainder in iter_partitions(total - first, first))

    return [cycles(*lengths) for lengths in iter_partitions(nodes, 3)]


def regular_graphs(nodes: int, degree: int, count: int = 20) -> list[nx.Graph]:
    """Return up to `count` random regular graphs with distinct spectra, so none are isomorphic."""
    if not 0 <= degree < nodes <= 500 or nodes * degree % 2 or not 1 <= count <= 1000:
        raise ValueError(
            "expected degree < nodes <= 500, an even nodes * degree, and a count of 1 to 1,000; "
            f"got {nodes=}, {degree=}, {count=}"
        )
    # Random pairing rarely terminates for a dense graph, so sample the complement.
    sampled_degree = degree if degree <= max(nodes // 2, 10) else nodes - 1 - degree
    graphs = []
    spectra = np.empty((0, nodes))
    for seed in range(25 * count):
        graph = nx.random_regular_graph(sampled_degree, nodes, seed=seed)
        if sampled_degree != degree:
            graph = nx.complement(graph)
        spectrum = np.linalg.eigvalsh(nx.to_numpy_array(graph))
        if (np.abs(spectra - spectrum).max(axis=1) > 1e-8).all():
            graphs.append(graph)
            spectra = np.vstack([spectra, spectrum])
        if len(graphs) == count or min(degree, nodes - 1 - degree) < 2:  # the graph is unique
            break
    return graphs

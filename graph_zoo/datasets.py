"""Generate classification data sets, for training without a download."""

import random

import networkx as nx
import numpy as np
from numpy.typing import NDArray

from graph_zoo.basic import colored, skip_links

CSL_SKIPS = (2, 3, 4, 5, 6, 9, 11, 12, 13, 16)


def hubs(count: int = 300) -> tuple[list[nx.Graph], NDArray[np.int64]]:
    """Return `count` trees and their classes: whether some node has degree 4 or more.

    Both classes have the same node counts and one node label, so mean and max aggregators cannot
    separate them.
    """
    rng = random.Random(0)
    graphs = []
    for index in range(count):
        size, has_hub = 10 + index // 2 % 10, index % 2 == 1
        while True:
            tree = nx.from_prufer_sequence([rng.randrange(size) for _ in range(size - 2)])
            if (max(degree for _, degree in tree.degree) >= 4) == has_hub:
                graphs.append(colored(tree, ["node"] * size))
                break
    return graphs, np.arange(count) % 2


def csl(copies: int = 15) -> tuple[list[nx.Graph], NDArray[np.int64]]:
    """Return permuted copies of ten circular skip link graphs, and their classes, one per skip."""
    rng = random.Random(0)
    graphs = []
    for skip in CSL_SKIPS:
        for _ in range(copies):
            permutation = rng.sample(range(41), 41)
            graph = nx.empty_graph(41)
            graph.add_edges_from(
                (permutation[u], permutation[v]) for u, v in skip_links(41, skip).edges
            )
            graphs.append(colored(graph, ["node"] * 41))
    return graphs, np.repeat(np.arange(len(CSL_SKIPS)), copies)

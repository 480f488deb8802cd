"""Construct graphs that differ in their edge labels."""

from itertools import product

import networkx as nx

from graph_zoo.basic import counting_pair


def bonded(graph: nx.Graph, orders: list[int]) -> nx.Graph:
    """Return a copy of `graph` without attributes, with the edge labels `orders` in edge order."""
    copy = nx.empty_graph(len(graph))
    copy.add_edges_from((u, v, {"bond": x}) for (u, v), x in zip(graph.edges, orders, strict=True))
    copy.graph["edge_attr"] = "bond"
    return copy


def bond_graphs() -> list[nx.Graph]:
    """Return small graphs under every labelling with two edge labels, then harder pairs.

    The last pairs need 1 to 3 rounds.
    """
    shapes = [*map(nx.path_graph, (2, 3, 4, 5)), nx.star_graph(3), *map(nx.cycle_graph, (3, 4))]
    graphs = [
        bonded(shape, list(orders))
        for shape in shapes
        for orders in product((1, 2), repeat=shape.size())
        if orders <= orders[::-1] or not nx.is_tree(shape)
    ]
    # Each node has the same neighbours and the same bonds in both; only their pairing differs.
    ring = nx.Graph([(0, 1), (0, 3), (1, 2), (2, 3), (2, 4), (3, 5)])
    graphs += [bonded(ring, [a, b, b, a, 1, 1]) for a, b in ((1, 2), (2, 1))]
    for graph in (graph for rounds in (1, 2, 3) for graph in counting_pair(rounds)):
        colors = dict(graph.nodes(data="color"))
        graphs.append(bonded(graph, [max(colors[u], colors[v]) for u, v in graph.edges]))
    return graphs

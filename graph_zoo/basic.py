"""Construct cycles, paths, stars and small molecules."""

from collections.abc import Iterable

import networkx as nx


def colored(graph: nx.Graph, colors: Iterable[object]) -> nx.Graph:
    """Return a copy of `graph` whose node labels are `colors`, in node order."""
    graph = graph.copy()
    nx.set_node_attributes(graph, dict(zip(graph, colors, strict=True)), "color")
    graph.graph["node_attr"] = "color"
    return graph


def cycles(*lengths: int) -> nx.Graph:
    """Return the disjoint union of cycles of the given lengths."""
    if min(lengths) < 3:
        raise ValueError(f"a cycle has at least 3 nodes; got {min(lengths)}")
    return nx.disjoint_union_all(map(nx.cycle_graph, lengths))


def paths(*lengths: int) -> nx.Graph:
    """Return the disjoint union of paths with the given node counts."""
    return nx.disjoint_union_all(map(nx.path_graph, lengths))


def slow_paths(rounds: int) -> tuple[nx.Graph, nx.Graph]:
    """Return two unions of paths that 1-WL first separates at round `rounds`."""
    if rounds < 1:
        raise ValueError(f"rounds must be at least 1; got {rounds}")
    return paths(2 * rounds, 2 * rounds), paths(2 * rounds - 1, 2 * rounds + 1)


def counting_pair(rounds: int) -> tuple[nx.Graph, nx.Graph]:
    """Return a pair that differs at round `rounds`, and only in neighbour colour multiplicities.

    Each graph is two spiders with four legs, whose leaves have colour 1 or 2: three and one in the
    first graph, and two and two in the second.
    """

    def build_spiders(*hubs: str) -> nx.Graph:
        graph = nx.empty_graph(len(hubs))
        tips = {}
        for hub, legs in enumerate(hubs):
            for color in legs:
                nx.add_path(graph, [hub, *range(len(graph), len(graph) + rounds)])
                tips[len(graph) - 1] = int(color)
        return colored(graph, [tips.get(node, 1) for node in graph])

    return build_spiders("1112", "1222"), build_spiders("1122", "1122")


def star(centre: str, *leaves: str) -> nx.Graph:
    """Return a coloured star whose centre is node 0."""
    return colored(nx.star_graph(len(leaves)), [centre, *leaves])


def skip_links(nodes: int, skip: int) -> nx.Graph:
    """Return a circular skip link graph: a cycle with an edge from each node i to i + `skip`."""
    if not 1 < skip < nodes / 2:
        raise ValueError(f"skip must lie strictly between 1 and half of nodes={nodes}; got {skip}")
    return nx.circulant_graph(nodes, [1, skip])


def cospectral_circulants() -> list[nx.Graph]:
    """Return two cospectral circulant graphs on 20 nodes."""
    return [nx.circulant_graph(20, skips) for skips in ([2, 3, 4, 7], [3, 6, 7, 8])]


def decalin() -> nx.Graph:
    """Return two six-rings that share a bond."""
    graph = nx.cycle_graph(10)
    graph.add_edge(0, 5)
    return graph


def bicyclopentyl() -> nx.Graph:
    """Return two five-rings joined by a bond."""
    graph = cycles(5, 5)
    graph.add_edge(0, 5)
    return graph


def karate() -> nx.Graph:
    """Return Zachary's karate club without edge weights. `club` is each member's faction."""
    graph = nx.karate_club_graph()
    for _, _, data in graph.edges(data=True):
        data.clear()
    return graph

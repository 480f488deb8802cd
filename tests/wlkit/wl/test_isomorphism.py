"""Test the isomorphism search and isomorphism classes against igraph and nauty."""

import subprocess
from itertools import combinations
from statistics import mode

import igraph
import networkx as nx
import numpy as np
import pytest

import wlkit
from tests.reference import to_partition
from wlkit.graphs import Graph, Items, Labels, concat_graphs
from wlkit.wl.color.one_wl import ONE_WL
from wlkit.wl.isomorphism import find_isomorphism
from wlkit.wl.isomorphism_classes import find_isomorphism_classes


def compute_canonical_form(graph, marks=()):
    """Return igraph's BLISS canonical form. Arcs become nodes, to keep labels and repeats."""
    nodes = graph.num_nodes
    node_labels = (graph.node_labels or Labels.unlabeled(nodes)).tolist()
    edge_labels = (graph.edge_labels or Labels.unlabeled(len(graph.sources))).tolist()
    colors = [8 * (label or 0) for label in node_labels] + [
        8 * (label or 0) + 7 for label in edge_labels
    ]
    for position, node in enumerate(marks):
        colors[node] += 1 + position * graph.directed
    arcs = [e for i, (u, v) in enumerate(graph.arcs.tolist(), nodes) for e in ((u, i), (i, v))]
    subdivided = igraph.Graph(len(colors), arcs, directed=True, vertex_attrs={"color": colors})
    subdivided = subdivided.permute_vertices(subdivided.canonical_permutation(color=colors))
    return tuple(subdivided.vs["color"]), tuple(sorted(subdivided.get_edgelist()))


def sample_symmetric_graph(rng, directed):
    """Return a union of two permutations, which 1-WL barely refines; it may be a multigraph."""
    size = 6
    edges = np.concatenate([np.stack([np.arange(size), rng.permutation(size)], 1) for _ in "ab"])
    labels = Labels.from_values(np.repeat([0, rng.integers(2)], size))
    node_labels = Labels.from_values((np.arange(size) < rng.choice([0, 0, 2])).astype(int))
    return Graph.from_edges(
        [size], edges, directed=directed, node_labels=node_labels, edge_labels=labels
    )


def assert_is_isomorphism(pair, mapping):
    first, second = pair
    assert sorted(mapping) == list(range(second.num_nodes))
    assert sorted(mapping[first.arcs].tolist()) == sorted(second.arcs.tolist())


@pytest.mark.parametrize("directed", [False, True])
def test_classes_of_graphs_nodes_and_links_match_igraph(directed):
    rng = np.random.default_rng(0)
    graphs = concat_graphs([sample_symmetric_graph(rng, directed) for _ in range(150)])
    subset = concat_graphs([graphs[:30], graphs[:3].permute_nodes(rng)[0]])
    links = [(u + s, v + s) for s in subset.offsets[:-1] for u in range(6) for v in range(6)]
    nodes = np.arange(subset.num_nodes)[:, None]
    for items in (Items(graphs), Items(subset, nodes), Items(subset, np.array(links))):
        marks = [()] * len(items) if items.nodes is None else items.nodes % 6
        forms = [
            compute_canonical_form(items.graphs[g], m)
            for g, m in zip(items.owners, marks, strict=True)
        ]
        keys = ONE_WL.compute_keys(items, None)
        classes = find_isomorphism_classes(items, keys)
        assert len(set(keys)) < len(set(forms)) < len(items)
        assert classes.decided.all()
        assert classes.representatives.tolist() == to_partition(forms)
        for a, b in combinations(np.flatnonzero(keys == mode(keys.tolist()))[:8], 2):
            verdict = find_isomorphism(items[np.array([a, b])]).verdict
            assert verdict == ("isomorphic" if forms[a] == forms[b] else "not isomorphic")


def test_regular_graphs_are_isomorphic_only_to_their_permuted_copies(nauty, tmp_path):
    subprocess.run([nauty("geng"), "-q", "-d4", "-D4", "11", tmp_path / "a.g6"], check=True)
    graphs = wlkit.read_graphs(tmp_path / "a.g6")
    items = Items(concat_graphs([graphs, graphs.permute_nodes(np.random.default_rng(0))[0]]))
    classes = find_isomorphism_classes(items, ONE_WL.compute_keys(items, None))
    assert classes.representatives.tolist() == 2 * list(range(266))
    assert classes.decided.all()


@pytest.mark.parametrize("name", ["cfi", "strongly_regular", "distance_regular"])
def test_hard_pairs_are_decided(data, name):
    graphs = wlkit.read_graphs(data / f"brec/{name}.g6")
    for start in (0, len(graphs) - 2):
        assert find_isomorphism(Items(graphs[start : start + 2])).verdict == "not isomorphic"
        pair = concat_graphs(
            [graphs[start], graphs[start].permute_nodes(np.random.default_rng(0))[0]]
        )
        assert_is_isomorphism(pair, find_isomorphism(Items(pair)).mapping)


def test_large_symmetric_graphs_need_no_backtracking():
    components = [
        nx.balanced_tree(2, 12),
        nx.complete_graph(50),
        *[nx.cycle_graph(n) for n in (3, 6)],
    ]
    graph = wlkit.as_graph(nx.disjoint_union_all(components + components[1:] * 20))
    pair = concat_graphs([graph, graph.permute_nodes(np.random.default_rng(0))[0]])
    assert_is_isomorphism(pair, find_isomorphism(Items(pair), steps=10**5).mapping)


def test_exceeded_budget_gives_undecided():
    pair = Items(wlkit.read_graphs("shrikhande-vs-rook"))
    assert find_isomorphism(pair).verdict == "not isomorphic"
    assert find_isomorphism(pair, steps=0) == ("undecided", None)
    classes = find_isomorphism_classes(pair, np.zeros(2, np.uint64), steps=0)
    assert (classes.representatives.tolist(), classes.decided.tolist()) == ([0, 1], [True, False])


def test_sampled_automorphisms_give_the_orbits_of_large_graphs():
    graph = nx.disjoint_union_all([nx.grid_2d_graph(40, 40), *map(nx.cycle_graph, (1500, 1501))])
    nodes = Items(wlkit.as_graph(graph), np.arange(len(graph))[:, None])
    classes = find_isomorphism_classes(nodes, ONE_WL.compute_keys(nodes, None), steps=3 * 10**6)
    automorphisms = igraph.Graph.from_networkx(graph).automorphism_group()
    orbits = igraph.Graph(
        [pair for automorphism in automorphisms for pair in enumerate(automorphism)]
    ).components()
    assert classes.representatives.tolist() == to_partition(orbits.membership)

"""Test the encodings against NetworkX and exact fractions."""

from collections import Counter
from fractions import Fraction
from itertools import combinations

import networkx as nx
import numpy as np
import pytest
from hypothesis import given

import wlkit
from tests import reference
from tests.reference import multigraphs, to_multiset, to_partition
from wlkit.wl.encodings.modular import PRIME, compute_return_probabilities
from wlkit.wl.encodings.registry import add_encodings
from wlkit.wl.encodings.subgraphs import count_cycles, hash_graphlet_counts


def to_simple_graph(graph):
    graph = nx.Graph(graph)
    graph.remove_edges_from(list(nx.selfloop_edges(graph)))
    return graph


@pytest.mark.parametrize("max_length", [3, 4, 7])
@given(graph=multigraphs(9))
def test_cycle_counts_match_networkx(max_length, graph):
    expected = Counter(
        (v, len(c)) for c in nx.simple_cycles(to_simple_graph(graph), max_length) for v in c
    )
    assert count_cycles(wlkit.as_graph(graph), max_length).tolist() == [
        [expected[v, length] for length in range(3, max_length + 1)] for v in graph
    ]


@pytest.mark.parametrize("size", [3, 4, 5])
def test_graphlet_hashes_match_enumeration(size):
    graphs = [nx.gnm_random_graph(7, edges, seed=edges) for edges in range(5, 19, 2)]
    graphs += [nx.cycle_graph(n) for n in (3, 4, 5, 6, 7)]
    shapes = {}
    expected = []
    for graph in graphs:
        for nodes in combinations(graph, size):
            if nx.is_connected(subgraph := nx.Graph(graph.subgraph(nodes))):
                shapes[graph, nodes] = wlkit.hash_graphs(subgraph)[0]  # complete up to five nodes
        expected += [
            to_multiset(shape for (g, nodes), shape in shapes.items() if g is graph and v in nodes)
            for v in graph
        ]
    assert to_partition(hash_graphlet_counts(wlkit.as_graphs(graphs), size)) == to_partition(
        expected
    )


@given(multigraphs(7, min_nodes=1))
def test_return_probabilities_are_exact(graph):
    transition = np.full((len(graph), len(graph)), Fraction(0))
    arcs = list(reference.iter_arcs(graph))
    for u, v, _ in arcs:
        transition[u, v] += Fraction(1, sum(u == source for source, *_ in arcs))
    expected = [np.linalg.matrix_power(transition, t).diagonal() for t in range(1, 6)]
    assert compute_return_probabilities(wlkit.as_graph(graph), 5).T.tolist() == [
        [x.numerator * pow(x.denominator, -1, PRIME) % PRIME for x in row] for row in expected
    ]


def test_encoded_labels_are_independent_of_collection():
    graphs = wlkit.read_graphs("c4-aabb-vs-abab")
    labels = add_encodings(graphs, "degree+rwse:4").node_labels.tolist()
    assert [old for old, _ in labels] == list("AABBABAB")
    assert len({new for _, new in labels}) == 1
    assert add_encodings(graphs[1], "degree+rwse:4").node_labels.tolist() == labels[4:]


def test_encodings_separate_known_pairs():
    def separates(name, test):
        return bool(wlkit.distinguish(*wlkit.read_graphs(name), test))

    assert separates("csl-2-vs-3", "1-wl+rwse:3")
    assert not separates("cospectral-circulants", "1-wl+rwse:20")
    assert separates("decalin-vs-bicyclopentyl", "1-wl+cycles:5")
    assert not separates("decalin-vs-bicyclopentyl", "1-wl+cycles:4")
    assert separates("shrikhande-vs-rook", "2-fwl+graphlets:4")


def test_cycle_counting_enforces_step_limit():
    with pytest.raises(wlkit.TooLargeError, match="cycles of up to 12"):
        wlkit.hash_graphs(nx.complete_graph(60), "1-wl+cycles:12")
    assert wlkit.hash_graphs(nx.star_graph(5000), "1-wl+cycles:8")

"""The catalogue's recorded facts, checked with igraph and the WL tests."""

from itertools import combinations

import igraph
import networkx as nx
import numpy as np
import pytest

import graph_zoo
import wlkit
from graph_zoo import families, regular
from wlkit.wl.registry import TESTS, is_refinement_of, parse_test

WL_HIERARCHY = ["1-wl", "2-fwl", "3-fwl", "4-fwl"]


def is_isomorphic(a, b, roots=((), ())):
    color_codes = {}

    def encode_colors(graph, root_nodes):
        return [
            color_codes.setdefault((c, v in root_nodes), len(color_codes))
            for v, c in graph.nodes(data="color")
        ]

    first, second = map(igraph.Graph.from_networkx, (a, b))
    return first.isomorphic_bliss(
        second, color1=encode_colors(a, roots[0]), color2=encode_colors(b, roots[1])
    )


@pytest.mark.parametrize("name", graph_zoo.PAIRS)
def test_the_weakest_test_is_recorded(name):
    pair = graph_zoo.PAIRS[name]
    assert is_isomorphic(*pair.build(), pair.roots or ((), ())) == (pair.weakest is None)
    separating = (
        test
        for test in WL_HIERARCHY
        if wlkit.compare(name, models="none", wl=test).pairs[0].wl[test]
    )
    assert next(separating, None) == pair.weakest


@pytest.mark.parametrize("name", ["csl", "cfi", "cycles", "regular", "chang", "latin", "paths"])
def test_no_pair_of_a_suite_is_isomorphic(name):
    assert not any(is_isomorphic(a, b) for a, b in combinations(graph_zoo.SUITES[name].build(), 2))


@pytest.mark.parametrize(
    ("graphs", "parameters"),
    [
        ([regular.rook(), regular.shrikhande()], (16, 6, 2, 2)),
        (regular.chang_family(), (28, 12, 6, 4)),
        (regular.latin_pair(6), (36, 15, 6, 6)),
    ],
)
def test_strongly_regular_graphs_have_their_parameters(graphs, parameters):
    n, degree, adjacent, non_adjacent = parameters
    for graph in graphs:
        assert [d for _, d in graph.degree] == [degree] * n
        for u, v in combinations(graph, 2):
            assert len(graph[u].keys() & graph[v].keys()) == (
                adjacent if graph.has_edge(u, v) else non_adjacent
            )


def test_the_furer_suite_has_decisive_pairs_for_each_level():
    levels = [*list(TESTS)[2:], "2-fwl", "3-fwl"]
    pairs = wlkit.Items(wlkit.read_graphs("furer"))
    separated = {level: parse_test(level).separate_pairs(pairs) for level in levels}
    undecided = []
    for level in levels:
        weaker_results = [
            separated[weaker]
            for weaker in levels
            if is_refinement_of(level, weaker) and not is_refinement_of(weaker, level)
        ]
        if not (separated[level] & ~np.any(weaker_results, axis=0)).any():
            undecided.append(level)
    # No pair is known that gd-wl separates and resistance-wl does not.
    assert undecided == ["gd-wl"]


def test_csl_has_a_class_for_each_skip():
    graphs, classes = graph_zoo.DATASETS["CSL"]()
    assert np.bincount(classes).tolist() == [15] * 10
    assert len(set(zip(classes, wlkit.hash_graphs(graphs, "2-fwl"), strict=True))) == 10
    assert len(set(wlkit.hash_graphs(graphs, "2-fwl"))) == 10
    assert len({frozenset(graph.edges) for graph in graphs}) == 150


def test_families_have_the_known_sizes():
    assert [len(families.small_graphs(n)) for n in range(1, 8)] == [1, 2, 4, 11, 34, 156, 1044]
    assert len(families.colored_graphs(6)) == 3883
    assert len(families.cycle_unions(12)) == 9
    assert len(families.regular_graphs(10, 3, 30)) <= 21  # all the cubic graphs on ten nodes


def test_cfi_accepts_any_connected_base_graph():
    assert [len(regular.cfi(nx.complete_graph(n))[0]) for n in (3, 4, 5)] == [6, 16, 40]
    a, b = regular.cfi(nx.grid_2d_graph(2, 3))
    assert not is_isomorphic(a, b)
    assert not wlkit.distinguish(a, b)
    with pytest.raises(ValueError, match="connected"):
        regular.cfi(nx.empty_graph(2))

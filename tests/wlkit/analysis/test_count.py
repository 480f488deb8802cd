"""Tests of `count`: pattern counts, known limits of the tests, and witnesses."""

import networkx as nx
import numpy as np
import pytest
from networkx.algorithms.isomorphism import GraphMatcher

import wlkit
from graph_zoo.families import small_graphs
from wlkit.analysis.count.patterns import Pattern
from wlkit.analysis.separate.pools import enumerate_graphs

SIZES = range(3, 9)


def find_copies(graph, pattern):
    """Return the edge set of each copy of `pattern` in `graph`, found by NetworkX."""
    return {
        frozenset(frozenset((image[u], image[v])) for u, v in pattern.edges)
        for mapping in GraphMatcher(graph, pattern).subgraph_monomorphisms_iter()
        for image in [{pattern_node: node for node, pattern_node in mapping.items()}]
    }


def count_covering_copies(graph, pattern, roots):
    """Count the copies of `pattern` that have an edge containing all of `roots`."""
    return sum(any(set(roots) <= edge for edge in copy) for copy in find_copies(graph, pattern))


@pytest.mark.parametrize("level", ["graph", "node", "link"])
def test_countable_cycles_and_paths_match_the_known_limits(cli, level):
    result = cli("count", "--wl", "1-wl,swl-vs,sswl,slfwl,2-fwl", "--level", level, "--json")
    subgraph_limit = 7 if level == "graph" else 4
    limits = {"1-wl": (2, 3), "swl-vs": (subgraph_limit, subgraph_limit)}
    for test, row in result["counts"].items():
        max_sizes = dict(zip("cp", limits.get(test, (7, 7)), strict=True))
        expected = {f"{kind}{n}": n <= max_sizes[kind] for kind in "cp" for n in SIZES} | {
            "k4": False
        }
        assert {name: answer["counts"] for name, answer in row.items()} == expected
        assert all(answer["proved"] for answer in row.values())
        assert all((answer["witness"] is None) == answer["counts"] for answer in row.values())


@pytest.mark.parametrize("level", ["graph", "node", "link"])
def test_witnesses_are_indistinguishable_and_differ_in_count(level):
    result = wlkit.count("c3,c5,p5,k4", wl="set,1-wl,gd-wl,swl-vs,2-fwl", level=level)
    witnesses = [(t, p, a.witness) for t, row in result.counts.items() for p, a in row.items()]
    for test, name, witness in filter(lambda entry: entry[2], witnesses):
        pattern = nx.from_graph6_bytes(result.patterns[name].graph6.encode())
        pair = [nx.from_graph6_bytes(graph.graph6.encode()) for graph in witness.graphs]
        roots = witness.roots or ((), ())
        counts = tuple(
            count_covering_copies(g, pattern, graph_roots)
            for g, graph_roots in zip(pair, roots, strict=True)
        )
        assert counts == witness.counts
        assert counts[0] != counts[1]
        digraphs = map(nx.DiGraph, pair)
        assert not wlkit.compare(*digraphs, None, wl=test, roots=witness.roots).pairs[0].wl[test]


def test_homomorphism_counts_match_closed_forms():
    graph = nx.gnm_random_graph(9, 20, seed=0)
    powers = [np.linalg.matrix_power(nx.to_numpy_array(graph, dtype=int), n) for n in range(6)]
    host = wlkit.as_graph(graph)
    cycle, path = (Pattern(wlkit.as_graph(f(5)), True) for f in (nx.cycle_graph, nx.path_graph))
    assert cycle.count_occurrences(wlkit.Items(host)) == [powers[5].trace()]
    assert path.count_occurrences(wlkit.Items(host)) == [powers[4].sum()]
    star = Pattern(wlkit.as_graph(nx.star_graph(4)), True)
    assert star.count_occurrences(wlkit.Items(host)) == [
        sum(degree**4 for _, degree in graph.degree)
    ]
    nodes = wlkit.Items(host, np.arange(9)[:, None])
    assert cycle.count_occurrences(nodes) == (5 * powers[5].diagonal()).tolist()


def list_eight_edge_graphs():
    """Return all connected graphs with eight edges."""
    graphs = (
        g
        for nodes in range(5, 9)
        for g in enumerate_graphs(nodes)[enumerate_graphs(nodes).arc_counts == 16]
    )
    return [*filter(nx.is_connected, (g.to_networkx() for g in graphs)), *nx.nonisomorphic_trees(9)]


@pytest.mark.parametrize(
    ("patterns", "total", "expected"),
    [
        (lambda: small_graphs(6, connected=True), 112, [6, 51, 53, 53, 53, 53, 55, 56, 56]),
        (list_eight_edge_graphs, 227, [47, 210, 215, 215, 215, 215, 216, 216, 216]),
    ],
)
def test_homomorphism_countable_totals_match_the_known_values(
    cli, tmp_path, patterns, total, expected
):
    wlkit.write_graphs(patterns(), path := tmp_path / "patterns.g6")
    tests = "1-wl,swl-vs,swl-sv,pswl-vs,pswl-sv,gswl,sswl,slfwl,2-fwl"
    rows = cli("count", "--patterns", path, "--homomorphisms", "--wl", tests, "--json")["counts"]
    answers = [[answer["counts"] for answer in row.values()] for row in rows.values()]
    assert [(row.count(True), row.count(False)) for row in answers] == [
        (n, total - n) for n in expected
    ]


def test_24_six_node_subgraphs_are_countable():
    for row in wlkit.count(small_graphs(6, connected=True), wl="sswl,2-fwl").counts.values():
        answers = [answer.counts for answer in row.values()]
        assert (answers.count(True), answers.count(False)) == (24, 88)


def test_oversized_probe_makes_the_answer_undecided():
    (row,) = wlkit.count("k4,k7,k10", wl="3-fwl").counts.values()
    assert [answer.counts for answer in row.values()] == [True, None, None]


def test_positive_answer_without_a_theorem_is_unproved():
    result = wlkit.count("c3,c4,p3", wl="1-wl+cycles:3")
    (row,) = result.counts.values()
    assert [(a.counts, a.proved) for a in row.values()] == [
        (True, False),
        (False, True),
        (True, True),
    ]
    assert "evidence" in str(result)
    assert "seems to" in result.to_table("latex")
    assert "<svg" in result.to_html()


@pytest.mark.parametrize(
    ("patterns", "message"),
    [
        ("c2", "three nodes"),
        ("c99", "limit"),
        ("q4", "cN, pN"),
        ("c6-vs-2c3", "connected"),
        (",", "at least one"),
        ("p1", "with an edge"),
    ],
)
def test_invalid_patterns_are_rejected(cli, patterns, message):
    assert message in cli("count", "--patterns", patterns, status=2).stderr


@pytest.mark.parametrize("level", ["graph", "node", "link"])
def test_model_gets_a_witness_or_an_unproved_positive(level):
    counts = wlkit.count("p3,c3,k4", "gin,ppgn", level=level).counts
    yes, no = (True, False), (False, True)
    assert [(a.counts, a.proved) for a in counts["gin"].values()] == [yes, no, no]
    assert [(a.counts, a.proved) for a in counts["ppgn"].values()] == [yes, yes, no]
    assert len(set(counts["ppgn"]["k4"].witness.counts)) == 2

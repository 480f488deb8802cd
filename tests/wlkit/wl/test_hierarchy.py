"""Test the variants between 1-WL and 2-FWL against their definitions."""

from functools import partial
from itertools import product

import networkx as nx
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import wlkit
from tests import reference
from tests.reference import (
    iter_distance_rounds,
    iter_pair_rounds,
    similar_pairs,
    to_multiset,
    to_partition,
)
from wlkit import Colors, Items, NodeTest, PairTest
from wlkit.wl.registry import TESTS, is_refinement_of, parse_test


def swl(c, u, v, near):
    return to_multiset((arc_type, c[u, w]) for w, arc_type in near[v])


def pswl(c, u, v, near):
    return swl(c, u, v, near), c[v, v]


def gswl(c, u, v, near):
    return swl(c, u, v, near), to_multiset(c[w, v] for w in near)


def sswl(c, u, v, near):
    return swl(c, u, v, near), to_multiset((arc_type, c[w, v]) for w, arc_type in near[u])


def lfwl(c, u, v, near, at=None):
    return to_multiset(
        (arc_type, c[u, w], c[w, v]) for w, arc_type in near[v if at is None else at]
    )


def slfwl(c, u, v, near):
    return lfwl(c, u, v, near), lfwl(c, u, v, near, u)


def fwl(c, u, v, near):
    return to_multiset((c[u, w], c[w, v]) for w in near)


REFERENCES = {
    "distance-wl": partial(iter_distance_rounds, measures=[reference.compute_distances]),
    "resistance-wl": partial(iter_distance_rounds, measures=[reference.compute_resistances]),
    "gd-wl": partial(
        iter_distance_rounds, measures=[reference.compute_distances, reference.compute_resistances]
    ),
    "swl-vs": partial(iter_pair_rounds, adds=swl),
    "swl-sv": partial(iter_pair_rounds, adds=swl, pool="sv"),
    "pswl-vs": partial(iter_pair_rounds, adds=pswl),
    "pswl-sv": partial(iter_pair_rounds, adds=pswl, pool="sv"),
    "gswl": partial(iter_pair_rounds, adds=gswl),
    "sswl": partial(iter_pair_rounds, adds=sswl),
    "lfwl": partial(iter_pair_rounds, adds=lfwl, atomic_types=True),
    "slfwl": partial(iter_pair_rounds, adds=slfwl, atomic_types=True),
    "2-fwl": partial(iter_pair_rounds, adds=fwl, atomic_types=True),
}
LEVELS = [*TESTS, "2-fwl", "3-fwl"]


def build_items_per_level(pair):
    """Return three `Items`: the graphs, all their nodes, and all their links."""
    graphs = wlkit.as_graphs(pair)
    spans = map(range, graphs.offsets[:-1], graphs.offsets[1:])
    links = np.array([link for span in spans for link in product(span, repeat=2)], int)
    nodes = np.arange(graphs.num_nodes)[:, None]
    return Items(graphs), Items(graphs, nodes), Items(graphs, links.reshape(-1, 2))


def assert_matches_reference(test, iter_reference, pair):
    """Assert that `test` partitions graphs, nodes and links as the reference does, each round."""

    def compute_link_key(nodes, c, u, v):
        forward = (nodes[u], c[u, v], isinstance(test, NodeTest) and nodes[v])
        backward = (nodes[v], c[v, u], isinstance(test, NodeTest) and nodes[u])
        return forward if pair[0].is_directed() else to_multiset([forward, backward])

    history = list(iter_reference(pair))
    first_round = None
    for rounds, state in [*enumerate(history), (None, history[-1])]:
        graph_keys = [to_multiset(nodes.values()) for nodes, _ in state]
        node_keys = [color for nodes, _ in state for color in nodes.values()]
        link_keys = [
            compute_link_key(nodes, c, u, v)
            for nodes, c in state
            for u, v in product(nodes, repeat=2)
        ]
        for items, expected in zip(
            build_items_per_level(pair), (graph_keys, node_keys, link_keys), strict=True
        ):
            assert to_partition(test.compute_keys(items, rounds)) == to_partition(expected)
        assert to_partition(wlkit.hash_graphs(pair, test, rounds)) == to_partition(graph_keys)
        if first_round is None and graph_keys[0] != graph_keys[1]:
            first_round = rounds
    assert test.separate_pairs(build_items_per_level(pair)[0]).tolist() == [first_round is not None]
    assert wlkit.distinguish(*pair, test).round == first_round


@pytest.mark.parametrize("name", sorted(REFERENCES.keys() - {"2-fwl"}))
@settings(max_examples=30)
@given(pair=similar_pairs(7))
def test_graph_node_and_link_keys_match_reference_at_every_round(name, pair):
    assert_matches_reference(parse_test(name), REFERENCES[name], pair)


@pytest.mark.parametrize("k", [2, 3])
@settings(max_examples=20)
@given(pair=similar_pairs(5))
def test_kfwl_keys_nodes_and_links_by_tuple_colors(k, pair):
    history = list(reference.iter_wl_rounds(pair, k))
    for rounds, colorings in [*enumerate(history), (None, history[-1])]:
        expected = [
            to_multiset(c[(u, *[v] * (k - 1))] for v in graph)
            for graph, c in zip(pair, colorings, strict=True)
            for u in graph
        ]
        keys = parse_test(f"{k}-fwl").compute_keys(build_items_per_level(pair)[1], rounds)
        assert to_partition(keys) == to_partition(expected)
    if k == 2:
        links = build_items_per_level(pair)[2]
        declared_2fwl = PairTest("own", Colors("uw", "wv"), start=["ends", "edges"])
        assert_matches_reference(declared_2fwl, REFERENCES["2-fwl"], pair)
        assert to_partition(parse_test("2-fwl").compute_keys(links, None)) == to_partition(
            declared_2fwl.compute_keys(links, None)
        )


TERMS = st.one_of(
    st.tuples(st.sets(st.sampled_from(["uv", "vu", "uu", "vv"]), min_size=1), st.none()),
    st.tuples(
        st.sets(st.sampled_from(["uw", "wu", "vw", "wv", "ww"]), min_size=1, max_size=3),
        st.sampled_from(["u", "v", None]),
    ),
)


@given(similar_pairs(6), st.lists(TERMS, min_size=1, max_size=3), st.sampled_from(["vs", "sv"]))
def test_arbitrary_pair_test_matches_reference(pair, terms, pool):
    def adds(c, u, v, near):
        def read_colors(indices, w):
            node = {"u": u, "v": v, "w": w}
            return tuple(c[node[a], node[b]] for a, b in sorted(indices))

        w_ranges = {"u": near[u], "v": near[v], None: [(w, None) for w in near]}
        return tuple(
            to_multiset((arc_type, read_colors(at, w)) for w, arc_type in w_ranges[x])
            for at, x in terms
        )

    color_terms = [Colors(*sorted(indices), near=near) for indices, near in terms]
    test = PairTest("own", color_terms, start=["ends", "edges"], pool=pool)
    assert_matches_reference(
        test, partial(iter_pair_rounds, adds=adds, atomic_types=True, pool=pool), pair
    )


def test_linear_memory_swl_matches_dense_rounds():
    pair = nx.disjoint_union(nx.cycle_graph(150), nx.cycle_graph(150)), nx.cycle_graph(300)
    dense = PairTest("dense", Colors("uw", near="v"))
    assert wlkit.distinguish(*pair, "swl-vs").round == wlkit.distinguish(*pair, dense).round == 75
    assert wlkit.hash_graphs(pair, "swl-vs") == wlkit.hash_graphs(pair, "marked-wl")


@settings(max_examples=30)
@given(similar_pairs(8))
def test_no_pair_violates_the_partial_order(pair):
    separated = {level: bool(wlkit.distinguish(*pair, level)) for level in LEVELS}
    assert not [
        (a, b)
        for a in LEVELS
        for b in LEVELS
        if separated[b] > separated[a] and is_refinement_of(a, b)
    ]


def test_partial_order_matches_documented_chains():
    chains = [
        "set proportions 1-wl swl-vs swl-sv pswl-sv gswl sswl slfwl 2-fwl 3-fwl",
        "swl-vs pswl-vs pswl-sv",
        "1-wl distance-wl gd-wl pswl-vs lfwl slfwl",
        "1-wl 1-wl+degree sswl+degree sswl+degree+rwse:4",
    ]
    for chain in map(str.split, chains):
        for (i, a), (j, b) in product(enumerate(chain), repeat=2):
            assert is_refinement_of(a, b) == (i >= j)
    for a, b in [("3-wl", "2-fwl"), ("2-wl", "1-wl"), ("marked-wl", "swl-vs")]:
        assert is_refinement_of(a, b)
        assert is_refinement_of(b, a)
    for a, b in [("lfwl", "sswl"), ("swl-sv", "pswl-vs"), ("gd-wl", "swl-sv")]:
        assert not is_refinement_of(a, b)
        assert not is_refinement_of(b, a)
    assert not is_refinement_of(PairTest("sswl", Colors("vu")), "sswl")


def test_roots_encoding_separates_links():
    cycle = nx.cycle_graph(6)
    tests = "1-wl,1-wl+roots,triangle-wl,distance-wl,marked-wl,2-fwl"
    (pair,) = wlkit.compare(cycle, cycle, "none", wl=tests, roots=((0, 2), (0, 3))).pairs
    assert list(map(bool, pair.wl.values())) == [False, True, False, True, True, True]


def test_user_encodings_apply_to_nodes_and_pairs():
    def square_adjacency(graph):
        return np.linalg.matrix_power(nx.to_numpy_array(graph.to_networkx(), dtype=int), 2)

    def count_triangles(graph):
        return nx.triangles(graph.to_networkx())

    pair = list(wlkit.read_graphs("prism-vs-k33"))
    assert wlkit.distinguish(*pair, NodeTest("a", start=count_triangles)).round == 0
    assert (
        wlkit.distinguish(*pair, NodeTest("b", Colors("w", near="v", by=square_adjacency))).round
        == 1
    )
    assert wlkit.distinguish(*pair, PairTest("c", Colors("vu"), start=square_adjacency)).round == 0
    assert not wlkit.distinguish(*pair, NodeTest("d", [Colors("w"), Colors("w", near="v")]))
    with pytest.raises(wlkit.InputError, match=r"count_triangles returned values of shape \(6,\)"):
        wlkit.distinguish(*pair, PairTest("e", Colors("vu"), start=count_triangles))


def test_asymmetric_encoding_is_read_from_w_to_v():
    def to_adjacency(graph):
        return nx.to_numpy_array(graph.to_networkx(), dtype=int)

    path = wlkit.as_graph(nx.path_graph(40, nx.DiGraph))
    nodes = Items(path, np.arange(40)[:, None])
    keys = NodeTest("incoming", Colors("w", by=to_adjacency)).compute_keys(nodes, 20)
    assert to_partition(keys) == [*range(20), *[20] * 20]


def test_user_test_is_loaded_from_file(cli, tmp_path):
    file = tmp_path / "c++" / "theory.py"
    file.parent.mkdir()
    file.write_text(
        "from wlkit import Colors, PairTest\n"
        "print('loading')\n"
        "mine = PairTest('mine', [Colors('uw', near='v'), Colors('vu')])\n"
        "number = 3\n"
    )
    tests = f"{file}:mine,{file}:mine+rwse:4,sswl"
    result = cli("suite", "furer", "--wl", tests, "--models", "none", "--json")
    mine, encoded, builtin = (count["distinguished"] for count in result["wl"].values())
    assert 0 < mine == builtin <= encoded
    for name, message in [("number", "Refinement"), ("mien", "'mine'")]:
        assert message in cli("hash", "csl", "--wl", f"{file}:{name}", status=2).stderr
    file.write_text("\nmine = 1 / 0")
    assert "line 2" in cli("hash", "csl", "--wl", f"{file}:mine", status=2).stderr


def hash_with_encoding(start):
    return wlkit.hash_graphs(nx.path_graph(2), NodeTest("own", start=start))


@pytest.mark.parametrize(
    ("action", "message"),
    [
        (lambda: Colors("ux"), "u, v and w"),
        (lambda: Colors("uw", "vv"), "all indices"),
        (lambda: Colors("vv", near="v"), "indices that contain w"),
        (lambda: Colors("w", by="distanse"), "'distance'"),
        (lambda: PairTest("x", Colors("w")), "two letters"),
        (lambda: PairTest("x", Colors("vu"), pool="v"), "pool"),
        (lambda: PairTest("x", "uw"), "Colors"),
        (lambda: NodeTest("x", Colors("uw")), "colours nodes"),
        (lambda: hash_with_encoding(lambda graph: [0.1, 0.2]), "returned non-integer floats"),
        (lambda: hash_with_encoding(lambda graph: 1 / 0), "test_hierarchy.py, line"),
        (lambda: parse_test("1-wl+rwse"), "rwse:N"),
        (lambda: parse_test("1-wl+cycles:2"), "from 3"),
        (lambda: parse_test("1-wl+degre"), "'degree'"),
    ],
)
def test_invalid_definition_raises_descriptive_error(action, message):
    with pytest.raises(wlkit.InputError, match=message):
        action()


@pytest.mark.parametrize("name", ["sswl", "swl-vs", "gd-wl"])
def test_huge_graph_raises_too_large_error(name):
    path = wlkit.Graph.from_edges([10**6], np.arange(10**6).reshape(-1, 2))
    with pytest.raises(wlkit.TooLargeError):
        wlkit.hash_graphs(path, name)

"""Test 1-WL, k-FWL and the aggregator rules against the exact reference."""

import multiprocessing
from concurrent.futures import ThreadPoolExecutor
from itertools import pairwise
from random import Random

import networkx as nx
import numpy as np
import pytest
from hypothesis import example, given
from hypothesis import strategies as st

import wlkit
from graph_zoo.basic import slow_paths
from graph_zoo.families import cycle_unions, regular_graphs
from tests import reference
from tests.reference import multigraphs, similar_pairs
from wlkit.graphs import as_graphs
from wlkit.wl import rules
from wlkit.wl.color.arcs import build_wl_arcs, compute_initial_colors
from wlkit.wl.color.coloring import is_stable
from wlkit.wl.fwl import folklore
from wlkit.wl.fwl.cpu import CpuBackend
from wlkit.wl.fwl.symmetry import find_row_orbits
from wlkit.wl.fwl.tuples import TupleColoring
from wlkit.wl.hashing import rank_in_place

TESTS = ["1-wl", "2-fwl", "3-fwl", "triangle-wl", "distance-wl", "marked-wl"]


@given(similar_pairs(10))
def test_1wl_separating_round_matches_reference(pair):
    assert wlkit.distinguish(*pair).round == reference.find_separating_round(*pair)


@pytest.mark.parametrize(("k", "max_nodes"), [(2, 8), (3, 6), (4, 4)])
@given(data=st.data())
def test_kfwl_separating_round_matches_reference(k, max_nodes, data):
    pair = data.draw(similar_pairs(max_nodes))
    expected = reference.find_separating_round(*pair, k)
    assert wlkit.distinguish(*pair, f"{k}-fwl").round == expected
    for rounds in (0, 1, 2, None):
        first, second = wlkit.hash_graphs(pair, f"{k}-fwl", rounds)
        assert (first != second) == (
            expected is not None and (rounds is None or expected <= rounds)
        )


@pytest.mark.parametrize(("k", "max_nodes"), [(2, 9), (3, 6), (4, 4)])
@given(data=st.data())
def test_tuple_colors_match_reference_at_every_round(k, max_nodes, data):
    pair = data.draw(similar_pairs(max_nodes).filter(lambda pair: len(pair[0])))
    graphs, n = as_graphs(pair), len(pair[0])
    batch = TupleColoring(
        CpuBackend(),
        k,
        n,
        graphs.offsets[:2],
        build_wl_arcs(graphs),
        compute_initial_colors(graphs),
    )
    rounds = [
        [list(coloring.values()) for coloring in joint]
        for joint in reference.iter_wl_rounds(pair, k)
    ]
    for before, after in pairwise(rounds):
        split = [len(set(a)) > len(set(b)) for a, b in zip(after, before, strict=True)]
        assert batch.run_round().tolist() == split
        colors = batch.factors[0, ..., :n].ravel().tolist()
        assert reference.to_partition(colors) == reference.to_partition(after[0] + after[1])


def test_max_k_runs_on_a_single_node():
    first, second = wlkit.hash_graphs([nx.path_graph(1), nx.cycle_graph(1)], "60-fwl")
    assert first != second


@given(multigraphs(12))
def test_node_colors_match_reference_at_every_round(graph):
    for rounds, (colors,) in enumerate(reference.iter_wl_rounds([graph])):
        assert reference.to_partition(wlkit.refine(graph, rounds).colors) == reference.to_partition(
            colors.values()
        )
    assert wlkit.refine(graph).rounds == max(rounds - 1, 0)


@given(similar_pairs(6), st.integers(20, 45))
def test_incremental_rounds_match_reference(pair, length):
    """Each edge is subdivided into a long path, so differences appear after the full rounds."""

    def subdivide_edges(graph):
        subdivided = type(graph)(**graph.graph)
        subdivided.add_nodes_from(graph.nodes(data=True))
        for index, (u, v, data) in enumerate(graph.edges(data=True)):
            nx.add_path(subdivided, [u, *((index, step) for step in range(length)), v], **data)
        return reference.declare_labels(subdivided)

    a, b = map(subdivide_edges, pair)
    assert wlkit.distinguish(a, b).round == reference.find_separating_round(a, b)
    for rounds, (colors,) in enumerate(reference.iter_wl_rounds([a])):
        assert reference.to_partition(wlkit.refine(a, rounds).colors) == reference.to_partition(
            colors.values()
        )


@pytest.mark.parametrize("rounds", [1, 2, 11, 12, 13, 14, 257, 20_000])
def test_paths_are_separated_at_the_expected_round(rounds):
    assert wlkit.distinguish(*slow_paths(rounds)).round == rounds


@pytest.mark.parametrize("test", TESTS)
@given(graph=multigraphs(), others=st.lists(multigraphs(), max_size=3), seed=st.integers(0, 99))
def test_fingerprint_is_independent_of_node_order_and_collection(test, graph, others, seed):
    copy = reference.permute_graph(graph, Random(seed))
    assert wlkit.hash_graphs([*others, copy], test)[-1:] == wlkit.hash_graphs(graph, test)


@pytest.mark.parametrize("test", TESTS[1:])
@given(pair=similar_pairs())
def test_every_test_refines_1wl(test, pair):
    assert wlkit.distinguish(*pair, test).distinguishes >= wlkit.distinguish(*pair).distinguishes


@pytest.mark.parametrize(
    ("test", "run_reference"),
    [("distance-wl", reference.run_distance_wl), ("marked-wl", reference.run_marked_wl)],
)
@given(groups=st.lists(similar_pairs(8), max_size=2))
@example(groups=[[reference.declare_labels(g) for g in regular_graphs(8, 3) + cycle_unions(8)]])
def test_variants_match_reference(test, run_reference, groups):
    graphs = [graph for group in groups for graph in group]
    assert reference.to_partition(wlkit.hash_graphs(graphs, test)) == reference.to_partition(
        run_reference(graphs)
    )


def test_threaded_refinement_of_large_graph_matches_reference():
    graph = reference.declare_labels(nx.barabasi_albert_graph(40_000, 2, seed=0))
    nx.add_star(graph, range(6000), label=1)  # more arcs than one block of the prefix sums
    colors = dict.fromkeys(graph, 0)
    for _ in range(2):
        (colors,) = reference.compress_colors([reference.refine_nodes_once(graph, colors)])
    assert reference.to_partition(wlkit.refine(graph, 2).colors) == reference.to_partition(
        colors.values()
    )


@given(st.lists(st.integers(0, 40) | st.integers(2**64 - 9, 2**64 - 1) | st.integers(0, 2**64 - 1)))
def test_ranks_distinguish_colors_that_differ_in_any_bit(colors):
    expected = [sorted(set(colors)).index(color) for color in colors]
    assert rank_in_place(np.array(colors, np.uint64)).tolist() == expected


@pytest.mark.parametrize("seed", range(4))
def test_nearly_regular_shortcut_matches_reference(seed):
    graph = nx.random_regular_graph(2 + seed % 2, 600, seed=seed)
    graph.remove_edges_from(list(graph.edges)[:2])
    graph = reference.declare_labels(graph)
    for rounds, (colors,) in enumerate(reference.iter_wl_rounds([graph])):
        actual = wlkit.refine(graph, rounds).colors
        assert reference.to_partition(actual) == reference.to_partition(colors.values())
    assert wlkit.refine(graph).rounds == rounds - 1
    copy = reference.permute_graph(graph, Random(seed))
    assert dict(zip(copy, wlkit.refine(copy).colors, strict=True)) == dict(enumerate(actual))


@pytest.mark.parametrize("name", ["cfi-k4", "furer-4", "c6-vs-2c3", "c4-aabb-vs-abab"])
@pytest.mark.parametrize("test", ["3-fwl", "4-fwl"])
def test_orbit_optimization_preserves_fingerprints(monkeypatch, name, test):
    graphs = wlkit.read_graphs(name)
    expected = wlkit.hash_graphs(graphs, test)
    monkeypatch.setattr(folklore, "_ORBIT_SEARCH_STEPS", 0)
    assert wlkit.hash_graphs(graphs, test) == expected
    assert len(find_row_orbits(wlkit.read_graphs("cfi-k4")[0], 3).copies) > 16**2 - 16


def test_is_stable_rejects_unstable_coloring():
    path = wlkit.as_graph(nx.path_graph(5))
    assert is_stable(path, np.array([1, 2, 3, 2, 1], np.uint64))
    assert not is_stable(path, np.array([1, 2, 2, 2, 1], np.uint64))
    arc = wlkit.as_graph(nx.DiGraph([(0, 1), (0, 2), (3, 4)]))
    assert not is_stable(arc, np.array([1, 2, 2, 1, 2], np.uint64))


@pytest.mark.parametrize("name", ["gin", "gin-0", "gcn-mean", "sage-mean", "sage-max", "gat"])
@given(pair=similar_pairs(9))
def test_aggregator_rules_match_the_reference(name, pair):
    layer_colors = rules.iter_layer_colors(rules.AGGREGATORS[name], wlkit.as_graphs(pair))
    for (a, b), colors in zip(
        reference.iter_rule_colors(pair, name, 3), layer_colors, strict=False
    ):
        assert reference.to_partition(colors) == reference.to_partition([*a.values(), *b.values()])


def test_folklore_and_oblivious_names_are_equivalent():
    pair = nx.cycle_graph(6), nx.disjoint_union(nx.cycle_graph(3), nx.cycle_graph(3))
    assert wlkit.hash_graphs(pair, "3-wl") == wlkit.hash_graphs(pair, "2-FWL")
    assert (
        wlkit.hash_graphs(pair, "2-wl")
        == wlkit.hash_graphs(pair, "1-fwl")
        == wlkit.hash_graphs(pair)
    )
    assert wlkit.distinguish(*pair, "3-wl").test == "3-WL (2-FWL)"


@pytest.mark.parametrize("test", ["3-fwl", "60-fwl"])
def test_too_large_error_reports_required_memory(test):
    with pytest.raises(wlkit.TooLargeError, match=r"on 20,000 nodes needs [\d.e+]+ (TB|bytes)"):
        wlkit.distinguish(nx.path_graph(20_000), nx.star_graph(19_999), test)


def hash_long_path(_=None):
    return wlkit.hash_graphs(nx.path_graph(60_000))


def test_concurrent_calls_and_a_fork_are_safe():
    expected = hash_long_path()
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(hash_long_path, range(4))) == [expected] * 4
    context = multiprocessing.get_context("fork")
    queue = context.Queue()
    context.Process(target=lambda: queue.put(hash_long_path())).start()
    assert queue.get(timeout=60) == expected

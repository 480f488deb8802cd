"""Tests of `separate`: the pairs that it finds, and its claims of minimality."""

import networkx as nx
import pytest

import wlkit
from wlkit.analysis.separate.pools import enumerate_graphs


def decode_pair(result):
    return [nx.from_graph6_bytes(graph["graph6"].encode()) for graph in result["graphs"]]


@pytest.mark.parametrize(
    ("a", "b", "nodes", "smallest"),
    [
        ("2-fwl", "1-wl", 6, True),
        ("3-fwl", "2-fwl", 16, False),
        ("sswl", "gswl", 20, False),
        ("1-wl+cycles:4", "1-wl+cycles:3", 8, True),
        ("lfwl", "sswl", 30, False),
    ],
)
def test_found_pair_is_separated_only_by_the_first_test(cli, a, b, nodes, smallest):
    result = cli("separate", a, b, "--json")
    pair = decode_pair(result)
    assert (result["found"], result["smallest"], result["proved"]) == (True, smallest, True)
    assert [len(graph) for graph in pair] == [nodes, nodes]
    assert wlkit.distinguish(*pair, a)
    assert not wlkit.distinguish(*pair, b)
    if result["name"]:
        assert wlkit.hash_graphs(wlkit.read_graphs(result["name"]), a) == wlkit.hash_graphs(pair, a)


def test_minimality_is_claimed_only_within_the_exhaustive_search():
    assert wlkit.separate("2-fwl", "1-wl", all_nodes=5).smallest
    partial_search = wlkit.separate("2-fwl", "1-wl", all_nodes=4)
    assert (partial_search.found, partial_search.smallest, partial_search.searched.all_nodes) == (
        True,
        False,
        4,
    )
    assert "smaller pair may exist" in str(partial_search)
    assert "<svg" in partial_search.to_html()


def test_proved_absence_differs_from_a_failed_search():
    impossible = wlkit.separate("gswl", "3-wl")
    assert (impossible.found, impossible.proved) == (False, True)
    equivalent_test = wlkit.NodeTest("same")
    not_found = wlkit.separate(equivalent_test, "1-wl", all_nodes=5)
    assert (not_found.found, not_found.proved, not_found.searched.colored_nodes) == (
        False,
        False,
        5,
    )


def test_enumeration_finds_all_graphs_on_eight_nodes():
    assert len(enumerate_graphs(8)) == 12_346


def test_test_loads_from_a_file_and_a_typo_gets_a_suggestion(cli, tmp_path):
    (path := tmp_path / "user_tests.py").write_text("import wlkit\nplain = wlkit.NodeTest('plain')")
    assert cli("separate", "sswl", f"{path}:plain", "--json")["graphs"][0]["nodes"] == 6
    assert "'sswl'" in cli("separate", "ssswl", "1-wl", status=2).stderr


@pytest.mark.parametrize(
    ("a", "b", "nodes"), [("1-wl", "gcn-mean", 2), ("ppgn", "gin", 6), ("gin+cycles:3", "1-wl", 6)]
)
def test_either_operand_may_be_a_model(cli, a, b, nodes):
    result = cli("separate", a, b, "--json")
    assert (result["found"], result["smallest"], result["proved"]) == (True, True, True)
    assert max(map(len, decode_pair(result))) == nodes


def test_user_model_is_separated_from_1wl_by_depth(cli, user):
    result = cli("separate", "1-wl", user("gin"), "--json")
    assert (result["smallest"], result["proved"]) == (True, True)
    assert wlkit.distinguish(*decode_pair(result)).round > 3


def test_colored_graphs_are_searched_last():
    result = wlkit.separate("gin", "gin-0", all_nodes=4)
    assert sorted(graph.colors for graph in result.graphs) == [(0, 0, 1, 1), (0, 1, 0, 1)]

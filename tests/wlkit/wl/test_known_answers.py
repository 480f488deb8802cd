"""Test against counts that independent programs computed."""

import json
import subprocess
from collections import Counter
from pathlib import Path

import networkx as nx
import pytest

import wlkit
from graph_zoo.basic import colored


def count_equal_pairs(fingerprints):
    return sum(n * (n - 1) // 2 for n in Counter(fingerprints).values())


def test_graph8c_counts_match_known_values(data):
    graphs = wlkit.read_graphs(data / "graph6/graph8c.g6")
    counts = [count_equal_pairs(wlkit.hash_graphs(graphs, rounds=r)) for r in (1, 2, 3, 4, 5, None)]
    assert counts == [293_364, 3_752, 478, 320, 312, 312]
    assert count_equal_pairs(wlkit.hash_graphs(graphs, "2-fwl")) == 0


def test_nine_node_graph_counts_match_known_values(cli, nauty):
    graphs = subprocess.run([nauty("geng"), "-q", "9"], capture_output=True, check=True).stdout
    actual = [line.split()[0] for line in cli("hash", "-", stdin=graphs).stdout.splitlines()]
    assert (len(actual), len(set(actual)), count_equal_pairs(actual)) == (274_668, 271_941, 3_900)


@pytest.mark.parametrize(
    ("test", "expected"),
    [
        ("1-wl", [0, 0, 0, 0, 0, 0, 0]),
        ("distance-wl", [16, 14, 0, 41, 12, 0, 0]),
        ("triangle-wl", [52, 48, 0, 5, 0, 0, 0]),
        ("marked-wl", [60, 50, 0, 100, 41, 0, 0]),
        ("resistance-wl", [60, 50, 0, 100, 26, 0, 0]),
        ("gd-wl", [60, 50, 0, 100, 26, 0, 0]),
        ("swl-vs", [60, 50, 0, 100, 41, 0, 0]),
        ("swl-sv", [60, 50, 0, 100, 50, 0, 0]),
        ("pswl-vs", [60, 50, 0, 100, 49, 0, 0]),
        ("pswl-sv", [60, 50, 0, 100, 50, 0, 0]),
        ("gswl", [60, 50, 0, 100, 50, 0, 0]),
        ("sswl", [60, 50, 0, 100, 57, 0, 0]),
        ("lfwl", [60, 50, 0, 100, 49, 0, 0]),
        ("slfwl", [60, 50, 0, 100, 57, 0, 0]),
        ("2-fwl", [60, 50, 0, 100, 60, 0, 0]),
        ("3-fwl", [60, 50, 50, 100, 80, 20, 20]),
    ],
)
def test_brec_counts_match_known_values(cli, data, test, expected):
    result = cli("suite", f"brec:{data / 'brec'}", "--wl", test, "--models", "none", "--json")
    assert [c["pairs"] - c["wl"][test]["undistinguished"] for c in result["categories"]] == expected
    assert (result["pairs"], result["wl"][test]["undistinguished"]) == (400, 400 - sum(expected))


def test_brec_graphlet_counts_match_known_values(cli, data):
    tests = "1-wl+graphlets:3,1-wl+graphlets:4"
    result = cli("suite", f"brec:{data / 'brec'}", "--wl", tests, "--models", "none", "--json")
    assert [count["distinguished"] for count in result["wl"].values()] == [105, 243]


@pytest.mark.parametrize(
    ("number", "nodes", "separating"),
    [
        (1, 28, "swl-sv pswl-sv gswl sswl lfwl slfwl"),
        (2, 32, "pswl-vs pswl-sv gswl sswl lfwl slfwl"),
        (3, 38, "gswl sswl lfwl slfwl"),
        (4, 24, "sswl lfwl slfwl"),
        (5, 30, "lfwl slfwl"),
        (6, 24, "sswl slfwl"),
        (7, 36, ""),
        (8, 56, "swl-sv pswl-sv gswl sswl slfwl"),
    ],
)
def test_furer_pairs_are_separated_by_the_expected_tests(cli, number, nodes, separating):
    tests = "gd-wl,swl-vs,swl-sv,pswl-vs,pswl-sv,gswl,sswl,lfwl,slfwl,2-fwl"
    (pair,) = cli("compare", f"furer-{number}", "--wl", tests, "--models", "none", "--json")[
        "pairs"
    ]
    assert [graph["nodes"] for graph in pair["graphs"]] == [nodes, nodes]
    actual = [test for test, answer in pair["wl"].items() if answer["distinguishes"]]
    assert actual == [*separating.split(), "2-fwl"]


@pytest.mark.parametrize("family", ["16622", "251256", "261034", "281264", "351668"])
def test_strongly_regular_families_need_3fwl(data, family):
    graphs = wlkit.read_graphs(data / f"graph6/sr{family}.g6")
    assert len(set(wlkit.hash_graphs(graphs, "2-fwl"))) == 1
    assert len(set(wlkit.hash_graphs(graphs, "3-fwl"))) == len(graphs)


def test_csl_cfi_and_exp_counts_match_known_values(data):
    def count_undistinguished(source, tests, **options):
        return [
            c.undistinguished for c in wlkit.suite(source, "none", wl=tests, **options).wl.values()
        ]

    assert count_undistinguished("csl", "1-wl,2-fwl") == [45, 0]
    assert count_undistinguished("cfi", "1-wl,2-fwl,3-fwl") == [3, 2, 1]
    assert count_undistinguished(data / "tu/EXP.zip", "1-wl", pairs="consecutive") == [600]


def compute_pinned_fingerprints():
    arcs = nx.MultiDiGraph(
        [(0, 1, {"label": "a"}), (0, 1, {"label": 2.5}), (1, 1, {"label": "a"}), (1, 2, {})],
        edge_attr="label",
    )
    graphs = [
        nx.Graph(),
        nx.petersen_graph(),
        nx.path_graph(60),
        colored(nx.cycle_graph(4), ["α", 1, (1, 2), None]),
        arcs,
    ]
    tests = ["1-wl", "2-fwl", "3-fwl", "triangle-wl", "distance-wl", "marked-wl"]
    return {f"{t} {r}": wlkit.hash_graphs(graphs, t, r) for t in tests for r in (1, None)}


def test_fingerprints_match_format_version_1():
    """Users store fingerprints. If this fails, fix the engine, not the file."""
    assert compute_pinned_fingerprints() == json.loads(
        Path(__file__).with_name("fingerprints-v1.json").read_text()
    )

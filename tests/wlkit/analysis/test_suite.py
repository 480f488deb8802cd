"""Tests of `suite`: counts, exports, subsumption and BREC's protocol."""

import json
from itertools import combinations, permutations

import networkx as nx
import numpy as np
import pytest
import torch

import wlkit
from wlkit.analysis.suite import rpc
from wlkit.verification.pair_sets import PairSet, contains_pairs, count_common_pairs
from wlkit.wl import bounds

# The pairs that no weights can separate, with 1, 2 and 3 layers.
COLOR6_BOUNDS = {
    "gin": [1_062, 16, 16],
    "gin-0": [1_425, 82, 82],
    "gcn": [109, 87, 87],
    "gcn-mean": [19_800, 12_619, 12_521],
    "sage-mean": [18_190, 12_710, 12_595],
    "sage-max": [147_087, 71_360, 61_571],
    "gat": [16_529, 12_537, 12_449],
}


@pytest.mark.parametrize("layers", [1, 2, 3])
def test_color6_bounds_match_the_known_values(data, layers):
    for name, count in wlkit.suite(
        data / "tu/COLOR6.zip", list(COLOR6_BOUNDS), layers=layers
    ).models.items():
        assert count.bound == COLOR6_BOUNDS[name][layers - 1]
        assert count.bound <= count.undistinguished <= count.bound * (1 if name == "gin" else 1.01)


def test_graph8c_counts_match_the_known_values(cli, data):
    result = cli(
        "suite",
        data / "graph6/graph8c.g6",
        "--models",
        "gin,gcn-mean,sage-max,gat,cheb-lmax",
        "--json",
    )
    assert (result["graphs"], result["pairs"], result["wl"]["1-wl"]["undistinguished"]) == (
        11_117,
        61_788_286,
        312,
    )
    gin, *degree_insensitive, spectral = result["models"].values()
    keys = ("undistinguished", "inconclusive", "flagged", "beyond_wl", "bound", "misses")
    assert [gin[key] for key in keys] == [478, 0, 166, 0, 478, 0]
    assert gin["causes"] == {"wl-limit": 312, "depth": 166}
    assert [count["undistinguished"] for count in degree_insensitive] == [61_788_286] * 3
    assert spectral["beyond_wl"] == 268
    # The other pairs that 1-WL ties have equal λmax, but no proof where its last bits differ.
    assert spectral["causes"]["wl-limit"] + spectral["inconclusive"] == 312 - 268
    assert 0 < spectral["bound"] == spectral["undistinguished"]


def test_flagged_count_matches_compare():
    graphs = wlkit.read_graphs("colored:3")
    verdicts = [
        wlkit.compare(a, b, "gcn-mean").pairs[0].models["gcn-mean"]
        for a, b in combinations(graphs, 2)
    ]
    assert (
        wlkit.suite(graphs, "gcn-mean").models["gcn-mean"].flagged
        == sum(v.flagged for v in verdicts)
        > 0
    )


def test_gcn_has_both_misses_and_wins():
    count = wlkit.suite("small:6", "gcn", layers=1).models["gcn"]
    assert min(count.misses, count.wins) > 0
    assert count.beyond_wl == 0


@pytest.mark.parametrize(("source", "name"), [("small:5", "a.g6"), ("colored:3", "a.json")])
def test_exported_pairs_are_all_flagged(cli, tmp_path, source, name):
    options = ["--models", "sage-max", "--json"]
    first = cli("suite", source, *options, "--export", tmp_path / name, "--max-pairs", 1000)
    rerun = cli("suite", tmp_path / name, *options, "--pairs", "consecutive")
    assert (
        rerun["pairs"]
        == rerun["models"]["sage-max"]["flagged"]
        == first["models"]["sage-max"]["flagged"]
        > 0
    )


def test_consecutive_pairs_reject_an_odd_graph_count(cli):
    assert "9 graph" in cli("suite", "cycles", "--pairs", "consecutive", status=2).stderr


def test_rpc_statistic_matches_the_published_definition():
    differences = torch.tensor([[1.0, 0], [3, 0], [2, 0]])
    assert rpc.compute_t_squared(differences, torch.zeros(3, 2)) == pytest.approx(
        4
    )  # mean 2, variance 1
    assert rpc.compute_t_squared(torch.ones(32, 16), torch.zeros(32, 16)) == 0
    seed_count = rpc.count_seed_outcomes(
        0, np.array([(100, 1), (100, 1), (72, 1), (500, 80), (1, 80)])
    )
    assert (seed_count.distinguished, seed_count.undistinguished, seed_count.unreliable) == (
        2,
        3,
        2,
    )
    assert (seed_count.before_failures, seed_count.after_failures) == (3, 1)


def test_rpc_reports_the_best_of_ten_seeds_and_any_failure(cli, tmp_path, monkeypatch):
    def fake_statistics(spec, config, pair, seed, device):
        seed, category, index = seed
        passes = (seed, category) == (4, 0) or (seed, index) == (2, 0)
        return 100.0 * passes, 80.0 * (seed == 7 and index == 1)

    monkeypatch.setattr(rpc, "compute_pair_statistics", fake_statistics)
    monkeypatch.setattr(rpc, "run_in_workers", lambda f, tasks, *_: (f(*task) for task in tasks))
    arguments = "suite", "cfi:3,3,3", "paths:2", "--models", "gin", "--protocol", "rpc"
    result = cli(*arguments, "--json", "--export", tmp_path / "a.g6", "--missed", "gin")
    total = result["models"]["gin"]
    assert (total["seed"], total["distinguished"], total["reliable"]) == (4, 3, False)
    assert [seed_counts["after_failures"] for seed_counts in total["by_seed"]] == [
        0,
        0,
        2,
        0,
        3,
        0,
        0,
        -1,
        0,
        0,
    ]
    assert result["categories"][1]["results"][0]["models"] == {"gin": "undistinguished"}
    assert wlkit.read_graphs(tmp_path / "a.g6").sizes.tolist() == [8, 8]
    assert "NO" in cli(*arguments).stdout
    assert "NO" not in cli(*arguments, "--seeds", 7).stdout


def test_resumed_rpc_run_matches_an_uninterrupted_one(tmp_path, monkeypatch):
    def run_suite(**options):
        return wlkit.suite(
            "cfi:3,3,3", "gin,ppgn", protocol="rpc", seeds=1, layers=2, **options
        ).models

    expected, compute_statistics, calls = (
        run_suite(out=tmp_path / "complete"),
        rpc.compute_pair_statistics,
        [],
    )

    def interrupt_third_call(*task):
        calls.append(task)
        if len(calls) == 3:
            raise KeyboardInterrupt
        return compute_statistics(*task)

    monkeypatch.setattr(rpc, "compute_pair_statistics", interrupt_third_call)
    with pytest.raises(KeyboardInterrupt):
        run_suite(out=tmp_path / "interrupted")
    assert run_suite(out=tmp_path / "interrupted", resume=True) == expected
    assert len(calls) == 7
    assert (expected["gin"].distinguished, expected["ppgn"].distinguished) == (0, 3)
    for file in (tmp_path / "complete").iterdir():
        assert json.loads(file.read_text()) == json.loads(
            (tmp_path / "interrupted" / file.name).read_text()
        )


def test_long_graphs_do_not_change_the_causes_of_other_pairs():
    graphs = [*wlkit.read_graphs("c4-vs-k4"), *wlkit.read_graphs("paths:5000")]
    flagged = wlkit.suite(graphs, "gcn").models["gcn"].flagged_pairs
    assert [(pair.graphs, pair.cause) for pair in flagged] == [
        ((0, 1), "aggregator"),
        ((2, 3), "depth"),
    ]


def test_saved_model_is_bounded_at_its_stored_depth_and_readout(tmp_path):
    options = {"layers": 4, "readout": "sum"}
    wlkit.cross_validate("hubs", features="constant", epochs=1, folds=2, out=tmp_path, **options)
    result = wlkit.suite("small:6", tmp_path, layers=1, readout="max")
    (saved,) = result.models.values()
    assert saved.bound == wlkit.suite("small:6", "gin", **options).models["gin"].bound
    assert saved.wins == 0
    assert "against 4 rounds" in " ".join(str(result).split())


@pytest.mark.parametrize("pairs", ["all", "consecutive"])
def test_cascade_of_weaker_tests_does_not_change_the_counts(pairs):
    names = ("c4-vs-k4", "c6-vs-2c3", "shrikhande-vs-rook", "control", "prism-vs-k33")
    graphs = [graph for name in names for graph in wlkit.read_graphs(name)]
    query_pairs = (
        combinations(range(10), 2) if pairs == "all" else [(i, i + 1) for i in range(0, 10, 2)]
    )
    tests = ["1-wl", "2-fwl", "3-fwl", "4-fwl"]
    collapsed = [
        [not wlkit.distinguish(graphs[a], graphs[b], t) for t in tests] for a, b in query_pairs
    ]
    result = wlkit.suite(graphs, "none", wl=tests, pairs=pairs)
    assert [count.undistinguished for count in result.wl.values()] == list(
        map(sum, zip(*collapsed, strict=True))
    )


def test_pair_outcomes_match_compare(cli):
    (category,) = cli("suite", "small:4", "--wl", "set,1-wl", "--models", "gcn", "--json")[
        "categories"
    ]
    assert [tuple(r["graphs"]) for r in category["results"]] == list(combinations(range(11), 2))
    for outcome in category["results"][::5]:
        source = "small:4@{},{}".format(*outcome["graphs"])
        (pair,) = wlkit.compare(source, None, "gcn", wl="set,1-wl").pairs
        assert outcome["wl"] == {name: bool(answer) for name, answer in pair.wl.items()}
        assert outcome["models"] == {"gcn": pair.models["gcn"].verdict}
    assert wlkit.suite("small:7", None).categories[0].results is None


@pytest.mark.parametrize("sources", [["furer", "classics"], ["small:5", "cycles"]])
def test_subsumption_counts_the_exclusively_separated_pairs(sources):
    result = wlkit.suite(sources, "gcn", wl="1-wl,sswl,lfwl", show="subsumption")
    rows = [
        r.wl | {"gcn": r.models["gcn"] == "separated"} for c in result.categories for r in c.results
    ]
    assert result.subsumption == {
        a: {b: sum(row[b] and not row[a] for row in rows) for b in rows[0]} for a in rows[0]
    }
    assert result.to_table("csv").startswith(",1-wl,sswl,lfwl,gcn\n1-wl,0,")


def test_brec_table_has_the_published_columns(cli, data, tmp_path):
    options = "--wl", "2-fwl", "--models", "none", "--show", "brec", "--table", tmp_path / "a.tex"
    cli("suite", data / "brec", *options, "--export", tmp_path / "a.g6", "--missed", "2-fwl")
    _, top, header, middle, row, bottom, _ = (tmp_path / "a.tex").read_text().splitlines()
    assert (top, middle, bottom) == (r"\toprule", r"\midrule", r"\bottomrule")
    assert header.split(" & ")[1::2] == [
        "Basic (60)",
        "Regular (140)",
        "Extension (100)",
        "CFI (100)",
        "Total (400)",
    ]
    assert row.endswith(r"60 & 100.0 & 50 & 35.7 & 100 & 100.0 & 60 & 60.0 & 270 & 67.5 \\")
    rerun = wlkit.suite(tmp_path / "a.g6", None, wl="2-fwl", pairs="consecutive")
    assert rerun.pairs == rerun.wl["2-fwl"].undistinguished == 130
    assert "needs BREC" in cli("suite", "csl", *options, status=2).stderr


@pytest.mark.parametrize(("level", "item_count"), [("node", 20), ("link", 22)])
def test_nodes_and_links_agree_with_compare(level, item_count):
    name = "decalin-vs-bicyclopentyl"
    result = wlkit.suite(name, None, wl="1-wl,sswl", level=level)
    assert result.pairs == item_count * (item_count - 1) // 2
    assert result.wl["1-wl"].distinguished < result.wl["sswl"].distinguished
    graphs = wlkit.read_graphs(name)
    for outcome in result.categories[0].results[::7]:
        a, b = (graphs[index] for index in outcome.graphs)
        (pair,) = wlkit.compare(a, b, None, wl="1-wl,sswl", roots=outcome.roots).pairs
        assert outcome.wl == {name: bool(answer) for name, answer in pair.wl.items()}


def test_flagged_node_pairs_are_reproduced_by_compare():
    count = wlkit.suite("small:4", "gcn-mean", level="node", max_pairs=5).models["gcn-mean"]
    assert len(count.flagged_pairs) == 5
    for pair in count.flagged_pairs:
        source = "small:4@{},{}".format(*pair.graphs)
        (rerun,) = wlkit.compare(source, None, "gcn-mean", roots=pair.roots).pairs
        assert rerun.models["gcn-mean"].flagged


def test_pair_set_intersection_matches_explicit_sets():
    rng = np.random.default_rng(0)
    all_pairs = np.array(list(combinations(range(12), 2)))
    pair_sets = []
    for exclusion_keys in (None, rng.integers(3, size=12)) * 2:
        groups = rng.integers(3, size=12)
        listed = all_pairs[
            (groups[all_pairs[:, 0]] != groups[all_pairs[:, 1]]) & (rng.random(66) < 0.3)
        ]
        pair_sets.append(PairSet(groups, listed, exclusion_keys))
    for first, second in permutations(pair_sets, 2):
        first_pairs, second_pairs = (
            {*map(tuple, pair_set.to_array().tolist())} for pair_set in (first, second)
        )
        assert contains_pairs(first, all_pairs).tolist() == [
            (a, b) in first_pairs for a, b in all_pairs.tolist()
        ]
        assert count_common_pairs(first, second) == len(first_pairs & second_pairs)


def test_nodes_of_one_long_graph_are_searched_once(monkeypatch):
    monkeypatch.setattr(bounds, "_MAX_SEARCH_STEPS", 0)
    searches, search = [], bounds._refine_until_repeat
    monkeypatch.setattr(
        bounds,
        "_refine_until_repeat",
        lambda *arguments: searches.append(arguments) or search(*arguments),
    )
    path = nx.path_graph(300)
    nx.set_node_attributes(path, {node: node in (0, 299) for node in path}, "label")
    result = wlkit.suite([path], "none", wl="set", level="node", node_attr="label")
    assert (result.wl["set"].undistinguished, len(searches)) == (150, 1)

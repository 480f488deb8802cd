"""`compare` on built-in models: verdicts, causes and advised fixes."""

import pickle
import re
from dataclasses import replace

import networkx as nx
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import wlkit
from graph_zoo.basic import colored, paths
from tests.reference import similar_pairs
from wlkit.graphs import as_graphs
from wlkit.records.base import Obstacle


def compute_outcomes(*pair, **options):
    """Return each model's cause, or its verdict if it does not collapse the pair."""
    models = wlkit.compare(*pair, **options).pairs[0].models
    return {name: verdict.cause or verdict.verdict for name, verdict in models.items()}


def compute_verdict(model, *pair, **options):
    return wlkit.compare(*pair, models=model, **options).pairs[0].models[model]


def test_only_gin_separates_c4_from_k4(cli):
    document = cli("compare", "c4-vs-k4", "--json")
    (pair,) = document["pairs"]
    assert (document["schema"], document["settings"]["seed"]) == (1, 0)
    assert "torch" in document["versions"]
    assert pair["graphs"] == [{"nodes": 4, "edges": 4}, {"nodes": 4, "edges": 6}]
    assert pair["wl"]["1-wl"]["round"] == 1
    summaries = {
        name: (model["verdict"], model["flagged"], model["cause"], model["proved"])
        for name, model in pair["models"].items()
    }
    assert summaries.pop("gin") == ("separated", False, None, False)
    assert summaries == dict.fromkeys(
        ["gcn", "gcn-mean", "sage-max", "gat"], ("collapsed", True, "aggregator", True)
    )
    assert pair["models"]["gat"]["confused"] == ["a node of degree 2", "a node of degree 3"]
    cli("compare", "c4-vs-k4", "--fail-on-collapse", status=1)


def test_shrikhande_and_rook_need_3fwl_and_are_not_flagged(cli):
    (pair,) = cli(
        "compare", "shrikhande-vs-rook", "--wl", "1-wl,2-fwl,3-fwl", "--fail-on-collapse", "--json"
    )["pairs"]
    assert [test["distinguishes"] for test in pair["wl"].values()] == [False, False, True]
    assert {
        (model["cause"], model["flagged"], model["proved"]) for model in pair["models"].values()
    } == {("wl-limit", False, True)}
    assert "3-FWL" in pair["models"]["gin"]["fix"]


def test_the_default_report_fits_80_columns_and_calls_only_the_control_isomorphic(cli):
    text = cli("compare").stdout
    assert max(map(len, text.splitlines())) <= 80
    assert (text.count("not isomorphic"), len(re.findall("search +isomorphic", text))) == (4, 1)
    assert text.count("no difference  ") == 5


def test_a_witness_names_a_node_that_the_other_graph_lacks():
    witness = wlkit.distinguish(*wlkit.read_graphs("long-paths")).witness
    assert (
        witness
        == "none against 1 node with the depth-8 unfolding tree of the second graph's node 7"
    )


def test_mean_max_and_attention_collapse_star_and_path():
    expected = dict.fromkeys(["gin", "gcn"], "separated") | dict.fromkeys(
        ["gcn-mean", "sage-max", "gat"], "aggregator"
    )
    assert compute_outcomes("star-vs-path") == expected


@pytest.mark.parametrize(
    ("pair", "mean_outcome"),
    [("xu-3a", "aggregator"), ("xu-3b", "separated"), ("xu-3c", "aggregator")],
)
def test_xu_figure_3_is_compared_at_the_center_node(pair, mean_outcome):
    assert compute_outcomes(pair, models="gin,sage-mean,sage-max") == {
        "gin": "separated",
        "sage-mean": mean_outcome,
        "sage-max": "aggregator",
    }


def test_gin_with_epsilon_0_collapses_what_gin_separates():
    assert compute_outcomes("c4-aabb-vs-abab", models="gin,gin-0") == {
        "gin": "separated",
        "gin-0": "aggregator",
    }


@pytest.mark.parametrize("name", ["gin", "gcn"])
def test_layers_needed_is_the_minimum_that_separates(name):
    verdict = wlkit.compare("long-paths", models=name).pairs[0].models[name]
    assert (verdict.cause, verdict.proved) == ("depth", True)
    assert compute_outcomes("long-paths", models=name, layers=verdict.layers_needed) == {
        name: "separated"
    }
    assert compute_outcomes("long-paths", models=name, layers=verdict.layers_needed - 1) == {
        name: "depth"
    }


def test_the_cause_is_depth_even_beyond_the_search_limit(monkeypatch):
    monkeypatch.setattr(
        "wlkit.wl.bounds._MAX_SEARCH_STEPS", 0
    )  # stop at the minimum number of layers
    verdicts = wlkit.compare("paths:30000", models="gin,gin-0").pairs[0].models
    assert [(verdict.cause, verdict.layers_needed) for verdict in verdicts.values()] == [
        ("depth", 30_000),
        ("depth", None),
    ]


@pytest.mark.parametrize("readout", ["mean", "max"])
def test_mean_and_max_readouts_are_reported_as_the_cause(readout):
    assert compute_outcomes("c3-vs-2c3", models="gin", readout=readout) == {"gin": "readout"}


def test_ignored_edge_labels_directions_and_loops_are_reported_as_the_cause():
    bonds = [nx.Graph([(0, 1, {"bond": order}), (1, 2, {"bond": 1})]) for order in (1, 2)]
    assert compute_outcomes(*bonds, models="gin,mpnn,stgnn", edge_attr="bond") == {
        "gin": "input",
        "mpnn": "separated",
        "stgnn": "separated",
    }
    one_source, two_sources = nx.DiGraph({0: [2, 3], 1: []}), nx.DiGraph({0: [2], 1: [3]})
    assert compute_outcomes(one_source, two_sources, models="gin") == {"gin": "input"}
    with_loop = nx.Graph([(0, 0), (0, 1)])
    assert compute_outcomes(with_loop, nx.path_graph(2), models="gin,gcn") == {
        "gin": "separated",
        "gcn": "input",
    }


def test_the_largest_eigenvalue_separates_decalin_from_bicyclopentyl():
    assert compute_outcomes("decalin-vs-bicyclopentyl", models="cheb,cheb-lmax") == {
        "cheb": "wl-limit",
        "cheb-lmax": "separated",
    }


def test_an_autoencoder_gives_indistinguishable_links_equal_scores():
    verdict = wlkit.compare("c6-links", models="gae").pairs[0].models["gae"]
    assert (verdict.verdict, verdict.proved) == ("collapsed", True)
    assert verdict.link_scores[0] == pytest.approx(verdict.link_scores[1])
    assert verdict.fix.startswith("mark the roots")
    path = nx.path_graph(5)
    assert compute_outcomes(path, path, models="gae", roots=((0, 1), (1, 2))) == {
        "gae": "separated"
    }
    assert compute_outcomes(path, path, models="gae", roots=((0, 1), (4, 3))) == {"gae": "wl-limit"}


def test_empty_graphs_and_many_labels_get_correct_verdicts():
    assert set(compute_outcomes(nx.Graph(), nx.empty_graph(1)).values()) == {"separated"}
    assert set(compute_outcomes(nx.Graph(), nx.Graph()).values()) == {"wl-limit"}
    a, b = (colored(nx.path_graph(100), [*range(99), last]) for last in (99, 100))
    assert set(compute_outcomes(a, b).values()) == {"separated"}


def assert_advised_gin_separates(verdict, pair, readout):
    """Apply the text of `verdict.fix` to a one-layer gin, as a user would."""
    layers = re.search(r"with (\d+) layers", verdict.fix)
    readout = "sum" if "a sum readout" in verdict.fix else readout
    fixed = compute_verdict("gin", *pair, layers=int(layers[1]) if layers else 1, readout=readout)
    assert fixed.verdict == "separated"


@pytest.mark.parametrize("model", ["gat", "sage-max", "gcn-mean", "gin-0"])
@settings(max_examples=15)
@given(pair=similar_pairs(5), readout=st.sampled_from(["sum", "max"]))
def test_gin_is_advised_only_where_it_works(model, pair, readout):
    verdict = compute_verdict(model, *pair, layers=1, readout=readout)
    if verdict.flagged and re.search(r"\bgin\b", verdict.fix or ""):
        assert_advised_gin_separates(verdict, pair, readout)


@pytest.mark.parametrize("readout", ["sum", "max"])
@pytest.mark.parametrize(
    ("model", "name"),
    [
        ("gat", "c4-vs-k4"),
        ("sage-max", "c4-vs-k4"),
        ("gcn-mean", "c4-vs-k4"),
        ("gin-0", "c4-aabb-vs-abab"),
    ],
)
def test_gin_is_advised_for_a_lossy_aggregator(model, name, readout):
    verdict = compute_verdict(model, name, layers=1, readout=readout)
    assert "(gin)" in verdict.fix
    assert_advised_gin_separates(verdict, [name], readout)


@pytest.mark.parametrize(
    ("model", "cause", "fix"), [("cheb", "readout", "a sum readout"), ("recgnn", None, None)]
)
def test_a_model_without_a_rule_gets_a_fix_only_with_a_proof(model, cause, fix):
    verdict = compute_verdict(model, "c3-vs-2c3", layers=1, readout="max")
    assert (verdict.cause, verdict.fix, verdict.lost_at) == (cause, fix, None)


@pytest.mark.parametrize(
    ("reason", "phrase"),
    [
        ("isomorphic_graphs", "graphs are isomorphic"),
        ("isomorphic_roots", "one root to the other"),
        ("not_localized", "no single kind of operation"),
        (
            "no_proof",
            "the pair; there is no proof, because of the model being X",
        ),
        ("rounded_values", "rounded values enter the model"),
        ("float_mismatch", "float64 outputs differ"),
        ("unsound", "the model is random"),
        ("not_significant", "no significant difference"),
        ("borderline", "30 × noise"),
        ("isomorphic_mismatch", "vary with the node order"),
        ("below_rounding", "none of 7 weight samples"),
    ],
)
def test_the_explanation_is_derived_from_the_reason(reason, phrase):
    verdict = compute_verdict("gin", "c4-vs-k4", layers=1)
    method = replace(
        verdict.method,
        draws=7,
        obstacle=Obstacle("stochastic", "X"),
        faults=("random",),
        guards=(1e-6,),
    )
    verdict = replace(verdict, reason=reason, method=method, distance=30.0, noise=1.0)
    assert phrase in verdict.explanation
    assert (verdict.fix, verdict.confused) == (None, None)
    assert replace(verdict, depends_on_epsilon=True).explanation == (
        f"the outputs differ only through the added 1e-06; without it, {verdict.explanation}"
    )


def test_a_verdict_keeps_its_text_when_pickled_and_hides_its_reason_in_json():
    result = wlkit.compare("c4-vs-k4", models="gat")
    verdict = pickle.loads(pickle.dumps(result.pairs[0].models["gat"]))
    document = result.to_dict()["pairs"][0]["models"]["gat"]
    assert (document["explanation"], document["fix"]) == (verdict.explanation, "a sum (gin)")
    assert not document.keys() & {"reason", "depends_on_epsilon"}


def test_loops_are_named_in_the_explanation_and_the_fix():
    pair = nx.Graph([(0, 0), (1, 1)]), nx.path_graph(2)
    assert compute_verdict("gin", *pair).explanation.endswith(
        "only by treating loops separately from incoming edges"
    )
    assert compute_verdict("gat", *pair).fix == "a sum, in a model that reads loops"


def test_a_mean_is_not_the_reason_where_a_sum_fails_too():
    assert (
        "itself from its neighbours" in compute_verdict("gcn-mean", "c4-aabb-vs-abab").explanation
    )
    assert "cannot count" in compute_verdict("gcn-mean", "c4-vs-k4").explanation


def test_a_readout_fix_includes_the_required_depth():
    pair = paths(6, 8, 6, 8, 7, 7), paths(6, 8, 7, 7, 7, 7)
    assert compute_verdict("gin", *pair, readout="max").fix == "a sum readout, with 4 layers"
    assert compute_outcomes(*pair, models="gin", layers=4) == {"gin": "separated"}


def test_a_link_is_ordered_only_in_a_directed_graph():
    for graph, is_separated in ((nx.DiGraph([(0, 1)]), True), (nx.path_graph(3), False)):
        (pair,) = wlkit.compare(
            graph, graph, "gin,mlp", wl="1-wl,2-fwl", roots=((0, 1), (1, 0))
        ).pairs
        assert [bool(distinction) for distinction in pair.wl.values()] == [
            is_separated,
            is_separated,
        ]
        causes = [verdict.cause for verdict in pair.models.values()]
        assert causes == ([None, "aggregator"] if is_separated else ["wl-limit"] * 2)


@pytest.mark.parametrize("leaf", range(1, 6))
def test_a_max_detects_one_missing_label_among_hundreds(leaf):
    star = colored(nx.star_graph(300), range(301))
    without_edge = star.copy()
    without_edge.remove_edge(0, leaf)
    assert (
        compute_verdict("sage-max", star, without_edge, roots=(0, 0), layers=1).verdict
        == "separated"
    )
    without_leaf = without_edge.subgraph(set(without_edge) - {leaf})
    assert (
        compute_verdict("mlp", without_edge, without_leaf, readout="max", layers=1).verdict
        == "separated"
    )


def test_edgeless_graphs_from_an_edge_labeled_collection_are_separated():
    graphs = [nx.empty_graph(1), nx.empty_graph(2), nx.Graph([(0, 1, {"bond": 1})])]
    a, b, _ = as_graphs(graphs, edge_attr="bond")
    assert set(compute_outcomes(a, b, models="gcn,gat,mpnn,ppgn").values()) == {"separated"}

"""Audits of regression, multitask, node and link targets."""

from collections import defaultdict
from itertools import combinations, permutations
from statistics import fmean, median, multimode

import networkx as nx
import numpy as np
import pytest
import torch
from sklearn.metrics import roc_auc_score
from torch_geometric.data import Data

import wlkit
from graph_zoo.basic import colored
from wlkit.wl.isomorphism_classes import find_isomorphism_classes

RNG = np.random.default_rng(0)
GRAPHS = [
    colored(nx.gnp_random_graph(n, 0.5, seed=seed), RNG.random(n) < 0.2)
    for seed, n in enumerate(RNG.integers(3, 6, 150))
]
C6, TRIANGLES = (graph.to_networkx() for graph in wlkit.read_graphs("c6-vs-2c3"))


def compute_colors(graph, rounds):
    """Return each node's 1-WL colour as nested tuples, so that nothing is hashed."""
    node_colors = {v: graph.nodes[v].get("color", 0) for v in graph}
    adjacencies = [graph.pred, graph.succ] if graph.is_directed() else [graph.adj]
    for _ in range(rounds):
        node_colors = {
            v: (
                node_colors[v],
                *(tuple(sorted(node_colors[w] for w in adjacency[v])) for adjacency in adjacencies),
            )
            for v in graph
        }
    return node_colors


def compute_reference_bounds(keys, column, is_regression):
    """Compute the bounds for one target `column` directly from their definitions."""
    labeled = [(key, y) for key, y in zip(keys, column, strict=True) if y == y]
    groups = defaultdict(list)
    for key, y in labeled:
        groups[key].append(y)
    if is_regression:
        return {
            "rmse": fmean((y - fmean(groups[key])) ** 2 for key, y in labeled) ** 0.5,
            "mae": fmean(abs(y - median(groups[key])) for key, y in labeled),
        }
    return {
        "auc": roc_auc_score([y for _, y in labeled], [fmean(groups[key]) for key, _ in labeled]),
        "accuracy": fmean(y == multimode(groups[key])[0] for key, y in labeled),
    }


def get_bounds_by_round(result, metric):
    return {"accuracy": result.ceiling, "auc": result.auc, **result.floor}[metric]["1-wl"]


@pytest.mark.parametrize("level", ["graph", "node"])
@pytest.mark.parametrize("target_count", [1, 3])
@pytest.mark.parametrize("is_regression", [False, True])
def test_bounds_match_the_reference(level, target_count, is_regression):
    def compute_keys(rounds):
        graph_colors = [list(compute_colors(graph, rounds).values()) for graph in GRAPHS]
        if level == "graph":
            return [tuple(sorted(colors)) for colors in graph_colors]
        return [color for colors in graph_colors for color in colors]

    rng = np.random.default_rng(target_count)
    targets = rng.normal(size=(len(compute_keys(0)), target_count))
    targets = targets if is_regression else (targets > 0.3).astype(float)
    targets[rng.random(targets.shape) < 0.3] = np.nan
    test_mask = np.arange(len(targets)) % 3 == 0
    result = wlkit.audit(GRAPHS, target=targets, level=level, splits=(~test_mask, test_mask))
    assert result.items == (~np.isnan(targets)).any(1).sum() < len(targets)
    for rounds in range(4):
        column_bounds = [
            compute_reference_bounds(compute_keys(rounds), column, is_regression)
            for column in targets.T
        ]
        for metric in column_bounds[0]:
            expected = fmean(bounds[metric] for bounds in column_bounds)
            assert get_bounds_by_round(result, metric)[rounds] == pytest.approx(expected)
    stable_keys = compute_keys(5)
    for subset, column in zip(result.by_target.values(), targets.T, strict=target_count > 1):
        assert subset.best["1-wl"] == pytest.approx(
            compute_reference_bounds(stable_keys, column, is_regression)
        )
    test_bounds = [
        compute_reference_bounds(stable_keys, np.where(test_mask, column, np.nan), is_regression)
        for column in targets.T
    ]
    for metric, value in result.by_split[0]["test"].best["1-wl"].items():
        assert value == pytest.approx(fmean(bounds[metric] for bounds in test_bounds))
    assert result.task == (
        "multitask" if target_count > 1 else "regression" if is_regression else "classification"
    )
    assert "Within the splits" in result.to_html()


@pytest.mark.parametrize("directed", [False, True])
def test_all_pairs_audit_matches_explicit_candidates(directed):
    graphs = [nx.gnp_random_graph(4 + i % 3, 0.3, i, directed) for i in range(25)]
    graphs.append(nx.cycle_graph(4, type(graphs[0])))
    result = wlkit.audit(graphs, level="link")
    candidates = []
    for start, graph in zip(wlkit.as_graphs(graphs).offsets, graphs, strict=False):
        node_pairs = (permutations if directed else combinations)(graph, 2)
        candidates += [(start + u, start + v, graph.has_edge(u, v)) for u, v in node_pairs]
    by_candidates = wlkit.audit(graphs, level="link", pairs=candidates)
    for rounds in range(3):
        node_colors = [c for graph in graphs for c in compute_colors(graph, rounds).values()]
        endpoint_colors = [(node_colors[u], node_colors[v]) for u, v, _ in candidates]
        keys = endpoint_colors if directed else list(map(frozenset, endpoint_colors))
        auc = compute_reference_bounds(keys, [y for *_, y in candidates], False)["auc"]
        assert result.auc["1-wl"][rounds] == pytest.approx(by_candidates.auc["1-wl"][rounds])
        assert result.auc["1-wl"][rounds] == pytest.approx(auc)
    assert (
        result.confused["1-wl"] == sum(sum(group.classes) for group in by_candidates.conflicts) > 0
    )


def test_loops_and_parallel_edges_add_no_link_pairs():
    graph = nx.MultiGraph([*C6.edges, *C6.edges, *((v, v) for v in C6)])
    assert wlkit.audit(graph, level="link").confused["1-wl"] == 6


def test_candidate_links_are_read_by_node_name(cli, tmp_path):
    (edges := tmp_path / "ring.csv").write_text("source,target\na,b\nb,c\nc,d\nd,e\ne,f\nf,a\n")
    (pairs := tmp_path / "pairs.csv").write_text("source,target,label\na,c,1\nd,a,0\n")
    arguments = ["audit", edges, "--level", "link", "--pairs", pairs]
    result = cli(*arguments, "--wl", "1-wl+roots", "--json")
    assert (result["auc"]["1-wl"][-1], result["auc"]["1-wl+roots"][-1]) == (0.5, 1)
    assert [(c["kind"], c["names"]) for c in result["conflicts"]] == [("merged", ["a–c", "d–a"])]
    pairs.write_text("source,target,label\na,z,1\n")
    assert "no node 'z'" in cli(*arguments, status=2).stderr
    assert "both endpoints jointly" in cli(*arguments[:4], "--wl", "2-fwl", status=2).stderr


EXPECTED_NODE_BOUNDS = {
    "cora.npz": (2365, 129, [30.21, 31.43, 76.40, 94.65, 96.27]),
    "texas.npz": (126, 3, [55.19, 61.20, 86.89, 95.08, 95.63]),
    "chameleon_filtered.npz": (808, 2, [27.19, 43.60, 94.27, 96.40, 96.40]),
    "europe-airports.edgelist": (380, 0, [25.56, 66.92, 98.75, 98.75, 98.75]),
}


@pytest.mark.parametrize("name", EXPECTED_NODE_BOUNDS)
def test_node_ceilings_match_the_known_values(cli, data, name, tmp_path):
    arguments = ["audit", data / "nodes" / name, "--undirected", "--no-node-labels", "--json"]
    if name.startswith("europe"):  # the known figures exclude its two loops
        edges = np.loadtxt(arguments[1], int)
        arguments[1] = tmp_path / name
        np.savetxt(arguments[1], edges[edges[:, 0] != edges[:, 1]], "%d")
        arguments += ["--nodes", data / "nodes/labels-europe-airports.txt"]
    nodes, links = (cli(*arguments, "--level", level) for level in ("node", "link"))
    ceilings = [round(100 * x, 2) for x in (*nodes["ceiling"]["1-wl"][:4], nodes["limit"]["1-wl"])]
    assert (nodes["distinct"], links["confused"]["1-wl"], ceilings) == EXPECTED_NODE_BOUNDS[name]


@pytest.mark.parametrize(("name", "expected"), [("USAir", (276, 5)), ("NS", (470, 931))])
def test_confused_edge_counts_match_the_known_values(cli, data, name, expected):
    result = cli("audit", data / f"links/{name}.mtx", "--level", "link", "--json")
    assert (result["distinct"], result["confused"]["1-wl"]) == expected


def test_molecule_bounds_match_the_known_values(cli, data):
    target = "measured log solubility in mols per litre"
    esol = cli("audit", data / "molecules/esol.csv", "--target", target, "--json")
    assert (esol["items"], esol["distinct"], len(esol["conflicts"])) == (1128, 1117, 6)
    assert np.round(esol["floor"]["rmse"]["1-wl"][:3], 4).tolist() == [0.1465, 0.0406, 0.0228]
    assert np.round(esol["floor"]["mae"]["1-wl"][:3], 4).tolist() == [0.0485, 0.0045, 0.0015]
    bbbp = wlkit.audit(data / "molecules/bbbp.csv")
    assert (bbbp.items, bbbp.distinct, bbbp.targets) == (2039, 1975, ("p_np",))
    assert np.round(bbbp.ceiling["1-wl"][:3], 4).tolist() == [0.9946, 0.9951, 0.9951]
    assert np.round(bbbp.auc["1-wl"][:3], 6).tolist() == [0.999918, 0.999933, 0.999933]
    assert [conflict.kind for conflict in bbbp.conflicts] == ["duplicates"] * 10
    text = " ".join(str(bbbp).split())
    assert "Expressivity is not the limit" in text
    assert "All 10 conflicts are among duplicates" in text
    assert "--target" in cli("audit", data / "molecules/esol.csv", status=2).stderr


def test_conflicts_are_classified_as_duplicates_or_merged():
    star = nx.star_graph(3)
    result = wlkit.audit([C6, star, TRIANGLES, nx.relabel_nodes(star, {0: 9})], [0, 0, 1, 1])
    assert [(c.items, c.kind) for c in result.conflicts] == [
        ((0, 2), "merged"),
        ((1, 3), "duplicates"),
    ]
    conclusion = result.conclusions["1-wl"]
    assert (conclusion.limited, conclusion.reached, conclusion.possible, conclusion.merged) == (
        True,
        0.5,
        0.75,
        1,
    )
    assert (conclusion.remedies[0].kind, conclusion.remedies[0].gain) == ("encoding", 0.25)
    assert "limits message passing here by 25.00 points" in str(result)


def test_only_a_sufficiently_strong_test_has_a_gain():
    conclusion = wlkit.audit("shrikhande-vs-rook", [0, 1]).conclusions["1-wl"]
    gains = {remedy.names[0]: remedy.gain for remedy in conclusion.remedies}
    assert (gains["3-fwl"], gains["2-fwl"], gains["1-wl+rwse:8"]) == (0.5, 0, 0)


def test_graphs_that_differ_in_a_field_are_not_duplicates():
    edge = torch.tensor([[0, 1], [1, 0]])
    graphs = [Data(None, edge, y=y, pos=torch.tensor([[0.0], [y + 1]])) for y in (0, 1)]
    result = wlkit.audit(graphs)
    assert result.conflicts[0].kind == "merged"
    assert result.conclusions["1-wl"].remedies[0].names == ("pos",)


@pytest.mark.parametrize(
    ("pair", "model", "kind"), [("paths:5", "gin", "layers"), ("c4-vs-k4", "sage-max", "sum")]
)
def test_effective_remedy_is_ranked_first(pair, model, kind):
    result = wlkit.audit(pair, [0, 1], models=model)
    remedies = result.conclusions[model].remedies
    assert (result.models[model].ceiling, remedies[0].kind) == (0.5, kind)
    assert [r.gain for r in remedies if r.kind in ("layers", "sum")] == [0.5, 0]


def test_undecided_isomorphism_makes_the_conclusion_inconclusive(monkeypatch):
    monkeypatch.setattr(find_isomorphism_classes, "__defaults__", (0,))
    result = wlkit.audit("shrikhande-vs-rook", [0, 1])
    assert (result.conclusions["1-wl"].limited, result.conflicts[0].kind) == (None, "undecided")
    assert "inconclusive" in str(result)


def test_unlabeled_graphs_get_bounds_with_degree_features():
    result = wlkit.audit("c4-vs-k4", [0, 1])
    assert (result.limit["gcn-mean"], result.limit["gcn-mean+degree"]) == (0.5, 1)


def test_long_path_gets_an_upper_bound_when_the_search_is_exhausted(monkeypatch):
    monkeypatch.setattr("wlkit.wl.bounds._MAX_SEARCH_STEPS", 0)
    classes = np.random.default_rng(0).integers(2, size=4000)
    result = wlkit.audit(nx.path_graph(4000), classes, level="node", models="gin")
    assert (
        result.limit["gin"] == result.limit["1-wl"] == (1 + np.mean(classes == classes[::-1])) / 2
    )
    assert (result.depth["gin"], result.conclusions["1-wl"].limited) == (None, False)

"""Audits of graph classification: published ceilings, groups, depth and leakage."""

import json

import networkx as nx
import pytest

import wlkit

# The number of WL classes, then the ceilings by round of 1-wl, gcn-mean and sage-max.
EXPECTED_CEILINGS = {
    "MUTAG": (
        175,
        [93.09, 95.74, 99.47, 100],
        [93.09, 94.15, 97.87, 99.47],
        [93.09, 94.15, 96.28, 98.40],
    ),
    "PROTEINS": (1069, [91.91, *[99.73] * 3], [91.91, *[99.28] * 3], [91.91, 98.11, 98.83, 99.01]),
    "NCI1": (
        4039,
        [91.34, 99.54, 99.81, 99.83],
        [91.34, 99.39, 99.73, 99.83],
        [91.34, 98.71, 99.59, 99.76],
    ),
    "IMDB-BINARY": (537, [60.6, *[88.6] * 3], [60.6] * 4, [60.6] * 4),
    "IMDB-MULTI": (387, [44.13, *[63.27] * 3], [44.13] * 4, [44.13] * 4),
}


@pytest.mark.parametrize("name", EXPECTED_CEILINGS)
def test_ceilings_match_the_known_values(cli, data, name):
    result = cli("audit", data / f"tu/{name}.zip", "--no-edge-labels", "--json")
    rows = [
        [round(100 * x, 2) for x in result["ceiling"][key]]
        for key in ("1-wl", "gcn-mean", "sage-max")
    ]
    assert (result["distinct"], *rows) == EXPECTED_CEILINGS[name]


def test_audit_reports_groups_conflicts_depth_and_leakage(tmp_path):
    graphs = [
        *wlkit.read_graphs("c6-vs-2c3"),
        *wlkit.read_graphs("paths:5"),
        nx.path_graph(2),
        nx.path_graph(2),
    ]
    fold = {"test": [0, 2], "model_selection": [{"train": [1, 3, 4], "validation": [5]}]}
    (splits := tmp_path / "splits.json").write_text(json.dumps([fold]))
    result = wlkit.audit(graphs, list("ababaa"), wl="2-fwl", splits=splits)
    assert [group.graphs for group in result.groups] == [(0, 1), (4, 5)]
    assert [group.classes for group in result.conflicts] == [("a", "b")]
    assert (
        result.limit["1-wl"],
        result.depth["1-wl"],
        result.depth["gin"],
        result.limit["2-fwl"],
    ) == (5 / 6, 5, 5, 1)
    assert (result.leakage[0].test, result.leakage[0].leaked) == (2, 1)
    with pytest.raises(wlkit.InputError, match="Are these its splits"):
        wlkit.audit(graphs[:5], list("ababa"), splits=splits)


def test_exhausted_depth_search_reports_an_upper_bound():
    result = wlkit.audit(wlkit.read_graphs("paths:5000"), [0, 1])
    assert (result.limit["gin"], result.depth["gin"]) == (1, None)
    assert (result.limit["sage-max"], result.depth["sage-max"]) == (0.5, 0)
    assert "upper bound" in result.notes[-1]


def test_features_option_changes_the_bound_and_is_reported(cli):
    graphs = wlkit.read_graphs("c4-vs-k4")
    by_constant, by_degree = (wlkit.audit(graphs, [0, 1], features=f) for f in (None, "degree"))
    assert (by_constant.limit["gcn-mean"], by_degree.limit["gcn-mean"]) == (0.5, 1)
    assert "Features: constant" in " ".join(str(by_constant).split())
    assert cli("audit", "hubs", "--features", "degree", "--json")["limit"]["sage-max"] == 1

"""Small files that other tools misread, run through the command line; and public data sets."""

import json
from pathlib import Path

import pytest

import wlkit
from wlkit.io.download import BREC_FILES

INPUTS = Path(__file__).with_name("inputs")
CASES = json.loads((INPUTS / "cases.json").read_text())


@pytest.mark.parametrize("case", CASES, ids=lambda case: case["name"])
def test_input_case_has_the_expected_result(cli, case):
    files, expected = [INPUTS / name for name in case["files"]], case["expect"]
    arguments = ["compare", *files, "--models", "none"] if len(files) == 2 else ["audit", *files]
    if case["kind"] == "refuse":
        result = cli(*arguments, *case["args"], status=2)
        assert str(files[0]) in result.stderr
        assert len(result.stderr.splitlines()) == 1
    elif case["kind"] == "tu":
        result = cli(*arguments, "--json")
        assert {key: result[key] for key in expected} == expected
    else:
        (pair,) = cli(*arguments, *case["args"], "--json")["pairs"]
        sizes = {key: [graph[key] for graph in pair["graphs"]] for key in ("nodes", "edges")}
        assert sizes | {"wl1_distinguishes": pair["wl"]["1-wl"]["distinguishes"]} == expected


@pytest.mark.parametrize(
    ("name", "graph_count", "node_count", "edge_count"),
    [
        ("MUTAG", 188, 3_371, 3_721),
        ("PROTEINS", 1_113, 43_471, 81_044),
        ("NCI1", 4_110, 122_747, 132_753),
        ("IMDB-BINARY", 1_000, 19_773, 96_531),
        ("IMDB-MULTI", 1_500, 19_502, 98_903),
        ("ENZYMES", 600, 19_580, 37_282),
        ("Cuneiform", 267, 5_680, 11_961),
        ("DD", 1_178, 334_925, 843_046),
        ("REDDIT-BINARY", 2_000, 859_254, 995_508),
        ("EXP", 1_200, 58_442, 72_530),
        ("COLOR6", 3_883, 23_298, 32_003),
    ],
)
def test_public_data_sets_have_the_expected_sizes(data, name, graph_count, node_count, edge_count):
    collection = wlkit.read_graphs(data / f"tu/{name}.zip")
    assert (len(collection), collection.num_nodes, collection.num_edges) == (
        graph_count,
        node_count,
        edge_count,
    )
    if name == "Cuneiform":
        assert {len(value) for value in collection.node_labels.values} == {2}


def test_brec_reads_the_same_from_graph6_and_npy(data):
    for category, (stem, _) in BREC_FILES.items():
        first, second = (
            wlkit.read_graphs(data / "brec" / name)
            for name in (f"{category}.g6", f"raw/{stem}.npy")
        )
        assert first.arcs.tolist() == second.arcs.tolist()


FILES = Path(__file__).with_name("files")
REJECTION_MESSAGES = {  # the cases that allow a rejection and that wlkit rejects
    "count_line_as_edge": "counts of nodes and edges",
    "ogb_edge_file": "pass the directory",
    "text_against_number": "as text",
    "matrix_as_text": "adjacency matrix",
    "units_row": "row of units",
    "graph_column": "--graph-column graph_id",
}


@pytest.mark.parametrize(
    "case", json.loads((FILES / "cases.json").read_text()), ids=lambda case: case["name"]
)
def test_common_file_variants_are_read_or_rejected(cli, monkeypatch, case):
    monkeypatch.chdir(FILES / case["name"])
    if message := REJECTION_MESSAGES.get(case["name"]):
        assert "refused" in case["result"]
        assert message in cli(*case["run"].split(), status=2).stderr
        return
    fingerprints = cli(*case["run"].split(), "--json")["fingerprints"]["1-wl"]
    same = fingerprints[: len(fingerprints) // 2] == fingerprints[len(fingerprints) // 2 :]
    assert ("same" if same else "different") in case["result"]

import gzip

import igraph
import networkx as nx
import numpy as np
import pandas as pd
import pytest
import torch
from torch_geometric.data import Batch, Data, HeteroData

import wlkit
from wlkit.graphs import ReadOptions
from wlkit.io import load_source


def load_with_options(graphs, **options):
    return load_source(graphs, ReadOptions(**options))


def build_edgeless_data(node_count, **arrays):
    return Data(torch.ones(node_count, 1), torch.empty(2, 0, dtype=torch.long), **arrays)


@pytest.mark.parametrize("batched", [False, True])
@pytest.mark.parametrize("shape", [(2,), (1, 2)])
def test_graph_targets_are_not_mistaken_for_node_targets(batched, shape):
    graphs = [
        build_edgeless_data(n, y=torch.tensor([n, np.nan]).view(shape), smiles="C" * n)
        for n in (1, 2, 4)
    ]
    source = load_with_options(Batch.from_data_list(graphs) if batched else graphs)
    assert (source.target, "y" in source.node_columns) == ("y", False)
    np.testing.assert_equal(source.graph_columns["y"], [[1, np.nan], [2, np.nan], [4, np.nan]])
    assert source.ids.tolist() == ["C", "CC", "CCCC"]


def test_node_targets_and_masks_are_neither_labels_nor_fields():
    mask = torch.tensor([True, False, True])
    source = load_with_options(
        build_edgeless_data(3, y=torch.arange(3), train_mask=mask, pos=torch.zeros(3, 2))
    )
    assert (source.target, "y" in source.graph_columns) == ("y", False)
    assert source.node_columns["y"].tolist() == [0, 1, 2]
    assert source.node_columns["train_mask"].tolist() == mask.tolist()
    assert list(source.graphs.fields) == ["pos"]
    assert source.graphs.node_labels.values == (1,)


def test_missing_attributes_are_nan_or_none():
    graphs = [nx.Graph(size=1.5, kind="a"), nx.path_graph(2)]
    graphs[1].nodes[1]["age"] = 7
    source = load_with_options(graphs)
    np.testing.assert_equal(source.graph_columns["size"], [1.5, np.nan])
    assert source.graph_columns["kind"].tolist() == ["a", None]
    np.testing.assert_equal(source.node_columns["age"], [np.nan, 7])


def test_tu_regression_targets_follow_graph_selection(tmp_path):
    files = {"A": "1, 2", "graph_indicator": "1\n1\n2", "graph_attributes": "0.5, 1\n2.5, nan"}
    for suffix, text in files.items():
        (tmp_path / f"X_{suffix}.txt").write_text(text)
    source = load_with_options(f"{tmp_path}@1,0")
    np.testing.assert_equal(source.graph_columns[source.target], [[2.5, np.nan], [0.5, 1]])


@pytest.mark.parametrize(
    ("name", "node_count", "edge_count", "target", "mask_shape"),
    [
        ("cora", 2708, 5278, "y", (2708,)),
        ("texas", 183, 279, "node_labels", (183, 10)),
        ("chameleon_filtered", 890, 8854, "node_labels", (890, 10)),
    ],
)
def test_public_node_datasets_have_expected_shapes(
    data, name, node_count, edge_count, target, mask_shape
):
    source = load_with_options(data / f"nodes/{name}.npz")
    graph = source.graphs
    assert (graph.num_nodes, graph.num_edges, graph.directed) == (node_count, edge_count, False)
    assert (source.target, source.node_columns[target].shape) == (target, (node_count,))
    assert source.node_columns["test_mask"].shape == mask_shape
    assert not any((graph.fields, graph.notes, source.graph_columns))


def test_airport_labels_align_with_nodes(data):
    table = data / "nodes/labels-europe-airports.txt"
    source = load_with_options(data / "nodes/europe-airports.edgelist", nodes=table)
    expected = dict(np.loadtxt(table, int, skiprows=1).tolist())
    assert source.node_columns["label"].tolist() == [expected[int(v)] for v in source.graphs.names]
    assert source.graphs.num_edges - source.graphs.num_loops == 5993


EDGES = pd.DataFrame({"g": list("bab"), "from": [1, 1, 2], "to": [2, 2, 3], "y": [0.5, 2, 0.5]})
NODES = pd.DataFrame({"g": list("abaac"), "id": [2, 3, 1, 9, 1], "kind": list("CNOSP")})


@pytest.mark.parametrize("storage", ["memory", "csv", "parquet"])
def test_graph_column_splits_edge_and_node_tables(tmp_path, storage):
    edges, nodes = EDGES, NODES
    if storage != "memory":
        edges, nodes = tmp_path / f"e.{storage}", tmp_path / f"n.{storage}"
        getattr(EDGES, f"to_{storage}")(edges)
        getattr(NODES, f"to_{storage}")(nodes)
    source = load_with_options(edges, nodes=nodes, graph_column="g", node_attr="kind")
    assert source.ids.tolist() == ["a", "b", "c"]
    assert [(g.num_nodes, g.num_edges) for g in source.graphs] == [(3, 1), (3, 2), (1, 0)]
    assert source.graphs.node_labels.tolist() == ["C", "O", "S", "N", None, None, "P"]
    np.testing.assert_equal(source.graph_columns["y"], [2, 0.5, np.nan])


@pytest.mark.parametrize(
    ("source", "options", "message"),
    [
        ("csl", {"smiles": "s"}, "smiles requires a table"),
        (nx.path_graph(2), {"graph_column": "g"}, "graph_column requires a table"),
        ("smiles:C", {"nodes": NODES}, "nodes requires a table"),
        (EDGES, {"graph_column": "h"}, "no column is named 'h'"),
        (EDGES, {"nodes": NODES}, "row 4 of the node table repeats"),
        (EDGES, {"nodes": pd.DataFrame({"id": ["x"]})}, "matches no edge endpoint"),
        (EDGES.rename(columns={"g": "graph_id"}), {}, "graph_column='graph_id'"),
        (EDGES.assign(to=[1, None, 2]), {}, "row 1 has no target"),
    ],
)
def test_inapplicable_read_options_are_rejected(source, options, message):
    with pytest.raises(wlkit.InputError, match=message):
        load_with_options(source, **options)


def test_ogb_directory_loads_graphs_targets_and_masks(tmp_path):
    files = {
        "raw/edge": "0,1\n1,2\n0,1\n",
        "raw/num-node-list": "3\n3\n1\n",
        "raw/num-edge-list": "2\n1\n0\n",
        "raw/node-feat": "1,0\n" * 6 + "2,0\n",
        "raw/edge-feat": "5\n6\n7\n",
        "raw/graph-label": "1\n\n0\n",
        "mapping/mol": "y,smiles\n1,CCC\n,CC.C\n0,N\n",
        **{f"split/s/{name}": f"{i}\n" for i, name in enumerate(["test", "train", "valid"])},
    }
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / f"{name}.csv.gz").write_bytes(gzip.compress(text.encode()))
    source = load_with_options(tmp_path)
    assert [(g.num_nodes, g.num_edges) for g in source.graphs] == [(3, 2), (3, 1), (1, 0)]
    assert (source.graphs[1].edge_labels.tolist(), source.ids[2]) == ([7, 7], "N")
    np.testing.assert_equal(source.graph_columns[source.target], [1, np.nan, 0])
    assert source.graph_columns["train_mask"].tolist() == [False, True, False]
    with pytest.raises(wlkit.InputError, match="pass the directory"):
        load_with_options(tmp_path / "raw/edge.csv.gz")


def test_igraph_agrees_with_networkx():
    graph = nx.karate_club_graph()
    graphs = [graph, igraph.Graph.from_networkx(graph)]
    assert (
        len(
            set(
                wlkit.hash_graphs(
                    load_with_options(graphs, node_attr="club", edge_attr="weight").graphs
                )
            )
        )
        == 1
    )


def test_hetero_data_types_become_labels():
    data = HeteroData()
    data["paper"].update({"x": torch.tensor([[1, 2], [3, 4]]), "y": torch.tensor([0, 1])})
    data["paper"].train_mask = torch.tensor([True, False])
    data["author"].num_nodes = 1
    data["author", "writes", "paper"].edge_index = torch.tensor([[0], [1]])
    source = load_with_options(data)
    graph = source.graphs
    assert graph.node_labels.tolist() == [("paper", (1, 2)), ("paper", (3, 4)), "author"]
    assert (graph.arcs.tolist(), graph.edge_labels.tolist()) == ([[2, 1]], ["writes"])
    np.testing.assert_equal(source.node_columns[source.target], [0, 1, np.nan])
    assert source.node_columns["train_mask"].tolist() == [True, False, False]
    with pytest.raises(wlkit.InputError, match="not as a batch"):
        load_with_options(Batch.from_data_list([data, data]))

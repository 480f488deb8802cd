from decimal import Decimal
from fractions import Fraction

import networkx as nx
import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch_geometric.data import Batch, Data, InMemoryDataset
from torch_geometric.utils import from_networkx

import wlkit
from tests.reference import multigraphs


def build_labeled_path(*labels):
    graph = nx.path_graph(len(labels))
    nx.set_node_attributes(graph, dict(enumerate(labels)), "label")
    return wlkit.as_graph(graph, node_attr="label")


@pytest.mark.parametrize(
    ("a", "b"),
    [
        (1, 1.0),
        (1, True),
        (0.0, -0.0),
        (np.int8(3), 3),
        ((1, 2), [1.0, 2]),
        (float("nan"), np.nan),
        (Fraction(1, 2), 0.5),
        (Decimal(2), 2),
        ({1, 2}, {2, 1}),
        (np.str_("C"), "C"),
    ],
)
def test_equal_values_are_the_same_label(a, b):
    assert not wlkit.distinguish(build_labeled_path(a), build_labeled_path(b))
    assert wlkit.hash_graphs(build_labeled_path(a)) == wlkit.hash_graphs(build_labeled_path(b))


@pytest.mark.parametrize(
    ("a", "b"),
    [
        (-1, -2),
        (1, "1"),
        ("α", "β"),
        (("a,b",), ("a", "b")),
        (2**63, 2**63 + 1),
        (None, "None"),
        (0.1, Fraction(1, 10)),
    ],
)
def test_unequal_values_are_distinct_labels(a, b):
    assert wlkit.distinguish(build_labeled_path(a), build_labeled_path(b)).round == 0


def test_unsupported_label_type_is_rejected():
    with pytest.raises(wlkit.InputError, match="as a label"):
        build_labeled_path(object())


def test_fingerprint_is_independent_of_input_type():
    graph = nx.lollipop_graph(4, 3)
    representations = [
        graph,
        from_networkx(graph),
        nx.to_scipy_sparse_array(graph),
        nx.to_numpy_array(graph),
        graph.to_directed(),
    ]
    assert len(set(wlkit.hash_graphs(representations))) == 1
    assert [wlkit.as_graph(representation).num_edges for representation in representations] == [
        9,
        9,
        9,
        9,
        18,
    ]


def test_pyg_batch_and_dataset_preserve_each_graph():
    graphs = [
        Data(torch.eye(3), torch.tensor([[0, 1], [1, 0]]), torch.ones(2, 2)),
        Data(torch.eye(3)[:2], torch.tensor([[0], [1]]), torch.zeros(1, 2)),
        Data(torch.eye(3)[:1], torch.empty(2, 0, dtype=torch.long), torch.zeros(0, 2)),
    ]
    dataset = InMemoryDataset()
    dataset.data, dataset.slices = dataset.collate(graphs)
    expected = [wlkit.hash_graphs(item)[0] for item in graphs]
    assert wlkit.hash_graphs(Batch.from_data_list(graphs)) == wlkit.hash_graphs(dataset) == expected
    assert len(set(expected)) == 3


def test_reverse_arcs_with_different_labels_are_directed():
    data = Data(
        edge_index=torch.tensor([[0, 1], [1, 0]]), edge_attr=torch.tensor([1, 2]), num_nodes=2
    )
    assert wlkit.as_graph(data).directed
    assert not wlkit.as_graph(data, edge_labels=False).directed


@pytest.mark.parametrize(
    ("value", "message"),
    [
        ("a.g6", "read_graphs"),
        (np.ones((2, 3)), "square"),
        (np.array([[np.nan]]), "NaN"),
        (Data(edge_index=torch.tensor([[0], [5]]), num_nodes=2), "outside"),
        (Data(torch.ones(2, 1), torch.tensor([[0], [1]]), torch.ones(3)), "3 rows for 1 edges"),
    ],
)
def test_invalid_graph_error_states_the_cause(value, message):
    with pytest.raises(wlkit.InputError, match=message):
        wlkit.as_graph(value)


def test_unused_attributes_are_listed_in_notes():
    assert "club" in wlkit.as_graph(nx.karate_club_graph()).notes[0]


@given(st.lists(multigraphs(directed=False), max_size=5))
def test_collection_round_trips_its_graphs(graphs):
    collection = wlkit.as_graphs(graphs)
    assert [(g.num_nodes, g.num_edges) for g in collection] == [(len(g), g.size()) for g in graphs]
    expected = wlkit.hash_graphs(graphs)
    assert wlkit.hash_graphs(collection[::-1]) == expected[::-1]
    assert wlkit.hash_graphs([g.to_networkx() for g in collection]) == expected

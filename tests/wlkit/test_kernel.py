import json
from pathlib import Path

import networkx as nx
import numpy as np
import pytest
import sklearn
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.svm import SVC

import wlkit

# Computed by GraKeL 0.1.11, with benchmarks/grakel_peer.py.
GRAKEL = json.loads(Path(__file__).with_name("grakel_matrices.json").read_text())


def build_labeled_graph(neighbors, labels):
    graph = nx.Graph(dict(enumerate(neighbors)))
    nx.set_node_attributes(graph, dict(enumerate(labels)), "label")
    return graph


@pytest.mark.parametrize("peer", GRAKEL["kernels"], ids="{0[kind]}-{0[normalize]}".format)
def test_kernel_matrices_match_grakel(peer):
    graphs = [build_labeled_graph(**graph) for graph in GRAKEL["graphs"]]
    kernel = wlkit.WLKernel(GRAKEL["rounds"], peer["normalize"], peer["kind"], node_attr="label")
    expected = np.array(peer["matrix"])
    np.testing.assert_allclose(kernel.fit_transform(graphs), expected)
    np.testing.assert_allclose(kernel.fit(graphs[:18]).transform(graphs[18:]), expected[18:, :18])


def test_kernel_supports_grid_search():
    pipeline = make_pipeline(wlkit.WLKernel(normalize=True), SVC(kernel="precomputed", C=100))
    search = GridSearchCV(pipeline, {"wlkernel__rounds": [0, 1]}, cv=3).fit(
        wlkit.read_graphs("hubs"), np.arange(300) % 2
    )
    assert (search.best_params_, search.best_score_ > 0.95) == ({"wlkernel__rounds": 1}, True)


def test_networkx_attributes_are_used_or_trigger_a_warning():
    graphs = [nx.path_graph(1), nx.path_graph(1)]
    for graph, element in zip(graphs, "CN", strict=True):
        graph.nodes[0]["element"] = element
    assert wlkit.WLKernel(node_attr="element").fit_transform(graphs)[0, 1] == 0
    with pytest.warns(UserWarning, match="element.*node_attr"):
        wlkit.WLKernel().fit(graphs)


def test_kernel_follows_scikit_learn_conventions():
    graphs = [nx.path_graph(n) for n in range(2, 8)]
    kernel = wlkit.WLKernel(rounds=1)
    assert kernel.fit(X=graphs).transform(X=graphs[:2]).shape == (2, 6)
    frame = make_pipeline(kernel).set_output(transform="pandas").fit_transform(graphs)
    assert list(frame.columns) == [f"wlkernel{i}" for i in range(6)]
    with sklearn.config_context(enable_metadata_routing=True):
        svm = SVC(kernel="precomputed").set_fit_request(sample_weight=True)
        pipeline = make_pipeline(wlkit.WLKernel(), svm)
        pipeline.fit(graphs, [0, 0, 0, 1, 1, 1], sample_weight=[1e-6] * 3 + [1] * 3)
        assert pipeline.predict(graphs).tolist() == [1] * 6

"""Finite-field evaluation of PyG's layers."""

from collections import Counter
from dataclasses import replace
from math import comb
from pathlib import Path

import networkx as nx
import numpy as np
import pytest
from torch import nn

import wlkit
from tests.wlkit.verification.pyg_layers import FACTORIES, ThreeLayerNet, build_layer
from wlkit.analysis.model_building import load_model_under_test
from wlkit.graphs import Items, concat_graphs
from wlkit.models.settings import ModelSettings
from wlkit.models.spec import ModelSpec
from wlkit.tracing.interception import CallbackInterceptor
from wlkit.verification.finite_field.epsilons import run_without_epsilon
from wlkit.verification.numeric.noise import embed_with_noise
from wlkit.verification.numeric.weight_sampling import sample_weights
from wlkit.verification.proof import NoProofError, compute_finite_field_keys

ROOT = Path(__file__).parents[3]
UNSUPPORTED = ("MedianAggregation", "QuantileAggregation", "SortAggregation")
ORDER_DEPENDENT = ("LSTM", "GRU", "MLP", "LCM", "PatchTransformer")


def build_model_and_items(name):
    """Return the model for layer `name`, and encoded graphs followed by their permuted copies."""
    graphs = wlkit.read_graphs("colored:4")
    graphs = concat_graphs([graphs, Items(graphs).permute_nodes(np.random.default_rng(0)).graphs])
    model = load_model_under_test(ModelSpec.parse(FACTORIES[name], name), graphs, ModelSettings())
    return model, model.encode_items(Items(graphs))


@pytest.mark.parametrize("name", [name for name in FACTORIES if name not in UNSUPPORTED])
def test_finite_field_and_float_evaluation_agree(name):
    model, items = build_model_and_items(name)
    proof = compute_finite_field_keys(model, items, shuffle=True)
    proved_equal = proof.keys[:, None] == proof.keys
    if name.removesuffix("Aggregation") in ORDER_DEPENDENT:
        assert not proved_equal.diagonal(len(proved_equal) // 2).all()
        return
    assert proved_equal.diagonal(len(proved_equal) // 2).all()
    if proof.dropped_epsilons:  # the proof is about the layer without them
        model = replace(model, make_interceptor=lambda _: CallbackInterceptor(run_without_epsilon))
    separated = np.zeros_like(proved_equal)
    for sample_index in (1, 2):
        with sample_weights(model, sample_index, items):
            embedding = embed_with_noise(model, items)
        distances = np.abs(embedding.values[:, None] - embedding.values)
        separated |= (distances > 100 * np.maximum(embedding.noise[:, None], embedding.noise)).any(
            2
        )
    assert separated.any()
    assert not (separated & proved_equal).any()


@pytest.mark.parametrize("name", UNSUPPORTED)
def test_unsupported_layers_are_documented(name):
    with pytest.raises(NoProofError):
        compute_finite_field_keys(*build_model_and_items(name))
    assert name in (ROOT / "docs/verdicts.md").read_text()


def test_over_90_percent_of_layers_are_supported():
    assert len(UNSUPPORTED) < len(FACTORIES) / 10


COLOR6 = {
    "GraphConv": 16,
    "ResGatedGraphConv": 16,
    "GatedGraphConv": 16,
    "PNAConv": 16,
    "GPSConv": 16,
    "ChebConv": 37,
    "GCNConv": 87,
    "GATConv": 12_449,
    "GATv2Conv": 12_449,
    "SAGEConv": 12_595,
    "TransformerConv": 12_595,
    "EdgeConv": 61_571,
}


def count_suite_pairs(source, model):
    count = wlkit.suite(source, {"m": model}).models["m"]
    return count.bound, count.undistinguished, count.inconclusive


@pytest.mark.parametrize(("name", "collapsed"), COLOR6.items())
def test_color6_collapse_counts(data, name, collapsed):
    def build(in_channels):
        return ThreeLayerNet(lambda: build_layer(name), in_channels)

    assert count_suite_pairs(data / "tu/COLOR6.zip", build) == (collapsed, collapsed, 0)


def test_color6_collapse_count_without_activation(data):
    def build(in_channels):
        return ThreeLayerNet(lambda: build_layer("GraphConv"), in_channels, nn.Identity())

    assert count_suite_pairs(data / "tu/COLOR6.zip", build) == (545, 545, 0)


SAMPLES = ROOT / "tests/wlkit/analysis/samples/models.py"


@pytest.mark.parametrize(("name", "collapsed"), [("healthy", 478), ("no_activation", 74_166)])
def test_graph8c_collapse_counts(data, name, collapsed):
    assert count_suite_pairs(data / "graph6/graph8c.g6", f"{SAMPLES}:{name}") == (
        collapsed,
        collapsed,
        0,
    )


def test_collapse_that_depends_on_monotonicity_is_inconclusive(data):
    """Each channel of the first layer is monotone in the degree, so a max sees only the extremes.

    Pairs that differ only between the extremes have no witness, and no proof that holds for every
    activation.
    """

    def compute_key(graph):
        degrees = dict(graph.degree)
        neighbor_degrees = {v: [degrees[u] for u in graph[v]] for v in graph}
        second = {
            v: (degrees[v], min(neighbor_degrees[v]), max(neighbor_degrees[v])) for v in graph
        }
        third = Counter((second[v], frozenset(second[u] for u in graph[v])) for v in graph)
        return frozenset(third.items())

    path = data / "graph6/graph8c.g6"
    indistinguishable_count = sum(
        comb(size, 2) for size in Counter(map(compute_key, nx.read_graph6(path))).values()
    )
    assert count_suite_pairs(path, f"{SAMPLES}:sum_max_max_cast") == (
        1_331,
        1_331,
        indistinguishable_count - 1_331,
    )

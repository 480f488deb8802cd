"""Faults that show only on large graphs, under rare random numbers or under special weights."""

import random

import networkx as nx
import numpy as np
import pytest
import torch
from torch import nn
from torch_geometric.nn import GraphConv, SortAggregation, global_add_pool
from torch_geometric.utils import degree, to_dense_batch

import wlkit
from tests.wlkit.verification.helpers import compute_verdict, make_model_class, sum_neighbors
from wlkit.testing import assert_invariant
from wlkit.verification.numeric import two_sample

DRAWS = {
    "random": random.random,
    "numpy": np.random.rand,
    "torch": lambda: torch.rand(1).item(),
    "randint": lambda: np.random.randint(10**6) / 10**6,
}


@pytest.mark.parametrize("draw", DRAWS.values(), ids=DRAWS)
@pytest.mark.parametrize("is_rare", [lambda u: u < 1e-4, lambda u: u > 0.9999])
def test_a_rare_random_branch_is_found(draw, is_rare):
    def step(self, x, edges):
        return self.a(x) if is_rare(draw()) else self.a(sum_neighbors(x, edges)).tanh()

    if draw is DRAWS["randint"] and is_rare(1):
        draw = DRAWS["numpy"]  # NumPy rejects the greatest word, so no state forces this integer
    with pytest.raises(AssertionError, match=r"is random\n.*test_probes.py, line"):
        assert_invariant(make_model_class(step))


def test_a_draw_that_eval_mode_ignores_is_no_fault():
    def step(self, x, edges):
        is_dropped = np.random.random() < 0.5 and self.training
        return self.a(x) if is_dropped else self.a(sum_neighbors(x, edges)).tanh()

    assert assert_invariant(make_model_class(step)).deterministic


class SortsAfterRelu(nn.Module):
    def __init__(self, in_channels):
        super().__init__()
        self.conv, self.pool = GraphConv(in_channels, 8), SortAggregation(3)

    def forward(self, x, edge_index, batch):
        return self.pool(self.conv(x, edge_index).relu(), batch)


@pytest.mark.parametrize("seed", range(12))
def test_equal_sort_keys_are_found_under_every_seed(seed):
    with pytest.raises(AssertionError, match="is order-dependent"):
        assert_invariant(SortsAfterRelu, seed=seed)


def test_a_size_limit_is_reported_and_is_no_fault():
    net = make_model_class(
        lambda self, x, edges: self.a(x) + self.table(degree(edges[1], len(x), torch.long)),
        lambda self: setattr(self, "table", nn.Embedding(40, 4)),
    )
    result = wlkit.check(net)
    assert (result.outcome, result.probed.max_nodes, result.probed.max_degree) == (
        "passed",
        600,
        32,
    )


def test_an_exception_on_one_probe_is_reported_beside_other_faults():
    def step(self, x, edges):
        assert (edges[0] != edges[1]).all(), "no loops"
        return self.a(x) * len(x)

    result = wlkit.check(make_model_class(step))
    assert (result.outcome, result.batch_independent) == ("failed", False)
    assert "no loops" in result.error


class Truncates(nn.Module):
    def __init__(self, in_channels):
        super().__init__()
        self.conv = GraphConv(in_channels, 8)

    def forward(self, x, edge_index, batch):
        return to_dense_batch(self.conv(x, edge_index).tanh(), batch, max_num_nodes=90)[0].sum(1)


def test_probes_are_as_large_as_the_users_graphs():
    assert compute_verdict(Truncates, "c4-vs-k4") == ("separated", False)
    pair = nx.complete_bipartite_graph(2, 98), nx.complete_bipartite_graph(98, 2)
    count = wlkit.suite(pair, {"m": Truncates}).models["m"]
    assert (count.distinguished, count.method.faults) == (0, ("order-dependent",))


class HoldsAList(nn.Module):
    def __init__(self, in_channels):
        super().__init__()
        self.head, self.layers = nn.Linear(4, 2), {"first": [GraphConv(in_channels, 4)]}

    def forward(self, x, edge_index, batch):
        return self.head(global_add_pool(self.layers["first"][0](x, edge_index).tanh(), batch))


def test_unregistered_parameters_are_named_and_refused():
    with pytest.raises(AssertionError, match=r"layers\.first\.0\.lin_rel\.weight"):
        assert_invariant(HoldsAList)
    with pytest.raises(wlkit.ModelError, match=r"never be trained.*'layers'"):
        wlkit.cross_validate("hubs", HoldsAList, folds=2, epochs=1)


def test_the_two_sample_test_is_corrected_for_the_number_of_pairs(monkeypatch):
    def compare_pairs(model, items, pairs):
        return 1, np.full((3, len(pairs)), two_sample.FALSE_POSITIVE_RATE / 2)

    net = {"m": make_model_class(lambda self, x, edges: self.a(x) + torch.randn(len(x), 1))}
    monkeypatch.setattr(two_sample, "compare_pairs", compare_pairs)
    graphs = [nx.path_graph(n) for n in (2, 3, 4)]
    assert wlkit.suite(graphs[:2], net).models["m"].distinguished == 1
    assert wlkit.suite(graphs, net).models["m"].distinguished == 0


def test_a_scaled_parameter_is_unregistered():
    net = make_model_class(
        lambda self, x, edges: self.a(x) * self.scale,
        lambda self: setattr(self, "scale", nn.Parameter(torch.ones(4)) * 0.1),
    )
    with pytest.raises(AssertionError, match="unregistered parameter: scale"):
        assert_invariant(net)


def test_a_maximum_over_the_whole_batch_is_batch_dependent():
    def step(self, x, edges):
        scores = self.b(sum_neighbors(x, edges))
        weights = (scores - scores.max()).exp()
        return sum_neighbors(weights * self.a(x), edges) / (sum_neighbors(weights, edges) + 1e-16)

    with pytest.raises(AssertionError, match="is batch-dependent"):
        assert_invariant(make_model_class(step))


def test_a_drop_path_that_keeps_everything_is_no_fault():
    def step(self, x, edges):
        return self.a(x) * (1 + torch.rand(len(x), 1)).floor() * (torch.rand(len(x), 1) > 0)

    assert assert_invariant(make_model_class(step)).deterministic

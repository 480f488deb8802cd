"""Every proof is attacked with the unchanged module, in plain float64, under extreme weights."""

import random

import networkx as nx
import pytest
import torch
from torch import nn
from torch_geometric.nn import GraphNorm, global_add_pool
from torch_geometric.utils import degree, from_networkx, scatter, softmax, to_dense_adj

import wlkit

WIDTH = 6
PAIRS = [
    (nx.cycle_graph(4), nx.complete_graph(4)),
    (nx.star_graph(4), nx.path_graph(5)),
    (nx.cycle_graph(6), nx.disjoint_union(nx.cycle_graph(3), nx.cycle_graph(3))),
    tuple(nx.disjoint_union(g, nx.empty_graph(1)) for g in (nx.path_graph(3), nx.cycle_graph(3))),
]


def sum_arcs(values, edges, node_count):
    return scatter(values, edges[1], 0, node_count)


def make_gated_mean(gate, epsilon):
    def aggregate(layer, x, edges):
        weights = gate(layer.score(x))[edges[0]]
        total = sum_arcs(weights * x[edges[0]], edges, len(x))
        return total / (sum_arcs(weights, edges, len(x)) + epsilon)

    return aggregate


def make_dense_attention(mask_value, is_additive):
    def aggregate(layer, x, edges):
        adjacency = to_dense_adj(edges, max_num_nodes=len(x))[0].to(x)
        scores = (layer.score(x) @ x.T).tanh()
        if is_additive:
            return (scores + (1 - adjacency) * mask_value).softmax(1) @ x
        return scores.masked_fill(adjacency == 0, mask_value).softmax(1) @ x

    return aggregate


def attend(layer, x, edges):
    weights = softmax(layer.score(x)[edges[0]], edges[1], num_nodes=len(x))
    return sum_arcs(weights * x[edges[0]], edges, len(x))


def attend_with_global_maximum(layer, x, edges):
    scores = layer.score(x)
    weights = (scores - scores.max()).exp()[edges[0]]
    total = sum_arcs(weights * x[edges[0]], edges, len(x))
    return total / (sum_arcs(weights, edges, len(x)) + 1e-16)


def make_mixture(get_coefficient):
    def aggregate(layer, x, edges):
        mean = scatter(x[edges[0]], edges[1], 0, len(x), "mean")
        return mean + get_coefficient(layer) * sum_arcs(layer.score(x)[edges[0]], edges, len(x))

    return aggregate


def count_steps(layer):
    layer.step_count += layer.training
    return float(layer.step_count > 20)


PROVABLE_AGGREGATORS = [
    lambda _, x, edges: scatter(x[edges[0]], edges[1], 0, len(x), "max"),
    lambda _, x, e: sum_arcs(x[e[0]], e, len(x)) / (degree(e[1], len(x))[:, None] + 1e-12),
    attend,
    make_dense_attention(-1e9, is_additive=False),
]
AGGREGATORS = [
    *PROVABLE_AGGREGATORS,
    make_dense_attention(-1e9, is_additive=True),
    make_dense_attention(-10.0, is_additive=True),
    attend_with_global_maximum,
    *(
        make_gated_mean(gate, epsilon)
        for gate in (torch.sigmoid, torch.relu, nn.functional.softplus)
        for epsilon in (1e-6, 1e-16)
    ),
    make_mixture(lambda layer: layer.scheduled),
    make_mixture(lambda layer: 1 - layer.held),
    make_mixture(lambda layer: layer.frozen),
    make_mixture(count_steps),
]
NORMS = [nn.Identity, nn.LayerNorm, nn.BatchNorm1d, GraphNorm]


class Layer(nn.Module):
    def __init__(self, aggregate, norm_class):
        super().__init__()
        self.aggregate_states, self.norm = aggregate, norm_class(WIDTH)
        self.score, self.update = nn.Linear(WIDTH, WIDTH), nn.Linear(2 * WIDTH, WIDTH)
        self.scheduled, self.step_count = 0.0, 0
        self.frozen = nn.Parameter(torch.zeros(()), requires_grad=False)
        self.register_buffer("held", torch.ones(()))

    def forward(self, x, edges):
        return self.norm(self.update(torch.cat([x, self.aggregate_states(self, x, edges)], 1)))


class Composed(nn.Module):
    def __init__(self, choices):
        super().__init__()
        self.encoder = nn.Linear(1, WIDTH)
        self.layers = nn.ModuleList(Layer(*choice) for choice in choices)

    def forward(self, x, edge_index):
        x = self.encoder(x)
        for layer in self.layers:
            x = layer(x, edge_index).tanh()
        return global_add_pool(x, None)


def find_largest_difference(module, pair, rng):
    """Return the largest difference of the two outputs, over extreme weights and trained state."""
    inputs = [(torch.ones(len(g), 1).double(), from_networkx(g).edge_index) for g in pair]
    generator, largest = torch.Generator().manual_seed(0), 0.0
    module.double().eval().requires_grad_(False)
    for _ in range(80):
        for name, weight in module.named_parameters():
            weight.normal_(0, rng.choice([0.1, 0.5, 3]), generator=generator)
            if name.endswith("score.bias"):
                weight += rng.choice([0, -16, -40, 16])
        for layer in module.layers:
            layer.scheduled, layer.step_count = rng.random(), 1000
            layer.held.fill_(rng.random())
            score_scale = rng.choice([1, 1, 1e-6, 1e-16])  # brings a ReLU gate to its epsilon
            for weight in layer.score.parameters():
                weight *= score_scale
        first, second = (module(*arguments) for arguments in inputs)
        largest = max(largest, float((first - second).abs().nan_to_num().max()))
    return largest


@pytest.mark.parametrize("index", range(len(AGGREGATORS)))
def test_no_weights_separate_a_proved_pair(index):
    rng = random.Random(index)
    choices = [(AGGREGATORS[index], rng.choice(NORMS))]
    choices += [(rng.choice(PROVABLE_AGGREGATORS), rng.choice(NORMS))] * rng.randrange(2)
    graphs = [graph for pair in PAIRS for graph in pair]
    result = wlkit.suite(graphs, {"m": lambda: Composed(choices)}, pairs="consecutive")
    verdicts = [outcome.models["m"] for outcome in result.categories[0].results]
    assert verdicts.count("collapsed") == result.models["m"].bound or "collapsed" not in verdicts
    differences = [find_largest_difference(Composed(choices), pair, rng) for pair in PAIRS]
    for verdict, difference in zip(verdicts, differences, strict=True):
        assert verdict != "collapsed" or difference < 1e-5
    if index < len(PROVABLE_AGGREGATORS):
        assert verdicts[0] == "collapsed"
    elif index > len(PROVABLE_AGGREGATORS) + 2:  # the attack works: it refutes the tempting proof
        assert differences[0] > 1e-3

"""Model implementations that could cause a false proof or a false witness."""

import networkx as nx
import numpy as np
import pytest
import torch
from torch import nn
from torch_geometric.utils import add_self_loops, degree, scatter, to_dense_adj

import wlkit
from tests.wlkit.verification.helpers import compute_verdict, make_model_class, sum_neighbors
from wlkit.testing import assert_invariant, assert_reads

COSPECTRAL = nx.star_graph(4), nx.disjoint_union(nx.cycle_graph(4), nx.empty_graph(1))


DIVISIONS = {
    "epsilon": lambda total, weight: total / (weight + 1e-6),
    "power": lambda total, weight: total * (weight + 1e-6) ** -1,
    "nan_to_num": lambda total, weight: (total / weight).nan_to_num(),
    "isnan": lambda total, weight: (out := total / weight).masked_fill(out.isnan(), 0),
}


def make_gated_model(gate, divide):
    def step(self, x, edges):
        weight = gate(self.b(sum_neighbors(x, edges)))
        return divide(sum_neighbors(weight * self.a(x), edges), sum_neighbors(weight, edges))

    return make_model_class(step)


@pytest.mark.parametrize("divide", DIVISIONS.values(), ids=DIVISIONS)
@pytest.mark.parametrize(
    "gate", [torch.relu, lambda x: (x > 0).to(x), lambda x: 1 - x.clamp(max=1)]
)
def test_gate_that_can_be_zero_does_not_cancel(gate, divide):
    assert compute_verdict(make_gated_model(gate, divide), "c4-vs-k4") == ("separated", False)


@pytest.mark.parametrize("gate", [torch.sigmoid, lambda x: x.relu().exp_()])
def test_strictly_positive_gate_cancels_only_without_an_epsilon(gate):
    def step(self, x, edges):
        weight = gate(self.b(sum_neighbors(x, edges)))
        edges = add_self_loops(edges, num_nodes=len(x))[0]
        return sum_neighbors(weight * self.a(x), edges) / sum_neighbors(weight, edges)

    assert compute_verdict(make_model_class(step), "c4-vs-k4") == ("collapsed", True)
    model = make_gated_model(gate, DIVISIONS["epsilon"])
    assert compute_verdict(model, "c4-vs-k4") == ("separated", False)


def assign_data(self, x, edges):
    h = self.a(sum_neighbors(x, edges))
    h.data = h.data.tanh()
    return h


def clip_weights(self, x, edges):
    self.a.weight.data = self.a.weight.data.clamp(-1, 1)
    return self.a(sum_neighbors(x, edges)).tanh()


def apply_to_raw_memory(self, x, edges):
    return self.a(x) * degree(edges[1], len(x)).apply_(lambda count: count**2)[:, None]


def mask_nan(self, x, edges):
    h = self.a(sum_neighbors(x, edges))
    return h.masked_fill(h.log().isnan(), 0)


def catch_write_error(self, x, edges):
    counts = degree(edges[1], len(x)).numpy()
    try:
        counts **= 2
    except ValueError:
        counts = np.ones(len(x))
    return self.attention(self.a(x) * torch.tensor(counts)[:, None], edges)


def add_imaginary_unit(self, x, edges):
    return (self.a(sum_neighbors(x, edges)) + torch.tensor(1j)).abs()


@pytest.mark.parametrize(
    "step",
    [
        assign_data,
        clip_weights,
        apply_to_raw_memory,
        mask_nan,
        catch_write_error,
        add_imaginary_unit,
    ],
)
def test_unusual_tensor_access_causes_no_false_proof(step):
    assert compute_verdict(make_model_class(step), "star-vs-path") == ("separated", False)


def test_nan_assertion_does_not_prevent_a_proof():
    def step(self, x, edges):
        h = nn.functional.layer_norm(self.a(x).relu(), [4])
        assert not h.isnan().any()
        return h

    assert compute_verdict(make_model_class(step), "c4-vs-k4") == ("collapsed", True)


@pytest.mark.parametrize("seed", range(4))
def test_frozen_random_weights_are_resampled(seed):
    net = make_model_class(
        lambda self, x, edges: self.a(sum_neighbors(x, edges)).relu(),
        lambda self: self.a.requires_grad_(False),
    )
    assert compute_verdict(net, "star-vs-path", seed=seed) == ("separated", False)


def test_constant_table_is_built_without_rounding():
    def step(self, x, edges):
        scale = self.table[degree(edges[1], len(x), torch.long)][:, None]
        return (sum_neighbors(self.a(x) * scale, edges) * scale).relu()

    net = make_model_class(
        step, lambda self: self.register_buffer("table", torch.arange(1, 99).roll(1) ** -0.5)
    )
    assert compute_verdict(net, "c4-vs-k4") == ("collapsed", True)


class Spectral(nn.Module):
    def __init__(self, spectrum=torch.linalg.eigvalsh):
        super().__init__()
        self.spectrum, self.head = spectrum, nn.Linear(1, 8)

    def forward(self, x, edge_index):
        values = self.spectrum(to_dense_adj(edge_index, max_num_nodes=len(x))[0])
        return self.head(values[:, None]).tanh().sum(0, keepdim=True)


def test_square_root_of_rounding_error_is_not_a_witness():
    net = Spectral(lambda matrix: torch.linalg.svdvals(matrix).sqrt())
    assert compute_verdict(net, *COSPECTRAL, weights="fresh")[0] == "inconclusive"


def test_symmetric_eigensolver_gets_no_directed_probe():
    assert assert_invariant(Spectral).faults == []


@pytest.mark.parametrize(
    "noise",
    [
        lambda self, count: torch.from_numpy(np.random.default_rng().random((count, 4))),
        lambda self, count: torch.rand(count, 4, generator=self.generator),
    ],
)
def test_private_random_generator_is_detected(noise):
    net = make_model_class(
        lambda self, x, edges: self.a(x) + noise(self, len(x)),
        lambda self: setattr(self, "generator", torch.Generator()),
    )
    with pytest.raises(AssertionError, match="is random"):
        assert_invariant(net)


def test_input_that_cancels_is_reported_as_unused():
    class WrongAxis(make_model_class(None)):
        def forward(self, x, edge_index, edge_weight):
            probabilities = (self.a(x)[edge_index[0]] + edge_weight[:, None]).softmax(1)
            return scatter(probabilities, edge_index[1], 0, len(x))

    with pytest.raises(AssertionError, match="does not read edge_weight"):
        assert_reads(WrongAxis, "edge_weight")


def test_rounding_of_a_coordinate_file_is_not_a_witness(tmp_path):
    rng = np.random.default_rng(0)
    cloud = rng.normal(size=(5, 3))
    clouds = cloud, cloud @ np.linalg.qr(rng.normal(size=(3, 3)))[0], cloud * 1.5
    frames = ("5\n\n" + "".join(f"C {x:.4f} {y:.4f} {z:.4f}\n" for x, y, z in c) for c in clouds)
    (tmp_path / "clouds.xyz").write_text("".join(frames))
    result = wlkit.suite(tmp_path / "clouds.xyz", "schnet", wl="geo-distance", cutoff=100)
    assert result.models["schnet"].distinguished == 2

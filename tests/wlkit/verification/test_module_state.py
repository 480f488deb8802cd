"""Verdicts on models that keep state between calls, or that hold float32-rounded constants."""

import random
from functools import cache, cached_property

import networkx as nx
import pytest
import torch
from torch import nn
from torch_geometric.utils import degree, scatter

import wlkit
from tests.wlkit.verification.helpers import compute_verdict, make_model_class, sum_neighbors
from wlkit.testing import assert_invariant


def compute_gate(self):
    """Return a gate that is 0 at initialisation, so only other weights aggregate neighbours."""
    return self.g.tanh()


class Holder:
    value = None


def apply_gate(self, x, edges):
    return (self.a(x) + self.get_gate() * sum_neighbors(self.b(x), edges)).tanh()


class Gated(make_model_class(apply_gate)):
    def __init__(self, in_channels):
        super().__init__(in_channels)
        self.g = nn.Parameter(torch.zeros(()))
        self.cache, self.table, self.holder = None, {}, Holder()
        self.register_buffer("stored", torch.zeros(()))
        self.register_buffer("ready", torch.tensor(False))


class AttributeCache(Gated):
    def get_gate(self):
        if self.cache is None:
            self.cache = compute_gate(self)
        return self.cache


class ScalarCache(Gated):
    def get_gate(self):
        if self.cache is None:
            self.cache = compute_gate(self).item()
        return self.cache


class DictCache(Gated):
    def get_gate(self):
        return self.table.setdefault("gate", compute_gate(self))


class BufferCache(Gated):
    def get_gate(self):
        if not self.ready:
            self.stored.copy_(compute_gate(self))
            self.ready.fill_(True)
        return self.stored


class PropertyCache(Gated):
    cached_gate = cached_property(compute_gate)

    def get_gate(self):
        return self.cached_gate


class EvalModeCache(Gated):
    def train(self, mode=True):
        self.cache = None if mode else compute_gate(self).detach()
        return super().train(mode)

    def get_gate(self):
        return compute_gate(self) if self.training else self.cache


class NestedObjectCache(Gated):
    def get_gate(self):
        if self.holder.value is None:
            self.holder.value = compute_gate(self)
        return self.holder.value


class HookNamedCache(Gated):
    hook_scale = None

    def get_gate(self):
        if self.hook_scale is None:
            self.hook_scale = compute_gate(self).item()
        return self.hook_scale


class GlobalCache(Gated):
    get_gate = cache(compute_gate)


class GlobalScalarCache(Gated):
    get_gate = cache(lambda self: compute_gate(self).item())


class WarmupBuffer(Gated):
    def get_gate(self):
        if self.training:
            self.stored.add_(0.01)
        return self.stored


class MovingAverageBuffer(Gated):
    def get_gate(self):
        if self.training:
            self.stored = 0.9 * self.stored + 0.1 * compute_gate(self).detach()
        return self.stored


class StepCounter(Gated):
    steps = 0

    def get_gate(self):
        self.steps += self.training
        return min(self.steps / 100, 1)


class DelayedStart(StepCounter):
    def get_gate(self):
        self.steps += self.training
        return float(self.steps > 5000)


class BufferDelayedStart(DelayedStart):
    def __init__(self, in_channels):
        super().__init__(in_channels)
        self.register_buffer("count", torch.tensor(0))

    def get_gate(self):
        self.count += self.training
        return (self.count > 5000).float()


class FrozenGate(Gated):
    def __init__(self, in_channels):
        super().__init__(in_channels)
        self.frozen, self.merged = nn.Parameter(torch.zeros(()), requires_grad=False), False

    def get_gate(self):
        return self.frozen


class MergedAdapter(FrozenGate):
    """Merges a weight into a frozen one in eval mode, as a low-rank adapter does."""

    def train(self, mode=True):
        if mode == self.merged:
            self.frozen.data += -self.g if mode else self.g
            self.merged = not mode
        return super().train(mode)


class UnfrozenInTraining(FrozenGate):
    def train(self, mode=True):
        self.frozen.requires_grad_(mode)
        return super().train(mode)


class MovingAverageTeacher(FrozenGate):
    def get_gate(self):
        if self.training:
            self.frozen.data.lerp_(self.g.data, 0.1)
        return self.frozen


CACHES = (
    AttributeCache,
    ScalarCache,
    DictCache,
    BufferCache,
    PropertyCache,
    NestedObjectCache,
    HookNamedCache,
)


@pytest.mark.parametrize("net", [*CACHES, EvalModeCache])
def test_cache_is_cleared_when_weights_change(net):
    assert compute_verdict(net, "c4-vs-k4") == ("separated", False)


@pytest.mark.parametrize("net", [WarmupBuffer, MovingAverageBuffer, MovingAverageTeacher])
def test_tensor_updated_in_training_is_a_weight(net):
    assert compute_verdict(net, "c4-vs-k4") == ("separated", False)
    assert compute_verdict(net, "c6-vs-2c3") == ("collapsed", True)
    assert compute_verdict(net(1), "c4-vs-k4") == ("collapsed", False)


@pytest.mark.parametrize(
    "net",
    [
        GlobalCache,
        GlobalScalarCache,
        StepCounter,
        DelayedStart,
        BufferDelayedStart,
        MergedAdapter,
        UnfrozenInTraining,
    ],
)
def test_state_that_cannot_be_sampled_is_inconclusive(net):
    assert compute_verdict(net, "c4-vs-k4") == ("inconclusive", False)


def test_check_reports_an_inconclusive_pair():
    result = wlkit.check(StepCounter, expect="1-wl")
    assert result.outcome == "inconclusive"
    assert compute_verdict(StepCounter, result.open_pair) == ("inconclusive", False)


@pytest.mark.parametrize("mode", [torch.no_grad, torch.enable_grad])
def test_prefilled_cache_prevents_a_proof(mode):
    net = AttributeCache(1)
    with mode():
        net.get_gate()
    assert compute_verdict(net, "c4-vs-k4") == ("collapsed", False)


def test_cache_does_not_prevent_a_valid_proof():
    assert compute_verdict(AttributeCache, "c6-vs-2c3") == ("collapsed", True)


ZERO_GATE = torch.zeros(())


@pytest.mark.parametrize("get_gate", [lambda self: self.zero_gate, lambda self: ZERO_GATE])
def test_a_held_zero_prevents_a_proof(get_gate):
    net = make_model_class(
        lambda self, x, edges: (self.a(x) + get_gate(self) * sum_neighbors(x, edges)).tanh(),
        lambda self: setattr(self, "zero_gate", torch.zeros(())),
    )
    assert compute_verdict(net, "c4-vs-k4")[0] == "inconclusive"


class Switched(Gated):
    def __init__(self, in_channels):
        super().__init__(in_channels)
        self.is_enabled = False

    def forward(self, x, edge_index):
        return self.a(sum_neighbors(x, edge_index) if self.is_enabled else x).tanh()


class SetFromOutside(Switched):
    def set_epoch(self, epoch):
        self.is_enabled = epoch > 5


class SetsItsConfig(Switched):
    def __init__(self, in_channels):
        super().__init__(in_channels)
        self.config = {"aggr": "mean"}

    def on_epoch_end(self):
        self.config["aggr"] = "sum"

    def forward(self, x, edge_index):
        return self.a(scatter(x[edge_index[0]], edge_index[1], 0, len(x), self.config["aggr"]))


class FillsABuffer(Switched):
    def __init__(self, in_channels):
        super().__init__(in_channels)
        self.register_buffer("power", torch.ones(()))

    def set_epoch(self, epoch):
        self.power.fill_(1 / (1 + epoch))

    def forward(self, x, edge_index):
        counts = degree(edge_index[1], len(x)).clamp(min=1)[:, None]
        return self.a(sum_neighbors(x, edge_index) / counts**self.power)


class ChosenAtRandom(Switched):
    def __init__(self, in_channels):
        super().__init__(in_channels)
        self.is_enabled = random.random() < 1e-3
        self.salt = random.randrange(10**6)

    def forward(self, x, edge_index):
        return super().forward(x * self.salt, edge_index)


class CountsWithAList(Switched):
    def __init__(self, in_channels):
        super().__init__(in_channels)
        self.history = []

    def forward(self, x, edge_index):
        self.history += [0] * self.training
        return self.a(sum_neighbors(x, edge_index) if len(self.history) > 999 else x).tanh()


class StoresItsLoss(Switched):
    def forward(self, x, edge_index):
        out = super().forward(x, edge_index)
        if self.training:
            self.last_loss = out.sum().item()
        return out


@pytest.mark.parametrize(
    ("net", "attribute"),
    [
        (SetsItsConfig, "config.aggr"),
        (FillsABuffer, "power"),
        (SetFromOutside, "is_enabled"),
        (ChosenAtRandom, "salt"),
        (CountsWithAList, "history"),
    ],
)
def test_an_attribute_that_can_change_is_named(net, attribute):
    verdict = wlkit.compare("c4-vs-k4", models={"m": net}).pairs[0].models["m"]
    assert verdict.verdict == "inconclusive"
    assert f"`{attribute}`" in verdict.explanation


@pytest.mark.parametrize("net", [Switched, StoresItsLoss])
def test_an_attribute_that_cannot_change_the_output_is_constant(net):
    assert compute_verdict(net, "c4-vs-k4") == ("collapsed", True)


@pytest.mark.parametrize("seed", range(4))
def test_no_proof_depends_on_an_unregistered_random_tensor(seed):
    net = make_model_class(
        lambda self, x, edges: self.a((sum_neighbors(x, edges) * self.random_scale).relu()),
        lambda self: setattr(self, "random_scale", torch.randn(1)),
    )
    assert not compute_verdict(net, "c4-vs-k4", seed=seed)[1]


def cache_by_size(self, x, edges):
    counts = self.cache.setdefault(len(x), degree(edges[1], len(x)))
    return sum_neighbors(self.a(x * counts[:, None]).tanh(), edges)


def cache_last_size(self, x, edges):
    if len(x) not in self.cache:
        self.cache = {len(x): degree(edges[1], len(x))}
    return self.a(self.cache[len(x)][:, None] * torch.ones_like(x)).tanh()


@pytest.mark.parametrize("step", [cache_by_size, cache_last_size])
def test_graph_cache_is_batch_dependent(step):
    net = make_model_class(step, lambda self: setattr(self, "cache", {}))
    with pytest.raises(AssertionError, match="cached from the graphs of an earlier call"):
        assert_invariant(net)
    assert compute_verdict(net, "c4-vs-k4") == ("separated", False)


def test_running_maximum_is_batch_dependent():
    def step(self, x, edges):
        counts = degree(edges[1], len(x))
        self.max_degree = max(self.max_degree, counts.max().item())
        return self.a(x * counts[:, None] / self.max_degree).tanh()

    with pytest.raises(AssertionError, match="batch-dependent"):
        assert_invariant(make_model_class(step, lambda self: setattr(self, "max_degree", 1.0)))


def test_global_cache_keyed_by_graph_does_not_prevent_separation():
    degree_cache = {}

    def step(self, x, edges):
        key = len(x), edges.numpy().tobytes()
        return self.a(degree_cache.setdefault(key, degree(edges[1], len(x)))[:, None] * x).tanh()

    assert compute_verdict(make_model_class(step), "c4-vs-k4") == ("separated", False)


def test_layers_created_in_the_first_call_are_preserved():
    def step(self, x, edges):
        if not self.built:
            self.lazy_layers.append(nn.Linear(x.shape[1], 4))
            self.built = True
        assert len(self.lazy_layers) == 1
        return self.lazy_layers[0](x).tanh()

    def initialize(self):
        self.built, self.lazy_layers = False, nn.ModuleList()

    assert compute_verdict(make_model_class(step, initialize), "c4-vs-k4") == ("collapsed", True)


ROOTS = torch.arange(1, 99).roll(1) ** -0.5
ANGLES = torch.arange(99) * torch.pi
TABLE_STORAGES = {
    "buffer": lambda table: lambda self: self.register_buffer("table", table.clone()),
    "attribute": lambda table: lambda self: setattr(self, "table", table.clone()),
    "global": lambda table: lambda self: setattr(type(self), "table", table),
}


def aggregate_normalized(self, x, edges):
    scale = self.table[degree(edges[1], len(x), torch.long)][:, None]
    return (sum_neighbors(self.a(x) * scale, edges) * scale).tanh()


@pytest.mark.parametrize("storage", TABLE_STORAGES)
@pytest.mark.parametrize("is_instance", [False, True])
def test_rounding_of_float32_square_roots_is_not_a_witness(storage, is_instance):
    net = make_model_class(aggregate_normalized, TABLE_STORAGES[storage](ROOTS))
    verdict, proved = compute_verdict(net(1) if is_instance else net, "c4-vs-k4")
    assert verdict == "collapsed"
    assert proved == (not is_instance or storage != "attribute")


def scale_by_degree_angle(self, x, edges):
    return self.a(x) * self.table[degree(edges[1], len(x), torch.long)][:, None]


@pytest.mark.parametrize("storage", TABLE_STORAGES)
@pytest.mark.parametrize("seed", range(3))
def test_rounding_of_float32_multiples_is_not_a_witness(storage, seed):
    """Both graphs have degree sum 6, so only rounding of the table distinguishes them."""
    assert ANGLES[3].double() + ANGLES[1] != 2 * ANGLES[2]
    pair = nx.star_graph(3), nx.path_graph(4)
    net = make_model_class(scale_by_degree_angle, TABLE_STORAGES[storage](ANGLES))
    assert compute_verdict(net(1), *pair, seed=seed) == ("collapsed", False)
    assert compute_verdict(net, *pair, seed=seed)[0] != "separated"


def test_rounded_constant_does_not_hide_a_small_difference():
    net = make_model_class(
        lambda self, x, edges: self.table[2] * (self.a(x) + 1e-9 * sum_neighbors(x, edges)).tanh(),
        TABLE_STORAGES["buffer"](ANGLES),
    )
    assert compute_verdict(net(1), "c4-vs-k4") == ("separated", False)


def test_rounded_constant_in_a_comparison_does_not_hide_a_difference():
    def step(self, x, edges):
        doubled = degree(edges[1], len(x)) * self.table[2] == 2 * ANGLES[2].item()
        return self.a(x) * doubled[:, None]

    net = make_model_class(step, TABLE_STORAGES["buffer"](ANGLES))
    assert compute_verdict(net(1), "c4-vs-k4") == ("separated", False)


def test_a_zero_among_held_coefficients_prevents_a_proof():
    def step(self, x, edges):
        return torch.stack([self.a(x), self.b(sum_neighbors(x, edges))], -1) @ self.mix

    net = make_model_class(step, lambda self: self.register_buffer("mix", torch.tensor([1.0, 0])))
    assert compute_verdict(net, "c4-vs-k4") == ("inconclusive", False)

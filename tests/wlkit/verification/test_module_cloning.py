"""wlkit tests a clone of a module, which must share no state with the original."""

from collections import deque
from functools import partial
from threading import Lock
from types import SimpleNamespace
from weakref import ref

import pytest
import torch
from safetensors.torch import save_file
from torch import nn
from torch_geometric import nn as geo

import wlkit
from tests.wlkit.verification.helpers import compute_verdict, make_model_class, sum_neighbors
from wlkit.models.user.object_graph import clone_module
from wlkit.testing import assert_invariant


def make_hooked_step(self):
    activations = {}
    self.b.register_forward_hook(lambda *call: activations.update(out=call[-1] * self.b.bias))
    return lambda x: [self.b(x), activations["out"]][1]


def make_nested_step(self):
    def inner(x):
        return self.b(x)

    return SimpleNamespace(step=lambda x: inner(x)).step


STEPS = {
    "closure": lambda self: lambda x: self.b(x),
    "default": lambda self: lambda x, layer=self.b: layer(x),
    "partial": lambda self: partial(lambda factor, x: factor * self.b(x), 2),
    "layers": lambda self: (lambda layers: lambda x: layers[0](x))([self.b]),
    "weak": lambda self: setattr(self, "weak_self", ref(self)) or self.call_by_weak_reference,
    "hook": make_hooked_step,
    "nested": make_nested_step,
}


def make_model_with_step(make_step):
    net = make_model_class(
        lambda self, x, edges: sum_neighbors(self.step(x), edges).tanh(),
        lambda self: setattr(self, "step", make_step(self)),
    )
    net.call_by_weak_reference = lambda self, x: self.weak_self().b(x)
    return net


@pytest.mark.parametrize("step_kind", STEPS)
def test_loaded_weights_reach_a_layer_captured_by_a_function(step_kind, tmp_path):
    net, path = make_model_with_step(STEPS[step_kind]), tmp_path / "zero.safetensors"
    save_file({name: 0 * value for name, value in net(1).state_dict().items()}, path)
    assert compute_verdict(net, "c4-vs-k4") == ("separated", False)
    assert compute_verdict(net, "c4-vs-k4", weights=path) == ("collapsed", False)


@pytest.mark.parametrize("step_kind", STEPS)
def test_captured_layer_of_a_clone_gets_its_own_gradient(step_kind):
    original = make_model_with_step(STEPS[step_kind])(1)
    copy = clone_module(original)
    copy.step(torch.ones(2, 1)).sum().backward()
    assert copy.b.weight.grad is not None
    assert original.b.weight.grad is None


def test_closure_sees_the_clones_eval_mode():
    net = make_model_with_step(
        lambda self: lambda x: nn.functional.dropout(self.b(x), 0.5, self.training)
    )
    assert assert_invariant(net).faults == []


def test_hook_does_not_modify_the_original_module():
    def initialize(self):
        self.activations = {}
        self.a.register_forward_hook(lambda *call: self.activations.update(a=call[-1]))

    net = make_model_class(
        lambda self, x, edges: sum_neighbors([self.a(x), self.activations["a"]][1], edges),
        initialize,
    )(1)
    assert compute_verdict(net, "c4-vs-k4") == ("separated", False)
    assert net.activations == {}


def test_lazy_buffers_and_non_leaf_tensors_are_cloned():
    def initialize(self):
        self.norm, self.log = nn.LazyBatchNorm1d(), deque([2 * self.a.weight])

    net = make_model_class(
        lambda self, x, edges: self.norm(sum_neighbors(self.a(x), edges)).tanh(), initialize
    )
    assert compute_verdict(net, "c4-vs-k4") == ("separated", False)


class SelfDictConfig(dict):
    def __init__(self, **settings):
        super().__init__(settings)
        self.__dict__ = self


class GetattrDictConfig(dict):
    __getattr__ = dict.__getitem__


class DelegatingConfig:
    def __init__(self, **settings):
        self.settings = settings

    def __getattr__(self, name):
        return self.settings[name]


@pytest.mark.parametrize("config", [SelfDictConfig, GetattrDictConfig, DelegatingConfig])
def test_config_objects_and_uncopyable_values_are_preserved(config):
    def initialize(self):
        self.config, self.lock, self.backend = config(scale=2), Lock(), torch
        self.posterior = torch.distributions.Normal(2 * self.a.bias, 1)

    net = make_model_class(
        lambda self, x, edges: self.backend.tanh(
            self.config.scale * sum_neighbors(self.a(x), edges)
        ),
        initialize,
    )
    assert (
        compute_verdict(net, "c4-vs-k4")
        == compute_verdict(net(1), "c4-vs-k4")
        == ("separated", False)
    )
    assert compute_verdict(net, "c6-vs-2c3") == ("collapsed", True)


def test_edge_width_is_inferred_from_a_standalone_parameter():
    class Net(nn.Module):
        def __init__(self, in_channels):
            super().__init__()
            self.mix, self.conv = nn.Parameter(torch.randn(3)), geo.GraphConv(in_channels, 4)

        def forward(self, x, edge_index, edge_attr):
            return self.conv(x, edge_index, (edge_attr @ self.mix).sigmoid())

    assert compute_verdict(Net, "c4-vs-k4") == ("separated", False)


class VirtualNode(nn.Module):
    """A GIN whose virtual node is updated by one shared MLP after every layer."""

    def __init__(self, in_channels):
        super().__init__()
        self.start, self.shared = nn.Linear(in_channels, 16), geo.MLP([16] * 3, norm=None)
        self.convs = nn.ModuleList(
            geo.GINConv(geo.MLP([16] * 3, norm=None), train_eps=True) for _ in range(3)
        )
        self.register_buffer("best", torch.tensor(torch.nan))

    def forward(self, x, edge_index, batch):
        x = self.start(x)
        virtual = 0 * geo.global_add_pool(x, batch)
        for conv in self.convs:
            x = conv(x + virtual[batch], edge_index).relu()
            virtual = virtual + self.shared(geo.global_add_pool(x, batch) + virtual)
        return geo.global_add_pool(x, batch).sum(1)


def test_shared_layer_and_nan_buffer_pass_the_check():
    result = wlkit.check(VirtualNode, expect="1-wl")
    assert (result.outcome, result.unused_parameters) == ("passed", ())

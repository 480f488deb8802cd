"""wlkit calls each model with the signature that its author wrote."""

import json
import shlex
from pathlib import Path

import networkx as nx
import numpy as np
import pytest
import torch
from torch import nn
from torch_geometric import nn as geo
from torch_geometric.data import Data

import wlkit
from tests import user_models
from wlkit.testing import assert_baseline, assert_invariant, assert_reads

PUBLISHED = Path(__file__).parents[2] / "published_shapes.py"
PATH = torch.tensor([[0, 1, 1, 2], [1, 0, 2, 1]])


@pytest.mark.parametrize(
    ("name", "level", "beyond"),
    [
        ("OgbGin", "1-wl", False),
        ("OgbGin(virtual=True)", "1-wl", False),
        ("Pna", "1-wl", False),
        ("attentive_fp", None, False),
        ("DiffPool", "proportions", False),
        ("graph_gps", "1-wl", True),  # closed gates leave the epsilon as the divisor
        ("nested_gin", "1-wl", True),
        ("esan", "swl-vs", True),
        ("ppgn", "2-fwl", True),
    ],
)
def test_published_architectures_reach_their_levels(name, level, beyond):
    result = wlkit.check(f"{PUBLISHED}:{name}")
    assert (result.outcome, result.matched_level, result.beyond_1wl) == ("passed", level, beyond)
    assert (result.inconclusive, result.method.unproved) == (0, None)
    assert all(result.reads.node_columns)
    assert "not read" not in getattr(result.counterexample, "likely_cause", "")


@pytest.mark.parametrize("name", ["GraphGps", "Ppgn", "NestedGin"])
def test_factory_that_needs_a_config_gets_a_wrapping_hint(name):
    with pytest.raises(wlkit.InputError, match=r"def build\(in_channels\)"):
        wlkit.check(f"{PUBLISHED}:{name}")


class ForwardingWrapper(nn.Module):
    def __init__(self, inner):
        super().__init__()
        self.inner = inner

    def forward(self, *args, **kwargs):
        return self.inner(*args, **kwargs)


class InferenceModeWrapper(ForwardingWrapper):
    @torch.inference_mode()
    def forward(self, x, edge_index, batch):
        return self.inner(x, edge_index, batch)


@pytest.mark.parametrize(
    "wrap",
    [
        torch.compile,
        ForwardingWrapper,
        lambda model: ForwardingWrapper(torch.compile(model)),
        InferenceModeWrapper,
    ],
)
def test_wrapper_does_not_change_the_verdict(wrap):
    models = {
        "sum": lambda in_channels: wrap(user_models.gin(in_channels)),
        "mean": lambda in_channels: wrap(user_models.sage(in_channels)),
    }
    verdicts = wlkit.compare("c4-vs-k4", models=models).pairs[0].models.values()
    assert [(v.verdict, v.proved) for v in verdicts] == [("separated", False), ("collapsed", True)]


def test_cli_parses_model_names_arguments_and_encodings(cli, user):
    models = f"sum={user('sage')}(aggr=sum),mean={user('sage')},walks={user('gin')}+rwse:3"
    actual = [
        {name: verdict["verdict"][0] for name, verdict in pair["models"].items()}
        for name in ("c4-vs-k4", "c6-vs-2c3")
        for pair in cli("compare", name, "--models", models, "--json")["pairs"]
    ]
    assert actual == [
        {"sum": "s", "mean": "c", "walks": "s"},
        {"sum": "c", "mean": "c", "walks": "s"},
    ]
    assert "literals" in cli("check", user("sage") + "(aggr=print(1))", status=2).stderr


class Spatial(nn.Module):
    def __init__(self, reads=True):
        super().__init__()
        self.embedding, self.conv, self.reads = nn.Embedding(5, 8), geo.GraphConv(8, 8), reads

    def forward(self, z, pos, edge_index, batch):
        lengths = (pos[edge_index[0]] - pos[edge_index[1]]).norm(dim=1)
        x = self.conv(self.embedding(z), edge_index, lengths if self.reads else None)
        return geo.global_add_pool(x.tanh(), batch)


def build_bent_path(angle, length=1.0):
    pos = torch.tensor([[length, 0], [0, 0], [np.cos(angle), np.sin(angle)]], dtype=torch.float64)
    return Data(edge_index=PATH, z=torch.tensor([1, 4, 1]), pos=pos)


def test_example_declares_the_inputs(cli, tmp_path):
    assert assert_reads(Spatial, "z", "pos", example=build_bent_path(1)).fields["pos"] == [
        True,
        True,
    ]
    with pytest.raises(AssertionError, match="does not read pos"):
        assert_reads(lambda: Spatial(reads=False), example=build_bent_path(1))
    with pytest.raises(wlkit.ModelError, match=r"'pos'.*example"):
        wlkit.compare("c4-vs-k4", models=Spatial)
    np.savez(
        tmp_path / "call.npz", **{name: value.numpy() for name, value in build_bent_path(1).items()}
    )
    actual = cli("check", f"{__file__}:Spatial", "--example", tmp_path / "call.npz", "--json")
    assert actual["reads"]["fields"]["pos"] == [True, True]


def test_named_fields_reach_the_model():
    (verdict,) = (
        wlkit.compare(build_bent_path(0), build_bent_path(0, 2.0), Spatial).pairs[0].models.values()
    )
    assert verdict.verdict == "separated"
    a, b = (Data(torch.ones(3, 1), PATH, edge_weight=torch.full((4,), w)) for w in (1.0, 2.0))
    (verdict,) = wlkit.compare(a, b, user_models.Weighted).pairs[0].models.values()
    assert verdict.verdict == "separated"


def test_transform_receives_only_the_supplied_fields():
    field_names = set()
    model = user_models.WholeData(1)
    model.transform = lambda data: field_names.update(data.keys()) or data
    wlkit.compare(*[Data(torch.ones(3, 1), PATH)] * 2, model)
    assert field_names == {"x", "edge_index"}


class FailsOnHubs(user_models.Wrapped):
    def forward(self, x, edge_index, batch):
        divisor = 25 - torch.bincount(edge_index[1], minlength=len(x))
        return self.net(x / divisor[:, None], edge_index, batch)


def test_replay_command_reproduces_a_failure_on_user_graphs(cli):
    assert_invariant(FailsOnHubs)
    with pytest.raises(AssertionError, match="not finite") as error:
        assert_invariant(FailsOnHubs, [nx.path_graph(4), nx.star_graph(25)])
    command = str(error.value).partition("Replay: wlkit ")[2].splitlines()[0]
    assert not cli(*shlex.split(command), "--json", status=1)["finite"]


def test_model_error_includes_its_traceback_and_graph(cli, user):
    lines = cli("check", user("Broken"), status=2).stderr.splitlines()
    assert "AttributeError" in lines[0]
    assert lines[1].startswith("while running on")
    assert lines[-1].strip().startswith(("return x + self.missing", "^", "~"))


def test_version_1_baseline_still_detects_lost_pairs(tmp_path):
    path = tmp_path / "old.json"
    path.write_text(
        json.dumps({"format": "wlkit-baseline", "version": 1, "separated": ["c4-vs-k4"]})
    )
    assert assert_baseline(user_models.gin, path) == ["c4-vs-k4"]
    with pytest.raises(AssertionError, match="lost the pairs c4-vs-k4"):
        assert_baseline(user_models.sage, path)


def test_baseline_detects_lost_rounds(tmp_path):
    assert_baseline(user_models.gin, tmp_path / "new.json", update=True)
    with pytest.raises(AssertionError, match="matches 2 rounds of 1-wl, and matched 3"):
        assert_baseline(user_models.shallow_gin, tmp_path / "new.json")

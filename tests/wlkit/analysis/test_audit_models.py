"""Audits of user-defined models."""

import pytest
import torch
from torch import nn
from torch_geometric.nn import GINConv, global_add_pool

import wlkit
from tests import user_models


class FirstColumn(nn.Module):
    def __init__(self):
        super().__init__()
        self.embedding = nn.Embedding(119, 8)
        mlps = (nn.Sequential(nn.Linear(8, 8), nn.ReLU(), nn.Linear(8, 8)) for _ in range(2))
        self.convs = nn.ModuleList(GINConv(mlp, train_eps=True) for mlp in mlps)

    def forward(self, x, edge_index, batch):
        x = self.embedding(x[:, 0])
        for conv in self.convs:
            x = conv(x, edge_index).relu()
        return global_add_pool(x, batch)


def test_model_is_bounded_by_the_atom_columns_it_reads(data):
    result = wlkit.audit(data / "molecules/bbbp.csv", models=FirstColumn)
    bound, conclusion = result.models["FirstColumn"], result.conclusions["FirstColumn"]
    by_element = wlkit.audit(
        data / "molecules/bbbp.csv",
        node_attr="atomic_num",
        edge_labels=False,
        models="gin",
        layers=2,
    )
    assert (bound.proved, conclusion.limited) == (True, True)
    assert bound.ceiling == by_element.models["gin"].ceiling < result.limit["1-wl"]
    assert {"chirality", "formal_charge", "edge labels"} <= set(bound.unread)
    assert "atomic_num" not in bound.unread
    assert conclusion.remedies[0].kind == "features"
    assert "It does not read chirality" in str(result)


@pytest.mark.parametrize(
    ("pair", "aggr", "kind"), [("c4-vs-k4", "max", "sum"), ("paths:9", "sum", "layers")]
)
def test_first_remedy_fixes_a_user_model(pair, aggr, kind):
    models = {"user": lambda in_channels: user_models.sage(in_channels, aggr)}
    result = wlkit.audit(pair, target=[0.5, 1.5], models=models)
    assert result.to_dict()["models"]["user"]["rmse"] == 0.5
    assert result.conclusions["user"].remedies[0].kind == kind


@pytest.mark.parametrize("level", ["node", "link"])
def test_user_gin_matches_builtin_gin_on_nodes_and_links(data, user, level):
    options = {"level": level, "node_labels": False, "layers": 3}
    result = wlkit.audit(
        data / "nodes/texas.npz", models={"user": user("gin"), "gin": "gin"}, **options
    )
    user_defined, built_in = result.models.values()
    assert user_defined == built_in
    assert (user_defined.ceiling or user_defined.auc) < 1


def test_model_without_finite_field_evaluation_has_no_bound():
    class Noisy(nn.Module):
        def forward(self, x, edge_index):
            return x + torch.rand_like(x)

    result = wlkit.audit("c4-vs-k4", [0, 1], models=Noisy)
    assert (result.models["Noisy"].proved, result.conclusions["Noisy"].limited) == (False, None)
    assert "inconclusive" in str(result)


def test_model_is_also_bounded_with_degree_features(user):
    result = wlkit.audit("c4-vs-k4", [0, 1], models=[user("sage_max"), "sage-max"])
    for bound in result.models.values():
        assert (bound.ceiling, bound.with_degree["accuracy"]) == (0.5, 1)
    assert "as in training" in str(result)

"""Training on PyG data sets and users' models."""

import json
import shutil
from functools import partial
from itertools import product

import numpy as np
import pytest
import torch
from torch_geometric.data import Batch, Data

import wlkit
from tests import user_models
from wlkit.models.spec import ModelSpec
from wlkit.train.builder import ModelBuilder
from wlkit.train.config import Config

QUICK_OPTIONS = {"folds": 2, "epochs": 15, "batch_size": 8, "lr": 0.01, "device": "cpu"}
EDGE = torch.tensor([[0, 1], [1, 0]])


def iter_continuous_graphs(field, seed=0):
    """Yield graphs with a distinct value in `field` each, shifted by their class."""
    rng = np.random.default_rng(seed)
    for index in range(60):
        values = torch.full((2, 1), rng.random() + 5 * (index % 2))
        features = {"x": torch.ones(2, 1), field: values}
        yield Data(edge_index=EDGE, y=torch.tensor([index % 2]), **features)


@pytest.mark.parametrize(
    ("field", "model"), [("x", "gin"), ("edge_attr", "mpnn"), ("edge_attr", user_models.Lengths)]
)
def test_continuous_features_reach_the_model_unchanged(field, model, tmp_path):
    (score,) = wlkit.cross_validate(
        iter_continuous_graphs(field), model, out=tmp_path, **QUICK_OPTIONS
    ).results
    assert score.accuracy.mean > 0.9
    saved = wlkit.load_model(tmp_path, None if isinstance(model, str) else model)
    assert (
        np.mean(saved.predict(list(iter_continuous_graphs(field, seed=1))) == np.arange(60) % 2)
        > 0.9
    )


@pytest.mark.parametrize(
    ("rows", "model"),
    [
        (torch.eye(5)[[0, 1, 3]], user_models.gin),
        (torch.tensor([[1.0, 1, 0], [0, 1, 1], [0, 0, 1]]), user_models.gin),
        (torch.tensor(list(product(range(9), range(4)))), user_models.Columns),
    ],
)
def test_a_user_model_receives_the_original_x(rows, model, tmp_path):
    row_indices = np.random.default_rng(0).integers(len(rows), size=(40, 2))
    items = [Data(rows[pair], EDGE, y=torch.tensor([i % 2])) for i, pair in enumerate(row_indices)]
    wlkit.cross_validate(items, model, out=tmp_path, **QUICK_OPTIONS | {"epochs": 1})
    saved = wlkit.load_model(tmp_path, model)
    received = []
    saved.module.body.register_forward_pre_hook(lambda _, args: received.append(args[0]))
    saved.predict(items)
    torch.testing.assert_close(torch.cat(received), Batch.from_data_list(items).x)


@pytest.mark.parametrize(
    ("outputs", "ending"),
    [(1, lambda x: x.sigmoid().view(-1)), (2, lambda x: x.softmax(1)), (2, torch.sigmoid)],
)
def test_probability_outputs_are_converted_to_logits(outputs, ending):
    graphs = wlkit.read_graphs("c4-vs-k4")

    def compute_probabilities(**options):
        torch.manual_seed(0)
        model = partial(user_models.Scoring, num_classes=outputs, **options)
        builder = ModelBuilder.from_spec(ModelSpec.parse(model), Config(), 2, graphs, "labels")
        module = builder.build_module()
        inputs = builder.build_batcher(module, graphs, torch.device("cpu")).build_batch(
            np.arange(2)
        )
        return module(inputs).softmax(1)

    torch.testing.assert_close(compute_probabilities(ending=ending), compute_probabilities())


def test_settings_reach_a_factory_or_are_reported_as_unused(user, tmp_path):
    train = partial(wlkit.cross_validate, "hubs", **QUICK_OPTIONS | {"epochs": 1, "batch_size": 64})
    assert "so hidden does not change it" in train(user("gin"), hidden=8).notes[-1]
    with pytest.raises(wlkit.InputError, match="the grid varies layers"):
        train(user("gin"), grid={"layers": [1, 2]})
    train(user("Scoring"), hidden=5, out=tmp_path)
    assert wlkit.load_model(tmp_path, user("Scoring")).module.body.head.weight.shape == (2, 5)


def test_a_trained_stock_class_can_be_checked(tmp_path):
    model = "torch_geometric.nn:GIN"
    wlkit.cross_validate(
        "hubs", model, hidden=8, layers=2, out=tmp_path, **QUICK_OPTIONS | {"epochs": 1}
    )
    assert wlkit.check(model, weights=str(next(tmp_path.glob("*/fold-0*")))).depth == 2


def test_a_changed_imported_file_prevents_resuming(tmp_path):
    (tmp_path / "choices.py").write_text("AGGR = 'sum'")
    (tmp_path / "model.py").write_text(
        "from choices import AGGR\nfrom tests.user_models import sage\n"
        "def build(in_channels): return sage(in_channels, AGGR)"
    )
    options = QUICK_OPTIONS | {"epochs": 1, "out": tmp_path / "run", "resume": True}
    train = partial(wlkit.cross_validate, "hubs", f"{tmp_path}/model.py:build", **options)
    assert train().results == train().results
    (tmp_path / "choices.py").write_text("AGGR = 'mean'")
    with pytest.raises(wlkit.InputError, match="different code"):
        train()


def test_changed_fields_prevent_resuming(tmp_path):
    def make_items(position):
        return [Data(None, EDGE, y=i % 2, pos=torch.full((2, 3), position)) for i in range(8)]

    options = QUICK_OPTIONS | {"epochs": 1, "out": tmp_path, "resume": True}
    wlkit.cross_validate(make_items(0.0), **options)
    with pytest.raises(wlkit.InputError, match="different fields"):
        wlkit.cross_validate(make_items(1.0), **options)


def test_a_version_1_run_resumes_with_one_hot_labels(tmp_path):
    """Version 1 treated each distinct row of x as a category."""
    rows = torch.tensor([[0, 3], [2, 5], [7, 1]])
    items = [Data(rows[[i % 3, i % 2]], EDGE, y=i % 2) for i in range(12)]
    options = QUICK_OPTIONS | {"epochs": 1, "out": tmp_path, "resume": True}
    wlkit.cross_validate(items, {"own": user_models.gin}, **options)
    assert wlkit.load_model(tmp_path, user_models.gin).blueprint.node_features.width == 2
    manifest = json.loads((tmp_path / "run.json").read_text())
    del manifest["patience"]
    (tmp_path / "run.json").write_text(json.dumps(manifest | {"version": 1}))
    shutil.rmtree(tmp_path / "own")
    wlkit.cross_validate(items, {"own": user_models.gin}, **options)
    assert wlkit.load_model(tmp_path, user_models.gin).blueprint.node_features.width == 3


def test_a_softmax_in_eval_mode_only_is_inverted():
    class SoftmaxInEval(user_models.Scoring):
        def forward(self, x, edge_index, batch):
            out = super().forward(x, edge_index, batch)
            return out if self.training else out.softmax(1)

    first, second = (
        wlkit.cross_validate(iter_continuous_graphs("x"), model, **QUICK_OPTIONS | {"epochs": 2})
        .results[0]
        .folds[0]
        for model in (SoftmaxInEval, user_models.Scoring)
    )
    assert first.curves["loss"] == second.curves["loss"]
    assert first.curves["validation_loss"] == pytest.approx(second.curves["validation_loss"], 1e-3)


@pytest.mark.parametrize("model", [user_models.BondKinds, user_models.Bonds, user_models.gin])
def test_bond_order_encoding_is_independent_of_the_other_graphs(model, tmp_path):
    items = [
        Data(torch.ones(2, 1), EDGE, torch.full((2, 1), order), y=torch.tensor([order == 1.5]))
        for order in (1.0, 1.5, 2.0) * 8
    ]
    wlkit.cross_validate(items, model, out=tmp_path, **QUICK_OPTIONS | {"epochs": 1})
    saved, outputs = wlkit.load_model(tmp_path, model), []
    saved.module.register_forward_hook(lambda _, __, out: outputs.append(out))
    for graphs in (items[:3], *items[:3]):
        saved.predict(graphs)
    torch.testing.assert_close(outputs[0], torch.cat(outputs[1:]))


def test_unused_continuous_edge_features_are_ignored():
    items = [
        Data(item.x, EDGE, item.x.repeat(1, 3), y=item.y) for item in iter_continuous_graphs("x")
    ]
    assert (
        wlkit.cross_validate(items, user_models.gin, **QUICK_OPTIONS).results[0].accuracy.mean > 0.9
    )


def test_tu_attributes_are_used_only_on_request(tmp_path):
    files = {
        "A": "1,1",
        "graph_indicator": "\n".join(map(str, range(1, 41))),
        "graph_labels": "0\n1\n" * 20,
        "node_labels": "1,1,0\n0,1,1\n" * 20,
        "node_attributes": "0.5\n" * 40,
    }
    for suffix, text in files.items():
        (tmp_path / f"T_{suffix}.txt").write_text(text)
    result = wlkit.cross_validate(tmp_path, **QUICK_OPTIONS)
    assert (result.features, result.results[0].accuracy.mean > 0.9) == ("values", True)


def test_a_single_dim_parameter_is_the_input_width():
    widths = []
    wlkit.compare("c4-aabb-vs-abab", models=lambda dim: widths.append(dim) or user_models.gin(dim))
    assert set(widths) == {2}

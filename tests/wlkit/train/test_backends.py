"""The quotient and stacked backends give the same losses and gradients as the eager one."""

from copy import deepcopy

import networkx as nx
import numpy as np
import pytest
import torch
from torch.nn.functional import binary_cross_entropy_with_logits, cross_entropy, mse_loss

import wlkit
from graph_zoo.basic import colored
from wlkit.data.folds import make_epoch_batches, make_stratified_folds
from wlkit.data.tasks import TargetScaling, Task
from wlkit.models.builtin.registry import REGISTRY
from wlkit.models.spec import ModelSpec
from wlkit.train.backends.gpu_stacked import (
    PaddedBatcher,
    StackedModel,
    stack_batches,
    train_stacked_folds,
)
from wlkit.train.backends.selection import select_backend
from wlkit.train.builder import ModelBuilder
from wlkit.train.config import Config
from wlkit.train.fold_results import FoldSpec, TrainingContext
from wlkit.train.loop import build_forward_pass, train_fold

LOCAL_MODELS = [
    name for name, architecture in REGISTRY.items() if architecture.local_message_passing
]
CPU = torch.device("cpu")
NX_GRAPHS = [nx.gnp_random_graph(3 + i % 9, 0.4, seed=i) for i in range(21)] + [
    nx.empty_graph(2),
    nx.Graph(),
    nx.star_graph(150),
]
GRAPHS = wlkit.as_graphs([colored(g, [v % 3 == 0 for v in g]) for g in NX_GRAPHS])
TARGETS = np.arange(len(GRAPHS)) % 3
TASK = Task(TARGETS, (0, 1, 2))
BATCHES = [np.array([0, 5, 21, 7, 22]), np.array([23, 2]), np.array([9, 8, 3])]
UNSCALED = [TargetScaling()] * len(BATCHES)
DEVICES = [
    "cpu",
    pytest.param(
        "cuda", marks=pytest.mark.skipif(not torch.cuda.is_available(), reason="there is no GPU")
    ),
]


def build_modules(name, readout="sum", device=CPU):
    """Return a builder, one float64 module for each of `BATCHES`, and a batcher."""
    builder = ModelBuilder.from_spec(
        ModelSpec.parse(name),
        Config(hidden=8, layers=3, dropout=0, readout=readout),
        3,
        GRAPHS,
        "labels",
    )
    torch.manual_seed(0)
    modules = [builder.build_module().double() for _ in BATCHES]
    batcher = builder.build_batcher(modules[0], GRAPHS, device, torch.float64)
    return builder, modules, batcher


def compute_loss_and_gradient(module, outputs, graph_indices, parameters=None):
    loss = cross_entropy(outputs, torch.tensor(TARGETS[graph_indices]))
    gradients = torch.autograd.grad(loss, parameters or list(module.parameters()))
    return loss, torch.cat([g.flatten() for g in gradients])


def select_running_stats(buffers):
    return {name: value for name, value in buffers if "running" in name}


@pytest.mark.parametrize(
    ("model", "on_gpu", "fold_count", "expected"),
    [
        ("gin", False, 10, "cpu_quotient"),
        ("gin", True, 10, "gpu_stacked"),
        ("gin", True, 1, "eager"),
        ("ppgn", False, 10, "eager"),
        ("torch_geometric.nn:GIN", True, 10, "eager"),
    ],
)
def test_the_backend_depends_on_model_device_and_fold_count(model, on_gpu, fold_count, expected):
    builder = ModelBuilder.from_spec(ModelSpec.parse(model), Config(), TASK, GRAPHS, "labels")
    assert select_backend(builder, on_gpu, fold_count) == expected


@pytest.mark.parametrize("readout", ["sum", "mean", "max"])
@pytest.mark.parametrize("name", LOCAL_MODELS)
def test_cpu_quotient_matches_eager(name, readout):
    builder, (reference, *_), batcher = build_modules(name, readout)
    quotient, graph_indices = deepcopy(reference), np.arange(len(GRAPHS))
    expected = compute_loss_and_gradient(
        reference, reference(batcher.build_batch(graph_indices)), graph_indices
    )
    forward, parameters = build_forward_pass(builder, quotient, batcher)
    torch.testing.assert_close(
        compute_loss_and_gradient(quotient, forward(graph_indices), graph_indices, parameters),
        expected,
    )
    torch.testing.assert_close(
        select_running_stats(quotient.named_buffers()),
        select_running_stats(reference.named_buffers()),
    )
    quotient.eval()
    torch.testing.assert_close(
        forward(graph_indices), reference.eval()(batcher.build_batch(graph_indices))
    )


@pytest.mark.parametrize("readout", ["sum", "mean", "max"])
@pytest.mark.parametrize("name", LOCAL_MODELS)
def test_gpu_stacked_matches_eager(name, readout):
    _, modules, batcher = build_modules(name, readout)
    padded = PaddedBatcher(batcher, TASK, UNSCALED)
    stacked_model, (graph_indices,) = (
        StackedModel(modules, padded),
        stack_batches([[b] for b in BATCHES], 6),
    )
    losses = stacked_model.compute_losses(
        torch.tensor(graph_indices), padded.compute_shape(graph_indices)
    )
    (gradients,) = torch.autograd.grad(losses.sum(), stacked_model.flat_parameters)
    for fold, (module, batch) in enumerate(zip(modules, BATCHES, strict=True)):
        torch.testing.assert_close(
            (losses[fold], gradients[fold]),
            compute_loss_and_gradient(module, module(batcher.build_batch(batch)), batch),
        )
        fold_stats = select_running_stats(
            (key, value[fold]) for key, value in stacked_model.buffers.items()
        )
        torch.testing.assert_close(fold_stats, select_running_stats(module.named_buffers()))


def test_stacked_folds_are_independent_and_an_idle_fold_is_unchanged():
    _, modules, batcher = build_modules("gin")
    padded, states = PaddedBatcher(batcher, TASK, UNSCALED), []
    for other_batch in (BATCHES[1], np.array([11, 12, 13, 14])):
        stacked_model, (graph_indices,) = (
            StackedModel(modules, padded),
            stack_batches([[BATCHES[0]], [other_batch], []], 6),
        )
        stacked_model.learning_rate.fill_(0.01)
        stacked_model.train_step(torch.tensor(graph_indices), (256, 512))
        states.append(stacked_model.get_state())
    for name, initial in modules[2].state_dict().items():
        assert torch.equal(states[0][name][0], states[1][name][0])
        assert torch.equal(states[0][name][2], initial)
    assert not torch.equal(states[0]["head.1.bias"][1], states[1]["head.1.bias"][1])


@pytest.mark.parametrize("name", LOCAL_MODELS)
def test_the_stacked_step_never_synchronizes_with_the_host(name):
    """A CUDA graph cannot wait for a value; on the meta device, any attempt raises."""
    meta = torch.device("meta")
    _, modules, batcher = build_modules(name, device=meta)
    stacked_model = StackedModel(
        [module.to(meta) for module in modules], PaddedBatcher(batcher, TASK, UNSCALED)
    )
    stacked_model.train_step(torch.zeros(3, 6, dtype=torch.long, device=meta), (64, 64))
    assert stacked_model.flat_parameters.is_meta


def make_multitask(kind):
    """Return a "regression" or "binary" task with two targets and some missing values."""
    rng = np.random.default_rng(0)
    table = rng.normal([0, 1000], [1, 50], (len(GRAPHS), 2))
    table = table if kind == "regression" else (table > table.mean(0)).astype(float)
    table[rng.random(len(table)) < 0.3, 0] = np.nan
    return Task(table, () if kind == "regression" else (0, 1), ("a", "b"))


@pytest.mark.parametrize("task", [TASK, make_multitask("regression"), make_multitask("binary")])
@pytest.mark.parametrize("device", DEVICES)
def test_stacked_training_matches_single_fold_training(device, task, monkeypatch):
    # Adam amplifies rounding errors in the gradient of a bias before a norm, which eval mode shows.
    lr = 0.001 if task.has_classes else 0.0001
    monkeypatch.setattr("wlkit.train.loop._MAX_EVALUATION_BATCH", 20)
    config = Config(epochs=3, batch_size=7, hidden=8, layers=2, dropout=0, lr=lr)
    builder = ModelBuilder.from_spec(ModelSpec.parse("gcn"), config, task, GRAPHS, "labels")
    context = TrainingContext(GRAPHS, task, task.metrics[0].name, patience=1)
    fold_specs = [
        FoldSpec(i, fold, i) for i, fold in enumerate(make_stratified_folds(TARGETS, 5, 0))
    ]
    stacked_results = train_stacked_folds(builder, context, fold_specs, torch.device(device))
    assert len({len(result.curves["loss"]) for result in stacked_results}) > 1
    for fold_spec, result in zip(fold_specs, stacked_results, strict=True):
        reference = train_fold(builder, context, fold_spec, CPU)
        assert result.curves["loss"] == pytest.approx(reference.curves["loss"], rel=0.01)
        assert result.curves["validation_loss"] == pytest.approx(
            reference.curves["validation_loss"], rel=0.02
        )
        assert result.predictions[:-1] == pytest.approx(
            reference.predictions[:-1], rel=0.02, abs=0.05
        )


def test_losses_match_torch_and_skip_missing_targets():
    outputs = torch.randn(len(GRAPHS), 2, generator=torch.Generator().manual_seed(0))
    for kind, loss in (("regression", mse_loss), ("binary", binary_cross_entropy_with_logits)):
        task = make_multitask(kind)
        y = torch.as_tensor(task.scale_targets(task.fit_scaling(np.arange(10))))
        expected = loss(outputs[~y.isnan()], y[~y.isnan()], reduction="sum") / y.numel()
        torch.testing.assert_close(task.compute_losses(outputs, y).mean(), expected)


@pytest.mark.parametrize("name", ["gin", "gcn"])
def test_implicit_one_hot_matches_the_dense_table(name, monkeypatch):
    graphs = wlkit.as_graphs([colored(g, [7 * (v + len(g)) % 40 for v in g]) for g in NX_GRAPHS])
    fold_specs = [
        FoldSpec(i, fold, i) for i, fold in enumerate(make_stratified_folds(TARGETS, 2, 0))
    ]
    context = TrainingContext(graphs, TASK, "accuracy")
    curves = []
    for max_dense_labels in (256, 2):
        monkeypatch.setattr("wlkit.train.one_hot._MAX_DENSE_LABELS", max_dense_labels)
        config = Config(epochs=2, batch_size=7, hidden=8, layers=2, dropout=0)
        builder = ModelBuilder.from_spec(ModelSpec.parse(name), config, TASK, graphs, "labels")
        results = [
            train_fold(builder, context, fold_specs[0], CPU),
            *train_stacked_folds(builder, context, fold_specs, CPU),
        ]
        curves.append([loss for result in results for loss in result.curves["loss"]])
    assert builder.node_features.table.base is not None
    assert curves[0] == pytest.approx(curves[1], rel=1e-3)


def test_folds_are_stratified_and_disjoint():
    targets = np.repeat([0, 1, 2], [70, 30, 3])
    folds = make_stratified_folds(targets, 10, 0)
    assert sorted(np.concatenate([fold.test for fold in folds])) == list(range(103))
    for fold in folds:
        assert sorted(np.concatenate(fold)) == list(range(103))
        assert np.bincount(targets[fold.test])[:2].tolist() == [7, 3]


def test_a_last_batch_of_one_graph_joins_the_previous_batch():
    rng = np.random.default_rng(0)
    assert [[len(b) for b in make_epoch_batches(np.arange(n), 4, rng)] for n in (1, 8, 9, 10)] == [
        [1],
        [4, 4],
        [4, 5],
        [4, 4, 2],
    ]

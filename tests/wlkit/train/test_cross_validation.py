"""Cross-validation end to end: learning, ceilings, saved models and resumed runs."""

import json
import os
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import networkx as nx
import numpy as np
import psutil
import pytest
import torch
from safetensors.torch import load_file
from torch_geometric.data import Data

import wlkit
from graph_zoo.datasets import hubs
from tests import user_models
from wlkit.models.builtin.registry import REGISTRY

QUICK_OPTIONS = {"folds": 2, "epochs": 2, "hidden": 8, "layers": 2, "lr": 0.01, "device": "cpu"}
QUICK_FLAGS = [argument for key, value in QUICK_OPTIONS.items() for argument in (f"--{key}", value)]
MODELS_WITHOUT_CEILING = [
    "sage-lstm",
    "sage-sampled",
    "fastgcn",
    "ppgn",
    "cheb-lmax",
    "spectral-cnn",
]
TREES, CLASSES = hubs(60)


def compute_scores(*arguments, **options):
    """Cross-validate with `QUICK_OPTIONS`, and return the scores by model name."""
    return {
        score.model: score
        for score in wlkit.cross_validate(*arguments, **QUICK_OPTIONS | options).results
    }


def test_gin_learns_a_task_that_mean_and_max_cannot():
    scores = compute_scores("hubs", "gin,gcn-mean,sage-max,wl-kernel,wl-oa", epochs=15, hidden=32)
    assert min(scores[name].accuracy.mean for name in ("gin", "wl-kernel", "wl-oa")) > 0.9
    assert max(scores[name].accuracy.mean for name in ("gcn-mean", "sage-max")) < 0.56


@pytest.mark.parametrize("name", REGISTRY)
def test_every_model_trains_within_its_ceiling(name):
    graphs = [*TREES, nx.empty_graph(3), nx.Graph(), nx.star_graph(60)]
    graphs += [nx.path_graph(4)] * 12  # equal graphs with all three classes keep ceilings below 1
    classes = [*CLASSES, *[0, 1, 2] * 5]
    for fold in compute_scores(graphs, name, classes=classes, epochs=3)[name].folds:
        assert np.isfinite(fold.curves["loss"]).all()
        if name in MODELS_WITHOUT_CEILING:
            assert fold.ceiling is None
        else:
            assert fold.train_accuracy <= fold.ceiling < 1


@pytest.mark.parametrize(
    "name",
    ["cheb", "sage-sampled", "fastgcn", "ggnn", "recgnn", "mpnn", "dgc", "gae", "stgnn", "gat"],
)
def test_each_family_learns(name):
    assert (
        compute_scores("hubs", name, features="degree", epochs=20, hidden=16, dropout=0)[
            name
        ].accuracy.mean
        > 0.75
    )


def test_the_ceiling_holds_on_real_data(data):
    for score in compute_scores(
        data / "tu/IMDB-BINARY.zip", "gat,gcn-mean,gin", features="constant", epochs=3
    ).values():
        assert all(fold.train_accuracy <= fold.ceiling < 0.95 for fold in score.folds)


def test_shuffled_classes_score_at_chance():
    graphs, classes = hubs(600)
    scores = compute_scores(
        graphs, "gin,wl-kernel", classes=np.random.default_rng(0).permutation(classes), epochs=10
    )
    assert all(0.43 < score.accuracy.mean < 0.57 for score in scores.values())


def test_model_selection_ignores_the_test_split(tmp_path):
    fold = {
        "test": list(range(20)),
        "model_selection": [{"train": list(range(30, 60)), "validation": list(range(20, 30))}],
    }
    (splits := tmp_path / "splits.json").write_text(json.dumps([fold]))
    flipped = np.where(np.arange(60) < 20, 1 - CLASSES, CLASSES)
    runs = [
        compute_scores(
            TREES, "gin,wl-kernel", classes=c, splits=splits, epochs=5, grid={"hidden": [4, 8]}
        )
        for c in (CLASSES, flipped)
    ]
    for name in ("gin", "wl-kernel"):
        first, second = (run[name].folds[0] for run in runs)
        assert (first.epoch, first.chosen, first.curves) == (
            second.epoch,
            second.chosen,
            second.curves,
        )
        assert first.accuracy == pytest.approx(1 - second.accuracy)


@pytest.mark.parametrize(
    "name", ["gin", "Gps", "Atoms", "Walks", "OneGraph", "layer_norm", "cached"]
)
def test_user_models_train(user, name):
    (score,) = compute_scores(
        TREES, user(name), classes=CLASSES, epochs=8, lr=0.003, batch_size=8
    ).values()
    assert all(fold.train_accuracy <= (fold.ceiling or 1) for fold in score.folds)
    assert all(min(fold.curves["loss"]) < fold.curves["loss"][0] for fold in score.folds)


def test_a_pyg_data_set_with_attributes_is_learned():
    edge = torch.tensor([[0, 1], [1, 0]])
    items = [
        Data(
            torch.randn(2, 3, generator=torch.Generator().manual_seed(i)) + 4 * (i % 2),
            edge,
            y=torch.tensor([i % 2]),
        )
        for i in range(80)
    ]
    assert (
        compute_scores(items, features="attributes", epochs=20, batch_size=8)["gin"].accuracy.mean
        > 0.9
    )


def test_a_saved_model_predicts_and_can_be_checked(cli, tmp_path):
    out = tmp_path / "run"
    cli("train", "hubs", *QUICK_FLAGS, "--epochs", 15, "--hidden", 32, "--out", out)
    graphs, classes = hubs(400)
    assert np.mean(wlkit.load_model(out).predict(graphs[300:]) == classes[300:]) > 0.9
    result = cli("check", out / "gin/fold-1.safetensors", "--json")
    assert (result["method"]["judged"], result["depth"], result["beyond_1wl"]) == (
        "weights",
        2,
        False,
    )
    assert len((out / "predictions.csv").read_text().splitlines()) == 301
    assert "already" in cli("train", "hubs", *QUICK_FLAGS, "--out", out, status=2).stderr
    assert (
        "different epochs"
        in cli("train", "hubs", *QUICK_FLAGS, "--out", out, "--resume", status=2).stderr
    )


def test_a_saved_user_model_loads_only_when_named(cli, user, tmp_path):
    compute_scores(TREES, {"own": user_models.gin}, classes=CLASSES, out=tmp_path)
    with pytest.raises(wlkit.InputError, match="name that model"):
        wlkit.load_model(tmp_path)
    assert len(wlkit.load_model(tmp_path, user_models.gin).predict(TREES)) == 60
    assert cli("check", user("gin"), "--weights", tmp_path / "own/fold-0.safetensors", "--json")[
        "passed"
    ]


def test_a_run_of_format_version_1_opens():
    """Stored runs must stay readable. If this fails, fix the reader and not the files."""
    directory = Path(__file__).with_name("run-v1")
    rows = [
        line.split(",") for line in (directory / "predictions.csv").read_text().splitlines()[1:]
    ]
    expected = {int(graph): int(predicted) for _, fold, graph, _, predicted in rows if fold == "0"}
    assert wlkit.load_model(directory).predict(wlkit.read_graphs("hubs")[list(expected)]) == list(
        expected.values()
    )
    assert len(set(expected.values())) == 2


def test_a_run_of_format_version_1_resumes(cli, tmp_path):
    """The stored run was interrupted: one fold of each model is missing."""
    source = Path(__file__).with_name("run-v1-interrupted")
    run = shutil.copytree(source, tmp_path / "run")
    stored_bytes = (run / "gin/fold-0.safetensors").read_bytes()
    arguments = [
        "train",
        "hubs",
        "--models",
        "gin,wl-kernel",
        *QUICK_FLAGS,
        "--epochs",
        15,
        "--json",
    ]
    gin, kernel = cli(*arguments, "--out", run, "--resume")["results"]
    assert (run / "gin/fold-0.safetensors").read_bytes() == stored_bytes
    rows = [line.split(",") for line in (run / "predictions.csv").read_text().splitlines()]
    for score in (gin, kernel):
        stored = load_file(source / score["model"] / "fold-0.safetensors")["wlkit.predictions"]
        predicted = {int(row[2]): int(row[4]) for row in rows if row[:2] == [score["model"], "0"]}
        assert stored[list(predicted)].tolist() == list(predicted.values())
        assert min(fold["test"]["auc"] for fold in score["folds"]) > 0.6


@pytest.fixture(scope="module")
def uninterrupted_results():
    result = wlkit.cross_validate("hubs", **QUICK_OPTIONS | {"folds": 6, "epochs": 30})
    return json.loads(json.dumps(result.to_dict()))["results"]


@pytest.mark.parametrize("stop_signal", [signal.SIGINT, signal.SIGKILL])
def test_a_resumed_run_equals_an_uninterrupted_run(
    cli, tmp_path, stop_signal, uninterrupted_results
):
    flags = [*QUICK_FLAGS, "--folds", 6, "--epochs", 30]
    arguments = ["train", "hubs", *map(str, flags), "--json", "--out"]
    interrupted = tmp_path / "interrupted"
    process = subprocess.Popen(
        [sys.executable, "-m", "wlkit_cli", *arguments, interrupted],
        stderr=subprocess.PIPE,
        env=os.environ | {"NUMBA_NUM_THREADS": "2"},  # with more cores, all folds would end at once
        # A run started in the background would inherit an ignored Ctrl-C.
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    )
    while not any(interrupted.glob("gin/*.safetensors")) and process.poll() is None:
        time.sleep(0.02)
    workers = psutil.Process(process.pid).children()
    process.send_signal(stop_signal)
    assert b"Traceback" not in process.communicate(timeout=60)[1]
    assert not (interrupted / "results.json").exists()
    psutil.wait_procs(workers, timeout=5)
    assert not any(w.is_running() and w.status() != psutil.STATUS_ZOMBIE for w in workers)
    assert cli(*arguments, interrupted, "--resume")["results"] == uninterrupted_results


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--lr", "1e30"], "diverged"),
        (["--device", "cuda:99"], "no device cuda:99"),
        (["--folds", "1000"], "cannot make 1000 folds"),
        (["--models", "gni"], "Did you mean 'gin'"),
        (["--epochs", "0"], "epochs must be"),
        (["--hidden", "10000000"], "of memory"),
        (["--resume"], "--out"),
    ],
)
def test_invalid_options_give_clear_errors(cli, arguments, message):
    assert message in cli("train", "hubs", *QUICK_FLAGS, *arguments, status=2).stderr


def test_notes_report_default_features_and_small_classes():
    result = wlkit.cross_validate(
        [nx.path_graph(n) for n in range(2, 12)], classes=[0] * 9 + [1], **QUICK_OPTIONS
    )
    assert result.features == "degree"
    assert "one-hot degree" in result.notes[0]
    assert "only 1 graph" in result.notes[1]


def test_a_run_identifies_models_independently_of_display_names(tmp_path):
    options = {"classes": CLASSES, "out": tmp_path, "epochs": np.int64(1)}
    assert list(compute_scores(TREES, {"mine": "gin", "svm": "wl-kernel"}, **options)) == [
        "mine",
        "svm",
    ]
    assert len(wlkit.load_model(tmp_path / "mine").predict(TREES)) == 60
    with pytest.raises(wlkit.InputError, match="different code"):
        compute_scores(TREES, {"mine": "gat", "svm": "wl-kernel"}, resume=True, **options)


def test_prediction_reads_graphs_as_training_did(data, tmp_path):
    mutag, enzymes = (str(data / f"tu/{name}.zip") for name in ("MUTAG", "ENZYMES"))
    compute_scores(mutag, "mpnn", edge_labels=False, out=tmp_path / "a", epochs=8)
    model = wlkit.load_model(tmp_path / "a")
    assert model.predict(mutag) == model.predict(mutag, edge_labels=False)
    compute_scores(mutag, "mpnn", out=tmp_path / "b")
    with pytest.raises(wlkit.InputError, match="edge labels"):
        wlkit.load_model(tmp_path / "b").predict(mutag, edge_labels=False)
    compute_scores(enzymes, features="attributes", out=tmp_path / "c")
    model = wlkit.load_model(tmp_path / "c")
    assert model.predict(f"{enzymes}@300,7") == model.predict(enzymes)[300:6:-293]
    with pytest.raises(wlkit.InputError, match="attributes"):
        model.predict(wlkit.read_graphs(enzymes))

"""Regression and multitask training, splits, model comparison and memory limits."""

import csv
import tracemalloc

import networkx as nx
import numpy as np
import pytest
import torch
from scipy import stats
from sklearn.metrics import mean_absolute_error, roc_auc_score, root_mean_squared_error
from torch_geometric.data import Batch, Data

import wlkit
from graph_zoo.datasets import hubs
from tests import user_models
from tests.wlkit.verification.helpers import make_model_class, sum_neighbors
from wlkit.data.datasets import load_dataset
from wlkit.graphs import Labels, ReadOptions
from wlkit.train import memory
from wlkit.train.fold_results import TrainingContext
from wlkit.train.folds import build_folds

QUICK_OPTIONS = {"folds": 2, "epochs": 12, "hidden": 16, "layers": 2, "lr": 0.01, "device": "cpu"}
TREES, CLASSES = hubs(200)
LEAF_COUNTS = np.array([sum(degree == 1 for _, degree in tree.degree) for tree in TREES])
ESOL_TARGET = "measured log solubility in mols per litre"


def cross_validate(*arguments, **options):
    return wlkit.cross_validate(*arguments, **QUICK_OPTIONS | options)


def read_first_fold_rows(run, model="gin"):
    with open(run / "predictions.csv", newline="") as file:
        return [row for row in csv.DictReader(file) if (row["model"], row["fold"]) == (model, "0")]


def parse_column(rows, name):
    return np.array([float(row[name] or "nan") for row in rows])


def test_regression_predicts_in_the_units_of_the_target(tmp_path):
    target = 1e6 + LEAF_COUNTS / 7
    target[:10] = np.nan
    result = cross_validate(
        TREES, "gin,wl-kernel", target=target, dropout=0, epochs=25, out=tmp_path
    )
    assert (result.task, result.graphs, result.results[0].accuracy) == ("regression", 190, None)
    for score in result.results:
        assert score.rmse.mean < result.baseline["rmse"] / 2
        assert all(fold.training["rmse"] >= fold.bounds["rmse"] for fold in score.folds)
        rows = read_first_fold_rows(tmp_path, score.model)
        pair = parse_column(rows, "target"), parse_column(rows, "predicted")
        expected = {"rmse": root_mean_squared_error(*pair), "mae": mean_absolute_error(*pair)}
        assert score.folds[0].test == pytest.approx(expected)
    rows = read_first_fold_rows(tmp_path)
    saved = wlkit.load_model(tmp_path / "gin")
    predictions = saved.predict([TREES[int(row["graph"])] for row in rows])
    assert predictions == pytest.approx(parse_column(rows, "predicted"), abs=1e-5)
    with pytest.raises(wlkit.InputError, match="no probability"):
        saved.predict_proba(TREES)
    assert "training mean" in result.to_html()
    assert wlkit.check(tmp_path / "gin").method.judged == "weights"


def test_multitask_training_skips_missing_values(tmp_path):
    table = np.stack([CLASSES, np.median(LEAF_COUNTS) < LEAF_COUNTS], axis=1).astype(float)
    table[np.random.default_rng(0).random(table.shape) < 0.3] = np.nan
    result = cross_validate(TREES, "gin,wl-oa", target=table, out=tmp_path)
    assert (result.task, result.metric) == ("multitask", "auc")
    assert min(score.auc.mean for score in result.results) > 0.85
    rows = read_first_fold_rows(tmp_path)
    truth, probabilities = (
        np.stack([parse_column(rows, f"{prefix}_y[{i}]") for i in (0, 1)], axis=1)
        for prefix in ("target", "probability")
    )
    target_aucs = [
        roc_auc_score(y[y == y], p[y == y]) for y, p in zip(truth.T, probabilities.T, strict=True)
    ]
    assert result.results[0].folds[0].test["auc"] == pytest.approx(np.mean(target_aucs))
    saved = wlkit.load_model(tmp_path / "gin")
    test_graphs = [TREES[int(row["graph"])] for row in rows]
    assert saved.predict_proba(test_graphs) == pytest.approx(probabilities, abs=1e-6)
    assert saved.predict(test_graphs) == list(map(tuple, (probabilities > 0.5).tolist()))
    assert "By target" in str(result)


def test_random_targets_stay_at_chance():
    graphs = hubs(600)[0]
    noise = np.random.default_rng(0).normal(size=(600, 2))
    regression = cross_validate(graphs, target=noise[:, 0], epochs=6)
    assert regression.results[0].rmse.mean > 0.98 * regression.baseline["rmse"]
    assert 0.44 < cross_validate(graphs, target=noise > 0, epochs=6).results[0].auc.mean < 0.56


def test_target_scaling_uses_only_the_training_split():
    splits = {"train": range(100), "val": range(100, 150), "test": range(150, 200)}
    targets = LEAF_COUNTS + 0.5, np.where(np.arange(200) < 150, LEAF_COUNTS + 0.5, 1e9)
    runs = [
        cross_validate(TREES, target=y, splits=splits, epochs=2).results[0].folds[0]
        for y in targets
    ]
    assert runs[0].curves == runs[1].curves


def test_esol_is_learned(data):
    result = cross_validate(
        data / "molecules/esol.csv", target=ESOL_TARGET, epochs=20, hidden=32, dropout=0
    )
    assert result.results[0].rmse.mean < 0.65 * result.baseline["rmse"]


def test_no_scaffold_is_divided(data):
    from rdkit.Chem.Scaffolds.MurckoScaffold import MurckoScaffoldSmiles

    molecules = load_dataset(data / "molecules/bbbp.csv", None, ReadOptions())
    scaffolds = np.array(list(map(MurckoScaffoldSmiles, molecules.columns["smiles"])))
    (scaffold_fold,) = build_folds(molecules, "scaffold", None, None, 1, 0)
    assert list(map(len, scaffold_fold)) == [1631, 204, 204]
    grouped = build_folds(molecules, None, scaffolds, 5, 1, 0)
    assert sorted(np.concatenate([fold.test for fold in grouped])) == list(range(2039))
    for fold in (scaffold_fold, *grouped):
        assert sum(len(set(scaffolds[split])) for split in fold) == len(set(scaffolds))
        assert min(map(len, fold)) > 150


def test_splits_and_predictions_use_table_row_numbers(cli, tmp_path):
    smiles = ["C", "bad", *("C" * n + "O" * (n % 2) for n in range(2, 12))]
    lines = [f"{text},{row % 2},=m\x1b{row}" for row, text in enumerate(smiles)]
    (table := tmp_path / "a.csv").write_text("\n".join(["smiles,y,name", *lines]))
    splits = {"train": range(9), "test": [9, 10, 11]}
    cross_validate(table, splits=splits, epochs=1, out=tmp_path / "run")
    rows = read_first_fold_rows(tmp_path / "run")
    assert [(row["graph"], row["class"], row["id"]) for row in rows] == [
        (str(row), str(row % 2), f"'=m\\x1b{row}") for row in (9, 10, 11)
    ]
    assert parse_column(rows, "probability_0") + parse_column(
        rows, "probability_1"
    ) == pytest.approx(1)
    with pytest.warns(UserWarning, match="no prediction"):
        wlkit.load_model(tmp_path / "run").predict(table)


def test_repeats_are_compared_with_a_paired_t_test():
    single_split = (range(100), range(100, 200))
    fixed, resampled = (
        cross_validate(
            TREES, "gin,gcn", classes=CLASSES, splits=splits, repeats=3, epochs=1, metric="auc"
        )
        for splits in (single_split, None)
    )
    first, second = ([fold.test["auc"] for fold in score.folds] for score in fixed.results)
    (paired,) = fixed.comparisons
    test = stats.ttest_rel(first, second)
    assert len(set(first)) == 3
    assert paired.p_value == pytest.approx(test.pvalue)
    assert paired.difference + paired.margin == pytest.approx(test.confidence_interval().high)
    assert "Only the seeds vary" in str(fixed)
    first, second = ([fold.test["auc"] for fold in score.folds] for score in resampled.results)
    uncorrected = np.diff(stats.ttest_rel(first, second).confidence_interval())[0] / 2
    assert resampled.comparisons[0].margin == pytest.approx(
        uncorrected * 7**0.5
    )  # 1/6 + 1, not 1/6


def test_early_stopping_leaves_earlier_epochs_unchanged():
    full, stopped = (
        cross_validate(TREES, classes=np.sort(CLASSES), patience=patience).results[0].folds[0]
        for patience in (None, 2)
    )
    assert len(stopped.curves["loss"]) == stopped.epoch + 2 < 12
    assert stopped.curves["loss"] == full.curves["loss"][: stopped.epoch + 2]


def test_progress_names_the_model_fold_epoch_and_loss(monkeypatch):
    updates = []
    monkeypatch.setattr(
        "wlkit.runtime.progress._JobProgress.advance", lambda _, *step: updates.append(step)
    )
    fold = cross_validate(TREES, classes=CLASSES, epochs=2).results[0].folds[1]
    assert updates[3] == (1, f"gin, fold 1, epoch 2, loss {fold.curves['loss'][1]:.3g}")


def test_saved_weights_load_into_the_users_module(tmp_path):
    items = [
        Data(torch.ones(len(tree), 1), torch.tensor(list(tree.to_directed().edges)).T, y=y + 0.5)
        for tree, y in zip(TREES[:40], torch.tensor(LEAF_COUNTS), strict=False)
    ]
    result = cross_validate(items, user_models.Scoring, epochs=2, out=tmp_path)
    saved = wlkit.load_model(tmp_path, user_models.Scoring)
    module = user_models.Scoring(1, 1, 16)
    module.load_state_dict(saved.weights)
    batch = Batch.from_data_list(items)
    (shift,), (scale,) = saved.scaling
    out = module.eval()(batch.x, batch.edge_index, batch.batch).detach().ravel() * scale + shift
    assert out.tolist() == pytest.approx(saved.predict(items), rel=1e-4)
    assert "standardised" in " ".join(result.notes)


def test_a_user_model_gets_a_ceiling_from_finite_field_evaluation(user):
    models = {"own": lambda in_channels: user_models.sage(in_channels, "max"), "sum": user("gin")}
    max_score, sum_score = cross_validate(
        TREES, models, classes=CLASSES, epochs=1, hidden=None, layers=None
    ).results
    assert (max_score.ceiling < 0.6, sum_score.ceiling) == (True, 1)


def test_a_ceiling_that_training_exceeds_is_discarded():
    def step(self, x, edges):
        self.log += [None] * self.training
        return self.a(x) + (len(self.log) > 20) * sum_neighbors(self.b(x), edges)

    graphs = [nx.circulant_graph(8, steps) for steps in ([1], [1, 2])] * 20
    net = make_model_class(step, lambda self: setattr(self, "log", []))
    options = {"features": "constant", "epochs": 30, "batch_size": 8, "lr": 0.05, "folds": 2}
    (score,) = wlkit.cross_validate(graphs, {"m": net}, classes=[0, 1] * 20, **options).results
    assert (score.train_accuracy.mean, score.ceiling) == (1, None)


def test_memory_is_linear_in_labels_and_an_oversized_job_is_refused(monkeypatch):
    graphs = wlkit.as_graphs([nx.path_graph(20)] * 400)
    graphs = wlkit.Graph(
        graphs.offsets, graphs.indptr, graphs.sources, False, Labels.from_values(range(8000))
    )
    tracemalloc.start()
    cross_validate(graphs, classes=[0, 1] * 200, epochs=1)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 8000**2
    monkeypatch.setattr("wlkit.runtime.memory.get_free_memory", lambda: 10**8)
    with pytest.raises(wlkit.TooLargeError, match="8,000 features"):
        cross_validate(graphs, "sage-max", classes=[0, 1] * 200)


def test_free_memory_limits_the_worker_count(monkeypatch):
    data = load_dataset("hubs", None, ReadOptions())
    context = TrainingContext(data.graphs, data.task, "accuracy")
    monkeypatch.setattr(memory, "THREAD_COUNT", 64)
    for free_bytes, workers in ((10**8, 1), (2 * 10**9, 3), (10**12, 64)):
        monkeypatch.setattr(memory, "get_free_memory", lambda free_bytes=free_bytes: free_bytes)
        assert memory.compute_max_workers(["subtree"], context, on_gpu=False) == workers


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"grid": {"layers": [True, 2]}}, "layers cannot be true"),
        ({"grid": {"dropout": False}}, "dropout cannot be false"),
        ({"metric": "rmse"}, "must be accuracy or auc"),
        ({"repeats": 0}, "repeats must be"),
        ({"groups": "scafold"}, "Did you mean 'scaffold'"),
        ({"groups": [0] * 300}, "1 groups cannot make"),
        ({"groups": [0, 1] * 150, "splits": ([0, 1], [2])}, "divides"),
    ],
)
def test_errors_name_the_invalid_setting(options, message):
    with pytest.raises(wlkit.InputError, match=message):
        cross_validate("hubs", **options)

"""The manual's default assertions catch common regressions in a molecule model."""

from pathlib import Path

import pytest

from wlkit.testing import assert_baseline, assert_invariant, assert_matches_wl, assert_reads

MODEL = Path(__file__).parents[2] / "molecule_model.py"
LINE = object()  # the failure must name the changed line
# name -> (original source, replacement, text that the failure must contain)
MUTATIONS = {
    "mean aggregation": ('aggr="add"', 'aggr="mean"', "convs.0"),
    "max aggregation": ('aggr="add"', 'aggr="max"', "convs.0"),
    "mean pooling": ("global_add_pool", "global_mean_pool", LINE),
    "max pooling": ("global_add_pool", "global_max_pool", LINE),
    "pooling ignores batch": ("pool(h, data.batch)", "pool(h, None)", LINE),
    "norm ignores batch": ("norm(new, data.batch)", "norm(new)", LINE),
    "batch statistics": ("BatchNorm1d(W)", "BatchNorm1d(W, track_running_stats=False)", "mlp.1"),
    "dropout stays on": ("0.2, self.training", "0.2", LINE),
    "noise": ("h = self.atoms(data.x)", "h = self.atoms(data.x) + torch.randn(W)", LINE),
    "bonds ignored": ("(x_j + bond).relu()", "x_j.relu()", "edge_attr"),
    "one bond column": (
        "bonds(edge_attr)",
        "bonds(edge_attr * torch.tensor([1, 0, 0]))",
        "edge_attr[1]",
    ),
    "one atom column": ("Encoder(119, 5, 12, 12, 10, 6, 6, 2, 2)", "Encoder(119)", "x[1]"),
    "bonds misaligned": (
        "utils.sort_edge_index(data.edge_index, data.edge_attr)",
        "utils.sort_edge_index(data.edge_index), data.edge_attr",
        LINE,
    ),
    "bond added after the ReLU": ("(x_j + bond).relu()", "x_j + bond", "convs.1"),
    "node position": ("atoms(data.x)", "atoms(data.x) + torch.arange(len(data.x))[:, None]", LINE),
    "one direction": (
        "conv(h, edge_index, edge_attr)",
        "conv(h, edge_index[:, (up := edge_index[0] < edge_index[1])], edge_attr[up])",
        LINE,
    ),
    "division by the degree": (
        "conv(h, edge_index, edge_attr)",
        "conv(h, edge_index, edge_attr) / utils.degree(edge_index[1], len(h))[:, None]",
        LINE,
    ),
    "each layer reads the input": ("conv(h, edge", "conv(self.atoms(data.x), edge", "round"),
    "last layer skipped": (
        "zip(self.convs, self.norms, strict=True)",
        "zip(self.convs[:2], self.norms)",
        "convs.2",
    ),
    "result dropped": ("h = h + F.dropout", "_ = h + F.dropout", "convs.0"),
}


def iter_failures(model, baseline, seed=0):
    """Yield the message of each default assertion that fails."""
    assertions = [
        lambda: assert_invariant(model, seed=seed),
        lambda: assert_reads(model, "x", "edge_attr", seed=seed),
        lambda: assert_matches_wl(model, seed=seed),
        lambda: assert_baseline(model, baseline, seed=seed),
    ]
    for assertion in assertions:
        try:
            assertion()
        except AssertionError as error:
            yield str(error)


@pytest.fixture(scope="module")
def baseline(tmp_path_factory):
    path = tmp_path_factory.mktemp("baseline") / "model.json"
    assert_baseline(f"{MODEL}:Model", path, update=True)
    return path


@pytest.mark.parametrize("seed", range(3))
def test_the_unchanged_model_passes(baseline, seed):
    assert next(iter_failures(f"{MODEL}:Model", baseline, seed), None) is None


@pytest.mark.parametrize(("old", "new", "expected"), MUTATIONS.values(), ids=MUTATIONS)
def test_a_regression_is_caught_and_located(baseline, tmp_path, old, new, expected):
    source = MODEL.read_text()
    assert source.count(old) == 1
    (tmp_path / "model.py").write_text(source.replace(old, new))
    if expected is LINE:
        expected = f"model.py, line {source[: source.index(old)].count(chr(10)) + 1}"
    failure = next(iter_failures(f"{tmp_path}/model.py:Model", baseline))
    assert expected in " ".join(failure.split())

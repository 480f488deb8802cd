"""`check` and `compare` on unmodified user-defined models."""

import random
import shlex
from copy import deepcopy

import networkx as nx
import numpy as np
import pytest
import torch
from safetensors.torch import save_file
from torch_geometric.data import Data

import wlkit
from tests import user_models
from wlkit.testing import assert_invariant


@pytest.mark.parametrize(
    "name", ["gin", "fixed_width", "lazy", "Atoms", "one_kind", "Chatty", "Single", "Columns"]
)
def test_an_ordinary_relu_gin_matches_1wl(cli, user, name):
    result = cli("check", user(name), "--expect", "1-wl", "--json")
    keys = (
        "deterministic",
        "permutation_invariant",
        "batch_independent",
        "matches_1wl",
        "beyond_1wl",
        "depth",
    )
    assert [result[key] for key in keys] == [True, True, True, True, False, 3]
    assert result["counterexample"] is None


def test_depth_is_measured_and_can_be_overridden(user):
    result = wlkit.check(user("shallow_gin"))
    assert (result.depth, result.depth_from, result.matches_1wl) == (2, "its receptive field", True)
    assert not wlkit.check(user("shallow_gin"), layers=3).matches_1wl


def test_epsilon_0_has_a_colored_counterexample(user):
    counterexample = wlkit.check(user("gin_0")).counterexample
    assert counterexample.labels is not None
    assert "epsilon 0" in counterexample.likely_cause


@pytest.mark.parametrize(
    ("name", "level", "cause"), [("sage", "proportions", "a mean"), ("sage_max", "set", "a max")]
)
def test_mean_and_max_have_a_three_node_counterexample(cli, user, name, level, cause):
    result = cli("check", user(name), "--expect", "1-wl", "--json", status=1)
    counterexample = result["counterexample"]
    assert counterexample["graphs"] == [{"nodes": 3, "edges": 2}, {"nodes": 3, "edges": 3}]
    assert (result["matched_level"], counterexample["likely_cause"][: len(cause)]) == (level, cause)
    cli(*shlex.split(counterexample["command"])[1:], "--fail-on-collapse", status=1)


@pytest.mark.parametrize("name", ["sage", "gin_0"])
def test_the_generated_pytest_case_fails_until_the_model_is_fixed(user, name):
    def run_test(code):
        exec(code + "\ntest_separates_the_smallest_counterexample()", {})

    code = wlkit.check(user(name)).counterexample.pytest
    with pytest.raises(AssertionError, match="does not separate"):
        run_test(code)
    run_test(code.replace(user(name), user("gin")))


def test_a_mean_readout_is_reported_as_the_cause(user):
    assert "mean readout" in wlkit.check(user("mean_readout")).counterexample.likely_cause


@pytest.mark.parametrize(
    ("name", "key", "culprit"),
    [
        ("lstm", "permutation_invariant", "convs.0"),
        ("layer_norm", "batch_independent", "convs.0.nn.norms.0 (LayerNorm)"),
        ("cached", "batch_independent", "convs.0"),
        ("Dropping", "deterministic", "forward (Dropping): dropout, at user_models.py"),
    ],
)
def test_an_unsound_model_fails_and_its_faulty_submodule_is_named(cli, user, name, key, culprit):
    result = cli("check", user(name), "--json", status=1)
    assert (result[key], result["matches_1wl"]) == (False, None)
    assert result["culprit"].startswith(culprit)
    assert not result["beyond_1wl"]


@pytest.mark.parametrize("name", ["Walks", "OwnWalks", "OptionalWalks", "NamedWalks"])
def test_random_walk_encodings_go_beyond_1wl(user, name):
    result = wlkit.check(user(name))
    assert (result.passed, result.matched_level, result.beyond_1wl) == (True, "1-wl", True)


@pytest.mark.parametrize("seed", range(12))
def test_standard_message_passing_never_goes_beyond_1wl(user, seed):
    pyg_models = [f"torch_geometric.nn:{name}" for name in ("GIN", "GCN", "GraphSAGE", "GAT")]
    for model in (pyg_models[seed % 4], user(["gin", "Single", "pna"][seed % 3])):
        result = wlkit.check(model, seed=seed)
        assert (result.passed, result.beyond_1wl) == (True, False)


@pytest.mark.parametrize("name", ["Gps", "sequential", "OneGraph", "Bonds"])
def test_other_calling_conventions_pass(user, name):
    result = wlkit.check(user(name))
    assert (result.passed, result.beyond_1wl, result.method.precision) == (True, False, "float64")
    assert wlkit.compare("star-vs-path", models=user(name)).flagged == []


@pytest.mark.parametrize("name", ["Bonds", "Relations"])
def test_edge_features_reach_the_model(user, name):
    a, b = (nx.Graph([(0, 1, {"bond": order})]) for order in ("single", "double"))
    assert [
        name for _, name in wlkit.compare(a, b, [user(name), "gin"], edge_attr="bond").flagged
    ] == ["gin"]


def test_a_cast_to_float32_does_not_lower_the_precision(user):
    result = wlkit.check(user("DeepSingle"), expect="1-wl")
    assert (result.outcome, result.depth, result.method.precision) == ("passed", 6, "float64")


def test_a_random_model_gets_the_two_sample_test(user):
    verdicts = [
        wlkit.compare(pair, models={"m": user("Dropping")}).pairs[0].models["m"]
        for pair in ("c4-vs-k4", "control")
    ]
    assert [verdict.verdict for verdict in verdicts] == ["separated", "inconclusive"]
    assert verdicts[0].p_value < verdicts[0].method.false_positive_rate


def test_a_narrow_relu_network_with_no_submodules_matches(user):
    assert wlkit.check(user("FunctionalGin"), expect="1-wl").outcome == "passed"


@pytest.mark.parametrize("name", ["Functional", "DenseMean", "NoEdges"])
def test_a_miss_is_proved_without_node_states(user, name):
    result = wlkit.check(user(name), expect="1-wl")
    assert (result.outcome, result.counterexample.proved) == ("failed", True)


def test_the_depth_of_a_dense_model_is_measured(user):
    assert wlkit.check(user("DenseMean")).depth == 2


@pytest.mark.parametrize(
    ("name", "message"),
    [("Broken", "user_models.py, line"), ("gim", "Did you mean 'gin'")],
)
def test_a_model_error_exits_with_status_2(cli, user, name, message):
    assert message in cli("check", user(name), status=2).stderr


def test_nan_fails_a_check_and_gives_no_verdict(cli, user):
    result = cli("check", user("NotANumber"), "--json", status=1)
    assert (result["finite"], result["culprit"][:25]) == (False, "forward (NotANumber): mul")
    assert "NaN" in cli("compare", "c4-vs-k4", "--models", user("NotANumber"), status=2).stderr


def test_the_module_and_the_global_state_are_unchanged():
    def get_global_state():
        return (
            torch.get_rng_state().tolist(),
            np.random.get_state()[1].tolist(),
            random.getstate(),
            torch.get_default_dtype(),
        )

    module = user_models.gin(2)
    initial_state, weights = get_global_state(), deepcopy(module.state_dict())
    wlkit.check(module)
    wlkit.compare("c4-vs-k4", models=["gin", module])
    assert get_global_state() == initial_state
    assert module.training
    assert not any(submodule._forward_hooks for submodule in module.modules())
    torch.testing.assert_close(module.state_dict(), weights, rtol=0, atol=0)


def test_the_weights_option_selects_given_weights_or_the_architecture(cli, user, tmp_path):
    module = user_models.gin(5)
    module.head[2].weight.data.zero_()
    save_file(module.state_dict(), path := tmp_path / "dead.safetensors")
    (pair,) = cli("compare", "c4-vs-k4", "--models", user("gin"), "--weights", path, "--json")[
        "pairs"
    ]
    verdict = pair["models"][user("gin")]
    assert (verdict["cause"], verdict["proved"], verdict["method"]["judged"]) == (
        "weights",
        False,
        "weights",
    )
    assert wlkit.compare("c4-vs-k4", models=module).flagged
    assert not wlkit.compare("c4-vs-k4", models=module, weights="fresh").flagged
    assert "does not fit" in cli("check", user("sage"), "--weights", path, status=2).stderr
    torch.save(module.state_dict(), path)
    assert "pickle" in cli("check", user("gin"), "--weights", path, status=2).stderr


def test_given_weights_receive_pyg_features_unchanged():
    module = user_models.gin(2)
    module.convs[0].nn[0].weight.data[:, 1] = 0
    a, b = (Data(torch.tensor([[0.5, y]]), torch.empty(2, 0, dtype=torch.long)) for y in (1.5, 2.5))
    assert wlkit.compare(a, b, module).flagged


@pytest.mark.parametrize("seed", range(3))
def test_equal_scores_make_top_k_pooling_order_dependent(user, seed):
    with pytest.raises(AssertionError, match="order-dependent"):
        assert_invariant(user("top_k"), seed=seed)


def test_a_max_in_a_later_layer_falls_short_of_1wl(user):
    assert wlkit.check(user("sum_then_max")).matches_1wl is False


def test_hand_written_message_passing_has_a_depth_and_node_states(user):
    result = wlkit.check(user("ByHand"))
    assert (result.depth, result.matches_1wl) == (2, True)
    assert not wlkit.compare("xu-3a", models=user("ByHand")).flagged
    assert wlkit.compare("xu-3a", models=user("sage")).flagged
    with pytest.raises(wlkit.InputError, match="no node states"):
        wlkit.compare("xu-3a", models=user("Functional"))


def test_the_graph_level_output_is_preferred_to_node_states(user):
    assert wlkit.compare("c3-vs-2c3", models=user("BothLevels")).flagged


def test_integer_columns_are_passed_unchanged():
    def build_atom(*columns):
        return Data(torch.tensor([columns]), torch.empty(2, 0, dtype=torch.long))

    module = user_models.Columns()
    assert wlkit.compare(build_atom(5, 0), build_atom(5, 3), module).flagged
    assert not wlkit.compare(build_atom(5, 0), build_atom(6, 0), module).flagged
    with pytest.raises(wlkit.InputError, match="3 columns; the model takes 2"):
        wlkit.compare(build_atom(5, 0, 0), build_atom(6, 0, 0), module)


def test_edge_weights_stay_positive(user):
    a, b = (nx.Graph([(0, 1, {"w": 1}), (1, 2, {"w": w})]) for w in (2, 3))
    assert not wlkit.compare(a, b, user("Weighted"), edge_attr="w").flagged


@pytest.mark.filterwarnings("ignore:.*weight_norm")
def test_a_module_that_cannot_be_deep_copied_is_checked(user):
    assert wlkit.check(user("weight_normed")).matches_1wl


def test_weights_without_a_user_model_are_rejected(cli):
    assert "your own model" in cli("spectrum", "--weights", "a.safetensors", status=2).stderr


def test_given_weights_need_not_read_edge_features():
    edge_index = torch.tensor([[0, 1], [1, 0]])
    a, b = (Data(torch.eye(3)[[0, i]], edge_index, torch.eye(4)[[i, i]]) for i in (1, 2))
    assert not wlkit.compare(a, b, user_models.WholeData(3)).flagged
    with pytest.raises(wlkit.InputError, match="edge features have 4 columns; the model takes 1"):
        wlkit.compare(a, b, user_models.Lengths(3))


@pytest.mark.parametrize("order", [1, -1])
@pytest.mark.parametrize(
    "code",
    [
        "from sibling import AGGR\ndef build(in_channels): return sage(in_channels, AGGR)",
        "def build(in_channels): import sibling; return sage(in_channels, sibling.AGGR)",
        "from parts import inner\ndef build(in_channels): return sage(in_channels, inner.AGGR)",
    ],
)
def test_each_model_imports_its_own_sibling_modules(tmp_path, order, code):
    models = {}
    for aggr, directory in (("sum", tmp_path), ("mean", tmp_path / "new"))[::order]:
        (directory / "parts").mkdir(parents=True)
        for name in ("sibling.py", "parts/inner.py"):
            (directory / name).write_text(f"AGGR = {aggr!r}")
        (directory / "model.py").write_text(f"from tests.user_models import sage\n{code}")
        models[aggr] = f"{directory}/model.py:build"
    for _ in range(2):
        assert wlkit.compare("c4-vs-k4", models=models).flagged == [("c4-vs-k4", "mean")]


@pytest.mark.filterwarnings("ignore:.*torch.jit")
def test_torchscript_is_rejected():
    with pytest.raises(wlkit.InputError, match="TorchScript"):
        wlkit.check(torch.jit.trace(torch.nn.Identity(), torch.ones(1)))

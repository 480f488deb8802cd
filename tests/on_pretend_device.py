"""Every command on the pretend device. test_devices.py runs this in a process of its own."""

import pytest
import torch

import wlkit
from tests import pretend_device, user_models
from wlkit.models.builtin.registry import REGISTRY

DEVICE = "pretend"
VARYING_KEYS = ("settings", "distance", "noise", "ratio", "command", "commands", "pytest")
TRAINING_OPTIONS = {"folds": 2, "epochs": 2, "batch_size": 8, "device": DEVICE}


@pytest.fixture(autouse=True)
def require_device_operations():
    before = pretend_device.operations
    yield
    assert pretend_device.operations > before


class NamesItsDevice(user_models.Wrapped):
    def change(self, x):
        return x.to(DEVICE) + torch.ones(x.shape[1], device=DEVICE)


class CpuEncoding(user_models.Walks):
    def __init__(self, in_channels):
        super().__init__(in_channels)
        walks = self.transform
        self.transform = lambda data: walks(data.cpu())


def build_on_device(width=1):
    return user_models.gin(width).to(DEVICE)


def test_the_device_keeps_cudas_rules():
    x = torch.ones(3, device=DEVICE)
    with pytest.raises(RuntimeError, match="same device"):
        x + torch.ones(3)
    with pytest.raises((RuntimeError, TypeError)):
        x.numpy()


@pytest.mark.parametrize(
    "command",
    [
        "compare c4-vs-k4",
        f"compare xu-3a --models {','.join(REGISTRY)}",
        "compare shrikhande-vs-rook --models none --wl 3-fwl",
        "suite colored:3 --models gin,gat",
        "check gcn",
        "spectrum --models gcn,gat",
    ],
)
def test_a_command_gives_the_cpus_result(cli, command):
    def drop_varying_keys(value):
        if isinstance(value, dict):
            return {
                key: drop_varying_keys(item)
                for key, item in value.items()
                if key not in VARYING_KEYS
            }
        if isinstance(value, list):
            return [drop_varying_keys(item) for item in value]
        return round(value, 5) if isinstance(value, float) else value

    on_device = cli(*command.split(), "--device", DEVICE, "--json")
    assert drop_varying_keys(on_device) == drop_varying_keys(cli(*command.split(), "--json"))


def test_unordered_sums_do_not_make_a_deep_model_random():
    result = wlkit.check(user_models.gin(2, layers=12), device=DEVICE)
    assert (result.outcome, result.deterministic) == ("passed", True)


@pytest.mark.parametrize("model", [build_on_device, NamesItsDevice, CpuEncoding])
class TestOwnModels:
    def test_compare(self, model):
        model = model() if model is build_on_device else model
        (verdict,) = wlkit.compare("control", models=model, device=DEVICE).pairs[0].models.values()
        assert (verdict.verdict, verdict.proved) == ("collapsed", True)
        assert not wlkit.compare("c4-vs-k4", models=model, device=DEVICE).flagged

    def test_train(self, model, data):
        model = model(7) if model is build_on_device else model
        options = TRAINING_OPTIONS | {"epochs": 6, "batch_size": 32, "lr": 0.01}
        (score,) = wlkit.cross_validate(data / "tu/MUTAG.zip", model, **options).results
        assert score.auc.mean > 0.8  # chance is 0.5
        assert all(fold.curves["loss"][-1] < fold.curves["loss"][0] for fold in score.folds)

    def test_brec_protocol(self, model):
        model = model() if model is build_on_device else model
        result = wlkit.suite("control", {"m": model}, protocol="rpc", seeds=1, device=DEVICE)
        assert result.models["m"].distinguished == 0


def test_a_module_on_the_device_is_judged_on_the_cpu():
    module = build_on_device()
    assert not wlkit.compare("c4-vs-k4", models=module).flagged
    assert next(module.parameters()).device.type == DEVICE


def test_a_run_trained_on_the_device_opens_on_the_cpu(data, tmp_path):
    wlkit.cross_validate(data / "tu/MUTAG.zip", "gin,gat", out=tmp_path, **TRAINING_OPTIONS)
    graphs = wlkit.read_graphs(data / "tu/MUTAG.zip")
    assert len(wlkit.load_model(tmp_path / "gin").predict(graphs)) == 188

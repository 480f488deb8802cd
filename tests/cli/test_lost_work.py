"""Finished trainings survive a rerun, and damaged ones are repeated."""

import os
from pathlib import Path

import pytest
from torch_geometric.nn import GIN

import wlkit
from wlkit.analysis.suite import rpc

RPC_COMMAND = ["suite", "cfi:3,3,3", "--models", "gin", "--protocol", "rpc", "--seeds", 1]


class FakeTraining:
    """Replaces the training of one pair. It is interrupted once `call_count` reaches `limit`."""

    call_count = 0
    limit = None

    def __call__(self, *_):
        if self.call_count == self.limit:
            raise KeyboardInterrupt
        self.call_count += 1
        return 100.0, 0.0


@pytest.fixture
def training(monkeypatch):
    monkeypatch.setattr(rpc, "compute_pair_statistics", fake := FakeTraining())
    return fake


def list_cached_results():
    return sorted(Path(os.environ["WLKIT_CACHE"]).glob("rpc/*/*-*.json"))


def test_rpc_without_resume_keeps_finished_results(cli, training):
    expected = cli(*RPC_COMMAND, "--json")["models"]
    training.limit = 4
    cli(*RPC_COMMAND, status=130)
    assert len(list_cached_results()) == 3
    assert cli(*RPC_COMMAND, "--resume", "--json")["models"] == expected
    assert training.call_count == 4


def test_rpc_never_mixes_the_results_of_two_factories_of_one_name(training):
    def run_suite(width, **options):
        models = {"own": lambda in_channels: GIN(in_channels, width, 1)}
        wlkit.suite("cfi:3,3,3", models, protocol="rpc", seeds=1, **options)

    run_suite(4)
    training.limit = 4
    with pytest.raises(KeyboardInterrupt):
        run_suite(8)
    training.limit = None
    run_suite(8, resume=True)
    assert (training.call_count, len(list_cached_results())) == (6, 6)


@pytest.mark.parametrize("content", ["", "[]", '{"version": 2, "test": null}'])
def test_rpc_resume_retrains_a_damaged_pair(cli, training, content):
    expected = cli(*RPC_COMMAND, "--json")["models"]
    list_cached_results()[0].write_text(content)
    assert cli(*RPC_COMMAND, "--resume", "--json")["models"] == expected
    assert training.call_count == 4


def test_train_resume_retrains_only_a_damaged_fold(cli, tmp_path):
    command = ["train", "hubs", "--models", "wl-kernel", "--folds", 2, "--out", tmp_path, "--json"]
    expected = cli(*command)["results"]
    damaged, intact = sorted(tmp_path.glob("*/fold-*"))
    content, inode = damaged.read_bytes(), intact.stat().st_ino
    damaged.write_bytes(content[:-20])
    assert cli(*command, "--resume")["results"] == expected
    assert (damaged.read_bytes(), intact.stat().st_ino) == (content, inode)


@pytest.mark.parametrize("command", [RPC_COMMAND, ["hash", "MUTAG"], ["hash", "brec"]])
def test_an_unwritable_cache_names_its_variable(cli, tmp_path, monkeypatch, command):
    (tmp_path / "file").touch()
    monkeypatch.setenv("WLKIT_CACHE", str(tmp_path / "file" / "cache"))
    (line,) = cli(*command, status=2).stderr.splitlines()
    assert "Set WLKIT_CACHE" in line

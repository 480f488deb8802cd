"""Commands on a Dask cluster: a real scheduler and worker processes on the loopback interface."""

import os
import signal
import threading
import time

import pytest

import wlkit
from wlkit.runtime.cluster import run_tasks

distributed = pytest.importorskip("distributed")


def test_cluster_results_equal_local_results_after_a_worker_is_killed(cli, tmp_path):
    (grid := tmp_path / "grid.toml").write_text("hidden = [4, 8]\nlr = [0.01, 0.001]")
    commands = [
        ["hash", "small:7", "colored:5", "csl", "--wl", "2-fwl"],
        ["suite", "small:5", "cycles", "--wl", "1-wl,2-fwl", "--models", "gin,gat"],
        [
            "train",
            "hubs",
            "--folds",
            3,
            "--epochs",
            6,
            "--layers",
            2,
            "--grid",
            grid,
            "--device",
            "cpu",
        ],
    ]
    options = {
        "n_workers": 2,
        "threads_per_worker": 1,
        "host": "127.0.0.1",
        "dashboard_address": None,
    }
    with distributed.LocalCluster(**options) as cluster:
        killed = []

        def kill_busy_worker():
            deadline = time.monotonic() + 60
            while not killed and time.monotonic() < deadline:
                busy = [
                    w.name
                    for w in list(cluster.scheduler.workers.values())
                    if w.processing and w.has_what
                ]
                if busy:
                    killed.append(cluster.workers[busy[0]].pid)
                    os.kill(killed[0], signal.SIGKILL)
                time.sleep(0.005)

        for arguments in commands:
            expected = cli(*arguments, "--json")
            if arguments[0] == "train":
                threading.Thread(target=kill_busy_worker, daemon=True).start()
            assert cli(*arguments, "--json", "--cluster", cluster.scheduler_address) == expected
        assert killed
        assert expected["results"][0]["folds"][0]["chosen"].keys() == {"hidden", "lr"}
        with pytest.raises(wlkit.InputError, match="unknown model"):
            wlkit.suite("csl", "nothing", cluster=cluster.scheduler_address)


def test_workers_run_the_current_version_of_a_model_file(tmp_path, monkeypatch):
    (tmp_path / "model.py").write_text(
        "from aggregation import AGGR\nfrom torch_geometric.nn import GraphSAGE\n"
        "def build(in_channels): return GraphSAGE(in_channels, 8, 2, aggr=AGGR)"
    )
    options = {"n_workers": 1, "host": "127.0.0.1", "dashboard_address": None}
    with distributed.LocalCluster(**options) as cluster:
        monkeypatch.chdir(tmp_path)
        for aggr, flagged in (("sum", 0), ("mean", 1)):
            (tmp_path / "aggregation.py").write_text(f"AGGR = {aggr!r}")
            result = wlkit.suite("c4-vs-k4", "model.py:build", cluster=cluster.scheduler_address)
            assert result.models["model.py:build"].flagged == flagged


def test_a_worker_receives_the_shared_data_once(tmp_path):
    class SharedData:
        """Appends one character to a log file each time it is unpickled."""

        def __reduce__(self):
            return unpickle, ()

    def unpickle():
        with open(tmp_path / "unpickle.log", "a") as log_file:
            log_file.write("x")
        return SharedData()

    options = {"n_workers": 1, "host": "127.0.0.1", "dashboard_address": None}
    with distributed.LocalCluster(**options) as cluster:
        tasks = [(number,) for number in range(20)]
        outcomes = run_tasks(lambda _, n: -n, tasks, cluster.scheduler_address, (SharedData(),))
        assert list(outcomes) == [-number for number in range(20)]
    assert len((tmp_path / "unpickle.log").read_text()) <= 2  # the scheduler, and the worker

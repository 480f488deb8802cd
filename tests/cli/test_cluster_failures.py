"""A cluster without workers, a lost scheduler and a killed worker each give a one-line error."""

import os
import signal
import subprocess
import sys
import time

import pytest

from wlkit.errors import TooLargeError
from wlkit.runtime import cluster, workers

distributed = pytest.importorskip("distributed")

SCHEDULER_OPTIONS = {"n_workers": 0, "host": "127.0.0.1", "dashboard_address": None}


def test_a_cluster_without_workers_is_an_error(cli, monkeypatch):
    monkeypatch.setattr(cluster, "_WORKER_TIMEOUT_SECONDS", 0)
    with distributed.LocalCluster(**SCHEDULER_OPTIONS) as local_cluster:
        address = local_cluster.scheduler_address
        (line,) = cli("hash", "csl", "--cluster", address, status=2).stderr.splitlines()
    assert "no workers" in line
    assert f"dask worker {address}" in line


def test_a_lost_scheduler_is_an_error():
    with distributed.LocalCluster(**SCHEDULER_OPTIONS) as local_cluster:
        address = local_cluster.scheduler_address
        command = [sys.executable, "-m", "wlkit_cli", "hash", "csl", "--cluster", address]
        process = subprocess.Popen(command, stderr=subprocess.PIPE, text=True)
        while not local_cluster.scheduler.tasks and process.poll() is None:
            time.sleep(0.05)
    stderr = process.communicate(timeout=120)[1]
    (line,) = [line for line in stderr.splitlines() if not line.endswith(" s")]
    assert process.returncode == 2
    assert line == f"wlkit: error: lost the connection to the Dask scheduler at {address}"


def test_a_killed_local_worker_is_a_size_error(monkeypatch):
    monkeypatch.setattr(workers, "THREAD_COUNT", 2)
    outcomes = workers.run_in_workers(
        lambda: os.kill(os.getpid(), signal.SIGKILL), [(), ()], None, True, max_workers=2
    )
    with pytest.raises(TooLargeError, match="ran out of memory"):
        list(outcomes)

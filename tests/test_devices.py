import subprocess
import sys
from pathlib import Path

import torch

from wlkit.models.under_test import ModelUnderTest


def test_every_command_on_a_pretend_device():
    """A device cannot be unregistered, so these tests get their own process."""
    file = Path(__file__).with_name("on_pretend_device.py")
    command = [sys.executable, "-m", "pytest", "-q", "--tb=short", "-p", "no:cacheprovider", file]
    run = subprocess.run(command, capture_output=True, text=True)
    assert run.returncode == 0, run.stdout


def test_a_full_gpu_ends_with_advice(cli, user, monkeypatch):
    def raise_out_of_memory(*_):
        raise torch.OutOfMemoryError("CUDA out of memory")

    monkeypatch.setattr(ModelUnderTest, "prepare_inputs", raise_out_of_memory)
    for model in ("gin", user("gin")):
        assert "--device cpu" in cli("compare", "c4-vs-k4", "--models", model, status=2).stderr


FORKING = """
import multiprocessing, torch, wlkit

def run_job():
    graphs = wlkit.read_graphs("colored:4")
    trained = wlkit.cross_validate(graphs, "gat", classes=[0, 1] * 25, folds=2, epochs=1)
    return len(wlkit.compare("c4-vs-k4").flagged), trained.results[0].accuracy.mean

torch.set_num_threads(2)
torch.rand(1000, 1000).tanh()
expected = run_job()
with multiprocessing.get_context("fork").Pool(1) as pool:
    assert pool.apply_async(run_job).get(120) == expected
"""


def test_models_run_in_a_forked_worker():
    subprocess.run([sys.executable, "-c", FORKING], check=True)

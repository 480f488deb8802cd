"""The workarounds for other libraries."""

import os
import subprocess
import sys
from pathlib import Path

import networkx as nx
import numba
import pytest
import torch
from torch_geometric.data import Batch, Data

import wlkit
from wlkit.runtime.compat import numba_hooks
from wlkit.runtime.compat.pyg_import import REQUIREMENTS


def run_python(*arguments, **environment):
    command = [sys.executable, *arguments]
    return subprocess.run(command, env=os.environ | environment, capture_output=True, text=True)


@pytest.mark.parametrize("imports", ["wlkit, torch_geometric", "torch_geometric, wlkit"])
def test_importing_wlkit_is_enough_to_build_pyg_layers(imports):
    process = run_python("-c", f"import {imports}; torch_geometric.nn.GATConv(1, 2)")
    assert process.returncode == 0, process.stderr


def test_a_command_with_a_model_writes_only_progress_to_standard_error():
    process = run_python("-m", "wlkit_cli", "compare", "c4-vs-k4", "--models", "gin")
    assert process.returncode == 0
    assert [line for line in process.stderr.splitlines() if not line.endswith(" s")] == []


def test_a_version_clash_is_reported_in_one_line(tmp_path):
    (tmp_path / "torch_geometric").mkdir()
    (tmp_path / "torch_geometric/__init__.py").write_text("import torch; torch.jit.removed")
    process = run_python("-m", "wlkit_cli", "compare", "c4-vs-k4", PYTHONPATH=str(tmp_path))
    assert process.returncode == 2
    (line,) = (line for line in process.stderr.splitlines() if not line.endswith(" s"))
    assert f"cannot be imported with torch {torch.__version__}" in line
    assert line.endswith(f"pip install {REQUIREMENTS}")


def test_the_advised_versions_are_the_declared_ones():
    project = (Path(__file__).parents[2] / "pyproject.toml").read_text()
    assert all(requirement.replace("'", '"') in project for requirement in REQUIREMENTS.split())


def increment(number):
    return number + 1


def test_kernels_are_compiled_and_cached_without_numbas_private_hooks(tmp_path, monkeypatch):
    monkeypatch.setattr(numba.config, "CACHE_DIR", str(tmp_path))
    monkeypatch.setitem(sys.modules, "numba.core.caching", None)
    numba_hooks._define_tolerant_cache.cache_clear()
    first, second = (numba_hooks.compile_cached(increment) for _ in range(2))
    assert type(first._cache).__module__.startswith("numba.")
    assert (first(1), second(2), sum(second.stats.cache_hits.values())) == (2, 3, 1)
    numba_hooks.intercept_compilation(object(), print)
    assert not numba_hooks.is_cached_on_disk(object())


def test_a_batch_splits_as_pygs_own_does():
    graph_counts = []

    class Splitting(torch.nn.Module):
        def forward(self, data):
            graphs = data.to_data_list()
            assert all(type(graph) is Data for graph in graphs)
            rebuilt = Batch.from_data_list(graphs)
            for name in ("edge_index", "batch", "ptr"):
                assert torch.equal(rebuilt[name], data[name])
            assert rebuilt.x.shape == data.x.shape
            assert torch.equal(data[-1].edge_index, rebuilt[len(graphs) - 1].edge_index)
            graph_counts.append(len(graphs))
            return torch.stack([graph.x.sum(0) * graph.num_edges for graph in graphs])

    result = wlkit.compare(nx.path_graph(4), nx.cycle_graph(4), models={"m": Splitting()})
    assert result.pairs[0].models["m"].verdict == "separated"
    assert max(graph_counts) > 2

"""Kernels give the same answers as plain Python as they do compiled."""

import json
import os
import random
import subprocess
import sys
from itertools import pairwise
from pathlib import Path

import networkx as nx
import numba
import numpy as np
import pytest

import wlkit
from tests import reference
from wlkit.runtime import tiers
from wlkit.wl.color import engine
from wlkit.wl.registry import TESTS, parse_test

ROOT = Path(__file__).parents[2]


def build_random_graph(rng, graph_class):
    n = rng.randrange(8)
    graph = graph_class()
    graph.add_nodes_from((node, {"label": rng.choice("aab")}) for node in range(n))
    for _ in range(rng.randint(0, 2 * n)):
        graph.add_edge(rng.randrange(n), rng.randrange(n), label=rng.choice("xxy"))
    return reference.declare_labels(graph)


def iter_results():
    rng = random.Random(0)
    graphs = [
        build_random_graph(rng, graph_class)
        for graph_class in (nx.Graph, nx.MultiGraph, nx.MultiDiGraph) * 5
    ]
    graphs += [nx.random_regular_graph(3, 8, seed) for seed in range(4)]
    for graph in graphs:
        for test in [*TESTS, "2-fwl", "3-fwl"]:
            if parse_test(test).portable:
                yield wlkit.hash_graphs([graph], test)
            yield repr(wlkit.distinguish(graph, reference.permute_graph(graph, rng), test))
    for a, b in pairwise(graphs):
        yield [repr(wlkit.distinguish(a, b, test)) for test in [*TESTS, "2-fwl", "3-fwl"]]
    for long_graph in (nx.path_graph(70), nx.ladder_graph(40), nx.path_graph(60, nx.DiGraph)):
        yield wlkit.hash_graphs([long_graph]), wlkit.refine(long_graph).colors.tolist()
    yield str(wlkit.compare())


def run_in_new_process(cache, *arguments):
    environment = os.environ | {"NUMBA_CACHE_DIR": str(cache)}
    process = subprocess.run(
        [sys.executable, *arguments], env=environment, cwd=ROOT, capture_output=True, text=True
    )
    assert process.returncode == 0, process.stderr
    return process.stdout


def test_interpreted_and_compiled_kernels_agree(tmp_path):
    code = (
        "import json, math; from tests.wlkit.test_tiers import iter_results, tiers; "
        "tiers.MAX_INTERPRETED_STEPS = math.inf; "
        "print(json.dumps(list(iter_results())))"
    )
    assert json.loads(run_in_new_process(tmp_path, "-c", code)) == json.loads(
        json.dumps(list(iter_results()))
    )
    assert not list(tmp_path.rglob(f"{Path(engine.__file__).stem}.*"))


def test_the_first_compare_compiles_nothing(tmp_path):
    assert "19 flagged" in run_in_new_process(tmp_path, "-m", "wlkit_cli", "compare")
    assert not list(tmp_path.rglob("*.nbi"))


def sum_values(values):
    return values.sum()


@pytest.mark.parametrize("sizes", [[100], [60, 60]])
def test_enough_work_is_compiled_and_then_always_loaded(sizes, tmp_path, monkeypatch):
    monkeypatch.setattr(numba.config, "CACHE_DIR", str(tmp_path))
    monkeypatch.setattr(tiers, "MAX_INTERPRETED_STEPS", 100)
    first, later = (tiers.tiered()(sum_values) for _ in range(2))
    for size in sizes:
        assert not first.signatures
        assert first(np.ones(size)) == size
    assert first.signatures
    assert later(np.ones(1)) == 1
    assert sum(later.stats.cache_hits.values()) == 1

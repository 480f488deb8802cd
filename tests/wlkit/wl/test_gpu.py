"""Test k-FWL's torch backend against the CPU backend. The device `cpu:0` selects torch."""

import networkx as nx
import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

import wlkit
from graph_zoo.basic import slow_paths
from tests.reference import multigraphs, similar_pairs
from wlkit.graphs import as_graphs
from wlkit.wl.fwl import contraction, folklore

parametrize_devices = pytest.mark.parametrize(
    "device",
    [
        "cpu:0",
        pytest.param(
            "cuda",
            marks=pytest.mark.skipif(not torch.cuda.is_available(), reason="there is no GPU"),
        ),
    ],
)
parametrize_sizes = pytest.mark.parametrize(("k", "max_nodes"), [(2, 9), (3, 7), (4, 5), (5, 4)])


def assert_matches_cpu(graphs, k, device, max_rounds=None, paired=False):
    graphs = as_graphs(graphs)
    expected = folklore.run_fwl(graphs, k, max_rounds, "cpu", paired)
    with pytest.MonkeyPatch.context() as patch:
        patch.delattr(folklore, "CpuBackend")
        np.testing.assert_equal(folklore.run_fwl(graphs, k, max_rounds, device, paired), expected)


@parametrize_devices
@parametrize_sizes
@given(data=st.data(), max_rounds=st.sampled_from([0, 1, None, None]), step=st.integers(1, 4))
def test_digests_and_rounds_match_cpu(device, k, max_nodes, data, max_rounds, step):
    graphs = data.draw(
        st.lists(multigraphs(max_nodes, directed=data.draw(st.booleans())), min_size=1)
    )
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(contraction, "MAX_PRODUCTS", step * max_nodes**k)
        patch.setattr(contraction, "_BAND_COLUMNS", step)
        assert_matches_cpu(graphs, k, device, max_rounds)


@parametrize_devices
@parametrize_sizes
@given(data=st.data())
def test_paired_runs_match_cpu(device, k, max_nodes, data):
    assert_matches_cpu(data.draw(similar_pairs(max_nodes)), k, device, paired=True)


@parametrize_devices
@pytest.mark.parametrize("k", [2, 3])
@pytest.mark.parametrize("paired", [False, True])
def test_graphs_in_a_batch_stop_independently(device, k, paired, monkeypatch):
    monkeypatch.setattr(contraction, "MAX_PRODUCTS", 1)
    monkeypatch.setattr(contraction, "_BAND_COLUMNS", 5)
    paths = slow_paths(9)
    n = len(paths[0])
    graphs = [nx.complete_graph(n), nx.cycle_graph(n), *paths, nx.path_graph(n), nx.path_graph(n)]
    graphs += [nx.gnp_random_graph(n, 0.3, seed=0)] * 2 + [nx.cycle_graph(n)] * 2
    assert len(set(folklore.run_fwl(as_graphs(graphs), k, None, "cpu", paired)[1])) > 2
    assert_matches_cpu(graphs, k, device, paired=paired)


@parametrize_devices
@pytest.mark.parametrize(("test", "n"), [("2-fwl", 300), ("3-fwl", 40)])
def test_fingerprints_of_larger_graphs_match_cpu(device, test, n):
    graphs = [nx.gnp_random_graph(n, 6 / n, seed=0), nx.random_regular_graph(3, n, seed=0)]
    assert wlkit.hash_graphs(graphs, test, device=device) == wlkit.hash_graphs(graphs, test)


@parametrize_devices
def test_limb_products_are_exact_on_long_rows_of_extreme_values(device):
    """Odd limbs near either end of their range would be the first to round in too long a sum."""
    extreme_limbs = [-(2**21), 1 - 2**21, 2**21 - 1, -1]
    hashes = [
        (a + (b << 22) + (c << 44)) % 2**64
        for a in extreme_limbs
        for b in extreme_limbs
        for c in extreme_limbs
    ]
    rows = np.repeat(np.array(hashes, np.uint64)[:, None], 8191, axis=1)
    factor = torch.as_tensor(rows.view(np.int64), device=device)[None]
    sums = factor.new_zeros(1, len(rows), len(rows))
    contraction._build_matmul_sum([factor, factor])((slice(None), slice(None)), sums)
    np.testing.assert_array_equal(sums[0].cpu().numpy().view(np.uint64), rows @ rows.T)


def test_too_large_gpu_job_raises_before_allocating(monkeypatch):
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 1)
    monkeypatch.setattr(torch.cuda, "mem_get_info", lambda _: (7 * 10**9, 16 * 10**9))
    monkeypatch.setattr(torch.cuda, "memory_reserved", lambda _: 3 * 10**9)
    monkeypatch.setattr(torch.cuda, "memory_allocated", lambda _: 2 * 10**9)
    monkeypatch.delattr(folklore, "TupleColoring")
    with pytest.raises(wlkit.TooLargeError, match=r"on cuda needs [\d.]+ GB .* 8.0 GB is free"):
        wlkit.hash_graphs(nx.path_graph(500), "3-fwl", device="cuda")
    with pytest.raises(wlkit.TooLargeError, match="limit is k = 20"):
        wlkit.hash_graphs(nx.path_graph(2), "21-fwl", device="cuda")

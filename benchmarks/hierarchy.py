"""Benchmark the tests above 1-WL, long refinements, `separate` and `count`.

Each job yields rows in the format of `targets`.
"""

import numpy as np
from scipy.sparse import csr_array
from scipy.sparse.csgraph import connected_components

import wlkit
from benchmarks.measure import (
    DATA,
    WLKIT,
    format_duration,
    measure_process_seconds,
    measure_seconds,
)
from benchmarks.targets import (
    build_path_graph,
    format_limit_row,
    format_speedup_row,
    measure_pykwl_seconds,
)

PEER = "pykwl's 2-FWL"
TARGETS = {
    **dict.fromkeys(["swl-vs", "swl-sv", "pswl-vs", "pswl-sv", "gswl", "sswl"], 100),
    **dict.fromkeys(["lfwl", "slfwl", "resistance-wl", "gd-wl"], 30),
}


def benchmark_variants():
    graphs = wlkit.read_graphs(DATA / "brec")
    for test, target in TARGETS.items():
        wlkit_seconds = measure_seconds(
            lambda t=test: wlkit.suite(graphs, "none", wl=t, pairs="consecutive"), 11
        )
        yield format_speedup_row(
            f"`{test}` on the 400 BREC pairs", PEER, measure_pykwl_seconds(), wlkit_seconds, target
        )


def benchmark_distinguish():
    graphs = list(wlkit.read_graphs(DATA / "brec"))
    pairs = list(zip(graphs[::2], graphs[1::2], strict=True))
    wlkit_seconds = measure_seconds(
        lambda: [wlkit.distinguish(a, b, "2-fwl") for a, b in pairs], 11
    )
    yield format_speedup_row(
        "2-FWL on BREC, one `distinguish` a pair", PEER, measure_pykwl_seconds(), wlkit_seconds, 100
    )


def build_grid_graph(side):
    nodes = np.arange(side**2).reshape(side, side)
    edges = [np.stack([rows[:-1].ravel(), rows[1:].ravel()], axis=1) for rows in (nodes, nodes.T)]
    return wlkit.Graph.from_edges([side**2], np.concatenate(edges))


def benchmark_long_refinements():
    for name, graph in (("path", build_path_graph(10**6)), ("grid", build_grid_graph(1000))):
        indices = graph.sources.astype(np.int32), graph.indptr.astype(np.int32)
        matrix = csr_array((np.ones(len(graph.sources)), *indices))
        peer_seconds = measure_seconds(lambda m=matrix: connected_components(m), 11)
        wlkit_seconds = measure_seconds(lambda g=graph: wlkit.refine(g), 11)
        job = f"Stable colouring of a million-node {name}, against SciPy's `connected_components`"
        yield format_limit_row(
            job, format_duration(wlkit_seconds), wlkit_seconds / peer_seconds, 5, "×"
        )


def benchmark_searches():
    for arguments in (
        "separate 2-fwl 1-wl",
        "separate 3-fwl 2-fwl",
        "separate sswl gswl",
        "separate gd-wl resistance-wl --all-nodes 9",
        "count --wl 1-wl,swl-vs,sswl,2-fwl",
        "count --wl 1-wl,swl-vs,sswl,2-fwl --level link",
    ):
        elapsed = measure_process_seconds(f"{WLKIT} {arguments}", 1)
        yield format_limit_row(f"`wlkit {arguments}`", format_duration(elapsed), elapsed, 60, " s")


JOBS = (benchmark_variants, benchmark_distinguish, benchmark_long_refinements, benchmark_searches)

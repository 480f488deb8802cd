"""Time wlkit against peer libraries on the same work. Each job yields rows of the table."""

import json
import os
import subprocess
import sys
import tempfile
import tracemalloc
import warnings
import zipfile
from functools import cache
from pathlib import Path

import networkx as nx
import numpy as np

import wlkit
from benchmarks.measure import (
    DATA,
    GENG,
    WLKIT,
    UnmeasuredError,
    format_duration,
    measure_process,
    measure_process_seconds,
    measure_seconds,
)
from wlkit.io.download import BREC_FILES
from wlkit.wl.registry import parse_test

GPU_SIZES = ((2, 4000), (3, 192))

warnings.filterwarnings("ignore", "The hashes produced")


def format_speedup_row(job, peer_name, peer_seconds, wlkit_seconds, target=None):
    """Return a row with wlkit's speed-up over a peer, marked if it is below `target`."""
    ratio = peer_seconds / wlkit_seconds
    target_text = (
        "" if target is None else f"{target:.3g}×" + (" **missed**" if ratio < target else "")
    )
    return (
        job,
        f"{peer_name}, {format_duration(peer_seconds)}",
        format_duration(wlkit_seconds),
        f"{ratio:.3g}×" if ratio < 999 else f"{ratio:,.0f}×",
        target_text,
    )


def format_limit_row(job, measurement, value, max_value, unit):
    """Return a row with `value` in `unit`, marked if it exceeds `max_value`."""
    target_text = (
        ""
        if max_value is None
        else f"at most {max_value}{unit}" + (" **missed**" if value > max_value else "")
    )
    return job, "", measurement, f"{value:.3g}{unit}", target_text


def build_random_graph(node_count, edge_count):
    pairs = np.random.default_rng(0).integers(node_count, size=(edge_count, 2))
    return wlkit.Graph.from_edges([node_count], pairs[pairs[:, 0] != pairs[:, 1]])


def build_path_graph(node_count):
    return wlkit.Graph.from_edges(
        [node_count], np.stack([np.arange(node_count - 1), np.arange(1, node_count)], axis=1)
    )


def benchmark_fingerprints():
    graphs = wlkit.read_graphs(DATA / "tu/NCI1.zip")
    networkx_graphs = [graph.to_networkx() for graph in graphs]
    peer_seconds = measure_seconds(
        lambda: [
            nx.weisfeiler_lehman_graph_hash(g, node_attr="label", iterations=5)
            for g in networkx_graphs
        ],
        3,
    )
    yield format_speedup_row(
        "Fingerprints of NCI1, 5 rounds",
        "NetworkX",
        peer_seconds,
        measure_seconds(lambda: wlkit.hash_graphs(graphs, rounds=5), 21),
        100,
    )


def benchmark_large_graph():
    networkx_graph = nx.gnm_random_graph(200_000, 1_000_000, seed=0)
    graph = wlkit.as_graph(networkx_graph)
    # Without labels, NetworkX would start from the degrees, which is one round ahead.
    nx.set_node_attributes(networkx_graph, 0, "label")
    peer_seconds = measure_seconds(
        lambda: nx.weisfeiler_lehman_graph_hash(networkx_graph, node_attr="label", iterations=3), 3
    )
    for name, job in (("Fingerprint", wlkit.hash_graphs), ("Colours", wlkit.refine)):
        wlkit_seconds = measure_seconds(lambda job=job: job(graph, rounds=3), 21)
        yield format_speedup_row(
            f"{name} after 3 rounds, 200,000 nodes, a million edges",
            "NetworkX",
            peer_seconds,
            wlkit_seconds,
            100,
        )


def benchmark_paths():
    small_seconds, large_seconds = (
        measure_seconds(lambda g=g: wlkit.refine(g), 11)
        for g in (build_path_graph(100_000), build_path_graph(1_000_000))
    )
    yield format_limit_row(
        "Stable colouring of a million-node path, against a tenth of it",
        format_duration(large_seconds),
        large_seconds / small_seconds,
        15,
        "×",
    )


def benchmark_memory():
    wlkit.refine(build_random_graph(10, 10))
    graph = build_random_graph(2_000_000, 10_000_000)
    tracemalloc.start()
    wlkit.refine(graph)
    peak = tracemalloc.get_traced_memory()[1] + graph.indptr.nbytes + graph.sources.nbytes
    tracemalloc.stop()
    elapsed = format_duration(measure_seconds(lambda: wlkit.refine(graph), 3))
    yield format_limit_row(
        "Stable colouring at ten million edges: graph and peak",
        elapsed,
        peak / 1e7,
        100,
        " bytes an edge",
    )


def benchmark_stream():
    if not GENG:
        raise UnmeasuredError("nauty is not installed")
    script = (
        "import sys, networkx as nx; "
        "[print(nx.weisfeiler_lehman_graph_hash(nx.from_graph6_bytes(x.strip()), "
        "iterations=5)) for x in sys.stdin.buffer]"
    )
    peer_seconds = measure_process(f"{GENG} -q 9 | {sys.executable} -W ignore -c '{script}'")[0]
    yield format_speedup_row(
        "`geng 9 \\| wlkit hash -`, whole process",
        "NetworkX",
        peer_seconds,
        measure_process_seconds(f"{GENG} -q 9 | {WLKIT} hash -"),
        30,
    )
    peaks = [measure_process(f"{GENG} -q {n} | {WLKIT} hash -") for n in (9, 10)]
    yield format_limit_row(
        "Its peak memory on `geng 10`, 44 times the graphs",
        f"{format_duration(peaks[1][0])}, {peaks[1][1]:.0f} MB",
        peaks[1][1] / peaks[0][1],
        1.2,
        "×",
    )


def run_peer(script, *arguments, stdin=None):
    """Run `script` in the peers' interpreter, and return its output."""
    if "PEER_PYTHON" not in os.environ:
        raise UnmeasuredError(
            "set PEER_PYTHON to a Python 3.10 that has pykwl, grakel and networkx"
        )
    command = [os.environ["PEER_PYTHON"], Path(__file__).with_name(script), *arguments]
    return subprocess.check_output(command, input=stdin, text=True)


@cache
def measure_pykwl_seconds():
    """Return the seconds that pykwl's 2-FWL takes on BREC, of whose pairs it must separate 270."""
    output = run_peer("pykwl_peer.py", *(DATA / f"brec/{name}.g6" for name in BREC_FILES))
    assert int(output.split()[1]) == 270, output
    return float(output.split()[0])


def benchmark_folklore():
    graphs = wlkit.read_graphs(DATA / "brec")
    for k, repeats, target in ((2, 11, 100), (3, 3, 2)):
        wlkit_seconds = measure_seconds(
            lambda k=k: wlkit.suite(graphs, "none", wl=f"{k}-fwl", pairs="consecutive"), repeats
        )
        yield format_speedup_row(
            f"{k}-FWL on the 400 BREC pairs",
            "pykwl's 2-FWL",
            measure_pykwl_seconds(),
            wlkit_seconds,
            target,
        )
    direct_seconds = measure_seconds(
        lambda: parse_test("3-fwl").separate_pairs(wlkit.Items(graphs)), 3
    )
    yield format_speedup_row(
        "The same without 2-FWL first", "pykwl's 2-FWL", measure_pykwl_seconds(), direct_seconds
    )


def benchmark_kernel():
    graphs = wlkit.read_graphs(DATA / "tu/NCI1.zip")
    graph_documents = [
        {"neighbors": [list(g[v]) for v in g], "labels": [g.nodes[v]["label"] for v in g]}
        for g in (graph.to_networkx() for graph in graphs)
    ]
    kernels = [{"kind": "subtree", "normalize": False}]
    request = {"graphs": graph_documents, "rounds": 5, "repeats": 3, "kernels": kernels}
    (grakel,) = json.loads(run_peer("grakel_peer.py", stdin=json.dumps(request)))["kernels"]
    results, peer_seconds = {"peer": grakel["matrix"]}, grakel["seconds"]
    wlkit_seconds = measure_seconds(
        lambda: results.update(wlkit=wlkit.WLKernel(5).fit_transform(graphs)), 11
    )
    assert np.array_equal(results["peer"], results["wlkit"])
    yield format_speedup_row(
        "WL kernel matrix of NCI1, 5 rounds", "GraKeL", peer_seconds, wlkit_seconds, 30
    )


def benchmark_tu_reader():
    from torch_geometric.datasets import TUDataset

    with tempfile.TemporaryDirectory() as root, zipfile.ZipFile(DATA / "tu/NCI1.zip") as archive:
        (raw := Path(root, "NCI1/raw")).mkdir(parents=True)
        for name in archive.namelist():
            (raw / Path(name).name).write_bytes(archive.read(name))
        peer_seconds = measure_seconds(lambda: TUDataset(root, "NCI1", force_reload=True), 3)
        yield format_speedup_row(
            "Reading NCI1 from text",
            "PyG's TUDataset",
            peer_seconds,
            measure_seconds(lambda: wlkit.read_graphs(raw)),
            3,
        )


def benchmark_suite():
    lines = (DATA / "graph6/graph8c.g6").read_bytes().splitlines(keepends=True)
    elapsed, peak = measure_process(f"{WLKIT} suite {DATA}/graph6/graph8c.g6")
    yield format_limit_row(
        "`wlkit suite` on graph8c, five models", format_duration(elapsed), peak / 1000, 2, " GB"
    )
    with tempfile.NamedTemporaryFile(suffix=".g6") as tenth:
        Path(tenth.name).write_bytes(b"".join(lines[::10]))
        small_seconds, large_seconds = (
            measure_seconds(lambda f=f: wlkit.suite(f), 1)
            for f in (tenth.name, DATA / "graph6/graph8c.g6")
        )
    yield format_limit_row(
        "The same in Python, against a tenth of the graphs",
        format_duration(large_seconds),
        large_seconds / small_seconds,
        12,
        "×",
    )


def benchmark_startup():
    peer_seconds = measure_process_seconds(f"{sys.executable} -c 'import torch_geometric'")
    for arguments, target in (("--help", 20), ("compare --models none", 3)):
        yield format_speedup_row(
            f"`wlkit {arguments}`",
            "importing PyG",
            peer_seconds,
            measure_process_seconds(f"{WLKIT} {arguments}"),
            target,
        )


def _benchmark_training(device, target, dataset_target=None):
    """Yield the speed-up on each data set, and their geometric mean, whose target is `target`."""
    from benchmarks.training import time_all_datasets

    seconds_by_dataset, mean_seconds = time_all_datasets(device)
    for name, pair in seconds_by_dataset.items():
        yield format_speedup_row(
            f"Ten-fold GIN on {name}, {device}", "stock PyG loop", *pair, dataset_target
        )
    yield format_speedup_row(
        f"Ten-fold GIN, geometric mean, {device}", "stock PyG loop", *mean_seconds, target
    )


def benchmark_train():
    yield from _benchmark_training("cpu", 5, 4)


def benchmark_gpu():
    import torch

    if not torch.cuda.is_available():
        raise UnmeasuredError("there is no GPU; the targets are 20× for k-FWL and 40× for training")
    for k, node_count in GPU_SIZES:
        graph = build_random_graph(node_count, 5 * node_count)
        assert wlkit.hash_graphs(graph, f"{k}-fwl", 2, device="cuda") == wlkit.hash_graphs(
            graph, f"{k}-fwl", 2
        )
        timings = (
            measure_seconds(
                lambda d=d, g=graph, k=k: wlkit.hash_graphs(g, f"{k}-fwl", 2, device=d), 3
            )
            for d in ("cpu", "cuda")
        )
        yield format_speedup_row(
            f"{k}-FWL on {node_count:,} nodes, 2 rounds, cuda", "wlkit on the CPU", *timings, 20
        )
    yield from _benchmark_training("cuda", 40)


JOBS = (
    benchmark_fingerprints,
    benchmark_large_graph,
    benchmark_paths,
    benchmark_memory,
    benchmark_stream,
    benchmark_folklore,
    benchmark_kernel,
    benchmark_tu_reader,
    benchmark_suite,
    benchmark_startup,
    benchmark_train,
    benchmark_gpu,
)
COLUMNS = ("Job", "Peer", "wlkit", "Result", "Target")

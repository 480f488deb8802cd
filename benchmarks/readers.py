"""Benchmark reading and writing files against other libraries, and the first-run latency."""

import json
import shlex
import statistics
import sys
import tempfile
from pathlib import Path

import networkx as nx
import numpy as np

import wlkit
from benchmarks.measure import (
    WLKIT,
    format_duration,
    measure_process,
    measure_process_seconds,
    measure_seconds,
)
from benchmarks.targets import format_limit_row, format_speedup_row

EDGE_COUNT = 1_000_000
MARKUP_EDGE_COUNT = 200_000
MARKUP_FORMATS = {
    "GraphML": ("graphml", nx.write_graphml, "nx.read_graphml(path)"),
    "GML": ("gml", nx.write_gml, "nx.read_gml(path)"),
    "JSON": (
        "json",
        lambda graph, path: path.write_text(json.dumps(nx.node_link_data(graph, edges="edges"))),
        "nx.node_link_graph(json.loads(open(path).read()), edges='edges')",
    ),
}


def benchmark_edge_lists():
    import igraph

    pairs = np.random.default_rng(0).integers(EDGE_COUNT // 5, size=(EDGE_COUNT, 2)).tolist()
    with tempfile.TemporaryDirectory() as directory:
        edge_list = Path(directory, "a.txt")
        edge_list.write_text("".join(f"{u} {v}\n" for u, v in pairs))
        table = Path(directory, "a.csv")
        table.write_text(
            "source,target,kind\n" + "".join(f"{u},{v},k{(u + v) % 7}\n" for u, v in pairs)
        )
        peer_seconds = measure_seconds(
            lambda: igraph.Graph.Read_Ncol(str(edge_list), directed=False), 3
        )
        for job, read in (
            ("a million-edge list", lambda: wlkit.read_graphs(edge_list)),
            ("the same as a labelled CSV", lambda: wlkit.read_graphs(table, edge_attr="kind")),
        ):
            yield format_speedup_row(
                f"Reading {job}", "igraph's `Read_Ncol`", peer_seconds, measure_seconds(read), 3
            )


def benchmark_markup():
    graph = nx.gnm_random_graph(MARKUP_EDGE_COUNT // 5, MARKUP_EDGE_COUNT, seed=0)
    nx.set_node_attributes(graph, {v: f"k{v % 7}" for v in graph}, "kind")
    nx.set_edge_attributes(graph, {(u, v): (u + v) % 5 for u, v in graph.edges}, "bond")
    wlkit_call = "wlkit.read_graphs(path, node_attr='kind', edge_attr='bond')"
    for name, (suffix, write, peer_call) in MARKUP_FORMATS.items():
        with tempfile.TemporaryDirectory() as directory:
            write(graph, path := Path(directory, f"a.{suffix}"))
            write(
                graph.edge_subgraph(list(graph.edges)[:9]),
                small_path := Path(directory, f"b.{suffix}"),
            )
            (peer_seconds, peer_memory), (seconds, memory) = (
                _measure_read(x, small_path, path) for x in (peer_call, wlkit_call)
            )
        yield format_speedup_row(
            f"Reading {name}, {MARKUP_EDGE_COUNT:,} edges", "NetworkX", peer_seconds, seconds, 2
        )
        job = f"Memory for that, against NetworkX's {peer_memory:.0f} MB"
        yield format_limit_row(job, f"{memory:.0f} MB", memory / peer_memory, 1, "×")


def _measure_read(call, small_path, path):
    """Return the median seconds of `call` on `path`, and its megabytes beyond `small_path`'s.

    Each measurement runs in a new process.
    """
    with tempfile.NamedTemporaryFile("r") as log:

        def measure_file(file):
            script = (
                "import json, time, networkx as nx, wlkit\n"
                f"for path in {[str(small_path), str(file)]}:\n"
                f"    start = time.perf_counter(); graph = {call}\n"
                f"open({log.name!r}, 'w').write(str(time.perf_counter() - start))"
            )
            megabytes = measure_process(shlex.join([sys.executable, "-c", script]))[1]
            return float(Path(log.name).read_text()), megabytes

        elapsed, megabytes = sorted(measure_file(path) for _ in range(3))[1]
        return elapsed, megabytes - measure_file(small_path)[1]


def benchmark_writing():
    nx_graphs = [nx.gnp_random_graph(10, 0.4, seed=seed) for seed in range(1000)] * 100
    graphs = wlkit.as_graphs(nx_graphs[:1000])[np.tile(np.arange(1000), 100)]
    with tempfile.TemporaryDirectory() as directory:
        for name, encode in (("graph6", nx.to_graph6_bytes), ("sparse6", nx.to_sparse6_bytes)):
            path = Path(directory, f"a.{name}")
            peer_seconds = measure_seconds(
                lambda e=encode, p=path: p.write_bytes(b"".join(map(e, nx_graphs))), 1, False
            )
            seconds = measure_seconds(lambda p=path: wlkit.write_graphs(graphs, p))
            yield format_speedup_row(
                f"Writing 100,000 graphs as {name}", "NetworkX", peer_seconds, seconds, 10
            )


def benchmark_first_run():
    compile_all = "from wlkit.runtime import tiers; tiers.MAX_INTERPRETED_STEPS = 0; import wlkit"
    measure_process(f"{sys.executable} -c '{compile_all}; wlkit.compare()'")
    for arguments in ("compare c4-vs-k4", "compare"):
        cached = measure_process_seconds(f"{WLKIT} {arguments}", 3)
        first = statistics.median(
            _measure_with_empty_cache(f"{WLKIT} {arguments}") for _ in range(3)
        )
        job = f"The first `wlkit {arguments}`, against one with every kernel compiled"
        yield format_limit_row(
            job,
            f"{format_duration(first)}, then {format_duration(cached)}",
            first / cached,
            1.5,
            "×",
        )


def _measure_with_empty_cache(command):
    """Return the seconds that `command` takes with an empty Numba cache."""
    with tempfile.TemporaryDirectory() as directory:
        return measure_process(command, NUMBA_CACHE_DIR=directory)[0]


JOBS = (benchmark_edge_lists, benchmark_markup, benchmark_writing, benchmark_first_run)

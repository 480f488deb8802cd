"""Time the graph layout against NetworkX's, and an audit with its page against one without."""

import networkx as nx

import wlkit
from benchmarks.measure import DATA, measure_seconds
from benchmarks.targets import format_speedup_row
from wlkit.report.labels import DrawingLabels
from wlkit.report.scene import build_scenes


def benchmark_layout():
    graphs = [nx.connected_watts_strogatz_graph(60, 4, 0.2, seed=seed) for seed in (1, 2)]
    pair = wlkit.as_graphs(graphs)
    peer_seconds = measure_seconds(lambda: list(map(nx.kamada_kawai_layout, graphs)))
    wlkit_seconds = measure_seconds(lambda: build_scenes(pair, None, DrawingLabels.from_pair(pair)))
    job = "Two graphs of 60 nodes laid out, with their edges and captions"
    yield format_speedup_row(
        job, "NetworkX's Kamada-Kawai, nodes only", peer_seconds, wlkit_seconds
    )


def benchmark_audit_page():
    def run_audit():
        return wlkit.audit(DATA / "tu/NCI1.zip")

    wlkit_seconds = measure_seconds(lambda: run_audit().to_html(), 3)
    yield format_speedup_row(
        "`audit` of NCI1 with its page",
        "the audit alone",
        measure_seconds(run_audit, 3),
        wlkit_seconds,
    )


JOBS = (benchmark_layout, benchmark_audit_page)

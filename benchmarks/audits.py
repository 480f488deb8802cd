"""Benchmark audits and the isomorphism test, against a peer library or at two input sizes."""

import tempfile
from pathlib import Path

import numpy as np

import wlkit
from benchmarks.measure import DATA, WLKIT, format_duration, measure_process, measure_seconds
from benchmarks.targets import format_limit_row, format_speedup_row
from wlkit.graphs import Items
from wlkit.wl.color.one_wl import ONE_WL
from wlkit.wl.isomorphism_classes import find_isomorphism_classes


def benchmark_molecule_audit():
    """Time the audit of the HIV table against PyG's parsing of the same molecules."""
    import pandas as pd
    from torch_geometric.utils import from_smiles

    path = DATA / "molecules/hiv.csv.gz"
    wlkit.audit(DATA / "molecules/bbbp.csv")
    peer_seconds = measure_seconds(
        lambda: list(map(from_smiles, pd.read_csv(path).smiles)), 1, warm_up=False
    )
    wlkit_seconds = measure_seconds(lambda: wlkit.audit(path), 1, warm_up=False)
    yield format_speedup_row(
        "`audit` of hiv.csv.gz, from the file",
        "PyG's `from_smiles`",
        peer_seconds,
        wlkit_seconds,
        2,
    )


def _measure_node_audit(directory, edge_count):
    """Return the seconds and peak megabytes of a node audit of a random graph.

    Degrees follow a power law, so that there are hubs, leaves and conflicts.
    """
    rng = np.random.default_rng(0)
    node_count = edge_count // 5
    edge_index = (node_count * rng.random((2, edge_count)) ** 3).astype(np.int32)
    path = Path(directory) / f"{edge_count}.npz"
    np.savez(path, edge_index=edge_index, y=rng.integers(5, size=node_count))
    return measure_process(f"{WLKIT} audit {path} --level node --undirected 2> /dev/null")


def benchmark_node_audit():
    """Check how the time and memory of a node audit grow with ten times the edges."""
    with tempfile.TemporaryDirectory() as directory:
        _measure_node_audit(directory, 1000)
        small, large = (_measure_node_audit(directory, edge_count) for edge_count in (10**6, 10**7))
    title = "`audit --level node`, ten million edges against one million"
    measurement = f"{format_duration(large[0])} against {format_duration(small[0])}"
    yield format_limit_row(f"{title}: time", measurement, large[0] / small[0], 20, "×")
    measurement = f"{large[1]:,.0f} MB against {small[1]:,.0f} MB"
    yield format_limit_row(f"{title}: memory", measurement, large[1] / small[1], 10, "×")


def benchmark_isomorphism_classes():
    """Time the isomorphism classes of IMDB-MULTI against igraph's canonical forms."""
    import igraph

    graphs = wlkit.read_graphs(DATA / "tu/IMDB-MULTI.zip")
    igraph_graphs = [
        igraph.Graph(g.num_nodes, g.arcs[g.sources < g.targets].tolist()) for g in graphs
    ]

    def count_with_igraph():
        forms = (g.permute_vertices(g.canonical_permutation()) for g in igraph_graphs)
        return len({(g.vcount(), frozenset(g.get_edgelist())) for g in forms})

    def count_with_wlkit():
        keys = ONE_WL.compute_keys(Items(graphs), None)
        return len(np.unique(find_isomorphism_classes(Items(graphs), keys).representatives))

    assert count_with_igraph() == count_with_wlkit()
    title = "The isomorphism classes of IMDB-MULTI"
    yield format_speedup_row(
        title,
        "igraph's canonical forms",
        measure_seconds(count_with_igraph),
        measure_seconds(count_with_wlkit),
    )


JOBS = (benchmark_molecule_audit, benchmark_node_audit, benchmark_isomorphism_classes)

"""Time each command and function end to end, at two input sizes that differ tenfold."""

import json
import sys
import tempfile
from pathlib import Path

import networkx as nx
import numpy as np
import scipy.io
import scipy.sparse

import wlkit
import wlkit.io
from benchmarks.judging import MODELS
from benchmarks.measure import DATA, WLKIT, format_duration, measure_process
from benchmarks.targets import build_path_graph, build_random_graph
from wlkit.graphs import ReadOptions

COLUMNS = ("Job", "Input", "At a tenth", "At full size", "Time grows")


def build_sparse_graph(edge_count):
    return build_random_graph(edge_count // 5, edge_count)


def build_grid(node_count):
    index = np.arange(int(node_count**0.5) ** 2).reshape(int(node_count**0.5), -1)
    ends = [np.stack([side[:-1].ravel(), side[1:].ravel()], axis=1) for side in (index, index.T)]
    return wlkit.Graph.from_edges([index.size], np.concatenate(ends))


def build_star(node_count):
    return wlkit.Graph.from_edges(
        [node_count], np.stack([np.zeros(node_count - 1, int), np.arange(1, node_count)], axis=1)
    )


def build_dense_graph(edge_count):
    n = int((4 * edge_count) ** 0.5)
    return wlkit.Graph.from_edges(
        [n], np.argwhere(np.triu(np.random.default_rng(0).random((n, n)) < 0.5, 1))
    )


def write_tiny_graphs(graph_count, file):
    """Write random nine-node graphs in graph6: a size byte, six edge bytes and a newline each."""
    body = np.random.default_rng(0).integers(63, 127, (graph_count, 6), np.uint8)
    file.write_bytes(
        np.c_[
            np.full(graph_count, 63 + 9, np.uint8), body, np.full(graph_count, 10, np.uint8)
        ].tobytes()
    )


def list_edges(graph):
    return graph.arcs[graph.sources < graph.targets].tolist()


def build_text_writer(header, line_format):
    """Return a writer of edge lists. `line_format` receives both endpoints and an edge label."""

    def write(size, file):
        edges = list_edges(graph := build_sparse_graph(size))
        lines = (line_format.format(u + 1, v + 1, min(u, v) * 31 + max(u, v)) for u, v in edges)
        file.write_text(header.format(graph.num_nodes, len(edges)) + "\n".join(lines))

    return write


def build_wlkit_writer(build_graph):
    return lambda size, file: wlkit.write_graphs(build_graph(size), file)


def build_networkx_writer(write):
    return lambda size, file: write(nx.Graph(list_edges(build_sparse_graph(size))), file)


def build_scipy_writer(write):
    def save(size, file):
        graph = build_sparse_graph(size)
        write(
            file,
            scipy.sparse.coo_array(
                (np.ones(len(graph.sources)), graph.arcs.T.astype(int)), (graph.num_nodes,) * 2
            ),
        )

    return save


def build_tu_writer(name):
    """Return a writer of a TU directory with `size` graphs sampled from the data set `name`."""

    def write(size, directory):
        source = wlkit.io.read_source(DATA / f"tu/{name}.zip", ReadOptions())
        graph_indices = np.random.default_rng(0).permutation(len(source.graphs))[:size]
        graphs = source.graphs[graph_indices]
        tables = {
            "A": graphs.arcs + 1,
            "graph_indicator": np.repeat(np.arange(size), graphs.sizes) + 1,
            "graph_labels": source.graph_columns[source.target][graph_indices],
        }
        directory.mkdir()
        for table_name, table in (
            tables | ({"node_labels": graphs.node_labels.codes} if graphs.node_labels else {})
        ).items():
            np.savetxt(directory / f"X_{table_name}.txt", table, "%d", ", ")

    return write


def format_python_command(call):
    """Return a command template that reads its input as `g`, and then evaluates `call`."""
    return f"{sys.executable} -c \"import wlkit; g = wlkit.read_graphs('{{0}}'); {call}\""


HASH, SELF_COMPARE = "wlkit hash {0}", "wlkit compare {0} {0} --models none"
write_sparse_graph = build_wlkit_writer(build_sparse_graph)
# (command template, input description, full size, function that writes an input of a given size)
CASES = [
    (HASH, "tiny graphs, .g6", 1_000_000, write_tiny_graphs),
    (HASH + " --wl 2-fwl", "tiny graphs, .g6", 1_000_000, write_tiny_graphs),
    (HASH + " --wl marked-wl", "tiny graphs, .g6", 1_000_000, write_tiny_graphs),
    (HASH + " --wl distance-wl", "tiny graphs, .g6", 1_000_000, write_tiny_graphs),
    (HASH, "dense edges, .g6", 5_000_000, build_wlkit_writer(build_dense_graph)),
    (HASH, "sparse edges, .s6", 5_000_000, write_sparse_graph),
    (HASH + " --wl triangle-wl", "sparse edges, .s6", 5_000_000, write_sparse_graph),
    (SELF_COMPARE, "star nodes, .s6", 1_000_000, build_wlkit_writer(build_star)),
    (SELF_COMPARE, "path nodes, .s6", 1_000_000, build_wlkit_writer(build_path_graph)),
    (SELF_COMPARE, "grid nodes, .s6", 1_000_000, build_wlkit_writer(build_grid)),
    (HASH, "edges, .txt", 1_000_000, build_text_writer("", "{} {}")),
    (SELF_COMPARE + " --directed", "arcs, .txt", 1_000_000, build_text_writer("", "{} {}")),
    (
        HASH + " --edge-attr w",
        "edges, each with its own label, .csv",
        1_000_000,
        build_text_writer("source,target,w\n", "{},{},{}"),
    ),
    (HASH, "edges, .dimacs", 1_000_000, build_text_writer("p edge {} {}\n", "e {} {}")),
    (HASH, "edges, .mtx", 1_000_000, build_scipy_writer(scipy.io.mmwrite)),
    (HASH, "edges, .npz", 1_000_000, build_scipy_writer(scipy.sparse.save_npz)),
    (
        HASH,
        "edges, .npy",
        1_000_000,
        lambda size, file: np.save(file, list_edges(build_sparse_graph(size))),
    ),
    (
        HASH,
        "edges, .json",
        1_000_000,
        build_networkx_writer(
            lambda g, file: file.write_text(json.dumps(nx.node_link_data(g, edges="edges")))
        ),
    ),
    (HASH, "edges, .graphml", 1_000_000, build_networkx_writer(nx.write_graphml)),
    (HASH, "edges, .gml", 200_000, build_networkx_writer(nx.write_gml)),
    ("wlkit compare {0} {0} --html {0}.html", "sparse edges, .s6", 100_000, write_sparse_graph),
    ("wlkit suite {0} --models gin", "tiny graphs, .g6", 100_000, write_tiny_graphs),
    (f"wlkit suite {{0}} --models {MODELS}:gin", "tiny graphs, .g6", 100_000, write_tiny_graphs),
    (
        f"wlkit compare {{0}} {{0}} --models {MODELS}:gin",
        "sparse edges, .s6",
        100_000,
        write_sparse_graph,
    ),
    (f"wlkit check {MODELS}:gin --graphs {{0}}", "graphs of DD", 1170, build_tu_writer("DD")),
    (HASH + " --wl sswl", "tiny graphs, .g6", 1_000_000, write_tiny_graphs),
    ("wlkit audit {0}", "graphs of DD", 1170, build_tu_writer("DD")),
    ("wlkit audit {0}", "graphs of REDDIT-BINARY", 2000, build_tu_writer("REDDIT-BINARY")),
    ("wlkit train {0} --epochs 1 --folds 2", "graphs of DD", 1170, build_tu_writer("DD")),
    (
        "wlkit train {0} --epochs 1 --folds 2",
        "graphs of REDDIT-BINARY",
        2000,
        build_tu_writer("REDDIT-BINARY"),
    ),
    ("wlkit spectrum {0}", "sparse edges, .s6 (its work is cubic)", 10_000, write_sparse_graph),
    (format_python_command("wlkit.refine(g)"), "sparse edges, .s6", 5_000_000, write_sparse_graph),
    (
        format_python_command("wlkit.distinguish(g, g[0], '2-fwl')"),
        "sparse edges, .s6 (its work is cubic)",
        5000,
        write_sparse_graph,
    ),
    (
        format_python_command("wlkit.write_graphs(g, '{0}.s6')"),
        "tiny graphs, .g6",
        100_000,
        write_tiny_graphs,
    ),
    (
        format_python_command("wlkit.WLKernel().fit_transform(g)"),
        "graphs of REDDIT-BINARY (its work is quadratic)",
        2000,
        build_tu_writer("REDDIT-BINARY"),
    ),
]


def benchmark_survey():
    """Yield a row for each of `CASES`. The smaller input runs twice, to warm the caches."""

    def format_measurement(measurement):
        return f"{format_duration(measurement[0])}, {measurement[1]:,.0f} MB"

    for template, description, size, write in CASES:
        suffix = "".join(word for word in description.split() if word.startswith("."))
        measurements = []
        with tempfile.TemporaryDirectory() as directory:
            for input_size in (size // 10, size):
                write(input_size, file := Path(directory, f"{input_size}{suffix}"))
                command = template.format(file).replace(
                    "wlkit ", f"{WLKIT} ", template.startswith("wlkit")
                )
                if not measurements:
                    measure_process(command)
                measurements.append(measure_process(command))
        job = template.rpartition("; ")[2].strip('"').format("F").replace(str(MODELS), "model.py")
        yield (
            f"`{job}`",
            f"{size:,} {description}",
            *map(format_measurement, measurements),
            f"{measurements[1][0] / measurements[0][0]:.1f}×",
        )


JOBS = (benchmark_survey,)

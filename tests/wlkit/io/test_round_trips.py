"""A file from another library has the graph's fingerprint, or is rejected with the reason."""

import json
import math
import re

import igraph
import networkx as nx
import numpy as np
import pytest
import scipy.io
import scipy.sparse
from hypothesis import given, settings
from hypothesis import strategies as st

import wlkit

NUMBERS = [1, 2, -3, 0.5, 1e-120, 1e22, 150.25, math.inf]
ALPHABETS = [NUMBERS, [True, False], ["C", "a b", "é", "x,y", "it's"], [1, 2]]
NODE_NAMERS = [int, lambda v: v + 1, lambda v: f"n{v}", lambda v: f"Zoë {v}"]
AMBIGUITY_MESSAGES = (
    "may be a header|may give the counts|adjacency matrix|edge_index|separated by spaces"
)


@st.composite
def graphs(draw, alphabets=ALPHABETS, names=NODE_NAMERS, edge_attr="weight"):
    """Generate graphs without parallel edges or isolated nodes, which an edge list cannot store."""
    node = st.integers(0, 6)
    pairs = draw(st.lists(st.tuples(node, node), min_size=1, max_size=12))
    labels = st.sampled_from(draw(st.sampled_from(alphabets)))
    name = draw(st.sampled_from(names))
    graph = draw(st.sampled_from([nx.Graph, nx.DiGraph]))()
    graph.add_edges_from((name(u), name(v), {edge_attr: draw(labels)}) for u, v in pairs)
    nx.set_node_attributes(graph, {v: draw(labels) for v in graph}, "kind")
    return graph


def to_frame(graph):
    return nx.to_pandas_edgelist(graph)


def make_igraph_writer(method):
    def write(graph, path):
        converted = igraph.Graph.from_networkx(graph)
        del converted.vs["_nx_name"]
        getattr(converted, method)(str(path))

    return write


def write_gexf(graph, path):
    """Write GEXF. NetworkX rejects a column that mixes integers and floats, so cast it first."""
    graph = graph.copy()
    for view in (graph.nodes, graph.edges):
        if any(isinstance(value, float) for row in view.values() for value in row.values()):
            for row in view.values():
                row.update({key: float(value) for key, value in row.items()})
    nx.write_gexf(graph, path)


def make_pandas_writer(**options):
    return lambda graph, path: to_frame(graph).to_csv(path, **options)


def to_dense(graph):
    return nx.to_numpy_array(graph)


GRAPH_WRITERS = {  # formats that store node labels and direction
    "nx.graphml": nx.write_graphml,
    "nx.gml": nx.write_gml,
    "nx.gexf": write_gexf,
    "nx.json": lambda g, path: path.write_text(json.dumps(nx.node_link_data(g, edges="links"))),
    "nx.dot": nx.nx_pydot.write_dot,
    "igraph.graphml": make_igraph_writer("write_graphml"),
    "igraph.gml": make_igraph_writer("write_gml"),
    "igraph.dot": make_igraph_writer("write_dot"),
}
TABLE_WRITERS = {
    "pandas.csv": make_pandas_writer(),
    "pandas.tsv": make_pandas_writer(sep="\t", index=False, decimal=","),
    "excel.csv": make_pandas_writer(sep=";", index=False, decimal=",", encoding="utf-8-sig"),
    "quoted.csv.gz": make_pandas_writer(quoting=1, index=False, lineterminator="\r\n"),
    "pandas.txt": make_pandas_writer(sep=" ", index=False),
    "bare.csv": make_pandas_writer(index=False, header=False),
    "pandas.parquet": lambda g, path: to_frame(g).to_parquet(path),
    "nx.tsv": lambda g, path: nx.write_edgelist(g, path, delimiter="\t"),
}
WEIGHTED_WRITERS = {
    "nx.edgelist": nx.write_edgelist,
    "weighted.txt": nx.write_weighted_edgelist,
    "nx.net": nx.write_pajek,
    "igraph.net": make_igraph_writer("write_pajek"),
    "igraph.ncol": lambda g, path: igraph.Graph.from_networkx(g).write_ncol(str(path), names=None),
    "scipy.mtx": lambda g, path: scipy.io.mmwrite(path, scipy.sparse.coo_array(to_dense(g))),
    "dense.mtx": lambda g, path: scipy.io.mmwrite(path, to_dense(g)),
    "scipy.npz": lambda g, path: scipy.sparse.save_npz(path, scipy.sparse.csr_array(to_dense(g))),
    "numpy.npy": lambda g, path: np.save(path, to_dense(g)),
    "matrix.txt": lambda g, path: np.savetxt(path, to_dense(g)),
    "rows.txt": lambda g, path: np.savetxt(path, to_frame(g).to_numpy(float)),
    "header.csv": lambda g, path: np.savetxt(
        path, to_frame(g).to_numpy(float), delimiter=",", header="source,target,weight"
    ),
}


@pytest.fixture(scope="module")
def directory(tmp_path_factory):
    return tmp_path_factory.mktemp("writers")


def assert_round_trip(graph, path, write, **options):
    """Assert that the file has the graph's fingerprint, unless it is rejected as ambiguous."""
    write(graph, path)
    expected = wlkit.hash_graphs(wlkit.as_graph(graph, **options))
    try:
        assert wlkit.hash_graphs(wlkit.read_graphs(path, **options)) == expected
    except wlkit.InputError as error:
        has_no_header = path.name in (
            "bare.csv",
            "nx.tsv",
            "matrix.txt",
            "rows.txt",
            "weighted.txt",
        )
        has_no_header |= path.suffix in (".ncol", ".edgelist")
        if not (has_no_header and re.search(f"{AMBIGUITY_MESSAGES}|has no target", str(error))):
            raise


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("name", GRAPH_WRITERS)
@settings(max_examples=25)
@given(graph=graphs(edge_attr="bond"))
def test_graph_formats_keep_the_fingerprint(directory, name, graph):
    assert_round_trip(
        graph, directory / name, GRAPH_WRITERS[name], node_attr="kind", edge_attr="bond"
    )


@pytest.mark.parametrize("name", TABLE_WRITERS)
@settings(max_examples=40)
@given(graph=graphs())
def test_edge_tables_keep_the_fingerprint(directory, name, graph):
    options = {"edge_attr": "weight", "directed": graph.is_directed()}
    assert_round_trip(graph, directory / name, TABLE_WRITERS[name], **options)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("name", WEIGHTED_WRITERS)
@settings(max_examples=40)
@given(graph=graphs([NUMBERS, [1, 2]], NODE_NAMERS[:2]))
def test_weighted_formats_keep_the_fingerprint(directory, name, graph):
    options = {"edge_attr": "weight", "directed": graph.is_directed()}
    assert_round_trip(graph, directory / name, WEIGHTED_WRITERS[name], **options)

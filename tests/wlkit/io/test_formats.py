"""Each format agrees with the programs that write it, and corrupt files are rejected."""

import gzip
import io
import json
import pickle
import subprocess
import zipfile
from pathlib import Path
from random import Random

import igraph
import networkx as nx
import numpy as np
import pytest
import scipy.io
import scipy.sparse
from hypothesis import given
from hypothesis import strategies as st

import wlkit
from tests.reference import multigraphs
from wlkit.graphs import ReadOptions
from wlkit.io import files, stream_graphs

TINY = Path(__file__).with_name("inputs") / "tu_minus_one_labels/TINY"


def list_edges(graph):
    return sorted(tuple(e if graph.is_directed() else sorted(e)) for e in graph.edges())


def write_dimacs(graph, path):
    path.write_text(
        f"c hi\np edge {len(graph)} {graph.size()}\n"
        + "".join(f"e {u + 1} {v + 1}\n" for u, v in graph.edges)
    )


def write_tu(_, path):
    with zipfile.ZipFile(path, "w") as archive:
        for file in TINY.iterdir():
            archive.write(file, f"TINY//{file.name}")


LABELED_WRITERS = {
    "graphml": nx.write_graphml,
    "gml": lambda g, path: path.write_text("\n".join(nx.generate_gml(g))),
    "json": lambda g, path: path.write_text(json.dumps(nx.node_link_data(g, edges="links"))),
}
UNLABELED_WRITERS = {
    "g6": nx.write_graph6,
    "s6": nx.write_sparse6,
    "g6.gz": lambda g, path: path.write_bytes(gzip.compress(nx.to_graph6_bytes(g), mtime=0)),
    "dimacs": write_dimacs,
    "mtx": lambda g, path: scipy.io.mmwrite(path, nx.to_scipy_sparse_array(g)),
    "npy": lambda g, path: np.save(path, nx.to_numpy_array(g)),
    "npz": lambda g, path: scipy.sparse.save_npz(path, nx.to_scipy_sparse_array(g)),
}
random_graphs = st.builds(
    nx.gnp_random_graph, st.integers(1, 70), st.floats(0, 1), st.integers(0, 99)
)


@pytest.fixture(scope="module")
def directory(tmp_path_factory):
    return tmp_path_factory.mktemp("formats")


@pytest.mark.parametrize("suffix", UNLABELED_WRITERS)
@given(graph=random_graphs)
def test_unlabeled_formats_agree_with_their_writers(directory, suffix, graph):
    UNLABELED_WRITERS[suffix](graph, directory / f"a.{suffix}")
    loaded = wlkit.read_graphs(directory / f"a.{suffix}").to_networkx()
    assert (len(loaded), list_edges(loaded)) == (len(graph), list_edges(graph))


@pytest.mark.parametrize("suffix", LABELED_WRITERS)
@given(graph=multigraphs())
def test_labeled_formats_keep_loops_parallel_edges_and_direction(directory, suffix, graph):
    renamed = type(graph)()  # in GML, `label` is always text
    renamed.add_nodes_from((v, {"kind": label}) for v, label in graph.nodes(data="label"))
    renamed.add_edges_from((u, v, {"kind": label}) for u, v, label in graph.edges(data="label"))
    LABELED_WRITERS[suffix](renamed, directory / f"a.{suffix}")
    loaded = wlkit.read_graphs(directory / f"a.{suffix}", node_attr="kind", edge_attr="kind")
    assert wlkit.hash_graphs(loaded, "2-fwl") == wlkit.hash_graphs(graph, "2-fwl")
    wlkit.write_graphs(loaded, directory / "b.json")
    assert wlkit.hash_graphs(wlkit.read_graphs(directory / "b.json")) == wlkit.hash_graphs(graph)


@given(multigraphs(17, min_nodes=2, directed=False))
def test_written_sparse6_is_read_by_networkx_and_wlkit(directory, graph):
    wlkit.write_graphs(
        wlkit.as_graph(graph, node_labels=False, edge_labels=False), directory / "a.s6"
    )
    assert list_edges(nx.read_sparse6(directory / "a.s6")) == list_edges(graph)
    assert list_edges(wlkit.read_graphs(directory / "a.s6").to_networkx()) == list_edges(graph)


@pytest.mark.parametrize("n", [1, 2, 4, 8, 16, 63, 100])
@pytest.mark.parametrize(
    ("suffix", "flags"), [("g6", ["-g"]), ("s6", ["-s"]), ("s6", ["-s", "-l1"]), ("d6", ["-z"])]
)
def test_reading_and_writing_agree_with_nauty(tmp_path, nauty, n, suffix, flags):
    def list_with_nauty(path):
        tokens = subprocess.run(
            [nauty("listg"), "-eq", "-l0", path], capture_output=True, check=True
        ).stdout.split()
        numbers = map(int, tokens)
        return [
            (size, sorted((next(numbers), next(numbers)) for _ in range(next(numbers))))
            for size in numbers
        ]

    nauty_path, wlkit_path = tmp_path / f"a.{suffix}", tmp_path / f"b.{suffix}"
    subprocess.run(
        [nauty("genrang"), "-q", "-S1", "-P1/4", *flags, str(n), "20", nauty_path], check=True
    )
    graphs = wlkit.read_graphs(nauty_path)
    assert [(g.num_nodes, list_edges(g.to_networkx())) for g in graphs] == list_with_nauty(
        nauty_path
    )
    wlkit.write_graphs(graphs, wlkit_path)
    assert list_with_nauty(wlkit_path) == list_with_nauty(nauty_path)


@pytest.mark.filterwarnings("ignore:Reading `.npy`")
@pytest.mark.parametrize(
    "suffix", [*UNLABELED_WRITERS, *LABELED_WRITERS, "csv", "txt", "net", "gexf", "zip"]
)
def test_corrupt_files_raise_only_wlkit_errors(tmp_path, suffix):
    writers = (
        UNLABELED_WRITERS
        | LABELED_WRITERS
        | {"csv": lambda g, path: nx.write_edgelist(g, path, delimiter=","), "zip": write_tu}
        | {"txt": nx.write_edgelist, "net": nx.write_pajek, "gexf": nx.write_gexf}
    )
    writers[suffix](nx.lollipop_graph(5, 4), path := tmp_path / f"a.{suffix}")
    original, random, rejected_count = path.read_bytes(), Random(0), 0
    for _ in range(300):
        start = random.randrange(len(original))
        replacement = random.choice(
            [b"", b"-", b"\n", b'"', b"9" * 12, b"~~", b"[", random.randbytes(1), original[:20]]
        )
        path.write_bytes(
            original[:start] + replacement + original[start + random.choice([0, 1, 3, 10**6]) :]
        )
        try:
            wlkit.hash_graphs(wlkit.read_graphs(path))
        except wlkit.WLKitError as error:
            rejected_count += str(error).startswith(str(path))
    assert rejected_count > 30


def build_oversized_npy_header():
    header = io.BytesIO()
    np.lib.format.write_array_header_1_0(
        header, {"descr": "<f8", "fortran_order": False, "shape": (10**9, 10**9)}
    )
    return header.getvalue()


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.s6", b":~~~~~~~~\n", "past the limit"),
        ("a.s6", b":~~??~~~~\n" * 100, "past the limit"),
        ("a.g6", b"~~~~~~~~\n", "line 1: the data is too short"),
        ("a.g6", b"Cx\n\nCxx\n", "line 3: the data is too long"),
        ("a.g6", b"C!\n", "line 1: a character"),
        ("a.g6", b"Cx\n&C?K?\n", "line 2: directed and undirected"),
        ("a.dimacs", b"p edge 9000000000 0\n", "past the limit"),
        ("a.dimacs", b"p edge 3 3\ne 1 2\n", "declares 3 edges"),
        ("a.dimacs", b"p edge 3 1\ne 0 2\n", "line 2"),
        (
            "a.mtx",
            b"%%MatrixMarket matrix coordinate pattern general\n9000000000 9000000000 0\n",
            "past the limit",
        ),
        ("a.mtx", b"%%MatrixMarket matrix array real general\n100000 100000\n1\n", "too short"),
        ("a.npy", build_oversized_npy_header(), "not valid NumPy"),
        ("a.pt", pickle.dumps(1), "never loads"),
        ("a.graphml", b'<!DOCTYPE g [<!ENTITY a "a">]><graphml/>', "entity"),
        (
            "a.graphml",
            b'<graphml><graph>\n<edge source="a" target="b"/></graph></graphml>',
            "line 2.*not declared",
        ),
        ("a.graphml", b'<graphml><graph><node id="a"/><node id="a"/></graph></graphml>', "twice"),
        ("a.json", b'{"nodes": [1], "links": [{"source": 1, "target": 2}]}', r"links\[0\]"),
        ("a.json", b"[" * 100_000, "not valid JSON"),
        ("a.xlsx", b"", "pass format"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_invalid_files_are_rejected(tmp_path, name, content, message):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(wlkit.WLKitError, match=message):
        wlkit.read_graphs(tmp_path / name)


def test_a_pickle_inside_npy_is_not_run(tmp_path):
    class Payload:
        def __reduce__(self):
            return Path.touch, (tmp_path / "executed",)

    np.save(tmp_path / "a.npy", np.array([Payload()]))
    with pytest.raises(wlkit.InputError, match="pickled"):
        wlkit.read_graphs(tmp_path / "a.npy")
    assert not (tmp_path / "executed").exists()


@pytest.mark.parametrize("name", ["a.g6.gz", "a.csv.gz", "a.zip", "a.npz"])
def test_a_decompression_bomb_is_rejected(tmp_path, monkeypatch, name):
    monkeypatch.setattr(files, "_MAX_UNCHECKED_BYTES", 10**5)
    if name.endswith("gz"):
        (tmp_path / name).write_bytes(gzip.compress(b"?" * 10**7))
    else:
        with zipfile.ZipFile(tmp_path / name, "w", zipfile.ZIP_DEFLATED) as archive:
            archive.writestr("X_A.txt", b"\n" * 10**7)
    with pytest.raises(wlkit.TooLargeError, match="decompresses"):
        wlkit.read_graphs(tmp_path / name)


def test_a_stream_keeps_order_and_line_numbers_across_blocks(tmp_path, monkeypatch):
    monkeypatch.setattr(files, "_BLOCK_SIZE", 7)
    graphs = [nx.path_graph(n) for n in range(30)]
    (path := tmp_path / "a.g6").write_bytes(
        b"".join(map(nx.to_graph6_bytes, graphs)).replace(b"\n", b"\r\n")
    )
    chunks = list(stream_graphs(str(path), ReadOptions()))
    assert len(chunks) > 20
    assert wlkit.hash_graphs(chunks) == wlkit.hash_graphs(graphs)
    path.write_bytes(path.read_bytes() + b"C")
    with pytest.raises(wlkit.InputError, match="line 31"):
        wlkit.read_graphs(path)


def test_numpy_layouts_give_the_same_graph(tmp_path):
    expected, edges = wlkit.hash_graphs(nx.path_graph(4)), np.array([[1, 2], [2, 3], [3, 4]])
    for array in (edges, edges.T, np.array(["Ch"]), nx.to_numpy_array(nx.path_graph(4))[None]):
        np.save(tmp_path / "a.npy", array)
        assert wlkit.hash_graphs(wlkit.read_graphs(tmp_path / "a.npy")) == expected
    np.savez(tmp_path / "a.npz", edge_index=edges.T, x=np.eye(6))
    assert repr(wlkit.read_graphs(tmp_path / "a.npz")) == "Graph(6 nodes, 3 directed edges)"


def test_every_graph_of_a_graphml_file_is_read(tmp_path):
    graph = '<graph edgedefault="undirected"><node id="a"/></graph>'
    (tmp_path / "a.graphml").write_text(f"<graphml>{graph * 3}</graphml>")
    assert len(wlkit.read_graphs(tmp_path / "a.graphml")) == 3


def test_tu_layouts_agree(tmp_path):
    write_tu(None, tmp_path / "a.zip")
    (raw := tmp_path / "pyg/raw").mkdir(parents=True)
    for file in TINY.iterdir():
        (raw / file.name).write_bytes(
            b"\xef\xbb\xbf" + file.read_bytes().replace(b"\n", b"\r\n\r\n")
        )
    expected = wlkit.hash_graphs(wlkit.read_graphs(TINY))
    assert all(
        wlkit.hash_graphs(wlkit.read_graphs(p)) == expected
        for p in (tmp_path / "a.zip", raw, raw.parent)
    )
    (raw / "TINY_A.txt").write_text("1, 2\n\n2, x\n")
    with pytest.raises(wlkit.InputError, match=r"TINY_A\.txt, line 3"):
        wlkit.read_graphs(raw)


def test_a_lossy_output_format_is_rejected(tmp_path):
    with pytest.raises(wlkit.InputError, match="use sparse6 or json"):
        wlkit.write_graphs(nx.Graph([(0, 0)]), tmp_path / "a.g6")
    assert not list(tmp_path.iterdir())


def test_igraphs_gml_keeps_its_exponents(tmp_path):
    graph = igraph.Graph([(0, 1), (1, 2)], edge_attrs={"weight": [1e-5, 1e20]})
    graph.write_gml(str(tmp_path / "a.gml"))
    assert wlkit.read_graphs(tmp_path / "a.gml", edge_attr="weight").edge_labels.values == (
        1e-5,
        1e20,
    )


def test_features_in_an_npz_are_not_a_second_graph(tmp_path):
    np.savez(tmp_path / "a.npz", adj=np.ones((3, 3)), x=np.eye(3))
    with pytest.raises(wlkit.InputError, match="edge_index"):
        wlkit.read_graphs(tmp_path / "a.npz")


@pytest.mark.parametrize("name", ["X", "feat", "node_features"])
def test_other_feature_names_in_an_npz_are_rejected(tmp_path, name):
    np.savez(path := tmp_path / "a.npz", A=np.ones((4, 4)), **{name: np.eye(4)})
    with pytest.raises(wlkit.InputError, match="may be features"):
        wlkit.read_graphs(path)


def test_each_file_of_a_tu_directory_may_be_gzipped(tmp_path):
    for file in TINY.iterdir():
        (tmp_path / f"{file.name}.gz").write_bytes(gzip.compress(file.read_bytes()))
    compressed, uncompressed = wlkit.read_graphs(tmp_path), wlkit.read_graphs(TINY)
    assert compressed.node_labels
    assert wlkit.hash_graphs(compressed) == wlkit.hash_graphs(uncompressed)


def test_json_string_endpoints_are_not_node_indices(tmp_path):
    document = {"nodes": [{"name": "1"}, {"name": "0"}], "links": [{"source": "0", "target": "0"}]}
    (path := tmp_path / "a.json").write_text(json.dumps(document))
    with pytest.raises(wlkit.InputError, match='needs an "id"'):
        wlkit.read_graphs(path)


@pytest.mark.parametrize("flag", [0, 1])
def test_a_gml_edge_must_match_the_graph_direction(tmp_path, flag):
    edge = f"edge [ source 0 target 0 directed {flag} ]"
    (path := tmp_path / "a.gml").write_text(f"graph [ directed {1 - flag} node [ id 0 ] {edge} ]")
    with pytest.raises(wlkit.InputError, match=f"directed {flag}"):
        wlkit.read_graphs(path)

"""Edge lists and tables, in the variants that spreadsheets and scripts produce."""

import networkx as nx
import pytest

import wlkit

PAW_FINGERPRINT = wlkit.hash_graphs(nx.Graph([(0, 1), (1, 2), (2, 0), (2, 3)]))


@pytest.fixture
def read_file(tmp_path):
    def read_file(name, content, **options):
        (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        return wlkit.read_graphs(tmp_path / name, **options)

    return read_file


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.txt", "0,1\n1,2\n2,0\n2,3"),
        ("a.txt", "0, 1\r1, 2\r2, 0\r2, 3\r"),
        ("a.txt", "0\t1\n1 2\n  2   0  \n\n2\t\t3 \n"),
        ("a.txt", "0 1 # first, of four\n1 2\n2 0\n2 3 % last\n"),
        ("a.txt", "0 1 {}\n1 2 {'weight': 2, 'kind': 'a b'}\n2 0 {}\n2 3 {}\n"),
        ("a.txt", "Source Target\n0 1\n1 2\n2 0\n2 3\n"),
        ("a.txt", "Zo\u00eb 1\n1 2\n2 Zoe\u0308\n2 3\n"),
        ("a.txt", "0\t1 # note\n1\t2\n2\t0\n2\t3\n"),
        ("a.txt", "0,1\n1,2 #note\n2,0\n2,3\n"),
        ("a.txt", "0,1,{'a': np.float64(1.5), 'b': 2}\n1,2,{}\n2,0,{}\n2,3,{}\n"),
        ("a.csv", "source,target\nC#,Room #5\nRoom #5,5%\n5%,C#\n5%,x\n"),
        ("a.txt", "007 7\n7 NA\nNA 007\nNA 7.0\n"),
        ("a.txt", '"New York" Oslo\nOslo 東京\n東京 "New York"\n東京 O\'Hare\n'),
        ("a.txt", "New York\tOslo\nOslo\tLa Paz\nLa Paz\tNew York\nLa Paz\tRome\n"),
        ("a.csv", "Flights from Oslo to Rome\n,,\n SOURCE , Target \n0,1\n1,2\n,\n2,0\n2,3\n"),
        ("a.csv", "sep=;\nid;to;from;weight\n1;0;1;1,5\n2;1;2;2\n3;2;0;2\n4;2;3;1\n"),
        ("a.csv", ",source,target\n0,a,b\n1,b,c\n2,c,a\n3,c,d\n"),
        (
            "a.csv",
            'source,target\n"Lee, A","say ""b"""\n"say ""b""","#c"\n'
            '"#c","Lee, A"\n"#c","two\nlines"\n',
        ),
        (
            "a.csv",
            "source,target,\n0,1,\n1,2,\n# a note, with a comma\nsource,target,\n2,0,\n2,3,\n",
        ),
        (
            "a.csv",
            "Source,Target,Type,Id\n0,1,Undirected,0\n1,2,Undirected,1\n2,0,Undirected,2\n2,3,Undirected,3\n",
        ),
        ("a.csv", "u,v\n0,1\n1,2\n2,0\n2,3\n"),
        ("a.csv", "a,b\nb,c\nc,a\nc,d\n"),
        ("a.TSV", "node_1\tnode_2\n0\t1\n1\t2\n2\t0\n2\t3\n"),
    ],
)
def test_formatting_variants_give_the_same_graph(read_file, name, text):
    assert wlkit.hash_graphs(read_file(name, text)) == PAW_FINGERPRINT


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.txt", "0 1 5\n1 2 6\n", "line 1 has an unnamed third column.*edge_attr="),
        ("a.txt", "0 1\n\n2\n", "line 3 has no target"),
        ("a.txt", "My graph\n0 1\n1 2\n", "line 1 may be a header or an edge"),
        ("a.txt", "0 1 1,5\n1 2 2,5\n", "spaces or by ','"),
        ("a.txt", "a #b\n", "line 1.*quote"),
        ("a.txt", "0 1 1\n1 0 1\n1 1 0\n", "adjacency matrix"),
        ("a.csv", "source,target\na,b # note\n", "line 2: a # or % may start a comment"),
        ("a.csv", "u,v,start,end\na,b,1,2\nb,c,1,2\n", "line 1 may be a header"),
        ("a.txt", "0 1 2 3 4\n1 2 3 4 0\n", "edge_index"),
        ("a.txt", "0.0e+00 1.0e+00 2.0e+00 3.0e+00 4.0e+00\n" * 2, "edge_index"),
        ("a.csv", "(0, 0),(0, 1)\n(0, 0),(1, 0)\n", "line 1 has node names such as"),
        ("a.txt", "source target\n(0, 0) (0, 1) {}\n", "line 2 has node names such as"),
        ("a.csv", ",0,1\n0,5,6\n1,6,7\n", "line 1 starts with an empty cell"),
        ("a.csv", "source,target\n0,1.0\n1,2.0\n", "node 1 and the other 1.0"),
        ("a.txt", "# nothing\n", "contains no edge"),
        ("a.csv", "person,friend\nann,bo\nbo,cy\n", "line 1 may be a header"),
        ("a.csv", "source,target\n#a,b\n", "line 2 may be a comment"),
        ("a.csv", "source,target\na,b,c\n", "line 2 has more columns"),
        ("a.csv", 'source,target\na,"b\nb,c\n', "line 2: a quote is never closed"),
        ("a.csv", "0,1\nsource,target\n1,2\n", "line 1 looks like an edge"),
        ("a.csv", "source,target,type\na,b,Directed\nb,c,Undirected\n", "mixes directed"),
        ("a.csv", "source,target\na,b\né,b\n".encode("latin-1"), "line 3.*UTF-8"),
        ("a.csv", "source,target\na,b\n".encode("utf-16"), "UTF-8"),
        ("a.csv", "source,target\na,b\n".encode("utf-16-le"), "UTF-8"),
    ],
)
def test_an_ambiguous_file_is_rejected_with_the_cause(read_file, name, content, message):
    with pytest.raises(wlkit.InputError, match=f"{name}: .*{message}"):
        read_file(name, content)


def test_a_third_column_can_be_used_or_ignored(read_file):
    assert read_file("a.txt", "0 1 5\n1 2 5.0\n2 3 05\n", edge_attr="label").edge_labels.values == (
        5,
        "05",
    )
    assert read_file("a.txt", "0 1 5\n", edge_labels=False).edge_labels is None
    assert read_file(
        "a.csv", "source;target; Weight\n0;1;1,5\n", edge_attr="weight"
    ).edge_labels.values == (1.5,)


@pytest.mark.parametrize("number", ["1,500", "1.500", "1 500", "1.500,5"])
def test_a_thousands_separator_is_not_guessed(read_file, number):
    with pytest.raises(wlkit.InputError, match=r"line 3: .* thousands"):
        read_file("a.csv", f"source;target;w\n0;1;0,5\n1;2;{number}\n", edge_attr="w")


def test_repeats_are_merged_and_counted(read_file):
    graph = read_file("a.txt", "0 1\n1 0\n0 1\n1 1\n1 1\n")
    assert (graph.num_edges, graph.notes) == (
        2,
        ("merged 3 repeated or reversed listings of edges",),
    )
    assert read_file("a.txt", "0 1\n1 0\n0 1\n", directed=True).num_edges == 2
    with pytest.raises(
        wlkit.InputError, match="line 3 repeats the edge of line 2 with another label"
    ):
        read_file("a.csv", "source,target,w\n0,1,a\n1,0,b\n", edge_attr="w")


def test_gephi_declares_direction(read_file):
    assert read_file("a.csv", "Source,Target,Type\n0,1,Directed\n1,2,\n").directed


def test_mixed_directions_need_an_option(cli, tmp_path):
    nx.write_graphml(nx.DiGraph([(0, 1)]), a := tmp_path / "a.graphml")
    (b := tmp_path / "b.txt").write_text("0 1")
    assert "--undirected" in cli("compare", a, b, status=2).stderr
    for flag in ("--directed", "--undirected"):
        assert not cli("compare", a, b, flag, "--models", "none", "--json")["pairs"][0]["wl"][
            "1-wl"
        ]["distinguishes"]


def test_a_label_with_two_types_is_rejected(cli, tmp_path):
    nx.write_graphml(nx.Graph([(0, 1, {"w": "1"})]), a := tmp_path / "a.graphml")
    (b := tmp_path / "b.csv").write_text("source,target,w\n0,1,1")
    assert "'1' as text" in cli("compare", a, b, "--edge-attr", "w", status=2).stderr


def test_a_label_typed_as_text_may_look_like_thousands(tmp_path):
    for name, label in (("a", "1,500"), ("b", "2,500")):
        nx.write_graphml(nx.Graph([(0, 1, {"w": label})]), tmp_path / f"{name}.graphml")
    result = wlkit.compare(tmp_path / "a.graphml", tmp_path / "b.graphml", "none", edge_attr="w")
    assert result.pairs[0].wl["1-wl"].distinguishes


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.csv", "0,1\na,b\nb,c\nc,a\nc,d\n"),
        ("a.csv", "source,node1,node2\nx,0,1\nx,1,2\ny,2,0\nx,2,3\n"),
        ("a.csv", "source,target,from,to\n0,1,5,6\n1,2,5,6\n2,0,5,6\n2,3,5,7\n"),
        ("a.csv", "source,target,graph_id\n0,1,g\n1,2,g\n2,0,g\n2,3,g\n"),
        ("a.csv", "source,target,a,b\n0,1\n1,2,5 %,1\n2,0,5% w,1\n2,3,5\n"),
        ("a.csv", 'source, target\n"a, b", "c, d"\n"c, d", e\ne, "a, b"\n   \ne, f\n'),
        ("a.txt", "#FromNodeId\tToNodeId\n0\t1\n1\t2\n2\t0\n2\t3\n"),
        ("a.txt", "# source target weight\n0 1 5\n1 2 5\n2 0 5\n2 3 5\n"),
        ("a.txt", "# Undirected graph: a.txt\n# Nodes: 9 Edges: 50\n0 1\n1 2\n2 0\n2 3\n"),
        ("a.txt", "# Directed by Jane\n0 1\n1 2\n2 0\n2 3\n"),
        ("out.a", "% sym posweighted\n1 2 5 99\n2 3 5 99\n3 1 5 99\n3 4 5 99\n"),
    ],
)
def test_header_variants_give_the_same_graph(read_file, name, text):
    assert wlkit.hash_graphs(read_file(name, text)) == PAW_FINGERPRINT


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("a.txt", "5 2\n1 2\n2 3\n", "counts.*list all 5 nodes"),
        ("a.txt", "3 3 2\n1 2\n2 3\n", "counts"),
        ("a.txt", "3 2\n1 2\n2 1\n2 3\n3 2\n", "counts"),
        ("a.txt", "4\n1 2\n2 3\n", "count of nodes"),
        ("a.txt", "0 2.5 1\n2.5 0 3\n1 3 0\n", "adjacency matrix"),
        ("a.txt", "0 5 1 7\n2 0 3 7\n1 3 4 7\n9 9 9 9\n", "adjacency matrix"),
        ("a.txt", "# graph_id source target\n0 0 1\n1 0 1\n", "graph_column='graph_id'"),
        ("a.csv", "0,1,2\na,b,5\nb,c,6\n", "line 1 may be a header"),
        ("a.csv", "u,v,from,to\na,b,1,2\n", "'from' and 'to' or 'u' and 'v'"),
        ("a.csv", "gene1,gene2,source,target\na,b,x,y\n", "endpoint columns may be"),
        ("a.csv", "source,target,w\nid,id,nm\n1,2,3\n", "line 2 may be a row of units"),
        ("a.csv", "source,target,w\n-,-,nm\na,b,3\n", "line 2 may be a row of units"),
        ("a.csv", "source,target\n", "contains no edge"),
        ("a.csv", "source,target\n1,2\n2,3\nTotal,5\n", "line 4 starts with 'Total'"),
        ("a.txt", "0 1 2 3\n1 0 2\n2 0 1\n3 0\n", "adjacency list"),
    ],
)
def test_an_ambiguous_file_is_rejected_under_every_label_option(read_file, name, text, message):
    for options in ({}, {"edge_labels": False}, {"edge_attr": "label"}):
        with pytest.raises(wlkit.InputError, match=message):
            read_file(name, text, **options)


def test_headers_declare_direction_isolated_nodes_and_parallel_edges(read_file):
    snap = read_file("a.txt", "# Directed graph (saved once): a\n# Nodes: 4 Edges: 2\n0 1\n1 0\n")
    assert repr(snap) == "Graph(4 nodes, 2 directed edges)"
    assert (
        repr(read_file("out.a", "% asym positive\n1 2\n1 2\n"))
        == "Graph(2 nodes, 2 directed edges)"
    )
    ratings = read_file("out.a", "% bip weighted\n% 2 2 2\n1 1 4\n2 1 5\n", edge_attr="weight")
    assert (ratings.num_nodes, ratings.num_loops, ratings.edge_labels.values) == (4, 0, (4, 5))


@pytest.mark.parametrize(
    ("cells", "values"),
    [
        ("True false TRUE", [1, 0, 1]),
        ("Inf -inf 1e-120", [float("inf"), -float("inf"), 1e-120]),
        ("1.5D+02 1,5E-03 2", [150, 0.0015, 2]),
        ("1e999 1D02 007", ["1e999", "1D02", "007"]),
        ("−2.5 １２ ²", [-2.5, 12, "²"]),
        ("NA 1 2", [None, 1, 2]),
        ("NA EU 1,2", ["NA", "EU", "1,2"]),
    ],
)
def test_cells_parse_to_the_expected_values(read_file, cells, values):
    rows = "".join(f"{i}\t{i + 1}\t{cell}\n" for i, cell in enumerate(cells.split()))
    graph = read_file("a.tsv", f"source\ttarget\tw\n{rows}", edge_attr="w", directed=True)
    assert graph.edge_labels.tolist() == values


def test_names_that_differ_only_in_case_get_a_note(read_file):
    assert "differ only in case" in read_file("a.txt", "ann bo\nAnn cy\n").notes[0]
    assert not read_file("a.txt", "ann bo\nann cy\n").notes


@pytest.mark.parametrize("text", ["", "1,a\n2,b\n"])
def test_a_node_table_needs_a_header(read_file, tmp_path, text):
    (nodes := tmp_path / "n.csv").write_text(text)
    with pytest.raises(wlkit.InputError, match=r"n\.csv: a node table needs a header"):
        read_file("a.txt", "1 2\n", nodes=nodes)


@pytest.mark.parametrize(
    "text",
    [",kind\n2,id\n1,a\n", "Node data\n\nkind;Id\nid;2\na;1\n", ",node,kind\n0,2,id\n1,1,a\n"],
)
def test_node_table_variants_give_the_same_labels(read_file, tmp_path, text):
    (nodes := tmp_path / "n.csv").write_text(text)
    graph = read_file("a.txt", "1 2\n", nodes=nodes, node_attr="kind")
    assert (graph.names.tolist(), graph.node_labels.tolist()) == (["2", "1"], ["id", "a"])


def test_a_title_containing_smiles_is_not_a_header(read_file):
    assert len(read_file("a.csv", "My smiles data\nsmiles,y\nCC,1\nCO,2\n")) == 2


def test_missing_values_are_not_a_units_row(read_file):
    assert read_file("a.csv", "source,target,x,y\na,b,NA,\nc,d,1,2\n").num_edges == 2

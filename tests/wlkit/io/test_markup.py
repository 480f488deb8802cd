"""Pajek, DOT, GEXF, GML and other files that the common readers misread."""

import pytest

import wlkit

GEXF = (
    '<gexf xmlns="http://gexf.net/1.3"><graph>{}<nodes>{}</nodes><edges>{}</edges></graph></gexf>'
)
MATRIX_MARKET = "%%MatrixMarket matrix coordinate {} general\n% note\n2 2 1\n1 2 {}\n"


@pytest.fixture
def read_text(tmp_path):
    def read_text(suffix, text, **options):
        (path := tmp_path / f"a.{suffix}").write_text(text)
        return wlkit.read_graphs(path, **options)

    return read_text


@pytest.mark.parametrize(
    ("suffix", "text", "summary"),
    [
        ("net", '*Vertices 3\n1 "a"\n2 "a"\n*Arcs\n*Edges\n1 2\n', "3 nodes, 1 edges"),
        ("net", "*Network x\n*vertices 3\n*arcslist\n1 2 3\n*edges\n", "3 nodes, 2 directed edges"),
        ("net", "*Vertices 2\n*Matrix\n0 1\n1 0\n", "2 nodes, 1 edges"),
        ("net", "*Vertices 3 1\n*Matrix\n1 1\n", "3 nodes, 2 edges"),
        ("dot", 'graph { "a":n -- {b c} -- d; subgraph s { a -- e } f }', "6 nodes, 5 edges"),
        (
            "dot",
            "strict digraph { node [x=1]; a -> b; a -> b; b -> a }",
            "2 nodes, 2 directed edges",
        ),
        ("dot", 'graph { "node" -- "a:b"; "a:c" } graph { x }', "2 graphs, 4 nodes, 1 edges"),
        (
            "gml",
            "# c\ngraph [node [id 1 g [node [id 9]]] edge [source 1 target 01]]",
            "1 nodes, 1 edges",
        ),
        ("txt", "1\n2 a\nC 1 1 0.5\nN 1 0 0.25\n", "2 nodes, 1 edges"),
        (
            "json",
            '{"nodes": [1, "a:b"], "links": [{"source": "1", "target": "a:b"}]}',
            "2 nodes, 1 edges",
        ),
    ],
)
def test_valid_files_have_the_expected_size(read_text, suffix, text, summary):
    assert repr(read_text(suffix, text)) == f"Graph({summary})"


@pytest.mark.parametrize(
    ("suffix", "text", "message"),
    [
        ("net", "*Vertices 2\n*Edges\n1 2\n*Arcs\n2 1\n", "mixes directed"),
        ("net", "*Vertices 2\n*Edges\n1 3\n", "line 3: nodes are numbered 1 to 2"),
        ("net", "*Vertices 2\n*Matrix\n0 1\n", "matrix has 1 rows"),
        ("net", "*Vertices 9999999999\n", "past the limit"),
        ("paj", "*Vertices 2\n*Partition p\n*Vertices 2\n1\n", "line 3: expected 2 values"),
        ("paj", "*Vertices 2\n*Vertices 2\n", "start each network with"),
        ("dot", "graph { a -- b } }", "not valid DOT"),
        ("dot", "graph {\n a -> b }", "line 2: .* expected --"),
        ("dot", 'graph { a -- "b }', "not valid DOT"),
        ("dot", "graph { a [label=<b] }", "never closed"),
        ("dot", "graph { a -- b", "got the end of the file"),
        (
            "gexf",
            GEXF.format(
                "",
                '<node id="a"/>',
                '<edge source="a" target="a"/><edge source="a" target="a" type="directed"/>',
            ),
            "mixes directed",
        ),
        ("dot", "graph " + "{" * 300 + "}" * 300, "nested at most 100 levels deep"),
        (
            "gexf",
            GEXF.format("", '<node id="a"/>', '<edge source="a" target="b"/>'),
            "not declared",
        ),
        ("gexf", GEXF.format("", '<node id="a"/>' * 2, ""), "declared twice"),
        ("gexf", '<!DOCTYPE g [<!ENTITY a "a">]><gexf/>', "entity"),
        ("gml", "graph [\nnode [ id 1 ]\nedge [ source 1 target 2 ] ]", "line 3: .* not declared"),
        ("gml", "graph [ node [ id 1 ]", "never closed"),
        ("json", '{"nodes": [{"id": 1, "id": 2}], "links": []}', "repeats one of its keys"),
        ("mtx", MATRIX_MARKET.format("real", "1,5"), "line 4"),
        ("mtx", MATRIX_MARKET.format("integer", "1.5"), "line 4"),
        ("txt", "2\n1 0\n0 0\n", "GIN paper"),
        ("s6", ":DaYc~a~\n", "too long"),
    ],
)
def test_an_error_names_its_cause(read_text, suffix, text, message):
    with pytest.raises(wlkit.WLKitError, match=message):
        read_text(suffix, text)


def test_attribute_defaults_apply(read_text):
    dot = "graph { a; node [kind=2]; b; subgraph { node [kind=3]; c } d -- a; b [kind=x] }"
    assert read_text("dot", dot, node_attr="kind").node_labels.tolist() == [None, "x", 3, 2]
    kind = '<attribute id="0" title="kind" type="integer"><default>4</default></attribute>'
    gexf = GEXF.format(f'<attributes class="node">{kind}</attributes>', '<node id="a"/>', "")
    assert read_text("gexf", gexf, node_attr="kind").node_labels.tolist() == [4]


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        ("a -> {b -> c} -> d", "ab ac bc bd cd"),
        ("subgraph s {a} subgraph s {b} c -> subgraph s {}", "ca cb"),
        ("{subgraph s {a}} b -> subgraph s {c}", "bc"),
        ("a -> {b {c}}", "ab ac"),
        ("a, b -> c, d", "ac ad bc bd"),
        ("-1->-.5; 1.5 -> 2", "-1-.5 1.52"),
        ('"a" + "b" -> <c>:p:n; "x\\\ny" -> "\\""', 'abc xy"'),
        ("# a -> b\n/* c -> d */ e -> f // g -> h\n", "ef"),
        ("a -> b [key=1] a -> b [key=1] a -> b [key=2]", "ab ab"),
        ('NODE [label=<<b>a] -- b</b>>][x=1; y=2,] rank=same; "edge" -> é', "edgeé"),
    ],
)
def test_dot_statements_give_the_arcs_that_graphviz_gives(read_text, body, expected):
    graph = read_text("dot", f"digraph {{ {body} }}")
    arcs = ["".join(graph.names[[u, v]]) for u, v in zip(graph.sources, graph.targets, strict=True)]
    assert sorted(arcs) == sorted(expected.split())


def test_a_reopened_dot_subgraph_keeps_its_defaults(read_text):
    dot = "graph { subgraph s { node [k=1] a } b; subgraph s { c } }"
    assert read_text("dot", dot, node_attr="k").node_labels.tolist() == [1, None, 1]


def test_a_repeat_in_a_strict_dot_graph_updates_the_edge(read_text):
    graph = read_text("dot", "strict graph { a -- b [k=1]; b -- a [k=2] }", edge_attr="k")
    assert (graph.num_edges, graph.edge_labels.values) == (1, (2,))


@pytest.mark.parametrize(
    ("edge_types", "summary"),
    [
        (("directed", "directed"), "2 directed edges"),
        (("directed", "mutual"), "3 directed edges"),
        (("undirected", "mutual"), "2 edges"),
    ],
)
def test_the_type_of_a_gexf_edge_overrides_the_default(read_text, edge_types, summary):
    nodes = '<node id="a"><nodes><node id="b"/></nodes></node><node id="c"/>'
    edges = '<edge source="a" target="b" type="{}"/><edge source="b" target="c" type="{}"/>'
    graph = read_text("gexf", GEXF.format("", nodes, edges.format(*edge_types)))
    assert repr(graph) == f"Graph(3 nodes, {summary})"


@pytest.mark.parametrize(
    ("type_name", "values", "expected"),
    [
        ("listinteger", ['value="[1, 2]"'], (1, 2)),
        ("liststring", ["value=\"['a,b', 'c']\""], ("a,b", "c")),
        ("liststring", ['value="a|b"'], ("a", "b")),
        ("bigdecimal", ['value="1.50"'], 1.5),
        (
            "short",
            ['value="2" start="1"', 'value="1" end="1"'],
            ((1, None, None, "1", None, None), (2, "1", None, None, None, None)),
        ),
    ],
)
def test_gexf_attributes_have_their_declared_types(read_text, type_name, values, expected):
    declaration = f'<attribute id="0" title="k" type="{type_name}"/>'
    attvalues = "".join(f'<attvalue for="0" {value}/>' for value in values)
    gexf = GEXF.format(
        f'<attributes class="node">{declaration}</attributes>',
        f'<node id="a"><attvalues>{attvalues}</attvalues></node>',
        "",
    )
    assert read_text("gexf", gexf, node_attr="k").node_labels.tolist() == [expected]


def test_a_pajek_partition_labels_each_network_of_its_size(read_text):
    project = (
        "*Network one\n*Vertices 2\n*Edges\n1 2\n*Network two\n*Vertices 3\n*Edges\n"
        "*Partition groups\n*Vertices 2\n7\n8\n*Vector size\n*Vertices 1\n0.5\n*Cluster c\n1\n"
    )
    graphs = read_text("paj", project, node_attr="groups")
    assert graphs.node_labels.tolist() == [7, 8, None, None, None]
    assert {"'size' fits no network", "the cluster 'c' is not read"} <= set(graphs.notes)

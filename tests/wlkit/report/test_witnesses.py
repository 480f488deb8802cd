"""The witnesses and unfolding trees of a picture agree with NetworkX and with the graphs."""

import pickle
import re

import networkx as nx
import numpy as np
import pytest
from hypothesis import given, settings
from networkx.algorithms.isomorphism import GraphMatcher
from torch_geometric.nn import SAGEConv

import wlkit
from graph_zoo import PAIRS
from tests.reference import similar_pairs

UNLABELED_PAIRS = [
    "c6-vs-2c3",
    "prism-vs-k33",
    "shrikhande-vs-rook",
    "decalin-vs-bicyclopentyl",
    "cfi-k3",
]


def count_copies(graph, pattern_graph, root=None):
    """Count the copies of `pattern_graph` in `graph`; with `root`, only those that contain it."""
    monomorphisms = GraphMatcher(graph, pattern_graph).subgraph_monomorphisms_iter()
    map_count = sum(root is None or root in copy for copy in monomorphisms)
    return map_count // sum(
        1 for _ in GraphMatcher(pattern_graph, pattern_graph).isomorphisms_iter()
    )


def build_regular_pair(seed):
    return [nx.Graph(sorted(nx.random_regular_graph(3, 12, seed + i).edges)) for i in (0, 100)]


@pytest.mark.parametrize("root", [None, 0])
@pytest.mark.parametrize("source", [*UNLABELED_PAIRS, "csl-2-vs-3", *range(8)])
def test_networkx_recounts_each_pattern(source, root):
    graphs = build_regular_pair(source) if isinstance(source, int) else PAIRS[source].build()
    graphs = [nx.convert_node_labels_to_integers(graph) for graph in graphs]
    roots = None if root is None else (root, root)
    (pair,) = wlkit.compare(*graphs, "none", wl="3-fwl", roots=roots).pairs
    pattern = pair.wl["3-fwl"].pattern
    pattern_graph = nx.Graph(pattern.edges)
    assert pattern.counts == tuple(count_copies(graph, pattern_graph, root) for graph in graphs)
    assert pattern.counts[0] != pattern.counts[1]
    for smaller in nx.graph_atlas_g()[3:53]:
        if nx.is_connected(smaller) and (len(smaller), smaller.size()) < (
            len(pattern_graph),
            pattern_graph.size(),
        ):
            assert count_copies(graphs[0], smaller, root) == count_copies(graphs[1], smaller, root)

    picture = pair.picture()
    marked = nx.Graph(next(view.marked_edges for view in picture.views if view.kind == "pattern"))
    assert set(map(frozenset, marked.edges)) <= set(map(frozenset, picture.pair.arcs.tolist()))
    components = [marked.subgraph(nodes) for nodes in nx.connected_components(marked)]
    assert len(components) == np.count_nonzero(pattern.counts)
    assert all(nx.is_isomorphic(component, pattern_graph) for component in components)
    assert root is None or all(set(component) & set(picture.roots) for component in components)


def compute_witness(name, test):
    return wlkit.compare(name, models="none", wl=test).pairs[0].wl[test].witness


def test_witnesses_are_worded_as_documented():
    assert compute_witness("c6-vs-2c3", "2-fwl") == "none against 2 triangles"
    assert compute_witness("decalin-vs-bicyclopentyl", "sswl").endswith("2 copies of the 5-cycle")
    assert compute_witness("c6-links", "2-fwl") == "the distance between the roots is 2 against 3"
    assert re.search(
        r"nodes with the colour of the \w+ graph's node", compute_witness("furer-3", "2-fwl")
    )
    assert wlkit.distinguish(*wlkit.read_graphs("c6-vs-2c3"), "2-fwl").pattern is None


@pytest.mark.parametrize("name", ["xu-3a", "xu-3b", "xu-3c", "long-paths", "c4-aabb-vs-abab"])
def test_counts_first_differ_at_the_separating_round(name):
    (pair,) = wlkit.compare(name, models="none").pairs
    (view,) = pair.picture().views
    differing = [step.round for step in view.steps if any(a != b for _, a, b in step.histogram)]
    assert differing[0] == pair.wl["1-wl"].round == view.steps[view.initial_step].round


@settings(max_examples=60)
@given(pair=similar_pairs(6))
def test_trees_follow_the_graph_and_differ(pair):
    picture = wlkit.compare(*pair, "none").pairs[0].picture()
    view = next(view for view in picture.views if view.kind == "1-wl")
    graphs = picture.pair
    labels = view.steps[0].colors

    def canonicalize(subtree, depth):
        """Check `subtree` against the graph, and return its canonical form."""
        arcs = graphs.arcs
        ends = arcs if graphs.directed else arcs[graphs.sources <= graphs.targets]
        if depth and not subtree.truncated:
            assert (
                sum(c.multiplicity for c in subtree.children) == (ends == subtree.node).any(1).sum()
            )
        children = []
        for child in subtree.children:
            assert set(arcs[child.arc]) == {subtree.node, child.node}
            edge = graphs.edge_labels and graphs.edge_labels.codes[child.arc]
            direction = (arcs[child.arc] == child.node).tolist()
            children += [
                repr((edge, direction, canonicalize(child, depth - 1)))
            ] * child.multiplicity
        return labels[subtree.node], sorted(children)

    assert len({repr(canonicalize(tree, view.tree_depth)) for tree in view.trees}) == len(
        view.trees
    )
    assert view.trees or not view.separates or graphs.sizes[0] != graphs.sizes[1]


def test_a_result_with_a_local_model_can_be_pickled_and_then_drawn():
    result = wlkit.compare("c4-vs-k4", models={"local": lambda width: SAGEConv(width, 4)})
    copy = pickle.loads(pickle.dumps(result))
    assert [view.name for view in copy.pairs[0].picture().views] == ["1-WL", "local"]


@pytest.mark.parametrize("level", ["graph", "node", "link"])
def test_count_draws_its_witnesses_with_the_requested_pattern(level):
    result = wlkit.count("c5,k4", level=level)
    pictures = result.pictures()
    assert result.to_html().count('class="graph"') == 2 * len(pictures) == 4
    for (name, _), picture in pictures.items():
        if level != "link":
            assert picture.views[0].name == {"c5": "5-cycle", "k4": "4-clique"}[name]

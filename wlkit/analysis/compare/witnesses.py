"""Witnesses that a reader can verify, for tests above 1-WL: a pattern count, or else a tuple."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import cache
from string import ascii_lowercase
from typing import NamedTuple

import numpy as np

from wlkit.graphs import Graph, Items, as_graph
from wlkit.records.compare import Distinction, PatternCount
from wlkit.runtime.kernels import Array
from wlkit.wl.api import compute_distinction
from wlkit.wl.color.one_wl import OneWL
from wlkit.wl.color.witness import format_count_difference, format_node_name
from wlkit.wl.encodings.subgraphs import simplify_graphs
from wlkit.wl.fwl.folklore import FolkloreWL
from wlkit.wl.geometric.base import GeometricTest
from wlkit.wl.refinement import Refinement
from wlkit.wl.registry import refines_one_wl
from wlkit.wl.variants.encoded import ROOTS, EncodedTest

_MAX_EXHAUSTIVE_NODES = 6  # larger patterns are tried only if they are cycles
_MAX_CYCLE_LENGTH = 10
_MAX_PATTERN_STEPS = 3 * 10**7
_MAX_TUPLE_STEPS = 10**7


class TupleWitness(NamedTuple):
    """A node or node pair whose colour occurs a different number of times in the two graphs."""

    nodes: tuple[int, ...]
    counts: tuple[int, int]  # of that colour, in each graph
    round: int | None  # None for the stable colouring
    node_keys: Array  # [num_nodes]: the test's colours at that round


def run_tests_with_witnesses(
    tests: Mapping[str, Refinement], pair: Items
) -> dict[str, Distinction]:
    """Run each test on `pair`, and add a witness to each distinction that lacks a specific one.

    These witnesses cost more than the tests, so `compute_distinction` omits them.
    """
    distinctions = {name: compute_distinction(test, pair) for name, test in tests.items()}
    pending_names = [
        name for name, test in tests.items() if distinctions[name] and needs_witness(test)
    ]
    pattern = find_smallest_pattern(pair) if pending_names else None
    for name in pending_names:
        distinction = distinctions[name]
        if pattern:
            distinctions[name] = replace(
                distinction, witness=describe_pattern(pattern, pair), pattern=pattern
            )
        elif tuple_witness := find_tuple_witness(tests[name], pair, distinction):
            distinctions[name] = replace(distinction, witness=_describe_tuple(tuple_witness, pair))
    return distinctions


def needs_witness(test: Refinement) -> bool:
    """Return whether `test` is built in and above 1-WL. 1-WL and users' tests give their own."""
    has_own_witness = isinstance(test, OneWL | GeometricTest)
    return _is_built_in(test) and not has_own_witness and refines_one_wl(test)


def _is_built_in(test: Refinement) -> bool:
    return type(test).__module__.startswith("wlkit.")


def build_node_items(graphs: Graph) -> Items:
    """Return one item for each node of `graphs`."""
    return Items(graphs, np.arange(graphs.num_nodes)[:, None])


def find_smallest_pattern(pair: Items) -> PatternCount | None:
    """Find the connected pattern with the fewest nodes, then edges, whose two counts differ.

    Return None unless the graphs are simple, undirected and not rooted at links, or if counting
    would exceed `_MAX_PATTERN_STEPS`.
    """
    from wlkit.analysis.count.patterns import Pattern  # loads NetworkX

    graphs = pair.graphs
    if pair.level == "link" or graphs.directed or not graphs.sizes.all():
        return None
    simple_pair = Items(simplify_graphs(graphs), pair.nodes)
    if simple_pair.graphs.num_edges != graphs.num_edges:
        return None
    degrees = np.diff(simple_pair.graphs.indptr).astype(float)
    step_count = 0
    for node_count in range(2, min(int(graphs.sizes.max()), _MAX_CYCLE_LENGTH) + 1):
        for pattern_graph in _list_pattern_graphs(node_count):
            step_count += (degrees * np.maximum(degrees - 1, 1) ** (node_count - 2)).sum()
            if step_count > _MAX_PATTERN_STEPS:
                return None
            count_a, count_b = Pattern(pattern_graph, False).count_occurrences(simple_pair)
            if count_a != count_b:
                return build_pattern_count(pattern_graph, count_a, count_b)
    return None


def build_pattern_count(pattern_graph: Graph, count_a: int, count_b: int) -> PatternCount:
    """Build the record of a connected pattern and its counts in the two graphs."""
    edges = tuple(sorted((u, v) for u, v in pattern_graph.arcs.tolist() if u < v))
    return PatternCount(
        _name_pattern(sorted(np.diff(pattern_graph.indptr).tolist())), edges, (count_a, count_b)
    )


def describe_pattern(pattern: PatternCount, pair: Items) -> str:
    """Describe the two counts of `pattern`, as in "none against 2 triangles"."""
    suffix = "" if pair.nodes is None else "through the root"
    if pattern.name[0].isdigit():
        return format_count_difference(
            *pattern.counts, "copy", "copies", f"of the {pattern.name} {suffix}"
        )
    if pattern.name != "subgraph":
        return format_count_difference(*pattern.counts, pattern.name, f"{pattern.name}s", suffix)
    edges = " ".join(f"{ascii_lowercase[u]}{ascii_lowercase[v]}" for u, v in pattern.edges)
    return format_count_difference(
        *pattern.counts, "subgraph", "subgraphs", f"with edges {edges} {suffix}"
    )


@cache
def _list_pattern_graphs(node_count: int) -> list[Graph]:
    """List the candidate patterns with `node_count` nodes, by edge count and maximum degree."""
    import networkx as nx

    from graph_zoo.families import small_graphs

    graphs = (
        small_graphs(node_count, connected=True)
        if node_count <= _MAX_EXHAUSTIVE_NODES
        else [nx.cycle_graph(node_count)]
    )
    graphs.sort(key=lambda graph: (graph.size(), max(degree for _, degree in graph.degree)))
    return list(map(as_graph, graphs))


def _name_pattern(degrees: list[int]) -> str:
    """Name the connected graph that has these degrees, which are in ascending order."""
    node_count = len(degrees)
    if degrees[0] == node_count - 1:
        return {2: "edge", 3: "triangle"}.get(node_count, f"{node_count}-clique")
    if degrees[-1] == 2:
        return f"{node_count}-cycle" if degrees[0] == 2 else f"{node_count}-node path"
    return f"{node_count}-node star" if degrees[-2] == 1 else "subgraph"


def find_tuple_witness(
    test: Refinement, pair: Items, distinction: Distinction
) -> TupleWitness | None:
    """Find a node or node pair whose colour counts under `test` differ between the graphs.

    The separating round is tried first and then the stable colouring, since at that round only
    larger tuples may differ. Return None if there is none, or if the search is too expensive.
    """
    graphs = pair.graphs
    base_test = test
    if isinstance(test, EncodedTest):
        base_test = test.test
        if ROOTS in test.encodings or not _is_built_in(base_test):  # each tuple needs its own run
            return None
    tuple_size = base_test.k if isinstance(base_test, FolkloreWL) else 2
    if int(graphs.sizes.max()) ** (tuple_size + 1) > _MAX_TUPLE_STEPS or not graphs.sizes.all():
        return None
    for round_ in (distinction.round, None):
        node_keys = test.compute_keys(build_node_items(graphs), round_)
        if pair.nodes is not None:
            return TupleWitness(tuple(pair.nodes.ravel().tolist()), (1, 0), round_, node_keys)
        for items in _iter_tuple_items(graphs):
            keys = node_keys if items.level == "node" else test.compute_keys(items, round_)
            codes = np.unique(keys, return_inverse=True)[1]
            # For each item, how often its colour occurs in each graph.
            counts_a, counts_b = (
                np.bincount(codes, items.owners == index).astype(int)[codes] for index in (0, 1)
            )
            if (counts_a != counts_b).any():
                # Prefer a colour that is rare in one graph, as it is the easiest to verify.
                item_index = np.lexsort((np.minimum(counts_a, counts_b), counts_a == counts_b))[0]
                counts = int(counts_a[item_index]), int(counts_b[item_index])
                return TupleWitness(
                    tuple(np.asarray(items.nodes)[item_index].tolist()), counts, round_, node_keys
                )
    return None


def _iter_tuple_items(graphs: Graph) -> Iterator[Items]:
    """Yield the items of all nodes, then those of all node pairs within a graph."""
    yield build_node_items(graphs)
    graph_index = build_node_items(graphs).owners
    in_same_graph = (graph_index[:, None] == graph_index) & ~np.eye(len(graph_index), dtype=bool)
    if in_same_graph.any():
        yield Items(
            graphs, np.argwhere(in_same_graph if graphs.directed else np.triu(in_same_graph))
        )


def _describe_tuple(tuple_witness: TupleWitness, pair: Items) -> str:
    if pair.nodes is not None:
        return _describe_roots(pair.graphs, pair.nodes)
    qualifier = (
        "with the colour of" if tuple_witness.round is not None else "with the stable colour of"
    )
    first_node, *other_nodes = tuple_witness.nodes
    node_names = " and ".join(
        [format_node_name(pair.graphs, first_node), *map(pair.graphs.get_node_name, other_nodes)]
    )
    noun = "pair" if other_nodes else "node"
    return format_count_difference(
        *tuple_witness.counts, noun, f"{noun}s", f"{qualifier} {node_names}"
    )


def _describe_roots(graphs: Graph, roots: Array) -> str:
    """Describe how the roots differ: by the distance between a link's ends, where that differs."""
    import networkx as nx

    if roots.shape[1] == 2:
        nx_graph = simplify_graphs(graphs).to_networkx()
        distances = [nx.shortest_path_length(nx_graph, u).get(v) for u, v in roots.tolist()]
        if distances[0] != distances[1]:
            text = " against ".join("no path" if d is None else str(d) for d in distances)
            return f"the distance between the roots is {text}"
    return "the colours of the roots differ"

"""Build the views of a pair under 1-WL, a stronger test, a model or a pattern."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

import networkx as nx
import numpy as np

from wlkit.analysis.compare import witnesses
from wlkit.analysis.count.patterns import Pattern
from wlkit.analysis.picture.trees import UnfoldingTreeBuilder
from wlkit.errors import WLKitError
from wlkit.graphs import Graph, Items, as_graph
from wlkit.records.compare import Distinction, PatternCount, Verdict
from wlkit.records.picture import ColoringStep, ColoringView
from wlkit.runtime.kernels import Array
from wlkit.wl.color.coloring import refine_jointly
from wlkit.wl.color.one_wl import ONE_WL
from wlkit.wl.color.witness import compute_color_histograms, find_witness_node
from wlkit.wl.encodings.subgraphs import simplify_graphs
from wlkit.wl.hashing import find_representatives
from wlkit.wl.refinement import Refinement

if TYPE_CHECKING:
    from wlkit.verification.analyzer import SeparationAnalyzer

_MAX_HISTOGRAM_ROWS = 12
_MAX_ROUNDS = 24


def build_one_wl_view(items: Items, drawable: bool) -> ColoringView:
    """Return 1-WL's colourings by round, with marked nodes and trees at the separating round.

    Unless `drawable`, the view holds only histograms, and of fewer rounds.
    """
    pair = items.graphs
    separating_round = ONE_WL.find_separating_round(items)
    first_round = separating_round or 0
    last_round = max(int(refine_jointly(pair, None).rounds[0]), 1)
    rounds = sorted(
        {
            *range(min(last_round + 1, _MAX_ROUNDS if drawable else 4)),
            max(first_round - 1, 0),
            first_round,
            last_round,
        }
    )
    steps = [
        _build_step(items, _relabel_consecutively(ONE_WL.colors(pair, round_)), round_)
        for round_ in rounds
    ]
    initial_step = len(rounds) - 1 if separating_round is None else rounds.index(first_round)
    view = ColoringView("1-WL", "1-wl", tuple(steps), initial_step, separating_round is not None)
    if not drawable:
        return replace(view, steps=tuple(replace(step, colors=None) for step in steps))
    if separating_round is None:
        return view
    unfolding = UnfoldingTreeBuilder(pair)
    colors = steps[initial_step].colors
    if items.nodes is not None:
        tree_roots = unfolding.find_differing_roots(items.nodes[0], items.nodes[1], first_round)
        marked_nodes = list(tree_roots)
    else:
        node = find_witness_node(pair, colors)[0]
        tree_roots = unfolding.pair_with_counterpart(node, first_round)
        first_counts, second_counts = compute_color_histograms(pair, colors)
        is_unbalanced = (
            np.isin(colors, colors[[node, *tree_roots]]) & (first_counts != second_counts)[colors]
        )
        marked_nodes = [*np.flatnonzero(is_unbalanced).tolist(), *tree_roots]
    steps[initial_step] = replace(steps[initial_step], marked_nodes=tuple(marked_nodes))
    return replace(
        view,
        steps=tuple(steps),
        trees=unfolding.build_trees(tree_roots, first_round),
        tree_depth=first_round,
    )


def build_test_views(
    items: Items, separating: Sequence[tuple[Refinement, Distinction]]
) -> list[ColoringView]:
    """Return a view for each test of `separating` that has a node or a node pair as its witness."""
    views = []
    for test, distinction in separating:
        if witnesses.needs_witness(test) and (
            witness_tuple := witnesses.find_tuple_witness(test, items, distinction)
        ):
            step = _build_step(
                items,
                _relabel_consecutively(witness_tuple.node_keys),
                witness_tuple.round,
                witness_tuple.nodes,
            )
            views.append(
                ColoringView(distinction.test, "test", (step,), witness=distinction.witness or "")
            )
    return views


def build_model_view(
    name: str, analyzer: "SeparationAnalyzer", verdict: Verdict, items: Items
) -> ColoringView | None:
    """Return a model's view from its finite-field evaluation, or None without node embeddings."""
    pair = items.graphs
    try:
        keys = analyzer.compute_keys(witnesses.build_node_items(pair)) if pair.num_nodes else None
    except WLKitError:
        return None
    return None if keys is None else build_view_from_keys(name, keys, items, verdict.confused_nodes)


def build_view_from_keys(
    name: str, keys: Array, items: Items, confused_nodes: tuple[int, int] | None = None
) -> ColoringView:
    """Return the view of a model whose node embeddings have the equivalence-class `keys`.

    It marks two nodes with equal keys that 1-WL separates, preferring `confused_nodes`.
    """
    unfolding = UnfoldingTreeBuilder(items.graphs)
    tree_roots, depth = unfolding.find_confused_nodes(
        keys, Items.from_roots(items.graphs, confused_nodes).nodes
    )
    if not (confused_nodes and tree_roots):
        tree_roots, depth = unfolding.find_confused_nodes(keys, items.nodes)
    step = _build_step(items, _relabel_consecutively(keys), None, tree_roots)
    return ColoringView(
        name, "model", (step,), trees=unfolding.build_trees(tree_roots, depth), tree_depth=depth
    )


def build_pattern_view(items: Items, pattern_count: PatternCount) -> ColoringView:
    """Return a view that counts the pattern's copies at each node, and marks one copy per graph."""
    simple_graphs = simplify_graphs(items.graphs)
    pattern_graph = nx.Graph(pattern_count.edges)
    copies_per_node = np.array(
        Pattern(as_graph(pattern_graph), False).count_occurrences(
            witnesses.build_node_items(simple_graphs)
        )
    )
    edges: list[tuple[int, int]] = []
    for side in np.flatnonzero(pattern_count.counts).tolist():
        nodes = np.arange(*simple_graphs.offsets[side : side + 2])
        root = None if items.nodes is None else items.nodes.item(side)
        edges += _find_pattern_copy(
            pattern_graph, simple_graphs, nodes[copies_per_node[nodes] > 0].tolist(), root
        )
    step = _build_step(items, copies_per_node, None, {node for edge in edges for node in edge})
    witness = witnesses.describe_pattern(pattern_count, items)
    return ColoringView(
        pattern_count.name, "pattern", (step,), marked_edges=tuple(edges), witness=witness
    )


def _find_pattern_copy(
    pattern_graph: nx.Graph, simple_graphs: Graph, nodes: list[int], root: int | None
) -> list[tuple[int, int]]:
    """Return the edges of one copy of the pattern among `nodes` that contains `root`, if any."""
    host = simple_graphs.to_networkx().subgraph(nodes).copy()
    nx.set_node_attributes(host, {root: True}, "root")

    def iter_copies(pattern_root: int | None) -> Iterable[dict[int, int]]:
        rooted = pattern_graph.copy()
        nx.set_node_attributes(rooted, {pattern_root: True}, "root")
        matcher = nx.isomorphism.GraphMatcher(host, rooted, lambda a, b: a == b)
        return matcher.subgraph_monomorphisms_iter()

    occurrence = next(
        occurrence
        for pattern_node in ([None] if root is None else pattern_graph)
        for occurrence in iter_copies(pattern_node)
    )
    image = {pattern_node: node for node, pattern_node in occurrence.items()}
    return [(min(image[u], image[v]), max(image[u], image[v])) for u, v in pattern_graph.edges]


def _relabel_consecutively(keys: Array) -> Array:
    """Number `keys` by first occurrence, so that most nodes keep their colour between rounds."""
    return np.unique(find_representatives(keys), return_inverse=True)[1]


def _build_step(
    items: Items, colors: Array, round_: int | None, marked_nodes: Iterable[int] = ()
) -> ColoringStep:
    """Return `colors` with their histogram, which keeps the colours whose counts differ first.

    If `items` has roots, only they are counted, since other nodes may differ in an earlier round.
    """
    distinct_colors, codes = np.unique(colors, return_inverse=True)
    codes_by_graph = (
        np.split(codes, items.graphs.offsets[1:2]) if items.nodes is None else codes[items.nodes]
    )
    first_counts, second_counts = (
        np.bincount(graph_codes, minlength=len(distinct_colors)) for graph_codes in codes_by_graph
    )
    color_count = int(np.count_nonzero(first_counts + second_counts))
    row_indices = np.sort(
        np.lexsort((-first_counts - second_counts, first_counts == second_counts))[
            : min(_MAX_HISTOGRAM_ROWS, color_count)
        ]
    )
    histogram = zip(
        distinct_colors[row_indices].tolist(),
        first_counts[row_indices].tolist(),
        second_counts[row_indices].tolist(),
        strict=True,
    )
    return ColoringStep(round_, colors, tuple(histogram), color_count, tuple(marked_nodes))

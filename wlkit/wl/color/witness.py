"""Describe why 1-WL separates two items, in terms that a reader can verify manually."""

from collections import Counter
from collections.abc import Iterable

import numpy as np

from wlkit.graphs import Graph
from wlkit.graphs.label_text import MAX_LABEL_LENGTH, format_label
from wlkit.runtime.kernels import Array
from wlkit.wl.color.coloring import refine

_MAX_LISTED_VALUES = 5


def compute_color_histograms(pair: Graph, colors: Array) -> list[Array]:
    """Return the number of nodes of each colour, for each of the two graphs."""
    sides = np.split(colors, pair.offsets[1:2])
    return [np.bincount(side, minlength=colors.max(initial=0) + 1) for side in sides]


def find_witness_node(pair: Graph, colors: Array) -> tuple[int, int, int]:
    """Return a node whose colour count differs between the graphs, and the two counts."""
    first, second = compute_color_histograms(pair, colors)
    # A colour that one graph lacks entirely is the easiest to verify.
    priority = (first != second) * (1 + (first == 0) + 2 * (second == 0))
    node = int(np.argmax(priority[colors]))
    return node, int(first[colors[node]]), int(second[colors[node]])


def describe_graph_witness(pair: Graph, round_: int) -> str:
    """Describe a difference between the two graphs' colour histograms at round `round_`."""
    if pair.sizes[0] != pair.sizes[1]:
        return format_count_difference(pair.sizes[0], pair.sizes[1], "node", "nodes")
    node, first, second = find_witness_node(pair, refine(pair, round_).colors)
    return format_count_difference(
        first, second, "node", "nodes", describe_node(pair, node, round_)
    )


def describe_root_witness(pair: Graph, roots: Array, round_: int) -> str:
    """Describe the colours at round `round_` of two items' `roots`, shape [2, 1 or 2]."""
    first, second = (
        " and ".join(describe_node(pair, v, round_) for v in side.flat) for side in roots
    )
    return f"a root {first} against one {second}"


def describe_node(pair: Graph, node: int, round_: int) -> str:
    """Describe the colour of `node` at round `round_`, as a phrase that can follow "a node"."""
    label_text = f"labelled {_format_label(pair, node)} " if pair.node_labels else ""
    if round_ == 0:
        return label_text.strip()
    is_simple = not (pair.node_labels or pair.edge_labels or pair.directed or pair.num_loops)
    if round_ == 1 and is_simple:
        return f"of degree {_get_degree(pair, node)}"
    if round_ == 1:
        return (
            f"{label_text}with neighbours {_format_multiset(_describe_incident_arcs(pair, node))}"
        )
    if round_ == 2 and is_simple:
        neighbors = pair.sources[pair.indptr[node] : pair.indptr[node + 1]]
        return "with neighbours of degrees " + _format_multiset(
            str(_get_degree(pair, v)) for v in neighbors
        )
    return f"with the depth-{round_} unfolding tree of {format_node_name(pair, node)}"


def format_node_name(pair: Graph, node: int) -> str:
    side = "first" if node < pair.offsets[1] else "second"
    return f"the {side} graph's node {pair.get_node_name(node)[:MAX_LABEL_LENGTH]}"


def format_count_difference(
    first: int, second: int, singular: str, plural: str, suffix: str = ""
) -> str:
    """Format two counts, as in "none against 2 triangles". `suffix` follows the noun."""
    count = first or second
    phrase = f"{count:,} {singular if count == 1 else plural} {suffix}".strip()
    if not first:
        return f"none against {phrase}"
    return f"{phrase} against {second:,}" if second else f"{phrase} against none"


def _describe_incident_arcs(graph: Graph, node: int) -> Iterable[str]:
    """Yield each arc at `node` as text: its direction, neighbour's label and edge label."""

    def describe_arc(direction: str, neighbor: int, arc: int) -> str:
        endpoint = "loop" if neighbor == node else direction + _format_label(graph, neighbor)
        edge_labels = graph.edge_labels
        return (
            f"{endpoint} by {format_label(edge_labels, edge_labels.codes[arc])}"
            if edge_labels
            else endpoint
        )

    for arc in range(graph.indptr[node], graph.indptr[node + 1]):
        yield describe_arc("from " * graph.directed, graph.sources[arc], arc)
    if graph.directed:
        targets = graph.targets
        for out in np.flatnonzero((graph.sources == node) & (targets != node)).tolist():
            yield describe_arc("to ", targets[out], out)


def _format_label(graph: Graph, node: int) -> str:
    labels = graph.node_labels
    return format_label(labels, labels.codes[node]) if labels else "node"


def _get_degree(graph: Graph, node: int) -> int:
    return int(graph.indptr[node + 1] - graph.indptr[node])


def _format_multiset(items: Iterable[str]) -> str:
    """Format values with their multiplicities, as in "{1, 2 ×3}", truncating a long list."""
    counts = sorted(Counter(items).items(), key=lambda item: (len(item[0]), item[0]))
    entries = [
        item if count == 1 else f"{item} ×{count}" for item, count in counts[:_MAX_LISTED_VALUES]
    ]
    return "{" + ", ".join(entries + ["..."] * (len(counts) > _MAX_LISTED_VALUES)) + "}"

"""Slow, exact reference implementations of the WL tests, written from their definitions."""

from collections import Counter
from fractions import Fraction
from itertools import product
from random import Random

import networkx as nx
from hypothesis import strategies as st


def iter_arcs(graph):
    """Yield (source, target, label): two arcs for an undirected edge, and one for a loop."""
    for u, v, label in graph.edges(data="label"):
        yield u, v, label
        if u != v and not graph.is_directed():
            yield v, u, label


def to_multiset(items):
    return frozenset(Counter(items).items())


def compress_colors(colorings):
    """Replace the colours of several graphs with small integers from one shared table."""
    table = {}
    return [
        {item: table.setdefault(c, len(table)) for item, c in coloring.items()}
        for coloring in colorings
    ]


def refine_nodes_once(graph, colors):
    """Return the node colours after one round of 1-WL."""
    messages = {v: [] for v in graph}
    for u, v, label in iter_arcs(graph):
        if u == v:
            messages[v].append(("loop", label))
        else:
            messages[v].append(("in", label, colors[u]))
            messages[u].append(("out", label, colors[v]))
    return {v: (colors[v], to_multiset(messages[v])) for v in graph}


def compute_atomic_types(graph, k):
    """Return each k-tuple's initial colour: its equalities, labels and edges."""
    arc_labels = {pair: [] for pair in product(graph, repeat=2)}
    for u, v, label in iter_arcs(graph):
        arc_labels[u, v].append(label)
    return {
        t: tuple(
            (u == v, graph.nodes[u].get("label"), to_multiset(arc_labels[u, v]))
            for u in t
            for v in t
        )
        for t in product(graph, repeat=k)
    }


def refine_tuples_once(graph, colors):
    """Return the tuple colours after one round of k-FWL."""
    return {
        t: (
            color,
            to_multiset(
                tuple(colors[(*t[:j], w, *t[j + 1 :])] for j in range(len(t))) for w in graph
            ),
        )
        for t, color in colors.items()
    }


def iter_wl_rounds(graphs, k=1):
    """Yield the joint k-FWL colouring at round 0, 1, ..., up to the first without a split."""
    step = refine_nodes_once if k == 1 else refine_tuples_once
    colorings = compress_colors(
        [dict(g.nodes(data="label")) if k == 1 else compute_atomic_types(g, k) for g in graphs]
    )
    class_count = -1
    while True:
        yield colorings
        previous_count, class_count = (
            class_count,
            len({c for coloring in colorings for c in coloring.values()}),
        )
        if previous_count == class_count:
            return
        colorings = compress_colors(
            [step(g, coloring) for g, coloring in zip(graphs, colorings, strict=True)]
        )


def find_separating_round(a, b, k=1):
    for round_index, (first, second) in enumerate(iter_wl_rounds([a, b], k)):
        if to_multiset(first.values()) != to_multiset(second.values()):
            return round_index
    return None


def refine_until_stable(graphs, initial_colorings, step):
    """Return each graph's colour multiset once `step(graph, colors)` changes nothing."""
    *_, colorings = iter_colorings(initial_colorings, lambda i, colors: step(graphs[i], colors))
    return [to_multiset(coloring.values()) for coloring in colorings]


def run_distance_wl(graphs):
    """Return each graph's stable colour multiset under distance-WL."""

    def step(graph, colors):
        hops = dict(nx.shortest_path_length(nx.Graph(graph)))
        wl_colors = refine_nodes_once(graph, colors)
        return {
            v: (wl_colors[v], to_multiset((hops[v].get(u), colors[u]) for u in graph))
            for v in graph
        }

    return refine_until_stable(graphs, [dict(graph.nodes(data="label")) for graph in graphs], step)


def run_marked_wl(graphs):
    """Return, for each graph, the multiset of 1-WL results on its copies with one marked node."""
    copies = [(graph, mark) for graph in graphs for mark in graph]
    initial_colorings = [
        {v: (c, v == mark) for v, c in g.nodes(data="label")} for g, mark in copies
    ]
    results = iter(
        refine_until_stable([graph for graph, _ in copies], initial_colorings, refine_nodes_once)
    )
    return [to_multiset(next(results) for _ in graph) for graph in graphs]


def list_incident_arcs(graph):
    """Return, for each node, a list of (neighbour, (direction, label)) for its arcs."""
    messages = {v: [] for v in graph}
    for u, v, label in iter_arcs(graph):
        messages[v].append((u, ("loop" if u == v else "in", label)))
        if u != v:
            messages[u].append((v, ("out", label)))
    return messages


def compute_resistances(graph):
    """Return exact resistances by Gauss-Jordan elimination. Each arc is a unit resistor."""
    result = {}
    for component in map(list, nx.connected_components(nx.Graph(graph))):
        n = len(component)
        rows = [[Fraction(1)] * n + [Fraction(i == j) for j in range(n)] for i in range(n)]
        for u, v, _ in iter_arcs(graph.subgraph(component)):
            for i, j in product((component.index(u), component.index(v)), repeat=2):
                rows[i][j] += (u != v) * (1 if i == j else -1)
        for i in range(n):
            rows[i] = [x / rows[i][i] for x in rows[i]]
            for j in set(range(n)) - {i}:
                rows[j] = [x - rows[j][i] * y for x, y in zip(rows[j], rows[i], strict=True)]
        for i, j in product(range(n), repeat=2):
            result[component[i], component[j]] = (
                rows[i][n + i] + rows[j][n + j] - 2 * rows[i][n + j]
            )
    return result


def compute_distances(graph):
    hops = nx.shortest_path_length(nx.Graph(graph))
    return {(u, v): count for u, row in hops for v, count in row.items()}


def iter_colorings(initial_colorings, step):
    """Yield each round's joint colouring until it repeats; calls `step(graph_index, colors)`."""
    colorings = compress_colors(initial_colorings)
    while True:
        yield colorings
        next_colorings = compress_colors(
            [step(i, coloring) for i, coloring in enumerate(colorings)]
        )
        if next_colorings == colorings:
            return
        colorings = next_colorings


def iter_distance_rounds(graphs, measures):
    """Yield, at each round, a list of (node colours, pair encodings) with one entry per graph."""
    pair_encodings = []
    for graph in graphs:
        tables = [measure(graph) for measure in measures]
        incident = list_incident_arcs(graph)
        pair_encodings.append(
            {
                (w, v): (
                    *(table.get((w, v)) for table in tables),
                    to_multiset(arc_type for other, arc_type in incident[v] if other == w),
                )
                for w, v in product(graph, repeat=2)
            }
        )

    def step(i, c):
        return {v: (c[v], to_multiset((pair_encodings[i][w, v], c[w]) for w in c)) for v in c}

    for colorings in iter_colorings([dict(g.nodes(data="label")) for g in graphs], step):
        yield list(zip(colorings, pair_encodings, strict=True))


def iter_pair_rounds(graphs, adds, atomic_types=False, pool="vs"):
    """Yield, at each round, a list of (node colours, pair colours) with one entry per graph.

    `adds(c, u, v, incident)` returns the term that a round adds to c[u, v].
    """
    initial_colorings = [
        compute_atomic_types(g, 2)
        if atomic_types
        else {(u, v): (u == v, g.nodes[v]["label"]) for u, v in product(g, repeat=2)}
        for g in graphs
    ]
    incident = list(map(list_incident_arcs, graphs))

    def step(i, c):
        return {(u, v): (c[u, v], adds(c, u, v, incident[i])) for u, v in c}

    for colorings in iter_colorings(initial_colorings, step):
        yield [
            ({x: to_multiset(c[(x, y) if pool == "vs" else (y, x)] for y in g) for x in g}, c)
            for g, c in zip(graphs, colorings, strict=True)
        ]


def iter_rule_colors(graphs, name, layers):
    """Yield the joint node colouring after each layer of the aggregator `name`."""

    def compute_proportions(items):
        return frozenset((c, Fraction(n, len(items))) for c, n in Counter(items).items())

    def step(graph, colors):
        next_colors = {}
        for v in graph:
            root_color = colors[v]
            neighbor_colors = [colors[u] for u, target, _ in iter_arcs(graph) if target == v]
            closed = [root_color] + [
                colors[u] for u, target, _ in iter_arcs(graph) if target == v != u
            ]
            next_colors[v] = {
                "gin": (root_color, to_multiset(neighbor_colors)),
                "gin-0": to_multiset([root_color, *neighbor_colors]),
                "gcn-mean": compute_proportions(closed),
                "sage-mean": (root_color, compute_proportions(neighbor_colors)),
                "sage-max": (root_color, frozenset(neighbor_colors)),
                "gat": (root_color, compute_proportions(closed)),
            }[name]
        return next_colors

    colorings = compress_colors([dict(g.nodes(data="label")) for g in graphs])
    for _ in range(layers):
        colorings = compress_colors(
            [step(g, coloring) for g, coloring in zip(graphs, colorings, strict=True)]
        )
        yield colorings


def to_partition(colors):
    """Return each item's first index of equal colour, a canonical form of the partition."""
    representatives = {}
    return [representatives.setdefault(color, i) for i, color in enumerate(colors)]


def declare_labels(graph):
    """Declare `label`, default 0, as the node and edge label, so that wlkit reads it too."""
    graph.graph.update(node_attr="label", edge_attr="label")
    for data in [*graph.nodes.values(), *(data for *_, data in graph.edges(data=True))]:
        data.setdefault("label", 0)
    return graph


def permute_graph(graph, random):
    """Return a copy of `graph` with its nodes and edges in random order."""
    copy = type(graph)(**graph.graph)
    copy.add_nodes_from(random.sample(list(graph.nodes(data=True)), len(graph)))
    copy.add_edges_from(random.sample(list(graph.edges(data=True)), graph.size()))
    return copy


@st.composite
def multigraphs(draw, max_nodes=7, min_nodes=0, directed=None):
    """Generate labelled, possibly directed graphs with loops and parallel edges."""
    n = draw(st.integers(min_nodes, max_nodes))
    directed = draw(st.booleans()) if directed is None else directed
    graph = nx.MultiDiGraph() if directed else nx.MultiGraph()
    node_label, edge_label = (st.integers(0, draw(st.integers(0, 1))) for _ in range(2))
    graph.add_nodes_from((v, {"label": draw(node_label)}) for v in range(n))
    for _ in range(draw(st.integers(0, 2 * n))):
        graph.add_edge(
            draw(st.integers(0, n - 1)), draw(st.integers(0, n - 1)), label=draw(edge_label)
        )
    return declare_labels(graph)


@st.composite
def similar_pairs(draw, max_nodes=7):
    """Generate a graph and a permuted copy, usually with one double edge swap.

    Independent random graphs would almost always be separated in the first round.
    """
    a = draw(multigraphs(max_nodes))
    random = Random(draw(st.integers(0, 10**6)))
    if draw(st.booleans()) and len(a) <= max_nodes // 2:
        a = declare_labels(nx.disjoint_union(a, a))
    b = permute_graph(a, random)
    if b.size() > 1 and draw(st.integers(0, 4)):
        (u, v, i, first), (x, y, j, second) = random.sample(list(b.edges(keys=True, data=True)), 2)
        b.remove_edges_from([(u, v, i), (x, y, j)])
        b.add_edges_from([(u, y, first), (x, v, second)])
    return a, b

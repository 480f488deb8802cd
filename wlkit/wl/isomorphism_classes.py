"""Group many graphs, nodes or links into isomorphism classes, within a step budget."""

from typing import NamedTuple

import numpy as np

from wlkit.graphs import Graph, Items
from wlkit.graphs.ragged import find_chunk_boundaries, gather_ranges, offsets_to_index
from wlkit.runtime.kernels import Array
from wlkit.wl.color.arcs import compute_initial_colors
from wlkit.wl.color.coloring import refine_jointly, refine_separately
from wlkit.wl.hashing import combine_keys, find_representatives, mix64, sum_ranges
from wlkit.wl.isomorphism import (
    CALL_OVERHEAD,
    EXTRA_PASSES,
    ISOMORPHIC,
    MAX_STEPS,
    NOT_ISOMORPHIC,
    UNDECIDED,
    StepBudget,
    count_nodes_and_arcs,
    decide_pairs,
    find_components,
    mask_repeated_keys,
)

_MAX_AUTOMORPHISM_TRIALS = 24
_MAX_CHUNK_COST = 2**22  # nodes and arcs


class IsomorphismClasses(NamedTuple):
    """A partition of items. Items with the same representative are isomorphic.

    Two `decided` items with different representatives are not isomorphic.
    """

    representatives: Array  # [items]: the first item found isomorphic to each, or itself
    decided: Array  # [items]: false where the budget was exceeded


def find_isomorphism_classes(
    items: Items, keys: Array, steps: int = MAX_STEPS
) -> IsomorphismClasses:
    """Group isomorphic items. Only items with equal `keys`, such as 1-WL's, are compared."""
    budget = StepBudget(steps + 2 * EXTRA_PASSES * count_nodes_and_arcs(items.graphs))
    if items.nodes is None:
        graphs = items.graphs
        whole_graphs = _ItemSubgraphs(
            graphs, compute_initial_colors(graphs), np.arange(len(graphs))[:, None], None
        )
        return _classify_items(whole_graphs, keys, budget)
    # Isomorphic nodes or links lie in isomorphic graphs, so the graphs are classified first.
    digests = combine_keys(refine_separately(items.graphs, compute_initial_colors(items.graphs)))
    graph_classes = find_isomorphism_classes(Items(items.graphs), digests, steps)
    subgraphs = _extract_item_components(items)
    color_multisets = sum_ranges(mix64(subgraphs.colors), subgraphs.graphs.offsets)[
        subgraphs.graph_indices
    ].sum(1)
    keys = combine_keys(keys, graph_classes.representatives[items.owners], color_multisets)
    orbit_representatives = find_representatives(
        combine_keys(keys, _compute_orbit_keys(subgraphs, keys, budget))
    ).astype(np.int64)
    # Only one representative of each known orbit is compared; the other items get unique keys.
    item_indices = np.arange(len(keys))
    classes = _classify_items(
        subgraphs,
        combine_keys(keys, np.where(orbit_representatives == item_indices, -1, item_indices)),
        budget,
    )
    return IsomorphismClasses(
        classes.representatives[orbit_representatives],
        classes.decided[orbit_representatives] & graph_classes.decided[items.owners],
    )


class _ItemSubgraphs(NamedTuple):
    """Each item as one or two coloured graphs, with the item's nodes marked."""

    graphs: Graph
    colors: Array  # [nodes]
    graph_indices: Array  # [items, 1 or 2]
    marked_nodes: Array | None  # [items, 1 or 2]

    def compute_costs(self) -> Array:
        """Return the number of nodes and arcs in each item's graphs."""
        return np.asarray((self.graphs.sizes + self.graphs.arc_counts)[self.graph_indices].sum(1))

    def build_marked_graphs(self, item_indices: Array) -> tuple[Graph, Array]:
        """Return one graph per item, and node colours in which the item's nodes are marked."""
        graph_indices = self.graph_indices[item_indices]
        # Both endpoints of a link may lie in the same graph, which is then copied only once.
        is_distinct = np.diff(graph_indices, axis=1, prepend=-1) != 0
        graphs = self.graphs[graph_indices[is_distinct]]
        colors = self.colors[gather_ranges(self.graphs.offsets, graph_indices[is_distinct])[0]]
        if self.marked_nodes is None:
            return graphs, colors
        copy_indices = (np.cumsum(is_distinct) - 1).reshape(graph_indices.shape)
        marked_nodes = (
            self.marked_nodes[item_indices]
            - self.graphs.offsets[graph_indices]
            + graphs.offsets[copy_indices]
        )
        for position, nodes in enumerate(marked_nodes.T):
            colors[nodes] = mix64(colors[nodes] + np.uint64(position * graphs.directed))
        offsets = np.append(graphs.offsets[copy_indices[:, 0]], graphs.num_nodes)
        merged = Graph(
            offsets, graphs.indptr, graphs.sources, graphs.directed, None, graphs.edge_labels
        )
        return merged, colors


def _extract_item_components(items: Items) -> _ItemSubgraphs:
    """Reduce each node or link to the components that determine its orbit.

    Automorphisms fix every node of unique stable colour, and the colours determine the arcs at such
    a node. So those arcs are removed, and only the components that then contain the item matter. In
    most large graphs, these are small.
    """
    graphs = items.graphs
    colors = refine_jointly(graphs, None).colors
    is_movable = mask_repeated_keys(colors)
    roots = find_components(graphs.indptr, graphs.sources, is_movable)
    order = np.argsort(roots, kind="stable")
    permutation = np.empty_like(order)
    permutation[order] = np.arange(len(order))
    arc_indices = np.flatnonzero(
        is_movable[graphs.sources] & np.repeat(is_movable, np.diff(graphs.indptr))
    )
    endpoints = np.stack(
        [graphs.sources[arc_indices], np.searchsorted(graphs.indptr, arc_indices, "right") - 1], 1
    )
    sizes = np.bincount(roots)
    labels = graphs.edge_labels and graphs.edge_labels.take(arc_indices)
    arc_graphs = Graph.from_edges(
        sizes[sizes > 0], permutation[endpoints], directed=True, edge_labels=labels
    )
    components = Graph(
        arc_graphs.offsets,
        arc_graphs.indptr,
        arc_graphs.sources,
        graphs.directed,
        None,
        arc_graphs.edge_labels,
    )
    marked_nodes = permutation[items.nodes]
    return _ItemSubgraphs(
        components,
        colors[order],
        offsets_to_index(components.offsets).astype(np.int64)[marked_nodes],
        marked_nodes,
    )


def _compute_orbit_keys(subgraphs: _ItemSubgraphs, keys: Array, budget: StepBudget) -> Array:
    """Return keys that are equal for nodes in one orbit of some sampled automorphisms.

    In a large component, a few automorphisms merge most of each orbit. Links get unique keys.
    """
    assert subgraphs.marked_nodes is not None
    item_indices = np.arange(len(keys))
    if subgraphs.marked_nodes.shape[1] > 1:
        return item_indices
    nodes = subgraphs.marked_nodes[:, 0]
    representatives = find_representatives(keys)
    orbit_roots = np.arange(subgraphs.graphs.num_nodes)
    is_candidate = subgraphs.compute_costs() > CALL_OVERHEAD
    rng = np.random.default_rng(0)
    for _ in range(_MAX_AUTOMORPHISM_TRIALS):
        candidates = np.flatnonzero(
            is_candidate & (orbit_roots[nodes] != orbit_roots[nodes[representatives]])
        )
        if not len(candidates) or budget.steps < 0:
            break
        item = rng.choice(candidates)
        pair = np.array([representatives[item], item])
        states, mapping = decide_pairs(
            *subgraphs.build_marked_graphs(pair), budget, backtrack=False
        )
        if states[0] != ISOMORPHIC:
            is_candidate &= representatives != representatives[item]
            continue
        pair_nodes = gather_ranges(subgraphs.graphs.offsets, subgraphs.graph_indices[pair, 0])[0]
        orbit_graph = Graph.from_edges(
            [len(orbit_roots)], orbit_roots[np.stack([pair_nodes, pair_nodes[mapping]], axis=1)]
        )
        orbit_roots = find_components(
            orbit_graph.indptr, orbit_graph.sources, np.ones(len(orbit_roots), bool)
        )[orbit_roots]
    return np.asarray(orbit_roots[nodes])


def _classify_items(
    subgraphs: _ItemSubgraphs, keys: Array, budget: StepBudget
) -> IsomorphismClasses:
    """Compare each pending item with the first pending item of its key, until none is left."""
    representatives = np.arange(len(keys))
    decided = np.ones(len(keys), bool)
    costs = subgraphs.compute_costs()
    pending = representatives[mask_repeated_keys(keys := combine_keys(keys))]
    has_invariants = False
    while len(pending):
        references = pending[find_representatives(keys[pending])]
        pairs = np.stack([references, pending], axis=1)[references != pending]
        states = np.full(len(pairs), UNDECIDED)
        for chunk in np.split(
            np.arange(len(pairs)), find_chunk_boundaries(costs[pairs].sum(1), _MAX_CHUNK_COST)
        ):
            if len(chunk) and budget.steps > 0:
                states[chunk] = decide_pairs(
                    *subgraphs.build_marked_graphs(pairs[chunk].ravel()), budget, has_invariants
                )[0]
        representatives[pairs[states == ISOMORPHIC, 1]] = pairs[states == ISOMORPHIC, 0]
        if has_invariants:
            decided[pairs[states == UNDECIDED, 1]] = False
            pending = pairs[states == NOT_ISOMORPHIC, 1]
        else:
            # The greedy pass is done. A stronger invariant avoids backtracking on most other pairs.
            pending = np.unique(pairs[states != ISOMORPHIC])
            keys[pending] = combine_keys(
                keys[pending], _compute_invariants(subgraphs, pending, budget)
            )
            has_invariants = True
    while (representatives != representatives[representatives]).any():
        representatives = representatives[representatives]
    return IsomorphismClasses(representatives, decided[representatives])


def _compute_invariants(
    subgraphs: _ItemSubgraphs, item_indices: Array, budget: StepBudget
) -> Array:
    """Return the strongest isomorphism invariant of each item that the budget allows.

    That is 1-WL with each node marked in turn, or else 1-WL, or else the constant 0.
    """
    sums = np.zeros(len(item_indices), np.uint64)
    costs = subgraphs.compute_costs()[item_indices]
    if not len(item_indices) or costs.sum() > budget.steps // 2:
        return sums
    sizes = subgraphs.graphs.sizes[subgraphs.graph_indices[item_indices]].sum(1)
    marks_nodes = (costs * sizes).sum() < budget.steps // 2
    total_costs = costs * sizes if marks_nodes else costs
    budget.steps -= int(total_costs.sum())
    for chunk in np.split(
        np.arange(len(item_indices)), find_chunk_boundaries(total_costs, _MAX_CHUNK_COST)
    ):
        graphs, colors = subgraphs.build_marked_graphs(item_indices[chunk])
        graph_indices = np.arange(len(chunk))
        if marks_nodes:
            graph_indices = offsets_to_index(graphs.offsets).astype(np.int64)
            nodes, offsets = gather_ranges(graphs.offsets, graph_indices)
            marked_nodes = (
                offsets[:-1] + np.arange(len(graph_indices)) - graphs.offsets[graph_indices]
            )
            graphs = graphs[graph_indices]
            colors = colors[nodes]
            colors[marked_nodes] = mix64(colors[marked_nodes])
        np.add.at(sums, chunk[graph_indices], combine_keys(refine_separately(graphs, colors)))
    return sums

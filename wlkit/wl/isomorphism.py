"""Decide isomorphism by individualisation and refinement, within a step budget.

An "isomorphic" verdict comes with a mapping that was verified without hashing. A "not isomorphic"
verdict follows from unequal colours, which a hash collision cannot cause.
"""

from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np

from wlkit.graphs import Graph, Items, Labels
from wlkit.graphs.ragged import offsets_to_index, sizes_to_offsets
from wlkit.runtime.kernels import Array, kernel
from wlkit.runtime.tiers import tiered
from wlkit.wl.color import engine
from wlkit.wl.color.arcs import build_wl_arcs, compute_initial_colors
from wlkit.wl.color.coloring import refine_separately
from wlkit.wl.hashing import combine_keys, find_representatives, mix64

IsomorphismVerdict = Literal["isomorphic", "not isomorphic", "undecided"]

MAX_STEPS = 10**8  # a step is one node or arc refined; this many take a few seconds
EXTRA_PASSES = 12  # passes over the input that are allowed in addition to the step limit
CALL_OVERHEAD = 3000  # the fixed cost of one call of the engine, in steps
_MAX_SEARCH_DEPTH = 300  # recursion levels
ISOMORPHIC, NOT_ISOMORPHIC, UNDECIDED = range(3)


class IsomorphismResult(NamedTuple):
    """A verdict and, for isomorphic graphs, the node mapping."""

    verdict: IsomorphismVerdict
    mapping: Array | None = None  # for each node of the first graph, its index in the second


class _BudgetExceededError(Exception):
    """The search exceeded its step budget or its maximum depth."""


@dataclass
class StepBudget:
    """The number of steps that a search may still take."""

    steps: int

    def consume_steps(self, steps: int) -> None:
        """Charge one engine call of `steps` steps, and raise if that exceeds the budget."""
        self.steps -= steps + CALL_OVERHEAD
        if self.steps < 0:
            raise _BudgetExceededError


def find_isomorphism(pair: Items, steps: int = MAX_STEPS) -> IsomorphismResult:
    """Search for an isomorphism that maps the first item of `pair` to the second.

    Labels, directions, loops and parallel edges must match; `fields` are ignored.

    Examples
    --------
    >>> import wlkit
    >>> find_isomorphism(Items(wlkit.read_graphs("c6-vs-2c3"))).verdict
    'not isomorphic'
    """
    graphs = pair.to_marked_graphs()
    colors = compute_initial_colors(graphs)
    states, mapping = decide_pairs(
        graphs, colors, StepBudget(steps + EXTRA_PASSES * count_nodes_and_arcs(graphs))
    )
    if states[0] != ISOMORPHIC:
        return IsomorphismResult("not isomorphic" if states[0] == NOT_ISOMORPHIC else "undecided")
    size = graphs.offsets[1]
    return IsomorphismResult("isomorphic", mapping[:size] - size)


def decide_pairs(
    pairs: Graph, colors: Array, budget: StepBudget, backtrack: bool = True
) -> tuple[Array, Array]:
    """Decide whether graphs 2i and 2i + 1 have an isomorphism that preserves `colors`.

    Returns each pair's state (ISOMORPHIC, NOT_ISOMORPHIC or UNDECIDED), and an array of shape
    [nodes] that maps the first graph of each isomorphic pair to the second. Without `backtrack`,
    only the greedy search runs.
    """
    states = np.full(len(pairs) // 2, UNDECIDED)
    mapping = np.arange(pairs.num_nodes)
    try:
        _match_greedily(pairs, colors.copy(), budget, states, mapping)
        for index in np.flatnonzero(states == UNDECIDED).tolist() if backtrack else ():
            start, middle, stop = pairs.offsets[2 * index : 2 * index + 3]
            search = _BacktrackingSearch(pairs[2 * index : 2 * index + 2], budget)
            pair_mapping = search.find_mapping(colors[start:stop])
            states[index] = NOT_ISOMORPHIC if pair_mapping is None else ISOMORPHIC
            if pair_mapping is not None:
                mapping[start:middle] = pair_mapping + middle
    except _BudgetExceededError:
        pass
    return states, mapping


def _match_greedily(
    pairs: Graph, colors: Array, budget: StepBudget, states: Array, mapping: Array
) -> None:
    """Individualise nodes in all pairs at once, without backtracking.

    This finds a mapping for most isomorphic pairs. It writes to `states` and `mapping`.
    """
    active = np.arange(len(states))
    nodes = np.arange(pairs.num_nodes)
    depth = 0
    while len(active):
        budget.consume_steps(count_nodes_and_arcs(pairs))
        digests = combine_keys(refine_separately(pairs, colors), pairs.sizes, pairs.arc_counts)
        digests_match = digests[::2] == digests[1::2]
        if not depth:
            states[active[~digests_match]] = NOT_ISOMORPHIC
        graph_index = offsets_to_index(pairs.offsets)
        candidate = np.empty(len(nodes), np.int64)
        is_isomorphism = _match_by_color(pairs, colors, digests_match, candidate)
        states[active[is_isomorphism]] = ISOMORPHIC
        is_mapped_node = (graph_index % 2 == 0) & is_isomorphism[graph_index // 2]
        mapping[nodes[is_mapped_node]] = nodes[candidate[is_mapped_node]]
        is_movable = mask_repeated_keys(combine_keys(colors, graph_index))
        stays_active = (
            digests_match
            & ~is_isomorphism
            & (np.bincount(graph_index[is_movable] // 2, minlength=len(digests_match)) > 0)
        )
        if not stays_active.any():
            return
        node_mask = stays_active[graph_index // 2]
        pairs = pairs[np.flatnonzero(stays_active.repeat(2))]
        active = active[stays_active]
        nodes = nodes[node_mask]
        colors = _individualize_nodes(pairs, colors[node_mask], is_movable[node_mask])
        depth += 1


def _individualize_nodes(graphs: Graph, colors: Array, is_movable: Array) -> Array:
    """Recolour one node in each connected component of the movable nodes; return `colors`.

    A node is movable if another node of its graph has its colour. Components with equal colour
    multisets are numbered, so that their individualised nodes get distinct colours.
    """
    roots = find_components(graphs.indptr, graphs.sources, is_movable)
    color_multisets = np.zeros(len(colors), np.uint64)
    np.add.at(color_multisets, roots, mix64(colors))
    order = np.lexsort((colors, roots))
    marked_nodes = order[np.flatnonzero(np.diff(roots[order], prepend=-1))]
    marked_nodes = marked_nodes[is_movable[marked_nodes]]
    component_classes = find_representatives(
        combine_keys(
            color_multisets[roots[marked_nodes]], offsets_to_index(graphs.offsets)[marked_nodes]
        )
    )
    class_order = np.argsort(component_classes, kind="stable")
    ranks_in_class = (
        np.arange(len(marked_nodes))
        - sizes_to_offsets(np.bincount(component_classes))[component_classes[class_order]]
    )
    marked_nodes = marked_nodes[class_order]
    colors[marked_nodes] = combine_keys(
        colors[marked_nodes], color_multisets[roots[marked_nodes]], ranks_in_class
    )
    return colors


def _match_by_color(pairs: Graph, colors: Array, pair_mask: Array, mapping: Array) -> Array:
    """Match nodes in order of (colour, index); return for which pairs that is an isomorphism.

    Only the pairs in `pair_mask` are tried. The candidate mappings are written to `mapping`.
    """
    order = np.lexsort((colors, offsets_to_index(pairs.offsets)))
    node_codes = (pairs.node_labels or Labels.unlabeled(pairs.num_nodes)).codes.astype(np.int64)
    arc_codes = (pairs.edge_labels or Labels.unlabeled(len(pairs.sources))).codes.astype(np.int64)
    return _verify_mappings(
        pairs.offsets,
        pairs.indptr,
        pairs.sources,
        node_codes,
        arc_codes,
        colors,
        order,
        pair_mask,
        mapping,
    )


class _BacktrackingSearch:
    """The complete search on one pair, pruned by automorphisms of the second graph."""

    def __init__(self, pair: Graph, budget: StepBudget) -> None:
        self.budget = budget
        self.sides = pair[0], pair[1]
        self.arcs = [build_wl_arcs(side) for side in self.sides]
        self.pairs = pair, pair[np.array([1, 1])]

    def find_mapping(self, colors: Array) -> Array | None:
        """Return an isomorphism that preserves `colors`, or None if there is none."""
        first, second = np.split(colors.copy(), 2)
        self._refine_colors(0, first)
        self._refine_colors(1, second)
        return self._extend_mapping(0, first, second, 0)

    def _refine_colors(self, side: int, colors: Array) -> bytes:
        """Refine the `colors` of graph `side` (0 or 1) in place, and return its digest."""
        self.budget.consume_steps(count_nodes_and_arcs(self.sides[side]))
        return engine.refine_colors(
            self.sides[side].offsets, self.arcs[side], colors, None
        ).digests.tobytes()

    def _individualize_node(self, side: int, colors: Array, node: int) -> tuple[Array, bytes]:
        """Give `node` a unique colour and refine; return the new colours and their digest."""
        colors = colors.copy()
        colors[node] = mix64(colors[node : node + 1])[0]
        return colors, self._refine_colors(side, colors)

    def _extend_mapping(
        self, side: int, source_colors: Array, target_colors: Array, depth: int
    ) -> Array | None:
        """Return a colour-preserving isomorphism from graph `side` to graph 1, or None."""
        if depth > _MAX_SEARCH_DEPTH:
            raise _BudgetExceededError
        size = len(source_colors)
        mapping = np.empty(2 * size, np.int64)
        if _match_by_color(
            self.pairs[side], np.append(source_colors, target_colors), np.ones(1, bool), mapping
        )[0]:
            return mapping[:size] - size
        cells, counts = np.unique(source_colors, return_counts=True)
        if len(cells) == size:
            return None
        cell = cells[counts.argmax()]
        marked_source, digest = self._individualize_node(
            side, source_colors, int(np.argmax(source_colors == cell))
        )
        is_excluded = np.zeros(size, bool)
        automorphisms: list[Array] = []
        first_failure = None
        for node in np.flatnonzero(target_colors == cell).tolist():
            if is_excluded[node]:
                continue
            marked_target, target_digest = self._individualize_node(1, target_colors, node)
            is_excluded[node] = True
            if target_digest != digest:
                continue
            if first_failure is None:
                first_failure = marked_target
            elif (
                automorphism := self._extend_mapping(1, first_failure, marked_target, depth + 1)
            ) is not None:
                automorphisms.append(automorphism)
                _expand_to_orbits(is_excluded, automorphisms)
                continue
            if (
                extension := self._extend_mapping(side, marked_source, marked_target, depth + 1)
            ) is not None:
                return extension
        return None


def _expand_to_orbits(mask: Array, permutations: list[Array]) -> None:
    """Extend `mask` in place to the union of its elements' orbits under `permutations`."""
    count = 0
    while count < (count := int(mask.sum())):
        for permutation in permutations:
            mask[permutation[mask]] = True


def count_nodes_and_arcs(graphs: Graph) -> int:
    return graphs.num_nodes + len(graphs.sources)


def mask_repeated_keys(keys: Array) -> Array:
    """Return, for each item, whether another item has the same key."""
    representatives = find_representatives(keys)
    return np.asarray(np.bincount(representatives)[representatives] > 1)


@tiered()
def find_components(indptr: Array, sources: Array, node_mask: Array) -> Array:
    """Return the smallest node index in each node's component of the subgraph on `node_mask`."""
    root = np.arange(len(node_mask))
    for node in range(len(node_mask)):
        if node_mask[node]:
            for source in sources[indptr[node] : indptr[node + 1]]:
                if node_mask[source]:
                    a, b = _find_root(root, root[node]), _find_root(root, root[source])
                    root[max(a, b)] = min(a, b)
    for node in range(len(node_mask)):
        root[node] = root[root[node]]
    return root


@kernel
def _find_root(root: Array, node: int) -> int:
    """Return the union-find root of `node`, with path halving."""
    while root[node] != node:
        root[node] = root[root[node]]
        node = root[node]
    return node


@tiered()
def _verify_mappings(
    offsets: Array,
    indptr: Array,
    sources: Array,
    node_codes: Array,
    arc_codes: Array,
    colors: Array,
    order: Array,
    pair_mask: Array,
    mapping: Array,
) -> Array:
    """Map each pair's nodes by position in `order`; return which mappings are isomorphisms.

    Each arc into a node must match a distinct arc into the node's image, with the mapped source and
    the same label.
    """
    is_valid = pair_mask.copy()
    list_heads = np.full(len(mapping), -1)  # per source, a list of arcs linked by `next_arc`
    next_arc = np.empty(len(sources), np.int64)
    for pair in range(len(pair_mask)):
        if not pair_mask[pair]:
            continue
        start, middle = offsets[2 * pair], offsets[2 * pair + 1]
        for position in range(start, middle):
            mapping[order[position]] = order[position + middle - start]
        for node in range(start, middle):
            target = mapping[node]
            matches = node_codes[node] == node_codes[target] and colors[node] == colors[target]
            matches &= indptr[node + 1] - indptr[node] == indptr[target + 1] - indptr[target]
            for arc in range(indptr[target], indptr[target + 1]):
                next_arc[arc] = list_heads[sources[arc]]
                list_heads[sources[arc]] = arc
            for arc in range(indptr[node], indptr[node + 1]):
                source = mapping[sources[arc]]
                previous, match = -1, list_heads[source]
                while match >= 0 and arc_codes[match] != arc_codes[arc]:
                    previous, match = match, next_arc[match]
                if match < 0:
                    matches = False
                    break
                if previous < 0:
                    list_heads[source] = next_arc[match]
                else:
                    next_arc[previous] = next_arc[match]
            if not matches:
                is_valid[pair] = False
                break
    return is_valid

"""Choose two nodes that 1-WL separates, and build their unfolding trees."""

from collections import Counter
from collections.abc import Hashable
from dataclasses import replace
from itertools import product

import numpy as np

from wlkit.graphs import Graph, Labels
from wlkit.records.picture import UnfoldingNode
from wlkit.runtime.kernels import Array
from wlkit.wl.color.coloring import refine_jointly

_MAX_LEAVES = 12  # of a tree that is drawn completely
_MAX_CHILDREN = 5  # of a node in a larger tree

type _Child = tuple[Hashable, int, int]  # (message, neighbour, arc index)


class UnfoldingTreeBuilder:
    """A builder of unfolding trees. `colors` holds 1-WL's colours, shape [rounds, num_nodes]."""

    def __init__(self, pair: Graph) -> None:
        self.second_offset = int(pair.offsets[1])
        last_round = int(refine_jointly(pair, None).rounds[0])
        self.colors = np.array([refine_jointly(pair, r).colors for r in range(last_round + 1)])
        self.incident_arcs: list[list[_Child]] = [[] for _ in range(pair.num_nodes)]
        codes = (pair.edge_labels or Labels.unlabeled(len(pair.sources))).codes.tolist()
        for arc, (source, target) in enumerate(pair.arcs.tolist()):
            kind = "loop" if source == target else "in"
            self.incident_arcs[target].append(((kind, codes[arc]), source, arc))
            if pair.directed and source != target:
                self.incident_arcs[source].append((("out", codes[arc]), target, arc))

    def find_differing_roots(
        self, first_roots: Array, second_roots: Array, round_: int
    ) -> tuple[int, ...]:
        """Return a root of each graph, with different colours at `round_`.

        Prefer colours that are rare among the other graph's roots.
        """
        colors = self._get_colors(round_)
        candidates = [
            (u, v) for u, v in product(first_roots, second_roots) if colors[u] != colors[v]
        ]
        best_pair = min(
            candidates,
            key=lambda nodes: (
                (colors[second_roots] == colors[nodes[0]]).sum()
                + (colors[first_roots] == colors[nodes[1]]).sum()
            ),
        )
        return tuple(map(int, best_pair))

    def pair_with_counterpart(self, node: int, round_: int) -> tuple[int, ...]:
        """Return `node` and a differently coloured node of the other graph, sorted; () if none.

        Prefer the node that shared the colour of `node` for the most rounds, and then one whose
        colour at `round_` is more frequent in its own graph.
        """
        nodes = np.arange(self.colors.shape[1])
        colors = self._get_colors(round_)
        in_same_graph = (nodes < self.second_offset) == (node < self.second_offset)
        candidates = nodes[~in_same_graph & (colors != colors[node])]
        if not len(candidates):
            return ()
        surplus = (colors[candidates, None] == colors) @ np.where(in_same_graph, -1, 1)
        shared_rounds = (self.colors[:, candidates] == self.colors[:, [node]]).sum(axis=0)
        return tuple(sorted((node, int(candidates[np.lexsort((surplus <= 0, -shared_rounds))[0]]))))

    def find_confused_nodes(self, keys: Array, roots: Array | None) -> tuple[tuple[int, ...], int]:
        """Return a node of each graph with equal `keys`, and the round when 1-WL separates them.

        Choose the earliest such round, among `roots` if given. Return `((), 0)` if there is none.
        """
        sides = np.split(np.arange(len(keys)), [self.second_offset]) if roots is None else roots
        first, second = (side.ravel() for side in np.meshgrid(*sides, indexing="ij"))
        has_equal_keys = keys[first] == keys[second]
        matches = np.argwhere(has_equal_keys & (self.colors[:, first] != self.colors[:, second]))
        if not len(matches):
            return (), 0
        round_, index = matches[0].tolist()
        return (int(first[index]), int(second[index])), round_

    def build_trees(self, tree_roots: tuple[int, ...], depth: int) -> tuple[UnfoldingNode, ...]:
        """Return the unfolding trees of both `tree_roots`, to `depth` levels.

        Small trees are complete. In larger ones, only one branch in which they differ is expanded.
        """
        if not tree_roots:
            return ()
        leaf_counts = [1] * len(self.incident_arcs)
        for _ in range(depth):
            leaf_counts = [
                max(1, sum(leaf_counts[v] for _, v, _ in arcs)) for arcs in self.incident_arcs
            ]
        expand_all = max(leaf_counts[node] for node in tree_roots) <= _MAX_LEAVES
        return tuple(
            self._expand_subtree(UnfoldingNode(node), counterpart, depth, expand_all)
            for node, counterpart in (tree_roots, tree_roots[::-1])
        )

    def _get_colors(self, round_: int) -> Array:
        return self.colors[min(round_, len(self.colors) - 1)]

    def _list_children(self, node: int, depth: int) -> list[_Child]:
        """Return the children of `node` in a tree of `depth`, sorted by their 1-WL message."""
        colors = self._get_colors(depth - 1)
        return sorted(((kind, int(colors[v])), v, arc) for kind, v, arc in self.incident_arcs[node])

    def _find_unmatched_children(self, node: int, counterpart: int, depth: int) -> list[_Child]:
        """Return the multiset difference of the children of `node` and of `counterpart`."""
        unmatched_counts = Counter(
            message for message, _, _ in self._list_children(counterpart, depth)
        )
        unmatched = []
        for child in self._list_children(node, depth):
            unmatched_counts[child[0]] -= 1
            if unmatched_counts[child[0]] < 0:
                unmatched.append(child)
        return unmatched

    def _expand_subtree(
        self, root: UnfoldingNode, counterpart: int | None, depth: int, expand_all: bool
    ) -> UnfoldingNode:
        """Return the leaf `root` with `depth` levels of children, compared with `counterpart`.

        Unless `expand_all`, equal children are merged, and only a node that has a `counterpart` in
        the other tree is expanded.
        """
        node = root.node
        if not depth or not (expand_all or counterpart is not None):
            return replace(root, truncated=bool(depth))
        unmatched = (
            [] if counterpart is None else self._find_unmatched_children(node, counterpart, depth)
        )
        counterpart_unmatched = (
            [] if counterpart is None else self._find_unmatched_children(counterpart, node, depth)
        )
        groups: dict[Hashable, list[_Child]] = {}
        for child in sorted(
            self._list_children(node, depth), key=lambda child: child not in unmatched
        ):
            groups.setdefault(child if expand_all else (child[0], child in unmatched), []).append(
                child
            )
        children = []
        for child, *duplicates in list(groups.values())[: None if expand_all else _MAX_CHILDREN]:
            child_counterpart = (
                counterpart_unmatched[0][1]
                if counterpart_unmatched and unmatched[:1] == [child]
                else None
            )
            subtree = UnfoldingNode(child[1], child[2], 1 + len(duplicates), child in unmatched)
            children.append(self._expand_subtree(subtree, child_counterpart, depth - 1, expand_all))
        return replace(root, children=tuple(children), truncated=len(children) < len(groups))

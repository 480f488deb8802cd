"""Build the Fürer pairs that decide whether a pattern can be counted (Zhang et al. 2024).

A subgraph count is a linear combination of the homomorphism counts from the pattern's homomorphic
images. The two graphs of an image's Fürer pair differ in the number of homomorphisms from it.
"""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import combinations

import networkx as nx
import numpy as np

from graph_zoo.regular import cfi, cfi_sizes
from wlkit.analysis.count.patterns import Pattern
from wlkit.graphs import Graph, Items, as_graph, as_graphs, concat_graphs
from wlkit.graphs.items import Level
from wlkit.wl.api import hash_graphs
from wlkit.wl.registry import parse_test

_MAX_TREE_PROBE_NODES = 32


@dataclass(frozen=True, eq=False)
class FurerProbe:
    """The Fürer pair over `base`, rooted at the first gadget node of each of `roots`."""

    base: nx.Graph
    twist: tuple[int, int]  # the edge of `base` that is twisted in the second graph
    roots: tuple[int, ...]  # nodes of `base`; empty at the graph level
    blowup: int = 1  # each node is replaced by this many copies with the same neighbours
    count_cache: dict[Pattern, list[int] | None] = field(default_factory=dict, init=False)

    def count_occurrences(self, pattern: Pattern) -> list[int] | None:
        """Return the cached counts of `pattern` in the two graphs, or None on overflow."""
        if pattern not in self.count_cache:
            try:
                self.count_cache[pattern] = pattern.count_occurrences(build_probe_items([self]))
            except OverflowError:
                self.count_cache[pattern] = None
        return self.count_cache[pattern]

    @cached_property
    def node_count(self) -> int:
        """The number of nodes in each of the two graphs."""
        return self.blowup * sum(cfi_sizes(self.base).values())

    @cached_property
    def graphs(self) -> Graph:
        pair = cfi(self.base, self.twist)
        if self.blowup > 1:
            block = np.ones((self.blowup, self.blowup))
            return as_graphs([nx.Graph(np.kron(nx.to_numpy_array(g), block)) for g in pair])
        return as_graphs(pair)

    @property
    def root_indices(self) -> list[int]:
        """The graph-local indices of the root nodes, which are equal in the two graphs."""
        sizes = cfi_sizes(self.base)
        gadget_offsets = dict(zip(sizes, np.cumsum([0, *sizes.values()]).tolist(), strict=False))
        return [self.blowup * gadget_offsets[root] for root in self.roots]


def build_probe_items(probes: list[FurerProbe]) -> Items:
    """Return the items of `probes` as consecutive pairs."""
    graphs = concat_graphs([probe.graphs for probe in probes])
    if not probes[0].roots:
        return Items(graphs)
    return orient_links(
        Items.from_roots(graphs, [probe.root_indices for probe in probes for _ in range(2)])
    )


def orient_links(items: Items) -> Items:
    """Return `items` with links as ordered pairs, so that (u, v) and (v, u) have separate keys."""
    if items.level != "link":
        return items
    return Items(replace(items.graphs, directed=True), items.nodes)


class ProbeCache:
    """The probes of each homomorphic image, shared by all patterns that have that image."""

    def __init__(self, level: Level) -> None:
        self.level = level
        self._probes_by_image: dict[str, list[FurerProbe]] = {}

    def list_probes(self, pattern: Pattern) -> list[FurerProbe]:
        """Return the probes of all homomorphic images of `pattern`, smallest first."""
        probes = []
        for key, image in _iter_homomorphic_images(pattern):
            if key not in self._probes_by_image:
                self._probes_by_image[key] = list(
                    filter(_is_informative, self._iter_image_probes(image))
                )
            probes += self._probes_by_image[key]
        return sorted(probes, key=lambda probe: probe.node_count)

    def _iter_image_probes(self, image: nx.Graph) -> Iterator[FurerProbe]:
        """Yield the probes of `image`: at the node or link level, some for each orbit of roots."""
        if self.level == "graph":
            yield FurerProbe(image, next(iter(image.edges)), ())
            return
        graph = as_graph(image)
        all_roots = np.arange(len(image))[:, None] if self.level == "node" else graph.arcs
        orbits = parse_test("2-fwl").compute_keys(
            orient_links(Items(graph, all_roots.astype(np.int64))), None
        )
        representatives = np.sort(np.unique(orbits, return_index=True)[1])
        for roots in map(tuple, all_roots[representatives].tolist()):
            # A K4 at the roots hides the twist from any test that cannot keep the roots pebbled.
            anchored = image.copy()
            anchored.add_edges_from(
                combinations([*roots, *range(len(image), len(image) + 4)][:4], 2)
            )
            for component in nx.connected_components(image.subgraph(set(image) - set(roots))):
                twist = min(component), next(iter(image[min(component)]))
                yield FurerProbe(image, twist, roots)
                if not nx.is_tree(image):
                    yield FurerProbe(anchored, twist, roots)


def _is_informative(probe: FurerProbe) -> bool:
    """Return whether `probe` is worth running, which the large pair of a tree is not.

    1-WL counts the homomorphisms from a tree, so a tree's pair only tests a model's depth.
    """
    return probe.node_count <= _MAX_TREE_PROBE_NODES or not nx.is_tree(probe.base)


def _iter_homomorphic_images(pattern: Pattern) -> Iterator[tuple[str, nx.Graph]]:
    """Yield the fingerprint and graph of each homomorphic image, up to isomorphism.

    2-FWL separates all non-isomorphic graphs of this size. For a count of homomorphisms, only the
    pattern itself is yielded.
    """
    candidates = [pattern.nx_graph]
    while candidates:
        distinct = dict(zip(hash_graphs(candidates, "2-fwl"), candidates, strict=True))
        yield from distinct.items()
        if pattern.homomorphisms:
            return
        candidates = [
            _merge_nodes(g, u, v) for g in distinct.values() for u, v in sorted(nx.non_edges(g))
        ]


def _merge_nodes(graph: nx.Graph, u: int, v: int) -> nx.Graph:
    """Return `graph` with nodes `u` and `v` identified, and the nodes renumbered from 0."""
    low, high = sorted((u, v))
    new_index = [low if node == high else node - (node > high) for node in range(len(graph))]
    merged = nx.empty_graph(len(graph) - 1)
    merged.add_edges_from((new_index[a], new_index[b]) for a, b in graph.edges)
    return merged

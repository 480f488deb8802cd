"""Parse the patterns to count, and count their occurrences in graphs."""

import os
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import networkx as nx
import numpy as np

from wlkit.errors import InputError, TooLargeError
from wlkit.graphs import Graph, Items, as_graph
from wlkit.io import read_graphs
from wlkit.io.writing import list_lossless_formats
from wlkit.runtime.kernels import Array, kernel

MAX_PATTERN_NODES = 10
_MAX_STEPS = 10**9  # of one backtracking search
_MAX_COUNT = 2**52  # leaves room in int64 for sums of counts
_FAMILIES = {"c": nx.cycle_graph, "p": nx.path_graph, "k": nx.complete_graph}


@dataclass(frozen=True, eq=False)
class Pattern:
    """A small connected graph, counted as a subgraph or by the homomorphisms from it."""

    graph: Graph
    homomorphisms: bool

    def count_occurrences(self, items: Items) -> list[int]:
        """Count the occurrences in each graph, or those that cover each node or edge of `items`.

        Raise OverflowError if a count or the search exceeds its limit.
        """
        graphs = items.graphs
        if items.nodes is None:
            total = self._count_maps(graphs, np.arange(graphs.num_nodes)[:, None], [[0]])
            map_counts = np.add.reduceat(total, graphs.offsets[:-1])
        else:
            pattern_nodes = np.arange(self.graph.num_nodes)[:, None]
            roots = pattern_nodes if items.level == "node" else self.graph.arcs
            map_counts = self._count_maps(graphs, items.nodes, roots.tolist())
        return [map_count // self._automorphism_count for map_count in map_counts.tolist()]

    @cached_property
    def nx_graph(self) -> nx.Graph:
        return self.graph.to_networkx()

    @cached_property
    def _automorphism_count(self) -> int:
        """The number of maps that give one subgraph; 1 when homomorphisms are counted."""
        nodes = np.arange(self.graph.num_nodes)[:, None]
        return 1 if self.homomorphisms else int(self._count_maps(self.graph, nodes, [[0]]).sum())

    def _count_maps(self, graphs: Graph, root_images: Array, roots: list[list[int]]) -> Array:
        """Count the maps that send any of the node tuples `roots` to each row of `root_images`."""
        adjacency = nx.to_numpy_array(self.nx_graph, dtype=bool)
        total = np.zeros(len(root_images), np.int64)
        for order in map(list, roots):
            while len(order) < len(adjacency):  # the most constrained node comes next
                priorities = adjacency[order].sum(axis=0) * np.minimum(adjacency.sum(axis=0), 2)
                priorities[order] = -1
                order.append(int(priorities.argmax()))
            ordered_adjacency = np.ascontiguousarray(adjacency[np.ix_(order, order)])
            root_images = np.ascontiguousarray(root_images, np.int64)
            total += _count_extensions(
                graphs.indptr, graphs.sources, ordered_adjacency, self.homomorphisms, root_images
            )
        return total


def parse_patterns(patterns: Any, homomorphisms: bool) -> dict[str, Pattern]:
    """Parse patterns by name from comma-separated text, a list, a mapping or a single graph."""
    if isinstance(patterns, str) and not os.path.exists(patterns):
        patterns = [name.strip() for name in patterns.split(",") if name.strip()]
    if isinstance(patterns, Mapping) and not isinstance(patterns, nx.Graph):
        graphs_by_name = {str(name): as_graph(graph) for name, graph in patterns.items()}
    else:
        is_collection = isinstance(patterns, Iterable) and not isinstance(patterns, str | nx.Graph)
        graphs_by_name = {}
        for index, pattern in enumerate(patterns if is_collection else [patterns]):
            is_name = isinstance(pattern, str | os.PathLike)
            graphs_by_name |= (
                _load_named_patterns(os.fspath(pattern))
                if is_name
                else {str(index): as_graph(pattern)}
            )
    if not graphs_by_name:
        raise InputError("patterns is empty; name at least one pattern")
    for name, graph in graphs_by_name.items():
        _validate_size(name, graph.num_nodes)
        is_simple = (
            list_lossless_formats(graph)[0] == "graph6" and len(graph) == 1 and graph.num_edges
        )
        if not (is_simple and nx.is_connected(graph.to_networkx())):
            raise InputError(
                f"the pattern {name} must be one connected, undirected graph with an edge, "
                "and no labels, loops or parallel edges"
            )
    return {name: Pattern(graph, homomorphisms) for name, graph in graphs_by_name.items()}


def _load_named_patterns(name: str) -> dict[str, Graph]:
    """Build the cycle, path or clique `name`, or else read the graphs of the source `name`."""
    if match := re.fullmatch(r"([cpk])([0-9]{1,9})", name.lower()):
        node_count = int(match[2])
        _validate_size(name, node_count)
        if match[1] == "c" and node_count < 3:
            raise InputError(f"a cycle has at least three nodes; got {name}")
        return {name: as_graph(_FAMILIES[match[1]](node_count))}
    try:
        graphs = read_graphs(name)
    except InputError as error:
        raise InputError(f"a pattern is cN, pN, kN or a file of graphs. {error}") from None
    return {name: graphs} if len(graphs) == 1 else {f"{name}@{i}": g for i, g in enumerate(graphs)}


def _validate_size(name: str, node_count: int) -> None:
    if node_count > MAX_PATTERN_NODES:
        raise TooLargeError(
            f"the pattern {name} has {node_count:,} nodes; the limit is {MAX_PATTERN_NODES}"
        )


@kernel
def _count_extensions(
    indptr: Array, neighbors: Array, adjacency: Array, homomorphisms: bool, root_images: Array
) -> Array:
    """Count the extensions of each root assignment to the whole pattern, by backtracking.

    `indptr` and `neighbors` are the graph in CSR form, and `adjacency` is the pattern's matrix in
    search order. Each row of `root_images`, shape [item_count, root_count], holds the images of the
    first pattern nodes. Maps are injective unless `homomorphisms` is set.
    """
    node_count, root_count = len(adjacency), root_images.shape[1]
    if node_count == root_count:
        return np.ones(len(root_images), np.int64)
    counts = np.zeros(len(root_images), np.int64)
    # Bit j of required_mask[i] is set if pattern node i is adjacent to the earlier node j.
    required_mask = np.zeros(node_count, np.int64)
    parent = np.zeros(node_count, np.int64)
    for i in range(node_count):
        for j in range(i):
            if adjacency[i, j]:
                required_mask[i] |= 1 << j
                parent[i] = j
    first_leaf = node_count  # a homomorphism maps the leaves from this index on independently
    while homomorphisms and first_leaf > root_count + 1 and adjacency[first_leaf - 1].sum() == 1:
        first_leaf -= 1
    steps = 0
    # Bit j of adjacent_mask[v] is set if graph node v is a neighbour of image[j].
    adjacent_mask = np.zeros(len(indptr) - 1, np.int64)
    used_mask = np.zeros(len(adjacent_mask), np.int64)
    image, cursor = np.zeros((2, node_count), np.int64)
    for row in range(len(root_images)):
        for i in range(root_count):
            image[i] = root_images[row, i]
            _toggle_assignment(indptr, neighbors, image[i], 1 << i, adjacent_mask, used_mask)
        depth = root_count
        cursor[depth] = indptr[image[parent[depth]]]
        while depth >= root_count:
            if cursor[depth] == indptr[image[parent[depth]] + 1]:
                depth -= 1
                _toggle_assignment(
                    indptr, neighbors, image[depth], 1 << depth, adjacent_mask, used_mask
                )
                continue
            node = np.int64(neighbors[cursor[depth]])
            cursor[depth] += 1
            steps += 1
            if steps > _MAX_STEPS:
                raise OverflowError
            if required_mask[depth] & ~adjacent_mask[node] or (
                used_mask[node] and not homomorphisms
            ):
                continue
            image[depth] = node
            if depth + 1 == first_leaf:
                extension_count = 1.0
                for leaf in range(first_leaf, node_count):
                    extension_count *= indptr[image[parent[leaf]] + 1] - indptr[image[parent[leaf]]]
                if counts[row] + extension_count > _MAX_COUNT:
                    raise OverflowError
                counts[row] += int(extension_count)
                continue
            _toggle_assignment(indptr, neighbors, node, 1 << depth, adjacent_mask, used_mask)
            depth += 1
            cursor[depth] = indptr[image[parent[depth]]]
        for i in range(depth):
            _toggle_assignment(indptr, neighbors, image[i], 1 << i, adjacent_mask, used_mask)
    return counts


@kernel
def _toggle_assignment(
    indptr: Array, neighbors: Array, node: Any, bit: int, adjacent_mask: Array, used_mask: Array
) -> None:
    """Assign the pattern node with mask `bit` to graph node `node`, or undo that assignment."""
    used_mask[node] ^= bit
    for arc in range(indptr[node], indptr[node + 1]):
        adjacent_mask[neighbors[arc]] ^= bit

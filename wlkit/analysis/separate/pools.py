"""Generate the pools of graphs that `separate` searches, smallest first."""

from collections import defaultdict
from collections.abc import Iterator
from functools import cache
from itertools import combinations, compress
from typing import NamedTuple

import networkx as nx
import numpy as np

from graph_zoo import GEOMETRIC_PAIRS, PAIRS, SUITES
from graph_zoo.families import (
    MAX_ATLAS_NODES,
    colored_graphs,
    cycle_unions,
    regular_graphs,
    small_graphs,
)
from graph_zoo.regular import cfi, cfi_sizes
from wlkit.graphs import Graph, Items, as_graphs, concat_graphs
from wlkit.graphs.domain import Domain
from wlkit.wl.registry import parse_test

MAX_ALL_NODES = 9
MAX_COLORED_NODES = 5
_MAX_FURER_NODES = 32
_MAX_ZOO_NODES = 64


class GraphPool(NamedTuple):
    """Graphs among which all pairs are searched."""

    max_nodes: int  # of its largest graphs
    graphs: Graph
    zoo_names: tuple[str, ...] = ()  # of the zoo pairs at the start of `graphs`

    def restrict(self, domain: Domain) -> "GraphPool":
        """Return the graphs within `domain`. A zoo pair keeps its name only if both remain."""
        is_inside = domain.mask_graphs(self.graphs)
        if is_inside.all():
            return self
        zoo_mask = is_inside[: 2 * len(self.zoo_names)].reshape(-1, 2)
        zoo_mask &= zoo_mask.all(1, keepdims=True)  # a view of `is_inside`
        names = tuple(compress(self.zoo_names, zoo_mask[:, 0]))
        return GraphPool(self.max_nodes, self.graphs[is_inside], names)


@cache
def enumerate_graphs(node_count: int) -> Graph:
    """Return one graph of each isomorphism class on `node_count` nodes.

    Beyond the graph atlas, each graph with one node fewer is extended by a node of minimum degree.
    """
    if node_count <= MAX_ATLAS_NODES:
        return as_graphs(small_graphs(node_count))
    parents = enumerate_graphs(node_count - 1)
    last = node_count - 1
    matrices = np.zeros((len(parents), node_count, node_count), np.bool_)
    matrices[parents.sources // last, parents.sources % last, parents.targets % last] = True
    neighbor_masks = (np.arange(2**last)[:, None] >> np.arange(last) & 1).astype(np.int8)
    degrees = np.diff(parents.indptr).reshape(-1, 1, last).astype(np.int8) + neighbor_masks
    parent_indices, mask_indices = np.nonzero(degrees.min(axis=2) >= neighbor_masks.sum(axis=1))
    matrices = matrices[parent_indices]
    matrices[:, :last, last] = neighbor_masks[mask_indices]
    graph_indices, u, v = np.nonzero(np.triu(matrices))
    edges = np.stack([u, v], axis=1) + graph_indices[:, None] * node_count
    candidates = Graph.from_edges([node_count] * len(matrices), edges)
    # SSWL separates all non-isomorphic graphs of this size.
    keys = parse_test("sswl").compute_keys(Items(candidates), None)
    return candidates[np.sort(np.unique(keys, return_index=True)[1])]


def iter_exhaustive_pools(max_nodes: int) -> Iterator[GraphPool]:
    """Yield, for each n up to `max_nodes`, the pool of all unlabelled graphs of up to n nodes."""
    for node_count in range(1, max_nodes + 1):
        yield GraphPool(
            node_count, concat_graphs([enumerate_graphs(size) for size in range(1, node_count + 1)])
        )


def iter_colored_pools() -> Iterator[GraphPool]:
    """Yield, for each n up to `MAX_COLORED_NODES`, all two-coloured graphs of up to n nodes."""
    graphs = []
    for node_count in range(1, MAX_COLORED_NODES + 1):
        graphs += colored_graphs(node_count, connected=False)
        yield GraphPool(node_count, as_graphs(graphs))


def iter_geometric_pools() -> Iterator[GraphPool]:
    """Yield each zoo pair with coordinates as a pool, the smallest first."""
    pairs = {name: as_graphs(pair.build()) for name, pair in GEOMETRIC_PAIRS.items()}
    for name in sorted(pairs, key=lambda name: pairs[name].num_nodes):
        yield GraphPool(int(pairs[name].sizes.max()), pairs[name], (name,))


def iter_family_pools(min_nodes: int, max_base_nodes: int) -> Iterator[GraphPool]:
    """Yield a pool of zoo pairs, Fürer pairs and regular graphs for each size from `min_nodes`.

    The base graphs of the Fürer pairs have up to `max_base_nodes` nodes.
    """
    zoo_pairs_by_size: dict[int, dict[str, list[nx.Graph]]] = defaultdict(dict)
    for name, pair in _iter_zoo_pairs():
        if len(pair[0]) == len(pair[1]) <= _MAX_ZOO_NODES and "node_attr" not in pair[0].graph:
            zoo_pairs_by_size[len(pair[0])][name] = pair
    bases_by_size: dict[int, list[nx.Graph]] = defaultdict(list)
    for node_count in range(3, max_base_nodes + 1):
        graphs = enumerate_graphs(node_count)
        sizes = (2.0 ** (np.diff(graphs.indptr) - 1)).reshape(-1, node_count).sum(axis=1)
        for base in map(Graph.to_networkx, graphs[sizes <= _MAX_FURER_NODES]):
            if nx.is_connected(base) and not nx.is_tree(base):
                bases_by_size[sum(cfi_sizes(base).values())].append(base)
    for node_count in sorted(
        size for size in {*zoo_pairs_by_size, *bases_by_size} if size >= min_nodes
    ):
        pool_graphs = [graph for pair in zoo_pairs_by_size[node_count].values() for graph in pair]
        pool_graphs += [graph for base in bases_by_size[node_count] for graph in cfi(base)]
        yield GraphPool(
            node_count,
            as_graphs(pool_graphs + _build_regular_graphs(node_count)),
            tuple(zoo_pairs_by_size[node_count]),
        )


def _iter_zoo_pairs() -> Iterator[tuple[str, list[nx.Graph]]]:
    """Yield the name and graphs of each unrooted zoo pair, and of each Fürer and path pair."""
    yield from ((name, list(pair.build())) for name, pair in PAIRS.items() if not pair.roots)
    for name in ("furer", "paths"):
        graphs = list(SUITES[name].build())
        yield from ((f"{name}@{i},{i + 1}", graphs[i : i + 2]) for i in range(0, len(graphs), 2))


def _build_regular_graphs(node_count: int) -> list[nx.Graph]:
    """Return cycle unions, circulants and some 3- and 4-regular graphs; none above 20 nodes."""
    if node_count > 20:
        return []
    offset_pairs = combinations(range(1, node_count // 2 + 1), 2)
    graphs = [
        *cycle_unions(max(node_count, 3)),
        *(nx.circulant_graph(node_count, offsets) for offsets in offset_pairs),
    ]
    for degree in (3, 4):
        if degree < node_count and node_count * degree % 2 == 0:
            graphs += regular_graphs(node_count, degree, 15)
    return graphs

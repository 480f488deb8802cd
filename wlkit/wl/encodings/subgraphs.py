"""Count small subgraphs at each node, ignoring directions, loops and parallel edges."""

from functools import cache
from itertools import combinations, permutations

import numpy as np

from wlkit.errors import TooLargeError
from wlkit.graphs import Graph
from wlkit.graphs.ragged import sizes_to_offsets
from wlkit.runtime.kernels import Array, kernel, run_in_chunks
from wlkit.runtime.tiers import tiered
from wlkit.wl.hashing import mix64

_MAX_STEPS = 10**11


def simplify_graphs(graphs: Graph) -> Graph:
    """Return undirected, unlabelled copies of `graphs` without loops or parallel edges."""
    n = max(graphs.num_nodes, 1)
    u, v = graphs.arcs.astype(np.int64).T
    keys = np.sort((np.minimum(u, v) * n + np.maximum(u, v))[u != v if graphs.directed else u < v])
    edges = np.divmod(keys[np.diff(keys, prepend=-1) > 0], n)
    return Graph.from_edges(graphs.sizes, np.stack(edges, axis=1))


def count_cycles(graphs: Graph, max_length: int) -> Array:
    """Count the cycles of each length from 3 through each node; shape [nodes, max_length - 2]."""
    simple_graphs = simplify_graphs(graphs)
    if max_length == 3:
        return _count_triangles(simple_graphs)[:, None]
    # The number of non-backtracking walks bounds the number of paths to enumerate.
    degrees = np.diff(simple_graphs.indptr)
    targets = simple_graphs.targets
    previous_walks: Array = degrees
    walks = np.bincount(targets, degrees[simple_graphs.sources] - 1.0, len(degrees))
    for _ in range(min(max_length, int(simple_graphs.sizes.max(initial=0))) - 3):
        extended_walks = np.bincount(targets, walks[simple_graphs.sources], len(degrees))
        previous_walks, walks = walks, extended_walks - (degrees - 1) * previous_walks
    work = _require_step_limit(
        walks.sum() + previous_walks.sum(), f"counting cycles of up to {max_length} nodes"
    )
    counts = np.zeros((simple_graphs.num_nodes, max_length - 2), np.int64)
    run_in_chunks(
        _count_node_cycles,
        len(simple_graphs),
        work,
        simple_graphs.offsets,
        simple_graphs.indptr,
        simple_graphs.sources,
        counts,
    )
    return counts


def hash_graphlet_counts(graphs: Graph, size: int) -> Array:
    """Hash the multiset of connected induced `size`-node subgraphs that contain each node."""
    simple_graphs = simplify_graphs(graphs)
    star_count = (np.diff(simple_graphs.indptr) ** (size - 1.0)).sum()
    work = _require_step_limit(star_count, f"counting subgraphs of {size} nodes")
    hashes = np.zeros(simple_graphs.num_nodes, np.uint64)
    arrays = simple_graphs.offsets, simple_graphs.indptr, simple_graphs.sources
    run_in_chunks(
        _enumerate_graphlets,
        len(simple_graphs),
        work,
        *arrays,
        size,
        _hash_isomorphism_classes(size),
        hashes,
    )
    return hashes


def _require_step_limit(steps: float, job: str) -> int:
    """Return `steps` as an integer, or raise TooLargeError if it exceeds `_MAX_STEPS`."""
    if not steps <= _MAX_STEPS:
        raise TooLargeError(f"{job} may need {steps:.1e} steps; the limit is {_MAX_STEPS:.0e}")
    return int(steps)


def _count_triangles(simple_graphs: Graph) -> Array:
    """Return the number of triangles through each node."""
    # Edges are oriented from lower to higher degree, so a hub's arcs are not scanned repeatedly.
    n = simple_graphs.num_nodes
    rank = np.diff(simple_graphs.indptr) * n + np.arange(n)
    tails = simple_graphs.targets
    is_forward = rank[tails] < rank[simple_graphs.sources]
    indptr = sizes_to_offsets(np.bincount(tails[is_forward], minlength=n))
    return _enumerate_triangles(indptr, simple_graphs.sources[is_forward])


@cache
def _hash_isomorphism_classes(size: int) -> Array:
    """Return a hash of the isomorphism class of each adjacency bitmask on `size` nodes.

    The edge between nodes i < j is bit j (j - 1) / 2 + i.
    """
    bit = {(i, j): j * (j - 1) // 2 + i for i, j in combinations(range(size), 2)}
    masks = np.arange(2 ** len(bit))
    images = [
        sum(
            (masks >> bit_index & 1) << bit[min(p[i], p[j]), max(p[i], p[j])]
            for (i, j), bit_index in bit.items()
        )
        for p in permutations(range(size))
    ]
    return np.asarray(mix64(np.array(images).min(axis=0).astype(np.uint64)))


@tiered(lambda indptr, heads: len(indptr) + len(heads) ** 1.5)
def _enumerate_triangles(indptr: Array, heads: Array) -> Array:
    """Return the number of triangles through each node of an acyclically oriented graph."""
    counts = np.zeros(len(indptr) - 1, np.int64)
    seen_by = np.full(len(counts), -1)
    for u in range(len(counts)):
        for v in heads[indptr[u] : indptr[u + 1]]:
            seen_by[v] = u
        for v in heads[indptr[u] : indptr[u + 1]]:
            for w in heads[indptr[v] : indptr[v + 1]]:
                if seen_by[w] == u:
                    counts[u] += 1
                    counts[v] += 1
                    counts[w] += 1
    return counts


@kernel
def _count_node_cycles(
    start: int, stop: int, offsets: Array, indptr: Array, neighbors: Array, counts: Array
) -> None:
    """Add to `counts` the cycles through each node of graphs `start:stop`, by depth-first search.

    Each cycle is counted once: from its smallest node, in the direction of the smaller neighbour.
    """
    path, cursor = np.empty((2, counts.shape[1] + 2), np.int64)
    on_path = np.zeros(len(counts), np.bool_)
    adjacent_root = np.full(len(counts), -1)
    for min_node in range(offsets[start], offsets[stop]):
        for node in neighbors[indptr[min_node] : indptr[min_node + 1]]:
            adjacent_root[node] = min_node
        path[0] = min_node
        cursor[0] = indptr[min_node]
        depth = 0
        while depth >= 0:
            if cursor[depth] == indptr[path[depth] + 1]:
                on_path[path[depth]] = False
                depth -= 1
                continue
            node = neighbors[cursor[depth]]
            cursor[depth] += 1
            if node <= min_node or on_path[node]:
                continue
            path[depth + 1] = node
            if depth and adjacent_root[node] == min_node and path[1] < node:
                for i in range(depth + 2):
                    counts[path[i], depth - 1] += 1
            if depth + 2 < len(path):
                depth += 1
                cursor[depth] = indptr[node]
                on_path[node] = True


@kernel
def _enumerate_graphlets(
    start: int,
    stop: int,
    offsets: Array,
    indptr: Array,
    neighbors: Array,
    size: int,
    class_hashes: Array,
    hashes: Array,
) -> None:
    """Add the class hash of each graphlet in graphs `start:stop` to the `hashes` of its nodes.

    This is Wernicke's enumeration: a subgraph grows from its smallest node, and takes candidates in
    order of discovery.
    """
    # Bit i of a node's entry is set if the node is adjacent to `subgraph[i]`.
    adjacency_bits = np.zeros(len(hashes), np.uint8)
    candidates = np.empty(len(hashes), np.int64)
    subgraph, masks, cursor, ends = np.zeros((4, size + 1), np.int64)
    for min_node in range(offsets[start], offsets[stop]):
        candidates[0] = min_node
        cursor[0] = depth = 0
        ends[0] = 1
        while depth >= 0:
            if cursor[depth] == ends[depth]:
                depth -= 1
                if depth >= 0:
                    for neighbor in neighbors[
                        indptr[subgraph[depth]] : indptr[subgraph[depth] + 1]
                    ]:
                        adjacency_bits[neighbor] -= 1 << depth
                continue
            node = subgraph[depth] = candidates[cursor[depth]]
            cursor[depth] += 1
            masks[depth + 1] = (
                masks[depth] | np.int64(adjacency_bits[node]) << depth * (depth - 1) // 2
            )
            if depth + 1 == size:
                for i in range(size):
                    hashes[subgraph[i]] += class_hashes[masks[size]]
                continue
            end = ends[depth]
            for neighbor in neighbors[indptr[node] : indptr[node + 1]]:
                if neighbor > min_node and not adjacency_bits[neighbor]:
                    candidates[end] = neighbor
                    end += 1
                adjacency_bits[neighbor] += 1 << depth
            depth += 1
            cursor[depth] = cursor[depth - 1]
            ends[depth] = end

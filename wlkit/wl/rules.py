"""Express each aggregator as a refinement rule, which bounds its model for all weights."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

import numpy as np

from wlkit.graphs import Graph
from wlkit.graphs.ragged import offsets_to_index
from wlkit.runtime.kernels import Array
from wlkit.runtime.tiers import tiered
from wlkit.wl.color.arcs import Arcs, compute_initial_colors, sum_neighbors
from wlkit.wl.hashing import SELF_WEIGHT, find_representatives, mix64

Statistic = Literal["multiset", "proportions", "set", "normalized", "nothing"]


@dataclass(frozen=True)
class Rule:
    """The inputs of a node's next colour. Only incoming arcs are aggregated."""

    statistic: Statistic  # what the aggregator retains of the neighbours' colours
    has_root_term: bool = True  # the node's current colour is a separate input
    closed_neighborhood: bool = False  # the node is aggregated as one more neighbour
    drops_loops: bool = False
    edge_labels: bool = False

    def reads_all_structure(self, graphs: Graph) -> bool:
        """Return whether the rule reads all the structure of `graphs` that 1-WL reads."""
        return not (
            graphs.directed or graphs.num_loops or (graphs.edge_labels and not self.edge_labels)
        )


MULTISET = Rule("multiset")
CLOSED_MULTISET = Rule("multiset", has_root_term=False, closed_neighborhood=True)
PROPORTIONS = Rule("proportions")
CLOSED_PROPORTIONS = Rule(
    "proportions", has_root_term=False, closed_neighborhood=True, drops_loops=True
)
ATTENTION = Rule("proportions", closed_neighborhood=True, drops_loops=True)
NORMALIZED = Rule("normalized", has_root_term=False, closed_neighborhood=True, drops_loops=True)
SET = Rule("set")
NO_NEIGHBORS = Rule("nothing")

AGGREGATORS = {
    "gin": MULTISET,
    "gin-0": CLOSED_MULTISET,
    "gcn": NORMALIZED,
    "gcn-mean": CLOSED_PROPORTIONS,
    "sage-mean": PROPORTIONS,
    "sage-max": SET,
    "gat": ATTENTION,
}
READOUTS: dict[str, Statistic] = {"sum": "multiset", "mean": "proportions", "max": "set"}


class Aggregator:
    """Hashes a `statistic` of each receiver's neighbour colours, as a weighted sum over `arcs`."""

    def __init__(self, statistic: Statistic, arcs: Arcs) -> None:
        self.statistic = statistic
        degrees = np.diff(arcs.indptr)
        if statistic == "proportions":
            arcs = arcs._replace(
                weights=arcs.weights * _compute_reciprocals(degrees)[offsets_to_index(arcs.indptr)]
            )
        elif statistic == "normalized":
            arcs = arcs._replace(
                weights=_compute_gcn_weights(degrees, arcs.neighbors, offsets_to_index(arcs.indptr))
            )
        elif statistic == "nothing":
            arcs = arcs._replace(weights=np.zeros(1, np.uint64))
        self.arcs = arcs.make_read_only()

    def __call__(self, colors: Array) -> Array:
        arcs = self.arcs
        if self.statistic == "set":
            arcs = arcs._replace(
                weights=_mask_duplicate_colors(
                    arcs.indptr, arcs.neighbors, find_representatives(colors)
                )
            )
        return sum_neighbors(arcs, colors)


def iter_layer_colors(rule: Rule, graphs: Graph) -> Iterator[Array]:
    """Yield node colours after layer 1, 2, ..., indefinitely, comparable across `graphs`."""
    pairs = graphs.arcs
    weights: Array = np.ones(len(pairs), np.uint64)
    if rule.edge_labels and graphs.edge_labels:
        weights = graphs.edge_labels.hashes[graphs.edge_labels.codes] | 1
    if rule.drops_loops:
        is_not_loop = pairs[:, 0] != pairs[:, 1]
        pairs, weights = pairs[is_not_loop], weights[is_not_loop]
    if rule.closed_neighborhood:
        nodes = np.arange(graphs.num_nodes, dtype=np.uint32)
        pairs = np.concatenate([pairs, np.stack([nodes, nodes], axis=1)])
        weights = np.concatenate([weights, np.ones(len(nodes), np.uint64)])
    aggregate = Aggregator(rule.statistic, Arcs.from_pairs(graphs.num_nodes, pairs, weights))
    colors = compute_initial_colors(graphs)
    while True:
        colors = mix64(
            aggregate(colors) + colors * (SELF_WEIGHT if rule.has_root_term else np.uint64(0))
        )
        yield colors


def _compute_reciprocals(counts: Array) -> Array:
    """Return the exact 1 / count modulo 2 ** 64, all scaled by one power of two.

    An even count has no inverse modulo 2 ** 64; the common scale cancels its factors of two.
    """
    counts = np.maximum(counts, 1).astype(np.uint64)
    powers_of_two = counts & (~counts + 1)
    odd_factors = counts // powers_of_two
    inverse = odd_factors.copy()
    for _ in range(5):  # each Newton step doubles the number of correct bits, initially 3
        inverse *= 2 - odd_factors * inverse
    return np.asarray(inverse * (powers_of_two.max(initial=1) // powers_of_two))


def _compute_gcn_weights(degrees: Array, sources: Array, targets: Array) -> Array:
    """Return the exact weight 1 / sqrt(d(u) d(v)) of each arc, modulo 2 ** 64.

    A weight is a rational times a hash that represents the root of a square-free number. Such roots
    are linearly independent over the rationals, so two sums of them are equal only when each root's
    coefficients are.
    """
    square_free, inverse = np.unique(degrees, return_inverse=True)
    root = np.ones_like(square_free)
    for factor in range(2, int(np.sqrt(square_free.max(initial=0))) + 1):
        while (is_divisible := square_free % factor**2 == 0).any():
            square_free[is_divisible] //= factor**2
            root[is_divisible] *= factor
    u, v = inverse[sources], inverse[targets]
    common_factor = np.gcd(square_free[u], square_free[v])
    symbol = mix64((square_free[u] * square_free[v] // common_factor**2).astype(np.uint64)) | 1
    return np.asarray(symbol * _compute_reciprocals(root[u] * root[v] * common_factor))


@tiered()
def _mask_duplicate_colors(indptr: Array, neighbors: Array, classes: Array) -> Array:
    """Return arc weights, shape [arcs], that turn a multiset sum into a set sum.

    The weight is 1 for a receiver's first arc from each colour class, and 0 for the others.
    """
    weights = np.empty(len(neighbors), np.uint64)
    last_receiver = np.full(len(classes), -1)
    for node in range(len(indptr) - 1):
        for arc in range(indptr[node], indptr[node + 1]):
            weights[arc] = last_receiver[classes[neighbors[arc]]] != node
            last_receiver[classes[neighbors[arc]]] = node
    return weights

"""Bound what an aggregation rule and a readout can separate, at a given depth or at any."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from hashlib import blake2b
from itertools import islice

import numpy as np

from wlkit.graphs import Graph, Items
from wlkit.runtime.kernels import Array
from wlkit.wl.color.arcs import Arcs
from wlkit.wl.color.one_wl import ONE_WL
from wlkit.wl.hashing import combine_keys, find_representatives, mix64
from wlkit.wl.refinement import Refinement
from wlkit.wl.rules import NO_NEIGHBORS, READOUTS, Aggregator, Rule, iter_layer_colors

# A rule without a root term cannot be refined incrementally, and full rounds take quadratic time
# on long paths. So the search has a step limit.
_MAX_SEARCH_STEPS = 5 * 10**7
_MIN_EXTRA_LAYERS = 64


@dataclass(frozen=True, eq=False)
class AggregationBound:
    """Per-item keys. Items with equal keys get equal outputs for all weights."""

    model_depth_keys: Array  # hashes the readouts of layers 1 to the model's depth
    readout_keys: Array  # hashes the readouts at every depth
    multiset_keys: Array  # hashes the colour multisets at every depth
    last_split_depth: int  # the last depth at which the readouts separated more items
    searched_depth: int  # the deepest layer examined
    is_truncated: Array  # per item: whether "every depth" covers only the depths searched

    def compute_proved_keys(self, keys: Array, finer_keys: Array) -> Array:
        """Return `keys`, refined by a stronger test's `finer_keys` for the truncated items."""
        return np.where(self.is_truncated, combine_keys(keys, finer_keys), keys)


@dataclass(frozen=True)
class AggregationTest(Refinement):
    """An aggregation rule and a readout, as a test in which each round is one layer."""

    name: str
    rule: Rule
    readout: str = "sum"
    refines: tuple[str, ...] = ()

    def digests(self, graphs: Graph, rounds: int | None) -> Array:
        return self.compute_keys(Items(graphs), rounds)

    def compute_keys(self, items: Items, rounds: int | None) -> Array:
        if rounds is None:
            bound = compute_bound(self.rule, items, 1, self.readout)
            return bound.compute_proved_keys(bound.readout_keys, ONE_WL.compute_keys(items, None))
        rule = self.rule if rounds else NO_NEIGHBORS
        return next(islice(iter_layer_keys(rule, items, self.readout), max(rounds - 1, 0), None))[1]


def iter_layer_keys(rule: Rule, items: Items, readout: str) -> Iterator[tuple[Array, Array, Array]]:
    """Yield (node colours, readout keys, multiset keys) after layer 1, 2, ..., indefinitely.

    The keys have shape [items], and hash all the layers so far.
    """
    graphs = items.graphs
    pool_arcs = Arcs(
        graphs.offsets, np.arange(graphs.num_nodes, dtype=np.uint32), np.ones(1, np.uint64)
    )
    if items.nodes is not None:
        item_count, nodes_per_item = items.nodes.shape
        positions = np.tile(
            np.arange(nodes_per_item, dtype=np.uint64) * graphs.directed, item_count
        )
        item_nodes = items.nodes.ravel().astype(np.uint32)
        pool_arcs = Arcs(
            np.arange(item_count + 1) * nodes_per_item, item_nodes, mix64(positions) | 1
        )
        readout = "sum"
    pool_readout = Aggregator(READOUTS[readout], pool_arcs)
    pool_multiset = Aggregator("multiset", pool_arcs)
    readout_keys = multiset_keys = np.zeros(len(items), np.uint64)
    for colors in iter_layer_colors(rule, graphs):
        readout_keys = combine_keys(readout_keys, pool_readout(colors))
        multiset_keys = combine_keys(multiset_keys, pool_multiset(colors))
        yield colors, readout_keys, multiset_keys


def compute_bound(rule: Rule, items: Items, layers: int, readout: str = "sum") -> AggregationBound:
    """Compute the bound of `rule` and `readout`, both at depth `layers` and at any depth.

    If the search reaches its step limit, it recurses on halves of the items not yet separated, so
    that one graph of large diameter does not truncate the result for the others.
    """
    result = _refine_until_repeat(rule, items, layers, readout)
    # A subset of the nodes or links still needs their whole graphs, so recursing would not help.
    items_share_graphs = len(items) > 2 * len(items.graphs)
    if (
        items_share_graphs
        or not result.is_truncated.any()
        or (result.readout_keys == result.readout_keys[0]).all()
    ):
        return result
    _, groups, group_sizes = np.unique(result.readout_keys, return_inverse=True, return_counts=True)
    result.is_truncated[:] = False
    for half_groups in filter(len, np.array_split(np.flatnonzero(group_sizes > 1), 2)):
        item_indices = np.flatnonzero(np.isin(groups, half_groups))
        partial_bound = compute_bound(rule, items[item_indices], layers, readout)
        for keys, finer_keys in (
            (result.readout_keys, partial_bound.readout_keys),
            (result.multiset_keys, partial_bound.multiset_keys),
        ):
            keys[item_indices] = combine_keys(keys[item_indices], finer_keys)
        result.is_truncated[item_indices] = partial_bound.is_truncated
        result = replace(
            result, last_split_depth=max(result.last_split_depth, partial_bound.last_split_depth)
        )
    return result


def _refine_until_repeat(rule: Rule, items: Items, layers: int, readout: str) -> AggregationBound:
    """Refine until the node partition repeats, after which no layer separates more items."""
    affordable_depth = _MAX_SEARCH_STEPS // (
        items.graphs.num_nodes + len(items.graphs.sources) + 10_000
    )
    max_depth = max(layers + _MIN_EXTRA_LAYERS, affordable_depth)
    seen_partitions: set[bytes] = set()
    class_count = 1
    last_split_depth = depth = 0
    layer_keys = iter_layer_keys(rule, items, readout)
    while True:
        colors, readout_keys, multiset_keys = next(layer_keys)
        depth += 1
        if depth <= layers:
            model_depth_keys = readout_keys
        if (new_class_count := len(np.unique(readout_keys))) > class_count:
            class_count = new_class_count
            last_split_depth = depth
        partition = blake2b(find_representatives(colors).data).digest()
        finished = partition in seen_partitions or class_count == len(items)
        if finished or depth == max_depth:
            is_truncated = np.full(len(items), not finished)
            return AggregationBound(
                model_depth_keys, readout_keys, multiset_keys, last_split_depth, depth, is_truncated
            )
        seen_partitions.add(partition)

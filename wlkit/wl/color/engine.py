"""Run 1-WL on each graph independently: full rounds first, then incremental ones."""

import sys
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from wlkit.runtime.kernels import Array, run_in_chunks
from wlkit.runtime.tiers import tiered
from wlkit.wl.color.arcs import Arcs, sum_neighbors, sum_neighbors_in_range
from wlkit.wl.color.splitting import SplitWorkspace, split_until_stable
from wlkit.wl.hashing import SELF_WEIGHT, compute_table_size, mix64, update_colors

FULL_ROUNDS = 12  # part of the fingerprint format


class NodeRefinementResult(NamedTuple):
    """The final colours and digests of a 1-WL run."""

    colors: Array  # uint64 [nodes], comparable within a graph
    digests: Array  # uint64 [graphs, 2], equal for graphs that the rounds run do not separate
    rounds: Array  # int64 [graphs]: the last round that split a colour class


def refine_colors(
    offsets: Array,
    arcs: Arcs,
    colors: Array,
    max_rounds: int | None,
    full_rounds: int = FULL_ROUNDS,
) -> NodeRefinementResult:
    """Refine `colors` in place, until each graph is stable or has run `max_rounds` rounds.

    The first `full_rounds` rounds, at least 1, update every node. Later rounds visit only the
    neighbours of recoloured nodes. The digests depend on `full_rounds`.
    """
    graph_count, node_count = len(offsets) - 1, len(colors)
    max_rounds = sys.maxsize if max_rounds is None else min(int(max_rounds), sys.maxsize)
    work = node_count + len(arcs.neighbors)
    rounds = np.zeros(graph_count, np.int64)
    sums = np.empty(node_count, np.uint64)
    for round_index in range(min(max_rounds, full_rounds)):
        if not (rounds == round_index).any():
            break
        state = offsets, rounds, round_index
        run_in_chunks(_sum_active_neighbors, node_count, work, *state, *arcs, colors, sums)
        run_in_chunks(_update_active_colors, graph_count, 4 * node_count, *state, colors, sums)
    digests = np.empty((graph_count, 2), np.uint64)
    run_in_chunks(_compute_digests, graph_count, node_count // 4, offsets, colors, digests)

    def refine_remaining(start: int, stop: int) -> None:
        workspace = SplitWorkspace.allocate(int(np.diff(offsets[start : stop + 1]).max()))
        _refine_incrementally(
            start, stop, offsets, rounds, full_rounds, max_rounds, *arcs, colors, digests, workspace
        )

    if max_rounds > full_rounds and (rounds == full_rounds).any():
        run_in_chunks(refine_remaining, graph_count, 4 * work)
    return NodeRefinementResult(colors, digests, rounds)


def iter_round_colors(arcs: Arcs, colors: Array) -> Iterator[Array]:
    """Yield node colours after round 0, 1, ..., indefinitely, comparable across all graphs."""
    while True:
        yield colors
        colors = mix64(sum_neighbors(arcs, colors) + colors * SELF_WEIGHT)


@tiered()
def _sum_active_neighbors(
    start: int,
    stop: int,
    offsets: Array,
    rounds: Array,
    round_index: int,
    indptr: Array,
    neighbors: Array,
    weights: Array,
    colors: Array,
    sums: Array,
) -> None:
    """Write the neighbour sums of nodes `start:stop`, skipping graphs that are already stable."""
    for graph in range(len(rounds)):
        if offsets[graph] >= stop:
            break
        if rounds[graph] != round_index and offsets[graph + 1] > start:
            if offsets[graph] > start:
                sum_neighbors_in_range(
                    start, offsets[graph], indptr, neighbors, weights, colors, sums
                )
            start = min(offsets[graph + 1], stop)
    sum_neighbors_in_range(start, stop, indptr, neighbors, weights, colors, sums)


@tiered()
def _update_active_colors(
    start: int,
    stop: int,
    offsets: Array,
    rounds: Array,
    round_index: int,
    colors: Array,
    sums: Array,
) -> None:
    """Recolour the unstable graphs in `start:stop`; increment `rounds` where a class split."""
    max_nodes = 0
    for graph in range(start, stop):
        max_nodes = max(max_nodes, offsets[graph + 1] - offsets[graph])
    table = np.empty(compute_table_size(max_nodes), np.uint32)
    for graph in range(start, stop):
        if rounds[graph] == round_index:
            first, last = offsets[graph], offsets[graph + 1]
            rounds[graph] += update_colors(colors[first:last], sums[first:last], table)


@tiered()
def _compute_digests(start: int, stop: int, offsets: Array, colors: Array, digests: Array) -> None:
    """Write two hashes of the colour multiset of each graph in `start:stop` to `digests`."""
    for graph in range(start, stop):
        color_sum = mixed_sum = np.uint64(0)
        for color in colors[offsets[graph] : offsets[graph + 1]]:
            color_sum += color
            mixed_sum += mix64(color)
        digests[graph, 0], digests[graph, 1] = color_sum, mixed_sum


@tiered()
def _refine_incrementally(
    start: int,
    stop: int,
    offsets: Array,
    rounds: Array,
    full_rounds: int,
    max_rounds: int,
    indptr: Array,
    neighbors: Array,
    weights: Array,
    colors: Array,
    digests: Array,
    workspace: SplitWorkspace,
) -> None:
    """Run the incremental rounds on the graphs in `start:stop` that are not yet stable."""
    for graph in range(start, stop):
        if rounds[graph] == full_rounds:
            first, last = offsets[graph], offsets[graph + 1]
            rounds[graph] += split_until_stable(
                first,
                indptr[first : last + 1],
                neighbors,
                weights,
                colors[first:last],
                digests[graph],
                max_rounds - full_rounds,
                workspace,
            )

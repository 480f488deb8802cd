"""Ragged arrays: rows of unequal length, stored as one flat array and the row offsets."""

from collections.abc import Sequence

import numpy as np

from wlkit.runtime.kernels import Array
from wlkit.runtime.tiers import tiered


def sizes_to_offsets(sizes: Sequence[int] | Array) -> Array:
    """Return the row offsets for `sizes`: int64, shape [len(sizes) + 1], starting at 0."""
    offsets = np.zeros(len(sizes) + 1, np.int64)
    offsets[1:] = np.cumsum(sizes)
    return offsets


def find_chunk_boundaries(costs: Array, max_cost: int) -> Array:
    """Return the indices that split the items into chunks of total cost about `max_cost`."""
    return np.flatnonzero(np.diff(np.cumsum(costs) // max_cost)) + 1


def offsets_to_index(offsets: Array) -> Array:
    """Return the row index of each element of a ragged array: uint32, shape [offsets[-1]]."""
    return np.repeat(np.arange(len(offsets) - 1, dtype=np.uint32), np.diff(offsets))


def gather_ranges(offsets: Array, range_indices: Array) -> tuple[Array, Array]:
    """Return the element indices of the rows `range_indices`, and those rows' offsets in them."""
    starts = offsets[range_indices]
    sizes = offsets[range_indices + 1] - starts
    new_offsets = sizes_to_offsets(sizes)
    return np.arange(new_offsets[-1]) + np.repeat(starts - new_offsets[:-1], sizes), new_offsets


def sort_arcs(
    edges: Array, node_count: int, add_reverse: bool, return_rows: bool
) -> tuple[Array, Array, Array]:
    """Sort `edges`, shape [edges, 2], by target node with a counting sort.

    Return `indptr`, `sources` and each arc's row in `edges`. The third array is empty unless
    `return_rows` is true. With `add_reverse`, each edge that is not a self-loop gives two arcs.
    """
    reverse_count = int(np.count_nonzero(edges[:, 0] != edges[:, 1])) if add_reverse else 0
    # Allocating these arrays inside the kernel would double its compilation time.
    cursors = np.zeros(node_count + 2, np.int64)
    sources = np.empty(len(edges) + reverse_count, np.uint32)
    edge_rows = np.empty(len(sources) if return_rows else 0, np.int64)
    _sort_arcs(edges, add_reverse, cursors, sources, edge_rows)
    return cursors[:-1], sources, edge_rows


@tiered()
def _sort_arcs(
    edges: Array, add_reverse: bool, cursors: Array, sources: Array, edge_rows: Array
) -> None:
    """Fill the arrays of `sort_arcs` in place. On return, `cursors[:-1]` is `indptr`."""
    for row in range(len(edges)):
        cursors[edges[row, 1] + 2] += 1
        if add_reverse and edges[row, 0] != edges[row, 1]:
            cursors[edges[row, 0] + 2] += 1
    for node in range(2, len(cursors)):
        cursors[node] += cursors[node - 1]
    for row in range(len(edges)):
        for side in range(2 if add_reverse and edges[row, 0] != edges[row, 1] else 1):
            bucket = edges[row, 1 - side] + 1
            sources[cursors[bucket]] = edges[row, side]
            if len(edge_rows):
                edge_rows[cursors[bucket]] = row
            cursors[bucket] += 1

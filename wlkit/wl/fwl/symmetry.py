"""Use verified automorphisms to copy most rows of k-FWL sums instead of computing them."""

from typing import NamedTuple

import numpy as np

from wlkit.graphs import Graph, Items, concat_graphs
from wlkit.runtime.kernels import Array, kernel
from wlkit.wl.isomorphism import find_isomorphism

_MAX_AUTOMORPHISMS = 6
_MAX_SEARCH_STEPS = 10**6  # per automorphism: a few milliseconds


class RowOrbits(NamedTuple):
    """The orbits of one graph's rows, where a row is a tuple of k - 1 nodes."""

    automorphisms: Array  # [automorphisms, n]
    copies: Array  # [copied rows, 3]: target row, source row and automorphism index


def find_row_orbits(graph: Graph, k: int) -> RowOrbits:
    """Return the row orbits under a few random automorphisms, which generate most orbits.

    An isomorphism onto a randomly permuted copy of `graph` yields a random automorphism.
    """
    n = graph.num_nodes
    rng = np.random.default_rng(0)
    samples = []
    for _ in range(_MAX_AUTOMORPHISMS):
        copy, permutation = graph.permute_nodes(rng)
        mapping = find_isomorphism(
            Items(concat_graphs([graph, copy])), steps=_MAX_SEARCH_STEPS
        ).mapping
        if mapping is None or np.array_equal(mapping, permutation):
            break
        samples.append(np.argsort(permutation)[mapping])
    automorphisms = np.array(samples, np.uint32).reshape(-1, n)
    return RowOrbits(automorphisms, _list_row_copies(automorphisms, k - 1))


@kernel
def _list_row_copies(automorphisms: Array, prefix_length: int) -> Array:
    """Return `RowOrbits.copies`, by breadth-first search from each orbit's first row."""
    n = automorphisms.shape[1]
    seen = np.zeros(n**prefix_length, np.bool_)
    copies = np.empty((len(seen), 3), np.int64)
    count = 0
    for representative in range(len(seen)):
        if seen[representative]:
            continue
        seen[representative] = True
        row, queue_head = representative, count
        while True:
            for index in range(len(automorphisms)):
                image = 0
                for position in range(prefix_length):
                    image += automorphisms[index, row // n**position % n] * n**position
                if not seen[image]:
                    seen[image] = True
                    copies[count] = image, row, index
                    count += 1
            if queue_head == count:
                break
            row = copies[queue_head, 0]
            queue_head += 1
    return copies[:count]


@kernel
def copy_rows(automorphisms: Array, copies: Array, sums: Array) -> None:
    """Fill each target row of `sums` with its source row, permuted by the automorphism."""
    for i in range(len(copies)):
        row, source_row = sums[copies[i, 0]], sums[copies[i, 1]]
        automorphism = automorphisms[copies[i, 2]]
        for x in range(len(automorphism)):
            row[automorphism[x]] = source_row[x]

"""Run k-FWL rounds on a batch of graphs with the same node count n, on any backend.

Colours are int64, and arithmetic wraps. A tensor has shape [graphs, n, ..., n, width], where the
backend determines the zero padding of the last axis. This code runs on NumPy arrays and on torch
tensors.

Reordering a tuple's nodes only permutes the colour classes. That allows two optimisations with no
loss of power. The substituted node w is always placed last, where memory is contiguous. And each
tuple uses the sum of its sorted form: the same nodes, stably sorted by their keys.
"""

from collections.abc import Iterable, Sequence
from typing import Any, Protocol

import numpy as np
from numba.extending import register_jitable

from wlkit.runtime.kernels import Array
from wlkit.runtime.tiers import tiered
from wlkit.wl.color.arcs import Arcs
from wlkit.wl.fwl.symmetry import RowOrbits
from wlkit.wl.hashing import SELF_WEIGHT, mix64

type HashArray = Any  # an int64 NumPy array or torch tensor

_SIGNED_SELF_WEIGHT = int(SELF_WEIGHT.view(np.int64))


class FwlBackend(Protocol):
    """The array primitives and the contraction that `TupleColoring` needs on a device."""

    lanes: int  # a row's width is a multiple of this
    batch_tuples: int  # the target number of tuples per batch
    uses_orbits: bool  # whether `contract_factors` is faster when it is given orbits

    def require_capacity(self, k: int, n: int, graph_count: int, job: str) -> bool:
        """Raise TooLargeError if a batch does not fit; return whether several fit at once."""

    def zeros(self, *shape: int) -> HashArray: ...

    def to_device(self, array: Array) -> HashArray: ...

    def to_host(self, hashes: HashArray) -> Array: ...

    def mix_hashes(self, hashes: HashArray, out: HashArray) -> None:
        """Write `hashing.mix64` of each element to `out`, which may be `hashes`."""

    def find_splits(self, colors: HashArray, sums: HashArray) -> Array:
        """Return, for each graph, whether two tuples of equal colour have different sums."""

    def contract_factors(
        self, factors: HashArray, keys: HashArray, sums: HashArray, orbits: Sequence[RowOrbits] = ()
    ) -> None:
        """Write to `sums` the sum over w of the product of each tuple's k factors.

        A tuple is first sorted by the node `keys`, shape [graphs, n]. Factor j is indexed by the
        tuple without its j-th node, followed by w. Each graph's `orbits`, if given, may save work.
        """


@register_jitable  # type: ignore[untyped-decorator]
def compute_padded_width(n: int, lanes: int) -> int:
    """Round `n` up to a multiple of `lanes`. Kernels can call this too."""
    return -(-n // lanes) * lanes


def expand_to_positions(values: HashArray, k: int, *positions: int) -> HashArray:
    """Add axes to `values`, so that its node axes are at ascending `positions` of a k-tuple."""
    return values[:, *(slice(None) if i in positions else None for i in range(k))]


class TupleColoring:
    """The k-tuple colours of a batch. `bases` holds the index of each graph's first node.

    `factors[0]` holds the colours, and `factors[j]` is `mix64` of `factors[j - 1]`.
    """

    def __init__(
        self, backend: FwlBackend, k: int, n: int, bases: Array, arcs: Arcs, labels: Array
    ) -> None:
        self.backend, self.k, self.n = backend, k, n
        self.factors = backend.zeros(
            k, len(bases), *[n] * (k - 1), compute_padded_width(n, backend.lanes)
        )
        self.sums = backend.zeros(*self.factors.shape[1:])
        pairs = backend.zeros(len(bases), n, n)
        cells, values = compute_initial_pair_colors(bases, n, *arcs, labels)
        pairs.reshape(-1)[backend.to_device(cells)] = backend.to_device(values)
        self._initialize_colors(pairs)

    def compute_digests(self) -> Array:
        """Return two hashes of each graph's colour multiset, shape [graphs, 2]."""
        totals = self.factors[:2].reshape(2, len(self.sums), -1).sum(2)
        return self.backend.to_host(totals).view(np.uint64).T

    def get_pair_colors(self) -> Array:
        """Return an array whose element [graph, v, u] is the colour of the tuple (u, v, ..., v)."""
        nodes = self.backend.to_device(np.arange(self.n))
        pairs = self.factors[0][:, nodes[None, :], *[nodes[:, None]] * (self.k - 1)]
        return self.backend.to_host(pairs).view(np.uint64)

    def select_graphs(self, graph_indices: Array) -> None:
        """Remove all graphs from the batch except those at `graph_indices`."""
        colors = self.factors[0][self.backend.to_device(graph_indices)]
        self.factors = self.backend.zeros(self.k, *colors.shape)
        self.factors[0], self.sums = colors, self.sums[: len(graph_indices)]
        self._derive_factors()

    def run_round(self, orbits: Sequence[RowOrbits] = ()) -> Array:
        """Run one round, and return for each graph whether a colour class split."""
        k, n, colors, sums = self.k, self.n, self.factors[0], self.sums
        # The key of node u is the next colour of (u, ..., u). It is finer than the current colour,
        # and adds no power, since the next colour of any tuple that contains u determines it.
        rows = self.factors[1].reshape(len(sums), n ** (k - 1), -1)
        keys = rows[:, :: sum(n**i for i in range(k - 1))].sum(2)
        self.backend.contract_factors(self.factors, keys, sums, orbits)
        split = self.backend.find_splits(colors, sums)
        # A sum determines its tuple's keys but not their order; the first k - 1 keys supply that.
        colors += self._hash_sequence(
            k - 1, (expand_to_positions(keys, k, i) for i in range(k - 1))
        )
        self._fold_values(colors, sums)
        self._derive_factors()
        return split

    def _initialize_colors(self, pairs: HashArray) -> None:
        """Colour each tuple by its atomic type: its equalities, labels and edges."""
        k, n, colors = self.k, self.n, self.factors[0]
        node_colors = pairs.diagonal(0, 1, 2)
        colors[..., :n] = expand_to_positions(node_colors, k, k - 1)
        for i in range(k - 1):
            edges = [expand_to_positions(pairs.mT, k, j, i) for j in range(i)]
            colors += self._hash_sequence(i + 1, [*edges, expand_to_positions(node_colors, k, i)])
            self._fold_values(colors, expand_to_positions(pairs, k, i, k - 1))
        self._derive_factors()

    def _derive_factors(self) -> None:
        """Recompute `factors[1:]` from the colours, and reset the padding to zero."""
        for j in range(1, self.k):
            self.backend.mix_hashes(self.factors[j - 1], self.factors[j])
        self.factors[:2, ..., self.n :] = 0

    def _hash_sequence(self, position_count: int, values: Iterable[HashArray]) -> HashArray:
        """Hash a sequence of arrays that depend only on a tuple's first `position_count` nodes."""
        hashes = self.backend.zeros(
            len(self.sums), *[self.n] * position_count, *[1] * (self.k - position_count)
        )
        for value in values:
            self._fold_values(hashes, value)
        return hashes

    def _fold_values(self, colors: HashArray, values: HashArray) -> None:
        """Hash `values` into `colors` in place."""
        colors *= _SIGNED_SELF_WEIGHT
        colors[..., : values.shape[-1]] += values
        self.backend.mix_hashes(colors, colors)


@tiered()
def compute_initial_pair_colors(
    bases: Array, n: int, indptr: Array, neighbors: Array, weights: Array, labels: Array
) -> tuple[Array, Array]:
    """Return the flat indices and values of the nonzero pair colours, of shape [graphs, n, n].

    An off-diagonal entry is the total weight of the arcs between two nodes. A diagonal entry hashes
    the node's label and loops.
    """
    size = len(bases) * n + (indptr[bases + n] - indptr[bases]).sum()
    cells, values = np.empty(size, np.int64), np.empty(size, np.uint64)
    row_sums, count = np.zeros(n, np.uint64), 0
    for graph, base in enumerate(bases):
        for u in range(n):
            row, arcs = (graph * n + u) * n, range(indptr[base + u], indptr[base + u + 1])
            row_sums[u] = labels[base + u]
            for arc in arcs:
                row_sums[neighbors[arc] - base] += weights[arc if len(weights) > 1 else 0]
            cells[count], values[count], row_sums[u] = row + u, mix64(row_sums[u]), 0
            count += 1
            for arc in arcs:
                v = neighbors[arc] - base
                cells[count], values[count] = row + v, row_sums[v]
                count += row_sums[v] != 0
                row_sums[v] = 0
    return cells[:count], values[:count].view(np.int64)

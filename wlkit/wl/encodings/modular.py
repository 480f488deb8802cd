"""Compute random-walk return probabilities and resistances exactly, modulo a prime."""

from typing import Any

import numpy as np

from wlkit.errors import TooLargeError
from wlkit.graphs import Graph
from wlkit.runtime.kernels import Array, kernel, run_in_chunks

PRIME = 2**50 - 27  # small enough for float64 to estimate a * b / PRIME to within 1
_MAX_STEPS = 10**12


def compute_return_probabilities(graphs: Graph, steps: int) -> Array:
    """Return the probability that a random walk along arcs is at its origin after each step.

    The result has shape [nodes, steps], and holds residues modulo `PRIME`.
    """
    out_degrees = np.maximum(np.bincount(graphs.sources, minlength=graphs.num_nodes), 1)
    degrees, index = np.unique(out_degrees, return_inverse=True)
    inverse_degrees = np.array([pow(int(degree), -1, PRIME) for degree in degrees], np.int64)[index]
    returns = np.zeros((graphs.num_nodes, steps), np.int64)
    work = steps * int(graphs.sizes @ graphs.arc_counts)
    run_in_chunks(
        _fill_return_probabilities,
        graphs.num_nodes,
        min(work, _MAX_STEPS // 10),
        graphs.indptr,
        graphs.sources,
        inverse_degrees,
        returns,
    )
    return returns


def compute_resistances(graphs: Graph, cell_offsets: Array) -> Array:
    """Return each cell's effective resistance modulo `PRIME`, or -1 for a disconnected pair.

    Each arc is a unit resistor.
    """
    max_nodes = int(graphs.sizes.max(initial=0))
    if max_nodes**3 > _MAX_STEPS:
        raise TooLargeError(f"resistances are limited to 10,000 nodes per graph; got {max_nodes:,}")
    out = np.zeros(cell_offsets[-1], np.int64)
    work = int((graphs.sizes**3).sum()) // 4
    run_in_chunks(
        _fill_resistances,
        len(graphs),
        work,
        graphs.offsets,
        graphs.indptr,
        graphs.sources,
        cell_offsets,
        out,
    )
    return out


@kernel
def _multiply_mod(a: int, b: int) -> Any:
    quotient = np.uint64(np.int64(a * (b / PRIME) + 0.5))
    # Both products wrap modulo 2 ** 64, so their small difference is exact.
    remainder = np.int64(np.uint64(a) * np.uint64(b) - quotient * np.uint64(PRIME))
    return remainder + PRIME if remainder < 0 else remainder


@kernel
def _subtract_mod(a: int, b: int) -> int:
    return a - b + PRIME if a < b else a - b


@kernel
def _invert_mod(value: int) -> int:
    """Return the inverse of `value` modulo `PRIME`, by the extended Euclidean algorithm."""
    if value == 0:
        raise ArithmeticError("resistances cannot be computed: a pivot is 0 modulo the prime")
    remainder, coefficient = PRIME, 0
    next_coefficient = 1
    while value:
        quotient = remainder // value
        remainder, value = value, remainder - quotient * value
        coefficient, next_coefficient = next_coefficient, coefficient - quotient * next_coefficient
    return coefficient % PRIME


@kernel
def _fill_return_probabilities(
    start: int, stop: int, indptr: Array, sources: Array, inverse_degrees: Array, returns: Array
) -> None:
    """Fill `returns[start:stop]` by propagating backwards, visiting only the nodes reached."""
    probability, incoming = np.zeros((2, len(inverse_degrees)), np.int64)
    reached = np.empty(len(inverse_degrees), np.uint32)
    seen = np.zeros(len(inverse_degrees), np.bool_)
    for origin in range(start, stop):
        reached[0] = origin
        seen[origin] = True
        probability[origin] = count = 1
        for step in range(returns.shape[1]):
            for node in reached[:count]:
                for source in sources[indptr[node] : indptr[node + 1]]:
                    incoming[source] = _subtract_mod(incoming[source], PRIME - probability[node])
                    if not seen[source]:
                        seen[source] = True
                        reached[count] = source
                        count += 1
            for node in reached[:count]:
                probability[node] = _multiply_mod(incoming[node], inverse_degrees[node])
                incoming[node] = 0
            returns[origin, step] = probability[origin]
        for node in reached[:count]:
            probability[node] = 0
            seen[node] = False


@kernel
def _fill_resistances(
    start: int,
    stop: int,
    offsets: Array,
    indptr: Array,
    sources: Array,
    cell_offsets: Array,
    out: Array,
) -> None:
    """Write the resistances of graphs `start:stop` to `out`, by inverting each Laplacian."""
    for graph in range(start, stop):
        base = offsets[graph]
        n = offsets[graph + 1] - base
        matrix = out[cell_offsets[graph] : cell_offsets[graph + 1]].reshape(n, n)
        component = np.arange(n)
        for v in range(n):
            for source in sources[indptr[base + v] : indptr[base + v + 1]]:
                u = np.int64(source) - base
                if u != v:
                    matrix[u, u] += 1
                    matrix[v, v] += 1
                    matrix[u, v] = matrix[v, u] = _subtract_mod(matrix[u, v], 1)
                old_component = component[u]
                for node in range(n if old_component != component[v] else 0):
                    if component[node] == old_component:
                        component[node] = component[v]
        # Grounding one node per component makes the Laplacian invertible. The ground resistor
        # carries none of the current between two nodes, so the resistances are unchanged.
        for v in range(n):
            matrix[v, v] += component[v] == v
        _sweep_to_negated_inverse(matrix)
        diagonal = np.diag(matrix).copy()
        for u in range(n):
            for v in range(u + 1):
                resistance = (2 * matrix[u, v] - diagonal[u] - diagonal[v]) % PRIME
                is_connected = component[u] == component[v]
                matrix[u, v] = resistance if is_connected else -1
                matrix[v, u] = matrix[u, v]


@kernel
def _sweep_to_negated_inverse(matrix: Array) -> None:
    """Replace a symmetric matrix's lower triangle with its negated inverse's, by sweeping."""
    n = len(matrix)
    column = np.empty(n, np.int64)
    for k in range(n):
        for i in range(n):
            column[i] = matrix[max(i, k), min(i, k)]
        scale = _invert_mod(column[k])
        for i in range(n):
            if column[i]:
                factor = _multiply_mod(column[i], scale)
                row = matrix[i]
                for j in range(i + 1):
                    row[j] = _subtract_mod(row[j], _multiply_mod(column[j], factor))
        for i in range(n):
            matrix[max(i, k), min(i, k)] = _multiply_mod(column[i], scale)
        matrix[k, k] = _subtract_mod(0, scale)

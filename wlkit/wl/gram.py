"""Compute WL kernel matrices from the colour histograms of two collections."""

from typing import NamedTuple

import numpy as np

from wlkit.graphs.ragged import offsets_to_index
from wlkit.runtime.kernels import Array, kernel, run_in_chunks
from wlkit.runtime.memory import require_memory
from wlkit.wl.color.arcs import Arcs
from wlkit.wl.hashing import find_representatives

_DENSE_COLOR_RATIO = 12  # a colour in more than 1 / 12 of the graphs is faster as a dense vector


class ColorHistory(NamedTuple):
    """The node colours of a collection at every round."""

    offsets: Array  # [graphs + 1]
    colors: Array  # uint64 [rounds, nodes]


def compute_gram_matrix(
    rows: ColorHistory, columns: ColorHistory, minimum: bool, normalize: bool
) -> Array:
    """Return the kernel matrix, shape [row graphs, column graphs].

    An entry is the sum over colours of the product of the two graphs' counts or, if `minimum`, of
    the smaller count. `normalize` divides it by the geometric mean of the two self-similarities.
    """
    shape = len(rows.offsets) - 1, len(columns.offsets) - 1
    require_memory(8 * shape[0] * shape[1], f"a {shape[0]:,} x {shape[1]:,} kernel matrix")
    all_colors = columns.colors if rows is columns else np.hstack([columns.colors, rows.colors])
    representatives = np.stack([find_representatives(round_) for round_ in all_colors])
    column_histograms = _build_histograms(columns.offsets.copy(), representatives)
    row_histograms = (
        column_histograms
        if rows is columns
        else _build_histograms(rows.offsets + columns.offsets[-1], representatives)
    )

    diagonals = [
        np.bincount(offsets_to_index(indptr), counts ** (2.0 - minimum), size)
        for (indptr, _, counts), size in zip(
            (row_histograms, column_histograms), shape, strict=True
        )
    ]
    # No entry exceeds the largest diagonal, and float32 is exact up to 2 ** 24.
    dtype = np.float32 if max(d.max(initial=0) for d in diagonals) < 2**24 else np.float64

    indptr, colors, counts = column_histograms
    inverted_index = Arcs.from_pairs(
        representatives.size,
        np.stack([offsets_to_index(indptr), colors], axis=1),
        counts.astype(dtype),
    )
    is_dense = np.diff(inverted_index.indptr) * _DENSE_COLOR_RATIO > shape[1]
    dense_rows, is_dense_entry = np.cumsum(is_dense) * is_dense - 1, is_dense[colors]
    dense = np.zeros((is_dense.sum(), shape[1]), dtype)
    dense[dense_rows[colors[is_dense_entry]], offsets_to_index(indptr)[is_dense_entry]] = counts[
        is_dense_entry
    ]

    out = np.empty(shape)
    run_in_chunks(
        _fill_gram_rows,
        shape[0],
        out.size,
        *row_histograms,
        *inverted_index,
        dense_rows,
        dense,
        minimum,
        out,
    )
    for axis, diagonal in enumerate(diagonals if normalize else ()):
        out /= np.expand_dims(np.sqrt(np.maximum(diagonal, 1)), 1 - axis)
    return out


@kernel
def _build_histograms(offsets: Array, representatives: Array) -> tuple[Array, Array, Array]:
    """Return each graph's colour histogram over all rounds, as CSR (indptr, colors, counts)."""
    round_count, node_count = representatives.shape
    indptr = np.zeros(len(offsets), np.int64)
    colors = np.empty(round_count * (offsets[-1] - offsets[0]), np.uint32)
    counts = np.zeros(len(colors), np.int32)
    entry_by_color = np.full(representatives.size, -1, np.int32)
    entry_count = 0
    for graph in range(len(offsets) - 1):
        for round_ in range(round_count):
            for representative in representatives[round_, offsets[graph] : offsets[graph + 1]]:
                color = round_ * node_count + representative
                if entry_by_color[color] < indptr[graph]:
                    entry_by_color[color], colors[entry_count] = entry_count, color
                    entry_count += 1
                counts[entry_by_color[color]] += 1
        indptr[graph + 1] = entry_count
    return indptr, colors[:entry_count], counts[:entry_count]


@kernel
def _fill_gram_rows(
    start: int,
    stop: int,
    indptr: Array,
    colors: Array,
    counts: Array,
    inverted_indptr: Array,
    inverted_graphs: Array,
    inverted_counts: Array,
    dense_rows: Array,
    dense: Array,
    minimum: bool,
    out: Array,
) -> None:
    """Write rows `start:stop` of the kernel matrix to `out`.

    The column graphs' counts of a colour are row `dense_rows[color]` of `dense` or, where that
    index is -1, are read from the inverted index.
    """
    row = np.empty(out.shape[1], dense.dtype)
    for graph in range(start, stop):
        row[:] = 0
        for entry in range(indptr[graph], indptr[graph + 1]):
            color, count = colors[entry], dense.dtype.type(counts[entry])
            dense_row = dense_rows[color]
            if dense_row >= 0 and minimum:
                for j in range(len(row)):
                    row[j] += min(count, dense[dense_row, j])
            elif dense_row >= 0:
                for j in range(len(row)):
                    row[j] += count * dense[dense_row, j]
            else:
                for i in range(inverted_indptr[color], inverted_indptr[color + 1]):
                    other_count = inverted_counts[np.uint64(i)]
                    row[inverted_graphs[np.uint64(i)]] += (
                        min(count, other_count) if minimum else count * other_count
                    )
        for j in range(len(row)):
            out[graph, j] = row[j]

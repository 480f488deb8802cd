"""Compute each tuple's sum over w of the product of its k factors, modulo 2 ** 64, in torch.

A factor has shape [graphs, n, ..., n]. Factor j omits the tuple's j-th node, and its last axis is
w.
"""

from collections.abc import Callable, Iterator, Sequence
from functools import reduce
from itertools import product

import numpy as np
import torch
from torch import Tensor

from wlkit.runtime.kernels import Array
from wlkit.wl.fwl.tuples import expand_to_positions

Box = tuple[slice, ...]  # a range of nodes for each position in a tuple

MAX_PRODUCTS = 2**27  # products in memory at once
_LIMB_BITS = 22  # limbs are signed, so a product of two is at most 2 ** 42
_MAX_EXACT_TERMS = 2**11  # this many limb products sum exactly in float64, in any order
_BAND_COLUMNS = 1024  # columns per matrix product: enough to saturate a GPU


def contract_factors(factors: Tensor, keys: Tensor, out: Tensor) -> None:
    """Write each tuple's sum to `out`, as `FwlBackend.contract_factors` specifies.

    Nodes are first permuted into key order, which packs the sorted tuples into a few boxes.
    """
    k = len(factors)
    keys, order = keys.contiguous().sort()
    ranks = torch.searchsorted(keys, keys)
    graph = torch.arange(len(keys), device=keys.device)[:, None]
    index = expand_to_positions(graph, k, 0), *(expand_to_positions(order, k, i) for i in range(k))
    sums = _sum_sorted_tuples([factor[index] for factor in factors], ranks.cpu().numpy())
    for pass_length in range(k - 1, 0, -1):  # a stable sorting network on the tuple's positions
        for i in range(pass_length):
            is_sorted = expand_to_positions(ranks, k, i) <= expand_to_positions(ranks, k, i + 1)
            sums = torch.where(is_sorted, sums, sums.transpose(i + 1, i + 2))
    out[index] = sums


def _sum_sorted_tuples(factors: Sequence[Tensor], ranks: Array) -> Tensor:
    """Return sums that are valid at least for the sorted tuples.

    `ranks`, shape [graphs, n], must be ascending in each graph.
    """
    k, n = len(factors), ranks.shape[1]
    if k == 2:
        sum_box, step = _build_matmul_sum(factors), _BAND_COLUMNS
    else:
        sum_box, step = _build_broadcast_sum(factors), max(1, MAX_PRODUCTS // factors[0].numel())
    sums = torch.zeros_like(factors[0])
    for box in _iter_boxes(ranks, k, min(step, n)):
        sum_box(box, sums[:, *box])
    return sums


def _iter_boxes(ranks: Array, k: int, step: int) -> Iterator[Box]:
    """Yield boxes that together cover the sorted tuples.

    Each box has `step` nodes at the middle position. The other positions range over the nodes that
    can precede or follow those in a sorted tuple.
    """
    middle = k // 2
    for first in range(0, ranks.shape[1], step):
        middle_nodes = slice(first, first + step)
        max_ranks = ranks[:, middle_nodes][:, -1:]
        before = slice(int(np.count_nonzero(ranks <= max_ranks, axis=1).max()))
        after = slice(int(ranks[:, first].min()), None)
        yield *[before] * middle, middle_nodes, *[after] * (k - 1 - middle)


def _build_broadcast_sum(factors: Sequence[Tensor]) -> Callable[[Box, Tensor], None]:
    """Return a function that writes one box's sums by broadcasting the factors' product."""

    def sum_box(box: Box, out: Tensor) -> None:
        first, second, *other_factors = (
            factor[:, *box[:j], *box[j + 1 :]].unsqueeze(j + 1) for j, factor in enumerate(factors)
        )
        out.copy_(reduce(Tensor.mul_, other_factors, first * second).sum(-1))

    return sum_box


def _build_matmul_sum(factors: Sequence[Tensor]) -> Callable[[Box, Tensor], None]:
    """Return a function that adds one box's sums by matrix multiplication, for k = 2.

    GPUs have no 64-bit integer matrix product, so it is assembled from products of float64 limbs.
    """
    columns, rows = map(_split_into_limbs, factors)

    def sum_box(box: Box, out: Tensor) -> None:
        for (i, left), (j, right) in product(rows.items(), columns.items()):
            if i + j < 64:
                chunks = (
                    left[:, box[0]].split(_MAX_EXACT_TERMS, 2),
                    right[:, box[1]].split(_MAX_EXACT_TERMS, 2),
                )
                for a, b in zip(*chunks, strict=True):
                    out.add_((a @ b.mT).long(), alpha=2 ** (i + j))

    return sum_box


def _split_into_limbs(hashes: Tensor) -> dict[int, Tensor]:
    """Split int64 values into signed float64 limbs, keyed by their bit shift."""
    shifts, half = range(0, 64, _LIMB_BITS), 2 ** (_LIMB_BITS - 1)
    biased = hashes + sum(half << shift for shift in shifts[:-1])
    lower_limbs = {s: ((biased >> s) & (2 * half - 1)).double().sub_(half) for s in shifts[:-1]}
    return lower_limbs | {shifts[-1]: (biased >> shifts[-1]).double()}

"""Finite-field arithmetic on int64 tensors of residues, with torch's broadcasting."""

from collections.abc import Callable, Sequence
from functools import lru_cache, reduce
from hashlib import blake2b
from typing import Literal

import numpy as np
import torch
from torch import Tensor

from wlkit.graphs.ragged import sizes_to_offsets
from wlkit.runtime.kernels import Array, run_in_chunks
from wlkit.verification.finite_field import field
from wlkit.wl.hashing import compute_table_size

Reduction = Literal["sum", "prod", "amax", "amin"]

ROUNDING_TOLERANCE = 2.0**-50  # the relative rounding error allowed in a computed float
_MIN_ROWS_TO_DEDUPLICATE = 256
NEUTRAL_ELEMENTS = {
    "sum": 0,
    "prod": field.ONE,
    "amax": field.MINUS_INFINITY,
    "amin": field.INFINITY,
}


def _to_array(tensor: Tensor) -> Array:
    return tensor.contiguous().numpy()


def _apply_elementwise(
    kernel: Callable[..., None], *tensors: Tensor, scalars: Sequence[int] = ()
) -> Tensor:
    """Broadcast `tensors`, call `kernel(*scalars, *flat_arrays, out)` and return `out`."""
    tensors = torch.broadcast_tensors(*tensors)
    out = torch.empty(tensors[0].shape, dtype=torch.int64)
    kernel(*scalars, *(_to_array(tensor).reshape(-1) for tensor in (*tensors, out)))
    return out


def lift_tensor(values: Tensor, tolerance: float = ROUNDING_TOLERANCE) -> tuple[Tensor, Tensor]:
    """Return the residues of `values`, and a mask of those recognised by `field.lift_floats`."""
    out = torch.empty(values.shape, dtype=torch.int64)
    recognized = torch.empty(values.shape, dtype=torch.bool)
    floats, *results = (
        _to_array(tensor).reshape(-1) for tensor in (values.double(), out, recognized)
    )
    field.lift_floats(floats, tolerance, *results)
    return out, recognized


@lru_cache(maxsize=4096)
def lift_scalar(value: float) -> int:
    """Return the residue of one real number."""
    return int(lift_tensor(torch.tensor(value, dtype=torch.float64))[0])


def add(a: Tensor, b: Tensor) -> Tensor:
    return _apply_elementwise(field.add, a, b)


def multiply(a: Tensor, b: Tensor) -> Tensor:
    return _apply_elementwise(field.multiply, a, b)


def negate(a: Tensor) -> Tensor:
    return _apply_elementwise(field.negate, a)


def invert(a: Tensor) -> Tensor:
    return _apply_elementwise(field.invert, a)


def power(base: Tensor, exponent: int) -> Tensor:
    """Raise each entry of `base` to an integer `exponent`, by repeated squaring."""
    if exponent < 0:
        return invert(power(base, -exponent))
    if exponent < 2:
        return base.clone() if exponent else torch.full_like(base, field.ONE)
    half = power(base, exponent // 2)
    square = multiply(half, half)
    return multiply(square, base) if exponent % 2 else square


def apply_random_function(name: str, at_zero: int, *arguments: Tensor) -> Tensor:
    """Apply the pseudorandom elementwise function that `name` selects.

    Its value is `at_zero` where all of `arguments` are zero.
    """
    salt = int.from_bytes(blake2b(name.encode(), digest_size=7).digest())
    combined_hash = reduce(lambda a, b: _apply_elementwise(field.hash_pairs, a, b), arguments)
    return _apply_elementwise(field.apply_random_function, combined_hash, scalars=(salt, at_zero))


def matmul(left: Tensor, right: Tensor) -> Tensor:
    """Return the batched product of `left` [batch, n, k] and `right` [batch, k, m].

    Nodes of one colour have equal rows, so each distinct row is multiplied only once.
    """
    if len(left) > 1 or left.shape[1] < _MIN_ROWS_TO_DEDUPLICATE:
        return _multiply_matrices(left, right)
    rows = left[0].contiguous()
    representatives, inverse = torch.empty(2, len(rows), dtype=torch.int64)
    table = np.zeros(compute_table_size(len(rows)), np.int32)
    count = field.find_distinct_rows(rows.numpy(), table, representatives.numpy(), inverse.numpy())
    distinct_rows = rows.index_select(0, representatives[:count])
    return _multiply_matrices(distinct_rows[None], right)[0].index_select(0, inverse)[None]


def _multiply_matrices(left: Tensor, right: Tensor) -> Tensor:
    """Return the batched product. A negative code makes its output row or column undefined."""
    batch, n, k = left.shape
    out = torch.empty(batch, n, right.shape[2], dtype=torch.int64)
    factors = _to_array(left), _to_array(right.mT)
    run_in_chunks(field.matmul, batch * n, out.numel() * k // 4, *factors, _to_array(out))
    if any(factor.min(initial=0) < 0 for factor in factors):
        out[(left < 0).any(2, keepdim=True) | (right < 0).any(1, keepdim=True)] = field.UNDEFINED
    return out


def reduce_rows(reduction: Reduction, rows: Tensor, groups: Tensor, group_count: int) -> Tensor:
    """Reduce `rows` [n, columns] by their `groups` [n], to shape [group_count, columns]."""
    out = torch.full((group_count, rows.shape[1]), NEUTRAL_ELEMENTS[reduction], dtype=torch.int64)
    index = _to_array(groups.long())
    if len(index) and not 0 <= index.min() <= index.max() < group_count:
        raise IndexError(
            f"indices must be in 0..{group_count - 1}; got {index.min()}..{index.max()}"
        )
    if reduction in ("sum", "prod"):
        kernel = field.add_rows if reduction == "sum" else field.multiply_rows
        kernel(_to_array(rows), index, out.numpy())
    else:
        offsets = sizes_to_offsets(np.bincount(index, minlength=group_count))
        order = np.argsort(index, kind="stable")
        field.reduce_extrema(
            _to_array(rows), order, offsets, NEUTRAL_ELEMENTS[reduction], out.numpy()
        )
    return out


def reduce_axes(
    reduction: Reduction, x: Tensor, axes: Sequence[int] | None, keepdim: bool
) -> Tensor:
    """Reduce `x` over `axes`, or over all axes if `axes` is empty or None."""
    reduced_axes = (
        sorted(axis % x.ndim for axis in axes) if axes and x.ndim else list(range(x.ndim))
    )
    moved = x.movedim(reduced_axes, list(range(len(reduced_axes))))
    remaining_shape = moved.shape[len(reduced_axes) :]
    rows = moved.reshape(moved.shape[: len(reduced_axes)].numel(), remaining_shape.numel())
    out = reduce_rows(reduction, rows, torch.zeros(len(rows), dtype=torch.long), 1)
    keepdim_shape = [1 if axis in reduced_axes else size for axis, size in enumerate(x.shape)]
    return out.reshape(keepdim_shape if keepdim else remaining_shape)


def scatter_reduce(
    reduction: Reduction, shape: torch.Size, axis: int, index: Tensor, source: Tensor
) -> Tensor:
    """Scatter `source` along `axis` into a tensor of `shape`, as `torch.scatter_reduce` does.

    An entry that `index` does not refer to holds the reduction's neutral element.
    """
    axis %= len(shape)
    source = source[tuple(map(slice, index.shape))]
    other_axes = [i for i in range(len(shape)) if i != axis]
    if all(
        index.shape[i] == shape[i] and (shape[i] == 1 or not index.stride(i)) for i in other_axes
    ):
        moved = source.movedim(axis, 0)
        groups = index.as_strided([index.shape[axis]], [index.stride(axis)])
        rows = moved.reshape(len(moved), moved.shape[1:].numel())
        out = reduce_rows(reduction, rows, groups, shape[axis])
        return out.reshape(shape[axis], *moved.shape[1:]).movedim(0, axis)
    flat_indices = torch.arange(shape.numel()).reshape(shape).gather(axis, index)
    return reduce_rows(
        reduction, source.reshape(-1, 1), flat_indices.reshape(-1), shape.numel()
    ).reshape(shape)


def reduce_pair(reduction: Reduction, a: Tensor, b: Tensor) -> Tensor:
    """Return the elementwise sum, product, maximum or minimum of `a` and `b`."""
    if reduction in ("sum", "prod"):
        return add(a, b) if reduction == "sum" else multiply(a, b)
    return reduce_axes(reduction, torch.stack(torch.broadcast_tensors(a, b)), [0], keepdim=False)

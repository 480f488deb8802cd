"""Rules for the aten operators that are defined in the field.

Each rule has the name and the signature of its operator, and returns residues.
"""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import torch
from torch import Tensor

from wlkit.verification.finite_field import field, residues
from wlkit.verification.finite_field.residues import Reduction
from wlkit.verification.finite_field.tensor import (
    FiniteFieldTensor,
    UnsupportedOperation,
    depends_on_weights,
    to_residues,
)

type Axes = Sequence[int] | int | None


def validate_index(index: Any) -> Any:
    """Return `index`, or raise `UnsupportedOperation` if it depends on the weights."""
    if depends_on_weights(index):
        raise UnsupportedOperation("indexing by a value that depends on the weights")
    return index


def _scale(x: Any, alpha: float) -> Tensor:
    """Return the residues of `alpha * x`."""
    if alpha in (1, -1):
        return to_residues(x) if alpha == 1 else residues.negate(to_residues(x))
    return residues.multiply(to_residues(x), to_residues(alpha))


def _add(a: Any, b: Any, alpha: float = 1) -> Tensor:
    return residues.add(to_residues(a), _scale(b, alpha))


def _divide(a: Any, b: Any, rounding_mode: str | None = None) -> Tensor | None:
    if rounding_mode:
        return None
    return residues.multiply(to_residues(a), residues.invert(to_residues(b)))


def _power(base: Any, exponent: Any) -> Tensor | None:
    if isinstance(exponent, Tensor) or exponent % 1:
        return None
    return residues.power(to_residues(base), int(exponent))


def _matmul(a: Tensor, b: Tensor) -> Tensor:
    return residues.matmul(to_residues(a)[None], to_residues(b)[None])[0]


def _reduce(
    reduction: Reduction, x: Tensor, dim: Axes = None, keepdim: bool = False, **_: Any
) -> Tensor:
    return residues.reduce_axes(
        reduction, to_residues(x), [dim] if isinstance(dim, int) else dim, keepdim
    )


def _accumulate(reduction: Reduction, x: Tensor, dim: int, **_: Any) -> Tensor:
    """Return the cumulative sum or product along `dim`, by a logarithmic prefix scan."""
    out = to_residues(x).movedim(dim, 0).clone()
    for step in (2**k for k in range((len(out) - 1).bit_length())):
        out[step:] = residues.reduce_pair(reduction, out[step:], out[:-step])
    return out.movedim(0, dim)


def _scatter_reduce(
    x: Tensor, dim: int, index: Tensor, src: Tensor, reduce: Any, include_self: bool = True
) -> Tensor:
    reduction: Any = "sum" if reduce == "mean" else reduce
    initial = to_residues(x)
    if not index.numel():
        return initial.clone()
    out = residues.scatter_reduce(reduction, x.shape, dim, validate_index(index), to_residues(src))
    if include_self and (reduction != "sum" or initial.any()):
        out = residues.reduce_pair(reduction, initial, out)
    if include_self and reduce != "mean":
        return out
    # Along an axis where `index` is broadcast, the counts are equal and are computed once.
    is_broadcast = [
        i != dim % x.ndim and index.shape[i] == x.shape[i] and not index.stride(i)
        for i in range(x.ndim)
    ]
    index = index[tuple(slice(1 if broadcast else None) for broadcast in is_broadcast)]
    shape = [
        1 if broadcast else size for broadcast, size in zip(is_broadcast, x.shape, strict=True)
    ]
    counts = torch.full(shape, int(include_self)).scatter_add(dim, index, torch.ones_like(index))
    if reduce == "mean":
        out = residues.multiply(out, residues.invert(to_residues(counts)))
    return torch.where(counts > 0, out, initial)


def _index_reduce(
    x: Tensor, dim: int, index: Tensor, source: Tensor, reduce: str, include_self: bool = True
) -> Tensor:
    index_shape = [-1 if axis == dim % x.ndim else 1 for axis in range(x.ndim)]
    expanded_index = validate_index(index).long().reshape(index_shape).expand(source.shape)
    return _scatter_reduce(x, dim, expanded_index, source, reduce, include_self)


def _index_add(x: Tensor, dim: int, index: Tensor, source: Tensor, alpha: float = 1) -> Tensor:
    return _index_reduce(x, dim, index, FiniteFieldTensor(_scale(source, alpha)), "sum")


def _index_put(
    x: Tensor, indices: Sequence[Tensor | None], values: Tensor, accumulate: bool = False, *_: Any
) -> Tensor:
    mask = indices[0]
    if len(indices) == 1 and depends_on_weights(mask) and not (accumulate or values.ndim):
        assert isinstance(mask, FiniteFieldTensor)
        if mask.dtype == torch.bool:  # as in x[x < 0] = 0
            condition = mask.residue.reshape(*mask.shape, *[1] * (x.ndim - mask.ndim))
            return _where(FiniteFieldTensor(condition), values, x)
    indices = [validate_index(index) for index in indices]
    if not accumulate:
        return torch.ops.aten.index_put(to_residues(x), indices, to_residues(values))
    flat_indices = torch.ops.aten.index(torch.arange(x.numel()).reshape(x.shape), indices)
    rows = to_residues(values).expand(flat_indices.shape).reshape(-1, 1)
    sums = residues.reduce_rows("sum", rows, flat_indices.reshape(-1), x.numel())
    return residues.add(to_residues(x), sums.reshape(x.shape))


def _where(condition: Tensor, a: Any, b: Any) -> Tensor:
    """Select from `a` and `b`; a weight-dependent condition m gives m * a + (1 - m) * b.

    An identity that holds for a random m also holds for m = 0 and m = 1.
    """
    if not depends_on_weights(condition):
        return torch.where(condition, to_residues(a), to_residues(b))
    masked_difference = residues.multiply(to_residues(condition), _add(a, b, -1))
    return residues.add(masked_difference, to_residues(b))


def _compute_extremum(reduction: Reduction, a: Any, b: Any) -> Tensor:
    """Return the elementwise maximum or minimum of `a` and `b`."""
    return residues.reduce_pair(reduction, to_residues(a), to_residues(b))


def _nan_to_num(
    x: Tensor, nan: float | None = None, posinf: float | None = None, neginf: float | None = None
) -> Tensor:
    out = to_residues(x).clone()
    for code, value in ((field.INFINITY, posinf), (field.MINUS_INFINITY, neginf)):
        out[out == code] = field.UNDEFINED if value is None else residues.lift_scalar(value)
    return out


# If a rule returns None, the operation is evaluated as a random function.
ARITHMETIC_RULES: dict[str, Callable[..., Tensor | None]] = {
    "add": _add,
    "sub": lambda a, b, alpha=1: _add(a, b, -alpha),
    "rsub": lambda a, b, alpha=1: _add(b, a, -alpha),
    "neg": lambda x: _scale(x, -1),
    "mul": lambda a, b: residues.multiply(to_residues(a), to_residues(b)),
    "div": _divide,
    "reciprocal": lambda x: residues.invert(to_residues(x)),
    "pow": _power,
    "mm": _matmul,
    "bmm": lambda a, b: residues.matmul(to_residues(a), to_residues(b)),
    "sum": partial(_reduce, "sum"),
    "prod": partial(_reduce, "prod"),
    "amax": partial(_reduce, "amax"),
    "amin": partial(_reduce, "amin"),
    "maximum": partial(_compute_extremum, "amax"),
    "minimum": partial(_compute_extremum, "amin"),
    "cumsum": partial(_accumulate, "sum"),
    "cumprod": partial(_accumulate, "prod"),
    "scatter_add": partial(_scatter_reduce, reduce="sum"),
    "scatter_reduce": _scatter_reduce,
    "index_add": _index_add,
    "index_reduce": _index_reduce,
    "index_put": _index_put,
    "_index_put_impl": _index_put,
    "where": _where,
    "masked_fill": lambda x, mask, value: _where(mask, value, x),
    "nan_to_num": _nan_to_num,
}

# These operators only copy entries, as views do, so torch runs them directly on the residues.
DATA_MOVEMENT_OPS = frozenset(
    """
    _unsafe_index _unsafe_view cat channel_shuffle clone constant_pad_nd copy diag_embed
    diagonal_copy diagonal_scatter embedding fill flip gather index index_copy index_fill
    index_select lift_fresh_copy masked_scatter masked_select repeat roll rot90 scatter
    select_scatter slice_scatter stack take tril triu zero block_diag
    """.split()  # noqa: SIM905
)

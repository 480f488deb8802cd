"""Decompositions of aten operators, where torch's own is missing or hides identities.

Each rule has the signature of its operator, and is written in simpler torch operations.
"""

from collections.abc import Callable, Sequence
from math import inf, prod
from typing import Any

import torch
from torch import Tensor

from wlkit.verification.finite_field.tensor import UnsupportedOperation

type Axes = list[int] | None


def _mean(x: Tensor, dim: Axes = None, keepdim: bool = False, **_: Any) -> Tensor:
    total = x.sum(dim, keepdim)
    return total / (x.numel() // max(total.numel(), 1))


def _var_mean(
    x: Tensor, dim: Axes = None, correction: float | None = None, keepdim: bool = False
) -> tuple[Tensor, Tensor]:
    squares = (x - x.mean(dim, keepdim=True)).square().sum(dim, keepdim)
    count = x.numel() // max(squares.numel(), 1) - (1 if correction is None else correction)
    return squares / count, x.mean(dim, keepdim)


def _softmax(x: Tensor, dim: int, *_: Any) -> Tensor:
    weights = x.exp()
    return weights / weights.sum(dim, keepdim=True)


def _safe_softmax(x: Tensor, dim: int, *_: Any) -> Tensor:
    return _softmax(x, dim).masked_fill(x.isneginf().all(dim, keepdim=True), 0)


def _norm(x: Tensor, ord: float = 2, dim: Axes = None, keepdim: bool = False, **_: Any) -> Tensor:
    if ord in (inf, -inf):
        return (torch.amax if ord > 0 else torch.amin)(x.abs(), dim or (), keepdim)
    if ord == 0:
        return (x != 0).double().sum(dim, keepdim)
    return (x.abs() if ord % 2 else x).pow(ord).sum(dim, keepdim).pow(1 / ord)


def _apply_affine(
    x: Tensor, weight: Tensor | None, bias: Tensor | None, shape: Sequence[int]
) -> Tensor:
    x = x if weight is None else x * weight.reshape(shape)
    return x if bias is None else x + bias.reshape(shape)


def _compute_inverse_std(variance: Tensor, eps: float) -> Tensor:
    """Return 1 / sqrt(variance + eps).

    `eps` is passed as `alpha`, so that `find_added_epsilon` does not match it and it is kept.
    """
    return variance.add(1, alpha=eps).rsqrt()


def _layer_norm(
    x: Tensor, shape: Sequence[int], weight: Tensor | None, bias: Tensor | None, eps: float
) -> tuple[Tensor, ...]:
    variance, mean = _var_mean(x, list(range(-len(shape), 0)), 0, keepdim=True)
    scale = _compute_inverse_std(variance, eps)
    return _apply_affine((x - mean) * scale, weight, bias, shape), mean, scale


def _batch_norm(
    x: Tensor,
    weight: Tensor | None,
    bias: Tensor | None,
    mean: Tensor,
    variance: Tensor,
    training: bool,
    momentum: float,
    eps: float,
) -> tuple[Tensor, ...]:
    if training:
        variance, mean = _var_mean(x, [0, *range(2, x.ndim)], 0)
    shape = [-1] + [1] * (x.ndim - 2)
    scale = _compute_inverse_std(variance, eps)
    return (
        _apply_affine((x - mean.reshape(shape)) * scale.reshape(shape), weight, bias, shape),
        mean,
        scale,
    )


def _convolution(
    x: Tensor,
    weight: Tensor,
    bias: Tensor | None,
    stride: Sequence[int],
    padding: Sequence[int],
    dilation: Sequence[int],
    transposed: bool,
    output_padding: Sequence[int],
    groups: int,
) -> Tensor:
    """Compute a convolution as a matrix product over the unfolded windows of `x`."""
    if transposed:
        raise UnsupportedOperation("a transposed convolution")
    spatial_ndim = x.ndim - 2
    x = torch.constant_pad_nd(
        x, [side for side in padding[::-1] for _ in "lr"] * (spatial_ndim // len(padding))
    )
    for axis, size in enumerate(weight.shape[2:]):
        spacing = dilation[axis % len(dilation)]
        x = x.unfold(2 + axis, (size - 1) * spacing + 1, stride[axis % len(stride)])[..., ::spacing]
    output_shape = x.shape[2 : 2 + spatial_ndim]
    windows = (
        x.movedim(1, 1 + spatial_ndim)
        .reshape(len(x) * prod(output_shape), groups, -1)
        .transpose(0, 1)
    )
    out = windows @ weight.reshape(groups, len(weight) // groups, -1).mT
    out = out.transpose(0, 1).reshape(len(x), *output_shape, -1)
    return (out if bias is None else out + bias).movedim(-1, 1)


def _make_add_product_rule(
    product: Callable[[Tensor, Tensor], Tensor],
) -> Callable[..., Tensor]:
    """Return the rule for `beta * x + alpha * product(a, b)`, as in `addmm`."""

    def rule(x: Tensor, a: Tensor, b: Tensor, beta: float = 1, alpha: float = 1) -> Tensor:
        out = product(a, b) if alpha == 1 else product(a, b) * alpha
        return out.add(x, alpha=beta) if beta else out

    return rule


def _compute_distances(a: Tensor, b: Tensor, p: float, *_: Any) -> Tensor:
    """Return the `p`-norm distances [..., n, m] between `a` [..., n, d] and `b` [..., m, d]."""
    return _norm(a[..., :, None, :] - b[..., None, :, :], p, [-1])


COMPOSITE_RULES: dict[str, Callable[..., Any]] = {
    "mean": _mean,
    "var_mean": _var_mean,
    "var": lambda *args, **options: _var_mean(*args, **options)[0],
    "std": lambda *args, **options: _var_mean(*args, **options)[0].sqrt(),
    "_softmax": _softmax,
    "_safe_softmax": _safe_softmax,
    "_log_softmax": lambda x, dim, _: x - x.logsumexp(dim, keepdim=True),
    "logsumexp": lambda x, dim, keepdim=False: x.exp().sum(dim, keepdim).log(),
    "linalg_vector_norm": _norm,
    "norm": lambda x, p=2, *args, **options: _norm(x, 2 if p is None else p, *args, **options),
    "native_layer_norm": _layer_norm,
    "native_batch_norm": _batch_norm,
    "convolution": _convolution,
    "addmm": _make_add_product_rule(torch.mm),
    "baddbmm": _make_add_product_rule(torch.bmm),
    "addmv": _make_add_product_rule(torch.mv),
    "mv": lambda a, b: a.mm(b[:, None])[:, 0],
    "dot": lambda a, b: (a * b).sum(),
    "trace": lambda x: x.diagonal().sum(),
    "addcmul": lambda x, a, b, value=1: x + value * a * b,
    "addcdiv": lambda x, a, b, value=1: x + value * a / b,
    "lerp": lambda a, b, weight: a * (1 - weight) + b * weight,
    "_cdist_forward": _compute_distances,
    "_euclidean_dist": lambda a, b: _compute_distances(a, b, 2),
}

"""Fused CPU kernels for the quotient backend. Each replaces a dozen small torch calls."""

from typing import Any, NamedTuple, Self

import numpy as np
import torch
from torch import Tensor, nn

from wlkit.runtime.kernels import Array, kernel


def scatter_add_rows(x: Tensor, sources: Tensor, targets: Tensor, row_count: int) -> Tensor:
    """Return [row_count, channels], with `x[sources[i]]` added to row `targets[i]` for each i."""
    return _ScatterAddFunction.apply(x, sources.numpy(), targets.numpy(), row_count)


def apply_norm_relu(norm: nn.BatchNorm1d, x: Tensor, weight: Tensor) -> Tensor:
    """Apply batch norm in train mode, then ReLU. `weight` [rows, 1] is the row multiplicity."""
    return _NormReluFunction.apply(x, norm.weight, norm.bias, weight.numpy()[:, 0], norm)


def _to_array(tensor: Any) -> Array:
    """Return a NumPy array that shares memory with `tensor` if the tensor is contiguous."""
    return tensor.detach().contiguous().numpy()


class _ScatterAddFunction(torch.autograd.Function):
    """The autograd function of `scatter_add_rows`. Its backward pass swaps the two indices."""

    @staticmethod
    def forward(ctx: Any, x: Tensor, sources: Array, targets: Array, row_count: int) -> Tensor:
        ctx.backward_arguments = targets, sources, len(x)
        return torch.from_numpy(_sum_rows(_to_array(x), sources, targets, row_count))

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, None, None, None]:
        return (
            torch.from_numpy(_sum_rows(_to_array(gradient), *ctx.backward_arguments)),
            None,
            None,
            None,
        )


def _sum_rows(x: Array, sources: Array, targets: Array, row_count: int) -> Array:
    return accumulate_rows(np.zeros((row_count, x.shape[1]), x.dtype), x, sources, targets)


class _NormReluFunction(torch.autograd.Function):
    """The autograd function of `apply_norm_relu`."""

    @staticmethod
    def forward(
        ctx: Any, x: Tensor, scale: Tensor, shift: Tensor, weight: Array, norm: Any
    ) -> Tensor:
        centered = _to_array(x).copy()
        arrays = BatchNormArrays.from_module(norm, scale.new_zeros(len(scale)))
        out, inverse_std = norm_relu_forward(centered, weight, *arrays)
        ctx.saved_arrays = centered, out, weight, arrays.scale, inverse_std
        return torch.from_numpy(out)

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        grad_x = _to_array(gradient).copy()
        grad_scale, grad_shift = (np.empty(grad_x.shape[1], grad_x.dtype) for _ in range(2))
        arguments = *ctx.saved_arrays, grad_scale, grad_shift
        norm_relu_backward(grad_x, *arguments)
        return *map(torch.from_numpy, (grad_x, grad_scale, grad_shift)), None, None


class BatchNormArrays(NamedTuple):
    """NumPy views of a batch norm's parameters and running statistics.

    `bias` is the bias of the preceding linear map, which has not yet been added to the input.
    """

    bias: Array
    scale: Array
    shift: Array
    running_mean: Array
    running_var: Array
    momentum: float
    eps: float

    @classmethod
    def from_module(cls, norm: Any, bias: Tensor) -> Self:
        tensors = norm.weight, norm.bias, norm.running_mean, norm.running_var
        scale, shift, mean, variance = map(_to_array, tensors)
        return cls(_to_array(bias), scale, shift, mean, variance, norm.momentum, norm.eps)

    def apply_running_stats(self, x: Array) -> Array:
        """Apply batch norm in eval mode, then ReLU, to `x` in place."""
        x += self.bias - self.running_mean
        x *= self.scale / np.sqrt(self.running_var + self.eps)
        x += self.shift
        return np.asarray(np.maximum(x, 0, out=x))


@kernel
def accumulate_rows(out: Array, x: Array, sources: Array, targets: Array) -> Array:
    """Add `x[sources[i]]` to `out[targets[i]]` for each i, and return `out`."""
    for i in range(len(sources)):
        source, target = np.uint64(sources[i]), np.uint64(targets[i])
        for c in range(x.shape[1]):
            out[target, c] += x[source, c]
    return out


@kernel
def norm_relu_forward(
    x: Array,
    weight: Array,
    bias: Array,
    scale: Array,
    shift: Array,
    running_mean: Array,
    running_var: Array,
    momentum: float,
    eps: float,
) -> tuple[Array, Array]:
    """Apply weighted batch norm and ReLU; return the output and 1 / std of each channel.

    `x` [rows, channels] is centred in place, and the running statistics are updated. `weight`
    [rows] is the multiplicity of each row.
    """
    row_count, channel_count = x.shape
    mean, variance = np.zeros(channel_count, x.dtype), np.zeros(channel_count, x.dtype)
    total_weight = weight.sum()
    for r in range(row_count):
        fraction = weight[r] / total_weight
        for c in range(channel_count):
            mean[c] += fraction * x[r, c]
    for r in range(row_count):
        fraction = weight[r] / total_weight
        for c in range(channel_count):
            centered = x[r, c] - mean[c]
            x[r, c] = centered
            variance[c] += fraction * centered * centered
    inverse_std, factor = np.empty_like(mean), np.empty_like(mean)
    for c in range(channel_count):
        inverse_std[c] = 1 / np.sqrt(variance[c] + eps)
        factor[c] = inverse_std[c] * scale[c]
        if total_weight > 1:
            running_mean[c] += momentum * (mean[c] + bias[c] - running_mean[c])
            running_var[c] += momentum * (
                variance[c] * total_weight / (total_weight - 1) - running_var[c]
            )
    out, zero = np.empty_like(x), x.dtype.type(0)
    for r in range(row_count):
        for c in range(channel_count):
            value = x[r, c] * factor[c] + shift[c]
            out[r, c] = zero if value < zero else value  # propagate NaN to detect divergence
    return out, inverse_std


@kernel
def norm_relu_backward(
    gradient: Array,
    centered: Array,
    out: Array,
    weight: Array,
    scale: Array,
    inverse_std: Array,
    grad_scale: Array,
    grad_shift: Array,
) -> None:
    """Backpropagate through `norm_relu_forward` in place.

    `gradient` holds the gradient of the output on entry, and that of the input on return.
    `grad_scale` and `grad_shift` are overwritten.
    """
    row_count, channel_count = centered.shape
    zero = centered.dtype.type(0)
    variance_term, grad_sum = np.zeros_like(inverse_std), np.zeros_like(inverse_std)
    for r in range(row_count):
        for c in range(channel_count):
            relu_grad = gradient[r, c] * (out[r, c] > zero)
            gradient[r, c] = relu_grad
            variance_term[c] += relu_grad * centered[r, c]
            grad_sum[c] += relu_grad
    factor = np.empty_like(inverse_std)
    for c in range(channel_count):
        grad_scale[c] = variance_term[c] * inverse_std[c]
        grad_shift[c] = grad_sum[c]
        variance_term[c] = grad_scale[c] * inverse_std[c]
        factor[c] = scale[c] * inverse_std[c]
    total_weight = weight.sum()
    for r in range(row_count):
        fraction = weight[r] / total_weight
        for c in range(channel_count):
            statistics_grad = fraction * (grad_sum[c] + centered[r, c] * variance_term[c])
            gradient[r, c] = (gradient[r, c] - statistics_grad) * factor[c]

"""GIN's quotient step as one autograd operation.

Unfused, the overhead of a hundred small torch calls exceeds the cost of the arithmetic.
"""

from typing import Any, NamedTuple

import numpy as np
import torch
from scipy.sparse import csr_array
from torch import Tensor, nn
from torch.nn.utils import parameters_to_vector, vector_to_parameters

from wlkit.models.builtin.fused import (
    BatchNormArrays,
    accumulate_rows,
    norm_relu_backward,
    norm_relu_forward,
)
from wlkit.runtime.kernels import Array, kernel
from wlkit.train.backends.cpu_quotient.batches import QuotientBatch
from wlkit.train.batches import Batcher


class _GinLayerViews(NamedTuple):
    """Views of one layer's slices of the flat parameter vector, or of the flat gradient."""

    epsilon: Array
    first_linear: Array
    second_linear: Array
    first_norm: tuple[Array, Array]  # the scale and shift of each batch norm
    second_norm: tuple[Array, Array]


class FusedGin:
    """A stack of `GinLayer` with sum pooling and a manual backward pass.

    The layers' parameters become views of `flat_parameters`, which the optimiser must update.
    """

    def __init__(self, layers: Any, batcher: Batcher) -> None:
        self.feature_table = batcher.tables["x"][0].numpy()
        self.one_hot_width = batcher.one_hot_widths.get("x")
        parameters = list(layers.parameters())
        self.flat_parameters = nn.Parameter(parameters_to_vector(parameters))
        vector_to_parameters(self.flat_parameters.data, parameters)
        self.layers = layers
        self.flat_gradient = np.zeros_like(self.flat_parameters.detach().numpy())
        self.weights = self._build_views(self.flat_parameters.detach().numpy())
        self.gradients = self._build_views(self.flat_gradient)
        self.norms = [
            (
                BatchNormArrays.from_module(x.between.norm, x.first.bias),
                BatchNormArrays.from_module(x.finish.norm, x.second.bias),
            )
            for x in layers
        ]

    def _build_views(self, flat: Array) -> list[_GinLayerViews]:
        """Split `flat`, which has the layout of `flat_parameters`, into views for each layer."""

        def view_tensor(tensor: Tensor) -> Array:
            if not isinstance(tensor, nn.Parameter):  # a fixed epsilon
                return tensor.numpy().copy()
            start = tensor.storage_offset()
            return flat[start : start + tensor.numel()].reshape(tensor.shape)

        def view_norm(norm: Any) -> tuple[Array, Array]:
            return view_tensor(norm.weight), view_tensor(norm.bias)

        return [
            _GinLayerViews(
                view_tensor(layer.conv.eps),
                view_tensor(layer.first.weight),
                view_tensor(layer.second.weight),
                view_norm(layer.between.norm),
                view_norm(layer.finish.norm),
            )
            for layer in self.layers
        ]

    def __call__(self, batch: QuotientBatch) -> Tensor:
        return _FusedGinFunction.apply(self.flat_parameters, self, batch)

    def forward(self, batch: QuotientBatch) -> tuple[Array, list[Any]]:
        """Return pooled states [graphs, layers * hidden] and the arrays that `backward` needs."""
        x = self._gather_inputs(batch.label_codes)
        saved = []
        pooled = np.zeros(
            (len(self.weights), batch.graph_count, len(self.weights[0].first_linear)), x.dtype
        )
        for weights, norms, quotient, sums in zip(
            self.weights, self.norms, batch.quotients, pooled, strict=True
        ):
            projected = x @ weights.first_linear.T  # project first: the input has fewer rows
            aggregated = _aggregate(
                projected, quotient.parent_rows, quotient.arcs, 1 + weights.epsilon[0]
            )
            hidden, first_norm_saved = self._apply_norm_relu(
                aggregated, quotient.node_counts, norms[0]
            )
            out, second_norm_saved = self._apply_norm_relu(
                hidden @ weights.second_linear.T, quotient.node_counts, norms[1]
            )
            if self.layers.training:
                saved.append((x, projected, hidden, first_norm_saved, second_norm_saved))
            accumulate_rows(sums, out, quotient.node_rows, batch.graph_index)
            x = out
        return np.concatenate(pooled, axis=1), saved

    def _gather_inputs(self, label_codes: Array) -> Any:
        """Return the input rows: an array, or a sparse matrix for implicit one-hot features."""
        rows = self.feature_table[label_codes]
        if self.one_hot_width is None:
            return rows
        is_known = (rows >= 0).astype(self.flat_gradient.dtype)
        return csr_array(
            (is_known, rows.clip(0), np.arange(len(rows) + 1)), (len(rows), self.one_hot_width)
        )

    def _apply_norm_relu(
        self, x: Array, weight: Array, norm: BatchNormArrays
    ) -> tuple[Array, tuple[Array, ...]]:
        """Apply batch norm and ReLU; return the output and the arrays for the backward pass."""
        if not self.layers.training:
            return norm.apply_running_stats(x), ()
        weight = weight.astype(x.dtype, copy=False)
        out, inverse_std = norm_relu_forward(x, weight, *norm)
        return out, (x, out, weight, norm.scale, inverse_std)

    def backward(self, grad_pooled: Array, batch: QuotientBatch, saved: list[Any]) -> Array:
        """Return the gradient of `flat_parameters`.

        The linear biases have zero gradient, because the following batch norm cancels them.
        """
        layer_count = len(saved)
        grad_sums = (
            grad_pooled.reshape(batch.graph_count, layer_count, -1).transpose(1, 0, 2).copy()
        )
        grad = np.zeros_like(saved[-1][2])
        for depth in reversed(range(layer_count)):
            x, projected, hidden, first_norm_saved, second_norm_saved = saved[depth]
            weights, gradients = self.weights[depth], self.gradients[depth]
            quotient = batch.quotients[depth]
            accumulate_rows(grad, grad_sums[depth], batch.graph_index, quotient.node_rows)
            norm_relu_backward(grad, *second_norm_saved + gradients.second_norm)
            np.matmul(grad.T, hidden, out=gradients.second_linear)
            grad = grad @ weights.second_linear
            norm_relu_backward(grad, *first_norm_saved + gradients.first_norm)
            root_scale = 1 + weights.epsilon[0]
            grad, gradients.epsilon[0] = _aggregate_backward(
                grad, projected, quotient.parent_rows, quotient.arcs, root_scale
            )
            gradients.first_linear[:] = grad.T @ x
            if depth:
                grad = grad @ weights.first_linear
        return self.flat_gradient.copy()


class _FusedGinFunction(torch.autograd.Function):
    """Connects `FusedGin.forward` and `FusedGin.backward` to autograd."""

    @staticmethod
    def forward(ctx: Any, flat_parameters: Tensor, gin: FusedGin, batch: QuotientBatch) -> Tensor:
        pooled, saved = gin.forward(batch)
        ctx.step = gin, batch, saved
        return torch.from_numpy(pooled)

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, None, None]:
        gin, batch, saved = ctx.step
        return torch.from_numpy(gin.backward(gradient.numpy(), batch, saved)), None, None


@kernel
def _aggregate(x: Array, parent_rows: Array, arcs: Array, root_scale: float) -> Array:
    """Return `root_scale` times each row's parent in `x`, plus its neighbours' parents."""
    out = np.empty((len(parent_rows), x.shape[1]), x.dtype)
    root_scale = x.dtype.type(root_scale)
    for row in range(len(parent_rows)):
        parent = np.uint64(parent_rows[row])
        for c in range(x.shape[1]):
            out[row, c] = root_scale * x[parent, c]
    for arc in range(arcs.shape[1]):
        source, target = np.uint64(parent_rows[arcs[0, arc]]), np.uint64(arcs[1, arc])
        for c in range(x.shape[1]):
            out[target, c] += x[source, c]
    return out


@kernel
def _aggregate_backward(
    gradient: Array, x: Array, parent_rows: Array, arcs: Array, root_scale: float
) -> tuple[Array, float]:
    """Return the gradients of `x` and `root_scale` in `_aggregate`."""
    grad_x = np.zeros_like(x)
    grad_root_scale = np.zeros(x.shape[1], x.dtype)
    root_scale = x.dtype.type(root_scale)
    for row in range(len(parent_rows)):
        parent = np.uint64(parent_rows[row])
        for c in range(x.shape[1]):
            grad_x[parent, c] += root_scale * gradient[row, c]
            grad_root_scale[c] += gradient[row, c] * x[parent, c]
    for arc in range(arcs.shape[1]):
        source, target = np.uint64(parent_rows[arcs[0, arc]]), np.uint64(arcs[1, arc])
        for c in range(x.shape[1]):
            grad_x[source, c] += gradient[target, c]
    return grad_x, grad_root_scale.sum()

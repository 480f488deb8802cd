"""The layer stack that all built-in models share, for verification and for training."""

from collections.abc import Callable
from dataclasses import dataclass

import torch
from torch import Tensor, nn
from torch_geometric.utils import scatter

from wlkit.models.builtin.fused import apply_norm_relu
from wlkit.models.inputs import GraphTensors
from wlkit.runtime.kernels import Array
from wlkit.wl.rules import Rule


@dataclass(frozen=True)
class StackOptions:
    """The dimensions and the activation of a built-in model."""

    in_channels: int
    hidden: int
    layers: int
    edge_channels: int = 1
    # For verification: omit batch norm, and ReLU, which can erase a difference between inputs.
    smooth: bool = False
    max_channels: int = 0  # the width of a max aggregation, where it exceeds `hidden`


class NormActivation(nn.Module):
    """Batch norm and ReLU, or `smooth_activation` alone if `options.smooth` is set."""

    def __init__(self, options: StackOptions) -> None:
        super().__init__()
        self.norm = None if options.smooth else nn.BatchNorm1d(options.hidden)

    def forward(self, x: Tensor, graphs: GraphTensors) -> Tensor:
        if self.norm is None:
            return smooth_activation(x)
        if self.training and graphs.is_quotient and graphs.multiplicity is not None:
            return apply_norm_relu(self.norm, x, graphs.multiplicity)
        if self.training and (graphs.multiplicity is not None or len(x) < 2):
            weight = x.new_ones(len(x), 1) if graphs.multiplicity is None else graphs.multiplicity
            return _apply_weighted_norm(self.norm, x, weight).relu()
        return torch.relu(self.norm(x))


def smooth_activation(x: Tensor) -> Tensor:
    """Apply an activation that neither saturates nor becomes linear at any scale.

    Distinct sums of a thousand terms therefore still give distinct outputs.
    """
    return x * (1 + x * x).rsqrt().sqrt() + x.sin()


def _apply_weighted_norm(norm: nn.BatchNorm1d, x: Tensor, weight: Tensor) -> Tensor:
    """Apply batch norm with row multiplicities `weight` [rows, 1]. Padding has weight 0."""
    total_weight = weight.sum()
    fraction = weight.T / total_weight.clamp(min=1)
    mean = fraction @ x
    centered = (x - mean) * (weight > 0)  # unmasked padding could grow until it overflows
    variance = fraction @ centered.square()
    with torch.no_grad():
        momentum = (total_weight > 1).to(x.dtype) * (norm.momentum or 0)
        unbiased = variance * (total_weight / (total_weight - 1).clamp(min=1))
        for running, value in ((norm.running_mean, mean), (norm.running_var, unbiased)):
            assert running is not None
            running.add_((value[0] - running) * momentum)
    return torch.addcmul(norm.bias, centered, norm.weight * (variance + norm.eps).rsqrt())


class ConvLayer(nn.Module):
    """A graph convolution, then `NormActivation`. Subclasses set `conv` or override `propagate`."""

    conv: nn.Module

    def __init__(self, options: StackOptions) -> None:
        super().__init__()
        self.finish = NormActivation(options)

    def propagate(self, x: Tensor, graphs: GraphTensors) -> Tensor:
        """Apply the graph convolution to `x` [nodes, channels], without norm or activation."""
        return self.conv(x, graphs.edge_index)

    def forward(self, x: Tensor, graphs: GraphTensors) -> Tensor:
        return self.finish(self.propagate(x, graphs), graphs)


class LayerStack(nn.Module):
    """`options.layers` layers in sequence. Like every body, it returns each layer's node states."""

    def __init__(
        self, layer: Callable[[int, StackOptions], nn.Module], options: StackOptions
    ) -> None:
        super().__init__()
        widths = [options.in_channels] + [options.hidden] * (options.layers - 1)
        self.layers = nn.ModuleList(layer(width, options) for width in widths)

    def forward(self, graphs: GraphTensors) -> list[Tensor]:
        states = [graphs.x]
        for layer in self.layers:
            states.append(layer(states[-1], graphs))
        return states[1:]


@dataclass(frozen=True)
class Architecture:
    """A registry entry. Set `layer` to stack one layer type, or `body` for any other network."""

    equation: str
    paper: str
    layer: Callable[[int, StackOptions], nn.Module] | None = None
    body: Callable[[StackOptions], nn.Module] | None = None
    rule: Rule | None = None  # a refinement that is an upper bound for all weights
    rounds_per_layer: int = 1  # rounds of `rule` that one layer performs
    within_1wl: bool = False  # stable 1-WL is an upper bound, although there is no `rule`
    self_loops: bool = False  # the input's self-loops are replaced by exactly one per node
    reads_positions: bool = False  # it needs the field `pos`
    temporal_edges: bool = False  # edge labels are time steps: one-hot, even if they are fractions
    # Deterministic one-hop message passing, which the quotient and stacked backends require.
    local_message_passing: bool = False
    # Maps (eigenvalues, mean degree) to each filter's gains. It requires a linear `propagate`.
    frequency_response: Callable[[Array, float], list[Array]] | None = None

    @property
    def bounded_by_1wl(self) -> bool:
        return self.rule is not None or self.within_1wl

    def build_body(self, options: StackOptions) -> nn.Module:
        """Build the module that maps `GraphTensors` to a list of node states, one per layer."""
        if self.layer is not None:
            return LayerStack(self.layer, options)
        assert self.body is not None
        return self.body(options)


def pool_nodes(x: Tensor, graphs: GraphTensors, readout: str) -> Tensor:
    """Pool node states to [graphs, channels]. Padding forms an extra graph, which is dropped."""
    size, weight = graphs.num_graphs + 1, graphs.multiplicity
    if weight is None or readout == "max":
        return scatter(x, graphs.batch, 0, size, readout)[:-1]
    total: Tensor = scatter(x * weight, graphs.batch, 0, size)[:-1]
    if readout == "mean":
        total = total / scatter(weight, graphs.batch, 0, size)[:-1].clamp(min=1)
    return total

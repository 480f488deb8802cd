"""Networks that read coordinates, on the given edges. All are invariant to rigid motions.

They read squared lengths and dot products, from which lengths and angles follow. Unlike `sqrt` and
`acos`, those are polynomials, so coincident points need no special case.
"""

import torch
from torch import Tensor, nn
from torch_geometric.utils import scatter

from wlkit.models.builtin.stack import (
    Architecture,
    ConvLayer,
    NormActivation,
    StackOptions,
    smooth_activation,
)
from wlkit.models.inputs import GraphTensors


class Perceptron(nn.Module):
    """Two linear maps with an activation between them, applied to the concatenated inputs."""

    def __init__(self, in_channels: int, hidden: int, out_channels: int | None = None) -> None:
        super().__init__()
        self.first = nn.Linear(in_channels, hidden)
        self.second = nn.Linear(hidden, out_channels or hidden)

    def forward(self, *inputs: Tensor) -> Tensor:
        return self.second(smooth_activation(self.first(torch.cat(inputs, -1))))


def _compute_offsets(positions: Tensor, graphs: GraphTensors) -> Tensor:
    """Return the vector from each arc's source to its target, shape [arcs, dimension]."""
    return positions[graphs.edge_index[1]] - positions[graphs.edge_index[0]]


def _encode_product(first: Tensor, second: Tensor) -> Tensor:
    """Return the dot product of each two rows on a square-root scale, shape [rows, 1]."""
    product = (first * second).sum(1, keepdim=True)
    return product * (1 + product * product).rsqrt().sqrt()


def _sum_incoming(messages: Tensor, graphs: GraphTensors) -> Tensor:
    return scatter(messages, graphs.edge_index[1], 0, len(graphs.x))


class FilterLayer(ConvLayer):
    """SchNet's continuous-filter convolution."""

    def __init__(self, channels: int, options: StackOptions) -> None:
        super().__init__(options)
        self.filter = Perceptron(1 + options.edge_channels, options.hidden)
        self.neighbor = Perceptron(channels, options.hidden)
        self.update = Perceptron(channels + options.hidden, options.hidden)

    def propagate(self, x: Tensor, graphs: GraphTensors) -> Tensor:
        offsets = _compute_offsets(graphs.fields["pos"][1], graphs)
        filters = self.filter(_encode_product(offsets, offsets), graphs.edge_attr)
        messages = self.neighbor(x)[graphs.edge_index[0]] * filters
        return self.update(x, _sum_incoming(messages, graphs))


def _list_triplets(graphs: GraphTensors) -> tuple[Tensor, Tensor]:
    """Return the indices of the arcs k→j and j→i of each path with k ≠ i."""
    sources, targets = graphs.edge_index
    degrees = torch.bincount(targets, minlength=len(graphs.x))
    counts = degrees[sources]
    second = torch.repeat_interleave(counts)
    shifts = (degrees.cumsum(0) - degrees)[sources] - (counts.cumsum(0) - counts)
    first = torch.arange(len(second), device=second.device) + shifts[second]
    is_path = sources[first] != targets[second]
    return first[is_path], second[is_path]


class DirectionalBody(nn.Module):
    """DimeNet: one state per arc, updated from the preceding arcs and their angles to it."""

    def __init__(self, options: StackOptions) -> None:
        super().__init__()
        hidden, layers = options.hidden, range(options.layers)
        self.embed = Perceptron(2 * options.in_channels + 1 + options.edge_channels, hidden)
        self.filters = nn.ModuleList(Perceptron(2, hidden) for _ in layers)
        self.updates = nn.ModuleList(Perceptron(2 * hidden, hidden) for _ in layers)
        self.outputs = nn.ModuleList(
            nn.Linear(options.in_channels + hidden, hidden) for _ in layers
        )
        self.finishes = nn.ModuleList(NormActivation(options) for _ in layers)

    def forward(self, graphs: GraphTensors) -> list[Tensor]:
        sources, targets = graphs.edge_index
        offsets = _compute_offsets(graphs.fields["pos"][1], graphs)
        lengths = _encode_product(offsets, offsets)
        first, second = _list_triplets(graphs)
        angles = _encode_product(offsets[first], offsets[second])
        arcs = self.embed(graphs.x[sources], graphs.x[targets], lengths, graphs.edge_attr)
        states = []
        for filter_, update, output, finish in zip(
            self.filters, self.updates, self.outputs, self.finishes, strict=True
        ):
            messages = arcs[first] * filter_(lengths[first], angles)
            arcs = arcs + update(arcs, scatter(messages, second, 0, len(arcs)))
            summary = torch.cat([graphs.x, _sum_incoming(arcs, graphs)], -1)
            states.append(finish(output(summary), graphs))
        return states


class EquivariantLayer(nn.Module):
    """An EGNN layer, which updates the node states and moves the coordinates."""

    def __init__(self, channels: int, options: StackOptions) -> None:
        super().__init__()
        self.message = Perceptron(2 * channels + 1 + options.edge_channels, options.hidden)
        self.step = Perceptron(options.hidden, options.hidden, 1)
        self.update = Perceptron(channels + options.hidden, options.hidden)
        self.finish = NormActivation(options)

    def forward(self, x: Tensor, positions: Tensor, graphs: GraphTensors) -> tuple[Tensor, Tensor]:
        sources, targets = graphs.edge_index
        offsets = _compute_offsets(positions, graphs)
        lengths = _encode_product(offsets, offsets)
        messages = self.message(x[targets], x[sources], lengths, graphs.edge_attr)
        steps = offsets * self.step(messages) / (1 + lengths)
        x = self.finish(self.update(x, _sum_incoming(messages, graphs)), graphs)
        return x, positions + _sum_incoming(steps, graphs)


class EquivariantBody(nn.Module):
    """A sequence of EGNN layers. Only the invariant node states are returned."""

    def __init__(self, options: StackOptions) -> None:
        super().__init__()
        widths = [options.in_channels] + [options.hidden] * (options.layers - 1)
        self.layers = nn.ModuleList(EquivariantLayer(width, options) for width in widths)

    def forward(self, graphs: GraphTensors) -> list[Tensor]:
        x, positions, states = graphs.x, graphs.fields["pos"][1], []
        for layer in self.layers:
            x, positions = layer(x, positions, graphs)
            states.append(x)
        return states


SCHNET = Architecture(
    "h' = σ(U(h, Σ V(h_u) ⊙ F(d_uv)))", "Schütt et al. 2017", FilterLayer, reads_positions=True
)
DIMENET = Architecture(
    "m_ji' = m_ji + U(m_ji, Σ m_kj ⊙ F(d_kj, angle_kji))",
    "Gasteiger et al. 2020",
    body=DirectionalBody,
    reads_positions=True,
)
EGNN = Architecture(
    "m = M(h_v, h_u, d_uv); h' = σ(U(h, Σ m)); x' = x + Σ (x_v - x_u) S(m)",
    "Satorras et al. 2021",
    body=EquivariantBody,
    reads_positions=True,
)

"""Models that read coordinates."""

import torch
from torch import nn
from torch_geometric.nn import global_add_pool
from torch_geometric.utils import scatter

WIDTH = 16


def build_mlp(in_channels, out_channels=WIDTH):
    return nn.Sequential(nn.Linear(in_channels, WIDTH), nn.SiLU(), nn.Linear(WIDTH, out_channels))


class DistanceNet(nn.Module):
    """Message passing on edge lengths, as in SchNet."""

    def __init__(self):
        super().__init__()
        self.embedding = nn.Embedding(10, WIDTH)
        self.filters = nn.ModuleList(build_mlp(1) for _ in range(2))
        self.updates = nn.ModuleList(build_mlp(2 * WIDTH) for _ in range(2))

    def compute_lengths(self, pos, source, target):
        return (pos[source] - pos[target]).norm(dim=1, keepdim=True)

    def forward(self, z, pos, edge_index, batch):
        source, target = edge_index
        states, lengths = self.embedding(z), self.compute_lengths(pos, source, target)
        for filter_mlp, update in zip(self.filters, self.updates, strict=True):
            messages = scatter(states[source] * filter_mlp(lengths), target, 0, len(z))
            states = update(torch.cat([states, messages], 1)).tanh()
        return global_add_pool(states, batch)


class ManhattanLengths(DistanceNet):
    """Invariant to translation and to axis permutations, but not to rotation."""

    def compute_lengths(self, pos, source, target):
        return (pos[source] - pos[target]).abs().sum(1, keepdim=True)


class CoordinateUpdates(nn.Module):
    """E(3)-equivariant layers with an invariant readout, as in EGNN."""

    def __init__(self):
        super().__init__()
        self.embedding = nn.Embedding(10, WIDTH)
        self.layers = nn.ModuleList(
            nn.ModuleList([build_mlp(2 * WIDTH + 1), build_mlp(WIDTH, 1), build_mlp(2 * WIDTH)])
            for _ in range(3)
        )

    def forward(self, z, pos, edge_index, batch):
        source, target = edge_index
        states = self.embedding(z)
        for message_mlp, coordinate_mlp, update_mlp in self.layers:
            offsets = pos[target] - pos[source]
            squares = offsets.square().sum(1, keepdim=True)
            messages = message_mlp(torch.cat([states[target], states[source], squares], 1)).tanh()
            pos = pos.index_add(0, target, offsets * coordinate_mlp(messages) / (1 + squares))
            states = states + update_mlp(
                torch.cat([states, scatter(messages, target, 0, len(z))], 1)
            )
        return global_add_pool(states, batch)

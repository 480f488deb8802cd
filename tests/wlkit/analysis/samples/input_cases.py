"""Models that are meant for undirected graphs, typed graphs or links."""

import numpy as np
import torch
from case_models import WIDTH, Encoder
from torch import nn
from torch_geometric.nn import SAGEConv, global_add_pool, to_hetero
from torch_geometric.utils import scatter, to_dense_adj


def build_mlp(in_channels):
    return nn.Sequential(nn.Linear(in_channels, WIDTH), nn.SiLU(), nn.Linear(WIDTH, WIDTH))


def add_heat_kernel(data):
    adjacency = to_dense_adj(data.edge_index, max_num_nodes=data.num_nodes)[0].double()
    values, vectors = np.linalg.eigh((torch.diag(adjacency.sum(0)) - adjacency).numpy())
    data.heat = torch.from_numpy(vectors**2 @ np.exp(-values)).float()[:, None]
    return data


class HeatKernel(nn.Module):
    """Invariant on undirected graphs, the only ones that it is written for."""

    def __init__(self, in_channels):
        super().__init__()
        self.encoder = Encoder(in_channels + 1)
        self.transform = add_heat_kernel

    def forward(self, x, heat, edge_index, batch):
        return global_add_pool(self.encoder(torch.cat([x, heat], 1), edge_index), batch)


class BondMessages(nn.Module):
    """Directed message passing on bonds. It needs each arc's reverse, so undirected graphs."""

    def __init__(self, in_channels):
        super().__init__()
        self.initial, self.update, self.output = (
            build_mlp(in_channels),
            build_mlp(WIDTH),
            build_mlp(in_channels + WIDTH),
        )

    def forward(self, x, edge_index, batch):
        source, target = edge_index
        is_reverse = (source[:, None] == target) & (target[:, None] == source)
        reverse = is_reverse.long().argmax(1) if len(source) else source
        initial = state = self.initial(x)[source]
        for _ in range(2):
            state = (
                initial + self.update(scatter(state, target, 0, len(x))[source] - state[reverse])
            ).tanh()
        return global_add_pool(
            self.output(torch.cat([x, scatter(state, target, 0, len(x))], 1)), batch
        )


class TypedEncoder(nn.Module):
    def __init__(self, aggr):
        super().__init__()
        self.first, self.second = SAGEConv(-1, WIDTH, aggr), SAGEConv(-1, WIDTH, aggr)

    def forward(self, x, edge_index):
        return self.second(self.first(x, edge_index).tanh(), edge_index).tanh()


EDGE_TYPES = [("user", "rates", "item"), ("item", "rated_by", "user"), ("user", "follows", "user")]


def build_hetero(aggr="sum"):
    return to_hetero(TypedEncoder(aggr), (["user", "item"], EDGE_TYPES))


class LinkDecoder(nn.Module):
    """Scores each candidate link from the states of its two ends."""

    def __init__(self, in_channels):
        super().__init__()
        self.encoder = Encoder(in_channels)

    def forward(self, x, edge_index, edge_label_index):
        states = self.encoder(x, edge_index)
        return (states[edge_label_index[0]] * states[edge_label_index[1]]).sum(1)

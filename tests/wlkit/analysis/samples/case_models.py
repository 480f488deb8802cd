"""Models whose verdicts are easy to get wrong. cases.json gives each expected result."""

import numpy as np
import torch
from torch import nn
from torch_geometric.nn import (
    GraphConv,
    InstanceNorm,
    SAGEConv,
    SortAggregation,
    global_add_pool,
)
from torch_geometric.utils import scatter, to_dense_adj, to_dense_batch

WIDTH = 16


class Encoder(nn.Module):
    def __init__(self, in_channels):
        super().__init__()
        self.first, self.second = GraphConv(in_channels, WIDTH), GraphConv(WIDTH, WIDTH)

    def forward(self, x, edge_index):
        return self.second(self.first(x, edge_index).relu(), edge_index).relu()


class SortAfterRelu(nn.Module):
    """Order-dependent for the weights under which the sort key is 0 at two different nodes."""

    def __init__(self, in_channels):
        super().__init__()
        self.encoder, self.pool = Encoder(in_channels), SortAggregation(4)

    def forward(self, x, edge_index, batch):
        return self.pool(self.encoder(x, edge_index), batch)


class LayersInList(nn.Module):
    """`convs` is missing from parameters() and state_dict(), so it is never trained or saved."""

    def __init__(self, in_channels):
        super().__init__()
        self.convs = [GraphConv(in_channels, WIDTH), GraphConv(WIDTH, WIDTH)]
        self.head = nn.Linear(WIDTH, WIDTH)

    def forward(self, x, edge_index, batch):
        for conv in self.convs:
            x = conv(x, edge_index).tanh()
        return self.head(global_add_pool(x, batch))


class NormWithoutBatch(nn.Module):
    """Batch-dependent. It also raises on a one-node graph."""

    def __init__(self, in_channels):
        super().__init__()
        self.encoder, self.norm = Encoder(in_channels), InstanceNorm(WIDTH)

    def forward(self, x, edge_index, batch):
        return global_add_pool(self.norm(self.encoder(x, edge_index)).tanh(), batch)


class TruncatesNodes(nn.Module):
    """Drops every node after the 64th, so it is order-dependent on larger graphs."""

    def __init__(self, in_channels):
        super().__init__()
        self.encoder = Encoder(in_channels)

    def forward(self, x, edge_index, batch):
        return to_dense_batch(self.encoder(x, edge_index), batch, max_num_nodes=64)[0].sum(1)


class LegacyConstant(nn.Module):
    def __init__(self, in_channels):
        super().__init__()
        self.conv = SAGEConv(in_channels, WIDTH)

    def forward(self, x, edge_index, batch):
        scale = torch.FloatTensor([1] * len(x))
        return global_add_pool(self.conv(x, edge_index).relu() * scale[:, None], batch)


def add_band_filters(data):
    adjacency = to_dense_adj(data.edge_index, max_num_nodes=data.num_nodes)[0].double().numpy()
    degree = adjacency.sum(0).clip(min=1)
    values, vectors = np.linalg.eigh(adjacency / np.sqrt(np.outer(degree, degree)))
    responses = np.exp(-2 * (values[:, None] - np.linspace(-1, 1, 4)) ** 2)
    filters = np.einsum("ik,kf,jk->ijf", vectors, responses, vectors)
    rows, columns = np.nonzero(adjacency + np.eye(data.num_nodes))
    data.filter_index = torch.from_numpy(np.stack([rows, columns]))
    data.filter_value = torch.from_numpy(filters[rows, columns].astype(np.float32))
    return data


class GatedFilterLayer(nn.Module):
    def __init__(self, in_channels):
        super().__init__()
        self.gate = nn.Sequential(
            nn.Linear(4, 8, bias=False), nn.ReLU(), nn.Linear(8, 4, bias=False), nn.ReLU()
        )
        self.mix, self.product = (
            nn.Linear(4 * in_channels, WIDTH),
            nn.Linear(in_channels, 2 * WIDTH),
        )

    def forward(self, x, index, value):
        messages = (self.gate(value)[:, :, None] * x[index[0], None]).flatten(1)
        left, right = self.product(x).tanh().chunk(2, 1)
        return torch.cat([self.mix(scatter(messages, index[1], 0, len(x))).relu(), left * right], 1)


class GatedSpectral(nn.Module):
    """Separates ladder@665,666 for some large weights; its filter values are float32."""

    def __init__(self, in_channels):
        super().__init__()
        self.layers = nn.ModuleList(map(GatedFilterLayer, (in_channels, 2 * WIDTH, 2 * WIDTH)))
        self.head = nn.Linear(2 * WIDTH, 10)
        self.transform = add_band_filters

    def forward(self, data):
        x = data.x
        for layer in self.layers:
            x = layer(x, data.filter_index, data.filter_value)
        return self.head(global_add_pool(x, data.batch)).tanh()


EDGE_TYPES = [("user", "rates", "item"), ("item", "rated_by", "user"), ("user", "follows", "user")]

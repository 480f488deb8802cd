"""A molecule model in OGB's style. The mutation test changes its lines, one at a time."""

import torch
import torch.nn.functional as F
from torch import nn
from torch_geometric import nn as geo
from torch_geometric import utils

W = 24


class Encoder(nn.Module):
    def __init__(self, *sizes):
        super().__init__()
        self.tables = nn.ModuleList(nn.Embedding(size, W) for size in sizes)

    def forward(self, columns):
        return sum(table(columns[:, i]) for i, table in enumerate(self.tables))


class Conv(geo.MessagePassing):
    def __init__(self):
        super().__init__(aggr="add")
        self.mlp = nn.Sequential(nn.Linear(W, W), nn.BatchNorm1d(W), nn.ReLU(), nn.Linear(W, W))
        self.eps = nn.Parameter(torch.zeros(1))
        self.bonds = Encoder(5, 6, 2)

    def forward(self, x, edge_index, edge_attr):
        messages = self.propagate(edge_index, x=x, bond=self.bonds(edge_attr))
        return self.mlp((1 + self.eps) * x + messages)

    def message(self, x_j, bond):
        return (x_j + bond).relu()


class Model(nn.Module):
    def __init__(self):
        super().__init__()
        self.atoms = Encoder(119, 5, 12, 12, 10, 6, 6, 2, 2)
        self.convs = nn.ModuleList(Conv() for _ in range(3))
        self.norms = nn.ModuleList(geo.GraphNorm(W) for _ in range(3))
        self.head = nn.Linear(W, 1)

    def forward(self, data):
        edge_index, edge_attr = utils.sort_edge_index(data.edge_index, data.edge_attr)
        h = self.atoms(data.x)
        for conv, norm in zip(self.convs, self.norms, strict=True):
            new = conv(h, edge_index, edge_attr)
            new = norm(new, data.batch)
            h = h + F.dropout(new.relu(), 0.2, self.training)
        return self.head(geo.global_add_pool(h, data.batch))

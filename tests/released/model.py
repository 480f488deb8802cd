"""The user's model of the stored run and baseline. A run holds this file's checksum."""

import torch
from torch_geometric.nn import GraphConv, global_add_pool


class Net(torch.nn.Module):
    def __init__(self, in_channels):
        super().__init__()
        self.conv = GraphConv(in_channels, 4)

    def forward(self, x, edge_index, batch):
        return global_add_pool(self.conv(x, edge_index).tanh(), batch)

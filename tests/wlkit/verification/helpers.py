"""Builders for small test models that differ in one step."""

from torch import nn
from torch_geometric import nn as geo
from torch_geometric.utils import scatter

import wlkit


def sum_neighbors(x, edges):
    return scatter(x[edges[0]], edges[1], 0, len(x))


def make_model_class(step, initialize=lambda self: None):
    """Return a module class that sum-pools the node states from `step(self, x, edge_index)`.

    Its constructor creates the layers `a`, `b` and `attention`, then calls `initialize(self)`.
    """

    class Net(nn.Module):
        def __init__(self, in_channels):
            super().__init__()
            self.a, self.b = nn.Linear(in_channels, 4), nn.Linear(in_channels, 4)
            self.attention = geo.GATConv(4, 4)
            initialize(self)

        def forward(self, x, edge_index, batch):
            return geo.global_add_pool(step(self, x, edge_index), batch)

    return Net


def compute_verdict(model, *pair, **options):
    """Return the verdict of `wlkit.compare` for `model` on `pair`, and whether it is proved."""
    verdict = wlkit.compare(*pair, models={"m": model}, **options).pairs[0].models["m"]
    return verdict.verdict, verdict.proved

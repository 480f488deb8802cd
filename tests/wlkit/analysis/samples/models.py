"""Small models, sound and faulty. cases.json gives the right result of each."""

import torch
import torch_geometric.nn as gnn
import torch_geometric.transforms as T
from torch import nn
from torch_geometric.data import Data
from torch_geometric.utils import degree, sort_edge_index

W = 32


class Plain(nn.Module):
    def __init__(
        self, width, aggrs=("sum",) * 3, act=torch.relu, pool=gnn.global_add_pool, cast=False
    ):
        super().__init__()
        sizes = [width] + [W] * len(aggrs)
        self.convs = nn.ModuleList(
            gnn.GraphConv(size, W, aggr=aggr) for size, aggr in zip(sizes, aggrs, strict=False)
        )
        self.act, self.pool, self.cast = act, pool, cast

    def forward(self, x, edge_index, batch):
        x = x.float() if self.cast else x
        for conv in self.convs:
            x = self.act(conv(x, edge_index))
        return self.pool(x, batch)


def healthy(in_channels):
    return Plain(in_channels)


def healthy_cast(in_channels):
    return Plain(in_channels, cast=True)


def no_activation(in_channels):
    return Plain(in_channels, act=nn.Identity())


def one_linear_layer(in_channels):
    return Plain(in_channels, ["sum"], act=nn.Identity())


def mean_layers(in_channels):
    return Plain(in_channels, ["mean"] * 3)


def sum_max_max_cast(in_channels):
    return Plain(in_channels, ["sum", "max", "max"], cast=True)


def forgets_batch(in_channels):
    return Plain(in_channels, pool=lambda x, batch: gnn.global_add_pool(x, None))


def deep(in_channels):
    return Plain(in_channels, ["sum"] * 40, act=torch.tanh)


class HandWrittenMean(nn.Module):
    """No submodules. `guard` keeps it from dividing by a degree of zero."""

    def __init__(self, in_channels, guard=lambda count: count.clamp(min=1)):
        super().__init__()
        self.guard = guard
        self.weights = nn.ParameterList(
            torch.randn(2 * size + 1, W) / W**0.5 for size in (in_channels, W, W)
        )

    def forward(self, x, edge_index, batch):
        count = self.guard(degree(edge_index[1], len(x), dtype=x.dtype)[:, None])
        for weight in self.weights:
            heard = torch.zeros_like(x).index_add(0, edge_index[1], x[edge_index[0]]) / count
            x = (torch.cat([x, heard], 1) @ weight[1:] + weight[0]).tanh()
        return gnn.global_add_pool(x, batch)


def nan_when_isolated(in_channels):
    return HandWrittenMean(in_channels, guard=lambda count: count)


def mean_with_epsilon(in_channels):
    return HandWrittenMean(in_channels, guard=lambda count: count + 1e-6)


class Molecular(nn.Module):
    """Integer feature columns for atoms and bonds, with one fault switched on."""

    def __init__(self, fault=None):
        super().__init__()
        self.fault = fault
        self.atoms = nn.ModuleList(nn.Embedding(size, W) for size in (119, 9, 11))
        self.bonds = nn.ModuleList(nn.Embedding(size, W) for size in (22, 6))
        self.convs = nn.ModuleList(
            gnn.GINEConv(nn.Sequential(nn.Linear(W, W), nn.ReLU(), nn.Linear(W, W)), train_eps=True)
            for _ in range(3)
        )
        self.head = nn.Linear(W, 1)

    def forward(self, x, edge_index, edge_attr, batch):
        used = 1 if self.fault == "first column" else len(self.atoms)
        h = sum(self.atoms[i](x[:, i]) for i in range(used))
        e = sum(table(edge_attr[:, i]) for i, table in enumerate(self.bonds))
        if self.fault == "no bonds":
            e = torch.zeros_like(e)
        if self.fault == "sorted":
            edge_index = sort_edge_index(edge_index)
        for conv in self.convs:
            h = conv(h, edge_index, e).relu()
        return self.head(gnn.global_add_pool(h, batch))


def molecular():
    return Molecular()


def reads_first_column():
    return Molecular("first column")


def ignores_bonds():
    return Molecular("no bonds")


def sorts_edges_alone():
    return Molecular("sorted")


class Weighted(Plain):
    def forward(self, x, edge_index, batch, edge_weight=None):
        for conv in self.convs:
            x = conv(x, edge_index, edge_weight).relu()
        return self.pool(x, batch)


def weighted(in_channels):
    return Weighted(in_channels)


class WithNoise(Plain):
    def forward(self, x, edge_index, batch):
        return super().forward(
            torch.cat([x, torch.randn(len(x), 8, dtype=x.dtype)], 1), edge_index, batch
        )


def random_features(in_channels):
    return WithNoise(in_channels + 8)


class WithEncoding(Plain):
    def forward(self, x, edge_index, batch, pe):
        return super().forward(torch.cat([x, pe.to(x.dtype)], 1), edge_index, batch)


def laplacian(in_channels):
    model = WithEncoding(in_channels + 2)
    model.transform = T.AddLaplacianEigenvectorPE(2, attr_name="pe", is_undirected=True)
    return model


class Typo(Molecular):
    def forward(self, x, edge_index, edge_attr, batch):
        return super().forward(x, edge_index, edge_attr, batch).sqeeze(1)


def typo():
    return Typo()


class Bag(Data):
    def __inc__(self, key, value, *args, **kwargs):
        return (
            int(self.copy.max()) + 1
            if key == "copy"
            else super().__inc__(key, value, *args, **kwargs)
        )


def marked_copies(graph):
    n = graph.num_nodes
    x = torch.cat([graph.x.repeat(n, 1), torch.eye(n, dtype=graph.x.dtype).reshape(-1, 1)], 1)
    edges = graph.edge_index[:, None, :] + n * torch.arange(n)[None, :, None]
    return Bag(x=x, edge_index=edges.reshape(2, -1), copy=torch.arange(n).repeat_interleave(n))


class Subgraph(nn.Module):
    """Message passing on one marked copy for each node: the power of marked-wl, and no more."""

    def __init__(self, in_channels):
        super().__init__()
        self.body, self.mix, self.transform = (
            Plain(in_channels + 1, ["sum"] * 6, torch.sin),
            nn.Linear(W, W),
            marked_copies,
        )

    def forward(self, data):
        copies = self.mix(self.body(data.x, data.edge_index, data["copy"])).sin()
        owner = data.batch.new_zeros(len(copies)).scatter(0, data["copy"], data.batch)
        return gnn.global_add_pool(copies, owner)


class DensePairs(nn.Module):
    """A state for each pair of nodes, and matrix products: the power of 2-FWL, and no more."""

    def __init__(self, in_channels, width=8):
        super().__init__()
        self.start = nn.Linear(2 * in_channels + 2, width)
        self.blocks = nn.ModuleList(
            nn.ModuleList(nn.Linear(width, width) for _ in range(3)) for _ in range(3)
        )

    def forward(self, x, adj, mask):
        eye = torch.eye(x.shape[1], dtype=x.dtype, device=x.device).expand_as(adj)[..., None]
        real = (mask[:, :, None] & mask[:, None, :])[..., None]
        ends = torch.broadcast_tensors(x[:, :, None], x[:, None, :])
        h = self.start(torch.cat([adj[..., None], eye, *ends], -1)).sin() * real
        for left, right, own in self.blocks:
            h = (
                own(h)
                + torch.einsum("buwc,bwvc->buvc", left(h).sin() * real, right(h).sin() * real)
            ).sin() * real
        return h.sum((1, 2))

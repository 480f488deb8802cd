"""Models as users write them, sound and broken. Tests load them as `user_models.py:NAME`."""

import torch
import torch.nn.functional as F
from torch import nn
from torch_geometric import nn as geo
from torch_geometric.data import Batch
from torch_geometric.transforms import AddRandomWalkPE
from torch_geometric.utils import to_dense_adj, to_dense_batch


def mlp(in_channels, out_channels=32):
    return nn.Sequential(nn.Linear(in_channels, 32), nn.ReLU(), nn.Linear(32, out_channels))


class Net(nn.Module):
    """A ReLU network with its own readout."""

    def __init__(self, conv, in_channels, layers=3, pool=geo.global_add_pool):
        super().__init__()
        self.convs = nn.ModuleList(conv(width) for width in [in_channels] + [32] * (layers - 1))
        self.pool, self.head = pool, mlp(32, 4)

    def forward(self, x, edge_index, batch):
        for conv in self.convs:
            x = conv(x, edge_index).relu()
        return self.head(self.pool(x, batch))


def gin(in_channels, eps=0.37, **options):
    return Net(lambda width: geo.GINConv(mlp(width), eps=eps), in_channels, **options)


def gin_0(in_channels):
    return gin(in_channels, eps=0)


def shallow_gin(in_channels):
    return gin(in_channels, layers=2)


def mean_readout(in_channels):
    return gin(in_channels, pool=geo.global_mean_pool)


def fixed_width():
    return gin(7)


def sage(in_channels, aggr="mean"):
    return Net(lambda width: geo.SAGEConv(width, 32, aggr=aggr), in_channels)


def sage_max(in_channels):
    return sage(in_channels, "max")


def lstm(in_channels):
    return sage(in_channels, "lstm")


def lazy():
    return Net(lambda _: geo.GraphConv(-1, 32), 0)


def cached(in_channels):
    return Net(lambda width: geo.GCNConv(width, 32, cached=True), in_channels)


def layer_norm(in_channels):
    return geo.GIN(in_channels, 32, 3, norm="layer_norm")


def pna(in_channels):
    options = {"aggregators": ["mean", "max", "std"], "scalers": ["identity", "amplification"]}
    return geo.PNA(in_channels, 16, 3, deg=torch.tensor([0, 4, 8, 4]), **options)


def sequential(in_channels):
    layers = [
        (geo.GraphConv(in_channels, 16), "x, edge_index -> x"),
        nn.Tanh(),
        (geo.global_add_pool, "x, batch -> x"),
    ]
    return geo.Sequential("x, edge_index, batch", layers)


class Gps(nn.Module):
    def __init__(self, in_channels):
        super().__init__()
        self.embed = nn.Linear(in_channels, 16)
        self.convs = nn.ModuleList(
            geo.GPSConv(16, geo.GINConv(mlp(16, 16)), heads=2, dropout=0.5) for _ in range(2)
        )

    def forward(self, data):
        x = self.embed(data.x)
        for conv in self.convs:
            x = conv(x, data.edge_index, data.batch)
        return geo.global_add_pool(x, data.batch)


class Walks(nn.Module):
    """Reads random-walk encodings from a `transform`, which wlkit must apply."""

    def __init__(self, in_channels):
        super().__init__()
        self.transform, self.net = AddRandomWalkPE(6, "walks"), gin(in_channels + 6)

    def forward(self, data):
        return self.net(torch.cat([data.x, data.walks], 1), data.edge_index, data.batch)


class OwnWalks(Walks):
    def forward(self, data):
        return super().forward(
            Batch.from_data_list([self.transform(g) for g in data.to_data_list()])
        )


class Bonds(nn.Module):
    def __init__(self):
        super().__init__()
        self.conv = geo.GINEConv(mlp(5), edge_dim=3)

    def forward(self, x, edge_index, edge_attr, batch):
        return geo.global_add_pool(self.conv(x, edge_index, edge_attr), batch)


class Atoms(nn.Module):
    def __init__(self, kinds=28):
        super().__init__()
        self.embed, self.net = nn.Embedding(kinds, 32), gin(32)

    def forward(self, x, edge_index, batch):
        return self.net(self.embed(x), edge_index, batch)


def one_kind():
    return Atoms(1)


class Wrapped(nn.Module):
    """A GIN that first applies the subclass's `change` method to its node features."""

    def __init__(self, in_channels):
        super().__init__()
        self.net = gin(in_channels)

    def forward(self, x, edge_index, batch):
        return self.net(self.change(x), edge_index, batch)


class Single(Wrapped):
    def change(self, x):
        return x.float()


class Dropping(Wrapped):
    def change(self, x):
        return F.dropout(x, 0.2)


class NotANumber(Wrapped):
    def change(self, x):
        return x * torch.nan


class Broken(Wrapped):
    def change(self, x):
        return x + self.missing


class Chatty(Wrapped):
    def change(self, x):
        print("debugging")
        return x.mul_(2)


class OneGraph(nn.Module):
    def __init__(self, in_channels):
        super().__init__()
        self.conv = geo.GraphConv(in_channels, 8)

    def forward(self, x, edge_index):
        return self.conv(x, edge_index).tanh().sum(0)


class Functional(nn.Module):
    """No submodule returns its node states."""

    def __init__(self, in_channels):
        super().__init__()
        self.weight = nn.Parameter(torch.randn(in_channels, 4))

    def forward(self, x, edge_index, batch):
        return geo.global_add_pool(
            (x @ self.weight)[edge_index[0]], batch[edge_index[1]], int(batch.max()) + 1
        )


def top_k(in_channels):
    return geo.GraphUNet(in_channels, 16, 8, depth=2)


def sum_then_max(in_channels):
    aggregations = iter(["sum", "max", "max"])
    return Net(lambda width: geo.GraphConv(width, 32, aggr=next(aggregations)), in_channels)


def weight_normed(in_channels):
    net = gin(in_channels)
    nn.utils.weight_norm(net.head[0])
    return net


class OptionalWalks(Walks):
    """It also runs without its transform, as a weaker model."""

    def forward(self, data):
        data.walks = data.walks if "walks" in data else data.x.new_zeros(data.num_nodes, 6)
        return super().forward(data)


class NamedWalks(Walks):
    def forward(self, x, walks, edge_index, batch):
        return self.net(torch.cat([x, walks], 1), edge_index, batch)


class ByHand(nn.Module):
    def __init__(self, in_channels):
        super().__init__()
        self.maps = nn.ModuleList([mlp(in_channels), mlp(32)])

    def forward(self, x, edge_index, batch):
        for layer in self.maps:
            x = layer(x)
            x = (0.37 * x).index_add(0, edge_index[1], x[edge_index[0]]).tanh()
        return geo.global_add_pool(x, batch)


class BothLevels(OneGraph):
    def forward(self, x, edge_index, batch):
        x = self.conv(x, edge_index).tanh()
        return x, geo.global_mean_pool(x, batch)


class Columns(nn.Module):
    """Like OGB's atom encoder. Its second embedding table is zero, so column 1 has no effect."""

    def __init__(self):
        super().__init__()
        self.tables, self.net = nn.ModuleList([nn.Embedding(9, 32), nn.Embedding(4, 32)]), gin(32)
        self.tables[1].weight.data.zero_()

    def forward(self, x, edge_index, batch):
        return self.net(sum(self.tables[i](x[:, i]) for i in range(x.shape[1])), edge_index, batch)


class Weighted(nn.Module):
    def __init__(self, in_channels):
        super().__init__()
        self.conv = geo.GCNConv(in_channels, 8)

    def forward(self, x, edge_index, edge_weight):
        return self.conv(x, edge_index, edge_weight.view(-1))


class DeepSingle(Single):
    def __init__(self, in_channels):
        super().__init__(in_channels)
        self.net = gin(in_channels, layers=6)


class FunctionalGin(nn.Module):
    """As strong as 1-WL, but no submodule returns node states, and its ReLUs merge some pairs."""

    def __init__(self, in_channels):
        super().__init__()
        self.weights = nn.ParameterList(torch.randn(n, 4) for n in (in_channels, 4, 4))
        self.biases = nn.Parameter(torch.zeros(3, 4))

    def forward(self, x, edge_index, batch):
        for weight, bias in zip(self.weights, self.biases, strict=True):
            x = ((1.37 * x).index_add(0, edge_index[1], x[edge_index[0]]) @ weight + bias).relu()
        return geo.global_add_pool(x, batch)


class DenseMean(nn.Module):
    def __init__(self, in_channels):
        super().__init__()
        self.convs = nn.ModuleList(geo.DenseSAGEConv(width, 32) for width in (in_channels, 32))

    def forward(self, x, edge_index, batch):
        x, mask = to_dense_batch(x, batch)
        for conv in self.convs:
            x = conv(x, to_dense_adj(edge_index, batch), mask).relu()
        return x.sum(1) / mask.sum(1, keepdim=True)


class NoEdges(nn.Module):
    def __init__(self, in_channels):
        super().__init__()
        self.head = mlp(in_channels)

    def forward(self, x, edge_index, batch):
        return self.head(geo.global_mean_pool(x, batch))


class WholeData(Wrapped):
    """It is given edge_attr, and never reads it."""

    def forward(self, data):
        return {"graphs": self.net(data.x, data.edge_index, data.batch)}


class Lengths(nn.Module):
    def __init__(self, in_channels):
        super().__init__()
        self.conv = geo.GINEConv(mlp(in_channels), edge_dim=1)
        nn.init.ones_(self.conv.lin.weight)

    def forward(self, x, edge_index, edge_attr, batch):
        return geo.global_add_pool(self.conv(x, edge_index, edge_attr), batch)


class Relations(nn.Module):
    def __init__(self, in_channels):
        super().__init__()
        self.conv = geo.RGCNConv(in_channels, 8, num_relations=4)

    def forward(self, x, edge_index, edge_type):
        return self.conv(x, edge_index, edge_type)


class Scoring(nn.Module):
    def __init__(self, num_features, num_classes, dim, ending=lambda x: x):
        super().__init__()
        self.conv, self.head = geo.GraphConv(num_features, dim), nn.Linear(dim, num_classes)
        self.ending = ending

    def forward(self, x, edge_index, batch):
        return self.ending(self.head(geo.global_mean_pool(self.conv(x, edge_index), batch)))


class BondKinds(nn.Module):
    def __init__(self, in_channels):
        super().__init__()
        self.kinds, self.conv = nn.Embedding(4, in_channels), geo.GINEConv(mlp(in_channels))

    def forward(self, x, edge_index, edge_attr, batch):
        return geo.global_add_pool(self.conv(x, edge_index, self.kinds(edge_attr)), batch)

"""Models whose inputs are typed graphs, candidate links or derived matrices."""

import torch
from torch import nn
from torch_geometric import nn as geo
from torch_geometric.data import HeteroData
from torch_geometric.utils import to_dense_adj

WIDTH = 8
RATES, RATED_BY = ("user", "rates", "item"), ("item", "rated_by", "user")
FOLLOWS = ("user", "follows", "user")
METADATA = (["user", "item"], [RATES, RATED_BY, FOLLOWS])


def build_ratings(pairs, user_count=2, item_count=2, follows=(), **attributes):
    """Build a graph whose users have 3 features and whose items have 2."""
    data = HeteroData(**attributes)
    data["user"].x, data["item"].x = torch.ones(user_count, 3), torch.ones(item_count, 2)
    index = torch.tensor(pairs).T
    data[RATES].edge_index, data[RATED_BY].edge_index = index, index.flip(0)
    data[FOLLOWS].edge_index = torch.tensor(follows).long().reshape(-1, 2).T
    return data


class Encoder(nn.Module):
    def __init__(self, in_channels=-1, aggr="sum"):
        super().__init__()
        self.first, self.second = (
            geo.SAGEConv(in_channels, WIDTH, aggr),
            geo.SAGEConv(-1, WIDTH, aggr),
        )

    def forward(self, x, edge_index):
        return self.second(self.first(x, edge_index).tanh(), edge_index).tanh()


def build_to_hetero(aggr="sum"):
    return geo.to_hetero(Encoder((-1, -1), aggr), METADATA)


class TypedStack(nn.Module):
    """Two heterogeneous layers of one `kind`, which returns the states of the users."""

    def __init__(self, kind, metadata=METADATA):
        super().__init__()
        build_layer = {
            "conv": lambda: geo.HeteroConv(
                {key: geo.GraphConv((-1, -1), WIDTH) for key in metadata[1]}
            ),
            "hgt": lambda: geo.HGTConv(-1, WIDTH, metadata),
            "han": lambda: geo.HANConv(-1, WIDTH, metadata),
        }[kind]
        self.layers = nn.ModuleList([build_layer(), build_layer()])

    def forward(self, x_dict, edge_index_dict):
        for layer in self.layers:
            x_dict = {key: x.tanh() for key, x in layer(x_dict, edge_index_dict).items()}
        return x_dict["user"]


class TypedClassifier(nn.Module):
    def __init__(self, metadata, passes_size=True):
        super().__init__()
        self.encoder, self.passes_size = geo.to_hetero(Encoder((-1, -1)), metadata), passes_size

    def forward(self, data):
        size = data.num_graphs if self.passes_size else None
        states = self.encoder(data.x_dict, data.edge_index_dict)
        pooled = [geo.global_add_pool(x, data[key].batch, size) for key, x in states.items()]
        return torch.cat(pooled, 1)


class SwapsEndpoints(TypedStack):
    """Reverses `rates` without swapping its rows, so that user indices select items."""

    def __init__(self):
        super().__init__("conv")

    def forward(self, x_dict, edge_index_dict):
        counts = torch.tensor([[len(x_dict["item"])], [len(x_dict["user"])]])
        index = edge_index_dict[RATES] % counts.clamp(min=1)
        return super().forward(x_dict, edge_index_dict | {RATED_BY: index})


class DropsFollows(TypedStack):
    def __init__(self):
        super().__init__("conv")

    def forward(self, x_dict, edge_index_dict):
        return super().forward(x_dict, {key: edge_index_dict[key] for key in (RATES, RATED_BY)})


class Recommender(nn.Module):
    def __init__(self):
        super().__init__()
        self.encoder = build_to_hetero()

    def forward(self, x_dict, edge_index_dict, edge_label_index):
        states = self.encoder(x_dict, edge_index_dict)
        return (states["user"][edge_label_index[0]] * states["item"][edge_label_index[1]]).sum(1)


class Autoencoder(nn.Module):
    def __init__(self, in_channels):
        super().__init__()
        self.encoder = Encoder(in_channels)

    def forward(self, x, edge_index, edge_label_index):
        source, target = self.encoder(x, edge_index)[edge_label_index]
        return (source * target).sum(1)


class CommonNeighbors(Autoencoder):
    def forward(self, x, edge_index, edge_label_index):
        states = self.encoder(x, edge_index)
        adj = to_dense_adj(edge_index, max_num_nodes=len(x))[0]
        source, target = edge_label_index
        return states[source] * states[target] + (adj[source] * adj[target]) @ states


class Seal(nn.Module):
    """Marks the endpoints of one link in each graph, and pools the graph."""

    def __init__(self, in_channels):
        super().__init__()
        self.encoder = Encoder(in_channels + 1)

    def forward(self, data):
        marks = torch.zeros(data.num_nodes, 1)
        marks[data.edge_label_index.flatten()] = 1
        states = self.encoder(torch.cat([data.x, marks], 1), data.edge_index)
        return geo.global_add_pool(states, data.batch)


class DenseGcn(nn.Module):
    def __init__(self, in_channels):
        super().__init__()
        self.first, self.second = nn.Linear(in_channels, WIDTH), nn.Linear(WIDTH, WIDTH)

    def forward(self, x, adj):
        return adj @ self.second((adj @ self.first(x)).tanh())


def normalize_adjacency(edge_index, node_count):
    adj = to_dense_adj(edge_index, max_num_nodes=node_count)[0] + torch.eye(node_count)
    return adj / (adj.sum(0) * adj.sum(1, keepdim=True)).sqrt()


class DenseGcnWithTransform(DenseGcn):
    def __init__(self, in_channels):
        super().__init__(in_channels)
        self.transform = lambda data: data.update(
            {"a_hat": normalize_adjacency(data.edge_index, data.num_nodes)}
        )

    def forward(self, x, a_hat):
        return super().forward(x, a_hat)

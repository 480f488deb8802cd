"""Small versions of published architectures. Each needs at most a factory to run in wlkit."""

from types import SimpleNamespace

import torch
import torch.nn.functional as F
from torch import nn
from torch_geometric import nn as geo
from torch_geometric import transforms
from torch_geometric.data import Data
from torch_geometric.utils import scatter

W = 16


def build_mlp(in_channels=W):
    return nn.Sequential(nn.Linear(in_channels, W), nn.BatchNorm1d(W), nn.ReLU(), nn.Linear(W, W))


def repeat_layer(build_layer, count=3):
    return nn.ModuleList(build_layer() for _ in range(count))


class ColumnEncoder(nn.Module):
    def __init__(self, sizes):
        super().__init__()
        self.tables = nn.ModuleList(nn.Embedding(size, W) for size in sizes)

    def forward(self, columns):
        total = 0
        for i in range(columns.shape[1]):
            total += self.tables[i](columns[:, i])
        return total


class BondConv(geo.MessagePassing):
    def __init__(self):
        super().__init__(aggr="add")
        self.update_mlp, self.bonds = build_mlp(), ColumnEncoder([5, 6, 2])
        self.eps = nn.Parameter(torch.Tensor([0]))

    def forward(self, x, edge_index, edge_attr):
        messages = self.propagate(edge_index, x=x, bond=self.bonds(edge_attr))
        return self.update_mlp((1 + self.eps) * x + messages)

    def message(self, x_j, bond):
        return (x_j + bond).relu()


class OgbGin(nn.Module):
    """Hu et al. 2020: bonds are embedded in each layer, and a virtual node aggregates all atoms."""

    def __init__(self, virtual=False):
        super().__init__()
        self.atoms, self.convs = (
            ColumnEncoder([119, 5, 12, 12, 10, 6, 6, 2, 2]),
            repeat_layer(BondConv),
        )
        self.virtual_node = nn.Embedding(1, W) if virtual else None
        self.virtual_mlps, self.head = repeat_layer(build_mlp, 3 * virtual), nn.Linear(W, 1)

    def forward(self, batched_data):
        h, batch = self.atoms(batched_data.x), batched_data.batch
        if self.virtual_node:
            virtual_node = self.virtual_node(
                torch.zeros(batch[-1].item() + 1).to(batch.dtype).to(batch.device)
            )
        for i, conv in enumerate(self.convs):
            if self.virtual_node:
                h = h + virtual_node[batch]
                virtual_node = self.virtual_mlps[i](geo.global_add_pool(h, batch) + virtual_node)
            h = conv(h, batched_data.edge_index, batched_data.edge_attr).relu()
            h = F.dropout(h, 0.5, self.training)
        return self.head(geo.global_add_pool(h, batch))


class GatedLayer(nn.Module):
    """Bresson and Laurent 2017, as in GraphGPS: it modifies its input batch in place."""

    def __init__(self):
        super().__init__()
        self.linears, self.norm = repeat_layer(lambda: nn.Linear(W, W), 5), nn.BatchNorm1d(W)
        self.attention = geo.GPSConv(W, None, heads=2)

    def forward(self, batch):
        source, target = batch.edge_index
        root, values, queries, keys = (linear(batch.x) for linear in self.linears[:4])
        scores = queries[target] + keys[source] + self.linears[4](batch.edge_attr)
        gates = scores.sigmoid()
        messages = scatter(gates * values[source], target, 0, len(root))
        messages = messages / (scatter(gates, target, 0, len(root)) + 1e-6)
        local = batch.x + self.norm(root + messages).relu()
        batch.x = local + self.attention(batch.x, batch.edge_index, batch.batch)
        batch.edge_attr = batch.edge_attr + scores.relu()
        return batch


class GraphGps(nn.Module):
    """Rampášek et al. 2022. It is built from a configuration, and returns its target too."""

    def __init__(self, cfg):
        super().__init__()
        self.atoms, self.bonds = nn.Embedding(28, W), nn.Embedding(4, W)
        self.walks, self.head = nn.Linear(cfg.steps, W), nn.Linear(W, 1)
        self.layers = nn.Sequential(*repeat_layer(GatedLayer, cfg.layers))

    def forward(self, batch):
        batch.x = self.atoms(batch.x[:, 0]) + self.walks(batch.pestat_RWSE)
        batch.edge_attr = self.bonds(batch.edge_attr)
        batch = self.layers(batch)
        return self.head(geo.global_add_pool(batch.x, batch.batch)), batch.y


def graph_gps():
    model = GraphGps(SimpleNamespace(steps=5, layers=2))
    model.transform = transforms.AddRandomWalkPE(5, "pestat_RWSE")
    return model


class Pna(nn.Module):
    """Corso et al. 2020, as in PyG's ZINC example."""

    def __init__(self):
        super().__init__()
        options = {"aggregators": ["mean", "min", "max", "std"], "edge_dim": 4, "towers": 2}
        options |= {"scalers": ["identity", "amplification"], "deg": torch.tensor([0, 4, 8, 4])}
        self.atoms, self.bonds = nn.Embedding(21, W), nn.Embedding(4, 4)
        self.convs = repeat_layer(lambda: geo.PNAConv(W, W, **options), 2)

    def forward(self, x, edge_index, edge_attr, batch):
        x = self.atoms(x.squeeze())
        for conv in self.convs:
            x = conv(x, edge_index, self.bonds(edge_attr)).relu()
        return geo.global_add_pool(x, batch)


def attentive_fp():
    """Xiong et al. 2020."""
    return geo.AttentiveFP(39, W, 1, edge_dim=10, num_layers=2, num_timesteps=2)


class PairBlock(nn.Module):
    def __init__(self, in_channels):
        super().__init__()
        self.branches = repeat_layer(
            lambda: nn.Sequential(nn.Conv2d(in_channels, 8, 1), nn.ReLU()), 2
        )
        self.skip = nn.Conv2d(in_channels + 8, 8, 1)

    def forward(self, x):
        return self.skip(torch.cat([x, self.branches[0](x) @ self.branches[1](x)], 1))


class Ppgn(nn.Module):
    """Maron et al. 2019: one tensor of pairs, with the adjacency in its first channel."""

    def __init__(self, config):
        super().__init__()
        self.blocks = nn.ModuleList(map(PairBlock, [config.node_labels + 1, 8, 8]))
        self.heads = repeat_layer(lambda: nn.Linear(16, 4))

    def forward(self, input):
        scores = torch.tensor(0, device=input.device, dtype=input.dtype)
        for block, head in zip(self.blocks, self.heads, strict=True):
            input = block(input)
            diagonal = input.tanh().diagonal(dim1=2, dim2=3).sum(2)
            scores = head(torch.cat([diagonal, input.tanh().sum((2, 3))], 1)) + scores
        return scores


def ppgn():
    return Ppgn(SimpleNamespace(node_labels=2))


class DenseBlock(nn.Module):
    def __init__(self, in_channels, out_channels):
        super().__init__()
        self.convs = nn.ModuleList(
            [geo.DenseSAGEConv(in_channels, W), geo.DenseSAGEConv(W, out_channels)]
        )
        self.norm = nn.BatchNorm1d(W)

    def forward(self, x, adj, mask=None):
        x = self.convs[0](x, adj, mask).relu()
        return self.convs[1](self.norm(x.view(-1, W)).view(x.shape), adj, mask).relu()


class DiffPool(nn.Module):
    """Ying et al. 2018, as in PyG's example: it returns the scores and two losses."""

    def __init__(self):
        super().__init__()
        self.assign, self.embed, self.last = DenseBlock(3, 4), DenseBlock(3, W), DenseBlock(W, W)

    def forward(self, x, adj, mask=None):
        pooled = geo.dense_diff_pool(self.embed(x, adj, mask), adj, self.assign(x, adj, mask), mask)
        return self.last(*pooled[:2]).mean(1).log_softmax(-1), *pooled[2:]


class SubgraphBag(Data):
    def __inc__(self, key, value, *args, **kwargs):
        increments = {"original_edge_index": "subgraph_size", "node_id": "subgraph_size"}
        increments["subgraph_id"] = "subgraph_size"
        return (
            self[increments[key]]
            if key in increments
            else super().__inc__(key, value, *args, **kwargs)
        )


def build_marked_copies(data):
    n = data.num_nodes
    nodes = torch.arange(n)
    return SubgraphBag(
        x=torch.cat([data.x.repeat(n, 1), torch.eye(n).reshape(-1, 1)], 1),
        edge_index=(data.edge_index[:, None] + n * nodes[:, None]).reshape(2, -1),
        original_edge_index=data.edge_index,
        node_id=nodes.repeat(n),
        subgraph_id=nodes.repeat_interleave(n),
        subgraph_idx=nodes,
        subgraph_size=n,
    )


class Dss(nn.Module):
    """Bevilacqua et al. 2022: a copy for each marked node, and a layer on the copies' mean."""

    def __init__(self, in_channels):
        super().__init__()
        self.start = nn.Linear(in_channels + 1, W)
        self.subgraph_conv, self.shared = (
            repeat_layer(lambda: geo.GINConv(build_mlp(), train_eps=True)) for _ in "ab"
        )

    def forward(self, bag):
        x = self.start(bag.x)
        for subgraph_conv, shared in zip(self.subgraph_conv, self.shared, strict=True):
            mean = shared(scatter(x, bag.node_id, reduce="mean"), bag.original_edge_index)
            x = (subgraph_conv(x, bag.edge_index) + mean[bag.node_id]).relu()
        return scatter(scatter(x, bag.subgraph_id).tanh(), bag.subgraph_idx_batch)


def esan(in_channels):
    model = Dss(in_channels)
    model.transform = build_marked_copies
    return model


class NestedData(Data):
    def __inc__(self, key, value, *args, **kwargs):
        if key == "node_to_subgraph":
            return len(self.subgraph_to_graph)
        return 1 if key == "subgraph_to_graph" else super().__inc__(key, value, *args, **kwargs)


def build_ego_networks(data):
    """Return the disjoint union of the subgraphs induced by each node and its in-neighbours."""
    n = data.num_nodes
    source, target = data.edge_index
    is_member = torch.eye(n, dtype=torch.bool)  # [subgraphs, nodes]
    is_member[target, source] = True
    node_to_subgraph, nodes = is_member.nonzero().T
    new_index = is_member.flatten().cumsum(0).view(n, n) - 1
    arc_to_subgraph, arcs = (is_member[:, source] & is_member[:, target]).nonzero().T
    return NestedData(
        x=data.x[nodes],
        edge_index=new_index[arc_to_subgraph, data.edge_index[:, arcs]],
        node_to_subgraph=node_to_subgraph,
        subgraph_to_graph=torch.zeros(n, dtype=torch.long),
    )


class NestedGin(nn.Module):
    """Zhang and Li 2021."""

    def __init__(self, dataset):
        super().__init__()
        widths = [dataset.num_features, W]
        self.convs = nn.ModuleList(
            geo.GINConv(build_mlp(width), train_eps=True) for width in widths
        )

    def forward(self, data):
        x = data.x
        for conv in self.convs:
            x = conv(x, data.edge_index).relu()
        x = geo.global_mean_pool(x, data.node_to_subgraph)
        return geo.global_add_pool(x, data.subgraph_to_graph)


def nested_gin(in_channels):
    model = NestedGin(SimpleNamespace(num_features=in_channels))
    model.transform = build_ego_networks
    return model

"""Models whose verdicts are easy to get wrong. cases.json gives each expected result."""

import random

import torch
import torch.nn.functional as F
from torch import nn
from torch_geometric.nn import (
    GCNConv,
    GINConv,
    GraphConv,
    GraphNorm,
    SAGEConv,
    global_add_pool,
    global_mean_pool,
)
from torch_geometric.transforms import GCNNorm
from torch_geometric.utils import degree, scatter, to_dense_adj, to_dense_batch

WIDTH = 16


def build_mlp(in_channels, out_channels=WIDTH, activation=nn.ReLU):
    return nn.Sequential(
        nn.Linear(in_channels, WIDTH), activation(), nn.Linear(WIDTH, out_channels), activation()
    )


def sum_neighbors(x, edge_index):
    return scatter(x[edge_index[0]], edge_index[1], 0, len(x), "sum")


class SumEncoder(nn.Module):
    """Sound GIN layers with a trainable epsilon. Returns node states."""

    def __init__(self, in_channels, layer_count=2):
        super().__init__()
        self.encoder = build_mlp(in_channels)
        self.convs = nn.ModuleList(
            GINConv(build_mlp(WIDTH), train_eps=True) for _ in range(layer_count)
        )

    def forward(self, x, edge_index):
        x = self.encoder(x)
        for conv in self.convs:
            x = conv(x, edge_index)
        return x


class GatedGCN(nn.Module):
    """The GatedGCN aggregator of Dwivedi et al. 2020, with its epsilon of 1e-6."""

    def __init__(self, in_channels):
        super().__init__()
        self.encoder = nn.Linear(in_channels, WIDTH)
        self.root, self.value, self.gate_source, self.gate_target = (
            nn.Linear(WIDTH, WIDTH) for _ in range(4)
        )

    def forward(self, x, edge_index, batch):
        source, target = edge_index
        x = self.encoder(x)
        gate = torch.sigmoid(self.gate_source(x)[source] + self.gate_target(x)[target])
        numerator = scatter(gate * self.value(x)[source], target, 0, len(x))
        denominator = scatter(gate, target, 0, len(x)) + 1e-6
        return global_add_pool((self.root(x) + numerator / denominator).relu(), batch)


def build_epsilon_divisor(in_channels):
    return GatedGCN(in_channels)


class ScheduledBranch(nn.Module):
    """A mean branch plus a sum branch whose coefficient the training loop raises each epoch."""

    def __init__(self, in_channels):
        super().__init__()
        self.mean_conv = SAGEConv(in_channels, WIDTH)
        self.sum_conv = GraphConv(in_channels, WIDTH)
        self.coefficient = 0.0

    def set_epoch(self, epoch):
        self.coefficient = min(1.0, epoch / 10)

    def forward(self, x, edge_index, batch):
        x = self.mean_conv(x, edge_index) + self.coefficient * self.sum_conv(x, edge_index)
        return global_add_pool(x.relu(), batch)


def build_external_state(in_channels):
    return ScheduledBranch(in_channels)


class SampleCountWarmup(nn.Module):
    """Enables the sum branch after 10,000 training graphs."""

    def __init__(self, in_channels):
        super().__init__()
        self.mean_conv = SAGEConv(in_channels, WIDTH)
        self.sum_conv = GraphConv(in_channels, WIDTH)
        self.register_buffer("graph_count", torch.tensor(0))

    def forward(self, x, edge_index, batch):
        if self.training:
            self.graph_count += int(batch.max()) + 1
        out = self.mean_conv(x, edge_index)
        if self.graph_count > 10_000:
            out = out + self.sum_conv(x, edge_index)
        return global_add_pool(out.relu(), batch)


def build_warmup_counter(in_channels):
    return SampleCountWarmup(in_channels)


class HashedDegree(nn.Module):
    """Embeds the degree through a random hash table of 4 buckets."""

    def __init__(self, in_channels):
        super().__init__()
        self.register_buffer("bucket", torch.randint(4, (256,)))
        self.embedding = nn.Embedding(4, WIDTH)
        self.conv = SAGEConv(WIDTH, WIDTH)

    def forward(self, x, edge_index, batch):
        x = self.embedding(self.bucket[degree(edge_index[1], len(x), torch.long)])
        return global_add_pool(self.conv(x, edge_index).relu(), batch)


def build_random_buffer(in_channels):
    return HashedDegree(in_channels)


class LayerDrop(SumEncoder):
    """Skips each layer with probability 0.1. The test of self.training is missing."""

    def forward(self, x, edge_index, batch):
        x = self.encoder(x)
        for conv in self.convs:
            if random.random() < 0.1:
                continue
            x = conv(x, edge_index)
        return global_add_pool(x, batch)


def build_random_branch(in_channels):
    return LayerDrop(in_channels)


class TruncatedReadout(SumEncoder):
    """Pools only the first max_node_count nodes of each graph."""

    def __init__(self, in_channels, max_node_count):
        super().__init__(in_channels)
        self.max_node_count = max_node_count

    def forward(self, x, edge_index, batch):
        states = super().forward(x, edge_index)
        return to_dense_batch(states, batch, max_num_nodes=self.max_node_count)[0].sum(1)


def build_node_truncation(in_channels):
    return TruncatedReadout(in_channels, 64)


def build_isomorphic_pair(in_channels):
    return TruncatedReadout(in_channels, 512)


class NeighborLimit(SumEncoder):
    """Keeps at most max_neighbor_count incoming edges per node: the first, or a random sample."""

    def __init__(self, in_channels, max_neighbor_count, sample):
        super().__init__(in_channels)
        self.max_neighbor_count = max_neighbor_count
        self.sample = sample

    def forward(self, x, edge_index, batch):
        if self.sample:
            edge_index = edge_index[:, torch.randperm(edge_index.size(1))]
        edge_index = edge_index[:, edge_index[1].argsort(stable=True)]
        counts = degree(edge_index[1], len(x), torch.long)
        rank = torch.arange(edge_index.size(1)) - (counts.cumsum(0) - counts)[edge_index[1]]
        edge_index = edge_index[:, rank < self.max_neighbor_count]
        return global_add_pool(super().forward(x, edge_index), batch)


def build_neighbor_limit(in_channels):
    return NeighborLimit(in_channels, 10, sample=False)


class ClampedDegreeScaler(nn.Module):
    """Multiplies a mean by the degree clamped to 10, which is a sum only up to that degree."""

    def __init__(self, in_channels):
        super().__init__()
        self.encoder = build_mlp(in_channels)
        self.mlps = nn.ModuleList(build_mlp(2 * WIDTH) for _ in range(2))

    def forward(self, x, edge_index, batch):
        scale = degree(edge_index[1], len(x), x.dtype).clamp(max=10)[:, None]
        x = self.encoder(x)
        for mlp in self.mlps:
            mean = scatter(x[edge_index[0]], edge_index[1], 0, len(x), "mean")
            x = mlp(torch.cat([x, scale * mean], -1))
        return global_add_pool(x, batch)


def build_degree_limit(in_channels):
    return ClampedDegreeScaler(in_channels)


class StandardizedDegree(nn.Module):
    """Standardizes the log degree per graph. On a regular graph the feature is exactly 0."""

    def __init__(self, in_channels):
        super().__init__()
        self.conv = SAGEConv(in_channels + 1, WIDTH)

    def forward(self, x, edge_index, batch):
        feature = degree(edge_index[1], len(x), x.dtype).log1p()[:, None]
        centered = feature - global_mean_pool(feature, batch)[batch]
        deviation = global_mean_pool(centered.square(), batch).sqrt()[batch]
        x = torch.cat([x, centered / (deviation + 1e-8)], -1)
        return global_mean_pool(self.conv(x, edge_index).tanh(), batch)


def build_feature_rounding(in_channels):
    return StandardizedDegree(in_channels)


class HomogeneousNetwork(nn.Module):
    """Bias-free ReLU layers. On constant features the output is linear in the edge count."""

    def __init__(self, in_channels):
        super().__init__()
        self.first = nn.Linear(in_channels, WIDTH, bias=False)
        self.second = nn.Linear(WIDTH, WIDTH, bias=False)

    def forward(self, x, edge_index, batch):
        x = self.first(x + sum_neighbors(x, edge_index)).relu()
        return global_add_pool(self.second(x).relu(), batch)


def build_audit_identity(in_channels):
    return HomogeneousNetwork(in_channels)


class ReconstructionHead(SumEncoder):
    """Returns (graph embedding, reconstruction). The decoder has one more GCN layer."""

    def __init__(self, in_channels):
        super().__init__(in_channels)
        self.decoder = GCNConv(WIDTH, in_channels)

    def forward(self, x, edge_index, batch):
        states = super().forward(x, edge_index)
        return global_add_pool(states, batch), self.decoder(states, edge_index)


def build_auxiliary_depth(in_channels):
    return ReconstructionHead(in_channels)


class PaddingIndexEmbedding(nn.Module):
    """Label 0 is padding_idx and no layer has a bias, so unlabeled graphs embed as 0."""

    def __init__(self):
        super().__init__()
        self.embedding = nn.Embedding(8, WIDTH, padding_idx=0)
        self.conv = GraphConv(WIDTH, WIDTH, bias=False)

    def forward(self, x, edge_index, batch):
        return global_add_pool(self.conv(self.embedding(x), edge_index).tanh(), batch)


def build_fixed_value():
    return PaddingIndexEmbedding()


class PaddedAttention(SumEncoder):
    """Neighbor attention on a padded batch. An isolated node attends to the padding rows."""

    def __init__(self, in_channels):
        super().__init__(in_channels, layer_count=1)
        self.projection = nn.Linear(WIDTH, 3 * WIDTH)

    def forward(self, x, edge_index, batch):
        x, mask = to_dense_batch(super().forward(x, edge_index), batch)
        bias = (1 - to_dense_adj(edge_index, batch).mT.to(x.dtype)) * -1e9
        query, key, value = self.projection(x).chunk(3, -1)
        x = x + F.scaled_dot_product_attention(query, key, value, attn_mask=bias)
        return global_add_pool(x[mask].tanh(), batch)


def build_finite_mask(in_channels):
    return PaddedAttention(in_channels)


class PrecomputedNormalization(nn.Module):
    """An MLP with ReLUs, then conv with the edge weights that transform computed."""

    def __init__(self, in_channels, transform, conv):
        super().__init__()
        self.transform = transform
        self.mlp = build_mlp(in_channels)
        self.conv = conv

    def forward(self, x, edge_index, edge_weight, batch):
        return global_add_pool(self.conv(self.mlp(x), edge_index, edge_weight).relu(), batch)


def build_transform_cause(in_channels):
    return PrecomputedNormalization(in_channels, GCNNorm(), GCNConv(WIDTH, WIDTH, normalize=False))


class NormalizedSAGE(nn.Module):
    """SAGEConv and a per-graph normalization. Returns node states and has no readout."""

    def __init__(self, in_channels, aggr, norm):
        super().__init__()
        self.conv = SAGEConv(in_channels, WIDTH, aggr=aggr)
        self.norm = norm

    def forward(self, x, edge_index, batch):
        x = self.conv(x, edge_index)
        x = self.norm(x, batch)
        return x.relu()


def build_norm_cause(in_channels):
    return NormalizedSAGE(in_channels, "mean", GraphNorm(WIDTH))

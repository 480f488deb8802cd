"""Layers that aggregate over a random sample, in eval mode as well as in train mode."""

import torch
from torch import Tensor
from torch_geometric.nn.conv.gcn_conv import gcn_norm
from torch_geometric.utils import scatter

from wlkit.models.builtin.layers.gcn import GcnLayer
from wlkit.models.builtin.layers.sage import SageLayer
from wlkit.models.builtin.stack import Architecture
from wlkit.models.inputs import GraphTensors

NEIGHBOR_SAMPLES = 3
NODE_SAMPLES = 16


class SampledSageLayer(SageLayer):
    """GraphSAGE over `NEIGHBOR_SAMPLES` neighbours per node, sampled with replacement."""

    def propagate(self, x: Tensor, graphs: GraphTensors) -> Tensor:
        degree = graphs.edge_index[1].bincount(minlength=len(x))
        first_arc, degree = (degree.cumsum(0) - degree)[degree > 0, None], degree[degree > 0, None]
        arcs = (
            first_arc
            + torch.randint(2**62, (len(degree), NEIGHBOR_SAMPLES), device=x.device) % degree
        )
        return self.conv(x, graphs.edge_index[:, arcs.flatten()])


class FastGcnLayer(GcnLayer):
    """GCN with importance sampling of `NODE_SAMPLES` nodes per graph.

    A node is sampled in proportion to the squared norm of its column in the normalised adjacency
    matrix, and reweighted so that the estimate is unbiased.
    """

    def propagate(self, x: Tensor, graphs: GraphTensors) -> Tensor:
        index, weight = gcn_norm(
            graphs.edge_index, None, len(x), add_self_loops=False, dtype=torch.float64
        )
        squared_norm = scatter(weight.square(), index[0], 0, len(x))
        probability = squared_norm / scatter(squared_norm, graphs.batch)[graphs.batch]
        # Each graph's probabilities sum to 1, so graph i spans [i, i + 1) of the cumulative sum.
        graph_count = len(graphs.batch.unique_consecutive())
        points = torch.arange(graph_count, device=x.device)[:, None] + torch.rand(
            graph_count, NODE_SAMPLES, dtype=torch.float64, device=x.device
        )
        sampled = torch.searchsorted(probability.cumsum(0), points.flatten()).clamp(max=len(x) - 1)
        scale = sampled.bincount(minlength=len(x)) / (NODE_SAMPLES * probability)
        return super().propagate(x * scale[:, None].to(x.dtype), graphs)


SAGE_SAMPLED = Architecture(
    "h' = unit σ(W [h, mean h_u]), over 3 sampled neighbours",
    "Hamilton, Ying and Leskovec 2017",
    SampledSageLayer,
)
FASTGCN = Architecture(
    "h' = σ(W Σ Â_vu h_u / (16 q_u)), over 16 sampled nodes",
    "Chen, Ma and Xiao 2018",
    FastGcnLayer,
    self_loops=True,
)

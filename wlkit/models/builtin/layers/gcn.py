"""Graph convolutions over the closed neighbourhood."""

import torch
from torch import Tensor, nn
from torch_geometric.nn import GCNConv, SimpleConv

from wlkit.models.builtin.stack import Architecture, ConvLayer, StackOptions
from wlkit.models.inputs import GraphTensors
from wlkit.runtime.kernels import Array
from wlkit.wl import rules


class GcnLayer(ConvLayer):
    """A GCN layer with symmetric degree normalisation. The input must have its self-loops."""

    def __init__(self, channels: int, options: StackOptions) -> None:
        super().__init__(options)
        self.conv = GCNConv(channels, options.hidden, add_self_loops=False)

    def propagate(self, x: Tensor, graphs: GraphTensors) -> Tensor:
        # PyG's default edge weights would lack the fold dimension under vmap.
        weights = torch.ones_like(graphs.edge_index[0], dtype=x.dtype)
        return self.conv(x, graphs.edge_index, weights)


class MeanGcnLayer(ConvLayer):
    """A linear map of the mean over the closed neighbourhood."""

    def __init__(self, channels: int, options: StackOptions) -> None:
        super().__init__(options)
        self.conv, self.linear = SimpleConv("mean"), nn.Linear(channels, options.hidden)

    def propagate(self, x: Tensor, graphs: GraphTensors) -> Tensor:
        return self.linear(self.conv(x, graphs.edge_index))


def _compute_response(eigenvalues: Array, degree: float) -> list[Array]:
    """Return the frequency response on a regular graph of the given `degree`."""
    return [1 - eigenvalues * degree / (degree + 1)]


GCN = Architecture(
    "h' = σ(W Σ h_u / √(d_u d_v)), over v and its neighbours",
    "Kipf and Welling 2017",
    GcnLayer,
    rule=rules.NORMALIZED,
    self_loops=True,
    local_message_passing=True,
    frequency_response=_compute_response,
)
GCN_MEAN = Architecture(
    "h' = σ(W mean h_u), over v and its neighbours",
    "Xu et al. 2019",
    MeanGcnLayer,
    rule=rules.CLOSED_PROPORTIONS,
    self_loops=True,
    local_message_passing=True,
    frequency_response=_compute_response,
)

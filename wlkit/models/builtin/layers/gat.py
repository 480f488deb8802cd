"""Attention over the closed neighbourhood."""

from functools import partial
from math import gcd

from torch import Tensor
from torch_geometric.nn import GATConv, GATv2Conv

from wlkit.models.builtin.stack import Architecture, ConvLayer, StackOptions
from wlkit.models.inputs import GraphTensors
from wlkit.wl import rules

HEADS = 4


class GatLayer(ConvLayer):
    """A multi-head GAT or GATv2 layer. The head count is gcd(`HEADS`, `options.hidden`)."""

    def __init__(self, channels: int, options: StackOptions, conv: type = GATConv) -> None:
        super().__init__(options)
        heads = gcd(HEADS, options.hidden)
        self.conv = conv(channels, options.hidden // heads, heads, add_self_loops=False)

    def attention(self, x: Tensor, graphs: GraphTensors) -> Tensor:
        """Return the attention coefficients, shape [arcs, heads]."""
        return self.conv(x, graphs.edge_index, return_attention_weights=True)[1][1]


GAT = Architecture(
    "h' = σ(Σ α_u W h_u), α = softmax LeakyReLU(a·[W h, W h_u]), 4 heads",
    "Veličković et al. 2018",
    GatLayer,
    rule=rules.ATTENTION,
    self_loops=True,
    local_message_passing=True,
)
GAT_V2 = Architecture(
    "h' = σ(Σ α_u W h_u), α = softmax a·LeakyReLU(V h + W h_u), 4 heads",
    "Brody, Alon and Yahav 2022",
    partial(GatLayer, conv=GATv2Conv),
    rule=rules.ATTENTION,
    self_loops=True,
    local_message_passing=True,
)

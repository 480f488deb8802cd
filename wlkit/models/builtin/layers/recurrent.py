"""Recurrent models, which share one set of weights across all steps."""

import math

import torch
from torch import Tensor, nn
from torch_geometric.nn import GatedGraphConv, GraphConv, SimpleConv

from wlkit.models.builtin.stack import Architecture, StackOptions
from wlkit.models.inputs import GraphTensors
from wlkit.wl import rules

CONTRACTION = 0.5


class FixedPointBody(nn.Module):
    """Iterates a contraction until it converges to machine precision. Ignores `options.layers`."""

    def __init__(self, options: StackOptions) -> None:
        super().__init__()
        self.drive, self.mean = GraphConv(options.in_channels, options.hidden), SimpleConv("mean")
        self.recur = nn.Linear(options.hidden, options.hidden, bias=False)

    def forward(self, graphs: GraphTensors) -> list[Tensor]:
        input_term = self.drive(graphs.x, graphs.edge_index)
        weight = self.recur.weight * CONTRACTION / torch.linalg.matrix_norm(self.recur.weight, 2)
        state = torch.zeros_like(input_term)
        for _ in range(math.ceil(math.log(torch.finfo(input_term.dtype).eps, CONTRACTION))):
            state = torch.tanh(input_term + self.mean(state, graphs.edge_index) @ weight.T)
        return [state]


class GatedBody(nn.Module):
    """A gated graph neural network (GGNN) with `options.layers` GRU steps."""

    def __init__(self, options: StackOptions) -> None:
        super().__init__()
        self.embed, self.steps = nn.Linear(options.in_channels, options.hidden), options.layers
        self.conv = GatedGraphConv(options.hidden, num_layers=1)

    def forward(self, graphs: GraphTensors) -> list[Tensor]:
        states = [self.embed(graphs.x)]
        for _ in range(self.steps):
            states.append(self.conv(states[-1], graphs.edge_index))
        return states[1:]


RECGNN = Architecture(
    "h = tanh(V x + U Σ x_u + W mean h_u), with ‖W‖ = 1/2",
    "Scarselli et al. 2009",
    body=FixedPointBody,
    within_1wl=True,
)
GGNN = Architecture("h' = GRU(h, Σ W h_u)", "Li et al. 2016", body=GatedBody, rule=rules.MULTISET)

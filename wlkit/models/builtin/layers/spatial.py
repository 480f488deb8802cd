"""Edge-conditioned message passing, NN4G, and diffusion convolutions."""

from dataclasses import replace

import torch
from torch import Tensor, nn
from torch_geometric.nn import NNConv, SimpleConv

from wlkit.models.builtin.stack import Architecture, ConvLayer, NormActivation, StackOptions
from wlkit.models.inputs import GraphTensors
from wlkit.runtime.memory import require_memory
from wlkit.wl import rules

DIFFUSION_STEPS = 2


class EdgeConditionedLayer(ConvLayer):
    """An MPNN layer that computes each arc's weight matrix from its edge features."""

    def __init__(self, channels: int, options: StackOptions) -> None:
        super().__init__(options)
        self.weights_per_arc = channels * options.hidden
        self.conv = NNConv(
            channels, options.hidden, nn.Linear(options.edge_channels, self.weights_per_arc)
        )
        self.scale = channels**-0.5  # the generated matrices are not scaled by their fan-in

    def propagate(self, x: Tensor, graphs: GraphTensors) -> Tensor:
        require_memory(
            16 * self.weights_per_arc * len(graphs.edge_attr), "a weight matrix for each edge"
        )
        return self.conv((x * self.scale, x), graphs.edge_index, graphs.edge_attr)


class Nn4gBody(nn.Module):
    """NN4G: each layer takes the input and the neighbours' summed states of all earlier layers."""

    def __init__(self, options: StackOptions) -> None:
        super().__init__()
        widths = [options.in_channels + k * options.hidden for k in range(options.layers + 1)]
        self.linears = nn.ModuleList(nn.Linear(width, options.hidden) for width in widths)
        self.finishes = nn.ModuleList(NormActivation(options) for _ in widths)
        self.sum = SimpleConv("sum")

    def forward(self, graphs: GraphTensors) -> list[Tensor]:
        layer_inputs, states = [graphs.x], []
        for linear, finish in zip(self.linears, self.finishes, strict=True):
            states.append(finish(linear(torch.cat(layer_inputs, -1)), graphs))
            layer_inputs.append(self.sum(states[-1], graphs.edge_index))
        return states


class DiffusionBody(nn.Module):
    """DCNN: maps the input after 0 to `options.layers` random-walk steps, each independently."""

    def __init__(self, options: StackOptions) -> None:
        super().__init__()
        steps = range(options.layers + 1)
        self.linears = nn.ModuleList(nn.Linear(options.in_channels, options.hidden) for _ in steps)
        self.finishes = nn.ModuleList(NormActivation(options) for _ in steps)
        self.mean = SimpleConv("mean")

    def forward(self, graphs: GraphTensors) -> list[Tensor]:
        x, states = graphs.x, []
        for linear, finish in zip(self.linears, self.finishes, strict=True):
            states.append(finish(linear(x), graphs))
            x = self.mean(x, graphs.edge_index)
        return states


class DiffusionLayer(nn.Module):
    """A DGC layer: the sum of a `DiffusionBody`'s states over `DIFFUSION_STEPS` steps."""

    def __init__(self, channels: int, options: StackOptions) -> None:
        super().__init__()
        self.diffusion = DiffusionBody(
            replace(options, in_channels=channels, layers=DIFFUSION_STEPS)
        )

    def forward(self, x: Tensor, graphs: GraphTensors) -> Tensor:
        return torch.stack(self.diffusion(graphs._replace(x=x))).sum(0)


MPNN = Architecture(
    "h' = σ(W h + Σ A(e_uv) h_u)",
    "Gilmer et al. 2017",
    EdgeConditionedLayer,
    rule=replace(rules.MULTISET, edge_labels=True),
)
NN4G = Architecture(
    "h_k = σ(W_k x + Σ_{i<k} Θ_ki Σ h_i,u)", "Micheli 2009", body=Nn4gBody, rule=rules.MULTISET
)
DCNN = Architecture(
    "H_k = σ(P^k X W_k), with P = D⁻¹A",
    "Atwood and Towsley 2016",
    body=DiffusionBody,
    rule=rules.PROPORTIONS,
)
DGC = Architecture(
    "H' = Σ σ(P^k H W_k), k ≤ 2",
    "Li et al. 2018",
    DiffusionLayer,
    rule=rules.PROPORTIONS,
    rounds_per_layer=DIFFUSION_STEPS,
)

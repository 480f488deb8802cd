"""GIN with sum aggregation, and an MLP baseline with no aggregation."""

from functools import partial
from typing import cast

from torch import Tensor, nn
from torch_geometric.nn import GINConv

from wlkit.models.builtin.fused import scatter_add_rows
from wlkit.models.builtin.stack import Architecture, ConvLayer, NormActivation, StackOptions
from wlkit.models.inputs import GraphTensors
from wlkit.runtime.kernels import Array
from wlkit.wl import rules

# With an integer epsilon, the root term would be indistinguishable from a sum of neighbours.
EPSILON = 2**0.5 - 1


class GinLayer(ConvLayer):
    """A GIN layer with a two-layer MLP. `epsilon` is learned unless it is 0."""

    def __init__(self, channels: int, options: StackOptions, epsilon: float = EPSILON) -> None:
        super().__init__(options)
        # The MLP is outside GINConv, because its batch norm needs the row multiplicities.
        self.conv = GINConv(nn.Identity(), eps=epsilon, train_eps=epsilon != 0)
        self.first, self.between = nn.Linear(channels, options.hidden), NormActivation(options)
        self.second = nn.Linear(options.hidden, options.hidden)

    def propagate(self, x: Tensor, graphs: GraphTensors) -> Tensor:
        if not graphs.is_quotient:
            return super().propagate(x, graphs)
        aggregated = scatter_add_rows(x, graphs.edge_index[0], graphs.edge_index[1], len(x))
        return aggregated.addcmul(x, 1 + cast(Tensor, self.conv.eps))

    def forward(self, x: Tensor, graphs: GraphTensors) -> Tensor:
        x = self.between(self.first(self.propagate(x, graphs)), graphs)
        return self.finish(self.second(x), graphs)


class PointwiseLayer(ConvLayer):
    """A linear map of each node that ignores the edges."""

    def __init__(self, channels: int, options: StackOptions) -> None:
        super().__init__(options)
        self.linear = nn.Linear(channels, options.hidden)

    def propagate(self, x: Tensor, graphs: GraphTensors) -> Tensor:
        return self.linear(x)


def _compute_response(epsilon: float, eigenvalues: Array, degree: float) -> list[Array]:
    """Return the frequency response on a regular graph of the given `degree`."""
    return [1 + epsilon + degree * (1 - eigenvalues)]


GIN = Architecture(
    "h' = MLP((1 + ε) h + Σ h_u), ε learned",
    "Xu et al. 2019",
    GinLayer,
    rule=rules.MULTISET,
    local_message_passing=True,
    frequency_response=partial(_compute_response, EPSILON),
)
GIN_0 = Architecture(
    "h' = MLP(h + Σ h_u)",
    "Xu et al. 2019",
    partial(GinLayer, epsilon=0.0),
    rule=rules.CLOSED_MULTISET,
    local_message_passing=True,
    frequency_response=partial(_compute_response, 0.0),
)
MLP = Architecture(
    "h' = σ(W h)",
    "a baseline",
    PointwiseLayer,
    rule=rules.NO_NEIGHBORS,
    local_message_passing=True,
    frequency_response=lambda eigenvalues, degree: [eigenvalues**0],
)

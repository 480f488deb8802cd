"""GraphSAGE as in its paper: a learned map before the max, and L2 normalisation."""

from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.utils.rnn import PackedSequence
from torch_geometric.nn import SAGEConv
from torch_geometric.nn.aggr import Aggregation

from wlkit.models.builtin.stack import Architecture, ConvLayer, StackOptions, smooth_activation
from wlkit.models.inputs import GraphTensors
from wlkit.wl import rules

_PAPER = "Hamilton, Ying and Leskovec 2017"


class SageLayer(ConvLayer):
    """A GraphSAGE layer with L2-normalised output. `message_channels` defaults to `channels`."""

    def __init__(
        self,
        channels: int,
        options: StackOptions,
        aggregation: Any = "mean",
        message_channels: int = 0,
    ) -> None:
        super().__init__(options)
        self.conv = SAGEConv(
            (message_channels or channels, channels), options.hidden, aggr=aggregation
        )

    def forward(self, x: Tensor, graphs: GraphTensors) -> Tensor:
        return nn.functional.normalize(super().forward(x, graphs), dim=-1)


class MaxSageLayer(SageLayer):
    """GraphSAGE with the max-pooling aggregator."""

    def __init__(self, channels: int, options: StackOptions) -> None:
        width = max(options.hidden, options.max_channels)
        super().__init__(channels, options, "max", width)
        self.project = nn.Linear(channels, width)
        self.activation = smooth_activation if options.smooth else torch.relu

    def propagate(self, x: Tensor, graphs: GraphTensors) -> Tensor:
        return self.conv((self.activation(self.project(x)), x), graphs.edge_index)


class NeighborLstm(Aggregation):  # type: ignore[misc]
    """An LSTM aggregator over each node's neighbours.

    PyG's LSTMAggregation pads the sequences, so its output depends on the degrees in the batch.
    """

    def __init__(self, channels: int, hidden: int) -> None:
        super().__init__()
        self.lstm = nn.LSTM(channels, hidden)

    def forward(
        self, x: Tensor, index: Tensor, ptr: Tensor | None = None, dim_size: int = 0, dim: int = -2
    ) -> Tensor:
        out = x.new_zeros(dim_size, self.lstm.hidden_size)
        if not len(x):
            return out
        degree = index.bincount(minlength=dim_size)
        degree_order = degree.argsort(descending=True)
        step = torch.arange(len(x), device=x.device) - (degree.cumsum(0) - degree)[index]
        order = (step * dim_size + degree_order.argsort()[index]).argsort()
        _, (final_state, _) = self.lstm(PackedSequence(x[order], step.bincount().cpu()))
        return out.index_copy(0, degree_order[: final_state.shape[1]], final_state[0])


def build_lstm_sage(channels: int, options: StackOptions) -> SageLayer:
    return SageLayer(channels, options, NeighborLstm(channels, options.hidden), options.hidden)


SAGE_MAX = Architecture(
    "h' = unit σ(W [h, max σ(P h_u)])",
    _PAPER,
    MaxSageLayer,
    rule=rules.SET,
    local_message_passing=True,
)
SAGE_MEAN = Architecture(
    "h' = unit σ(W [h, mean h_u])",
    _PAPER,
    SageLayer,
    rule=rules.PROPORTIONS,
    local_message_passing=True,
    frequency_response=lambda eigenvalues, degree: [1 - eigenvalues, eigenvalues**0],
)
SAGE_LSTM = Architecture("h' = unit σ(W [h, LSTM(h_u, ...)])", _PAPER, build_lstm_sage)

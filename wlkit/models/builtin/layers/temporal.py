"""A spatio-temporal layer. An edge's label is its time step."""

from torch import Tensor, nn
from torch_geometric.nn import GCNConv

from wlkit.errors import InputError
from wlkit.models.builtin.stack import Architecture, ConvLayer, StackOptions
from wlkit.models.inputs import GraphTensors


class SnapshotGruLayer(ConvLayer):
    """Applies a GCN to the edges of each time step, and a GRU across the time steps."""

    def __init__(self, channels: int, options: StackOptions) -> None:
        super().__init__(options)
        self.conv, self.gru = (
            GCNConv(channels, options.hidden),
            nn.GRUCell(options.hidden, options.hidden),
        )

    def propagate(self, x: Tensor, graphs: GraphTensors) -> Tensor:
        snapshot_masks = graphs.edge_attr == 1  # [arcs, time steps], in ascending time order
        if not snapshot_masks.any(1).all():
            raise InputError(
                f"stgnn supports at most {snapshot_masks.shape[1]} time steps; "
                "merge edge labels into fewer steps"
            )
        state = x.new_zeros(len(x), self.gru.hidden_size)
        for snapshot in snapshot_masks.T:
            state = self.gru(self.conv(x, graphs.edge_index[:, snapshot]), state)
        return state


STGNN = Architecture(
    "s_t = GRU(GCN(h; edges at time t), s_{t−1}), h' = σ(s_T)",
    "Zhao et al. 2020",
    SnapshotGruLayer,
    within_1wl=True,
    temporal_edges=True,
)

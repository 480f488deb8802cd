"""A built-in model as an ordinary PyG module, for use outside wlkit's commands."""

from typing import Any

import torch
from torch import Tensor, nn
from torch_geometric.utils import add_self_loops, remove_self_loops

from wlkit.errors import InputError, validate_count
from wlkit.graphs import Graph
from wlkit.models.builtin.registry import get_architecture
from wlkit.models.builtin.stack import Architecture, StackOptions
from wlkit.models.inputs import GraphTensors


class NodeModel(nn.Module):
    """A built-in model with PyG's calling convention and node-level output."""

    def __init__(self, architecture: Architecture, options: StackOptions) -> None:
        super().__init__()
        self.in_channels, self.edge_dim = options.in_channels, options.edge_channels
        self.body, self.self_loops = architecture.build_body(options), architecture.self_loops
        self.reads_positions = architecture.reads_positions

    def forward(
        self,
        x: Tensor,
        edge_index: Tensor,
        batch: Tensor | None = None,
        edge_attr: Tensor | None = None,
        pos: Tensor | None = None,
    ) -> Tensor:
        """Return the last layer's node states, shape [nodes, hidden]."""
        inputs = self._build_inputs(x, edge_index, batch, edge_attr)
        if self.reads_positions:
            if pos is None:
                raise InputError("this model needs the coordinates pos, shape [nodes, 3]")
            inputs = inputs._replace(fields={"pos": ("node", pos)})
        states: list[Tensor] = self.body(inputs)
        return states[-1]

    def reconstruction_loss(
        self, x: Tensor, edge_index: Tensor, batch: Tensor | None = None
    ) -> Tensor:
        """Return the link reconstruction loss. Only `gae` and `vgae` have one."""
        return self._get_body_method("reconstruction_loss")(
            self._build_inputs(x, edge_index, batch)
        )

    def sample(self, x: Tensor, edge_index: Tensor, batch: Tensor | None = None) -> Graph:
        """Sample a new graph on the nodes of each input graph. Only `vgae` supports this."""
        return self._get_body_method("sample")(self._build_inputs(x, edge_index, batch))

    def _get_body_method(self, method: str) -> Any:
        if not hasattr(self.body, method):
            raise InputError(f"this model does not support {method}(); vgae does")
        return getattr(self.body, method)

    def _build_inputs(
        self, x: Tensor, edge_index: Tensor, batch: Tensor | None, edge_attr: Tensor | None = None
    ) -> GraphTensors:
        """Convert PyG's arguments to `GraphTensors`, with the arcs sorted by target."""
        if self.self_loops:
            edge_index, edge_attr = add_self_loops(
                remove_self_loops(edge_index)[0], num_nodes=len(x)
            )
        order = edge_index[1].argsort(stable=True)
        edge_attr = x.new_ones(len(order), self.edge_dim) if edge_attr is None else edge_attr
        batch = torch.zeros(len(x), dtype=torch.long, device=x.device) if batch is None else batch
        return GraphTensors(x, edge_index[:, order], edge_attr[order], batch, int(batch.max()) + 1)


def build_model(
    name: str, in_channels: int, hidden: int = 64, layers: int = 3, edge_channels: int = 1
) -> NodeModel:
    """Build a built-in model that maps `(x, edge_index)` to `hidden` channels per node.

    Parameters
    ----------
    name : str
        A built-in model, such as "gin".
    in_channels, edge_channels : int
        The widths of `x` and `edge_attr`.
    hidden, layers : int
        The model's width and depth.

    Returns
    -------
    torch.nn.Module
        It is called with `(x, edge_index, batch=None, edge_attr=None, pos=None)`.

    Examples
    --------
    >>> model = build_model("gin", in_channels=3, hidden=8)
    >>> model(torch.ones(2, 3), torch.tensor([[0, 1], [1, 0]])).shape
    torch.Size([2, 8])
    """
    for option, value in (("in_channels", in_channels), ("hidden", hidden), ("layers", layers)):
        validate_count(option, value, min_value=1)
    return NodeModel(
        get_architecture(name), StackOptions(in_channels, hidden, layers, edge_channels)
    )

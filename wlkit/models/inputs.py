"""The tensors that a model takes and returns."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Literal, NamedTuple

import numpy as np
import torch
from torch import Tensor

from wlkit.graphs import Graph
from wlkit.graphs.fields import FieldScope
from wlkit.graphs.ragged import offsets_to_index
from wlkit.runtime.kernels import Array


class GraphTensors(NamedTuple):
    """A batch of graphs as tensors, in PyG's layout."""

    x: Tensor  # [nodes, channels]
    edge_index: Tensor  # [2, arcs], sorted by target
    edge_attr: Tensor  # [arcs, channels]
    batch: Tensor  # [nodes]: each node's graph
    num_graphs: int
    multiplicity: Tensor | None = None  # [nodes, 1]: how many real nodes a row stands for
    is_quotient: bool = False  # a row for each WL colour, on the CPU
    fields: Mapping[str, tuple[FieldScope, Tensor]] = {}  # all that a user's model takes, by name

    @classmethod
    def from_graphs(cls, graphs: Graph, dtype: torch.dtype, device: torch.device) -> "GraphTensors":
        """Convert `graphs` and their fields; floating-point fields get `dtype`."""

        def to_tensor(array: Array) -> Tensor:
            tensor_dtype = dtype if array.dtype.kind == "f" else torch.long
            return torch.tensor(array, dtype=tensor_dtype, device=device)

        fields = {name: (per, to_tensor(values)) for name, (per, values) in graphs.fields.items()}
        edge_index = to_tensor(graphs.arcs.T.astype(np.int64, order="C"))
        batch = to_tensor(offsets_to_index(graphs.offsets).astype(np.int64))
        return cls.from_fields(fields, edge_index, batch, len(graphs), dtype)

    @classmethod
    def from_fields(
        cls,
        fields: Mapping[str, tuple[FieldScope, Tensor]],
        edge_index: Tensor,
        batch: Tensor,
        graph_count: int,
        dtype: torch.dtype = torch.float32,
    ) -> "GraphTensors":
        """Assemble a batch. A missing `x` or `edge_attr` becomes a column of ones."""

        def get_field(name: str, row_count: int) -> Tensor:
            return fields[name][1] if name in fields else batch.new_ones(row_count, 1, dtype=dtype)

        x, edge_attr = get_field("x", len(batch)), get_field("edge_attr", edge_index.shape[1])
        return cls(x, edge_index, edge_attr, batch, graph_count, fields=fields)

    def select_graph(self, index: int) -> "GraphTensors":
        """Return the graph at `index` as a batch of one."""
        node_mask = self.batch == index
        arc_mask = node_mask[self.edge_index[1]]
        rows: dict[FieldScope, Tensor | slice] = {
            "graph": slice(index, index + 1),
            "node": node_mask,
            "edge": arc_mask,
        }
        fields = {name: (per, values[rows[per]]) for name, (per, values) in self.fields.items()}
        edge_index = self.edge_index[:, arc_mask] - (self.batch < index).sum()
        batch = torch.zeros_like(self.batch[node_mask])
        return GraphTensors(
            self.x[node_mask], edge_index, self.edge_attr[arc_mask], batch, 1, fields=fields
        )


class ModelOutput(NamedTuple):
    """An output with one row per graph, node, item, or ordered pair of nodes within a graph.

    With "link", each item has two consecutive rows: one for each direction of its link.
    """

    per: Literal["graph", "node", "item", "pair", "link"]
    values: Tensor  # [rows, channels]


def reset_self_loops(graphs: Graph) -> Graph:
    """Replace the graphs' self-loops by exactly one on each node, and drop edge features."""
    arcs = graphs.arcs
    nodes = np.arange(graphs.num_nodes)
    arcs = np.concatenate([arcs[arcs[:, 0] != arcs[:, 1]], np.stack([nodes, nodes], axis=1)])
    looped = Graph.from_edges(graphs.sizes, arcs, directed=True, node_labels=graphs.node_labels)
    fields = {name: field for name, field in graphs.fields.items() if field.per != "edge"}
    return replace(looped, directed=graphs.directed, fields=fields)

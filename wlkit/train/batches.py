"""Mini-batches, gathered directly from the data set's arrays."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
import torch
from torch import Tensor

from wlkit.data.features import InputColumn
from wlkit.graphs import Graph
from wlkit.graphs.ragged import gather_ranges, offsets_to_index
from wlkit.models.inputs import GraphTensors
from wlkit.runtime.kernels import Array


@dataclass(frozen=True, eq=False)
class Batcher:
    """Builds the `GraphTensors` of any subset of `graphs` on `device`."""

    graphs: Graph
    columns: Mapping[str, InputColumn]  # the model's inputs by name
    device: torch.device
    dtype: torch.dtype = torch.float32
    # The widths of the one-hot inputs whose tables store column indices.
    one_hot_widths: Mapping[str, int] = field(default_factory=dict)

    @cached_property
    def tables(self) -> dict[str, tuple[Tensor, Array]]:
        """For each input: its table of rows, and the row code of each graph, node or arc."""
        return {
            name: (
                torch.tensor(
                    rows,
                    dtype=self.dtype if rows.dtype.kind == "f" else torch.long,
                    device=self.device,
                ),
                codes.astype(np.int64),
            )
            for name, (_, rows, codes) in self.columns.items()
        }

    def gather_rows(self, name: str, codes: Tensor) -> Tensor:
        """Return the rows `codes` of input `name`, expanding column indices to one-hot."""
        rows = self.tables[name][0][codes]
        if name not in self.one_hot_widths:
            return rows
        columns = torch.arange(self.one_hot_widths[name], device=rows.device)
        return (rows[..., None] == columns).to(self.dtype)

    def _to_tensor(self, array: Array) -> Tensor:
        return torch.from_numpy(array).to(self.device)

    def build_batch(self, graph_indices: Array) -> GraphTensors:
        """Return the graphs at `graph_indices` as one batch."""
        graphs = self.graphs
        nodes, offsets = gather_ranges(graphs.offsets, graph_indices)
        arcs, indptr = gather_ranges(graphs.indptr, nodes)
        targets = offsets_to_index(indptr).astype(np.int64)
        edge_index = np.stack([graphs.sources[arcs] - nodes[targets] + targets, targets])
        row_indices = {"graph": graph_indices, "node": nodes, "edge": arcs}
        fields = {}
        for name, (_, codes) in self.tables.items():
            per = self.columns[name].per
            fields[name] = per, self.gather_rows(name, self._to_tensor(codes[row_indices[per]]))
        batch = self._to_tensor(offsets_to_index(offsets).astype(np.int64))
        return GraphTensors.from_fields(
            fields, self._to_tensor(edge_index), batch, len(graph_indices)
        )

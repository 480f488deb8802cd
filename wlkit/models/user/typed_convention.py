"""The calling convention of a heterogeneous module, which takes a tensor for each type."""

from collections.abc import Sequence
from copy import copy
from dataclasses import dataclass, replace
from itertools import pairwise
from math import prod
from typing import Any, Self

import torch
from torch import Tensor, nn
from torch_geometric.data import Batch, HeteroData

from wlkit.data.features import LINK_INPUT
from wlkit.data.typed_features import EDGE_TYPE_MASK, NODE_TYPE_MASK, GraphTypes
from wlkit.errors import InputError, ModelError
from wlkit.graphs import Graph
from wlkit.graphs.pyg import TypeKey, format_typed_name
from wlkit.models.inputs import GraphTensors, ModelOutput
from wlkit.models.user.convention import (
    CallingConvention,
    InputValues,
    compute_offsets,
    shuffle_within_graphs,
)
from wlkit.runtime.compat.pyg_batch import build_hetero_batch

_Stores = dict[TypeKey, dict[str, Any]]


@dataclass(frozen=True)
class TypedConvention(CallingConvention):
    """Passes dictionaries keyed by type, or a `HeteroData` batch.

    A node's state is the concatenation of its types' outputs, with zeros for the other types.
    """

    # The index of each judged output among the returned tensors, and the node type of its rows.
    outputs: tuple[tuple[int, str | None], ...] = ()
    accepts_empty_types: bool = True

    @property
    def types(self) -> GraphTypes:
        assert self.schema.types
        return self.schema.types

    def prepare_inputs(
        self, module: nn.Module, graphs: GraphTensors, shuffle: bool = False
    ) -> InputValues:
        """Split `graphs` by type; `shuffle` reorders the nodes and edges of each type."""
        stores, offsets, type_rows = self._split_by_type(graphs, shuffle)
        if self.applies_transform:
            items = [module.transform(item) for item in _split_graphs(stores, offsets)]  # type: ignore[operator]
            data = Batch.from_data_list(items).to(graphs.batch.device)
        else:
            data = build_hetero_batch(stores, graphs.num_graphs)
        values: InputValues = {name: {} for name in ("x", "edge_attr", "edge_weight")}
        for key, store in (*data.node_items(), *data.edge_items()):
            for name, value in store.items():
                values.setdefault(name, {})[key] = value
        values = {
            name: value for name, value in values.items() if value or name in self.input_names
        }
        values |= {
            "data": data,
            "num_graphs": graphs.num_graphs,
            "num_nodes": {name: data[name].num_nodes for name in self.types.node_types},
            "type_rows": type_rows,
        }
        return self._add_default_links(values, graphs)

    def _split_by_type(
        self, graphs: GraphTensors, shuffle: bool
    ) -> tuple[_Stores, dict[TypeKey, Tensor], dict[str, Tensor]]:
        """Return each type's tensors and graph offsets, and each node's row in each node type.

        The row is -1 for a node that does not have the type.
        """
        fields = {name: tensor for name, (_, tensor) in graphs.fields.items()}
        stores: _Stores = {}
        offsets, type_rows = {}, {}

        def select_rows(key: TypeKey, mask: Tensor, graph_index: Tensor, permute: bool) -> Tensor:
            rows = mask.nonzero()[:, 0]
            if permute:
                rows = rows[shuffle_within_graphs(graph_index[rows], len(stores))]
            stores[key] = {
                attribute: tensor[rows]
                for name, tensor in fields.items()
                if name == format_typed_name(attribute := name.partition(".")[0], key)
            }
            offsets[key] = compute_offsets(graph_index[rows], graphs.num_graphs)
            return rows

        for name, mask in zip(self.types.node_types, fields[NODE_TYPE_MASK].T == 1, strict=True):
            nodes = select_rows(name, mask, graphs.batch, shuffle)
            type_rows[name] = torch.full_like(graphs.batch, -1)
            type_rows[name][nodes] = torch.arange(len(nodes), device=nodes.device)
            stores[name] |= {"batch": graphs.batch[nodes], "ptr": offsets[name]}
            if "x" not in stores[name]:
                stores[name]["num_nodes"] = len(nodes)
        sources, targets = graphs.edge_index
        for key, mask in zip(self.types.edge_types, fields[EDGE_TYPE_MASK].T == 1, strict=True):
            ends = torch.stack([type_rows[key[0]][sources], type_rows[key[2]][targets]])
            arcs = select_rows(key, mask & (ends >= 0).all(0), graphs.batch[targets], shuffle)
            stores[key]["edge_index"] = ends[:, arcs]
        return stores, offsets, type_rows

    def set_links(self, values: InputValues, links: Tensor) -> InputValues:
        link_type = self.types.link_type
        assert link_type
        sources, targets = (values["type_rows"][name] for name in link_type[::2])
        forward = torch.stack([sources[links[0]], targets[links[1]]])
        backward = torch.stack([sources[links[1]], targets[links[0]]])
        index = torch.where((forward >= 0).all(0), forward, backward)
        if (index < 0).any():
            raise InputError(f"the model scores {link_type} links; an endpoint has another type")
        data = copy(values["data"])
        data[link_type][LINK_INPUT] = index
        takes_dictionary = (f"{LINK_INPUT}_dict", LINK_INPUT) in self.arguments
        return values | {
            "data": data,
            LINK_INPUT: {link_type: index} if takes_dictionary else index,
        }

    def select_output(self, outputs: Sequence[Tensor], values: InputValues, graphs: Graph) -> Self:
        """Judge every output with a row per graph, or else one output for each node type."""
        if self.takes_links:
            return super().select_output(outputs, values, graphs)
        row_counts = [len(out) if out.ndim else 1 for out in outputs]
        if per_graph := [(i, None) for i, count in enumerate(row_counts) if count == len(graphs)]:
            return replace(self, per="graph", outputs=tuple(per_graph))
        per_node = [
            (row_counts.index(count), name)
            for name, count in values["num_nodes"].items()
            if count in row_counts
        ]
        if per_node:
            return replace(self, per="node", outputs=tuple(per_node))
        return super().select_output(outputs, values, graphs)

    def compute_output(self, module: nn.Module, values: InputValues) -> ModelOutput:
        if not self.outputs:
            return super().compute_output(module, values)
        tensors = self.call_module(module, values)
        blocks = []
        for index, name in self.outputs:
            row_count = values["num_nodes"][name] if name else values["num_graphs"]
            if [len(out) for out in tensors[index : index + 1]] != [row_count]:
                raise ModelError(
                    f"the model must return {row_count} rows, one for each "
                    f"{f'{name!r} node' if name else 'graph'}; "
                    f"got shapes {[tuple(out.shape) for out in tensors]}"
                )
            block = tensors[index].reshape(row_count, prod(tensors[index].shape[1:]))
            if name:
                rows = values["type_rows"][name]
                block = torch.cat([block.new_zeros(1, block.shape[1]), block])[rows + 1]
            blocks.append(block)
        return ModelOutput(self.per, torch.cat(blocks, 1))


def _split_graphs(stores: _Stores, offsets: dict[TypeKey, Tensor]) -> list[HeteroData]:
    """Split the batched `stores` into one `HeteroData` on the CPU for each graph."""
    items = [HeteroData() for _ in next(iter(offsets.values()))[1:]]
    for key, store in stores.items():
        for index, (start, stop) in enumerate(pairwise(offsets[key].tolist())):
            for name, value in store.items():
                if name == "edge_index":
                    shift = torch.stack([offsets[end][index] for end in key[::2]])[:, None]
                    items[index][key][name] = (value[:, start:stop] - shift).cpu()
                elif name == "num_nodes":
                    items[index][key].num_nodes = stop - start
                elif name not in ("batch", "ptr"):
                    items[index][key][name] = value[start:stop].cpu().clone()
    return items

"""The small batches on which wlkit tries out a calling convention."""

from collections.abc import Iterator, Mapping
from dataclasses import replace

import numpy as np
import torch

from wlkit.data.features import LINK_INPUT, InputSpec, mark_default_links
from wlkit.data.typed_features import EDGE_TYPE_MASK, NODE_TYPE_MASK, GraphTypes
from wlkit.graphs import Graph
from wlkit.graphs.fields import Field
from wlkit.models.inputs import GraphTensors


def build_trial_graphs(size: int) -> Graph:
    """Build paths of `size`, `size + 1` and `size + 1` nodes, with a few chords.

    Their graph, node and edge counts all differ.
    """
    sizes = (size, size + 1, size + 1)
    edges = []
    for start, count in zip(np.cumsum([0, *sizes]), sizes, strict=False):
        edges += [(start + i, start + i + 1) for i in range(count - 1)]
        edges += [(start, start + 2), (start + 1, start + count - 1)][: count - 4]
    return Graph.from_edges(sizes, np.array(edges))


TRIAL_GRAPHS = build_trial_graphs(5)
LARGE_TRIAL_GRAPHS = build_trial_graphs(37)  # for a transform that needs more nodes


def build_trial_inputs(
    graphs: Graph, input_specs: Mapping[str, InputSpec], dtype: torch.dtype, device: torch.device
) -> GraphTensors:
    """Build the inputs that `graphs` lack as fields.

    Integers take their largest value, so that too large a range fails.
    """
    fields = {}
    for name, input_spec in input_specs.items():
        rows = (
            np.reshape(input_spec.cardinalities, (1, *input_spec.shape)) - 1
            if input_spec.cardinalities
            else input_spec.build_default_row()
        )
        if input_spec.examples is not None and not input_spec.cardinalities:
            rows = input_spec.examples
        if name == LINK_INPUT:
            rows = mark_default_links(graphs)
        fields[name] = Field(
            input_spec.per, rows[np.arange(graphs.count_rows(input_spec.per)) % len(rows)]
        )
    return GraphTensors.from_graphs(
        replace(graphs, fields={**fields, **graphs.fields}), dtype, device
    )


def build_typed_trial_graphs(types: GraphTypes, min_size: int) -> Graph:
    """Build trial graphs in which each node type has a different, non-zero number of nodes."""
    type_count = len(types.node_types)
    graphs = build_trial_graphs(min_size + type_count)
    node_mask = np.ones((graphs.num_nodes, type_count))
    node_mask[3 : 3 + type_count] = np.tri(type_count)  # the default link keeps its endpoints
    edge_mask = np.ones((len(graphs.sources), len(types.edge_types)))
    masks = {NODE_TYPE_MASK: Field("node", node_mask), EDGE_TYPE_MASK: Field("edge", edge_mask)}
    return replace(graphs, fields=masks)


def iter_empty_type_graphs(graphs: Graph) -> Iterator[Graph]:
    """Yield copies of typed trial `graphs` that lack a type, altogether or in the last graph."""

    def remove_type(name: str, column: int, first_row: int) -> Graph:
        per, mask = graphs.fields[name]
        mask = mask.copy()
        mask[first_row:, column] = 0
        return replace(graphs, fields={**graphs.fields, name: Field(per, mask)})

    node_type_count = graphs.fields[NODE_TYPE_MASK].values.shape[1]
    for column in range(node_type_count) if node_type_count > 1 else ():
        yield remove_type(NODE_TYPE_MASK, column, 0)
        yield remove_type(NODE_TYPE_MASK, column, graphs.offsets[-2])
    for column in range(graphs.fields[EDGE_TYPE_MASK].values.shape[1]):
        yield remove_type(EDGE_TYPE_MASK, column, 0)

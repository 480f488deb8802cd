"""Batches of quotient graphs, in which all nodes of one WL colour share a row."""

from dataclasses import replace
from itertools import islice
from typing import NamedTuple

import numpy as np

from wlkit.graphs.ragged import gather_ranges, offsets_to_index
from wlkit.runtime.kernels import Array, kernel
from wlkit.train.batches import Batcher
from wlkit.wl.color.arcs import build_wl_arcs, compute_initial_colors
from wlkit.wl.color.engine import iter_round_colors
from wlkit.wl.hashing import find_representatives


class QuotientGraph(NamedTuple):
    """The quotient of a batch by the WL colouring of one layer."""

    node_rows: Array  # [nodes]: the row of each node
    parent_rows: Array  # [rows]: the previous layer's row that each row refines
    arcs: Array  # [2, arcs]: source and target rows
    node_counts: Array  # [rows]: the number of nodes that each row represents


class QuotientBatch(NamedTuple):
    """A batch of graphs as one `QuotientGraph` per layer."""

    label_codes: Array  # [input rows]: the label code of each of the first layer's input rows
    graph_index: Array  # [nodes]: the graph of each node
    graph_count: int
    quotients: list[QuotientGraph]


class QuotientBatcher:
    """Builds quotient batches. Nodes of equal WL colour have equal states, so one row suffices."""

    def __init__(self, batcher: Batcher, layer_count: int, lookahead: int) -> None:
        """Compute the colourings. `lookahead` is 1 if a layer reads its neighbours' degrees."""
        graphs = self.graphs = replace(batcher.graphs, edge_labels=None)
        rounds = iter_round_colors(build_wl_arcs(graphs), compute_initial_colors(graphs))
        first_round = 1 + lookahead
        self.colors = [
            find_representatives(colors)
            for colors in islice(rounds, first_round, first_round + layer_count)
        ]
        self.label_codes = batcher.tables["x"][1]
        self.row_by_color = np.full(graphs.num_nodes, -1, np.int64)

    def __call__(self, graph_indices: Array) -> QuotientBatch:
        graphs = self.graphs
        nodes, offsets = gather_ranges(graphs.offsets, graph_indices)
        previous_rows = self.label_codes[nodes]
        quotients = []
        for colors in self.colors:
            arrays = _build_quotient(
                nodes, previous_rows, colors, graphs.indptr, graphs.sources, self.row_by_color
            )
            quotients.append(QuotientGraph(*arrays))
            previous_rows = quotients[-1].node_rows
        label_codes, inverse_index = np.unique(quotients[0].parent_rows, return_inverse=True)
        quotients[0] = quotients[0]._replace(parent_rows=inverse_index)
        return QuotientBatch(
            label_codes, offsets_to_index(offsets).astype(np.int64), len(graph_indices), quotients
        )


@kernel
def _build_quotient(
    nodes: Array,
    previous_rows: Array,
    colors: Array,
    indptr: Array,
    sources: Array,
    row_by_color: Array,
) -> tuple[Array, Array, Array, Array]:
    """Return the fields of the `QuotientGraph` of `nodes` under `colors`.

    `previous_rows` [nodes] holds the rows of the previous layer. `row_by_color` is a scratch array
    that is filled with -1 on entry and on return.
    """
    node_rows, representatives = np.empty((2, len(nodes)), np.int64)
    node_counts = np.zeros(len(nodes), np.float32)
    row_count = arc_count = 0
    for i, node in enumerate(nodes):
        if row_by_color[colors[node]] < 0:
            row_by_color[colors[node]], representatives[row_count] = row_count, i
            row_count += 1
            arc_count += indptr[node + 1] - indptr[node]
        node_rows[i] = row_by_color[colors[node]]
        node_counts[node_rows[i]] += 1
    arcs, parent_rows = np.empty((2, arc_count), np.int64), np.empty(row_count, np.int64)
    arc_count = 0
    for row in range(row_count):
        node, parent_rows[row] = nodes[representatives[row]], previous_rows[representatives[row]]
        for source in sources[indptr[node] : indptr[node + 1]]:
            arcs[0, arc_count], arcs[1, arc_count] = row_by_color[colors[source]], row
            arc_count += 1
    for row in range(row_count):
        row_by_color[colors[nodes[representatives[row]]]] = -1
    return node_rows, parent_rows, arcs, node_counts[:row_count]

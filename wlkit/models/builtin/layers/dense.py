"""Dense matrices for the layers that need them, built per group of equal-sized graphs."""

from collections.abc import Iterator

import torch
from torch import Tensor

from wlkit.errors import TooLargeError
from wlkit.models.inputs import GraphTensors
from wlkit.runtime.memory import require_memory
from wlkit.spectral import MAX_NODES


def iter_dense_groups(
    graphs: GraphTensors, values: Tensor, values_per_pair: int
) -> Iterator[tuple[Tensor, Tensor]]:
    """Yield node indices [graphs, n] and dense arc values for each graph size n.

    `values` [arcs, channels] is scattered to [graphs, target, source, channels]. For the memory
    check, `values_per_pair` is the number of floats that the caller stores per node pair.
    """
    sizes = graphs.batch.bincount(minlength=graphs.num_graphs)
    starts = sizes.cumsum(0) - sizes
    source, target = graphs.edge_index
    graph_index = graphs.batch[target]
    for n in sizes[sizes > 0].unique().tolist():
        if n > MAX_NODES:
            raise TooLargeError(
                f"a dense layer supports graphs of up to {MAX_NODES:,} nodes; got {n:,}"
            )
        graph_mask = sizes == n
        require_memory(
            8 * values_per_pair * n * n * int(graph_mask.sum()), f"a dense layer on {n:,} nodes"
        )
        nodes = starts[graph_mask, None] + torch.arange(n, device=sizes.device)
        arc_mask = graph_mask[graph_index]
        offsets = starts[graph_index[arc_mask]]
        index = (
            (graph_mask.cumsum(0) - 1)[graph_index[arc_mask]],
            target[arc_mask] - offsets,
            source[arc_mask] - offsets,
        )
        dense = values.new_zeros(len(nodes), n, n, values.shape[1])
        yield nodes, dense.index_put_(index, values[arc_mask], accumulate=True)


def iter_laplacians(graphs: GraphTensors) -> Iterator[tuple[Tensor, Tensor]]:
    """Yield node indices [graphs, n] and normalised Laplacians [graphs, n, n] for each size n.

    The Laplacians are float64 and symmetric: an arc counts as half an edge.
    """
    ones = torch.ones(graphs.edge_index.shape[1], 1, dtype=torch.float64, device=graphs.x.device)
    for nodes, arcs in iter_dense_groups(graphs, ones, values_per_pair=8):
        adjacency = (arcs[..., 0] + arcs[..., 0].mT) / 2
        degree = adjacency.sum(-1)
        scale = torch.where(degree > 0, degree.rsqrt(), 0)
        yield nodes, scale[:, :, None] * (torch.diag_embed(degree) - adjacency) * scale[:, None]

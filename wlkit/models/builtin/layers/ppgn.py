"""Provably powerful graph networks (PPGN): one state per node pair, as expressive as 2-FWL."""

from collections.abc import Iterator

import torch
from torch import Tensor, nn

from wlkit.models.builtin.layers.dense import iter_dense_groups
from wlkit.models.builtin.stack import Architecture, NormActivation, StackOptions, smooth_activation
from wlkit.models.inputs import GraphTensors


class PpgnBlock(nn.Module):
    """Updates pair states [graphs, n, n, channels] with one matrix product per channel."""

    def __init__(self, channels: int, width: int, options: StackOptions) -> None:
        super().__init__()
        self.factors = nn.Linear(channels, 2 * width)
        self.merge = nn.Linear(channels + width, width)
        self.to_nodes, self.finish = nn.Linear(2 * width, options.hidden), NormActivation(options)

    def forward(self, pairs: Tensor) -> Tensor:
        left, right = smooth_activation(self.factors(pairs)).chunk(2, dim=-1)
        product = torch.einsum("guwc,gwvc->guvc", left, right) / pairs.shape[1] ** 0.5
        return smooth_activation(self.merge(torch.cat([pairs, product], -1)))


class PpgnBody(nn.Module):
    """A sequence of blocks. A node's state is computed from its diagonal entry and row mean."""

    def __init__(self, options: StackOptions) -> None:
        super().__init__()
        self.width = max(options.hidden // 2, 1)
        input_width = options.in_channels + 1 + options.edge_channels + 1
        widths = [input_width] + [self.width] * (options.layers - 1)
        self.blocks = nn.ModuleList(PpgnBlock(channels, self.width, options) for channels in widths)
        self.values_per_pair = 2 * input_width + 16 * self.width

    def _iter_group_states(self, graphs: GraphTensors) -> Iterator[tuple[Tensor, list[Tensor]]]:
        """Yield the node indices and each block's pair states, per group of equal-sized graphs."""
        node_features = nn.functional.pad(graphs.x, (0, 1), value=1)
        arc_features = nn.functional.pad(graphs.edge_attr, (0, 1), value=1)
        for nodes, arcs in iter_dense_groups(
            graphs, arc_features, self.values_per_pair * len(self.blocks)
        ):
            states = [
                torch.cat([arcs, torch.diag_embed(node_features[nodes].mT, dim1=1, dim2=2)], -1)
            ]
            for block in self.blocks:
                states.append(block(states[-1]))
            yield nodes, states[1:]

    def pair_states(self, graphs: GraphTensors) -> list[Tensor]:
        """Return each block's states, with one row per ordered node pair of each graph."""
        rows = {
            first_node: [state[index].flatten(0, 1) for state in states]
            for nodes, states in self._iter_group_states(graphs)
            for index, first_node in enumerate(nodes[:, 0].tolist())
        }
        return [
            torch.cat(block_rows)
            for block_rows in zip(*(rows[k] for k in sorted(rows)), strict=True)
        ]

    def forward(self, graphs: GraphTensors) -> list[Tensor]:
        summaries = [graphs.x.new_zeros(len(graphs.x), 2 * self.width) for _ in self.blocks]
        for nodes, states in self._iter_group_states(graphs):
            for pairs, summary in zip(states, summaries, strict=True):
                summary[nodes] = torch.cat([pairs.diagonal(0, 1, 2).mT, pairs.mean(2)], -1)
        blocks: list[PpgnBlock] = list(self.blocks)  # type: ignore[arg-type]
        return [b.finish(b.to_nodes(s), graphs) for b, s in zip(blocks, summaries, strict=True)]


PPGN = Architecture(
    "X' = σ(W [X, σ(U X) σ(V X)]), a matrix product for each channel",
    "Maron et al. 2019",
    body=PpgnBody,
)

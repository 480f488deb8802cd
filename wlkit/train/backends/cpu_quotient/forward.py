"""The forward pass of a built-in classifier on quotient graphs."""

from typing import Any

import torch
from torch import Tensor

from wlkit.models.builtin.fused import scatter_add_rows
from wlkit.models.builtin.stack import pool_nodes
from wlkit.models.inputs import GraphTensors
from wlkit.runtime.kernels import Array
from wlkit.train.backends.cpu_quotient.batches import QuotientBatcher
from wlkit.train.backends.cpu_quotient.fused_gin import FusedGin
from wlkit.train.backends.eager import ForwardPass
from wlkit.train.batches import Batcher
from wlkit.train.builder import ModelBuilder
from wlkit.wl.rules import NORMALIZED


def build_quotient_forward(builder: ModelBuilder, module: Any, batcher: Batcher) -> ForwardPass:
    """Return a forward pass that equals that of `module`, a `BuiltinClassifier`."""
    reads_degrees = builder.architecture is not None and builder.architecture.rule == NORMALIZED
    build_batch = QuotientBatcher(batcher, builder.config.layers, lookahead=reads_degrees)
    if builder.is_fusable:
        gin = FusedGin(module.body.layers, batcher)
        return ForwardPass(
            lambda graph_indices: module.head(gin(build_batch(graph_indices))),
            [gin.flat_parameters, *module.head.parameters()],
        )

    def run_layers(graph_indices: Array) -> Tensor:
        batch = build_batch(graph_indices)
        x = batcher.gather_rows("x", torch.from_numpy(batch.label_codes))
        graph_index = torch.from_numpy(batch.graph_index)
        pooled = []
        for layer, quotient in zip(module.body.layers, batch.quotients, strict=True):
            node_rows, parent_rows, arcs, node_counts = map(torch.from_numpy, quotient)
            x = scatter_add_rows(x, parent_rows, torch.arange(len(parent_rows)), len(parent_rows))
            inputs = GraphTensors(x, arcs, arcs, graph_index, batch.graph_count)
            x = layer(
                x, inputs._replace(multiplicity=node_counts.to(x.dtype)[:, None], is_quotient=True)
            )
            if module.readout == "sum":
                pooled.append(scatter_add_rows(x, node_rows, graph_index, batch.graph_count))
            else:
                pooled.append(pool_nodes(x[node_rows], inputs, module.readout))
        return module.head(torch.cat(pooled, -1))

    return ForwardPass(run_layers, list(module.parameters()))

"""The eager backend: an ordinary forward pass on a batch. It supports every model and device."""

from collections.abc import Callable
from typing import NamedTuple

from torch import Tensor, nn

from wlkit.runtime.kernels import Array
from wlkit.train.batches import Batcher


class ForwardPass(NamedTuple):
    """What a backend supplies to the training loop."""

    run: Callable[[Array], Tensor]  # maps graph indices to outputs, shape [graphs, outputs]
    parameters: list[nn.Parameter]  # the parameters to optimise


def build_eager_forward(module: nn.Module, batcher: Batcher) -> ForwardPass:
    """Return a forward pass that calls `module` on a batch with one row per node."""
    return ForwardPass(
        lambda graph_indices: module(batcher.build_batch(graph_indices)), list(module.parameters())
    )

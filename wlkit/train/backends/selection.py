"""Selection of the training backend."""

from typing import Literal

from wlkit.train.builder import ModelBuilder


def select_backend(
    builder: ModelBuilder, on_gpu: bool, fold_count: int = 1
) -> Literal["eager", "cpu_quotient", "gpu_stacked"]:
    """Return the fastest backend that can run `fold_count` folds of the model together."""
    if not (builder.architecture and builder.architecture.local_message_passing):
        return "eager"
    if not on_gpu:
        return "cpu_quotient"
    return "gpu_stacked" if fold_count > 1 else "eager"

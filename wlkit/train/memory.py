"""Memory estimates for training jobs, which limit the number of parallel workers."""

from collections.abc import Iterable

from wlkit.graphs import Graph
from wlkit.runtime.kernels import THREAD_COUNT
from wlkit.runtime.memory import get_free_memory, require_memory
from wlkit.train.builder import ModelBuilder
from wlkit.train.fold_results import TrainingContext

_WORKER_BYTES = 600 * 10**6  # an idle worker that has imported torch
_BYTES_PER_WEIGHT = 64  # with gradient, Adam's moments, best-epoch copy and float64 copy


def compute_max_workers(
    learners: Iterable[ModelBuilder | str], context: TrainingContext, on_gpu: bool
) -> int:
    """Return how many workers fit in host memory; raise `TooLargeError` if one job does not.

    GPU memory is checked separately, by the process that starts the job.
    """
    graphs = context.graphs
    data_bytes = (
        80 * (graphs.num_nodes + len(graphs.sources)) + 32 * len(graphs) * context.task.output_count
    )
    max_job_bytes = 0
    for learner in learners:
        if isinstance(learner, str):
            job_bytes = data_bytes + 40 * len(graphs) ** 2
            require_memory(job_bytes, f"a kernel matrix for {len(graphs):,} graphs")
        else:
            job_bytes = data_bytes + (
                0 if on_gpu else estimate_step_bytes(learner, graphs, learner.is_fusable)
            )
            require_memory(
                job_bytes, f"training {learner.name} on {learner.node_features.width:,} features"
            )
        max_job_bytes = max(max_job_bytes, job_bytes)
    return max(1, min(THREAD_COUNT, get_free_memory() // (max_job_bytes + _WORKER_BYTES)))


def estimate_step_bytes(builder: ModelBuilder, graphs: Graph, fused: bool) -> int:
    """Estimate the peak bytes of one model's training step on a batch with the largest graph.

    A `fused` step stores no per-arc messages and no dense inputs.
    """
    config = builder.config
    other_graph_count = min(config.batch_size, len(graphs) - 1)
    node_count, arc_count = (
        int(x.max() + other_graph_count * x.mean()) for x in (graphs.sizes, graphs.arc_counts)
    )
    width = builder.node_features.width
    hidden_channels = config.layers * config.hidden
    weight_count = 2 * width * config.hidden + hidden_channels * (
        2 * config.hidden + builder.task.output_count
    )
    state_bytes = 4 * hidden_channels * (8 * node_count + (0 if fused else 2 * arc_count))
    input_bytes = 0 if fused else 8 * width * (2 * node_count + arc_count)
    return _BYTES_PER_WEIGHT * weight_count + state_bytes + input_bytes

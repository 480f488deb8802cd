"""The training loop and the evaluation of one fold."""

from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor, nn

from wlkit.data.folds import make_epoch_batches
from wlkit.errors import ModelError
from wlkit.graphs import Graph
from wlkit.graphs.ragged import find_chunk_boundaries
from wlkit.models.isolation import isolate_global_state
from wlkit.models.user.object_graph import clone_module
from wlkit.runtime.kernels import Array
from wlkit.train.backends.cpu_quotient.forward import build_quotient_forward
from wlkit.train.backends.eager import ForwardPass, build_eager_forward
from wlkit.train.backends.selection import select_backend
from wlkit.train.batches import Batcher
from wlkit.train.builder import ModelBuilder
from wlkit.train.early_stopping import EarlyStoppingTracker
from wlkit.train.fold_results import FoldResult, FoldSpec, TrainingContext

_MAX_EVALUATION_BATCH = 2**15  # nodes plus arcs, for features up to `_REFERENCE_WIDTH` wide
_REFERENCE_WIDTH = 64


def build_forward_pass(builder: ModelBuilder, module: nn.Module, batcher: Batcher) -> ForwardPass:
    """Return the forward pass of the backend that `select_backend` chooses for a single fold."""
    if select_backend(builder, on_gpu=batcher.device.type != "cpu") == "cpu_quotient":
        return build_quotient_forward(builder, module, batcher)
    return build_eager_forward(module, batcher)


def split_evaluation_batches(
    builder: ModelBuilder, graphs: Graph, graph_indices: Array
) -> list[Array]:
    """Split `graph_indices` into batches of bounded size, smaller for wide node features."""
    costs = (graphs.sizes + graphs.arc_counts)[graph_indices]
    width = max(builder.node_features.width, _REFERENCE_WIDTH)
    budget = _MAX_EVALUATION_BATCH * _REFERENCE_WIDTH // width
    return np.split(graph_indices, find_chunk_boundaries(costs, max(budget, 1)))


def evaluate_batches(
    module: nn.Module, forward: Callable[[Array], Tensor], batches: list[Array]
) -> Tensor:
    """Return the outputs for `batches` in eval mode, shape [graphs, outputs].

    In train mode, batch norm can amplify rounding errors enough to exceed a proved ceiling.
    """
    module.eval()
    with torch.no_grad():
        return torch.cat([forward(graph_indices) for graph_indices in batches])


def compute_final_outputs(
    builder: ModelBuilder, module: nn.Module, graphs: Graph, device: torch.device
) -> Tensor:
    """Return the outputs of a copy of `module` for all `graphs`, shape [graphs, outputs].

    Built-in models run in float64, so that WL-equivalent graphs get the same prediction.
    """
    dtype = torch.float64 if builder.architecture else torch.float32
    module = clone_module(module).to(device, dtype)
    batcher = builder.build_batcher(module, graphs, device, dtype)
    forward = build_forward_pass(builder, module, batcher).run
    batches = split_evaluation_batches(builder, graphs, np.arange(len(graphs)))
    outputs = evaluate_batches(module, forward, batches).cpu()
    if not outputs.isfinite().all():
        raise ModelError(f"{builder.name} returned NaN or infinity for at least one graph")
    return outputs


def predict_graphs(
    builder: ModelBuilder,
    module: nn.Module,
    result: FoldResult,
    graphs: Graph,
    device: torch.device,
) -> Array:
    """Load `result.weights` into `module`, and return predictions of shape [graphs, outputs]."""
    module.load_state_dict(result.weights)
    return builder.task.logits_to_predictions(
        compute_final_outputs(builder, module, graphs, device), result.scaling
    )


def train_fold(
    builder: ModelBuilder, context: TrainingContext, fold_spec: FoldSpec, device: torch.device
) -> FoldResult:
    """Train a new model on one fold; return the best epoch's weights and predictions."""
    config, graphs, task = builder.config, context.graphs, context.task
    tracker = EarlyStoppingTracker(builder.name, context, fold_spec, config.epochs)
    result = tracker.result
    rng = np.random.default_rng(fold_spec.seed)
    targets = torch.as_tensor(task.scale_targets(result.scaling), device=device)
    validation_batches = split_evaluation_batches(builder, graphs, fold_spec.fold.validation)
    with isolate_global_state(fold_spec.seed):
        module = builder.build_module(device)
        forward, parameters = build_forward_pass(
            builder, module, builder.build_batcher(module, graphs, device)
        )
        if not parameters:
            raise ModelError(f"{builder.name} has no parameters to train")
        optimizer = torch.optim.Adam(parameters, fused=True)
        while not tracker.should_stop:
            optimizer.param_groups[0]["lr"] = config.compute_learning_rate(tracker.epoch_count)
            module.train()
            loss_sum = torch.zeros((), device=device)
            for graph_indices in make_epoch_batches(fold_spec.fold.train, config.batch_size, rng):
                optimizer.zero_grad()
                loss = task.compute_losses(forward(graph_indices), targets[graph_indices]).mean()
                loss.backward()
                optimizer.step()
                loss_sum += loss.detach() * len(graph_indices)
            if tracker.record_epoch(
                float(loss_sum) / len(fold_spec.fold.train),
                evaluate_batches(module, forward, validation_batches),
            ):
                result.weights = {
                    name: value.detach().cpu().clone().contiguous()
                    for name, value in module.state_dict().items()
                }
        result.predictions = predict_graphs(builder, module, result, graphs, device)
    return result

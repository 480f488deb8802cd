"""The GPU backend: all folds train as one stacked model.

On small graphs a single fold is limited by kernel launches. Batches are therefore assembled on the
device in fixed shapes, and each step is replayed as a CUDA graph.
"""

from collections.abc import Callable, Sequence
from copy import deepcopy
from math import ceil, log2

import numpy as np
import torch
from torch import Tensor, nn
from torch.func import functional_call, stack_module_state, vmap

from wlkit.data.folds import make_epoch_batches
from wlkit.data.tasks import TargetScaling, Task
from wlkit.models.inputs import GraphTensors
from wlkit.models.isolation import isolate_global_state
from wlkit.runtime.kernels import Array
from wlkit.train.batches import Batcher
from wlkit.train.builder import ModelBuilder
from wlkit.train.early_stopping import EarlyStoppingTracker
from wlkit.train.fold_results import FoldResult, FoldSpec, TrainingContext
from wlkit.train.loop import predict_graphs, split_evaluation_batches

type PaddedShape = tuple[int, int]  # the padded node count and arc count


class PaddedBatcher:
    """Assembles one padded batch per fold on the device, without synchronising with the host.

    Batches are given as `graph_indices` of shape [folds, slots], where -1 marks an empty slot.
    """

    def __init__(self, batcher: Batcher, task: Task, scalings: Sequence[TargetScaling]) -> None:
        self.batcher, self.task = batcher, task
        graphs = batcher.graphs

        def to_device(array: Array) -> Tensor:
            """Copy `array` to the device, with a trailing 0 for index -1."""
            return torch.as_tensor(np.append(array, 0).astype(np.int64), device=batcher.device)

        bounds = graphs.offsets, graphs.indptr[graphs.offsets]
        self.host_sizes = np.stack([np.append(np.diff(b), 0) for b in bounds], axis=1)
        self.sizes, self.starts = (
            [to_device(np.diff(b)) for b in bounds],
            [to_device(b[:-1]) for b in bounds],
        )
        self.label_codes = to_device(batcher.tables["x"][1])
        self.targets = torch.as_tensor(task.targets, device=batcher.device)
        shifts, scales = np.array(scalings).swapaxes(0, 1)[:, :, None]
        self.shifts = torch.as_tensor(shifts, device=batcher.device)  # [folds, 1, targets]
        self.scales = torch.as_tensor(scales, device=batcher.device)
        self.edge_index = torch.stack([to_device(graphs.sources), to_device(graphs.targets)])

    def compute_shape(self, graph_indices: Array) -> PaddedShape:
        """Return the padded node and arc counts, rounded up to powers of √2.

        Few distinct shapes then occur, and a very large graph enlarges only its own step.
        """
        max_counts = self.host_sizes[graph_indices].sum(axis=1).max(axis=0) + 1
        nodes, arcs = (ceil(2 ** (ceil(2 * log2(count)) / 2)) for count in max_counts)
        return nodes, arcs

    def gather_targets(self, graph_indices: Tensor) -> Tensor:
        """Return each fold's scaled targets. An empty slot gets graph 0's; the loss masks it."""
        targets = self.targets[graph_indices.clamp(min=0)]
        if self.task.has_classes:
            return targets.clamp(min=0)
        return ((targets - self.shifts) / self.scales).to(self.batcher.dtype)

    def __call__(
        self, graph_indices: Tensor, shape: PaddedShape
    ) -> tuple[Tensor, Tensor, Tensor, Tensor]:
        """Return x, edge_index, batch and multiplicity, each with a leading fold dimension."""
        (fold_count, slot_count), device = graph_indices.shape, graph_indices.device

        def locate_items(axis: int) -> tuple[Tensor, Tensor, Tensor]:
            """Map the padded positions of nodes (`axis` 0) or arcs (1) to the data set.

            Return each position's slot, its index in the data set (-1 for padding), and each slot's
            offset from positions to indices.
            """
            sizes = self.sizes[axis][graph_indices]
            stops = sizes.cumsum(1)
            position = torch.arange(shape[axis], device=device).repeat(fold_count, 1)
            slot = torch.searchsorted(stops, position, right=True)
            shift = nn.functional.pad(self.starts[axis][graph_indices] - (stops - sizes), (0, 1))
            return slot, torch.where(slot < slot_count, position + shift.gather(1, slot), -1), shift

        (batch, node, shift), (slot, arc, _) = locate_items(0), locate_items(1)
        edge_index = self.edge_index[:, arc] - shift.gather(1, slot)
        # Padding arcs are self-loops, distributed over the padding nodes.
        padding_count = (node < 0).sum(1, keepdim=True)
        padding_loops = shape[0] - 1 - torch.arange(shape[1], device=device) % padding_count
        multiplicity = (node >= 0).to(self.batcher.dtype)[..., None]
        return (
            self.batcher.gather_rows("x", self.label_codes[node]) * multiplicity,
            torch.where(arc >= 0, edge_index, padding_loops).transpose(0, 1),
            batch,
            multiplicity,
        )


class StackedModel:
    """The folds' parameters as rows of one matrix, with an Adam step that can skip a fold."""

    def __init__(self, modules: Sequence[nn.Module], batcher: PaddedBatcher) -> None:
        parameters, self.buffers = stack_module_state(list(modules))
        self.template, self.batcher = deepcopy(modules[0]), batcher
        self.shapes = {name: value.shape for name, value in parameters.items()}
        self.flat_parameters = torch.cat(
            [p.detach().reshape(len(p), -1) for p in parameters.values()], 1
        ).requires_grad_()
        self.moments = self.flat_parameters.new_zeros(2, *self.flat_parameters.shape)
        self.step_counts, self.loss_sums = (
            self.flat_parameters.new_zeros(len(modules), 1),
            self.flat_parameters.new_zeros(len(modules)),
        )
        self.learning_rate = self.flat_parameters.new_zeros(())

    def get_state(self) -> dict[str, Tensor]:
        """Return the parameters and buffers by name, each with a leading fold dimension."""
        chunks = self.flat_parameters.split(
            [shape[1:].numel() for shape in self.shapes.values()], 1
        )
        named_chunks = zip(self.shapes.items(), chunks, strict=True)
        return {name: chunk.reshape(shape) for (name, shape), chunk in named_chunks} | self.buffers

    def compute_outputs(self, graph_indices: Tensor, shape: PaddedShape) -> Tensor:
        """Run each fold on its batch, and return outputs of shape [folds, slots, outputs]."""

        def forward_fold(
            state: dict[str, Tensor], x: Tensor, edge_index: Tensor, batch: Tensor, weight: Tensor
        ) -> Tensor:
            return functional_call(
                self.template,
                state,
                (GraphTensors(x, edge_index, x, batch, graph_indices.shape[1], weight),),
            )

        return vmap(forward_fold, randomness="different")(
            self.get_state(), *self.batcher(graph_indices, shape)
        )

    def compute_losses(self, graph_indices: Tensor, shape: PaddedShape) -> Tensor:
        """Return each fold's mean loss on its batch, shape [folds]."""
        targets = self.batcher.gather_targets(graph_indices)
        graph_losses = self.batcher.task.compute_losses(
            self.compute_outputs(graph_indices, shape), targets
        )
        is_graph = graph_indices >= 0
        return torch.where(is_graph, graph_losses, 0).sum(1) / is_graph.sum(1).clamp(min=1)

    def train_step(self, graph_indices: Tensor, shape: PaddedShape) -> None:
        """Take one Adam step. A fold with an empty batch is left unchanged."""
        losses = self.compute_losses(graph_indices, shape)
        (gradient,) = torch.autograd.grad(losses.sum(), self.flat_parameters)
        with torch.no_grad():
            graph_counts = (graph_indices >= 0).sum(1)
            active = (graph_counts > 0).to(gradient.dtype)[:, None]
            self.loss_sums += losses * graph_counts
            self.step_counts += active
            corrected = []
            for moment, value, decay in zip(
                self.moments, (gradient, gradient.square()), (0.9, 0.999), strict=True
            ):
                moment.lerp_(value, active * (1 - decay))
                corrected.append(moment / (1 - decay ** self.step_counts.clamp(min=1)))
            self.flat_parameters -= (
                self.learning_rate * active * corrected[0] / (corrected[1].sqrt() + 1e-8)
            )


def _capture_train_step(
    stacked: StackedModel, slot_count: int
) -> Callable[[Tensor, PaddedShape], None]:
    """Return a replacement for `stacked.train_step` that replays one CUDA graph per shape."""
    static_indices = torch.full(
        (len(stacked.flat_parameters), slot_count), -1, device=stacked.flat_parameters.device
    )
    cuda_graphs: dict[PaddedShape, torch.cuda.CUDAGraph] = {}
    memory_pool = torch.cuda.graph_pool_handle()
    # By default, torch captures on one shared stream, which belongs to the first device.
    side_stream = torch.cuda.Stream(static_indices.device)

    def replay_step(graph_indices: Tensor, shape: PaddedShape) -> None:
        if shape not in cuda_graphs:
            static_indices.fill_(-1)  # with empty batches, the warm-up changes no state
            side_stream.wait_stream(torch.cuda.current_stream())
            with torch.cuda.stream(side_stream):
                for _ in range(3):
                    stacked.train_step(static_indices, shape)
            torch.cuda.current_stream().wait_stream(side_stream)
            cuda_graphs[shape] = torch.cuda.CUDAGraph()
            with torch.cuda.graph(cuda_graphs[shape], pool=memory_pool, stream=side_stream):
                stacked.train_step(static_indices, shape)
        static_indices.copy_(graph_indices)
        cuda_graphs[shape].replay()

    return replay_step


def stack_batches(batches: Sequence[Sequence[Array]], slot_count: int) -> Array:
    """Stack each fold's batches into graph indices [steps, folds, slots], padded with -1."""
    table = np.full((max(map(len, batches)), len(batches), slot_count), -1)
    for fold, fold_batches in enumerate(batches):
        for step, graph_indices in enumerate(fold_batches):
            table[step, fold, : len(graph_indices)] = graph_indices
    return table


def train_stacked_folds(
    builder: ModelBuilder,
    context: TrainingContext,
    fold_specs: Sequence[FoldSpec],
    device: torch.device,
) -> list[FoldResult]:
    """Train all folds at once, with the initial weights and batches that `train_fold` uses."""
    config, graphs = builder.config, context.graphs
    modules = []
    for fold_spec in fold_specs:
        with isolate_global_state(fold_spec.seed):
            modules.append(builder.build_module(device))
    trackers = [EarlyStoppingTracker(builder.name, context, f, config.epochs) for f in fold_specs]
    results = [tracker.result for tracker in trackers]
    batcher = PaddedBatcher(
        builder.build_batcher(modules[0], graphs, device),
        context.task,
        [result.scaling for result in results],
    )
    stacked = StackedModel(modules, batcher)
    rngs = [np.random.default_rng(f.seed) for f in fold_specs]
    slot_count = config.batch_size + 1  # a last batch of one graph joins the previous batch
    batches = [split_evaluation_batches(builder, graphs, f.fold.validation) for f in fold_specs]
    validation_plan = stack_batches(batches, max(len(b) for fold in batches for b in fold))
    best_state = {name: value.detach().clone() for name, value in stacked.get_state().items()}
    on_gpu = device.type == "cuda"

    with isolate_global_state(fold_specs[0].seed), torch.cuda.device(device if on_gpu else -1):
        step = _capture_train_step(stacked, slot_count) if on_gpu else stacked.train_step
        while active := [i for i, tracker in enumerate(trackers) if not tracker.should_stop]:
            batches = [
                make_epoch_batches(f.fold.train, config.batch_size, rngs[i]) if i in active else []
                for i, f in enumerate(fold_specs)
            ]
            plan = stack_batches(batches, slot_count)
            stacked.template.train()
            stacked.learning_rate.fill_(
                config.compute_learning_rate(trackers[active[0]].epoch_count)
            )
            stacked.loss_sums.zero_()
            for on_host, on_device in zip(plan, torch.as_tensor(plan, device=device), strict=True):
                step(on_device, batcher.compute_shape(on_host))
            outputs = _evaluate_folds(stacked, validation_plan)
            losses = stacked.loss_sums.cpu().numpy() / [len(f.fold.train) for f in fold_specs]
            improved = [i for i in active if trackers[i].record_epoch(float(losses[i]), outputs[i])]
            rows = torch.tensor(improved, dtype=torch.long, device=device)
            for name, value in stacked.get_state().items():
                best_state[name][rows] = value.detach()[rows]
        for i, (result, module) in enumerate(zip(results, modules, strict=True)):
            result.weights = {name: value[i].cpu().clone() for name, value in best_state.items()}
            result.predictions = predict_graphs(builder, module, result, graphs, device)
    return results


def _evaluate_folds(stacked: StackedModel, plan: Array) -> list[Tensor]:
    """Return each fold's outputs, in order, for its graphs in a `plan` from `stack_batches`."""
    stacked.template.eval()
    with torch.no_grad():
        steps = [
            stacked.compute_outputs(
                torch.as_tensor(graph_indices, device=stacked.flat_parameters.device),
                stacked.batcher.compute_shape(graph_indices),
            )
            for graph_indices in plan
        ]
    outputs = torch.cat(steps, 1).cpu()
    return [
        fold_outputs[is_graph]
        for fold_outputs, is_graph in zip(outputs, np.concatenate(plan, 1) >= 0, strict=True)
    ]

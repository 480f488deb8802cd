"""A built-in or user's model with a head that has one output per class or target."""

import re

import torch
from torch import Tensor, nn

from wlkit.data.features import InputSpec
from wlkit.data.tasks import Task
from wlkit.errors import InputError
from wlkit.models.builtin.stack import Architecture, StackOptions, pool_nodes
from wlkit.models.input_schema import InputSchema
from wlkit.models.inputs import GraphTensors, ModelOutput
from wlkit.models.isolation import wrap_model_errors
from wlkit.models.user.convention import CallingConvention
from wlkit.models.user.trial_inputs import TRIAL_GRAPHS, build_trial_inputs
from wlkit.train.config import Config


class BuiltinClassifier(nn.Module):
    """Pools every layer's states, as in Xu et al. 2019, but not the input features."""

    def __init__(
        self, architecture: Architecture, options: StackOptions, output_count: int, config: Config
    ) -> None:
        super().__init__()
        self.body, self.readout = architecture.build_body(options), config.readout
        input_specs = {
            "x": InputSpec("node", (options.in_channels,)),
            "edge_attr": InputSpec("edge", (options.edge_channels,)),
        }
        self.schema = InputSchema(input_specs)
        probe_inputs = build_trial_inputs(
            TRIAL_GRAPHS, input_specs, torch.float32, torch.device("cpu")
        )
        with torch.no_grad():
            state_count = len(self.body.eval()(probe_inputs))
        self.head = nn.Sequential(
            nn.Dropout(config.dropout), nn.Linear(state_count * options.hidden, output_count)
        )
        self.train()

    def forward(self, graphs: GraphTensors) -> Tensor:
        return self.head(
            torch.cat([pool_nodes(x, graphs, self.readout) for x in self.body(graphs)], -1)
        )


class LogitHead(nn.Module):
    """Converts a model's outputs to logits by inverting a final sigmoid or softmax.

    Eval mode records no autograd graph, so `eval_operation` names the final operation there. A
    single output for two classes is padded with a logit of 0 for the first class.
    """

    def __init__(self, eval_operation: str, output_count: int) -> None:
        super().__init__()
        self.eval_operation = eval_operation
        self.output_count = output_count

    def forward(self, out: Tensor) -> Tensor:
        operation = _find_last_operation(out) if self.training else self.eval_operation
        if operation.startswith("Sigmoid"):
            out = out.logit(1e-7)
        elif operation.startswith("Softmax"):
            out = (out + 1e-30).log()
        return nn.functional.pad(out, (1, 0)) if out.shape[1] < self.output_count else out


def _find_last_operation(out: Tensor) -> str:
    """Return autograd's name for the last operation of `out` that is not a reshape, or ""."""
    grad_fn = out.grad_fn
    while grad_fn and re.search("View|[Ss]queeze|Select|Reshape|Cat", grad_fn.name()):
        grad_fn = grad_fn.next_functions[0][0]
    return grad_fn.name() if grad_fn else ""


class UserClassifier(nn.Module):
    """A user's model with pooling and a linear head, unless its outputs already fit the task."""

    def __init__(
        self,
        name: str,
        module: nn.Module,
        convention: CallingConvention,
        probe_inputs: GraphTensors,
        task: Task,
        config: Config,
    ) -> None:
        super().__init__()
        if convention.takes_links:
            raise InputError(f"{name} scores links, and wlkit trains only models of whole graphs")
        self.name, self.body, self.readout = name, module, config.readout
        self.convention, self.schema = convention, convention.schema
        with torch.enable_grad():
            out = self._run_body(
                probe_inputs.select_graph(0) if convention.runs_unbatched else probe_inputs
            ).values
        width = out.shape[1]
        # With two classes, a single output is the logit of the second class.
        width_matches = width == task.output_count or (
            width == 1 and task.has_classes and task.output_count == 2
        )
        self.head: nn.Module
        if not width_matches or convention.per != "graph":
            self.head = nn.Linear(width, task.output_count)
        elif task.is_regression:
            self.head = nn.Identity()
        else:
            self.head = LogitHead(_find_last_operation(out), task.output_count)
        self.train()

    def _run_body(self, graphs: GraphTensors) -> ModelOutput:
        with wrap_model_errors(self.name, "running"):
            return self.convention.compute_output(
                self.body, self.convention.prepare_inputs(self.body, graphs)
            )

    def forward(self, graphs: GraphTensors) -> Tensor:
        batches = [graphs]
        if self.convention.runs_unbatched or self.convention.needs_equal_sizes:
            batches = [graphs.select_graph(index) for index in range(graphs.num_graphs)]
        out = torch.cat([self._run_body(batch).values for batch in batches])
        if self.convention.per == "pair":
            sizes = graphs.batch.bincount(minlength=graphs.num_graphs)
            graphs = graphs._replace(batch=torch.repeat_interleave(sizes**2))
        return self.head(
            out if self.convention.per == "graph" else pool_nodes(out, graphs, self.readout)
        )

"""The calling convention of a user's module: its arguments, their layout and its output."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import nullcontext
from copy import copy
from dataclasses import dataclass, replace
from typing import Any, Literal, Self

import torch
from torch import Tensor, nn
from torch_geometric.data import Batch, Data, HeteroData
from torch_geometric.utils import to_dense_adj, to_dense_batch

from wlkit.data.features import EDGE_INPUT_NAMES, LINK_INPUT, InputSpec
from wlkit.errors import InputError, ModelError, format_count
from wlkit.graphs import Graph
from wlkit.models.input_schema import POSITION_INPUT, InputSchema, build_missing_input_error
from wlkit.models.inputs import GraphTensors, ModelOutput
from wlkit.models.user.adjacency import convert_adjacency
from wlkit.models.user.argument_names import is_higher_order_input
from wlkit.runtime.compat.pyg_batch import build_batch
from wlkit.tracing.interception import map_tensors

# For each argument: its keyword (None if positional), and the name of the input to pass.
ArgumentBindings = tuple[tuple[str | None, str], ...]
# dense: x [graphs, n, channels] and adj [graphs, n, n]. matrix: the same for one graph, unbatched.
# pairs: one tensor [graphs, channels, n, n] with the adjacency first and x on the diagonal.
InputLayout = Literal["sparse", "dense", "matrix", "pairs", "pairs last"]
InputValues = dict[str, Any]


@dataclass(frozen=True)
class CallingConvention:
    """How to call a user's module on a batch of graphs, and which output to judge."""

    arguments: ArgumentBindings
    schema: InputSchema
    layout: InputLayout = "sparse"
    applies_transform: bool = False  # apply the module's `transform` to each graph first
    follow_batch: tuple[str, ...] = ()  # for which of its fields the model may read NAME_batch
    output_index: int = 0  # which of several returned values is the output
    per: Literal["graph", "node", "pair"] = "graph"  # what each row of the output describes
    runs_unbatched: bool = False  # it pools its whole input, so it gets one graph at a time
    accepts_unsorted_edges: bool = True  # it accepts edges that are not sorted by target
    scores_links_jointly: bool = False  # one call scores several links of a graph independently
    uses_autograd: bool = False  # its `forward` differentiates, as for the forces of an energy

    @property
    def input_specs(self) -> Mapping[str, InputSpec]:
        return self.schema.specs

    @property
    def input_names(self) -> set[str]:
        return {name for _, name in self.arguments}

    @property
    def takes_links(self) -> bool:
        return self.schema.takes_links

    @property
    def needs_equal_sizes(self) -> bool:
        """Whether graphs of unequal size would be padded, with no mask to tell the model."""
        return self.layout != "sparse" and "mask" not in self.input_names

    def prepare_inputs(
        self, module: nn.Module, graphs: GraphTensors, shuffle: bool = False
    ) -> InputValues:
        """Build every input that `forward` could take, by name; `shuffle` reorders the edges."""
        values: InputValues = {
            name: tensor for name, (_, tensor) in graphs.fields.items() if name != LINK_INPUT
        }
        values["edge_index"] = graphs.edge_index
        if shuffle and self.accepts_unsorted_edges:
            values |= _shuffle_edges(graphs)
        if self.applies_transform or "data" in self.input_names:
            data = _build_pyg_batch(graphs, values)
            if self.applies_transform:
                data = self._apply_transform(module, data, graphs.batch.device)
            values = data.to_dict() | {"data": data}
        else:
            values |= {
                "batch": graphs.batch,
                "ptr": compute_offsets(graphs.batch, graphs.num_graphs),
            }
        values |= {"num_graphs": graphs.num_graphs, "num_nodes": len(graphs.batch)}
        if self.layout != "sparse":
            values |= self._build_dense_inputs(values)
        return self._add_default_links(values, graphs)

    def _add_default_links(self, values: InputValues, graphs: GraphTensors) -> InputValues:
        """Give a link predictor the one link that is marked in each of `graphs`."""
        if not self.takes_links:
            return values
        links = (graphs.fields[LINK_INPUT][1].T == 1).nonzero()[:, 1].reshape(2, -1)
        return self.set_links(values | {"default_links": links, "graph_index": graphs.batch}, links)

    def set_links(self, values: InputValues, links: Tensor) -> InputValues:
        """Return `values` with the candidate `links`, shape [2, links], as `edge_label_index`."""
        graph_index = values["graph_index"]
        # A transform may append nodes to each graph.
        shifts = values["ptr"] - compute_offsets(graph_index, values["num_graphs"])
        values = values | {LINK_INPUT: links + shifts[graph_index[links[0]]]}
        if "data" in values:
            values["data"] = copy(values["data"])
            values["data"][LINK_INPUT] = values[LINK_INPUT]
        return values

    def score_links(self, module: nn.Module, values: InputValues, links: Tensor) -> Tensor:
        """Return the scores, shape [links, channels], of `links`, shape [2, links].

        Unless `scores_links_jointly`, each call of `module` gets one link in each graph.
        """

        def call_on_links(candidates: Tensor) -> Tensor:
            copies = map_input_values(values, torch.clone)  # the module may write to its inputs
            out = self.call_module(module, self.set_links(copies, candidates))[self.output_index]
            return out.reshape(candidates.shape[1], -1)

        if self.scores_links_jointly:
            return call_on_links(links)
        graph_index = values["graph_index"][links[0]]
        order = graph_index.argsort(stable=True)
        ranks = (
            order.argsort() - compute_offsets(graph_index[order], values["num_graphs"])[graph_index]
        )
        scores = []
        for rank in range(int(ranks.max()) + 1):
            candidates = values["default_links"].clone()
            candidates[:, graph_index[ranks == rank]] = links[:, ranks == rank]
            scores.append(call_on_links(candidates))
        return torch.cat(scores)[ranks * values["num_graphs"] + graph_index]

    def _apply_transform(self, module: Any, data: Batch, device: torch.device) -> Batch:
        """Apply `module.transform` to each graph on the CPU, as a PyG data set would."""
        items = [module.transform(item) for item in data.cpu().clone().to_data_list()]
        follow_batch = [*getattr(module, "follow_batch", ()), *self.follow_batch]
        return Batch.from_data_list([item.cpu() for item in items], follow_batch).to(device)

    def _build_dense_inputs(self, values: InputValues) -> InputValues:
        """Build the padded `x`, `adj`, `mask` and `pairs` inputs of a dense layout."""
        graph_count = values["num_graphs"]
        if "adj" in values or not self.input_names & {"adj", "pairs"}:  # the transform made it
            if self.layout == "matrix":
                return {}
            stacked = (self.input_names | {"x", "adj", "mask"}) & values.keys()
            return {name: values[name].unflatten(0, (graph_count, -1)) for name in stacked}
        x, mask = to_dense_batch(values["x"], values["batch"], batch_size=graph_count)
        edge_index = values["edge_index"]
        weights = values.get(
            "edge_weight", torch.ones(edge_index.shape[1], device=edge_index.device)
        )
        adj = to_dense_adj(edge_index, values["batch"], weights, x.shape[1], graph_count)
        adj = convert_adjacency(adj, mask, self.schema.adjacency)
        if self.layout == "matrix":
            return {"x": x[0], "adj": adj[0], "mask": mask}
        dense = {"x": x, "adj": adj, "mask": mask}
        if self.layout in ("pairs", "pairs last"):
            pairs = torch.cat([adj[:, None], torch.diag_embed(x.mT)], 1)
            dense["pairs"] = pairs if self.layout == "pairs" else pairs.movedim(1, -1).contiguous()
        return dense

    def call_module(self, module: nn.Module, values: InputValues) -> list[Tensor]:
        """Call `module`, and list the real-valued tensors that it returns."""
        bindings = [(keyword, name) for keyword, name in self.arguments if name in values]
        missing = [
            name
            for _, name in self.arguments
            if name not in (*values, *self.input_specs, *EDGE_INPUT_NAMES)
        ]
        for name in filter(is_higher_order_input, missing):
            raise build_higher_order_error(name)
        for name in missing:
            raise build_missing_input_error(name, name == POSITION_INPUT)
        is_inference = not torch.is_grad_enabled()
        with torch.enable_grad() if self.uses_autograd else nullcontext():
            out = module(
                *(values[name] for keyword, name in bindings if not keyword),
                **{keyword: values[name] for keyword, name in bindings if keyword},
            )
        tensors = [tensor for tensor in _iter_tensors(out) if not tensor.is_complex()]
        if self.uses_autograd and is_inference:
            tensors = [tensor.detach() for tensor in tensors]
        if not tensors:
            raise ModelError(f"the model must return a real tensor; got {type(out).__name__}")
        return tensors

    def select_output(self, outputs: Sequence[Tensor], values: InputValues, graphs: Graph) -> Self:
        """Choose the output to judge from its shape, preferring one with a row per graph.

        A link predictor had one link in each of the trial `graphs`.
        """
        levels = [self._infer_level(out, graphs) for out in outputs]
        if self.takes_links and self.layout != "matrix":
            accepted = ["graph"]
        else:
            accepted = ["graph", "one"] if self.takes_links else ["graph", "node", "pair", "one"]
        for level in filter(levels.__contains__, accepted):
            per: Any = "graph" if level == "one" else level
            runs_unbatched = level == "one" or self.layout == "matrix"
            return replace(
                self, output_index=levels.index(level), per=per, runs_unbatched=runs_unbatched
            )
        expected = (
            f"each graph or each node; for {len(graphs)} graphs of {graphs.num_nodes} nodes in all"
        )
        if self.takes_links:
            expected = f"each candidate link; for {format_count(len(graphs), 'link')}"
        shape = tuple(outputs[0].shape)
        raise ModelError(f"the model must return a row for {expected} it returned shape {shape}")

    def _infer_level(self, out: Tensor, graphs: Graph) -> str | None:
        """Return what a row of `out` describes, or "one" if one row describes the whole input."""
        shape, graph_count, n = tuple(out.shape), len(graphs), int(graphs.sizes.max())
        knows_batch = self.input_names & {"data", "batch", "ptr", "adj", "pairs", LINK_INPUT}
        is_dense = self.layout != "sparse" and shape[:1] == (graph_count,)
        if is_dense and (n, n) in (shape[1:3], shape[2:4]):
            return "pair"
        if (is_dense and shape[1:2] == (n,) and out.ndim > 2) or (
            shape[:1] == (graphs.num_nodes,) and (out.ndim > 1 or knows_batch)
        ):
            return "node"
        if shape[:1] == (graph_count,) and (knows_batch or is_dense):
            return "graph"
        return "one" if out.numel() and (out.ndim < 2 or len(out) == 1) else None

    def compute_output(self, module: nn.Module, values: InputValues) -> ModelOutput:
        """Call `module`, and return the judged output, without padding."""
        out = self.call_module(module, values)[self.output_index]
        if self.per == "graph":
            return ModelOutput(
                "graph", out.reshape(1 if self.runs_unbatched else values["num_graphs"], -1)
            )
        return self.unpad_states(out, self.per, values)

    def unpad_states(
        self, out: Tensor, per: Literal["node", "pair"], values: InputValues
    ) -> ModelOutput:
        """Return node or pair states as [rows, channels], without the rows of padding."""
        node_count = values["num_nodes"]
        if (per == "node" and len(out) == node_count and out.ndim < 3) or "mask" not in values:
            return ModelOutput("node", out.reshape(node_count, -1))
        mask = values["mask"]
        if per == "pair":
            out = out.movedim(1, -1) if self.layout == "pairs" and out.ndim == 4 else out
            mask = mask[:, :, None] & mask[:, None, :]
        return ModelOutput(per, out[mask].reshape(int(mask.sum()), -1))


def build_higher_order_error(name: str) -> InputError:
    """Build the error for a model that takes the input `name` of a hypergraph or a complex."""
    return InputError(
        f"the model takes {name!r}, and models on hypergraphs or complexes are not supported. "
        f"If it lifts a graph to one, let the module's `transform` attribute set data.{name}"
    )


def map_input_values(values: InputValues, convert: Callable[[Tensor], Tensor]) -> InputValues:
    """Apply `convert` to each input tensor. `Data` is copied, since a model may modify it."""

    def convert_value(value: Any) -> Any:
        if isinstance(value, dict):
            return {key: convert_value(item) for key, item in value.items()}
        is_data = isinstance(value, Data | HeteroData)
        return copy(value).apply(convert) if is_data else map_tensors(value, convert)

    return {name: convert_value(value) for name, value in values.items()}


def _iter_tensors(out: Any) -> Iterator[Tensor]:
    if isinstance(out, Data):
        out = out.x
    if isinstance(out, HeteroData):
        out = out.x_dict
    if isinstance(out, Tensor):
        yield out
    elif isinstance(out, Mapping | tuple | list):
        for item in out.values() if isinstance(out, Mapping) else out:
            yield from _iter_tensors(item)


def compute_offsets(graph_index: Tensor, graph_count: int) -> Tensor:
    return torch.searchsorted(graph_index, torch.arange(graph_count + 1, device=graph_index.device))


def shuffle_within_graphs(graph_index: Tensor, seed: int) -> Tensor:
    """Return a permutation that keeps the sorted `graph_index`, using no global generator."""
    order = torch.randperm(len(graph_index), generator=torch.Generator().manual_seed(seed))
    return order[graph_index.cpu()[order].argsort(stable=True)].to(graph_index.device)


def _shuffle_edges(graphs: GraphTensors) -> InputValues:
    """Reorder each graph's edges at random."""
    sources, targets = graphs.edge_index
    order = shuffle_within_graphs(graphs.batch[targets], int(sources[:64].sum()))
    edge_fields = {
        name: tensor[order] for name, (per, tensor) in graphs.fields.items() if per == "edge"
    }
    return edge_fields | {"edge_index": graphs.edge_index[:, order]}


def _build_pyg_batch(graphs: GraphTensors, values: InputValues) -> Batch:
    """Build the PyG `Batch` of `graphs`, with `values` as its attributes."""
    graph_count = graphs.num_graphs
    bounds = {
        "graph": torch.arange(graph_count + 1),
        "node": compute_offsets(graphs.batch, graph_count).cpu(),
        "edge": compute_offsets(graphs.batch[graphs.edge_index[1]], graph_count).cpu(),
    }
    offsets = {name: bounds[per] for name, (per, _) in graphs.fields.items() if name in values}
    offsets["edge_index"] = bounds["edge"]
    return build_batch(values, offsets, graphs.batch, bounds["node"].to(graphs.batch.device))

"""A model under test, and its evaluation on batches of items."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, nullcontext
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from wlkit.errors import InputError, WLKitError, format_count, format_option
from wlkit.graphs import Graph, Items
from wlkit.graphs.domain import Domain
from wlkit.graphs.ragged import offsets_to_index, sizes_to_offsets
from wlkit.models.adapters.base import HIDDEN_CHANNELS, LoadedModel, ModelAdapter
from wlkit.models.inputs import ModelOutput
from wlkit.models.isolation import build_model_error, isolate_global_state
from wlkit.models.settings import ModelSettings
from wlkit.models.spec import ModelSpec
from wlkit.models.user.convention import InputValues, map_input_values
from wlkit.runtime.devices import get_free_device_memory, resolve_device
from wlkit.runtime.kernels import Array
from wlkit.runtime.memory import require_memory
from wlkit.runtime.user_code.errors import is_out_of_memory
from wlkit.tracing.interception import OpInterceptor, disable_fusion
from wlkit.wl.encodings.registry import add_encodings

if TYPE_CHECKING:
    from wlkit.verification.finite_field import FiniteFieldMode

_MAX_CHUNK_SIZE = 2**14  # nodes and arcs, so that a layer's tensors fit in the CPU cache
_MAX_CHUNK_NODE_PAIRS = 2**18  # attention and dense layers cost the square of a graph's size
_MIN_PADDED_SIZE = 32


class GroupedOutput(NamedTuple):
    """The rows of one output of a model, grouped by item."""

    rows: Tensor  # [rows, channels], in the order of their items
    sizes: Array  # [items]: the number of rows of each
    readout: str | None  # how an item's rows are pooled; None if it has one row


@dataclass(frozen=True, eq=False)
class ModelUnderTest:
    """A module with its adapter. `replace` gives a view that runs the same module differently."""

    name: str
    module: nn.Module  # a private copy, in float64
    adapter: ModelAdapter
    settings: ModelSettings
    samples_weights: bool  # the architecture is judged, not the given weights
    runs_unbatched: bool
    domain: Domain  # as the user declared it
    # Return the contexts to enter around each call of the module, and of its transform.
    make_interceptor: Callable[[Graph], AbstractContextManager[Any]] = nullcontext
    make_transform_interceptor: Callable[[Graph], AbstractContextManager[Any]] = nullcontext

    @property
    def device(self) -> torch.device:
        return resolve_device(self.settings.device)

    @property
    def precision(self) -> torch.dtype:
        """The lowest floating-point type that the module's results have been rounded to."""
        mode = self.adapter.promotion_mode
        return torch.float32 if mode and mode.is_low_precision else torch.float64

    def encode_items(self, items: Items) -> Items:
        """Attach the model's inputs to `items`, which must be links for a link predictor."""
        if self.adapter.schema.takes_links and items.level != "link":
            raise InputError(
                f"{self.name} scores links, not {items.level}s; select links with "
                f"{format_option('roots')} or {format_option('level', 'link')}"
            )
        return Items(self.adapter.encode_graphs(items.graphs), items.nodes)

    def iter_chunks(self, items: Items) -> Iterator[Array]:
        """Yield the item indices of each batch, smallest graphs first. Empty graphs are omitted."""
        graphs = items.graphs
        sizes = graphs.sizes
        costs = sizes + graphs.arc_counts
        max_cost = int(costs.max(initial=0))
        job = f"running {self.name} on {max_cost:,} nodes and arcs"
        require_memory(32 * HIDDEN_CHANNELS * max_cost, job, get_free_device_memory(self.device))
        graph_indices = np.unique(items.owners)
        graph_indices = graph_indices[sizes[graph_indices] > 0]
        graph_indices = graph_indices[np.argsort(sizes[graph_indices], kind="stable")]
        chunk_fractions = np.maximum(costs / _MAX_CHUNK_SIZE, sizes**2 / _MAX_CHUNK_NODE_PAIRS)[
            graph_indices
        ]
        starts_chunk = np.diff(np.cumsum(chunk_fractions).astype(np.int64), prepend=0) > 0
        # A model may pad its graphs, so a batch has sizes within a factor of 2, if they are large.
        size_classes = np.log2(np.maximum(sizes, _MIN_PADDED_SIZE)).astype(np.int64)
        size_classes = sizes if self.adapter.needs_equal_sizes else size_classes
        starts_chunk |= self.runs_unbatched | (np.diff(size_classes[graph_indices], prepend=0) > 0)
        chunk_index = np.full(len(graphs), -1)
        chunk_index[graph_indices] = np.cumsum(starts_chunk)
        order = np.argsort(chunk_index[items.owners], kind="stable")
        order = order[chunk_index[items.owners][order] >= 0]
        bounds = np.flatnonzero(np.diff(chunk_index[items.owners][order])) + 1
        return filter(len, np.split(order, bounds))

    def prepare_inputs(
        self, graphs: Graph, device: torch.device, shuffle: bool = False
    ) -> InputValues:
        with ExitStack() as contexts:
            if self.adapter.has_transform:
                contexts.enter_context(self.adapter.promotion_mode or nullcontext())
                contexts.enter_context(self.make_transform_interceptor(graphs))
            return self.adapter.prepare_inputs(self.module, graphs, device, shuffle)

    def compute_grouped_outputs(
        self,
        items: Items,
        seed: int = 0,
        shuffle: bool = False,
        field_mode: "FiniteFieldMode | None" = None,
    ) -> list[GroupedOutput]:
        """Run one batch of encoded `items`, in float64 or in the finite field of `field_mode`.

        `seed` offsets the model's random generators, and `shuffle` reorders the edges.
        """
        try:
            outputs = self._run_module(items, seed, shuffle, field_mode)
        except WLKitError:
            raise
        except (Exception, SystemExit) as error:
            if field_mode or is_out_of_memory(error):
                raise
            raise self._wrap_minimized_error(items.graphs, error) from error
        return [_group_output(output, items, self.settings.readout) for output in outputs]

    def _run_module(
        self, items: Items, seed: int, shuffle: bool, field_mode: "FiniteFieldMode | None"
    ) -> list[ModelOutput]:
        device = torch.device("cpu") if field_mode else self.device
        nodes = None if items.nodes is None else torch.tensor(items.nodes, device=device).long()
        with isolate_global_state(self.settings.seed + seed, torch.float64), torch.no_grad():
            snapshot = self.adapter.state_snapshot
            was_restored = snapshot and snapshot.restore_if_stale(field_mode)
            values = self.prepare_inputs(items.graphs, device, shuffle)
            if field_mode:
                values = map_input_values(
                    values, lambda t: field_mode.wrap_constant(t, self.adapter.has_transform)
                )
            with (
                disable_fusion(),
                field_mode.guard_raw_access() if field_mode else nullcontext(),
                field_mode or self.adapter.promotion_mode or nullcontext(),
            ):
                if was_restored:  # a model may fuse its weights as it leaves training
                    self.module.train()
                    self.module.eval()
                with self.make_interceptor(items.graphs) as interceptor:
                    outputs = self.adapter.compute_outputs(self.module, values, nodes)
                if isinstance(interceptor, OpInterceptor):
                    interceptor.observe_outputs([output.values for output in outputs])
        convert_output = (
            field_mode.unwrap_output
            if field_mode
            else lambda tensor: tensor.to("cpu", torch.float64)
        )
        return [output._replace(values=convert_output(output.values)) for output in outputs]

    def _wrap_minimized_error(self, graphs: Graph, error: BaseException) -> WLKitError:
        """Build the `ModelError` for the smallest bisection of `graphs` that still fails."""
        graphs = graphs[np.argsort(graphs.sizes, kind="stable")]
        while len(graphs) > 1:
            for half in (graphs[: len(graphs) // 2], graphs[len(graphs) // 2 :]):
                try:
                    self._run_module(Items(half), 0, False, None)
                except Exception as half_error:
                    if type(half_error) is type(error):
                        graphs = half
                        error = half_error
                        break
            else:
                return build_model_error(
                    self.name, f"running on {len(graphs)} graphs at once", error
                )
        return build_model_error(self.name, f"running on {describe_graph(graphs)}", error)


def build_model_under_test(
    spec: ModelSpec,
    graphs: Graph,
    settings: ModelSettings,
    load: Callable[[ModelSpec, Graph, ModelSettings], LoadedModel],
) -> ModelUnderTest:
    """Build the model of `spec` for the labels of `graphs`, with the loader of its kind."""

    def append_encoding(graphs: Graph) -> Graph:
        return add_encodings(graphs, spec.encoding) if spec.encoding else graphs

    module, base, settings = load(spec, append_encoding(graphs), settings)
    adapter = replace(
        base,
        encode_graphs=lambda graphs: base.encode_graphs(append_encoding(graphs)),
        encoding=spec.encoding,
    )
    return ModelUnderTest(
        spec.name,
        module,
        adapter,
        settings,
        settings.weights == "fresh",
        base.needs_single_graphs,
        spec.domain,
    )


def describe_graph(graph: Graph) -> str:
    """Describe one graph in a phrase, with its edges if it has at most 30."""
    arcs = graph.arcs
    directed = not np.array_equal(np.unique(arcs, axis=0), np.unique(arcs[:, ::-1], axis=0))
    arcs = arcs[directed | (graph.sources <= graph.targets)]
    if len(arcs) > 30:
        return f"a graph of {graph.num_nodes:,} nodes and {len(arcs):,} edges"
    edges = " ".join(f"{u}{'>' if directed else '-'}{v}" for u, v in sorted(arcs.tolist()))
    nodes = format_count(graph.num_nodes, "node")
    kind = "directed graph" if directed else "graph"
    return f"the {kind} of {nodes} with {f'edges {edges}' if edges else 'no edge'}"


def _group_output(output: ModelOutput, items: Items, readout: str) -> GroupedOutput:
    """Select the rows of `output` that belong to each item.

    The two ends of an undirected link form an unordered pair, so they are pooled by a sum.
    """
    graphs, nodes, rows = items.graphs, items.nodes, output.values
    ones = np.ones(len(items), np.int64)
    if output.per in ("graph", "item"):
        return GroupedOutput(rows, ones, None)
    if output.per == "link":
        return GroupedOutput(rows, 2 * ones, "sum")
    if nodes is None:
        return GroupedOutput(
            rows, graphs.sizes if output.per == "node" else graphs.sizes**2, readout
        )
    if output.per == "pair":
        graph_index = offsets_to_index(graphs.offsets)[nodes[:, :1]]
        endpoints = (nodes - graphs.offsets[graph_index])[:, [0, -1]]
        nodes = (
            sizes_to_offsets(graphs.sizes**2)[graph_index]
            + endpoints * graphs.sizes[graph_index]
            + endpoints[:, ::-1]
        )
    item_rows = rows[torch.tensor(nodes).long()]
    if graphs.directed or items.level == "node":
        return GroupedOutput(item_rows.flatten(1), ones, None)
    return GroupedOutput(item_rows.flatten(0, 1), 2 * ones, "sum")

"""The interface between wlkit's graphs and one module."""

from collections.abc import Callable, Hashable, Mapping
from dataclasses import dataclass
from typing import ClassVar, NamedTuple

import torch
from torch import Tensor, nn

from wlkit.data.features import InputSpec
from wlkit.graphs import Graph
from wlkit.models.input_schema import InputSchema
from wlkit.models.inputs import ModelOutput
from wlkit.models.settings import ModelSettings
from wlkit.models.user.convention import InputValues
from wlkit.models.user.module_state import ModuleStateSnapshot
from wlkit.tracing.float64_promotion import Float64PromotionMode
from wlkit.wl.rules import Rule

HIDDEN_CHANNELS = 32


@dataclass(frozen=True)
class ExpressivityBound:
    """The refinement that bounds a built-in model; stable 1-WL if `rule` is None."""

    rule: Rule | None = None
    rounds_per_layer: int = 1
    is_tight: bool = False  # some weights separate all that the rule does


@dataclass(frozen=True, eq=False, kw_only=True)
class ModelAdapter:
    """Encodes graphs as a module's inputs, calls the module, and describes its outputs."""

    is_builtin: ClassVar[bool] = False  # its code is wlkit's, and its depth is `settings.layers`

    input_specs: Mapping[str, InputSpec]
    encode_graphs: Callable[[Graph], Graph]  # attaches the inputs to graphs, as their fields
    encoding: str | None = None  # the structural encoding that is appended to the node labels
    vocabulary: tuple[Hashable, ...] | None = None  # the node labels of a saved model
    bound: ExpressivityBound | None = None
    has_transform: bool = False  # `prepare_inputs` runs the user's code
    needs_readout: bool = True  # the module returns states, which wlkit pools
    needs_equal_sizes: bool = False  # the graphs of a batch must have one node count
    needs_single_graphs: bool = False
    ignores_batch: bool = False  # the module receives `batch`, and returns one row for it all
    cached_layer: str | None = None  # a layer whose `cached=True` wlkit has turned off
    random_attributes: tuple[str, ...] = ()  # values, not weights, that differ between builds
    unregistered_parameters: tuple[str, ...] = ()
    promotion_mode: Float64PromotionMode | None = None
    state_snapshot: ModuleStateSnapshot | None = None

    @property
    def schema(self) -> InputSchema:
        return InputSchema(self.input_specs)

    def prepare_inputs(
        self, module: nn.Module, graphs: Graph, device: torch.device, shuffle: bool
    ) -> InputValues:
        """Convert encoded `graphs` to tensors on `device`; `shuffle` reorders the edges."""
        raise NotImplementedError

    def compute_outputs(
        self, module: nn.Module, values: InputValues, nodes: Tensor | None
    ) -> list[ModelOutput]:
        """Call `module`. `nodes`, shape [items, 1 or 2], selects nodes or links, not graphs."""
        raise NotImplementedError


class LoadedModel(NamedTuple):
    """An eval-mode module in float64, its adapter, and settings whose `weights` is not None."""

    module: nn.Module
    adapter: ModelAdapter
    settings: ModelSettings

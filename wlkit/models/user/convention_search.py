"""Find the calling convention of a user's module, from an example or by trial calls."""

import re
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from typing import Any

import torch
from torch import nn

from wlkit.data.features import FeatureTable, InputSpec
from wlkit.data.typed_features import build_mask_specs
from wlkit.errors import WLKitError
from wlkit.graphs import Graph
from wlkit.models.input_schema import POSITION_INPUT, InputSchema, build_missing_input_error
from wlkit.models.inputs import GraphTensors
from wlkit.models.isolation import build_model_error, isolate_global_state
from wlkit.models.user.argument_names import is_higher_order_input
from wlkit.models.user.candidates import (
    InputCandidates,
    infer_input_width,
    list_candidates,
    takes_links,
)
from wlkit.models.user.convention import CallingConvention, InputValues, build_higher_order_error
from wlkit.models.user.metadata import find_module_types, merge_types, resolve_link_type
from wlkit.models.user.object_graph import clone_module
from wlkit.models.user.signatures import (
    collect_referenced_names,
    get_transform,
    iter_call_signatures,
    takes_dictionaries,
)
from wlkit.models.user.trial_inputs import (
    LARGE_TRIAL_GRAPHS,
    TRIAL_GRAPHS,
    build_trial_inputs,
    build_typed_trial_graphs,
    iter_empty_type_graphs,
)
from wlkit.models.user.typed_convention import TypedConvention
from wlkit.tracing.float64_promotion import Float64PromotionMode
from wlkit.tracing.interception import CallbackInterceptor, Operation, disable_fusion

_MAX_TRIALS = 400  # for each signature


@dataclass
class ConventionSearch:
    """Tries conventions until one works, or reports the one that ran the most operations."""

    name: str
    build_module: Callable[[int], nn.Module]  # from the width of x
    node_features: FeatureTable
    edge_features: FeatureTable
    declared: InputSchema
    dtype: torch.dtype
    device: torch.device
    graphs: Graph = TRIAL_GRAPHS
    trial_count: int = 0
    best_failure: tuple[int, WLKitError | None] = field(default=(-1, None))

    def find_convention(self) -> tuple[nn.Module, CallingConvention]:
        """Return a module and a convention under which it runs, or raise `ModelError`."""
        for transform in (True, False):
            try:
                for module, initial in self._iter_initial_conventions(transform):
                    candidates = list_candidates(
                        module,
                        initial,
                        self.node_features,
                        self.edge_features,
                        bool(self.declared.types),
                    )
                    if convention := self._search_input_specs(module, initial, candidates):
                        convention = self._find_capabilities(module, convention)
                        self._try_convention(module, convention, in_place=True)
                        _materialize_unused_layers(module)
                        return module, convention
                break  # without its transform it would be another model
            except _TransformCalled:
                self.best_failure = (-1, None)
        assert self.best_failure[1] is not None
        raise self.best_failure[1]

    def _iter_initial_conventions(
        self, allows_transform: bool
    ) -> Iterator[tuple[nn.Module, CallingConvention]]:
        """Yield each signature to try, with a module of the width that it needs."""
        untyped = replace(self.declared, types=None)
        width = infer_input_width(self.declared, self.node_features)
        module = self.build_module(width)
        transform = allows_transform and get_transform(module) is not None
        signatures = list(iter_call_signatures(module, self.declared.specs.keys()))
        own_types = find_module_types(module)
        is_typed = takes_dictionaries(module) or (
            self.declared.types and self.declared.is_from_example
        )
        for arguments, layout in signatures:
            may_be_typed = own_types or (self.declared.types and arguments[0][1] == "data")
            if layout == "sparse" and (is_typed or may_be_typed):
                types = merge_types(own_types, self.declared.types)
                typed = TypedConvention(arguments, untyped, layout, transform)
                types = resolve_link_type(types) if takes_links(module, typed) else types
                yield module, replace(typed, schema=replace(untyped, types=types))
        if is_typed:
            return
        if width != (width := infer_input_width(untyped, self.node_features)):
            module = self.build_module(width)
        follow_batch = tuple(
            n[:-6] for n in collect_referenced_names(module) if n.endswith("_batch")
        )
        for arguments, layout in signatures:
            is_pairwise = layout in ("pairs", "pairs last")  # the adjacency is one more channel
            yield (
                self.build_module(width + 1) if is_pairwise else module,
                CallingConvention(
                    arguments,
                    untyped,
                    layout,
                    transform,
                    follow_batch,
                    uses_autograd="grad" in collect_referenced_names(module),
                ),
            )

    def _select_graphs(self, convention: CallingConvention) -> Graph:
        if types := convention.schema.types:
            return build_typed_trial_graphs(types, int(self.graphs.sizes[0]))
        if convention.layout == "matrix":
            return self.graphs[:1]
        return self.graphs[1:] if convention.needs_equal_sizes else self.graphs

    def build_inputs(
        self, convention: CallingConvention, graphs: Graph | None = None
    ) -> GraphTensors:
        """Build the batch of `graphs`, by default the trial graphs, for `convention`."""
        return build_trial_inputs(
            graphs or self._select_graphs(convention),
            convention.input_specs,
            self.dtype,
            self.device,
        )

    def _search_input_specs(
        self, module: nn.Module, initial: CallingConvention, candidates: InputCandidates
    ) -> CallingConvention | None:
        """Change one input spec at a time, keeping each change that lets more operations run."""

        def try_choice(
            choice: Mapping[str, InputSpec | None],
        ) -> tuple[int, CallingConvention | None]:
            input_specs = {name: input_spec for name, input_spec in choice.items() if input_spec}
            schema = replace(initial.schema, specs=input_specs)
            return self._try_convention(module, replace(initial, schema=schema))

        self.trial_count = 0
        choice = {name: input_specs[0] for name, input_specs in candidates.items()}
        max_op_count, convention = try_choice(choice)
        previous_op_count = None
        # Repeat while there is progress, since the module may read its inputs in any order.
        while not convention and previous_op_count != max_op_count:
            previous_op_count = max_op_count
            for name, input_spec in ((n, spec) for n in candidates for spec in candidates[n]):
                if convention or self.trial_count > _MAX_TRIALS:
                    break
                if input_spec != choice[name]:
                    op_count, convention = try_choice(choice | {name: input_spec})
                    if convention or op_count > max_op_count:
                        max_op_count, choice[name] = op_count, input_spec
        if not convention:
            return None
        for name in (name for name, input_spec in choice.items() if input_spec is None):
            for input_spec in filter(None, candidates[name]):
                optional = replace(input_spec, required=False)
                if extended := try_choice(dict(convention.input_specs) | {name: optional})[1]:
                    convention = extended
                    break
        return convention

    def _find_capabilities(
        self, module: nn.Module, convention: CallingConvention
    ) -> CallingConvention:
        """Test whether the module accepts unsorted edges, empty types and several links at once."""
        shuffled = self._try_convention(module, convention, shuffle=True)[1]
        convention = replace(convention, accepts_unsorted_edges=shuffled is not None)
        if convention.takes_links:
            return replace(
                convention, scores_links_jointly=self._scores_links_jointly(module, convention)
            )
        if not isinstance(convention, TypedConvention):
            return convention
        module = _copy_if_lazy(module)
        try:
            for graphs in iter_empty_type_graphs(self._select_graphs(convention)):
                with self._prepare_trial(module, convention, graphs) as values:
                    convention.compute_output(module, values)
        except Exception:
            return replace(convention, accepts_empty_types=False)
        specs = {**convention.input_specs, **build_mask_specs(convention.types, True)}
        return replace(convention, schema=replace(convention.schema, specs=specs))

    def _scores_links_jointly(self, module: nn.Module, convention: CallingConvention) -> bool:
        """Return whether a link's score is the same alone as among other candidates."""
        module = _copy_if_lazy(module)
        with suppress(Exception), self._prepare_trial(module, convention) as values:
            links = torch.tensor([[0, 0, 1, 2], [2, 1, 2, 0]], device=self.device)
            joint = replace(convention, scores_links_jointly=True).score_links(
                module, values, links
            )
            alone = convention.score_links(module, values, links)
            tolerance = 100 * torch.finfo(self.dtype).eps * float(alone.abs().max())
            return joint.shape == alone.shape and torch.allclose(joint, alone, 0, tolerance)
        return False

    @contextmanager
    def _prepare_trial(
        self,
        module: nn.Module,
        convention: CallingConvention,
        graphs: Graph | None = None,
        shuffle: bool = False,
    ) -> Iterator[InputValues]:
        """Enter the modes in which a trial runs, and yield the module's inputs."""
        inputs = self.build_inputs(convention, graphs)
        with (
            isolate_global_state(0, self.dtype),
            torch.no_grad(),
            disable_fusion(),
            Float64PromotionMode(self.dtype),
        ):
            yield convention.prepare_inputs(module, inputs, shuffle)

    def _try_convention(
        self,
        module: nn.Module,
        convention: CallingConvention,
        shuffle: bool = False,
        in_place: bool = False,
    ) -> tuple[int, CallingConvention | None]:
        """Call the module; return the number of operations run, and the convention if it worked."""
        self.trial_count += 1
        op_count = 0

        def count_op(operation: Operation) -> Any:
            nonlocal op_count
            out = operation.run()
            op_count += 1
            return out

        module = module if in_place else _copy_if_lazy(module)
        graphs = self._select_graphs(convention)
        prepared = False
        try:
            with self._prepare_trial(module, convention, graphs, shuffle) as values:
                prepared = True
                with (
                    _forbid_transform_call(module, convention.applies_transform),
                    CallbackInterceptor(count_op),
                ):
                    outputs = convention.call_module(module, values)
                return op_count, convention.select_output(outputs, values, graphs)
        except _TransformCalled:
            raise
        except Exception as error:
            if not prepared and convention.applies_transform and self.graphs is TRIAL_GRAPHS:
                self.graphs = LARGE_TRIAL_GRAPHS
                if (retry_result := self._try_convention(module, convention, shuffle))[0] >= 0:
                    return retry_result
                self.graphs = TRIAL_GRAPHS
            op_count = op_count if prepared else -1
            if op_count > self.best_failure[0] or self.best_failure[1] is None:
                self.best_failure = op_count, self._explain_failure(module, convention, error)
            return op_count, None

    def _explain_failure(
        self, module: nn.Module, convention: CallingConvention, error: Exception
    ) -> WLKitError:
        """Name the field that a failed trial's `Batch` lacked, or else wrap the model's `error`."""
        if isinstance(error, WLKitError):
            return error
        if "data" in convention.input_names or convention.applies_transform:
            if match := re.search(
                r"(?:Storage|Batch|Data)' object has no attribute '(\w+)'", str(error)
            ):
                name = match[1]
                if is_higher_order_input(name):
                    return build_higher_order_error(name)
                return build_missing_input_error(name)
            # PyG returns None for an absent `data.pos`.
            lacks_positions = POSITION_INPUT in collect_referenced_names(module) - set(
                self.declared.specs
            )
            if lacks_positions and ("NoneType" in str(error) or isinstance(error, AssertionError)):
                return build_missing_input_error(POSITION_INPUT, is_position=True)
        return build_model_error(self.name, f"running on {_describe_trial(convention)}", error)


class _TransformCalled(BaseException):
    """Raised when `forward` calls its transform. A model's `except Exception` does not catch it."""


@contextmanager
def _forbid_transform_call(module: Any, applied: bool) -> Iterator[None]:
    """Raise `_TransformCalled` if `forward` calls a transform that was already `applied`."""

    def raise_transform_called(*_: object) -> None:
        raise _TransformCalled

    transform = get_transform(module)
    attributes = vars(module) if applied else {}
    attributes["transform"] = raise_transform_called
    try:
        yield
    finally:
        attributes["transform"] = transform


def _copy_if_lazy(module: nn.Module) -> nn.Module:
    """Copy a module with lazy layers, which would keep the first width that they see."""
    return clone_module(module) if any(map(nn.parameter.is_lazy, module.parameters())) else module


def _materialize_unused_layers(module: nn.Module) -> None:
    """Give empty weights to the lazy layers that no call reaches, such as an unused relation's."""
    for tensor in filter(nn.parameter.is_lazy, (*module.parameters(), *module.buffers())):
        tensor.materialize((0,))


def _describe_trial(convention: CallingConvention) -> str:
    descriptions = [
        f"{name} as {'integers' if input_spec.cardinalities else 'floats'} "
        f"[{', '.join(map(str, (f'{input_spec.per}s', *input_spec.shape)))}]"
        for name, input_spec in convention.input_specs.items()
        if input_spec.role not in ("type", "candidate link")
    ]
    renamed = [f"{name} as {key}" for key, name in convention.arguments if key and key != name]
    return f"three paths with chords, given {', '.join(descriptions + renamed) or 'no features'}"

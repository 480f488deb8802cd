"""The weights, constants and mutable state, such as caches, of a user's module."""

import operator
from collections.abc import Iterator
from copy import copy
from types import FunctionType
from typing import Any

from torch import Tensor, nn

from wlkit.models.user.object_graph import (
    CONTAINERS,
    are_tensors_equal,
    collect_reachable,
    get_referents,
    is_strided_tensor,
)
from wlkit.runtime.compat.torch_internals import get_state_attributes, get_write_count

_RUNNING_STATISTICS = ("running_mean", "running_var")


def iter_weights(module: nn.Module) -> Iterator[tuple[str, Tensor]]:
    """Yield the name and tensor of each parameter, frozen or not, and each running statistic."""
    yield from module.named_parameters()
    for name, buffer in module.named_buffers():
        if buffer.requires_grad or name.endswith(_RUNNING_STATISTICS):
            yield name, buffer


def collect_constants(module: nn.Module) -> list[Tensor]:
    """List the floating-point tensors of `module` that are no weights, registered or not."""
    weight_ids = {id(weight) for _, weight in iter_weights(module)}
    reachable = [
        value
        for submodule in module.modules()
        for value in _collect_state(get_state_attributes(submodule))
    ]
    float_tensors = {id(value): value for value in reachable if _is_float_tensor(value)}
    return [
        value
        for key, value in float_tensors.items()
        if not (key in weight_ids or value.requires_grad)
    ]


class ModuleStateSnapshot:
    """Restores all state of a module but its weights. A cache is valid only for one set of them."""

    def __init__(self, module: nn.Module, may_have_cache: bool) -> None:
        """Record the state. A module that was called before wlkit got it `may_have_cache`."""
        self.module = module
        self._snapshots = {
            submodule: _SubmoduleSnapshot(submodule, may_have_cache)
            for submodule in module.modules()
        }
        self._weights: list[Tensor] = []
        self._weights_version: object = None
        self.restores_every_call = False

    def finish_initialization(self) -> "ModuleStateSnapshot":
        """Record anew each submodule that created or set its weights in the first calls."""
        for submodule in self.module.modules():
            if (
                submodule not in self._snapshots
                or not self._snapshots[submodule].has_same_weights()
            ):
                self._snapshots[submodule] = _SubmoduleSnapshot(submodule, may_have_cache=True)
        self._weights = [weight for _, weight in iter_weights(self.module)]
        return self

    def restore(self) -> None:
        self._weights_version = None
        weight_ids = set(map(id, self._weights))
        for snapshot in self._snapshots.values():
            snapshot.restore(weight_ids)

    def restore_if_stale(self, field_mode: object = None) -> bool:
        """Restore the state if the weights or `field_mode` have changed, and return whether so."""
        version = field_mode or [get_write_count(weight) for weight in self._weights]
        if is_stale := self.restores_every_call or version != self._weights_version:
            self.restore()
            self._weights_version = version
        return is_stale


class _SubmoduleSnapshot:
    """The state of one module, without its children."""

    def __init__(self, submodule: nn.Module, may_have_cache: bool) -> None:
        self.submodule = submodule
        self.attributes = get_state_attributes(submodule)
        reachable = _collect_state(self.attributes)[1:]
        self.containers = [
            (entry, copy(entry)) for entry in reachable if isinstance(entry, CONTAINERS)
        ]
        self.tensors = [
            (entry, entry.detach().clone()) for entry in reachable if is_strided_tensor(entry)
        ]
        self.children = list(submodule.modules())
        self.weights = self._copy_direct_weights()
        buffer_ids = set(map(id, submodule.buffers()))
        for entry in filter(_is_float_tensor, reachable) if may_have_cache else ():
            if id(entry) not in buffer_ids:  # it may have come from the weights, and no proof
                entry.requires_grad_()  # rests on the value of what has a gradient

    def _copy_direct_weights(self) -> list[Tensor]:
        parameters = self.submodule.parameters(recurse=False)
        return [weight.detach().clone() for weight in parameters if is_strided_tensor(weight)]

    def has_same_weights(self) -> bool:
        current = self._copy_direct_weights()
        has_same_structure = self.children == list(self.submodule.modules()) and len(
            current
        ) == len(self.weights)
        return has_same_structure and all(map(are_tensors_equal, current, self.weights))

    def restore(self, weight_ids: set[int]) -> None:
        for name in get_state_attributes(self.submodule).keys() - self.attributes.keys():
            del vars(self.submodule)[name]
        vars(self.submodule).update(self.attributes)
        for container, content in self.containers:
            current, saved = get_referents(container), get_referents(content)
            if len(current) != len(saved) or not all(map(operator.is_, current, saved)):
                container.clear()
                fill = container.update if isinstance(container, dict | set) else container.extend
                fill(content)
        for tensor, value in self.tensors:
            if id(tensor) not in weight_ids and not are_tensors_equal(tensor, value):
                tensor.data = value.clone()


def _collect_state(attributes: dict[str, Any]) -> list[Any]:
    return collect_reachable(attributes, leaf_types=(nn.Module, FunctionType))


def _is_float_tensor(value: Any) -> bool:
    return is_strided_tensor(value) and bool(value.is_floating_point())

"""Traverse and copy all the objects that a module refers to."""

import sys
from argparse import Namespace
from collections import ChainMap, deque
from collections.abc import Iterator
from contextlib import suppress
from copy import deepcopy
from functools import partial
from types import CellType, FunctionType, MethodType, SimpleNamespace
from typing import Any
from weakref import ref

import torch
from torch import Tensor, nn

from wlkit.runtime.compat.deep_copy import deepcopy_with_functions

CONTAINERS = dict, list, set, deque
_LIBRARIES = sys.stdlib_module_names | {"torch", "torch_geometric", "numpy", "scipy"}


def get_referents(value: Any) -> list[Any]:
    """List the objects that a container, module, function or user-defined object refers to."""
    if isinstance(value, dict):
        return [*value, *value.values()]
    if isinstance(value, (*CONTAINERS, tuple)):
        return list(value)
    if isinstance(value, FunctionType):
        return [value.__closure__, value.__defaults__, value.__kwdefaults__]
    if isinstance(value, CellType):
        with suppress(ValueError):  # it is empty
            return [value.cell_contents]
    if isinstance(value, MethodType):
        return [value.__self__]
    if isinstance(value, partial):
        return [value.func, value.args, value.keywords]
    if is_user_class(type(value)) or isinstance(value, nn.Module | Namespace | SimpleNamespace):
        return [] if isinstance(value, type) else [getattr(value, "__dict__", None)]
    return []


def collect_reachable(root: Any, leaf_types: tuple[type, ...] = ()) -> list[Any]:
    """List `root` and every object reachable from it, without entering `leaf_types`."""
    reachable, seen = [root], {id(root)}
    for value in reachable:
        for item in () if isinstance(value, leaf_types) else get_referents(value):
            if id(item) not in seen:
                seen.add(id(item))
                reachable.append(item)
    return reachable


def is_strided_tensor(value: Any) -> bool:
    """Return whether `value` is a tensor that is neither sparse nor lazy."""
    is_tensor = isinstance(value, Tensor) and not nn.parameter.is_lazy(value)
    return is_tensor and value.layout == torch.strided


def are_tensors_equal(a: Tensor, b: Tensor) -> bool:
    return a.shape == b.shape and bool(torch.isclose(a, b.to(a), 0, 0, equal_nan=True).all())


def clone_module[Module: nn.Module](module: Module) -> Module:
    """Deep-copy `module`, so that its closures and weak references refer to the copy."""
    reachable = collect_reachable(module)
    closures = _find_self_referencing_closures(module, reachable)
    memo = {
        id(value): placeholder
        for value in reachable
        if (placeholder := _build_placeholder(value, module)) is not None
    }
    memo |= {id(value): value for value in _iter_uncopyable(reachable)}
    memo |= {id(value): CellType() for value in closures if isinstance(value, CellType)}
    for original in closures:
        if isinstance(original, FunctionType):
            cells = tuple(memo.get(id(cell), cell) for cell in original.__closure__ or ())
            memo[id(original)] = FunctionType(
                original.__code__, original.__globals__, original.__name__, None, cells
            )
    module_copy = deepcopy_with_functions(module, memo)
    for original in (*closures, *filter(_is_config, reachable)):
        _copy_contents(memo[id(original)], original, memo)
    for holder in collect_reachable(module_copy, (FunctionType,)):
        for key, value in holder.items() if isinstance(holder, dict) else ():
            if type(value) is ref and id(value()) in memo:
                holder[key] = ref(memo[id(value())])
    return module_copy


def _find_self_referencing_closures(module: nn.Module, reachable: list[Any]) -> list[Any]:
    """List the functions and cells that refer back to the module; `deepcopy` would share them."""
    contents = collect_reachable(module, (FunctionType,))
    content_ids = {id(value) for value in contents if isinstance(value, (Tensor, *CONTAINERS))}
    closures = (value for value in reachable if isinstance(value, FunctionType | CellType))
    return [
        value for value in closures if not content_ids.isdisjoint(map(id, collect_reachable(value)))
    ]


def _is_config(value: Any) -> bool:
    """Return whether `value` is a user's dict subclass. `deepcopy` breaks most attribute dicts."""
    bases = type(value).__mro__[:-2]
    return isinstance(value, dict) and bool(bases) and all(map(is_user_class, bases))


def is_user_class(cls: type) -> bool:
    return cls.__module__.partition(".")[0] not in _LIBRARIES


def _build_placeholder(value: Any, module: nn.Module) -> Any:
    """Return the replacement for a value that `deepcopy` cannot copy, or None."""
    cls = type(value)
    if isinstance(value, nn.UninitializedBuffer):
        return cls(device=value.device, dtype=value.dtype)
    if isinstance(value, Tensor):
        if value.is_leaf:
            return None
        # The result stays a leaf if no optimiser of the module would ever change it.
        leaf = value.detach().clone().requires_grad_()
        with torch.enable_grad():
            return leaf.clone() if _is_computed_from(value, module) else leaf
    return dict.__new__(cls) if _is_config(value) else None


def _is_computed_from(tensor: Tensor, module: nn.Module) -> bool:
    """Return whether the autograd graph of `tensor` contains a parameter of `module`."""
    nodes: list[Any] = [tensor.grad_fn]
    seen = set(nodes)
    for node in nodes:
        parents = {parent for parent, _ in node.next_functions if parent} - seen
        seen |= parents
        nodes += parents
    leaf_ids = {id(getattr(node, "variable", None)) for node in nodes}
    return any(id(parameter) in leaf_ids for parameter in module.parameters())


def _iter_uncopyable(reachable: list[Any]) -> Iterator[Any]:
    """Yield the objects that a copy can only share, such as open files and locks."""
    copyable_types = *CONTAINERS, tuple, Tensor, nn.Module, CellType, MethodType, partial
    copyable = {id(value): value for value in reachable if isinstance(value, copyable_types)}
    for value in reachable:
        if id(value) not in copyable and not any(
            isinstance(x, Tensor) for x in collect_reachable(value)
        ):
            try:
                deepcopy(value, ChainMap({}, copyable))  # type: ignore[arg-type]
            except Exception:
                yield value


def _copy_contents(clone: Any, original: Any, memo: dict[int, Any]) -> None:
    """Fill the empty cell, function or dict `clone` with copies of the contents of `original`."""
    if isinstance(original, CellType):
        clone.cell_contents = deepcopy_with_functions(original.cell_contents, memo)
    elif isinstance(original, FunctionType):
        for name in ("__defaults__", "__kwdefaults__", "__dict__"):
            setattr(clone, name, deepcopy_with_functions(getattr(original, name), memo))
    else:
        dict.update(clone, deepcopy_with_functions(list(dict.items(original)), memo))
        with suppress(AttributeError):  # it has slots
            attributes = object.__getattribute__(original, "__dict__")
            object.__setattr__(clone, "__dict__", deepcopy_with_functions(attributes, memo))

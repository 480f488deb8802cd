"""The named values that a user's module holds, and how its code reads and assigns them."""

import dis
import inspect
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import lru_cache
from types import CodeType, FunctionType
from typing import Any

import numpy as np
from torch import Tensor, nn

from wlkit.models.user.module_state import iter_weights
from wlkit.models.user.object_graph import (
    CONTAINERS,
    are_tensors_equal,
    collect_reachable,
    get_referents,
    is_strided_tensor,
    is_user_class,
)
from wlkit.runtime.compat.torch_internals import list_module_members

_SCALARS = (bool, int, float, str, np.generic)
_ENTRY_POINTS = ("forward", "__call__", "__init__", "train", "eval", "reset_parameters")

type AttributeValues = dict[str, Any]  # by dotted path, such as "convs.0.eps"


def iter_named_objects(module: nn.Module) -> Iterator[tuple[str, Any]]:
    """Yield the dotted path and the value of everything that `module` refers to, nearest first."""
    pending: list[tuple[str, Any]] = [("", module)]
    seen = {id(module)}
    for path, holder in pending:
        for name, value in _list_members(holder):
            if isinstance(value, _SCALARS) or id(value) not in seen:
                seen.add(id(value))
                pending.append((f"{path}.{name}".lstrip("."), value))
                yield pending[-1]


def _list_members(holder: Any) -> Iterable[tuple[Any, Any]]:
    if isinstance(holder, nn.Module):
        return list_module_members(holder)
    if isinstance(holder, dict):
        return list(holder.items())
    if isinstance(holder, FunctionType):
        cells = zip(holder.__code__.co_freevars, holder.__closure__ or (), strict=True)
        return [(name, value) for name, cell in cells for value in get_referents(cell)]
    referents = get_referents(holder)
    has_attributes = referents and referents[0] is getattr(holder, "__dict__", ())
    return list(vars(holder).items()) if has_attributes else enumerate(referents)


def find_unregistered_parameters(module: nn.Module) -> tuple[str, ...]:
    """Name the trainable tensors that `module.parameters()` omits, as in a plain list."""
    registered = set(map(id, (*module.parameters(), *module.buffers())))
    return tuple(
        path
        for path, value in iter_named_objects(module)
        if isinstance(value, Tensor) and value.requires_grad and value.is_leaf
        if id(value) not in registered
    )


def copy_attribute_values(module: nn.Module) -> AttributeValues:
    """Copy each scalar, array and container length that the user's code of `module` reads.

    Class attributes and global variables count too.
    """
    functions = _collect_functions(module)
    read_names = {name for f in functions for name in _list_names(f.__code__, "LOAD")}
    named = [*iter_named_objects(module)]
    named += [item for cls in _collect_classes(module) for item in vars(cls).items()]
    named += [
        (n, f.__globals__[n]) for f in functions for n in f.__code__.co_names if n in f.__globals__
    ]
    values: AttributeValues = {}
    for path, value in named:
        if path in values or _get_attribute_name(path) not in read_names:
            continue
        if is_strided_tensor(value):
            values[path] = value.detach().cpu().clone()
        elif isinstance(value, np.ndarray):
            values[path] = value.tobytes()
        elif isinstance(value, (*_SCALARS, *CONTAINERS)):
            values[path] = repr(value) if isinstance(value, _SCALARS) else len(value)
    return values


def find_changed_attributes(before: AttributeValues, after: AttributeValues) -> list[str]:
    """Return the paths whose values differ, or that only `after` has."""

    def is_equal(a: Any, b: Any) -> bool:
        both_tensors = isinstance(a, Tensor) and isinstance(b, Tensor)
        return are_tensors_equal(a, b) if both_tensors else type(a) is type(b) and a == b

    return [path for path, value in after.items() if not is_equal(before.get(path), value)]


def find_settable_attributes(module: nn.Module) -> list[str]:
    """Name the values that `forward` reads and that a method such as `set_epoch` assigns."""
    methods: dict[str, list[CodeType]] = defaultdict(list)
    for function in _collect_functions(module):
        methods[function.__name__].append(function.__code__)

    def find_callees(*names: str) -> list[str]:
        callees = list(names)
        for name in callees:
            loaded = {n for code in methods.get(name, ()) for n in _list_names(code, "LOAD")}
            callees += loaded.difference(callees)
        return callees

    read_names = find_callees("forward", "message", "aggregate", "update", "edge_update")
    outside_methods = methods.keys() - find_callees(*_ENTRY_POINTS, *read_names)
    assigned: set[str] = set()  # by `self.name = ...` or `self.config["name"] = ...`
    overwritten: set[str] = set()  # by an in-place tensor method, an index or `.data`
    for code in (code for method in outside_methods for code in methods[method]):
        loaded, stored = _list_names(code, "LOAD"), _list_names(code, "STORE_ATTR")
        stores_item = any(i.opname == "STORE_SUBSCR" for i in dis.get_instructions(code))
        assigned.update(stored, _list_names(code, "LOAD_CONST") if stores_item else ())
        if stores_item or "data" in stored or any(re.fullmatch("[a-z].*_", n) for n in loaded):
            overwritten.update(loaded)
    weight_ids = {id(weight) for _, weight in iter_weights(module)}

    def is_settable(name: str, value: Any) -> bool:
        if isinstance(value, Tensor):
            return name in assigned | overwritten and id(value) not in weight_ids
        return name in assigned and isinstance(value, _SCALARS)

    paths = [
        path
        for path, value in iter_named_objects(module)
        if (name := _get_attribute_name(path)) in read_names and is_settable(name, value)
    ]
    # Another object can have an attribute of the same name, so the paths used in full come first.
    return sorted(paths, key=lambda path: not set(path.split(".")) <= assigned | overwritten)


def _get_attribute_name(path: str) -> str:
    """Return the last component of `path` that is no index."""
    return next((name for name in reversed(path.split(".")) if name.isidentifier()), "")


def _collect_classes(module: nn.Module) -> list[type]:
    classes = (cls for value in collect_reachable(module) for cls in type(value).__mro__)
    return list(filter(is_user_class, dict.fromkeys(classes)))


def _collect_functions(module: nn.Module) -> list[FunctionType]:
    """List the methods of the user's classes in `module`, and the functions that it holds."""
    members = [value for cls in _collect_classes(module) for value in vars(cls).values()]
    members = [value.fget if isinstance(value, property) else value for value in members]
    functions = filter(inspect.isfunction, (*members, *collect_reachable(module)))
    return [f for f in map(inspect.unwrap, functions) if isinstance(f, FunctionType)]


@lru_cache(maxsize=4096)
def _list_names(code: CodeType, opcode_prefix: str) -> list[str]:
    """List the names and strings that the matching instructions of `code` and its closures use."""
    names = [
        instruction.argval
        for instruction in dis.get_instructions(code)
        if instruction.opname.startswith(opcode_prefix) and isinstance(instruction.argval, str)
    ]
    nested = (constant for constant in code.co_consts if isinstance(constant, CodeType))
    return names + [name for inner in nested for name in _list_names(inner, opcode_prefix)]

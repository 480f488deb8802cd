"""Infer the arguments of a user's module from its signature and code."""

import inspect
from collections.abc import Iterator, Set
from types import CodeType
from typing import Any, NamedTuple

from torch import nn

from wlkit.data.features import EDGE_INPUT_NAMES, LINK_INPUT
from wlkit.models.user.argument_names import is_known_input, resolve_alias
from wlkit.models.user.convention import ArgumentBindings, InputLayout
from wlkit.runtime.user_code.errors import is_library_module

_ALWAYS_PASSED = ("edge_index", "batch", "adj", "mask", LINK_INPUT, *EDGE_INPUT_NAMES)


class CallSignature(NamedTuple):
    """One way to call `forward`."""

    arguments: ArgumentBindings
    layout: InputLayout


def iter_call_signatures(module: nn.Module, fields: Set[str]) -> Iterator[CallSignature]:
    """Yield candidate ways to call `forward`, the likeliest first; the graphs have `fields`."""
    parameters = list(inspect.signature(module.forward).parameters.values())
    if not parameters or parameters[0].kind is inspect.Parameter.VAR_POSITIONAL:
        return _iter_wrapper_signatures(module, fields)
    first, *others = (p for p in parameters if p.kind not in (p.VAR_POSITIONAL, p.VAR_KEYWORD))
    optional = {*_ALWAYS_PASSED, *fields}

    def is_passed(parameter: inspect.Parameter) -> bool:
        name = parameter.name
        # An optional `a` or `b` is more likely a hyperparameter than an abbreviation.
        alias = name if len(name) < 3 and name.islower() else resolve_alias(name)
        return parameter.default is parameter.empty or bool({name, alias} & optional)

    keywords = [parameter.name for parameter in others if is_passed(parameter)]
    if not keywords and resolve_alias(first.name) != "pos":
        return _iter_single_argument_signatures(module)
    return _iter_named_signatures(_bind_arguments(first.name, keywords, fields))


def _iter_wrapper_signatures(module: nn.Module, fields: Set[str]) -> Iterator[CallSignature]:
    """For `forward(*args)`, yield the signatures of the first submodule, and then PyG's usual."""
    for wrapped in list(module.children())[:1]:
        yield from iter_call_signatures(wrapped, fields)
    for names in (("x", "edge_index", "batch"), ("x", "edge_index"), ("data",)):
        yield CallSignature(tuple((None, name) for name in names), "sparse")


def _iter_single_argument_signatures(module: nn.Module) -> Iterator[CallSignature]:
    """Yield the signatures whose one argument is a `Batch`, the features or a tensor of pairs."""
    candidates: list[tuple[str, InputLayout]] = [("data", "sparse"), ("x", "sparse")]
    candidates += [("pairs", "pairs"), ("pairs", "pairs last")]
    if any(isinstance(submodule, nn.Conv2d) for submodule in module.modules()):
        candidates.insert(1, candidates.pop(2))
    return (CallSignature(((None, name),), layout) for name, layout in candidates)


def _iter_named_signatures(arguments: ArgumentBindings) -> Iterator[CallSignature]:
    """Yield the layouts that `arguments` allow."""
    names = {name for _, name in arguments}
    if "adj" in names:
        yield CallSignature(arguments, "dense")
        yield CallSignature(arguments, "matrix")
    # PyG's layers take an edge list wherever they take a sparse adjacency matrix.
    yield CallSignature(
        tuple((key, "edge_index" if name == "adj" else name) for key, name in arguments), "sparse"
    )
    if not names & {"adj", "edge_index", "batch", "data"}:  # a transform may add dense matrices
        yield CallSignature(arguments, "matrix")
        yield CallSignature(arguments, "dense")


def _bind_arguments(first: str, keywords: list[str], fields: Set[str]) -> ArgumentBindings:
    """Bind each parameter to the input of its name. A `first` with an unknown name is `x`."""
    parameter_names = (first, *keywords)
    aliases = list(map(resolve_alias, parameter_names))
    names = [
        name if name in fields or aliases.count(alias) > 1 else alias
        for name, alias in zip(parameter_names, aliases, strict=True)
    ]
    if names[0] in ("batch", "data"):
        names[0] = "x" if {"edge_index", "adj"} & set(names) else "data"
    elif not (is_known_input(first) or first in fields or "x" in names):
        names[0] = "x"
    return tuple(zip([None, *keywords], names, strict=True))


def takes_dictionaries(module: nn.Module) -> bool:
    """Return whether `forward` takes `edge_index_dict`, or reads it from its `HeteroData`."""
    parameter_names = inspect.signature(module.forward).parameters
    return "edge_index_dict" in {*parameter_names, *collect_referenced_names(module)}


def collect_referenced_names(module: nn.Module, method: str | None = None) -> set[str]:
    """Collect the attribute names and strings in the user's methods and in the transform.

    With a `method`, only the methods of that name count.
    """
    transform = get_transform(module)
    components = [*module.modules(), transform, *getattr(transform, "transforms", ())]
    functions = [] if method else [transform]
    for cls in {base for component in components for base in type(component).__mro__}:
        if cls is type(module) or not is_library_module(cls.__module__):
            functions += [
                value
                for name, value in vars(cls).items()
                if name != "__init__" and method in (None, name)
            ]
    code_objects = [inspect.unwrap(f).__code__ for f in functions if inspect.isfunction(f)]
    names: set[str] = set()
    for code in code_objects:
        code_objects += [constant for constant in code.co_consts if isinstance(constant, CodeType)]
        names.update(code.co_names, (c for c in code.co_consts if isinstance(c, str)))
    return names


def get_transform(module: nn.Module) -> Any:
    """Return the module's `transform` attribute, or None if that is a submodule or a method."""
    attribute = inspect.getattr_static(module, "transform", None)
    is_method = inspect.isfunction(attribute) and "transform" not in vars(module)
    return module.transform if callable(attribute) and not is_method else None

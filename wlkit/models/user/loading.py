"""Build instances of a user's model from its factory or module, and from a checkpoint."""

import inspect
import json
import re
from collections.abc import Callable, Iterable
from functools import partial
from itertools import product
from pathlib import Path
from typing import Any, NamedTuple

import torch
from safetensors import safe_open
from safetensors.torch import load_file
from torch import Tensor, nn

from wlkit.errors import InputError, ModelError
from wlkit.io.files import prefix_errors, wrap_parser_errors
from wlkit.models.isolation import isolate_global_state, wrap_model_errors
from wlkit.models.spec import ModelSpec
from wlkit.models.user.attributes import (
    copy_attribute_values,
    find_changed_attributes,
    find_unregistered_parameters,
    iter_named_objects,
)
from wlkit.models.user.module_state import ModuleStateSnapshot, collect_constants
from wlkit.models.user.object_graph import are_tensors_equal, clone_module, is_strided_tensor
from wlkit.runtime.compat.pyg_batch import clear_layer_cache
from wlkit.runtime.compat.torch_internals import unwrap_compiled
from wlkit.runtime.user_code.importing import import_object
from wlkit.tracing.float64_promotion import is_float32_rounded

REBUILD_COUNT = 4  # builds under other seeds; a few, since a random choice can repeat
FACTORY_PARAMETER_NAMES = {
    "hidden": "hidden_channels",
    "layers": "num_layers",
    "dropout": "dropout",
}
_CONFIG_NAME_PATTERN = (
    r"(?i).*(config|cfg|args|opts?|options|params|settings|conf|dataset|metadata)"
)
_ALIASES = {
    "hidden_channels": "dim|n?hid(den)?(_dim|_size)?|emb_dim",
    "num_layers": "(n_|num_)?layers?",
    "out_channels": "n(um)?_?(class(es)?|tasks?)|out(put)?_dim",
}


class ModuleTraits(NamedTuple):
    """What `prepare_module` finds in a user's module before its first call."""

    unregistered_parameters: tuple[str, ...]
    random_attributes: tuple[str, ...]  # values, not weights, that differ between builds
    cached_layer: str | None
    state_snapshot: ModuleStateSnapshot


def prepare_module(
    module: nn.Module, rebuilt: Iterable[nn.Module], may_have_cache: bool
) -> ModuleTraits:
    """Ready a float64 `module` for verification. `rebuilt` come from its factory's other seeds."""
    unregistered_parameters = find_unregistered_parameters(module)
    random_attributes = _unfreeze_random_values(module, rebuilt)
    _restore_float32_buffers(module)
    cached_layer = disable_caching(module)
    snapshot = ModuleStateSnapshot(module, may_have_cache)
    return ModuleTraits(unregistered_parameters, random_attributes, cached_layer, snapshot)


def resolve_model_source(spec: ModelSpec) -> Any:
    """Return the module or factory that `spec` names, with `spec.arguments` bound."""
    source = spec.source
    if spec.kind == "import":
        with isolate_global_state(0):
            source = import_object(source, f"your model {source}", ModelError)
    return partial(source, **spec.arguments) if spec.arguments else source


def get_factory_hyperparameters(config: dict[str, Any], class_count: int) -> dict[str, Any]:
    """Return the training settings under the parameter names of PyG's stock models."""
    return {name: config[setting] for setting, name in FACTORY_PARAMETER_NAMES.items()} | {
        "out_channels": class_count
    }


def find_required_parameters(model: Any) -> dict[str, str]:
    """Map each required parameter of a factory to PyG's name for it.

    A first parameter named `dim` is the input width, not the hidden one.
    """
    parameters = {} if isinstance(model, nn.Module) else inspect.signature(model).parameters
    names = [
        name
        for name, p in parameters.items()
        if p.default is p.empty and p.kind not in (p.VAR_POSITIONAL, p.VAR_KEYWORD)
    ]
    canonical_names = {name: name for name in names}
    for name, (canonical_name, pattern) in product(names, _ALIASES.items()):
        if re.fullmatch(pattern, name) and not name == names[0] == "dim":
            canonical_names[name] = canonical_name
    return canonical_names


def make_module_factory(
    name: str, model: Any, copies: bool = True, /, **hyperparameters: float
) -> Callable[[int], nn.Module]:
    """Return a function that builds a new module for an input width.

    A factory receives those `hyperparameters` that it requires. Unless `copies` is False, the
    result is copied, so that nothing which the user holds is ever changed.
    """
    if not callable(model):
        raise InputError(f"a model is a name, a module or a factory; got {type(model).__name__}")

    def build_module(in_channels: int) -> nn.Module:
        with wrap_model_errors(name, "being built"):
            module = model
            if not isinstance(model, nn.Module):
                module = model(**_bind_factory_arguments(name, model, in_channels, hyperparameters))
            module = unwrap_compiled(module)
            if not isinstance(module, nn.Module):
                raise ModelError(f"{name} returned {type(module).__name__}, not a torch.nn.Module")
            if isinstance(module, torch.jit.ScriptModule):
                raise InputError(f"wlkit cannot look inside TorchScript; give {name} unscripted")
            return clone_module(module) if copies else module

    return build_module


def _bind_factory_arguments(
    name: str, factory: Any, in_channels: int, hyperparameters: dict[str, float]
) -> dict[str, float]:
    """Return a value for each required parameter of `factory`, or raise `InputError`."""
    required = find_required_parameters(factory)
    arguments = {
        key: hyperparameters[pyg_name]
        for key, pyg_name in required.items()
        if pyg_name in hyperparameters
    }
    width_parameter = next((key for key in required if key not in arguments), None)
    bound_names = getattr(factory, "keywords", ())  # by the user, through `partial`
    if "in_channels" in inspect.signature(factory).parameters.keys() - bound_names:
        width_parameter = "in_channels"
    if width_parameter and not re.fullmatch(_CONFIG_NAME_PATTERN, width_parameter):
        arguments[width_parameter] = in_channels
    if unknown := [key for key in required if key not in arguments]:
        keywords = ", ".join(f"{key}=..." for key in unknown)
        raise InputError(
            f"wlkit cannot fill in {', '.join(unknown)} of {name}. Give numbers or text after the "
            f"name, as in FILE.py:FACTORY({keywords}), or wrap it in a function of your own: "
            f"def build(in_channels): return YourModel({keywords})"
        )
    return arguments


def disable_caching(module: nn.Module) -> str | None:
    """Turn off PyG's `cached=True`, which reuses the first graph; return the first such layer."""
    cached_layers = {
        name: submodule
        for name, submodule in module.named_modules()
        if vars(submodule).get("cached") is True
    }
    for submodule in cached_layers.values():
        clear_layer_cache(submodule)
    return next((name or "the model" for name in cached_layers), None)


def _unfreeze_random_values(module: nn.Module, rebuilt: Iterable[nn.Module]) -> tuple[str, ...]:
    """Make a weight of each floating-point tensor of `module` that differs in a `rebuilt` module.

    Return the paths of the other values that differ, such as integers, which cannot be weights.
    """
    tensors = {path: v for path, v in iter_named_objects(module) if is_strided_tensor(v)}
    floats = {path: t for path, t in tensors.items() if t.is_floating_point()}
    values, paths = copy_attribute_values(module), []
    for other in rebuilt:
        paths += find_changed_attributes(values, copy_attribute_values(other))
        for path, value in iter_named_objects(other):
            is_frozen = path in floats and not floats[path].requires_grad
            if is_frozen and isinstance(value, Tensor):
                floats[path].requires_grad_(not are_tensors_equal(floats[path], value))
    return tuple(path for path in dict.fromkeys(paths) if path not in floats and not _is_mode(path))


def _is_mode(path: str) -> bool:
    return path.rpartition(".")[2] == "training"


def _restore_float32_buffers(module: nn.Module) -> None:
    """Cast buffers that were rounded to float32 back to it, so that their rounding is known."""
    buffer_ids = set(map(id, module.buffers()))
    for tensor in collect_constants(module):
        if (
            id(tensor) in buffer_ids
            and is_float32_rounded(tensor).any()
            and torch.equal(tensor.float().to(tensor), tensor)
        ):
            tensor.data = tensor.float()


def reset_parameters(module: nn.Module) -> None:
    for submodule in reversed(list(module.modules())):
        if callable(reset_submodule := getattr(submodule, "reset_parameters", None)):
            reset_submodule()


def read_weights(path: str) -> dict[str, Tensor]:
    if not Path(path).is_file():
        raise InputError(f"{path}: no such file")
    try:
        return load_file(path)
    except Exception:
        raise InputError(
            f"{path} is not a valid safetensors file. wlkit never loads a pickle such as .pt; save "
            "the weights with safetensors.torch.save_file(model.state_dict(), 'model.safetensors')"
        ) from None


def read_metadata(path: str) -> dict[str, Any] | None:
    """Read the metadata that `wlkit train` stores with weights, or None for another file."""
    with prefix_errors(path), wrap_parser_errors("saved model data"), safe_open(path, "pt") as file:
        text = (file.metadata() or {}).get("wlkit")
        return None if text is None else dict(json.loads(text))


def load_checkpoint(
    name: str, model: Any, path: str, hyperparameters: dict[str, float]
) -> nn.Module:
    """Build the module that fits the weights in `path`, trying each of their sizes as its width."""
    weights, errors = read_weights(path), []
    if metadata := read_metadata(path):  # training wraps the model, and may add a head
        weights = {k.removeprefix("body."): v for k, v in weights.items() if k.startswith("body.")}
        with prefix_errors(path), wrap_parser_errors("saved model data"):
            description = metadata["description"]
            hyperparameters = get_factory_hyperparameters(
                description["config"], len(description["classes"])
            )
    build_module = make_module_factory(name, model, **hyperparameters)
    for width in sorted({1, *(size for tensor in weights.values() for size in tensor.shape)}):
        module = build_module(width).double()
        try:
            module.load_state_dict(weights)
        except RuntimeError as error:
            errors.append(" ".join(str(error).split()))
        else:
            return module
    raise InputError(f"{path} does not fit the model: {min(errors, key=len)[:400]}")

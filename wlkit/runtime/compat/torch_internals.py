"""Private parts of torch's dispatcher, tested with torch 2.8 to 2.15.

Each is needed until torch makes operator interception and tensor subclasses public.
"""

import re
from collections.abc import Callable, Sequence
from contextlib import nullcontext
from functools import cache
from typing import Any

import torch
from torch import Tensor, nn
from torch._decomp import decomposition_table
from torch.utils._python_dispatch import TorchDispatchMode

disable_dispatch = torch._C._DisableTorchDispatch
disable_function_modes = torch._C.DisableTorchFunction


class DispatchMode(TorchDispatchMode):
    """A context in which every aten operator goes to `__torch_dispatch__`."""

    def __init__(self) -> None:
        super().__init__()  # type: ignore[no-untyped-call]

    @classmethod
    def _should_skip_dynamo(cls) -> bool:
        return False  # the wrapper that disables the compiler doubles the cost of a call


class WrapperTensor(Tensor):
    """A tensor with no storage, whose operators go to `__torch_dispatch__`."""

    __torch_function__ = torch._C._disabled_torch_function_impl  # type: ignore[assignment]


def make_wrapper_tensor(cls: Any, template: Tensor, dtype: torch.dtype) -> Any:
    """Create an instance of the `WrapperTensor` subclass `cls` with the strides of `template`."""
    # An inference tensor could not be a view of a weight.
    with torch.inference_mode(False) if torch.is_inference_mode_enabled() else nullcontext():
        return Tensor._make_wrapper_subclass(
            cls, template.shape, template.stride(), template.storage_offset(), dtype=dtype
        )


def get_view_base(tensor: Tensor) -> Tensor:
    """Return the tensor of which `tensor` is a view, or `tensor` if it is no view."""
    return tensor if tensor._base is None else tensor._base


def get_write_count(tensor: Tensor) -> int:
    """Return a counter that each in-place change to `tensor` increments."""
    return tensor._version


def get_state_attributes(module: nn.Module) -> dict[str, Any]:
    """Return the attributes and buffers of `module`, without parameters, children or hooks."""
    return {
        name: value
        for name, value in vars(module).items()
        if not re.fullmatch("_parameters|_modules|_.*hooks.*", name)
    }


def list_module_members(module: nn.Module) -> list[tuple[str, Any]]:
    """List the parameters, buffers, children and attributes of `module`, by attribute name."""
    attributes = get_state_attributes(module)
    buffers = attributes.pop("_buffers", {})
    return [*(module._parameters | buffers | module._modules | attributes).items()]


def overwrite_generator_words(generator: torch.Generator, words: Sequence[int]) -> None:
    """Make a CPU generator continue from the 624 Mersenne Twister `words`, without a twist."""
    state = generator.get_state()
    fields = state.numpy()
    fields[8:12].view("i4")[0], fields[16:24].view("u8")[0] = len(words), 0  # left, next
    fields[24 : 24 + 8 * len(words)].view("u8")[:] = words
    generator.set_state(state)


def unwrap_compiled(module: Any) -> Any:
    """Return the module that `torch.compile` has wrapped, or `module` if it is no wrapper."""
    return getattr(module, "_orig_mod", module)


def get_plugin_device_type() -> str:
    """Return the device type of an accelerator that a torch extension has registered."""
    return torch._C._get_privateuse1_backend_name()


def get_decomposition(operator: Any) -> Callable[..., Any] | None:
    """Return torch's implementation of `operator` in simpler operators, if it has one."""
    return decomposition_table.get(operator)


@cache
def is_in_place(operator: Any) -> bool:
    return bool(operator._schema.name.endswith("_"))


@cache
def is_composite(operator: Any) -> bool:
    """Return whether torch's only implementation of `operator` calls other operators."""
    key = torch._C.DispatchKey.CompositeImplicitAutograd
    return bool(torch._C._dispatch_has_kernel_for_dispatch_key(operator.name(), key))


@cache
def get_parameter_names(operator: Any) -> tuple[str, ...]:
    return tuple(argument.name for argument in operator._schema.arguments)


@cache
def find_out_of_place_overload(operator: Any) -> Any:
    """Find the overload that takes the arguments of `operator` and returns a new tensor."""

    def get_input_types(overload: Any) -> list[str]:
        return [str(each.type) for each in overload._schema.arguments if not each.is_out]

    stem = operator.overloadpacket.__name__.removesuffix("_")
    return next(
        overload
        for name in (stem, f"{stem}_functional")
        if (packet := getattr(torch.ops.aten, name, None))
        for overload in (getattr(packet, each) for each in packet.overloads())
        if get_input_types(overload) == get_input_types(operator)
        and not overload._schema.is_mutable
    )

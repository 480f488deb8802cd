"""Interception of the aten operations that a module calls."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import cache
from typing import Any, NamedTuple

import torch
from torch import Tensor
from torch.nn.attention import SDPBackend, sdpa_kernel

from wlkit.runtime.compat import torch_internals

SCATTER_OPS = ("scatter_add", "scatter_reduce", "index_add", "index_reduce")
_SEQUENCES = (list, tuple)


def collect_tensors(value: Any) -> list[Tensor]:
    """Return the tensors in `value`, searching nested lists and tuples."""
    tensors = []
    for item in value if isinstance(value, _SEQUENCES) else (value,):
        if isinstance(item, Tensor):
            tensors.append(item)
        elif isinstance(item, _SEQUENCES):
            tensors += collect_tensors(item)
    return tensors


def map_tensors(value: Any, function: Callable[[Tensor], Any]) -> Any:
    """Apply `function` to each tensor in `value`, preserving nested lists and tuples."""
    if isinstance(value, Tensor):
        return function(value)
    if isinstance(value, list | tuple):
        items = [map_tensors(item, function) for item in value]
        return items if isinstance(value, list) else tuple(items)
    return value


class Operation(NamedTuple):
    """One call of an aten operator, with its positional `arguments` and keyword `options`."""

    function: Any
    arguments: tuple[Any, ...]
    options: dict[str, Any]

    @property
    def name(self) -> str:
        """The operator's name, which its overloads and in-place variants share."""
        return _get_op_name(self.function)

    @property
    def tensors(self) -> list[Tensor]:
        """The tensor operands, in argument order."""
        return collect_tensors((*self.arguments, *self.options.values()))

    @property
    def target(self) -> Tensor | None:
        """The tensor that the operation writes to, or None if it is out of place."""
        if "out" in self.options:
            return self.options["out"]
        return self.arguments[0] if torch_internals.is_in_place(self.function) else None

    @property
    def is_pointwise(self) -> bool:
        """Whether the operation is a deterministic elementwise function."""
        is_tagged = torch.Tag.pointwise in self.function.tags and not self.is_random
        return is_tagged or self.name in ("_prelu_kernel", "hardswish")

    @property
    def is_composite(self) -> bool:
        """Whether torch implements the operator in terms of other operators."""
        return torch_internals.is_composite(self.function)

    @property
    def is_random(self) -> bool:
        return torch.Tag.nondeterministic_seeded in self.function.tags

    @property
    def has_float_argument(self) -> bool:
        return any(isinstance(argument, float) for argument in self.arguments)

    def get_argument(self, name: str) -> Any:
        """Return the argument for the schema parameter `name`, or None if it was not passed."""
        return dict(
            zip(torch_internals.get_parameter_names(self.function), self.arguments, strict=False),
            **self.options,
        ).get(name)

    def run(self) -> Any:
        return self.function(*self.arguments, **self.options)

    def write_result(self, out: Tensor) -> Tensor:
        """Return `out` as the operation's result, copied into `target` if there is one."""
        return out if self.target is None else self.target.copy_(out)

    def map_arguments(self, convert: Callable[[str, Any], Any]) -> "Operation":
        """Return a copy with each argument replaced by `convert(parameter_name, argument)`."""
        named_arguments = zip(
            torch_internals.get_parameter_names(self.function), self.arguments, strict=False
        )
        arguments = tuple(convert(name, value) for name, value in named_arguments)
        options = {name: convert(name, value) for name, value in self.options.items()}
        return Operation(self.function, arguments, options)

    def map_tensors(self, convert: Callable[[Tensor], Any]) -> "Operation":
        """Return a copy with `convert` applied to each tensor operand."""
        return self.map_arguments(lambda _, value: map_tensors(value, convert))

    def to_float64(self) -> "Operation":
        """Return a copy whose floating-point `dtype` option, if it has one, is float64."""
        dtype = self.options.get("dtype")
        if dtype is None or not dtype.is_floating_point:
            return self
        return self._replace(options=self.options | {"dtype": torch.float64})

    def to_out_of_place(self) -> "Operation":
        """Return the equivalent call that allocates its result instead of writing to `target`."""
        options = {name: value for name, value in self.options.items() if name != "out"}
        return Operation(
            torch_internals.find_out_of_place_overload(self.function), self.arguments, options
        )


@cache
def _get_op_name(function: Any) -> str:
    if function is torch.ops.aten.view.dtype:
        return "view_dtype"
    return str(function.overloadpacket.__name__).removesuffix("_")


class OpInterceptor(torch_internals.DispatchMode):
    """A context manager that routes every aten operation to `intercept_op`."""

    def intercept_op(self, operation: Operation) -> Any:
        """Return the result of `operation`; `operation.run()` computes it unchanged."""
        raise NotImplementedError

    def observe_outputs(self, outputs: Sequence[Tensor]) -> None:
        """Receive the judged outputs of the pass that has just ended."""

    def __torch_dispatch__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        return self.intercept_op(Operation(func, args, kwargs or {}))


class CallbackInterceptor(OpInterceptor):
    """An interceptor that returns `callback(operation)` as each operation's result."""

    def __init__(self, callback: Callable[[Operation], Any]) -> None:
        super().__init__()
        self.intercept_op = callback  # type: ignore[assignment]


@contextmanager
def disable_fusion() -> Iterator[None]:
    """Run attention and compiled modules as elementary operations, which can be intercepted."""
    was_enabled = torch.backends.mha.get_fastpath_enabled()
    torch.backends.mha.set_fastpath_enabled(False)
    try:
        with sdpa_kernel(SDPBackend.MATH), torch.compiler.set_stance("force_eager"):
            yield
    finally:
        torch.backends.mha.set_fastpath_enabled(was_enabled)

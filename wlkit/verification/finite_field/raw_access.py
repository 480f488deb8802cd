"""Handling of the tensor methods that bypass the aten dispatcher, and so `FiniteFieldMode`."""

from collections.abc import Callable
from typing import Any

from torch import Tensor
from torch.overrides import TorchFunctionMode

from wlkit.verification.finite_field.tensor import FiniteFieldTensor, UnsupportedOperation

_SET_DATA = Tensor.data.__set__  # type: ignore[attr-defined]
_EXPORT_METHODS = (Tensor.tolist, Tensor.numpy)
_RAW_MEMORY_METHODS = (Tensor.apply_, Tensor.map_, Tensor.map2_, Tensor.__dlpack__)


class RawAccessGuardMode(TorchFunctionMode):
    """Redirects `tolist`, `numpy` and assignment to `data`, and rejects raw memory access.

    `resolve_tensor` maps a module's tensor to the `FiniteFieldTensor` that replaces it, and returns
    any other tensor unchanged.
    """

    def __init__(self, resolve_tensor: Callable[[Tensor], Tensor]) -> None:
        super().__init__()
        self.resolve_tensor = resolve_tensor

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if func in _EXPORT_METHODS and isinstance(
            resolved := self.resolve_tensor(args[0]), FiniteFieldTensor
        ):
            return getattr(resolved, func.__name__)()
        if func in _RAW_MEMORY_METHODS and isinstance(
            self.resolve_tensor(args[0]), FiniteFieldTensor
        ):
            raise UnsupportedOperation(f"{func.__name__}, which accesses raw memory")
        if func == _SET_DATA:
            old, new = map(self.resolve_tensor, args)
            if isinstance(old, FiniteFieldTensor) or isinstance(new, FiniteFieldTensor):
                return _rebind_data(old, new)
        return func(*args, **kwargs or {})


def _rebind_data(old: Tensor, new: Tensor) -> None:
    """Implement `old.data = new` for finite-field tensors of the same layout."""
    if not (
        isinstance(old, FiniteFieldTensor) and isinstance(new, FiniteFieldTensor)
    ) or _get_layout(old) != _get_layout(new):
        raise UnsupportedOperation("assigning a tensor of another shape, stride or dtype to .data")
    old.residue, old.value, old.storage_state = new.residue, new.value, new.storage_state


def _get_layout(tensor: Tensor) -> tuple[Any, ...]:
    return tensor.shape, tensor.stride(), tensor.dtype

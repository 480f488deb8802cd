"""The tensor type that a module operates on during finite-field evaluation."""

from dataclasses import dataclass
from enum import Flag, auto
from typing import Any

import torch
from torch import Tensor

from wlkit.runtime.compat.torch_internals import WrapperTensor, make_wrapper_tensor
from wlkit.tracing.interception import Operation
from wlkit.verification.finite_field import residues


class UnsupportedOperation(BaseException):
    """An operation that has no finite-field rule. The message is a noun phrase that names it.

    It derives from `BaseException` so that a model's `except Exception` cannot catch it.
    """


class HeldZeroError(UnsupportedOperation):
    """A product with a 0 that training may change, so that no proof may rest on it."""


class TaintFlags(Flag):
    """Values that a tensor can take for a whole region of the weights, unlike its residues."""

    NONE = 0
    ZERO = auto()
    NAN = auto()


@dataclass
class StorageState:
    """The state that all views of one tensor share."""

    depends_on_weights: bool
    taint: TaintFlags = TaintFlags.NONE
    is_held: bool = False  # it is a constant of the module, or is computed from those alone
    mask_offsets: Tensor | None = None  # see `masks`; one entry for each of the storage's


class FiniteFieldTensor(WrapperTensor):
    """A tensor whose entries are stored as int64 residues.

    A weight-independent tensor also has its real `value`, which control flow may depend on.
    """

    residue: Tensor
    value: Tensor | None
    storage_state: StorageState

    @staticmethod
    def __new__(
        cls: Any,
        residue: Tensor,
        value: Tensor | None = None,
        dtype: torch.dtype = torch.float64,
        storage_state: StorageState | None = None,
    ) -> "FiniteFieldTensor":
        if residue.dtype != torch.int64:
            raise UnsupportedOperation("a data-movement operation that changes the dtype")
        if storage_state is None:  # not a view, so both tensors can share a contiguous layout
            residue = residue.contiguous()
            value = None if value is None else value.contiguous()
        self = make_wrapper_tensor(cls, residue, dtype)
        self.residue = residue
        self.value = value
        self.storage_state = storage_state or StorageState(depends_on_weights=value is None)
        return self

    def __init__(self, *_: Any, **__: Any) -> None:
        pass

    @classmethod
    def __torch_dispatch__(cls, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:  # type: ignore[override]
        """Run an operation outside `FiniteFieldMode`, on a tensor that a global cache retained."""
        operation = Operation(func, args, kwargs or {})
        if any(map(depends_on_weights, operation.tensors)):
            raise RuntimeError(
                "the model uses a weight-dependent tensor that is cached outside the module"
            )
        return operation.map_tensors(get_real_value).run()

    def get_value(self) -> Tensor:
        """Return the real values, or raise `UnsupportedOperation` if they depend on weights."""
        if self.storage_state.depends_on_weights or self.value is None:
            raise UnsupportedOperation("reading a value that depends on the weights")
        return self.value

    def numpy(self, *, force: bool = False) -> Any:
        array = self.get_value().numpy()
        array.setflags(write=False)  # a write to the array would not update the residues
        return array

    def tolist(self) -> Any:
        return self.get_value().tolist()

    def __repr__(self, *, tensor_contents: Any = None) -> str:  # type: ignore[override]
        return f"FiniteFieldTensor(shape={tuple(self.shape)})"


def depends_on_weights(operand: object) -> bool:
    return isinstance(operand, FiniteFieldTensor) and operand.storage_state.depends_on_weights


def get_real_value(operand: Any) -> Any:
    """Return the real values of a `FiniteFieldTensor`, and any other operand unchanged."""
    return operand.get_value() if isinstance(operand, FiniteFieldTensor) else operand


def to_residues(operand: Any) -> Tensor:
    """Return the residues of a `FiniteFieldTensor`, an ordinary tensor or a scalar."""
    if isinstance(operand, FiniteFieldTensor):
        return operand.residue
    if isinstance(operand, Tensor):
        return residues.lift_tensor(operand)[0]
    return torch.tensor(residues.lift_scalar(operand))

"""Evaluation of one operation on residues: exactly if it is arithmetic, or as a random function."""

from math import inf
from typing import Any

import torch
from torch import Tensor

from wlkit.tracing.interception import Operation, map_tensors
from wlkit.verification.finite_field import field, residues
from wlkit.verification.finite_field.arithmetic import (
    ARITHMETIC_RULES,
    DATA_MOVEMENT_OPS,
    validate_index,
)
from wlkit.verification.finite_field.tensor import (
    FiniteFieldTensor,
    UnsupportedOperation,
    get_real_value,
    to_residues,
)

INFINITIES = {field.MINUS_INFINITY: -inf, field.INFINITY: inf}
_INDEX_PARAMETERS = ("index", "indices", "mask")
_OPS_DEFINED_AT_INFINITY = ("exp", "exp2", "eq", "ne", "sigmoid", "clamp", "clamp_min", "relu")


def evaluate_exactly(operation: Operation) -> Tensor | None:
    """Return the result's residues for an arithmetic or data-movement operation, or else None."""
    if operation.name in ARITHMETIC_RULES:
        return ARITHMETIC_RULES[operation.name](*operation.arguments, **operation.options)
    if operation.name not in DATA_MOVEMENT_OPS or operation.get_argument("reduce"):
        return None

    def lift_argument(name: str, argument: Any) -> Any:
        if name in _INDEX_PARAMETERS:
            return map_tensors(argument, validate_index)
        if name == "value" and not isinstance(argument, Tensor):
            return residues.lift_scalar(argument)
        return map_tensors(argument, to_residues)

    return operation.map_arguments(lift_argument).run()


def equalize_operands(operation: Operation) -> Operation:
    """Give the two sides of a comparison one real value wherever their residues are equal.

    Such values are the same number, and differ only by rounding.
    """
    a, b = operation.arguments
    if not isinstance(a, FiniteFieldTensor):
        return operation
    residue, other = torch.broadcast_tensors(a.residue, to_residues(b))
    value = torch.where((residue == other) & (residue >= 0), get_real_value(b), a.get_value())
    return operation._replace(arguments=(FiniteFieldTensor(residue, value), b))


def _format_signature(operation: Operation) -> str:
    """Return a string that identifies the operator and its non-tensor arguments."""
    template = operation.map_tensors(lambda _: "tensor")
    return f"{operation.function} {template.arguments} {template.options}"


def evaluate_as_random_function(operation: Operation) -> FiniteFieldTensor:
    """Evaluate a pointwise operation as a random function that has its true value at zero."""
    arguments = [to_residues(tensor) for tensor in operation.tensors]

    def evaluate_at(value: float) -> Tensor:
        out = operation.map_tensors(lambda t: torch.full([1], value, dtype=t.dtype)).run()
        if not isinstance(out, Tensor):
            raise UnsupportedOperation(f"{operation.name} on values that depend on weights")
        return out

    at_zero = evaluate_at(0)
    out = residues.apply_random_function(
        _format_signature(operation), residues.lift_scalar(at_zero.item()), *arguments
    )
    if (
        operation.name in _OPS_DEFINED_AT_INFINITY
        and len(arguments) == 1
        and (arguments[0] < 0).any()
    ):
        for code, value in INFINITIES.items():
            out[arguments[0] == code] = residues.lift_scalar(evaluate_at(value).item())
        if operation.name in ("eq", "ne") and operation.arguments[1] in (inf, -inf):
            out[arguments[0] >= 0] = residues.lift_scalar(at_zero.item())
    return FiniteFieldTensor(out, dtype=at_zero.dtype)


def evaluate_on_constants(operation: Operation, value: Tensor) -> Tensor:
    """Return the residues of `value`, the real result of a pointwise operation on constants.

    An entry that equals an operand or its negation takes that residue, and a recognised number
    takes its own. Any other entry is a random function of the operands.
    """
    arguments = [tensor for tensor in operation.tensors if isinstance(tensor, FiniteFieldTensor)]
    lifted, recognized = residues.lift_tensor(value)
    hashed = residues.apply_random_function(
        _format_signature(operation), 1, *map(to_residues, operation.tensors)
    )
    out = torch.where(recognized, lifted, hashed)
    for argument in arguments:
        out = torch.where(value == -argument.get_value(), residues.negate(argument.residue), out)
        out = torch.where(value == argument.get_value(), argument.residue, out)
    return out


def evaluate_extremum(operation: Operation) -> Any:
    """Evaluate a `max`, `min`, `any` or `all` reduction of a weight-dependent tensor.

    The returned indices are undefined, because the position of an extremum depends on the weights.
    """
    x = operation.arguments[0]
    reduction = "amax" if operation.name in ("max", "any") else "amin"
    residue = ARITHMETIC_RULES[reduction](*operation.arguments, **operation.options)
    assert residue is not None
    if operation.name in ("any", "all"):
        return FiniteFieldTensor(
            residues.apply_random_function("truth", 0, residue), dtype=torch.bool
        )
    if operation.get_argument("dim") is None:
        return FiniteFieldTensor(residue, dtype=x.dtype)
    indices = FiniteFieldTensor(torch.full_like(residue, field.UNDEFINED), dtype=torch.long)
    return FiniteFieldTensor(residue, dtype=x.dtype), indices

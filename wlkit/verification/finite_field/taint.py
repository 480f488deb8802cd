"""Taint analysis of where field identities fail for a whole region of the weights.

For example, w / w is 1 in the field, but not for a ReLU gate w that can be exactly 0.
"""

from typing import Any

from wlkit.tracing.interception import Operation, collect_tensors
from wlkit.verification.finite_field.tensor import FiniteFieldTensor, TaintFlags, depends_on_weights

_SATURATING_OPS = frozenset(
    """
    relu threshold clamp clamp_min clamp_max maximum minimum fmax fmin hardtanh hardsigmoid
    hardswish hardshrink softshrink sign sgn heaviside floor ceil round trunc nan_to_num
    """.split()  # noqa: SIM905
)
_POSITIVE_OPS = ("exp", "exp2", "sigmoid", "softplus", "cosh")
_PARTIAL_OPS = ("log", "log2", "log10", "log1p", "sqrt", "rsqrt", "acos", "asin", "acosh", "atanh")


def collect_taint(*operands: Any) -> TaintFlags:
    """Return the union of the operands' taint flags."""
    taint = TaintFlags.NONE
    for operand in operands:
        if isinstance(operand, FiniteFieldTensor):
            taint |= operand.storage_state.taint
    return taint


def has_vanishing_divisor(operation: Operation) -> bool:
    """Return whether `operation` divides by a value that can be 0 for a region of the weights."""
    name, arguments = operation.name, operation.arguments
    if name == "pow" and isinstance(arguments[1], int | float) and arguments[1] < 0:
        return TaintFlags.ZERO in collect_taint(arguments[0])
    return name in ("div", "reciprocal") and TaintFlags.ZERO in collect_taint(arguments[-1])


def propagate_taint(out: Any, operation: Operation) -> Any:
    """Taint `out` with its operands' flags, as set or cleared by `operation`, and return it."""
    name, tensors = operation.name, operation.tensors
    taint = collect_taint(*tensors)
    is_nonzero = (
        depends_on_weights(tensor) and TaintFlags.ZERO not in collect_taint(tensor)
        for tensor in tensors
    )
    if name in _POSITIVE_OPS or (name in ("add", "sub") and any(is_nonzero)):
        taint &= ~TaintFlags.ZERO
    if name in _SATURATING_OPS:
        taint |= TaintFlags.ZERO
    if name in _PARTIAL_OPS or (name == "pow" and operation.has_float_argument):
        taint |= TaintFlags.NAN
    if has_vanishing_divisor(operation):
        taint |= TaintFlags.NAN
    for tensor in filter(depends_on_weights, collect_tensors(out)):
        assert isinstance(tensor, FiniteFieldTensor)
        tensor.storage_state.taint |= (
            taint if tensor.is_floating_point() else taint | TaintFlags.ZERO
        )
    return out

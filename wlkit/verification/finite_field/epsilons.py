"""The epsilons that a model adds to avoid division by zero, and where a proof may drop them.

One is dropped only from a term that is far larger for all weights: a weight-independent value,
or a softmax's denominator, which is at least 1 once the maximum has been subtracted.
"""

from typing import Any

import torch
from torch import Tensor

from wlkit.tracing.interception import Operation
from wlkit.verification.finite_field.tensor import depends_on_weights, get_real_value

MAX_EPSILON = 1e-5
MIN_TERM_RATIO = 1e4  # of the term to the epsilon
_EPSILON_SCALE = 1e-12


def find_added_epsilon(operation: Operation) -> tuple[Tensor, float] | None:
    """Return (tensor, epsilon) if `operation` adds a positive scalar of at most `MAX_EPSILON`."""
    if operation.name != "add" or operation.options.get("alpha", 1) != 1:
        return None
    for x, addend in (operation.arguments[:2], operation.arguments[1::-1]):
        is_scalar = not isinstance(addend, Tensor) or not (
            addend.ndim or depends_on_weights(addend)
        )
        if (
            is_scalar
            and isinstance(x, Tensor)
            and 0 < (epsilon := float(get_real_value(addend))) <= MAX_EPSILON
        ):
            return x, epsilon
    return None


def is_maximum_reduction(operation: Operation) -> bool:
    if operation.name == "scatter_reduce":
        return bool(operation.get_argument("reduce") == "amax")
    return operation.name in ("amax", "max") and not operation.is_pointwise


def compute_softmax_denominators(maximum: Operation) -> Tensor:
    """Return the sum of exp(x - max(x)) over each group that the operation `maximum` reduces."""
    dim = maximum.get_argument("dim")
    if maximum.name != "scatter_reduce":
        x, dim = maximum.arguments[0], () if dim is None else dim
        return (x - x.amax(dim, keepdim=True)).exp().sum(dim)
    base, _, index, x, *_ = maximum.arguments
    zeros = torch.zeros_like(base)
    maxima = zeros.scatter_reduce(dim, index, x, "amax", include_self=False)
    return zeros.scatter_add(dim, index, (x - maxima.gather(dim, index)).exp())


def run_without_epsilon(operation: Operation) -> Any:
    """Run `operation` in floats, without an epsilon that is added to a far larger term."""
    if (operands := find_added_epsilon(operation)) is None:
        return operation.run()
    x, epsilon = operands
    is_dropped = x.abs() >= MIN_TERM_RATIO * epsilon
    return operation.write_result(
        torch.where(is_dropped, x + epsilon * _EPSILON_SCALE, x + epsilon)
    )

"""Finite masks: large negative constants, such as -1e9, that hide entries from a softmax or a max.

A masked tensor is computed as written. Beside its residues it carries *offsets*, the constants
that were added to its entries. An entry becomes minus infinity only for an operation that would
ignore it, so a row whose entries are all masked keeps its true, finite result.
"""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from wlkit.tracing.interception import SCATTER_OPS, Operation, collect_tensors
from wlkit.verification.finite_field import field
from wlkit.verification.finite_field.arithmetic import DATA_MOVEMENT_OPS
from wlkit.verification.finite_field.tensor import (
    FiniteFieldTensor,
    depends_on_weights,
    get_real_value,
)

MIN_MASK_MAGNITUDE = 1e9
_MASKING_OPS = {"add", "sub", "where", "masked_fill", "fill", "index_put", "constant_pad_nd", "cat"}
_LINEAR_OPS = _MASKING_OPS | DATA_MOVEMENT_OPS | {"_to_copy"}
_OPS_FLAT_FAR_BELOW_ZERO = ("exp", "exp2", "sigmoid", "relu")
_SOFTMAX_OPS = ("_softmax", "_safe_softmax")
_MAXIMUM_OPS = ("amax", "max", "logsumexp")


def evaluate_with_masks(operation: Operation, evaluate: Callable[[Operation], Any]) -> Any:
    """Return `evaluate(operation)`, applying the operands' masks or passing them on."""
    name = operation.name
    if not _involves_mask(operation):
        return evaluate(operation)
    is_maximum = name in _MAXIMUM_OPS or operation.get_argument("reduce") == "amax"
    out = evaluate(_hide_masked_entries(operation, is_maximum))
    if is_maximum or name in _LINEAR_OPS:
        offsets = operation.map_tensors(get_offsets).run()
        set_offsets(collect_tensors(out)[0], collect_tensors(offsets)[0])
    return out


def get_offsets(tensor: Tensor) -> Tensor:
    """Return the constant part of each entry of `tensor`, as far as it is tracked."""
    if not depends_on_weights(tensor):
        return get_real_value(tensor)
    assert isinstance(tensor, FiniteFieldTensor)
    storage, layout = tensor.storage_state.mask_offsets, tensor.residue
    if storage is None:
        return torch.zeros(tensor.shape, dtype=torch.float64)
    return storage.as_strided(layout.shape, layout.stride(), layout.storage_offset())


def set_offsets(tensor: Tensor, offsets: Tensor) -> None:
    """Record `offsets` for a weight-dependent `tensor`, and so for the views of its storage."""
    assert isinstance(tensor, FiniteFieldTensor)
    if tensor.storage_state.mask_offsets is None:
        size = tensor.residue.untyped_storage().nbytes() // tensor.residue.element_size()
        tensor.storage_state.mask_offsets = torch.zeros(size, dtype=torch.float64)
    get_offsets(tensor).copy_(offsets)


def has_offsets(operand: object) -> bool:
    return isinstance(operand, FiniteFieldTensor) and operand.storage_state.mask_offsets is not None


def _involves_mask(operation: Operation) -> bool:
    """Return whether an operand is masked or is a mask, at positions that no weight decides."""

    def is_mask(operand: Any) -> bool:
        if depends_on_weights(operand) or not isinstance(operand, FiniteFieldTensor | int | float):
            return False
        magnitude = torch.as_tensor(get_real_value(operand), dtype=torch.float64).abs()
        return bool(((magnitude >= MIN_MASK_MAGNITUDE) & magnitude.isfinite()).any())

    tensors = operation.tensors
    return (
        any(map(has_offsets, tensors))
        or (operation.name in _MASKING_OPS and any(map(is_mask, (*operation.arguments, *tensors))))
    ) and all(t.is_floating_point() for t in tensors if depends_on_weights(t))


def _hide_masked_entries(operation: Operation, is_maximum: bool) -> Operation:
    """Set to minus infinity the entries that lie far below 0, or far below their row's maximum."""
    position = 3 if operation.name in SCATTER_OPS else 0
    x, dim = operation.arguments[position], operation.get_argument("dim")
    if not has_offsets(x):
        return operation
    offsets = get_offsets(x)
    if is_maximum and position:
        maxima, index = operation.map_tensors(get_offsets).run(), operation.get_argument("index")
        offsets = offsets - (maxima.gather if index.ndim > 1 else maxima.index_select)(dim, index)
    elif is_maximum or operation.name in _SOFTMAX_OPS:
        offsets = offsets - offsets.amax(() if dim is None else dim, keepdim=True)
    elif operation.name not in _OPS_FLAT_FAR_BELOW_ZERO:
        return operation
    is_hidden = offsets <= -MIN_MASK_MAGNITUDE / 2  # other constants may have been added
    hidden = FiniteFieldTensor(x.residue.masked_fill(is_hidden, field.MINUS_INFINITY))
    hidden.storage_state.taint = x.storage_state.taint
    arguments = list(operation.arguments)
    arguments[position] = hidden
    return operation._replace(arguments=tuple(arguments))

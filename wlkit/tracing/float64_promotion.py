"""Execution of a model in float64, regardless of the casts in its code."""

from typing import Any

import torch
from torch import Tensor

from wlkit.tracing.interception import SCATTER_OPS, Operation, OpInterceptor, map_tensors

_FACTORIZATION_OPS = ("_linalg_eigh", "_linalg_svd", "linalg_eig", "linalg_eigvals")
_SUMMING_OPS = {"sum", "mean", "cumsum", *SCATTER_OPS}
_SUMS = (None, "sum", "mean")
_LOW_PRECISION_DTYPES = {torch.float32, torch.float16, torch.bfloat16}


def is_float32_rounded(tensor: Tensor) -> Tensor:
    """Return a mask of the entries that appear to have been rounded to float32.

    Such an entry is representable in float32 but is not a multiple of 1/64, so it is unlikely to be
    an exact constant.
    """
    return (tensor.float() == tensor) & (tensor * 64 % 1 > 0)


def perturb_rounded_entries(tensor: Tensor, phase: float) -> Tensor:
    """Perturb float32-rounded entries by up to 32 float32 epsilons; equal entries stay equal."""
    factors = 1 + 2**-18 * (1e7 * tensor + phase).sin()
    return torch.where(is_float32_rounded(tensor), tensor * factors, tensor)


class Float64PromotionMode(OpInterceptor):
    """An interceptor that promotes every floating-point operation to float64.

    It has no effect if `dtype` is not float64.
    """

    def __init__(self, dtype: torch.dtype = torch.float64) -> None:
        super().__init__()
        self.dtype = dtype
        # Whether data was rounded to float32 or less before it could be promoted.
        self.is_low_precision = False
        # If set, the last bits of the results of matrix factorisations are perturbed.
        self.perturbation_generator: torch.Generator | None = None
        # Whether a promoted constant had been rounded to float32, and its perturbation's phase.
        self.has_rounded_constants = False
        self.constant_phase: float | None = None
        # The relative change of each inexact sum, which a subtraction may then expose.
        self.sum_perturbation = 0.0

    def intercept_op(self, operation: Operation) -> Any:
        out = self._run_promoted(operation)
        is_sum = operation.name in _SUMMING_OPS and operation.get_argument("reduce") in _SUMS
        if (
            self.sum_perturbation
            and is_sum
            and out.dtype == torch.float64
            and out.layout == torch.strided
        ):
            out.copy_(torch.where(out.float() == out, out, out * (1 + self.sum_perturbation)))
        return out

    def _run_promoted(self, operation: Operation) -> Any:
        if self.dtype != torch.float64:
            return operation.run()
        low_precision = [
            tensor for tensor in operation.tensors if tensor.dtype in _LOW_PRECISION_DTYPES
        ]
        if (
            self.perturbation_generator
            and operation.name in _FACTORIZATION_OPS
            and not low_precision
        ):
            return map_tensors(operation.run(), self._perturb_factor)
        if not low_precision:
            return operation.to_float64().run()
        if operation.name == "lift_fresh":
            self.is_low_precision |= low_precision[0].numel() > 1 and bool(
                is_float32_rounded(low_precision[0]).any()
            )
        elif operation.target is not None or operation.function.is_view:
            return self._run_preserving_dtype(operation)
        return operation.map_tensors(self._promote_tensor).to_float64().run()

    def _perturb_factor(self, tensor: Tensor) -> Tensor:
        """Add noise of one epsilon of the largest entry to a matrix factorisation's result.

        A zero eigenvalue is accurate only relative to the largest one, and a square root amplifies
        that error.
        """
        if not (tensor.is_floating_point() and tensor.numel()):
            return tensor
        noise = torch.rand(tensor.shape, generator=self.perturbation_generator).to(tensor)
        return tensor + noise * tensor.abs().max() * torch.finfo(self.dtype).eps

    def _promote_tensor(self, tensor: Tensor) -> Tensor:
        """Return `tensor` in float64, and record whether it holds float32-rounded constants."""
        if tensor.dtype not in _LOW_PRECISION_DTYPES:
            return tensor
        promoted = tensor.to(self.dtype)
        if promoted.layout != torch.strided:
            return promoted
        self.has_rounded_constants = self.has_rounded_constants or bool(
            is_float32_rounded(promoted).any()
        )
        phase = self.constant_phase
        return promoted if phase is None else perturb_rounded_entries(promoted, phase)

    def _run_preserving_dtype(self, operation: Operation) -> Any:
        """Run an in-place or view operation in the dtype of its base, which it cannot change."""
        base = operation.tensors[0] if operation.target is None else operation.target
        if not base.is_floating_point():
            return operation.run()
        self.is_low_precision |= operation.target is not None and base.dtype != self.dtype
        return operation.map_tensors(
            lambda t: (
                t
                if t is base or not t.is_floating_point()
                else self._promote_tensor(t).to(base.dtype)
            )
        ).run()

"""The interceptor that evaluates each of a module's operations in the finite field."""

from typing import Any

import torch
from torch import Tensor, nn

from wlkit.models.user.module_state import collect_constants, iter_weights
from wlkit.runtime.compat.torch_internals import (
    disable_dispatch,
    disable_function_modes,
    get_decomposition,
)
from wlkit.tracing.interception import Operation, OpInterceptor, collect_tensors, map_tensors
from wlkit.tracing.source_locations import is_called_by_pyg
from wlkit.verification.finite_field import epsilons, field, functions, masks, residues
from wlkit.verification.finite_field.composites import COMPOSITE_RULES
from wlkit.verification.finite_field.raw_access import RawAccessGuardMode
from wlkit.verification.finite_field.taint import (
    collect_taint,
    has_vanishing_divisor,
    propagate_taint,
)
from wlkit.verification.finite_field.tensor import (
    FiniteFieldTensor,
    HeldZeroError,
    TaintFlags,
    UnsupportedOperation,
    depends_on_weights,
    get_real_value,
    to_residues,
)

_COMPARISON_OPS = ("eq", "ne", "lt", "le", "gt", "ge")
_PRODUCT_OPS = ("mul", "mm", "bmm")
_EXTREMUM_OPS = ("max", "min", "any", "all")
_ORDERING_OPS = {"amax", "amin", "maximum", "minimum"}
_FINITENESS_OPS = ("isnan", "isinf", "isneginf", "isposinf", "isfinite")


class FiniteFieldMode(OpInterceptor):
    """A context in which `module` computes on residues, with its weights sampled from `seed`.

    Wrap the inputs with `wrap_constant`, and pass the outputs to `unwrap_output`. An operation with
    no finite-field rule raises `UnsupportedOperation`.
    """

    def __init__(self, module: nn.Module, seed: int) -> None:
        super().__init__()
        # Whether rounded values were used. If so, unequal outputs can be a rounding artefact.
        self.has_rounded_values = False
        self.dropped_epsilons: set[float] = set()  # added epsilons that were treated as 0
        self.first_error: UnsupportedOperation | None = None  # stored in case the model catches it
        self._last_maximum: Operation | None = None  # it may be the first step of a softmax
        self._generator = torch.Generator().manual_seed(seed % 2**63)
        self._replacements: dict[int, tuple[Tensor, FiniteFieldTensor]] = {}
        for tensor in collect_constants(module):
            constant = self.wrap_constant(tensor)
            constant.storage_state.is_held = True
            self._replacements[id(tensor)] = tensor, constant
        for _, weight in iter_weights(module):
            self.resample_weight(weight)

    def resample_weight(self, weight: Tensor) -> FiniteFieldTensor:
        """Replace `weight` by new random non-zero residues in this mode, and return them."""
        sample = torch.randint(1, field.PRIME, weight.shape, generator=self._generator)
        self._replacements[id(weight)] = weight, FiniteFieldTensor(sample)
        return self._replacements[id(weight)][1]

    def guard_raw_access(self) -> RawAccessGuardMode:
        """Return the context, to enter with this one, for methods that bypass the dispatcher."""
        return RawAccessGuardMode(self._resolve_tensor)

    def wrap_constant(self, tensor: Tensor, computed: bool = False) -> Any:
        """Convert a weight-independent float tensor; integer and sparse tensors stay unwrapped.

        Set `computed` if the values are results of float arithmetic, and so may be rounded.
        """
        if not tensor.is_floating_point() or tensor.layout != torch.strided:
            return tensor.cpu()
        value = tensor.detach().to("cpu", torch.float64, copy=True)
        residue, recognized = residues.lift_tensor(
            value, residues.ROUNDING_TOLERANCE if computed else 0
        )
        self.has_rounded_values |= computed and value.numel() > 1 and not bool(recognized.all())
        return FiniteFieldTensor(residue, value)

    def unwrap_output(self, tensor: Tensor) -> Tensor:
        """Return the residues of a module's output, or re-raise an error that the model caught."""
        if self.first_error:
            raise self.first_error
        return to_residues(self._wrap_operand(tensor))

    def intercept_op(self, operation: Operation) -> Any:
        try:
            with disable_function_modes():  # constructors such as `FloatTensor` leave them on
                return self._dispatch_op(operation)
        except UnsupportedOperation as error:
            self.first_error = self.first_error or error
            raise

    def _resolve_tensor(self, tensor: Tensor) -> Tensor:
        """Return the replacement of a module's tensor or a possible weight, or else `tensor`."""
        if id(tensor) in self._replacements:
            return self._replacements[id(tensor)][1]
        if isinstance(tensor, FiniteFieldTensor) or tensor.layout != torch.strided:
            return tensor
        # This may be an unregistered weight, or a result cached by an earlier float64 pass.
        is_weight = tensor.requires_grad or tensor.dtype == torch.float64
        return self.resample_weight(tensor) if is_weight else tensor

    def _wrap_operand(self, tensor: Tensor) -> Tensor:
        """Resolve `tensor`, and wrap it as a computed constant if it has no replacement."""
        resolved = self._resolve_tensor(tensor)
        return (
            resolved
            if isinstance(resolved, FiniteFieldTensor)
            else self.wrap_constant(resolved, computed=True)
        )

    def _dispatch_op(self, operation: Operation) -> Any:
        """Wrap the operands and evaluate `operation`, writing to its target if it is in place."""
        if "device" in operation.options:
            operation = operation._replace(options=operation.options | {"device": "cpu"})
        if any(tensor.is_complex() and tensor.requires_grad for tensor in operation.tensors):
            raise UnsupportedOperation(f"{operation.name} on complex weights")
        if operation.name == "lift_fresh" and not isinstance(
            operation.arguments[0], FiniteFieldTensor
        ):
            return self._wrap_computed(operation.arguments[0])  # built from a list or an array
        if not any(
            isinstance(t, FiniteFieldTensor) or t.is_floating_point() for t in operation.tensors
        ):
            return self._evaluate_in_floats(operation)
        if operation.is_composite and operation.name not in COMPOSITE_RULES:
            with self:  # torch does not decompose these in inference mode or in a decomposition
                return operation.function.decompose(*operation.arguments, **operation.options)
        if torch.Tag.inplace_view in operation.function.tags:
            return self._reshape_in_place(operation)
        target = operation.target
        operation = operation.map_tensors(self._wrap_operand)
        if target is None:
            return self._evaluate_op(operation)
        if not isinstance(target, FiniteFieldTensor) and id(target) not in self._replacements:
            if target.is_floating_point() or any(map(depends_on_weights, operation.tensors)):
                raise UnsupportedOperation(
                    f"{operation.name} into a tensor that was created outside the forward pass"
                )
            return self._evaluate_in_floats(operation)
        self._write_result(
            self._wrap_operand(target), self._evaluate_op(operation.to_out_of_place())
        )
        return target

    def _evaluate_op(self, operation: Operation) -> Any:
        """Evaluate an out-of-place operation whose operands are wrapped."""
        name, tensors = operation.name, operation.tensors
        uses_weights = any(map(depends_on_weights, tensors))
        if any(tensor.layout != torch.strided for tensor in tensors):
            return (
                self._evaluate_sparse_matmul(operation)
                if uses_weights
                else self._evaluate_in_floats(operation)
            )
        if name.endswith("_like") or name.startswith("new_"):  # only the shape is used
            return self._evaluate_in_floats(operation.map_tensors(_make_placeholder))
        if operation.function.is_view and name != "view_dtype":
            return self._evaluate_view(operation)
        is_held = all(map(_is_held, tensors)) if tensors else not is_called_by_pyg()
        if not is_held and _multiplies_by_held_zero(operation):
            raise HeldZeroError("a factor of 0 that cancels a branch of the model")
        if uses_weights:
            if epsilons.is_maximum_reduction(operation):
                with self:  # the model may overwrite the operands
                    self._last_maximum = operation.map_tensors(_copy_if_weight_dependent)
            return masks.evaluate_with_masks(operation, self._apply_rule)
        out = self._apply_rule(operation)
        if isinstance(out, FiniteFieldTensor):
            out.storage_state.is_held = is_held
        return out

    def _apply_rule(self, operation: Operation) -> Any:
        """Evaluate an operation that computes new values."""
        if operation.name == "_to_copy":
            return propagate_taint(self._evaluate_cast(operation), operation)
        if operation.name in COMPOSITE_RULES:
            return self._evaluate_composite(operation)
        if operands := epsilons.find_added_epsilon(operation):
            return propagate_taint(self._add_epsilon(*operands), operation)
        if any(map(depends_on_weights, operation.tensors)):
            return propagate_taint(self._evaluate_weight_dependent(operation), operation)
        return self._evaluate_constant(operation)

    def _evaluate_composite(self, operation: Operation) -> Any:
        """Evaluate `operation` by its entry in `COMPOSITE_RULES`."""
        with self:
            out = COMPOSITE_RULES[operation.name](*operation.arguments, **operation.options)
        # The rules take roots only of sums of squares, so they introduce no NaN.
        if TaintFlags.NAN not in collect_taint(*operation.tensors):
            for tensor in collect_tensors(out):
                if isinstance(tensor, FiniteFieldTensor):
                    tensor.storage_state.taint &= ~TaintFlags.NAN
        return out

    def _evaluate_in_floats(self, operation: Operation) -> Any:
        """Run a weight-independent operation on real values, and wrap its result."""
        out = operation.map_tensors(get_real_value).to_float64().run()
        if operation.name.startswith(("empty", "new_empty")) and out.layout == torch.strided:
            out.zero_()
        return map_tensors(out, self._wrap_computed)

    def _wrap_computed(self, out: Tensor) -> Tensor:
        return self.wrap_constant(out, computed=True)

    def _evaluate_constant(self, operation: Operation) -> Any:
        """Evaluate a weight-independent operation both on real values and on residues."""
        if operation.name in _COMPARISON_OPS:
            operation = functions.equalize_operands(operation)
        value = operation.map_tensors(get_real_value).to_float64().run()
        if not (isinstance(value, Tensor) and value.is_floating_point()):
            return map_tensors(value, self._wrap_computed)
        # Residues have no order, so a maximum or minimum is taken from the real values.
        needs_order = {operation.name, operation.get_argument("reduce")} & _ORDERING_OPS
        residue = None if needs_order else functions.evaluate_exactly(operation)
        if residue is None and not operation.is_pointwise:
            return self._wrap_computed(value)
        if residue is None:
            residue = functions.evaluate_on_constants(operation, value)
        if residue.numel() and residue.min() < 0:
            residue = torch.where(
                residue < 0, self.wrap_constant(value, computed=True).residue, residue
            )
        return FiniteFieldTensor(residue, value.masked_fill(residue == 0, 0))

    def _evaluate_weight_dependent(self, operation: Operation) -> Any:
        """Evaluate `operation` exactly, as a random function, or by torch's decomposition."""
        name, first = operation.name, operation.arguments[0]
        if any(tensor.is_complex() for tensor in operation.tensors):
            raise UnsupportedOperation(f"{name} on complex numbers")
        if has_vanishing_divisor(operation) and not operation.options.get("rounding_mode"):
            if name != "div":
                return functions.evaluate_as_random_function(operation)
            with self:  # the reciprocal is a random function, so the divisor cannot cancel
                return operation.arguments[1].reciprocal() * first
        if name in (*_FINITENESS_OPS, "nan_to_num") and TaintFlags.NAN in collect_taint(first):
            return functions.evaluate_as_random_function(operation)
        if name in _FINITENESS_OPS and not (first.residue == field.UNDEFINED).any():
            infinities = torch.zeros(first.shape, dtype=torch.float64)
            for code, value in functions.INFINITIES.items():
                infinities[first.residue == code] = value
            return operation.function(infinities)
        if (residue := functions.evaluate_exactly(operation)) is not None:
            has_floats = any(tensor.is_floating_point() for tensor in operation.tensors)
            is_integral = not has_floats and name != "div" and not operation.has_float_argument
            return FiniteFieldTensor(
                residue,
                dtype=_find_field_operand(operation).dtype if is_integral else torch.float64,
            )
        if name in _EXTREMUM_OPS and not operation.is_pointwise:
            return functions.evaluate_extremum(operation)
        if operation.is_pointwise:
            return functions.evaluate_as_random_function(operation)
        with self:
            rule = get_decomposition(operation.function)
            out = rule(*operation.arguments, **operation.options) if rule else NotImplemented
        if out is NotImplemented:
            reads_scalar = name == "_local_scalar_dense"
            raise UnsupportedOperation(
                f"{'a branch' if reads_scalar else name} on values that depend on weights"
            )
        return out

    def _evaluate_view(self, operation: Operation) -> Any:
        """Return the view or views that `operation` creates, sharing the base's storage state."""
        base = operation.arguments[0]
        views = operation.map_tensors(to_residues).run()
        values = None if depends_on_weights(base) else operation.map_tensors(get_real_value).run()
        if isinstance(views, Tensor):
            return FiniteFieldTensor(views, values, base.dtype, base.storage_state)
        return [
            FiniteFieldTensor(view, value, base.dtype, base.storage_state)
            for view, value in zip(views, values or [None] * len(views), strict=True)
        ]

    def _reshape_in_place(self, operation: Operation) -> Tensor:
        """Apply an in-place change of shape or strides, such as `squeeze_`."""
        target = operation.arguments[0]
        if not isinstance(target, FiniteFieldTensor) or operation.name in ("resize", "set"):
            raise UnsupportedOperation(f"{operation.name} in place")
        view = self._evaluate_view(operation.to_out_of_place())
        target.residue, target.value = view.residue, view.value
        with disable_dispatch():
            target.as_strided_(view.shape, view.stride(), view.storage_offset())
        return target

    def _evaluate_cast(self, operation: Operation) -> Tensor:
        """Evaluate a dtype cast. A cast between floating-point types is the identity."""
        x = operation.arguments[0]
        dtype = operation.options.get("dtype") or x.dtype
        if dtype.is_floating_point or dtype == x.dtype or x.dtype == torch.bool:
            value = None if depends_on_weights(x) else x.get_value().clone()
            result_dtype = torch.float64 if dtype.is_floating_point else dtype
            return FiniteFieldTensor(x.residue.clone(), value, result_dtype)
        if not depends_on_weights(x):
            return self._evaluate_in_floats(operation)
        return FiniteFieldTensor(
            residues.apply_random_function(str(dtype), 0, x.residue), dtype=dtype
        )

    def _write_result(self, target: Any, result: Tensor) -> None:
        """Copy `result` into `target`, and update the state that `target`'s views share."""
        if target.shape != result.shape:
            raise UnsupportedOperation("an in-place write of a result with a different shape")
        target.residue.copy_(to_residues(result))
        target.storage_state.depends_on_weights |= depends_on_weights(result)
        covers_storage = target.residue.nbytes == target.residue.untyped_storage().nbytes()
        target.storage_state.taint = collect_taint(result, None if covers_storage else target)
        if not depends_on_weights(target):
            target.value.copy_(get_real_value(result))
        elif masks.has_offsets(result) or masks.has_offsets(target):
            masks.set_offsets(target, masks.get_offsets(result))

    def _add_epsilon(self, x: Tensor, epsilon: float) -> Tensor:
        """Return `x + epsilon`, or `x` for each entry that is far larger for all weights."""
        residue, value = to_residues(x), None
        is_dropped = torch.zeros(x.shape, dtype=torch.bool)
        if not depends_on_weights(x):
            value = get_real_value(x).double()
            is_dropped = value.abs() >= epsilons.MIN_TERM_RATIO * epsilon
            value = torch.where(is_dropped, value, value + epsilon)
        elif maximum := self._last_maximum:
            with self:
                denominators = epsilons.compute_softmax_denominators(maximum)
            self._last_maximum = None
            is_dropped = _is_among(residue, to_residues(denominators)) & (residue > 0)
        if is_dropped.any():
            self.dropped_epsilons.add(epsilon)
        total = residues.add(residue, to_residues(epsilon))
        return FiniteFieldTensor(torch.where(is_dropped, residue, total), value)

    def _evaluate_sparse_matmul(self, operation: Operation) -> Tensor:
        """Multiply a weight-independent sparse matrix by a dense one."""
        *addends, matrix, dense = operation.arguments[:3]
        if operation.name not in ("mm", "addmm", "_sparse_addmm") or not isinstance(
            dense, FiniteFieldTensor
        ):
            raise UnsupportedOperation(f"{operation.name} on a sparse tensor")
        entries = matrix.to_sparse_coo().coalesce()
        rows, columns = entries.indices()
        values = self.wrap_constant(entries.values(), computed=True)
        with self:
            out = dense.new_zeros(len(matrix), dense.shape[1])
            out = out.index_add(0, rows, dense[columns] * values[:, None])
            out = out * operation.options.get("alpha", 1)
            return out + addends[0] * operation.options.get("beta", 1) if addends else out


def _multiplies_by_held_zero(operation: Operation) -> bool:
    """Return whether a factor is 0, and is a scalar or a tensor that the module holds.

    A training loop may raise such a factor. The zeros of a graph's own masks do not count, nor do
    the options and the initial states of PyG's own layers.
    """

    def is_zero_factor(factor: Any) -> bool:
        if depends_on_weights(factor) or not (_is_held(factor) or not getattr(factor, "ndim", 0)):
            return False
        is_zero = to_residues(factor) == 0
        # One 0 suffices in a vector of coefficients. A matrix, such as an identity, is a structure.
        is_vector = is_zero.numel() == max(is_zero.shape, default=1)
        cancels = bool(is_zero.any() and (is_vector or is_zero.all()))
        return cancels and (_is_held(factor) or not is_called_by_pyg())

    factors = operation.arguments if operation.name in _PRODUCT_OPS else ()
    return operation.options.get("alpha") == 0 or any(map(is_zero_factor, factors))


def _is_among(values: Tensor, candidates: Tensor) -> Tensor:
    is_same = values.shape == candidates.shape and torch.equal(values, candidates)
    return values == candidates if is_same else torch.isin(values, candidates)


def _copy_if_weight_dependent(tensor: Tensor) -> Tensor:
    return tensor.clone() if depends_on_weights(tensor) else tensor


def _is_held(operand: object) -> bool:
    return isinstance(operand, FiniteFieldTensor) and operand.storage_state.is_held


def _make_placeholder(tensor: Tensor) -> Tensor:
    """Return an uninitialised ordinary tensor with the shape and dtype of `tensor`."""
    return torch.empty(tensor.shape, dtype=tensor.dtype)


def _find_field_operand(operation: Operation) -> FiniteFieldTensor:
    return next(tensor for tensor in operation.tensors if isinstance(tensor, FiniteFieldTensor))

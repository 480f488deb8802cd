"""A device whose data lies on the CPU and that keeps CUDA's rules. Importing this registers it.

It refuses to mix devices and to show its data to NumPy, and it adds scattered rows in any order.
"""

import numpy as np
import torch
from torch.utils._python_dispatch import return_and_correct_aliasing
from torch.utils._pytree import tree_leaves, tree_map, tree_map_only
from torch.utils.backend_registration import _setup_privateuseone_for_python_backend

_setup_privateuseone_for_python_backend("pretend")
aten = torch.ops.aten
DEVICE = torch.device("pretend:0")
MAY_MIX = (aten.copy_, aten._to_copy, aten._has_compatible_shallow_copy_type)
INDEXED = (aten.index, aten.index_put, aten.index_put_, aten._index_put_impl_)
shuffler = np.random.default_rng(0)
operations = 0


class Pretend(torch.Tensor):
    __torch_function__ = torch._C._disabled_torch_function_impl

    def __new__(cls, inner):
        self = torch.Tensor._make_wrapper_subclass(
            cls,
            inner.shape,
            inner.stride(),
            inner.storage_offset(),
            dtype=inner.dtype,
            device=DEVICE,
        )
        self.inner = inner
        return self

    def __tensor_flatten__(self):
        return ["inner"], None

    @staticmethod
    def __tensor_unflatten__(parts, *_):
        return Pretend(parts["inner"])

    def tolist(self):
        return self.inner.tolist()

    def __repr__(self):
        return f"Pretend({self.inner})"

    @classmethod
    def __torch_dispatch__(cls, func, types, args=(), kwargs=None):
        global operations
        operations += 1
        kwargs = kwargs or {}
        _require_one_device(func, args, kwargs)
        plain, options = tree_map(_to_cpu, (args, kwargs))
        out = CELLS.get(func, func)(*_shuffle_operands(func, plain), **options)
        if torch.device(kwargs.get("device") or DEVICE).type == "cpu":
            return out
        out = tree_map_only(torch.Tensor, Pretend, out)
        return return_and_correct_aliasing(func, args, kwargs, out)


def _to_cpu(value):
    if isinstance(value, torch.device):
        return torch.device("cpu")
    return value.inner if isinstance(value, Pretend) else value


def _require_one_device(func, args, kwargs):
    if func.overloadpacket in INDEXED:  # indices may lie on the CPU
        args = (args[0], *args[2:], None if isinstance(args[0], Pretend) else args[0].reshape(-1))
    tensors = [leaf for leaf in tree_leaves((args, kwargs)) if isinstance(leaf, torch.Tensor)]
    strays = [tensor for tensor in tensors if tensor.ndim and not isinstance(tensor, Pretend)]
    if strays and func.overloadpacket not in MAY_MIX:
        raise RuntimeError(f"{func}: expected all tensors to be on the same device")


def _shuffle_operands(func, args):
    if func.overloadpacket not in (aten.scatter_add_, aten.scatter_add):
        return args
    target, dim, index, source = args
    order = torch.from_numpy(shuffler.permutation(index.shape[dim]))
    return target, dim, index.index_select(dim, order), source.index_select(dim, order)


def _lstm_cell(input_gates, hidden_gates, cell, input_bias, hidden_bias):
    enter, keep, new, show = (input_gates + hidden_gates + input_bias + hidden_bias).chunk(4, 1)
    cell = keep.sigmoid() * cell + enter.sigmoid() * new.tanh()
    return show.sigmoid() * cell.tanh(), cell, input_gates


def _gru_cell(input_gates, hidden_gates, state, input_bias, hidden_bias):
    input_gates, hidden_gates = (
        (input_gates + input_bias).chunk(3, 1),
        (hidden_gates + hidden_bias).chunk(3, 1),
    )
    reset, keep = ((input_gates[i] + hidden_gates[i]).sigmoid() for i in range(2))
    return torch.lerp((input_gates[2] + reset * hidden_gates[2]).tanh(), state, keep), state


# Torch fuses these on any device, and has no CPU kernel for them.
CELLS = {
    aten._thnn_fused_lstm_cell.default: _lstm_cell,
    aten._thnn_fused_gru_cell.default: _gru_cell,
}


def _wrap_factory(func):
    return lambda *args, **options: Pretend(func(*args, **options | {"device": "cpu"}))


def _copy_tensor(source, target, *_):
    _to_cpu(target).copy_(_to_cpu(source))
    return target


_library = torch.library.Library("aten", "IMPL")
_library.impl("_copy_from", _copy_tensor, "PrivateUse1")
for _func in (
    aten.empty.memory_format,
    aten.empty_strided.default,
    aten.arange.default,
    aten.arange.start,
    aten.arange.start_step,
    aten.eye.default,
    aten.eye.m,
    aten.randperm.default,
):
    _library.impl(_func, _wrap_factory(_func), "PrivateUse1")


def _swap_tensors(old, new, swap=torch.utils.swap_tensors):
    """`Module.to` swaps a subclass even where nothing changes, and fails if it has a view."""
    if (old.device, old.dtype) != (new.device, new.dtype):
        swap(old, new)


torch.utils.swap_tensors = _swap_tensors

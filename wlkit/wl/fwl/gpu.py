"""The torch backend of k-FWL. Only digests, ranks and split flags are copied to the host."""

from dataclasses import dataclass
from inspect import unwrap

import numpy as np
import torch
from torch import Tensor

from wlkit.errors import TooLargeError, format_option
from wlkit.runtime.devices import get_free_device_memory, resolve_device
from wlkit.runtime.kernels import Array
from wlkit.runtime.memory import require_memory
from wlkit.wl import hashing
from wlkit.wl.fwl import contraction

_MAX_K = 20  # torch's CUDA kernels support at most 25 axes


class GpuBackend:
    """The `FwlBackend` that runs on the torch device `name`."""

    lanes = 1
    uses_orbits = False
    batch_tuples = 2**22

    def __init__(self, name: str) -> None:
        self.device = resolve_device(name)

    def require_capacity(self, k: int, n: int, graph_count: int, job: str) -> bool:
        if k > _MAX_K:
            raise TooLargeError(
                f"on a GPU the limit is k = {_MAX_K}; "
                f"run {job} with {format_option('device', 'cpu')}"
            )
        byte_count = (
            8 * (2 * k + 14) * max(graph_count * n**k, self.batch_tuples)
            + 8 * contraction.MAX_PRODUCTS
        )
        require_memory(byte_count, f"{job} on {self.device}", get_free_device_memory(self.device))
        return False

    def zeros(self, *shape: int) -> Tensor:
        return torch.zeros(shape, dtype=torch.int64, device=self.device)

    def to_device(self, array: Array) -> Tensor:
        return torch.as_tensor(array, device=self.device)

    def to_host(self, hashes: Tensor) -> Array:
        return hashes.cpu().numpy()

    def mix_hashes(self, hashes: Tensor, out: Tensor) -> None:
        out.copy_(unwrap(hashing.mix64)(_UInt64Tensor(hashes)).bits)

    def find_splits(self, colors: Tensor, sums: Tensor) -> Array:
        colors, order = colors.flatten(1).sort()
        sums = sums.flatten(1).gather(1, order)
        return self.to_host(
            ((colors[:, 1:] == colors[:, :-1]) & (sums[:, 1:] != sums[:, :-1])).any(1)
        )

    def contract_factors(
        self, factors: Tensor, keys: Tensor, sums: Tensor, orbits: object = ()
    ) -> None:
        contraction.contract_factors(factors, keys, sums)


@dataclass(frozen=True)
class _UInt64Tensor:
    """An int64 tensor with the unsigned operators that `mix64` needs and torch lacks."""

    bits: Tensor

    def __add__(self, other: "_Operand") -> "_UInt64Tensor":
        return _UInt64Tensor(self.bits + _to_signed(other))

    def __mul__(self, other: "_Operand") -> "_UInt64Tensor":
        return _UInt64Tensor(self.bits * _to_signed(other))

    def __xor__(self, other: "_Operand") -> "_UInt64Tensor":
        return _UInt64Tensor(self.bits ^ _to_signed(other))

    def __rshift__(self, count: np.uint64) -> "_UInt64Tensor":
        return _UInt64Tensor((self.bits >> int(count)) & (2 ** (64 - int(count)) - 1))


type _Operand = _UInt64Tensor | np.uint64


def _to_signed(value: _Operand) -> Tensor | int:
    return value.bits if isinstance(value, _UInt64Tensor) else int(value.view(np.int64))

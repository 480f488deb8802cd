"""Resolve torch devices by name. Importing this module loads torch."""

import os

import torch

from wlkit.errors import InputError, format_option
from wlkit.runtime.compat.torch_internals import get_plugin_device_type

# OpenMP's threads do not survive a fork, and a child that waits for them hangs.
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=lambda: torch.set_num_threads(1))


def resolve_device(name: str | None) -> torch.device:
    """Return the device called `name`. None selects a GPU if there is one, or else the CPU."""
    if name is None:
        return torch.device("cuda" if torch.cuda.is_available() else "cpu")
    device_type, _, index = str(name).partition(":")
    plugin_type = get_plugin_device_type()
    if device_type not in ("cpu", "cuda", plugin_type) or not (index or "0").isdecimal():
        raise InputError(f"unknown device {name!r}; use cpu, cuda or cuda:N")
    if device_type == "cuda" and int(index or 0) >= torch.cuda.device_count():
        raise InputError(
            f"there is no device {name}: torch {torch.__version__} detects "
            f"{torch.cuda.device_count()} GPUs. Use {format_option('device', 'cpu')}"
        )
    return torch.device(name)


def get_free_device_memory(device: torch.device) -> int | None:
    """Return a GPU's free bytes, including torch's cache, or None if `device` is not a GPU."""
    if device.type != "cuda":
        return None
    cached_bytes = torch.cuda.memory_reserved(device) - torch.cuda.memory_allocated(device)
    return torch.cuda.mem_get_info(device)[0] + cached_bytes

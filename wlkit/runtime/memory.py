"""Reject a job that would not fit in memory, before it starts."""

from contextlib import suppress
from decimal import Decimal
from pathlib import Path

from wlkit.errors import TooLargeError


def get_free_memory() -> int:
    """Return the available host memory in bytes, capped by the cgroup's limit if there is one."""
    import psutil

    free_bytes = int(psutil.virtual_memory().available)
    with suppress(OSError, ValueError):
        free_bytes = min(free_bytes, int(Path("/sys/fs/cgroup/memory.max").read_text()))
    return free_bytes


def require_memory(byte_count: int, job: str, free_bytes: int | None = None) -> None:
    """Raise `TooLargeError` if `job` needs more than `free_bytes`, by default the host's.

    A `byte_count` of up to 64 MiB is not checked.
    """
    if byte_count > 2**26 and byte_count > (
        available_bytes := get_free_memory() if free_bytes is None else free_bytes
    ):
        raise TooLargeError(
            f"{job} needs {_format_bytes(byte_count)} of memory; "
            f"{_format_bytes(available_bytes)} is free"
        )


def _format_bytes(byte_count: int) -> str:
    for unit, scale in (("MB", 10**6), ("GB", 10**9), ("TB", 10**12), ("PB", 10**15)):
        if byte_count < 1000 * scale:
            return f"{byte_count / scale:.1f} {unit}"
    return f"{Decimal(byte_count):.1e} bytes"

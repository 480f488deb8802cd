"""Report an exception in a user's code with the user's own file and line."""

import errno
import re
import sysconfig
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from types import FrameType

from wlkit.errors import ModelError, TooLargeError, WLKitError

WLKIT_DIRECTORY = str(Path(__file__).parents[2])
_STDLIB_DIRECTORY = sysconfig.get_path("stdlib")
_LIBRARIES = ("torch", "torch_geometric", "torch_scatter", "torch_sparse", "numpy", "scipy")
_PYG_GENERATED_FUNCTIONS = ("propagate", "collect", "edge_updater", "edge_collect")
# torch reports these allocation failures as a plain RuntimeError.
_ALLOCATION_FAILURE = re.compile(
    r"DefaultCPUAllocator: (can't allocate|not enough) memory|std::bad_alloc"
    r"|(CUDA error:|CUDA|MPS backend) out of memory|_STATUS_ALLOC_FAILED"
)


@contextmanager
def wrap_user_errors(
    description: str, activity: str | None = None, error_type: type[WLKitError] = ModelError
) -> Iterator[None]:
    """Raise any exception of the block as the error that `build_user_error` returns."""
    try:
        yield
    except (Exception, SystemExit) as error:
        if isinstance(error, WLKitError) or is_out_of_memory(error):
            raise
        raise build_user_error(error, description, activity, error_type) from error


def build_user_error(
    error: BaseException,
    description: str,
    activity: str | None = None,
    error_type: type[WLKitError] = ModelError,
) -> WLKitError:
    """Build an error which says that `description` failed, and at which line of the user's code.

    With an `activity`, such as "loading", the user's part of the traceback follows. Running out
    of memory is no fault of that code, so it gives a `TooLargeError`.
    """
    if is_out_of_memory(error):
        return TooLargeError(f"{description} ran out of memory; use fewer or smaller graphs")
    if isinstance(error, error_type):
        return error
    frames = (entry for entry in traceback.walk_tb(error.__traceback__) if is_user_frame(entry[0]))
    stack = traceback.StackSummary.extract(frames)
    location = f" at {stack[-1].filename}, line {stack[-1].lineno}" if stack else ""
    details = f"\nwhile {activity}\n{''.join(stack.format())}".rstrip() if activity else ""
    wrapped = error_type(
        f"{description} failed{location}: {type(error).__name__}: {error}{details}"
    )
    wrapped.__cause__ = error
    return wrapped


def is_out_of_memory(error: BaseException) -> bool:
    """Return whether `error` reports a failed allocation, on the host or on a device."""
    return (
        isinstance(error, MemoryError)
        or type(error).__name__ == "OutOfMemoryError"  # by name, to avoid importing torch
        or (isinstance(error, OSError) and error.errno == errno.ENOMEM)
        or (isinstance(error, RuntimeError) and bool(_ALLOCATION_FAILURE.search(str(error))))
    )


def is_library_module(module_name: str) -> bool:
    return module_name.partition(".")[0] in _LIBRARIES


def is_user_frame(frame: FrameType) -> bool:
    """Return whether `frame` runs neither wlkit, the standard library nor a numerical library."""
    path = frame.f_code.co_filename
    return not (
        is_library_module(str(frame.f_globals.get("__name__")))
        or (path.startswith(_STDLIB_DIRECTORY) and "site-packages" not in path)
        or frame.f_code.co_name in _PYG_GENERATED_FUNCTIONS  # each lies in a temporary file
        or path.startswith((WLKIT_DIRECTORY, "<frozen"))
    )

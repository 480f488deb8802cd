"""Private hooks of Numba's dispatcher, tested with Numba 0.60 to 0.68.

They only save time: where one is missing, a kernel is a plain `njit(cache=True)`. Each is needed
until Numba has a public equivalent, and each changes one dispatcher, never Numba itself.
"""

from collections.abc import Callable
from contextlib import suppress
from functools import cache
from typing import Any

import numba

_MISSING_HOOK = (ImportError, AttributeError, TypeError)


def compile_cached(function: Callable[..., Any], **options: Any) -> Any:
    """Return `njit(function)`, cached on disk if a cache directory is writable."""
    try:
        dispatcher = numba.njit(cache=True, **options)(function)
    except (RuntimeError, OSError):
        dispatcher = numba.njit(**options)(function)
    else:
        with suppress(*_MISSING_HOOK):
            dispatcher._cache.__class__ = _define_tolerant_cache()
    with suppress(*_MISSING_HOOK):
        _ignore_literal_types(dispatcher)
    return dispatcher


def is_cached_on_disk(dispatcher: Any) -> bool:
    """Return whether the disk cache holds machine code for any signature of `dispatcher`."""
    with suppress(Exception):
        return bool(dispatcher._cache._cache_file._load_index())
    return False


def intercept_compilation(
    dispatcher: Any, choose_substitute: Callable[..., Callable[..., Any] | None]
) -> None:
    """Before compiling for `args`, run `choose_substitute(*args)` instead, unless that is None.

    Numba compiles only while it has no code for the argument types, so later calls pay nothing.
    """
    with suppress(*_MISSING_HOOK):
        compile_for_args = dispatcher._compile_for_args
        dispatcher._compile_for_args = lambda *args: (
            choose_substitute(*args) or compile_for_args(*args)
        )


def _ignore_literal_types(dispatcher: Any) -> None:
    """Stop Numba from compiling a kernel again for each constant that another kernel passes."""
    from numba.core.types.misc import unliteral

    get_template = dispatcher.get_call_template
    dispatcher.get_call_template = lambda args, kwargs: get_template(
        tuple(map(unliteral, args)), kwargs
    )


@cache
def _define_tolerant_cache() -> type:
    from numba.core.caching import FunctionCache
    from numba.core.runtime import rtsys

    initialize_runtime, load = rtsys.initialize, FunctionCache._load_overload

    class TolerantCache(FunctionCache):  # type: ignore[misc]
        """A cache whose corrupt files or full disk cost a compilation, and raise no error."""

        def load_overload(self, sig: Any, target_context: Any) -> Any:
            try:
                # Numba would first import its whole compiler, a fifth of a short command's time.
                initialize_runtime(target_context)
                loaded = load(self, sig, target_context)
                # Two processes that save at once can store one's code under the other's types.
                return loaded if loaded and loaded.signature.args == tuple(sig) else None
            except Exception:
                with suppress(OSError):
                    self.flush()
                return None

        def save_overload(self, sig: Any, data: Any) -> None:
            with suppress(Exception):
                super().save_overload(sig, data)

    return TolerantCache

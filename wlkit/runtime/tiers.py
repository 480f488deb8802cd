"""Kernels that run as plain Python until compiling them would pay."""

from collections.abc import Callable
from functools import cache
from types import FunctionType
from typing import Any

import numpy as np
from numba.extending import is_jitted

from wlkit.runtime.compat.numba_hooks import intercept_compilation, is_cached_on_disk
from wlkit.runtime.kernels import kernel

MAX_INTERPRETED_STEPS = 150_000  # per kernel and process; about the time that compiling takes


def _count_elements(*args: Any) -> int:
    return sum(_count_elements(*arg) if isinstance(arg, tuple) else np.size(arg) for arg in args)


def tiered[Function: Callable[..., Any]](
    count_steps: Callable[..., float] = _count_elements,
) -> Callable[[Function], Function]:
    """Make a `kernel` that is interpreted until its calls have cost as much as compiling it.

    `count_steps` estimates the cost of a call from its arguments. The code must mean the same to
    NumPy, where `uint32 - 1` stays unsigned, as to Numba.
    """

    def decorate_kernel(function: Function) -> Function:
        compiled: Any = kernel(function)
        if not is_jitted(compiled):
            return function
        is_cached = cache(lambda: is_cached_on_disk(compiled))
        step_count = 0.0

        def choose_interpreter(*args: Any) -> Any:
            nonlocal step_count
            step_count += count_steps(*args)
            if step_count >= MAX_INTERPRETED_STEPS or is_cached():
                return None
            return lambda *args: run_interpreted(compiled, *args)

        intercept_compilation(compiled, choose_interpreter)
        return compiled

    return decorate_kernel


def run_interpreted(compiled: Any, *args: Any) -> Any:
    """Run the Python source of the kernel `compiled`."""
    with np.errstate(all="ignore"):  # hashes wrap
        result = _build_python_function(compiled)(*args)
    return result.item() if isinstance(result, np.generic) else result


@cache
def _build_python_function(compiled: Any) -> FunctionType:
    """Return the kernel's Python function, bound to those of the kernels that it calls."""
    code, names = compiled.py_func.__code__, compiled.py_func.__globals__
    callees = {
        name: _build_python_function(names[name])
        for name in code.co_names
        if is_jitted(names.get(name))
    }
    return FunctionType(code, names | callees)

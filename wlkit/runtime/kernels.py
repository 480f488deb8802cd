"""Compiled kernels, and the threads that run them."""

import os
from collections import deque
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from typing import Any, cast

import numba
from numpy.typing import NDArray

from wlkit.runtime.compat.numba_hooks import compile_cached

type Array = NDArray[Any]

THREAD_COUNT: int = numba.config.NUMBA_NUM_THREADS
_MIN_STEPS_PER_THREAD = 100_000
_MAX_STEPS_PER_CHUNK = 1_000_000_000  # Ctrl-C takes effect only between chunks


def kernel[Function: Callable[..., Any]](function: Function) -> Function:
    """Compile on first use, keep the result on disk if possible, and run without the GIL."""
    if numba.config.DISABLE_JIT:
        return function
    options = {"nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True}
    return cast(Function, compile_cached(function, **options))


# Python threads, not Numba's own: those abort under concurrent calls or after a fork.
@cache
def _get_thread_pool(process_id: int) -> ThreadPoolExecutor:
    return ThreadPoolExecutor(THREAD_COUNT, thread_name_prefix=f"wlkit-{process_id}")


def run_threaded[Job](function: Callable[[Job], object], jobs: Iterable[Job]) -> None:
    """Call `function` on each job, using every core. Calls may nest."""
    queue = deque(jobs)

    def drain_queue() -> None:
        try:
            while True:
                try:
                    job = queue.popleft()
                except IndexError:
                    return
                function(job)
        finally:
            queue.clear()

    futures = [
        _get_thread_pool(os.getpid()).submit(drain_queue)
        for _ in range(min(THREAD_COUNT, len(queue)) - 1)
    ]
    drain_queue()
    for future in futures:
        if not future.cancel():
            future.result()


def run_in_chunks(function: Callable[..., object], count: int, work: int, *args: object) -> None:
    """Call `function(start, stop, *args)` on chunks of `range(count)`; `work` is in steps."""
    chunk_count = max(
        min(work // _MIN_STEPS_PER_THREAD, 4 * THREAD_COUNT), work // _MAX_STEPS_PER_CHUNK
    )
    chunk_count = min(chunk_count, count)
    if chunk_count < 2:
        function(0, count, *args)
    else:
        run_threaded(
            lambda i: function(count * i // chunk_count, count * (i + 1) // chunk_count, *args),
            range(chunk_count),
        )

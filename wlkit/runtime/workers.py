"""Run tasks in worker processes, one per core.

Each task runs torch on one thread, so its result does not depend on the core count.
"""

import json
import os
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import BrokenExecutor
from contextlib import contextmanager, suppress
from functools import partial
from tempfile import TemporaryDirectory
from typing import IO, Any, NamedTuple

import psutil
import torch
from joblib import Parallel, delayed
from threadpoolctl import threadpool_limits  # type: ignore[import-untyped]

from wlkit.errors import TooLargeError
from wlkit.runtime.cluster import RemoteCall, run_tasks
from wlkit.runtime.kernels import THREAD_COUNT

_POLL_SECONDS = 0.2


def run_in_workers[T](
    function: Callable[..., T],
    tasks: Sequence[tuple[Any, ...]],
    cluster: str | None,
    use_workers: bool,
    shared: tuple[Any, ...] = (),
    max_workers: int = THREAD_COUNT,
) -> Iterator[T]:
    """Yield `function(*shared, *task)` for each task, in order.

    The tasks run on the Dask `cluster` if one is given, and otherwise in at most `max_workers`
    local processes. Pass `use_workers=False` if starting those would cost more than it saves.
    """
    call = partial(_run_single_threaded, function)
    if cluster or not use_workers or min(THREAD_COUNT, max_workers, len(tasks)) < 2:
        yield from run_tasks(call, tasks, cluster, shared)
        return
    workers = Parallel(
        min(THREAD_COUNT, max_workers),
        return_as="generator",
        batch_size=1,
        max_nbytes=None,
        initializer=_exit_with_parent,
        initargs=(os.getpid(),),
    )
    try:
        yield from workers(delayed(RemoteCall(call, (*shared, *task)))() for task in tasks)
    except BrokenExecutor as error:
        if "SIGKILL(" not in str(error):  # the exit code of a worker, as joblib lists it
            raise
        raise TooLargeError(
            "a worker process was killed, probably because the machine ran out of memory"
        ) from None


def _run_single_threaded[T](function: Callable[..., T], *arguments: Any) -> T:
    """Call `function` with torch and BLAS limited to one thread."""
    thread_count = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        with threadpool_limits(1, "blas"):
            return function(*arguments)
    finally:
        torch.set_num_threads(thread_count)


class ProgressChannel(NamedTuple):
    """A picklable progress callback for any process on this machine.

    It appends each update to the file `path`, and does nothing if that is None.
    """

    path: str | None = None

    def __call__(self, amount: float, detail: str = "") -> None:
        if self.path:
            # A failed progress update must not abort the run.
            with suppress(OSError), open(self.path, "a") as file:
                file.write(json.dumps([float(amount), detail]) + "\n")


@contextmanager
def open_progress_channel(advance: Callable[[float, str], None]) -> Iterator[ProgressChannel]:
    """Yield a `ProgressChannel` whose updates a background thread forwards to `advance`."""
    stop_event = threading.Event()

    def forward_updates(stream: IO[str]) -> None:
        partial_line = ""
        finished = False
        while not finished:
            finished = stop_event.wait(_POLL_SECONDS)
            *complete_lines, partial_line = (partial_line + stream.read()).split("\n")
            for line in complete_lines:
                advance(*json.loads(line))

    with TemporaryDirectory(prefix="wlkit-") as directory:
        path = os.path.join(directory, "progress")
        with open(path, "w+") as stream:
            thread = threading.Thread(target=forward_updates, args=(stream,), daemon=True)
            thread.start()
            try:
                yield ProgressChannel(path)
            finally:
                stop_event.set()
                thread.join()


def _exit_with_parent(parent_pid: int) -> None:
    """Exit this worker when process `parent_pid` ends, so that a killed run leaves no orphans."""

    def watch_parent() -> None:
        with suppress(psutil.Error):
            process = psutil.Process(parent_pid)
            while process.status() != psutil.STATUS_ZOMBIE:
                time.sleep(0.5)
        os._exit(1)

    threading.Thread(target=watch_parent, daemon=True).start()

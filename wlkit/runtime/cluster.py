"""Run independent tasks locally or on a Dask cluster, with the same results."""

import logging
import time
import warnings
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import CancelledError
from contextlib import contextmanager
from contextvars import copy_context
from typing import Any

from wlkit.errors import InputError, format_option, in_cli

_MAX_PENDING_TASKS = 64
_CONNECT_TIMEOUT_SECONDS = 10
_WORKER_TIMEOUT_SECONDS = 20
_POLL_SECONDS = 1


def run_tasks[T](
    function: Callable[..., T],
    tasks: Iterable[tuple[Any, ...]],
    cluster: str | None,
    shared: tuple[Any, ...] = (),
) -> Iterator[T]:
    """Yield `function(*shared, *task)` for each task, in order.

    `cluster` is a Dask scheduler's address, or None to run in this process. Each worker receives
    `shared` only once. At most `_MAX_PENDING_TASKS` tasks are pending, so `tasks` may be a stream.
    """
    if cluster is None:
        yield from (function(*shared, *task) for task in tasks)
        return
    with _connect_to_scheduler(cluster) as client:
        # Submit `shared` as a task: unlike scattered data, it is recomputed if its worker dies.
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Sending large graph")
            shared_futures = (
                [client.submit(RemoteCall(_SharedArguments, (shared,)), pure=False)]
                if shared
                else []
            )
        pending: deque[Any] = deque()
        for task in tasks:
            # Submit one opaque value, or Dask would search the records for nested tasks.
            pending.append(client.submit(RemoteCall(function, task), *shared_futures, pure=False))
            if len(pending) == _MAX_PENDING_TASKS:
                yield _wait_for_result(client, pending.popleft(), cluster)
        while pending:
            yield _wait_for_result(client, pending.popleft(), cluster)


@contextmanager
def _connect_to_scheduler(address: str) -> Iterator[Any]:
    """Yield a Dask client. Raise `InputError` if the scheduler is absent, or is lost meanwhile."""
    try:
        from distributed import Client, KilledWorker
        from distributed.comm import CommClosedError
    except ImportError:
        raise InputError(
            f"{format_option('cluster')} requires Dask: install wlkit[cluster]"
        ) from None
    with _suppress_dask_log():
        try:
            client = Client(address, timeout=_CONNECT_TIMEOUT_SECONDS, set_as_default=False)
        except (OSError, ValueError) as error:
            raise InputError(f"no Dask scheduler responds at {address}: {error}") from None
        with client:
            try:
                yield client
            except KilledWorker:
                raise InputError(
                    f"a task killed each Dask worker at {address} that ran it; "
                    "the workers may need more memory"
                ) from None
            except Exception as error:
                is_disconnected = isinstance(error, CancelledError | CommClosedError)
                if not is_disconnected and client.status == "running":
                    raise
                raise InputError(
                    f"lost the connection to the Dask scheduler at {address}"
                ) from None


@contextmanager
def _suppress_dask_log() -> Iterator[None]:
    """Silence logging in a command, since Dask logs a traceback for each lost connection."""
    if not in_cli.get():
        yield
        return
    logging.disable(logging.ERROR)
    try:
        yield
    finally:
        logging.disable(logging.NOTSET)


def _wait_for_result(client: Any, future: Any, address: str) -> Any:
    """Return the result of `future`. Raise `InputError` if the cluster stays without workers."""
    deadline = time.monotonic() + _WORKER_TIMEOUT_SECONDS
    while not future.done():
        try:
            future.exception(timeout=_POLL_SECONDS)
        except TimeoutError:
            if client.nthreads():
                deadline = time.monotonic() + _WORKER_TIMEOUT_SECONDS
            elif time.monotonic() > deadline:
                raise InputError(
                    f"the Dask cluster has had no workers for {_WORKER_TIMEOUT_SECONDS} seconds; "
                    f"start one with: dask worker {address}"
                ) from None
    return future.result()


class _SharedArguments:
    """Arguments that stay on a worker, wrapped because Dask would traverse a tuple."""

    def __init__(self, arguments: tuple[Any, ...]) -> None:
        self.arguments = arguments


class RemoteCall:
    """A call for another process. It carries `in_cli`, so that errors name options correctly."""

    def __init__(self, function: Callable[..., Any], arguments: tuple[Any, ...]) -> None:
        self.function = function
        self.arguments = arguments
        self.in_cli = in_cli.get()

    def __call__(self, shared: _SharedArguments | None = None) -> Any:
        context = copy_context()
        context.run(in_cli.set, self.in_cli)
        return context.run(self.function, *(shared.arguments if shared else ()), *self.arguments)

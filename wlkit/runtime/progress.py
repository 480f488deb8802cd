"""Report progress on standard error: as a bar in a terminal, and otherwise as log lines."""

import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Protocol

from wlkit.errors import escape_unprintable

_MIN_LOG_INTERVAL = 5.0  # seconds before a job's first line; later intervals grow
_MAX_LOG_INTERVAL = 60.0


class ProgressCallback(Protocol):
    """A function that reports a job's progress."""

    def __call__(self, amount: float, detail: str = "") -> None:
        """Add `amount` to the completed work. A `detail`, such as the epoch, stays displayed."""


@dataclass
class _JobProgress:
    """The state of one job. `total` is None if the amount of work is unknown."""

    title: str
    total: float | None
    completed: float = 0
    detail: str = ""
    start_time: float = field(default_factory=time.monotonic)

    def advance(self, amount: float, detail: str = "") -> None:
        self.completed += amount
        self.detail = detail or self.detail

    def format_line(self) -> str:
        percentage = f" {self.completed / self.total:.0%}" if self.total else ""
        detail = f" ({self.detail})" if self.detail else ""
        return escape_unprintable(
            f"wlkit: {self.title}{percentage}{detail}, {time.monotonic() - self.start_time:.0f} s"
        )


_is_tracking = ContextVar("is_tracking", default=False)
_logged_jobs: ContextVar[list[_JobProgress] | None] = ContextVar("logged_jobs", default=None)


@contextmanager
def track_progress(
    title: str, total: float | None, hidden: bool = False
) -> Iterator[ProgressCallback]:
    """Yield a callback that advances a job of `total` units. Nested jobs are not displayed."""
    job = _JobProgress(title, total)
    if hidden or _is_tracking.get():
        yield job.advance
        return
    token = _is_tracking.set(True)
    jobs = _logged_jobs.get() or []
    jobs.append(job)
    try:
        if _is_terminal():
            with _show_bar(job) as advance:
                yield advance
        else:
            yield job.advance
    finally:
        jobs.pop()
        _is_tracking.reset(token)


@contextmanager
def _show_bar(job: _JobProgress) -> Iterator[ProgressCallback]:
    """Display a transient progress bar for `job`, and yield the callback that advances it."""
    from rich.console import Console
    from rich.markup import escape
    from rich.progress import Progress

    with Progress(console=Console(stderr=True), transient=True, redirect_stdout=False) as bar:
        task = bar.add_task(escape(escape_unprintable(job.title)), total=job.total)

        def advance(amount: float, detail: str = "") -> None:
            text = escape(escape_unprintable(f"{job.title} ({detail})")) if detail else None
            bar.update(task, advance=amount, description=text)

        yield advance


@contextmanager
def log_progress() -> Iterator[None]:
    """Log the current job's progress periodically, unless standard error is a terminal."""
    if _is_terminal() or sys.stderr is None:
        yield
        return
    jobs = [_JobProgress("Still working", None)]
    stream = sys.stderr  # captured now, since it may be redirected while a user's model runs
    stop_event = threading.Event()

    def write_lines() -> None:
        last_write_time = start_time = time.monotonic()
        while not stop_event.wait(_MIN_LOG_INTERVAL / 10):
            job = jobs[-1]
            now = time.monotonic()
            # Wait longer outside any tracked job, since importing torch needs no progress line.
            min_interval = 3 * _MIN_LOG_INTERVAL if job is jobs[0] else _MIN_LOG_INTERVAL
            interval = min(max(min_interval, (now - start_time) / 4), _MAX_LOG_INTERVAL)
            if now - last_write_time >= interval and (
                now - job.start_time >= _MIN_LOG_INTERVAL or now - last_write_time >= 3 * interval
            ):
                last_write_time = now
                with suppress(OSError, ValueError):
                    stream.write(job.format_line() + "\n")
                    stream.flush()

    token = _logged_jobs.set(jobs)
    thread = threading.Thread(target=write_lines, daemon=True)
    thread.start()
    try:
        yield
    finally:
        stop_event.set()
        thread.join()
        _logged_jobs.reset(token)


def _is_terminal() -> bool:
    return bool(sys.stderr and sys.stderr.isatty())

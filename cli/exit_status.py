"""Map a command's exceptions and signals to error messages and exit statuses."""

import _thread
import errno
import io
import os
import signal
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

import click

from wlkit.errors import ModelError, WLKitError, escape_unprintable, in_cli
from wlkit.runtime.compat.pyg_import import PYG, REQUIREMENTS
from wlkit.runtime.user_code.errors import is_out_of_memory

from .output import print_note

_WRITE_ERRNOS = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG, errno.EIO, errno.EBADF)


class CommandGroup(click.Group):
    """A click group that adds error handling, Ctrl-C handling and progress logging."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        ctx.meta["arguments"] = list(args)  # their order reveals a wildcard expansion
        with _exit_on_errors():  # --help and --version print here
            return super().parse_args(ctx, args)

    def invoke(self, ctx: click.Context) -> Any:
        from wlkit.runtime.progress import log_progress

        if isinstance(sys.stdout, io.TextIOWrapper):
            sys.stdout.reconfigure(errors="backslashreplace")
        token = in_cli.set(True)
        try:
            with _exit_on_errors(), _enforce_interrupts(), log_progress():
                return super().invoke(ctx)
        finally:
            in_cli.reset(token)


@contextmanager
def _exit_on_errors() -> Iterator[None]:
    """Exit with status 2 on an error, 130 on Ctrl-C, or 141 on a closed pipe.

    Status 1 means a failed verdict, so no foreseeable error may exit with it.
    """
    try:
        if sys.stdout is None:
            raise OSError(errno.EBADF, "standard output is closed")
        yield
    except ModelError as error:  # its message includes the model's traceback
        _exit_with_error(*str(error).split("\n"))
    except WLKitError as error:
        _exit_with_error(str(error))
    except ImportError as error:
        if error.name not in ("torch", PYG):
            raise
        _exit_with_error(f"{error}. Run: pip install {REQUIREMENTS}")
    except KeyboardInterrupt:
        sys.exit(130)
    except BrokenPipeError:
        _redirect_to_devnull(sys.stdout)
        sys.exit(141)
    except (MemoryError, RuntimeError, OSError) as error:
        if is_out_of_memory(error):
            _exit_with_error(_describe_memory_error(error))
        if not isinstance(error, OSError) or error.errno not in _WRITE_ERRNOS:
            raise
        _redirect_to_devnull(sys.stdout)
        _exit_with_error(f"could not write {error.filename or 'the output'}: {error.strerror}")


def _describe_memory_error(error: BaseException) -> str:
    """Say which memory ran out, and which options reduce its use."""
    advice = "Use fewer or smaller graphs, or train with a smaller --batch-size or --hidden"
    if any(backend in str(error) for backend in ("CUDA", "CUBLAS", "MPS")):
        return f"the GPU ran out of memory. {advice}, or use --device cpu"
    return f"this job does not fit in memory. {advice}"


def _exit_with_error(cause: str, *details: str) -> None:
    """Print `cause` and the lines `details` to standard error, and exit with status 2."""
    try:
        print_note(f"wlkit: error: {cause}")
        for line in details:
            click.echo(escape_unprintable(line), err=True)
    except OSError:
        _redirect_to_devnull(sys.stderr)
    sys.exit(2)


def _redirect_to_devnull(stream: Any) -> None:
    """Redirect a broken `stream`, or the flush at exit would fail and change the status."""
    with suppress(AttributeError, OSError):
        os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())


@contextmanager
def _enforce_interrupts() -> Iterator[None]:
    """Ensure that Ctrl-C ends the block with `KeyboardInterrupt`.

    Compilers and imports may discard that exception in a callback, or convert it to another error.
    """
    has_default_handler = signal.getsignal(signal.SIGINT) is signal.default_int_handler
    if not has_default_handler or threading.current_thread() is not threading.main_thread():
        yield
        return
    interrupted = threading.Event()
    previous_hook = sys.unraisablehook

    def handle_sigint(*_: object) -> None:
        interrupted.set()
        raise KeyboardInterrupt

    def handle_unraisable(unraisable: Any) -> None:
        if not interrupted.is_set():
            previous_hook(unraisable)
        elif unraisable.exc_type is KeyboardInterrupt:
            retry_timers.append(threading.Timer(0.05, _thread.interrupt_main))
            retry_timers[-1].start()

    retry_timers: list[threading.Timer] = []
    signal.signal(signal.SIGINT, handle_sigint)
    sys.unraisablehook = handle_unraisable
    try:
        yield
    finally:
        for timer in retry_timers:
            timer.cancel()
        signal.signal(signal.SIGINT, signal.default_int_handler)
        if interrupted.is_set():  # keep the hook, for the finalisers of partly built objects
            raise KeyboardInterrupt from None
        sys.unraisablehook = previous_hook

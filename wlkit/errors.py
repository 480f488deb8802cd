"""Define wlkit's exceptions, and the helpers that format and validate values for messages."""

from collections.abc import Iterable
from contextvars import ContextVar
from difflib import get_close_matches

in_cli = ContextVar("in_cli", default=False)  # True while a `wlkit` command runs


class WLKitError(Exception):
    """The base class of wlkit's errors. The command line prints one and exits with status 2."""


class InputError(WLKitError, ValueError):
    """A file, graph or argument is invalid or ambiguous."""


class TooLargeError(WLKitError):
    """A job was rejected before it started, because it exceeds a size or memory limit."""


class ModelError(WLKitError):
    """A model failed to load or run, or returned an output that wlkit cannot analyse."""


def format_option(name: str, value: object = ...) -> str:
    """Format an argument as the user types it: `directed=False`, or `--undirected` if `in_cli`."""
    if not in_cli.get():
        return name if value is ... else f"{name}={value!r}"
    flag = name.replace("_", "-")
    if value is False:
        return "--undirected" if name == "directed" else f"--no-{flag}"
    return f"--{flag}" if value is ... or value is True else f"--{flag} {value}"


def format_count(count: int, noun: str) -> str:
    """Format `count` with the singular or plural of `noun`, as in "1,024 nodes"."""
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def suggest_name(name: str, candidates: Iterable[str]) -> str:
    """Return a sentence that suggests the closest of `candidates` to `name`, or lists them all."""
    candidates = list(candidates)
    if matches := get_close_matches(name.lower(), candidates, n=1):
        return f"Did you mean {matches[0]!r}?"
    return f"Valid names: {', '.join(candidates[:40]) or 'none'}."


def validate_count(name: str, value: int | None, min_value: int = 0) -> None:
    """Raise `InputError` unless `value` is None or an integer of at least `min_value`."""
    if value is not None and (not hasattr(value, "__index__") or value < min_value):
        raise InputError(f"{name} must be an integer, {min_value} or more; got {value!r}")


def escape_unprintable(text: str) -> str:
    """Escape unprintable characters, so that user-supplied text cannot control a terminal."""
    return "".join(c if c.isprintable() else c.encode("unicode_escape").decode() for c in text)

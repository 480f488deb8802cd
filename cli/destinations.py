"""Validate output paths: an output replaces only an earlier output of the same option.

CSV and graph6 have no room for a marker, so the cache records a checksum of each output instead.
"""

import hashlib
import os
import sys
from contextlib import suppress
from pathlib import Path

import click

from wlkit.errors import InputError

_OUTPUT_OPTIONS = ("html", "table", "figure", "export", "out")
_RUN_FILES = ("run.json", "results.json", "chosen.json", "predictions.csv")

overwrite_option = click.option(
    "--overwrite",
    is_flag=True,
    expose_value=False,
    callback=lambda context, _, value: context.meta.update(overwrite=value),
    help="Replace a file that is not an earlier output.",
)


def validate_destination(option: str, suffixes: tuple[str, ...] = ()) -> None:
    """Raise `InputError` if the file that `option` names is unwritable, or must not be replaced.

    Call this before the work starts. `suffixes`, if given, are the allowed file extensions.
    """
    context = click.get_current_context()
    if (path := context.params[option]) is None:
        return
    if suffixes and Path(path).suffix.lower() not in suffixes:
        raise InputError(f"{path}: the file name must end in {' or '.join(suffixes)}")
    file = Path(os.path.realpath(path))
    outputs = {
        name: os.path.realpath(v) for name in _OUTPUT_OPTIONS if (v := context.params.get(name))
    }
    in_new_run = outputs.get("out") == str(file.parent)
    in_run = in_new_run or os.path.exists(file.parent / "run.json")
    if os.path.isdir(file) or not (os.path.isdir(file.parent) or in_new_run):
        raise InputError(f"{path} is a directory, or its parent directory does not exist")
    option_names = [name for name, output in outputs.items() if output == str(file)]
    if len(option_names) > 1:
        raise InputError(f"{path} is named by both --{option_names[0]} and --{option_names[1]}")
    if in_run and file.name in _RUN_FILES:
        raise InputError(f"{path} belongs to a stored run, and would be overwritten")
    if not os.path.isfile(file) or not file.stat().st_size:
        return
    if _is_input(file, context):
        raise InputError(f"{path} is an input, and would be overwritten")
    # For graph files, --export=FILE implies --overwrite: no wildcard expands to that form.
    is_explicit = option in ("export", "out") and f"--{option}={path}" in context.meta["arguments"]
    if context.meta["overwrite"] or (is_explicit and not in_run):
        return
    if not _is_recorded_output(option, file):
        raise InputError(
            f"{path} is not an unchanged earlier output of --{option}, and would be overwritten. "
            "Name another file, or pass --overwrite"
        )


def record_output(option: str) -> None:
    """Record that the file that `option` names was just written, so that a rerun may replace it."""
    if (path := click.get_current_context().params[option]) and os.path.isfile(path):
        record_path = _get_record_path(Path(path))
        with suppress(OSError):  # without a record, a rerun asks for --overwrite
            record_path.parent.mkdir(parents=True, exist_ok=True)
            record_path.write_bytes(_compute_record(option, Path(path)))


def _is_recorded_output(option: str, file: Path) -> bool:
    """Return whether `option` wrote `file`, and the file is unchanged since."""
    with suppress(OSError):
        return _get_record_path(file).read_bytes() == _compute_record(option, file)
    return False


def _get_record_path(file: Path) -> Path:
    from wlkit.io.download import get_cache_directory

    name = hashlib.sha256(os.fsencode(os.path.realpath(file))).hexdigest()
    return get_cache_directory() / "outputs" / name


def _compute_record(option: str, file: Path) -> bytes:
    with file.open("rb") as stream:
        return f"{option} {hashlib.file_digest(stream, 'sha256').hexdigest()}".encode()


def _is_input(file: Path, context: click.Context) -> bool:
    """Return whether `file` is standard input or an argument, as in FILE@0,1 or a.py:f,b.py:g."""
    values = [value for name, value in context.params.items() if name not in _OUTPUT_OPTIONS]
    arguments = [
        argument
        for value in values
        for argument in (value if isinstance(value, tuple) else [value])
    ]
    names = [
        name
        for argument in arguments
        if isinstance(argument, str)
        for name in (argument, argument.rpartition("@")[0], *argument.replace(":", ",").split(","))
    ]
    with suppress(AttributeError, OSError, ValueError):  # standard input may be closed
        if os.path.samestat(os.fstat(sys.stdin.fileno()), file.stat()):
            return True
    return any(os.path.exists(name) and os.path.samefile(name, file) for name in names)

"""Define `wlkit hash`."""

import json
import sys
from contextlib import suppress
from typing import Any

import click

from wlkit.errors import escape_unprintable

from . import options
from .output import print_note


def _enlarge_stdin_pipe() -> None:
    """Enlarge the pipe's buffer, so the producer runs while wlkit loads and hashes. Linux only."""
    with suppress(ImportError, AttributeError, OSError):
        import fcntl

        fcntl.fcntl(sys.stdin, fcntl.F_SETPIPE_SZ, 2**20)


@click.command("hash")
@click.argument("sources", nargs=-1, required=True, metavar="SOURCE...")
@click.option(
    "--rounds",
    type=click.IntRange(min=0),
    metavar="N",
    help="Stop after N rounds. Default: when the colouring is stable.",
)
@options.wl
@options.device
@options.read_options
@options.cluster
@options.as_json
def command(
    sources: tuple[str, ...],
    rounds: int | None,
    wl: str | None,
    device: str | None,
    cluster: str | None,
    as_json: bool,
    **read_arguments: Any,
) -> None:
    """Print each graph's WL fingerprint, with its source and index.

    Two graphs have equal fingerprints if the test does not separate them. The SOURCE - reads
    graph6 from standard input.

    \b
    Examples:
      wlkit hash csl --wl 2-fwl
      geng 8 | wlkit hash - | cut -f1 | sort -u | wc -l
    """
    if "-" in sources:
        _enlarge_stdin_pipe()
    from wlkit.analysis.hash import stream_fingerprints
    from wlkit.graphs import ReadOptions
    from wlkit.records.base import SCHEMA_VERSION, collect_versions
    from wlkit.wl.api import FINGERPRINT_VERSION

    tests = list(dict.fromkeys((wl or "1-wl").split(",")))
    read_arguments = options.drop_unset(read_arguments)
    fingerprints: dict[str, list[str]] = {test: [] for test in tests}
    for chunk in stream_fingerprints(
        sources, tests, rounds, device or "cpu", cluster, ReadOptions(**read_arguments)
    ):
        for text in chunk.notes:
            print_note(f"note: {chunk.source}: {text}")
        if as_json:
            for test, column in zip(tests, chunk.columns, strict=True):
                fingerprints[test] += column
        else:
            name, (rows, *other_columns) = escape_unprintable(chunk.source), chunk.columns
            for column in other_columns:
                rows = [
                    f"{row}\t{fingerprint}" for row, fingerprint in zip(rows, column, strict=True)
                ]
            sys.stdout.write(
                "".join([f"{row}\t{name}@{i}\n" for i, row in enumerate(rows, chunk.start)])
            )
            sys.stdout.flush()
    if as_json:
        settings = {"sources": sources, "wl": tests, "rounds": rounds, **read_arguments}
        header = {"schema": SCHEMA_VERSION, "settings": settings, "versions": collect_versions()}
        click.echo(
            json.dumps(
                header | {"fingerprint_version": FINGERPRINT_VERSION, "fingerprints": fingerprints},
                indent=1,
            )
        )

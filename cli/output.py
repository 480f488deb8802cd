"""Print a command's result, and write its report files."""

import os
import sys
import textwrap
from collections.abc import Callable
from functools import wraps
from typing import TYPE_CHECKING, Any

import click

from wlkit.errors import InputError, escape_unprintable

from . import options
from .destinations import overwrite_option, record_output, validate_destination

if TYPE_CHECKING:
    from wlkit.records.base import Result

# A result, and either whether it passed or an error to raise once it has been output.
type CommandOutcome = tuple[Result, bool | InputError]


def print_note(text: str) -> None:
    """Print `text` to standard error as one escaped line, wrapped only in a terminal."""
    text = escape_unprintable(text.replace("\n", " "))
    if sys.stderr.isatty():
        text = textwrap.fill(text, 80, break_long_words=False, break_on_hyphens=False)
    click.echo(text, err=True)


def with_report_output(command: Callable[..., CommandOutcome]) -> Callable[..., None]:
    """Add --json, --html, --table, --figure and --overwrite to `command`, and output its result.

    After the output, exit with status 0 if it passed and 1 if not, or raise the error that it
    returned.
    """

    @options.as_json
    @click.option("--html", metavar="FILE", help="Write a self-contained HTML report.")
    @click.option("--table", metavar="FILE", help="Write the main table as .md, .csv or .tex.")
    @click.option("--figure", metavar="FILE", help="Write a figure as .svg, .pdf or .png.")
    @overwrite_option
    @wraps(command)
    def run_and_report(
        as_json: bool, html: str | None, table: str | None, figure: str | None, **arguments: Any
    ) -> None:
        from wlkit.io.files import write_bytes
        from wlkit.report import api as report

        validate_destination("html")
        validate_destination("table", tuple(report.TABLE_FORMATS))
        validate_destination("figure", report.FIGURE_SUFFIXES)
        result, passed = command(**options.drop_unset(arguments))
        try:
            for text in result.notes if as_json else ():
                print_note(f"note: {text}")
            click.echo(
                report.to_json(result)
                if as_json
                else report.to_text(result, "NO_COLOR" not in os.environ)
            )
        finally:  # write the files even if standard output is a closed pipe
            if html:
                write_bytes(html, report.to_html(result).encode())
                record_output("html")
            for option, path in (("table", table), ("figure", figure)):
                if path:
                    report.save(result, path)
                    record_output(option)
        if isinstance(passed, InputError):
            raise passed
        sys.exit(0 if passed else 1)

    return run_and_report

"""Define `wlkit zoo`."""

import json
from typing import Any

import click

from . import options
from .destinations import overwrite_option, record_output, validate_destination
from .output import print_note


@click.group("zoo")
def command() -> None:
    """List, describe and export the built-in graphs, pairs and suites.

    \b
    Example:
      wlkit zoo list
    """


def _print_document(as_json: bool, document: dict[str, Any], blocks: list[Any]) -> None:
    """Print `document` as JSON if `as_json` is set, and otherwise `blocks` as text."""
    from wlkit.records.base import SCHEMA_VERSION, collect_versions
    from wlkit.report import terminal

    full_document = {
        "schema": SCHEMA_VERSION,
        "settings": {},
        "versions": collect_versions(),
        **document,
    }
    click.echo(
        json.dumps(full_document, indent=1) if as_json else terminal.render_text(blocks, color=True)
    )


@command.command("list")
@options.as_json
def list_entries(as_json: bool) -> None:
    """List everything in the zoo.

    \b
    Example:
      wlkit zoo list --json
    """
    from wlkit.analysis.zoo import list_entries
    from wlkit.report.views import zoo

    document = list_entries()
    _print_document(as_json, document, list(zoo.iter_listing_blocks(document)))


@command.command("show")
@click.argument("name")
@options.as_json
def show_entry(name: str, as_json: bool) -> None:
    """Describe one entry.

    \b
    Example:
      wlkit zoo show shrikhande-vs-rook
    """
    from wlkit.analysis.zoo import describe_entry
    from wlkit.report.views import zoo

    document = describe_entry(name)
    _print_document(as_json, document, list(zoo.iter_entry_blocks(document)))


@command.command("export")
@click.argument("name")
@click.option(
    "-o", "--out", metavar="FILE", help="A .g6, .s6, .d6 or .json file. Default: standard output."
)
@click.option("--format", "format_name", metavar="NAME", help="graph6, sparse6, digraph6 or json.")
@overwrite_option
def export_entry(name: str, out: str | None, format_name: str | None) -> None:
    """Write an entry's graphs: as graph6, or as JSON if they have labels.

    \b
    Example:
      wlkit zoo export regular:12,3 --out cubic.g6
    """
    import wlkit
    from wlkit.analysis.replay import format_roots_option
    from wlkit.graphs import ReadOptions
    from wlkit.io import read_source
    from wlkit.io.writing import encode_graphs, list_lossless_formats

    validate_destination("out")
    source = read_source(name, ReadOptions())
    graphs = source.graphs
    if source.roots:
        print_note(
            "no format stores the roots; run compare with "
            + " ".join(format_roots_option(source.roots))
        )
    if out:
        wlkit.write_graphs(graphs, out, format=format_name)
        record_output("out")
    else:
        click.echo(encode_graphs(graphs, format_name or list_lossless_formats(graphs)[0]), nl=False)

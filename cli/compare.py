"""Define `wlkit compare`."""

from typing import Any

import click

import wlkit

from . import options
from .output import CommandOutcome, with_report_output


def _parse_roots(_: click.Context, __: click.Parameter, text: str | None) -> list[list[int]] | None:
    """Parse --roots, such as "0,2:0,3", into a list of node indices for each graph."""
    try:
        return [list(map(int, side.split(","))) for side in text.split(":")] if text else None
    except ValueError:
        raise click.BadParameter(
            f"expected nodes as 0:3 or links as 0,2:0,3; got {text!r}"
        ) from None


@click.command("compare")
@click.argument("a", required=False, metavar="[A B | PAIR]")
@click.argument("b", required=False, metavar="")
@options.wl
@options.model_options
@options.example
@options.domain
@options.read_options
@click.option(
    "--roots",
    metavar="I:J",
    callback=_parse_roots,
    help="Compare a node of each graph (0:3) or a link (0,2:0,3), by index from 0.",
)
@click.option(
    "--fail-on-collapse",
    is_flag=True,
    help="Exit 1 if a model collapses a pair that 1-WL separates.",
)
@with_report_output
def command(fail_on_collapse: bool, **arguments: Any) -> CommandOutcome:
    """Can each WL test and model separate two graphs?

    A and B are files. PAIR is a zoo name, a file of two graphs, or two graphs of any source, as
    in graphs.g6@3,7. With neither, it compares the classic pairs.

    \b
    Examples:
      wlkit compare c4-vs-k4
      wlkit compare a.graphml b.graphml --node-attr element --wl 1-wl,2-fwl
    """
    result = wlkit.compare(**arguments)
    return result, not (fail_on_collapse and result.flagged)

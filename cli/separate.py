"""Define `wlkit separate`."""

from typing import Any

import click

import wlkit

from . import options
from .output import CommandOutcome, with_report_output


@click.command("separate")
@click.argument("a")
@click.argument("b")
@click.option(
    "--all-nodes",
    type=int,
    metavar="N",
    help="Search every graph of up to N nodes, at most 9. Default: 8, or 7 with a model.",
)
@options.example
@options.domain
@options.layers
@options.readout
@options.weights
@options.seed
@options.device
@with_report_output
def command(**arguments: Any) -> CommandOutcome:
    """Find the smallest pair that A separates and B does not.

    Each is a test or a model: a built-in name, file.py:name, or a model that wlkit train saved.

    \b
    Examples:
      wlkit separate 2-fwl 1-wl
      wlkit separate sswl model.py:build
    """
    return wlkit.separate(**arguments), True

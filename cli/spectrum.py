"""Define `wlkit spectrum`."""

from typing import Any

import click

import wlkit

from . import options
from .output import CommandOutcome, with_report_output


@click.command("spectrum")
@click.argument("graph", required=False)
@options.build_models_option("gcn,gin,gat,cheb")
@click.option(
    "--layers",
    type=int,
    metavar="N",
    help="Report the Dirichlet energy to at least this depth. Default: 16.",
)
@options.example
@options.domain
@options.weights
@options.seed
@options.device
@options.read_options
@with_report_output
def command(**arguments: Any) -> CommandOutcome:
    """What is the frequency response of a layer?

    GRAPH is a file or a zoo graph, by default karate.

    \b
    Example:
      wlkit spectrum karate --models gcn,cheb --html spectrum.html
    """
    return wlkit.spectrum(**arguments), True

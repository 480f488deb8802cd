"""Define `wlkit count`."""

from typing import Any

import click

import wlkit

from . import options
from .output import CommandOutcome, with_report_output


@click.command("count")
@click.option(
    "--patterns",
    metavar="LIST",
    help="Cycles, paths and cliques by node count (c3,p4,k4), or a file of graphs. "
    "Default: c3 to c8, p3 to p8, and k4.",
)
@click.option("--homomorphisms", is_flag=True, help="Count homomorphisms, not subgraphs.")
@options.level
@options.wl
@options.build_models_option("none")
@options.example
@options.domain
@options.layers
@options.readout
@options.weights
@options.seed
@options.device
@with_report_output
def command(**arguments: Any) -> CommandOutcome:
    """Which patterns can these tests and models count?

    Every "no" comes with two indistinguishable graphs whose counts differ.

    \b
    Examples:
      wlkit count --wl 1-wl,swl-vs,2-fwl
      wlkit count --models model.py:build --patterns c3,c6 --level node
    """
    return wlkit.count(**arguments), True

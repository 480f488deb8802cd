"""Define `wlkit audit`."""

from typing import Any

import click

import wlkit

from . import options
from .output import CommandOutcome, with_report_output

target_options = options.compose_decorators(
    click.option(
        "--target", metavar="NAMES", help="The target columns. Default: the declared one."
    ),
    click.option(
        "--task",
        type=click.Choice(["classification", "regression", "multitask"]),
        help="Required if the target values are ambiguous.",
    ),
    click.option(
        "--splits", metavar="SPLITS", help="A JSON file, a column, masks, scaffold or ogb-scaffold."
    ),
)


@click.command("audit")
@click.argument("dataset")
@target_options
@options.level
@click.option(
    "--pairs", metavar="FILE", help="Candidate links, with targets. Default: all pairs of nodes."
)
@options.build_models_option("none")
@options.example
@options.domain
@options.wl
@click.option(
    "--layers",
    type=int,
    metavar="N",
    help="Depth of the built-in models, and the minimum depth reported. Default: 3.",
)
@options.readout
@options.build_features_option("labels, or constant if there are none")
@options.device
@options.read_options
@with_report_output
def command(**arguments: Any) -> CommandOutcome:
    """Is expressivity what limits a model on a data set?

    It computes upper bounds on the score, without training. DATASET is the name of a TU data set,
    a file or a directory.

    \b
    Examples:
      wlkit audit MUTAG --no-edge-labels
      wlkit audit bbbp.csv --target p_np --models model.py:build
      wlkit audit cora.npz --level node
    """
    return wlkit.audit(**arguments), True

"""Define `wlkit check`."""

from typing import Any

import click

import wlkit

from . import options
from .output import CommandOutcome, with_report_output


@click.command("check")
@click.argument("model")
@click.option(
    "--expect",
    metavar="TEST",
    help="Exit 1 unless the model matches this test, such as 1-wl, sswl or geo-angle.",
)
@click.option(
    "--symmetry",
    metavar="se3|e3",
    help="Exit 1 unless the model respects translation and rotation, and for e3 reflection.",
)
@click.option("--layers", type=int, metavar="N", help="The model's depth. Default: measured.")
@click.option(
    "--graphs", metavar="SOURCE", multiple=True, help="Also test soundness on these graphs."
)
@options.example
@options.domain
@options.readout
@options.weights
@options.seed
@options.device
@options.read_options
@with_report_output
def command(graphs: tuple[str, ...], **arguments: Any) -> CommandOutcome:
    """Is a model sound, what does it read, and how expressive is it?

    A sound model is finite, deterministic and permutation invariant, and its output for a graph
    does not depend on the batch. It matches a test if it separates every pair that the test does.

    MODEL is a built-in name, file.py:factory, package.module:factory, or a model that wlkit train
    saved. The command exits 1 unless the model is sound and shown to match --expect.

    \b
    Examples:
      wlkit check gcn
      wlkit check model.py:build --expect 1-wl
      wlkit check 'model.py:build(hidden=64)' --graphs MUTAG
    """
    result = wlkit.check(graphs=graphs or None, **arguments)
    return result, result.passed

"""Define `wlkit train`."""

from typing import Any

import click

import wlkit

from . import options
from .audit import target_options
from .output import CommandOutcome, with_report_output


@click.command("train")
@click.argument("dataset")
@options.build_models_option("gin. The baselines are wl-kernel and wl-oa", allow_none=False)
@options.example
@options.domain
@click.option("--epochs", type=int, metavar="N", help="Default: 100.")
@click.option("--folds", type=int, metavar="N", help="Default: 10. With --splits, its first N.")
@target_options
@click.option(
    "--groups", metavar="NAME", help="A column, or scaffold. Each group stays in one fold."
)
@click.option("--repeats", type=int, metavar="N", help="Repeat all folds with N seeds. Default: 1.")
@click.option(
    "--metric",
    type=click.Choice(["accuracy", "auc", "rmse", "mae"]),
    help="The selection metric. Default: accuracy; rmse for regression; auc for multitask.",
)
@click.option("--patience", type=int, metavar="N", help="Stop early, N epochs after the best one.")
@options.build_features_option("labels; values if they are measurements; degree if there are none")
@click.option("--batch-size", type=int, metavar="N", help="Default: 32.")
@click.option("--hidden", type=int, metavar="N", help="The hidden width. Default: 64.")
@click.option("--layers", type=int, metavar="N", help="Default: 4.")
@click.option(
    "--lr", type=float, help="Adam's learning rate, halved every 50 epochs. Default: 0.001."
)
@click.option("--dropout", type=float, help="The rate before the last linear layer. Default: 0.5.")
@options.readout
@click.option(
    "--grid", metavar="FILE", help="A TOML file of lists to sweep, such as hidden = [32, 64]."
)
@options.seed
@click.option(
    "--device", metavar="NAME", help="cpu, cuda or cuda:N. Default: a GPU if there is one."
)
@options.run_directory
@options.cluster
@options.read_options
@with_report_output
def command(**arguments: Any) -> CommandOutcome:
    """Cross-validate models, and report bounds on their scores.

    DATASET is the name of a TU data set, a file, a directory, or the generated set hubs.

    \b
    Examples:
      wlkit train hubs --models gin,gcn-mean,sage-max --epochs 10
      wlkit train NCI1 --models gin,wl-kernel --out runs/nci1
      wlkit train bbbp.csv --splits scaffold --metric auc --repeats 5
    """
    return wlkit.cross_validate(**arguments), True

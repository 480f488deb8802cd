"""Define the `wlkit` command group and its entry point."""

import gc
import os

import click

from wlkit import __version__
from wlkit.runtime.compat.shutdown import skip_final_garbage_collection

from . import audit, check, compare, count, hash, separate, spectrum, suite, train, zoo
from .exit_status import CommandGroup


@click.group(
    cls=CommandGroup,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 80},
    commands=[
        module.command
        for module in (compare, hash, suite, check, separate, count, audit, train, spectrum, zoo)
    ],
)
@click.version_option(__version__, prog_name="wlkit")
def main() -> None:
    """Can my GNN tell these graphs apart, and if not, why not?

    A test is a Weisfeiler-Lehman (WL) test, such as 1-wl. A model separates a pair of graphs if
    some weights give them different outputs, and collapses it otherwise. The zoo is the built-in
    collection of graphs.

    \b
    Example:
      wlkit compare c4-vs-k4
    """


def run() -> None:
    """Configure the process, and run the `wlkit` command."""
    # Numba and torch create millions of objects on import, and none of them is garbage.
    gc.set_threshold(200_000)
    os.environ.setdefault("OPENBLAS_THREAD_TIMEOUT", "12")  # idle BLAS threads otherwise busy-wait
    skip_final_garbage_collection()
    main(prog_name="wlkit")

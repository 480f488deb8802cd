"""Define `wlkit suite`."""

from typing import Any

import click

import wlkit
from wlkit.errors import InputError, WLKitError

from . import options
from .destinations import record_output, validate_destination
from .output import CommandOutcome, print_note, with_report_output


@click.command("suite")
@click.argument("sources", nargs=-1, required=True, metavar="SOURCE...")
@click.option(
    "--pairs",
    type=click.Choice(["all", "consecutive"]),
    help="Which graphs are paired. Default: as the suite defines, or all.",
)
@options.level
@click.option(
    "--show",
    type=click.Choice(["counts", "brec", "subsumption"]),
    help="The main table: counts (default), BREC's four columns, or pairwise subsumption.",
)
@options.wl
@options.model_options
@options.example
@options.domain
@options.read_options
@click.option(
    "--export", metavar="FILE", help="Write the listed flagged pairs as .g6, .s6, .d6 or .json."
)
@click.option(
    "--missed",
    metavar="NAME",
    help="Export instead all pairs that this test or model does not separate.",
)
@click.option(
    "--max-pairs",
    type=int,
    metavar="N",
    help="Flagged pairs to list for each model and cause. Default: 100.",
)
@click.option("--fail-on-collapse", is_flag=True, help="Exit 1 if any pair is flagged.")
@click.option(
    "--protocol",
    type=click.Choice(["wlkit", "rpc"]),
    help="rpc is BREC's protocol, which trains one model per pair.",
)
@click.option("--seeds", type=int, metavar="N", help="How many seeds rpc runs. Default: 10.")
@options.run_directory
@options.cluster
@with_report_output
def command(
    fail_on_collapse: bool, export: str | None = None, missed: str | None = None, **arguments: Any
) -> CommandOutcome:
    """Count the verdicts of compare over many pairs.

    A SOURCE is a graph file, a TU data set, a zoo suite, or brec. Each is a separate category. A
    pair is flagged if a model collapses it although 1-WL separates it.

    \b
    Examples:
      wlkit suite csl --wl 1-wl,2-fwl --models gin,ppgn
      wlkit suite graphs.g6 --pairs consecutive --export flagged.g6
    """
    from wlkit.analysis.suite import pairs

    if missed and not export:
        raise InputError("--missed selects the pairs to export, so it requires --export FILE")
    if export and arguments.get("level", "graph") != "graph":
        raise InputError("--export requires --level graph; use --json for pairs of nodes or links")
    if arguments.get("protocol") == "rpc" and ((export and not missed) or fail_on_collapse):
        raise InputError(
            "--protocol rpc flags no pairs, so --fail-on-collapse does not apply, "
            "and --export requires --missed"
        )
    validate_destination("export", (".g6", ".s6", ".d6", ".json"))
    result = wlkit.suite(**arguments)
    if export:
        try:
            if missed:
                graphs = pairs.collect_missed_graphs(result, missed, arguments.get("max_pairs"))
            else:
                graphs = pairs.collect_flagged_graphs(result)
            wlkit.write_graphs(graphs, export)
            record_output("export")
        except WLKitError as error:  # report the counts before raising this
            return result, InputError(error)
        kind = "missed" if missed else "flagged"
        print_note(f"wrote {len(graphs) // 2:,} {kind} pairs to {export} (see --max-pairs)")
    has_flagged_pairs = any(getattr(count, "flagged", 0) for count in result.models.values())
    return result, not (fail_on_collapse and has_flagged_pairs)

"""Dispatch from a result's type to the view of its command."""

from collections.abc import Callable, Iterator
from typing import Any

from wlkit.records.audit import Audit
from wlkit.records.base import Result
from wlkit.records.check import CheckResult
from wlkit.records.compare import Comparison
from wlkit.records.count import Counting
from wlkit.records.separate import Separation
from wlkit.records.spectrum import Spectrum
from wlkit.records.suite import SuiteResult
from wlkit.records.train import Training
from wlkit.report.blocks import Block, Table, Text
from wlkit.report.views import audit, check, compare, count, separate, spectrum, suite, train

# result type -> (command name, function that yields its blocks, function that builds its table)
_VIEWS: dict[type, tuple[str, Callable[[Any], Iterator[Block]], Callable[[Any], Table]]] = {
    Comparison: ("compare", compare.iter_blocks, compare.build_table),
    SuiteResult: ("suite", suite.iter_blocks, suite.build_table),
    CheckResult: ("check", check.iter_blocks, check.build_table),
    Separation: ("separate", separate.iter_blocks, separate.build_table),
    Counting: ("count", count.iter_blocks, count.build_table),
    Audit: ("audit", audit.iter_blocks, audit.build_table),
    Training: ("train", train.iter_blocks, train.build_table),
    Spectrum: ("spectrum", spectrum.iter_blocks, spectrum.build_table),
}


def get_title(result: Result) -> str:
    """Return the command that produces `result`, such as "wlkit compare"."""
    return f"wlkit {_VIEWS[type(result)][0]}"


def iter_blocks(result: Result) -> list[Block]:
    """Return all blocks of the report of `result`, followed by its notes."""
    notes = [Text(f"Note: {note}", "quiet") for note in result.notes]
    return [*_VIEWS[type(result)][1](result), *notes]


def build_main_table(result: Result) -> Table:
    """Return the table that `--table` and `Result.to_table` export."""
    return _VIEWS[type(result)][2](result)

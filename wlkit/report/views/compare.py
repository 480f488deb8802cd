"""The report of `wlkit compare`."""

from collections.abc import Iterator

from wlkit.records.base import SourceLocation
from wlkit.records.compare import Comparison, Distinction, PairResult, Verdict
from wlkit.report.blocks import (
    Block,
    Cell,
    Drawing,
    Heading,
    Row,
    Summary,
    Table,
    Text,
    format_size,
)
from wlkit.report.views.method import summarize_methods

_ISOMORPHISM_TEXTS = {
    "isomorphic": "a mapping of the nodes was found and verified",
    "not isomorphic": "no mapping of the nodes preserves all edges and labels",
    "undecided": "the search reached its limit; equal colours do not prove isomorphism",
}
_CONGRUENCE_TEXTS = {
    "rotation": ("congruent", "a rotation and a translation map one graph to the other"),
    "mirror": ("mirror images", "only a motion with a reflection maps one graph to the other"),
    "no": ("not congruent", "no rigid motion preserves all coordinates, edges and labels"),
    "undecided": ("undecided", "the search reached its limit"),
}
_VERDICT_CELLS = {
    "separated": Cell("yes", "good"),
    "collapsed": Cell("no", "quiet"),
    "inconclusive": Cell("?", "unsure"),
}
_VERDICT_PHRASES = {
    "separated": "separates the pair",
    "collapsed": "gives equal outputs for the pair",
    "inconclusive": "has no verdict",
}
_COLUMNS = ("name", "verdict", "why")


def iter_blocks(result: Comparison) -> Iterator[Block]:
    """Yield the report: a section for each pair, the methods, and an overview of several pairs."""
    for pair in result.pairs:
        sizes = " and ".join(format_size(size.nodes, size.edges) for size in pair.graphs)
        yield Heading(
            pair.name, (pair.shows or sizes) + (" (compared at the roots)" if pair.roots else "")
        )
        yield from iter_pair_blocks(pair)
    if any(pair.models for pair in result.pairs):
        flagged_count = len(result.flagged)
        test = "1-WL or geo-distance" if result.pairs[0].congruence else "1-WL"
        summary = (
            f"{flagged_count} flagged: COLLAPSED marks a model that fails where {test} succeeds."
        )
        yield Text(summary if flagged_count else "Nothing flagged.")
        yield from summarize_methods(
            (name, verdict.method) for pair in result.pairs for name, verdict in pair.models.items()
        )
    if len(result.pairs) > 1:
        legend = "NO: a model fails where 1-WL succeeds; ?: inconclusive"
        yield Summary(
            [Heading(f"{len(result.pairs)} pairs: separated?", legend), _build_overview(result)]
        )


def iter_pair_blocks(pair: PairResult, model: str | None = None) -> Iterator[Block]:
    """Yield the pair's drawing, which opens on the view of `model`, and its table of results."""
    captions = {name: _format_caption(name, verdict) for name, verdict in pair.models.items()}
    yield Drawing(pair.name, lambda: pair.picture().with_first_view(model), captions)
    yield Table(_COLUMNS, list(_iter_rows(pair)), prose=True, hanging_indent=True)


def build_table(result: Comparison) -> Table:
    """Build the table for export, with one row for each pair and test or model."""
    rows: list[Row] = [
        [pair.name, name, verdict_cell, f"{detail_cell.text} {detail_cell.code}".strip()]
        for pair in result.pairs
        for name, verdict_cell, detail_cell in _iter_rows(pair)
    ]
    return Table(("pair", *_COLUMNS), rows, prose=True)


def _build_overview(result: Comparison) -> Table:
    """Build the table that marks, for each pair, which tests and models separate it."""

    def get_verdict_cell(verdict: Verdict) -> Cell:
        return Cell("NO", "bad") if verdict.flagged else _VERDICT_CELLS[verdict.verdict]

    rows = [
        [
            Cell(pair.name, link=pair.name),
            *(
                _VERDICT_CELLS["separated" if distinction else "collapsed"]
                for distinction in pair.wl.values()
            ),
            *map(get_verdict_cell, pair.models.values()),
        ]
        for pair in result.pairs
    ]
    return Table(("pair", *result.pairs[0].wl, *result.pairs[0].models), rows)


def _iter_rows(pair: PairResult) -> Iterator[list[Cell]]:
    """Yield the name, verdict and details of each test, the isomorphism search and each model."""
    for distinction in pair.wl.values():
        yield [Cell(distinction.test), *_build_test_cells(distinction)]
    if pair.congruence:
        verdict_text, explanation = _CONGRUENCE_TEXTS[pair.congruence]
        yield [Cell("exact search"), Cell(verdict_text, "quiet"), Cell(explanation)]
    elif pair.isomorphism and not any(pair.wl.values()):
        yield [
            Cell("exact search"),
            Cell(pair.isomorphism, "quiet"),
            Cell(_ISOMORPHISM_TEXTS[pair.isomorphism]),
        ]
    for name, verdict in pair.models.items():
        verdict_cell, lines = _format_verdict(verdict)
        yield [
            Cell(name),
            verdict_cell,
            build_location_cell(lines, verdict.lost_at, verdict.source_line),
        ]


def _format_caption(name: str, verdict: Verdict) -> str:
    """Return the caption of a model's view in the drawing."""
    fix = verdict.fix and f"Fix: {verdict.fix}"
    explanation = f": {verdict.explanation}" if verdict.explanation else ""
    return ". ".join(
        filter(None, [f"{name} {_VERDICT_PHRASES[verdict.verdict]}{explanation}", fix])
    )


def _build_test_cells(distinction: Distinction) -> tuple[Cell, Cell]:
    """Return the verdict cell and the details cell of a WL test."""
    if not distinction:
        return Cell("no difference", "quiet"), Cell("equal colours at every round")
    prefix = f"{distinction.rounds_of} " if distinction.rounds_of else ""
    return Cell("distinguishes", "good"), Cell(
        f"{prefix}round {distinction.round}: {distinction.witness}"
    )


def build_location_cell(
    lines: list[str], location: SourceLocation | None, source_line: str | None
) -> Cell:
    """Build a cell of `lines`, followed by the location and source line of the lost difference."""
    location_lines = [f"lost in {location}{':' if source_line else ''}"] if location else []
    return Cell("\n".join([*lines, *location_lines]), code=source_line or "")


def _format_verdict(verdict: Verdict) -> tuple[Cell, list[str]]:
    """Return the verdict cell of a model, and the lines of its details."""
    margin = (
        f"{verdict.distance / verdict.noise:.0e} × noise"
        if verdict.p_value is None
        else f"p = {verdict.p_value:.1g}"
    )
    scores = []
    if verdict.link_scores:
        scores = ["link scores: {:.6g} and {:.6g}".format(*verdict.link_scores)]
    if verdict.verdict == "separated":
        return Cell("separated", "good"), [
            f"{margin}, beyond 1-WL" if verdict.beyond_wl else margin,
            *scores,
        ]
    if verdict.verdict == "inconclusive":
        return Cell("inconclusive", "unsure"), [
            str(verdict.explanation),
            *scores,
        ]
    lines = [f"{'proved' if verdict.proved else 'not proved'}: {verdict.explanation}", *scores]
    lines += ["confuses {} and {}".format(*verdict.confused)] if verdict.confused else []
    lines += [f"fix: {verdict.fix}"] if verdict.fix else []
    return Cell("COLLAPSED", "bad") if verdict.flagged else Cell("collapsed", "quiet"), lines

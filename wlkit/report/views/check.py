"""The report of `wlkit check`."""

from collections.abc import Iterator

from wlkit.errors import format_count
from wlkit.records.check import CheckResult, ColumnUsage, Counterexample, InputUsage
from wlkit.report.blocks import (
    Block,
    Cell,
    Code,
    Drawing,
    HasseDiagram,
    Heading,
    Row,
    Table,
    Text,
    Tone,
    build_count_cell,
)
from wlkit.report.diagnosis import format_names
from wlkit.report.views.compare import build_location_cell
from wlkit.report.views.inputs import iter_domain_rows, iter_input_blocks, iter_type_rows
from wlkit.report.views.method import describe_method
from wlkit.report.views.symmetry import build_symmetry_table, format_points

_STATUS_TONES: dict[str, Tone] = {"matches": "good", "falls short": "", "undecided": "unsure"}


def iter_blocks(result: CheckResult) -> Iterator[Block]:
    """Yield the report: soundness, input usage, the levels and the smallest counterexample."""
    success_label = "passed" if result.expect else "sound"
    if "broken" in (result.symmetry or {}).values() and not result.expect:
        success_label = "sound, with a broken symmetry"
    yield Heading(result.model, success_label if result.passed else result.outcome.upper())
    yield Text(f"Evaluated: {describe_method(result.method)}.", "quiet")
    yield from iter_input_blocks(result)
    yield Heading("1. Soundness")
    yield Table(("property", "holds"), list(_iter_soundness_rows(result)), prose=True)
    if result.finite:
        yield Heading("2. Input usage")
        yield Table(
            ("input", "read"),
            list(_iter_usage_rows(result.reads, result.unused_parameters)),
            prose=True,
        )
    if result.motions:
        yield Heading("Symmetry")
        yield build_symmetry_table(result.motions)
    if result.levels:
        depth = f"at depth {result.depth}, from {result.depth_from}"
        yield Heading(
            "3. Comparison with WL tests", depth if result.depth else "the depth is unknown"
        )
        yield build_table(result)
        yield _build_order_diagram(result)
        yield Text(
            "Rounds: how many of the test's rounds the model matches. Within: the model separates "
            "no pair that the test cannot. Decisive: pairs that the test separates and no weaker "
            "test does.",
            "quiet",
        )
    yield Text(_format_summary(result), "" if result.passed else "bad")
    if result.counterexample:
        yield from _iter_counterexample_blocks(result.counterexample)
    elif result.command:
        yield Text("To reproduce the result:")
        yield Code(result.command)


def build_table(result: CheckResult) -> Table:
    """Build the table of the model's result at each level."""
    rows: list[Row] = [
        [
            name,
            Cell(level.status, _STATUS_TONES[level.status]),
            "none" if level.matched is None else build_count_cell(level.matched),
            "yes" if level.within else "no",
            build_count_cell(level.decisive),
            build_count_cell(sum(counts.misses for counts in result.ladder[name].values())),
        ]
        for name, level in result.levels.items()
    ]
    return Table(("test", "the model", "rounds", "within", "decisive pairs", "misses"), rows)


def _iter_soundness_rows(result: CheckResult) -> Iterator[Row]:
    properties = {
        "finite": result.finite,
        "deterministic": result.deterministic,
        "permutation invariant": result.permutation_invariant,
        "batch independent": result.batch_independent,
    }
    for name, holds in properties.items():
        yield [name, Cell("yes", "good") if holds else Cell("NO", "bad")]
    if result.culprit:
        yield ["at fault", result.culprit]
    if result.evidence:
        yield ["evidence", result.evidence]
    if names := result.unregistered_parameters:
        advice = "no optimiser would train them; hold them in an nn.ModuleList or nn.ParameterList"
        yield ["unregistered", Cell(f"{format_names(names)}: {advice}", "bad")]
    if result.error:
        yield ["error", Cell("; ".join(result.error.splitlines()[:2]), "bad")]
    yield from iter_domain_rows(result)
    if result.skipped:
        yield ["skipped", f"{result.skipped:,} graphs, which the model's transform rejects"]


def _iter_usage_rows(usage: InputUsage, unused_parameters: tuple[str, ...]) -> Iterator[Row]:
    for name, column_usage in {**usage.fields, "direction": [usage.direction]}.items():
        yield [name, _build_usage_cell(column_usage)]
    if usage.types:
        yield from iter_type_rows(usage.types)
    yield [
        "parameters",
        Cell(f"never used: {format_names(unused_parameters)}", "unsure")
        if unused_parameters
        else Cell("all", "good"),
    ]


def _build_usage_cell(column_usage: ColumnUsage) -> Cell:
    """Build the cell that says which columns of one input are unused or undetermined."""
    if all(column_usage):
        return Cell(
            "yes" if len(column_usage) == 1 else f"all {len(column_usage):,} columns", "good"
        )
    if len(set(column_usage)) == 1:
        return Cell("not known" if column_usage[0] is None else "no", "unsure")
    parts = []
    for usage, prefix in ((False, "not columns"), (None, "not known for columns")):
        if indices := [str(i) for i, is_used in enumerate(column_usage) if is_used is usage]:
            parts.append(f"{prefix} {format_names(indices)}")
    return Cell("; ".join(parts), "unsure")


def format_notes(result: CheckResult) -> tuple[str, ...]:
    """Return the notes on the user's graphs, and on the graphs that were not tested."""
    notes = list(result.input_notes)
    if not result.tested_node_labels:
        notes.append("the model accepts only one node label, so coloured graphs were omitted")
    if count := result.omitted_graph_count:
        notes.append(f"{count:,} of your graphs were omitted; a random sample was tested")
    return tuple(notes)


def _build_order_diagram(result: CheckResult) -> HasseDiagram:
    """Build the Hasse diagram of the levels, with the model's position in it."""
    levels = result.levels
    matched_levels = {name for name, level in levels.items() if level.status == "matches"}
    return HasseDiagram(
        "The model among the tests, with the weakest at the bottom",
        {name: level.above for name, level in levels.items()},
        result.model,
        matched_levels,
        {name for name, level in levels.items() if level.within},
    )


def _format_summary(result: CheckResult) -> str:
    """State the model's level, and its status against 1-WL and the expected test."""
    if not result.levels and not result.method.faults and result.motions:
        sentences = ["The output changes under a rigid motion, so the model is given no level."]
    elif not result.levels:
        sentences = ["The model is unsound, so it is given no level."]
    elif result.matched_level:
        rounds = format_count(result.levels[result.matched_level].rounds, "round")
        sentences = [f"The model matches {result.matched_level} for {rounds}."]
    else:
        sentences = ["The model matches no test."]
    if broken := [name for name, motion in result.motions.items() if motion.status == "broken"]:
        sentences.append(f"It does not respect {' or '.join(broken)}.")
    if result.radius:
        sentences.append(f"It joins the nodes within about {result.radius:.2g}, as the tests did.")
    if result.level == "link" and result.levels:
        quantifier = "some" if result.beyond_1wl else "no tested"
        sentences.append(f"It separates {quantifier} links whose endpoints 1-WL cannot tell apart.")
    elif result.beyond_1wl:
        sentences.append("It separates some pairs that 1-WL cannot at any depth.")
    if result.inconclusive and result.levels:
        pairs = f"{result.inconclusive:,}, the smallest being {result.open_pair}"
        sentences.append(f"Pairs neither proved equal nor separated: {pairs}.")
    for name in dict.fromkeys(filter(result.levels.__contains__, ("1-wl", result.expect or ""))):
        level = result.levels[name]
        rounds = format_count(level.rounds, "round")
        if level.status == "falls short":
            sentences.append(f"It falls short of {rounds} of {name}.")
        elif level.status == "undecided":
            reason = (
                "some pairs are inconclusive"
                if level.decisive
                else "no pair is decisive at that depth"
            )
            sentences.append(f"Whether it matches {rounds} of {name} is undecided: {reason}.")
    return " ".join(sentences + ([f"Expected: {result.expect}."] if result.expect else []))


def _iter_counterexample_blocks(counterexample: Counterexample) -> Iterator[Block]:
    yield Heading(
        "4. Smallest counterexample", f"{counterexample.level} separates {counterexample.name}"
    )
    yield Drawing(counterexample.name, counterexample.picture)
    rows: list[Row] = []
    for index, (name, size) in enumerate(zip("ab", counterexample.graphs, strict=True)):
        edges = " ".join(f"{u}-{v}" for u, v in counterexample.edge_lists[index]) or "none"
        parts = [
            format_count(size.nodes, "node"),
            f"edges {edges}" if size.edges <= 20 else f"graph6 {counterexample.graph6[index]}",
        ]
        if counterexample.roots:
            parts.append("link {}-{}".format(*counterexample.roots[index]))
        for title, labels in (
            ("colours", counterexample.labels),
            ("edge labels", counterexample.edge_labels),
        ):
            if labels:
                parts.append(f"{title} {' '.join(map(str, labels[index]))}")
        if counterexample.positions:
            parts.append(f"at {format_points(counterexample.positions[index])}")
        rows.append([name, "; ".join(parts)])
    rows.append(
        ["margin", f"distance {counterexample.distance:.1e}, noise {counterexample.noise:.1e}"]
    )
    cause = build_location_cell(
        [counterexample.likely_cause], counterexample.lost_at, counterexample.source_line
    )
    rows.append(["proved cause" if counterexample.proved else "not proved", cause])
    if counterexample.fix:
        rows.append(["fix", counterexample.fix])
    yield Table(("", ""), rows, prose=True)
    yield Text("To reproduce the collapse, and to keep it as a test:")
    yield Code(counterexample.command)
    yield Code(counterexample.pytest)

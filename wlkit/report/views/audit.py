"""Write the report of `wlkit audit`."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from math import ceil, log10
from statistics import fmean

from wlkit.errors import format_count, format_option
from wlkit.records.audit import (
    Audit,
    BoundsByRound,
    Conclusion,
    Conflict,
    EquivalentItems,
    Remedy,
    SubsetBounds,
)
from wlkit.report.blocks import (
    Block,
    Examples,
    Heading,
    LineChart,
    Row,
    Series,
    Table,
    Text,
    Tone,
    build_count_cell,
    format_percent,
)
from wlkit.report.geometry import GEOMETRIC_FIXES
from wlkit.report.views.audit_examples import iter_examples
from wlkit.report.views.metrics import METRICS

_MAX_LISTED = 5
_MAX_NAME_LENGTH = 60
_MODELS_BY_TEST = {"1-wl": "message passing", "geo-distance": "a model of edge lengths"}
_KIND_ORDER = ("merged", "same-features", "undecided", "duplicates")


def iter_blocks(result: Audit) -> Iterator[Block]:
    """Yield the report: conclusions, bounds by depth, target and split, then the conflicts."""
    yield Heading(result.dataset, _format_sizes(result))
    for name in result.models or list(result.conclusions)[-1:]:
        yield from _build_conclusion_blocks(result, name)

    rows = _get_bounds_by_metric(result)
    yield Heading("Bounds by depth", f"Features: {result.settings['features']}")
    for index, metric in enumerate(rows):
        style = METRICS[metric]
        mean = f", as the mean over {len(result.targets)} targets" if result.by_target else ""
        yield Text(
            f"The {style.best_word} {style.heading} that any weights allow{mean}. A constant "
            f"prediction gives {style.format_value(result.baseline[metric], 2)}."
        )
        yield _build_depth_table(result, metric, index == 0)
    main_metric = next(iter(rows))
    style = METRICS[main_metric]
    lines = [
        Series(name, range(len(row)), [style.scale * x for x in row])
        for name, row in rows[main_metric].items()
        if not name.endswith("+degree")
    ]
    yield LineChart("Bound by depth", "rounds or layers", style.heading, lines)

    if result.by_target:
        yield Heading("By target", f"the {style.best_word} {style.heading}, at any depth")
        yield _build_subset_table(
            "target", {name: [subset] for name, subset in result.by_target.items()}, main_metric
        )
    if result.by_split:
        yield from _build_split_blocks(result, main_metric)
    yield from (
        _build_conflict_blocks(result) if result.targets else _build_confused_edge_blocks(result)
    )
    yield Examples("indistinguishable items with different targets", partial(iter_examples, result))


def format_notes(result: Audit) -> tuple[str, ...]:
    """Return the notes on the input, and one for the rows whose sufficient depth is unknown."""
    names = ", ".join(name for name, depth in result.depth.items() if depth is None)
    note = f'the search over depths reached its limit for {names}, so "any depth" is an upper bound'
    return (*result.input_notes, note) if names else result.input_notes


def build_table(result: Audit) -> Table:
    """Return the table of bounds by depth for the main metric."""
    return _build_depth_table(result, next(iter(_get_bounds_by_metric(result))), True)


def _format_sizes(result: Audit) -> str:
    sizes = [
        format_count(result.graphs, "graph"),
        format_count(result.nodes, "node"),
        format_count(result.edges, "edge"),
    ]
    if result.level == "link" and result.targets:
        sizes.append(format_count(result.items, "pair"))
    if result.targets and result.classes:
        sizes.append(f"{result.classes:,} classes" if result.classes > 1 else "1 class")
    elif result.targets:
        sizes.append(format_count(len(result.targets), "target"))
    return ", ".join(sizes)


def _build_conclusion_blocks(result: Audit, name: str) -> Iterator[Block]:
    """Yield the conclusion for the model or test `name`, its supporting facts and its remedies."""
    conclusion = result.conclusions[name]
    model = result.models.get(name)
    tone: Tone = "unsure" if conclusion.limited is None else "bad" if conclusion.limited else "good"
    yield Text(_format_conclusion(conclusion, name, model is not None), tone)
    if conclusion.limited and conclusion.reached is not None:
        baseline = result.baseline[conclusion.metric]
        fraction = (conclusion.possible - conclusion.reached) / (conclusion.possible - baseline)
        percentage = format_percent(fraction) if fraction >= 0.001 else "less than 0.1"
        yield Text(
            f"That is {percentage}% of the gap between a constant prediction "
            f"({METRICS[conclusion.metric].format_value(baseline, 2)}) and the best possible score."
        )
    if conclusion.conflicts and result.targets:
        yield Text(
            _format_conflict_kinds(conclusion, result.level, "1-WL" if name == "1-wl" else name)
        )
    elif conclusion.conflicts:
        confused = model.confused if model else result.confused[name]
        yield Text(f"It confuses {confused:,} of {result.items:,} edges with some non-edge.")
    if model and model.unproved:
        yield Text(f"The reason: {model.unproved}.")
    if model and model.unread:
        yield Text(f"It does not read {_format_names(model.unread, 24)}.")
    style = METRICS[conclusion.metric]
    if model and model.with_degree:
        yield Text(
            f"With each node's degree as its feature, as in training, its {style.bound_name} is "
            f"{style.format_value(model.with_degree[conclusion.metric], 2)}{style.unit}."
        )
    if effective_remedies := [remedy for remedy in conclusion.remedies if remedy.gain]:
        digits = _count_decimals(conclusion, effective_remedies[0].gain)
        rows = [
            [
                style.format_value(r.reached, digits),
                f"{style.sign}{style.format_value(r.gain, digits)}",
                _format_remedy(r),
            ]
            for r in effective_remedies[: 2 * _MAX_LISTED]
        ]
        yield Text(f"These changes would help, listed with the {style.heading} bound and its gain:")
        yield Table(("bound", "gain", "change"), rows, prose=True)
    elif conclusion.remedies:
        tried = (
            " ".join(r.names) if r.kind in ("encoding", "test") else _format_remedy(r)
            for r in conclusion.remedies
        )
        yield Text(f"None of these changes would help: {', '.join(tried)}.")
    if conclusion.untried:
        yield Text(
            f"These tests are too costly to run by default: {', '.join(conclusion.untried)}. "
            f"Request them with {format_option('wl')}.",
            "quiet",
        )


def _format_conclusion(conclusion: Conclusion, name: str, is_model: bool) -> str:
    """Return the sentence that says whether expressivity limits the model or test `name`."""
    style = METRICS[conclusion.metric]
    display_name = name if is_model else _MODELS_BY_TEST[name]
    if conclusion.reached is None:
        return (
            f"Whether expressivity limits {display_name} here is inconclusive: it has no "
            "finite-field evaluation, so no bound is proved."
        )
    difference = conclusion.possible - conclusion.reached
    digits = _count_decimals(conclusion, difference)
    reached, possible = (
        f"{style.format_value(x, digits)}{style.unit}"
        for x in (conclusion.reached, conclusion.possible)
    )
    possessive = "its proved" if is_model else "1-WL's" if name == "1-wl" else f"{name}'s"
    bound = f"{possessive} {style.bound_name} is {reached} {style.title}"
    if conclusion.limited is False:
        return (
            f"Expressivity is not the limit for {display_name} here: {bound}, and on these "
            "inputs no model can do better."
        )
    gap = style.format_value(abs(difference), digits) + style.difference_unit
    if conclusion.witnessed is not None:
        witnessed = style.format_value(conclusion.witnessed, digits) + style.unit
        return (
            f"Whether expressivity limits {display_name} here is inconclusive: {bound}, but the "
            f"pairs for which separating weights were found allow only {witnessed}."
        )
    if conclusion.limited is None:
        return (
            f"Whether expressivity limits {display_name} here is inconclusive: {bound}, and it "
            f"loses up to {gap} unless the items with an undecided isomorphism test are isomorphic."
        )
    cause = "Expressivity limits"
    if conclusion.same_features and not conclusion.merged:
        cause = (
            "The features, not expressivity, limit" if conclusion.exact else "The features limit"
        )
    return (
        f"{cause} {display_name} here {'by' if conclusion.exact else 'by up to'} "
        f"{gap}: {bound}, where {possible} is possible."
    )


def _count_decimals(conclusion: Conclusion, gap: float) -> int:
    """Return the number of decimals, at least 2, that a percentage needs to show `gap`."""
    must_resolve_gap = (
        gap > 0 and conclusion.limited is not False and METRICS[conclusion.metric].is_fraction
    )
    return max(2, ceil(-log10(gap)) - 2) if must_resolve_gap else 2


def _format_conflict_kinds(conclusion: Conclusion, level: str, display_name: str) -> str:
    """Return the sentences that count the conflicts of each kind."""
    copies = "isomorphic graphs" if level == "graph" else f"symmetric {level}s"
    duplicates = f"{copies} with different targets, which no model can fix"
    duplicate_count = conclusion.conflicts - conclusion.merged - conclusion.same_features
    if duplicate_count == conclusion.conflicts and conclusion.exact:
        opening = (
            "The one conflict is"
            if conclusion.conflicts == 1
            else f"All {conclusion.conflicts:,} conflicts are"
        )
        return f"{opening} among duplicates: {duplicates}."
    conflicts = format_count(conclusion.conflicts, "conflict")
    sentences = []
    if conclusion.merged or not conclusion.same_features:
        sentences.append(
            f"In {conclusion.merged:,} of {conflicts}, {display_name} collapses {level}s that "
            "differ."
        )
    if conclusion.same_features:
        sentences.append(
            f"In {conclusion.same_features:,} of {conflicts}, the {level}s have the same features, "
            "but the source tells them apart."
        )
    if duplicate_count and conclusion.exact:
        sentences.append(f"The rest are among duplicates: {duplicates}.")
    return " ".join(sentences)


def _format_remedy(remedy: Remedy) -> str:
    name = _format_names(remedy.names, 4)
    if remedy.kind == "test" and name in GEOMETRIC_FIXES:
        return f"{GEOMETRIC_FIXES[name]} ({name})"
    text = {
        "layers": "more layers",
        "sum": "sum aggregation and sum readout",
        "features": f"reading {name}",
        "encoding": f"an encoding: {name}",
        "test": f"a model as strong as {name}",
    }[remedy.kind]
    return f"{text}, with sums" if remedy.with_sums else text


def _format_names(names: Sequence[str], max_count: int) -> str:
    """Join up to `max_count` of `names`, each truncated, and count the others."""
    truncated = [
        n if len(n) <= _MAX_NAME_LENGTH else f"{n[:_MAX_NAME_LENGTH]}..." for n in names[:max_count]
    ]
    suffix = f" and {len(names) - max_count:,} more" if len(names) > max_count else ""
    return ", ".join(truncated) + suffix


def _get_bounds_by_metric(result: Audit) -> dict[str, BoundsByRound]:
    """Return the bounds by round for each metric of the audit, main metric first."""
    rows = {"accuracy": result.ceiling, "auc": result.auc, **result.floor}
    return {metric: rows[metric] for metric in result.best["1-wl"]}


def _build_depth_table(result: Audit, metric: str, is_main_metric: bool) -> Table:
    """Build the table of bounds on `metric`. The main one adds the depth and confusion columns."""
    by_round = _get_bounds_by_metric(result)[metric]
    columns = ["", *map(str, range(len(by_round["1-wl"]))), "any depth"]
    format_score = METRICS[metric].format_value
    rows: list[Row] = [
        [name, *(format_score(x, 2) for x in (*row, result.best[name][metric]))]
        for name, row in by_round.items()
    ]
    extra_columns: dict[str, Mapping[str, int | None]] = {
        "depth that suffices": result.depth,
        "confused edges": result.confused,
    }
    for title, values in extra_columns.items() if is_main_metric else ():
        if values:
            columns.append(title)
            for name, row in zip(by_round, rows, strict=True):
                row.append(build_count_cell(values[name]))
    return Table(columns, rows)


def _build_subset_table(
    title: str, subsets_by_label: dict[str, list[SubsetBounds]], metric: str
) -> Table:
    """Build a table with one row per label, which holds the mean bounds over its subsets."""
    names = list(next(iter(subsets_by_label.values()))[0].best)
    rows: list[Row] = []
    for label, subsets in subsets_by_label.items():
        row: Row = [label, build_count_cell(round(fmean(subset.items for subset in subsets)))]
        for name in names:
            values = [
                subset.best[name][metric] for subset in subsets if metric in subset.best[name]
            ]
            row.append(METRICS[metric].format_value(fmean(values) if values else None, 2))
        rows.append(row)
    return Table((title, "items", *names), rows)


def _build_split_blocks(result: Audit, metric: str) -> Iterator[Block]:
    """Yield the bounds within each split, averaged over the folds, and the leakage."""
    style = METRICS[metric]
    fold_count = len(result.by_split)
    mean = f", as the mean over {fold_count} folds" if fold_count > 1 else ""
    yield Heading("Within the splits", f"the {style.best_word} {style.heading}{mean}")
    subsets_by_split: dict[str, list[SubsetBounds]] = {}
    for fold in result.by_split:
        for name, subset in fold.items():
            subsets_by_split.setdefault(name, []).append(subset)
    yield _build_subset_table("split", subsets_by_split, metric)
    leaked_count = sum(fold.leaked for fold in result.leakage or ())
    test_count = sum(fold.test for fold in result.leakage or ())
    yield Text(
        f"Leakage: {leaked_count:,} of {test_count:,} test {result.level}s "
        f"({format_percent(leaked_count / max(test_count, 1))}%) are WL-equivalent to one in the "
        "training or validation split."
    )


def _build_conflict_blocks(result: Audit) -> Iterator[Block]:
    """Yield the summary of WL-equivalent groups, and a table of the largest conflicts."""
    yield Heading(f"{result.level.capitalize()}s that 1-WL cannot separate")
    grouped_count = sum(len(group.items) for group in result.groups)
    conflicting_count = sum(len(group.items) for group in result.conflicts)
    conflicts = "No targets conflict."
    if depth := result.depth["1-wl"]:
        conflicts = (
            f"No targets conflict from {format_count(depth, 'round')} on; with fewer, some do."
        )
    if conflicting_count:
        conflicts = (
            f"In {len(result.conflicts):,} of them, with {conflicting_count:,} {result.level}s, "
            "the targets conflict."
        )
    yield Text(
        f"{result.distinct:,} of {result.items:,} {result.level}s are distinct under 1-WL. "
        f"{grouped_count:,} lie in {format_count(len(result.groups), 'group')} of WL-equivalent "
        f"{result.level}s. {conflicts}"
    )
    if ranked := sorted(result.conflicts, key=lambda c: (_KIND_ORDER.index(c.kind), -len(c.items))):
        rows = [
            [_format_kind(c), _format_targets(result, c), _format_names(c.names, _MAX_LISTED)]
            for c in ranked[: 2 * _MAX_LISTED]
        ]
        yield Table(("kind", "targets", f"{result.level}s"), rows, prose=True)


def _format_kind(conflict: Conflict) -> str:
    """Return a conflict's kind, with what separates its isomorphic items."""
    if not conflict.differ_in:
        return conflict.kind
    return f"{conflict.kind} (differ in {_format_names(conflict.differ_in, 3)})"


def _format_targets(result: Audit, group: EquivalentItems) -> str:
    """Summarise a group's targets: the columns that differ, the value range, or the classes."""
    if result.by_target:
        columns = zip(result.targets, zip(*group.classes, strict=True), strict=True)
        return "in " + _format_names(
            [name for name, values in columns if len({*values} - {None}) > 1], 3
        )
    if not result.classes:
        return f"{min(group.classes):.6g} to {max(group.classes):.6g}"
    counts = Counter(group.classes).most_common()
    return "class " + _format_names([f"{c} (×{n:,})" if n > 1 else str(c) for c, n in counts], 3)


def _build_confused_edge_blocks(result: Audit) -> Iterator[Block]:
    """Yield the largest groups of edges that are indistinguishable from a non-edge."""
    yield Heading("Edges that are indistinguishable from a non-edge")
    yield Text(
        "Each edge is ranked against each non-edge, by the colours of its two endpoints. "
        f"1-WL gives the nodes {format_count(result.distinct, 'colour')}. To audit a model that "
        f"scores both endpoints jointly, pass your candidate links as {format_option('pairs')}."
    )
    if largest_groups := sorted(result.conflicts, key=lambda c: -len(c.items))[:_MAX_LISTED]:
        rows = [
            [format_count(len(c.items), "edge"), _format_names(c.names, _MAX_LISTED)]
            for c in largest_groups
        ]
        yield Table(("group size", "edges"), rows, prose=True)

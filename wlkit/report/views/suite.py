"""Write the report of `wlkit suite`."""

from collections.abc import Iterator
from functools import partial
from itertools import chain, groupby

from wlkit.errors import format_count
from wlkit.records.suite import CategoryResult, FlaggedPair, ModelCount, RpcCount, SuiteResult
from wlkit.report.blocks import (
    Block,
    Cell,
    Code,
    Examples,
    Heading,
    Heatmap,
    Row,
    Table,
    Text,
    build_count_cell,
    format_percent,
)
from wlkit.report.views import compare
from wlkit.report.views.method import summarize_methods

_MAX_EXAMPLES = 2
_LEVEL_SUFFIXES = {"graph": "", "node": " of nodes", "link": " of links"}
_BREC_COLUMNS = {
    "basic": "Basic",
    "extension": "Extension",
    "cfi": "CFI",
}  # others count as Regular


def iter_blocks(result: SuiteResult) -> Iterator[Block]:
    """Yield the report: the counts of separated pairs, then the models' details and examples."""
    names = [category.name for category in result.categories]
    yield Heading(
        names[0] if len(names) == 1 else f"{len(names)} categories",
        f"{result.graphs:,} graphs, {result.pairs:,} pairs{_LEVEL_SUFFIXES[result.level]}",
    )
    yield Text("Separated pairs:")
    yield _build_count_table(result)
    if result.subsumption is not None:
        yield Text(
            "Pairs that the column separates and the row does not. At 0, the row subsumes it:"
        )
        yield _build_subsumption_table(result.subsumption)
    rows = _collect_separated_counts(result)
    fractions = [
        [n / c.pairs for n, c in zip(row, result.categories, strict=True)] for row in rows.values()
    ]
    yield Heatmap(
        "Separated pairs (%)",
        list(rows),
        list(map(_format_category_title, result.categories)),
        fractions,
    )
    counts = {name: c for name, c in result.models.items() if isinstance(c, ModelCount)}
    if counts:
        yield from _build_model_blocks(result, counts)
    elif result.models:
        yield from _build_rpc_blocks(result.models)
    yield Examples("the smallest listed pair behind each count", partial(_iter_examples, result))


def _iter_examples(result: SuiteResult) -> Iterator[tuple[str, list[Block]]]:
    """Yield the title and blocks of each example pair."""
    for example in result.examples():
        failure = (
            f"collapses it (cause: {example.cause})" if example.cause else "does not separate it"
        )
        blocks = list(compare.iter_pair_blocks(example.pair, example.name))
        if example.command:
            blocks.append(Code(example.command))
        yield f"{example.pair.name}: {example.name} {failure}", blocks


def build_table(result: SuiteResult) -> Table:
    """Return the table that the `show` option selects."""
    if result.subsumption is not None:
        return _build_subsumption_table(result.subsumption)
    return _build_count_table(result)


def _build_subsumption_table(subsumption: dict[str, dict[str, int]]) -> Table:
    rows: list[Row] = [
        [a, *(build_count_cell(n, "" if n else "good") for n in row.values())]
        for a, row in subsumption.items()
    ]
    return Table(("", *subsumption), rows)


def _build_brec_table(result: SuiteResult) -> Table:
    """Build the table of counts and percentages in BREC's four published columns."""

    def sum_by_column(counts: list[int]) -> dict[str, int]:
        sums = dict.fromkeys(["Basic", "Regular", "Extension", "CFI"], 0)
        for category, count in zip(result.categories, counts, strict=True):
            sums[_BREC_COLUMNS.get(category.name, "Regular")] += count
        return sums | {"Total": sum(counts)}

    sizes = sum_by_column([category.pairs for category in result.categories])
    rows: list[Row] = []
    for name, counts in _collect_separated_counts(result).items():
        rows.append([name])
        for title, count in sum_by_column(counts).items():
            rows[-1] += [build_count_cell(count), format_percent(count / sizes[title])]
    return Table(("", *chain.from_iterable((f"{t} ({n})", "%") for t, n in sizes.items())), rows)


def _build_rpc_blocks(counts: dict[str, RpcCount]) -> Iterator[Block]:
    """Yield each model's counts and reliability under BREC's protocol."""
    seed_count = len(next(iter(counts.values())).by_seed)
    yield Heading(
        "BREC's protocol (RPC)", f"the best of {seed_count} seeds" if seed_count > 1 else "one seed"
    )
    rows: list[Row] = [
        [
            name,
            *map(build_count_cell, (c.seed, c.before_failures, c.after_failures)),
            build_count_cell(sum(seed.unreliable for seed in c.by_seed)),
            Cell("yes", "good") if c.reliable else Cell("NO", "bad"),
        ]
        for name, c in counts.items()
    ]
    columns = "", "seed", "before failures", "after failures", "failures, all seeds", "reliable"
    yield Table(columns, rows)
    yield Text("BREC accepts a result only from ten seeds, with no failed control in any.", "quiet")


def _format_pair_name(category: CategoryResult, pair: FlaggedPair) -> str:
    """Return the pair as CATEGORY@I,J, followed by its roots if it has any."""
    name = "{}@{},{}".format(category.name, *pair.graphs)
    if pair.roots is None:
        return name
    return f"{name} at {':'.join(','.join(map(str, side)) for side in pair.roots)}"


def _build_count_table(result: SuiteResult) -> Table:
    """Build the table of separated pairs, by category or in BREC's published columns."""
    if result.settings["show"] == "brec":
        return _build_brec_table(result)
    counts = _collect_separated_counts(result)
    if len(result.categories) == 1:
        rows: list[Row] = [
            [name, build_count_cell(n), build_count_cell(result.pairs - n)]
            for name, (n,) in counts.items()
        ]
        return Table(("", "told apart", "not"), rows)
    counts = {"pairs": [category.pairs for category in result.categories], **counts}
    return Table(
        ("", *map(_format_category_title, result.categories), "total"),
        [[name, *map(build_count_cell, (*row, sum(row)))] for name, row in counts.items()],
    )


def _format_category_title(category: CategoryResult) -> str:
    return category.name.rpartition("/")[2].replace("_", " ") or category.name


def _collect_separated_counts(result: SuiteResult) -> dict[str, list[int]]:
    """Return the separated pairs per category, by model name and test title.

    Tests appear under their names if their titles are not unique.
    """
    titles = [total.test for total in result.wl.values()]
    titles_are_unique = len({*titles, *result.models}) == len(titles) + len(result.models)
    tests = {
        title: [c.wl[name].distinguished for c in result.categories]
        for name, title in zip(result.wl, titles if titles_are_unique else result.wl, strict=True)
    }
    return tests | {
        name: [c.models[name].distinguished for c in result.categories] for name in result.models
    }


def _build_model_blocks(result: SuiteResult, counts: dict[str, ModelCount]) -> Iterator[Block]:
    """Yield each model's counts relative to 1-WL, and its flagged pairs by cause."""
    yield Heading("Models against 1-WL")
    yield Table(
        ("", "collapsed", "proved bound", "inconclusive", "flagged", "misses", "wins"),
        [
            [
                name,
                *map(build_count_cell, (c.undistinguished, c.bound, c.inconclusive)),
                build_count_cell(c.flagged, "bad" if c.flagged else ""),
                build_count_cell(c.misses),
                build_count_cell(c.wins),
            ]
            for name, c in counts.items()
        ],
    )
    depths = (
        format_count(c.method.layers or result.settings["layers"], "round") for c in counts.values()
    )
    yield Text(
        "Flagged pairs collapse although stable 1-WL separates them. Misses and wins are against "
        f"{' or '.join(dict.fromkeys(depths))} of 1-WL. No weights "
        "can separate the pairs of the proved bound.",
        "quiet",
    )
    rows: list[Row] = []
    for name, total in counts.items():
        examples: dict[str, list[str]] = {}
        for category in result.categories:
            for cause, pairs in groupby(
                category.models[name].flagged_pairs, lambda pair: pair.cause
            ):
                examples.setdefault(cause, []).extend(
                    _format_pair_name(category, pair) for pair in pairs
                )
        rows += [
            [
                name,
                cause,
                build_count_cell(count),
                f"such as {' '.join(examples[cause][:_MAX_EXAMPLES])}" if cause in examples else "",
            ]
            for cause, count in total.causes.items()
            if cause != "wl-limit"
        ]
    if rows:
        yield Heading("Flagged pairs")
        yield Table(("model", "cause", "pairs", "examples"), rows, prose=True, hanging_indent=True)
    if result.commands:
        yield Text("Each command explains one flagged pair, with the options of this run:")
        yield Code("\n".join(result.commands.values()))
    yield from summarize_methods((name, c.method) for name, c in counts.items())

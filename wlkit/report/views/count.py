"""Write the report of `wlkit count`."""

from collections.abc import Iterator

from wlkit.records.count import Counting, CountWitness
from wlkit.report.blocks import (
    Block,
    Cell,
    Code,
    Drawing,
    Examples,
    Heading,
    Heatmap,
    Row,
    Table,
    Text,
)

_LEVEL_PHRASES = {"graph": "in a graph", "node": "at a node", "link": "at a link"}
# The table cell and its legend, by the `counts` and `proved` of a `Countability`.
_VERDICTS: dict[tuple[bool | None, bool], tuple[Cell, str]] = {
    (True, True): (Cell("yes", "good"), "proved"),
    (True, False): (
        Cell("seems to", "unsure"),
        "evidence only: it separated every tested pair whose counts differ",
    ),
    (False, True): (Cell("no", "bad"), "proved by a witness pair"),
    (False, False): (
        Cell("no*", "bad"),
        "a witness pair collapsed for the sampled weights, which is not a proof for all weights",
    ),
    (None, False): (Cell("undecided", "unsure"), "a relevant pair was inconclusive or too large"),
}
_MAX_LISTED_WITNESSES = 40


def iter_blocks(result: Counting) -> Iterator[Block]:
    """Yield the report: the table of answers, its legend and the witnesses."""
    quantity = "homomorphisms" if result.homomorphisms else "subgraphs"
    yield Heading(f"Which tests and models can count {quantity} {_LEVEL_PHRASES[result.level]}?")
    yield build_table(result)
    rows = [[(a.counts, a.proved) for a in row.values()] for row in result.counts.values()]
    used_keys = set().union(*rows)
    legend = (
        f"{cell.text}: {text}." for key, (cell, text) in _VERDICTS.items() if key in used_keys
    )
    yield Text(" ".join(legend), "quiet")
    labels = [[_VERDICTS[key][0].text for key in row] for row in rows]
    values = [[0.5 if counts is None else float(counts) for counts, _ in row] for row in rows]
    yield Heatmap(f"Counts {quantity}", list(result.counts), list(result.patterns), values, labels)
    yield from _build_witness_blocks(result)


def build_table(result: Counting) -> Table:
    """Return the table of answers, with one row per pattern and one column per test or model."""
    rows: list[Row] = [
        [
            pattern,
            *(
                _VERDICTS[row[pattern].counts, row[pattern].proved][0]
                for row in result.counts.values()
            ),
        ]
        for pattern in result.patterns
    ]
    return Table(("", *result.counts), rows)


def _build_witness_blocks(result: Counting) -> Iterator[Block]:
    """Yield each distinct witness as graph6 text, and the drawings of the small ones."""
    names_by_witness: dict[tuple[str, CountWitness], list[str]] = {}
    for pattern in result.patterns:
        for name, row in result.counts.items():
            if witness := row[pattern].witness:
                names_by_witness.setdefault((pattern, witness), []).append(name)
    if not names_by_witness:
        return
    yield Heading("Witnesses", "two graphs in graph6, with their counts")
    lines = []
    for (pattern, witness), names in list(names_by_witness.items())[:_MAX_LISTED_WITNESSES]:
        lines.append(f"{pattern}, for {', '.join(names)}:")
        for side, (graph, count) in enumerate(zip(witness.graphs, witness.counts, strict=True)):
            root_suffix = f" at {','.join(map(str, witness.roots[side]))}" if witness.roots else ""
            lines.append(f"  {graph.graph6}  {count:,}{root_suffix}")
    yield Code("\n".join(lines))
    if len(names_by_witness) > _MAX_LISTED_WITNESSES:
        yield Text(
            f"The JSON holds {len(names_by_witness) - _MAX_LISTED_WITNESSES:,} more.", "quiet"
        )

    def iter_drawings() -> Iterator[tuple[str, list[Block]]]:
        for (pattern, witness), picture in result.pictures().items():
            counts = "{:,} against {:,}".format(*witness.counts)
            title = f"{pattern}, for {', '.join(names_by_witness[pattern, witness])}: {counts}"
            yield title, [Drawing(title, picture.with_first_view)]

    yield Examples("the witnesses that are small enough to draw", iter_drawings)

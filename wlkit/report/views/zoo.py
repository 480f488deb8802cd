"""Build the reports of `wlkit zoo`."""

from collections.abc import Iterator
from typing import Any

from wlkit.report.blocks import Block, Heading, Table, Text, format_size


def iter_listing_blocks(entries: dict[str, list[dict[str, Any]]]) -> Iterator[Block]:
    """Yield the report of `wlkit zoo list` from its JSON document."""
    for kind, title in (("pairs", "Pairs"), ("geometric_pairs", "Pairs with coordinates")):
        yield Heading(title, "with the weakest test that separates each")
        rows = [[pair["name"], pair["weakest"] or "none", pair["shows"]] for pair in entries[kind]]
        yield Table(("name", "weakest", "shows"), rows, prose=True)
    yield Heading("Suites")
    yield Table(
        ("name", "shows"),
        [[suite["name"], suite["shows"]] for suite in entries["suites"]],
        prose=True,
    )
    for kind, title in (("graphs", "Graphs"), ("datasets", "Data sets")):
        yield Text(f"{title}: {', '.join(item['name'] for item in entries[kind])}")


def iter_entry_blocks(entry: dict[str, Any]) -> Iterator[Block]:
    """Yield the report of `wlkit zoo show` from its JSON document."""
    yield Heading(entry["name"], entry.get("shows", ""))
    sizes = [format_size(size["nodes"], size["edges"]) for size in entry["graphs"]]
    rows = [
        [
            "graphs",
            "; ".join(sizes)
            if len(sizes) <= 4
            else f"{len(sizes):,}, from {sizes[0]} to {sizes[-1]}",
        ]
    ]
    titles = {"weakest": "weakest test", "roots": "roots", "pairs": "pairs", "source": "source"}
    rows += [[title, str(entry[key])] for key, title in titles.items() if entry.get(key)]
    yield Table(("", ""), rows, prose=True)

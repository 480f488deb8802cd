"""The part of a `check` report that shows what the model was given."""

from collections.abc import Iterator

from wlkit.records.check import CheckResult
from wlkit.records.inputs import AdjacencyForm, InputDescription, InputSource, TypeUsage
from wlkit.report.blocks import Block, Cell, Heading, Row, Table, Text
from wlkit.report.diagnosis import format_names

_SOURCE_PHRASES: dict[InputSource, str] = {
    "generated": "generated",
    "example": "from the example",
    "graphs": "from your graphs",
    "transform": "from the transform",
}
_ADJACENCY_PHRASES: dict[AdjacencyForm, str] = {
    "plain": "A: not normalised, and with no self-loops added",
    "loops": "A + I",
    "symmetric": "D^-1/2 A D^-1/2",
    "symmetric loops": "D^-1/2 (A + I) D^-1/2",
    "row": "D^-1 A",
    "row loops": "D^-1 (A + I)",
}


def iter_input_blocks(result: CheckResult) -> Iterator[Block]:
    """Yield the table of the model's inputs, its domain, and the conventions that wlkit chose."""
    yield Heading("Inputs", f"the output has a row per {result.level}")
    names: dict[tuple[str, InputDescription], list[str]] = {}
    for name, item in result.inputs.items():  # the types of one attribute share a row if they can
        names.setdefault((name.partition(".")[0], item), []).append(name)
    rows: list[Row] = [
        [
            group[0] if len(group) == 1 else f"{attribute} of {len(group)} types",
            item.role,
            f"{item.type} [{', '.join(map(str, item.shape))}]",
            _SOURCE_PHRASES[item.source],
        ]
        for (attribute, item), group in names.items()
    ]
    yield Table(("input", "role", "type", "source"), rows, prose=True)
    sentences = [
        f"Domain: {', '.join(result.domain)}.",
        f"Probed up to {result.probed.max_nodes:,} nodes and degree {result.probed.max_degree:,}.",
    ]
    for name, item in result.inputs.items():
        if item.adjacency:
            sentences.append(f"The adjacency in {name} is {_ADJACENCY_PHRASES[item.adjacency]}.")
    if types := result.reads.types:
        type_names = format_names([*types.node_types, *types.edge_types])
        sentences.append(f"Types: {type_names}. An untyped graph is copied to every type.")
    yield Text(" ".join(sentences), "quiet")


def iter_domain_rows(result: CheckResult) -> Iterator[Row]:
    """Yield the soundness rows on graphs that the model need not be written for."""
    if result.sound_on_directed is False and "undirected" in result.domain:
        yield ["sound on directed graphs", Cell("no; they lie outside the domain", "unsure")]
    if result.reads.types and result.reads.types.accepts_empty is False:
        yield ["runs with an empty type", Cell("no; every probe has all the types", "unsure")]


def iter_type_rows(usage: TypeUsage) -> Iterator[Row]:
    """Yield a row for the node types and one for the edge types, naming those that are unread."""
    for title, types in (("node types", usage.node_types), ("edge types", usage.edge_types)):
        parts = [
            f"{prefix} {format_names(names)}"
            for value, prefix in ((False, "not"), (None, "not known for"))
            if (names := [name for name, is_used in types.items() if is_used is value])
        ]
        yield [title, Cell("; ".join(parts), "unsure") if parts else Cell("all", "good")]

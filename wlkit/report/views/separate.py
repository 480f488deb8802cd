"""Write the report of `wlkit separate`."""

from collections.abc import Iterator

from wlkit.records.separate import SearchCoverage, Separation
from wlkit.report.blocks import (
    Block,
    Code,
    Drawing,
    Heading,
    Row,
    Table,
    Text,
    build_count_cell,
    format_size,
)


def iter_blocks(result: Separation) -> Iterator[Block]:
    """Yield the report: the pair and whether it is minimal, or else what was searched."""
    yield Heading(f"A pair that {result.a} separates and {result.b} does not")
    if not result.found:
        if result.proved:
            yield Text(f"There is no such pair: {result.b} is at least as strong as {result.a}.")
        else:
            yield Text(f"No pair was found. {_format_coverage(result.searched)}", "unsure")
        return
    first, second = result.graphs
    sizes = " and ".join(format_size(graph.nodes, graph.edges) for graph in (first, second))
    yield Text(f"{result.name}: {sizes}." if result.name else f"{sizes}.", "good")
    lines = (
        f"{g.graph6}  colours {list(g.colors)}" if g.colors else g.graph6 for g in result.graphs
    )
    yield Code("\n".join(lines))
    if result.smallest:
        kind = "two-coloured" if first.colors else "unlabelled"
        yield Text(f"It is the smallest: no such pair of {kind} graphs has fewer nodes.")
    else:
        yield Text(f"A smaller pair may exist. {_format_coverage(result.searched)}")
    if not result.proved:
        yield Text(
            f"{result.b} collapsed it for the sampled weights, which is not a proof for all."
        )
    if result.picture:
        yield Drawing(result.name or "The pair", result.picture)


def build_table(result: Separation) -> Table:
    """Return the table of the pair's graph6 strings and sizes."""
    rows: list[Row] = [
        [g.graph6, build_count_cell(g.nodes), build_count_cell(g.edges)] for g in result.graphs
    ]
    return Table(("graph6", "nodes", "edges"), rows)


def _format_coverage(coverage: SearchCoverage) -> str:
    """Return the sentences that say which graphs were searched."""
    stages = {
        "every graph of up to {} nodes": coverage.all_nodes,
        "regular, Fürer and zoo graphs of up to {}": coverage.family_nodes,
        "every two-coloured graph of up to {}": coverage.colored_nodes,
        "the zoo's pairs with coordinates of up to {} nodes": coverage.geometric_nodes,
    }
    covered = "; ".join(text.format(nodes) for text, nodes in stages.items() if nodes)
    inconclusive_note = (
        f" {coverage.inconclusive:,} pairs were inconclusive." if coverage.inconclusive else ""
    )
    return f"Searched {coverage.graphs:,} graphs: {covered}.{inconclusive_note}"

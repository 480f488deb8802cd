"""Render a table as Markdown, CSV or LaTeX, escaping any markup in user-supplied text."""

import csv
import io
import re

from wlkit.errors import escape_unprintable
from wlkit.io.files import escape_csv_formula
from wlkit.report.blocks import Cell, Table

_LATEX_ESCAPES = {c: f"\\{c}" for c in "&%$#_{}"} | {
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "[": "{[}",
    "*": "{*}",
    "±": r"$\pm$",
    "×": r"$\times$",
}


def _join_lines(text: str) -> str:
    return escape_unprintable(text.replace("\n", "; "))


def _list_row_texts(table: Table) -> list[list[str]]:
    """Return the header and the rows as lists of single-line strings."""
    rows = [list(table.columns), *([cell.text for cell in row] for row in table.cells)]
    return [[_join_lines(text) for text in row] for row in rows]


def render_markdown(table: Table) -> str:
    header, *rows = (
        [re.sub(r"([\\`*_\[\]<>|&$~!])", r"\\\1", text) for text in row]
        for row in _list_row_texts(table)
    )
    separator = ["---" if table.prose or not index else "---:" for index in range(len(header))]
    return "".join(f"| {' | '.join(row)} |\n" for row in (header, separator, *rows))


def render_csv(table: Table) -> str:
    """Return `table` as CSV, with unformatted counts and no cell that reads as a formula."""
    buffer = io.StringIO()
    writer = csv.writer(buffer, lineterminator="\n")
    for row in [list(map(Cell, table.columns)), *table.cells]:
        writer.writerow(
            escape_csv_formula(_join_lines(c.text)) if c.number is None else c.number for c in row
        )
    return buffer.getvalue()


def render_latex(table: Table) -> str:
    """Return `table` as a `tabular` environment that requires the booktabs package."""
    header, *rows = (
        " & ".join(text.translate(str.maketrans(_LATEX_ESCAPES)) for text in row) + r" \\"
        for row in _list_row_texts(table)
    )
    align = "l" + ("l" if table.prose else "r") * (len(table.columns) - 1)
    lines = [
        rf"\begin{{tabular}}{{{align}}}",
        r"\toprule",
        header,
        r"\midrule",
        *rows,
        r"\bottomrule",
        r"\end{tabular}",
    ]
    return "\n".join(lines) + "\n"


WRITERS = {"markdown": render_markdown, "csv": render_csv, "latex": render_latex}

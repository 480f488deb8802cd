"""Render blocks as terminal text of at most 80 columns."""

import io
import re
from collections.abc import Iterable, Iterator, Sequence
from typing import Literal

from rich.cells import cell_len
from rich.console import Console
from rich.padding import Padding
from rich.table import Table as RichTable
from rich.text import Text as RichText

from wlkit.errors import escape_unprintable
from wlkit.report.blocks import Block, Cell, Code, Heading, Summary, Table, Text

WIDTH = 80
_GAP = 2  # spaces between columns
_MAX_COLUMN_WIDTH = 26
_MAX_INLINE_NAME_WIDTH = 14
_STYLES = {"": "", "good": "green", "bad": "bold red", "unsure": "yellow", "quiet": "dim"}


def render_text(blocks: Iterable[Block], color: bool = False) -> str:
    """Return the text of `blocks`, with `Summary` blocks last and no charts or drawings."""
    buffer = io.StringIO()
    color_system: Literal["standard"] | None = "standard" if color else None
    console = Console(file=buffer, width=WIDTH, color_system=color_system, force_jupyter=False)
    blocks = list(blocks)
    for block in (
        *blocks,
        *(child for b in blocks if isinstance(b, Summary) for child in b.blocks),
    ):
        match block:
            case Heading(text, subtitle):
                fits = cell_len(escape_unprintable(text + subtitle)) + 4 <= WIDTH
                gap = "    " if fits else "\n"
                console.print(
                    RichText.assemble(
                        (escape_unprintable(text), "bold"), gap, escape_unprintable(subtitle)
                    )
                )
            case Text(text, tone):
                console.print(RichText(escape_unprintable(text), _STYLES[tone]))
            case Code(text):
                console.print(
                    _style_cell(Cell(text.rstrip())), soft_wrap=True
                )  # unwrapped, for pasting
            case Table(prose=True):
                for renderable in _render_prose_table(block):
                    console.print(renderable, soft_wrap=isinstance(renderable, RichText))
            case Table():
                first_grid, *grids = _render_numeric_table(block)
                console.print(first_grid, *(Padding(grid, (1, 0, 0, 0)) for grid in grids))
            case _:
                continue
        console.print()
    return re.sub(r"(?m) +(?=(\x1b\[0m)?$)", "", buffer.getvalue()).rstrip()


def _style_cell(cell: Cell) -> RichText:
    return RichText("\n".join(map(escape_unprintable, cell.text.split("\n"))), _STYLES[cell.tone])


def _build_grid(
    rows: Sequence[Sequence[Cell]], widths: dict[int, int], align_right: bool
) -> Padding:
    """Return an indented grid of the columns in `widths`, which maps column index to width.

    With `align_right`, all columns except the first are right-aligned.
    """
    grid = RichTable.grid(padding=(0, _GAP))
    for column, width in widths.items():
        grid.add_column(
            width=width, overflow="fold", justify="right" if align_right and column else "left"
        )
    for row in rows:
        grid.add_row(*(_style_cell(row[column]) for column in widths))
    return Padding(grid, (0, 0, 0, _GAP), expand=False)


def _measure_column_width(texts: Iterable[str]) -> int:
    """Return the width of the widest of `texts`, clamped to 1 to `_MAX_COLUMN_WIDTH` columns."""
    return min(max([1, *(cell_len(escape_unprintable(text)) for text in texts)]), _MAX_COLUMN_WIDTH)


def _render_prose_table(table: Table) -> Iterator[Padding | RichText]:
    """Yield one grid per row, with long names and source lines unwrapped on separate lines."""

    def needs_separate_line(cell: Cell) -> bool:
        return (
            table.hanging_indent
            and cell_len(escape_unprintable(cell.text)) > _MAX_INLINE_NAME_WIDTH
        )

    rows = [
        [Cell("") if needs_separate_line(name) else name, *cells] for name, *cells in table.cells
    ]
    widths = [
        _measure_column_width(row[column].text for row in rows)
        for column in range(len(table.columns) - 1)
    ]
    last_width = WIDTH - sum(widths) - _GAP * len(table.columns)
    for (name, *_), row in zip(table.cells, rows, strict=True):
        if needs_separate_line(name):
            yield Padding(_style_cell(name), (0, 0, 0, _GAP), expand=False)
        yield _build_grid([row], dict(enumerate([*widths, last_width])), align_right=False)
        if code := escape_unprintable(row[-1].code):
            indent = min(WIDTH - last_width + _GAP, max(WIDTH - cell_len(code), 2 * _GAP))
            yield RichText(" " * indent + code)


def _render_numeric_table(table: Table) -> Iterator[Padding]:
    """Yield grids that each fit in `WIDTH` columns, repeating the first column in each."""
    body = table.cells
    rows = [[Cell(name, "quiet") for name in table.columns], *body]
    first_width, *other_widths = (
        _measure_column_width([*name.split(), *(row[column].text for row in body)])
        for column, name in enumerate(table.columns)
    )
    widths = {0: first_width}
    for column, width in enumerate(other_widths, 1):
        if sum(widths.values()) + width + _GAP * (len(widths) + 1) > WIDTH:
            yield _build_grid(rows, widths, align_right=True)
            widths = {0: first_width}
        widths[column] = width
    yield _build_grid(rows, widths, align_right=True)

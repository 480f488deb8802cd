"""Render a result in each output format.

A module in `views/` converts the record to blocks, which the format's renderer then outputs. Jinja
and matplotlib are slow to import, so they load only for the formats that need them.
"""

import io
import json
import os
from pathlib import Path
from typing import TYPE_CHECKING

from wlkit.errors import InputError
from wlkit.io.files import write_bytes
from wlkit.records.base import Result
from wlkit.report import tables, terminal
from wlkit.report.views.registry import build_main_table, get_title, iter_blocks

if TYPE_CHECKING:
    from matplotlib.figure import Figure

TABLE_FORMATS = {".md": "markdown", ".csv": "csv", ".tex": "latex"}
FIGURE_SUFFIXES = (".svg", ".pdf", ".png")


def to_text(result: Result, color: bool = False) -> str:
    """Return the terminal report, with ANSI escape codes if `color` is set."""
    return terminal.render_text(iter_blocks(result), color)


def to_json(result: Result) -> str:
    return json.dumps(result.to_dict(), indent=1, allow_nan=False)


def to_html(result: Result) -> str:
    """Return the report as a self-contained HTML page."""
    from wlkit.report import page

    return page.render_page(get_title(result), iter_blocks(result), result)


def to_notebook(result: Result) -> str:
    """Return the HTML page inside an iframe, for Jupyter."""
    from wlkit.report import page

    return page.wrap_in_iframe(to_html(result))


def to_table(result: Result, form: str) -> str:
    """Return the main table in the format `form`: "markdown", "csv" or "latex"."""
    if form not in tables.WRITERS:
        raise InputError(f"form must be one of {', '.join(tables.WRITERS)}; got {form!r}")
    return tables.WRITERS[form](build_main_table(result))


def to_figure(result: Result) -> "Figure":
    """Return a matplotlib figure with all of the report's charts and drawings."""
    from wlkit.report import plots

    return plots.build_figure(iter_blocks(result))


def save(result: Result, path: str | os.PathLike[str]) -> None:
    """Write `result` to `path`, in the format that the file extension names."""
    suffix = Path(path).suffix.lower()
    if suffix in FIGURE_SUFFIXES:
        buffer = io.BytesIO()
        to_figure(result).savefig(buffer, format=suffix[1:], dpi=200)
        write_bytes(Path(path), buffer.getvalue())
    elif suffix in TABLE_FORMATS:
        write_bytes(Path(path), to_table(result, TABLE_FORMATS[suffix]).encode())
    elif suffix in (".html", ".json"):
        write_bytes(Path(path), (to_html if suffix == ".html" else to_json)(result).encode())
    else:
        raise InputError(
            f"{path}: the file name must end in one of .html, .json, "
            + ", ".join([*TABLE_FORMATS, *FIGURE_SUFFIXES])
        )

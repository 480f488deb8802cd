"""Render blocks as matplotlib figures, without pyplot's windows and global state."""

import io
import re
import warnings
from collections.abc import Iterable
from math import ceil
from typing import Any

import numpy as np
from matplotlib import rc_context
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from wlkit.errors import InputError, escape_unprintable
from wlkit.report import palette
from wlkit.report.blocks import Block, Chart, Drawing, HasseDiagram, Heatmap, LineChart
from wlkit.report.drawing import draw_pair
from wlkit.report.hasse import draw_hasse_diagram

_DASHES = ("-", "--", "-.", ":")
_MARKERS = "os^vDPX*"
_PANEL_HEIGHTS: dict[type, float] = {LineChart: 3.2, Drawing: 3.2, HasseDiagram: 4.4}  # inches
_STYLE: Any = {
    "text.parse_math": False,
    "svg.fonttype": "none",
    "axes.formatter.useoffset": False,
    "font.size": 9,
    "axes.spines.top": False,
    "axes.spines.right": False,
}


def build_figure(blocks: Iterable[Block]) -> Figure:
    """Return a figure with all charts and drawings among `blocks`, two per row."""
    panels = [block for block in blocks if isinstance(block, Chart | Drawing)]
    if not panels:
        raise InputError("this result has no chart or drawing to plot")
    column_count = min(len(panels), 2)
    row_count = ceil(len(panels) / column_count)
    height = max(
        0.3 * len(panel.rows) + 1.5 if isinstance(panel, Heatmap) else _PANEL_HEIGHTS[type(panel)]
        for panel in panels
    )
    with rc_context(_STYLE):
        figure = Figure((5.4 * column_count, height * row_count), layout="constrained")
        for index, block in enumerate(panels, 1):
            axes = figure.add_subplot(row_count, column_count, index)
            axes.set_title(_truncate_start(block.title, 70), fontsize=10, loc="left")
            if isinstance(block, LineChart):
                _draw_line_chart(axes, block)
            elif isinstance(block, Heatmap):
                _draw_heatmap(axes, block)
            elif isinstance(block, HasseDiagram):
                draw_hasse_diagram(axes, block)
            else:
                draw_pair(axes, block.picture())
    return figure


def render_inline_svg(block: Chart) -> str:
    """Return a chart as an `<svg>` element, without metadata or namespace URLs."""
    buffer = io.StringIO()
    # The browser draws the text, so glyphs missing from matplotlib's font do not matter.
    with rc_context(_STYLE), warnings.catch_warnings(action="ignore", category=UserWarning):
        build_figure([block]).savefig(buffer, format="svg")
    svg = buffer.getvalue()
    return re.sub(
        r"<metadata>.*?</metadata>| xmlns(?::\w+)?=\"http[^\"]*\"",
        "",
        svg[svg.index("<svg") :],
        flags=re.S,
    )


def _truncate_start(text: str, max_length: int = 24) -> str:
    """Escape `text` and keep its end, within `max_length` characters."""
    text = escape_unprintable(text)
    return text if len(text) <= max_length else f"…{text[1 - max_length :]}"


def _draw_line_chart(axes: Axes, chart: LineChart) -> None:
    handles = []
    for index, series in enumerate(chart.series):
        color = palette.STROKES[index % len(palette.STROKES)]
        x, y = np.asarray(series.x), np.asarray(series.y)
        if series.reference is not None:
            axes.plot(x, series.reference, color=color, alpha=0.22, linewidth=5)
        if series.std is not None:
            axes.fill_between(
                x, y - series.std, y + series.std, color=color, alpha=0.15, linewidth=0
            )
        marker = _MARKERS[index % len(_MARKERS)] if len(x) <= 50 else ""
        handles += axes.plot(
            x,
            y,
            color=color,
            linestyle=_DASHES[(index + index // len(_MARKERS)) % 4],
            marker=marker,
            markersize=3.5,
            linewidth=1.3,
        )
    if all(isinstance(value, int) for series in chart.series for value in series.x):
        axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    notes = [chart.x_label]
    if any(series.std is not None for series in chart.series):
        notes.append(f"shaded: {chart.band_label}")
    if any(series.reference is not None for series in chart.series):
        notes.append("broad, pale line: the closed form")
    axes.set(xlabel="\n".join(notes), ylabel=chart.y_label)
    axes.grid(alpha=0.2)
    axes.legend(
        handles,
        [_truncate_start(series.label) for series in chart.series],
        frameon=False,
        loc="upper left",
        bbox_to_anchor=(1, 1),
    )


def _draw_heatmap(axes: Axes, heatmap: Heatmap) -> None:
    fractions = np.array(heatmap.fractions, float).reshape(len(heatmap.rows), len(heatmap.columns))
    axes.pcolormesh(fractions, cmap="Blues", vmin=0, vmax=1.15, edgecolors="white", linewidth=1.5)
    for (row, column), fraction in np.ndenumerate(fractions):
        # Rounding must not show a fraction below 1 as 100, nor a positive one as 0.
        text = (
            ">99"
            if 0.995 <= fraction < 1
            else "<1"
            if 0 < fraction <= 0.005
            else f"{100 * fraction:.0f}"
        )
        axes.text(
            column + 0.5,
            row + 0.5,
            heatmap.texts[row][column] if heatmap.texts else text,
            ha="center",
            va="center",
            color="white" if fraction > 0.6 else "black",
        )
    label_style: dict[str, Any] = (
        {"rotation": 30, "ha": "right"} if len(heatmap.columns) > 3 else {}
    )
    axes.set_xticks(
        np.arange(len(heatmap.columns)) + 0.5,
        [_truncate_start(c) for c in heatmap.columns],
        **label_style,
    )
    axes.set_yticks(np.arange(len(heatmap.rows)) + 0.5, [_truncate_start(r) for r in heatmap.rows])
    axes.tick_params(length=0)
    axes.spines[:].set_visible(False)
    axes.invert_yaxis()

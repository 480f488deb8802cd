"""Render blocks as one self-contained HTML page."""

from collections.abc import Iterable, Sequence
from functools import cache
from itertools import groupby
from typing import Any

import numpy as np
from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup, escape
from rich.cells import cell_len

from wlkit.errors import escape_unprintable
from wlkit.records.base import Result
from wlkit.report import glossary
from wlkit.report.blocks import Block, Chart, Examples, Heading, Summary, format_size
from wlkit.report.labels import DrawingLabels
from wlkit.report.palette import get_fill_color
from wlkit.report.scene import CHAR_WIDTH, NODE_RADIUS, Scene, build_scenes
from wlkit.report.spatial import build_spatial_scenes
from wlkit.report.trees import lay_out_tree
from wlkit.runtime.kernels import Array

_MAX_PANEL_WIDTH = 780  # pixels; wider drawings are stacked, not side by side


@cache
def _load_environment() -> Environment:
    """Return the Jinja environment, with the functions and filters that the templates call."""

    def finalize(value: Any) -> Any:
        """Round a float to one decimal, and escape the unprintable characters of a string."""
        if isinstance(value, float):
            return f"{value:.1f}"
        return (
            "\n".join(map(escape_unprintable, value.split("\n"))) if type(value) is str else value
        )

    environment = Environment(
        loader=PackageLoader("wlkit.report"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        finalize=finalize,
    )
    environment.globals.update(
        NODE_RADIUS=NODE_RADIUS,
        build_labels=DrawingLabels.from_pair,
        build_scenes=build_scenes,
        build_spatial_scenes=build_spatial_scenes,
        compute_panel_sizes=_compute_panel_sizes,
        format_size=format_size,
        get_fill_color=get_fill_color,
        group_by_kind=_group_by_kind,
        lay_out_tree=lay_out_tree,
        render_chart=_render_chart,
    )
    environment.filters.update(
        coordinates=_format_coordinates, text_width=lambda text: CHAR_WIDTH * cell_len(text)
    )
    return environment


def render_page(command: str, blocks: Sequence[Block], result: Result) -> str:
    """Return the HTML of a report titled `command`, with its `Summary` blocks first.

    Each heading starts a section, which ends with the definitions of the terms that it introduces.
    """
    summary_blocks = [
        child for block in blocks if isinstance(block, Summary) for child in block.blocks
    ]
    sections: list[list[Block]] = []
    for block in (*summary_blocks, *(block for block in blocks if not isinstance(block, Summary))):
        if isinstance(block, Heading | Examples) or not sections:
            sections.append([])
        sections[-1].append(block)
    headings = [section[0].text for section in sections if isinstance(section[0], Heading)]
    return (
        _load_environment()
        .get_template("page.html")
        .render(
            command=command,
            headings=headings,
            sections=zip(sections, glossary.iter_new_terms(sections), strict=True),
            result=result,
        )
    )


def wrap_in_iframe(page: str) -> str:
    """Wrap `page` in an iframe, so that its styles do not affect the notebook."""
    resize = "this.style.height=this.contentDocument.documentElement.scrollHeight+'px'"
    return (
        f'<iframe srcdoc="{escape(page)}" onload="{resize}" '
        'style="width:100%;height:700px;border:0"></iframe>'
    )


def _group_by_kind(blocks: Iterable[Block]) -> list[tuple[str, list[Block]]]:
    """Group consecutive blocks under the kind name that page.html dispatches on."""

    def get_kind(block: Block) -> str:
        return "chart" if isinstance(block, Chart) else type(block).__name__.lower()

    return [(name, list(group)) for name, group in groupby(blocks, get_kind)]


def _compute_panel_sizes(scenes: list[Scene]) -> tuple[Array, bool]:
    """Return both drawings' sizes in pixels, shape [2, 2], and whether to stack them.

    The panels get equal widths, so that both graphs are drawn at one scale.
    """
    sizes = np.ptp([scene.bounds for scene in scenes], axis=1)
    stacked = sizes[:, 0].max() > _MAX_PANEL_WIDTH
    return np.maximum(sizes, sizes.max(axis=0) * (1, not stacked)), stacked


def _render_chart(block: Chart) -> Markup:
    from wlkit.report.plots import render_inline_svg

    return Markup(render_inline_svg(block))


def _format_coordinates(values: Any) -> str:
    """Format an array as the space-separated numbers of an SVG attribute."""
    return " ".join(f"{value:g}" for value in np.round(values, 1).ravel().tolist())

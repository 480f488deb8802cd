"""Draw a pair of graphs in a matplotlib figure."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.font_manager import FontProperties
from matplotlib.patches import Circle, Patch, PathPatch, Polygon, Rectangle
from matplotlib.path import Path
from matplotlib.textpath import TextPath
from matplotlib.transforms import Affine2D

from wlkit.records.picture import ColoringStep, ColoringView, PairPicture
from wlkit.report.labels import DrawingLabels
from wlkit.report.palette import FILLS, STROKES, get_fill_color
from wlkit.report.scene import CHAR_WIDTH, NODE_RADIUS, Scene, build_scenes

_MARKED_STYLE: dict[str, Any] = {"edgecolor": STROKES[1], "linewidth": 1.8}
_DEFAULT_STYLE: dict[str, Any] = {"edgecolor": "#777777", "linewidth": 0.7}
_MAX_LEGEND_ENTRIES = 6


def draw_pair(axes: Axes, picture: PairPicture) -> None:
    """Draw the first view's initial step, or its colour histograms if the pair is too large."""
    view = picture.views[0]
    step = view.steps[view.initial_step]
    axes.set_xlabel(view.witness or f"1-WL colours at round {step.round}", wrap=True)
    labels = None if picture.pair is None else DrawingLabels.from_pair(picture.pair)
    scenes = (
        build_scenes(picture.pair, picture.alignment, labels) if picture.pair and labels else []
    )
    if not (labels and scenes):
        _draw_histograms(axes, step)
        return
    size = np.ptp([scene.bounds for scene in scenes], axis=1).max(axis=0)
    for side, scene in enumerate(scenes):
        shift = size * (side + 0.5, 0.5) - scene.bounds.mean(axis=0)
        for patch in _iter_patches(scene, picture, view, labels):
            patch.set_transform(Affine2D().translate(*shift) + axes.transData)
            axes.add_artist(patch)
    legend = [f"{abbreviation}: {text[:80]}" for abbreviation, text in labels.legend.items()]
    axes.set_xlabel("\n".join([axes.get_xlabel(), *legend[:_MAX_LEGEND_ENTRIES]]))
    axes.set(xlim=(0, 2 * size[0]), ylim=(size[1], 0), xticks=[], yticks=[], aspect="equal")
    axes.spines[:].set_visible(False)


def _iter_patches(
    scene: Scene, picture: PairPicture, view: ColoringView, labels: DrawingLabels
) -> Iterator[Patch]:
    """Yield the patches of one graph's edges, nodes and captions, from back to front."""
    step = view.steps[view.initial_step]
    prefix = "" if view.kind == "pattern" else "c"
    for edge in scene.edges:
        style = _MARKED_STYLE if edge.ends in view.marked_edges else _DEFAULT_STYLE
        if edge.is_loop:
            yield Circle(tuple(edge.curve[1]), NODE_RADIUS - 2, fill=False, **style)
            continue
        for index, offset in enumerate(edge.stroke_offsets):
            path = Path(edge.curve + offset, [Path.MOVETO, Path.CURVE3, Path.CURVE3])
            dashes = "--" if index and edge.bond_order == "aromatic" else "-"
            yield PathPatch(path, fill=False, linestyle=dashes, **style)
        if picture.pair and picture.pair.directed:
            yield Polygon(edge.arrowhead, color="#777777", linewidth=0)
    for node, (x, y) in scene.nodes.items():
        style = {
            "facecolor": get_fill_color(step.colors[node]),
            **(_MARKED_STYLE if node in step.marked_nodes else _DEFAULT_STYLE),
        }
        if node in picture.roots:
            yield Rectangle(
                (x - NODE_RADIUS, y - NODE_RADIUS), 2 * NODE_RADIUS, 2 * NODE_RADIUS, **style
            )
        else:
            yield Circle((x, y), NODE_RADIUS, **style)
        yield _build_text_patch(labels.symbols[node] or f"{prefix}{step.colors[node]}", x, y)
    for caption in scene.captions:
        if not (caption.is_node_caption and any(labels.symbols)):
            corner = caption.x - caption.width / 2, caption.y - 6
            yield Rectangle(corner, caption.width, 12, color="white", alpha=0.8, linewidth=0)
            yield _build_text_patch(caption.text, caption.x, caption.y)


def _build_text_patch(text: str, x: float, y: float) -> PathPatch:
    """Return `text` centred on (x, y) as glyph outlines, which scale with the drawing."""
    outline = TextPath((0, 0), text, 11, FontProperties(family="DejaVu Sans Mono"))
    transform = Affine2D().scale(1, -1).translate(x - CHAR_WIDTH * len(text) / 2, y + 4)
    return PathPatch(transform.transform_path(outline), color="black", linewidth=0)


def _draw_histograms(axes: Axes, step: ColoringStep) -> None:
    """Draw the node count of each colour in both graphs as grouped bars."""
    histogram = np.array(step.histogram).reshape(-1, 3)
    for side, (name, hatch) in enumerate((("first graph", ""), ("second graph", "///"))):
        positions = np.arange(len(histogram)) + 0.4 * side - 0.2
        axes.bar(positions, histogram[:, 1 + side], 0.4, label=name, hatch=hatch, color=FILLS[side])
    axes.set_xticks(range(len(histogram)), histogram[:, 0])
    axes.legend(frameon=False)

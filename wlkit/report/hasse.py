"""Draw the partial order of the tests as a Hasse diagram, with a model's position in it."""

from collections import Counter

from matplotlib.axes import Axes

from wlkit.errors import escape_unprintable
from wlkit.report import palette
from wlkit.report.blocks import HasseDiagram


def draw_hasse_diagram(axes: Axes, diagram: HasseDiagram) -> None:
    """Draw `diagram`, filling the matched tests and joining the model to its tightest bounds."""
    weaker_tests: dict[str, set[str]] = {}
    ranks: dict[str, int] = {}
    for name, covered in diagram.covers.items():
        weaker_tests[name] = set(covered).union(*(weaker_tests[other] for other in covered))
        ranks[name] = max((ranks[other] + 1 for other in covered), default=0)
    rank_sizes: Counter[int] = Counter()
    positions: dict[str, tuple[float, float]] = {}
    for name, rank in ranks.items():
        positions[name] = rank_sizes[rank], rank
        rank_sizes[rank] += 1

    tightest_lower = [
        name
        for name in diagram.lower_bounds
        if not any(name in weaker_tests[n] for n in diagram.lower_bounds)
    ]
    tightest_upper = [
        name for name in diagram.upper_bounds if not weaker_tests[name] & set(diagram.upper_bounds)
    ]
    heights = [ranks[name] for name in (*tightest_lower, *tightest_upper)] or [max(ranks.values())]
    model_position = max(rank_sizes.values()) + 0.3, sum(heights) / len(heights)

    def draw_edge(a: tuple[float, float], b: tuple[float, float], **style: object) -> None:
        axes.plot(*zip(a, b, strict=True), zorder=1, linewidth=1.2, **style)  # type: ignore[arg-type]

    def draw_label(position: tuple[float, float], text: str, fill_color: str) -> None:
        box = {"boxstyle": "round", "fc": fill_color, "ec": "#555555"}
        axes.text(
            *position,
            escape_unprintable(text)[-24:],
            ha="center",
            va="center",
            fontsize=8,
            bbox=box,
            color="black",
        )

    for name, covered in diagram.covers.items():
        for other in covered:
            draw_edge(positions[name], positions[other], color="#999999")
        draw_label(
            positions[name], name, palette.FILLS[0] if name in diagram.lower_bounds else "white"
        )
    for name in tightest_lower:
        draw_edge(model_position, positions[name], color=palette.STROKES[0])
    for name in set(tightest_upper) - set(tightest_lower):
        draw_edge(model_position, positions[name], color=palette.STROKES[1], linestyle="--")
    draw_label(model_position, diagram.model, palette.FILLS[3])
    axes.set(
        xlim=(-0.5, model_position[0] + 0.8),
        ylim=(-0.6, max(ranks.values()) + 0.6),
        xticks=[],
        yticks=[],
    )
    axes.set_xlabel("filled: tests that the model matches; dashed line: its upper bound")
    axes.spines[:].set_visible(False)

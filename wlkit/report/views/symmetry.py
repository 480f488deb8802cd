"""The report of a model's symmetry under rigid motions."""

from collections.abc import Iterable, Mapping, Sequence

from wlkit.errors import format_count
from wlkit.records.symmetry import MotionResult
from wlkit.report.blocks import Cell, Row, Table


def build_symmetry_table(motions: Mapping[str, MotionResult]) -> Table:
    rows: list[Row] = [
        [
            name,
            Cell("BROKEN", "bad") if result.status == "broken" else Cell(result.status, "good"),
            Cell(describe_motion(result), code=result.source_line or ""),
        ]
        for name, result in motions.items()
    ]
    return Table(("motion", "outputs", "evidence"), rows, prose=True)


def describe_motion(result: MotionResult) -> str:
    """State the evidence for `result`: its kind or, if broken, the cloud and the location."""
    if result.status != "broken":
        return "proved on the test clouds" if result.proved else "no error above rounding"
    positions = result.positions or ()
    lines = [f"relative change {result.error:.1e} on {format_count(len(positions), 'point')}"]
    if len(positions) <= 12:
        lines[0] += f": {format_points(positions)}"
    if result.broken_at:
        operation = f"by {result.operation} " if result.operation else ""
        lines.append(f"broken {operation}in {result.broken_at}{':' if result.source_line else ''}")
    return "\n".join(lines)


def format_points(points: Iterable[Sequence[float]]) -> str:
    return " ".join(f"({', '.join(f'{value:.4g}' for value in point)})" for point in points)

"""The record of a model's symmetry under rigid motions."""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Literal

from wlkit.records.base import HIDDEN, SourceLocation

if TYPE_CHECKING:
    from wlkit.graphs import Graph

type SymmetryStatus = Literal["invariant", "equivariant", "broken"]

MOTIONS_BY_GROUP = {
    "se3": ("translation", "rotation"),
    "e3": ("translation", "rotation", "reflection"),
}


@dataclass(frozen=True)
class MotionResult:
    """How a model's outputs change under translation, rotation or reflection."""

    status: SymmetryStatus
    proved: bool = False  # on the generated clouds, the outputs are invariant for all weights
    # The remaining fields describe a broken symmetry.
    error: float | None = None  # on the smallest cloud, relative to the size of the output
    operation: str | None = None  # after which the two runs no longer correspond
    broken_at: SourceLocation | None = None
    source_line: str | None = None
    positions: tuple[tuple[float, ...], ...] | None = None  # of the smallest cloud
    graph: "Graph | None" = field(default=None, metadata=HIDDEN, compare=False)  # that cloud
    # The status of the one output that pairs of graphs are compared by.
    judged_status: SymmetryStatus = field(default="invariant", metadata=HIDDEN)

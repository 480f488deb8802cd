"""The records that describe what a model was given."""

from dataclasses import dataclass
from typing import Literal

InputRole = Literal[
    "node", "edge", "pair", "graph", "position", "candidate link", "type", "structure"
]
InputSource = Literal["generated", "example", "graphs", "transform"]
# With A the adjacency matrix, plus the identity for "loops", and D its row sums: "symmetric" is
# D^-1/2 A D^-1/2, and "row" is D^-1 A.
AdjacencyForm = Literal["plain", "loops", "symmetric", "symmetric loops", "row", "row loops"]


@dataclass(frozen=True)
class InputDescription:
    """One tensor that a model was given."""

    source: InputSource  # what decided its shape and values
    role: InputRole
    type: str  # float, integer or boolean
    shape: tuple[int | str, ...]  # an axis that varies is named, as in ("nodes", 3)
    adjacency: AdjacencyForm | None = None  # for an adjacency matrix that wlkit built


@dataclass(frozen=True)
class TypeUsage:
    """Whether each type of a heterogeneous model reaches its output; None if that is unknown."""

    node_types: dict[str, bool | None]
    edge_types: dict[str, bool | None]  # by "SOURCE__RELATION__TARGET"
    accepts_empty: bool | None  # it runs on graphs that lack a type; None if not tried

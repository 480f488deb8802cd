"""Define the data behind a drawing of a pair. Node indices count through both graphs."""

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, Literal, Self

if TYPE_CHECKING:
    from wlkit.graphs import Graph


@dataclass(frozen=True)
class UnfoldingNode:
    """A node of an unfolding tree. Its children are the neighbours of graph node `node`."""

    node: int
    arc: int | None = None  # the index of the arc to its parent; None at the root
    multiplicity: int = 1  # the number of equal sibling subtrees that it represents
    differs: bool = False  # the other tree has fewer such subtrees at this position
    children: tuple["UnfoldingNode", ...] = ()
    truncated: bool = False  # some of its descendants are omitted


@dataclass(frozen=True)
class ColoringStep:
    """One colouring of the pair's nodes, with its histogram."""

    round: int | None
    colors: Any  # an integer array, shape [num_nodes]; None if the pair is too large to draw
    histogram: tuple[tuple[int, int, int], ...]  # (colour, first count, second count); truncated
    color_count: int  # the number of histogram rows before truncation
    marked_nodes: tuple[int, ...] = ()


@dataclass(frozen=True)
class ColoringView:
    """The colourings of the pair by one test, model or pattern.

    For a pattern, a node's colour is the number of copies that contain the node.
    """

    name: str
    kind: Literal["1-wl", "pattern", "test", "model"]
    steps: tuple[ColoringStep, ...]
    initial_step: int = 0  # the index of the step that is shown first
    separates: bool = False  # whether that step is the first to separate the pair
    trees: tuple[UnfoldingNode, ...] = ()  # the unfolding trees of two marked nodes
    tree_depth: int = 0
    marked_edges: tuple[tuple[int, int], ...] = ()
    witness: str = ""


@dataclass(frozen=True)
class GeometricDifference:
    """Two, three or four nodes of each graph, and a measurement of them that differs."""

    kind: Literal["distance", "angle", "handedness"]
    nodes: tuple[tuple[int, ...], tuple[int, ...]]
    values: tuple[float, float]  # lengths, degrees or signed volumes


@dataclass(frozen=True)
class SpatialView:
    """The coordinates of a pair, centred and rotated for comparison."""

    positions: Any  # a float array, shape [num_nodes, 3]
    difference: GeometricDifference | None


@dataclass(frozen=True)
class PairPicture:
    """A pair of graphs with all of its views."""

    pair: "Graph | None"  # None if the pair is too large to draw
    views: tuple[ColoringView, ...]  # the most informative first
    roots: tuple[int, ...] = ()
    alignment: Any = None  # second graph's node -> position in the first, if nearly identical
    spatial: SpatialView | None = None  # if the graphs have coordinates

    def with_first_view(self, name: str | None = None) -> Self:
        """Return a copy in which the view called `name`, if there is one, comes first."""
        return replace(self, views=tuple(sorted(self.views, key=lambda view: view.name != name)))

"""Compute the geometry of an unfolding tree's drawing, in pixels."""

from collections.abc import Iterator
from typing import NamedTuple

from rich.cells import cell_len

from wlkit.graphs import Graph
from wlkit.records.picture import UnfoldingNode
from wlkit.report import chemistry
from wlkit.report.labels import DrawingLabels
from wlkit.report.scene import CHAR_WIDTH, NODE_RADIUS

_BOND_SYMBOLS = {"single": "", "double": "=", "triple": "≡", "aromatic": "ar"}


class PlacedNode(NamedTuple):
    """The root of `subtree`, centred on (x, y)."""

    subtree: UnfoldingNode
    x: float
    y: float
    parent: tuple[float, float]  # the parent's centre
    text: str  # drawn inside the node
    annotation: str  # drawn above the node: its edge's label and direction, and its multiplicity


class TreeLayout(NamedTuple):
    """A tree's nodes in preorder, and the size of its drawing."""

    nodes: list[PlacedNode]
    width: float
    height: float


def lay_out_tree(root: UnfoldingNode, pair: Graph, labels: DrawingLabels) -> TreeLayout:
    """Lay out the tree under `root` top-down, centring each node above its children."""
    bond_orders = chemistry.list_bond_orders(pair)

    def format_node(subtree: UnfoldingNode) -> str:
        label = labels.atoms[subtree.node] or labels.node_labels[subtree.node]
        return f"{labels.names[subtree.node]}: {label}" if label else labels.names[subtree.node]

    def format_annotation(subtree: UnfoldingNode) -> str:
        if (arc := subtree.arc) is None:
            return ""
        tokens = [labels.arc_labels[arc], _BOND_SYMBOLS[bond_orders[arc]]]
        if pair.sources[arc] == pair.targets[arc]:
            tokens.append("loop")
        elif pair.directed:
            tokens.append("↑" if pair.sources[arc] == subtree.node else "↓")
        if subtree.multiplicity > 1:
            tokens.append(f"×{subtree.multiplicity}")
        return " ".join(filter(None, tokens))

    def measure_width(subtree: UnfoldingNode) -> float:
        length = max(cell_len(format_node(subtree)), cell_len(format_annotation(subtree)), 2)
        return max(CHAR_WIDTH * length + 20, sum(map(measure_width, subtree.children)))

    def place_subtree(
        subtree: UnfoldingNode, x: float, y: float, parent: tuple[float, float]
    ) -> Iterator[PlacedNode]:
        yield PlacedNode(subtree, x, y, parent, format_node(subtree), format_annotation(subtree))
        level_height = 64 if any(map(format_annotation, subtree.children)) else 42
        left = x - sum(map(measure_width, subtree.children)) / 2
        for child in subtree.children:
            yield from place_subtree(
                child, left + measure_width(child) / 2, y + level_height, (x, y)
            )
            left += measure_width(child)

    root_position = measure_width(root) / 2, NODE_RADIUS + 6
    nodes = list(place_subtree(root, *root_position, root_position))
    return TreeLayout(nodes, measure_width(root), max(node.y for node in nodes) + 2.5 * NODE_RADIUS)

"""Parse the metadata in the leading comments of SNAP and KONECT edge lists."""

import re
from dataclasses import dataclass, replace
from typing import Literal

import pyarrow.compute as pc

from wlkit.graphs.edges import Edges
from wlkit.graphs.graph import validate_node_count
from wlkit.graphs.tables import InputTable

_KONECT = re.compile(r"\s*% *(sym|asym|bip)\b *(\w*).*(?:\n% *(\d+) +(\d+) +(\d+))?")
_SNAP_DIRECTION = re.compile(r"(?im)^# *(un)?directed\b(?= *$| +\w*(graph|network)\b)")
_SNAP_COUNTS = re.compile(r"(?im)^# *nodes: *(\d+)\s+edges: *(\d+)")


@dataclass(frozen=True)
class EdgeListMetadata:
    """The properties that an edge list's comments declare. A count is 0 if undeclared."""

    direction: Literal["directed", "undirected"] | None = None
    bipartite: bool = False  # each column numbers its own nodes from 1
    is_multigraph: bool = False
    attribute_columns: tuple[str, ...] = ()  # names of the columns after source and target
    node_count: int = 0
    edge_count: int = 0

    def apply_to_table(self, table: InputTable) -> InputTable:
        """Prefix a bipartite graph's node names with their side, so that the sides are disjoint."""
        if not self.bipartite:
            return table
        prefixed_columns = {
            name: pc.replace_substring_regex(table.texts[name], "^(.)", rf"{side} \1")
            for name, side in zip(table.texts, ("left", "right"), strict=False)
        }
        return replace(table, texts={**table.texts, **prefixed_columns})

    def apply_to_edges(self, edges: Edges) -> Edges:
        """Apply the declared direction, and add isolated nodes up to the declared node count.

        Nodes are added only if the declared edge count shows that the file is complete.
        """
        isolated_count = self.node_count - sum(edges.sizes)
        names_only = edges.names is not None and edges.ids is None and not edges.node_columns
        if isolated_count > 0 and self.edge_count == len(edges.pairs) and names_only:
            validate_node_count(self.node_count)
            names = [*map(str, edges.names), *["(unlisted)"] * isolated_count]  # type: ignore[arg-type]
            note = f"added {isolated_count:,} isolated nodes to match the header's node count"
            edges = replace(edges, sizes=[self.node_count], names=names, notes=(*edges.notes, note))
        if self.direction is None:
            return edges
        return replace(edges, direction=self.direction, is_multigraph=self.is_multigraph)


def parse_metadata(text: str) -> EdgeListMetadata:
    """Return the metadata in the leading comments of `text`, or the defaults if there is none."""
    comments = match[0] if (match := re.match(r"(?:\s*[#%].*)*", text[:100_000])) else ""
    if konect := _KONECT.match(comments):
        kind, weight_type, edge_count, left_count, right_count = konect.groups("0")
        return EdgeListMetadata(
            "directed" if kind == "asym" else "undirected",
            bipartite=kind == "bip",
            is_multigraph=weight_type == "positive" or weight_type.startswith("multi"),
            attribute_columns=("weight", "time"),
            node_count=int(left_count) + int(right_count) if kind == "bip" else int(left_count),
            edge_count=int(edge_count),
        )
    counts = _SNAP_COUNTS.search(comments) or (0, 0, 0)
    metadata = EdgeListMetadata(node_count=int(counts[1]), edge_count=int(counts[2]))
    if direction := _SNAP_DIRECTION.search(comments):
        metadata = replace(metadata, direction="undirected" if direction[1] else "directed")
    return metadata

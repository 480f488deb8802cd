"""Build the pictures of the witnesses that `count` finds."""

from collections.abc import Mapping

import networkx as nx

from wlkit.analysis.compare.witnesses import build_pattern_count
from wlkit.analysis.count.patterns import Pattern
from wlkit.analysis.picture.api import build_picture, is_drawable
from wlkit.graphs import Items, as_graphs
from wlkit.records.count import Countability, CountWitness
from wlkit.records.picture import PairPicture

_MAX_PICTURES = 16


def build_witness_pictures(
    patterns: Mapping[str, Pattern], counts: Mapping[str, Mapping[str, Countability]]
) -> dict[tuple[str, CountWitness], PairPicture]:
    """Return a picture for each drawable witness, keyed by pattern name and witness.

    For subgraph counts at the graph or node level, the picture marks one copy of the pattern.
    """
    witness_pictures: dict[tuple[str, CountWitness], PairPicture] = {}
    for name, pattern in patterns.items():
        for witness in dict.fromkeys(filter(None, (row[name].witness for row in counts.values()))):
            pair = as_graphs([nx.from_graph6_bytes(g.graph6.encode()) for g in witness.graphs])
            if len(witness_pictures) < _MAX_PICTURES and is_drawable(pair):
                items = Items.from_roots(pair, witness.roots)
                mark_copy = not pattern.homomorphisms and items.level != "link"
                pattern_witness = (
                    build_pattern_count(pattern.graph, *witness.counts) if mark_copy else None
                )
                witness_pictures[name, witness] = build_picture(items, pattern=pattern_witness)
    return witness_pictures

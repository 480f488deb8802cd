"""Derive the keys of nodes and links from a test's colours."""

import numpy as np

from wlkit.graphs import Items
from wlkit.runtime.kernels import Array
from wlkit.wl.encodings.pairwise import compute_cell_indices
from wlkit.wl.hashing import combine_keys


def compute_item_keys(items: Items, node_colors: Array, pair_colors: Array | None = None) -> Array:
    """Return a uint64 key for each node or link in `items`.

    A link (u, v) is keyed by the `node_colors` of its endpoints. With `pair_colors`, indexed as in
    `encodings.pairwise`, it is keyed by the colours of u and of the pair (u, v) instead. An
    undirected link is keyed by both of its directions.
    """
    assert items.nodes is not None
    end_colors = node_colors[items.nodes]
    if pair_colors is not None and items.level == "link":
        arc_colors = pair_colors[
            compute_cell_indices(items.graphs, items.nodes.ravel(), items.nodes[:, ::-1].ravel())
        ]
        end_colors = combine_keys(end_colors.ravel(), arc_colors).reshape(-1, 2)
        end_colors = end_colors[:, :1] if items.graphs.directed else end_colors
    return combine_keys(end_colors if items.graphs.directed else np.sort(end_colors, axis=1))

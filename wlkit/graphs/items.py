"""The items that a test or model separates: graphs, or nodes or links in graphs."""

from dataclasses import dataclass, replace
from typing import Any, Literal, Self, get_args

import numpy as np

from wlkit.errors import InputError, suggest_name
from wlkit.graphs.graph import Graph
from wlkit.graphs.labels import Labels
from wlkit.runtime.kernels import Array

Level = Literal["graph", "node", "link"]


def validate_level(level: str) -> None:
    """Raise `InputError` unless `level` is "graph", "node" or "link"."""
    if level not in get_args(Level):
        raise InputError(f"unknown level {level!r}. {suggest_name(str(level), get_args(Level))}")


@dataclass(frozen=True, eq=False)
class Items:
    """The graphs, nodes or links to separate. A link is ordered if the graphs are directed.

    Parameters
    ----------
    graphs : Graph
        The graphs that contain the items.
    nodes : array of shape [items, 1] or [items, 2], optional
        Each node, or each link's endpoints, as indices into all the nodes of `graphs`.
        If None, the items are the graphs.

    Examples
    --------
    >>> import wlkit
    >>> Items(wlkit.read_graphs("c4-vs-k4"), np.array([[0], [1], [4]])).owners.tolist()
    [0, 0, 1]
    """

    graphs: Graph
    nodes: Array | None = None

    @classmethod
    def from_roots(cls, graphs: Graph, roots: Any) -> Self:
        """Build one item per graph from `roots`, which holds node indices local to each graph.

        A root is one node or the two endpoints of a link. If `roots` is None, the items are the
        graphs.
        """
        if roots is None:
            return cls(graphs)
        root_arrays = [np.atleast_1d(root) for root in roots]
        shapes = {root.shape for root in root_arrays}
        if len(root_arrays) != len(graphs) or shapes not in ({(1,)}, {(2,)}):
            raise InputError(f"roots must be one node per graph, or two per graph; got {roots!r}")
        nodes = np.stack(root_arrays)
        if nodes.dtype.kind not in "iu" or ((nodes < 0) | (nodes >= graphs.sizes[:, None])).any():
            raise InputError(f"roots must be node indices within each graph; got {roots!r}")
        return cls(graphs, nodes + graphs.offsets[:-1, None])

    @property
    def level(self) -> Level:
        if self.nodes is None:
            return "graph"
        return "node" if self.nodes.shape[1] == 1 else "link"

    @property
    def owners(self) -> Array:
        """The index of the graph that contains each item, shape [items]."""
        if self.nodes is None:
            return np.arange(len(self.graphs))
        return np.searchsorted(self.graphs.offsets, self.nodes[:, 0], "right") - 1

    def __len__(self) -> int:
        return len(self.graphs if self.nodes is None else self.nodes)

    def __getitem__(self, index: Array) -> "Items":
        """Return the selected items, keeping only the graphs that contain them."""
        if self.nodes is None:
            return Items(self.graphs[index])
        graph_index = self.owners[index]
        graph_indices, inverse = np.unique(graph_index, return_inverse=True)
        graphs = self.graphs[graph_indices]
        shifts = graphs.offsets[inverse] - self.graphs.offsets[graph_index]
        return Items(graphs, self.nodes[index] + shifts[:, None])

    def take_disjoint(self, item_indices: Array) -> "Items":
        """Return the selected items, each in a separate copy of its graph."""
        graph_index = self.owners[item_indices]
        graphs = self.graphs[graph_index]
        if self.nodes is None:
            return Items(graphs)
        shifts = graphs.offsets[:-1] - self.graphs.offsets[graph_index]
        return Items(graphs, self.nodes[item_indices] + shifts[:, None])

    def permute_nodes(self, rng: np.random.Generator) -> "Items":
        """Return the same items after a random permutation of each graph's nodes and arcs."""
        graphs, new_index = self.graphs.permute_nodes(rng)
        return Items(graphs, None if self.nodes is None else new_index[self.nodes])

    def to_marked_graphs(self) -> Graph:
        """Return one graph per item, with the item's nodes marked in the node labels."""
        if self.nodes is None:
            return self.graphs
        disjoint = self.take_disjoint(np.arange(len(self)))
        graphs = disjoint.graphs
        marks = np.zeros(graphs.num_nodes, np.int64)
        for position, nodes in enumerate(np.asarray(disjoint.nodes).T):
            marks[nodes] += 1 + position if graphs.directed else 1
        labels = graphs.node_labels or Labels.unlabeled(graphs.num_nodes)
        return replace(graphs, node_labels=Labels.zip_columns([labels, Labels.from_values(marks)]))

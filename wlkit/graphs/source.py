"""Graphs together with the metadata that their file or library provides."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from functools import partial

import numpy as np

from wlkit.graphs.columns import concat_columns, drop_columns, take_rows
from wlkit.graphs.edges import Edges, ReadOptions
from wlkit.graphs.graph import Graph, concat_graphs
from wlkit.graphs.positions import require_same_dimension
from wlkit.graphs.ragged import gather_ranges
from wlkit.runtime.kernels import Array


@dataclass(frozen=True, eq=False)
class GraphSource:
    """A graph collection with its attribute columns, which are the candidate targets.

    A column is an array with one value or row per graph or node. A numeric column has NaN for a
    missing value; any other column holds objects, with None for a missing value. Columns are not
    cached: each lookup reads the column again.

    Attributes
    ----------
    name : str
    graphs : Graph
    graph_columns, node_columns : mapping from str to array
        Targets, masks such as `train_mask` ([items], or [items, splits]), and all other attributes.
        A molecule table stores its original SMILES under "smiles". The attribute that labels the
        nodes is included too.
    target : str or None
        The column that the format declares to be the target, such as PyG's `y` or TU's
        `graph_labels`. It is in one of the two mappings, and is neither a label nor a field.
    ids : array of str, or None
        Each graph's display name: its id, name or SMILES. For nodes, see `Graph.get_node_name`.
    rows : array of int, or None
        Each graph's row index in the source, if some rows were skipped.
    shows : str
        The description of a zoo entry.
    pairs : {"all", "consecutive"} or None
        How the graphs are paired, if the source specifies it.
    roots : pair of tuples, or None
        The node or link at which a zoo pair is compared.
    categories : tuple of GraphSource
        The named subsets of the source, if it has any.
    """

    name: str
    graphs: Graph
    graph_columns: Mapping[str, Array] = field(default_factory=dict)
    node_columns: Mapping[str, Array] = field(default_factory=dict)
    target: str | None = None
    ids: Array | None = None
    rows: Array | None = None
    shows: str = ""
    pairs: str | None = None
    roots: tuple[tuple[int, ...], tuple[int, ...]] | None = None
    categories: tuple["GraphSource", ...] = ()

    @classmethod
    def from_edge_lists(
        cls, name: str, edge_lists: Iterable[Edges | Graph], read_options: ReadOptions
    ) -> "GraphSource":
        """Build and concatenate `edge_lists`, in order. A `Graph` among them is used unchanged."""
        graphs, metadata = [], []
        for entry in edge_lists:
            graphs.append(entry if isinstance(entry, Graph) else entry.build(read_options))
            metadata.append(_NO_METADATA if isinstance(entry, Graph) else entry)
        require_same_dimension(graphs)
        collection = concat_graphs(graphs)
        graph_counts = [len(entry) for entry in graphs]
        graph_columns = concat_columns([entry.graph_columns for entry in metadata], graph_counts)
        node_columns = concat_columns(
            [entry.node_columns for entry in metadata], [g.num_nodes for g in graphs]
        )
        target = next((entry.target for entry in metadata if entry.target), None)
        if target in graph_columns and target in node_columns:
            # The scope is ambiguous, since some graph has as many nodes as target values.
            is_node_target = all(target in entry.node_columns for entry in metadata)
            if is_node_target and collection.num_nodes > len(collection):
                graph_columns = drop_columns(graph_columns, target)
            else:
                node_columns = drop_columns(node_columns, target)
        has_ids = all(entry.ids is not None for entry in metadata) and len(collection)
        ids = np.array([str(x) for entry in metadata for x in entry.ids or ()], object)
        rows = metadata[0].rows if len(metadata) == 1 else None
        return cls(
            name, collection, graph_columns, node_columns, target, ids if has_ids else None, rows
        )

    def take(self, name: str, graph_indices: Array) -> "GraphSource":
        """Return the graphs at `graph_indices`, with their columns, as a source called `name`."""
        return GraphSource(
            name,
            self.graphs[graph_indices],
            take_rows(self.graph_columns, graph_indices),
            take_rows(self.node_columns, gather_ranges(self.graphs.offsets, graph_indices)[0]),
            self.target,
            None if self.ids is None else self.ids[graph_indices],
        )

    @property
    def attribute_reader(self) -> Callable[[], Array] | None:
        """A function that reads a TU data set's continuous node features, or None if absent."""
        if "attributes" not in self.node_columns:
            return None
        return partial(self.node_columns.__getitem__, "attributes")


_NO_METADATA = Edges([], np.empty((0, 2)), "open")

"""The immutable array type for one graph or a collection of graphs."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple, Self

import numpy as np

from wlkit.errors import TooLargeError, format_count, format_option
from wlkit.graphs.fields import Fields, FieldScope, concat_fields, take_fields
from wlkit.graphs.labels import Labels
from wlkit.graphs.ragged import (
    find_chunk_boundaries,
    gather_ranges,
    offsets_to_index,
    sizes_to_offsets,
    sort_arcs,
)
from wlkit.runtime.kernels import Array
from wlkit.runtime.memory import require_memory
from wlkit.runtime.tiers import tiered

if TYPE_CHECKING:
    import networkx as nx

MAX_NODES = 200_000_000


class UnusedAttributes(NamedTuple):
    """A remark that lists the attributes of a source that were not used as labels."""

    per: str  # node or edge
    names: tuple[str, ...]

    def __str__(self) -> str:
        option_name = format_option(f"{self.per}_attr")
        return f"unused {self.per} attributes: {', '.join(self.names)} (see {option_name})"


class SkippedRows(NamedTuple):
    """A remark that lists the table rows whose SMILES RDKit cannot parse."""

    locations: tuple[str, ...]  # such as "line 3" or "row 2"

    def __str__(self) -> str:
        row_count = format_count(len(self.locations), self.locations[0].split()[0])
        numbers = ", ".join(location.split()[-1] for location in self.locations[:50])
        ellipsis = ", ..." if len(self.locations) > 50 else ""
        return f"skipped {row_count} whose SMILES do not parse: {numbers}{ellipsis}"


type Remark = str | UnusedAttributes | SkippedRows


@dataclass(frozen=True, eq=False, repr=False)
class Graph(Sequence["Graph"]):
    """One or more graphs, stored as the incoming arcs of each node. `len` counts graphs.

    An arc is a directed edge. An undirected edge is two opposite arcs; a self-loop is always one
    arc. Create a `Graph` with `as_graph`, `read_graphs` or `from_edges`. An index, slice or index
    array selects some of its graphs.

    Examples
    --------
    >>> Graph.from_edges([2, 3], np.array([[0, 1], [2, 3], [3, 4]]))[1]
    Graph(3 nodes, 2 edges)
    """

    offsets: Array  # int64 [graphs + 1]: graph g has nodes offsets[g]:offsets[g + 1]
    indptr: Array  # int64 [nodes + 1]: node v receives arcs indptr[v]:indptr[v + 1]
    sources: Array  # uint32 [arcs]: the source node of each arc
    directed: bool = False
    node_labels: Labels | None = None  # [nodes]
    edge_labels: Labels | None = None  # [arcs]
    names: Array | None = None  # object [nodes]: each node's name in the source
    remarks: tuple[Remark, ...] = ()  # what the reader merged, skipped or did not use
    fields: Fields = field(default_factory=dict)  # such as `edge_weight` or `pos`
    position_resolution: float = 0.0  # the unit that a file rounded the coordinates `pos` to

    def __post_init__(self) -> None:
        for array in (self.offsets, self.indptr, self.sources):
            array.setflags(write=False)

    @classmethod
    def from_edges(
        cls,
        sizes: Sequence[int] | Array,
        edges: Array,
        *,
        directed: bool = False,
        node_labels: Labels | None = None,
        edge_labels: Labels | None = None,
    ) -> Self:
        """Build a collection from each graph's node count and an edge list.

        `edges` has shape [edges, 2], and its node indices run through the whole collection.
        `edge_labels` has one label for each row of `edges`.
        """
        offsets = sizes_to_offsets(sizes)
        validate_node_count(int(offsets[-1]))
        edges = np.asarray(edges).reshape(-1, 2)
        if edges.size and not 0 <= edges.min() <= edges.max() < offsets[-1]:
            raise IndexError(f"edges contains a node index outside 0..{offsets[-1] - 1}")
        edges = np.ascontiguousarray(edges, np.uint32)
        indptr, sources, edge_rows = sort_arcs(edges, offsets[-1], not directed, bool(edge_labels))
        arc_labels = edge_labels and edge_labels.take(edge_rows)
        return cls(offsets, indptr, sources, directed, node_labels, arc_labels)

    @property
    def notes(self) -> tuple[str, ...]:
        """The `remarks`, formatted as text."""
        return tuple(map(str, self.remarks))

    def mark_attributes_used(self, names: Collection[str], per: str | None = None) -> "Graph":
        """Return a copy whose remarks no longer list the attributes `names` as unused.

        `per` restricts this to "node" or "edge" attributes.
        """
        remarks = []
        for remark in self.remarks:
            if isinstance(remark, UnusedAttributes) and per in (None, remark.per):
                remark = UnusedAttributes(
                    remark.per, tuple(name for name in remark.names if name not in names)
                )
            if not isinstance(remark, UnusedAttributes) or remark.names:
                remarks.append(remark)
        return replace(self, remarks=tuple(remarks))

    @property
    def num_nodes(self) -> int:
        return len(self.indptr) - 1

    @property
    def num_edges(self) -> int:
        """The edge count. An undirected edge or a self-loop counts once."""
        return len(self.sources) if self.directed else (len(self.sources) + self.num_loops) // 2

    def count_rows(self, per: FieldScope) -> int:
        """Return the row count of a field with scope `per`. An edge field has a row per arc."""
        return {"graph": len(self), "node": self.num_nodes, "edge": len(self.sources)}[per]

    @cached_property
    def num_loops(self) -> int:
        return _count_loops(self.indptr, self.sources)

    @property
    def sizes(self) -> Array:
        """The node count of each graph."""
        return np.diff(self.offsets)

    @property
    def arc_counts(self) -> Array:
        """The arc count of each graph."""
        return np.diff(self.indptr[self.offsets])

    @property
    def targets(self) -> Array:
        """The target node of each arc, shape [arcs]."""
        return offsets_to_index(self.indptr)

    @property
    def arcs(self) -> Array:
        """The source and target node of each arc, shape [arcs, 2]."""
        return np.stack([self.sources, self.targets], axis=1)

    def get_node_name(self, node: int) -> str:
        """Return the node's name in the source, or else its index within its graph."""
        if self.names is not None:
            return str(self.names[node])
        return str(node - self.offsets[np.searchsorted(self.offsets, node, "right") - 1])

    def __len__(self) -> int:
        return len(self.offsets) - 1

    def __getitem__(self, index: Any) -> "Graph":
        """Return the graphs selected by an index, slice, mask or index array."""
        span = range(len(self))[index] if np.ndim(index) == 0 else None
        span = range(span, span + 1) if isinstance(span, int) else span
        graph_indices: Array | slice
        node_indices: Array | slice
        arc_indices: Array | slice
        if span and span.step == 1:  # A contiguous range is sliced, not gathered.
            graph_indices = slice(span.start, span.stop)
            node_indices = slice(self.offsets[span.start], self.offsets[span.stop])
            arc_indices = slice(self.indptr[node_indices.start], self.indptr[node_indices.stop])
            offsets = self.offsets[span.start : span.stop + 1] - node_indices.start
            indptr = self.indptr[node_indices.start : node_indices.stop + 1] - arc_indices.start
            shift = -node_indices.start
        else:
            graph_indices = np.arange(len(self))[index]
            node_indices, offsets = gather_ranges(self.offsets, graph_indices)
            arc_indices, indptr = gather_ranges(self.indptr, node_indices)
            shift = np.repeat(offsets[:-1] - self.offsets[graph_indices], np.diff(indptr[offsets]))
        return Graph(
            offsets,
            indptr,
            (self.sources[arc_indices] + shift).astype(np.uint32),
            self.directed,
            self.node_labels and self.node_labels.take(node_indices),
            self.edge_labels and self.edge_labels.take(arc_indices),
            None if self.names is None else self.names[node_indices],
            self.remarks,
            take_fields(self.fields, graph_indices, node_indices, arc_indices),
            self.position_resolution,
        )

    def __repr__(self) -> str:
        kind = "directed " if self.directed else ""
        prefix = "" if len(self) == 1 else f"{len(self)} graphs, "
        return f"Graph({prefix}{self.num_nodes} nodes, {self.num_edges} {kind}edges)"

    def to_disjoint_union(self) -> "Graph":
        """Return the disjoint union of the collection as one graph, without `fields`."""
        return replace(self, offsets=self.offsets[[0, -1]], fields={})

    def iter_chunks(self, costs: Array, max_cost: int) -> Iterator["Graph"]:
        """Yield chunks of consecutive graphs whose `costs` sum to about `max_cost`."""
        boundaries = find_chunk_boundaries(costs, max_cost)
        for start, stop in zip([0, *boundaries], [*boundaries, len(self)], strict=True):
            yield self[start:stop] if len(boundaries) else self

    def permute_nodes(self, rng: np.random.Generator) -> tuple["Graph", Array]:
        """Randomly permute the nodes and arcs within each graph.

        Return the isomorphic copy, and the new index of each original node.
        """
        old_index = np.argsort(offsets_to_index(self.offsets) + rng.random(self.num_nodes) / 2)
        new_index = np.empty_like(old_index)
        new_index[old_index] = np.arange(len(old_index))
        arc_order = rng.permutation(len(self.sources))
        pairs = np.ascontiguousarray(new_index[self.arcs[arc_order]], np.uint32)
        indptr, sources, edge_rows = sort_arcs(pairs, self.num_nodes, False, True)
        arc_indices = arc_order[edge_rows]
        permuted = Graph(
            self.offsets,
            indptr,
            sources,
            self.directed,
            self.node_labels and self.node_labels.take(old_index),
            self.edge_labels and self.edge_labels.take(arc_indices),
            fields=take_fields(self.fields, slice(None), old_index, arc_indices),
            position_resolution=self.position_resolution,
        )
        return permuted, new_index

    def to_networkx(self) -> "nx.Graph":
        """Convert to NetworkX, with nodes numbered from 0 and labels in the attribute `label`."""
        import networkx as nx

        graph = nx.MultiDiGraph() if self.directed else nx.MultiGraph()
        graph.add_nodes_from(range(self.num_nodes))
        labels = (self.edge_labels or Labels.unlabeled(len(self.sources))).tolist()
        for (source, target), label in zip(self.arcs.tolist(), labels, strict=True):
            if self.directed or source <= target:
                graph.add_edge(source, target, **({"label": label} if self.edge_labels else {}))
        simple = nx.DiGraph(graph) if self.directed else nx.Graph(graph)
        graph = simple if simple.size() == graph.size() else graph
        if self.node_labels:
            nx.set_node_attributes(graph, dict(enumerate(self.node_labels.tolist())), "label")
            graph.graph["node_attr"] = "label"
        if self.edge_labels:
            graph.graph["edge_attr"] = "label"
        return graph


def concat_graphs(collections: Sequence[Graph]) -> Graph:
    """Concatenate `collections` into one collection. Labels are matched by value."""
    if len(collections) == 1:
        return collections[0]
    if not collections:
        return Graph.from_edges([], np.empty((0, 2)))
    node_offsets = sizes_to_offsets([graphs.num_nodes for graphs in collections])
    arc_offsets = sizes_to_offsets([len(graphs.sources) for graphs in collections])
    validate_node_count(int(node_offsets[-1]))

    def concat_shifted(arrays: list[Array], shifts: Array) -> Array:
        shift = np.repeat(shifts[:-1], [len(array) for array in arrays])
        return np.asarray(np.concatenate(arrays) + shift)

    def concat_labels(label_sets: list[Labels | None], offsets: Array) -> Labels | None:
        if not any(label_sets):
            return None
        return Labels.concat(
            [
                labels or Labels.unlabeled(count)
                for labels, count in zip(label_sets, np.diff(offsets), strict=True)
            ]
        )

    names = [graphs.names for graphs in collections if graphs.names is not None]
    return Graph(
        np.append(0, concat_shifted([graphs.offsets[1:] for graphs in collections], node_offsets)),
        np.append(0, concat_shifted([graphs.indptr[1:] for graphs in collections], arc_offsets)),
        concat_shifted([graphs.sources for graphs in collections], node_offsets.astype(np.uint32)),
        any(graphs.directed for graphs in collections),
        concat_labels([graphs.node_labels for graphs in collections], node_offsets),
        concat_labels([graphs.edge_labels for graphs in collections], arc_offsets),
        np.concatenate(names) if len(names) == len(collections) else None,
        tuple(dict.fromkeys(remark for graphs in collections for remark in graphs.remarks)),
        concat_fields([graphs.fields for graphs in collections]),
        max(graphs.position_resolution for graphs in collections),
    )


def validate_node_count(node_count: int) -> None:
    """Raise `TooLargeError` if `node_count` exceeds `MAX_NODES` or the available memory."""
    if node_count > MAX_NODES:
        raise TooLargeError(f"{node_count:,} nodes is past the limit of {MAX_NODES:,}")
    require_memory(100 * node_count, f"working on {node_count:,} nodes")


@tiered()
def _count_loops(indptr: Array, sources: Array) -> int:
    loop_count = 0
    for arc, source in enumerate(sources):
        loop_count += (indptr[source] <= arc) & (arc < indptr[source + np.uint32(1)])
    return loop_count

"""Construction of a `Graph` from an edge list: labels, direction and duplicate edges.

Every reader and converter calls `Edges.build`, so that all formats follow the same rules.
"""

import os
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Literal, Self

import numpy as np

from wlkit.errors import InputError, format_option, suggest_name
from wlkit.graphs.columns import Columns
from wlkit.graphs.fields import Fields, take_fields
from wlkit.graphs.graph import Graph, Remark, UnusedAttributes, validate_node_count
from wlkit.graphs.headers import find_column
from wlkit.graphs.labels import Labels
from wlkit.graphs.positions import prepare_positions
from wlkit.graphs.ragged import sort_arcs
from wlkit.runtime.kernels import Array

_TABLE_KIND_BY_OPTION = {
    "smiles": "molecules",
    "molecule_features": "molecules",
    "nodes": "edges",
    "graph_column": "edges",
}


@dataclass(frozen=True)
class ReadOptions:
    """The user's options for reading graphs.

    The field names are public: they are keyword arguments and keys of the JSON `settings`.
    """

    node_attr: str | None = None
    edge_attr: str | None = None
    directed: bool | None = None  # None uses the direction that the source declares
    node_labels: bool = True
    edge_labels: bool = True
    format: str | None = None
    smiles: str | None = None
    nodes: Any = None  # a file or a DataFrame
    graph_column: str | None = None
    cutoff: float | None = None
    molecule_features: str | None = None  # None selects PyG's

    @classmethod
    def from_arguments(cls, arguments: Mapping[str, Any]) -> Self:
        """Build the options from a public function's `locals()`, ignoring all other names.

        A parameter is read only if it has exactly the name of a field.
        """
        return cls(**{name: arguments[name] for name in cls.__annotations__ if name in arguments})

    @property
    def overrides(self) -> dict[str, Any]:
        """The options that differ from their defaults, as JSON values."""
        overrides = {key: v for key, v in vars(self).items() if v is not getattr(ReadOptions, key)}
        if self.nodes is not None:
            is_file = isinstance(self.nodes, str | os.PathLike)
            overrides["nodes"] = os.fspath(self.nodes) if is_file else "a table in memory"
        return overrides

    def validate_table_options(self, used_options: Collection[str]) -> None:
        """Raise `InputError` if a table-only option is set but is not in `used_options`."""
        for name, table_kind in _TABLE_KIND_BY_OPTION.items():
            if getattr(self, name) is not None and name not in used_options:
                raise InputError(
                    f"{format_option(name)} requires a table of {table_kind}, "
                    "and this source is not one"
                )


@dataclass(frozen=True)
class Edges:
    """The edge list of one or more graphs as a source stores it, before `ReadOptions` apply."""

    sizes: Sequence[int] | Array  # the node count of each graph
    pairs: Array  # [edges, 2]
    # "arcs" is directed unless every arc has a reverse arc. "open" is not declared by the source.
    direction: Literal["directed", "undirected", "arcs", "open"]
    is_multigraph: bool = True  # whether a repeated pair is a parallel edge
    node_columns: Columns = field(default_factory=dict)
    edge_columns: Columns = field(default_factory=dict)
    node_label_column: str | None = None  # the column that the format declares to be the label
    edge_label_column: str | None = None
    ignored_columns: frozenset[str] = frozenset()  # uninformative, so never reported as unused
    names: Sequence[object] | Array | None = None  # the name of each node
    notes: tuple[Remark, ...] = ()
    fields: Fields = field(default_factory=dict)  # an edge field has one row per pair
    position_resolution: float = 0.0  # see `Graph`
    describe_row: Callable[[int], str] = lambda row: f"edge {row + 1}"
    used_options: frozenset[str] = frozenset()  # the table-only options that the reader used
    # The remaining fields are passed to `GraphSource`, which documents them.
    graph_columns: Columns = field(default_factory=dict)
    target: str | None = None
    ids: Sequence[object] | None = None
    rows: Array | None = None

    def build(self, read_options: ReadOptions) -> Graph:
        """Build the `Graph`: select labels, resolve the direction and merge duplicate edges."""
        read_options.validate_table_options(self.used_options)
        node_count = int(np.sum(self.sizes))
        validate_node_count(node_count)
        pairs = np.asarray(self.pairs, np.int64).reshape(-1, 2)
        notes: list[Remark] = list(self.notes)
        node_default = self.node_label_column if read_options.node_labels else None
        edge_default = self.edge_label_column if read_options.edge_labels else None
        node_attr = read_options.node_attr or node_default
        edge_attr = read_options.edge_attr or edge_default
        node_labels = self._select_labels("node", node_count, self.node_columns, node_attr, notes)
        edge_labels = self._select_labels("edge", len(pairs), self.edge_columns, edge_attr, notes)
        edge_codes = (edge_labels or Labels.unlabeled(len(pairs))).codes

        directed = (
            self.direction == "directed" if read_options.directed is None else read_options.directed
        )
        declared_undirected = self.direction == "undirected"
        kept_rows: Array | slice = slice(None)
        if (
            self.direction == "arcs"
            and not directed
            and _is_symmetric(pairs, edge_codes, node_count)
        ):
            kept_rows = np.flatnonzero(pairs[:, 0] <= pairs[:, 1])
        elif self.direction == "arcs" and read_options.directed is not False:
            directed = True
        elif not self.is_multigraph or (not directed and not declared_undirected):
            kept_rows = self._find_unique_rows(
                pairs, edge_codes, node_count, directed and not declared_undirected
            )
            if merged_count := len(pairs) - len(kept_rows):
                notes.append(f"merged {merged_count:,} repeated or reversed listings of edges")
        graph = Graph.from_edges(
            self.sizes,
            pairs[kept_rows],
            directed=directed and not declared_undirected,
            node_labels=node_labels,
            edge_labels=edge_labels and edge_labels.take(kept_rows),
        )
        names = None if self.names is None else np.fromiter(self.names, object, node_count)
        fields = self.fields and take_fields(
            self.fields,
            slice(None),
            slice(None),
            _map_arcs_to_rows(graph, pairs, kept_rows, edge_codes),
        )
        graph = replace(graph, directed=directed, names=names, remarks=tuple(notes), fields=fields)
        return prepare_positions(graph, self.position_resolution, read_options.cutoff)

    def _select_labels(
        self, per: str, row_count: int, columns: Columns, attribute: str | None, notes: list[Remark]
    ) -> Labels | None:
        """Return the labels in the column `attribute`, or None if there are none.

        `attribute` may list several columns, separated by commas. Remarks on unused columns and
        missing values are appended to `notes`.
        """
        requested = [] if attribute is None else [attribute]
        if attribute is not None and not find_column(attribute, list(columns)):
            requested = attribute.split(",")
        names = [find_column(name, list(columns)) or name for name in requested]
        for missing in (name for name in names if name not in columns and row_count):
            raise InputError(
                f"no {per} has the attribute {missing!r}. {suggest_name(missing, columns)}"
            )
        default_column = self.node_label_column if per == "node" else self.edge_label_column
        if unused := sorted(
            set(columns) - set(names or [default_column or ""]) - self.ignored_columns
        ):
            notes.append(UnusedAttributes(per, tuple(unused)))
        if not names or not row_count:
            return None
        column_labels = [Labels.from_values(columns[name]) for name in names]
        for name, column in zip(names, column_labels, strict=True):
            if len(column.codes) != row_count:
                raise InputError(f"{name} has {len(column.codes):,} rows for {row_count:,} {per}s")
        labels = column_labels[0] if len(column_labels) == 1 else Labels.zip_columns(column_labels)
        if None in labels.values:
            missing_count = np.count_nonzero(labels.codes == labels.values.index(None))
            notes.append(
                f"{missing_count:,} {per}s have no {attribute}; they share one label of their own"
            )
        return replace(labels, names=labels.names or tuple(names))

    def _find_unique_rows(
        self, pairs: Array, edge_codes: Array, node_count: int, directed: bool
    ) -> Array:
        """Return the first row of each distinct edge. Duplicates must have equal labels."""
        keys = _encode_pairs(pairs, node_count)
        if not directed:
            keys = np.minimum(keys, _encode_pairs(pairs[:, ::-1], node_count))
        # Pack the row index into the key if it fits: np.sort is many times faster than argsort.
        if node_count**2 * len(keys) < 2**63:
            keys, order = np.divmod(
                np.sort(keys * len(keys) + np.arange(len(keys))), len(keys) or 1
            )
        else:
            order = np.argsort(keys, kind="stable")
            keys = keys[order]
        repeats = np.flatnonzero(np.diff(keys) == 0)
        conflicts = repeats[edge_codes[order[repeats]] != edge_codes[order[repeats + 1]]]
        if len(conflicts):
            first, second = (self.describe_row(int(order[conflicts[0] + i])) for i in (0, 1))
            raise InputError(
                f"{second} repeats the edge of {first} with another label. If the two have "
                f"opposite directions, pass {format_option('directed', True)}; "
                "for parallel edges, use GraphML or JSON"
            )
        return np.delete(np.arange(len(keys)), order[repeats + 1])


def _encode_pairs(pairs: Array, node_count: int) -> Array:
    """Encode each (source, target) row as one integer."""
    return np.asarray(pairs[:, 0] * node_count + pairs[:, 1])


def _map_arcs_to_rows(
    graph: Graph, pairs: Array, kept_rows: Array | slice, edge_codes: Array
) -> Array:
    """Return, for each arc of `graph`, the row of `pairs` that lists the arc or its reverse."""
    kept_pairs = np.ascontiguousarray(pairs[kept_rows], np.uint32)
    rows = np.arange(len(pairs))[kept_rows][
        sort_arcs(kept_pairs, graph.num_nodes, not graph.directed, True)[2]
    ]
    if not _is_symmetric(pairs, edge_codes, graph.num_nodes):
        return rows
    forward, backward = (
        np.lexsort((edge_codes, *endpoints.T)) for endpoints in (pairs, pairs[:, ::-1])
    )
    reverse_row = np.empty_like(forward)
    reverse_row[forward] = backward
    return np.where(pairs[rows, 0] == graph.sources, rows, reverse_row[rows])


def _is_symmetric(pairs: Array, edge_codes: Array, node_count: int) -> bool:
    """Return whether every arc has a reverse arc with the same label and multiplicity."""
    forward, backward = _encode_pairs(pairs, node_count), _encode_pairs(pairs[:, ::-1], node_count)
    if not np.array_equal(np.sort(forward), np.sort(backward)):
        return False
    return not edge_codes.any() or np.array_equal(
        edge_codes[np.lexsort((edge_codes, forward))],
        edge_codes[np.lexsort((edge_codes, backward))],
    )

"""Conversion of edge tables, node tables and molecule tables to edge lists."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from wlkit.errors import InputError, format_option, suggest_name
from wlkit.graphs import headers
from wlkit.graphs.columns import (
    Column,
    Columns,
    LazyMapping,
    drop_columns,
    merge_columns,
    take_rows,
)
from wlkit.graphs.edges import Edges, ReadOptions
from wlkit.graphs.graph import SkippedRows
from wlkit.graphs.labels import Labels
from wlkit.graphs.molecules import molecules_to_edges
from wlkit.graphs.smiles import to_smiles
from wlkit.graphs.table_kind import SAMPLE_ROW_COUNT, find_smiles_column
from wlkit.runtime.kernels import Array

type StringArray = Any  # an Arrow array of strings, without nulls


@dataclass(frozen=True)
class InputTable:
    """A table whose columns can be read lazily as strings or as typed values."""

    texts: Mapping[str, StringArray]  # each column as strings, for node names and ids
    values: Columns  # each column as typed values, for labels and targets
    describe_row: Callable[[int], str] = lambda row: f"row {row}"
    notes: tuple[str, ...] = ()
    frame_columns: Mapping[str, Any] | None = None  # the unconverted columns of a DataFrame

    @classmethod
    def from_frame(cls, frame: Any) -> "InputTable":
        """Wrap a pandas DataFrame or an Arrow table. A named index becomes a column."""
        if isinstance(frame, InputTable):
            return frame
        if isinstance(frame, pa.Table):
            columns = dict(zip(frame.column_names, frame.columns, strict=True))
        elif hasattr(frame, "reset_index"):
            has_named_index = all(frame.index.names) and not set(frame.index.names) & set(
                frame.columns
            )
            frame = frame.reset_index() if has_named_index else frame
            columns = {str(name): column for name, column in frame.items()}
        else:
            raise InputError(f"expected a DataFrame; got {type(frame).__name__}")
        if len(columns) < frame.shape[1]:
            raise InputError("the table has duplicate column names")
        values = LazyMapping(columns, partial(_read_values, columns))
        return cls(
            LazyMapping(columns, partial(_read_texts, values)), values, frame_columns=columns
        )

    def read_sample(self, name: str) -> list[Any]:
        """Return the first cells of the column `name`, without converting the whole column."""
        if self.frame_columns is None:
            return list(self.texts[name][:SAMPLE_ROW_COUNT].to_pylist())
        column = self.frame_columns[name]
        cells = _read_values({name: getattr(column, "iloc", column)[:SAMPLE_ROW_COUNT]}, name)
        return [x if x is None or hasattr(x, "GetAtoms") else str(x) for x in cells]  # type: ignore[union-attr]

    def resolve_column(self, name: str, option_name: str) -> str:
        """Return the column that matches `name`, or raise an error that cites `option_name`."""
        if (column := headers.find_column(name, list(self.texts))) is None:
            raise InputError(
                f"{format_option(option_name)}: no column is named {name!r}. "
                f"{suggest_name(name, self.texts)}"
            )
        return column


def _read_values(columns: Mapping[str, Any], name: str) -> Column:
    """Convert a pandas or Arrow column to an array, or to a list with None for missing values."""
    series = columns[name]
    if isinstance(series, pa.ChunkedArray):
        if pa.types.is_integer(series.type) and not series.null_count:
            return series.to_numpy()
        return (
            series.cast(pa.string()) if pa.types.is_temporal(series.type) else series
        ).to_pylist()
    if series.dtype.kind in "biuf" and not series.hasnans:
        return series.to_numpy()
    series = series.astype(str).where(series.notna()) if series.dtype.kind in "mM" else series
    return series.astype(object).where(series.notna(), None).tolist()


def _read_texts(values: Columns, name: str) -> StringArray:
    """Convert a column to strings, with "" for missing values.

    1 and 1.0 give the same string, since pandas converts integers to floats if one is missing.
    """
    column = values[name]
    if isinstance(column, np.ndarray) and column.dtype.kind in "iu":
        return pa.array(column).cast(pa.string())
    labels = Labels.from_values(column)
    return pa.array(["" if x is None else str(x) for x in labels.values], pa.string()).take(
        labels.codes
    )


def dictionary_encode(*columns: StringArray) -> tuple[Array, StringArray]:
    """Return an integer code for each cell of the concatenated `columns`, and each code's text."""
    encoded = pa.concat_arrays(columns).dictionary_encode()
    return np.from_dlpack(encoded.indices), encoded.dictionary  # to_numpy would load pandas


def table_to_edges(table: InputTable, read_options: ReadOptions) -> Edges:
    """Convert a molecule table or an edge table, with its optional node table, to an edge list."""
    names = list(table.texts)
    smiles_column = (
        table.resolve_column(read_options.smiles, "smiles")
        if read_options.smiles
        else find_smiles_column(names, table.read_sample, read_options)
    )
    if smiles_column:
        return _smiles_column_to_edges(table, smiles_column, read_options)
    graph_column = read_options.graph_column and table.resolve_column(
        read_options.graph_column, "graph_column"
    )
    candidates = [name for name in names if name != graph_column]
    if not (endpoint_columns := headers.find_endpoint_columns(candidates, is_header=True)):
        raise InputError(
            f"name the endpoint columns source and target, or pass {format_option('smiles')} for "
            f"molecules. The columns are: {', '.join(names[:40])}"
        )
    for name in () if graph_column else headers.match_columns(headers.GRAPH_ID, names):
        if (
            name not in (read_options.edge_attr, *endpoint_columns)
            and len(table.texts[name].unique()) > 1
        ):
            raise InputError(
                f"the column {name!r} may identify the graph of each edge. If so, pass "
                f"{format_option('graph_column', name)}; if this is one graph, rename the column"
            )
    for role, name in zip(("source", "target"), endpoint_columns, strict=True):
        _require_nonempty_cells(table, name, f"{role}; an edge needs both endpoints")
    node_table = None if read_options.nodes is None else InputTable.from_frame(read_options.nodes)
    edges = _index_nodes(table, endpoint_columns, node_table, graph_column)
    return _apply_direction_column(edges, table, read_options)


def _require_nonempty_cells(table: InputTable, name: str, description: str) -> None:
    """Raise `InputError` at the first row that has an empty cell in the column `name`."""
    lengths = np.from_dlpack(pc.binary_length(table.texts[name]))
    if not lengths.all():
        raise InputError(f"{table.describe_row(int(lengths.argmin()))} has no {description}")


def _index_nodes(
    table: InputTable,
    endpoint_columns: tuple[str, str],
    node_table: InputTable | None,
    graph_column: str | None,
) -> Edges:
    """Assign node indices and return the edge list, with the node table's columns attached.

    Nodes are ordered by graph. Within a graph, those of the node table come first, in its order.
    The others follow in order of first occurrence in the edge table.
    """
    declared_nodes = []
    id_column = None
    if node_table:
        names = [name for name in node_table.texts if name != graph_column]
        id_columns = headers.match_columns(headers.NODE_ID, names)
        id_column = (headers.match_columns(".*id", id_columns) or id_columns or names)[0]
        _require_nonempty_cells(node_table, id_column, f"{id_column} in the node table")
        declared_nodes.append(node_table.texts[id_column])
    declared_count = len(declared_nodes[0]) if declared_nodes else 0
    codes, texts = dictionary_encode(
        *declared_nodes, *(table.texts[name] for name in endpoint_columns)
    )
    occurrences = np.concatenate(
        [codes[:declared_count], codes[declared_count:].reshape(2, -1).T.ravel()]
    )
    name_index = np.arange(len(texts))
    graph_index = np.zeros(len(texts), np.int64)
    ids = None
    if graph_column:
        occurrence_graphs, ids = _encode_graph_ids(table, node_table, graph_column, declared_count)
        keys, occurrences = np.unique(
            occurrence_graphs * len(texts) + occurrences, return_inverse=True
        )
        graph_index, name_index = np.divmod(keys, len(texts))
    first_occurrence = np.full(len(name_index), len(occurrences))
    np.minimum.at(first_occurrence, occurrences, np.arange(len(occurrences)))
    order = np.argsort(graph_index * len(occurrences) + first_occurrence)
    node_index = np.empty_like(order)
    node_index[order] = np.arange(len(order))
    edges = Edges(
        np.bincount(graph_index, minlength=1),
        node_index[occurrences[declared_count:]].reshape(-1, 2),
        "open",
        is_multigraph=False,
        edge_columns=drop_columns(table.values, *endpoint_columns, graph_column),
        names=np.fromiter(texts.to_pylist(), object, len(texts))[name_index[order]],
        notes=table.notes,
        describe_row=table.describe_row,
        ids=ids,
        used_options=frozenset({"nodes", "graph_column"}),
    )
    if node_table and id_column:
        is_duplicate = first_occurrence[occurrences[:declared_count]] < np.arange(declared_count)
        if len(duplicates := np.flatnonzero(is_duplicate)):
            raise InputError(
                f"{node_table.describe_row(int(duplicates[0]))} of the node table repeats a node"
            )
        if (
            len(occurrences) > declared_count
            and (first_occurrence[occurrences[declared_count:]] >= declared_count).all()
        ):
            raise InputError(f"the node table's column {id_column!r} matches no edge endpoint")
        rows = np.where(first_occurrence < declared_count, first_occurrence, -1)[order]
        edges = replace(
            edges,
            node_columns=take_rows(drop_columns(node_table.values, id_column, graph_column), rows),
        )
        if missing_count := np.count_nonzero(rows < 0):
            edges = replace(
                edges, notes=(*edges.notes, f"the node table lacks {missing_count:,} nodes")
            )
    return _add_graph_columns(edges) if graph_column else edges


def _encode_graph_ids(
    table: InputTable, node_table: InputTable | None, graph_column: str, declared_count: int
) -> tuple[Array, Sequence[str]]:
    """Return the graph index of each node occurrence, and the graph ids.

    The occurrences are the `declared_count` rows of the node table, then both endpoints of each
    edge.
    """
    tables = [node_table, table] if node_table else [table]
    columns = []
    for input_table in tables:
        if (name := headers.find_column(graph_column, list(input_table.texts))) is None:
            raise InputError(f"the node table needs the column {graph_column!r} too")
        _require_nonempty_cells(input_table, name, name)
        columns.append(input_table.texts[name])
    codes, ids = dictionary_encode(*columns)
    graph_index = np.concatenate(
        [codes[:declared_count], np.repeat(codes[declared_count:], 2)], dtype=np.int64
    )
    return graph_index, ids.to_pylist()


def _add_graph_columns(edges: Edges) -> Edges:
    """Add the columns that are constant within each graph as candidate graph targets."""
    node_graphs = np.repeat(np.arange(len(edges.sizes)), edges.sizes)
    graph_columns: list[Columns] = []
    for columns, graph_index in (
        (edges.edge_columns, node_graphs[edges.pairs[:, 0]]),
        (edges.node_columns, node_graphs),
    ):
        rows = np.full(len(edges.sizes), -1)
        rows[graph_index] = np.arange(len(graph_index))
        codes = {name: Labels.from_values(columns[name]).codes for name in columns}
        constant_columns = [
            name for name, code in codes.items() if (code == code[rows[graph_index]]).all()
        ]
        graph_columns.append(take_rows(LazyMapping(constant_columns, columns.__getitem__), rows))
    return replace(edges, graph_columns=merge_columns(*graph_columns))


def _apply_direction_column(edges: Edges, table: InputTable, read_options: ReadOptions) -> Edges:
    """Set the direction from a column named Type, as Gephi writes it, if there is one."""
    name = headers.find_column("type", list(edges.edge_columns))
    if name is None or name == read_options.edge_attr:
        return edges
    kinds = {kind.casefold() for kind in table.texts[name].unique().to_pylist() if kind}
    if not kinds or kinds - {"directed", "undirected"}:
        return edges
    if len(kinds) == 2 and read_options.directed is not False:
        raise InputError(
            "the Type column mixes directed and undirected edges; "
            f"pass {format_option('directed', False)}, "
            "or list each undirected edge as two directed ones"
        )
    direction: Any = "directed" if kinds == {"directed"} else "open"
    return replace(edges, direction=direction, ignored_columns=frozenset({name}))


def _smiles_column_to_edges(table: InputTable, column: str, read_options: ReadOptions) -> Edges:
    """Convert a table whose `column` holds SMILES strings or RDKit molecules."""
    cells: Any = table.values[column] if table.frame_columns else table.texts[column].to_pylist()
    molecules = [
        x if hasattr(x, "GetAtoms") else "" if x is None else str(x).strip() for x in cells
    ]
    table = replace(table, values=drop_columns(table.values, column))
    edges = molecule_table_to_edges(table, molecules, read_options, f"the column {column!r}")
    return replace(edges, used_options=edges.used_options | {"smiles"})


def molecule_table_to_edges(
    table: InputTable, molecules: Sequence[Any], read_options: ReadOptions, origin: str = "the file"
) -> Edges:
    """Convert `molecules`, one per row of `table`. Invalid ones are skipped, with a note.

    `origin` names their location in the error for a table with no valid molecule.
    """
    edges = molecules_to_edges([molecule or "" for molecule in molecules], read_options)
    rows = np.asarray(edges.rows)
    if not len(rows):
        raise InputError(f"RDKit cannot parse any SMILES in {origin}")
    smiles = [to_smiles(molecules[row]) for row in rows]
    ids = smiles
    for id_column in headers.match_columns(headers.MOLECULE_ID, list(table.texts))[:1]:
        id_cells = table.texts[id_column].to_pylist()
        ids = [id_cells[row] or text for row, text in zip(rows, smiles, strict=True)]
    skipped_rows = np.setdiff1d(np.arange(len(molecules)), rows).tolist()
    return replace(
        edges,
        graph_columns=merge_columns(take_rows(table.values, rows), {"smiles": smiles}),
        ids=ids,
        rows=rows if skipped_rows else None,
        notes=(
            *table.notes,
            *([SkippedRows(tuple(map(table.describe_row, skipped_rows)))] if skipped_rows else []),
            *edges.notes,
        ),
    )

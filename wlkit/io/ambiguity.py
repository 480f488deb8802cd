"""Reject ambiguous tables, which would parse as an edge list but could give the wrong graph."""

import re
from collections.abc import Iterable
from unicodedata import normalize

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from wlkit.errors import InputError, format_option
from wlkit.graphs import headers
from wlkit.graphs.edges import Edges
from wlkit.graphs.tables import InputTable, StringArray
from wlkit.io.cells import RowLocator
from wlkit.io.values import MISSING_MARKERS, parse_scalar

_NUMERIC = r"^[-+]?\d[\d.,]*(e[-+]\d+)?$"
_MATRIX_ENTRY = rf"{_NUMERIC}|(?i:^-?(inf|nan)$)"
_FOOTER = re.compile(r"(?i)(grand )?totals?:?|sum:?|```")
_UNIT_PLACEHOLDER = re.compile(r"[(\[]?[-–—]+[)\]]?|\[\]|\(\)")


def are_numeric(names: Iterable[str]) -> bool:
    return all(re.match(_NUMERIC, name) for name in names)


def all_match(texts: StringArray, pattern: str) -> bool:
    """Return whether `texts` is non-empty and every cell matches `pattern`.

    The first 99 cells are tested first, because they reject most columns.
    """
    return all(pc.all(pc.match_substring_regex(x, pattern)).as_py() for x in (texts[:99], texts))


def _is_first_row_disjoint(source: StringArray, target: StringArray) -> bool:
    """Return whether the first row shares no node name with the other rows."""
    first_names = pa.concat_arrays([source[:1], target[:1]])
    return not any(pc.any(pc.is_in(column[1:], first_names)).as_py() for column in (source, target))


def has_header_row(
    columns: list[StringArray], locate_row: RowLocator, expects_header: bool
) -> bool:
    """Return whether the first row, which has no recognised column names, is a header.

    `expects_header` is true for .csv and .tsv files. Raise `InputError` if the row is ambiguous, or
    if the table does not look like an edge list.
    """
    first_row = [column[0].as_py() for column in columns]
    source, target = columns[:2]
    if not first_row[0]:
        raise InputError(
            f"{locate_row(0)} starts with an empty cell, as above pandas' index column; "
            "save a list of edges with index=False, and a matrix as .npy or .mtx"
        )
    if not first_row[1]:
        raise InputError(
            f"{locate_row(0)} has no target (for another format, pass {format_option('format')})"
        )
    _reject_matrix(columns)
    if len(columns) > 3 and len(pc.binary_length(columns[3]).cast(pa.bool_()).unique()) > 1:
        raise InputError(
            "the rows differ in length, as in an adjacency list; save one edge per row, under a "
            "header that names source and target, and quote names that contain the delimiter"
        )
    _reject_count_line(first_row, source[1:], target[1:], locate_row)
    pandas_header = first_row[:2] == ["0", "1"] and any(
        all_match(c[1:], r"[^\d.e+-]") for c in columns[:2]
    )
    is_numeric_row = are_numeric(first_row[:2]) and not pandas_header
    if is_numeric_row or not _is_first_row_disjoint(source, target):
        return False
    numeric_endpoints = all(all_match(endpoints[1:], _NUMERIC) for endpoints in (source, target))
    if expects_header and (numeric_endpoints or pandas_header) and len(columns) == 2:
        return True
    if expects_header or numeric_endpoints or pandas_header:
        raise InputError(
            f"{locate_row(0)} may be a header or an edge; name the two columns source and target, "
            "in that line or in a new one above it"
        )
    return False


def _reject_matrix(columns: list[StringArray]) -> None:
    """Raise `InputError` if the table looks like an adjacency matrix or an `edge_index`."""
    row_count, column_count = len(columns[0]), len(columns)
    if (row_count not in (2, column_count) and column_count < 4) or not all(
        all_match(c, _MATRIX_ENTRY) for c in columns
    ):
        return
    is_matrix = all(all_match(column, r"^[01](\.0*(e\+00)?)?$") for column in columns)
    if row_count == column_count:
        cells = (
            np.array([column.to_pylist() for column in columns]) if column_count < 4 else np.ones(1)
        )
        has_floats = all_match(columns[0], r"[.nN]")
        adjacency_like = is_matrix or (cells == cells.T).all() or set(np.diag(cells)) == {"0"}
        is_matrix = has_floats or (column_count > 2 and adjacency_like)
    elif row_count == 2 and (
        column_count > 4 or (column_count > 2 and all_match(columns[0], r"e\+"))
    ):
        raise InputError(
            "this looks like an edge_index; save its transpose, with one edge per line"
        )
    if is_matrix and (row_count == column_count or column_count > 3):
        raise InputError(
            "this looks like an adjacency matrix; save it as .npy or .mtx. "
            "If it lists edges, add a header line that names source and target"
        )


def _reject_count_line(
    first_row: list[str], source: StringArray, target: StringArray, locate_row: RowLocator
) -> None:
    """Raise `InputError` if `first_row` may be `NODES EDGES` or `NODES NODES EDGES`.

    `source` and `target` are the remaining rows, which may list each edge once or in both
    directions.
    """
    counts = [cell for cell in first_row if cell]
    if not all(cell.isdecimal() and len(cell) < 19 for cell in counts) or len(set(counts[:-1])) > 1:
        return
    node_count, edge_count = int(counts[0]), int(counts[-1])
    if not edge_count or len(source) not in (edge_count, 2 * edge_count):
        return
    names = pa.concat_arrays([source, target]).unique()
    integer_names = all_match(names, r"^\d{1,18}$")
    names_in_range = (
        integer_names
        and len(source) == edge_count
        and pc.max(names.cast(pa.int64())).as_py() <= node_count
    )
    if len(names) == node_count or (
        len(names) < node_count and (names_in_range or not integer_names)
    ):
        hint = (
            f", and list all {node_count:,} nodes in {format_option('nodes')}"
            if len(names) < node_count
            else ""
        )
        raise InputError(
            f"{locate_row(0)} may give the counts of nodes and edges. If so, delete it{hint}; "
            "if it is an edge, put the header `source target` above it"
        )


def reject_footer_row(table: InputTable) -> None:
    """Raise `InputError` if the last row starts with a word such as "Total" that is not a node."""
    for column in list(table.texts.values())[:1]:
        last_cell = column[-1].as_py() if len(column) > 1 else ""
        if _FOOTER.fullmatch(last_cell) and not any(
            pc.any(pc.is_in(other[:-1], column[-1:])).as_py() for other in table.texts.values()
        ):
            raise InputError(
                f"{table.describe_row(len(column) - 1)} starts with {last_cell!r}, so it may be "
                "a footer. If so, delete it; if it is data, move it up"
            )


def reject_units_row(table: InputTable) -> None:
    """Raise `InputError` if the first row under the header looks like units or column types."""
    endpoints = [
        table.texts[name]
        for name in headers.find_endpoint_columns(list(table.texts), is_header=False) or ()
    ]
    if (
        not endpoints
        or len(endpoints[0]) < 2
        or are_numeric(column[0].as_py() for column in endpoints)
    ):
        return
    has_placeholders = all(_UNIT_PLACEHOLDER.fullmatch(column[0].as_py()) for column in endpoints)
    numeric_column_heads = [
        c[0].as_py() for c in table.texts.values() if all_match(c[1:], _NUMERIC)
    ]
    text_count = sum(
        cell not in MISSING_MARKERS and isinstance(parse_scalar(cell), str)
        for cell in numeric_column_heads
    )
    if (has_placeholders or text_count > 1) and _is_first_row_disjoint(*endpoints):
        raise InputError(
            f"{table.describe_row(0)} may be a row of units or types. If so, delete it; "
            "if it is an edge, move it to the end"
        )


def reject_mixed_numeric_names(edges: Edges) -> None:
    """Raise `InputError` if one endpoint column names a node `1` and the other names it `1.0`.

    pandas writes an integer column as floats once it has contained a NaN.
    """
    if edges.names is None or not len(edges.pairs):
        return
    for integer_column, float_column in (edges.pairs.T, edges.pairs.T[::-1]):
        if all(re.fullmatch(r"\d+\.0", str(edges.names[node])) for node in float_column):
            integer_parts = {str(edges.names[node]).removesuffix(".0") for node in float_column}
            if shared := integer_parts & {str(edges.names[node]) for node in integer_column}:
                raise InputError(
                    f"one column has node {min(shared)} and the other {min(shared)}.0, which may "
                    "be the same node; write both columns in the same number format"
                )


def has_similar_names(edges: Edges) -> bool:
    """Return whether two node names differ only in case, character width or a final period."""
    names = [] if edges.names is None or edges.ids else list(edges.names)
    if (text := "\0".join(map(str, names))).isascii() and text.replace("\0", "").isdecimal():
        return False
    normalized = (normalize("NFKC", text).casefold() + "\0").replace(".\0", "\0").split("\0")
    return len(set(normalized[:-1])) < len(set(names))

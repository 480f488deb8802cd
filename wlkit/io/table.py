"""Parse edge lists, CSV and TSV. Only the first lines determine the delimiter and the header."""

import re
from ast import literal_eval
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from itertools import takewhile, zip_longest

import numpy as np
import pyarrow.compute as pc

from wlkit.errors import InputError, format_option
from wlkit.graphs import Labels, ReadOptions, headers, table_kind
from wlkit.graphs.columns import Columns, LazyMapping, merge_columns, rows_to_columns
from wlkit.graphs.edges import Edges
from wlkit.graphs.smiles import has_smiles_syntax
from wlkit.graphs.tables import InputTable, StringArray, dictionary_encode, table_to_edges
from wlkit.io import ambiguity, cells, edgelist_metadata, values
from wlkit.io.files import wrap_parser_errors
from wlkit.runtime.kernels import Array

HEAD_LINE_COUNT = 500
_DELIMITERS = ("\t", ";", ",", "|", " ")
_COMMENT_PREFIXES = ("#", "%")
_MAX_TITLE_LINES = 30
# Quoted cells, attribute dicts and comments, whose content does not indicate the delimiter.
_OPAQUE_SPAN = re.compile(r'"[^"]*"|\{.*\}|\s[#%]\s.*')


def parse_edge_table(text: str, read_options: ReadOptions, expects_header: bool) -> Edges:
    """Parse a table of edges or molecules into graphs.

    `expects_header` is true if the format normally has a header, as CSV and TSV do.
    """
    metadata = edgelist_metadata.parse_metadata(text)
    edges = table_to_edges(
        metadata.apply_to_table(
            parse_table(text, read_options, expects_header, metadata.attribute_columns)
        ),
        read_options,
    )
    if not sum(edges.sizes):
        raise InputError("the file contains no edge")
    ambiguity.reject_mixed_numeric_names(edges)
    if ambiguity.has_similar_names(edges):
        note = "some node names differ only in case or form; they are read as different nodes"
        edges = replace(edges, notes=(*edges.notes, note))
    return metadata.apply_to_edges(edges)


def parse_table(
    text: str,
    read_options: ReadOptions,
    expects_header: bool = True,
    attribute_columns: Sequence[str] = (),
) -> InputTable:
    """Parse a table of edges or molecules, detecting its delimiter and header.

    Without a header, `attribute_columns` names the columns after source and target.
    """
    head = _get_first_lines(text)
    if header := find_header(head, read_options):
        table = _parse_with_header(text, head, *header, read_options)
        if _is_edge_header(list(table.texts), read_options):
            ambiguity.reject_units_row(table)
            ambiguity.reject_footer_row(table)
        return table
    if not (
        read_options.smiles or read_options.edge_attr or table_kind.requests_edges(read_options)
    ):
        table_kind.reject_unnamed_smiles(_sample_columns(head))
    delimiter = _guess_delimiter(head, expects_header)
    start = next((i for i, line in enumerate(head) if is_row(line)), 0)
    columns, locate_row = cells.read_columns(text.split("\n", start)[-1], delimiter, start, 2)
    while len(columns) > 2 and not pc.max(pc.binary_length(columns[-1])).as_py():
        columns.pop()
    if not len(columns[0]):
        raise InputError("the file contains no edge")
    if read_options.smiles or read_options.graph_column:
        raise InputError(
            f"no header names the column {read_options.smiles or read_options.graph_column!r}"
        )
    if not attribute_columns and ambiguity.has_header_row(columns, locate_row, expects_header):
        table = _parse_with_header(text, head, start, delimiter, ReadOptions())
        return replace(table, notes=(f"read {locate_row(0)} as the header",))
    names = ["source", "target", *attribute_columns][: len(columns)]
    if (
        len(columns) == 3
        and read_options.edge_attr not in (None, *attribute_columns)
        and not _is_dict_column(columns[2])
    ):
        names = [*names[:2], str(read_options.edge_attr)]
    if (
        len(columns) > len(names)
        and not _is_dict_column(columns[2])
        and not read_options.edge_labels
    ):
        table = build_table(names, columns[: len(names)], locate_row)
        return replace(table, notes=("ignored the columns after the second",))
    return build_table(names, columns, locate_row, has_header=False)


def parse_node_table(text: str) -> InputTable:
    """Parse a table that has a header and one row per node."""
    head = _get_first_lines(text)
    delimiter = _guess_delimiter(head, expects_header=True)
    rows = {i: cells.split_line(line, delimiter) for i, line in enumerate(head) if is_row(line)}
    # A title has one cell. pandas leaves the name of its index empty.
    multi_cell_rows = (i for i, row in rows.items() if any(row[1:]))
    start = next(multi_cell_rows, next(iter(rows), 0))
    names = rows.get(start, [])
    if names and not names[0] and not headers.match_columns(headers.NODE_ID, names):
        head[start] = "id" + head[start].removeprefix('""')
    table = _parse_with_header(text, head, start, delimiter, ReadOptions())
    if not table.texts or ambiguity.are_numeric(list(table.texts)[:1]):
        raise InputError("a node table needs a header, such as id,label")
    ambiguity.reject_footer_row(table)
    return table


def _get_first_lines(text: str) -> list[str]:
    return text[:1_000_000].split("\n", HEAD_LINE_COUNT)[:HEAD_LINE_COUNT]


def is_row(line: str) -> bool:
    """Return whether `line` is neither blank nor a comment."""
    return bool(line.strip(" \t,;")) and not line.lstrip().startswith(_COMMENT_PREFIXES)


def _sample_columns(head: list[str]) -> list[tuple[str, ...]]:
    """Return the first cells of each column of a table whose delimiter may be ambiguous."""
    delimiter = _guess_delimiter(head, expects_header=True)
    lines = [line for line in head if is_row(line)][: table_kind.SAMPLE_ROW_COUNT]
    return list(zip_longest(*(cells.split_line(line, delimiter) for line in lines), fillvalue=""))


def _may_name_smiles(names: list[str], read_options: ReadOptions) -> bool:
    return bool(read_options.smiles or headers.match_columns(headers.SMILES, names))


def _is_edge_header(names: list[str], read_options: ReadOptions) -> bool:
    """Return whether `names` has endpoint columns, and cannot be the header of molecules."""
    return bool(headers.list_endpoint_candidates(names)) and (
        table_kind.requests_edges(read_options, names) or not _may_name_smiles(names, read_options)
    )


def _is_smiles_header(names: list[str], delimiter: str, later_rows: list[list[str]]) -> bool:
    """Return whether `names` has a SMILES column, and is not a title that mentions SMILES."""
    for name in headers.match_columns(headers.SMILES, names):
        index = names.index(name)
        column = ["".join(row[index : index + 1]) for row in later_rows]
        leading_cells = list(takewhile(lambda cell: not has_smiles_syntax(cell), column))
        is_exact_name = name.casefold() == "smiles" and (delimiter != " " or len(names) == 1)
        if is_exact_name or (
            len(leading_cells) < len(column)
            and not any(
                headers.match_columns(headers.SMILES, row)
                for row in later_rows[: len(leading_cells)]
            )
        ):
            return True
    return False


def _is_header(
    read_options: ReadOptions, names: list[str], delimiter: str, later_rows: list[list[str]]
) -> bool:
    """Return whether `names` includes endpoint columns, a SMILES column or the graph column."""
    if requested_column := read_options.smiles or read_options.graph_column:
        if headers.find_column(requested_column, names):
            return True
    elif _is_smiles_header(names, delimiter, later_rows):
        return True
    if len(names) == len(headers.match_columns("nodeid", names)) == 2:  # as Geom-GCN writes it
        return True
    endpoints = headers.find_endpoint_columns(names, is_header=False)
    # A title such as "Flights from Oslo to Rome" has endpoint names, but not in its first cells.
    leading = [name for name in names if not headers.match_columns(headers.GRAPH_ID, [name])][:2]
    return bool(endpoints and (delimiter != " " or set(endpoints) == set(leading)))


def find_header(head: list[str], read_options: ReadOptions) -> tuple[int, str] | None:
    """Return the line index and delimiter of a header with recognised column names, or None.

    The comment directly above the first row qualifies if it has the same number of cells.
    """
    rows = [i for i, line in enumerate(head) if is_row(line)][:_MAX_TITLE_LINES]
    for i in rows + [row - 1 for row in rows[:1] if row]:
        for delimiter in sorted(_DELIMITERS, key=lambda candidate: candidate not in head[i]):
            names = cells.split_line(head[i].lstrip("#% "), delimiter)
            later_rows = [cells.split_line(head[j], delimiter) for j in rows if j > i]
            next_row = later_rows[0] if later_rows else names
            has_enough_cells = min(len(names), 2) <= len(next_row) or delimiter != " "
            if (has_enough_cells if i in rows else len(names) == len(next_row)) and _is_header(
                read_options, names, delimiter, later_rows
            ):
                return i, delimiter
    return None


def _guess_delimiter(head: list[str], expects_header: bool) -> str:
    """Return the delimiter that occurs in the most lines of `head`."""
    masked_lines = [_OPAQUE_SPAN.sub("x", line.strip()) for line in head if is_row(line)]
    votes = {
        delimiter: sum(delimiter in line for line in masked_lines) for delimiter in _DELIMITERS
    }
    votes[" "] = sum(bool(re.search(r"[^\s,;|]\s+[^\s,;|]", line)) for line in masked_lines)
    best = max(votes, key=votes.__getitem__)
    if best not in "\t " and votes[best] and votes[best] == votes[" "] and not expects_header:
        raise InputError(
            f"the columns may be separated by spaces or by {best!r}; "
            "add a header line that uses the correct delimiter between source and target"
        )
    return best


def _parse_with_header(
    text: str, head: list[str], header_index: int, delimiter: str, read_options: ReadOptions
) -> InputTable:
    """Parse the rows below line `header_index`, skipping titles and repeats of the header.

    `head` contains the first lines of `text`.
    """
    notes = []
    for line_number, line in enumerate(head[:header_index], 1):
        row = [cell for cell in cells.split_line(line, delimiter) if cell] if is_row(line) else []
        if len(row) > 1 and (
            ambiguity.are_numeric(row[:2]) or (delimiter == " " and len(row) == 2)
        ):
            raise InputError(
                f"line {line_number} looks like an edge, but line {header_index + 1} looks like "
                "the header; put the header first, or start a title with #"
            )
        notes += [f"skipped line {line_number}, a title above the header"] if row else []
    names = cells.split_line(head[header_index].lstrip("#% "), delimiter)
    has_third_column = len(names) == 3 and _is_edge_header(names[:2], read_options)
    edge_attr = read_options.edge_attr
    if (
        edge_attr
        and has_third_column
        and not is_row(head[header_index])
        and not headers.find_column(edge_attr, names)
    ):
        names[2] = edge_attr  # any name selects the third column of a commented header
    body = "".join(text.split("\n", header_index + 1)[header_index + 1 :])
    body, repeat_count = re.subn(f"\n{re.escape(head[header_index])}(?=\n|$)", "\n", body)
    notes += [f"skipped {repeat_count} line(s) that repeat the header"] if repeat_count else []
    is_edge_table = _is_edge_header(names, read_options) or (
        len(names) == 2 and not _may_name_smiles(names, read_options)
    )
    columns, locate_row = cells.read_columns(
        body, delimiter, header_index + 1, len(names), inline_comments=is_edge_table
    )
    return replace(build_table(names, columns, locate_row), notes=tuple(notes))


def build_table(
    names: list[str],
    columns: list[StringArray],
    locate_row: cells.RowLocator,
    has_header: bool = True,
) -> InputTable:
    """Build a table from named columns, whose values are parsed on first use.

    A column without a name must be empty, or be a third column of NetworkX attribute dicts.
    """
    texts = {
        name if name not in names[:i] else f"{name}.{i + 1}": column
        for i, (name, column) in enumerate(zip(names, columns, strict=False))
        if name
    }
    table = InputTable(
        texts, LazyMapping(texts, partial(_parse_column, texts, locate_row)), locate_row
    )
    if len(columns) == 3 and len(names) == 2 and _is_dict_column(columns[2]):
        return replace(
            table, values=merge_columns(table.values, _parse_dict_column(columns[2], locate_row))
        )
    for column in columns[len(names) :]:
        if nonempty_rows := pc.indices_nonzero(pc.binary_length(column))[:1].to_pylist():
            if re.fullmatch(r"\([\w'.-]+,?", columns[0][nonempty_rows[0]].as_py()):
                cause = "node names such as (0, 1); quote them, or separate the columns with tabs"
            elif not has_header:
                cause = (
                    "an unnamed third column; add a header line, such as source target weight. "
                    "If the first two columns are the endpoints, "
                    f"{format_option('edge_attr', 'label')} uses the third as the edge label, and "
                    f"{format_option('edge_labels', False)} ignores it"
                )
            else:
                cause = "more columns than the header"
            raise InputError(f"{locate_row(nonempty_rows[0])} has {cause}")
    return table


def _parse_column(texts: dict[str, StringArray], locate_row: cells.RowLocator, name: str) -> Labels:
    """Parse the text column `name` into typed values."""
    codes, distinct = dictionary_encode(texts[name])
    if ambiguity.all_match(distinct, values.ARROW_NUMBER_PATTERN):
        return Labels.from_values(np.from_dlpack(distinct.cast("float64"))).take(codes)
    distinct_cells = distinct.to_pylist()
    decimal_comma, missing = values.detect_conventions(distinct_cells)
    parsed = _parse_distinct_cells(
        distinct_cells,
        codes,
        lambda x: None if x in missing else values.parse_cell(x, decimal_comma),
        locate_row,
    )
    return Labels.from_values(parsed).take(codes)


def _parse_distinct_cells[T](
    distinct_cells: list[str], codes: Array, parse: Callable[[str], T], locate_row: cells.RowLocator
) -> list[T]:
    """Apply `parse` to each distinct cell. An error names the first row that contains the cell.

    `codes` [rows] gives each row's index into `distinct_cells`.
    """
    parsed: list[T] = []
    try:
        for cell in distinct_cells:
            parsed.append(parse(cell))
    except InputError as error:
        raise InputError(f"{locate_row(int((codes == len(parsed)).argmax()))}: {error}") from None
    return parsed


def _is_dict_column(column: StringArray) -> bool:
    """Return whether every cell is empty or a NetworkX attribute dict, `{...}`."""
    return bool(pc.all(pc.match_substring_regex(column, r"^(\{.*\})?$")).as_py())


def _parse_dict_column(column: StringArray, locate_row: cells.RowLocator) -> Columns:
    """Expand a column of NetworkX attribute dicts into one column per key."""
    codes, distinct = dictionary_encode(column)
    columns = rows_to_columns(
        _parse_distinct_cells(distinct.to_pylist(), codes, _parse_dict, locate_row)
    )
    return LazyMapping(columns, lambda name: Labels.from_values(columns[name]).take(codes))


def _parse_dict(cell: str) -> dict[str, object]:
    """Parse the `repr` of an attribute dict, which may contain NumPy scalars and `inf`."""
    with wrap_parser_errors("edge attributes"):
        literal = re.sub(r"np\.\w+\((.*?)\)", r"\1", cell or "{}")
        return dict(literal_eval(re.sub(r"(?<=: )(-?)inf\b", r"\g<1>1e999", literal)))

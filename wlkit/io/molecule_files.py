"""Parse the molecule formats SDF, Molfile and SMILES list, as molecule tables."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import count
from typing import Any

import pyarrow as pa

from wlkit.errors import InputError, format_count
from wlkit.graphs import ReadOptions, headers
from wlkit.graphs.edges import Edges
from wlkit.graphs.graph import SkippedRows
from wlkit.graphs.smiles import import_rdkit
from wlkit.graphs.tables import InputTable, molecule_table_to_edges
from wlkit.io import cells, table
from wlkit.runtime.memory import require_memory

_RECORD_SEPARATOR = re.compile(r"^\$\$\$\$.*\n?", re.MULTILINE)
_BYTES_PER_CHARACTER = 12  # of RDKit's molecules, for each character of an SDF file
# The SMILES with its CXSMILES extension, then the delimiter and the other cells.
_SMILES_LINE = re.compile(r'"?([^\s,;|"]*(?: \|[^|]*\|)?)"?( *[\t,;|]|\s*)(.*)')


def parse_sdf(text: str, read_options: ReadOptions) -> Edges:
    """Parse an SDF file or a Molfile. Each record's title and data items become its columns.

    Hydrogen atoms become counts, as in a SMILES string, so both formats give the same graph.
    """
    require_memory(_BYTES_PER_CHARACTER * len(text), "reading these molecules")
    molecules = list(_iter_records(text))
    if not any(molecule and molecule.GetNumAtoms() for molecule in molecules):
        raise InputError(
            "RDKit cannot parse any record as a molecule; each needs three header lines, of which "
            "any may be blank, then the counts line, atoms with valid valences, bonds and `M  END`"
        )
    rows = [_get_data_items(molecule) if molecule else {} for molecule in molecules]
    input_table = _build_table(rows, lambda row: f"record {row + 1}")
    edges = molecule_table_to_edges(input_table, molecules, read_options)
    notes = (_describe_skipped_records(x) if isinstance(x, SkippedRows) else x for x in edges.notes)
    return replace(edges, notes=tuple(notes))


def _iter_records(text: str) -> Iterator[Any]:
    """Yield each record's molecule, or None if it is invalid.

    Each record gets its own supplier, so that a truncated one cannot consume the next.
    """
    chem = import_rdkit()
    from rdkit.rdBase import BlockLogs

    for record in filter(str.strip, _RECORD_SEPARATOR.split(text)):
        supplier = chem.SDMolSupplier()
        with BlockLogs():
            supplier.SetData(f"{record.rstrip()}\n\n$$$$\n")
            molecule = next(supplier, None)
        yield molecule


def _get_data_items(molecule: Any) -> dict[str, str]:
    """Return a record's data items, and its title as `name` unless an item has that key."""
    items = {name: molecule.GetProp(name).strip() for name in molecule.GetPropNames()}
    title = molecule.GetProp("_Name").strip()
    return ({"name": title} if title else {}) | items


def _describe_skipped_records(skipped: SkippedRows) -> str:
    numbers = str(skipped).rpartition(": ")[2]
    records = format_count(len(skipped.locations), "record")
    return f"skipped {records} that RDKit cannot parse: {numbers}"


def parse_smiles_list(text: str, read_options: ReadOptions) -> Edges:
    """Parse lines of a SMILES string and an optional name, or a molecule table with a header.

    After a space, the rest of a line is the name. Other delimiters may separate further columns,
    which are named `column3` and so on.
    """
    lines = text.split("\n")
    start, second_name = 0, "name"
    if header := table.find_header(lines[: table.HEAD_LINE_COUNT], read_options):
        names = cells.split_line(lines[header[0]].lstrip("#% "), header[1])
        has_free_text = header[1] == " " and names[:1] == headers.match_columns(
            headers.SMILES, names
        )
        if read_options.smiles or not (has_free_text and len(names) == 2):
            return table.parse_edge_table(text, read_options, expects_header=True)
        start, second_name = header[0] + 1, names[1]
    line_numbers, smiles, rows = [], [], []
    for line_number, line in enumerate(lines[start:], start + 1):
        if table.is_row(line) and (match := _SMILES_LINE.match(line.strip(" "))):
            delimiter = match[2].strip(" ")[:1]
            values = cells.split_line(match[3], delimiter) if delimiter else [match[3].strip()]
            column_names = (second_name if n == 2 else f"column{n}" for n in count(2))
            line_numbers.append(line_number)
            smiles.append(match[1])
            rows.append({name: x for name, x in zip(column_names, values, strict=False) if x})
    input_table = _build_table(rows, lambda row: f"line {line_numbers[row]}")
    return molecule_table_to_edges(input_table, smiles, read_options)


def _build_table(rows: Sequence[Mapping[str, str]], locate_row: cells.RowLocator) -> InputTable:
    """Build a table from one mapping of cells per row. An absent cell is empty."""
    names = list(dict.fromkeys(name for row in rows for name in row))
    columns = [pa.array([row.get(name, "") for row in rows], pa.string()) for name in names]
    return table.build_table(names, columns, locate_row)

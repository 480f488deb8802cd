"""Read TU data sets from a directory, a zip file, or PyG's raw/ layout."""

import io
import zipfile
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path, PurePosixPath

import numpy as np

from wlkit.errors import InputError, format_count
from wlkit.graphs.columns import LazyMapping
from wlkit.graphs.edges import Edges
from wlkit.graphs.graph import validate_node_count
from wlkit.io.files import (
    decode_text,
    prefix_errors,
    read_bytes,
    validate_compression_ratio,
    wrap_parser_errors,
)
from wlkit.runtime.kernels import Array

_ARCS_SUFFIX = "_A.txt"
_TO_SPACES = bytes.maketrans(b",;", b"  ")


def read_tu(path: Path) -> Edges:
    """Read and validate a TU data set. Node and edge tables are read on first use."""
    files = _TUFiles(path)
    indicator = files.read_table("graph_indicator", column_count=1, integer=True)[:, 0] - 1
    node_count = len(indicator)
    if not node_count:
        raise InputError(f"{files.get_filename('graph_indicator')} is empty")
    files.reject_rows("graph_indicator", indicator < 0, lambda _: "graphs are numbered from 1")
    graph_count = int(indicator.max()) + 1
    validate_node_count(graph_count)
    targets = [
        table_name for table_name in ("graph_labels", "graph_attributes") if table_name in files
    ]

    def read_graph_table(table_name: str) -> Array:
        table = files.read_table(table_name, expected_rows=(graph_count, "graphs"))
        return table[:, 0] if table.shape[1] == 1 else table

    if targets:
        read_graph_table(targets[0])  # its row count validates graph_count
    elif graph_count > 2 * node_count:
        raise InputError(
            f"{files.get_filename('graph_indicator')} implies {graph_count:,} graphs "
            f"for only {node_count:,} nodes"
        )

    pairs = files.read_table("A", column_count=2, integer=True) - 1
    out_of_range = (pairs < 0) | (pairs >= node_count)
    files.reject_rows(
        "A",
        out_of_range[:, 0] | out_of_range[:, 1],
        lambda _: f"nodes are numbered 1 to {node_count}",
    )
    graph_index = indicator[pairs]
    files.reject_rows(
        "A",
        graph_index[:, 0] != graph_index[:, 1],
        lambda row: "the edge joins graphs {} and {}".format(*graph_index[row] + 1),
    )
    order = np.argsort(indicator, kind="stable")  # a graph's nodes need not be contiguous
    node_indices = np.empty(node_count, np.int64)
    node_indices[order] = np.arange(node_count)

    def read_node_table(name: str) -> Array:
        return files.read_table(f"node_{name}", expected_rows=(node_count, "nodes"))[order]

    def read_edge_table(name: str) -> Array:
        return files.read_table(
            f"edge_{name}", expected_rows=(len(pairs), f"lines of {files.get_filename('A')}")
        )

    kinds = ("labels", "attributes")
    node_columns = LazyMapping([name for name in kinds if f"node_{name}" in files], read_node_table)
    edge_columns = LazyMapping([name for name in kinds if f"edge_{name}" in files], read_edge_table)
    return Edges(
        np.bincount(indicator, minlength=graph_count),
        node_indices[pairs],
        "open",
        is_multigraph=False,
        node_columns=node_columns,
        edge_columns=edge_columns,
        node_label_column="labels" if "labels" in node_columns else None,
        edge_label_column="labels" if "labels" in edge_columns else None,
        describe_row=partial(files.locate_row, "A"),
        graph_columns=LazyMapping(targets, read_graph_table),
        target=targets[0] if targets else None,
    )


class _TUFiles:
    """The files of one data set, addressed by table name, such as `A` or `node_labels`."""

    def __init__(self, path: Path) -> None:
        self.readers = dict(_list_directory(path) if path.is_dir() else _list_zip(path))
        arc_files = [name for name in self.readers if name.endswith(_ARCS_SUFFIX)]
        if len(arc_files) != 1:
            raise InputError(
                f"a TU data set must have exactly one file named NAME{_ARCS_SUFFIX}; found "
                f"{', '.join(arc_files[:5]) or 'none'}"
            )
        self.prefix = arc_files[0].removesuffix(_ARCS_SUFFIX)

    def __contains__(self, table_name: str) -> bool:
        return f"{self.prefix}_{table_name}.txt" in self.readers

    def get_filename(self, table_name: str) -> str:
        return f"{PurePosixPath(self.prefix).name}_{table_name}.txt"

    def _read_text(self, table_name: str) -> str:
        if table_name not in self:
            raise InputError(f"{self.get_filename(table_name)} is missing")
        with prefix_errors(self.get_filename(table_name)):
            return decode_text(
                self.readers[f"{self.prefix}_{table_name}.txt"]().translate(_TO_SPACES)
            )

    def _read_rows(self, table_name: str) -> list[tuple[int, list[str]]]:
        """Return the line number and cells of each row. This is slow, and used only for errors."""
        lines = enumerate(self._read_text(table_name).split("\n"), 1)
        return [
            (line_number, row)
            for line_number, line in lines
            if (row := line.partition("#")[0].split())
        ]

    def locate_row(self, table_name: str, row: int) -> str:
        """Return the file name and line number of `row`, for an error message."""
        return f"{self.get_filename(table_name)}, line {self._read_rows(table_name)[row][0]}"

    def reject_rows(
        self, table_name: str, invalid: Array, describe_error: Callable[[int], str]
    ) -> None:
        """Raise `InputError` at the first row where the mask `invalid` [rows] is true."""
        if invalid.any():
            row = int(invalid.argmax())
            raise InputError(f"{self.locate_row(table_name, row)}: {describe_error(row)}")

    def read_table(
        self,
        table_name: str,
        column_count: int = 0,
        integer: bool = False,
        expected_rows: tuple[int, str] | None = None,
    ) -> Array:
        """Read a table as an array [rows, columns], of int64 if possible and else of float64.

        A non-zero `column_count` is enforced, and `integer` forbids floats. `expected_rows` is the
        required row count and a noun for the error message.
        """
        text = self._read_text(table_name)
        dtype = np.int64 if integer or not any(mark in text for mark in ".eEnN") else np.float64
        table = np.empty((0, column_count or 1), dtype)
        if any(line.partition("#")[0].strip() for line in io.StringIO(text)):
            try:
                table = np.loadtxt(io.StringIO(text), dtype, ndmin=2)
                if column_count not in (0, table.shape[1]):
                    raise ValueError
            except ValueError:
                raise self._find_first_error(table_name, column_count, dtype) from None
        if expected_rows and len(table) != expected_rows[0]:
            raise InputError(
                f"{self.get_filename(table_name)} has {len(table):,} lines "
                f"for {expected_rows[0]:,} {expected_rows[1]}"
            )
        return table

    def _find_first_error(self, table_name: str, column_count: int, dtype: type) -> InputError:
        """Return the error for the first row that is not `column_count` values of `dtype`."""
        rows = self._read_rows(table_name)
        column_count = column_count or len(rows[0][1])
        for line_number, row in rows:
            try:
                np.array(row).astype(dtype).reshape(column_count)
            except (ValueError, OverflowError):
                return InputError(
                    f"{self.get_filename(table_name)}, line {line_number}: expected "
                    f"{format_count(column_count, 'number')}; got {' '.join(row)[:60]!r}"
                )
        return InputError(f"{self.get_filename(table_name)} is not a table of numbers")


def _list_directory(directory: Path) -> Iterator[tuple[str, Callable[[], bytes]]]:
    """Yield the name and a read function of each text file next to the `_A.txt` file."""
    for prefix in ("", "raw/", "*/", "*/raw/"):
        files = [*directory.glob(f"{prefix}[!.]*.txt.gz"), *directory.glob(f"{prefix}[!.]*.txt")]
        files_by_name = {
            file.relative_to(directory).as_posix().removesuffix(".gz"): file for file in files
        }
        if any(name.endswith(_ARCS_SUFFIX) for name in files_by_name):
            yield from ((name, partial(read_bytes, file)) for name, file in files_by_name.items())
            return


def _list_zip(path: Path) -> Iterator[tuple[str, Callable[[], bytes]]]:
    """Yield the name and a read function of each member of a zip file, except hidden files."""
    data = read_bytes(path)
    with wrap_parser_errors("zip data"):
        archive = zipfile.ZipFile(io.BytesIO(data))
    validate_compression_ratio(len(data), sum(member.file_size for member in archive.infolist()))

    def read_member(member: zipfile.ZipInfo) -> bytes:
        with wrap_parser_errors("zip data"), archive.open(member) as file:
            return file.read(member.file_size + 1)

    for member in archive.infolist():
        name = PurePosixPath(member.filename.replace("\\", "/"))
        if not name.name.startswith("."):
            if name.name.endswith(".txt.gz"):
                raise InputError(
                    f"{name} is compressed twice; extract the zip, and pass its directory"
                )
            yield str(name), partial(read_member, member)

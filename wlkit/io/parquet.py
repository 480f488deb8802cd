"""Parse Parquet files: the same tables as CSV files, or one graph per row."""

from collections.abc import Iterator
from typing import Any

from pyarrow.parquet import ParquetFile

from wlkit.graphs import ReadOptions
from wlkit.graphs.edges import Edges
from wlkit.graphs.tables import InputTable, table_to_edges
from wlkit.io.cells import make_arrow_stream
from wlkit.io.files import wrap_parser_errors
from wlkit.io.graph_rows import graph_rows_to_edges, is_graph_row
from wlkit.runtime.memory import require_memory

_BATCH_ROWS = 256
_BYTES_PER_VALUE = 50


def parse_parquet(data: bytes, read_options: ReadOptions) -> Edges:
    """Parse a Parquet table of edges, molecules or graphs."""
    table = _read_arrow_table(data)
    if not read_options.smiles and any(map(is_graph_row, _iter_rows(table.slice(0, 1)))):
        return graph_rows_to_edges(_iter_rows(table), "row {}".format)
    return table_to_edges(InputTable.from_frame(table), read_options)


def parse_parquet_table(data: bytes) -> InputTable:
    """Parse a Parquet file into a table."""
    return InputTable.from_frame(_read_arrow_table(data))


def _read_arrow_table(data: bytes) -> Any:
    """Read all columns but pandas' unnamed index."""
    with wrap_parser_errors("Parquet"):
        file = ParquetFile(make_arrow_stream(data))
        groups = map(file.metadata.row_group, range(file.num_row_groups))
        value_count = sum(g.column(i).num_values for g in groups for i in range(g.num_columns))
        require_memory(_BYTES_PER_VALUE * value_count, "this table")
        names = [name for name in file.schema_arrow.names if not name.startswith("__index_level_")]
        return file.read(names)


def _iter_rows(table: Any) -> Iterator[dict[str, Any]]:
    for batch in table.to_batches(_BATCH_ROWS):
        yield from batch.to_pylist()

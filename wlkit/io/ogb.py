"""Read the raw CSV directories of the Open Graph Benchmark."""

from functools import partial
from pathlib import Path

import numpy as np

from wlkit.errors import InputError, format_count
from wlkit.graphs import ReadOptions
from wlkit.graphs.columns import LazyMapping, merge_columns
from wlkit.graphs.edges import Edges
from wlkit.graphs.graph import validate_node_count
from wlkit.graphs.ragged import sizes_to_offsets
from wlkit.io.files import decode_text, prefix_errors, read_bytes, wrap_parser_errors
from wlkit.runtime.kernels import Array

_MASKS = {"train_mask": "train", "val_mask": "valid", "test_mask": "test"}
_STEMS = (
    "num-node-list",
    "num-edge-list",
    "edge",
    "node-feat",
    "edge-feat",
    "node-label",
    "graph-label",
)


def find_raw_directory(directory: Path) -> Path | None:
    """Return `directory` or its raw/ subdirectory, whichever has OGB's files, or else None."""
    return next(
        (raw for raw in (directory, directory / "raw") if _find_csv(raw, "num-node-list")), None
    )


def read_ogb(directory: Path) -> Edges:
    """Read a data set's edges, split and SMILES. Features and targets are read on first use."""
    if (raw := find_raw_directory(directory)) is None:
        raise InputError("an OGB directory must contain raw/num-node-list.csv.gz")
    sizes = _read_integers(raw, "num-node-list")
    edge_counts = _read_integers(raw, "num-edge-list", len(sizes))
    validate_node_count(node_count := int(sizes.sum(dtype=float)))
    pairs = _read_integers(raw, "edge", int(edge_counts.sum(dtype=float)), column_count=2)
    if len(invalid_rows := np.flatnonzero(pairs.max(1) >= np.repeat(sizes, edge_counts))):
        raise InputError(f"edge.csv, line {invalid_rows[0] + 1}: a node index is out of range")

    def find_columns(row_count: int, **stems: str) -> LazyMapping[Array]:
        """Return lazy columns for those of `stems` (column name to file stem) that exist."""
        present = [name for name, stem in stems.items() if _find_csv(raw, stem)]
        return LazyMapping(present, partial(_read_column, raw, stems, row_count))

    stems = sorted({file.name.split(".")[0] for file in raw.glob("*.csv*")})
    node_stems, edge_stems = (
        {stem: stem for stem in stems if stem.startswith(prefix)} for prefix in ("node_", "edge_")
    )
    unread_stems = [stem for stem in stems if stem not in (*_STEMS, *node_stems, *edge_stems, "")]
    node_columns = find_columns(node_count, x="node-feat", y="node-label", **node_stems)
    edge_columns = find_columns(len(pairs), **{"edge_attr": "edge-feat"} | edge_stems)
    graph_columns = find_columns(len(sizes), y="graph-label")
    graph_level = len(sizes) > 1
    masks = _read_masks(raw.resolve().parent / "split", len(sizes) if graph_level else node_count)
    smiles = _read_smiles(raw.resolve().parent / "mapping", len(sizes))
    return Edges(
        sizes,
        pairs + np.repeat(sizes_to_offsets(sizes)[:-1], edge_counts)[:, None],
        "open",
        is_multigraph=False,
        node_columns=merge_columns(node_columns, {} if graph_level else masks),
        edge_columns=edge_columns,
        node_label_column="x" if "x" in node_columns else None,
        edge_label_column="edge_attr" if "edge_attr" in edge_columns else None,
        ignored_columns=frozenset({"y", *masks}),
        notes=tuple(f"{stem}.csv is not read" for stem in unread_stems),
        describe_row=lambda row: f"edge.csv, line {row + 1}",
        graph_columns=merge_columns(graph_columns, masks if graph_level else {}, smiles),
        target="y" if graph_columns or "y" in node_columns else None,
        ids=smiles.get("smiles"),
    )


def _find_csv(directory: Path, stem: str) -> Path | None:
    """Return the path of `stem`.csv.gz or `stem`.csv, or None if neither exists."""
    return next(
        filter(Path.is_file, (directory / f"{stem}.csv.gz", directory / f"{stem}.csv")), None
    )


def _read_numbers(directory: Path, stem: str, row_count: int | None) -> Array:
    """Read a numeric CSV file as an array [rows, columns]. Empty cells and lines become NaN."""
    import pyarrow as pa
    from pyarrow import csv

    from wlkit.io.cells import make_arrow_stream

    if (file := _find_csv(directory, stem)) is None:
        raise InputError(f"{stem}.csv.gz is missing")
    with prefix_errors(file.name), wrap_parser_errors("numeric CSV"):
        table = np.empty((0, 2))
        if data := read_bytes(file):
            parsed = csv.read_csv(
                make_arrow_stream(data.removesuffix(b"\n") + b"\n"),
                csv.ReadOptions(autogenerate_column_names=True),
                csv.ParseOptions(ignore_empty_lines=False),
            )
            is_integer = all(
                pa.types.is_integer(c.type) and not c.null_count for c in parsed.columns
            )
            dtype = pa.int64() if is_integer else pa.float64()
            table = np.stack([column.cast(dtype).to_numpy() for column in parsed.columns], axis=1)
        if row_count not in (None, len(table)):
            raise InputError(
                f"expected {row_count:,} lines from the count files; got {len(table):,}"
            )
        return table


def _read_column(directory: Path, stems: dict[str, str], row_count: int, name: str) -> Array:
    """Read the column `name`, with shape [rows] or [rows, features]."""
    table = _read_numbers(directory, stems[name], row_count)
    return table[:, 0] if table.shape[1] == 1 else table


def _read_integers(
    directory: Path, stem: str, row_count: int | None = None, column_count: int = 1
) -> Array:
    """Read non-negative integers, with shape [rows], or [rows, column_count] for several."""
    table = _read_numbers(directory, stem, row_count)
    if table.size and (
        table.dtype.kind != "i" or table.shape[1] != column_count or table.min() < 0
    ):
        raise InputError(
            f"{stem}.csv must have {format_count(column_count, 'non-negative integer')} per line"
        )
    return table.astype(np.int64).reshape((-1, column_count) if column_count > 1 else -1)


def _read_masks(directory: Path, item_count: int) -> dict[str, Array]:
    """Return the masks [item_count] of the split in `directory`, if there is exactly one.

    OGB stores its split in a subdirectory named after the split type.
    """
    splits = [
        split for split in directory.glob("*") if all(_find_csv(split, s) for s in _MASKS.values())
    ]
    if len(splits) != 1:
        return {}
    return {
        name: np.isin(np.arange(item_count), _read_integers(splits[0], stem))
        for name, stem in _MASKS.items()
    }


def _read_smiles(directory: Path, graph_count: int) -> dict[str, list[str]]:
    """Return the `smiles` column of mol.csv if it has one row per graph, or else no column."""
    if (file := _find_csv(directory, "mol")) is None:
        return {}
    from wlkit.io.table import parse_table

    with prefix_errors(file.name):
        texts = parse_table(decode_text(read_bytes(file)), ReadOptions()).texts
    has_smiles = "smiles" in texts and len(texts["smiles"]) == graph_count
    return {"smiles": texts["smiles"].to_pylist()} if has_smiles else {}

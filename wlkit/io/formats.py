"""Detect a file's format, and dispatch the file to its reader."""

import os
from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path

from wlkit.errors import InputError, format_option, suggest_name
from wlkit.graphs import ReadOptions
from wlkit.graphs.edges import Edges
from wlkit.io import (
    citations,
    dimacs,
    dot,
    gexf,
    gin,
    gml,
    graph6,
    graphml,
    json_documents,
    matrices,
    ogb,
    pajek,
    tu,
    xyz,
)
from wlkit.io.files import decode_text, prefix_errors, read_blocks, read_bytes

SUFFIXES = {
    "graph6": (".g6", ".graph6"),
    "sparse6": (".s6", ".sparse6"),
    "digraph6": (".d6", ".digraph6"),
    "edgelist": (".edgelist", ".edges", ".edge", ".el", ".txt", ".dat", ".ncol", ".cites", ""),
    "csv": (".csv",),
    "tsv": (".tsv", ".tab"),
    "parquet": (".parquet", ".pq"),
    "sdf": (".sdf", ".sd", ".mol"),
    "smi": (".smi", ".smiles", ".ism", ".cxsmiles"),
    "graphml": (".graphml", ".xml"),
    "gml": (".gml",),
    "gexf": (".gexf",),
    "dot": (".dot", ".gv"),
    "pajek": (".net", ".paj", ".pajek"),
    "json": (".json",),
    "jsonl": (".jsonl", ".ndjson"),
    "dimacs": (".dimacs", ".col", ".clq", ".gr", ".bliss", ".max"),
    "mtx": (".mtx", ".mm"),
    "numpy": (".npy", ".npz"),
    "xyz": (".xyz", ".extxyz"),
    "mat": (".mat",),
    "tu": (".zip",),
    "ogb": (),
    "gin": (),
    "linqs": (".content",),
    "geom-gcn": (),
}
NAUTY_FORMATS = ("graph6", "sparse6", "digraph6")
_PICKLE_SUFFIXES = (".pt", ".pth", ".pkl", ".pickle", ".gpickle")


def detect_format(path: str | Path, format_name: str | None = None) -> str:
    """Return `format_name` if it is given and known, or else infer the format from `path`."""
    if format_name is not None:
        if format_name not in SUFFIXES:
            raise InputError(
                f"unknown format {format_name!r}. {suggest_name(format_name, SUFFIXES)}"
            )
        return format_name
    if path == "-":
        return "graph6"
    if layout := citations.detect_layout(Path(path)):
        return layout
    if Path(path).is_dir():
        return "ogb" if ogb.find_raw_directory(Path(path)) else "tu"
    if Path(path).name == "edge.csv.gz" or (
        Path(path).name == "edge.csv" and ogb.find_raw_directory(Path(path).parent)
    ):
        raise InputError(
            f"{path}: OGB's edge file numbers each graph's nodes from 0, and omits isolated "
            "nodes; pass the directory that contains raw/ instead"
        )
    suffix = Path(Path(path).name.lower().removesuffix(".gz")).suffix
    if suffix in _PICKLE_SUFFIXES:
        raise InputError(
            f"{path}: this is a pickle, which could run code, so wlkit never loads it. "
            "Save the graphs with wlkit.write_graphs"
        )
    for name, suffixes in SUFFIXES.items():
        if suffix in suffixes:
            return name
    if Path(path).name.startswith("out."):  # KONECT's naming convention
        return "edgelist"
    raise InputError(
        f"{path}: unknown file type; "
        f"pass {format_option('format')} with one of {', '.join(SUFFIXES)}"
    )


def read_chunks(path: str | Path, format_name: str, read_options: ReadOptions) -> Iterator[Edges]:
    """Yield a file's graphs in order, in chunks. Only nauty's formats are streamed."""
    chunks = _parse_file(path, format_name, load_node_table(read_options))
    has_graph = False
    for edges in chunks if format_name in NAUTY_FORMATS else _align_columns(list(chunks)):
        has_graph = True
        yield edges
    if not has_graph:
        raise InputError("the file contains no graph")


def _align_columns(chunks: list[Edges]) -> Iterator[Edges]:
    """Give all chunks the same attribute columns, padded with None.

    Otherwise an attribute that only some graphs lack would be reported as misspelt.
    """
    node_keys = {name for chunk in chunks for name in chunk.node_columns}
    edge_keys = {name for chunk in chunks for name in chunk.edge_columns}
    for chunk in chunks:
        node_padding = {
            name: [None] * sum(chunk.sizes) for name in node_keys - set(chunk.node_columns)
        }
        edge_padding = {
            name: [None] * (chunk.pairs.size // 2) for name in edge_keys - set(chunk.edge_columns)
        }
        if node_padding or edge_padding:
            chunk = replace(
                chunk,
                node_columns={**node_padding, **chunk.node_columns},
                edge_columns={**edge_padding, **chunk.edge_columns},
            )
        yield chunk


def _parse_file(path: str | Path, format_name: str, read_options: ReadOptions) -> Iterable[Edges]:
    """Call the reader of `format_name` on `path`."""
    if format_name in NAUTY_FORMATS:
        return graph6.parse_graph6(read_blocks(path))
    if format_name == "tu":
        return [tu.read_tu(Path(path))]
    if format_name == "ogb":
        return [ogb.read_ogb(Path(path))]
    if format_name in ("linqs", "geom-gcn"):
        return [citations.read_file_pair(Path(path), format_name, read_options)]
    data = read_bytes(path)
    match format_name:
        case "graphml":
            return graphml.parse_graphml(data, read_options)
        case "numpy":
            return matrices.parse_numpy(data)
        case "mat":
            from wlkit.io import matlab  # SciPy is slow to import

            return matlab.parse_matlab(data)
        case "json" | "jsonl":
            return json_documents.parse_json(decode_text(data), read_options)
        case "dimacs":
            return [dimacs.parse_dimacs(decode_text(data))]
        case "mtx":
            return [matrices.parse_matrix_market(decode_text(data))]
        case "xyz":
            return [xyz.parse_xyz(decode_text(data), read_options)]
        case "gml":
            return gml.parse_gml(decode_text(data))
        case "dot":
            return dot.parse_dot(decode_text(data))
        case "pajek":
            return pajek.parse_pajek(decode_text(data), read_options)
        case "gexf":
            return [gexf.parse_gexf(data, read_options)]
        case "sdf" | "smi":
            from wlkit.io.molecule_files import parse_sdf, parse_smiles_list

            parse = parse_sdf if format_name == "sdf" else parse_smiles_list
            return [parse(decode_text(data), read_options)]
        case "parquet":
            from wlkit.io import parquet

            return [parquet.parse_parquet(data, read_options)]
    text = decode_text(data)
    if format_name == "gin" or (format_name == "edgelist" and gin.is_gin_format(text)):
        return [gin.parse_gin(text)]
    from wlkit.io import table  # Arrow is slow to import

    return [table.parse_edge_table(text, read_options, expects_header=format_name != "edgelist")]


def load_node_table(read_options: ReadOptions) -> ReadOptions:
    """Return `read_options` with a path in `nodes` replaced by the parsed node table."""
    if not isinstance(read_options.nodes, str | os.PathLike):
        return read_options
    from wlkit.io import parquet, table

    with prefix_errors(read_options.nodes):
        data = read_bytes(Path(read_options.nodes))
        nodes = (
            parquet.parse_parquet_table(data)
            if data.startswith(b"PAR1")
            else table.parse_node_table(decode_text(data))
        )
    return replace(read_options, nodes=nodes)

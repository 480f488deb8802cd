"""Resolve a source name to graphs: a file, a directory, a zoo entry or a data set to download."""

import os
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from difflib import get_close_matches
from inspect import signature
from pathlib import Path
from typing import Any

import numpy as np

from wlkit.docstrings import with_shared_docs
from wlkit.errors import InputError, format_option
from wlkit.graphs import Graph, ReadOptions, concat_graphs
from wlkit.graphs.convert import iter_edge_lists
from wlkit.graphs.molecules import molecules_to_edges_strict
from wlkit.graphs.positions import require_same_dimension
from wlkit.graphs.source import GraphSource
from wlkit.io import download, formats
from wlkit.io.files import prefix_errors
from wlkit.io.tu_names import TU_NAMES
from wlkit.io.values import parse_scalar


@with_shared_docs
def read_graphs(
    source: str | os.PathLike[str],
    *,
    node_attr: str | None = None,
    edge_attr: str | None = None,
    directed: bool | None = None,
    node_labels: bool = True,
    edge_labels: bool = True,
    format: str | None = None,
    smiles: str | None = None,
    molecule_features: str | None = None,
    nodes: str | os.PathLike[str] | None = None,
    graph_column: str | None = None,
    cutoff: float | None = None,
) -> Graph:
    """Read all the graphs of a file, a data set or a zoo entry.

    Parameters
    ----------
    source : str or path
        A file, "-" for standard input, a TU directory, zip or name, an OGB directory, a zoo name,
        or "smiles:CCO". "SOURCE@3,7" selects graphs by index.
    {shared}

    Returns
    -------
    Graph
        A sequence of the graphs. Its `notes` report merged edges and unused attributes.

    Examples
    --------
    >>> read_graphs("c4-vs-k4")[1]
    Graph(4 nodes, 6 edges)
    """
    return read_source(source, ReadOptions.from_arguments(locals())).graphs


def load_source(source: Any, read_options: ReadOptions) -> GraphSource:
    """Read `source` if it is a name or path, or else convert the in-memory graphs."""
    if is_source_name(source):
        return read_source(source, read_options)
    if read_options.format:
        raise InputError(f"{format_option('format')} applies to files, not to graphs in memory")
    name = getattr(source, "name", None)
    name = name if isinstance(name, str) and name else "graphs"
    return GraphSource.from_edge_lists(
        name, iter_edge_lists(source, formats.load_node_table(read_options)), read_options
    )


def is_source_name(source: object) -> bool:
    """Return whether `source` is a name or path, as opposed to in-memory graphs."""
    return isinstance(source, str | os.PathLike)


def stream_graphs(source: str, read_options: ReadOptions) -> Iterator[Graph]:
    """Yield the graphs of `source` in chunks. For nauty's formats, memory use is constant."""
    if _is_local_path(source) and not _is_brec_directory(Path(source)):
        format_name = formats.detect_format(source, read_options.format)
        with prefix_errors(_format_path(source)):
            yield from (
                chunk.build(read_options)
                for chunk in formats.read_chunks(source, format_name, read_options)
            )
    else:
        yield read_source(source, read_options).graphs


def read_source(source: str | os.PathLike[str], read_options: ReadOptions) -> GraphSource:
    """Read a named source with its metadata.

    The name is tried as BREC, a local path, `SOURCE@I,J`, `smiles:`, a zoo entry and a TU data set,
    in that order.
    """
    name = os.fspath(source)
    directory = Path(name.removeprefix("brec:"))
    use_cache = name == "brec" and not directory.exists()
    if use_cache or name.startswith("brec:") or _is_brec_directory(directory):
        files = download.fetch_brec_files(None if use_cache else directory)
        categories = tuple(
            GraphSource(
                category,
                read_source(path, replace(read_options, format=None)).graphs,
                pairs="consecutive",
            )
            for category, path in files.items()
        )
        return GraphSource(
            "brec",
            concat_graphs([category.graphs for category in categories]),
            pairs="consecutive",
            categories=categories,
        )
    if _is_local_path(name):
        return _read_file(name, name, read_options)
    if selection := re.fullmatch(r"(.+)@(\d+(?:,\d+)*)", name):
        collection = read_source(selection[1], read_options)
        graph_indices = [int(index) for index in selection[2].split(",")]
        if max(graph_indices) >= len(collection.graphs):
            raise InputError(f"{name}: its graphs are numbered 0 to {len(collection.graphs) - 1}")
        return collection.take(name, np.array(graph_indices))
    if name.startswith("smiles:"):
        with prefix_errors(name):
            edges = molecules_to_edges_strict([name.removeprefix("smiles:")], read_options)
            return GraphSource.from_edge_lists(name, [edges], read_options)
    if isinstance(source, str):
        return _read_zoo_entry(name, read_options) or _fetch_tu_dataset(name, read_options)
    raise InputError(f"{name}: no such file")


def require_comparable(named_graphs: Sequence[tuple[str, Graph]]) -> None:
    """Raise `InputError` if graphs would differ only by their stored direction or label type."""
    _require_same_direction([(name, graph.directed) for name, graph in named_graphs])
    require_same_dimension([graph for _, graph in named_graphs], [name for name, _ in named_graphs])
    for kind in ("node_labels", "edge_labels"):
        named_labels = [
            (name, getattr(graph, kind)) for name, graph in named_graphs if getattr(graph, kind)
        ]
        _require_same_label_type([(name, set(labels.values)) for name, labels in named_labels])


def _require_same_direction(named_directions: Sequence[tuple[str, bool]]) -> None:
    """Raise `InputError` if some sources are directed and others are not."""
    directed = [name for name, is_directed in named_directions if is_directed]
    undirected = [name for name, is_directed in named_directions if not is_directed]
    if directed and undirected:
        raise InputError(
            f"{directed[0]} is directed but {undirected[0]} is not. "
            f"Pass {format_option('directed', True)} (an edge list gives arcs, an undirected edge "
            f"becomes two) or {format_option('directed', False)} (directions are dropped)"
        )


def _require_same_label_type(named_labels: Sequence[tuple[str, set[Any]]]) -> None:
    """Raise `InputError` if one source has the string label "1" and another only the number 1."""
    sources_by_value: dict[Any, list[tuple[str, set[Any]]]] = {}
    for name, values in named_labels:
        for value in values:
            if not isinstance(value, str):
                sources_by_value.setdefault(value, []).append((name, values))
    for name, labels in named_labels if sources_by_value else ():
        for text in labels:
            if isinstance(text, str) and text and (number := parse_scalar(text)) not in labels:
                for other_name, values in sources_by_value.get(number, ()):
                    if text not in values:
                        raise InputError(
                            f"{name} stores the label {text!r} as text, and {other_name} "
                            "as a number; give the attribute one type in both"
                        )


def _is_local_path(name: str) -> bool:
    return name == "-" or os.path.exists(name)


def _is_brec_directory(directory: Path) -> bool:
    return any(
        os.path.exists(directory / x)
        for x in ("4vtx.npy", "raw/4vtx.npy", "four_vertex_condition.g6")
    )


def _format_path(path: str | Path) -> str | Path:
    return "standard input" if path == "-" else path


def _read_file(name: str, path: str | Path, read_options: ReadOptions) -> GraphSource:
    """Read all the graphs at `path` into a source called `name`."""
    format_name = formats.detect_format(path, read_options.format)
    with prefix_errors(_format_path(path)):
        chunks = list(formats.read_chunks(path, format_name, read_options))
        if read_options.directed is None:
            # A matrix ("arcs") declares no direction; it is only symmetric or asymmetric.
            directions = [(f"graph {i}", chunk.direction) for i, chunk in enumerate(chunks, 1)]
            _require_same_direction(
                [(n, direction == "directed") for n, direction in directions if direction != "arcs"]
            )
        return GraphSource.from_edge_lists(name, chunks, read_options)


def _read_zoo_entry(name: str, read_options: ReadOptions) -> GraphSource | None:
    """Build the zoo graph, pair, data set or suite `name`, or return None if there is none."""
    import graph_zoo as zoo

    def build_source(graphs: Any, **fields: Any) -> GraphSource:
        return replace(
            GraphSource.from_edge_lists(name, iter_edge_lists(graphs, read_options), read_options),
            **fields,
        )

    key, _, parameters = name.partition(":")
    with prefix_errors(name):
        if name in zoo.GRAPHS:
            return build_source(zoo.GRAPHS[name]())
        if pair := (zoo.PAIRS | zoo.GEOMETRIC_PAIRS).get(name):
            return build_source(
                pair.build(), shows=pair.shows, pairs="consecutive", roots=pair.roots
            )
        if name in zoo.DATASETS:
            graphs, classes = zoo.DATASETS[name]()
            return build_source(graphs, graph_columns={"y": classes}, target="y")
        if suite := zoo.SUITES.get(key):
            try:
                arguments = [int(text) for text in parameters.split(",") if parameters]
                signature(suite.build).bind(*arguments)
            except (ValueError, TypeError):
                raise InputError(f"invalid parameters for the suite: {suite.shows}") from None
            return build_source(suite.build(*arguments), shows=suite.shows, pairs=suite.pairs)
    return None


def _fetch_tu_dataset(name: str, read_options: ReadOptions) -> GraphSource:
    """Download and read a listed TU data set or `tu:NAME`. Raise `InputError` for other names.

    No other name is sent over the network, because it may be a molecule or a private project.
    """
    if name in TU_NAMES or re.fullmatch(r"tu:[A-Za-z0-9][\w-]*", name, re.ASCII):
        with prefix_errors(name):
            archive = download.fetch_tu_archive(name.removeprefix("tu:"))
        return _read_file(name, archive, replace(read_options, format=None))
    raise InputError(f"{name}: no such file or zoo entry{_suggest_source(name)}")


def _suggest_source(name: str) -> str:
    """Return a hint to append to the error for an unknown source `name`, or an empty string."""
    import graph_zoo as zoo

    candidates = [*zoo.PAIRS, *zoo.GEOMETRIC_PAIRS, *zoo.SUITES, *zoo.GRAPHS, *zoo.DATASETS]
    candidates += ["brec", *TU_NAMES]
    directory = os.path.dirname(name)
    with suppress(OSError):
        candidates += [
            os.path.join(directory, file) for file in os.listdir(directory or ".")[:5000]
        ]
    spellings = {entry.lower(): entry for entry in candidates}
    if matches := get_close_matches(name.lower(), spellings, n=1, cutoff=0.7):
        return f" (did you mean {spellings[matches[0]]!r}?)"
    if re.fullmatch(r"([BCFINOPScnops\d()=#@+/\\-]|Cl|Br|\[\w[\w@+-]*\])+", name):
        return f". For a molecule, write smiles:{name}"
    if re.fullmatch(r"[\w-]+", name, re.ASCII):
        return f". To download a TU data set that wlkit does not list, write tu:{name}"
    return ""

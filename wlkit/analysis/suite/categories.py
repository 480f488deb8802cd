"""Load the categories of a suite: the items of each, and the pairs of them to classify."""

import os
from typing import Any, NamedTuple

import numpy as np

from wlkit.analysis.distinguishers import build_consecutive_pairs
from wlkit.analysis.picture.commands import GraphOrigin
from wlkit.errors import InputError, format_option
from wlkit.graphs import Graph, Items, ReadOptions, concat_graphs
from wlkit.graphs.items import Level
from wlkit.io import GraphSource, load_source, read_source
from wlkit.io.sources import require_comparable
from wlkit.runtime.kernels import Array
from wlkit.verification.pair_sets import PairSet


class CategoryInput(NamedTuple):
    """One category's items, the pairs of them to classify, and the source of its graphs."""

    name: str
    items: Items
    query_pairs: PairSet
    origin: GraphOrigin = GraphOrigin()


def load_categories(
    sources: Any, read_options: ReadOptions, pairs: str | None, level: Level
) -> list[CategoryInput]:
    """Read `sources` as categories. `pairs` is "all", "consecutive", or None for a source's own."""
    if pairs not in (None, "all", "consecutive"):
        raise InputError(f"pairs must be all or consecutive; got {pairs!r}")
    return [
        _build_category(source, pairs or source.pairs or "all", level)._replace(origin=origin)
        for source, origin in _read_sources(sources, read_options)
    ]


def _read_sources(sources: Any, read_options: ReadOptions) -> list[tuple[GraphSource, GraphOrigin]]:
    """Return the graphs and origin of each category. Single-graph sources form one category."""
    if isinstance(sources, str | os.PathLike):
        sources = [sources]
    if not (
        isinstance(sources, list | tuple) and all(isinstance(s, str | os.PathLike) for s in sources)
    ):
        return [(load_source(sources, read_options), GraphOrigin())]
    categories = []
    single_graphs = []
    for path in sources:
        source = read_source(path, read_options)
        offset = 0
        for subsource in source.categories or [source]:
            if len(subsource.graphs) == 1:
                single_graphs.append((os.fspath(path), subsource))
            else:
                categories.append((subsource, GraphOrigin.from_source(path, offset)))
            offset += len(subsource.graphs)
    if single_graphs:
        require_comparable([(source.name, source.graphs) for _, source in single_graphs])
        name = single_graphs[0][1].name if len(single_graphs) == 1 else "files"
        pooled = GraphSource(name, concat_graphs([source.graphs for _, source in single_graphs]))
        categories.append((pooled, GraphOrigin(tuple(path for path, _ in single_graphs))))
    return categories or [(GraphSource("graphs", concat_graphs([])), GraphOrigin())]


def _build_category(source: GraphSource, pairs: str, level: Level) -> CategoryInput:
    """Build the items of `source` at `level`, and pair them as `pairs` specifies."""
    name, graphs = source.name, source.graphs
    if source.roots:
        items = Items.from_roots(graphs, source.roots)
        if items.level != level:
            raise InputError(
                f"{name} compares two {items.level}s; run it with wlkit compare, "
                f"or with {format_option('level', items.level)}"
            )
        return CategoryInput(name, items, build_consecutive_pairs(2))
    items = Items(graphs, None if level == "graph" else _list_item_nodes(graphs, level))
    if pairs == "consecutive" and (len(graphs) % 2 or not len(graphs)):
        raise InputError(f"{name} holds {len(graphs):,} graph(s), which do not form {pairs} pairs")
    if pairs == "all":
        query_pairs = PairSet.from_all_pairs(len(items))
    else:
        query_pairs = (
            build_consecutive_pairs(len(items))
            if level == "graph"
            else PairSet.from_groups(items.owners // 2)
        )
    if not len(query_pairs):
        raise InputError(f"{name} holds {len(items):,} {level}(s), which do not form {pairs} pairs")
    return CategoryInput(name, items, query_pairs)


def _list_item_nodes(graphs: Graph, level: Level) -> Array:
    """Return every node, shape [node_count, 1], or every distinct edge, shape [edge_count, 2]."""
    if level == "node":
        return np.arange(graphs.num_nodes)[:, None]
    arcs = graphs.arcs.astype(np.int64)
    return np.unique(arcs if graphs.directed else np.sort(arcs, axis=1), axis=0)

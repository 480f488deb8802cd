"""Loading of data sets with their targets, and selection of node features."""

import os
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from wlkit.data.features import are_continuous
from wlkit.data.links import AllNodePairs, load_candidate_links
from wlkit.data.targets import (
    build_task,
    build_task_from_classes,
    infer_target_names,
    parse_target_names,
)
from wlkit.data.tasks import Task
from wlkit.errors import InputError, TooLargeError, format_option, suggest_name
from wlkit.graphs import Graph, Items, Labels, ReadOptions
from wlkit.graphs.columns import drop_columns
from wlkit.graphs.items import validate_level
from wlkit.graphs.source import GraphSource
from wlkit.io import load_source
from wlkit.runtime.kernels import Array

FEATURE_KINDS = ("labels", "degree", "constant", "attributes", "values")
# These are passed to the model as numbers. "values" never reads a TU attribute file.
CONTINUOUS_FEATURE_KINDS = ("attributes", "values")
_MAX_ENUMERATED_LINKS = 500_000


@dataclass(frozen=True, eq=False)
class Dataset:
    """The graphs, nodes or links of a source, with their learning task."""

    name: str
    graphs: Graph
    task: Task
    attribute_reader: Callable[[], Array] | None = None
    nodes: Array | None = None  # as in `Items`
    columns: Mapping[str, Array] = field(default_factory=dict)  # one value per item
    ids: Array | None = None  # each graph's display name
    rows: Array | None = None  # each item's row in the source, if some rows were skipped
    target_inferred: bool = False  # the targets were neither named nor declared
    target_columns: tuple[str, ...] = ()  # the named or inferred ones, and the declared one

    @property
    def items(self) -> Items:
        return Items(self.graphs, self.nodes)

    def get_item_names(self, item_indices: Array) -> list[str]:
        """Return the display names of the items at `item_indices`."""
        return format_item_names(self.items, self.ids, item_indices, self.rows)

    def iter_notes(self, features: str | None) -> Iterator[str]:
        """Yield the notes on how the data was read, given the node feature kind `features`."""
        yield from self.graphs.mark_attributes_used({features or ""} & {"attributes"}, "node").notes
        if self.target_inferred:
            names = ", ".join(self.task.names)
            yield f"the target is taken to be {names} (see {format_option('target')})"
        if missing_count := len(self.task.targets) - len(self.task.labeled_indices):
            yield f"{missing_count:,} {self.items.level}(s) have no target, and are left out"

    def align_to_items(self, values: Array, description: str) -> Array:
        """Return one value per item, from one value per item or per source row.

        `description` names the values in the error for a wrong length.
        """
        return values[_compute_alignment(len(values), len(self.items), self.rows, description)]


def format_item_names(
    items: Items, ids: Array | None, item_indices: Array, rows: Array | None = None
) -> list[str]:
    """Return the display name of each selected item, such as "7", "a–b" or "a of 7".

    A graph is named by its entry in `ids`, else in `rows`, else by its index.
    """
    graphs = items.graphs
    graph_index = items.owners[item_indices]
    graph_names = ids if ids is not None else np.arange(len(graphs)) if rows is None else rows
    if items.nodes is None:
        return list(map(str, graph_names[graph_index].tolist()))
    nodes = items.nodes[item_indices]
    node_names = (
        nodes - graphs.offsets[graph_index, None] if graphs.names is None else graphs.names[nodes]
    )
    names = [("→" if graphs.directed else "–").join(map(str, row)) for row in node_names.tolist()]
    if len(graphs) == 1:
        return names
    return [
        f"{name} of {graph_name}"
        for name, graph_name in zip(names, graph_names[graph_index], strict=True)
    ]


def load_dataset(
    dataset: Any,
    classes: Any,
    read_options: ReadOptions,
    target: Any = None,
    task: str | None = None,
    level: str = "graph",
    pairs: Any = None,
) -> Dataset:
    """Load `dataset` and build its task at `level`.

    `target` holds column names or the target values; `classes` holds one class per item. With
    neither, the target is the one that the source declares, or is inferred. `pairs` holds the
    candidate links for the link level.
    """
    validate_level(level)
    if classes is not None and target is not None:
        raise InputError("pass classes or target, not both")
    if pairs is not None and level != "link":
        raise InputError(f"{format_option('pairs')} needs {format_option('level', 'link')}")
    source = load_source(
        _resolve_zoo_name(dataset, classes is None and target is None), read_options
    )
    graphs = source.graphs
    nodes = rows = None
    columns = source.graph_columns
    if level == "graph":
        rows = source.rows
    elif level == "node":
        nodes = np.arange(graphs.num_nodes)[:, None]
        columns = source.node_columns
    else:
        nodes, columns = load_candidate_links(pairs, graphs)
    item_count = len(Items(graphs, nodes))

    target = list(target) if isinstance(target, Iterator) else target
    target_names: list[str] = []
    if classes is not None:
        resolved_task = build_task_from_classes(classes, task)
    elif target is not None and not _are_column_names(target, columns, item_count):
        resolved_task = build_task({"y": target}, task)
    else:
        target_names = _select_target_columns(source, columns, target, level)
        resolved_task = build_task({name: columns[name] for name in target_names}, task)
    description = "classes" if resolved_task.has_classes else "targets"
    resolved_task = resolved_task.take(
        _compute_alignment(len(resolved_task.targets), item_count, rows, description, level)
    )
    if not len(resolved_task.labeled_indices):
        raise InputError(f"no {level} of {source.name} has a target")
    if level == "node":
        graphs = _remove_target_columns(graphs, target_names)
    attribute_reader = (
        None if level == "node" and "attributes" in target_names else source.attribute_reader
    )
    target_inferred = (
        bool(target_names)
        and target is None
        and target_names != [_get_declared_target(source, level)]
    )
    return Dataset(
        source.name,
        graphs,
        resolved_task,
        attribute_reader,
        nodes,
        columns,
        source.ids,
        rows,
        target_inferred,
        (*target_names, *filter(None, [source.target])),
    )


def _resolve_zoo_name(dataset: Any, needs_classes: bool) -> Any:
    """Upper-case a zoo name if classes are needed: the data set `CSL` has them, `csl` has none."""
    import graph_zoo

    in_zoo = isinstance(dataset, str) and not os.path.exists(dataset)
    return (
        dataset.upper()
        if needs_classes and in_zoo and dataset.upper() in graph_zoo.DATASETS
        else dataset
    )


def load_link_dataset(dataset: Any, read_options: ReadOptions) -> Dataset:
    """Load graphs for link prediction on their own edges. The result lists no items."""
    source = load_source(dataset, read_options)
    no_links = np.empty((0, 2), np.int64)
    task = Task(no_links[:, 0], (0, 1))
    return Dataset(
        source.name, source.graphs, task, source.attribute_reader, no_links, ids=source.ids
    )


def enumerate_candidate_links(data: Dataset) -> Dataset:
    """Return `data` with every pair of distinct nodes as a link, whose target is being an edge."""
    graphs, pairs = data.graphs, AllNodePairs(data.graphs)
    if (link_count := len(pairs.edges) + pairs.non_edge_count) > _MAX_ENUMERATED_LINKS:
        raise TooLargeError(
            f"a link predictor would have to score {link_count:,} pairs of nodes, and the limit is "
            f"{_MAX_ENUMERATED_LINKS:,}; pass candidate links as {format_option('pairs')}"
        )
    links = np.concatenate(
        [
            start
            + np.argwhere(
                ~np.eye(size, dtype=bool) if graphs.directed else ~np.tri(size, dtype=bool)
            )
            for start, size in zip(graphs.offsets, graphs.sizes, strict=False)
        ]
    )
    strides = [graphs.num_nodes, 1]
    is_edge = np.isin(links @ strides, pairs.edges @ strides)
    return replace(data, task=Task(is_edge.astype(np.int64), (0, 1)), nodes=links)


def _are_column_names(target: Any, columns: Mapping[str, Array], item_count: int) -> bool:
    """Return whether `target` holds column names rather than one value per item."""
    if isinstance(target, list | tuple) and target and all(isinstance(x, str) for x in target):
        return len(target) != item_count or all(name in columns for name in target)
    return isinstance(target, str)


def _select_target_columns(
    source: GraphSource, columns: Mapping[str, Array], target: Any, level: str
) -> list[str]:
    """Return the target columns: those in `target`, else the declared one, else inferred ones."""
    first_target = (
        target.split(",")[0] if isinstance(target, str) else (target or [source.target])[0]
    )
    columns_by_level = {"graph": source.graph_columns, "node": source.node_columns}
    for other_level, other_columns in columns_by_level.items():
        if first_target in other_columns and first_target not in columns and level != "link":
            raise InputError(
                f"{source.name} has its target {first_target!r} for each {other_level}, "
                f"not each {level}; audit it with {format_option('level', other_level)}"
            )
    if target is not None:
        return parse_target_names(target, columns)
    if (declared := _get_declared_target(source, level)) in columns:
        return [str(declared)]
    labels = source.graphs.node_labels
    feature_names = labels.names if labels and level == "node" else ()
    if names := infer_target_names(
        {name: columns[name] for name in columns if name not in feature_names}
    ):
        return names
    if columns:
        raise InputError(
            f"name the target of {source.name} with {format_option('target')}. "
            f"Its columns are: {', '.join(list(columns)[:40])}"
        )
    if level == "link":
        raise InputError(
            f"{format_option('pairs')} needs a third column: 1 for a link, 0 for a non-link"
        )
    if level == "node":
        raise InputError(
            f"the nodes of {source.name} have no targets; see {format_option('nodes')}"
        )
    raise InputError(
        f"{source.name} has no classes or targets; a TU data set stores them in "
        f"NAME_graph_labels.txt. For nodes or links, audit it with {format_option('level')}"
    )


def _get_declared_target(source: GraphSource, level: str) -> str | None:
    return "label" if level == "link" else source.target


def _remove_target_columns(graphs: Graph, target_names: list[str]) -> Graph:
    """Remove `target_names` from the node labels and fields, to prevent target leakage."""
    graphs = graphs.mark_attributes_used(target_names, "node")
    graphs = replace(graphs, fields=dict(drop_columns(graphs.fields, *target_names)))
    labels = graphs.node_labels
    if labels is None or not set(target_names) & set(labels.names):
        return graphs
    feature_indices = [index for index, name in enumerate(labels.names) if name not in target_names]
    remaining_labels = None
    if feature_indices:
        values: Any = labels.values
        rows = Labels.from_values(
            row[feature_indices[0]]
            if len(feature_indices) == 1
            else [row[i] for i in feature_indices]
            for row in values
        )
        remaining_labels = Labels(
            rows.codes[labels.codes], rows.values, tuple(labels.names[i] for i in feature_indices)
        )
    return replace(graphs, node_labels=remaining_labels)


def _compute_alignment(
    value_count: int, item_count: int, rows: Array | None, description: str, level: str = "item"
) -> Array:
    """Return each item's index into `value_count` values, given per item or per source row."""
    if value_count == item_count > 0:
        return np.arange(item_count)
    if rows is None or not item_count or value_count <= rows.max():
        raise InputError(f"{value_count:,} {description} were given for {item_count:,} {level}s")
    return rows


def choose_default_features(labels: Labels | None) -> str:
    """Return the default node feature kind for `labels`, one of `FEATURE_KINDS`."""
    if labels is None:
        return "degree"
    return "values" if are_continuous(labels) else "labels"


def apply_node_features(
    graphs: Graph, features: str, attribute_reader: Callable[[], Array] | None
) -> Graph:
    """Return `graphs` with the node labels replaced by the model's input of kind `features`."""
    if features not in FEATURE_KINDS:
        raise InputError(f"unknown features {features!r}. {suggest_name(features, FEATURE_KINDS)}")
    labels = graphs.node_labels
    if features == "constant":
        labels = None
    elif features == "degree":
        labels = Labels.from_values(np.diff(graphs.indptr))
    elif features == "attributes" and attribute_reader:
        labels = Labels.from_values(attribute_reader())
    elif labels is None:
        raise InputError(
            f"the nodes have no {features}; use {format_option('features', 'degree')} or constant"
        )
    return replace(graphs, node_labels=labels)

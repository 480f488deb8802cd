"""Implement `wlkit.audit`: load a data set, compute its bounds and assemble the `Audit` record."""

import os
from collections.abc import Iterable
from dataclasses import replace
from typing import Any

import numpy as np

from wlkit.analysis.audit.conclusions import BoundedModel, compute_conclusion
from wlkit.analysis.audit.conflicts import IsomorphismKeys, list_confused_edges, list_groups
from wlkit.analysis.audit.depths import AggregatorBounds, DepthBounds, RefinementBounds
from wlkit.analysis.audit.examples import AuditExampleFinder
from wlkit.analysis.audit.inputs import find_unused_fields
from wlkit.analysis.audit.models import (
    build_bounded_model,
    compute_degree_bounds,
    is_link_predictor,
)
from wlkit.analysis.audit.objectives import AllPairsObjective, AuditObjective, TargetObjective
from wlkit.analysis.audit.unread_columns import UnreadColumns, find_unread_columns
from wlkit.analysis.picture.api import LazyValue
from wlkit.analysis.picture.commands import GraphOrigin
from wlkit.data.datasets import (
    Dataset,
    apply_node_features,
    enumerate_candidate_links,
    load_dataset,
    load_link_dataset,
)
from wlkit.data.folds import Fold, mask_leaked_test_items
from wlkit.data.splits import Splits, has_split_masks, load_folds
from wlkit.data.tasks import Scores, Task
from wlkit.docstrings import with_shared_docs
from wlkit.errors import InputError, format_option
from wlkit.graphs import Graph, Graphs, ReadOptions
from wlkit.graphs.domain import DomainLike
from wlkit.graphs.positions import has_positions
from wlkit.models.settings import ModelSettings
from wlkit.models.spec import Example, Models, parse_models
from wlkit.records.audit import (
    Audit,
    BoundsByRound,
    Conclusion,
    FoldLeakage,
    ModelBound,
    SubsetBounds,
)
from wlkit.runtime.kernels import Array
from wlkit.runtime.memory import require_memory
from wlkit.runtime.progress import track_progress
from wlkit.wl.bounds import AggregationTest
from wlkit.wl.color.one_wl import ONE_WL
from wlkit.wl.geometric.builtin import list_default_tests
from wlkit.wl.refinement import NodeRefinement, Refinement
from wlkit.wl.registry import TestsLike, parse_tests, refines_one_wl
from wlkit.wl.rules import AGGREGATORS
from wlkit.wl.variants.encoded import ROOTS, EncodedTest
from wlkit.wl.variants.nodes import NodeTest

_MAX_TABLE_ROUNDS = 8
_PEAK_BYTES_PER_ELEMENT = 140  # per node and per arc


@with_shared_docs
def audit(
    dataset: Graphs,
    classes: Iterable[object] | None = None,
    *,
    target: Any = None,
    task: str | None = None,
    level: str = "graph",
    pairs: Any = None,
    models: Models = None,
    example: Example = None,
    domain: DomainLike = None,
    wl: TestsLike | None = None,
    splits: Splits = None,
    features: str | None = None,
    layers: int = 3,
    readout: str = "sum",
    device: str = "cpu",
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
) -> Audit:
    """Compute the best scores that tests, aggregators and models can reach on a data set.

    Indistinguishable items get the same prediction, so the bounds need no training.

    Parameters
    ----------
    dataset : str, path, PyG data set, or graphs
        A TU name, a file or directory, or graphs in memory.
    classes : iterable, optional
        A class for each item, in place of `target`.
    target : str, list of str, or array, optional
        The target columns, or a value or row for each item. By default the data set's own.
    task : {"classification", "regression", "multitask"}, optional
        Required if the target values are ambiguous.
    level : {"graph", "node", "link"}
        The kind of item that has a target.
    pairs : path, array or DataFrame, optional
        Candidate links: rows of two nodes and a target. By default all edges and non-edges.
    splits : path, str, dict or list, optional
        The splits of each fold as lists or masks, a JSON file of them, a column, "scaffold" or
        "ogb-scaffold". By default the data set's masks.
    features : {"labels", "degree", "constant", "attributes", "values"}, optional
        The input features of a node. By default the labels, or a constant if there are none.
    layers : int
        The depth of built-in `models`, and the minimum depth that the table shows.
    {shared}

    Returns
    -------
    Audit
        `conclusions` say whether expressivity is a limit. `ceiling`, `auc` and `floor` hold the
        bounds by name and depth, and `conflicts` the indistinguishable items whose targets differ.

    Examples
    --------
    >>> audit("hubs").ceiling["sage-max"]
    (0.5, 0.5, 0.5, 0.5)
    """
    settings = ModelSettings(layers, readout, device=device)
    read_options = ReadOptions.from_arguments(locals())
    tests = {"1-wl": ONE_WL, **parse_tests(() if wl is None else wl, settings.device)}
    specs = parse_models(models, example, domain)
    objective: AuditObjective
    if level == "link" and pairs is None:
        _validate_all_pairs_options(tests, classes=classes, target=target, task=task, splits=splits)
        data = load_link_dataset(dataset, read_options)
        objective = AllPairsObjective(data.graphs)
        if not len(objective.pairs.edges) or not objective.pairs.non_edge_count:
            raise InputError(f"{data.name} needs at least one edge and one non-edge to audit links")
        if any(is_link_predictor(spec, data.graphs, settings) for spec in specs):
            data = enumerate_candidate_links(data)
            objective = TargetObjective(data.task, data.nodes)
    else:
        data = load_dataset(dataset, classes, read_options, target, task, level, pairs)
        objective = TargetObjective(data.task, data.nodes)
    splits = "masks" if splits is None and has_split_masks(data) else splits
    folds = [] if splits is None else load_folds(splits, data)
    is_unlabeled = features is None and data.graphs.node_labels is None and level == "graph"
    features = features or ("labels" if data.graphs.node_labels else "constant")
    graphs = apply_node_features(data.graphs, features, data.attribute_reader)
    element_count = graphs.num_nodes + len(graphs.sources)
    require_memory(
        _PEAK_BYTES_PER_ELEMENT * element_count, f"auditing {element_count:,} nodes and arcs"
    )

    is_geometric = has_positions(graphs) and not isinstance(objective, AllPairsObjective)
    if is_geometric:
        default_names = [name for name in list_default_tests(graphs) if name != "gwl"]
        tests |= parse_tests(default_names if wl is None else ["geo-distance"])

    stable_keys = ONE_WL.compute_keys(objective.select_items(graphs), None)
    unused_fields = (
        find_unused_fields(data, features)
        if specs or len(objective.find_conflicting_items(stable_keys))
        else {}
    )
    bounded_models = {
        spec.name: build_bounded_model(spec, graphs, objective, unused_fields, settings)
        for spec in specs
    }
    degree_bounds = {
        spec.name: compute_degree_bounds(spec, graphs, objective, settings)
        for spec in specs
        if is_unlabeled
    }
    rows, final_keys = _compute_depth_bounds(
        tests, graphs, objective, stable_keys, settings, is_unlabeled
    )
    graphs = replace(graphs, fields=unused_fields)
    isomorphism_keys = IsomorphismKeys.compute(objective, graphs, stable_keys)
    unread_columns, column_notes = find_unread_columns(data, isomorphism_keys.verified)
    one_wl = compute_conclusion(
        BoundedModel(stable_keys, graphs), objective, graphs, isomorphism_keys, unread_columns
    )
    conclusions = {"1-wl": one_wl}
    if is_geometric:
        distance_model = BoundedModel(final_keys["geo-distance"], graphs, tests["geo-distance"])
        conclusions["geo-distance"] = compute_conclusion(
            distance_model, objective, graphs, isomorphism_keys, unread_columns
        )
    for name, model in bounded_models.items():
        if not model.obstacle:
            conclusions[name] = compute_conclusion(
                model, objective, graphs, isomorphism_keys, unread_columns
            )
            final_keys[name] = model.keys
        else:  # no bound is proved
            conclusions[name] = Conclusion(None, one_wl.metric, None, one_wl.possible, one_wl.exact)

    # A `compare` command can reproduce an example only if it would read the same labels.
    labels_unchanged = level == "graph" and graphs.node_labels is data.graphs.node_labels
    example_finder = AuditExampleFinder(
        data=data,
        graphs=graphs,
        tests=tests,
        specs={spec.name: spec for spec in specs},
        final_keys=final_keys,
        max_depth=len(rows["1-wl"].by_round) - 1,
        origin=GraphOrigin.from_source(dataset) if labels_unchanged else GraphOrigin(),
        settings=settings,
        read_options=read_options,
    )
    return Audit(
        settings={
            "wl": list(tests),
            "layers": settings.layers,
            "readout": settings.readout,
            "features": features,
            "splits": os.fspath(splits) if isinstance(splits, str | os.PathLike) else None,
            **read_options.overrides,
        },
        input_notes=(*data.iter_notes(features), *column_notes),
        dataset=data.name,
        level=level,
        graphs=len(graphs),
        nodes=graphs.num_nodes,
        edges=graphs.num_edges,
        conclusions=conclusions,
        models={
            name: _build_model_bound(model, objective, degree_bounds.get(name))
            for name, model in bounded_models.items()
        },
        ceiling=_select_metric_by_round(rows, "accuracy"),
        auc=_select_metric_by_round(rows, "auc"),
        floor={
            name: _select_metric_by_round(rows, name)
            for name in ("rmse", "mae")
            if name in objective.metrics
        },
        limit={
            name: row.limit["accuracy"] for name, row in rows.items() if "accuracy" in row.limit
        },
        best={
            name: {metric: row.limit[metric] for metric in objective.metrics if metric in row.limit}
            for name, row in rows.items()
        },
        depth={name: row.depth for name, row in rows.items()},
        by_split=tuple(_compute_split_bounds(data.task, fold, final_keys) for fold in folds),
        leakage=tuple(
            FoldLeakage(len(fold.test), int(mask_leaked_test_items(fold, stable_keys).sum()))
            for fold in folds
        )
        or None,
        examples=LazyValue(
            tuple if isinstance(objective, AllPairsObjective) else example_finder.build_examples
        ),
        **(
            _summarize_all_pairs(objective, data, stable_keys, rows)
            if isinstance(objective, AllPairsObjective)
            else _summarize_targets(data, stable_keys, isomorphism_keys, unread_columns, final_keys)
        ),
    )


def _validate_all_pairs_options(tests: dict[str, Refinement], **options: Any) -> None:
    """Reject the `options` and `tests` that a link audit supports only with candidate pairs."""
    hint = f"candidate links; pass them as {format_option('pairs')}"
    for name, value in options.items():
        if value is not None:
            raise InputError(f"{format_option(name)} needs {hint}")
    for name, test in tests.items():
        if not _uses_only_endpoints(test):
            raise InputError(f"{name} scores both endpoints jointly, so it needs {hint}")


def _uses_only_endpoints(test: Refinement) -> bool:
    """Return whether `test` derives a link's key from the node colours of its endpoints alone."""
    if isinstance(test, EncodedTest):
        return ROOTS not in test.encodings and _uses_only_endpoints(test.test)
    if isinstance(test, NodeTest):
        return not any(term.by for term in test.adds)
    return isinstance(test, NodeRefinement | AggregationTest)


def _compute_depth_bounds(
    tests: dict[str, Refinement],
    graphs: Graph,
    objective: AuditObjective,
    stable_keys: Array,
    settings: ModelSettings,
    add_degree_rows: bool,
) -> tuple[dict[str, DepthBounds], dict[str, Array]]:
    """Return the bounds by depth of each test and aggregator, and each test's converged keys.

    1-WL is the first test, and its sufficient depth sets the number of table columns.
    """
    rows = {}
    final_keys = {}
    max_depth = 0
    graphs_by_suffix = {"": graphs}
    if add_degree_rows:  # `train` gives unlabelled nodes their degree as a feature
        graphs_by_suffix["+degree"] = apply_node_features(graphs, "degree", None)
    with track_progress(
        "Auditing", len(tests) + len(graphs_by_suffix) * len(AGGREGATORS)
    ) as advance:
        for suffix, featured_graphs in graphs_by_suffix.items():
            for name, test in ({"1-wl": ONE_WL} if suffix else tests).items():
                initial_keys = (
                    stable_keys if objective.nodes is None and refines_one_wl(test) else None
                )
                test_bounds = RefinementBounds(test, featured_graphs, objective, initial_keys)
                max_depth = max_depth or max(
                    settings.layers, min(test_bounds.find_sufficient_depth(), _MAX_TABLE_ROUNDS)
                )
                rows[name + suffix] = test_bounds.compute_row(max_depth)
                if not suffix:
                    final_keys[name] = test_bounds.final_keys
                    advance(1)
            aggregator_bounds = AggregatorBounds(
                featured_graphs, objective, settings.readout, stable_keys
            )
            for name, rule in AGGREGATORS.items():
                rows[name + suffix] = aggregator_bounds.compute_row(rule, max_depth)
                advance(1)
    return rows, final_keys


def _summarize_targets(
    data: Dataset,
    stable_keys: Array,
    isomorphism_keys: IsomorphismKeys,
    unread_columns: UnreadColumns,
    final_keys: dict[str, Array],
) -> dict[str, Any]:
    """Return the `Audit` fields that are specific to a data set with targets."""
    task = data.task
    labeled_indices = task.labeled_indices
    baseline = task.compute_bounds(np.zeros_like(stable_keys))
    groups, conflicts = list_groups(data, stable_keys, isomorphism_keys, unread_columns)
    target_tasks = (
        [task.select_target(column) for column in range(len(task.names))]
        if len(task.names) > 1
        else []
    )
    return {
        "task": task.kind,
        "targets": task.names,
        "items": len(labeled_indices),
        "classes": len(task.classes) if task.has_classes else None,
        "distinct": len(np.unique(stable_keys[labeled_indices])),
        "majority": baseline.get("accuracy"),
        "baseline": baseline,
        "confused": {},
        "by_target": {
            target_task.names[0]: _compute_subset_bounds(
                target_task, target_task.labeled_indices, final_keys
            )
            for target_task in target_tasks
        },
        "groups": groups,
        "conflicts": conflicts,
    }


def _summarize_all_pairs(
    objective: AllPairsObjective, data: Dataset, stable_keys: Array, rows: dict[str, DepthBounds]
) -> dict[str, Any]:
    """Return the `Audit` fields that are specific to scoring all edges against all non-edges."""
    return {
        "task": "classification",
        "targets": (),
        "items": len(objective.pairs.edges),
        "classes": 2,
        "distinct": len(np.unique(stable_keys)),
        "majority": None,
        "baseline": {"auc": 0.5},
        "confused": {name: row.limit["confused"] for name, row in rows.items()},
        "by_target": {},
        "groups": (),
        "conflicts": list_confused_edges(objective, stable_keys, data.ids),
    }


def _compute_subset_bounds(
    task: Task, item_indices: Array, final_keys: dict[str, Array]
) -> SubsetBounds:
    """Compute the bound of each test and model on the items at `item_indices`."""
    return SubsetBounds(
        len(item_indices),
        {name: task.compute_bounds(keys, item_indices) for name, keys in final_keys.items()},
    )


def _compute_split_bounds(
    task: Task, fold: Fold, final_keys: dict[str, Array]
) -> dict[str, SubsetBounds]:
    """Compute the bounds within each non-empty split (train, validation, test) of `fold`."""
    return {
        name: _compute_subset_bounds(task, item_indices, final_keys)
        for name, item_indices in fold._asdict().items()
        if len(item_indices)
    }


def _select_metric_by_round(rows: dict[str, DepthBounds], metric: str) -> BoundsByRound:
    """Return the bounds on `metric` by round, for each row in which the metric is defined."""
    return {
        name: tuple(scores[metric] for scores in row.by_round)
        for name, row in rows.items()
        if metric in row.limit
    }


def _build_model_bound(
    model: BoundedModel, objective: AuditObjective, degree_bounds: Scores | None
) -> ModelBound:
    if model.obstacle:
        return ModelBound(proved=False, obstacle=model.obstacle)
    scores: dict[str, Any] = objective.compute_bounds(model.keys)
    ceiling = scores.pop("accuracy", None)
    return ModelBound(True, ceiling, **scores, unread=model.unread, with_degree=degree_bounds)

"""Compute the proved keys of audited models. Only a model with no aggregator rule loads torch."""

from contextlib import suppress
from dataclasses import replace
from itertools import islice

import numpy as np

from wlkit.analysis.audit.conclusions import SUM_RULE, BoundedModel
from wlkit.analysis.audit.conflicts import mask_split_groups
from wlkit.analysis.audit.inputs import add_fields_to_labels, move_labels_to_fields
from wlkit.analysis.audit.objectives import AuditObjective
from wlkit.data.datasets import apply_node_features
from wlkit.data.tasks import Scores
from wlkit.errors import InputError, ModelError
from wlkit.graphs import Graph, Items
from wlkit.graphs.fields import Fields
from wlkit.models.settings import ModelSettings
from wlkit.models.spec import ModelSpec
from wlkit.runtime.kernels import Array
from wlkit.wl.bounds import AggregationTest, iter_layer_keys
from wlkit.wl.color.one_wl import ONE_WL
from wlkit.wl.geometric.builtin import GEOMETRIC_TESTS
from wlkit.wl.rules import AGGREGATORS, Rule

_MAX_SURROGATE_LAYERS = 16  # the greatest depth that `_find_surrogate_depth` tries


def build_bounded_model(
    spec: ModelSpec,
    graphs: Graph,
    objective: AuditObjective,
    unused_fields: Fields,
    settings: ModelSettings,
) -> BoundedModel:
    """Return the model's proved keys and approximating test, or the reason why there is no proof.

    `unused_fields` holds the data set's features that are not among the labels of `graphs`.
    """
    if spec.kind == "kernel":
        raise InputError(f"the model {spec.name} is bounded by 1-wl, which every audit shows")
    if spec.kind == "builtin" and spec.source in AGGREGATORS and not spec.encoding:
        return _bound_by_rule(
            spec.name, AGGREGATORS[spec.source], graphs, objective, unused_fields, settings
        )
    return _bound_by_finite_field(spec, graphs, objective, unused_fields, settings)


def is_link_predictor(spec: ModelSpec, graphs: Graph, settings: ModelSettings) -> bool:
    """Return whether the model takes candidate links, so that node keys cannot bound it."""
    if not spec.is_user_defined:
        return False
    from wlkit.analysis.model_building import load_model_under_test

    return load_model_under_test(spec, graphs, settings).adapter.schema.takes_links


def compute_degree_bounds(
    spec: ModelSpec, graphs: Graph, objective: AuditObjective, settings: ModelSettings
) -> Scores | None:
    """Return the model's bounds with degree features, which `train` gives unlabelled graphs.

    Return None if the model rejects those features or has no proof.
    """
    with suppress(InputError, ModelError):
        model = build_bounded_model(
            spec, apply_node_features(graphs, "degree", None), objective, {}, settings
        )
        if not model.obstacle:
            return objective.compute_bounds(model.keys)
    return None


def _bound_by_finite_field(
    spec: ModelSpec,
    graphs: Graph,
    objective: AuditObjective,
    unused_fields: Fields,
    settings: ModelSettings,
) -> BoundedModel:
    """Bound a model by finite-field evaluation, with a sum-aggregation test as its surrogate."""
    from wlkit.analysis.model_building import build_analyzer
    from wlkit.verification.diagnosis.geometry import reads_positions
    from wlkit.verification.properties.input_usage import find_ignored_features

    analyzer = build_analyzer(
        spec, graphs, replace(settings, weights="fresh") if spec.is_user_defined else settings
    )
    items = objective.select_items(graphs)
    encoded_items = analyzer.model.encode_items(items)
    proof = analyzer.compute_proof(encoded_items)
    if proof.obstacle:
        return BoundedModel(proof.keys, graphs, obstacle=proof.obstacle)
    if reads_positions(analyzer.model, graphs):
        # A file's rounding sets copies of one shape apart, so different outputs then show nothing.
        return BoundedModel(
            proof.keys,
            replace(graphs, fields={"pos": graphs.fields["pos"]}),
            GEOMETRIC_TESTS["geo-distance"],
            find_witnessed_keys=lambda: (
                np.zeros_like(proof.keys)
                if graphs.position_resolution
                else analyzer.compute_witnessed_keys(encoded_items, proof)
            ),
        )
    unread_names = find_ignored_features(analyzer, items)
    read_fields = [
        name
        for name in unused_fields
        if name in analyzer.model.adapter.input_specs and name not in unread_names
    ]
    input_graphs = add_fields_to_labels(
        move_labels_to_fields(replace(graphs, fields=unused_fields), unread_names), read_fields
    )
    input_graphs = replace(
        input_graphs,
        fields={
            name: field for name, field in input_graphs.fields.items() if name not in read_fields
        },
    )
    rounds = _find_surrogate_depth(proof.keys, objective.select_items(input_graphs))
    test = ONE_WL if rounds is None else AggregationTest(spec.name, SUM_RULE)
    return BoundedModel(
        proof.keys,
        input_graphs,
        test,
        rounds,
        is_surrogate=True,
        unread=tuple(input_graphs.fields),
        find_witnessed_keys=lambda: analyzer.compute_witnessed_keys(encoded_items, proof),
    )


def _find_surrogate_depth(keys: Array, items: Items) -> int | None:
    """Return the fewest sum-aggregation layers that separate every pair that `keys` separate."""
    layers = enumerate(islice(iter_layer_keys(SUM_RULE, items, "sum"), _MAX_SURROGATE_LAYERS), 1)
    return next(
        (
            depth
            for depth, (_, sum_keys, _) in layers
            if not mask_split_groups(sum_keys, keys).any()
        ),
        None,
    )


def _bound_by_rule(
    name: str,
    rule: Rule,
    graphs: Graph,
    objective: AuditObjective,
    unused_fields: Fields,
    settings: ModelSettings,
) -> BoundedModel:
    """Bound a built-in model by its aggregator rule, without building the module."""
    test = AggregationTest(
        name, replace(rule, edge_labels=rule.statistic != "normalized"), settings.readout
    )
    graphs = move_labels_to_fields(replace(graphs, fields=unused_fields), ["edge labels"])
    keys = test.compute_keys(objective.select_items(graphs), settings.layers)
    return BoundedModel(keys, graphs, test, settings.layers, unread=tuple(graphs.fields))

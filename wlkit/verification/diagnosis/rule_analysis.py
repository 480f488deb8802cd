"""Diagnose a built-in model's collapse from its aggregation rule, without running the model."""

from dataclasses import replace
from itertools import islice
from math import ceil
from typing import Any

import numpy as np

from wlkit.graphs import Graph, Items
from wlkit.models.under_test import ModelUnderTest
from wlkit.records.compare import (
    Diagnosis,
    IgnoredInputs,
    InformationLoss,
    InsufficientDepth,
    LossKind,
    LossyOperation,
    OperationFix,
)
from wlkit.wl import rules
from wlkit.wl.bounds import AggregationBound, compute_bound
from wlkit.wl.color.coloring import refine
from wlkit.wl.color.witness import describe_node, find_witness_node

_LOSS_BY_RULE: dict[rules.Rule, LossKind] = {
    rules.CLOSED_MULTISET: "root_term",
    rules.PROPORTIONS: "mean",
    rules.CLOSED_PROPORTIONS: "mean",
    rules.ATTENTION: "attention",
    rules.NORMALIZED: "normalization",
    rules.SET: "max",
    rules.NO_NEIGHBORS: "no_aggregation",
}
_MAX_CONFUSION_ROUND = 64


def diagnose_by_rule(
    model: ModelUnderTest, pair: Items, wl_round: int, cause: str, rule_bound: AggregationBound
) -> Diagnosis:
    """Diagnose an encoded pair that 1-WL separates at `wl_round`, and the model's rule does not.

    `cause` and `rule_bound` come from the pair's `CauseKeys`.
    """
    assert model.adapter.bound and model.adapter.bound.rule  # noqa: PT018
    rule, rounds_per_layer = model.adapter.bound.rule, model.adapter.bound.rounds_per_layer
    graphs, layers, wl_round = pair.graphs, model.settings.layers, max(wl_round, 1)
    readout: Any = model.settings.readout
    readout_operation = LossyOperation(readout, "readout")

    def count_rounds(rule: rules.Rule, readout: str, bound: AggregationBound | None = None) -> int:
        """Return the fewest rounds in which `rule` separates the pair, or 0 if none is found."""
        if rule == rules.MULTISET and readout == "sum" and rule.reads_all_structure(graphs):
            return wl_round
        return (bound or compute_bound(rule, pair, 1, readout)).last_split_depth

    if cause == "input":
        return Diagnosis(cause, True, _find_ignored_inputs(rule, graphs))
    if cause == "depth":
        needed = ceil(count_rounds(rule, readout, rule_bound) / rounds_per_layer)
        searched_layers = rule_bound.searched_depth // rounds_per_layer
        reason = InsufficientDepth(layers, searched_layers, model.adapter.bound.is_tight)
        return Diagnosis(cause, True, reason, layers_needed=needed or None)
    if cause == "readout":
        needed = ceil(count_rounds(rule, "sum") / rounds_per_layer)
        fix = OperationFix((readout_operation,), needed if needed > layers else None)
        return Diagnosis(cause, True, InformationLoss(fix.replaced, fix, at_any_depth=True))

    sum_rule = replace(rule, statistic="multiset")
    sum_fails_too = rule == rules.CLOSED_PROPORTIONS and not count_rounds(sum_rule, "sum")
    aggregator = LossyOperation("root_term" if sum_fails_too else _LOSS_BY_RULE[rule], "aggregator")
    if needed := count_rounds(rules.MULTISET, "sum"):
        keeps_readout = readout == "sum" or pair.nodes is not None
        replaced = (aggregator,) if keeps_readout else (aggregator, readout_operation)
        fix = OperationFix(replaced, needed if needed > layers else None, "gin")
    else:
        unread, merged, _ = _find_ignored_inputs(rules.MULTISET, graphs)
        fix = OperationFix((aggregator,), missing_inputs=unread + merged)
    nodes = _find_confused_nodes(rule, pair, wl_round)
    neighborhoods = tuple(describe_node(graphs, node, wl_round) for node in nodes or ())
    return Diagnosis(
        cause,
        True,
        InformationLoss((aggregator,), fix, at_any_depth=True, neighborhoods=neighborhoods),
        confused_nodes=nodes and (nodes[0], nodes[1] - int(graphs.offsets[1])),
    )


def _find_ignored_inputs(rule: rules.Rule, graphs: Graph) -> IgnoredInputs:
    """Find the inputs of `graphs` that 1-WL uses, and that `rule` drops or merges."""
    is_unread = {
        "edge labels": graphs.edge_labels and not rule.edge_labels,
        "outgoing edges": graphs.directed,
        "loops": graphs.num_loops and rule.drops_loops,
    }
    unread = tuple(filter(is_unread.get, is_unread))
    merged = ("loops",) if graphs.num_loops and not rule.drops_loops else ()
    return IgnoredInputs(unread, merged, "mpnn" if unread + merged == ("edge labels",) else None)


def _find_confused_nodes(rule: rules.Rule, pair: Items, round_: int) -> tuple[int, int] | None:
    """Find a node of each graph such that 1-WL separates them at `round_`, and `rule` does not.

    The indices count the nodes of both graphs together.
    """
    graphs, roots = pair.graphs, pair.nodes
    if roots is not None:
        return (roots.item(0), roots.item(1)) if roots.size == 2 else None
    if round_ > _MAX_CONFUSION_ROUND:
        return None
    wl_colors = refine(graphs, round_).colors
    rule_colors = next(islice(rules.iter_layer_colors(rule, graphs), round_ - 1, None))
    node = find_witness_node(graphs, wl_colors)[0]
    in_other_graph = (np.arange(graphs.num_nodes) < graphs.offsets[1]) != (node < graphs.offsets[1])
    is_confused = (rule_colors == rule_colors[node]) & (wl_colors != wl_colors[node])
    partners = np.flatnonzero(in_other_graph & is_confused).tolist()
    return (min(node, partners[0]), max(node, partners[0])) if partners else None

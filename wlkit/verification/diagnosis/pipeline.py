"""The diagnosis of one collapsed pair, as data that `wlkit.report.diagnosis` turns into text.

`cause_keys` classifies a proved collapse. `rule_analysis` then gives the details for a model
with an aggregation rule, and `localization` for any other.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from wlkit.graphs import Items
from wlkit.graphs.positions import has_positions
from wlkit.records.compare import (
    Diagnosis,
    Distinction,
    GivenWeights,
    IgnoredInputs,
    InformationLoss,
    InsufficientDepth,
    WLLimit,
)
from wlkit.verification.analyzer import SeparationAnalyzer
from wlkit.verification.classification import PairClassification
from wlkit.verification.diagnosis.cause_keys import compute_cause_keys
from wlkit.verification.diagnosis.geometry import (
    find_geometric_limit,
    find_input_congruence,
    reads_positions,
)
from wlkit.verification.diagnosis.localization import SINGLE_PAIR, localize_collapse
from wlkit.verification.diagnosis.rule_analysis import diagnose_by_rule
from wlkit.verification.numeric.witness_search import search_separating_weights
from wlkit.wl.api import compute_distinction
from wlkit.wl.color.one_wl import ONE_WL
from wlkit.wl.registry import parse_test

# Tests stronger than 1-WL, cheapest first, each with the largest node count that it is tried on.
_MAX_NODES_BY_TEST = {
    "triangle-wl": 10_000,
    "distance-wl": 1000,
    "marked-wl": 300,
    "2-fwl": 200,
    "3-fwl": 48,
}
_REFINEMENT_CHAIN = ("marked-wl", "2-fwl", "3-fwl")  # each refines those before it


@dataclass(frozen=True, eq=False)
class PairContext:
    """A pair of items, with the facts about it that are the same for every model."""

    pair: Items
    one_wl: Distinction
    is_isomorphic: bool = False

    @cached_property
    def wl_limit(self) -> WLLimit:
        """For a pair that 1-WL cannot separate: which stronger tests fail, and which succeeds."""
        pair, failing_test = self.pair, ONE_WL.title
        if pair.nodes is not None and compute_distinction(ONE_WL, Items(pair.to_marked_graphs())):
            return WLLimit(failing_test, marked_roots_separate=True)
        for name, max_nodes in _MAX_NODES_BY_TEST.items():
            test = parse_test(name)
            if pair.graphs.sizes.max() <= max_nodes:
                if compute_distinction(test, pair):
                    return WLLimit(failing_test, test.title)
                failing_test = test.title if name in _REFINEMENT_CHAIN else failing_test
        return WLLimit(failing_test)


def diagnose_collapse(
    analyzer: SeparationAnalyzer, context: PairContext, classification: PairClassification
) -> Diagnosis:
    """Find why the model collapses `context.pair`, whose `classification` is given."""
    model, pair = analyzer.model, context.pair
    is_proved = len(classification.proved) > 0
    if reads_positions(model, pair.graphs):
        if find_input_congruence(analyzer, pair) == "rotation":
            return Diagnosis("wl-limit", is_proved, "congruent_graphs")
        if is_proved:
            cause = "architecture" if context.one_wl else "wl-limit"
            return Diagnosis(cause, True, find_geometric_limit(model, pair))
    elif has_positions(pair.graphs) and not (context.one_wl or context.is_isomorphic):
        return Diagnosis("wl-limit", is_proved, find_geometric_limit(model, pair))
    if context.is_isomorphic and analyzer.merge_fields_into_labels(pair).graphs is pair.graphs:
        return Diagnosis(
            "wl-limit", is_proved, "isomorphic_graphs" if pair.nodes is None else "isomorphic_roots"
        )
    if not context.one_wl and not has_positions(pair.graphs):
        is_bounded = model.adapter.bound is not None and not model.adapter.encoding
        return Diagnosis("wl-limit", is_proved, context.wl_limit._replace(bounds_model=is_bounded))
    if is_proved:
        return _diagnose_proved(analyzer, pair, context.one_wl.round or 0, classification)
    search = search_separating_weights(
        replace(model, samples_weights=True), model.encode_items(pair), SINGLE_PAIR
    )
    reason = GivenWeights(not len(search.unseparated), search.sample_count - 1)
    return Diagnosis("weights", False, reason)


def _diagnose_proved(
    analyzer: SeparationAnalyzer, pair: Items, wl_round: int, classification: PairClassification
) -> Diagnosis:
    """Diagnose a pair that 1-WL separates at `wl_round`, and that no weights of the model do."""
    model = analyzer.model
    cause_keys = compute_cause_keys(analyzer, pair, np.arange(2), classification.keys)
    cause = cause_keys.get_pair_cause(0, 1)
    if cause == "architecture":
        return Diagnosis(cause, True, "not_localized")
    if cause_keys.bound:
        return diagnose_by_rule(model, model.encode_items(pair), wl_round, cause, cause_keys.bound)
    if cause == "input":
        present = {"outgoing edges": pair.graphs.directed, "loops": pair.graphs.num_loops}
        merged = () if cause_keys.ignored_features else tuple(filter(present.get, present))
        return Diagnosis(cause, True, IgnoredInputs(cause_keys.ignored_features, merged))
    if cause == "depth":
        depth = analyzer.depth.rounds or 0
        layers_needed = wl_round if wl_round > depth else None
        return Diagnosis(cause, True, InsufficientDepth(depth), layers_needed=layers_needed)
    diagnosis = localize_collapse(model, pair, cause)
    if not model.adapter.is_builtin or not isinstance(diagnosis.reason, InformationLoss):
        return diagnosis
    # The line lies in wlkit's own layers, which the user cannot edit.
    reason = diagnosis.reason._replace(fix=None) if diagnosis.lost_at else diagnosis.reason
    return replace(diagnosis, reason=reason, lost_at=None, source_line=None)

"""Compute one model's verdict on one pair."""

from dataclasses import replace

import numpy as np

from wlkit.graphs import Items
from wlkit.records.compare import Diagnosis, Reason, Verdict
from wlkit.verification.analyzer import SeparationAnalyzer
from wlkit.verification.classification import PairClassification
from wlkit.verification.diagnosis.geometry import (
    build_exact_mirror_pair,
    compute_reference_distinction,
    find_input_congruence,
    reads_positions,
)
from wlkit.verification.diagnosis.localization import SINGLE_PAIR
from wlkit.verification.diagnosis.pipeline import PairContext, diagnose_collapse
from wlkit.verification.numeric import witness_search
from wlkit.verification.numeric.separation import MAX_COLLAPSED_RATIO, MIN_SEPARATED_RATIO
from wlkit.verification.pair_sets import PairSet
from wlkit.wl.api import compute_distinction
from wlkit.wl.color.one_wl import ONE_WL

_NO_PAIR = PairSet.from_groups(np.arange(2))


def compute_verdict(analyzer: SeparationAnalyzer, context: PairContext) -> Verdict:
    """Classify `context.pair` under the model, and diagnose it unless it is separated."""
    if reads_positions(analyzer.model, context.pair.graphs):
        context = replace(
            context, one_wl=compute_reference_distinction(analyzer.model, context.pair)
        )
    model, pair, one_wl = analyzer.model, context.pair, context.one_wl
    # Isomorphic graphs have one distribution of outputs, which needs no two-sample test.
    is_skipped = analyzer.is_stochastic and _is_same_input(analyzer, context)
    classification = analyzer.classify_pairs(pair, _NO_PAIR if is_skipped else SINGLE_PAIR)
    method = classification.method
    assert method
    if len(classification.proved):
        # A proof needs no floating-point pass, but one gives the distance and checks the proof.
        measurement = witness_search.search_separating_weights(
            model, model.encode_items(pair), SINGLE_PAIR, max_samples=1
        )
        method = replace(method, draws=1)
        classification = classification._replace(
            distance=measurement.distance, noise=measurement.noise, method=method
        )
    verdict, diagnosis = _decide_outcome(analyzer, context, classification)
    model_input = analyzer.merge_fields_into_labels(pair)
    beyond_wl = (
        verdict == "separated"
        and not one_wl
        and (model_input.graphs is pair.graphs or not compute_distinction(ONE_WL, model_input))
    )
    return Verdict(
        **vars(diagnosis),
        verdict=verdict,
        flagged=verdict == "collapsed" and one_wl.distinguishes,
        beyond_wl=beyond_wl,
        distance=classification.distance,
        noise=classification.noise,
        method=method,
        p_value=classification.p_value,
        link_scores=_compute_link_scores(analyzer, pair),
    )


def _decide_outcome(
    analyzer: SeparationAnalyzer, context: PairContext, classification: PairClassification
) -> tuple[str, Diagnosis]:
    """Return "separated", "collapsed" or "inconclusive", with the diagnosis."""
    ratio = classification.distance / classification.noise
    if len(classification.collapsed):
        diagnosis = diagnose_collapse(analyzer, context, classification)
        if ratio <= MIN_SEPARATED_RATIO:
            return "collapsed", diagnosis
        if not (classification.method and classification.method.guards):
            return "inconclusive", Diagnosis(reason="float_mismatch")
        return "collapsed", replace(diagnosis, depends_on_epsilon=True)
    if not len(classification.inconclusive):
        if _is_same_input(analyzer, context):
            reason: Reason = "isomorphic_mismatch"
        elif geometric_reason := _find_geometric_mismatch(analyzer, context.pair):
            reason = geometric_reason
        elif context.one_wl or analyzer.is_comparable_to_wl:
            return "separated", Diagnosis()
        else:
            reason = "unsound"
    elif analyzer.is_stochastic:
        reason = "not_significant"
    elif ratio >= MAX_COLLAPSED_RATIO:
        reason = "borderline"
    elif classification.keys is None:
        reason = "no_proof"
    else:
        reason = "rounded_values" if classification.has_rounded_values else "below_rounding"
    return "inconclusive", Diagnosis(reason=reason)


def _find_geometric_mismatch(analyzer: SeparationAnalyzer, pair: Items) -> Reason | None:
    """Return why different outputs do not show that the model tells two shapes apart, if so."""
    if not reads_positions(analyzer.model, pair.graphs):
        return None
    congruence = find_input_congruence(analyzer, pair)
    if congruence == "mirror":
        control = analyzer.classify_pairs(build_exact_mirror_pair(pair), SINGLE_PAIR)
        is_separated = not (len(control.collapsed) or len(control.inconclusive))
        return None if is_separated else "rounded_mirror_images"
    return "congruent_mismatch" if congruence == "rotation" else None


def _is_same_input(analyzer: SeparationAnalyzer, context: PairContext) -> bool:
    """Return whether the items are isomorphic, and the model gets nothing beyond their labels."""
    pair = context.pair
    return context.is_isomorphic and analyzer.merge_fields_into_labels(pair).graphs is pair.graphs


def _compute_link_scores(analyzer: SeparationAnalyzer, pair: Items) -> tuple[float, ...] | None:
    """Compute a built-in autoencoder's logits for the two links, with the initial weights."""
    model = analyzer.model
    if (
        pair.level != "link"
        or not model.adapter.is_builtin
        or not hasattr(model.module, "link_logits")
    ):
        return None
    return tuple(model.compute_grouped_outputs(model.encode_items(pair))[0].rows[:, 0].tolist())

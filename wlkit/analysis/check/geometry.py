"""Compare a model of coordinates with the geometric tests."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np

from wlkit.analysis.check.counterexample import build_counterexample, find_smallest_pair
from wlkit.analysis.check.geometric_ladder import GeometricLadder, build_geometric_ladder
from wlkit.analysis.check.levels import (
    GEOMETRIC_LEVELS,
    HierarchyComparison,
    LevelFindings,
    resolve_levels,
)
from wlkit.data.features import TooManyLabelsError
from wlkit.errors import InputError, format_option
from wlkit.graphs import Items
from wlkit.models.spec import ModelSpec
from wlkit.models.under_test import ModelUnderTest
from wlkit.records.check import Counterexample
from wlkit.records.symmetry import MOTIONS_BY_GROUP, MotionResult
from wlkit.verification.analyzer import SeparationAnalyzer
from wlkit.verification.properties import probes
from wlkit.verification.properties.clouds import find_position_inputs
from wlkit.wl.registry import TestLike


def list_required_motions(symmetry: str | None) -> tuple[str, ...]:
    """Return the motions of the group `symmetry`, or none for None."""
    if symmetry is not None and symmetry not in tuple(MOTIONS_BY_GROUP):
        raise InputError(f"{format_option('symmetry')} must be se3 or e3; got {symmetry!r}")
    return MOTIONS_BY_GROUP[symmetry] if symmetry else ()


def require_position_input(model: ModelUnderTest) -> None:
    if not find_position_inputs(model):
        raise InputError(
            f"{model.name} takes no coordinates, so it has no symmetry or geometric level. Name "
            f"that argument pos, or give {format_option('example')} with pos"
        )


def compare_with_geometric_tests(
    analyzer: SeparationAnalyzer,
    spec: ModelSpec,
    motions: Mapping[str, MotionResult],
    expect: TestLike | None,
    depth: int | None,
    options: dict[str, Any],
) -> LevelFindings:
    """Compare the model with each level, for `depth` rounds if that is given.

    A model gets no level if it is unsound, or if the output that is compared changes under a
    translation or rotation, since it would then separate graphs by their orientation.
    """
    tests, expected = resolve_levels(expect, GEOMETRIC_LEVELS)
    is_invariant = all(
        motions[name].judged_status == "invariant" for name in MOTIONS_BY_GROUP["se3"] if motions
    )
    if analyzer.soundness.faults or not is_invariant:
        no_items = Items(probes.build_directed_probes(analyzer.feature_samples)[np.arange(0)])
        return LevelFindings(
            analyzer.describe_method(0, analyzer.compute_proof(no_items)), expected
        )
    ladder, rejected_count = _select_accepted_pairs(analyzer, build_geometric_ladder(analyzer))
    classification = analyzer.classify_pairs(ladder.items, ladder.pairs)
    assert classification.method
    comparison = HierarchyComparison(ladder, tests, classification, depth)
    levels = {name: comparison.evaluate_level(name) for name in tests}

    def find_counterexample(names: list[str]) -> Counterexample | None:
        """Diagnose the smallest collapsed pair that one of the levels `names` separates."""
        missed = {
            pair: name
            for name in reversed(names)
            for pair in classification.collapsed.iter_unequal(
                comparison.get_keys(name, levels[name].rounds)
            )
        }
        if not missed:
            return None
        pair = find_smallest_pair(ladder, np.array(list(missed)))
        return build_counterexample(analyzer, spec, ladder, pair, missed[tuple(pair)], options)

    open_pair = None
    if len(inconclusive := classification.inconclusive):
        open_pair = ladder.format_pair_name(*find_smallest_pair(ladder, inconclusive.to_array()))
    return LevelFindings(
        classification.method,
        expected,
        levels,
        {
            name: comparison.count_by_label_kind(name, level.rounds)
            for name, level in levels.items()
        },
        len(inconclusive),
        open_pair,
        find_counterexample([expected] if expected else [])
        or find_counterexample(list(GEOMETRIC_LEVELS)),
        None,
        GEOMETRIC_LEVELS,
        rejected_count,
        ladder.graphs.node_labels is not None,
        None if ladder.reads_edges else ladder.cutoff,
    )


def _select_accepted_pairs(
    analyzer: SeparationAnalyzer, ladder: GeometricLadder
) -> tuple[GeometricLadder, int]:
    """Keep the pairs that the model runs on, and count the graphs of the others."""
    model, takes_labels = analyzer.model, False
    with suppress(TooManyLabelsError):
        fields = model.adapter.encode_graphs(ladder.graphs).fields
        takes_labels = any(
            field.per == "node" and np.ptp(field.values, axis=0).any()
            for name, field in fields.items()
            if name not in find_position_inputs(model)
        )
    if not takes_labels:
        ladder = replace(ladder, graphs=replace(ladder.graphs, node_labels=None))
    encoded = model.adapter.encode_graphs(ladder.graphs)
    is_accepted = probes.find_accepted_graphs(model, encoded)
    is_accepted[is_accepted] = probes.find_runnable_graphs(model, encoded[is_accepted])[0]
    is_kept = (is_accepted & model.domain.mask_graphs(encoded)).reshape(-1, 2).all(1)
    return ladder.select_pairs(is_kept), int((~is_accepted).sum())

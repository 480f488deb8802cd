"""Count one model's verdicts over the pairs of one category."""

from dataclasses import replace
from itertools import islice

from wlkit.analysis.model_building import build_analyzer
from wlkit.analysis.suite.pairs import locate_pairs
from wlkit.graphs import Items
from wlkit.models.settings import ModelSettings
from wlkit.models.spec import ModelSpec
from wlkit.records.suite import FlaggedPair, ModelCount
from wlkit.runtime.kernels import Array
from wlkit.verification.classification import PairClassification
from wlkit.verification.diagnosis.cause_keys import compute_cause_keys
from wlkit.verification.diagnosis.geometry import reads_positions, select_visible_items
from wlkit.verification.pair_sets import PairSet
from wlkit.wl.color.one_wl import ONE_WL


def count_misses_and_wins(
    keys: Array, query_pairs: PairSet, collapsed: PairSet, inconclusive: PairSet
) -> tuple[int, int]:
    """Count a model's misses and wins against the test that assigns the items `keys`.

    A miss is a pair that the test separates and the model collapses. A win is a pair that the model
    separates and the test does not.
    """
    both_collapsed = len(collapsed.select_equal(keys))
    unseparated = both_collapsed + len(inconclusive.select_equal(keys))
    return len(collapsed) - both_collapsed, len(query_pairs.select_equal(keys)) - unseparated


def count_model_verdicts(
    spec: ModelSpec, settings: ModelSettings, items: Items, query_pairs: PairSet, max_pairs: int
) -> tuple[ModelCount, PairClassification]:
    """Classify `query_pairs` with a model, and return the counts with the classification.

    The counts list up to `max_pairs` flagged pairs for each cause.
    """
    analyzer = build_analyzer(spec, items.graphs, settings)
    classification = analyzer.classify_pairs(items, query_pairs)
    collapsed, inconclusive = classification.collapsed, classification.inconclusive
    rounds = analyzer.depth.rounds or settings.layers
    model_inputs = analyzer.merge_fields_into_labels(items)
    if reads_positions(analyzer.model, items.graphs):  # it may join the nodes by itself
        items = select_visible_items(analyzer.model, items)
    stable_keys = ONE_WL.compute_keys(items, None)
    pair_sets = query_pairs, collapsed, inconclusive
    flagged, _ = count_misses_and_wins(stable_keys, *pair_sets)
    _, beyond_wl = count_misses_and_wins(ONE_WL.compute_keys(model_inputs, None), *pair_sets)
    misses, _ = count_misses_and_wins(ONE_WL.compute_keys(items, rounds), *pair_sets)
    _, wins = count_misses_and_wins(ONE_WL.compute_keys(model_inputs, rounds), *pair_sets)

    # Each cause's keys are coarser than the previous cause's. A pair counts for the first cause
    # under whose keys it is equal.
    cause_counts = {"wl-limit": len(collapsed) - flagged}
    flagged_pairs: list[FlaggedPair] = []
    finer_keys = stable_keys
    for cause, keys in (
        compute_cause_keys(analyzer, items, stable_keys, classification.keys).keys.items()
        if flagged
        else ()
    ):
        cause_pairs = collapsed.select_equal(keys)
        cause_counts[cause] = (
            len(cause_pairs)
            - len(cause_pairs.select_equal(stable_keys))
            - (sum(cause_counts.values()) - cause_counts["wl-limit"])
        )
        pairs = (
            (a, b)
            for a, b in cause_pairs.iter_unequal(finer_keys)
            if stable_keys[a] != stable_keys[b]
        )
        for graphs, roots in locate_pairs(
            items, list(islice(pairs, min(max_pairs, cause_counts[cause])))
        ):
            flagged_pairs.append(FlaggedPair(graphs, cause, cause != "weights", roots))
        finer_keys = keys
    assert classification.method
    count = ModelCount(
        undistinguished=len(collapsed),
        inconclusive=len(inconclusive),
        distinguished=len(query_pairs) - len(collapsed) - len(inconclusive),
        flagged=flagged,
        beyond_wl=beyond_wl if analyzer.is_comparable_to_wl else None,
        misses=misses,
        wins=wins if analyzer.is_comparable_to_wl else None,
        bound=None if classification.keys is None else len(classification.proved),
        causes={cause: count for cause, count in cause_counts.items() if count},
        method=replace(classification.method, layers=analyzer.depth.rounds),
        flagged_pairs=tuple(flagged_pairs),
    )
    return count, PairClassification(collapsed, inconclusive, classification.proved)

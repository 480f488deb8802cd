"""Classify many collapsed pairs at once by cause, with one array of keys for each cause."""

from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np

from wlkit.graphs import Items
from wlkit.runtime.kernels import Array
from wlkit.verification.analyzer import SeparationAnalyzer
from wlkit.verification.diagnosis.substitutions import CAUSE_BY_STAGE, iter_substituted_stages
from wlkit.verification.pair_sets import PairSet
from wlkit.verification.proof import NoProofError, compute_finite_field_keys
from wlkit.verification.properties.input_usage import drop_ignored_labels
from wlkit.wl.bounds import AggregationBound, AggregationTest, compute_bound
from wlkit.wl.color.one_wl import ONE_WL
from wlkit.wl.hashing import combine_keys
from wlkit.wl.rules import MULTISET, Rule

_TRACED_ITEMS = 2  # on which the data flow is recorded


@dataclass(frozen=True, eq=False)
class CauseKeys:
    """Successively coarser partitions of the items. A pair's cause is the first that joins it."""

    keys: dict[str, Array]  # by cause, each [item_count]; equality implies that of all later keys
    bound: AggregationBound | None = None  # of the model's aggregation rule, if it has one
    ignored_features: tuple[str, ...] = ()  # known only for a model without a rule

    def get_pair_cause(self, a: int, b: int) -> str:
        """Return the cause of the collapse of the items with indices `a` and `b`."""
        return next(cause for cause, keys in self.keys.items() if keys[a] == keys[b])


def compute_cause_keys(
    analyzer: SeparationAnalyzer, items: Items, wl_keys: Array, proof_keys: Array | None
) -> CauseKeys:
    """Compute the keys of each cause that applies to the model, ending with "weights".

    `wl_keys` are equal for items that stable 1-WL cannot separate, and `proof_keys` for items
    that no weights separate. Both have shape [item_count]; `proof_keys` is None without a proof.
    """
    model_bound = analyzer.model.adapter.bound
    cause_keys = CauseKeys({})
    if model_bound and model_bound.rule:
        cause_keys = _compute_rule_keys(
            analyzer,
            analyzer.model.encode_items(items),
            wl_keys,
            model_bound.rule,
            model_bound.rounds_per_layer,
        )
        if proof_keys is not None:  # the model may be weaker than its rule
            cause_keys.keys["architecture"] = proof_keys
    elif proof_keys is not None:
        cause_keys = _compute_substitution_keys(analyzer, items, proof_keys)
    constant_keys = np.zeros(len(items), np.uint64)
    return replace(cause_keys, keys=cause_keys.keys | {"weights": constant_keys})


def _compute_rule_keys(
    analyzer: SeparationAnalyzer, items: Items, finer_keys: Array, rule: Rule, rounds_per_layer: int
) -> CauseKeys:
    """Compute the keys from an aggregation rule, which covers every depth and runs no model.

    `finer_keys` are those of a stronger test, used where the search over depths is cut short.
    """
    settings = analyzer.model.settings
    keys = {}
    finer_keys = ONE_WL.compute_keys(items, None) if analyzer.model.adapter.encoding else finer_keys
    if not rule.reads_all_structure(items.graphs):
        finer_keys = keys["input"] = _compute_sum_keys(rule, items, finer_keys)
    rule_bound = compute_bound(rule, items, settings.layers * rounds_per_layer, settings.readout)
    keys["aggregator"] = rule_bound.compute_proved_keys(rule_bound.multiset_keys, finer_keys)
    keys["readout"] = rule_bound.compute_proved_keys(rule_bound.readout_keys, finer_keys)
    keys["depth"] = rule_bound.model_depth_keys
    return CauseKeys(keys, rule_bound)


def _compute_sum_keys(rule: Rule, items: Items, finer_keys: Array) -> Array:
    """Compute the keys of a sum aggregator of unlimited depth on the inputs that `rule` reads."""
    sum_bound = compute_bound(
        replace(rule, statistic="multiset", has_root_term=True, closed_neighborhood=False), items, 1
    )
    return sum_bound.compute_proved_keys(sum_bound.multiset_keys, finer_keys)


def _compute_substitution_keys(
    analyzer: SeparationAnalyzer, items: Items, proof_keys: Array
) -> CauseKeys:
    """Compute the keys by substituting one stage after another, then adding depth and inputs.

    The first step that separates a pair is the cause of its collapse.
    """
    encoded_items = analyzer.model.encode_items(items)
    keys: dict[str, Array] = {}
    current_keys = proof_keys
    item_indices = PairSet.from_groups(current_keys).find_item_indices()
    sample = item_indices[encoded_items.graphs.sizes[encoded_items.owners[item_indices]] > 0]
    stages = iter_substituted_stages(analyzer.model, encoded_items[sample[-_TRACED_ITEMS:]])
    causes = CAUSE_BY_STAGE.values() if analyzer.invariance.is_proved and len(sample) else ()
    with suppress(NoProofError):
        for cause, substituted in zip(causes, stages, strict=False):
            item_indices = PairSet.from_groups(current_keys).find_item_indices()
            finer_keys = np.zeros(len(current_keys), np.uint64)
            proof = compute_finite_field_keys(substituted, encoded_items[item_indices])
            finer_keys[item_indices] = proof.keys
            keys.setdefault(cause, current_keys)
            current_keys = combine_keys(current_keys, finer_keys)
    keys["architecture"] = current_keys

    graphs, ignored_features = drop_ignored_labels(analyzer, items.graphs)
    visible_items = Items(graphs, items.nodes)
    sum_rule = replace(MULTISET, edge_labels=True)
    if (rounds := analyzer.depth.rounds) is not None:
        current_keys = keys["depth"] = combine_keys(
            current_keys, AggregationTest("sum", sum_rule).compute_keys(visible_items, rounds)
        )
    if ignored_features or not sum_rule.reads_all_structure(graphs):
        keys["input"] = combine_keys(
            current_keys,
            _compute_sum_keys(sum_rule, visible_items, ONE_WL.compute_keys(visible_items, None)),
        )
    return CauseKeys(dict(reversed(keys.items())), ignored_features=tuple(ignored_features))

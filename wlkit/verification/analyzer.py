"""Classify pairs of items as separated, collapsed or inconclusive for one model."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from wlkit.errors import TooLargeError, format_option
from wlkit.graphs import Graph, Items, Labels, concat_graphs
from wlkit.graphs.fields import Fields
from wlkit.models.under_test import ModelUnderTest
from wlkit.records.base import AnalysisMethod, Obstacle
from wlkit.records.check import Soundness
from wlkit.runtime.kernels import Array
from wlkit.tracing.interception import CallbackInterceptor
from wlkit.verification.classification import PairClassification
from wlkit.verification.finite_field.epsilons import run_without_epsilon
from wlkit.verification.numeric import two_sample, witness_search
from wlkit.verification.pair_sets import PairSet, expand_representative_pairs
from wlkit.verification.proof import (
    NoProofError,
    Proof,
    compute_bound_keys,
    compute_finite_field_keys,
)
from wlkit.verification.properties import probes
from wlkit.verification.properties.invariance import InvarianceReport, check_invariance
from wlkit.verification.properties.large_probes import build_large_probes, measure_extent
from wlkit.verification.properties.receptive_field import ModelDepth, measure_depth
from wlkit.verification.properties.state import StateReport, check_module_state
from wlkit.wl.hashing import find_representatives

MAX_SAMPLED_PAIRS = 200_000
_MAX_USER_PROBES = 8
_MAX_RECHECKED_PAIRS = 12
_MAX_PROBE_NODES = 500


@dataclass(frozen=True, eq=False)
class SeparationAnalyzer:
    """A model with the findings about its state and invariance, on which its verdicts rest."""

    model: ModelUnderTest
    state: StateReport
    invariance: InvarianceReport
    feature_samples: Fields  # valid rows of each input

    @classmethod
    def from_graphs(cls, model: ModelUnderTest, graphs: Graph) -> "SeparationAnalyzer":
        """Test the model on probes that resemble `graphs`, and on a sample of those."""
        graphs = model.adapter.encode_graphs(graphs)
        feature_samples = probes.collect_feature_samples(graphs, model.adapter.input_specs)
        if model.adapter.bound:
            invariance = InvarianceReport(Soundness(), None, True)
            return cls(model, StateReport(), invariance, feature_samples)
        small = np.flatnonzero((graphs.arc_counts > 0) & (graphs.sizes <= _MAX_PROBE_NODES))
        user_probes = graphs[np.random.default_rng(0).permutation(small)[:_MAX_USER_PROBES]]
        options = probes.ProbeOptions.from_graphs(graphs)
        large_probes = build_large_probes(model, feature_samples, *measure_extent(graphs))
        candidates = concat_graphs(
            [*probes.build_probe_graphs(feature_samples, options), user_probes, *large_probes * 2]
        )
        # The model has to run only on the user's graphs, so a failing probe is no finding here.
        candidates = candidates[model.domain.mask_graphs(candidates)]
        candidates = candidates[probes.find_accepted_graphs(model, candidates)]
        runs, _ = probes.find_runnable_graphs(model, candidates)
        return cls.from_probes(model, candidates[runs], feature_samples)

    @classmethod
    def from_probes(
        cls, model: ModelUnderTest, encoded_probes: Graph, feature_samples: Fields
    ) -> "SeparationAnalyzer":
        """Test the model's state and invariance on `encoded_probes`."""
        state = check_module_state(model, encoded_probes)
        invariance = check_invariance(model, encoded_probes, state)
        analyzer = cls(model, state, invariance, feature_samples)
        is_cleared = state.batch_dependence_reason or analyzer.is_stochastic
        if invariance.soundness.batch_independent or is_cleared:
            return analyzer
        return replace(analyzer, model=replace(model, runs_unbatched=True))

    @property
    def soundness(self) -> Soundness:
        return self.invariance.soundness

    @property
    def is_stochastic(self) -> bool:
        """Whether the output for one graph varies with the seed or the node order."""
        return not (self.soundness.deterministic and self.soundness.permutation_invariant)

    @property
    def is_comparable_to_wl(self) -> bool:
        return self.soundness.permutation_invariant and self.soundness.batch_independent

    @cached_property
    def depth(self) -> ModelDepth:
        return measure_depth(
            self.model, self.feature_samples, use_finite_field=self.invariance.is_proved
        )

    def compute_proof(self, items: Items) -> Proof:
        """Evaluate the model on encoded `items` in the finite field, where that is valid."""
        obstacle = self.state.obstacle or self.invariance.obstacle
        if self.is_stochastic:
            obstacle = Obstacle("stochastic", self.soundness.faults[0])
        if obstacle:
            return Proof.from_obstacle(len(items), obstacle)
        try:
            proof = compute_finite_field_keys(self.model, items)
        except NoProofError as error:
            return Proof.from_obstacle(len(items), error.args[0])
        if self._is_refuted(items, proof):
            return Proof.from_obstacle(len(items), Obstacle("refuted"))
        # If isomorphic probes got different keys, the field misses some identity of the model.
        return proof._replace(
            has_rounded_values=proof.has_rounded_values or not self.invariance.is_proved
        )

    def _is_refuted(self, items: Items, proof: Proof) -> bool:
        """Return whether float64 separates any of a few pairs that `proof` holds equal.

        That can happen if the model computes outside torch, or catches an exception.
        """
        representatives = find_representatives(proof.keys).astype(np.int64)
        duplicates = np.random.default_rng(0).permutation(
            np.flatnonzero(representatives != np.arange(len(items)))
        )
        cumulative_nodes = np.cumsum(
            items.graphs.sizes[items.owners[duplicates[:_MAX_RECHECKED_PAIRS]]]
        )
        duplicates = duplicates[
            : max(1, np.count_nonzero(cumulative_nodes < 10 * _MAX_PROBE_NODES))
        ]
        pairs = PairSet.from_pairs(
            len(items), np.stack([representatives[duplicates], duplicates], axis=1)
        )
        model = self.model
        if proof.dropped_epsilons:
            model = replace(
                model, make_interceptor=lambda _: CallbackInterceptor(run_without_epsilon)
            )
        return len(
            witness_search.search_separating_weights(model, items, pairs, max_samples=2).unseparated
        ) < len(pairs)

    def compute_keys(self, items: Items) -> Array | None:
        """Return keys that are equal where outputs are equal for all weights, or None."""
        proof = self.compute_proof(self.model.encode_items(items))
        return None if proof.obstacle else proof.keys

    def compute_witnessed_keys(self, items: Items, proof: Proof) -> Array:
        """Return keys that differ only for encoded `items` that some weights do separate."""
        all_pairs = PairSet.from_all_pairs(len(items))
        unseparated, _ = self._search_witnesses(items, all_pairs, proof.keys)
        groups = np.unique(unseparated.groups, return_inverse=True)[1]
        ends = groups[unseparated.listed].T
        links = coo_array((np.ones(ends.shape[1]), tuple(ends)), (len(items), len(items)))
        return connected_components(links, directed=False)[1][groups].astype(np.uint64)

    def merge_fields_into_labels(self, items: Items) -> Items:
        """Return `items` with the fields that the model takes, such as `edge_weight`, as labels."""
        graphs = items.graphs
        for name in sorted(graphs.fields.keys() & self.model.adapter.input_specs.keys()):
            per, values = graphs.fields[name]
            attribute = "edge_labels" if per == "edge" else "node_labels"
            field_labels = Labels.from_values(
                np.repeat(values, graphs.sizes, axis=0) if per == "graph" else values
            )
            labels = getattr(graphs, attribute) or Labels.unlabeled(len(field_labels.codes))
            changes: dict[str, Any] = {attribute: Labels.zip_columns([labels, field_labels])}
            # An edge's two arcs may hold different values.
            graphs = replace(graphs, directed=graphs.directed or per == "edge", **changes)
        return Items(graphs, items.nodes)

    def classify_pairs(self, items: Items, query_pairs: PairSet) -> PairClassification:
        """Prove each of `query_pairs` equal or find a witness for it, where either is possible."""
        items = self.model.encode_items(items)
        if self.is_stochastic:
            return self._classify_stochastic_pairs(items, query_pairs)
        bound_keys = compute_bound_keys(self.model, items)
        proof = (
            self._compute_subset_proof(items, query_pairs.find_item_indices())
            if bound_keys is None
            else Proof(bound_keys)
        )
        keys = proof.keys
        unseparated, search_result = self._search_witnesses(items, query_pairs, keys)
        if bound_keys is not None and len(unproved := unseparated.select_unequal(keys)):
            # The model may be weaker than its bound. One item stands for all that the bound ties.
            representatives = find_representatives(keys)
            unresolved = np.unique(representatives[unproved.find_item_indices()])
            proof = self._compute_subset_proof(items, unresolved)
            if not proof.obstacle:
                keys = np.where(
                    np.isin(representatives, unresolved), proof.keys[representatives], keys
                )
        proved = unseparated.select_equal(keys)

        no_pairs = PairSet.from_pairs(len(items), np.empty((0, 2), np.int64))
        if self.model.samples_weights:
            collapsed, inconclusive = proved, unseparated.select_unequal(keys)
        else:
            inconclusive = replace(no_pairs, listed=search_result.borderline).select_unequal(keys)
            collapsed = unseparated.exclude_pairs(inconclusive.listed)
        has_keys = bound_keys is not None or not proof.obstacle
        method = self.describe_method(search_result.sample_count, proof)
        return PairClassification(
            collapsed,
            inconclusive,
            proved,
            keys if has_keys else None,
            method,
            search_result.distance,
            search_result.noise,
            has_rounded_values=proof.has_rounded_values,
        )

    def describe_method(self, sample_count: int, proof: Proof) -> AnalysisMethod:
        model = self.model
        is_saved = model.adapter.is_builtin and not model.samples_weights
        return AnalysisMethod(
            judged="architecture" if model.samples_weights else "weights",
            precision=str(model.precision).removeprefix("torch."),
            draws=sample_count,
            faults=tuple(fault for fault in self.soundness.faults if fault != "not finite"),
            false_positive_rate=two_sample.FALSE_POSITIVE_RATE if self.is_stochastic else None,
            layers=model.settings.layers if model.adapter.is_builtin else None,
            readout=model.settings.readout if is_saved or model.adapter.needs_readout else None,
            obstacle=proof.obstacle,
            guards=proof.dropped_epsilons,
        )

    def _compute_subset_proof(self, items: Items, item_indices: Array) -> Proof:
        """Compute a proof for `item_indices` only. All other items get unique keys."""
        proof = self.compute_proof(
            items if len(item_indices) == len(items) else items[item_indices]
        )
        if proof.obstacle:
            return Proof.from_obstacle(len(items), proof.obstacle)
        keys = np.arange(len(items), dtype=np.uint64)
        keys[item_indices] = proof.keys
        return proof._replace(keys=keys)

    def _search_witnesses(
        self, items: Items, query_pairs: PairSet, keys: Array
    ) -> tuple[PairSet, witness_search.WitnessSearchResult]:
        """Return the `query_pairs` that have no witness, running one item for each proved class."""
        representatives = find_representatives(query_pairs.select_equal(keys).groups).astype(
            np.int64
        )
        is_duplicate = representatives != np.arange(len(items))
        groups = find_representatives(query_pairs.groups.astype(np.uint64)).astype(np.int64)
        groups[is_duplicate] = np.flatnonzero(is_duplicate) + len(items)
        result = witness_search.search_separating_weights(
            self.model, items, PairSet(groups, query_pairs.select_unequal(keys).listed)
        )

        def expand_pairs(pairs: Array) -> Array:
            in_same_group = query_pairs.groups[pairs[:, 0]] == query_pairs.groups[pairs[:, 1]]
            return np.concatenate(
                [
                    pairs[~in_same_group],
                    expand_representative_pairs(representatives, pairs[in_same_group]),
                ]
            )

        listed = np.concatenate(
            [expand_pairs(result.unseparated.listed), query_pairs.select_equal(keys).listed]
        )
        unseparated = PairSet(result.unseparated.groups[representatives], listed)
        return unseparated, result._replace(borderline=expand_pairs(result.borderline))

    def _classify_stochastic_pairs(self, items: Items, query_pairs: PairSet) -> PairClassification:
        """Classify by a two-sample test. A pair with no significant difference is inconclusive."""
        if len(query_pairs) > MAX_SAMPLED_PAIRS:
            raise TooLargeError(
                f"{self.model.name} is {self.soundness.faults[0]}, so each pair needs a test of "
                f"its own; the limit is {MAX_SAMPLED_PAIRS:,} pairs. "
                f"Use {format_option('pairs', 'consecutive')}"
            )
        pairs = query_pairs.to_array()
        sample_count, results = (
            two_sample.compare_pairs(self.model, items, pairs)
            if len(pairs)
            else (0, np.ones((3, 0)))
        )
        no_pairs = PairSet.from_pairs(len(items), pairs[:0])
        is_significant = results[0] * len(pairs) < two_sample.FALSE_POSITIVE_RATE  # Bonferroni
        inconclusive = replace(no_pairs, listed=pairs[~is_significant])
        method = self.describe_method(sample_count, self.compute_proof(items))
        classification = PairClassification(no_pairs, inconclusive, no_pairs, None, method)
        for p_value, distance, noise in results.T[:1].tolist():
            return classification._replace(distance=distance, noise=noise, p_value=p_value)
        return classification

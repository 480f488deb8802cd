"""Tests of a model's finiteness, determinism, permutation invariance and batch independence."""

from contextlib import suppress
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from wlkit.errors import ModelError
from wlkit.graphs import Graph, Items, concat_graphs
from wlkit.graphs.ragged import offsets_to_index
from wlkit.models.under_test import ModelUnderTest, describe_graph
from wlkit.records.base import Obstacle
from wlkit.records.check import Soundness
from wlkit.runtime.kernels import Array
from wlkit.verification.numeric.noise import Embedding, embed_items
from wlkit.verification.numeric.separation import MIN_SEPARATED_RATIO
from wlkit.verification.numeric.two_sample import (
    FALSE_POSITIVE_RATE,
    run_two_sample_test,
    sample_outputs,
)
from wlkit.verification.numeric.weight_sampling import perturb_weights, sample_weights
from wlkit.verification.proof import NoProofError, compute_finite_field_keys, make_finite_field_mode
from wlkit.verification.properties.localization import (
    Fault,
    locate_batch_dependence,
    locate_nonfinite_output,
    locate_order_dependence,
    locate_randomness,
)
from wlkit.verification.properties.randomness import draws_random_numbers, list_extreme_draw_models
from wlkit.verification.properties.state import StateReport

# Indices into the lists that hold one result for each property.
_DETERMINISM, _PERMUTATION_INVARIANCE, _BATCH_INDEPENDENCE = range(3)

_MAX_UNBATCHED_PROBES = 4
_SEED_COUNT = 24  # on the small probes, for a model that draws random numbers
# Weight samples, each with whether most of its ReLUs are dead: sort keys are then equal.
_WEIGHT_SAMPLES = ((0, False), (1, False), (2, False), (3, True), (5, True))
_LARGE_GAIN = 20.0
_MAX_SMALL_PROBES, _MAX_SMALL_NODES = 32, 63
# A multiple of the noise floor that exceeds the effect of a GPU's non-deterministic sum order.
_MAX_ROUNDING_RATIO = 1e6


class InvarianceReport(NamedTuple):
    """The result of `check_invariance`."""

    soundness: Soundness
    obstacle: Obstacle | None  # why finite-field evaluation failed, if it did
    is_proved: bool  # finite-field evaluation showed invariance, so no threshold was used
    operation: str | None = None  # the operator that causes the fault
    error: str | None = None  # that the model raised on an unbatched probe


class _ProbeSet(NamedTuple):
    """Probe graphs, a node-permuted copy of each, and the indices of those to run unbatched."""

    probes: Items
    permuted: Items
    unbatched_indices: Array

    @property
    def small_indices(self) -> Array:
        """The smallest probes, for tests that need many passes."""
        sizes = self.probes.graphs.sizes
        order = np.argsort(sizes, kind="stable")[:_MAX_SMALL_PROBES]
        return order[sizes[order] <= max(_MAX_SMALL_NODES, np.median(sizes))]

    @property
    def small_probes(self) -> Items:
        return self.probes[self.small_indices]

    @property
    def unbatched_probes(self) -> Items:
        return self.probes[self.unbatched_indices]


def check_invariance(model: ModelUnderTest, probes: Graph, state: StateReport) -> InvarianceReport:
    """Test finiteness, determinism, permutation invariance and batch independence on `probes`.

    Equal finite-field outputs prove the last three for all weights on these graphs. Unequal ones
    prove nothing, so a fault is reported only if it also shows in floating point.
    """
    embedding = embed_items(model, Items(probes))
    is_finite = embedding.is_finite
    nonfinite_fault = (
        None if is_finite.all() else locate_nonfinite_output(model, Items(probes), embedding)
    )
    if not is_finite.any():
        return InvarianceReport(_build_soundness(state, [True] * 3, nonfinite_fault), None, False)
    probe_set = _build_probe_set(Items(probes[is_finite]), model.settings.seed)

    try:
        is_proved, obstacle = _prove_invariance(model, probe_set), None
    except NoProofError as no_proof:
        is_proved, obstacle = False, no_proof.args[0]
    # Equal finite-field outputs leave no batch dependence to find.
    batched_only = probe_set._replace(unbatched_indices=np.arange(0))
    error = None
    try:
        holds, fault = _measure_invariance(
            model, batched_only if is_proved else probe_set, is_proved
        )
    except ModelError as unbatched_error:  # a finding beside the others
        error = str(unbatched_error)
        holds, fault = _measure_invariance(model, batched_only, is_proved)
    is_proved = is_proved and all(holds)
    if model.adapter.ignores_batch:
        holds[_BATCH_INDEPENDENCE] = False
        fault = fault or _locate_ignored_batch(model, probe_set)
    soundness = _build_soundness(state, holds, nonfinite_fault, fault)
    return InvarianceReport(soundness, obstacle, is_proved, fault and fault.operation, error)


def _build_probe_set(probes: Items, seed: int) -> _ProbeSet:
    """Permute `probes`, and select some to run unbatched.

    Those span the range of sizes, and include one with an isolated node, whose attention row is
    all masked.
    """
    graphs = probes.graphs
    # A model may assume that every batch has an edge.
    with_edges = np.flatnonzero(graphs.arc_counts)
    with_edges = with_edges[np.argsort(graphs.sizes[with_edges], kind="stable")]
    small = with_edges[graphs.sizes[with_edges] <= max(_MAX_SMALL_NODES, np.median(graphs.sizes))]
    ranks = np.linspace(0, len(small) - 1, min(_MAX_UNBATCHED_PROBES, len(small))).astype(int)
    isolating = offsets_to_index(graphs.offsets)[np.diff(graphs.indptr) == 0]
    selected = np.union1d(small[ranks], with_edges[np.isin(with_edges, isolating)][:1])
    permuted = probes.permute_nodes(np.random.default_rng(seed))
    return _ProbeSet(probes, permuted, selected)


def _build_soundness(
    state: StateReport,
    holds: list[bool],
    nonfinite_fault: Fault | None,
    fault: Fault | None = None,
) -> Soundness:
    """Build the record from whether each property `holds`, and the first fault found."""
    culprit, location, evidence, graph, _ = (
        fault or nonfinite_fault or Fault(state.batch_dependence_reason, None)
    )
    deterministic, invariant, independent = holds
    independent = independent and not state.batch_dependence_reason
    return Soundness(
        deterministic,
        invariant,
        independent,
        culprit,
        evidence,
        not nonfinite_fault,
        location,
        graph,
    )


def _prove_invariance(model: ModelUnderTest, probe_set: _ProbeSet) -> bool:
    """Return whether permuted and unbatched probes have the batch's finite-field outputs.

    All passes share one `FiniteFieldMode`, so that state kept between calls affects the result.
    """
    field_mode = make_finite_field_mode(model)
    keys = compute_finite_field_keys(model, probe_set.probes, field_mode=field_mode).keys
    permuted_keys = compute_finite_field_keys(
        model, probe_set.permuted, seed=1, shuffle=True, field_mode=field_mode
    ).keys
    if not np.array_equal(keys, permuted_keys):
        return False
    if model.runs_unbatched:
        return True
    unbatched_keys = compute_finite_field_keys(
        replace(model, runs_unbatched=True),
        probe_set.unbatched_probes,
        field_mode=field_mode,
    ).keys
    return np.array_equal(keys[probe_set.unbatched_indices], unbatched_keys)


def _measure_invariance(
    model: ModelUnderTest, probe_set: _ProbeSet, is_proved: bool
) -> tuple[list[bool], Fault | None]:
    """Return whether each property holds in floating point, and the first fault found.

    An architecture is tested under sampled weights, because a zero initial weight can hide a fault.
    One sample suffices to check a finite-field result that `is_proved`.
    """
    samples = _WEIGHT_SAMPLES[2:3] if is_proved else _WEIGHT_SAMPLES
    holds, fault = [True] * 3, None
    has_draws = draws_random_numbers(model, probe_set.probes)
    for sample_index, mostly_dead in samples if model.samples_weights else _WEIGHT_SAMPLES[:1]:
        with sample_weights(model, sample_index, probe_set.small_probes, mostly_dead):
            changes = _measure_changes(model, probe_set, has_draws and sample_index < 3)
            holds_now = [bool(change.max(initial=0) <= 1) for change in changes]
            if not (fault or all(holds_now)):
                fault = _locate_fault(model, probe_set, holds_now.index(False), changes)
        holds = [before and now for before, now in zip(holds, holds_now, strict=True)]
        if not holds[_DETERMINISM] or (fault and sample_index >= 2):
            break
    if model.samples_weights and not is_proved and all(holds):
        # Large scores show a maximum or an epsilon that the graphs of a batch share. They also
        # saturate activations until sort keys are equal by rounding, so only the batch is judged.
        with sample_weights(model, 2, gain=_LARGE_GAIN):
            changes = _measure_changes(model, probe_set, has_draws=False)
            if (changes[_BATCH_INDEPENDENCE] > 1)[changes[_PERMUTATION_INVARIANCE] <= 1].any():
                holds[_BATCH_INDEPENDENCE] = False
                fault = _locate_fault(model, probe_set, _BATCH_INDEPENDENCE, changes)
    return holds, fault


def _measure_changes(model: ModelUnderTest, probe_set: _ProbeSet, has_draws: bool) -> list[Array]:
    """Return each property's change in the outputs, [probes], scaled so that over 1 is a fault.

    A model that `has_draws` of random numbers is rerun until any branch on them has been taken.
    """
    probes, permuted, unbatched_indices = probe_set
    base = embed_items(model, probes)
    everything, small = np.arange(len(probes)), probe_set.small_indices
    unbatched = embed_items(replace(model, runs_unbatched=True), probe_set.unbatched_probes)
    trials = [
        (_DETERMINISM, everything, embed_items(model, probes, seed=1)),
        (_PERMUTATION_INVARIANCE, everything, embed_items(model, permuted, shuffle=True)),
        (_BATCH_INDEPENDENCE, unbatched_indices, unbatched),
    ]

    def compute_changes() -> Array:
        changes = np.zeros((3, len(probes)))
        for property_index, indices, embedding in trials:
            subset = Embedding(base.values[indices], base.noise[indices], base.block_widths)
            change = _compute_change(subset, embedding) if len(indices) else 0
            changes[property_index, indices] = np.maximum(changes[property_index, indices], change)
        return changes

    if has_draws and compute_changes()[_DETERMINISM].max() <= _MAX_ROUNDING_RATIO:
        for forced in list_extreme_draw_models(model):
            with suppress(ModelError):  # a sampler may reject such numbers
                trials.append((_DETERMINISM, everything, embed_items(forced, probes)))
        seeds = range(2, _SEED_COUNT)
        trials += [(_DETERMINISM, small, embed_items(model, probes[small], s)) for s in seeds]
    if compute_changes().max() <= 1:
        return list(compute_changes())
    # Estimate the noise with a fixed seed, so that a random model's variance is not taken for
    # noise. That is impossible if the model has a random generator of its own.
    if base.compute_relative_change(embed_items(model, probes)).max() <= _MAX_ROUNDING_RATIO:
        for seed in range(2):
            with perturb_weights(model, seed):
                base = base.widen_noise(embed_items(model, probes))
    changes = compute_changes()
    if changes[_DETERMINISM].max() > 1:
        return [changes[_DETERMINISM], *_measure_distribution_changes(model, probe_set)]
    return list(changes)


def _compute_change(before: Embedding, after: Embedding) -> Array:
    """Return each item's change in units of the separation threshold."""
    return before.compute_relative_change(after) / MIN_SEPARATED_RATIO


def _measure_distribution_changes(model: ModelUnderTest, probe_set: _ProbeSet) -> list[Array]:
    """Test a random model for permutation invariance and batch independence in distribution.

    Each of the two results is `FALSE_POSITIVE_RATE / p_value` for each probe, or 0 if untested.
    """
    probes, permuted, unbatched_indices = probe_set
    permuted_change, unbatched_change = np.zeros((2, len(probes)))
    indices = np.union1d(unbatched_indices[1:3], probe_set.small_indices)
    samples, noise_floor = sample_outputs(model, probes[indices], permute=False)
    other_samples = sample_outputs(model, permuted[indices], permute=False, seed=1)[0]
    p_values = run_two_sample_test(samples, other_samples, noise_floor)[0]
    permuted_change[indices] = FALSE_POSITIVE_RATE / (p_values * len(indices))  # Bonferroni

    unbatched_model, subset = replace(model, runs_unbatched=True), unbatched_indices[1:3]
    if len(positions := np.searchsorted(indices, subset)):
        other_samples = sample_outputs(unbatched_model, probes[subset], permute=False, seed=1)[0]
        p_values = run_two_sample_test(samples[positions], other_samples, noise_floor[positions])[0]
        unbatched_change[subset] = FALSE_POSITIVE_RATE / p_values
    return [permuted_change, unbatched_change]


def _locate_fault(
    model: ModelUnderTest, probe_set: _ProbeSet, property_index: int, changes: list[Array]
) -> Fault:
    """Locate the cause of a failed property, on the smallest probe that violates it."""
    graphs = probe_set.probes.graphs
    failing = np.flatnonzero(changes[property_index] > 1)
    index = failing[graphs.sizes[failing].argmin()]
    graph = graphs[index]
    chunk = next(
        item_indices
        for item_indices in model.iter_chunks(probe_set.probes)
        if index in item_indices
    )
    if property_index == _DETERMINISM:
        fault = locate_randomness(model, graphs[chunk])
    elif property_index == _PERMUTATION_INVARIANCE:
        fault = locate_order_dependence(model, graphs[chunk], probe_set.permuted.graphs[chunk])
    else:
        fault = locate_batch_dependence(model, graph, graphs[chunk])
    condition = ("run again", "permuted", "run unbatched")[property_index]
    margin = changes[property_index][index] * MIN_SEPARATED_RATIO
    return fault._replace(
        evidence=f"when {describe_graph(graph)} is {condition}, "
        f"its output changes by {margin:.0e} × noise",
        graph=graph,
    )


def _locate_ignored_batch(model: ModelUnderTest, probe_set: _ProbeSet) -> Fault:
    """Locate the operation that pools all the graphs of a batch into one row."""
    graph = probe_set.probes.graphs[probe_set.small_indices[-1]]
    fault = locate_batch_dependence(model, graph, concat_graphs([graph, graph]))
    return fault._replace(
        evidence="the model takes a batch of graphs, but returns one row for the whole batch"
    )

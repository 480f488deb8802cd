"""Properties that every built-in model's verdicts must have, tested on random graphs."""

from random import Random

import networkx as nx
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import wlkit
from tests.reference import multigraphs, permute_graph, similar_pairs
from wlkit.models.builtin.registry import REGISTRY
from wlkit.testing import assert_distinguishes, assert_invariant, assert_matches_wl, zoo_pairs
from wlkit.verification.numeric import separation, two_sample
from wlkit.verification.numeric.noise import Embedding
from wlkit.verification.pair_sets import PairSet, expand_representative_pairs

UNSOUND = {"sage-lstm": ("order-dependent",), "sage-sampled": ("random",), "fastgcn": ("random",)}
ROUNDED = ("spectral-cnn", "cheb-lmax")  # eigenvalues are rounded, so their residues can differ
SOUND = [name for name in REGISTRY if name not in UNSOUND]
BOUNDED = [name for name, architecture in REGISTRY.items() if architecture.rule]


@pytest.mark.parametrize("name", REGISTRY)
@settings(max_examples=6)
@given(st.lists(multigraphs(9), min_size=4, max_size=4), st.integers(0, 99), st.integers(1, 6))
def test_a_permuted_copy_is_never_separated(name, graphs, seed, layers):
    pairs = [side for graph in graphs for side in (graph, permute_graph(graph, Random(seed)))]
    count = wlkit.suite(pairs, name, pairs="consecutive", seed=seed, layers=layers).models[name]
    assert count.distinguished == 0
    assert count.inconclusive == 0 or name in (*UNSOUND, *ROUNDED)


@pytest.mark.parametrize("name", BOUNDED)
@settings(max_examples=6)
@given(
    st.lists(similar_pairs(4), min_size=12, max_size=12),
    st.integers(1, 3),
    st.sampled_from(["sum", "mean", "max"]),
)
def test_no_model_separates_what_its_bound_forbids(name, pairs, layers, readout):
    graphs = [graph for pair in pairs for graph in pair]
    count = wlkit.suite(graphs, name, layers=layers, readout=readout).models[name]
    assert count.undistinguished - count.causes.get("weights", 0) == count.bound
    assert count.beyond_wl == 0


@pytest.mark.parametrize(
    "name", [name for name, architecture in REGISTRY.items() if architecture.within_1wl]
)
def test_models_bounded_by_1wl_never_exceed_it(name):
    assert wlkit.suite(["cycles", "regular", "small:6"], name).models[name].beyond_wl == 0


@pytest.mark.parametrize("layers", [10, 60])
def test_depth_does_not_turn_rounding_into_a_difference(layers):
    verdicts = wlkit.compare("c4-vs-k4", models="gcn,gcn-mean,gat", layers=layers).pairs[0].models
    assert {verdict.verdict for verdict in verdicts.values()} == {"collapsed"}


def test_gin_separates_an_edge_swap_at_high_degree():
    a = nx.gnp_random_graph(300, 0.5, seed=1)
    assert_distinguishes("gin", a, nx.double_edge_swap(a.copy(), seed=1))


@zoo_pairs()
def test_gin_separates_what_1wl_does(pair):
    assert_distinguishes("gin", pair)


@pytest.mark.parametrize("name", ["gin", "mpnn", "ggnn", "nn4g", "ppgn"])
def test_sum_models_match_1wl(name):
    assert assert_matches_wl(name).beyond_1wl == (name == "ppgn")


@pytest.mark.parametrize("name", SOUND)
def test_built_in_models_are_sound(name):
    assert not assert_invariant(name).faults


@pytest.mark.parametrize("name", UNSOUND)
def test_check_reports_the_fault_of_each_unsound_built_in_model(name):
    result = wlkit.check(name)
    assert (result.method.faults, result.passed, result.matches_1wl) == (UNSOUND[name], False, None)
    assert not result.beyond_1wl


def test_clustering_agrees_with_all_pairwise_distances():
    rng = np.random.default_rng(0)
    values = rng.integers(3, size=(400, 3)) * 1e4 + rng.choice(
        [0, 1, 7, 30, 90, 150], size=(400, 3)
    )
    embedding = Embedding(values, rng.uniform(1, 2, (400, 1)).repeat(3, axis=1), (3,))
    all_pairs = np.stack(np.triu_indices(400, 1), axis=1)
    ratios = np.divide(*separation.compute_pair_distances(embedding, all_pairs))
    verdicts = np.select([ratios < 10, ratios > 100], ["collapsed", "separated"], "inconclusive")
    expected = dict(zip(map(tuple, all_pairs.tolist()), verdicts, strict=True))
    representatives, close_pairs = separation.cluster_embeddings(embedding, np.zeros(400))
    grouped, listed = (
        set(map(tuple, pairs.tolist()))
        for pairs in (
            PairSet.from_groups(representatives).to_array(),
            expand_representative_pairs(representatives, close_pairs),
        )
    )
    assert {expected[pair] for pair in grouped} == {"collapsed"}
    assert {expected[pair] for pair in expected.keys() - grouped - listed} == {"separated"}
    assert not grouped & listed


def test_the_two_sample_test_keeps_its_false_positive_rate_and_has_power():
    outputs_a, outputs_b = np.random.default_rng(0).standard_cauchy(
        (2, 4000, two_sample.OUTPUT_SAMPLE_COUNT, 5)
    )
    noise_floor = np.full((4000, 5), 1e-14)
    assert (
        two_sample.run_two_sample_test(outputs_a, outputs_b, noise_floor)[0] < 0.01
    ).mean() < 0.015
    shifted_p_values = two_sample.run_two_sample_test(
        np.tanh(outputs_a) + 1.5, np.tanh(outputs_b), noise_floor
    )[0]
    assert (shifted_p_values < two_sample.FALSE_POSITIVE_RATE).all()

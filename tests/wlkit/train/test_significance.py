"""The paired test counts each test split once, however often it is repeated."""

from types import SimpleNamespace

import networkx as nx
import numpy as np
import pytest
from scipy import stats

import wlkit
from wlkit.data.folds import make_stratified_folds
from wlkit.train.significance import compare_paired_scores


def build_model_score(accuracies):
    folds = [SimpleNamespace(test={"accuracy": value}) for value in accuracies.ravel()]
    return SimpleNamespace(model="model", folds=folds)


@pytest.mark.parametrize("repeat_count", [1, 4])
def test_repeats_of_fixed_folds_are_averaged_before_the_test(repeat_count):
    folds = make_stratified_folds(np.arange(100) % 2, 5, seed=0) * repeat_count
    first, second = np.random.default_rng(0).uniform(0.6, 0.9, (2, repeat_count, 5))
    paired = compare_paired_scores(
        build_model_score(first), build_model_score(second), "accuracy", folds
    )
    reference = stats.ttest_rel(first.mean(0), second.mean(0))
    correction = np.sqrt((1 / 5 + 20 / 80) / (1 / 5))  # Nadeau and Bengio 2003
    interval = reference.confidence_interval()
    assert paired.p_value == pytest.approx(2 * stats.t.sf(abs(reference.statistic) / correction, 4))
    assert paired.margin == pytest.approx(correction * (interval.high - interval.low) / 2)
    assert paired.wins == np.count_nonzero(first.mean(0) > second.mean(0))
    assert paired.wins + paired.losses == 5


def test_repeats_do_not_change_the_comparison_of_deterministic_kernels():
    graphs = [nx.gnm_random_graph(8, 6 + seed % 9, seed) for seed in range(90)]
    classes = np.array([int(nx.transitivity(graph) > 0.3) for graph in graphs])
    folds = [tuple(fold) for fold in make_stratified_folds(classes, 3, seed=0)]
    once, repeated = (
        wlkit.cross_validate(
            graphs, "wl-kernel,wl-oa", classes=classes, splits=folds, repeats=repeats
        ).comparisons[0]
        for repeats in (1, 3)
    )
    assert once.p_value is not None
    assert vars(repeated) == pytest.approx(vars(once))

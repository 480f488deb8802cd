"""The paired significance test between two models' scores."""

import numpy as np
from scipy.special import stdtr, stdtrit

from wlkit.data.folds import Fold
from wlkit.data.metrics import METRICS
from wlkit.records.train import ModelScore, PairedComparison

_TOLERANCE = 1e-12  # a smaller difference between scores is rounding error


def compare_paired_scores(
    a: ModelScore, b: ModelScore, metric: str, folds: list[Fold]
) -> PairedComparison | None:
    """Run a paired t-test on the test scores; return None if there are fewer than two samples.

    A sample is the mean difference over the repeats of one test split. Folds share most of their
    training graphs, so the variance is corrected as in Nadeau and Bengio 2003. If there is only one
    test split, each repeat is a sample of the seeds, and needs no correction.
    """
    test_splits = [np.sort(fold.test).tobytes() for fold in folds]
    resampled = len(set(test_splits)) > 1
    samples: dict[object, list[float]] = {}
    for index, (first, second) in enumerate(zip(a.folds, b.folds, strict=True)):
        if metric in first.test and metric in second.test:
            repeats = samples.setdefault(test_splits[index] if resampled else index, [])
            repeats.append(first.test[metric] - second.test[metric])
    differences = np.array([np.mean(repeats) for repeats in samples.values()])
    if len(differences) < 2:
        return None
    test_train_ratio = np.mean([len(f.test) / (len(f.train) + len(f.validation)) for f in folds])
    standard_error = float(
        np.sqrt(
            differences.var(ddof=1)
            * (1 / len(differences) + (test_train_ratio if resampled else 0))
        )
    )
    mean = float(differences.mean())
    margin = standard_error * float(stdtrit(len(differences) - 1, 0.975))
    p_value = (
        float(2 * stdtr(len(differences) - 1, -abs(mean) / standard_error))
        if standard_error > _TOLERANCE
        else None
    )
    improvements = METRICS[metric].sign * differences
    wins, losses = (int((sign * improvements > _TOLERANCE).sum()) for sign in (1, -1))
    return PairedComparison(a.model, b.model, mean, margin, p_value, wins, losses, resampled)

"""A two-sample test, for models whose output is random or depends on the node order."""

import numpy as np

from wlkit.graphs import Items
from wlkit.models.under_test import ModelUnderTest
from wlkit.runtime.kernels import Array
from wlkit.runtime.memory import require_memory
from wlkit.verification.numeric import weight_sampling
from wlkit.verification.numeric.noise import embed_items
from wlkit.verification.numeric.separation import MIN_SEPARATED_RATIO
from wlkit.verification.properties.localization import require_finite

OUTPUT_SAMPLE_COUNT = 64
FALSE_POSITIVE_RATE = 1e-5
_WEIGHT_SAMPLE_COUNT = 3
_MAX_PAIRS_PER_CHUNK = 256


def sample_outputs(
    model: ModelUnderTest, items: Items, permute: bool = True, seed: int = 0
) -> tuple[Array, Array]:
    """Return outputs, [items, samples, channels], and their noise floor, [items, channels]."""
    item_count = len(items)
    sizes = (items.graphs.sizes + items.graphs.arc_counts)[items.owners]
    require_memory(OUTPUT_SAMPLE_COUNT * (item_count * 2000 + 100 * int(sizes.sum())), "sampling")
    copies = items.take_disjoint(np.tile(np.arange(item_count), OUTPUT_SAMPLE_COUNT))
    if permute:
        copies = copies.permute_nodes(np.random.default_rng([model.settings.seed, seed]))
    embedding = embed_items(model, copies, seed, shuffle=permute)
    if permute and not seed:
        require_finite(model, copies, embedding)
    values, noise_floor = (
        x.reshape(OUTPUT_SAMPLE_COUNT, item_count, x.shape[1]).swapaxes(0, 1)
        for x in (embedding.values, embedding.noise)
    )
    return values, noise_floor.max(axis=1)


def run_two_sample_test(
    first: Array, second: Array, noise_floor: Array
) -> tuple[Array, Array, Array]:
    """Return the p-value, mean difference and standard error of each pair of sample sets.

    One half of the samples picks a direction, and a rank test along it uses only the other half, so
    the p-value is valid for any distribution.
    """
    from scipy.stats import mannwhitneyu  # slow to import, and few models need it

    (a, test_a), (b, test_b) = (np.split(samples, 2, axis=1) for samples in (first, second))
    mean_difference = a.mean(axis=1) - b.mean(axis=1)
    variance = a.var(axis=1) + b.var(axis=1) + noise_floor**2
    # Rounding differs from graph to graph systematically, and must not count as a difference.
    direction = np.where(
        np.abs(mean_difference) > MIN_SEPARATED_RATIO * noise_floor, mean_difference / variance, 0
    )
    direction /= np.maximum(np.abs(direction).max(axis=1, keepdims=True), 1e-300)
    x, y = (np.einsum("psc,pc->ps", samples, direction) for samples in (test_a, test_b))
    p_value = mannwhitneyu(x, y, axis=1, alternative="greater", method="asymptotic").pvalue
    standard_error = np.sqrt((x.var(axis=1) + y.var(axis=1)) / x.shape[1]) + noise_floor.max(axis=1)
    return np.nan_to_num(p_value, nan=1.0), np.abs(x.mean(axis=1) - y.mean(axis=1)), standard_error


def compare_pairs(model: ModelUnderTest, items: Items, pairs: Array) -> tuple[int, Array]:
    """Return the number of weight samples, and the results of the test, shape [3, pairs]."""
    item_indices, inverse = np.unique(pairs, return_inverse=True)
    results = []
    for index in range(_WEIGHT_SAMPLE_COUNT if model.samples_weights else 1):
        with weight_sampling.sample_weights(model, index, items[item_indices]):
            results.append(sample_outputs(model, items[item_indices], seed=index))
    samples, noise_floor = (
        np.concatenate(arrays, axis=-1) for arrays in zip(*results, strict=True)
    )
    chunks = np.split(
        inverse.reshape(-1, 2), range(_MAX_PAIRS_PER_CHUNK, len(pairs), _MAX_PAIRS_PER_CHUNK)
    )
    tests = [
        run_two_sample_test(
            samples[chunk[:, 0]], samples[chunk[:, 1]], noise_floor[chunk].max(axis=1)
        )
        for chunk in chunks
    ]
    return len(results), np.concatenate(tests, axis=1)

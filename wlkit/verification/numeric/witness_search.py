"""Search for a witness: weights under which the unchanged model separates a pair."""

from itertools import count
from typing import NamedTuple

import numpy as np

from wlkit.graphs import Items
from wlkit.models.under_test import ModelUnderTest
from wlkit.runtime.kernels import Array
from wlkit.runtime.progress import track_progress
from wlkit.verification.numeric import separation, weight_sampling
from wlkit.verification.numeric.noise import Embedding, embed_items, embed_with_noise
from wlkit.verification.pair_sets import PairSet, expand_representative_pairs
from wlkit.verification.properties.localization import require_finite

_MAX_WEIGHT_SAMPLES = 300
_MAX_STALLED_WORK = 400_000  # nodes and arcs to evaluate without progress before the search stops
_STALLED_SAMPLE_RANGE = (6, 24)  # the bounds on consecutive samples without progress


class WitnessSearchResult(NamedTuple):
    unseparated: PairSet  # the pairs that no sample separated
    borderline: Array  # [n, 2]: those of them that were well above the noise in some sample
    sample_count: int
    distance: float  # with its noise: the greatest ratio that a listed pair reached
    noise: float


def search_separating_weights(
    model: ModelUnderTest, items: Items, pairs: PairSet, max_samples: int = _MAX_WEIGHT_SAMPLES
) -> WitnessSearchResult:
    """Evaluate weight samples until all `pairs` are separated, or progress stalls.

    Each sample runs only on the items of pairs that are still unseparated. Given weights are the
    only sample.
    """
    borderline = np.empty((0, 2), np.int64)
    best = (0.0, 1e-150)
    stalled_count = sample_index = 0
    with track_progress(f"{model.name}, float64", len(pairs)) as advance:
        for sample_index in count():
            item_indices = pairs.find_item_indices()
            remaining_items = items[item_indices]
            work = remaining_items.graphs.num_nodes + len(remaining_items.graphs.sources) + 1
            is_stalled = stalled_count >= np.clip(_MAX_STALLED_WORK // work, *_STALLED_SAMPLE_RANGE)
            if (
                not len(item_indices)
                or is_stalled
                or sample_index == (max_samples if model.samples_weights else 1)
            ):
                break
            with weight_sampling.sample_weights(model, sample_index, remaining_items):
                embedding = embed_items(model, remaining_items, sample_index=sample_index)
                # The noise can only hide a difference, so without one it need not be measured.
                if sample_index and not _has_difference(embedding, pairs, item_indices):
                    stalled_count += 1
                    continue
                embedding = embed_with_noise(model, remaining_items, sample_index, embedding)
            if not sample_index:
                require_finite(model, remaining_items, embedding)

            representatives, close_pairs = separation.cluster_embeddings(
                embedding, pairs.groups[item_indices]
            )
            listed = np.concatenate(
                [
                    np.searchsorted(item_indices, pairs.listed),
                    expand_representative_pairs(representatives, close_pairs),
                ]
            )
            distance, noise = separation.compute_pair_distances(embedding, listed)
            ratios = distance / noise
            if len(ratios) and ratios.max() >= best[0] / best[1]:
                best = float(distance[ratios.argmax()]), float(noise[ratios.argmax()])
            is_unseparated = ratios <= separation.MIN_SEPARATED_RATIO
            groups = np.arange(len(items))
            groups[item_indices] = item_indices[representatives]
            previous_count, pairs = (
                len(pairs),
                PairSet(groups, item_indices[listed[is_unseparated]]),
            )
            above_noise = item_indices[
                listed[is_unseparated & (ratios >= separation.MAX_COLLAPSED_RATIO)]
            ]
            borderline = np.concatenate([borderline, above_noise])
            stalled_count = 0 if len(pairs) < previous_count else stalled_count + 1
            advance(previous_count - len(pairs))
    borderline = pairs.listed[np.isin(pairs.listed @ [len(items), 1], borderline @ [len(items), 1])]
    return WitnessSearchResult(pairs, borderline, sample_index, *best)


def _has_difference(embedding: Embedding, pairs: PairSet, item_indices: Array) -> bool:
    """Return whether any of `pairs` differs by more than the noise floor of its `item_indices`."""
    _, firsts, groups = np.unique(pairs.groups[item_indices], True, True)
    grouped = np.stack([firsts[groups], np.arange(len(groups))], axis=1)
    listed = np.concatenate([grouped, np.searchsorted(item_indices, pairs.listed)])
    distance, noise = separation.compute_pair_distances(embedding, listed)
    return bool((distance > separation.MAX_COLLAPSED_RATIO / 2 * noise).any())

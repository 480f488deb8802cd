"""Compare embeddings relative to their rounding noise."""

import numpy as np

from wlkit.runtime.kernels import Array, kernel
from wlkit.runtime.tiers import tiered
from wlkit.verification.numeric.noise import Embedding

MIN_SEPARATED_RATIO = 100
MAX_COLLAPSED_RATIO = 10
_MAX_CLUSTER_RATIO = 2  # to the representative, so that any two members are within the noise
_MAX_DRIFT_RATIO = 2.0**29  # times the noise: float32's epsilon over float64's


def has_changed(before: Embedding, after: Embedding) -> bool:
    """Return whether any item's output differs by more than `MIN_SEPARATED_RATIO` × noise."""
    return bool(before.compute_relative_change(after).max() > MIN_SEPARATED_RATIO)


def compute_pair_distances(embedding: Embedding, pairs: Array) -> tuple[Array, Array]:
    """Return the distance and noise of `pairs`, shape [n, 2], where their ratio is greatest."""
    out = np.empty((2, len(pairs)))
    _fill_pair_distances(
        embedding.values, embedding.noise, _get_drift(embedding), pairs.astype(np.int64, "C"), out
    )
    return out[0], out[1]


def cluster_embeddings(embedding: Embedding, groups: Array) -> tuple[Array, Array]:
    """Cluster equal embeddings within `groups`, without visiting all pairs.

    Returns each item's representative, shape [items], and the pairs of representatives that lie
    close, shape [n, 2]. Items with one representative are not separated. Items whose
    representatives differ and are not listed are.
    """
    values, noise, drift = embedding.values, embedding.noise, _get_drift(embedding)
    # A weighted mean of channels in units of noise: it differs no more than the worst channel.
    weights = np.random.default_rng(0).random(size=int(values.shape[1]))
    groups = np.unique(groups, return_inverse=True)[1]
    if not embedding.is_finite.all():  # a group with such an item is left as it was
        values = np.where(np.isin(groups, groups[~embedding.is_finite])[:, None], 0, values)
    order = np.argsort(groups, kind="stable")
    starts = np.flatnonzero(np.diff(groups[order], prepend=-1))
    effective_noise = np.maximum(noise, 2 * np.abs(drift)) if len(drift) else noise
    group_noise = np.maximum.reduceat(effective_noise[order], starts)[groups]
    projection = ((values - values[order[starts]][groups]) / group_noise) @ (
        weights / weights.sum()
    )
    order = np.lexsort((projection, groups))
    representatives, recent = np.empty((2, len(order)), np.int64)
    close_pairs = _sweep_projection(
        values, noise, drift, groups, projection, order, representatives, recent
    )
    return representatives, np.array(close_pairs[2:], np.int64).reshape(-1, 2)


def _get_drift(embedding: Embedding) -> Array:
    """Return `embedding.drift`, or an array with no rows if there is none."""
    return embedding.values[:0].astype(complex) if embedding.drift is None else embedding.drift


@kernel
def _compute_pair_noise(a: int, b: int, channel: int, noise: Array, drift: Array) -> float:
    """Return the noise of the difference between items `a` and `b` in `channel`."""
    base_noise = max(noise[a, channel], noise[b, channel])
    if not len(drift):
        return base_noise
    # A constant that is compared with the data can move an output further than any rounding.
    return max(
        base_noise, min(abs(drift[a, channel] - drift[b, channel]), base_noise * _MAX_DRIFT_RATIO)
    )


@tiered(lambda values, noise, drift, pairs, out: len(pairs) * values.shape[1])
def _fill_pair_distances(
    values: Array, noise: Array, drift: Array, pairs: Array, out: Array
) -> None:
    for row in range(len(pairs)):
        a, b = pairs[row, 0], pairs[row, 1]
        max_ratio = -1.0
        out[0, row], out[1, row] = 0, np.inf
        for channel in range(values.shape[1]):
            distance = abs(values[a, channel] - values[b, channel])
            pair_noise = _compute_pair_noise(a, b, channel, noise, drift)
            if distance > max_ratio * pair_noise:
                max_ratio, out[0, row], out[1, row] = distance / pair_noise, distance, pair_noise


@tiered(lambda values, *_: len(values) * values.size)
def _sweep_projection(
    values: Array,
    noise: Array,
    drift: Array,
    groups: Array,
    projection: Array,
    order: Array,
    representatives: Array,
    recent: Array,
) -> list[int]:
    """Fill in `representatives` by a sweep along `projection`, and list the close pairs flat."""
    window = 2.0 * MIN_SEPARATED_RATIO
    close_pairs = [0, 0]  # gives the list its type
    count = 0
    for item in order:
        representatives[item], listed_count = item, len(close_pairs)
        for position in range(count - 1, -1, -1):
            representative = recent[position]
            if (
                groups[item] != groups[representative]
                or projection[item] - projection[representative] > window
            ):
                break
            lower_ratio = upper_ratio = 0.0
            for channel in range(values.shape[1]):
                distance = abs(values[item, channel] - values[representative, channel])
                lower_ratio = max(
                    lower_ratio,
                    distance / _compute_pair_noise(item, representative, channel, noise, drift),
                )
                upper_ratio = max(
                    upper_ratio,
                    distance / min(noise[item, channel], noise[representative, channel]),
                )
                if lower_ratio > window:
                    break
            if upper_ratio < _MAX_CLUSTER_RATIO:
                representatives[item] = representative
                while len(close_pairs) > listed_count:
                    close_pairs.pop()
                break
            if lower_ratio <= window:
                close_pairs.append(representative)
                close_pairs.append(item)
        if representatives[item] == item:
            recent[count] = item
            count += 1
    return close_pairs

"""Sets of item pairs that can be counted without being listed."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import combinations, product

import numpy as np

from wlkit.graphs.ragged import gather_ranges, sizes_to_offsets
from wlkit.runtime.kernels import Array
from wlkit.runtime.memory import require_memory
from wlkit.wl.hashing import combine_keys

_NO_PAIRS = np.empty((0, 2), np.int64)


@dataclass(frozen=True, eq=False)
class PairSet:
    """Every pair of items with equal `groups`, plus the `listed` pairs, which lie across groups."""

    groups: Array  # [items]
    listed: Array  # [pairs, 2]
    exclusion_keys: Array | None = None  # [items]: pairs of a group that agree in this are left out

    @classmethod
    def from_groups(cls, groups: Array) -> "PairSet":
        return cls(groups, _NO_PAIRS)

    @classmethod
    def from_all_pairs(cls, item_count: int) -> "PairSet":
        return cls.from_groups(np.zeros(item_count, np.int64))

    @classmethod
    def from_pairs(cls, item_count: int, listed: Array) -> "PairSet":
        return cls(np.arange(item_count), listed)

    def __len__(self) -> int:
        count = _count_equal_pairs(self.groups) + len(self.listed)
        return (
            count
            if self.exclusion_keys is None
            else count - _count_equal_pairs(combine_keys(self.groups, self.exclusion_keys))
        )

    def select_equal(self, keys: Array) -> "PairSet":
        """Return the pairs whose two items have equal `keys`, shape [items]."""
        return PairSet(
            combine_keys(self.groups, keys),
            self.listed[_have_equal_keys(keys, self.listed)],
            self.exclusion_keys,
        )

    def select_unequal(self, keys: Array) -> "PairSet":
        """Return the pairs whose two items have different `keys`, shape [items]."""
        assert self.exclusion_keys is None
        return PairSet(self.groups, self.listed[~_have_equal_keys(keys, self.listed)], keys)

    def exclude_pairs(self, pairs: Array) -> "PairSet":
        """Return this set without the listed `pairs`, shape [n, 2]."""
        strides = [len(self.groups), 1]
        return replace(self, listed=self.listed[~np.isin(self.listed @ strides, pairs @ strides)])

    def find_item_indices(self) -> Array:
        """Return the sorted indices of the items that occur in any pair."""
        partner_counts = _compute_class_sizes(self.groups)
        partner_counts -= (
            1
            if self.exclusion_keys is None
            else _compute_class_sizes(combine_keys(self.groups, self.exclusion_keys))
        )
        return np.union1d(np.flatnonzero(partner_counts), self.listed)

    def iter_unequal(self, keys: Array) -> Iterator[tuple[int, int]]:
        """Yield each pair whose two items have different `keys`."""
        yield from ((a, b) for a, b in self.listed[~_have_equal_keys(keys, self.listed)].tolist())
        item_indices = replace(self, listed=_NO_PAIRS).find_item_indices()
        for group in group_indices_by_key(self.groups[item_indices]):
            classes = [
                item_indices[group[indices]].tolist()
                for indices in group_indices_by_key(keys[item_indices[group]])
            ]
            for first, second in combinations(classes, 2):
                for a, b in product(first, second):
                    if (
                        self.exclusion_keys is None
                        or self.exclusion_keys[a] != self.exclusion_keys[b]
                    ):
                        yield min(a, b), max(a, b)

    def to_array(self) -> Array:
        """List every pair, sorted, as an array of shape [n, 2]."""
        pairs = sorted(self.iter_unequal(np.arange(len(self.groups))))
        return np.array(pairs, np.int64).reshape(-1, 2)


def group_indices_by_key(keys: Array) -> list[Array]:
    """Return the indices that share each key, ordered by the first index of each group."""
    order = np.argsort(keys, kind="stable")
    boundaries = np.flatnonzero(keys[order][1:] != keys[order][:-1]) + 1
    return sorted(np.split(order, boundaries), key=lambda indices: indices[0]) if len(keys) else []


def expand_representative_pairs(representatives: Array, pairs: Array) -> Array:
    """List every pair of items whose `representatives` form a row of `pairs`, shape [n, 2]."""
    sizes = np.bincount(representatives, minlength=len(representatives))
    pair_count = int(sizes[pairs].prod(axis=1).sum())
    require_memory(150 * pair_count, f"judging {pair_count:,} pairs near the noise")
    item_indices, offsets = np.argsort(representatives, kind="stable"), sizes_to_offsets(sizes)
    for _ in range(2):
        expanded = item_indices[gather_ranges(offsets, pairs[:, 0])[0]]
        pairs = np.stack([np.repeat(pairs[:, 1], sizes[pairs[:, 0]]), expanded], axis=1)
    return np.sort(pairs, axis=1)


def _compute_class_sizes(keys: Array) -> Array:
    _, classes, sizes = np.unique(keys, return_inverse=True, return_counts=True)
    return np.asarray(sizes[classes])


def _count_equal_pairs(keys: Array) -> int:
    sizes = np.unique(keys, return_counts=True)[1]
    return int((sizes * (sizes - 1) // 2).sum())


def _have_equal_keys(keys: Array, pairs: Array) -> Array:
    return np.asarray(keys[pairs[:, 0]] == keys[pairs[:, 1]])


def contains_pairs(pairs: PairSet, query_pairs: Array) -> Array:
    """Return whether each row of `query_pairs`, shape [n, 2], is in `pairs`."""
    first, second = query_pairs.T
    in_same_group = pairs.groups[first] == pairs.groups[second]
    if pairs.exclusion_keys is not None:
        in_same_group &= pairs.exclusion_keys[first] != pairs.exclusion_keys[second]
    listed_codes, query_codes = (
        np.sort(array, axis=1) @ [len(pairs.groups), 1] for array in (pairs.listed, query_pairs)
    )
    return np.asarray(in_same_group | np.isin(query_codes, listed_codes))


def count_common_pairs(first: PairSet, second: PairSet) -> int:
    """Count the pairs that are in both sets."""
    grouped = first.select_equal(second.groups)
    excluded_count = (
        0 if second.exclusion_keys is None else len(grouped.select_equal(second.exclusion_keys))
    )
    return len(grouped) - excluded_count + int(contains_pairs(first, second.listed).sum())

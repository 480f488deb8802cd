"""Hash colours and multisets of colours to 64 bits.

A multiset is hashed as the sum of its elements, so no sorting or shared colour table is needed. The
constants and formulas here define the stored fingerprints, which a test pins.
"""

from typing import Any

import numpy as np

from wlkit.runtime.kernels import Array, kernel, run_in_chunks
from wlkit.runtime.tiers import tiered

# Multiplies a node's current colour, to distinguish it from the sum over its neighbours.
SELF_WEIGHT = np.uint64(0xD1342543DE82EF95)


@tiered()
def mix64(value: Any) -> Any:
    """Apply SplitMix64's output function, a bijection, to a uint64 scalar or array."""
    value = value + np.uint64(0x9E3779B97F4A7C15)
    value = (value ^ (value >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    value = (value ^ (value >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return value ^ (value >> np.uint64(31))


@tiered()
def compute_table_size(item_count: int) -> int:
    """Return a power-of-two hash table size with at least two slots per item."""
    size = 4
    while size < 2 * item_count:
        size *= 2
    return size


@kernel
def find_slot(table: Array, mask: int, keys: Array, key: np.uint64) -> np.uint64:
    """Return the slot that holds `key`, or the empty slot for it, by linear probing.

    An entry of `table` is 1 + an index into `keys`, or 0 if empty. `mask` is the table size - 1.
    """
    slot = key & np.uint64(mask)
    while table[slot] and keys[table[slot] - np.uint32(1)] != key:
        slot = (slot + np.uint64(1)) & np.uint64(mask)
    return slot


@kernel
def has_split(colors: Array, sums: Array, table: Array) -> bool:
    """Return whether two items of equal colour have different sums. Overwrites `table`."""
    size = compute_table_size(len(colors))
    for i in range(size):
        table[i] = 0
    for i in range(len(colors)):
        slot = find_slot(table, size - 1, colors, colors[i])
        if not table[slot]:
            table[slot] = i + 1
        elif sums[table[slot] - 1] != sums[i]:
            return True
    return False


@kernel
def update_colors(colors: Array, sums: Array, table: Array) -> bool:
    """Hash each item's sum into its colour, in place; return whether a colour class split."""
    split = has_split(colors, sums, table)
    for i in range(len(colors)):
        colors[i] = mix64(colors[i] * SELF_WEIGHT + sums[i])
    return split


@tiered()
def find_representatives(colors: Array) -> Array:
    """Return, for each item, the index of the first item of the same colour.

    Two colourings define the same partition exactly when their representatives are equal.
    """
    table = np.zeros(compute_table_size(len(colors)), np.uint32)
    representatives = np.empty(len(colors), np.uint32)
    for i in range(len(colors)):
        slot = find_slot(table, len(table) - 1, colors, colors[i])
        if not table[slot]:
            table[slot] = i + 1
        representatives[i] = table[slot] - 1
    return representatives


def rank_in_place(colors: Array) -> Array:
    """Overwrite each colour with its rank among the distinct colours; return an int64 view.

    Each item's index is packed into the low bits of its sort key, which is faster than an argsort.
    """
    index_mask = np.uint64(2 ** len(colors).bit_length() - 1)
    packed = colors & ~index_mask
    packed |= np.arange(len(colors), dtype=np.uint32)
    packed.sort()
    order = np.bitwise_and(packed, index_mask, out=packed)
    sorted_colors = np.empty_like(colors)
    run_in_chunks(_gather, len(order), len(order), colors, order, sorted_colors)
    if (sorted_colors[1:] < sorted_colors[:-1]).any():  # two colours differ in their low bits alone
        order = order[sorted_colors.argsort(kind="stable")]
        sorted_colors.sort(kind="stable")
    sorted_colors[1:] = sorted_colors[1:] != sorted_colors[:-1]
    sorted_colors[:1] = 0
    run_in_chunks(
        _scatter, len(order), len(order), sorted_colors.cumsum(out=sorted_colors), order, colors
    )
    return colors.view(np.int64)


@tiered()
def _gather(start: int, stop: int, values: Array, order: Array, out: Array) -> None:
    for i in range(np.uint64(start), np.uint64(stop)):
        out[i] = values[order[i]]


@tiered()
def _scatter(start: int, stop: int, values: Array, order: Array, out: Array) -> None:
    for i in range(np.uint64(start), np.uint64(stop)):
        out[order[i]] = values[i]


def combine_keys(*keys: Array) -> Array:
    """Hash arrays of shape [items] or [items, columns] into one uint64 key per item."""
    combined = np.zeros(len(keys[0]), np.uint64)
    for key in keys:
        for column in key.T if key.ndim == 2 else [key]:
            combined = mix64(combined * SELF_WEIGHT + mix64(column.astype(np.uint64)))
    return combined


def sum_ranges(values: Array, offsets: Array) -> Array:
    """Sum each `values[offsets[i] : offsets[i + 1]]` modulo 2 ** 64; an empty range gives 0."""
    totals = np.zeros((len(values) + 1, *values.shape[1:]), np.uint64)
    np.cumsum(values, axis=0, out=totals[1:])
    return np.diff(totals[offsets], axis=0)

"""Keys that prove a collapse: items with equal keys have equal outputs for all weights."""

from traceback import walk_tb
from typing import Any, NamedTuple

import numpy as np
import torch

from wlkit.errors import WLKitError
from wlkit.graphs import Items
from wlkit.graphs.ragged import sizes_to_offsets
from wlkit.models.under_test import ModelUnderTest
from wlkit.records.base import Obstacle
from wlkit.runtime.kernels import Array
from wlkit.runtime.progress import track_progress
from wlkit.runtime.user_code.errors import is_out_of_memory
from wlkit.tracing.source_locations import SourceLocator
from wlkit.verification.finite_field import FiniteFieldMode, UnsupportedOperation
from wlkit.verification.finite_field.tensor import HeldZeroError
from wlkit.wl.bounds import AggregationTest
from wlkit.wl.color.arcs import Arcs
from wlkit.wl.color.one_wl import ONE_WL
from wlkit.wl.hashing import combine_keys, mix64
from wlkit.wl.rules import READOUTS, Aggregator


class Proof(NamedTuple):
    """Keys, shape [items], that are equal for items whose outputs are equal for all weights."""

    keys: Array
    has_rounded_values: bool = False  # rounded or undefined values entered the evaluation
    dropped_epsilons: tuple[float, ...] = ()  # added numbers that were treated as 0
    obstacle: Obstacle | None = None  # why nothing is proved; all keys then differ

    @classmethod
    def from_obstacle(cls, item_count: int, obstacle: Obstacle) -> "Proof":
        return cls(np.arange(item_count, dtype=np.uint64), obstacle=obstacle)


class NoProofError(Exception):
    """Finite-field evaluation has stopped. The only argument is the `Obstacle`."""


def make_finite_field_mode(model: ModelUnderTest) -> FiniteFieldMode:
    """Restore the module's state, and assign random residues to its weights."""
    if snapshot := model.adapter.state_snapshot:
        snapshot.restore()
    return FiniteFieldMode(model.module, model.settings.seed)


def compute_bound_keys(model: ModelUnderTest, items: Items) -> Array | None:
    """Return the keys of the refinement that bounds a built-in model, or None if it has none."""
    bound, settings = model.adapter.bound, model.settings
    if bound is None:
        return None
    if bound.rule is None:
        return ONE_WL.compute_keys(items, None)
    test = AggregationTest(model.name, bound.rule, settings.readout)
    return test.compute_keys(items, settings.layers * bound.rounds_per_layer)


def compute_finite_field_keys(
    model: ModelUnderTest,
    items: Items,
    seed: int = 0,
    shuffle: bool = False,
    field_mode: FiniteFieldMode | None = None,
) -> Proof:
    """Evaluate `model` on encoded `items` in the finite field, or raise `NoProofError`.

    `seed` offsets the model's random generators, and `shuffle` reorders the edges.
    """
    field_mode = field_mode or make_finite_field_mode(model)
    order, chunks = [], []
    is_undefined = np.zeros(len(items), bool)
    with track_progress(f"{model.name}, finite field", len(items)) as advance:
        for item_indices in model.iter_chunks(items):
            try:
                outputs = model.compute_grouped_outputs(
                    items[item_indices], seed, shuffle, field_mode
                )
            except (Exception, UnsupportedOperation) as error:
                if isinstance(error, WLKitError) or is_out_of_memory(error):
                    raise
                raise NoProofError(
                    _locate_obstacle(model, field_mode.first_error or error)
                ) from error
            for rows, sizes, _ in outputs:
                is_undefined[np.repeat(item_indices, sizes)[(rows < 0).any(1).numpy()]] = True
            order.append(item_indices)
            chunks.append([(_hash_rows(rows), sizes, readout) for rows, sizes, readout in outputs])
            advance(len(item_indices))
    keys = np.zeros(len(items), np.uint64)
    if order:
        keys[np.concatenate(order)] = combine_keys(
            *map(_compute_readout_keys, zip(*chunks, strict=True))
        )
    # An undefined output gets a unique key.
    keys[is_undefined] = mix64(
        np.flatnonzero(is_undefined).astype(np.uint64) + np.uint64(seed << 32)
    )
    return Proof(
        keys,
        field_mode.has_rounded_values or bool(is_undefined.any()),
        tuple(sorted(field_mode.dropped_epsilons)),
    )


def _hash_rows(rows: torch.Tensor) -> Array:
    words = rows.contiguous().numpy().view(np.uint64)
    return mix64(words @ (mix64(np.arange(words.shape[1], dtype=np.uint64)) | 1))


def _compute_readout_keys(chunks: tuple[tuple[Array, Array, str | None], ...]) -> Array:
    """Hash the multiset, the proportions or the set of each item's rows, as its readout does."""
    hashes, sizes, readouts = zip(*chunks, strict=True)
    rows = np.concatenate(hashes)
    offsets = sizes_to_offsets(np.concatenate(sizes))
    pool = Arcs(offsets, np.arange(len(rows), dtype=np.uint32), np.ones(1, np.uint64))
    return Aggregator(READOUTS[readouts[0] or "sum"], pool)(rows)


def _locate_obstacle(model: ModelUnderTest, error: BaseException) -> Obstacle:
    frames = list(walk_tb(error.__traceback__))[::-1]
    location = SourceLocator(model.module).locate_in_frames(frames)
    first_line = str(error).partition("\n")[0][:80]
    description = (
        str(error)
        if isinstance(error, UnsupportedOperation)
        else f"{type(error).__name__}: {first_line}"
    )
    kind: Any = "held_zero" if isinstance(error, HeldZeroError) else "operation"
    return Obstacle(kind, description, location)

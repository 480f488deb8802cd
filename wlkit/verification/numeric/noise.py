"""Embeddings in float64, each with the noise that rounding alone could cause."""

from dataclasses import dataclass, replace
from functools import lru_cache

import numpy as np
import torch
from torch import Tensor
from torch_geometric.utils import scatter

from wlkit.errors import ModelError
from wlkit.graphs import Items
from wlkit.graphs.fields import Field
from wlkit.models.under_test import GroupedOutput, ModelUnderTest
from wlkit.runtime.kernels import Array
from wlkit.tracing.float64_promotion import is_float32_rounded, perturb_rounded_entries
from wlkit.verification.numeric.weight_sampling import perturb_weights

NOISE_FLOOR_EPSILONS = 50
_MAX_SMALL_BATCH_SIZE = 2**14  # nodes and arcs
_READOUT_FREQUENCIES = (2.0, 1e4, 1e8)  # a high frequency magnifies small differences
_DRIFT_PHASES = (0.0, np.pi / 2)
_MAX_TENSOR_ELEMENTS = 2**23


@dataclass(frozen=True, eq=False)
class Embedding:
    """The pooled outputs of items, with an estimate of their rounding error."""

    values: Array  # [items, channels]
    noise: Array  # [items, channels]; infinite for an item whose output was not finite
    block_widths: tuple[int, ...]  # of the blocks whose channels share their noise
    # How far each value moves with the rounding of inputs and constants: two samples, as the parts
    # of a complex number. It counts as noise only where it differs between two items, so it does
    # not hide a small difference.
    drift: Array | None = None

    @property
    def is_finite(self) -> Array:
        return np.asarray(np.isfinite(self.noise).all(1))

    def widen_noise(self, other: "Embedding") -> "Embedding":
        """Return a copy whose noise is at least each item's distance from itself in `other`."""
        deviation = np.where(other.is_finite[:, None], np.abs(other.values - self.values), np.inf)
        block_deviation = np.maximum.reduceat(
            deviation, np.cumsum([0, *self.block_widths[:-1]]), axis=1
        )
        # In a narrow block, an item's own spread can be next to nothing by chance.
        median_deviation = np.median(
            np.where(np.isfinite(block_deviation), block_deviation, 0), axis=0
        )
        block_deviation = np.maximum(
            block_deviation, np.where(np.less(self.block_widths, 4), median_deviation, 0)
        )
        noise = np.maximum(self.noise, np.repeat(block_deviation, self.block_widths, axis=1))
        return Embedding(self.values, noise, self.block_widths)

    def compute_relative_change(self, other: "Embedding") -> Array:
        """Return each item's greatest change in `other`, in units of its noise; shape [items]."""
        change = (np.abs(other.values - self.values) / self.noise).max(axis=1)
        return np.where(other.is_finite, change, 0)


def embed_with_noise(
    model: ModelUnderTest, items: Items, sample_index: int = 0, embedding: Embedding | None = None
) -> Embedding:
    """Embed `items`, and estimate the noise from permuted copies under perturbed weights.

    A symmetric graph is the same in every node order, so permutation alone would not show how much
    a deep model amplifies rounding. `embedding` is the first pass, if that has been run.
    """
    rng = np.random.default_rng([model.settings.seed, sample_index])
    embedding = embedding or embed_items(model, items, sample_index=sample_index)
    is_small = items.graphs.num_nodes + len(items.graphs.sources) < _MAX_SMALL_BATCH_SIZE
    for seed in range(3 if is_small else 1):
        with perturb_weights(model, 4 * sample_index + seed):
            permuted = embed_items(
                model, items.permute_nodes(rng), shuffle=True, sample_index=sample_index
            )
        embedding = embedding.widen_noise(permuted)
    graphs = items.graphs
    for _ in range(2 if graphs.position_resolution and "pos" in graphs.fields else 0):
        # The file rounded these coordinates. A difference must exceed that error 10 times.
        per, positions = graphs.fields["pos"]
        jitter = rng.normal(0, graphs.position_resolution / 10, positions.shape)
        moved = replace(graphs, fields={**graphs.fields, "pos": Field(per, positions + jitter)})
        embedding = embedding.widen_noise(
            embed_items(model, Items(moved, items.nodes), sample_index=sample_index)
        )
    return replace(embedding, drift=_measure_drift(model, items, embedding, sample_index))


def _measure_drift(
    model: ModelUnderTest, items: Items, embedding: Embedding, sample_index: int
) -> Array | None:
    """Return how the outputs move with the float32 rounding of inputs and constants, if any."""
    mode, fields = model.adapter.promotion_mode, items.graphs.fields
    inputs = {
        n: torch.tensor(f.values).double() for n, f in fields.items() if f.values.dtype.kind == "f"
    }
    inputs = {name: values for name, values in inputs.items() if is_float32_rounded(values).any()}
    if not (inputs or (mode and mode.has_rounded_constants)):
        return None
    drifts = []
    for phase in _DRIFT_PHASES:
        perturbed = {
            name: fields[name]._replace(values=perturb_rounded_entries(values, phase).numpy())
            for name, values in inputs.items()
        }
        graphs = replace(items.graphs, fields={**fields, **perturbed})
        with perturb_weights(model, 0, constant_phase=phase):
            moved = embed_items(model, Items(graphs, items.nodes), sample_index=sample_index)
        drifts.append(moved.values - embedding.values)
    return drifts[0] + 1j * drifts[1]


def embed_items(
    model: ModelUnderTest, items: Items, seed: int = 0, shuffle: bool = False, sample_index: int = 0
) -> Embedding:
    """Embed `items` in one pass, with only the noise floor. An empty graph embeds as 0."""
    graphs = items.graphs
    # A max keeps a state only where it is the largest, so it needs about one channel for each.
    max_readout_width = min(
        int(graphs.sizes.max(initial=0)),
        _MAX_TENSOR_ELEMENTS // (8 * min(graphs.num_nodes, _MAX_SMALL_BATCH_SIZE) + 1),
    )
    width = max(32, max_readout_width) if model.settings.readout == "max" else 4
    order, values, magnitudes = [], [], []
    widths: tuple[int, ...] = (1,)
    for index, item_indices in enumerate(model.iter_chunks(items)):
        outputs = model.compute_grouped_outputs(items[item_indices], seed + 100 * index, shuffle)
        blocks = [
            block for output in outputs for block in _apply_readout(output, width, sample_index)
        ]
        widths = tuple(block.shape[1] for block, _ in blocks)
        order.append(item_indices)
        values.append(torch.cat([block for block, _ in blocks], 1).numpy())
        magnitudes.append(torch.cat([magnitude for _, magnitude in blocks], 1).numpy())
    if len({chunk.shape[1] for chunk in values}) > 1:
        raise ModelError(f"the width of {model.name}'s output changes from graph to graph")
    out = np.zeros((len(items), sum(widths)))
    noise_floor = np.zeros((len(items), len(widths)))
    for item_indices, chunk, magnitude in zip(order, values, magnitudes, strict=True):
        out[item_indices] = chunk
        noise_floor[item_indices] = magnitude
    noise_floor = np.maximum(
        noise_floor * NOISE_FLOOR_EPSILONS * torch.finfo(model.precision).eps, 1e-150
    )
    is_nonfinite = ~(np.isfinite(out).all(1) & np.isfinite(noise_floor).all(1))
    out[is_nonfinite] = 0
    noise_floor[is_nonfinite] = np.inf
    return Embedding(out, np.repeat(noise_floor, widths, axis=1), widths)


def _apply_readout(
    output: GroupedOutput, width: int, sample_index: int
) -> list[tuple[Tensor, Tensor]]:
    """Pool `output` into blocks of [items, channels], each with the magnitude of its terms.

    Unpooled states first pass through a random sine map, so that a sum keeps their multiset, a mean
    their proportions and a max their set.
    """
    magnitude = output.rows.abs().amax(1, keepdim=True)
    if output.readout is None:
        return [(output.rows, magnitude)]
    weight, phase = _sample_sine_map(output.rows.shape[1], width, sample_index)
    item_index = torch.repeat_interleave(torch.tensor(output.sizes))
    angles = output.rows @ weight
    blocks = []
    for frequency in _READOUT_FREQUENCIES:
        mapped = torch.cat(
            [(angles * frequency + phase).sin(), (magnitude * frequency).clamp(min=1)], 1
        )
        pooled = scatter(mapped, item_index, 0, len(output.sizes), output.readout)
        blocks.append((pooled[:, :-1], pooled[:, -1:]))
    return blocks


@lru_cache(maxsize=16)
def _sample_sine_map(channels: int, width: int, sample_index: int) -> tuple[Tensor, Tensor]:
    rng = np.random.default_rng(sample_index)
    weight = rng.standard_normal((channels, width)) / channels**0.5
    return torch.from_numpy(weight), torch.from_numpy(rng.uniform(0, 2 * np.pi, width))

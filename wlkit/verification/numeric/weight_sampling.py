"""Sample a model's weights, in the search for some that separate two items."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import replace
from typing import Any

import torch
from torch import Tensor, nn

from wlkit.errors import WLKitError
from wlkit.graphs import Graph, Items
from wlkit.models.under_test import ModelUnderTest
from wlkit.models.user.module_state import iter_weights
from wlkit.runtime.compat.torch_internals import get_view_base
from wlkit.tracing.float64_promotion import Float64PromotionMode
from wlkit.tracing.interception import CallbackInterceptor, Operation

# Small weights keep a deep model precise; large ones carry a difference far.
_GAINS = (1.0, 2.0, 1.5, 3.0, 0.7, 0.1)
_SATURATING_BIASES = (200.0, 12.0, 50.0)
_DEAD_FRACTION = 0.7
_CONVOLUTIONS = (nn.Conv1d, nn.Conv2d)
_CHANNELS_FIRST = (*_CONVOLUTIONS, nn.BatchNorm1d, nn.BatchNorm2d, nn.GroupNorm)
_MAX_BREAKPOINT_ROWS = 256
_PERTURBATION_EPSILONS = 32
_SUM_PERTURBATION = 2.0**-49  # 8 machine epsilons


def get_trainable_weights(model: ModelUnderTest) -> dict[str, Tensor]:
    """Return the weights that training can change. If all parameters are frozen, that is all."""
    has_trainable = any(parameter.requires_grad for parameter in model.module.parameters())
    return {
        name: weight
        for name, weight in iter_weights(model.module)
        if weight.requires_grad or not (has_trainable and isinstance(weight, nn.Parameter))
    }


@contextmanager
def restore_on_exit(weights: Iterable[Tensor]) -> Iterator[None]:
    """Let the block change `weights` in place, and restore their values afterwards."""
    originals = [(weight.detach(), weight.detach().clone()) for weight in weights]
    try:
        yield
    finally:
        for weight, value in originals:
            weight.copy_(value)


@contextmanager
def sample_weights(
    model: ModelUnderTest,
    sample_index: int,
    items: Items | None = None,
    mostly_dead: bool = False,
    gain: float | None = None,
) -> Iterator[None]:
    """Give the model random weights within the block. Sample 0 is the model as it was built.

    Odd samples also have their biases centred on `items`, or, with `mostly_dead`, lowered until
    a ReLU would be 0 on most of them. One sample in four saturates some gates instead.
    `gain` scales the weight matrices.
    """
    generator = torch.Generator().manual_seed((model.settings.seed * 1009 + sample_index) % 2**63)
    gain = gain or _GAINS[sample_index // 2 % len(_GAINS)]
    saturating_bias = _SATURATING_BIASES[sample_index // 4 % len(_SATURATING_BIASES)]
    weights = {n: w.detach() for n, w in get_trainable_weights(model).items() if sample_index}
    padding_rows = [
        submodule.weight.detach()[submodule.padding_idx]
        for submodule in model.module.modules()
        if isinstance(submodule, nn.Embedding | nn.EmbeddingBag)
        if submodule.padding_idx is not None
    ]
    with restore_on_exit(weights.values()):
        with restore_on_exit(padding_rows):  # training never changes these
            for name, weight in weights.items():
                noise = torch.randn(weight.shape, generator=generator, dtype=torch.float64)
                noise = noise.to(weight)
                if weight.ndim > 1 and weight.numel():
                    scale = weight.square().mean().sqrt().clamp(min=0.3 / weight[0].numel() ** 0.5)
                    weight.copy_(gain * scale * noise)
                elif "var" in name.rpartition(".")[2]:  # a variance stays positive
                    weight.mul_((0.3 * noise).exp())
                elif sample_index % 4 == 0 and "bias" in name:
                    weight.add_(torch.where(noise.abs() > 1, saturating_bias, 0.3) * noise)
                else:  # move off special values, such as a zero bias or epsilon
                    weight.add_(0.3 * noise)
        if sample_index % 2 and items is not None:
            _center_biases(model, items, generator, sample_index % 4 == 1, mostly_dead)
        yield


def _center_biases(
    model: ModelUnderTest, items: Items, generator: torch.Generator, once: bool, mostly_dead: bool
) -> None:
    """Shift each bias so that the breakpoint of the activation after it falls among the data.

    A ReLU that is linear or dead on all the data loses what a sum needs to separate states.
    Shifting a shared layer's bias again undoes what was fitted since, so some samples shift it only
    `once`.
    """
    centered: set[nn.Module] = set()

    def center_layer(submodule: nn.Module, _: Any, out: Any) -> Tensor | None:
        if not (
            isinstance(out, Tensor) and out.ndim > 1 and out.numel() and out.is_floating_point()
        ):
            return None
        if once and submodule in centered:
            return None
        centered.add(submodule)
        axis = 1 if isinstance(submodule, _CHANNELS_FIRST) else -1
        out = out.movedim(axis, -1)
        rows = out.reshape(-1, out.shape[-1])
        biases = [p for p in biases_by_module[submodule] if p.shape == rows.shape[1:]]
        if not biases or rows.min() >= 0 or not rows.isfinite().all():  # as after a ReLU
            return None
        threshold = _sample_thresholds(rows, generator, mostly_dead)
        std = rows.std(0, correction=0)
        varies = std > 1e-9 * rows.abs().max()
        threshold = torch.where(varies, threshold, 0)
        biases[-1].sub_(threshold)
        scale = torch.ones_like(threshold)
        if (
            isinstance(submodule, (nn.Linear, *_CONVOLUTIONS))
            and id(submodule.weight) in weight_ids
        ):
            scale = torch.where(varies, 1 / std, 1).clamp(max=10)
            submodule.weight.movedim(0, -1).mul_(scale)
            biases[-1].mul_(scale)
        return ((out - threshold) * scale).movedim(-1, axis).contiguous()

    def center_standalone_bias(operation: Operation) -> Any:
        """Centre a bias that belongs to no submodule, where it is added."""
        out = operation.run()
        for bias in operation.tensors if operation.name in ("add", "addmm") else ():
            has_bias_shape = (
                bias.layout == torch.strided and out.ndim > 1 and bias.shape == out.shape[-1:]
            )
            if has_bias_shape and out.numel() and id(get_view_base(bias)) in standalone_ids:
                threshold = _sample_thresholds(
                    out.flatten(0, -2), generator, mostly_dead
                ).nan_to_num(0, 0, 0)
                bias.sub_(threshold)
                return out.sub_(threshold)
        return out

    weight_ids = {id(weight) for weight in get_trainable_weights(model).values()}
    biases_by_module = {
        submodule: [
            p for n, p in submodule.named_parameters() if "bias" in n and id(p) in weight_ids
        ]
        for submodule in model.module.modules()
    }
    standalone_ids = weight_ids - {
        id(bias) for biases in list(biases_by_module.values())[1:] for bias in biases
    }
    with ExitStack() as hooks, suppress(WLKitError):  # the pass that follows reports any error
        for submodule in list(biases_by_module)[1:]:
            if biases_by_module[submodule] and not isinstance(submodule, torch.jit.ScriptModule):
                hooks.enter_context(submodule.register_forward_hook(center_layer))
        for item_indices in list(model.iter_chunks(items))[-1:]:
            replace(
                model,
                make_interceptor=lambda graphs: _nest_interceptors(
                    model, graphs, center_standalone_bias
                ),
            ).compute_grouped_outputs(items[item_indices])


@contextmanager
def _nest_interceptors(
    model: ModelUnderTest, graphs: Graph, callback: Callable[[Operation], Any]
) -> Iterator[None]:
    with model.make_interceptor(graphs), CallbackInterceptor(callback):
        yield


def _sample_thresholds(rows: Tensor, generator: torch.Generator, is_high: bool) -> Tensor:
    """Pick a point in one gap between the values of each column; all gaps are equally likely.

    With `is_high`, only the gaps between the greatest values are eligible.
    """
    sorted_rows = (
        rows[torch.randperm(len(rows), generator=generator)[:_MAX_BREAKPOINT_ROWS]].sort(0).values
    )
    if is_high:
        sorted_rows = sorted_rows[int(_DEAD_FRACTION * len(sorted_rows)) :]
    gaps = sorted_rows.diff(dim=0, append=sorted_rows[-1:])
    priorities = torch.rand(gaps.shape, generator=generator).to(rows) * (
        gaps > 1e-11 * sorted_rows.abs().max()
    )
    return (sorted_rows + 0.4 * gaps).gather(0, priorities.argmax(0, keepdim=True))[0]


@contextmanager
def perturb_weights(
    model: ModelUnderTest, seed: int, constant_phase: float | None = None
) -> Iterator[None]:
    """Change the last bits of the weights within the block, to show how rounding is amplified.

    Inexact sums are changed too, upwards for an even `seed` and downwards for an odd one. With a
    `constant_phase`, so are the constants that were rounded to float32.
    """
    generator = torch.Generator().manual_seed(seed)
    weights = [weight for weight in model.module.parameters() if weight.is_floating_point()]
    scale = _PERTURBATION_EPSILONS * torch.finfo(model.precision).eps
    promotion_mode = model.adapter.promotion_mode or Float64PromotionMode()
    with restore_on_exit(weights):
        for weight in weights:
            noise = torch.randn(weight.shape, generator=generator, dtype=torch.float64).to(weight)
            weight.detach().mul_(1 + scale * noise)
        promotion_mode.perturbation_generator = generator
        promotion_mode.constant_phase = constant_phase
        promotion_mode.sum_perturbation = (-1) ** seed * _SUM_PERTURBATION
        try:
            yield
        finally:
            promotion_mode.perturbation_generator = None
            promotion_mode.constant_phase = None
            promotion_mode.sum_perturbation = 0.0

"""Detection of module state, other than the weights, that affects a user's model's output."""

from contextlib import suppress
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from torch import Tensor, nn

from wlkit.errors import WLKitError
from wlkit.graphs import Graph, Items
from wlkit.models.under_test import ModelUnderTest
from wlkit.models.user.attributes import (
    copy_attribute_values,
    find_changed_attributes,
    find_settable_attributes,
)
from wlkit.models.user.module_state import ModuleStateSnapshot
from wlkit.models.user.object_graph import are_tensors_equal, clone_module, is_strided_tensor
from wlkit.records.base import Obstacle
from wlkit.verification.numeric.noise import Embedding, embed_items
from wlkit.verification.numeric.separation import has_changed
from wlkit.verification.numeric.weight_sampling import get_trainable_weights, sample_weights

_MAX_PROBES = 32
_WEIGHT_SAMPLE_INDEX = 2  # not the initial weights, whose zeros can hide state


class StateReport(NamedTuple):
    """What, beside its weights and its input, a module's output depends on."""

    batch_dependence_reason: str | None = None  # a cache of earlier graphs, which wlkit clears
    obstacle: Obstacle | None = None  # a value that can change, and that no proof covers


def check_module_state(model: ModelUnderTest, probes: Graph) -> StateReport:
    """Find the values of a user's module that are no constants, and any cache of earlier calls.

    Floating-point buffers that a train-mode call updates become weights of the model, in place.
    """
    snapshot, layer = model.adapter.state_snapshot, model.adapter.cached_layer
    if snapshot is None:
        return StateReport()
    reason = layer and f"{layer} (cached=True reuses its first graph)"
    obstacles = [Obstacle("random_attribute", name) for name in model.adapter.random_attributes]
    obstacles += [Obstacle("settable_attribute", n) for n in find_settable_attributes(model.module)]
    if probes.arc_counts.any():
        with_edges = Items(probes[np.flatnonzero(probes.arc_counts)[:_MAX_PROBES]])
        items = with_edges[next(model.iter_chunks(with_edges))]
        snapshot.restore()
        training_copy = replace(
            model,
            module=clone_module(model.module).train(),
            adapter=replace(model.adapter, state_snapshot=None),
        )
        # The invariance check that follows reports any error.
        with sample_weights(model, _WEIGHT_SAMPLE_INDEX), suppress(WLKitError):
            if _depends_on_earlier_calls(model, snapshot, with_edges):
                snapshot.restores_every_call = True
                reason = "state cached from the graphs of an earlier call"
            snapshot.restore()
            if name := _find_training_state(model, training_copy, items):
                obstacles.append(Obstacle("training_state", name))
        snapshot.finish_initialization()
    return StateReport(reason, next(iter(obstacles), None))


def _depends_on_earlier_calls(
    model: ModelUnderTest, snapshot: ModuleStateSnapshot, probes: Items
) -> bool:
    """Return whether an earlier call on other graphs changes the output.

    Earlier graphs of the same sizes expose a cache, and larger ones expose a running maximum.
    """

    def embed_last(*calls: Items) -> Embedding:
        snapshot.restore()
        return [embed_items(model, call_items) for call_items in calls][-1]

    items = probes[next(model.iter_chunks(probes))]
    permuted_items = items[np.arange(len(items))[::-1]].permute_nodes(np.random.default_rng(0))
    for earlier, later in ((permuted_items, items), (probes, items[np.arange(1)])):
        expected = embed_last(later)
        if has_changed(expected, embed_last(earlier, later)) and not has_changed(
            expected, embed_last(later, later)
        ):
            return True
    return False


def _find_training_state(
    model: ModelUnderTest, training_copy: ModelUnderTest, items: Items
) -> str | None:
    """Name a value that train-mode calls change, and that is neither a weight nor a cache.

    A cache is the same after a second call, and after an eval-mode call it is as without training.
    """
    module, trained_module = model.module, training_copy.module
    tensors = _get_dense_tensors(module)
    initial = {name: tensor.clone() for name, tensor in tensors.items()}
    expected, eval_values = embed_items(model, items), copy_attribute_values(module)
    weights = get_trainable_weights(model)
    _load_tensors(trained_module, weights)
    untrained = {name: t.clone() for name, t in _get_dense_tensors(trained_module).items()}
    changed = []
    with suppress(WLKitError):  # the model may require targets in train mode
        embed_items(training_copy, items)
        after_first_call = copy_attribute_values(trained_module)
        embed_items(training_copy, items)
        changed = find_changed_attributes(after_first_call, copy_attribute_values(trained_module))
    trained = _get_dense_tensors(trained_module)
    for name, tensor in _get_dense_tensors(module).items():
        if name in weights or name not in tensors.keys() & untrained.keys() & trained.keys():
            continue
        is_cache = tensor is not tensors[name] or not are_tensors_equal(tensor, initial[name])
        if trained[name].requires_grad and isinstance(tensor, nn.Parameter):
            changed.append(name)  # train mode unfreezes it
        elif tensor.is_floating_point() and not (
            is_cache or are_tensors_equal(untrained[name], trained[name])
        ):
            tensor.data = tensor.double()
            weights[name] = tensor.requires_grad_()
    _load_tensors(trained_module, weights)
    trained_module.eval()
    has_other_output = has_changed(expected, embed_items(training_copy, items))
    values = copy_attribute_values(trained_module)
    # A tensor such as a stored loss differs too. It counts only if it changes the output.
    changed += [
        name
        for name in find_changed_attributes(eval_values, values)
        if has_other_output or not isinstance(values[name], Tensor)
    ]
    names = [n for n in changed if n not in weights and not n.endswith("num_batches_tracked")]
    return next(iter(names), type(module).__name__ if has_other_output else None)


def _get_dense_tensors(module: nn.Module) -> dict[str, Tensor]:
    """Return the initialised, strided parameters and buffers of `module` by name."""
    named_tensors = *module.named_parameters(), *module.named_buffers()
    return {name: tensor for name, tensor in named_tensors if is_strided_tensor(tensor)}


def _load_tensors(module: nn.Module, values: dict[str, Tensor]) -> None:
    """Copy `values`, with their dtypes, into the module's tensors of the same name and shape."""
    for name, tensor in _get_dense_tensors(module).items():
        if name in values and values[name].shape == tensor.shape:
            tensor.data = tensor.to(values[name].dtype)
            tensor.detach().copy_(values[name].detach())

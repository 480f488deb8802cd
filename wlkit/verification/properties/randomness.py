"""Detection of the random numbers that a model draws, from torch, NumPy or `random`."""

import random
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from traceback import walk_stack
from types import FrameType
from typing import Any

import numpy as np
import torch

from wlkit.graphs import Items
from wlkit.models.under_test import ModelUnderTest
from wlkit.models.user.object_graph import collect_reachable
from wlkit.records.base import SourceLocation
from wlkit.runtime.compat.torch_internals import overwrite_generator_words
from wlkit.runtime.user_code.errors import is_user_frame
from wlkit.tracing.source_locations import SourceLocator

# The words from which a Mersenne Twister outputs 0x20 and 0xFFFFFFF0. A uniform number is then
# within 2e-5 of 0 or 1, and never equal to either, as `rand() > 0` assumes.
_EXTREME_WORDS = (0x04089132, 0x83E9FBB0)
_EXTREME_WORD_COUNT = 312  # of 624; the rest stay random, so that rejection sampling ends
_GENERATOR_TYPES = (random.Random, np.random.RandomState, np.random.Generator, torch.Generator)


def draws_random_numbers(model: ModelUnderTest, items: Items) -> bool:
    """Return whether a call on `items` advances a global generator, or one of the module's."""
    generators, has_drawn = _list_generators(model), False

    @contextmanager
    def watch_generators(_: object) -> Iterator[None]:
        nonlocal has_drawn
        before = _read_states(generators)
        yield
        has_drawn |= _read_states(generators) != before

    watched = replace(
        model, make_interceptor=watch_generators, make_transform_interceptor=watch_generators
    )
    for item_indices in model.iter_chunks(items):
        watched.compute_grouped_outputs(items[item_indices])
    return has_drawn


def list_extreme_draw_models(model: ModelUnderTest) -> list[ModelUnderTest]:
    """Return two views of `model`, whose first random numbers are the least and the greatest.

    A branch on a random number, however rare, is taken in one of them.
    """

    def force_draws(word: int) -> ModelUnderTest:
        @contextmanager
        def set_generators(_: object) -> Iterator[None]:
            version, state, _gaussian = random.getstate()
            words = (word,) * _EXTREME_WORD_COUNT + state[_EXTREME_WORD_COUNT:-1]
            random.setstate((version, (*words, 0), None))
            np.random.set_state(("MT19937", np.array(words, np.uint32), 0, 0, 0.0))
            overwrite_generator_words(torch.default_generator, words)
            yield

        return replace(
            model, make_interceptor=set_generators, make_transform_interceptor=set_generators
        )

    return list(map(force_draws, _EXTREME_WORDS))


def locate_random_draw(model: ModelUnderTest, items: Items) -> SourceLocation | None:
    """Return the first line of the user's `forward` that advances a random generator."""
    generators, locator = _list_generators(model), SourceLocator(model.module)
    lines: list[tuple[SourceLocation, list[Any]]] = []

    def record_line(frame: FrameType, *_: object) -> Any:
        if not is_user_frame(frame):
            return None
        lines.append((locator.locate_in_frames(walk_stack(frame)), _read_states(generators)))
        return record_line if lines[-1][1] == lines[0][1] else sys.settrace(None)

    @contextmanager
    def trace_lines(_: object) -> Iterator[None]:
        previous = sys.gettrace()
        sys.settrace(record_line)
        try:
            yield
        finally:
            sys.settrace(previous)

    replace(model, make_interceptor=trace_lines).compute_grouped_outputs(items)
    return lines[-2][0] if lines and lines[-1][1] != lines[0][1] else None


def _list_generators(model: ModelUnderTest) -> list[Any]:
    held = [v for v in collect_reachable(model.module) if isinstance(v, _GENERATOR_TYPES)]
    gpus = torch.cuda.default_generators if model.device.type == "cuda" else ()
    return [random, np.random, torch.default_generator, *gpus, *held]


def _read_states(generators: list[Any]) -> list[Any]:
    """Return a comparable copy of each generator's state."""

    def read_state(generator: Any) -> Any:
        if isinstance(generator, torch.Generator):
            return generator.get_state().numpy().tobytes()
        if isinstance(generator, np.random.Generator):
            return repr(generator.bit_generator.state)
        if hasattr(generator, "getstate"):
            return generator.getstate()
        _, words, *position = generator.get_state()
        return words.tobytes(), position

    return list(map(read_state, generators))

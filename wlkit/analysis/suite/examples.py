"""Select the example pairs of a suite: one for each test, and one for each model and cause."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice, starmap

import numpy as np

from wlkit.analysis.compare.api import NamedPair, compare_pairs
from wlkit.analysis.picture.api import is_drawable
from wlkit.analysis.picture.commands import build_compare_command
from wlkit.analysis.suite.categories import CategoryInput
from wlkit.analysis.suite.pairs import locate_pairs
from wlkit.errors import WLKitError
from wlkit.graphs import ReadOptions
from wlkit.models.settings import ModelSettings
from wlkit.models.spec import ModelSpec
from wlkit.records.suite import CategoryResult, Roots, SuiteExample
from wlkit.wl.refinement import Refinement

_MAX_CANDIDATES = 50  # per category

type CategoryPair = tuple[CategoryInput, tuple[int, int], Roots]  # with its two graph indices


@dataclass(frozen=True)
class SuiteExampleFinder:
    """The state of a finished suite, from which its commands and examples are built."""

    category_inputs: Sequence[CategoryInput]
    categories: Sequence[CategoryResult]
    tests: Mapping[str, Refinement]
    specs: Sequence[ModelSpec]
    settings: ModelSettings
    read_options: ReadOptions

    def build_commands(self) -> dict[str, str]:
        """Return, for each model, the `compare` command that explains its first flagged pair."""
        commands = {}
        for spec in self.specs:
            pairs = next(iter(self._group_flagged_pairs(spec).values()), None)
            if pairs and (command := self._format_command(spec, pairs[0])):
                commands[spec.name] = command
        return commands

    def build_examples(self) -> tuple[SuiteExample, ...]:
        """Build an example for each cause of each model's flagged pairs, and for each test."""
        flagged = [
            (spec, cause, pairs)
            for spec in self.specs
            for cause, pairs in self._group_flagged_pairs(spec).items()
        ]
        missed = [(name, None, list(self._iter_missed_pairs(name))) for name in self.tests]
        return tuple(filter(None, starmap(self._build_smallest_example, [*flagged, *missed])))

    def _group_flagged_pairs(self, spec: ModelSpec) -> dict[str, list[CategoryPair]]:
        """Return a model's listed flagged pairs from all categories, by cause."""
        by_cause: dict[str, list[CategoryPair]] = {}
        for category_input, category in zip(self.category_inputs, self.categories, strict=True):
            for pair in getattr(category.models[spec.name], "flagged_pairs", ()):
                by_cause.setdefault(pair.cause, []).append(
                    (category_input, pair.graphs, pair.roots)
                )
        return by_cause

    def _iter_missed_pairs(self, test_name: str) -> Iterator[CategoryPair]:
        """Yield up to `_MAX_CANDIDATES` pairs per category that the test does not separate."""
        for category_input, category in zip(self.category_inputs, self.categories, strict=True):
            collapsed = category.classifications[test_name].collapsed.iter_unequal(
                np.arange(len(category_input.items))
            )
            for graph_indices, roots in locate_pairs(
                category_input.items, list(islice(collapsed, _MAX_CANDIDATES))
            ):
                yield category_input, graph_indices, roots

    def _format_command(
        self, distinguisher: ModelSpec | str, candidate: CategoryPair
    ) -> str | None:
        """Return the `compare` command for `candidate`, or None if none can reproduce it."""
        category_input, graph_indices, roots = candidate
        return build_compare_command(
            category_input.origin,
            graph_indices,
            roots,
            distinguisher,
            self.settings,
            self.read_options,
        )

    def _build_smallest_example(
        self, distinguisher: ModelSpec | str, cause: str | None, pairs: list[CategoryPair]
    ) -> SuiteExample | None:
        """Run `compare` on the smallest of `pairs`, and return its example if it can be drawn."""
        if not pairs:
            return None
        candidate = min(pairs, key=lambda entry: entry[0].items.graphs.sizes[list(entry[1])].max())
        category_input, graph_indices, roots = candidate
        pair = category_input.items.graphs[list(graph_indices)]
        if not is_drawable(pair):
            return None
        named_pair = NamedPair(
            "{}@{},{}".format(category_input.name, *graph_indices), pair[0], pair[1], roots=roots
        )
        name = distinguisher if isinstance(distinguisher, str) else distinguisher.name
        specs = [] if isinstance(distinguisher, str) else [distinguisher]
        test = self.tests[distinguisher] if isinstance(distinguisher, str) else "1-wl"
        with suppress(WLKitError):  # the model's file may have been deleted since the run
            (result,) = compare_pairs(
                [named_pair], specs, test, self.settings, self.read_options
            ).pairs
            return SuiteExample(name, cause, result, self._format_command(distinguisher, candidate))
        return None

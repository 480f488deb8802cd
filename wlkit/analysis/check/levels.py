"""Determine a model's position in the partial order of the WL tests."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

import numpy as np

from wlkit.analysis.check.ladder import LABEL_KINDS, LARGE_SUITES, LadderGraphs
from wlkit.analysis.suite.counts import count_misses_and_wins
from wlkit.graphs.positions import has_positions
from wlkit.records.base import AnalysisMethod
from wlkit.records.check import Counterexample, LevelCounts, LevelResult
from wlkit.runtime.kernels import Array
from wlkit.verification.classification import PairClassification
from wlkit.verification.pair_sets import PairSet
from wlkit.wl.color.one_wl import ONE_WL
from wlkit.wl.geometric.builtin import GEOMETRIC_TESTS
from wlkit.wl.hashing import combine_keys
from wlkit.wl.refinement import Refinement
from wlkit.wl.registry import TestLike, is_refinement_of, parse_test, refines_one_wl

# In topological order: each level follows all those that it refines.
LEVELS = (
    "set",
    "proportions",
    "1-wl",
    "gd-wl",
    "swl-vs",
    "swl-sv",
    "pswl-vs",
    "pswl-sv",
    "gswl",
    "sswl",
    "lfwl",
    "slfwl",
    "2-fwl",
    "3-fwl",
)
LINK_LEVELS = (*LEVELS[:-2], "1-wl+roots", "2-fwl")
GEOMETRIC_LEVELS = tuple(GEOMETRIC_TESTS)
MAX_ROUNDS = 6  # for a model of unknown depth; the ladder has pairs that need this many


class LevelFindings(NamedTuple):
    """The part of a `CheckResult` that compares the model with the tests."""

    method: AnalysisMethod
    expected: str | None
    levels: Mapping[str, LevelResult] = {}  # empty if the model is given no level
    counts: Mapping[str, dict[str, LevelCounts]] = {}
    inconclusive_count: int = 0
    open_pair: str | None = None
    counterexample: Counterexample | None = None
    beyond_1wl: bool | None = None
    builtin_names: tuple[str, ...] = ()
    rejected_count: int = 0  # graphs that the model does not accept
    has_node_labels: bool = True
    radius: float | None = None  # within which the model joins nodes, if it ignores the edges

    @property
    def matched_level(self) -> str | None:
        matches = [name for name, level in self.levels.items() if level.status == "matches"]
        return next((name for name in reversed(matches) if name in self.builtin_names), None)


def resolve_levels(
    expect: TestLike | None, names: tuple[str, ...] = LEVELS
) -> tuple[dict[str, Refinement], str | None]:
    """Return the tests by level name, and the name of the level that `expect` stands for.

    If `expect` is equivalent to none of the levels `names`, it is added as a level.
    """
    tests = {name: parse_test(name) for name in names}
    if expect is None:
        return tests, None
    test = parse_test(expect)
    for name, level in tests.items():
        if is_refinement_of(test, level) and is_refinement_of(level, test):
            return tests, name
    name = expect.strip() if isinstance(expect, str) else test.name
    return tests | {name: test}, name


@dataclass(frozen=True, eq=False)
class HierarchyComparison:
    """Compares a model's `classification` of the ladder's pairs with that of each test."""

    ladder: LadderGraphs
    tests: Mapping[str, Refinement]
    classification: PairClassification
    depth: int | None  # of the model, in rounds; None if unknown
    _key_cache: dict[tuple[str, int | None], Array] = field(default_factory=dict)

    def get_keys(self, level: str, rounds: int | None) -> Array:
        """Return the level's cached keys, shape [graph_count], after `rounds` or when stable."""
        if (level, rounds) not in self._key_cache:
            self._key_cache[level, rounds] = self._compute_keys(self.tests[level], rounds)
        return self._key_cache[level, rounds]

    def _compute_keys(self, test: Refinement, rounds: int | None) -> Array:
        items = self.ladder.items
        if rounds is not None or not refines_one_wl(test):
            return self._run_test(test, np.arange(len(items)), rounds)
        # A test that refines 1-WL has to run only on the pairs that 1-WL cannot separate.
        wl_keys = ONE_WL.compute_keys(items, None)
        item_indices = self.ladder.pairs.select_equal(wl_keys).find_item_indices()
        finer_keys = np.zeros(len(items), np.uint64)
        finer_keys[item_indices] = test.compute_keys(items[item_indices], None)
        return combine_keys(wl_keys, finer_keys)

    def _run_test(self, test: Refinement, graph_indices: Array, rounds: int | None) -> Array:
        """Return the keys of `test` for `graph_indices`, and 0 for the other graphs.

        On the large pairs, 1-WL stands in for the stronger tests, which would take long.
        """
        keys = np.zeros(len(self.ladder.graphs), np.uint64)
        is_large = np.isin(self.ladder.suite_indices[graph_indices], LARGE_SUITES)
        large_test = ONE_WL if refines_one_wl(test) else test
        for subset_test, indices in (
            (test, graph_indices[~is_large]),
            (large_test, graph_indices[is_large]),
        ):
            if len(indices):
                keys[indices] = subset_test.compute_keys(self.ladder.items[indices], rounds)
        return keys

    @cached_property
    def weaker_levels(self) -> dict[str, list[str]]:
        """For each level, the other built-in levels that it refines."""
        names: tuple[str, ...] = LEVELS if self.ladder.roots is None else LINK_LEVELS
        names = GEOMETRIC_LEVELS if has_positions(self.ladder.graphs) else names
        return {
            level: [name for name in names if name != level and is_refinement_of(test, name)]
            for level, test in self.tests.items()
        }

    def evaluate_level(self, level: str) -> LevelResult:
        """Decide whether the model matches `level`, and whether it stays within it.

        A match needs a decisive pair: one that `level` separates and no weaker level does.
        """
        collapsed, inconclusive = self.classification.collapsed, self.classification.inconclusive
        query_pairs = self.ladder.pairs
        weaker_names = self.weaker_levels[level]
        hard_pairs = query_pairs.select_equal(
            combine_keys(query_pairs.groups, *(self.get_keys(name, None) for name in weaker_names))
        )

        def count_decisive_pairs(rounds: int) -> int:
            return len(hard_pairs) - len(hard_pairs.select_equal(self.get_keys(level, rounds)))

        matched_rounds = self._count_matched_rounds(level)
        rounds = self.depth
        if rounds is None:
            # Do not guess the depth: require as many rounds as it takes to make a pair decisive.
            round_counts = range(max(matched_rounds or 0, 1), MAX_ROUNDS)
            rounds = next(filter(count_decisive_pairs, round_counts), MAX_ROUNDS)
        keys = self.get_keys(level, rounds)
        status = "matches"
        if _separates_any(keys, collapsed):
            status = "falls short"
        elif _separates_any(keys, inconclusive) or not count_decisive_pairs(rounds):
            status = "undecided"
        stable_keys = self.get_keys(level, None)
        win_count = count_misses_and_wins(stable_keys, query_pairs, collapsed, inconclusive)[1]
        predecessors = [
            name
            for name in weaker_names
            if not any(name in self.weaker_levels[other] for other in weaker_names)
        ]
        return LevelResult(
            status,
            rounds,
            matched_rounds,
            not win_count,
            count_decisive_pairs(rounds),
            tuple(predecessors),
        )

    def _count_matched_rounds(self, level: str) -> int | None:
        """Return the most rounds in which `level` separates only pairs that the model does."""
        unseparated = (self.classification.collapsed, self.classification.inconclusive)
        item_indices = np.union1d(*(pairs.find_item_indices() for pairs in unseparated))
        max_rounds = self.depth or MAX_ROUNDS
        for rounds in range(max_rounds + 1):
            keys = self._run_test(self.tests[level], item_indices, rounds)
            if any(_separates_any(keys, pairs) for pairs in unseparated):
                return rounds - 1 if rounds else None
        return max_rounds

    def count_by_label_kind(self, level: str, rounds: int) -> dict[str, LevelCounts]:
        """Count pairs, misses and wins for each of `LABEL_KINDS`.

        A pair's kind is the later of its two graphs' kinds.
        """
        keys, label_kinds = self.get_keys(level, rounds), self.ladder.label_kinds
        counts_by_kind = {}
        previous_counts = np.zeros(3, int)
        for index, kind in enumerate(LABEL_KINDS[: max(label_kinds.max(), 1) + 1]):
            scope_keys = np.where(label_kinds <= index, -1, np.arange(len(label_kinds)))
            query_pairs = self.ladder.pairs.select_equal(scope_keys)
            unseparated = (
                self.classification.collapsed.select_equal(scope_keys),
                self.classification.inconclusive.select_equal(scope_keys),
            )
            counts = np.array(
                [
                    len(query_pairs) - len(query_pairs.select_equal(keys)),
                    *count_misses_and_wins(keys, query_pairs, *unseparated),
                ]
            )
            counts_by_kind[kind] = LevelCounts(*(counts - previous_counts).tolist())
            previous_counts = counts
        return counts_by_kind


def _separates_any(keys: Array, pairs: PairSet) -> bool:
    """Return whether the two items of some pair have different `keys`."""
    return len(pairs.select_equal(keys)) < len(pairs)

"""One interface to tests and models, for `suite`, `separate` and `count`."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from wlkit.errors import InputError
from wlkit.graphs import Items
from wlkit.graphs.domain import Domain
from wlkit.models.settings import ModelSettings
from wlkit.models.spec import ModelSpec
from wlkit.verification.classification import PairClassification
from wlkit.verification.pair_sets import PairSet
from wlkit.wl.color.one_wl import ONE_WL
from wlkit.wl.refinement import Refinement
from wlkit.wl.registry import list_test_cascade, refines_one_wl

if TYPE_CHECKING:
    from wlkit.verification.analyzer import SeparationAnalyzer


@dataclass
class Distinguisher:
    """A test or a model. A model is rebuilt for each set of labels, so only once without labels."""

    name: str
    definition: Refinement | ModelSpec
    settings: ModelSettings
    _analyzer: "SeparationAnalyzer | None" = None

    @property
    def test(self) -> Refinement | None:
        return self.definition if isinstance(self.definition, Refinement) else None

    @property
    def domain(self) -> Domain:
        return self.definition.domain if isinstance(self.definition, ModelSpec) else Domain()

    def classify_pairs(self, items: Items, query_pairs: PairSet) -> PairClassification:
        if isinstance(self.definition, Refinement):
            return PairClassification.from_proved(
                find_indistinguishable_pairs(self.definition, items, query_pairs)
            )
        from wlkit.analysis.model_building import build_analyzer  # loads torch

        if self._analyzer is None or self.definition.encoding or items.graphs.node_labels:
            self._analyzer = build_analyzer(self.definition, items.graphs, self.settings)
        return self._analyzer.classify_pairs(items, query_pairs)


def find_indistinguishable_pairs(test: Refinement, items: Items, query_pairs: PairSet) -> PairSet:
    """Return the `query_pairs` that `test` does not separate.

    Cheaper, weaker tests run first, and `test` sees only the pairs that they leave.
    """
    remaining = (
        query_pairs.select_equal(ONE_WL.compute_keys(items, None))
        if refines_one_wl(test)
        else query_pairs
    )
    max_nodes = int(items.graphs.sizes[items.owners[remaining.find_item_indices()]].max(initial=0))
    for stage_test in list_test_cascade(test, max_nodes):
        if len(remaining.listed):
            is_equal = ~stage_test.separate_pairs(items[remaining.listed.ravel()])
            remaining = PairSet.from_pairs(len(items), remaining.listed[is_equal])
        elif len(remaining):
            item_indices = remaining.find_item_indices()
            keys = np.zeros(len(items), np.uint64)
            keys[item_indices] = stage_test.compute_keys(items[item_indices], None)
            remaining = remaining.select_equal(keys)
    return remaining


def validate_disjoint_names(tests: Iterable[str], models: Iterable[str]) -> None:
    if duplicates := set(tests) & set(models):
        raise InputError(f"a test and a model are both named {min(duplicates)!r}")


def build_consecutive_pairs(item_count: int) -> PairSet:
    """Build the pairs (0, 1), (2, 3) and so on."""
    return PairSet.from_pairs(item_count, np.arange(item_count).reshape(-1, 2))

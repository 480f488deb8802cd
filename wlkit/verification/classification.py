"""The verdicts of a test or a model on a set of pairs. This module does not load torch."""

from typing import NamedTuple

import numpy as np

from wlkit.records.base import AnalysisMethod
from wlkit.runtime.kernels import Array
from wlkit.verification.pair_sets import PairSet, contains_pairs


class PairClassification(NamedTuple):
    """The queried pairs that are not separated. Every other queried pair is."""

    collapsed: PairSet
    inconclusive: PairSet
    proved: PairSet  # the collapsed pairs that are equal for all weights
    keys: Array | None = None  # [items]: equal for the proved pairs
    method: AnalysisMethod | None = None  # None for a test
    # The output distance, its rounding noise and the p-value, if a single pair was listed:
    distance: float = 0.0
    noise: float = 1e-150
    p_value: float | None = None
    has_rounded_values: bool = False  # unequal `keys` may be due to rounding

    @classmethod
    def from_proved(cls, collapsed: PairSet) -> "PairClassification":
        """Build the classification of a test, which decides every pair."""
        return cls(collapsed, PairSet.from_groups(np.arange(len(collapsed.groups))), collapsed)

    def get_verdicts(self, pairs: Array) -> Array:
        """Return "collapsed", "inconclusive" or "separated" for each of `pairs`, shape [n, 2]."""
        conditions = [contains_pairs(each, pairs) for each in (self.collapsed, self.inconclusive)]
        return np.select(conditions, ["collapsed", "inconclusive"], "separated")

"""Provide expressivity regression tests. Each assertion returns its measurements."""

from wlkit.testing.assertions import (
    assert_distinguishes,
    assert_invariant,
    assert_matches_wl,
    assert_reads,
    zoo_pairs,
)
from wlkit.testing.baseline import assert_baseline
from wlkit.testing.symmetry import assert_equivariant

__all__ = [
    "assert_baseline",
    "assert_distinguishes",
    "assert_equivariant",
    "assert_invariant",
    "assert_matches_wl",
    "assert_reads",
    "zoo_pairs",
]

"""Graphs that are hard to distinguish, constructed as NetworkX graphs."""

from graph_zoo.catalogue import (
    CLASSICS,
    DATASETS,
    GEOMETRIC_PAIRS,
    GRAPHS,
    PAIRS,
    SUITES,
    Pair,
    Suite,
)

__all__ = ["CLASSICS", "DATASETS", "GEOMETRIC_PAIRS", "GRAPHS", "PAIRS", "SUITES", "Pair", "Suite"]

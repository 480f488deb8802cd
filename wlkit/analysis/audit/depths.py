"""Compute the bounds of a test or an aggregator at each depth."""

from collections.abc import Iterator
from itertools import islice
from typing import NamedTuple

import numpy as np

from wlkit.analysis.audit.objectives import AuditObjective, refine_keys_at, scores_equal
from wlkit.data.tasks import Scores
from wlkit.graphs import Graph
from wlkit.runtime.kernels import Array
from wlkit.wl.bounds import AggregationTest, compute_bound, iter_layer_keys
from wlkit.wl.refinement import Refinement, find_first_round
from wlkit.wl.rules import NO_NEIGHBORS, Rule


class DepthBounds(NamedTuple):
    """One row of the audit's table of bounds by depth."""

    by_round: list[Scores]  # from round 0
    limit: Scores  # at any depth
    depth: int | None  # the first depth at which the main metric reaches `limit`, if known


class RefinementBounds:
    """The bounds of one test. Each round runs only on the items that are still in conflict."""

    def __init__(
        self, test: Refinement, graphs: Graph, objective: AuditObjective, stable_keys: Array | None
    ) -> None:
        """Run `test` until stable. `stable_keys` are keys that its result is known to refine."""
        self.test = test
        self.graphs = graphs
        self.objective = objective
        self._constant_keys = np.zeros(len(objective.select_items(graphs)), np.uint64)
        self._keys_by_round: dict[int, Array] = {}
        self._bounds_by_round: dict[int | None, Scores] = {}
        self.final_keys = objective.refine_keys(
            self._constant_keys if stable_keys is None else stable_keys, graphs, test
        )

    def compute_bounds(self, rounds: int | None) -> Scores:
        """Return the cached bounds after `rounds` rounds, or at convergence for None."""
        if rounds not in self._bounds_by_round:
            keys = self.final_keys
            if rounds is not None:
                cached_round = max((r for r in self._keys_by_round if r < rounds), default=-1)
                keys = self._keys_by_round[rounds] = self.objective.refine_keys(
                    self._keys_by_round.get(cached_round, self._constant_keys),
                    self.graphs,
                    self.test,
                    rounds,
                )
            self._bounds_by_round[rounds] = self.objective.compute_bounds(keys)
        return self._bounds_by_round[rounds]

    def find_sufficient_depth(self) -> int:
        """Return the first round at which the main metric reaches its limit."""
        limit = self.compute_bounds(None)
        return (
            find_first_round(
                lambda rounds: _reaches_limit(self.objective, self.compute_bounds(rounds), limit)
            )
            or 0
        )

    def compute_row(self, max_depth: int) -> DepthBounds:
        """Return the bounds for rounds 0 to `max_depth`, and their limit."""
        by_round = [self.compute_bounds(0)]
        while len(by_round) <= max_depth:
            converged = by_round[-1] == self.compute_bounds(None)
            by_round.append(by_round[-1] if converged else self.compute_bounds(len(by_round)))
        return DepthBounds(by_round, self.compute_bounds(None), self.find_sufficient_depth())


class AggregatorBounds:
    """The bounds of the built-in aggregators on one choice of features. None exceeds 1-WL's."""

    def __init__(
        self, graphs: Graph, objective: AuditObjective, readout: str, stable_keys: Array
    ) -> None:
        self.graphs = graphs
        self.objective = objective
        self.readout = readout
        self.stable_keys = stable_keys
        self.one_wl_bounds = objective.compute_bounds(stable_keys)
        self.input_bounds = objective.compute_bounds(
            AggregationTest("", NO_NEIGHBORS, readout).compute_keys(
                objective.select_items(graphs), 0
            )
        )

    def compute_row(self, rule: Rule, max_depth: int) -> DepthBounds:
        """Return the bounds of `rule` for 0 to `max_depth` layers, and their limit."""
        layers = self._iter_layer_keys(rule)
        by_round = [self.input_bounds]
        while len(by_round) <= max_depth:
            if len(by_round) == 1 or by_round[-1] != self.one_wl_bounds:
                keys = next(layers)
                scores = self.objective.compute_bounds(keys)
            by_round.append(scores)
        limit, reached = (
            (self.one_wl_bounds, True)
            if scores == self.one_wl_bounds
            else self._compute_limit(rule, keys, max_depth)
        )
        while reached and not _reaches_limit(self.objective, by_round[-1], limit):
            by_round.append(self.objective.compute_bounds(next(layers)))
        depths = (
            i for i, scores in enumerate(by_round) if _reaches_limit(self.objective, scores, limit)
        )
        return DepthBounds(by_round[: max_depth + 1], limit, next(depths) if reached else None)

    def _iter_layer_keys(self, rule: Rule) -> Iterator[Array]:
        """Yield the keys after each layer of `rule`, from layer 1.

        With several graphs, later layers run only on the items that layer 1 leaves in conflict.
        """
        layers = iter_layer_keys(rule, self.objective.select_items(self.graphs), self.readout)
        first_keys = next(layers)[1]
        yield first_keys
        item_indices = np.arange(len(first_keys))
        is_batch = len(self.graphs) > 1
        if is_batch and len(conflicts := self.objective.find_conflicting_items(first_keys)):
            item_indices = conflicts
            items = self.objective.select_items(self.graphs, item_indices)
            layers = islice(iter_layer_keys(rule, items, self.readout), 1, None)
        for _, keys, _ in layers:
            yield refine_keys_at(first_keys, item_indices, keys)

    def _compute_limit(self, rule: Rule, keys: Array, max_depth: int) -> tuple[Scores, bool]:
        """Return the bound at any depth, and whether the search found a depth that reaches it."""
        item_indices = self.objective.find_conflicting_items(keys)
        rule_bound = compute_bound(
            rule, self.objective.select_items(self.graphs, item_indices), max_depth, self.readout
        )
        proved_keys = rule_bound.compute_proved_keys(
            rule_bound.readout_keys, self.stable_keys[item_indices]
        )
        limit = self.objective.compute_bounds(refine_keys_at(keys, item_indices, proved_keys))
        searched_bounds = self.objective.compute_bounds(
            refine_keys_at(keys, item_indices, rule_bound.readout_keys)
        )
        return limit, _reaches_limit(self.objective, searched_bounds, limit)


def _reaches_limit(objective: AuditObjective, scores: Scores, limit: Scores) -> bool:
    """Return whether `scores` is at least as good as `limit` on the main metric."""
    metric = next(name for name in objective.metrics if name in limit)
    is_error = metric in ("rmse", "mae")
    return (
        scores_equal(scores[metric], limit[metric]) or (scores[metric] < limit[metric]) == is_error
    )

"""Define what an audit bounds: the prediction of targets, or of edges against non-edges."""

from abc import ABC, abstractmethod
from collections.abc import Collection
from dataclasses import dataclass
from math import isclose

import numpy as np

from wlkit.analysis.audit.inputs import add_fields_to_items
from wlkit.data.links import AllNodePairs
from wlkit.data.tasks import Scores, Task
from wlkit.graphs import Graph, Items
from wlkit.runtime.kernels import Array
from wlkit.wl.hashing import combine_keys
from wlkit.wl.refinement import Refinement


class AuditObjective(ABC):
    """Maps equivalence-class keys, shape [item_count], to the best scores that they allow."""

    nodes: Array | None  # as in `Items`
    metrics: tuple[str, ...]  # the main metric first

    @abstractmethod
    def compute_bounds(self, keys: Array) -> Scores:
        """Return the best scores of any predictor that is a function of `keys`."""

    @abstractmethod
    def find_conflicting_items(self, keys: Array) -> Array:
        """Return the indices of the items for which finer keys may still improve a bound."""

    def select_items(self, graphs: Graph, item_indices: Array | None = None) -> Items:
        """Return the objective's items in `graphs`: all of them, or those at `item_indices`."""
        items = Items(graphs, self.nodes)
        if item_indices is None or len(item_indices) == len(items):
            return items
        if self.nodes is not None and len(graphs) == 1:
            return Items(graphs, self.nodes[item_indices])
        return items[item_indices]

    def refine_keys(
        self,
        keys: Array,
        graphs: Graph,
        test: Refinement,
        rounds: int | None = None,
        fields: Collection[str] = (),
    ) -> Array:
        """Refine `keys` by running `test`, which also reads `fields`, on the conflicting items.

        No other item can change a bound, and few items remain in conflict after a few rounds.
        """
        if not len(item_indices := self.find_conflicting_items(keys)):
            return keys
        items = add_fields_to_items(self.select_items(graphs, item_indices), fields)
        return refine_keys_at(keys, item_indices, test.compute_keys(items, rounds))


@dataclass(frozen=True, eq=False)
class TargetObjective(AuditObjective):
    """The prediction of a task's targets for graphs, nodes or candidate links."""

    task: Task
    nodes: Array | None

    @property
    def metrics(self) -> tuple[str, ...]:  # type: ignore[override]
        return tuple(metric.name for metric in self.task.metrics)

    def compute_bounds(self, keys: Array) -> Scores:
        return self.task.compute_bounds(keys)

    def find_conflicting_items(self, keys: Array) -> Array:
        return np.flatnonzero(self.task.mask_conflicts(keys) & self.task.has_target)


class AllPairsObjective(AuditObjective):
    """The ranking of all edges above all non-edges.

    Its items are the nodes, because a link's key derives from the keys of its two endpoints.
    """

    metrics = ("auc",)

    def __init__(self, graphs: Graph) -> None:
        self.pairs = AllNodePairs(graphs)
        self.nodes = np.arange(graphs.num_nodes)[:, None]

    def compute_bounds(self, keys: Array) -> Scores:
        pair_groups = self.pairs.group_by_keys(keys)
        return {
            "auc": self.pairs.compute_max_auc(pair_groups) or 0.0,
            "confused": int(pair_groups.conflict_mask.sum()),
        }

    def find_conflicting_items(self, keys: Array) -> Array:
        return np.arange(len(keys))


def refine_keys_at(keys: Array, item_indices: Array, finer_keys: Array) -> Array:
    """Return a copy of `keys` whose entries at `item_indices` are combined with `finer_keys`."""
    keys = keys.copy()
    keys[item_indices] = combine_keys(keys[item_indices], finer_keys)
    return keys


def scores_equal(a: float, b: float) -> bool:
    """Return whether two scores are equal up to the rounding error of their sums."""
    return isclose(a, b, rel_tol=1e-14)

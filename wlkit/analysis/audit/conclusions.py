"""Decide whether expressivity limits a model on a data set, and rank the changes that help."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np

from wlkit.analysis.audit.conflicts import IsomorphismKeys, count_conflicts, mask_split_groups
from wlkit.analysis.audit.inputs import add_fields_to_items
from wlkit.analysis.audit.objectives import (
    AllPairsObjective,
    AuditObjective,
    refine_keys_at,
    scores_equal,
)
from wlkit.analysis.audit.unread_columns import UnreadColumns
from wlkit.errors import TooLargeError
from wlkit.graphs import Graph, Items
from wlkit.graphs.positions import has_positions
from wlkit.graphs.ragged import offsets_to_index
from wlkit.records.audit import Conclusion, Remedy
from wlkit.records.base import Obstacle
from wlkit.runtime.kernels import Array
from wlkit.wl.bounds import AggregationTest
from wlkit.wl.color.one_wl import ONE_WL
from wlkit.wl.hashing import combine_keys
from wlkit.wl.refinement import Refinement
from wlkit.wl.registry import is_refinement_of, parse_test
from wlkit.wl.rules import Rule

SUM_RULE = Rule("multiset", edge_labels=True)

_EXTRA_LAYERS = 32  # for nodes and links, whose graph may be too deep to refine until stable
_MAX_SINGLE_COLUMNS = 24  # with more unread columns, they are only tried all together
_MAX_STEPS = 5 * 10**8  # the budget of one encoding or test: about one second


class CandidateTest(NamedTuple):
    """A test to try as a remedy, with its cost model.

    It takes about `factor` × nodes^`size_exponent` × degree^`degree_exponent` steps per node.
    """

    name: str
    factor: int
    size_exponent: int
    degree_exponent: int


_ENCODINGS = (
    CandidateTest("1-wl+cycles:3", 10, 0, 1),
    CandidateTest("1-wl+rwse:8", 8, 1, 1),
    CandidateTest("1-wl+cycles:6", 1, 0, 5),
)
_STRONGER_TESTS = (
    CandidateTest("distance-wl", 10, 1, 1),
    CandidateTest("swl-vs", 20, 1, 1),
    CandidateTest("sswl", 40, 1, 1),
    CandidateTest("2-fwl", 2, 2, 0),
    CandidateTest("3-fwl", 2, 3, 0),
)
_GEOMETRIC_TESTS = (
    CandidateTest("geo-distance", 10, 0, 1),
    CandidateTest("geo-all-distances", 10, 1, 0),
    CandidateTest("geo-angle", 10, 0, 2),
    CandidateTest("geo-dihedral", 10, 0, 3),
    CandidateTest("geo-2-fwl", 2, 2, 0),
    CandidateTest("geo-chiral", 10, 2, 0),
)
_ROOT_MARKING = CandidateTest("1-wl+roots", 20, 0, 1)  # this cost is paid once per link


@dataclass(frozen=True, eq=False)
class BoundedModel:
    """A model's proved keys, shape [item_count], and a test that approximates the model.

    Remedies are evaluated by changing the depth, aggregator or inputs of that test.
    """

    keys: Array
    graphs: Graph  # labelled with the features that the model reads; `fields` holds the others
    test: Refinement = ONE_WL
    rounds: int | None = None  # the depth of `test`; None runs it until stable
    is_surrogate: bool = False  # `test` uses sum aggregation, whether or not the model does
    unread: tuple[str, ...] = ()  # the names of the features that the model does not read
    obstacle: Obstacle | None = None  # why nothing is proved; all `keys` then differ
    # Returns keys that differ only where a witness exists. None if some weights reach `keys`.
    find_witnessed_keys: Callable[[], Array] | None = None


def compute_conclusion(
    model: BoundedModel,
    objective: AuditObjective,
    graphs: Graph,
    isomorphism_keys: IsomorphismKeys,
    unread_columns: UnreadColumns,
) -> Conclusion:
    """Compare the bound of `model` with the best possible one, and rank the remedies for a gap.

    `graphs` carry the selected node features, from which the stronger tests start.
    """
    reached = objective.compute_bounds(model.keys)
    optimistic, verified = (
        objective.compute_bounds(combine_keys(model.keys, keys, *unread_columns.values()))
        for keys in isomorphism_keys
    )
    metrics = [name for name in objective.metrics if name in reached]
    limited_metrics = [
        name for name in metrics if not scores_equal(reached[name], optimistic[name])
    ]
    metric = (limited_metrics or metrics)[0]
    limit_proved = any(not scores_equal(reached[name], verified[name]) for name in metrics)
    search = _RemedySearch(model, objective, isomorphism_keys, metric)
    remedies = (
        [
            *search.iter_model_changes(),
            *search.iter_stronger_tests(graphs),
            *search.iter_column_changes(unread_columns),
        ]
        if limited_metrics
        else []
    )
    is_undecided = bool(limited_metrics) and not limit_proved
    witnessed = None
    if not limited_metrics and model.find_witnessed_keys:  # an upper bound shows no ability
        bounds = objective.compute_bounds(model.find_witnessed_keys())
        if is_undecided := not all(scores_equal(bounds[name], reached[name]) for name in metrics):
            witnessed = bounds[metric]
    return Conclusion(
        None if is_undecided else limit_proved,
        metric,
        reached[metric],
        optimistic[metric],
        scores_equal(optimistic[metric], verified[metric]),
        witnessed=witnessed,
        remedies=tuple(sorted(remedies, key=lambda remedy: -remedy.gain)),
        untried=tuple(search.untried),
        **count_conflicts(objective, model.keys, isomorphism_keys, unread_columns),
    )


@dataclass(eq=False)
class _RemedySearch:
    """Evaluates changes to a model by the gain that each brings to its bound on `metric`."""

    model: BoundedModel
    objective: AuditObjective
    isomorphism_keys: IsomorphismKeys
    metric: str
    untried: list[str] = field(default_factory=list)  # the tests that exceeded `_MAX_STEPS`

    def iter_model_changes(self) -> Iterator[Remedy]:
        """Yield the remedies that modify the model: sums, more layers and each unread feature."""
        model = self.model
        item_indices = self._find_separable_conflicts(model.keys, self.isomorphism_keys)
        if not len(item_indices):
            return
        items = self.objective.select_items(model.graphs, item_indices)

        def compute_keys(
            test: Refinement, rounds: int | None, added_fields: tuple[str, ...] = ()
        ) -> Array:
            """Refine the model's keys with `test`, which also reads `added_fields`."""
            finer_keys = test.compute_keys(add_fields_to_items(items, added_fields), rounds)
            return refine_keys_at(model.keys, item_indices, finer_keys)

        def build_net_remedy(kind: str, names: tuple[str, ...], keys: Array) -> Remedy:
            """Build a remedy that gets no credit for the gain of a surrogate's sums alone."""
            remedy = self._build_remedy(kind, names, keys)
            if model.is_surrogate and sum_remedy.gain:
                if scores_equal(remedy.reached, sum_remedy.reached):
                    return self._build_remedy(kind, names, model.keys)
                return replace(remedy, with_sums=True)
            return remedy

        sum_test = model.test if model.rounds is None else AggregationTest("sums", SUM_RULE)
        sum_remedy = self._build_remedy("sum", (), compute_keys(sum_test, model.rounds))
        if model.rounds is not None:
            yield sum_remedy
            deeper_rounds = None if items.nodes is None else model.rounds + _EXTRA_LAYERS
            yield build_net_remedy("layers", (), compute_keys(model.test, deeper_rounds))
        # Raw coordinates would separate rotated copies; the geometric tests read them instead.
        unread = tuple(
            n for n in model.graphs.fields if n != "pos" or not has_positions(model.graphs)
        )
        for names in _list_column_choices(unread):
            yield build_net_remedy("features", names, compute_keys(model.test, model.rounds, names))

    def iter_column_changes(self, unread_columns: UnreadColumns) -> Iterator[Remedy]:
        """Yield the remedies that give the model each of the graphs' `unread_columns`."""
        for names in _list_column_choices(tuple(unread_columns)):
            keys = combine_keys(self.model.keys, *(unread_columns[name] for name in names))
            yield self._build_remedy("features", names, keys)

    def iter_stronger_tests(self, graphs: Graph) -> Iterator[Remedy]:
        """Yield the remedies that replace the model: 1-WL, the encodings and stronger tests.

        Stop at the first test that reaches the best bound that the graph structure allows.
        """
        keys = self.objective.refine_keys(self.model.keys, graphs, ONE_WL)
        one_wl_remedy = self._build_remedy("test", (ONE_WL.name,), keys)
        if self.model.rounds is not None or self.model.is_surrogate:
            yield one_wl_remedy
        if has_positions(graphs) and not isinstance(self.objective, AllPairsObjective):
            yield from self._iter_geometric_tests(graphs)
            return
        # These tests do not read `fields`, so isomorphism without them limits what they can gain.
        structure_keys = self.isomorphism_keys
        if graphs.fields:
            structure_keys = IsomorphismKeys.compute(
                self.objective, replace(graphs, fields={}), keys
            )
        if not len(item_indices := self._find_separable_conflicts(keys, structure_keys)):
            return
        items = self.objective.select_items(graphs, item_indices)
        best_bounds = self.objective.compute_bounds(combine_keys(keys, structure_keys.optimistic))
        tests: tuple[CandidateTest, ...] = (
            () if isinstance(self.objective, AllPairsObjective) else _STRONGER_TESTS
        )
        if items.level == "link":
            tests = (_ROOT_MARKING, *tests)
        for candidate in (*_ENCODINGS, *tests):
            if (finer_keys := _compute_keys_within_budget(candidate, items)) is None:
                self.untried.append(candidate.name)
                continue
            kind = "encoding" if candidate in _ENCODINGS else "test"
            remedy = self._build_remedy(
                kind, (candidate.name,), refine_keys_at(keys, item_indices, finer_keys)
            )
            if remedy.gain > one_wl_remedy.gain or not one_wl_remedy.gain:
                yield remedy
            if kind == "test" and scores_equal(remedy.reached, best_bounds[self.metric]):
                return

    def _iter_geometric_tests(self, graphs: Graph) -> Iterator[Remedy]:
        """Yield each geometric test that gains more than every test that it refines."""
        item_indices = self._find_separable_conflicts(self.model.keys, self.isomorphism_keys)
        if not len(item_indices):
            return
        items = self.objective.select_items(graphs, item_indices)
        gains: dict[str, float] = {}
        for candidate in _GEOMETRIC_TESTS:
            if (finer_keys := _compute_keys_within_budget(candidate, items)) is None:
                self.untried.append(candidate.name)
                continue
            keys = refine_keys_at(self.model.keys, item_indices, finer_keys)
            remedy = self._build_remedy("test", (candidate.name,), keys)
            weaker_gains = [gains[n] for n in gains if is_refinement_of(candidate.name, n)]
            if not remedy.gain or remedy.gain > max(weaker_gains, default=0):
                yield remedy
            gains[candidate.name] = remedy.gain

    def _find_separable_conflicts(self, keys: Array, isomorphism_keys: IsomorphismKeys) -> Array:
        """Return the indices of the items in conflicts that may hold non-isomorphic items."""
        item_indices = self.objective.find_conflicting_items(keys)
        if isinstance(self.objective, AllPairsObjective):
            return item_indices
        finer_keys = isomorphism_keys.optimistic[item_indices]
        return np.asarray(item_indices[mask_split_groups(keys[item_indices], finer_keys)])

    def _build_remedy(self, kind: Any, names: tuple[str, ...], keys: Array) -> Remedy:
        """Build the remedy that changes the model's keys to `keys`."""
        before = self.objective.compute_bounds(self.model.keys)[self.metric]
        after = self.objective.compute_bounds(keys)[self.metric]
        return Remedy(
            kind, names, after, 0.0 if scores_equal(before, after) else abs(after - before)
        )


def _list_column_choices(names: tuple[str, ...]) -> list[tuple[str, ...]]:
    """Return the sets of unread columns to try: each one alone, and all of `names` together."""
    single_columns = [(name,) for name in names] if 1 < len(names) <= _MAX_SINGLE_COLUMNS else []
    return [*single_columns, names] if names else []


def _compute_keys_within_budget(candidate: CandidateTest, items: Items) -> Array | None:
    """Return the stable keys of `candidate`, or None if it exceeds the step or size limit."""
    graphs = items.graphs
    node_costs = (np.diff(graphs.indptr) + 1.0) ** candidate.degree_exponent
    graph_costs = np.bincount(offsets_to_index(graphs.offsets), node_costs, len(graphs))
    steps = candidate.factor * graphs.sizes.astype(float) ** candidate.size_exponent * graph_costs
    if (steps[items.owners] if candidate is _ROOT_MARKING else steps).sum() <= _MAX_STEPS:
        with suppress(TooLargeError):
            return parse_test(candidate.name).compute_keys(items, None)
    return None

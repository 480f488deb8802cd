"""Select the example pairs of an audit: indistinguishable items whose targets differ."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from itertools import islice

import numpy as np

from wlkit.analysis.audit.objectives import TargetObjective, refine_keys_at
from wlkit.analysis.picture.api import MAX_DRAWN_EDGES, MAX_DRAWN_NODES, build_picture
from wlkit.analysis.picture.commands import GraphOrigin, build_compare_command
from wlkit.data.datasets import Dataset
from wlkit.graphs import Graph, ReadOptions
from wlkit.graphs.positions import has_positions
from wlkit.models.settings import ModelSettings
from wlkit.models.spec import ModelSpec
from wlkit.records.audit import AuditExample
from wlkit.runtime.kernels import Array
from wlkit.wl.bounds import AggregationTest
from wlkit.wl.geometric.congruence import find_congruence
from wlkit.wl.isomorphism import find_isomorphism
from wlkit.wl.refinement import Refinement
from wlkit.wl.rules import AGGREGATORS

_MAX_EXAMPLES = 24
_MAX_CANDIDATES = 2000
_MAX_PARTNERS_PER_ITEM = 12

type ItemPair = tuple[int, int]
type TableCell = tuple[str, int | None]  # a test or model, and a depth; None is the final one


@dataclass(frozen=True)
class AuditExampleFinder:
    """The state of a finished audit, from which its examples are built on demand."""

    data: Dataset
    graphs: Graph  # with the node features that the tests ran on
    tests: Mapping[str, Refinement]
    specs: Mapping[str, ModelSpec]
    final_keys: Mapping[str, Array]  # each test's stable keys, and each model's keys
    max_depth: int
    origin: GraphOrigin
    settings: ModelSettings
    read_options: ReadOptions

    @property
    def objective(self) -> TargetObjective:
        return TargetObjective(self.data.task, self.data.nodes)

    def build_examples(self) -> tuple[AuditExample, ...]:
        """Build an example for each table cell that has one. Cells may share a pair."""
        items = self.objective.select_items(self.graphs)
        is_drawable = (self.graphs.sizes <= MAX_DRAWN_NODES) & (
            self.graphs.arc_counts <= MAX_DRAWN_EDGES * (2 - self.graphs.directed)
        )
        # A unique key keeps each item of an undrawable graph out of every conflict.
        unique_keys = np.arange(1, len(items) + 1, dtype=np.uint64)
        initial_keys = np.where(is_drawable[items.owners], np.uint64(0), unique_keys)
        cells_by_pair: dict[ItemPair, list[TableCell]] = {}
        for cell, keys, finer_keys in self._iter_cells(initial_keys):
            if pair := self._select_pair(keys, finer_keys, cells_by_pair):
                cells_by_pair.setdefault(pair, []).append(cell)
        return tuple(self._build_example(*entry) for entry in cells_by_pair.items())

    def _iter_cells(self, initial_keys: Array) -> Iterator[tuple[TableCell, Array, Array]]:
        """Yield each table cell, its keys, and the finer keys of the next round or of 1-WL."""
        stable_keys = self.final_keys["1-wl"]
        for name in sorted(self.final_keys, key=lambda name: name not in self.specs):
            keys = refine_keys_at(initial_keys, np.arange(len(initial_keys)), self.final_keys[name])
            yield (name, None), keys, stable_keys
        tests = {**self.tests, **self._build_aggregators()}
        round_iterators = {
            name: self._iter_round_keys(test, initial_keys) for name, test in tests.items()
        }
        current_keys = {name: next(iterator) for name, iterator in round_iterators.items()}
        for depth in range(1, self.max_depth + 1):
            for name, iterator in round_iterators.items():
                finer_keys = next(iterator)
                yield (name, depth), current_keys[name], finer_keys
                current_keys[name] = finer_keys

    def _build_aggregators(self) -> dict[str, Refinement]:
        return {
            name: AggregationTest(name, rule, self.settings.readout)
            for name, rule in AGGREGATORS.items()
        }

    def _iter_round_keys(self, test: Refinement, keys: Array) -> Iterator[Array]:
        """Yield `keys` refined by `test` at each depth from 1 to `max_depth` + 1."""
        for depth in range(1, self.max_depth + 2):
            keys = self.objective.refine_keys(keys, self.graphs, test, depth)
            yield keys

    def _select_pair(
        self, keys: Array, finer_keys: Array, cells_by_pair: Mapping[ItemPair, object]
    ) -> ItemPair | None:
        """Select a conflicting pair with equal `keys`, or return None.

        Prefer a pair that `finer_keys` or 1-WL separates, then one that is already selected, then a
        small one.
        """
        stable_keys = self.final_keys["1-wl"]
        pairs = [(a, b) for a, b in cells_by_pair if keys[a] == keys[b]]
        if len(cells_by_pair) < _MAX_EXAMPLES:
            pairs += self._iter_conflicting_pairs(keys)
        return min(
            pairs,
            key=lambda pair: [
                other_keys[pair[0]] == other_keys[pair[1]]
                for other_keys in (finer_keys, stable_keys)
            ],
            default=None,
        )

    def _iter_conflicting_pairs(self, keys: Array) -> Iterator[ItemPair]:
        """Yield pairs with equal `keys` and different targets, smallest graphs first."""
        item_indices = self.objective.find_conflicting_items(keys)
        sizes = self.graphs.sizes[self.objective.select_items(self.graphs).owners[item_indices]]
        item_indices = item_indices[np.lexsort((keys[item_indices], sizes))][:_MAX_CANDIDATES]
        targets_by_key: dict[int, dict[int, object]] = {}
        for index, target in zip(
            item_indices.tolist(), self.data.task.get_target_values(item_indices), strict=True
        ):
            group = targets_by_key.setdefault(keys[index], {})
            for other_index, other_target in islice(group.items(), _MAX_PARTNERS_PER_ITEM):
                if _targets_conflict(target, other_target):
                    yield min(index, other_index), max(index, other_index)
            group[index] = target

    def _build_example(self, pair: ItemPair, cells: list[TableCell]) -> AuditExample:
        """Build the picture of `pair`, and the `compare` command that reproduces one of `cells`."""
        # These load NetworkX, which an audit needs only to draw.
        from wlkit.analysis.compare.witnesses import build_node_items
        from wlkit.analysis.picture.colorings import build_view_from_keys

        item_indices = np.array(pair)
        all_items = self.objective.select_items(self.graphs)
        items = all_items.take_disjoint(item_indices)
        stable_keys = self.final_keys["1-wl"]
        isomorphism_result = None
        if has_positions(items.graphs):
            isomorphism_result = find_congruence(items).to_isomorphism()
        elif stable_keys[pair[0]] == stable_keys[pair[1]]:
            isomorphism_result = find_isomorphism(items)
        pair_picture = build_picture(
            items, mapping=isomorphism_result and isomorphism_result.mapping
        )
        aggregators = self._build_aggregators()
        max_depths = {name: depth for name, depth in cells if depth and name in aggregators}
        model_views = [
            build_view_from_keys(
                f"{name} at depth {depth}",
                aggregators[name].compute_keys(build_node_items(items.graphs), depth),
                items,
            )
            for name, depth in max_depths.items()
        ]
        name, depth = max(
            cells, key=lambda cell: (cell[0] in self.specs, cell[0] in aggregators, cell[1] or 0)
        )
        distinguisher: ModelSpec | str = name
        if name in self.specs or name in aggregators:
            distinguisher = self.specs.get(name) or ModelSpec.parse(name)
        roots = None if items.nodes is None else items.nodes - items.graphs.offsets[:-1, None]
        settings = replace(self.settings, layers=depth or self.settings.layers)
        graph_indices = all_items.owners[item_indices].tolist()
        return AuditExample(
            tuple(cells),
            tuple(self.data.get_item_names(item_indices)),
            tuple(self.data.task.get_target_values(item_indices)),
            isomorphism_result and isomorphism_result.verdict,
            replace(pair_picture, views=(*pair_picture.views, *model_views)),
            build_compare_command(
                self.origin, graph_indices, roots, distinguisher, settings, self.read_options
            ),
        )


def _targets_conflict(a: object, b: object) -> bool:
    """Return whether two targets, or tuples of them, differ. A missing target never conflicts."""
    value_pairs = (
        zip(a, b, strict=True) if isinstance(a, tuple) and isinstance(b, tuple) else [(a, b)]
    )
    return any(x != y and None not in (x, y) for x, y in value_pairs)

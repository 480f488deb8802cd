"""Implement `wlkit.separate`: search pools of graphs, smallest first, for a separating pair."""

from collections.abc import Iterable
from contextlib import suppress
from dataclasses import asdict, dataclass, field, replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from wlkit.analysis.distinguishers import Distinguisher
from wlkit.analysis.graph_records import to_graph_record
from wlkit.analysis.picture.api import build_picture
from wlkit.analysis.separate import pools
from wlkit.data.features import TooManyLabelsError
from wlkit.docstrings import with_shared_docs
from wlkit.errors import TooLargeError, format_option, validate_count
from wlkit.graphs import Graph, Items
from wlkit.graphs.domain import Domain, DomainLike
from wlkit.models.settings import ModelSettings, Weights
from wlkit.models.spec import GEOMETRIC_MODELS, Example, Model, ModelSpec, validate_example_use
from wlkit.records.separate import SearchCoverage, Separation
from wlkit.runtime.kernels import Array
from wlkit.runtime.progress import track_progress
from wlkit.verification.pair_sets import PairSet, contains_pairs
from wlkit.wl.geometric.builtin import GEOMETRIC_TESTS
from wlkit.wl.registry import TestLike, is_refinement_of, try_parse_test

_DEFAULT_TEST_NODES = 8
_DEFAULT_MODEL_NODES = 7
_MAX_MODEL_BASE_NODES = 6  # of the base graphs of Fürer pairs


class SeparatingPair(NamedTuple):
    """Two graphs that the first test or model separates and the second collapses."""

    pair: Graph
    proved: bool  # the second collapses it for all weights
    name: str | None  # in the zoo


@with_shared_docs
def separate(
    a: TestLike | Model,
    b: TestLike | Model,
    *,
    all_nodes: int | None = None,
    example: Example = None,
    domain: DomainLike = None,
    layers: int = 3,
    readout: str = "sum",
    weights: Weights = None,
    seed: int = 0,
    device: str = "cpu",
) -> Separation:
    """Find the smallest pair of graphs that `a` separates and `b` does not.

    Parameters
    ----------
    a, b : test or model
        Each is a name, "file.py:name", a `Refinement`, a factory or a torch module.
    all_nodes : int, optional
        Search every graph of up to this many nodes, at most 9. By default 8, or 7 with a model.
    {shared}

    Returns
    -------
    Separation
        If `found`, the `graphs`, and whether they are known to be the `smallest`.

    Examples
    --------
    >>> [(graph.nodes, graph.edges) for graph in separate("2-fwl", "1-wl").graphs]
    [(6, 6), (6, 6)]
    """
    settings = ModelSettings(layers, readout, seed, device, weights)
    validate_count("all_nodes", all_nodes, min_value=1)
    if (all_nodes or 0) > pools.MAX_ALL_NODES:
        raise TooLargeError(
            f"{format_option('all_nodes')} must be at most {pools.MAX_ALL_NODES}; got {all_nodes}"
        )
    declared = Domain.parse(domain)
    first, second = (
        _build_distinguisher(operand, example, declared, settings) for operand in (a, b)
    )
    specs = [
        operand.definition
        for operand in (first, second)
        if isinstance(operand.definition, ModelSpec)
    ]
    settings.validate_checkpoint_use(specs)
    validate_example_use(specs, example)
    build_result = partial(Separation, settings=asdict(settings), a=first.name, b=second.name)
    if (
        first.test
        and second.test
        and (first.test == second.test or is_refinement_of(second.test, first.test))
    ):
        return build_result(found=False, proved=True, searched=SearchCoverage(0))

    default_nodes = _DEFAULT_MODEL_NODES if specs else _DEFAULT_TEST_NODES
    search = _SeparationSearch(first, second, declared)
    if any(map(_is_geometric, (first, second))):
        witness = search.run_stage("geometric_nodes", pools.iter_geometric_pools())
        return _describe_witness(build_result, witness, search.coverage)
    with track_progress("Searching", None):
        witness = search.run_stage(
            "all_nodes", pools.iter_exhaustive_pools(all_nodes or default_nodes)
        )
        family_pools = pools.iter_family_pools(
            search.coverage.all_nodes + 1, _MAX_MODEL_BASE_NODES if specs else default_nodes
        )
        witness = witness or search.run_stage("family_nodes", family_pools)
        witness = witness or search.run_stage("colored_nodes", pools.iter_colored_pools())
    return _describe_witness(build_result, witness, search.coverage)


def _describe_witness(
    build_result: "partial[Separation]", witness: SeparatingPair | None, coverage: SearchCoverage
) -> Separation:
    if not witness:
        return build_result(found=False, searched=coverage)
    # The pair is minimal if every graph of its kind with fewer nodes was searched.
    covered_nodes = coverage.colored_nodes or coverage.all_nodes + 1
    return build_result(
        found=True,
        smallest=bool(witness.pair.sizes.max() <= covered_nodes) and not coverage.inconclusive,
        proved=witness.proved,
        graphs=tuple(map(to_graph_record, witness.pair)),
        name=witness.name,
        searched=coverage,
        picture=partial(build_picture, Items(witness.pair)),
    )


def _is_geometric(operand: Distinguisher) -> bool:
    """Return whether `operand` is a built-in geometric model, or refines a geometric test."""
    if isinstance(operand.definition, ModelSpec):
        return (
            operand.definition.kind == "builtin" and operand.definition.source in GEOMETRIC_MODELS
        )
    return any(is_refinement_of(operand.definition, name) for name in GEOMETRIC_TESTS)


def _build_distinguisher(
    test_or_model: Any, example: Any, domain: Domain, settings: ModelSettings
) -> Distinguisher:
    """Parse `test_or_model` as a test, or else as a model."""
    if test := try_parse_test(test_or_model, settings.device):
        return Distinguisher(
            test_or_model.strip() if isinstance(test_or_model, str) else test.name, test, settings
        )
    spec = replace(ModelSpec.parse(test_or_model, example=example), domain=domain)
    return Distinguisher(spec.name, spec, settings)


@dataclass
class _SeparationSearch:
    """Searches pools for a pair that `first` separates and `second` collapses."""

    first: Distinguisher
    second: Distinguisher
    domain: Domain
    coverage: SearchCoverage = field(default=SearchCoverage(0))

    def run_stage(
        self, coverage_field: str, stage_pools: Iterable[pools.GraphPool]
    ) -> SeparatingPair | None:
        """Search `stage_pools` in order, and record the node count reached in `coverage_field`.

        The stage ends at the first pool that either test or model cannot process.
        """
        with suppress(TooLargeError, TooManyLabelsError):
            for pool in (pool.restrict(self.domain) for pool in stage_pools):
                witness = self._search_pool(pool) if len(pool.graphs) > 1 else None
                new_graph_count = int((pool.graphs.sizes == pool.max_nodes).sum())
                updates = {
                    coverage_field: pool.max_nodes,
                    "graphs": self.coverage.graphs + new_graph_count,
                }
                self.coverage = replace(self.coverage, **updates)
                if witness:
                    return witness
        return None

    def _search_pool(self, pool: pools.GraphPool) -> SeparatingPair | None:
        """Return the best separating pair of `pool`, or else count its inconclusive pairs."""
        items = Items(pool.graphs)
        by_second = self.second.classify_pairs(items, PairSet.from_all_pairs(len(items)))
        item_indices = np.union1d(
            by_second.collapsed.find_item_indices(), by_second.inconclusive.find_item_indices()
        )
        if not len(item_indices):
            return None
        by_first = self.first.classify_pairs(
            items[item_indices], PairSet.from_all_pairs(len(item_indices))
        )
        keys = np.zeros(len(items), by_first.collapsed.groups.dtype)
        keys[item_indices] = by_first.collapsed.groups
        pairs = np.array(
            [*by_second.collapsed.iter_unequal(keys), *by_second.inconclusive.iter_unequal(keys)],
            np.int64,
        ).reshape(-1, 2)
        verdicts = by_first.get_verdicts(np.searchsorted(item_indices, pairs))
        is_witness = (verdicts == "separated") & contains_pairs(by_second.collapsed, pairs)
        if is_witness.any():
            best, name = _select_best_pair(pool, pairs[is_witness])
            proved = bool(contains_pairs(by_second.proved, best[None])[0])
            return SeparatingPair(pool.graphs[best], proved, name)
        is_new = pool.graphs.sizes[pairs].max(axis=1, initial=0) == pool.max_nodes
        inconclusive_count = self.coverage.inconclusive + int(
            (is_new & (verdicts != "collapsed")).sum()
        )
        self.coverage = replace(self.coverage, inconclusive=inconclusive_count)
        return None


def _select_best_pair(pool: pools.GraphPool, pairs: Array) -> tuple[Array, str | None]:
    """Return the best row of `pairs`, and its name if it is a zoo pair.

    Prefer equal node counts, then zoo pairs, then fewer edges.
    """
    sizes = pool.graphs.sizes[pairs]
    in_zoo = (pairs[:, 0] // 2 == pairs[:, 1] // 2) & (pairs[:, 0] < 2 * len(pool.zoo_names))
    row = np.lexsort((pool.graphs.arc_counts[pairs].sum(axis=1), ~in_zoo, np.ptp(sizes, axis=1)))[0]
    return np.sort(pairs[row]), pool.zoo_names[pairs[row, 0] // 2] if in_zoo[row] else None

"""Decide whether one test or model can count a pattern: search for a witness, then for a proof."""

from collections.abc import Iterator
from dataclasses import replace
from functools import cache, cached_property
from typing import NamedTuple

import numpy as np

from graph_zoo.families import small_graphs
from wlkit.analysis.count.patterns import Pattern
from wlkit.analysis.count.probes import FurerProbe, build_probe_items, orient_links
from wlkit.analysis.distinguishers import Distinguisher, build_consecutive_pairs
from wlkit.analysis.graph_records import to_graph_record
from wlkit.graphs import Items, as_graphs
from wlkit.graphs.items import Level
from wlkit.graphs.ragged import find_chunk_boundaries
from wlkit.records.count import Countability, CountWitness
from wlkit.verification.classification import PairClassification
from wlkit.verification.pair_sets import PairSet, contains_pairs
from wlkit.wl.fwl.folklore import FolkloreWL
from wlkit.wl.registry import is_refinement_of, parse_test

# The tests for which separating a pattern's Fürer pairs is a proof, strongest first.
_CHARACTERIZED_TESTS = ("3-fwl", "2-fwl", "slfwl", "sswl", "swl-vs", "1-wl")
_MAX_TEST_NODES = 600  # per graph of a probe
_MAX_MODEL_NODES = 200
_MAX_TUPLES = 2**22
_MAX_BATCH_NODE_PAIRS = 50_000
_MAX_BLOWUP_PROBES = 4  # unseparated probes that are retried as blow-ups


class UnseparatedPair(NamedTuple):
    """A candidate witness: a pair that the test or model did not separate."""

    pair: Items | None  # None if the graphs were too large to classify or to count in
    counts: list[int]  # of the pattern, in each of the two items
    collapsed: bool  # False if the verdict was inconclusive
    proved: bool


class CountabilitySearch:
    """Decides countability for one test or model, and caches its verdicts across patterns."""

    def __init__(self, distinguisher: Distinguisher, level: Level) -> None:
        self.distinguisher = distinguisher
        self.level = level
        self._verdicts: dict[FurerProbe, tuple[str, bool]] = {}  # (verdict, is proved)

    def decide_countability(self, pattern: Pattern, probes: list[FurerProbe]) -> Countability:
        """Decide whether `pattern` can be counted, given the `probes` of its images.

        A collapsed pair with different counts is a witness that it cannot. It provably can if a
        characterised test that is no stronger separates every probe.
        """
        inconclusive = False
        for candidate in self._iter_candidates(pattern, probes):
            if candidate.pair is None or candidate.counts[0] != candidate.counts[1]:
                if candidate.pair is not None and candidate.collapsed:
                    return Countability(
                        False, candidate.proved, _build_witness(candidate.pair, candidate.counts)
                    )
                inconclusive = True
        if self._proof_search is not None and not any(self._proof_search.iter_unseparated(probes)):
            return Countability(True, True)
        # A characterised test that collapses a probe cannot count, but there is no witness here.
        return Countability(None if inconclusive or self._proof_search is self else True, False)

    def iter_unseparated(self, probes: list[FurerProbe]) -> Iterator[FurerProbe]:
        """Yield the probes that are not separated.

        They are classified one batch at a time, so that an early witness skips the large ones.
        """
        boundaries = find_chunk_boundaries(
            np.array([probe.node_count**2 for probe in probes], np.int64), _MAX_BATCH_NODE_PAIRS
        )
        for start, stop in zip([0, *boundaries], [*boundaries, len(probes)], strict=True):
            self._classify_probes(
                [probe for probe in probes[start:stop] if probe not in self._verdicts]
            )
            yield from (p for p in probes[start:stop] if self._verdicts[p][0] != "separated")

    def _classify_probes(self, probes: list[FurerProbe]) -> None:
        """Store the verdict on each of `probes` in `_verdicts`."""
        test = self.distinguisher.test
        max_nodes = _MAX_MODEL_NODES if test is None else _MAX_TEST_NODES
        too_large = [
            probe
            for probe in probes
            if probe.node_count > max_nodes or not self._is_in_domain(probe)
        ]
        if isinstance(test, FolkloreWL) and test.k > 2:
            # A probe that is too large for k-FWL may still be separated by the weaker 2-FWL.
            over_tuple_limit = [probe for probe in probes if probe.node_count**test.k > _MAX_TUPLES]
            too_large = list(self._build_test_search("2-fwl").iter_unseparated(over_tuple_limit))
            self._verdicts.update(dict.fromkeys(over_tuple_limit, ("separated", False)))
        self._verdicts.update(dict.fromkeys(too_large, ("too_large", False)))
        if pending := [probe for probe in probes if probe not in self._verdicts]:
            query_pairs = build_consecutive_pairs(2 * len(pending))
            classification = self.distinguisher.classify_pairs(
                build_probe_items(pending), query_pairs
            )
            verdicts = classification.get_verdicts(query_pairs.listed).tolist()
            proved = contains_pairs(classification.proved, query_pairs.listed).tolist()
            self._verdicts.update(zip(pending, zip(verdicts, proved, strict=True), strict=True))

    def _is_in_domain(self, probe: FurerProbe) -> bool:
        domain = self.distinguisher.domain
        return not domain.terms or bool(domain.mask_graphs(build_probe_items([probe]).graphs).all())

    def _iter_candidates(
        self, pattern: Pattern, probes: list[FurerProbe]
    ) -> Iterator[UnseparatedPair]:
        """Yield candidate witnesses from the small graphs, then `probes`, then their blow-ups."""
        small_items = self._small_items
        classification = self._small_classification
        counts = np.zeros(len(small_items), np.int64)
        item_indices = np.union1d(
            classification.collapsed.find_item_indices(),
            classification.inconclusive.find_item_indices(),
        )
        if len(item_indices):
            counts[item_indices] = pattern.count_occurrences(small_items[item_indices])
        for pairs in (classification.collapsed, classification.inconclusive):
            if smallest := min(pairs.iter_unequal(counts), key=max, default=None):
                pair = np.array(smallest)
                proved = bool(contains_pairs(classification.proved, pair[None])[0])
                yield UnseparatedPair(
                    small_items.take_disjoint(pair),
                    counts[pair].tolist(),
                    pairs is classification.collapsed,
                    proved,
                )
        unseparated_probes = []
        for probe in self.iter_unseparated(probes):
            unseparated_probes.append(probe)
            yield self._build_candidate(pattern, probe)
        # The images' differences can cancel in a subgraph count. A blow-up changes their weights.
        blowups = [replace(probe, blowup=2) for probe in unseparated_probes[:_MAX_BLOWUP_PROBES]]
        yield from (
            self._build_candidate(pattern, probe) for probe in self.iter_unseparated(blowups)
        )

    def _build_candidate(self, pattern: Pattern, probe: FurerProbe) -> UnseparatedPair:
        verdict, proved = self._verdicts[probe]
        if verdict == "too_large" or not (counts := probe.count_occurrences(pattern)):
            return UnseparatedPair(None, [], False, False)
        return UnseparatedPair(build_probe_items([probe]), counts, verdict == "collapsed", proved)

    def _build_test_search(self, name: str) -> "CountabilitySearch":
        settings = self.distinguisher.settings
        return CountabilitySearch(
            Distinguisher(name, parse_test(name, settings.device), settings), self.level
        )

    @cached_property
    def _small_items(self) -> Items:
        """The items of `_build_small_items` that lie within the model's domain."""
        items = _build_small_items(self.level)
        is_inside = self.distinguisher.domain.mask_graphs(items.graphs)[items.owners]
        return items if is_inside.all() else items[np.flatnonzero(is_inside)]

    @cached_property
    def _small_classification(self) -> PairClassification:
        """The classification of all pairs of `_small_items`."""
        small_items = self._small_items
        return self.distinguisher.classify_pairs(
            small_items, PairSet.from_all_pairs(len(small_items))
        )

    @cached_property
    def _proof_search(self) -> "CountabilitySearch | None":
        """The search of the strongest characterised test that this test refines, if any."""
        test = self.distinguisher.test
        if test is None:
            return None
        for name in _CHARACTERIZED_TESTS:
            if is_refinement_of(test, name):
                return (
                    self
                    if isinstance(test, FolkloreWL) or is_refinement_of(name, test)
                    else self._build_test_search(name)
                )
        return None


@cache
def _build_small_items(level: Level) -> Items:
    """Return all graphs of up to 6 nodes, or all nodes or arcs of the graphs of up to 5."""
    sizes = range(1, 7 if level == "graph" else 6)
    graphs = as_graphs([graph for size in sizes for graph in small_graphs(size)])
    if level == "graph":
        return Items(graphs)
    nodes = np.arange(graphs.num_nodes)[:, None] if level == "node" else graphs.arcs
    return orient_links(Items(graphs, nodes.astype(np.int64)))


def _build_witness(pair: Items, counts: list[int]) -> CountWitness:
    graphs = tuple(map(to_graph_record, replace(pair.graphs, directed=False)))
    if pair.nodes is None:
        return CountWitness(graphs, tuple(counts))
    roots = (pair.nodes - pair.graphs.offsets[:-1, None]).tolist()
    return CountWitness(graphs, tuple(counts), tuple(map(tuple, roots)))

"""Implement `wlkit.count`: decide the countability of each pattern for each test and model."""

import os
from collections.abc import Iterable, Mapping
from dataclasses import asdict

from wlkit.analysis.count.examples import build_witness_pictures
from wlkit.analysis.count.patterns import parse_patterns
from wlkit.analysis.count.probes import ProbeCache
from wlkit.analysis.count.search import CountabilitySearch
from wlkit.analysis.distinguishers import Distinguisher, validate_disjoint_names
from wlkit.analysis.graph_records import to_graph_record
from wlkit.analysis.picture.api import LazyValue
from wlkit.docstrings import with_shared_docs
from wlkit.graphs import GraphLike
from wlkit.graphs.domain import DomainLike
from wlkit.graphs.items import Level, validate_level
from wlkit.models.settings import ModelSettings, Weights
from wlkit.models.spec import Example, Models, parse_models
from wlkit.records.count import Countability, Counting
from wlkit.runtime.progress import track_progress
from wlkit.wl.registry import TestsLike, parse_tests

type PatternName = str | os.PathLike[str]
DEFAULT_PATTERNS = "c3,c4,c5,c6,c7,c8,p3,p4,p5,p6,p7,p8,k4"


@with_shared_docs
def count(
    patterns: PatternName
    | Iterable[PatternName | GraphLike]
    | Mapping[str, GraphLike] = DEFAULT_PATTERNS,
    models: Models = None,
    *,
    wl: TestsLike = "1-wl",
    level: Level = "graph",
    homomorphisms: bool = False,
    example: Example = None,
    domain: DomainLike = None,
    layers: int = 3,
    readout: str = "sum",
    weights: Weights = None,
    seed: int = 0,
    device: str = "cpu",
) -> Counting:
    """Find which patterns each test and model can count.

    Parameters
    ----------
    patterns : str, path, a list of them or of graphs, or a dict from names to graphs
        Cycles, paths and cliques by node count, as in "c3,p4,k4", or a file of graphs.
    level : {"graph", "node", "link"}
        Count the copies in a graph, or those that cover a node or an edge.
    homomorphisms : bool
        Count homomorphisms, not subgraphs.
    {shared}

    Returns
    -------
    Counting
        Each of `counts[name][pattern]` says whether it `counts`, and whether that is `proved`.
        A negative answer has a `witness`.

    Examples
    --------
    >>> count("c3").counts["1-wl"]["c3"].witness.counts
    (0, 2)
    """
    validate_level(level)
    settings = ModelSettings(layers, readout, seed, device, weights)
    tests = parse_tests(wl, device)
    specs = parse_models(models, example, domain)
    settings.validate_checkpoint_use(specs)
    validate_disjoint_names(tests, (spec.name for spec in specs))
    patterns_by_name = parse_patterns(patterns, homomorphisms)
    distinguishers = [Distinguisher(name, test, settings) for name, test in tests.items()]
    distinguishers += [Distinguisher(spec.name, spec, settings) for spec in specs]
    searches = {d.name: CountabilitySearch(d, level) for d in distinguishers}
    probe_cache = ProbeCache(level)
    counts: dict[str, dict[str, Countability]] = {name: {} for name in searches}
    with track_progress("Counting", len(patterns_by_name)) as advance:
        for pattern_name, pattern in patterns_by_name.items():
            probes = probe_cache.list_probes(pattern)
            for name, search in searches.items():
                counts[name][pattern_name] = search.decide_countability(pattern, probes)
            advance(1)
    return Counting(
        settings={"wl": list(tests), "models": [spec.name for spec in specs]} | asdict(settings),
        level=level,
        homomorphisms=homomorphisms,
        patterns={
            pattern_name: to_graph_record(pattern.graph)
            for pattern_name, pattern in patterns_by_name.items()
        },
        counts=counts,
        pictures=LazyValue(build_witness_pictures, patterns_by_name, counts),
    )

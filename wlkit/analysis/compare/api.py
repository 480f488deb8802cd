"""The `compare` command: run WL tests and models on pairs of graphs."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import asdict, replace
from typing import TYPE_CHECKING, NamedTuple

from wlkit.analysis.compare.witnesses import run_tests_with_witnesses
from wlkit.analysis.picture.api import LazyValue, build_picture, is_drawable
from wlkit.docstrings import with_shared_docs
from wlkit.errors import InputError, format_count, format_option
from wlkit.graphs import Graph, GraphLike, Items, ReadOptions
from wlkit.graphs.domain import DomainLike
from wlkit.graphs.positions import has_positions
from wlkit.io import is_source_name, load_source
from wlkit.io.sources import require_comparable
from wlkit.models.settings import ModelSettings, Weights
from wlkit.models.spec import (
    DEFAULT_MODELS,
    GEOMETRIC_MODELS,
    Example,
    Models,
    ModelSpec,
    parse_models,
)
from wlkit.records.compare import Comparison, Distinction, GraphSize, PairResult, Verdict
from wlkit.runtime.progress import track_progress
from wlkit.wl.api import as_graph_pair, compute_distinction
from wlkit.wl.color.one_wl import ONE_WL
from wlkit.wl.geometric.builtin import list_default_tests
from wlkit.wl.geometric.congruence import find_congruence
from wlkit.wl.isomorphism import IsomorphismResult, find_isomorphism
from wlkit.wl.refinement import Refinement
from wlkit.wl.registry import TestsLike, parse_tests

if TYPE_CHECKING:
    from wlkit.verification.analyzer import SeparationAnalyzer

Roots = Sequence[int] | Sequence[Sequence[int]]


class NamedPair(NamedTuple):
    """Two graphs to compare, with the name under which they are reported."""

    name: str
    a: Graph
    b: Graph
    shows: str = ""  # what a zoo pair demonstrates
    roots: Roots | None = None
    notes: tuple[str, ...] = ()  # on how the graphs were read


@with_shared_docs
def compare(
    a: GraphLike = None,
    b: GraphLike = None,
    models: Models = DEFAULT_MODELS,
    *,
    wl: TestsLike | None = None,
    roots: Roots | None = None,
    example: Example = None,
    domain: DomainLike = None,
    layers: int = 3,
    readout: str = "sum",
    weights: Weights = None,
    seed: int = 0,
    device: str = "cpu",
    node_attr: str | None = None,
    edge_attr: str | None = None,
    directed: bool | None = None,
    node_labels: bool = True,
    edge_labels: bool = True,
    format: str | None = None,
    smiles: str | None = None,
    molecule_features: str | None = None,
    nodes: str | os.PathLike[str] | None = None,
    graph_column: str | None = None,
    cutoff: float | None = None,
) -> Comparison:
    """Run WL tests and models on two graphs, and explain each collapse.

    Parameters
    ----------
    a, b : graph, path or str
        Two graphs or files. `a` alone names a zoo pair or a source of two graphs. With neither,
        the classic pairs are compared.
    roots : pair of nodes or of links, optional
        Compare a node of each graph, `(0, 3)`, or a link of each, `((0, 2), (0, 3))`, by index.
    {shared}

    Returns
    -------
    Comparison
        `pairs[0].wl` and `pairs[0].models` hold the results by name; `flagged` lists each
        collapse of a pair that 1-WL distinguishes.

    Examples
    --------
    >>> compare("c4-vs-k4", models=["gin", "gcn-mean"]).flagged
    [('c4-vs-k4', 'gcn-mean')]
    """
    settings = ModelSettings(layers, readout, seed, device, weights)
    read_options = ReadOptions.from_arguments(locals())
    if a is None and b is None:
        from graph_zoo import CLASSICS

        pairs = [read_pair(name, None, read_options) for name in CLASSICS]
    else:
        pairs = [read_pair(a, b, read_options)]
    pairs = [pair if roots is None else pair._replace(roots=roots) for pair in pairs]
    graphs = [graph for pair in pairs for graph in (pair.a, pair.b)]
    wl = list_default_tests(*graphs) if wl is None else wl
    if models is DEFAULT_MODELS and all(map(has_positions, graphs)):
        models = GEOMETRIC_MODELS
    return compare_pairs(pairs, parse_models(models, example, domain), wl, settings, read_options)


def read_pair(a: GraphLike, b: GraphLike, read_options: ReadOptions) -> NamedPair:
    """Read one graph from each of `a` and `b`, or two from `a` if `b` is None."""
    if b is None:
        if not is_source_name(a):
            raise InputError(
                "give two graphs as a and b, or as a alone the name of a zoo pair or of a file "
                f"with two graphs; got a of type {type(a).__name__} and b=None"
            )
        source = load_source(a, read_options)
        if len(source.graphs) != 2:
            raise InputError(
                f"{a} holds {format_count(len(source.graphs), 'graph')}, not two. Name a second "
                f"file, select two as in {a}@0,1, or compare all pairs with wlkit suite"
            )
        graph_a, graph_b = source.graphs
        return NamedPair(source.name, graph_a, graph_b, source.shows, source.roots, graph_a.notes)
    in_memory_options = (
        replace(read_options, format=None)
        if is_source_name(a) or is_source_name(b)
        else read_options
    )
    sources = [
        load_source(value, read_options)
        if is_source_name(value)
        else replace(load_source([value], in_memory_options), name=name)
        for name, value in (("a", a), ("b", b))
    ]
    if is_source_name(a) and is_source_name(b):
        require_comparable([(source.name, source.graphs) for source in sources])
    notes = [f"{source.name}: {note}" for source in sources for note in source.graphs.notes]
    for source in sources:
        if len(source.graphs) != 1:
            raise InputError(
                f"{source.name} holds {len(source.graphs):,} graphs, not one; "
                f"select one, as in {source.name}@0"
            )
    for kind in ("node", "edge"):
        labeled_names = [
            source.name for source in sources if getattr(source.graphs, f"{kind}_labels")
        ]
        if len(labeled_names) == 1:
            option_name = format_option(f"{kind}_labels", False)
            notes.append(f"only {labeled_names[0]} has {kind} labels (see {option_name})")
    name = " vs ".join(source.name for source in sources)
    return NamedPair(name, sources[0].graphs, sources[1].graphs, notes=tuple(notes))


def compare_pairs(
    pairs: Sequence[NamedPair],
    specs: Sequence[ModelSpec],
    wl: TestsLike,
    settings: ModelSettings,
    read_options: ReadOptions,
) -> Comparison:
    """Run the tests in `wl` and the models in `specs` on pairs that are already read."""
    tests = parse_tests(wl, settings.device)
    settings.validate_checkpoint_use(specs)
    results = []
    with track_progress("Comparing", len(pairs)) as advance:
        for named_pair in pairs:
            results.append(_compare_pair(named_pair, tests, specs, settings))
            advance(1)
    selection = {"wl": list(tests), "models": [spec.name for spec in specs]}
    return Comparison(
        settings=selection | asdict(settings) | read_options.overrides,
        notes=tuple(dict.fromkeys(note for pair in pairs for note in pair.notes)),
        pairs=tuple(results),
    )


def _compare_pair(
    named_pair: NamedPair,
    tests: Mapping[str, Refinement],
    specs: Sequence[ModelSpec],
    settings: ModelSettings,
) -> PairResult:
    """Run the tests, the models and, if no test separates the pair, an isomorphism search."""
    graphs = named_pair.a, named_pair.b
    pair = Items.from_roots(as_graph_pair(*graphs), named_pair.roots)
    distinctions = run_tests_with_witnesses(tests, pair)
    one_wl = (
        distinctions["1-wl"] if tests.get("1-wl") is ONE_WL else compute_distinction(ONE_WL, pair)
    )
    separating_tests = [(tests[name], result) for name, result in distinctions.items() if result]
    congruence = find_congruence(pair) if has_positions(pair.graphs) else None
    if congruence:
        isomorphism = congruence.to_isomorphism()
    elif one_wl or separating_tests:
        isomorphism = IsomorphismResult("not isomorphic")
    else:
        isomorphism = find_isomorphism(pair)
    model_results = _analyze_models(specs, pair, one_wl, isomorphism, settings) if specs else []
    return PairResult(
        name=named_pair.name,
        shows=named_pair.shows,
        graphs=tuple(GraphSize(graph.num_nodes, graph.num_edges) for graph in graphs),
        wl=distinctions,
        models={name: verdict for name, _, verdict in model_results},
        roots=named_pair.roots,
        isomorphism=isomorphism.verdict,
        mapping=None if isomorphism.mapping is None else tuple(isomorphism.mapping.tolist()),
        congruence=congruence and congruence.kind,
        picture=LazyValue(
            build_picture, pair, separating_tests, model_results, isomorphism.mapping
        ),
    )


def _analyze_models(
    specs: Sequence[ModelSpec],
    pair: Items,
    one_wl: Distinction,
    isomorphism: IsomorphismResult,
    settings: ModelSettings,
) -> list[tuple[str, "SeparationAnalyzer | None", Verdict]]:
    """Return each model's name, analyzer and verdict.

    The analyzer is retained only for a drawable pair, whose picture needs the model's colours.
    """
    # These load torch, which a comparison without models must not.
    from wlkit.analysis.compare.verdicts import compute_verdict
    from wlkit.analysis.model_building import build_analyzer
    from wlkit.verification.diagnosis.pipeline import PairContext

    context = PairContext(pair, one_wl, isomorphism.mapping is not None)
    model_results = []
    for spec in specs:
        analyzer = build_analyzer(spec, pair.graphs, settings)
        retained_analyzer = analyzer if is_drawable(pair.graphs) else None
        model_results.append((spec.name, retained_analyzer, compute_verdict(analyzer, context)))
    return model_results

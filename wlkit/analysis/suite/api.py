"""Implement `wlkit.suite`: run each test and model on each category, and total the counts."""

import os
from collections import Counter
from collections.abc import Sequence
from dataclasses import asdict, fields, replace
from operator import call
from typing import Any, Literal, get_args

from wlkit.analysis.distinguishers import find_indistinguishable_pairs, validate_disjoint_names
from wlkit.analysis.picture.api import LazyValue
from wlkit.analysis.suite.categories import load_categories
from wlkit.analysis.suite.examples import SuiteExampleFinder
from wlkit.analysis.suite.pairs import compute_subsumption, list_pair_outcomes
from wlkit.docstrings import with_shared_docs
from wlkit.errors import InputError, format_option, suggest_name, validate_count
from wlkit.graphs import Graphs, Items, ReadOptions
from wlkit.graphs.domain import DomainLike
from wlkit.graphs.items import Level, validate_level
from wlkit.graphs.positions import has_positions
from wlkit.io.download import BREC_FILES
from wlkit.models.settings import ModelSettings, Weights
from wlkit.models.spec import DEFAULT_MODELS, GEOMETRIC_MODELS, Example, Models, parse_models
from wlkit.records.suite import CategoryResult, SuiteResult, TestCount
from wlkit.runtime.cluster import run_tasks
from wlkit.runtime.progress import track_progress
from wlkit.verification.classification import PairClassification
from wlkit.verification.pair_sets import PairSet
from wlkit.wl.geometric.builtin import list_default_tests
from wlkit.wl.refinement import Refinement
from wlkit.wl.registry import TestsLike, parse_tests

SuiteTable = Literal["counts", "brec", "subsumption"]


@with_shared_docs
def suite(
    sources: Graphs,
    models: Models = DEFAULT_MODELS,
    *,
    wl: TestsLike | None = None,
    pairs: str | None = None,
    level: Level = "graph",
    show: SuiteTable = "counts",
    protocol: str = "wlkit",
    seeds: int | None = None,
    max_pairs: int = 100,
    out: str | os.PathLike[str] | None = None,
    resume: bool = False,
    cluster: str | None = None,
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
) -> SuiteResult:
    """Count the pairs that each test and model separates.

    Parameters
    ----------
    sources : str, path, a list of them, or graphs
        Each source is a category, and pairs lie within one. Files of one graph are pooled.
    pairs : {"all", "consecutive"}, optional
        By default the source's own, or else all.
    level : {"graph", "node", "link"}
        What is paired: graphs, their nodes, or their edges.
    show : {"counts", "brec", "subsumption"}
        The main table: separated pairs; the same in BREC's four published columns; or the pairs
        that one test or model separates and another does not.
    protocol : {"wlkit", "rpc"}
        "rpc" is BREC's, which trains a model for each pair.
    seeds : int, optional
        How many seeds "rpc" runs, from `seed` up. By default ten, as BREC asks.
    max_pairs : int
        How many flagged pairs to list for each model and cause.
    out : path, optional
        A new directory for the result of each pair under "rpc".
    resume : bool
        Whether to resume an interrupted run of "rpc".
    {shared}

    Returns
    -------
    SuiteResult
        `wl` and `models` hold the counts by name, and `categories` the same for each source,
        with each pair's `results`.

    Examples
    --------
    >>> suite("csl", models="none", wl="1-wl,2-fwl").wl["1-wl"].undistinguished
    45
    """
    settings = ModelSettings(layers, readout, seed, device, weights)
    read_options = ReadOptions.from_arguments(locals())
    validate_count("max_pairs", max_pairs)
    validate_count("seeds", seeds, min_value=1)
    validate_level(level)
    if protocol not in ("wlkit", "rpc") or (protocol != "rpc" and (out or resume or seeds)):
        raise InputError(
            f"{format_option('protocol')} must be wlkit or rpc, and only rpc takes "
            f"{format_option('seeds')}, {format_option('out')} and {format_option('resume')}; "
            f"got {protocol!r}"
        )
    if protocol == "rpc" and level != "graph":
        raise InputError(
            f"BREC's protocol compares whole graphs; got {format_option('level', level)}"
        )
    if show not in get_args(SuiteTable):
        raise InputError(f"unknown table {show!r}. {suggest_name(str(show), get_args(SuiteTable))}")
    inputs = load_categories(sources, read_options, pairs, level)
    collections = [category.items.graphs for category in inputs]
    tests = parse_tests(list_default_tests(*collections) if wl is None else wl, device)
    if models is DEFAULT_MODELS and all(map(has_positions, collections)):
        models = GEOMETRIC_MODELS
    specs = parse_models(models, example, domain)
    model_names = [spec.name for spec in specs]
    validate_disjoint_names(tests, model_names)
    settings.validate_checkpoint_use(specs)
    if show == "brec" and [category.name for category in inputs] != list(BREC_FILES):
        raise InputError(f"{format_option('show', 'brec')} needs BREC as the only source")

    tasks: dict[tuple[int, str], tuple[Any, ...]] = {}
    for index, (_, items, query_pairs, _) in enumerate(inputs):
        tasks |= {
            (index, name): (_count_test_verdicts, test, items, query_pairs)
            for name, test in tests.items()
        }
        if specs and protocol == "wlkit":
            from wlkit.analysis.suite.counts import count_model_verdicts

            arguments = settings.resolve_paths(), items, query_pairs, max_pairs
            tasks |= {
                (index, spec.name): (count_model_verdicts, spec, *arguments) for spec in specs
            }
    task_results: dict[tuple[int, str], tuple[Any, PairClassification]] = {}
    with track_progress("Counting", len(tasks)) as advance:
        for key, task_result in zip(
            tasks, run_tasks(call, list(tasks.values()), cluster), strict=True
        ):
            task_results[key] = task_result
            advance(1)
    verdict_names: dict[str, str] = {}
    if specs and protocol == "rpc":
        from wlkit.analysis.suite import rpc

        task_results |= rpc.count_by_rpc(
            specs, inputs, settings, seeds or rpc.DEFAULT_SEED_COUNT, out, resume, cluster
        )
        verdict_names = rpc.VERDICT_NAMES

    categories = []
    for index, category_input in enumerate(inputs):
        counts = {name: task_results[index, name][0] for name in (*tests, *model_names)}
        classifications = {name: task_results[index, name][1] for name in counts}
        categories.append(
            CategoryResult(
                name=category_input.name,
                graphs=len(category_input.items.graphs),
                pairs=len(category_input.query_pairs),
                wl={name: counts[name] for name in tests},
                models={name: counts[name] for name in model_names},
                results=list_pair_outcomes(category_input, classifications, tests, verdict_names),
                source_graphs=category_input.items.graphs,
                classifications=classifications,
            )
        )
    example_finder = SuiteExampleFinder(
        inputs,
        categories,
        tests,
        specs if protocol == "wlkit" else [],
        settings,
        read_options,
    )
    options = {"wl": list(tests), "models": model_names, "pairs": pairs, "protocol": protocol}
    return SuiteResult(
        settings=options | {"show": show} | asdict(settings) | read_options.overrides,
        notes=tuple(f"{c.name}: {note}" for c in inputs for note in c.items.graphs.notes),
        level=level,
        graphs=sum(category.graphs for category in categories),
        pairs=sum(category.pairs for category in categories),
        wl={name: _sum_counts([c.wl[name] for c in categories]) for name in tests},
        models={name: _sum_counts([c.models[name] for c in categories]) for name in model_names},
        categories=tuple(categories),
        subsumption=compute_subsumption([c.classifications for c in categories])
        if show == "subsumption"
        else None,
        commands=example_finder.build_commands(),
        examples=LazyValue(example_finder.build_examples),
    )


def _count_test_verdicts(
    test: Refinement, items: Items, query_pairs: PairSet
) -> tuple[TestCount, PairClassification]:
    """Classify `query_pairs` with `test`, and return the counts with the classification."""
    collapsed = find_indistinguishable_pairs(test, items, query_pairs)
    count = TestCount(test.title, len(collapsed), len(query_pairs) - len(collapsed))
    return count, PairClassification.from_proved(collapsed)


def _sum_counts(counts: Sequence[Any]) -> Any:
    """Sum one test's or model's count records over the categories.

    Flagged pairs stay with their category, so the total of several categories lists none.
    """
    if len(counts) == 1:
        return counts[0]
    sums: dict[str, Any] = {}
    for name in (field.name for field in fields(counts[0])):
        values = [getattr(count, name) for count in counts]
        if name in ("seed", "reliable"):  # these are equal in all categories
            continue
        if None in values or isinstance(values[0], int):
            sums[name] = None if None in values else sum(values)
        elif name == "causes":
            sums[name] = dict(sum(map(Counter, values), Counter()))
        elif name == "by_seed":
            sums[name] = tuple(map(_sum_counts, zip(*values, strict=True)))
        elif name == "flagged_pairs":
            sums[name] = ()
    return replace(counts[0], **sums)

"""The `check` command: test a model's soundness and input usage, and compare it with WL tests."""

import os
from contextlib import suppress
from dataclasses import asdict, replace
from typing import Any

import numpy as np

from wlkit.analysis import replay
from wlkit.analysis.check.counterexample import build_counterexample, find_smallest_pair
from wlkit.analysis.check.geometry import (
    compare_with_geometric_tests,
    list_required_motions,
    require_position_input,
)
from wlkit.analysis.check.inputs import describe_inputs, get_output_level, resolve_domain
from wlkit.analysis.check.ladder import (
    EDGE_LABELED,
    EDGE_LABELED_SUITE,
    LARGE_SUITES,
    NODE_LABELED,
    UNLABELED,
    LadderGraphs,
    build_ladder,
    build_link_ladder,
)
from wlkit.analysis.check.levels import (
    GEOMETRIC_LEVELS,
    LEVELS,
    LINK_LEVELS,
    HierarchyComparison,
    LevelFindings,
    resolve_levels,
)
from wlkit.analysis.check.probing import (
    is_sound_on_directed,
    measure_input_usage,
    probe_model,
    relabel_to_vocabulary,
)
from wlkit.data.features import LINK_INPUT, TooManyLabelsError
from wlkit.docstrings import with_shared_docs
from wlkit.errors import InputError, format_option
from wlkit.graphs import Graph, Graphs, Items, ReadOptions, concat_graphs
from wlkit.graphs.domain import DomainLike
from wlkit.io import is_source_name, load_source
from wlkit.models.settings import ModelSettings, Weights
from wlkit.models.spec import Example, Model, ModelSpec, parse_model
from wlkit.records.base import AnalysisMethod
from wlkit.records.check import CheckResult
from wlkit.verification.analyzer import SeparationAnalyzer
from wlkit.verification.pair_sets import PairSet
from wlkit.verification.properties import input_usage, probes
from wlkit.verification.properties.clouds import find_position_inputs
from wlkit.verification.properties.large_probes import count_affordable_graphs
from wlkit.verification.properties.symmetry import check_symmetry
from wlkit.wl.color.one_wl import ONE_WL
from wlkit.wl.registry import TestLike, is_refinement_of

_OUTCOME_BY_STATUS = {"matches": "passed", "falls short": "failed", "undecided": "inconclusive"}
_MAX_HARD_PAIRS = 4
_MAX_PAIR_ELEMENTS = 2 * 10**7  # written by one pass over one graph of a large pair


@with_shared_docs
def check(
    model: Model,
    *,
    expect: TestLike | None = None,
    symmetry: str | None = None,
    layers: int | None = None,
    example: Example = None,
    domain: DomainLike = None,
    graphs: Graphs = None,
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
) -> CheckResult:
    """Test a model's soundness, find which inputs it reads, and compare it with the WL tests.

    Parameters
    ----------
    expect : str or Refinement, optional
        A test that the model must match to pass.
    symmetry : {"se3", "e3"}, optional
        Fail unless the model respects translation and rotation, and for "e3" reflection. To
        `expect` a geometric test implies "se3".
    layers : int, optional
        The number of rounds of a test that the model must match. By default, its measured depth.
    graphs : str, path, a list of them, or graphs, optional
        Your own graphs, on which soundness is tested too. The read options below apply to them.
    weights : {"fresh", "given"} or a safetensors file, optional
        By default "fresh", which tests the architecture. The others test one set of weights.
    {shared}

    Returns
    -------
    CheckResult
        `outcome` is "passed", "failed" or "inconclusive". `inputs` holds what the model was
        given, `reads` those that reach the output, `levels` the result for each test, and
        `counterexample` the smallest pair that the model misses.

    Examples
    --------
    >>> check("gcn-mean").counterexample.edge_lists
    ([(0, 1), (0, 2)], [(0, 1), (0, 2), (1, 2)])
    """
    requested_settings = ModelSettings(
        ModelSettings.layers if layers is None else layers, readout, seed, device, weights
    )
    read_options = ReadOptions.from_arguments(locals())
    return check_model(
        parse_model(model, example, domain),
        expect,
        layers,
        load_user_graphs(graphs, read_options),
        requested_settings,
        symmetry,
    )


def load_user_graphs(graphs: Graphs, read_options: ReadOptions) -> Graph | None:
    """Load and concatenate the `graphs` argument. Without one, reject any read option."""
    if graphs is None:
        for name in read_options.overrides:
            raise InputError(
                f"{format_option(name)} applies to {format_option('graphs')}, which was not given"
            )
        return None
    is_source_list = isinstance(graphs, list | tuple) and all(map(is_source_name, graphs))
    user_graphs = concat_graphs(
        [
            load_source(source, read_options).graphs
            for source in (graphs if is_source_list else [graphs])
        ]
    )
    if not user_graphs.num_nodes:
        raise InputError(f"{format_option('graphs')} contains no nodes")
    return user_graphs


def check_model(
    spec: ModelSpec,
    expect: TestLike | None,
    layers: int | None,
    user_graphs: Graph | None,
    requested_settings: ModelSettings,
    symmetry: str | None = None,
) -> CheckResult:
    """Run `check` on parsed arguments.

    `requested_settings` are those that the user gave, which the replay commands repeat.
    """
    expects_geometry = expect is not None and any(
        is_refinement_of(expect, name) for name in GEOMETRIC_LEVELS
    )
    required_motions = list_required_motions(symmetry or ("se3" if expects_geometry else None))
    settings = replace(requested_settings, weights=requested_settings.weights or "fresh")
    settings.validate_checkpoint_use([spec])
    analyzer, probe_graphs, rejected_probe_count, omitted_count, extent = probe_model(
        spec, user_graphs, settings
    )
    soundness, domain = analyzer.soundness, resolve_domain(analyzer.model, user_graphs)
    depth, depth_from = (
        analyzer.depth if layers is None or not spec.is_user_defined else (layers, "its layers")
    )
    reads = measure_input_usage(analyzer)
    if required_motions:
        require_position_input(analyzer.model)
    motions = check_symmetry(analyzer, user_graphs) if soundness.finite else {}
    options = replay.collect_nondefault_options(spec, requested_settings)
    if expects_geometry or any(
        any(reads.fields.get(name, ())) for name in find_position_inputs(analyzer.model)
    ):
        # A receptive field counts no rounds of a test of angles, or of a model with its own edges.
        depth, depth_from = (depth, depth_from) if depth_from == "its layers" else (None, None)
        findings = compare_with_geometric_tests(analyzer, spec, motions, expect, depth, options)
    else:
        findings = _compare_with_tests(analyzer, spec, expect, depth, options)
    levels, expected = findings.levels, findings.expected

    if soundness.faults or any(motions[name].status == "broken" for name in required_motions):
        outcome = "failed"
    elif expected:
        outcome = _OUTCOME_BY_STATUS[levels[expected].status if levels else "undecided"]
    else:
        outcome = "passed"
    arguments = [
        "check",
        replay.format_model_argument(spec),
        *(["--expect", expected] if expected else []),
    ]
    if user_graphs is not None and soundness.graph is not None:
        arguments += ["--graphs", replay.save_temporary_graph(soundness.graph)]
    options = options | {
        name: value for name, value in (("layers", layers), ("symmetry", symmetry)) if value
    }
    return CheckResult(
        settings=asdict(settings) | {"layers": layers},
        input_notes=user_graphs.notes if user_graphs else (),
        omitted_graph_count=omitted_count,
        tested_node_labels=findings.has_node_labels,
        model=spec.name,
        outcome=outcome,
        passed=outcome == "passed",
        inputs=describe_inputs(analyzer, probe_graphs, user_graphs),
        domain=domain.terms,
        level=get_output_level(analyzer.model),
        method=findings.method,
        deterministic=soundness.deterministic,
        permutation_invariant=soundness.permutation_invariant,
        batch_independent=soundness.batch_independent,
        finite=soundness.finite,
        sound_on_directed=is_sound_on_directed(analyzer, domain),
        culprit=soundness.culprit,
        fault_at=soundness.fault_at,
        evidence=soundness.evidence,
        unregistered_parameters=soundness.unregistered_parameters,
        error=soundness.error,
        probed=extent,
        skipped=rejected_probe_count + findings.rejected_count,
        reads=reads,
        symmetry={name: result.status for name, result in motions.items()} or None,
        motions=motions,
        radius=findings.radius,
        unused_parameters=tuple(input_usage.find_unused_parameters(analyzer, probe_graphs))
        if soundness.finite
        else (),
        depth=depth,
        depth_from=depth_from,
        levels=dict(levels),
        ladder=dict(findings.counts),
        inconclusive=findings.inconclusive_count,
        open_pair=findings.open_pair,
        matched_level=findings.matched_level,
        matches_1wl={"matches": True, "falls short": False}.get(levels["1-wl"].status)
        if "1-wl" in levels
        else None,
        beyond_1wl=findings.beyond_1wl,
        counterexample=findings.counterexample,
        expect=expected,
        command=None if outcome == "passed" else replay.format_command(arguments, options),
    )


def _compare_with_tests(
    analyzer: SeparationAnalyzer,
    spec: ModelSpec,
    expect: TestLike | None,
    depth: int | None,
    options: dict[str, Any],
) -> LevelFindings:
    """Compare a model that reads no coordinates with each level, for `depth` rounds."""
    soundness = analyzer.soundness
    level_names = LINK_LEVELS if analyzer.model.adapter.schema.takes_links else LEVELS
    tests, expected = resolve_levels(expect, level_names)
    ladder, rejected_ladder_count = _select_ladder_graphs(analyzer, spec)

    items = replace(ladder.items, graphs=relabel_to_vocabulary(analyzer.model, ladder.graphs))
    levels, level_counts, counterexample, open_pair = {}, {}, None, None
    if soundness.faults:
        beyond_1wl, method, inconclusive_count = _evaluate_hard_pairs(analyzer, items, ladder.pairs)
    else:
        classification = analyzer.classify_pairs(items, ladder.pairs)
        assert classification.method
        method, inconclusive_count = classification.method, len(classification.inconclusive)
        if inconclusive_count:
            a, b = find_smallest_pair(ladder, classification.inconclusive.to_array())
            roots_option = replay.format_roots_option(ladder.get_pair_roots(a, b))
            open_pair = " ".join([ladder.format_pair_name(a, b), *roots_option])
        comparison = HierarchyComparison(ladder, tests, classification, depth)
        levels = {name: comparison.evaluate_level(name) for name in tests}
        level_counts = {
            name: comparison.count_by_label_kind(name, level.rounds)
            for name, level in levels.items()
        }
        beyond_1wl = not levels["1-wl"].within
        for level_name in filter(None, (expected, "1-wl")):
            if counterexample is None and levels[level_name].status == "falls short":
                missed_pairs = classification.collapsed.iter_unequal(
                    comparison.get_keys(level_name, levels[level_name].rounds)
                )
                graph_indices = find_smallest_pair(ladder, np.array(list(missed_pairs)))
                labeled_ladder = replace(ladder, graphs=items.graphs)
                counterexample = build_counterexample(
                    analyzer,
                    spec,
                    labeled_ladder,
                    graph_indices,
                    level_name,
                    options,
                )

    return LevelFindings(
        method,
        expected,
        levels,
        level_counts,
        inconclusive_count,
        open_pair,
        counterexample,
        beyond_1wl,
        level_names,
        rejected_ladder_count,
        ladder.graphs.node_labels is not None,
    )


def _select_ladder_graphs(
    analyzer: SeparationAnalyzer, spec: ModelSpec
) -> tuple[LadderGraphs, int]:
    """Return the ladder graphs that the model accepts, and how many its transform rejected.

    Labelled graphs are included if their labels reach the model as different inputs, and
    edge-labelled ones only if the model also requires edge features.
    """
    model, schema = analyzer.model, analyzer.model.adapter.schema
    full_ladder = build_link_ladder() if schema.takes_links else build_ladder()
    needs_edge_features = (
        spec.is_user_defined
        and any(
            input_spec.required and schema.get_attribute(name) in ("edge_attr", "edge_type")
            for name, input_spec in schema.specs.items()
        )
        and EDGE_LABELED in full_ladder.label_kinds
    )
    kinds = [UNLABELED]
    for kind in (NODE_LABELED, EDGE_LABELED) if needs_edge_features else (NODE_LABELED,):
        with suppress(TooManyLabelsError):
            fields = model.adapter.encode_graphs(
                relabel_to_vocabulary(model, full_ladder[full_ladder.label_kinds == kind].graphs)
            ).fields
            granularity = "node" if kind == NODE_LABELED else "edge"
            if any(
                field.per == granularity and np.ptp(field.values, axis=0).any()
                for name, field in fields.items()
                if name != LINK_INPUT
            ):
                kinds.append(kind)
    if model.adapter.vocabulary == (None,):
        kinds = [UNLABELED]
    ladder = full_ladder[
        np.isin(full_ladder.label_kinds, kinds)
        & ((full_ladder.suite_indices != EDGE_LABELED_SUITE) | (EDGE_LABELED in kinds))
    ]
    encoded = model.adapter.encode_graphs(relabel_to_vocabulary(model, ladder.graphs))
    is_inside = model.domain.mask_graphs(ladder.graphs)
    is_small = (ladder.suite_indices < LARGE_SUITES[0]) & is_inside
    is_accepted = is_small.copy()
    is_accepted[is_small] = probes.find_accepted_graphs(model, encoded[is_small])
    for suite_index in () if analyzer.soundness.faults else LARGE_SUITES:
        pairs = np.flatnonzero(ladder.suite_indices == suite_index).reshape(-1, 2)
        pairs = pairs[is_inside[pairs].all(1)]
        count = count_affordable_graphs(model, encoded[pairs[:, 1]], _MAX_PAIR_ELEMENTS)
        is_accepted[pairs[:count]] = True
    return ladder[is_accepted], int((is_small & ~is_accepted).sum())


def _evaluate_hard_pairs(
    analyzer: SeparationAnalyzer, items: Items, pairs: PairSet
) -> tuple[bool | None, AnalysisMethod, int]:
    """Test an unsound model on a few pairs that 1-WL cannot separate.

    Such a model is slow to evaluate and gets no level, so the other pairs are skipped. Return
    whether it separates any (None if that shows nothing), the method and the inconclusive count.
    """
    soundness = analyzer.soundness
    if soundness.error or not (analyzer.is_comparable_to_wl and soundness.finite):
        return None, analyzer.describe_method(0, analyzer.compute_proof(items[np.arange(0)])), 0
    hard_pairs = pairs.select_equal(ONE_WL.compute_keys(items, None)).to_array()[:_MAX_HARD_PAIRS]
    classification = analyzer.classify_pairs(items, PairSet.from_pairs(len(items), hard_pairs))
    assert classification.method
    unseparated_count = len(classification.collapsed) + len(classification.inconclusive)
    return (
        unseparated_count < len(hard_pairs),
        classification.method,
        len(classification.inconclusive),
    )

"""Test a model's soundness and input usage on probe graphs that have every input it accepts."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from wlkit.analysis.check.inputs import measure_type_usage, resolve_domain
from wlkit.analysis.check.ladder import build_ladder
from wlkit.analysis.model_building import load_model_under_test
from wlkit.data.features import EDGE_INPUT_NAMES, NODE_INPUT_NAMES
from wlkit.errors import InputError, ModelError
from wlkit.graphs import Graph, Labels, concat_graphs
from wlkit.graphs.domain import Domain
from wlkit.graphs.positions import replace_positions
from wlkit.models.input_schema import MissingPositionsError
from wlkit.models.settings import ModelSettings
from wlkit.models.spec import ModelSpec
from wlkit.models.under_test import ModelUnderTest
from wlkit.records.check import ColumnUsage, InputUsage, ProbeExtent
from wlkit.runtime.kernels import Array
from wlkit.verification.analyzer import SeparationAnalyzer
from wlkit.verification.properties import input_usage, probes
from wlkit.verification.properties.clouds import generate_positions
from wlkit.verification.properties.invariance import check_invariance
from wlkit.verification.properties.large_probes import (
    PROBED_DEGREE,
    PROBED_NODES,
    build_large_probes,
    measure_extent,
)

_MAX_USER_PROBE_SIZE = 300_000  # the total of nodes and arcs in the user's graphs that are tested
# Up to this many graphs are each tested three times, since equal sort keys make a model depend
# on node order only under some permutations.
_MAX_REPEATED_GRAPHS = 8


class ProbeResult(NamedTuple):
    """A model's analyzer after the soundness tests, with the probes that were used."""

    analyzer: SeparationAnalyzer
    graphs: Graph  # the generated probes that the model accepted, encoded
    rejected_count: int  # probes that the model's transform rejected
    omitted_count: int  # user's graphs beyond `_MAX_USER_PROBE_SIZE`
    extent: ProbeExtent


def probe_model(spec: ModelSpec, user_graphs: Graph | None, settings: ModelSettings) -> ProbeResult:
    """Build the model, and test its soundness on generated probes and on `user_graphs`."""
    reference_graphs = build_ladder().graphs if user_graphs is None else user_graphs
    if user_graphs is not None:
        spec.domain.validate_graphs(user_graphs)
    try:
        model = load_model_under_test(spec, reference_graphs, settings)
    except MissingPositionsError:
        if user_graphs is not None:
            raise
        reference_graphs = replace_positions(reference_graphs, generate_positions(reference_graphs))
        model = load_model_under_test(spec, reference_graphs, settings)
    feature_samples = (
        dict(probes.generate_feature_samples(model.adapter.input_specs))
        if spec.is_user_defined
        else {}
    )
    user_probes = []
    omitted_count = 0
    if user_graphs is not None:
        graph_indices, omitted_count = _sample_user_graphs(user_graphs, settings.seed)
        encoded = model.adapter.encode_graphs(user_graphs)[graph_indices]
        feature_samples |= probes.collect_feature_samples(encoded, model.adapter.input_specs)
        generated_fields = probes.assign_features(encoded, feature_samples).fields
        user_probes.append(replace(encoded, fields={**generated_fields, **encoded.fields}))
    elif not spec.is_user_defined:
        feature_samples |= probes.collect_feature_samples(
            model.adapter.encode_graphs(relabel_to_vocabulary(model, reference_graphs)),
            model.adapter.input_specs,
        )
    domain = resolve_domain(model, user_graphs)
    max_nodes = min(domain.max_nodes or PROBED_NODES, PROBED_NODES)
    max_degree = min(domain.max_degree or PROBED_DEGREE, PROBED_DEGREE, 2 * max_nodes // 3)
    large_probes = build_large_probes(model, feature_samples, max_nodes, max_degree)
    options = probes.ProbeOptions(bool(domain.directed), bool(domain.loops))
    generated = concat_graphs(probes.build_probe_graphs(feature_samples, options))
    generated = generated[domain.mask_graphs(generated)]
    if np.count_nonzero(generated.arc_counts) < 2:
        raise InputError(f"the domain {','.join(model.domain.terms)} is too small to be probed")
    candidates = concat_graphs([generated, *user_probes, *large_probes])
    candidates = candidates[domain.mask_graphs(candidates)]
    is_accepted = probes.find_accepted_graphs(model, candidates)
    runs, error = probes.find_runnable_graphs(model, candidates[is_accepted])
    tested = np.flatnonzero(is_accepted)[runs]
    analyzer = SeparationAnalyzer.from_probes(model, candidates[tested], feature_samples)
    soundness = replace(
        analyzer.soundness,
        unregistered_parameters=model.adapter.unregistered_parameters,
        error=str(error) if error else analyzer.invariance.error,
    )
    tested_with_edges = tested[candidates.arc_counts[tested] > 0]
    generated_indices = tested_with_edges[tested_with_edges < len(generated)]
    return ProbeResult(
        replace(analyzer, invariance=analyzer.invariance._replace(soundness=soundness)),
        candidates[generated_indices if len(generated_indices) else tested[:16]],
        int((~is_accepted).sum()),
        omitted_count,
        ProbeExtent(*measure_extent(candidates[tested])),
    )


def is_sound_on_directed(analyzer: SeparationAnalyzer, domain: Domain) -> bool | None:
    """Return whether the model is sound on directed graphs, or None if that was not tested."""
    if domain.directed:
        return not analyzer.soundness.faults
    model, graphs = analyzer.model, probes.build_directed_probes(analyzer.feature_samples)
    graphs = concat_graphs([graphs[domain.mask_graphs(graphs)]] * 3)  # for several permutations
    if analyzer.soundness.faults or not len(graphs):
        return None
    try:
        graphs = graphs[probes.find_accepted_graphs(model, graphs)]
        return not check_invariance(model, graphs, analyzer.state).soundness.faults
    except ModelError:
        return False


def _sample_user_graphs(graphs: Graph, seed: int) -> tuple[Array, int]:
    """Return the indices of a random sample of non-empty graphs, and how many did not fit."""
    permutation = np.random.default_rng(seed).permutation(len(graphs))
    fits = np.cumsum((graphs.sizes + graphs.arc_counts)[permutation]) <= _MAX_USER_PROBE_SIZE
    fits[:1] = True
    graph_indices = np.tile(permutation[fits], 3 if len(graphs) <= _MAX_REPEATED_GRAPHS else 1)
    return graph_indices[graphs.sizes[graph_indices] > 0], int((~fits).sum())


def relabel_to_vocabulary(model: ModelUnderTest, graphs: Graph) -> Graph:
    """Replace the ladder's labels 1 and 2 by labels that a saved model was trained on."""
    if model.adapter.vocabulary is None:
        return graphs
    values = model.adapter.vocabulary[:2]
    codes = (graphs.node_labels or Labels.unlabeled(graphs.num_nodes)).codes
    labels = Labels(codes % len(values), values)
    return replace(graphs, node_labels=labels, edge_labels=None)


def measure_input_usage(analyzer: SeparationAnalyzer) -> InputUsage:
    """Find which input columns, edge weights and edge directions reach the model's output."""
    usage = input_usage.find_used_columns(analyzer, analyzer.feature_samples)

    by_attribute: dict[str, ColumnUsage] = {}  # the columns of all types, in order
    for name, columns in usage.items():
        by_attribute.setdefault(analyzer.model.adapter.schema.get_attribute(name), []).extend(
            columns
        )

    def is_input_used(name: str) -> bool | None:
        columns = by_attribute.get(name, [None])
        return None if None in columns and True not in columns else any(columns)

    node_input = next((name for name in NODE_INPUT_NAMES if name in by_attribute), "x")
    edge_input = next((name for name in EDGE_INPUT_NAMES[:2] if name in by_attribute), "edge_attr")
    return InputUsage(
        node_columns=by_attribute.get(node_input),
        edge_columns=by_attribute.get(edge_input),
        edge_attr=is_input_used(edge_input),
        edge_weight=is_input_used("edge_weight"),
        direction=input_usage.uses_edge_direction(analyzer, analyzer.feature_samples),
        fields=usage,
        types=measure_type_usage(analyzer),
    )

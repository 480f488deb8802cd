"""Select and diagnose the smallest pair that a level separates and a model collapses."""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from wlkit.analysis import replay
from wlkit.analysis.check.ladder import LadderGraphs
from wlkit.analysis.compare.verdicts import compute_verdict
from wlkit.analysis.picture.api import build_picture
from wlkit.graphs import Items
from wlkit.graphs.domain import mask_disconnected_graphs
from wlkit.graphs.positions import has_positions
from wlkit.io.writing import encode_graphs
from wlkit.models.spec import ModelSpec
from wlkit.records.check import Counterexample
from wlkit.records.compare import GraphSize
from wlkit.runtime.kernels import Array
from wlkit.verification.analyzer import SeparationAnalyzer
from wlkit.verification.diagnosis.pipeline import PairContext
from wlkit.wl.api import compute_distinction
from wlkit.wl.color.one_wl import ONE_WL


def find_smallest_pair(ladder: LadderGraphs, pairs: Array) -> Array:
    """Return the smallest row of `pairs`, graph indices of shape [pair_count, 2].

    Connected graphs of equal size come first; then fewer nodes, no labels and fewer edges.
    """
    graphs = ladder.graphs
    sizes = graphs.sizes[pairs]
    is_irregular = mask_disconnected_graphs(graphs)[pairs].any(axis=1) | (
        sizes[:, 0] != sizes[:, 1]
    )
    costs = (graphs.arc_counts[pairs], ladder.label_kinds[pairs], sizes)
    return pairs[np.lexsort((*(cost.sum(axis=1) for cost in costs), is_irregular))[0]]


def build_counterexample(
    analyzer: SeparationAnalyzer,
    spec: ModelSpec,
    ladder: LadderGraphs,
    graph_indices: Array,
    level: str,
    options: dict[str, Any],
) -> Counterexample:
    """Diagnose the two ladder graphs at `graph_indices`, and write code that reproduces it.

    `options` are the command-line options that the reproduction needs.
    """
    graphs = ladder[graph_indices].graphs
    # Encode the whole ladder, so that the pair keeps its inputs even if it lacks some labels.
    roots = ladder.get_pair_roots(*graph_indices)
    pair = Items.from_roots(
        replace(
            graphs,
            fields={
                **graphs.fields,
                **analyzer.model.adapter.encode_graphs(ladder.graphs)[graph_indices].fields,
            },
        ),
        roots,
    )
    verdict = compute_verdict(analyzer, PairContext(pair, compute_distinction(ONE_WL, pair)))
    name = ladder.format_pair_name(*graph_indices)
    # A pair with coordinates is scaled to the model, so the zoo does not hold it.
    source = replay.save_temporary_json(graphs) if has_positions(graphs) else name
    arguments = ["compare", source, "--models", replay.format_model_argument(spec)]
    arguments += replay.format_roots_option(roots)
    if not graphs.node_labels:
        arguments.append("--no-node-labels")
    unlabeled = replace(graphs, node_labels=None, edge_labels=None, fields={})
    nx_graphs = [graph.to_networkx() for graph in graphs]
    node_labels = tuple([color for _, color in graph.nodes(data="label")] for graph in nx_graphs)
    edge_labels = tuple(
        [label for *_, label in sorted(graph.edges(data="label"))] for graph in nx_graphs
    )
    return Counterexample(
        name=name,
        level=level,
        graphs=tuple(GraphSize(graph.num_nodes, graph.num_edges) for graph in graphs),
        graph6=tuple(encode_graphs(unlabeled, "graph6").decode().split()),
        roots=roots,
        edge_lists=tuple(sorted(graph.edges) for graph in nx_graphs),
        labels=node_labels if graphs.node_labels else None,
        edge_labels=edge_labels if graphs.edge_labels else None,
        positions=tuple(g.fields["pos"].values.tolist() for g in graphs)
        if has_positions(graphs)
        else None,
        distance=verdict.distance,
        noise=verdict.noise,
        likely_cause=str(verdict.explanation),
        proved=verdict.proved,
        fix=verdict.fix,
        lost_at=verdict.lost_at,
        source_line=verdict.source_line,
        command=replay.format_command(arguments, options),
        pytest=replay.format_pytest_case(
            spec, graphs, options | ({"roots": roots} if roots else {})
        ),
        picture=partial(build_picture, Items.from_roots(graphs, roots)),
    )

"""Probe graphs: small graphs that have every input feature that a model accepts."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import torch

from wlkit.data.features import LINK_INPUT, InputSpec, mark_default_links
from wlkit.errors import ModelError, WLKitError
from wlkit.graphs import Graph, Items, concat_graphs
from wlkit.graphs.fields import Field, Fields
from wlkit.models.isolation import build_model_error, isolate_global_state
from wlkit.models.under_test import ModelUnderTest
from wlkit.runtime.kernels import Array
from wlkit.runtime.user_code.errors import is_out_of_memory
from wlkit.verification.properties.clouds import generate_positions, is_position_field
from wlkit.wl.hashing import combine_keys

_MAX_SAMPLE_ROWS = 64


class ProbeOptions(NamedTuple):
    """Whether the probe graphs include directed graphs and self-loops."""

    directed: bool
    loops: bool

    @classmethod
    def from_graphs(cls, graphs: Graph) -> "ProbeOptions":
        """Enable the options that occur in `graphs`."""
        return cls(graphs.directed, graphs.num_loops > 0)


def collect_feature_samples(graphs: Graph, input_specs: Mapping[str, InputSpec]) -> Fields:
    """Return distinct valid rows for each input, sampled from the fields of encoded `graphs`."""
    rng = np.random.default_rng(0)
    feature_samples: dict[str, Field] = {}
    for name, (per, values) in graphs.fields.items():
        if name in input_specs and input_specs[name].role == "type":
            # Types that were drawn at random from the graphs' would rarely fit an edge type.
            feature_samples |= generate_feature_samples({name: input_specs[name]})
            continue
        rows = values if len(values) else input_specs[name].build_default_row()
        rows = rows[rng.permutation(len(rows))[: 1000 * _MAX_SAMPLE_ROWS]]
        flat = rows.reshape(len(rows), -1)
        # Keep each column's minimum and maximum, so that every varying column varies in the sample.
        row_indices = np.concatenate(
            [flat.argmin(0), flat.argmax(0), np.arange(min(_MAX_SAMPLE_ROWS, len(rows)))]
        )
        feature_samples[name] = Field(per, np.unique(rows[row_indices], axis=0))
    return feature_samples


def generate_feature_samples(input_specs: Mapping[str, InputSpec]) -> Fields:
    """Generate valid rows for each input that vary in every column that its spec lets vary."""
    rng = np.random.default_rng(0)
    feature_samples = {}
    for name, input_spec in input_specs.items():
        shape = (8, *input_spec.shape)
        if input_spec.cardinalities:
            rows = (
                np.arange(8)[:, None] + rng.integers(8, size=input_spec.width)
            ) % input_spec.cardinalities
        elif input_spec.examples is not None:
            rows = input_spec.examples
            shape = rows.shape
        else:
            rows = rng.permuted(np.tile(np.arange(2, 10)[:, None] / 4, input_spec.width), axis=0)
        feature_samples[name] = Field(input_spec.per, rows.reshape(shape))
    return feature_samples


def assign_features(graphs: Graph, feature_samples: Fields, mixed: bool = True) -> Graph:
    """Return `graphs` with rows of `feature_samples` as their fields.

    Rows are chosen pseudorandomly if `mixed` is set; otherwise the first row is used everywhere.
    The two arcs of an undirected edge get the same row.
    """
    endpoints = graphs.arcs if graphs.directed else np.sort(graphs.arcs, axis=1)
    identifiers = {
        "graph": np.arange(len(graphs)),
        "node": np.arange(graphs.num_nodes),
        "edge": endpoints,
    }
    fields = {}
    for salt, (name, (per, rows)) in enumerate(feature_samples.items()):
        salts = np.full(len(identifiers[per]), salt)
        row_indices = combine_keys(identifiers[per], salts) % np.uint64(len(rows) if mixed else 1)
        fields[name] = Field(
            per, mark_default_links(graphs) if name == LINK_INPUT else rows[row_indices]
        )
        if is_position_field(name, fields[name]):  # coincident points have no direction or angle
            fields[name] = Field(per, generate_positions(graphs)[:, : rows.shape[1]])
    return replace(graphs, fields=fields)


def build_asymmetric_graph(node_count: int, directed: bool = False) -> Graph:
    """Return a reproducible connected graph with little symmetry: a path with random chords."""
    rng = np.random.default_rng([node_count, 0])
    edges = np.argwhere(
        np.triu(rng.random((node_count, node_count)) < 2.5 / node_count, 2)
        | np.eye(node_count, k=1, dtype=bool)
    )
    return Graph.from_edges([node_count], rng.permuted(edges, axis=1), directed=directed)


def build_probe_graphs(feature_samples: Fields, options: ProbeOptions) -> list[Graph]:
    """Return the encoded graphs on which invariance is tested.

    Order-dependent tie-breaking shows only with equal features and in some node orders. The
    symmetric graphs therefore have constant features, and each is repeated three times.
    """

    def build_graph(node_count: int, *edges: tuple[int, int]) -> Graph:
        return Graph.from_edges([node_count], np.array(edges))

    def list_cycle(length: int, first: int = 0) -> list[tuple[int, int]]:
        return [(first + i, first + (i + 1) % length) for i in range(length)]

    varied = [
        build_graph(3, (0, 1), (1, 2)),
        build_graph(4, *list_cycle(4)),
        *map(build_asymmetric_graph, (5, 7, 9, 12, 35)),
    ]
    varied += [
        build_graph(5, *list_cycle(3), (2, 3)),
        build_graph(7, *list_cycle(3), *list_cycle(4, 3)),
        build_graph(1),
    ]
    if options.loops:
        varied.append(build_graph(5, *list_cycle(4), (3, 4), (0, 0), (4, 4)))
    symmetric = [
        build_graph(6, *list_cycle(6)),
        build_graph(9, *list_cycle(9)),
        build_graph(9, *list_cycle(9)[:-1]),
    ]
    symmetric.append(build_graph(8, *list_cycle(4), *list_cycle(4, 4), (0, 4)))
    batches = [
        assign_features(concat_graphs(varied), feature_samples),
        assign_features(concat_graphs(symmetric * 3), feature_samples, mixed=False),
    ]
    if options.directed:
        batches.append(build_directed_probes(feature_samples))
    return [graph for batch in batches for graph in batch]


def build_directed_probes(feature_samples: Fields) -> Graph:
    """Return encoded graphs in which no arc has a reverse arc."""
    directed = [build_asymmetric_graph(n, directed=True) for n in (4, 8)]
    return assign_features(concat_graphs(directed), feature_samples)


def find_accepted_graphs(model: ModelUnderTest, graphs: Graph) -> Array:
    """Return a mask of the encoded `graphs` that the model's transform accepts.

    Raise `ModelError` if it rejects all of them.
    """
    if not model.adapter.has_transform:
        return np.ones(len(graphs), bool)
    rejected: dict[int, Exception] = {}
    with isolate_global_state(0, torch.float64):
        for index, graph in enumerate(graphs):
            try:
                model.adapter.prepare_inputs(model.module, graph, torch.device("cpu"), False)
            except Exception as error:
                if isinstance(error, WLKitError) or is_out_of_memory(error):
                    raise
                rejected[index] = error
    if len(rejected) == len(graphs) > 0:
        raise build_model_error(
            model.name, "applying its transform to each probe graph", rejected[len(graphs) - 1]
        )
    return ~np.isin(np.arange(len(graphs)), list(rejected))


def find_runnable_graphs(model: ModelUnderTest, graphs: Graph) -> tuple[Array, ModelError | None]:
    """Return a mask of the encoded `graphs` on which the model runs, and the first error.

    Raise that error if no graph runs, or if the model fails only on several graphs together.
    """

    def find_error(graph_indices: Any) -> ModelError | None:
        items = Items(graphs[np.asarray(graph_indices)])
        try:
            for item_indices in model.iter_chunks(items):
                model.compute_grouped_outputs(items[item_indices])
        except ModelError as error:
            return error
        return None

    indices = np.arange(len(graphs))
    if not (error := find_error(indices)):
        return np.ones(len(graphs), bool), None
    # A model may assume that a batch has an edge, so each graph runs beside one that works.
    companion = next((i for i in np.flatnonzero(graphs.arc_counts) if not find_error([i])), None)
    runs = np.array([companion is not None and not find_error([companion, i]) for i in indices])
    if runs.sum() < 2 or find_error(indices[runs]):
        raise error
    return runs, error

"""Diagnose a model's result on a pair of graphs with coordinates."""

from contextlib import suppress
from dataclasses import replace

import numpy as np

from wlkit.errors import TooLargeError
from wlkit.graphs import Graph, Items
from wlkit.graphs.fields import Field
from wlkit.graphs.positions import has_positions, replace_positions
from wlkit.models.under_test import ModelUnderTest
from wlkit.records.compare import Distinction, GeometricLimit
from wlkit.verification.analyzer import SeparationAnalyzer
from wlkit.verification.properties.clouds import find_position_inputs
from wlkit.wl.api import compute_distinction
from wlkit.wl.geometric.builtin import GEOMETRIC_TESTS
from wlkit.wl.geometric.congruence import CongruenceKind, find_congruence

_EDGE_ARGUMENTS = {"edge_index", "adj", "data"}


def reads_positions(model: ModelUnderTest, graphs: Graph) -> bool:
    return has_positions(graphs) and bool(find_position_inputs(model))


def takes_edges(model: ModelUnderTest) -> bool:
    """Return whether the model is given edges, rather than joining the nodes by itself."""
    convention = getattr(model.adapter, "convention", None)
    return convention is None or bool(convention.input_names & _EDGE_ARGUMENTS)


def select_visible_items(model: ModelUnderTest, items: Items) -> Items:
    """Return `items` without their edges, unless the model takes those."""
    if takes_edges(model):
        return items
    graphs = items.graphs
    edgeless = Graph.from_edges(graphs.sizes, np.empty((0, 2)), node_labels=graphs.node_labels)
    edgeless = replace(edgeless, position_resolution=graphs.position_resolution)
    return Items(replace_positions(edgeless, graphs.fields["pos"].values), items.nodes)


def compute_reference_distinction(model: ModelUnderTest, pair: Items) -> Distinction:
    """Run `geo-distance`, which is to a model of coordinates what 1-WL is to other models."""
    return compute_distinction(GEOMETRIC_TESTS["geo-distance"], select_visible_items(model, pair))


def find_input_congruence(analyzer: SeparationAnalyzer, pair: Items) -> CongruenceKind:
    """Decide whether all that the model receives of the two items is congruent."""
    graphs, position_names = pair.graphs, find_position_inputs(analyzer.model)
    other_fields = {name: f for name, f in graphs.fields.items() if name not in position_names}
    labeled = analyzer.merge_fields_into_labels(Items(replace(graphs, fields=other_fields)))
    items = Items(replace(labeled.graphs, fields=graphs.fields), pair.nodes)
    return find_congruence(select_visible_items(analyzer.model, items)).kind


def build_exact_mirror_pair(pair: Items) -> Items:
    """Return the first item and its mirror image, which no rounding sets apart."""
    copies = pair.take_disjoint(np.zeros(2, np.int64))
    per, values = copies.graphs.fields["pos"]
    values = values.astype(float)
    values[copies.graphs.offsets[1] :, 0] *= -1
    fields = {**copies.graphs.fields, "pos": Field(per, values)}
    return Items(replace(copies.graphs, fields=fields), copies.nodes)


def find_geometric_limit(model: ModelUnderTest, pair: Items) -> GeometricLimit:
    """Find the weakest tests that separate `pair`: one that reads edges, and one that does not."""
    has_edges = takes_edges(model)

    def find_first_test(*names: str) -> str | None:
        for name in names:
            with suppress(TooLargeError):
                if GEOMETRIC_TESTS[name].separate_pairs(pair)[0]:
                    return name
        return None

    local = find_first_test("geo-distance", "geo-angle", "geo-dihedral", "gwl")
    complete = find_first_test("geo-all-distances", "geo-2-fwl", "geo-chiral")
    names = (local,) if local and complete != "geo-all-distances" else (local, complete)
    return GeometricLimit(tuple(filter(None, names)), bool(find_position_inputs(model)), has_edges)

"""The pairs on which `check` compares a model of coordinates with the geometric tests."""

from dataclasses import dataclass, replace
from functools import cache
from itertools import compress

import numpy as np

from graph_zoo import GEOMETRIC_PAIRS
from graph_zoo.geometric import build_calibration_pairs
from wlkit.analysis.check.ladder import NODE_LABELED, UNLABELED, LadderGraphs
from wlkit.graphs import Graph, Items, as_graphs, concat_graphs
from wlkit.graphs.positions import build_radius_graph, get_positions, replace_positions
from wlkit.runtime.kernels import Array
from wlkit.verification.analyzer import SeparationAnalyzer
from wlkit.verification.numeric.noise import embed_with_noise
from wlkit.verification.numeric.separation import MIN_SEPARATED_RATIO, compute_pair_distances
from wlkit.verification.numeric.weight_sampling import sample_weights
from wlkit.verification.pair_sets import PairSet
from wlkit.verification.properties import clouds, probes

_TRIAL_DISTANCES = 2 ** (np.arange(-32, 97) / 16)  # from 0.25 to 64
_FAR_DISTANCE = 1024
_MAX_COMPLETE_NODES = 8
_EDGE_LENGTH = 2  # the longest edge, unless the model's cutoff requires a shorter one
_CUTOFF_MARGIN = 1.1  # no distance lies within this factor of the cutoff


@dataclass(frozen=True, eq=False)
class GeometricLadder(LadderGraphs):
    """Consecutive pairs of graphs with coordinates."""

    names: tuple[str, ...] = ()  # of each pair
    reads_edges: bool = True  # otherwise, the edges join the nodes within `cutoff`
    cutoff: float | None = None  # beyond which two nodes do not interact

    @property
    def pairs(self) -> PairSet:
        return PairSet.from_groups(np.arange(len(self.graphs)) // 2)

    def format_pair_name(self, a: int, b: int) -> str:
        return self.names[a // 2]

    def select_pairs(self, is_kept: Array) -> "GeometricLadder":
        mask = is_kept.repeat(2)
        return replace(
            self,
            graphs=self.graphs[mask],
            suite_indices=self.suite_indices[mask],
            indices_in_suite=self.indices_in_suite[mask],
            label_kinds=self.label_kinds[mask],
            names=tuple(compress(self.names, is_kept)),
        )


@cache
def load_reference_pairs() -> dict[str, Graph]:
    """Return the pairs by name, with integer coordinates and the labels 1 and 2."""
    pairs = {name: pair.build() for name, pair in GEOMETRIC_PAIRS.items() if name != "enantiomers"}
    pairs |= build_calibration_pairs()
    for graph in (graph for pair in pairs.values() for graph in pair):
        for attributes in graph.nodes.values():
            attributes["z"] += 1
    return {name: as_graphs(pair) for name, pair in pairs.items()}


def build_geometric_ladder(analyzer: SeparationAnalyzer) -> GeometricLadder:
    """Scale the pairs to the model's range, and give them the edges that the model sees."""
    cutoff, reads_edges = _measure_cutoff(analyzer), _reads_edges(analyzer)
    inputs = clouds.find_position_inputs(analyzer.model)
    names, pairs = [], []
    for name, pair in load_reference_pairs().items():
        positions = get_positions(pair)
        if min(inputs.values()) == 2:
            if np.ptp(positions, axis=0).all():
                continue
            positions = positions[:, np.argsort(np.ptp(positions, axis=0) == 0, kind="stable")]
        for scale in _select_scales(pair, None if reads_edges else cutoff, cutoff):
            scaled = replace_positions(pair, positions * scale)
            scaled = scaled if reads_edges else build_radius_graph(scaled, cutoff or np.inf)
            names.append(name)
            pairs.append(clouds.attach_positions(scaled, positions * scale, inputs))
    graphs = replace(concat_graphs(pairs), remarks=())
    assert graphs.node_labels
    is_labeled = [len(set(pair.node_labels.tolist())) > 1 for pair in pairs if pair.node_labels]
    return GeometricLadder(
        graphs,
        np.zeros(len(graphs), np.int64),
        np.arange(len(graphs)),
        np.where(is_labeled, NODE_LABELED, UNLABELED).repeat(2),
        names=tuple(names),
        reads_edges=reads_edges,
        cutoff=cutoff,
    )


def _select_scales(pair: Graph, radius: float | None, cutoff: float | None) -> list[float]:
    """Return the factors by which to scale `pair`.

    For a model that joins the nodes within `radius`, one factor lets it join the ends of every edge
    but as few others as possible, and another lets it join all nodes of a small graph.
    """
    positions = get_positions(pair)
    max_length = np.linalg.norm(np.subtract(*positions[pair.arcs.T]), axis=1).max()
    if radius is None:
        return [_round_scale(min(_EDGE_LENGTH, (cutoff or np.inf) / 2) / max_length)]
    distances = np.unique([np.linalg.norm(p[:, None] - p, axis=2) for p in np.split(positions, 2)])
    distances = np.append(distances[distances >= max_length], 3 * distances[-1])
    gaps = np.flatnonzero(distances[1:] / distances[:-1] > 1.05 * _CUTOFF_MARGIN**2)
    midpoints = np.sqrt(distances[1:] * distances[:-1])[
        np.unique(gaps[[0, -1 if pair.sizes.max() <= _MAX_COMPLETE_NODES else 0]])
    ]
    return [_round_scale(radius / midpoint) for midpoint in midpoints]


def _round_scale(scale: float) -> float:
    """Round to six bits, so that scaled integer coordinates and their products are exact."""
    mantissa, exponent = np.frexp(scale)
    return float(np.ldexp(np.round(mantissa * 64) / 64, exponent))


def _measure_cutoff(analyzer: SeparationAnalyzer) -> float | None:
    """Return the distance beyond which two adjacent nodes do not interact, or None."""
    distances = np.append(_TRIAL_DISTANCES, _FAR_DISTANCE)
    positions = np.zeros((2 * len(distances), 3))
    positions[1::2, 0] = distances
    graphs = Graph.from_edges([2] * len(distances), np.arange(len(positions)))
    interacting = np.flatnonzero(_mask_differences(analyzer, graphs, positions))
    if not len(interacting) or interacting[-1] == len(_TRIAL_DISTANCES) - 1:
        return None
    return float(distances[interacting[-1] + 1])


def _reads_edges(analyzer: SeparationAnalyzer) -> bool:
    """Return whether the output for a small cloud depends on its edges."""
    edges = [(0, 1), (1, 2), (2, 3), (4, 5), (4, 6), (4, 7), (5, 6)]
    graphs = Graph.from_edges([4, 4], np.array(edges))
    positions = np.tile(clouds.generate_positions(graphs[0]) / 4, (2, 1))
    return bool(_mask_differences(analyzer, graphs, positions).any())


def _mask_differences(analyzer: SeparationAnalyzer, graphs: Graph, positions: Array) -> Array:
    """Return, for each of `graphs` but the last, whether some weights separate it from the last."""
    model = analyzer.model
    graphs = probes.assign_features(graphs, analyzer.feature_samples, mixed=False)
    items = Items(clouds.attach_positions(graphs, positions, clouds.find_position_inputs(model)))
    pairs = np.stack(np.broadcast_arrays(np.arange(len(graphs) - 1), len(graphs) - 1), axis=1)
    differs = np.zeros(len(pairs), bool)
    if probes.find_runnable_graphs(model, items.graphs)[0].all():
        for sample_index in (0, 2) if model.samples_weights else (0,):
            with sample_weights(model, sample_index):
                distance, noise = compute_pair_distances(embed_with_noise(model, items), pairs)
            differs |= distance > MIN_SEPARATED_RATIO * noise
    return differs

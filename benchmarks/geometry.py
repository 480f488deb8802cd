"""Benchmark the geometric tests against one pass of SchNet. The rows are those of `targets`."""

import numpy as np
import torch

import wlkit
from benchmarks.measure import measure_seconds
from benchmarks.targets import format_speedup_row
from wlkit.graphs.positions import build_radius_graph, replace_positions
from wlkit.models.inputs import GraphTensors
from wlkit.wl.geometric.builtin import GEOMETRIC_TESTS

MOLECULE_COUNT, ATOM_COUNT, CUTOFF, BATCH_SIZE = 10_000, 20, 5.0, 100


def build_molecules():
    """Build random chains with bonds of about 1.5, and an edge for each pair within `CUTOFF`."""
    rng = np.random.default_rng(0)
    steps = rng.normal(size=(MOLECULE_COUNT, ATOM_COUNT, 3))
    steps *= rng.normal(1.5, 0.03, (*steps.shape[:2], 1)) / np.linalg.norm(steps, axis=2)[..., None]
    elements = wlkit.graphs.Labels.from_values(rng.choice([1, 6, 7, 8], steps[..., 0].size))
    graphs = wlkit.Graph.from_edges(
        [ATOM_COUNT] * MOLECULE_COUNT, np.empty((0, 2)), node_labels=elements
    )
    return build_radius_graph(
        replace_positions(graphs, steps.cumsum(1).reshape(-1, 3).astype("f4")), CUTOFF
    )


def measure_schnet_seconds(molecules):
    """Time PyG's SchNet on prepared batches, whose edges it does not have to search for."""
    from torch_geometric.nn import SchNet

    batches = [molecules[i : i + BATCH_SIZE] for i in range(0, len(molecules), BATCH_SIZE)]
    inputs = [
        (torch.tensor(b.node_labels.tolist()), GraphTensors.from_graphs(b, torch.float32, "cpu"))
        for b in batches
    ]
    model = SchNet(num_interactions=3, cutoff=CUTOFF).eval()

    @torch.no_grad()
    def run_model():
        for z, graphs in inputs:
            edges = graphs.edge_index
            model.interaction_graph = lambda pos, _, e=edges: (
                e,
                (pos[e[0]] - pos[e[1]]).norm(dim=1),
            )
            model(z, graphs.fields["pos"][1], graphs.batch)

    del model.interaction_graph
    return measure_seconds(run_model, 1)


def benchmark_geometric():
    # Refinement stops early for a molecule that is distinct, so one in a hundred occurs twice.
    molecules = build_molecules()[np.arange(MOLECULE_COUNT) % (MOLECULE_COUNT * 99 // 100)]
    peer_seconds = measure_schnet_seconds(molecules)
    for name in (name for name in GEOMETRIC_TESTS if name != "gwl"):
        wlkit_seconds = measure_seconds(
            lambda t=name: GEOMETRIC_TESTS[t].digests(molecules, None), 3
        )
        job = f"`{name}` on {MOLECULE_COUNT:,} molecules of {ATOM_COUNT} atoms"
        yield format_speedup_row(job, "a three-layer SchNet", peer_seconds, wlkit_seconds, 2)


JOBS = (benchmark_geometric,)

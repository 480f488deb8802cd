"""Time the finite-field evaluation and `wlkit check`. Rows have the format of `targets`."""

import sys
from dataclasses import replace
from functools import partial
from pathlib import Path

import wlkit
from benchmarks.measure import (
    DATA,
    WLKIT,
    format_duration,
    measure_process_seconds,
    measure_seconds,
)
from benchmarks.targets import format_limit_row

MODELS = Path(__file__).parents[1] / "tests/user_models.py"
LAYERS = """
    GraphConv GINConv GCNConv SAGEConv GATConv GATv2Conv TransformerConv EdgeConv ChebConv
    ResGatedGraphConv GatedGraphConv PNAConv GPSConv
""".split()  # noqa: SIM905


def benchmark_finite_field():
    """Yield the cost of a finite-field pass relative to a float64 pass, over 13 PyG layers."""
    from tests.wlkit.verification.pyg_layers import ThreeLayerNet, build_layer
    from wlkit.analysis.model_building import load_model_under_test
    from wlkit.models.settings import ModelSettings
    from wlkit.models.spec import ModelSpec
    from wlkit.verification.numeric.noise import embed_items
    from wlkit.verification.proof import compute_finite_field_keys

    # Equal rows are multiplied once, which helps less where the nodes have labels.
    for title, path, max_ratio in (
        ("graph8c", "graph6/graph8c.g6", 10),
        ("NCI1", "tu/NCI1.zip", None),
    ):
        graphs = wlkit.read_graphs(DATA / path)
        costs = {}
        for name in LAYERS:
            factory = partial(ThreeLayerNet, partial(build_layer, name, 32), width=32)
            model = load_model_under_test(ModelSpec.parse(factory), graphs, ModelSettings())
            items = model.encode_items(wlkit.Items(graphs))
            field_seconds = measure_seconds(partial(compute_finite_field_keys, model, items), 1)
            float_seconds = measure_seconds(
                partial(
                    embed_items,
                    replace(model, adapter=replace(model.adapter, promotion_mode=None)),
                    items,
                ),
                3,
            )
            costs[name] = field_seconds / float_seconds, field_seconds
        ranked = sorted(costs, key=costs.get)
        for rank, name in (("median", ranked[6]), ("worst", ranked[-1])):
            job = f"Finite-field pass on {title} against float64, {rank} of 13 layers: `{name}`"
            yield format_limit_row(
                job, format_duration(costs[name][1]), costs[name][0], max_ratio, "×"
            )


def benchmark_check():
    """Yield the time of `wlkit check` relative to that of importing PyG."""
    import_seconds = measure_process_seconds(f"{sys.executable} -c 'import torch_geometric'")
    for job, command, max_ratio in (
        ("`wlkit check` of a three-layer GIN", f"check {MODELS}:gin", 2.5),
        ("The same of a model that falls short", f"check {MODELS}:sage", 2.5),
        ("An error in a model's `forward`", f"check {MODELS}:Broken 2>/dev/null; [ $? = 2 ]", 1.5),
    ):
        check_seconds = measure_process_seconds(f"{WLKIT} {command}")
        yield format_limit_row(
            f"{job}, against importing PyG",
            format_duration(check_seconds),
            check_seconds / import_seconds,
            max_ratio,
            "×",
        )


JOBS = (benchmark_finite_field, benchmark_check)

"""Keys for a trained model's ceiling: graphs with equal keys get equal outputs for all weights."""

from contextlib import suppress
from typing import cast

from wlkit.errors import ModelError, TooLargeError
from wlkit.graphs import Graph, Items
from wlkit.models.adapters.base import LoadedModel
from wlkit.models.adapters.user import UserAdapter
from wlkit.models.isolation import isolate_global_state
from wlkit.models.settings import ModelSettings
from wlkit.models.spec import ModelSpec
from wlkit.models.under_test import build_model_under_test
from wlkit.models.user.loading import REBUILD_COUNT, prepare_module
from wlkit.runtime.kernels import Array
from wlkit.train.builder import ModelBuilder
from wlkit.train.classifier import UserClassifier
from wlkit.verification.analyzer import SeparationAnalyzer
from wlkit.wl.bounds import AggregationTest

_MAX_INPUT_ELEMENTS = 2**25  # finite-field evaluation materialises all inputs at once


def compute_ceiling_keys(builder: ModelBuilder, graphs: Graph, stable_keys: Array) -> Array | None:
    """Return one key per graph, or None if nothing is proved. `stable_keys` are those of 1-WL."""
    architecture = builder.architecture
    config = builder.config
    if architecture is None:
        with suppress(ModelError, TooLargeError):  # the scores are still reported
            return _compute_finite_field_keys(builder, graphs)
        return None
    if architecture.rule:
        test = AggregationTest(builder.name, architecture.rule, config.readout)
        return test.compute_keys(Items(graphs), config.layers * architecture.rounds_per_layer)
    return stable_keys if architecture.within_1wl else None


def _compute_finite_field_keys(builder: ModelBuilder, graphs: Graph) -> Array | None:
    """Return the keys of a user's model, at the width and on the inputs that it is trained with."""
    width = builder.node_features.width
    if width * max(graphs.num_nodes, 8 * width) > _MAX_INPUT_ELEMENTS:
        return None

    def build_classifier(seed: int) -> UserClassifier:
        with isolate_global_state(seed):
            return cast(UserClassifier, builder.build_module())

    def load_trained_model(spec: ModelSpec, _: Graph, settings: ModelSettings) -> LoadedModel:
        classifier = build_classifier(0)
        module = classifier.body.double().eval()
        rebuilt = (build_classifier(1 + seed).body for seed in range(REBUILD_COUNT))
        adapter = UserAdapter.from_convention(
            spec.name,
            classifier.convention,
            lambda _: (builder.node_features, builder.edge_features),
            prepare_module(module, rebuilt, may_have_cache=True),
        )
        return LoadedModel(module, adapter, settings)

    settings = ModelSettings(builder.config.layers, builder.config.readout, weights="fresh")
    spec = ModelSpec(builder.name, "factory", build_classifier)
    model = build_model_under_test(spec, graphs, settings, load_trained_model)
    analyzer = SeparationAnalyzer.from_graphs(model, graphs)
    is_batch_independent = analyzer.soundness.batch_independent or (
        model.runs_unbatched and not analyzer.state.batch_dependence_reason
    )
    return analyzer.compute_keys(Items(graphs)) if is_batch_independent else None

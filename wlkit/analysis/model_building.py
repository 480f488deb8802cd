"""Build the model that a `ModelSpec` names, and its analyzer."""

from wlkit.graphs import Graph
from wlkit.models.adapters.builtin import load_builtin_model
from wlkit.models.adapters.user import load_user_model
from wlkit.models.settings import ModelSettings
from wlkit.models.spec import ModelSpec
from wlkit.models.under_test import ModelUnderTest, build_model_under_test
from wlkit.verification.analyzer import SeparationAnalyzer


def build_analyzer(spec: ModelSpec, graphs: Graph, settings: ModelSettings) -> SeparationAnalyzer:
    """Load the model, and test its invariance on graphs like `graphs`."""
    spec.domain.validate_graphs(graphs)
    model = load_model_under_test(spec, graphs, settings)
    model.adapter.schema.validate_graphs(graphs)
    return SeparationAnalyzer.from_graphs(model, graphs)


def load_model_under_test(
    spec: ModelSpec, graphs: Graph, settings: ModelSettings
) -> ModelUnderTest:
    """Load a built-in, saved or user-defined model, for the labels of `graphs`."""
    load = load_user_model if spec.is_user_defined else load_builtin_model
    if spec.kind == "saved":
        from wlkit.train.saved_adapter import load_saved_model as load  # slow to import
    return build_model_under_test(spec, graphs, settings, load)

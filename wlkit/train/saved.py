"""Saved models: one safetensors file holds the weights and the description to rebuild them."""

import json
import os
import warnings
from collections.abc import Hashable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from wlkit.data.datasets import apply_node_features
from wlkit.data.features import FeatureTable, assign_label_inputs, encode_labels
from wlkit.data.tasks import TargetScaling, Task
from wlkit.data.typed_features import GraphTypes
from wlkit.docstrings import with_shared_docs
from wlkit.errors import InputError, format_option
from wlkit.graphs import Graph, Graphs, Labels, ReadOptions
from wlkit.graphs.fields import Field
from wlkit.graphs.molecule_features import identify_feature_set
from wlkit.io import load_source
from wlkit.io.files import prefix_errors, wrap_parser_errors
from wlkit.models.isolation import isolate_global_state
from wlkit.models.spec import Example, Model, ModelSpec
from wlkit.records.base import to_json_value
from wlkit.runtime.kernels import Array
from wlkit.train.builder import ModelBuilder
from wlkit.train.classifier import UserClassifier
from wlkit.train.config import Config
from wlkit.train.fold_results import load_fold_result
from wlkit.train.loop import compute_final_outputs
from wlkit.train.runs import read_json

_OUTPUT_KINDS: dict[tuple[Hashable, ...], str] = {(): "numbers", (0, 1): "yes or no"}
_MAX_STORED_VALUES = 256  # of continuous labels: a model may treat this few as categories


def describe_model(builder: ModelBuilder, feature_kind: str) -> dict[str, Any]:
    """Return the JSON description from which `load_model` rebuilds the model."""
    task = builder.task
    nodes, edges = builder.node_features, builder.edge_features
    description = {
        "model": builder.spec.source if builder.architecture else builder.name,
        "builtin": builder.architecture is not None,
        "config": to_json_value(builder.config),
        "features": "values" if nodes.is_continuous and feature_kind == "labels" else feature_kind,
        "classes": task.classes if task.has_classes else task.names,  # one for each output
        "outputs": "classes" if task.has_classes else _OUTPUT_KINDS[task.classes],
        "node_labels": nodes.values[: _MAX_STORED_VALUES if nodes.is_continuous else None],
        "edge_labels": edges.values[: _MAX_STORED_VALUES if edges.is_continuous else None],
        "edge_features": "values" if edges.is_continuous else "labels",
        "fields": {name: [per, rows.tolist()] for name, (per, rows) in builder.fields.items()},
        "types": builder.types.keys if builder.types else None,
        "molecule_features": builder.molecule_features,
    }
    try:
        json.dumps(description)
    except TypeError as error:
        raise InputError(
            f"saved labels and classes must be numbers, strings or tuples: {error}"
        ) from None
    return description


@dataclass(frozen=True, eq=False)
class SavedModel:
    """A trained model, as returned by `load_model`.

    Attributes
    ----------
    module : torch.nn.Module
        The model with its head.
    classes : tuple
        The class, or else the name of the target, of each output.
    scaling : tuple of (shift, scale)
        A number is predicted as `output * scale + shift`, with an entry for each target.
    """

    module: nn.Module
    blueprint: ModelBuilder
    features: str
    classes: tuple[Hashable, ...]
    scaling: TargetScaling

    @property
    def weights(self) -> dict[str, Tensor]:
        """The state dict for your own module's `load_state_dict`, without wlkit's added head."""
        return self.module.get_submodule("body").state_dict()

    @with_shared_docs
    def predict(
        self,
        graphs: Graphs,
        *,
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
    ) -> list[Any]:
        """Predict each graph's class or value, or a tuple of them if there are several targets.

        Parameters
        ----------
        graphs : str, path, or graphs
            A source, or graphs in memory.
        {shared}
        """
        return self.blueprint.task.decode_predictions(
            self._compute_predictions(graphs, ReadOptions.from_arguments(locals()))
        )

    @with_shared_docs
    def predict_proba(
        self,
        graphs: Graphs,
        *,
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
    ) -> Array:
        """Predict a row per graph: the probability of each class, or of each binary target.

        Parameters
        ----------
        graphs : str, path, or graphs
            A source, or graphs in memory.
        {shared}
        """
        if self.blueprint.task.is_regression:
            raise InputError("a regression model has no probability to return; call predict")
        return self._compute_predictions(graphs, ReadOptions.from_arguments(locals()))

    def _compute_predictions(self, graph_source: Graphs, read_options: ReadOptions) -> Array:
        """Read and encode graphs as in training; return predictions of shape [graphs, outputs]."""
        source = load_source(graph_source, read_options)
        if source.rows is not None:
            notes = "; ".join(source.graphs.notes)
            warnings.warn(f"rows without a graph get no prediction: {notes}", stacklevel=3)
        graphs = apply_node_features(source.graphs, self.features, source.attribute_reader)
        self._validate_molecule_features(graphs)
        edge_features = self.blueprint.edge_features
        rule = getattr(self.blueprint.architecture, "rule", None)
        labels = graphs.edge_labels or Labels.unlabeled(0)
        convention = self.module.convention if isinstance(self.module, UserClassifier) else None
        ignores_edges = (rule and not rule.edge_labels) or (
            convention
            and "edge" not in assign_label_inputs(graphs, convention.input_specs)
            and bool(graphs.edge_labels)
        )
        if edge_features.values == (None,) or ignores_edges or not graphs.num_edges:
            graphs = replace(graphs, edge_labels=None)
        elif graphs.edge_labels and self._takes_raw_values(graphs, "edge"):
            edge_features = _require_same_width(
                edge_features, encode_labels(graphs.edge_labels, is_continuous=True), "edge"
            )
        elif not set(labels.values) & set(edge_features.values):
            raise InputError(
                f"the model was trained with edge labels such as {list(edge_features.values[:8])}; "
                "these graphs have none of them"
            )
        builder = replace(
            self.blueprint,
            node_features=self.encode_node_features(graphs),
            edge_features=edge_features,
        )
        with isolate_global_state(0):
            outputs = compute_final_outputs(builder, self.module, graphs, torch.device("cpu"))
        return builder.task.logits_to_predictions(outputs, self.scaling)

    def _validate_molecule_features(self, graphs: Graph) -> None:
        """Raise `InputError` if `graphs` are molecules with other indices than in training."""
        trained = self.blueprint.molecule_features
        if trained and identify_feature_set(graphs.node_labels) not in (None, trained):
            raise InputError(
                "the model was trained on other atom and bond indices; "
                f"pass {format_option('molecule_features', trained)}"
            )

    def _takes_raw_values(self, graphs: Graph, per: str) -> bool:
        """Return whether training passed continuous "node" or "edge" labels (`per`) unchanged."""
        trained = received = (
            self.blueprint.node_features if per == "node" else self.blueprint.edge_features
        )
        if trained.is_continuous and isinstance(self.module, UserClassifier):
            input_specs = self.module.convention.input_specs
            name = assign_label_inputs(graphs, input_specs).get(per)
            received = input_specs[name].adapt_features(trained) if name else trained
        return trained.is_continuous and np.array_equal(
            received.table.ravel(), trained.table.ravel()
        )

    def encode_node_features(self, graphs: Graph) -> FeatureTable:
        """Return the node feature table for `graphs`, and validate it against the trained one."""
        self._validate_molecule_features(graphs)
        trained = self.blueprint.node_features
        if self._takes_raw_values(graphs, "node"):
            features = encode_labels(graphs.node_labels, is_continuous=True)
            is_integer = [
                all(type(v) is int for v in candidate.values) for candidate in (features, trained)
            ]
            if self.features == "attributes" and is_integer == [True, False]:
                raise InputError(
                    "the model takes attributes, not labels; read the "
                    'graphs with node_attr="attributes"'
                )
            return _require_same_width(trained, features, "node")
        if (
            self.features == "labels"
            and graphs.node_labels
            and not set(graphs.node_labels.values) & set(trained.values)
        ):
            raise InputError(
                f"the model was trained with node labels such as {list(trained.values[:8])}; "
                "these graphs have none of them"
            )
        return trained


def _require_same_width(trained: FeatureTable, features: FeatureTable, per: str) -> FeatureTable:
    """Return `features` if it is as wide as `trained`. `per` is "node" or "edge"."""
    if features.table.shape[1] != trained.table.shape[1]:
        raise InputError(
            f"the model takes {trained.table.shape[1]} attributes per {per}; "
            f"got {features.table.shape[1]}"
        )
    return features


@with_shared_docs
def load_model(
    path: str | os.PathLike[str], model: Model | None = None, *, example: Example = None
) -> SavedModel:
    """Load a model that `cross_validate` saved.

    Parameters
    ----------
    path : str or path
        A fold's file, or a run's or a model's directory, which selects its first fold.
    model : str, factory or torch module, optional
        Required for your own model, because a saved file never selects code to run.
    {shared}

    Returns
    -------
    SavedModel

    Examples
    --------
    >>> load_model("run/gin").predict("hubs@0,1")  # doctest: +SKIP
    [0, 1]
    """
    path = Path(path)
    if path.is_dir():
        path = _find_first_fold(path)
    result, description = load_fold_result(path)
    if description is None:
        raise InputError(f"{path} holds a kernel's predictions, not a model; use wlkit.WLKernel")
    with prefix_errors(path), wrap_parser_errors("saved model data"), isolate_global_state(0):
        if model is None and (not description["builtin"] or ":" in description["model"]):
            raise InputError(
                f"the file holds weights for {description['model']}; name that "
                f"model, with this file as {format_option('weights')} or in load_model(path, model)"
            )
        nodes, edges, classes = (
            Labels.from_values(description[key])
            for key in ("node_labels", "edge_labels", "classes")
        )
        template = Graph.from_edges([len(nodes.codes)], np.empty((0, 2)), node_labels=nodes)
        builder = ModelBuilder.from_spec(
            ModelSpec.parse(model or description["model"], description["model"], example),
            Config(**description["config"]),
            _build_empty_task(description.get("outputs", "classes"), classes.values),
            replace(template, edge_labels=edges),
            description["features"],
            description.get("edge_features", "labels"),
        )
        type_keys = [
            key if isinstance(key, str) else tuple(key) for key in description.get("types") or ()
        ]
        builder = replace(
            builder,
            fields={
                name: Field(per, np.array(rows))
                for name, (per, rows) in description.get("fields", {}).items()
            },
            types=GraphTypes.from_keys(type_keys) if type_keys else None,
            molecule_features=description.get("molecule_features"),
        )
        module = builder.build_module()
        module.load_state_dict(result.weights)
    return SavedModel(
        module.eval(), builder, description["features"], classes.values, result.scaling
    )


def _build_empty_task(output_kind: str, values: tuple[Any, ...]) -> Task:
    """Rebuild a task without targets from its stored kind and its classes or target names."""
    if output_kind == "classes":
        return Task(np.empty(0, np.int64), values)
    return Task(
        np.empty((0, len(values))), {v: k for k, v in _OUTPUT_KINDS.items()}[output_kind], values
    )


def _find_first_fold(directory: Path) -> Path:
    """Return the selected file of fold 0 in a run's or a model's `directory`."""
    run_directory = directory if (directory / "run.json").exists() else directory.parent
    if not (run_directory / "chosen.json").exists():
        raise InputError(f"{directory} holds no finished run")
    with prefix_errors(run_directory), wrap_parser_errors("run data"):
        first_folds = [
            run_directory / files[0]
            for files in read_json(run_directory / "chosen.json")["files"].values()
        ]
    first_folds = [path for path in first_folds if directory in (run_directory, path.parent)]
    if len(first_folds) != 1:
        raise InputError(
            f"{directory} holds {len(first_folds)} models; name one of "
            f"{', '.join(str(f.parent) for f in first_folds)}"
        )
    return first_folds[0]

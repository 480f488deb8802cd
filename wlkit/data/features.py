"""Encoding of labels as model inputs. Every command uses this module, and no other encoding."""

import sys
from collections.abc import Hashable, Mapping
from dataclasses import dataclass, field, replace
from math import prod
from typing import NamedTuple

import numpy as np

from wlkit.errors import InputError
from wlkit.graphs import Graph, Labels
from wlkit.graphs.fields import Field, FieldScope
from wlkit.records.inputs import InputRole, InputSource
from wlkit.runtime.kernels import Array
from wlkit.runtime.memory import require_memory
from wlkit.wl.hashing import mix64

MAX_EDGE_ONE_HOT = 256
NODE_INPUT_NAMES = ("x", "z")
EDGE_INPUT_NAMES = ("edge_attr", "edge_type", "edge_weight")
# As a field, shape [nodes, 2], it marks the source and target of each graph's default link.
LINK_INPUT = "edge_label_index"
_MAX_CATEGORICAL_ROWS = 1000


class TooManyLabelsError(InputError):
    """The graphs have more labels than the model's embedding table has rows."""


@dataclass(frozen=True, eq=False)
class FeatureTable:
    """A lookup table from label values to input rows."""

    values: tuple[Hashable, ...]
    table: Array  # [values, ...]
    is_continuous: bool = False  # the rows are numeric features, which must not be re-encoded
    is_passthrough: bool = False  # the rows were already model inputs, and must stay unchanged

    @property
    def width(self) -> int:
        return prod(self.table.shape[1:])

    def lookup_rows(self, labels: Labels) -> Array:
        """Return the input row for each of `labels.values`. An unknown value gets zeros."""
        index_by_value = {value: i for i, value in enumerate(self.values)}
        indices = np.array(
            [index_by_value.get(value, len(index_by_value)) for value in labels.values], np.int64
        )
        return np.concatenate([self.table, np.zeros_like(self.table[:1])])[indices]


def are_model_inputs(labels: Labels) -> bool:
    """Return whether `labels` are already model inputs: PyG tensors or named numeric columns."""
    has_input_names = labels.names in (("x",), ("edge_attr",)) or len(labels.names) > 1
    return has_input_names and labels.numeric_rows is not None


def are_continuous(labels: Labels) -> bool:
    """Return whether `labels` are numeric features rather than categories.

    They are if they contain a non-integer, are bag-of-words rows, or have more than
    `_MAX_CATEGORICAL_ROWS` distinct rows. One-hot rows are categories.
    """
    rows = labels.numeric_rows
    if rows is None or labels.are_one_hot:
        return False
    is_feature_matrix = rows.shape[1] > 1 and (
        len(rows) > _MAX_CATEGORICAL_ROWS or np.isin(rows, (0, 1)).all()
    )
    return bool(is_feature_matrix or (rows % 1).any())


def encode_labels(
    labels: Labels | None,
    is_continuous: bool | None = None,
    is_user_model: bool = False,
    max_width: int = sys.maxsize,
) -> FeatureTable:
    """Build the feature table for `labels`.

    Categories are one-hot encoded in at most `max_width` columns. Continuous and one-hot rows are
    passed unchanged; with `is_user_model`, so are PyG's `x` and `edge_attr`. If `is_continuous` is
    None, it is inferred.
    """
    if labels is None:
        return FeatureTable((None,), np.ones((1, 1)))
    is_continuous = are_continuous(labels) if is_continuous is None else is_continuous
    is_passthrough = is_user_model and are_model_inputs(labels)
    if is_continuous or is_passthrough or labels.are_one_hot:
        if labels.numeric_rows is None:
            raise InputError("continuous features must be finite numbers, in rows of equal length")
        return FeatureTable(
            labels.values, labels.numeric_rows, is_continuous or is_passthrough, is_passthrough
        )
    width = min(len(labels.values), max_width)
    require_memory(16 * width**2, f"one-hot features for {width:,} labels")
    return FeatureTable(labels.values, _encode_categories(labels, width))


@dataclass(frozen=True)
class InputSpec:
    """The scope, row shape and value range of one model input."""

    per: FieldScope
    shape: tuple[int, ...]  # the shape of one row; () for a scalar
    cardinalities: tuple[int, ...] = ()  # for an integer input: each column's number of values
    required: bool = True
    examples: Array | None = field(default=None, compare=False)  # valid rows from `example=`
    source: InputSource = field(default="generated", compare=False)  # of the shape and the values
    special_role: InputRole | None = None  # for an input that is no plain feature

    @property
    def role(self) -> InputRole:
        return self.special_role or self.per

    @property
    def width(self) -> int:
        return prod(self.shape)

    def build_default_row(self) -> Array:
        """Return the input for an unlabelled item, of shape [1, *shape]."""
        if self.examples is not None:
            return self.examples[:1]
        return (
            np.zeros((1, *self.shape), np.int64)
            if self.cardinalities
            else np.ones((1, *self.shape))
        )

    def adapt_features(self, features: FeatureTable) -> FeatureTable:
        """Return `features` with rows that match this input, re-encoding the labels if needed."""
        if features.values == (None,):
            return FeatureTable(features.values, self.build_default_row())
        table = features.table
        if self.cardinalities or features.width != self.width:
            table = self._build_table(Labels(np.empty(0), features.values), features)
        return replace(features, table=table.reshape(len(table), *self.shape))

    def _build_table(self, labels: Labels, features: FeatureTable) -> Array:
        """Return one valid input row for each of `labels.values`.

        Numeric labels that fit are kept, or one-hot encoded if they are indices. Other labels are
        mapped by rank to example rows, one-hot rows or embedding indices. Raise `InputError` if
        continuous or pass-through features do not fit.
        """
        rows = labels.numeric_rows
        column_count = 0 if rows is None else rows.shape[1]
        # A few distinct numbers, such as bond orders, may still be one-hot encoded as categories.
        must_stay_continuous = (
            features.is_continuous and not self.cardinalities and len(labels.values) > self.width
        )
        if (features.is_passthrough and column_count not in (1, self.width)) or (
            must_stay_continuous and column_count != 1
        ):
            raise self._build_width_error(column_count)
        if rows is not None and column_count in (1, self.width):
            are_indices = not (rows % 1).any() and rows.min() >= 0
            if column_count == self.width and not self.cardinalities:
                return rows
            if column_count == self.width and are_indices and (rows < self.cardinalities).all():
                return rows.astype(np.int64)
            if not self.cardinalities and are_indices and rows.max() < self.width:
                return np.asarray(rows == np.arange(self.width), float)
            if (
                features.is_passthrough
                and self.cardinalities
                and column_count == self.width
                and are_indices
            ):
                raise TooManyLabelsError(
                    f"the {self.per} features reach {rows.max(0).astype(int).tolist()}, "
                    f"but the model's embeddings have {list(self.cardinalities)} rows"
                )
        if must_stay_continuous:
            raise self._build_width_error(column_count)
        if self.examples is not None:
            valid_rows = np.unique(self.examples, axis=0)
            if len(valid_rows) >= len(labels.values):
                indices = np.linspace(0, len(valid_rows) - 1, len(labels.values)).astype(int)
                return valid_rows[indices][labels.compute_ranks()]
        if not self.cardinalities:
            return _encode_categories(labels, self.width)
        if len(labels.values) > self.cardinalities[0]:
            raise TooManyLabelsError(
                f"the graphs have {len(labels.values):,} labels, "
                f"but the model's embedding has {self.cardinalities[0]}"
            )
        return np.pad(labels.compute_ranks()[:, None], [(0, 0), (0, self.width - 1)])

    def _build_width_error(self, column_count: int) -> InputError:
        return InputError(
            f"the graphs' {self.per} features have {column_count} columns; "
            f"the model takes {self.width}"
        )


class InputColumn(NamedTuple):
    """One dictionary-encoded model input: graph, node or arc `i` has the row `table[codes[i]]`."""

    per: FieldScope
    table: Array
    codes: Array


def assign_label_inputs(graphs: Graph, input_specs: Mapping[str, InputSpec]) -> dict[str, str]:
    """Return the names of the inputs that receive the labels, keyed by "node" and "edge"."""
    unassigned = [name for name in input_specs if name not in graphs.fields]
    candidates: dict[str, tuple[str, ...]] = {"node": NODE_INPUT_NAMES}
    if edge_labels := graphs.edge_labels:
        attribute_inputs = [f"edge_{name.removeprefix('edge_')}" for name in edge_labels.names]
        are_weights = (
            edge_labels.numeric_rows is not None
            and edge_labels.numeric_rows.shape[1] == 1
            and attribute_inputs != ["edge_labels"]
        )
        if "edge_weight" in unassigned and not (are_weights or input_specs["edge_weight"].required):
            unassigned.remove("edge_weight")
        candidates["edge"] = (*attribute_inputs, *EDGE_INPUT_NAMES)
    matches = {
        per: [name for name in names if name in unassigned] for per, names in candidates.items()
    }
    return {per: names[0] for per, names in matches.items() if names}


def build_input_columns(
    graphs: Graph,
    input_specs: Mapping[str, InputSpec],
    node_features: FeatureTable,
    edge_features: FeatureTable,
) -> dict[str, InputColumn]:
    """Build each model input from the field with its name, or else from the labels.

    An input with neither gets the default row if it is required, and is omitted otherwise.
    """
    label_inputs = {name: per for per, name in assign_label_inputs(graphs, input_specs).items()}
    inputs = {}
    for name, input_spec in input_specs.items():
        unlabeled = Labels.unlabeled(graphs.count_rows(input_spec.per))
        if name in graphs.fields:
            values = graphs.fields[name].values
            table = values.astype(np.int64 if input_spec.cardinalities else float)
            width_matches = prod(values.shape[1:]) == input_spec.width
            table = table.reshape(len(table), *input_spec.shape) if width_matches else table
            inputs[name] = InputColumn(input_spec.per, table, np.arange(len(table)))
        elif name == LINK_INPUT:
            inputs[name] = InputColumn(
                "node", mark_default_links(graphs), np.arange(graphs.num_nodes)
            )
        elif name in label_inputs:
            is_node_input = label_inputs[name] == "node"
            labels = (graphs.node_labels if is_node_input else graphs.edge_labels) or unlabeled
            features = node_features if is_node_input else edge_features
            if name == "edge_weight" and labels.numeric_rows is not None:
                features = FeatureTable(labels.values, labels.numeric_rows, is_continuous=True)
            inputs[name] = InputColumn(
                input_spec.per,
                input_spec.adapt_features(features).lookup_rows(labels),
                labels.codes,
            )
        elif input_spec.required:
            inputs[name] = InputColumn(
                input_spec.per, input_spec.build_default_row(), unlabeled.codes
            )
    return inputs


def mark_default_links(graphs: Graph) -> Array:
    """Mark one link in each graph, which a link predictor scores when it runs on a probe."""
    starts, stops = graphs.offsets[:-1][graphs.sizes > 0], graphs.offsets[1:][graphs.sizes > 0]
    marks = np.zeros((graphs.num_nodes, 2))
    marks[starts, 0] = marks[np.minimum(starts + 2, stops - 1), 1] = 1
    return marks


def attach_inputs(graphs: Graph, inputs: Mapping[str, InputColumn]) -> Graph:
    """Return a copy of `graphs` whose fields are exactly the decoded `inputs`."""
    byte_count = sum(column.table[:1].nbytes * len(column.codes) for column in inputs.values())
    require_memory(2 * byte_count, "the model's inputs")
    fields = {name: Field(per, table[codes]) for name, (per, table, codes) in inputs.items()}
    return replace(graphs, fields=fields)


def _encode_categories(labels: Labels, width: int) -> Array:
    """Return one-hot rows in sorted order if `width` suffices, else fixed pseudo-random rows."""
    category_count = len(labels.values)
    if category_count <= width:
        return np.asarray(labels.compute_ranks()[:, None] == np.arange(width), float)
    bits = mix64((labels.hashes[:, None] + np.arange(width, dtype=np.uint64)).ravel())
    # The values are positive, since they may be used as edge weights.
    return np.asarray(0.1 + bits.reshape(category_count, -1) / 2.0**63)

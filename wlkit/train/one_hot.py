"""One-hot features for label sets whose dense identity table would be too large."""

from collections.abc import Hashable
from typing import Any, Self

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from wlkit.data.features import FeatureTable, are_model_inputs, encode_labels
from wlkit.graphs import Labels
from wlkit.runtime.kernels import Array

_MAX_DENSE_LABELS = 256


class ImplicitOneHot(FeatureTable):
    """One-hot features of sorted labels. The identity table is a strided view of one vector."""

    @classmethod
    def from_values(cls, values: tuple[Hashable, ...]) -> Self:
        unit = np.zeros(2 * len(values) - 1)
        unit[len(values) - 1] = 1
        return cls(values, sliding_window_view(unit, len(values))[::-1])

    def find_columns(self, labels: Labels) -> Array:
        """Return the column index of each of `labels.values`, or -1 for an unknown label."""
        column_by_value = {value: i for i, value in enumerate(self.values)}
        return np.array([column_by_value.get(value, -1) for value in labels.values], np.int64)

    def lookup_rows(self, labels: Labels) -> Array:
        columns = self.find_columns(labels)
        rows = self.table[columns]
        rows[columns < 0] = 0
        return rows

    def __reduce__(self) -> tuple[Any, ...]:
        return ImplicitOneHot.from_values, (self.values,)


def encode_node_labels(
    labels: Labels | None, is_continuous: bool, is_user_model: bool
) -> FeatureTable:
    """Encode `labels` as `encode_labels` does, in memory linear in the number of labels."""
    if (
        labels is None
        or is_continuous
        or labels.are_one_hot
        or (is_user_model and are_model_inputs(labels))
        or len(labels.values) <= _MAX_DENSE_LABELS
    ):
        return encode_labels(labels, is_continuous, is_user_model)
    return ImplicitOneHot.from_values(
        tuple(labels.values[i] for i in np.argsort(labels.compute_ranks()))
    )

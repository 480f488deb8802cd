"""Fields: named arrays that are stored with graphs as model inputs. Tests read only `pos`."""

from collections.abc import Mapping, Sequence
from typing import Literal, NamedTuple

import numpy as np

from wlkit.runtime.kernels import Array

FieldScope = Literal["graph", "node", "edge"]


class Field(NamedTuple):
    """An array with one row for each graph, node or arc, as `per` specifies."""

    per: FieldScope
    values: Array


type Fields = Mapping[str, Field]


def take_fields(
    fields: Fields,
    graph_indices: Array | slice,
    node_indices: Array | slice,
    arc_indices: Array | slice,
) -> Fields:
    """Select rows from each field, using the indices that match its scope."""
    indices = {"graph": graph_indices, "node": node_indices, "edge": arc_indices}
    return {name: Field(per, values[indices[per]]) for name, (per, values) in fields.items()}


def concat_fields(mappings: Sequence[Fields]) -> Fields:
    """Concatenate the fields that every mapping has with the same scope and row shape."""
    result = {}
    for name, first in mappings[0].items():
        fields = [mapping[name] for mapping in mappings if name in mapping]
        layouts = {(field.per, field.values.shape[1:]) for field in fields}
        if len(fields) == len(mappings) and len(layouts) == 1:
            result[name] = Field(first.per, np.concatenate([field.values for field in fields]))
    return result

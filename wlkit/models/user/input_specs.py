"""Candidate shapes and types for the inputs of a user's module, the likeliest first."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
from torch import nn

from wlkit.data.features import EDGE_INPUT_NAMES, NODE_INPUT_NAMES, FeatureTable, InputSpec
from wlkit.graphs.fields import Field, FieldScope

_MAX_GUESSED_WIDTH = 64  # an encoding may be appended to x, so that it is narrower than any layer


def infer_input_spec(field: Field) -> InputSpec:
    """Infer the shape, type and integer ranges of the values in `field`."""
    values = field.values.astype(float if field.values.dtype.kind == "f" else np.int64)
    shape = values.shape[1:]
    if not len(values):
        return InputSpec(field.per, shape, () if values.dtype.kind == "f" else (1,))
    rows = values.reshape(len(values), -1)
    sizes = () if values.dtype.kind == "f" else tuple((rows.max(0) + 1).tolist())
    return InputSpec(field.per, shape, sizes, examples=values[:1000])


def widen_to_embeddings(input_spec: InputSpec, module: nn.Module) -> list[InputSpec]:
    """List `input_spec` with the ranges of each embedding that fits it, and then unchanged."""
    table_sizes = [
        table.cardinalities
        for table in _iter_embedding_specs(module, input_spec.per)
        if table.width == input_spec.width
    ]
    sufficient_sizes = [
        sizes
        for sizes in table_sizes
        if input_spec.cardinalities and np.less_equal(input_spec.cardinalities, sizes).all()
    ]
    return [
        *(replace(input_spec, cardinalities=sizes) for sizes in sufficient_sizes[:3]),
        input_spec,
    ]


def guess_input_specs(module: nn.Module, name: str, features: FeatureTable) -> list[InputSpec]:
    """List candidate specs for the input `name`, from the layers and the graphs' `features`."""
    if name == "edge_weight":
        return [InputSpec("edge", ()), InputSpec("edge", (1,))]
    if name not in (*NODE_INPUT_NAMES, *EDGE_INPUT_NAMES):
        return []
    per: FieldScope = "node" if name in NODE_INPUT_NAMES else "edge"
    layer_widths = _collect_widths(module, "in_channels", "in_features")
    embedding_specs = list(_iter_embedding_specs(module, per))
    if per == "node":
        widths = [*layer_widths[:1], features.width, *layer_widths]
        widths += range(1, min(layer_widths[0] if layer_widths else 2, _MAX_GUESSED_WIDTH))
    else:
        widths = [*_collect_widths(module, "edge_dim"), features.width, *layer_widths]
        parameters = (
            parameter for parameter in module.parameters() if not nn.parameter.is_lazy(parameter)
        )
        widths += [
            size
            for parameter in parameters
            for size in parameter.shape
            if 0 < size < _MAX_GUESSED_WIDTH
        ]
        embedding_specs[:0] = [
            InputSpec(per, (), (count,)) for count in _collect_widths(module, "num_relations")
        ]
    float_specs = [InputSpec(per, (width,)) for width in dict.fromkeys(widths)]
    # An embedding that comes first is the input, even if a cast would let floats pass.
    first_layer = next(
        (submodule for submodule in module.modules() if list(submodule.parameters(recurse=False))),
        None,
    )
    prefers_integers = name in ("z", "edge_type") or (
        per == "node" and isinstance(first_layer, nn.Embedding)
    )
    ordered = (
        [*embedding_specs, *float_specs]
        if prefers_integers
        else [*float_specs[:2], *embedding_specs, *float_specs[2:]]
    )
    ordered += [InputSpec(per, ()), InputSpec(per, (), (2,)), InputSpec(per, (1,), (2,))]
    if features.is_passthrough:
        feature_specs = [InputSpec(per, (features.width,))]
        if not (features.table % 1).any() and features.table.min() >= 0:
            integer_spec = replace(
                infer_input_spec(Field(per, features.table.astype(int))), examples=None
            )
            scalar_specs = [replace(integer_spec, shape=())] if features.width == 1 else []
            feature_specs = (
                [*widen_to_embeddings(integer_spec, module), *scalar_specs, *feature_specs]
                if prefers_integers
                else [*feature_specs, integer_spec, *scalar_specs]
            )
        matching_specs = [
            input_spec for input_spec in ordered if input_spec.width == features.width
        ]
        ordered = [*matching_specs, *feature_specs, *ordered]
    return list(dict.fromkeys(ordered))


def _collect_widths(module: nn.Module, *names: str) -> list[int]:
    """List the distinct positive values that the attributes `names` have in any submodule."""
    values = (getattr(submodule, name, None) for submodule in module.modules() for name in names)
    values = (value[0] if isinstance(value, tuple) else value for value in values)
    return list(dict.fromkeys(value for value in values if isinstance(value, int) and value > 0))


def _iter_embedding_specs(module: nn.Module, per: FieldScope) -> Iterator[InputSpec]:
    """Yield the integer inputs that the module's embeddings accept, those for `per` first.

    Sibling embeddings, as in OGB's encoders, take one column each.
    """
    groups = [
        tuple(
            child.num_embeddings
            for child in submodule.children()
            if isinstance(child, nn.Embedding)
        )
        for submodule in module.modules()
    ]
    groups = list(dict.fromkeys(filter(None, groups)))
    table_sizes = list(dict.fromkeys(size for group in groups for size in group))
    if per == "edge":
        groups = groups[1:] + groups[:1]
        table_sizes = table_sizes[1:] + table_sizes[:1]
    has_embedding_list = any(
        isinstance(submodule, nn.ModuleList)
        and submodule
        and isinstance(submodule[0], nn.Embedding)
        for submodule in module.modules()
    )
    multi_column = [InputSpec(per, (len(group),), group) for group in groups if len(group) > 1]
    single_column = [
        InputSpec(per, shape, (size,)) for size in table_sizes if size > 1 for shape in ((), (1,))
    ]
    yield from (
        [*multi_column, *single_column] if has_embedding_list else [*single_column, *multi_column]
    )
    yield from (InputSpec(per, shape, (1,)) for shape in ((), (1,)) if 1 in table_sizes)

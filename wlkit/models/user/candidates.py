"""List the specs to try for each input that a module may take."""

from collections.abc import Iterator

from torch import nn

from wlkit.data.features import (
    EDGE_INPUT_NAMES,
    LINK_INPUT,
    NODE_INPUT_NAMES,
    FeatureTable,
    InputSpec,
)
from wlkit.data.typed_features import build_mask_specs, select_feature_table
from wlkit.graphs.pyg import TypeKey, format_typed_name
from wlkit.models.input_schema import InputSchema
from wlkit.models.user.argument_names import STRUCTURAL_INPUTS
from wlkit.models.user.convention import CallingConvention
from wlkit.models.user.input_specs import guess_input_specs, widen_to_embeddings
from wlkit.models.user.signatures import collect_referenced_names

InputCandidates = dict[str, list[InputSpec | None]]  # None omits the input

_LINK_SPEC = InputSpec("node", (2,), special_role="candidate link")


def infer_input_width(declared: InputSchema, node_features: FeatureTable) -> int:
    """Return a factory's `in_channels`; -1, PyG's lazy width, if the node types differ in it."""
    if not declared.types:
        has_width = declared.is_from_example and "x" in declared.specs
        return declared.specs["x"].width if has_width else node_features.width
    widths = {
        (
            declared.specs.get(format_typed_name("x", name))
            or select_feature_table(node_features, name)
        ).width
        for name in declared.types.node_types
    }
    return widths.pop() if len(widths) == 1 else -1


def list_candidates(
    module: nn.Module,
    initial: CallingConvention,
    node_features: FeatureTable,
    edge_features: FeatureTable,
    has_typed_labels: bool,
) -> InputCandidates:
    """List the candidate specs of each input, the likeliest first.

    `initial.schema` holds what the example or the graphs declare.
    """
    declared = initial.schema
    takes_data = initial.applies_transform or "data" in initial.input_names
    attributes = _collect_attributes(module, initial, takes_data, edge_features)
    candidates: InputCandidates = {}
    for attribute in sorted(attributes, key=lambda name: (name not in NODE_INPUT_NAMES, name)):
        all_features = node_features if attribute in NODE_INPUT_NAMES else edge_features
        for name, key in _iter_input_names(attribute, declared):
            specs: list[InputSpec | None]
            if name in declared.specs:
                specs = [*widen_to_embeddings(declared.specs[name], module)]
            elif declared.is_from_example:
                specs = []
            else:
                features = (
                    select_feature_table(all_features, key)
                    if key and has_typed_labels
                    else all_features
                )
                specs = [*guess_input_specs(module, attribute, features)]
            if attribute not in ("x", initial.arguments[0][1]):
                specs.insert(0, None)
            elif takes_data or not specs:
                specs.append(None)
            candidates[name] = specs
    if takes_links(module, initial):
        candidates[LINK_INPUT] = [_LINK_SPEC]
    if declared.types:
        candidates |= {
            name: [spec] for name, spec in build_mask_specs(declared.types, False).items()
        }
    return candidates


def takes_links(module: nn.Module, convention: CallingConvention) -> bool:
    """Return whether `forward` takes `edge_label_index`, or reads it from its `Data`."""
    return LINK_INPUT in convention.input_names or (
        "data" in convention.input_names
        and bool({LINK_INPUT, f"{LINK_INPUT}_dict"} & collect_referenced_names(module, "forward"))
    )


def _collect_attributes(
    module: nn.Module, initial: CallingConvention, takes_data: bool, edge_features: FeatureTable
) -> set[str]:
    """Collect the names of the features that the module may take, without their types."""
    declared = initial.schema
    names = initial.input_names - {*STRUCTURAL_INPUTS, LINK_INPUT}
    if takes_data:
        referenced_names = {name.removesuffix("_dict") for name in collect_referenced_names(module)}
        names |= {"x", *map(declared.get_attribute, declared.specs)}
        names |= referenced_names & {*NODE_INPUT_NAMES, *EDGE_INPUT_NAMES}
        if edge_features.values != (None,) and not declared.types:
            names.add("edge_attr")
    if initial.layout != "sparse":
        names |= {"x", "edge_weight"}
    return names


def _iter_input_names(
    attribute: str, declared: InputSchema
) -> Iterator[tuple[str, TypeKey | None]]:
    """Yield the name and the type of each input that may hold `attribute`."""
    if not declared.types:
        yield attribute, None
        return
    for key in declared.types.keys:
        name = format_typed_name(attribute, key)
        known_names = NODE_INPUT_NAMES if isinstance(key, str) else ("edge_attr", "edge_weight")
        if name in declared.specs or attribute in known_names:
            yield name, key

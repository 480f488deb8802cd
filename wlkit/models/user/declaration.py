"""Declare a model's input schema from an example, or from the user's graphs."""

import os
from dataclasses import replace
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch_geometric.data import Data, HeteroData

from wlkit.data.features import LINK_INPUT, NODE_INPUT_NAMES, InputSpec
from wlkit.data.typed_features import GraphTypes
from wlkit.errors import InputError
from wlkit.graphs.domain import Domain
from wlkit.graphs.fields import Field, Fields, FieldScope
from wlkit.graphs.pyg import TypeKey, format_typed_name, reject_hypergraph
from wlkit.io.files import prefix_errors, wrap_parser_errors
from wlkit.models.input_schema import POSITION_INPUT, InputSchema
from wlkit.models.spec import Example
from wlkit.models.user.adjacency import infer_adjacency_form
from wlkit.models.user.argument_names import STRUCTURAL_INPUTS, resolve_alias
from wlkit.models.user.input_specs import infer_input_spec
from wlkit.records.inputs import InputSource


def declare_schema(example: Example, fields: Fields, types: GraphTypes | None) -> InputSchema:
    """Return what `example` declares, or else the `fields` and `types` of the user's graphs."""
    if example is None:
        return InputSchema(_infer_specs(fields, "graphs"), types=types)
    data = _load_example(example)
    if isinstance(data, HeteroData):
        link_types = [key for key, store in data.edge_items() if LINK_INPUT in store]
        types = GraphTypes.from_keys(
            [*data.node_types, *data.edge_types], link_types[0] if len(link_types) == 1 else None
        )
        specs = _infer_specs(_collect_typed_fields(data), "example")
        return InputSchema(specs, types=types, example_domain=Domain(directed=True, loops=False))
    adjacency = infer_adjacency_form(data.adj) if "adj" in data else "plain"
    specs = _infer_specs(_collect_fields(data), "example")
    return InputSchema(specs, adjacency, example_domain=_infer_domain(data))


def _infer_domain(data: Data) -> Domain:
    """Return whether the example has an arc without its reverse, and whether it has a self-loop."""
    if "adj" in data:
        is_arc = data.adj.to_dense() != 0
        return Domain(not torch.equal(is_arc, is_arc.mT), loops=False)
    arcs = set() if data.edge_index is None else set(map(tuple, data.edge_index.T.tolist()))
    return Domain(
        any(arc[::-1] not in arcs for arc in arcs), loops=any(len(set(arc)) == 1 for arc in arcs)
    )


def get_metadata_argument(declared: InputSchema) -> dict[str, Any]:
    """Return PyG's `metadata` as a factory argument, if the types are declared."""
    types = declared.types
    return {"metadata": (list(types.node_types), list(types.edge_types))} if types else {}


def _infer_specs(fields: Fields, source: InputSource) -> dict[str, InputSpec]:
    specs = {}
    for name, (per, values) in fields.items():
        is_position = per == "node" and resolve_alias(name.partition(".")[0]) == POSITION_INPUT
        spec = infer_input_spec(Field(per, values.astype(float) if is_position else values))
        specs[name] = replace(spec, source=source, special_role="position" if is_position else None)
    return specs


def _load_example(example: Example) -> Any:
    """Return `example` as a PyG object, reading it if it is the path of an .npz file."""
    if isinstance(example, str | os.PathLike):
        with (
            prefix_errors(example),
            wrap_parser_errors("NumPy data"),
            np.load(example, allow_pickle=False) as file,
        ):
            example = _build_example({name: torch.as_tensor(file[name]) for name in file})
    if not isinstance(example, Data | HeteroData):
        raise InputError(
            f"an example is a PyG Data, HeteroData or Batch; got {type(example).__name__}"
        )
    reject_hypergraph(example)
    return example


def _build_example(tensors: dict[str, Tensor]) -> Data | HeteroData:
    """Build a `Data`, or a `HeteroData` if the names have the form of `format_typed_name`."""
    if not any(name.startswith("edge_index.") for name in tensors):
        return Data(**{name: tensor for name, tensor in tensors.items() if name != "num_nodes"})
    data = HeteroData()
    for name, tensor in tensors.items():
        attribute, _, type_name = name.partition(".")
        key = tuple(type_name.split("__")) if "__" in type_name else type_name
        data[key][attribute] = int(tensor) if attribute == "num_nodes" else tensor
    return data


def _collect_typed_fields(data: HeteroData) -> Fields:
    """Return the tensors of `data` that have a row for each node or edge of their type."""
    stores: list[tuple[FieldScope, TypeKey, Any, int]] = [
        *(("node", key, store, store.num_nodes) for key, store in data.node_items()),
        *(("edge", key, store, store.num_edges) for key, store in data.edge_items()),
    ]
    return {
        format_typed_name(name, key): Field(per, _to_numpy(value))
        for per, key, store, row_count in stores
        for name, value in store.items()
        if _is_feature(name, value) and value.shape[:1] == (row_count,)
    }


def _is_feature(name: str, value: Any) -> bool:
    """Return whether an example's attribute is a tensor other than its structure or a target."""
    is_reserved = name in (*STRUCTURAL_INPUTS, "y", "edge_label") or "index" in name
    return isinstance(value, Tensor) and not is_reserved


def _collect_fields(data: Data) -> Fields:
    """Return the tensors of `data` that have a row for each node, edge or graph."""
    if "adj" in data and data.x is not None:
        return {"x": Field("node", _to_numpy(data.x).reshape(-1, data.x.shape[-1]))}
    counts: dict[FieldScope, int] = {"node": data.num_nodes, "edge": data.num_edges}
    counts["graph"] = getattr(data, "num_graphs", 1)
    fields = {}
    for name, value in data.items():
        if not _is_feature(name, value):
            continue
        scopes: list[FieldScope] = (
            ["edge"]
            if name.startswith("edge_")
            else [per for per, count in counts.items() if value.shape[:1] == (count,)]
        )
        if scopes and not _is_pairwise(name, value, counts["node"]):
            fields[name] = Field(scopes[0], _to_numpy(value))
    return fields


def _is_pairwise(name: str, value: Tensor, node_count: int) -> bool:
    """Return whether `value` has an entry for each pair of nodes, as a distance matrix does."""
    return (
        resolve_alias(name) not in (*NODE_INPUT_NAMES, POSITION_INPUT)
        and value.shape[:2] == (node_count, node_count)
        and len(value.unique()) > 1
        and torch.equal(value, value.transpose(0, 1))
    )


def _to_numpy(tensor: Tensor) -> Any:
    tensor = tensor.detach().cpu()
    return (tensor.double() if tensor.is_floating_point() else tensor).numpy()

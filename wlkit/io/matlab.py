"""Parse MATLAB's .mat files with SciPy."""

import io
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np
from scipy.io import loadmat
from scipy.sparse import issparse

from wlkit.errors import InputError
from wlkit.graphs.convert import matrix_to_edges
from wlkit.graphs.edges import Edges
from wlkit.graphs.graph import validate_node_count
from wlkit.io.files import wrap_parser_errors
from wlkit.io.sparse_arrays import matrices_to_columns

_ADJACENCY_NAMES = ("a", "adj", "adjacency", "am", "net", "network", "graph", "graphs", "w")
_TARGET_NAMES = ("y", "label", "labels", "group", "gnd")


def parse_matlab(data: bytes) -> Iterator[Edges]:
    """Yield a graph for each adjacency matrix in the one variable that holds such matrices.

    Another variable with one row per node, or one entry per graph, is an attribute of those.
    """
    with wrap_parser_errors("MATLAB data"):
        variables = dict(_flatten_variable("", _load_variables(data)))
    adjacency_name = _select_adjacency(variables)
    matrices = _list_matrices(variables.pop(adjacency_name))
    sizes = [matrix.shape[0] for matrix in matrices]
    validate_node_count(sum(sizes))
    node_values, graph_values = {}, {}  # each has one entry per graph
    for name, value in variables.items():
        entries = value if len(sizes) > 1 else [value]
        if (len(sizes) > 1 and np.shape(value)[:1] != (len(sizes),)) or issparse(entries):
            continue
        if (_is_cell(entries) or np.ndim(entries) == 3) and all(map(_has_rows, entries, sizes)):
            node_values[name] = [
                x if n > 1 else np.reshape(x, (1, -1)) for x, n in zip(entries, sizes, strict=True)
            ]
        elif all(_is_numeric(entry) and np.ndim(entry) < 2 for entry in entries):
            graph_values[name] = entries
    targets = [name for name in (*node_values, *graph_values) if name.lower() in _TARGET_NAMES]
    for index, matrix in enumerate(matrices):
        edges = matrix_to_edges(matrix.astype(matrix.dtype.newbyteorder("=")))
        yield replace(
            edges,
            node_columns=matrices_to_columns({k: v[index] for k, v in node_values.items()}),
            graph_columns={name: [entries[index]] for name, entries in graph_values.items()},
            target=next(iter(targets), None),
            ignored_columns=edges.ignored_columns.union(targets[:1]),
            notes=(f"read the variable {adjacency_name} as the adjacency matrix",),
        )


def _load_variables(data: bytes) -> dict[str, Any]:
    """Load the variables, with structs as dicts, and without dimensions of length 1."""
    try:
        variables = loadmat(io.BytesIO(data), simplify_cells=True, spmatrix=False)
    except NotImplementedError:
        raise InputError(
            "MATLAB's version 7.3 is HDF5; save the file with save(..., '-v7')"
        ) from None
    return {name: value for name, value in variables.items() if not name.startswith("__")}


def _flatten_variable(name: str, value: Any) -> Iterator[tuple[str, Any]]:
    """Yield the arrays in `value` by dotted name. A field of a struct array is a cell array."""
    if _is_cell(value) and len(value) and all(isinstance(entry, dict) for entry in value):
        fields = dict.fromkeys(key for entry in value for key in entry)
        value = {key: [entry.get(key) for entry in value] for key in fields}
    if isinstance(value, dict):
        for key, field_value in value.items():
            yield from _flatten_variable(f"{name}.{key}" if name else key, field_value)
        return
    for entry in value if _is_cell(value) else [value]:
        if issparse(entry):
            entry.tocsc().check_format(full_check=True)
    yield name, np.fromiter(value, object, len(value)) if _is_cell(value) else value


def _is_cell(value: Any) -> bool:
    return isinstance(value, list) or (
        isinstance(value, np.ndarray) and value.dtype == object and value.ndim == 1
    )


def _is_numeric(value: Any) -> bool:
    is_array = issparse(value) or isinstance(value, np.ndarray | np.generic)
    return value.dtype.kind in "biuf" if is_array else isinstance(value, int | float)


def _has_rows(value: Any, row_count: int) -> bool:
    """Return whether `value` is numeric and has `row_count` rows. A single row has no axis."""
    has_shape = np.ndim(value) < 2 if row_count == 1 else np.shape(value)[:1] == (row_count,)
    return has_shape and _is_numeric(value)


def _list_matrices(value: Any) -> list[Any]:
    """Return the square matrices of a matrix, a cell array or a 3-D array, or else none."""
    if _is_cell(value):
        matrices = [np.full((1, 1), x) if np.isscalar(x) else x for x in value]
    elif np.ndim(value) == 3:  # MATLAB stacks along the last axis, and NumPy along the first
        matrices = list(np.moveaxis(value, 2, 0) if value.shape[0] == value.shape[1] else value)
    else:
        matrices = [value]
    is_square = all(_is_numeric(x) and np.shape(x)[:1] == np.shape(x)[1:] != () for x in matrices)
    return matrices if is_square and any(x.shape[0] > 1 for x in matrices) else []


def _select_adjacency(variables: dict[str, Any]) -> str:
    """Return the only variable of square matrices, or the only such one with a usual name."""
    candidates = [name for name, value in variables.items() if _list_matrices(value)]
    named = [name for name in candidates if name.rpartition(".")[2].lower() in _ADJACENCY_NAMES]
    if not candidates:
        raise InputError(
            f"no variable is a square adjacency matrix; got {', '.join(list(variables)[:40])}"
        )
    if len(named or candidates) > 1:
        raise InputError(
            f"the adjacency matrix may be {' or '.join((named or candidates)[:5])}; "
            "save the file with only one of them"
        )
    name = (named or candidates)[0]
    if np.ndim(variables[name]) == 3 and len(set(variables[name].shape)) == 1:
        raise InputError(f"any axis of {name} may index the graphs; save them as a cell array")
    return name

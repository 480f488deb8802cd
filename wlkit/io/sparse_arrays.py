"""Convert the arrays of CSR matrices in an .npz file, as in Shchur et al. 2018."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from wlkit.errors import InputError
from wlkit.graphs.columns import LazyMapping
from wlkit.graphs.convert import matrix_to_edges
from wlkit.graphs.edges import Edges
from wlkit.graphs.graph import validate_node_count
from wlkit.io.files import wrap_parser_errors
from wlkit.runtime.kernels import Array
from wlkit.runtime.memory import require_memory

_ADJACENCY_NAME = re.compile(r"(?i)|a|adj(acency)?(_matrix)?")
_PYG_NAMES = {
    "x": re.compile(r"(?i)x|(attr|features?)(_matrix)?"),
    "y": re.compile(r"(?i)y|labels?(_matrix)?"),
}
_CSR_MEMBERS = ("data", "indices", "indptr", "shape")


def find_adjacency_prefix(names: Iterable[str]) -> str | None:
    """Return the prefix of the adjacency matrix's CSR arrays, such as "adj_", or else None."""
    return next((x for x in _list_prefixes(names) if _ADJACENCY_NAME.fullmatch(x[:-1])), None)


def _list_prefixes(names: Iterable[str]) -> list[str]:
    return [name.removesuffix("indptr") for name in names if name.endswith("indptr")]


def csr_arrays_to_edges(arrays: Mapping[str, Array], adjacency_prefix: str) -> Edges:
    """Convert one graph. Each other matrix or array with one row per node is a node attribute."""
    prefixes = _list_prefixes(arrays)
    members = {prefix + member for prefix in prefixes for member in _CSR_MEMBERS}
    matrices = {name: array for name, array in arrays.items() if name not in members}
    matrices |= {prefix[:-1]: _build_csr_matrix(arrays, prefix) for prefix in prefixes}
    edges = matrix_to_edges(matrices.pop(adjacency_prefix[:-1]))
    node_count, columns = edges.sizes[0], {}
    for name, matrix in matrices.items():
        role = next((key for key, pattern in _PYG_NAMES.items() if pattern.fullmatch(name)), None)
        if matrix.shape[:1] == (node_count,):
            columns[name if role is None or role in columns else role] = matrix
        elif role:
            raise InputError(f"{name} has shape {matrix.shape} for {node_count:,} nodes")
    return replace(
        edges,
        node_columns=matrices_to_columns(columns),
        node_label_column="x" if "x" in columns else None,
        target="y" if "y" in columns else None,
        ignored_columns=edges.ignored_columns | {"y"},
    )


def _build_csr_matrix(arrays: Mapping[str, Array], prefix: str) -> Any:
    """Build and validate the CSR matrix whose arrays start with `prefix`. `data` defaults to 1."""
    from scipy.sparse import csr_array

    with wrap_parser_errors(f"CSR data in {prefix}indptr, {prefix}indices and {prefix}data"):
        indices, indptr = arrays[f"{prefix}indices"], arrays[f"{prefix}indptr"]
        if indices.dtype.kind not in "iu" or indptr[-1] != len(indices):
            raise ValueError("indices must be integers, and indptr must end with their count")
        shape = tuple(arrays.get(f"{prefix}shape", [len(indptr) - 1] * 2))
        validate_node_count(shape[0])
        values = arrays.get(f"{prefix}data", np.ones(len(indices)))
        matrix = csr_array((values, indices, indptr), shape=shape)
        matrix.check_format(full_check=True)
    return matrix


def matrices_to_columns(matrices: dict[str, Any]) -> Mapping[str, Array]:
    """Return dense or sparse `matrices` as columns. A sparse one is made dense on each use."""
    return LazyMapping(matrices, partial(_read_dense_column, matrices))


def _read_dense_column(matrices: dict[str, Any], name: str) -> Array:
    if not isinstance(matrix := matrices[name], np.ndarray):
        require_memory(matrix.shape[0] * matrix.shape[1] * matrix.dtype.itemsize, name)
        matrix = matrix.toarray(order="C")
    return np.asarray(matrix[:, 0] if matrix.shape[1:] == (1,) else matrix)

"""Parse Matrix Market, .npy and .npz files, without unpickling."""

import io
import re
import zipfile
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from wlkit.errors import InputError
from wlkit.graphs.convert import matrix_to_edges
from wlkit.graphs.edges import Edges
from wlkit.graphs.graph import validate_node_count
from wlkit.graphs.pyg import arrays_to_edges
from wlkit.io import graph6, sparse_arrays
from wlkit.io.files import validate_compression_ratio, wrap_parser_errors
from wlkit.runtime.kernels import Array

_REAL = r"(?<!\S)[-+]?(?:(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?|(?i:inf|infinity|nan))"
_FEATURE_NAME = re.compile(r"(?i)[xy]|pos|.*(feat|label|attr|class|target|mask|coord|embed).*")


def parse_matrix_market(text: str) -> Edges:
    """Parse an adjacency matrix in Matrix Market format."""
    from scipy.io import mminfo, mmread

    text = re.sub(r"[dD](?<=[\d.].)(?=[-+]?\d)", "e", text)  # Fortran's exponent
    banner, *lines = [line.strip() for line in text.strip().split("\n")]
    data = "\n".join([banner, *(line for line in lines if not line.startswith("%")), ""]).encode()
    with wrap_parser_errors("Matrix Market (lines are counted without comments)"):
        row_count, column_count, entry_count, layout, field, _ = mminfo(io.BytesIO(data))
        validate_node_count(max(row_count, column_count))
        if entry_count > len(data):
            raise InputError(f"the file is too short for the declared {entry_count:,} entries")
        # SciPy silently ignores trailing text on a line, so validate the lines first.
        value = {"pattern": "", "integer": r"(?<!\S)[-+]?\d+(?:\.0*)?"}.get(field, _REAL)
        entry = rf"\d+[ \t]+\d+[ \t]*{value}" if layout == "coordinate" else value
        invalid_lines = re.finditer(rf"(?m)^(?![ \t]*(?:%.*|{entry})?[ \t]*$).+", text)
        size_line = re.search(r"(?m)^[ \t]*[^%\s]", text)
        for line in (x for x in invalid_lines if size_line and x.start() > size_line.start()):
            line_number = text.count("\n", 0, line.start()) + 1
            raise InputError(f"line {line_number}: {line[0][:60]!r} is not a valid {field} entry")
        matrix = mmread(io.BytesIO(data), spmatrix=False)
    return matrix_to_edges(matrix)


def parse_numpy(data: bytes) -> Iterator[Edges]:
    """Yield the graphs of a .npy or .npz file. The array names determine the layout."""
    if not data.startswith((b"PK", b"\x93NUMPY")):
        raise InputError("the file is not in .npy or .npz format")
    with wrap_parser_errors("NumPy data, or it contains pickled objects, which wlkit never loads"):
        if data.startswith(b"PK"):
            members = zipfile.ZipFile(io.BytesIO(data)).infolist()
            validate_compression_ratio(len(data), sum(member.file_size for member in members))
        loaded = np.load(io.BytesIO(data), allow_pickle=False)
        arrays = {"": loaded} if isinstance(loaded, np.ndarray) else _read_members(loaded)
    if not all(isinstance(array, np.ndarray) for array in arrays.values()):
        raise InputError("the archive contains files that are not arrays")
    if {"format", "shape", "data"} <= set(arrays):
        yield _parse_scipy_npz(data)
    elif (prefix := sparse_arrays.find_adjacency_prefix(arrays)) is not None:
        edges = sparse_arrays.csr_arrays_to_edges(arrays, prefix)
        unread = [
            f"{name} is not read, since it is a pickle" for name in loaded if name not in arrays
        ]
        yield replace(edges, notes=tuple(unread))
    elif "edge_index" in arrays or (arrays.keys() - {"z", "y", "num_nodes"}) == {"pos"}:
        yield _convert_pyg_arrays(arrays)
    elif {"edges", "node_features"} <= set(arrays):
        yield _convert_heterophilous(arrays)
    elif features := sorted(filter(_FEATURE_NAME.fullmatch, arrays)):
        raise InputError(
            f"{features[0]} may be features or an adjacency matrix; "
            "if the file has features, store the edges as edge_index"
        )
    else:
        for array in arrays.values():
            yield from _convert_array(array)


def _read_members(archive: Any) -> dict[str, Array]:
    """Read the arrays of an .npz file. Skip the pickled metadata that accompanies CSR arrays."""
    has_csr_arrays = sparse_arrays.find_adjacency_prefix(archive) is not None
    arrays = {}
    for name in archive:
        try:
            arrays[name] = archive[name]
        except ValueError as error:
            if not has_csr_arrays or "allow_pickle" not in str(error):
                raise
    return arrays


def _parse_scipy_npz(data: bytes) -> Edges:
    """Parse and validate a sparse adjacency matrix from `scipy.sparse.save_npz`."""
    from scipy.sparse import load_npz

    with wrap_parser_errors("SciPy sparse data"):
        matrix = load_npz(io.BytesIO(data))
        validate_node_count(max(matrix.shape))
        if hasattr(matrix, "check_format"):
            matrix.check_format(full_check=True)
    return matrix_to_edges(matrix)


def _convert_heterophilous(arrays: dict[str, Array]) -> Edges:
    """Convert the layout of Platonov et al. 2023: each edge once, and masks [splits, nodes]."""
    renamed = {name[:-1]: array.T for name, array in arrays.items() if name.endswith("_masks")}
    renamed |= {"edge_index": arrays["edges"].T, "x": arrays["node_features"]}
    renamed |= {name: array for name, array in arrays.items() if name == "node_labels"}
    return replace(
        _convert_pyg_arrays(renamed, "node_labels"), direction="open", is_multigraph=False
    )


def _convert_pyg_arrays(arrays: dict[str, Array], target: str = "y") -> Edges:
    """Convert one graph's arrays, named as in PyG. `target` names the target array."""
    with wrap_parser_errors("edge_index data"):
        if "ptr" in arrays or "batch" in arrays:
            raise InputError("a batch cannot be read from .npz; save one graph per file")
        if "num_nodes" in arrays:
            node_count = int(arrays.pop("num_nodes").item())
        else:
            rows = [len(arrays[name]) for name in ("x", "z", "pos") if name in arrays]
            node_count = rows[0] if rows else int(arrays["edge_index"].max()) + 1
        validate_node_count(node_count)
        return arrays_to_edges(np.array([node_count]), arrays, target)


def _convert_array(array: Array) -> Iterator[Edges]:
    """Yield the graphs of one array: graph6 strings, an edge list, or adjacency matrices."""
    if array.dtype.kind in "SU":
        lines = [x if isinstance(x, bytes) else x.encode() for x in array.ravel().tolist()]
        if not all(line.strip() for line in lines):
            raise InputError("the array of graph6 strings has an empty entry")
        yield from graph6.parse_graph6([b"\n".join(line.strip() for line in lines)])
    elif array.ndim == 3 and array.size:
        yield from map(matrix_to_edges, array)
    elif (
        array.ndim == 2 and array.dtype.kind in "iu" and 2 in array.shape and _is_edge_array(array)
    ):
        names, endpoints = np.unique(array if array.shape[1] == 2 else array.T, return_inverse=True)
        yield Edges([len(names)], endpoints, "open", is_multigraph=False, names=names.tolist())
    elif array.ndim == 2:
        yield matrix_to_edges(array)
    else:
        raise InputError(
            "expected an adjacency matrix, a stack of them, or an edge list; "
            f"got shape {array.shape}"
        )


def _is_edge_array(array: Array) -> bool:
    """Return whether an integer array with a dimension of 2 is an edge list, not a matrix."""
    if array.shape == (2, 2) and not np.isin(array, (0, 1)).all():
        raise InputError(
            "a 2 x 2 array may be a matrix or two edges; save a matrix as floats, "
            "or edges in an .npz file under edge_index"
        )
    return bool(array.shape != (2, 2))

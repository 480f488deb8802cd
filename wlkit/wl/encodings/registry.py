"""Look up encodings by name, and hash built-in and user-defined encodings to uint64."""

import math
import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from wlkit.errors import InputError, suggest_name
from wlkit.graphs import Graph, Labels
from wlkit.runtime.kernels import Array
from wlkit.runtime.user_code.errors import wrap_user_errors
from wlkit.wl.encodings import pairwise
from wlkit.wl.encodings.modular import compute_return_probabilities
from wlkit.wl.encodings.subgraphs import count_cycles, hash_graphlet_counts
from wlkit.wl.hashing import combine_keys, mix64

Encoding = str | Callable[[Graph], Any]  # a name, or a function of one graph
Encodings = Encoding | Iterable[Encoding]


class SizedEncoding(NamedTuple):
    """An encoding whose name takes a size, as in `rwse:8`."""

    compute: Callable[[Graph, int], Array]
    valid_sizes: range


def compute_degrees(graphs: Graph) -> Array:
    """Return each node's in-degree and out-degree, shape [nodes, 2]."""
    out_degrees = np.bincount(graphs.sources, minlength=graphs.num_nodes)
    return np.stack([np.diff(graphs.indptr), out_degrees], axis=1)


NODE_ENCODINGS: dict[str, Callable[[Graph], Array] | SizedEncoding] = {
    "degree": compute_degrees,
    "cycles": SizedEncoding(count_cycles, range(3, 33)),
    "graphlets": SizedEncoding(hash_graphlet_counts, range(3, 6)),
    "rwse": SizedEncoding(compute_return_probabilities, range(1, 129)),
}
PAIR_ENCODINGS: dict[str, Callable[[Graph], Array]] = {
    "edges": pairwise.encode_edges,
    "ends": pairwise.encode_endpoints,
    "distance": pairwise.encode_distances,
    "resistance": pairwise.encode_resistances,
}


def add_encodings(graphs: Graph, encodings: str) -> Graph:
    """Return `graphs` with `encodings`, such as "degree+cycles:6", added to the node labels.

    The appended label is a hash of the exact values as text, so it is the same in any collection.
    """
    hashes = combine_keys(*(parse_node_encoding(name)(graphs) for name in encodings.split("+")))
    distinct, codes = np.unique(hashes, return_inverse=True)
    texts = tuple(f"#{value:016x}" for value in distinct.tolist())
    encoding_labels = Labels(codes.astype(np.int32), texts or (None,))
    labels = graphs.node_labels or Labels.unlabeled(graphs.num_nodes)
    return replace(graphs, node_labels=Labels.zip_columns([labels, encoding_labels]))


def parse_node_encoding(name: str) -> Callable[[Graph], Array]:
    """Return the function for encoding `name`; its result is [nodes] or [nodes, columns]."""
    kind, colon, number = name.strip().lower().partition(":")
    if kind not in NODE_ENCODINGS:
        raise InputError(f"unknown node encoding {name!r}. {suggest_name(kind, NODE_ENCODINGS)}")
    entry = NODE_ENCODINGS[kind]
    if not isinstance(entry, SizedEncoding):
        if colon:
            raise InputError(f"the encoding {kind} takes no number; got {name!r}")
        return entry
    if not re.fullmatch(r"[0-9]{1,9}", number) or int(number) not in entry.valid_sizes:
        min_size, max_size = entry.valid_sizes[0], entry.valid_sizes[-1]
        raise InputError(f"write {kind}:N, with N from {min_size} to {max_size}; got {name!r}")
    return lambda graphs: entry.compute(graphs, int(number))


def validate_encodings(value: Encodings, *kinds: str) -> tuple[Encoding, ...]:
    """Return `value` as a tuple. Each name must be of one of `kinds`: "nodes" or "pairs"."""
    is_collection = isinstance(value, Iterable) and not isinstance(value, str)
    encodings: tuple[Any, ...] = tuple(value) if is_collection else (value,)  # type: ignore[arg-type]
    for encoding in encodings:
        if callable(encoding):
            continue
        if not isinstance(encoding, str):
            raise InputError(f"an encoding must be a name or a function; got {encoding!r}")
        if "pairs" in kinds and encoding in PAIR_ENCODINGS:
            continue
        if "nodes" not in kinds:
            hint = suggest_name(encoding, PAIR_ENCODINGS)
            raise InputError(f"unknown pair encoding {encoding!r}. {hint}")
        parse_node_encoding(encoding)
    return encodings


def encode_nodes(graphs: Graph, encoding: Encoding) -> Array:
    """Return the integer values of `encoding`, shape [nodes] or [nodes, columns]."""
    if isinstance(encoding, str):
        return parse_node_encoding(encoding)(graphs)
    return _encode_each_graph(partial(_hash_user_encoding, encoding, 1), graphs)


def encode_pairs(graphs: Graph, encodings: Sequence[Encoding]) -> Array:
    """Hash `encodings` to one uint64 per cell (u, v). A node encoding is evaluated at v."""
    total = np.zeros(pairwise.compute_cell_offsets(graphs)[-1], np.uint64)
    for position, encoding in enumerate(encodings):
        if isinstance(encoding, str) and encoding in PAIR_ENCODINGS:
            total += PAIR_ENCODINGS[encoding](graphs)
            continue
        if isinstance(encoding, str):
            widths = np.repeat(graphs.sizes, graphs.sizes)
            hashes = np.repeat(combine_keys(encode_nodes(graphs, encoding)), widths)
        else:
            hashes = _encode_each_graph(partial(_hash_user_encoding, encoding, 2), graphs)
        total += mix64(hashes + np.uint64(position))
    return total


def _encode_each_graph(encode: Callable[[Graph], Array], graphs: Graph) -> Array:
    """Concatenate the results of `encode` on each non-empty graph."""
    return np.concatenate([np.empty(0, np.uint64), *(encode(g) for g in graphs if g.num_nodes)])


def _hash_user_encoding(function: Callable[[Graph], Any], axis_count: int, graph: Graph) -> Array:
    """Call a user-defined encoding, and hash its value for each node or cell to uint64.

    `axis_count` is 1 for nodes and 2 for pairs. Any further axes hold the components of one value.
    """
    n = graph.num_nodes
    name = getattr(function, "__name__", function)
    with wrap_user_errors(f"the encoding {name}", error_type=InputError):
        values = function(graph)
    if isinstance(values, dict):
        values = [values[node] for node in range(n)]
    shape = (n,) * axis_count
    values = np.asarray(values, None if isinstance(values, np.ndarray) else object)
    if values.shape[:axis_count] != shape:
        raise InputError(f"{name} returned values of shape {values.shape}; expected {shape}")
    values = values.swapaxes(0, axis_count - 1).reshape(n**axis_count, *values.shape[axis_count:])
    if values.dtype.kind not in "biu" and _has_fractional_float(values.tolist()):
        raise InputError(
            f"{name} returned non-integer floats, whose rounding could separate isomorphic graphs; "
            "return integers, strings or fractions.Fraction"
        )
    labels = Labels.from_values(values)
    return np.asarray(labels.hashes[labels.codes])


def _has_fractional_float(value: object) -> bool:
    """Return whether `value` is or contains a finite float that is not an integer."""
    if isinstance(value, list | tuple | set | frozenset):
        return any(map(_has_fractional_float, value))
    return isinstance(value, float | np.floating) and math.isfinite(value) and value % 1 != 0

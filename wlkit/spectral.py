"""Conversion between a filter's spectral profile and its spatial support (Balcilar et al. 2021).

With the normalised Laplacian L = U diag(λ) U', a profile Φ has the support U diag(Φ(λ)) U', and a
support C has the response diag(U' C U).

>>> import networkx as nx
>>> support = to_spatial(nx.cycle_graph(4), lambda eigenvalues: 1 - eigenvalues / 2)
>>> frequency_response(nx.cycle_graph(4), support).round(2).tolist()
[1.0, 0.5, 0.5, 0.0]
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from wlkit.errors import InputError, TooLargeError, format_option
from wlkit.graphs import GraphLike, as_graph
from wlkit.runtime.kernels import Array

Profile = Callable[[Array], Any]

MAX_NODES = 6000
EIGENVALUE_TOLERANCE = 1e-8  # eigenvalues closer than this tolerance are treated as equal


def decompose(graph: GraphLike) -> tuple[Array, Array]:
    """Return the eigenvalues and eigenvectors of the graph's normalised Laplacian.

    The eigenvalues are in ascending order, and the eigenvectors are the columns of `basis`. An
    isolated node has eigenvalue 0.

    Parameters
    ----------
    graph : graph
        One undirected graph, of any type that `as_graph` accepts.

    Returns
    -------
    eigenvalues, basis : array

    Examples
    --------
    >>> decompose(np.array([[0, 1], [1, 0]]))[0].round().tolist()
    [0.0, 2.0]
    """
    graph = as_graph(graph)
    n = graph.num_nodes
    if len(graph) != 1 or not n:
        raise InputError(f"a spectrum needs one graph with at least one node; got {graph}")
    if graph.directed:
        raise InputError(
            f"a directed graph has no real spectrum; pass {format_option('directed', False)}"
        )
    if n > MAX_NODES:
        raise TooLargeError(f"{n:,} nodes are too many to decompose; the limit is {MAX_NODES:,}")
    degree = np.diff(graph.indptr)
    laplacian = np.diag(degree.astype(float))
    np.subtract.at(laplacian, (graph.targets, graph.sources), 1)
    scale = np.maximum(degree, 1) ** -0.5
    eigenvalues, basis = np.linalg.eigh(scale[:, None] * laplacian * scale)
    return average_within_eigenspaces(eigenvalues, eigenvalues.clip(0, 2)), basis


def average_within_eigenspaces(eigenvalues: Array, values: Array) -> Array:
    """Average `values` along the last axis within each eigenspace, whose basis is arbitrary."""
    starts = np.flatnonzero(np.diff(eigenvalues, prepend=-np.inf) > EIGENVALUE_TOLERANCE)
    counts = np.diff(starts, append=len(eigenvalues))
    return np.repeat(np.add.reduceat(values, starts, axis=-1) / counts, counts, axis=-1)


def to_spatial(graph: GraphLike, profile: Profile | Array) -> Array:
    """Return the spatial support, of shape [nodes, nodes], of a spectral profile.

    Parameters
    ----------
    graph : graph
        One undirected graph, of any type that `as_graph` accepts.
    profile : callable or array
        A function from the ascending eigenvalues to their gains, or one gain per eigenvalue.

    Returns
    -------
    array

    Examples
    --------
    >>> to_spatial(np.array([[0, 1], [1, 0]]), np.array([1, 0])).round(1).tolist()
    [[0.5, 0.5], [0.5, 0.5]]
    """
    eigenvalues, basis = decompose(graph)
    gains = np.asarray(profile(eigenvalues) if callable(profile) else profile)
    if gains.shape not in ((), eigenvalues.shape) or not np.isfinite(gains).all():
        raise InputError(f"the profile must give {len(eigenvalues)} finite gains; got {gains!r}")
    gains = average_within_eigenspaces(eigenvalues, np.broadcast_to(gains * 1.0, eigenvalues.shape))
    return np.asarray(basis * gains @ basis.T)


def frequency_response(graph: GraphLike, support: Any) -> Array:
    """Return the gain of a [nodes, nodes] support at each eigenvalue, in ascending order.

    Parameters
    ----------
    graph : graph
        One undirected graph, of any type that `as_graph` accepts.
    support : array or sparse matrix
        The matrix that a layer multiplies the node states by.

    Returns
    -------
    array

    Examples
    --------
    >>> frequency_response(np.array([[0, 1], [1, 0]]), np.eye(2)).round().tolist()
    [1.0, 1.0]
    """
    eigenvalues, basis = decompose(graph)
    support = support.toarray() if hasattr(support, "toarray") else np.asarray(support)
    if support.shape != basis.shape:
        raise InputError(f"the support must have shape {basis.shape}; got {support.shape}")
    return average_within_eigenspaces(eigenvalues, (basis * (support @ basis)).sum(axis=0))


def band_pass(centre: float, width: float = 0.25) -> Profile:
    """Return a Gaussian profile centred on the eigenvalue `centre`.

    Parameters
    ----------
    centre, width : float
        The mean and the standard deviation.

    Returns
    -------
    callable

    Examples
    --------
    >>> band_pass(1.0)(np.array([1.0])).tolist()
    [1.0]
    """
    if not width > 0:
        raise InputError(f"width must be positive; got {width!r}")
    return lambda eigenvalues: np.exp(-(((eigenvalues - centre) / width) ** 2) / 2)


def classify_band(eigenvalues: Array, response: Array) -> str:
    """Classify `response` by its half-power passband, as "low-pass", "band-stop", and so on."""
    gain, max_eigenvalue = np.abs(response), eigenvalues[-1]
    if gain.max() < 1e-12:
        return "no-pass"
    in_passband = gain >= gain.max() / 2**0.5  # half the power
    if in_passband.all():
        return "all-pass"
    first, last = np.flatnonzero(in_passband)[[0, -1]]
    passes_low, passes_high = (
        eigenvalues[first] < max_eigenvalue / 8,
        eigenvalues[last] > 7 * max_eigenvalue / 8,
    )
    passes_middle = in_passband[abs(eigenvalues - max_eigenvalue / 2) < max_eigenvalue / 4].any()
    if passes_middle and gain[first : last + 1].min() < gain.max() / 2:
        return "band-pass"  # several passbands, as in Chebyshev's higher terms
    if passes_low and passes_high:
        return "all-pass" if passes_middle else "band-stop"
    return "low-pass" if passes_low else "high-pass" if passes_high else "band-pass"

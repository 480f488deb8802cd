"""Weisfeiler-Lehman graph kernels for scikit-learn."""

import warnings
from itertools import islice
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils.validation import check_is_fitted

from wlkit.errors import InputError, validate_count
from wlkit.graphs import Graphs, as_graphs
from wlkit.graphs.graph import UnusedAttributes
from wlkit.runtime.kernels import Array
from wlkit.wl.color.arcs import build_wl_arcs, compute_initial_colors
from wlkit.wl.color.engine import iter_round_colors
from wlkit.wl.gram import ColorHistory, compute_gram_matrix

KINDS = ("subtree", "assignment")


class WLKernel(TransformerMixin, BaseEstimator):  # type: ignore[misc]
    """A transformer from graphs to their kernel values against the training graphs.

    Over the colours of rounds 0 to `rounds`, `subtree` sums the products of two graphs' colour
    counts (Shervashidze et al. 2011), and `assignment` sums their minima (Kriege et al. 2016).

    Parameters
    ----------
    rounds : int
        The number of 1-WL rounds.
    normalize : bool
        Whether to scale each graph's kernel with itself to 1.
    kind : {"subtree", "assignment"}
        The kernel function.
    node_attr, edge_attr : str, optional
        The attributes that label the nodes and edges of NetworkX graphs.

    Examples
    --------
    >>> import networkx as nx
    >>> WLKernel(rounds=1).fit_transform([nx.path_graph(3), nx.cycle_graph(3)]).tolist()
    [[14.0, 12.0], [12.0, 18.0]]
    """

    def __init__(
        self,
        rounds: int = 5,
        normalize: bool = False,
        kind: str = "subtree",
        node_attr: str | None = None,
        edge_attr: str | None = None,
    ) -> None:
        self.rounds = rounds
        self.normalize = normalize
        self.kind = kind
        self.node_attr = node_attr
        self.edge_attr = edge_attr

    def fit(self, X: Graphs, y: Any = None) -> Self:
        """Compute and store the WL colours of the graphs `X`. `y` is ignored."""
        validate_count("rounds", self.rounds)
        if self.kind not in KINDS or self.rounds is None:
            raise InputError(
                f"rounds must be an integer and kind must be {' or '.join(KINDS)}; "
                f"got rounds={self.rounds!r}, kind={self.kind!r}"
            )
        self.colored_ = self._compute_colors(X, self.rounds + 1)
        return self

    def transform(self, X: Graphs) -> Array:
        """Return the kernel matrix, of shape [len(X), training graphs]."""
        check_is_fitted(self)
        history = self._compute_colors(X, len(self.colored_.colors))
        return compute_gram_matrix(
            history, self.colored_, self.kind == "assignment", self.normalize
        )

    def fit_transform(self, X: Graphs, y: Any = None) -> Array:
        """Fit on `X` and return its kernel matrix, of shape [len(X), len(X)]."""
        history = self.fit(X).colored_
        return compute_gram_matrix(history, history, self.kind == "assignment", self.normalize)

    def get_feature_names_out(self, input_features: Any = None) -> Array:
        """Return the output column names: `wlkernel0`, `wlkernel1`, and so on."""
        check_is_fitted(self)
        graph_indices = range(len(self.colored_.offsets) - 1)
        return np.array([f"wlkernel{index}" for index in graph_indices], object)

    def _compute_colors(self, graph_likes: Graphs, coloring_count: int) -> ColorHistory:
        """Return the node colours of rounds 0 to `coloring_count - 1`."""
        graphs = as_graphs(graph_likes, node_attr=self.node_attr, edge_attr=self.edge_attr)
        for remark in () if graphs.node_labels else graphs.remarks:
            # A transformer has no report to hold this note, so it becomes a warning.
            if isinstance(remark, UnusedAttributes) and remark.per == "node":
                warnings.warn(str(remark), stacklevel=2)
        rounds = islice(
            iter_round_colors(build_wl_arcs(graphs), compute_initial_colors(graphs)), coloring_count
        )
        return ColorHistory(graphs.offsets, np.stack(list(rounds)))

"""The domain of a model: the graphs that it is written for."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from wlkit.errors import InputError, format_option
from wlkit.graphs.graph import Graph
from wlkit.graphs.ragged import offsets_to_index
from wlkit.runtime.kernels import Array

type DomainLike = str | Iterable[str] | None

_FLAGS = {
    "undirected": ("directed", False),
    "directed": ("directed", True),
    "connected": ("connected", True),
    "no-loops": ("loops", False),
}
_LIMIT_PATTERN = re.compile(r"(max-nodes|max-degree):([1-9]\d{0,8})")


@dataclass(frozen=True)
class Domain:
    """Restrictions on graphs. None leaves a property open; "directed" includes undirected."""

    directed: bool | None = None
    connected: bool = False  # weakly, for a directed graph
    loops: bool | None = None
    max_nodes: int | None = None
    max_degree: int | None = None  # counts a node's incoming arcs

    @classmethod
    def parse(cls, domain: DomainLike) -> Self:
        """Parse terms such as "undirected,max-nodes:64", from a string or a list."""
        values: dict[str, Any] = {}
        for text in (
            domain if isinstance(domain, Iterable) and not isinstance(domain, str) else [domain]
        ):
            for term in () if text is None else (part.strip() for part in str(text).split(",")):
                if match := _LIMIT_PATTERN.fullmatch(term):
                    name, value = match[1].replace("-", "_"), int(match[2])
                elif term in _FLAGS:
                    name, value = _FLAGS[term]
                else:
                    raise InputError(
                        f"{format_option('domain')} takes {', '.join(_FLAGS)}, max-nodes:N and "
                        f"max-degree:N, with N of 1 or more; got {term!r}"
                    )
                if values.setdefault(name, value) != value:
                    raise InputError(
                        f"{term!r} contradicts another term of {format_option('domain')}"
                    )
        return cls(**values)

    @property
    def terms(self) -> tuple[str, ...]:
        """The terms from which `parse` builds this domain."""
        limits = {"max-nodes": self.max_nodes, "max-degree": self.max_degree}
        return (
            *(term for term, (name, value) in _FLAGS.items() if getattr(self, name) is value),
            *(f"{name}:{limit}" for name, limit in limits.items() if limit),
        )

    def mask_graphs(self, graphs: Graph) -> Array:
        """Return which of `graphs` meet every restriction other than that on direction."""
        is_outside = np.zeros(len(graphs), bool)
        if self.max_nodes:
            is_outside |= graphs.sizes > self.max_nodes
        if self.max_degree:
            nodes = np.flatnonzero(np.diff(graphs.indptr) > self.max_degree)
            is_outside[offsets_to_index(graphs.offsets)[nodes]] = True
        if self.loops is False:
            nodes = graphs.sources[graphs.sources == graphs.targets]
            is_outside[offsets_to_index(graphs.offsets)[nodes]] = True
        if self.connected:
            is_outside |= mask_disconnected_graphs(graphs)
        return ~is_outside

    def validate_graphs(self, graphs: Graph) -> None:
        """Raise `InputError` if any of `graphs` lies outside this domain."""
        if self.directed is False and graphs.directed:
            raise InputError("the graphs are directed, but the model's domain is undirected")
        for index in np.flatnonzero(~self.mask_graphs(graphs))[:1]:
            raise InputError(
                f"graph {index}, of {graphs.sizes[index]:,} nodes, lies outside the model's "
                f"domain {','.join(self.terms)}"
            )


def mask_disconnected_graphs(graphs: Graph) -> Array:
    """Return a mask, shape [graph_count], of the graphs with more than one component."""
    from scipy.sparse import csr_array  # slow to import
    from scipy.sparse.csgraph import connected_components

    entries = np.ones(len(graphs.sources)), graphs.sources.astype(np.int64), graphs.indptr.copy()
    component = connected_components(csr_array(entries, (graphs.num_nodes,) * 2))[1]
    graph_index = offsets_to_index(graphs.offsets)
    differs = component != component[graphs.offsets[graph_index]]
    return np.bincount(graph_index, differs, len(graphs)) > 0

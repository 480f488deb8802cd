"""Probes with many nodes or a high degree, as large as a model accepts and its cost allows."""

import time
from dataclasses import replace
from typing import Any

import numpy as np

from wlkit.errors import WLKitError
from wlkit.graphs import Graph, Items, concat_graphs
from wlkit.graphs.fields import Fields
from wlkit.models.under_test import ModelUnderTest
from wlkit.tracing.interception import CallbackInterceptor, Operation, collect_tensors
from wlkit.verification.properties.probes import assign_features

PROBED_NODES, PROBED_DEGREE = 600, 130
_SMALL_NODES, _SMALL_DEGREE = 35, 8  # the small probes cover these
# The budget of one pass over one graph. The limit in elements is reproducible; the limit in
# processor time is for the code that runs outside torch, such as an enumeration of cycles.
_MAX_ELEMENTS = 5 * 10**7
_MAX_SECONDS = 1.0
_PRODUCTS_PER_ELEMENT = 16  # of a matrix product, that cost as much as writing one element


def measure_extent(graphs: Graph) -> tuple[int, int]:
    """Return the greatest node count and the greatest in-degree of `graphs`."""
    return int(graphs.sizes.max(initial=0)), int(np.diff(graphs.indptr).max(initial=0))


def build_large_probes(
    model: ModelUnderTest, feature_samples: Fields, max_nodes: int, max_degree: int
) -> list[Graph]:
    """Return a tree of up to `max_nodes` nodes and one of degree up to `max_degree`, encoded.

    Trees are cheap for most transforms, and most of their nodes get different states.
    """
    all_series = (
        [_build_tree(count, 1) for count in _list_halvings(max_nodes, _SMALL_NODES)],
        [_build_tree(d + d // 2, d) for d in _list_halvings(max_degree, _SMALL_DEGREE)],
    )
    probes = []
    for series in filter(None, all_series):
        graphs = assign_features(concat_graphs(series), feature_samples)
        if count := count_affordable_graphs(model, graphs):
            probes.append(graphs[count - 1])
    return probes


def count_affordable_graphs(
    model: ModelUnderTest, series: Graph, max_elements: int = _MAX_ELEMENTS
) -> int:
    """Count the encoded graphs, from the smallest on, that give a finite output within the budget.

    A graph is not run if the growth of the cost so far predicts that it exceeds the budget.
    """
    costs = np.zeros(2)  # the elements and the seconds of the last graph
    predicted = np.zeros(2)
    for count, graph in enumerate(series):
        if (predicted > (max_elements, _MAX_SECONDS)).any():
            return count
        if (measured := _measure_cost(model, graph)) is None:
            return count
        growth = np.maximum(measured / np.maximum(costs, 1e-3), 2) if count else 4
        costs, predicted = measured, measured * growth
    return len(series)


def _measure_cost(model: ModelUnderTest, graph: Graph) -> np.ndarray | None:
    """Return the tensor elements and the seconds outside torch of one pass; None if it fails."""
    element_count, torch_seconds = 0, 0.0

    def count_elements(operation: Operation) -> Any:
        nonlocal element_count, torch_seconds
        start = time.thread_time()
        out = operation.run()
        torch_seconds += time.thread_time() - start
        size = 0 if operation.function.is_view else sum(t.numel() for t in collect_tensors(out))
        is_product = operation.name in ("mm", "addmm", "bmm", "baddbmm")
        inner_size = operation.tensors[-1].shape[-2] if is_product else 0
        element_count += size + size * inner_size // _PRODUCTS_PER_ELEMENT
        return out

    def make_counter(_: Graph) -> CallbackInterceptor:
        return CallbackInterceptor(count_elements)

    metered = replace(model, make_interceptor=make_counter, make_transform_interceptor=make_counter)
    start = time.thread_time()
    try:
        outputs = metered.compute_grouped_outputs(Items(graph))
    except WLKitError:
        return None
    costs = np.array([element_count, time.thread_time() - start - torch_seconds])
    return costs if all(output.rows.isfinite().all() for output in outputs) else None


def _list_halvings(largest: int, covered: int) -> list[int]:
    """List `largest`, its half, and so on while above `covered`, in ascending order."""
    return [size for shift in range(40, -1, -1) if (size := largest >> shift) > covered]


def _build_tree(node_count: int, root_degree: int) -> Graph:
    """Build a shallow random tree whose node 0 has degree `root_degree`."""
    children = np.arange(1, node_count)
    parents = np.random.default_rng(node_count).integers((children + 1) // 3, children)
    parents = np.where(children <= root_degree, 0, np.maximum(parents, 1))
    return Graph.from_edges([node_count], np.stack([parents, children], axis=1))

"""Run k-FWL for k >= 2, on batches of graphs of equal size."""

from dataclasses import dataclass, field

import numpy as np

from wlkit.errors import TooLargeError
from wlkit.graphs import Graph, Items
from wlkit.graphs.ragged import gather_ranges
from wlkit.runtime.kernels import Array, run_threaded
from wlkit.runtime.memory import require_memory
from wlkit.wl.color.arcs import build_wl_arcs, compute_initial_colors
from wlkit.wl.encodings.pairwise import compute_cell_offsets
from wlkit.wl.fwl.cpu import CpuBackend, find_2fwl_separating_round
from wlkit.wl.fwl.symmetry import RowOrbits, find_row_orbits
from wlkit.wl.fwl.tuples import FwlBackend, TupleColoring
from wlkit.wl.item_keys import compute_item_keys
from wlkit.wl.refinement import Refinement

MAX_TUPLES = 2**31  # tables hold 32-bit indices
_MAX_FUSED_NODES = 256  # up to this size, 2-FWL on one pair runs as a single kernel
_ORBIT_SEARCH_STEPS = 5 * 10**8  # the approximate cost of finding automorphisms


@dataclass(frozen=True)
class FolkloreWL(Refinement):
    """The folklore Weisfeiler-Lehman test on k-tuples, for k >= 2."""

    name: str = field(compare=False)  # k-fwl, or the oblivious (k + 1)-wl, which has the same power
    k: int
    device: str = field(compare=False)

    portable = True

    @property
    def refines(self) -> tuple[str, ...]:  # type: ignore[override]
        return (f"{self.k - 1}-fwl",) if self.k > 2 else ("slfwl",)

    @property
    def rounds_of(self) -> str | None:  # type: ignore[override]
        return None if self.name == f"{self.k}-fwl" else f"{self.k}-FWL"

    @property
    def title(self) -> str:
        return f"{self.name.upper()} ({self.rounds_of or f'{self.k + 1}-WL'})"

    def digests(self, graphs: Graph, rounds: int | None) -> Array:
        return run_fwl(graphs, self.k, rounds, self.device)[0]

    def compute_keys(self, items: Items, rounds: int | None) -> Array:
        """Return the items' keys. Nodes and links are keyed by pair colours, as in `PairTest`."""
        if items.nodes is None:
            return super().compute_keys(items, rounds)
        graphs = items.graphs
        # k rounds after its graph is stable, each colour depends on every tuple.
        max_rounds = int(run_fwl(graphs, self.k, rounds, self.device)[1].max(initial=0)) + self.k
        backend = _build_backend(self.device)
        arcs, labels = build_wl_arcs(graphs), compute_initial_colors(graphs)
        cell_offsets = compute_cell_offsets(graphs)
        require_memory(8 * int(cell_offsets[-1]), f"{self.title} on {graphs.num_nodes:,} nodes")
        pair_colors = np.empty(cell_offsets[-1], np.uint64)
        node_colors = np.empty(graphs.num_nodes, np.uint64)
        for graph_indices in _make_batches(graphs.sizes, self.k, 1, backend):
            n = int(graphs.sizes[graph_indices[0]])
            batch = TupleColoring(backend, self.k, n, graphs.offsets[graph_indices], arcs, labels)
            for _ in range(max_rounds if rounds is None else min(rounds, max_rounds)):
                batch.run_round()
            batch_colors = batch.get_pair_colors()
            pair_colors[gather_ranges(cell_offsets, graph_indices)[0]] = batch_colors.ravel()
            node_colors[gather_ranges(graphs.offsets, graph_indices)[0]] = batch_colors.sum(
                axis=1
            ).ravel()
        return compute_item_keys(items, node_colors, pair_colors)

    def separate_pairs(self, pairs: Items) -> Array:
        if pairs.nodes is not None:
            return super().separate_pairs(pairs)
        digests = run_fwl(pairs.graphs, self.k, None, self.device, paired=True)[0]
        return np.asarray((digests[::2] != digests[1::2]).any(axis=1))

    def find_separating_round(self, pair: Items) -> int | None:
        if pair.nodes is not None:
            return super().find_separating_round(pair)
        graphs = pair.graphs
        _, n, total_nodes = graphs.offsets.tolist()
        if (
            self.k == 2
            and self.device == "cpu"
            and total_nodes == 2 * n
            and 0 < n <= _MAX_FUSED_NODES
        ):
            round_ = find_2fwl_separating_round(
                graphs.offsets[:2], n, *build_wl_arcs(graphs), compute_initial_colors(graphs)
            )
            return None if round_ < 0 else round_
        (first, second), rounds = run_fwl(pair.graphs, self.k, None, self.device, paired=True)
        return None if np.array_equal(first, second) else int(rounds[0])

    def describe_witness(self, pair: Items, round_: int) -> str:
        return f"the colours of {self.k}-tuples of nodes differ"


def run_fwl(
    graphs: Graph, k: int, max_rounds: int | None, device: str = "cpu", paired: bool = False
) -> tuple[Array, Array]:
    """Run k-FWL; return the digests, shape [graphs, 2], and the rounds run, shape [graphs].

    If `paired`, graphs 2i and 2i + 1 both stop at the first round that separates them.
    """
    sizes = graphs.sizes
    max_nodes, group_size = int(sizes.max(initial=0)), 1 + paired
    job = f"{k}-FWL on {max_nodes:,} nodes"
    backend = _build_backend(device)
    threaded = backend.require_capacity(k, max_nodes, group_size, job)
    if max_nodes**k > MAX_TUPLES:
        raise TooLargeError(f"{job} has {max_nodes**k:,} tuples; the limit is {MAX_TUPLES:,}")
    arcs, labels = build_wl_arcs(graphs), compute_initial_colors(graphs)
    digests = np.zeros((len(graphs), 2), np.uint64)
    rounds = np.zeros(len(graphs), np.int64)
    if paired:
        unequal = np.repeat(sizes[::2] != sizes[1::2], 2)
        digests[unequal, 0] = sizes[unequal]
        sizes = np.where(unequal, 0, sizes)

    def run_batch(graph_indices: Array) -> None:
        batch = TupleColoring(
            backend, k, int(sizes[graph_indices[0]]), graphs.offsets[graph_indices], arcs, labels
        )
        digests[graph_indices], rounds[graph_indices] = _refine_batch(
            batch, graphs, graph_indices, max_rounds, paired
        )

    batches = _make_batches(sizes, k, group_size, backend)
    if threaded:
        run_threaded(run_batch, batches)
    else:
        for graph_indices in batches:
            run_batch(graph_indices)
    return digests, rounds


def _make_batches(sizes: Array, k: int, group_size: int, backend: FwlBackend) -> list[Array]:
    """Return batches of indices of equal-sized graphs, each a multiple of `group_size` long.

    Empty graphs are omitted.
    """
    order = np.argsort(-sizes, kind="stable")[: np.count_nonzero(sizes)]
    batches = []
    for same_size in (
        np.split(order, np.flatnonzero(np.diff(sizes[order])) + 1) if len(order) else []
    ):
        batch_size = group_size * max(
            1, backend.batch_tuples // int(sizes[same_size[0]]) ** k // group_size
        )
        batches += [same_size[i : i + batch_size] for i in range(0, len(same_size), batch_size)]
    return batches


def _build_backend(name: str) -> FwlBackend:
    """Return the backend for the device `name`. Only a device other than "cpu" imports torch."""
    if name == "cpu":
        return CpuBackend()
    from wlkit.wl.fwl.gpu import GpuBackend

    return GpuBackend(name)


def _refine_batch(
    batch: TupleColoring, graphs: Graph, graph_indices: Array, max_rounds: int | None, paired: bool
) -> tuple[Array, Array]:
    """Run rounds on `batch` until each graph stops; return its digests and round counts."""
    graph_count = len(graph_indices)
    steps_per_round = batch.n ** (batch.k + 1)
    orbits: dict[int, RowOrbits] = {}
    digests = np.empty((graph_count, 2), np.uint64)
    rounds = np.zeros(graph_count, np.int64)
    is_running = np.ones(graph_count, np.bool_)
    active = np.arange(graph_count)
    round_count = 0
    while True:
        digests[active] = batch.compute_digests()
        if paired:
            is_running &= np.repeat((digests[::2] == digests[1::2]).all(1), 2)
        running = np.flatnonzero(is_running[active])
        if round_count == max_rounds or not len(running):
            return digests, rounds
        if len(running) < len(active):
            batch.select_graphs(running)
            active = active[running]
        # Search for automorphisms once the rounds, including this one, cost as much as the search.
        if (
            batch.backend.uses_orbits
            and batch.k > 2
            and not orbits
            and (round_count + 1) * steps_per_round > _ORBIT_SEARCH_STEPS
        ):
            orbits = {
                i: find_row_orbits(graphs[graph_indices[i]], batch.k) for i in active.tolist()
            }
        is_running[active] = batch.run_round([orbits[i] for i in active.tolist() if orbits])
        rounds[active] = round_count = round_count + 1

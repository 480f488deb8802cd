"""The ladder: the zoo graphs on which `check` compares a model with the WL tests."""

from dataclasses import dataclass, replace
from functools import cache

import numpy as np

from graph_zoo import SUITES
from wlkit.graphs import Graph, Items, Labels, as_graphs, concat_graphs
from wlkit.graphs.ragged import offsets_to_index
from wlkit.runtime.kernels import Array
from wlkit.verification.pair_sets import PairSet
from wlkit.wl.color.one_wl import ONE_WL
from wlkit.wl.hashing import combine_keys
from wlkit.wl.registry import parse_test

LABEL_KINDS = ("plain", "coloured", "edge-labelled")
UNLABELED, NODE_LABELED, EDGE_LABELED = range(len(LABEL_KINDS))
_SUITE_NAMES = ("ladder", "furer", "bonds", "long-cycles", "high-degrees")
EDGE_LABELED_SUITE = _SUITE_NAMES.index("bonds")
# Pairs of growing size, which one round of 1-WL separates. A model gets those that it can afford.
LARGE_SUITES = (3, 4)
_MAX_LINK_GRAPH_NODES = 16


@dataclass(frozen=True, eq=False)
class LadderGraphs:
    """Graphs of several zoo suites. Labels are 1 or 2, and an unlabelled graph has only 1s."""

    graphs: Graph
    suite_indices: Array  # [graph_count]: indices into `_SUITE_NAMES`
    indices_in_suite: Array  # [graph_count]
    label_kinds: Array  # [graph_count]: indices into `LABEL_KINDS`
    roots: Array | None = None  # [graph_count, 2]: each graph's link, if links are compared

    @property
    def items(self) -> Items:
        nodes = None if self.roots is None else self.roots + self.graphs.offsets[:-1, None]
        return Items(self.graphs, nodes)

    @property
    def pairs(self) -> PairSet:
        """All pairs of graphs that belong to the same suite."""
        return PairSet.from_groups(self.suite_indices)

    def __getitem__(self, selection: Array) -> "LadderGraphs":
        """Select graphs, and drop the node or edge labels if no selected graph uses them."""
        graphs, label_kinds = self.graphs[selection], self.label_kinds[selection]
        graphs = replace(
            graphs,
            node_labels=graphs.node_labels if (label_kinds == NODE_LABELED).any() else None,
            edge_labels=graphs.edge_labels if (label_kinds == EDGE_LABELED).any() else None,
        )
        return LadderGraphs(
            graphs,
            self.suite_indices[selection],
            self.indices_in_suite[selection],
            label_kinds,
            None if self.roots is None else self.roots[selection],
        )

    def get_pair_roots(self, a: int, b: int) -> tuple[tuple[int, ...], ...] | None:
        """Return the links of the graphs with indices `a` and `b`, or None if they have none."""
        return None if self.roots is None else tuple(map(tuple, self.roots[[a, b]].tolist()))

    def format_pair_name(self, a: int, b: int) -> str:
        """Return the source name SUITE@I,J of the graphs with indices `a` and `b`."""
        suite_name = _SUITE_NAMES[self.suite_indices[a]]
        return f"{suite_name}@{self.indices_in_suite[a]},{self.indices_in_suite[b]}"


@cache
def build_ladder() -> LadderGraphs:
    """Build the complete ladder, once per process."""
    suites = [as_graphs(SUITES[name].build()) for name in _SUITE_NAMES]
    graphs = concat_graphs(suites)
    node_labels, edge_labels = (
        _binarize_labels(graphs.node_labels),
        _binarize_labels(graphs.edge_labels),
    )
    label_kinds = np.full(len(graphs), UNLABELED, np.int64)
    label_kinds[offsets_to_index(graphs.offsets)[node_labels.codes == 1]] = NODE_LABELED
    label_kinds[offsets_to_index(graphs.indptr[graphs.offsets])[edge_labels.codes == 1]] = (
        EDGE_LABELED
    )
    graph_counts = [len(suite) for suite in suites]
    return LadderGraphs(
        replace(graphs, node_labels=node_labels, edge_labels=edge_labels, remarks=()),
        np.repeat(np.arange(len(suites)), graph_counts),
        np.concatenate([np.arange(count) for count in graph_counts]),
        label_kinds,
    )


@cache
def build_link_ladder() -> LadderGraphs:
    """Build a ladder with a copy of a graph for each of its links that 2-FWL tells apart.

    It has the smallest graphs of `ladder` and `furer`, and those that 1-WL cannot tell apart.
    """
    ladder = build_ladder()
    ladder = ladder[
        (ladder.suite_indices < EDGE_LABELED_SUITE) & (ladder.graphs.sizes <= _MAX_LINK_GRAPH_NODES)
    ]
    is_hard = np.zeros(len(ladder.graphs), bool)
    is_hard[
        ladder.pairs.select_equal(ONE_WL.compute_keys(ladder.items, None)).find_item_indices()
    ] = True
    is_unlabeled = ladder.label_kinds == UNLABELED
    ladder = ladder[
        (is_hard & is_unlabeled) | (ladder.graphs.sizes <= np.where(is_unlabeled, 5, 4))
    ]
    roots = [np.argwhere(~np.tri(size, dtype=bool)) for size in ladder.graphs.sizes]
    graph_index = np.repeat(np.arange(len(roots)), list(map(len, roots)))
    links = np.concatenate(roots)
    items = Items(ladder.graphs, links + ladder.graphs.offsets[graph_index, None])
    keys = combine_keys(parse_test("2-fwl").compute_keys(items, None), graph_index)
    distinct = np.sort(np.unique(keys, return_index=True)[1])
    return replace(ladder[graph_index[distinct]], roots=links[distinct])


def _binarize_labels(labels: Labels | None) -> Labels:
    """Map every label other than 2, including a missing one, to 1."""
    assert labels is not None
    is_label_2 = np.array([value == 2 for value in labels.values], np.int32)
    return Labels(is_label_2[labels.codes], (1, 2), ("label",))

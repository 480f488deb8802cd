"""Link-level data: the user's candidate links, or all edges against all non-edges."""

import os
from collections.abc import Mapping
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from wlkit.data.metrics import compute_weighted_auc
from wlkit.errors import InputError
from wlkit.graphs import Graph, Labels, ReadOptions
from wlkit.graphs.columns import column_to_array
from wlkit.graphs.ragged import offsets_to_index, sizes_to_offsets
from wlkit.io import formats
from wlkit.io.files import prefix_errors, wrap_parser_errors
from wlkit.io.values import parse_scalar
from wlkit.runtime.kernels import Array, kernel
from wlkit.wl.hashing import combine_keys, find_representatives


def load_candidate_links(pairs: Any, graphs: Graph) -> tuple[Array, Mapping[str, Array]]:
    """Return the links' node indices, shape [links, 2], and the other columns of their table.

    `pairs` is a path, DataFrame, tensor, array or iterable of rows.
    """
    is_file = isinstance(pairs, str | os.PathLike)
    with prefix_errors(pairs if is_file else "the pairs"), wrap_parser_errors("pairs of nodes"):
        columns = _read_pair_file(os.fspath(pairs)) if is_file else _pairs_to_columns(pairs)
        if len(columns) < 2:
            raise InputError("each row must name two nodes")
        source_column, target_column, *other_columns = columns
        endpoints = np.stack(
            [
                _resolve_node_indices(columns[name], graphs)
                for name in (source_column, target_column)
            ],
            axis=1,
        )
        if np.diff(offsets_to_index(graphs.offsets)[endpoints].astype(np.int64)).any():
            raise InputError("a pair connects nodes of two different graphs")
    return endpoints, {name: columns[name] for name in other_columns}


def _pairs_to_columns(pairs: Any) -> dict[str, Array]:
    """Convert in-memory pairs to columns. The first two columns are the endpoints."""
    if hasattr(pairs, "columns"):
        return {str(name): pairs[name].to_numpy() for name in pairs.columns}
    if hasattr(pairs, "detach"):  # a tensor, such as PyG's `edge_label_index`
        pairs = pairs.detach().cpu().numpy()
        pairs = pairs.T if len(pairs) == 2 else pairs
    if not isinstance(pairs, np.ndarray):
        pairs = np.array([tuple(row) for row in pairs], object)
    if pairs.ndim != 2 or pairs.shape[1] not in (2, 3):
        raise InputError(
            f"expected rows of two nodes and an optional target; got shape {pairs.shape}"
        )
    return dict(zip(("source", "target", "label"), pairs.T, strict=False))


def _read_pair_file(path: str) -> dict[str, Array]:
    """Read pairs from a file in any edge list format. The first two columns are the endpoints."""
    edges = next(
        formats.read_chunks(path, formats.detect_format(path, None), ReadOptions(edge_attr="label"))
    )
    endpoints = np.asarray(edges.pairs).reshape(-1, 2)
    endpoints = endpoints if edges.names is None else np.asarray(edges.names, object)[endpoints]
    other_columns = {name: column_to_array(edges.edge_columns[name]) for name in edges.edge_columns}
    return {"": endpoints[:, 0], " ": endpoints[:, 1], **other_columns}


def _resolve_node_indices(names: Array, graphs: Graph) -> Array:
    """Map `names` to node indices: by name in a single graph with node names, else by index."""
    labels = Labels.from_values(names)
    if graphs.names is None or len(graphs) > 1:
        values = [parse_scalar(x) if isinstance(x, str) else x for x in labels.values]
        indices = [x if isinstance(x, int) and 0 <= x < graphs.num_nodes else -1 for x in values]
    else:
        index_by_name = {str(name): node for node, name in enumerate(graphs.names.tolist())}
        indices = [index_by_name.get(str(name), -1) for name in labels.values]
    if -1 in indices:
        raise InputError(f"the graph has no node {labels.values[indices.index(-1)]!r}")
    return np.array(indices)[labels.codes]


class PairGroups(NamedTuple):
    """Node pairs grouped by the keys of their endpoints. Groups without an edge are omitted."""

    groups: Array  # [edges]: the index of the first edge in the edge's group
    non_edge_counts: Array  # [edges]: the number of non-edges in the edge's group

    @property
    def conflict_mask(self) -> Array:
        """Whether each edge shares its group with a non-edge, shape [edges]."""
        return self.non_edge_counts > 0


class AllNodePairs:
    """Link prediction over all node pairs within each graph, without enumerating them.

    Each edge is a positive, and every other pair of distinct nodes is a negative.
    """

    def __init__(self, graphs: Graph) -> None:
        self.graphs = graphs
        sources, targets = graphs.sources.astype(np.int64), graphs.targets.astype(np.int64)
        arc_mask = sources != targets if graphs.directed else sources < targets
        codes = np.sort(sources[arc_mask] * graphs.num_nodes + targets[arc_mask])
        codes = codes[np.diff(codes, prepend=-1) > 0]
        self.edges = np.stack(np.divmod(codes, max(graphs.num_nodes, 1)), axis=1)

    @cached_property
    def non_edge_count(self) -> int:
        sizes = self.graphs.sizes
        return int(sizes @ (sizes - 1)) // (1 if self.graphs.directed else 2) - len(self.edges)

    def group_by_keys(self, keys: Array) -> PairGroups:
        """Group the node pairs by their endpoints' keys. `keys` has one entry per node."""
        colors = find_representatives(combine_keys(keys)).astype(np.int64)
        source_colors, target_colors = colors[self.edges].T
        if not self.graphs.directed:
            source_colors, target_colors = (
                np.minimum(source_colors, target_colors),
                np.maximum(source_colors, target_colors),
            )
        groups = find_representatives(combine_keys(source_colors, target_colors))
        graph_count = len(self.graphs)
        color_graph_keys, node_counts = np.unique(
            colors * graph_count + offsets_to_index(self.graphs.offsets), return_counts=True
        )
        starts = sizes_to_offsets(
            np.bincount(color_graph_keys // graph_count, minlength=len(colors))
        )
        pair_counts = _count_ordered_pairs(
            groups,
            source_colors,
            target_colors,
            starts,
            color_graph_keys % graph_count,
            node_counts,
        )
        if not self.graphs.directed:
            pair_counts[source_colors == target_colors] //= 2
        return PairGroups(
            groups, (pair_counts - np.bincount(groups, minlength=len(groups)))[groups]
        )

    def compute_max_auc(self, pair_groups: PairGroups) -> float | None:
        """Return the highest ROC-AUC of any predictor that gives one score to each group."""
        conflicting_edges = np.flatnonzero(pair_groups.conflict_mask)
        groups, edge_counts = np.unique(pair_groups.groups[conflicting_edges], return_counts=True)
        non_edge_counts = pair_groups.non_edge_counts[groups]
        positives = np.append(edge_counts, [len(self.edges) - len(conflicting_edges), 0]).astype(
            float
        )
        negatives = np.append(
            non_edge_counts, [0, self.non_edge_count - non_edge_counts.sum()]
        ).astype(float)
        return compute_weighted_auc(
            np.append(edge_counts / (edge_counts + non_edge_counts), [1, 0]), positives, negatives
        )


@kernel
def _count_ordered_pairs(
    groups: Array,
    source_colors: Array,
    target_colors: Array,
    starts: Array,
    graph_indices: Array,
    node_counts: Array,
) -> Array:
    """Count the ordered pairs of distinct nodes of one graph that have each group's colours.

    The count is stored at the group's first edge. Colour c has the entries `starts[c]:starts[c +
    1]`. Entry e says that graph `graph_indices[e]` has `node_counts[e]` nodes of that colour.
    """
    pair_counts = np.zeros(len(groups), np.int64)
    for edge in range(len(groups)):
        if groups[edge] != edge:
            continue
        rare, common = source_colors[edge], target_colors[edge]
        if starts[rare + 1] - starts[rare] > starts[common + 1] - starts[common]:
            rare, common = common, rare
        low, high = starts[common], starts[common + 1]
        for entry in range(starts[rare], starts[rare + 1]):
            match = low + np.searchsorted(graph_indices[low:high], graph_indices[entry])
            if match < high and graph_indices[match] == graph_indices[entry]:
                pair_counts[edge] += node_counts[entry] * (node_counts[match] - (rare == common))
    return pair_counts

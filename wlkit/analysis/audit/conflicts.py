"""Find conflicts, the groups of indistinguishable items whose targets differ, and classify them."""

from collections.abc import Iterator
from typing import Any, NamedTuple, Self

import numpy as np

from wlkit.analysis.audit.inputs import add_fields_to_items
from wlkit.analysis.audit.objectives import AllPairsObjective, AuditObjective, refine_keys_at
from wlkit.analysis.audit.unread_columns import UnreadColumns
from wlkit.data.datasets import Dataset, format_item_names
from wlkit.data.tasks import Task
from wlkit.graphs import Graph, Items
from wlkit.graphs.positions import has_positions
from wlkit.records.audit import Conflict, EquivalentItems
from wlkit.runtime.kernels import Array
from wlkit.wl.color.one_wl import ONE_WL
from wlkit.wl.geometric.builtin import GEOMETRIC_TESTS
from wlkit.wl.geometric.congruence import find_congruence_classes
from wlkit.wl.hashing import combine_keys, find_representatives
from wlkit.wl.isomorphism_classes import find_isomorphism_classes


class IsomorphismKeys(NamedTuple):
    """Keys, shape [item_count], that among conflicting items are equal only if isomorphic."""

    optimistic: Array  # an item whose isomorphism search was undecided gets a unique key
    verified: Array  # such an item gets the key of another, as if they were isomorphic

    @classmethod
    def compute(cls, objective: AuditObjective, graphs: Graph, stable_keys: Array) -> Self:
        """Refine `stable_keys` by isomorphism class, where labels and `fields` must both match."""
        if isinstance(objective, AllPairsObjective):  # no edge is isomorphic to a non-edge
            unique_keys = np.arange(len(stable_keys), dtype=np.uint64)
            return cls(unique_keys, unique_keys)
        keys = stable_keys
        if has_positions(graphs):
            keys = _refine_by_congruence(objective, graphs, keys)
            return cls(keys, keys)
        if graphs.fields:
            keys = objective.refine_keys(stable_keys, graphs, ONE_WL, fields=graphs.fields)
        if not len(item_indices := objective.find_conflicting_items(keys)):
            return cls(keys, keys)
        classes = find_isomorphism_classes(
            add_fields_to_items(objective.select_items(graphs, item_indices), graphs.fields),
            keys[item_indices],
        )
        verified = np.where(
            classes.decided, classes.representatives, find_representatives(keys[item_indices])
        )
        return cls(
            refine_keys_at(keys, item_indices, classes.representatives),
            refine_keys_at(keys, item_indices, verified),
        )


def _refine_by_congruence(objective: AuditObjective, graphs: Graph, keys: Array) -> Array:
    """Refine `keys` until conflicting items that share one are rotated copies of each other."""
    fields = graphs.fields.keys() - {"pos"}
    for test in (ONE_WL, GEOMETRIC_TESTS["geo-distance"]):
        keys = objective.refine_keys(keys, graphs, test, fields=fields)
    if not len(item_indices := objective.find_conflicting_items(keys)):
        return keys
    items = add_fields_to_items(objective.select_items(graphs, item_indices), fields)
    representatives = find_congruence_classes(items.to_marked_graphs(), keys[item_indices], False)
    return refine_keys_at(keys, item_indices, representatives)


def mask_split_groups(keys: Array, finer_keys: Array) -> Array:
    """Return a mask of the items whose group of equal `keys` has more than one finer key."""
    representatives = find_representatives(combine_keys(keys))
    is_split = np.zeros(len(keys), bool)
    is_split[representatives[finer_keys != finer_keys[representatives]]] = True
    return np.asarray(is_split[representatives])


def count_conflicts(
    objective: AuditObjective,
    keys: Array,
    isomorphism_keys: IsomorphismKeys,
    unread_columns: UnreadColumns,
) -> dict[str, int]:
    """Return the `conflicts`, `merged` and `same_features` counts of a `Conclusion`."""
    if isinstance(objective, AllPairsObjective):
        pair_groups = objective.pairs.group_by_keys(keys)
        group_count = len(np.unique(pair_groups.groups[pair_groups.conflict_mask]))
        return {"conflicts": group_count, "merged": group_count}
    item_indices = objective.find_conflicting_items(keys)
    row_keys = combine_keys(isomorphism_keys.verified, *unread_columns.values())
    keys = keys[item_indices]
    is_merged = mask_split_groups(keys, isomorphism_keys.verified[item_indices])
    has_same_features = mask_split_groups(keys, row_keys[item_indices]) & ~is_merged
    return {
        "conflicts": len(np.unique(keys)),
        "merged": len(np.unique(keys[is_merged])),
        "same_features": len(np.unique(keys[has_same_features])),
    }


def list_groups(
    data: Dataset,
    stable_keys: Array,
    isomorphism_keys: IsomorphismKeys,
    unread_columns: UnreadColumns,
) -> tuple[tuple[EquivalentItems, ...], tuple[Conflict, ...]]:
    """Return the groups of WL-equivalent items that have a target, and the conflicts among them."""
    labeled_indices = data.task.labeled_indices
    keys = stable_keys[labeled_indices]
    is_merged = mask_split_groups(keys, isomorphism_keys.verified[labeled_indices])
    is_undecided = mask_split_groups(keys, isomorphism_keys.optimistic[labeled_indices])
    has_conflict = data.task.mask_conflicts(stable_keys)[labeled_indices]
    separated_masks = {
        name: _mask_separated_conflicts(data.task, isomorphism_keys.verified, codes)
        for name, codes in unread_columns.items()
    }
    grouped_positions = np.flatnonzero(mask_split_groups(keys, labeled_indices))
    item_indices = labeled_indices[grouped_positions]
    columns = (
        item_indices.tolist(),
        data.items.owners[item_indices].tolist(),
        data.get_item_names(item_indices),
    )
    groups, conflicts = [], []
    for first, group_fields in _group_by_key(
        keys[grouped_positions], *columns, data.task.get_target_values(item_indices)
    ):
        groups.append(EquivalentItems(*group_fields))
        if has_conflict[position := grouped_positions[first]]:
            members = list(group_fields[0])
            differ_in = tuple(name for name, mask in separated_masks.items() if mask[members].any())
            kind: Any = (
                "merged"
                if is_merged[position]
                else "undecided"
                if is_undecided[position]
                else "same-features"
                if differ_in
                else "duplicates"
            )
            conflicts.append(Conflict(*group_fields, kind=kind, differ_in=differ_in))
    return tuple(groups), tuple(conflicts)


def _mask_separated_conflicts(task: Task, keys: Array, codes: Array) -> Array:
    """Return a mask of the items whose group of equal `keys` conflicts, and differs in `codes`."""
    mask = task.mask_conflicts(keys) & task.has_target
    mask[mask] = mask_split_groups(keys[mask], codes[mask])
    return np.asarray(mask)


def list_confused_edges(
    objective: AllPairsObjective, stable_keys: Array, ids: Array | None
) -> tuple[Conflict, ...]:
    """Return the edges with the same endpoint colours as a non-edge, grouped by those colours."""
    pair_groups = objective.pairs.group_by_keys(stable_keys)
    item_indices = np.flatnonzero(pair_groups.conflict_mask)
    edges = Items(objective.pairs.graphs, objective.pairs.edges[item_indices])
    names = format_item_names(edges, ids, np.arange(len(item_indices)))
    columns = item_indices.tolist(), edges.owners.tolist(), names, [1] * len(item_indices)
    return tuple(
        Conflict(*group_fields, kind="merged")
        for _, group_fields in _group_by_key(pair_groups.groups[item_indices], *columns)
    )


def _group_by_key(keys: Array, *columns: list[Any]) -> Iterator[tuple[int, Any]]:
    """Yield the first position of each distinct key, and that key's entries in each column."""
    representatives = find_representatives(combine_keys(keys))
    order = np.argsort(representatives, kind="stable")
    starts = np.flatnonzero(np.diff(representatives[order].astype(np.int64), prepend=-1)).tolist()
    positions = order.tolist()
    sorted_columns = [[column[position] for position in positions] for column in columns]
    for start, stop in zip(starts, [*starts[1:], len(keys)], strict=False):
        yield positions[start], [tuple(column[start:stop]) for column in sorted_columns]

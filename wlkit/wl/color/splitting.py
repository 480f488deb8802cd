"""Run the incremental rounds of 1-WL, in near-linear total time for any number of rounds.

A cell is a colour class. A round visits, or touches, only the neighbours of nodes that the previous
round recoloured. The largest subcell of each split keeps its colour, since arc counts into it
follow from those into the others; so a node is recoloured at most log2(n) times. Every choice
depends only on colours, never on node indices, so the running digest is canonical.

Each new cell appends its nodes to `cell_lists`, so a round's recoloured nodes are contiguous.
Deletion is lazy: a node that leaves a cell stays in its list until that list is next read.
"""

from typing import NamedTuple, Self

import numpy as np

from wlkit.runtime.kernels import Array, kernel
from wlkit.wl.hashing import SELF_WEIGHT, compute_table_size, mix64

_HASH = np.uint64
_INDEX = np.uint32


def _make_record_dtype(hash_field: str, *index_fields: str) -> np.dtype[np.void]:
    """Return a record dtype with one uint64 field followed by uint32 fields."""
    return np.dtype((np.record, [(hash_field, _HASH), *((name, _INDEX) for name in index_fields)]))


_NODE = _make_record_dtype("neighbor_sum", "cell", "touched")
_CELL = _make_record_dtype("color", "count", "start", "stop", "largest")
_SUBCELL = _make_record_dtype("color", "count", "parent", "slot", "cell")


class SplitWorkspace(NamedTuple):
    """The scratch arrays of `split_until_stable`, reused between graphs."""

    nodes: Array
    cells: Array
    subcells: Array  # each groups the touched nodes of a cell that get one colour in this round
    touched: Array  # [nodes, 2]: a node and its subcell
    cell_lists: Array
    table: Array

    @classmethod
    def allocate(cls, max_nodes: int) -> Self:
        """Allocate for graphs of up to `max_nodes` nodes. Unused pages take no memory."""
        return cls(
            np.empty(max_nodes, _NODE),
            np.empty(max_nodes, _CELL),
            np.empty(max_nodes, _SUBCELL),
            np.empty((max_nodes, 2), _INDEX),
            np.empty(3 * max_nodes, _INDEX),
            np.zeros(compute_table_size(max_nodes), _INDEX),
        )


@kernel
def split_until_stable(
    base: int,
    indptr: Array,
    neighbors: Array,
    weights: Array,
    colors: Array,
    digest: Array,
    max_rounds: int,
    workspace: SplitWorkspace,
) -> int:
    """Refine one graph for up to `max_rounds` rounds, and return how many split a cell.

    `base` is the index of the graph's first node. `colors` and `digest` are updated in place.
    """
    nodes, cells, subcells, touched, cell_lists, table = workspace
    n = len(colors)
    # Step 0 is not a round: it splits the single cell of all nodes by their input colours.
    for i in range(n):
        nodes[i].neighbor_sum = nodes[i].cell = 0
        touched[i, 0] = cell_lists[i] = i
    cells[0].start = 0
    cells[0].count = cells[0].stop = touched_count = end = n
    cell_count = 1
    step = 0
    color_sum, mixed_sum = digest[0], digest[1]
    while True:
        if end + min(2 * touched_count, n) > len(cell_lists):
            end = _compact_lists(nodes[:n], cells[:cell_count], cell_lists)
        # Group the touched nodes into subcells by their new colour.
        subcell_count = 0
        mask = _HASH(compute_table_size(touched_count) - 1)
        for i in range(touched_count):
            node = nodes[touched[i, 0]]
            old_color = cells[node.cell].color if step else colors[i]
            color = mix64(mix64(old_color + _HASH(step)) * SELF_WEIGHT + node.neighbor_sum)
            slot = color & mask
            while table[slot] and subcells[_INDEX(table[slot] - 1)].color != color:
                slot = (slot + _HASH(1)) & mask
            if not table[slot]:
                subcell = subcells[_INDEX(subcell_count)]
                subcell.color = color
                subcell.count = 0
                subcell.parent = node.cell
                subcell.slot = slot
                cells[node.cell].largest = subcell_count
                table[slot] = subcell_count = subcell_count + 1
            touched[i, 1] = table[slot] - 1
            subcells[touched[i, 1]].count += 1

        # Update the digest, and find the largest subcell of each cell.
        for i in range(subcell_count):
            subcell = subcells[i]
            table[subcell.slot] = 0
            color_sum += subcell.color * _HASH(subcell.count)
            mixed_sum += mix64(subcell.color) * _HASH(subcell.count)
            parent = cells[subcell.parent]
            parent.count -= subcell.count
            largest = subcells[parent.largest]
            if subcell.count > largest.count or (
                subcell.count == largest.count and subcell.color > largest.color
            ):
                parent.largest = i

        # Create the new cells.
        first = end
        for i in range(subcell_count):
            subcell = subcells[i]
            parent = cells[subcell.parent]
            subcell.cell = cell_count
            color, size = subcell.color, subcell.count
            reuses_parent = parent.largest == i and size > parent.count
            if reuses_parent:  # the parent's untouched nodes form the new cell instead
                subcell.cell = subcell.parent
                size, parent.count = parent.count, size
                if not size:
                    continue
                color = mix64(mix64(parent.color + _HASH(step)))
            new_cell = cells[_INDEX(cell_count)]
            new_cell.color = color
            new_cell.count = size
            new_cell.start = new_cell.stop = end
            if reuses_parent:
                list_stop, parent.stop = parent.stop, parent.start
                for position in range(parent.start, list_stop):
                    member = cell_lists[position]
                    if nodes[member].cell != subcell.parent:
                        continue
                    destination = parent if nodes[member].touched else new_cell
                    cell_lists[destination.stop] = member
                    destination.stop += 1
                    if not nodes[member].touched:
                        nodes[member].cell = cell_count
            end += size
            cell_count += 1

        # Move the touched nodes to their cells.
        for i in range(touched_count):
            node = nodes[touched[i, 0]]
            node.neighbor_sum = node.touched = 0
            target = subcells[touched[i, 1]].cell
            if target != node.cell:
                node.cell = target
                cell_lists[cells[target].stop] = touched[i, 0]
                cells[target].stop += 1
            elif not step:
                cells[0].color = colors[i]
        if end == first or step == max_rounds:
            break

        # Add the new cells' colours to their neighbours' sums.
        step += 1
        touched_count = 0
        for position in range(_INDEX(first), _INDEX(end)):
            member = cell_lists[position]
            color = cells[nodes[member].cell].color
            for arc in range(_HASH(indptr[member]), _HASH(indptr[_INDEX(member + 1)])):
                neighbor = _INDEX(neighbors[arc] - base)
                node = nodes[neighbor]
                node.neighbor_sum += color * (weights[arc] if len(weights) > 1 else weights[0])
                if not node.touched:
                    node.touched = 1
                    touched[_INDEX(touched_count), 0] = neighbor
                    touched_count += 1

    for i in range(n):
        colors[i] = cells[nodes[i].cell].color
    digest[0], digest[1] = color_sum, mixed_sum
    return max(step - 1, 0) if end == first else step


@kernel
def _compact_lists(nodes: Array, cells: Array, cell_lists: Array) -> int:
    """Rebuild `cell_lists` without stale entries, and return its used length."""
    end = 0
    for i in range(len(cells)):
        cells[i].start = cells[i].stop = end
        end += cells[i].count
    for i in range(len(nodes)):
        cell = cells[nodes[i].cell]
        cell_lists[cell.stop] = i
        cell.stop += 1
    return end

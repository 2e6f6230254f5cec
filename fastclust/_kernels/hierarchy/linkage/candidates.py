"""Each cluster's short list of candidates for its nearest neighbor.

An entry holds a node of the tree, and its cost or a lower bound on it. The list's own lower bound
holds for every cluster that no entry covers. Under complete, average and weighted linkage, the cost
of a union is the maximum or a mean of the costs of its children. The same rule propagates the
bounds through every merge, so a list never becomes invalid.
"""

from typing import Any, NamedTuple

import numpy as np

from ...jit import Array, inline, kernel, routine
from ...neighbors.kd_tree import partition_smallest
from ...simd import bits, convert, load_padded, lowest_bit

CAPACITY = 48
N_RETAINED = 32  # entries that remain when a full list is trimmed
_LANES = 16


class MergeForest(NamedTuple):
    """Union-find over nodes, numbered as in a linkage matrix. A slot is a cluster's highest row."""

    parents: Array  # by node, as are the next two: some ancestor, or -1
    fractions: Array  # the node's weight in that ancestor's mean
    slots: Array
    nodes: Array  # by slot, as is the next: -1 once the cluster is merged
    sizes: Array
    is_complete: bool
    equal_weights: bool  # weighted linkage
    positions: Array  # scratch space, as are the next two. By node: -1, unless in the current list
    entries: Array  # (2 * CAPACITY,)
    values: Array  # (3, 2 * CAPACITY): the costs from two lists, and how many of them are exact


class MergeLists(NamedTuple):
    entries: Array  # (slots, CAPACITY): a node, or ~node if its cost is exact
    costs: Array
    counts: Array
    lower_bounds: Array


@inline
def find_weighted_root(forest: MergeForest, node: int) -> tuple[int, float]:
    """Return the node's root and its weight fraction in it. A flat forest is not written to."""
    parents, fractions, fraction = forest.parents, forest.fractions, 1.0
    root = np.intp(node)
    while parents[root] >= 0:
        parent = parents[root]
        if parents[parent] >= 0:
            fractions[root] *= fractions[parent]
            parents[root] = parents[parent]
        fraction *= fractions[root]
        root = np.intp(parents[root])
    return int(root), fraction


@kernel
def flatten_forest(forest: MergeForest, slots: Array, fractions: Array) -> None:
    """Point every node at its root, and fill in each row's slot and weight fraction."""
    for node in range(len(forest.parents) - 1, -1, -1):
        root, fraction = find_weighted_root(forest, node)
        if node < len(slots):
            slots[node], fractions[node] = forest.slots[root], fraction


@inline
def accumulate_cost(forest: MergeForest, total: float, fraction: float, cost: float) -> float:
    """Add the `cost` of a member with this weight `fraction` to a cluster's `total`."""
    return max(total, cost) if forest.is_complete else total + fraction * cost


@inline
def get_node(entry: int) -> int:
    return max(entry, ~entry)


@routine
def _trim_list(lists: MergeLists, slot: int) -> None:
    costs, lower_bound = lists.costs[slot], lists.lower_bounds[slot]
    partition_smallest(costs, lists.entries[slot], N_RETAINED)
    for cost in costs[N_RETAINED:]:
        lower_bound = min(lower_bound, cost)
    lists.counts[slot], lists.lower_bounds[slot] = N_RETAINED, lower_bound


@inline
def insert_candidate(lists: MergeLists, slot: Any, entry: Any, cost: float) -> None:
    if cost < lists.lower_bounds[slot]:
        index = np.uintp(lists.counts[slot])
        lists.entries[slot, index], lists.costs[slot, index] = entry, cost
        lists.counts[slot] += 1
        if lists.counts[slot] == CAPACITY:
            _trim_list(lists, slot)


@kernel
def insert_tile(bounds: Array, top: int, left: int, width: int, lists: MergeLists) -> None:
    """Insert each pair of a row and a later column into the lists of both."""
    column_bounds = lists.lower_bounds[left : left + width]
    for r in range(len(bounds)):
        point, row, first = np.uintp(top + r), bounds[r], max(0, top + r + 1 - left)
        for j in range(first, width, _LANES):
            values = convert(load_padded(row, j, _LANES), np.float64)
            inside = (1 << min(width - j, _LANES)) - 1
            lanes = bits(values < lists.lower_bounds[point]) & inside
            while lanes:
                c, lanes = j + lowest_bit(lanes), lanes & (lanes - 1)
                insert_candidate(lists, point, left + c, row[np.uintp(c)])
            lanes = bits(values < load_padded(column_bounds, j, _LANES)) & inside
            while lanes:
                c, lanes = j + lowest_bit(lanes), lanes & (lanes - 1)
                insert_candidate(lists, np.uintp(left + c), point, row[np.uintp(c)])


@routine
def refresh_list(lists: MergeLists, forest: MergeForest, slot: int) -> None:
    """Rewrite a list in terms of the current clusters."""
    entries, costs, covered, count = lists.entries[slot], lists.costs[slot], forest.values[0], 0
    for old_index in range(lists.counts[slot]):
        entry, cost = entries[old_index], costs[old_index]
        root, fraction = find_weighted_root(forest, get_node(entry))
        if root == forest.nodes[slot]:
            continue
        if forest.positions[root] < 0:
            forest.positions[root] = count
            entries[count] = entry if root == get_node(entry) else root
            costs[count], covered[count], count = 0, 0, count + 1
        index = forest.positions[root]
        costs[index] = accumulate_cost(forest, costs[index], fraction, cost)
        covered[index] += fraction
    lists.counts[slot], lower_bound = count, lists.lower_bounds[slot]
    for index in range(count):
        forest.positions[get_node(entries[index])] = -1
        if covered[index] < 1 - 1e-9:  # by more than rounding
            uncovered = 1 - 1e-12 - covered[index]
            costs[index] = accumulate_cost(forest, costs[index], uncovered, lower_bound)


@inline
def _compute_union_cost(
    forest: MergeForest, fraction: float, cost: float, other_cost: float
) -> float:
    if cost == other_cost or forest.is_complete or max(cost, other_cost) == np.inf:
        return max(cost, other_cost)
    return fraction * cost + (1 - fraction) * other_cost


@routine
def merge_lists(
    lists: MergeLists, forest: MergeForest, source: int, target: int, fraction: float
) -> None:
    """Store the union's list in `target`. `fraction` is the weight fraction of `source`."""
    count, values, bounds = 0, forest.values, lists.lower_bounds
    refresh_list(lists, forest, source)
    refresh_list(lists, forest, target)
    for side, slot in enumerate((source, target)):
        for old_index in range(lists.counts[slot]):
            entry = lists.entries[slot, old_index]
            node = get_node(entry)
            if forest.positions[node] < 0:
                forest.positions[node], forest.entries[count], values[2, count] = count, node, 0
                values[0, count], values[1, count] = bounds[source], bounds[target]
                count += 1
            index = forest.positions[node]
            values[side, index] = lists.costs[slot, old_index]
            values[2, index] += entry < 0
    lists.counts[target] = 0
    bounds[target] = _compute_union_cost(forest, fraction, bounds[source], bounds[target])
    for index, node in enumerate(forest.entries[:count]):
        forest.positions[node] = -1
        if node != forest.nodes[source] and node != forest.nodes[target]:
            cost = _compute_union_cost(forest, fraction, values[0, index], values[1, index])
            insert_candidate(lists, target, ~node if values[2, index] == 2 else node, cost)

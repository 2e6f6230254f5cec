"""Exact nearest-neighbor and radius search in a kd-tree, for a range of leaves of queries.

Friedman, Bentley and Finkel (1977), "An algorithm for finding best matches in logarithmic expected
time".
"""

import numpy as np

from ..jit import Array, inline, kernel
from ..simd import bits, lane, load, lowest_bit, store
from .kd_tree import LEAF_SIZE
from .lists import NeighborLists, insert_sorted
from .packets import (
    PacketTree,
    Stack,
    compute_distances,
    load_leaf_values,
    push_children,
    push_root,
    read_entry,
)


@inline
def _search_leaf(
    tree: PacketTree,
    leaf: int,
    x: Array,
    excluded: int,
    lists: NeighborLists,
    row: int,
    last: int,
    scratch: Array,
) -> None:
    distances = compute_distances(tree.leaves[leaf], x, None, tree.p)
    indices, limit = load_leaf_values(tree.indices, leaf), lists.distances[row, last]
    is_nearer = (distances < limit) | ((distances == limit) & (indices < lists.indices[row, last]))
    candidates = bits(is_nearer & (indices != excluded))
    store(scratch, 0, distances)
    while candidates:
        position = lowest_bit(candidates)
        candidates &= candidates - 1
        insert_sorted(lists, row, tree.indices[leaf * LEAF_SIZE + position], scratch[position])


@kernel
def find_neighbors(
    start: int,
    stop: int,
    tree: PacketTree,
    queries: PacketTree,
    n_neighbors: int,
    exclude_self: bool,
    lists: NeighborLists,
    stack: Stack,
    scratch: Array,
    last_indices: Array,
) -> None:
    """Fill the empty `lists` of the queries in leaves `start` to `stop`.

    `scratch` has two rows of `LEAF_SIZE` values, and `last_indices` one.
    """
    limits, last = scratch[0], n_neighbors - 1
    for query_leaf in range(start, stop):
        packet = queries.leaves[query_leaf]
        limits[:], last_indices[:] = np.inf, -1
        depth = push_root(tree, 1, packet, stack)
        while depth:
            depth -= 1
            node, leaf, bounds = read_entry(tree, stack, depth)
            has_lower_index = load(last_indices, 0, LEAF_SIZE) > tree.min_indices[node]
            lane_limits = load(limits, 0, LEAF_SIZE)
            is_active = (bounds < lane_limits) | ((bounds == lane_limits) & has_lower_index)
            active = bits(is_active)
            if active and leaf < 0:
                depth = push_children(tree, node, packet, is_active, stack, depth)
                continue
            while active:
                position = lowest_bit(active)
                active &= active - 1
                query = query_leaf * LEAF_SIZE + position
                row, excluded = query - start * LEAF_SIZE, -1
                if exclude_self:
                    excluded = queries.indices[query]
                x = queries.points[query]
                _search_leaf(tree, leaf, x, excluded, lists, row, last, scratch[1])
                limits[position] = lists.distances[row, last]
                last_indices[position] = lists.indices[row, last]


@kernel
def find_pairs(
    start: int,
    stop: int,
    tree: PacketTree,
    queries: PacketTree,
    radius: float,
    stack: Stack,
    pairs: Array,
    pair_distances: Array,
) -> int:
    """List (query, point) indices within the finite `radius`, and return their count.

    If the count exceeds the buffers, they hold only the first pairs.
    """
    count = 0
    for query_leaf in range(start, stop):
        packet = queries.leaves[query_leaf]
        depth = push_root(tree, 1, packet, stack)
        while depth:
            depth -= 1
            node, leaf, bounds = read_entry(tree, stack, depth)
            active = bits(bounds <= radius)
            if active and leaf < 0:
                depth = push_children(tree, node, packet, bounds <= radius, stack, depth)
                continue
            while active:
                query = query_leaf * LEAF_SIZE + lowest_bit(active)
                active &= active - 1
                distances = compute_distances(
                    tree.leaves[leaf], queries.points[query], None, tree.p
                )
                hits = bits(distances <= radius)
                while hits:
                    position = lowest_bit(hits)
                    hits &= hits - 1
                    if count < len(pair_distances):
                        pairs[0, count] = queries.indices[query]
                        pairs[1, count] = tree.indices[leaf * LEAF_SIZE + position]
                        pair_distances[count] = lane(distances, position)
                    count += 1
    return count

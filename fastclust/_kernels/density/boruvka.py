"""Borůvka's spanning tree under the mutual reachability distance.

That distance is the maximum of two points' distance and their core distances. Threads race to lower
`Forest.shortest`, so ties may give different trees, but all of them define the same hierarchy.
"""

from typing import NamedTuple

import numpy as np

from ..graph.union_find import find_root, union_roots
from ..jit import Array, inline, kernel
from ..neighbors.kd_tree import LEAF_SIZE
from ..neighbors.lists import NeighborLists
from ..neighbors.packets import (
    PacketTree,
    Stack,
    compute_distances,
    load_leaf_values,
    push_children,
    push_root,
    read_entry,
)
from ..simd import bits, lane_min, load, lowest_bit, maximum, store, where


class Forest(NamedTuple):
    """The components so far, and what is known of the edges between them."""

    groups: Array  # the component of each point, numbered from 0
    targets: Array  # each point's nearest point in another component, or -1 if that is unknown
    costs: Array  # the distance to it, or a lower bound if it is unknown
    shortest: Array  # for each component, the length of some edge that leaves it
    sizes: Array  # for each component, its number of points


@inline
def _search_packet(
    tree: PacketTree,
    query_leaf: int,
    forest: Forest,
    cores: Array,
    node_cores: Array,
    node_groups: Array,
    stack: Stack,
    limits: Array,
) -> None:
    """Lower each lane's limit to its component's shortest edge, and record those edges."""
    packet, own_cores = tree.leaves[query_leaf], load_leaf_values(cores, query_leaf)
    own_groups = load_leaf_values(forest.groups, query_leaf)
    depth = push_root(tree, 1, packet, stack)
    while depth:
        depth -= 1
        node, leaf, bounds = read_entry(tree, stack, depth)
        # NaN, which marks a skipped lane, must be the second operand.
        bounds = maximum(maximum(own_cores, node_cores[node]), bounds)
        is_active = (bounds < load(limits, 0, LEAF_SIZE)) & (own_groups != node_groups[node])
        active = bits(is_active)
        if active and leaf < 0:
            depth = push_children(tree, node, packet, is_active, stack, depth)
            continue
        while active:
            position = lowest_bit(active)
            active &= active - 1
            query = query_leaf * LEAF_SIZE + position
            group, x = forest.groups[query], tree.points[query]
            costs = compute_distances(tree.leaves[leaf], x, None, tree.p)
            costs = maximum(maximum(costs, load_leaf_values(cores, leaf)), cores[query])
            costs = where(load_leaf_values(forest.groups, leaf) == group, np.inf, costs)
            if bits(costs < limits[position]):
                cost, old_limits = lane_min(costs), load(limits, 0, LEAF_SIZE)
                target = leaf * LEAF_SIZE + lowest_bit(bits(costs == cost))
                forest.targets[query], forest.costs[query] = target, cost
                is_lowered = (own_groups == group) & (old_limits > cost)
                store(limits, 0, where(is_lowered, cost, old_limits))


@kernel
def search_tree(
    start: int,
    stop: int,
    tree: PacketTree,
    forest: Forest,
    cores: Array,
    node_cores: Array,
    node_groups: Array,
    stack: Stack,
    limits: Array,
) -> None:
    """Search from the points that could beat their component's shortest known edge.

    Per-point arrays are in tree order, and the padding of `forest.costs` is infinite. `node_cores`
    has the minimum under each node, and `node_groups` the only group under it, or -1.
    """
    groups, targets, costs, shortest, _ = forest
    for query_leaf in range(start, stop):
        first, searched = query_leaf * LEAF_SIZE, 0
        for position in range(LEAF_SIZE):
            limit = shortest[groups[first + position]]
            is_searched = (targets[first + position] < 0) & (costs[first + position] < limit)
            limits[position] = limit if is_searched else 0.0
            searched |= is_searched << position
        if searched:
            _search_packet(tree, query_leaf, forest, cores, node_cores, node_groups, stack, limits)
        while searched:
            position = lowest_bit(searched)
            searched &= searched - 1
            query, limit = first + position, limits[position]
            if costs[query] != limit:  # another lane's edge ended this search
                targets[query], costs[query] = -1, max(limit, cores[query])
            elif targets[query] >= 0 and limit < shortest[groups[query]]:
                shortest[groups[query]] = limit


@kernel
def search_lists(
    start: int, stop: int, lists: NeighborLists, cores: Array, forest: Forest, bounds: Array
) -> None:
    """Set each point's target to its best listed neighbor in another component.

    `bounds` receives a lower bound on the cost of the points that are not listed.
    """
    for point in range(start, stop):
        target, cost = -1, np.inf
        for rank, neighbor in enumerate(lists.indices[point]):
            if neighbor >= 0 and forest.groups[neighbor] != forest.groups[point]:
                reachability = max(lists.distances[point, rank], cores[point], cores[neighbor])
                if reachability < cost:
                    target, cost = neighbor, reachability
        forest.targets[point], forest.costs[point] = target, cost
        bounds[point] = max(lists.distances[point, -1], cores[point])


@kernel
def find_shortest_edges(forest: Forest, n_groups: int, sources: Array) -> None:
    """Fill `forest.shortest` from the known targets, and `sources` with their points or -1."""
    groups, targets, costs, shortest, _ = forest
    shortest[:n_groups], sources[:n_groups] = np.inf, -1
    for point in range(len(groups)):
        if targets[point] >= 0 and costs[point] < shortest[groups[point]]:
            shortest[groups[point]], sources[groups[point]] = costs[point], point


@kernel
def join_components(
    forest: Forest, n_groups: int, sources: Array, parents: Array, edges: Array, lengths: Array
) -> int:
    """Add the edge of each source, fill `sources` with new group numbers, and return their count.

    `edges` and `lengths` are the unused parts of the output.
    """
    parents[:n_groups], n_edges = -1, 0
    for group, source in enumerate(sources[:n_groups]):
        if source >= 0:
            target = forest.targets[source]
            a, b = find_root(parents, group), find_root(parents, forest.groups[target])
            if a != b:  # the edges of a cycle are equally long, so any one may be dropped
                union_roots(parents, a, b)
                edges[n_edges, 0], edges[n_edges, 1] = source, target
                lengths[n_edges] = forest.costs[source]
                n_edges += 1
    count = 0
    for group in range(n_groups):
        size, forest.sizes[group] = forest.sizes[group], 0
        sources[group] = count if parents[group] < 0 else sources[parents[group]]
        forest.sizes[sources[group]] += size
        count += parents[group] < 0
    return count


@kernel
def relabel_points(start: int, stop: int, forest: Forest, numbers: Array, out: Array) -> None:
    """Write the new groups to `out`, and forget the targets that have joined their sources."""
    for point in range(start, stop):
        out[point], target = numbers[forest.groups[point]], forest.targets[point]
        if target >= 0 and numbers[forest.groups[target]] == out[point]:
            forest.targets[point] = -1

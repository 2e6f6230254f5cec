"""DBSCAN's components and border points in a kd-tree. Per-point arrays are in tree order.

Whole subtrees are skipped at once, so the time does not grow with the neighborhoods.
"""

from typing import NamedTuple

import numpy as np

from ..graph.concurrent_union_find import find_shared_root, unite_shared
from ..jit import Array, inline, kernel
from ..neighbors.kd_tree import LEAF_SIZE
from ..neighbors.packets import (
    PacketTree,
    Stack,
    compute_distances,
    load_leaf_values,
    push_children,
    push_root,
    read_entry,
)
from ..simd import Vector, bits, lane_max, lane_min, load, lowest_bit, store, where

NO_LABEL = np.iinfo(np.int32).max
EMPTY, MIXED = -2, -1  # the representative of a node with no core point, or of several components


class Components(NamedTuple):
    is_core: Array
    parents: Array  # of a union-find
    representatives: Array  # for each node, a core point that is connected to all its others


@inline
def _fill_leaf_roots(components: Components, leaf: int, roots: Array) -> Vector:
    """Fill and return `roots`: that of each core point in `leaf`, and -1 for the others."""
    for position in range(LEAF_SIZE):
        point = leaf * LEAF_SIZE + position
        is_core = components.is_core[point]
        roots[position] = find_shared_root(components.parents, point) if is_core else -1
    return load(roots, 0, LEAF_SIZE)


@kernel
def update_leaf_representatives(
    start: int, stop: int, components: Components, roots: Array
) -> None:
    representatives = components.representatives[len(components.representatives) >> 1 :]
    for leaf in range(start, stop):
        if representatives[leaf] == MIXED:
            leaf_roots = _fill_leaf_roots(components, leaf, roots)
            highest = lane_max(leaf_roots)
            if not bits((leaf_roots >= 0) & (leaf_roots != highest)):
                representatives[leaf] = highest if highest >= 0 else EMPTY


@kernel
def update_inner_representatives(components: Components) -> None:
    _, parents, representatives = components
    for node in range((len(representatives) >> 1) - 1, 0, -1):
        left, right = representatives[2 * node], representatives[2 * node + 1]
        if representatives[node] != MIXED or left == MIXED or right == MIXED:
            continue
        if min(left, right) == EMPTY or (
            find_shared_root(parents, left) == find_shared_root(parents, right)
        ):
            representatives[node] = max(left, right)


@inline
def _connect_point(is_near: Vector, position: int, parents: Array, roots: Array) -> None:
    """Unite the query whose root is `roots[0, position]` with the near ones of `roots[1]`."""
    while True:
        own, others = roots[0, position], load(roots, (1, 0), LEAF_SIZE)
        hits = bits(is_near & (others >= 0) & (others != own))
        if not hits:
            return
        other = roots[1, lowest_bit(hits)]
        root = unite_shared(parents, own, other)
        for side in range(2):
            values = load(roots, (side, 0), LEAF_SIZE)
            store(roots, (side, 0), where((values == own) | (values == other), root, values))


@kernel
def connect_siblings(
    start: int,
    stop: int,
    level: int,
    tree: PacketTree,
    radius: float,
    components: Components,
    stack: Stack,
    roots: Array,
) -> None:
    """Unite core points within `radius`, between each left child at `level` and its sibling.

    The leaves are at level 0, and level -1 unites the points within each leaf.
    """
    _, parents, representatives = components
    for query_leaf in range(start, stop):
        own_node, packet = (len(tree.boxes) >> 1) + query_leaf, tree.leaves[query_leaf]
        if representatives[own_node] == EMPTY or (level >= 0 and (own_node >> level) & 1):
            continue
        depth = push_root(tree, own_node if level < 0 else (own_node >> level) + 1, packet, stack)
        if not bits(read_entry(tree, stack, 0)[2] <= radius):
            continue
        _fill_leaf_roots(components, query_leaf, roots[0])
        while depth:
            depth -= 1
            node, leaf, bounds = read_entry(tree, stack, depth)
            if representatives[node] == EMPTY:
                continue
            own_roots = load(roots, (0, 0), LEAF_SIZE)
            is_active = (bounds <= radius) & (own_roots >= 0)
            if representatives[node] != MIXED:
                root = find_shared_root(parents, representatives[node])
                is_active = is_active & (own_roots != root)
            active = bits(is_active)
            if active and leaf < 0:
                depth = push_children(tree, node, packet, is_active, stack, depth)
            elif active:
                _fill_leaf_roots(components, leaf, roots[1])
                while active:
                    position = lowest_bit(active)
                    active &= active - 1
                    x = tree.points[query_leaf * LEAF_SIZE + position]
                    distances = compute_distances(tree.leaves[leaf], x, None, tree.p)
                    _connect_point(distances <= radius, position, parents, roots)


@kernel
def lower_labels(
    start: int,
    stop: int,
    tree: PacketTree,
    queries: PacketTree,
    radius: float,
    labels: Array,
    node_labels: Array,
    out: Array,
    stack: Stack,
) -> None:
    """Lower each query's entry of `out` to the lowest label within `radius`."""
    for query_leaf in range(start, stop):
        packet = queries.leaves[query_leaf]
        depth = push_root(tree, 1, packet, stack)
        while depth:
            depth -= 1
            node, leaf, bounds = read_entry(tree, stack, depth)
            is_active = (bounds <= radius) & (load_leaf_values(out, query_leaf) > node_labels[node])
            active = bits(is_active)
            if active and leaf < 0:
                depth = push_children(tree, node, packet, is_active, stack, depth)
                continue
            while active:
                query = query_leaf * LEAF_SIZE + lowest_bit(active)
                active &= active - 1
                distances = compute_distances(
                    tree.leaves[leaf], queries.points[query], None, tree.p
                )
                near_labels = where(distances <= radius, load_leaf_values(labels, leaf), NO_LABEL)
                out[query] = min(out[query], lane_min(near_labels))

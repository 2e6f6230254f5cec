"""A kd-tree whose leaves are vectors of points.

Node 1 is the root and node i has children 2i and 2i + 1. Leaves are full and packed to the left,
so point p is in leaf p // LEAF_SIZE. When a point moves, the bounding boxes grow to contain it.

Bentley (1975), "Multidimensional binary search trees used for associative searching".
"""

from typing import NamedTuple

import numpy as np

from ..jit import Array, inline, kernel
from ..simd import (
    Vector,
    bits,
    lane_max,
    lane_min,
    lane_sum,
    load,
    load_padded,
    maximum,
    splat,
    where,
)

LEAF_SIZE = 16
BOX_LANES = 4


class KdTree(NamedTuple):
    leaves: Array  # (leaves, features, LEAF_SIZE), padded with infinity
    boxes: Array  # (nodes, 2, features padded with zeros to a multiple of BOX_LANES)


@inline
def _find_widest_feature(points: Array) -> int:
    widest, widest_spread, stride = 0, -1.0, 1 + len(points) // 32
    for j in range(points.shape[1]):
        low = high = points[0, j]
        for i in range(0, len(points), stride):
            low, high = min(low, points[i, j]), max(high, points[i, j])
        if high - low > widest_spread:
            widest, widest_spread = j, high - low
    return widest


@inline
def _partition(values: Array, order: Array, low: int, high: int, pivot: float) -> int:
    """Move the values below `pivot` to the front, with no branch to mispredict."""
    front = np.uintp(low)
    for first in range(low, high, 32):
        # Compared ahead, so that no store's address waits for a load.
        is_below = bits(load_padded(values, first, 32) < pivot)
        for i in range(np.uintp(first), np.uintp(min(first + 32, high))):
            value, index = values[i], order[i]
            values[i], order[i] = values[front], order[front]
            values[front], order[front] = value, index
            front, is_below = front + np.uintp(is_below & 1), is_below >> 1
    return np.intp(front)  # type: ignore[return-value]


@inline
def partition_smallest(values: Array, order: Array, count: int) -> None:
    """Move the `count` smallest `values` to the front, and permute `order` with them."""
    low, high, random_bits = 0, len(values), 1
    while low < count < high:
        # A pseudorandom pivot, so that no input order is the worst case.
        random_bits = (random_bits * 1103515245 + 12345) & 0x7FFFFFFF
        middle = low + ((high - low) * random_bits >> 31)
        a, b, c = values[low], values[middle], values[high - 1]
        pivot = max(min(a, b), min(max(a, b), c)) if random_bits & 0x30000 else b
        split = _partition(values, order, low, high, pivot)
        if split == low:
            split = _partition(values, order, low, high, np.nextafter(pivot, np.inf))
            if split >= count:
                return
        low, high = (low, split) if count <= split else (split, high)


@kernel
def split_nodes(
    start: int,
    stop: int,
    size: int,
    points: Array,
    indices: Array,
    new_points: Array,
    new_indices: Array,
    values: Array,
    order: Array,
) -> None:
    """Copy nodes of `size` points, each partitioned at the middle of its widest feature."""
    for node in range(start, stop):
        first, last = node * size, min((node + 1) * size, len(points))
        feature = _find_widest_feature(points[first:last])
        for i in range(np.uintp(first), np.uintp(last)):
            values[i], order[i] = points[i, feature], i
        partition_smallest(values[first:last], order[first:last], size >> 1)
        for i in range(np.uintp(first), np.uintp(last)):
            new_indices[i] = indices[order[i]]
            for j in range(points.shape[1]):
                new_points[i, j] = points[order[i], j]


@kernel
def fill_boxes(tree: KdTree) -> None:
    boxes, first_leaf = tree.boxes, len(tree.boxes) >> 1
    for node in range(len(boxes) - 1, 0, -1):
        for j in range(tree.leaves.shape[1]):
            if node < first_leaf:
                low = min(boxes[2 * node, 0, j], boxes[2 * node + 1, 0, j])
                high = max(boxes[2 * node, 1, j], boxes[2 * node + 1, 1, j])
            elif node - first_leaf < len(tree.leaves):
                values = load(tree.leaves, (node - first_leaf, j, 0), LEAF_SIZE)
                low, high = lane_min(values), lane_max(where(values < np.inf, values, -np.inf))
            else:
                low, high = np.inf, -np.inf
            boxes[node, 0, j], boxes[node, 1, j] = low, high


@kernel
def reduce_subtrees(values: Array, minima: Array, require_equal: bool) -> None:
    """Fill in the minimum of `values` under each node; with `require_equal`, -1 if they differ."""
    first_leaf = len(minima) >> 1
    for node in range(len(minima) - 1, 0, -1):
        if node < first_leaf:
            low = min(minima[2 * node], minima[2 * node + 1])
            high = max(minima[2 * node], minima[2 * node + 1])
        else:
            lanes = load(
                values, min((node - first_leaf) * LEAF_SIZE, len(values) - LEAF_SIZE), LEAF_SIZE
            )
            low, high = lane_min(lanes), lane_max(lanes)
        minima[node] = -1 if require_equal and low != high else low


@inline
def move_point(tree: KdTree, point: int, position: Array) -> None:
    for j in range(len(position)):
        tree.leaves[point // LEAF_SIZE, j, point % LEAF_SIZE] = position[j]
        node = (len(tree.boxes) >> 1) + point // LEAF_SIZE
        while node and not tree.boxes[node, 0, j] <= position[j] <= tree.boxes[node, 1, j]:
            tree.boxes[node, 0, j] = min(tree.boxes[node, 0, j], position[j])
            tree.boxes[node, 1, j] = max(tree.boxes[node, 1, j], position[j])
            node >>= 1


@inline
def compute_box_sq_distance(tree: KdTree, node: int, x: Array) -> float:
    total = splat(0.0, BOX_LANES)
    for j in range(0, len(x), BOX_LANES):
        coordinates = load_padded(x, j, BOX_LANES)
        below = load(tree.boxes, (node, 0, j), BOX_LANES) - coordinates
        above = coordinates - load(tree.boxes, (node, 1, j), BOX_LANES)
        difference = maximum(maximum(below, above), 0)
        total += difference * difference
    return lane_sum(total)


@inline
def compute_leaf_sq_distances(tree: KdTree, leaf: int, x: Array) -> Vector:
    total = splat(0.0, LEAF_SIZE)
    for j in range(len(x)):
        difference = load(tree.leaves, (leaf, j, 0), LEAF_SIZE) - x[j]
        total += difference * difference
    return total

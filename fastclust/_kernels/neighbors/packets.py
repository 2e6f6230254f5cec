"""Depth-first traversal of a kd-tree by a packet of queries, one per SIMD lane.

A packet is a leaf of a kd-tree of the queries, so its lanes mostly visit the same nodes. Each stack
entry is a node with the lanes' distances to its box, which are NaN for lanes that skip it. Every
lane visits its nearer child first, as it would alone.

Distances are reduced: squared under the Euclidean norm. Those to boxes are summed in the same order
as those to points, so they are bounds even after rounding.

Wald, Slusallek, Benthin and Wagner (2001), "Interactive rendering with coherent ray tracing".
"""

from typing import NamedTuple

import numpy as np

from ..jit import Array, inline, kernel, routine
from ..simd import Vector, absolute, bits, load, maximum, splat, store, store_within, where
from .kd_tree import LEAF_SIZE

MAX_NORM = 0  # the `p` of the Chebyshev distance
_STACK_SIZE = 64  # two entries for each level


class PacketTree(NamedTuple):
    points: Array  # float64, in tree order
    leaves: Array  # as in `KdTree`
    boxes: Array
    indices: Array  # int32: the original index of each point, padded to whole leaves
    min_indices: Array  # the minimum of `indices` under each node
    p: int  # the norm: 1, 2 or `MAX_NORM`


class Stack(NamedTuple):
    nodes: Array
    bounds: Array


def allocate_stack() -> Stack:
    return Stack(np.empty(_STACK_SIZE, np.intp), np.empty((_STACK_SIZE, LEAF_SIZE)))


@inline
def _load_differences(packet: Array, j: int, low: Array, high: Array | None) -> Vector:
    values = load(packet, (j, 0), LEAF_SIZE)
    if high is None:
        return values - low[np.uintp(j)]
    return maximum(maximum(low[np.uintp(j)] - values, values - high[np.uintp(j)]), 0)


@inline
def _load_squares(packet: Array, j: int, low: Array, high: Array | None) -> Vector:
    differences = _load_differences(packet, j, low, high)
    return differences * differences


@inline
def _add_squares(
    total: Vector, packet: Array, first: int, low: Array, high: Array | None
) -> Vector:
    for j in range(first, len(packet)):
        total += _load_squares(packet, j, low, high)
    return total


@inline
def _sum_strided_pair(packet: Array, first: int, low: Array, high: Array | None) -> Vector:
    """Add two of the eight strided sums. All eight at once would not fit in the registers."""
    even, odd = _load_squares(packet, first, low, high), _load_squares(packet, first + 1, low, high)
    for block in range(1, len(packet) >> 3):
        even += _load_squares(packet, 8 * block + first, low, high)
        odd += _load_squares(packet, 8 * block + first + 1, low, high)
    return even + odd


@routine
def _compute_general_distances(packet: Array, low: Array, high: Array | None, p: int) -> Vector:
    if p != 2:
        total = splat(0.0, LEAF_SIZE)
        for j in range(len(packet)):
            differences = absolute(_load_differences(packet, j, low, high))
            total = total + differences if p == 1 else maximum(total, differences)
        return total
    # The order of `compute_sq_distance`: eight strided sums, added pairwise, and then the rest.
    total = _sum_strided_pair(packet, 0, low, high) + _sum_strided_pair(packet, 2, low, high)
    total += _sum_strided_pair(packet, 4, low, high) + _sum_strided_pair(packet, 6, low, high)
    return _add_squares(total, packet, len(packet) & -8, low, high)


@inline
def compute_distances(packet: Array, low: Array, high: Array | None, p: int) -> Vector:
    """Return the distance from each lane to the box from `low` to `high`, or to the point `low`.

    With `low` and `high` exchanged, it is the distance to the box's farthest corner.
    """
    if p == 2 and len(packet) < 8:
        return _add_squares(splat(0.0, LEAF_SIZE), packet, 0, low, high)
    return _compute_general_distances(packet, low, high, p)


@inline
def _compute_bounds(tree: PacketTree, node: int, packet: Array, is_active: Vector) -> Vector:
    bounds = compute_distances(packet, tree.boxes[node, 0], tree.boxes[node, 1], tree.p)
    return where(is_active, bounds, np.nan)


@inline
def _push(stack: Stack, depth: int, node: int, bounds: Vector) -> int:
    stack.nodes[depth] = node
    store(stack.bounds, (depth, 0), bounds)
    return depth + 1


@inline
def push_root(tree: PacketTree, node: int, packet: Array, stack: Stack) -> int:
    """Start a traversal of the subtree at `node`, and return the stack's depth."""
    is_query = load(packet, (0, 0), LEAF_SIZE) < np.inf
    return _push(stack, 0, node, _compute_bounds(tree, node, packet, is_query))


@inline
def push_children(
    tree: PacketTree, node: int, packet: Array, is_active: Vector, stack: Stack, depth: int
) -> int:
    """Push the children of `node` for the lanes in `is_active`, and return the stack's depth."""
    # On a tie the lower indices come first, so that they prune the duplicates of a point.
    first = 2 * node + (tree.min_indices[2 * node + 1] < tree.min_indices[2 * node])
    first_bounds = _compute_bounds(tree, first, packet, is_active)
    second_bounds = _compute_bounds(tree, first ^ 1, packet, is_active)
    is_reversed, is_in_order = second_bounds < first_bounds, first_bounds <= second_bounds
    if bits(is_reversed):
        depth = _push(stack, depth, first, where(is_reversed, first_bounds, np.nan))
    depth = _push(stack, depth, first ^ 1, second_bounds)
    if bits(is_in_order):
        depth = _push(stack, depth, first, where(is_in_order, first_bounds, np.nan))
    return depth


@inline
def read_entry(tree: PacketTree, stack: Stack, depth: int) -> tuple[int, int, Vector]:
    """Return the entry's node, its leaf index (negative for an inner node) and its bounds."""
    node = stack.nodes[depth]
    return node, node - (len(tree.boxes) >> 1), load(stack.bounds, (depth, 0), LEAF_SIZE)


@inline
def load_leaf_values(values: Array, leaf: int) -> Vector:
    """Load one leaf of per-point `values`, which are in tree order and padded to whole leaves."""
    return load(values, leaf * LEAF_SIZE, LEAF_SIZE)


@kernel
def fill_cross_distances(rows: Array, leaves: Array, p: int, out: Array) -> None:
    """Compute the distances from each of `rows` to all the points in `leaves`."""
    for leaf in range(len(leaves)):
        for i in range(len(rows)):
            distances = compute_distances(leaves[leaf], rows[i], None, p)
            store_within(out[i], leaf * LEAF_SIZE, distances)

"""Exact k-nearest-neighbor search in a kd-tree.

Friedman, Bentley and Finkel (1977), "An algorithm for finding best matches in logarithmic expected
time".
"""

from typing import Any, NamedTuple

import numpy as np

from ..distances.euclidean import compute_sq_distance
from ..jit import Array, inline, kernel
from ..rows import get_row, get_value
from ..simd import bits, lane_min, load, lowest_bit, where
from .kd_tree import LEAF_SIZE, KdTree, compute_box_sq_distance, compute_leaf_sq_distances
from .quantized import insert_neighbor

MAX_DEPTH = 32
# Boxes and leaves sum their squares in another order than the exact distance. Times this factor,
# their sums are lower bounds.
_LOWER_BOUND_FACTOR = 1 - 2.0**-40
_MAX_MAGNITUDE = 2.0**200  # larger values are rescaled before they are squared


class SearchTree(NamedTuple):
    tree: KdTree
    points: Array  # float64, in tree order
    indices: Array  # int32: the original index of each point, padded to whole leaves
    min_indices: Array  # the minimum of `indices` under each node


@inline
def _search_leaf(
    index: SearchTree, leaf: int, x: Array, neighbors: Array, sq_distances: Array
) -> None:
    bounds = compute_leaf_sq_distances(index.tree, leaf, x) * _LOWER_BOUND_FACTOR
    indices = load(index.indices, leaf * LEAF_SIZE, LEAF_SIZE)
    # In ascending order, so that each insertion can exclude the remaining points.
    while bits((bounds <= sq_distances[-1]) & (bounds < np.inf)):
        point = leaf * LEAF_SIZE + lowest_bit(bits(bounds == lane_min(bounds)))
        bounds = where(indices == index.indices[point], np.inf, bounds)
        insert_neighbor(
            index.indices[point],
            compute_sq_distance(x, index.points[point]),
            neighbors,
            sq_distances,
        )


@inline
def _search_tree(
    index: SearchTree, x: Array, nodes: Array, bounds: Array, neighbors: Array, sq_distances: Array
) -> None:
    """Search depth first, the nearer child first. `nodes` and `bounds` are the stack."""
    first_leaf, min_indices = len(index.min_indices) >> 1, index.min_indices
    node, bound, depth = 1, 0.0, 0
    while True:
        # The index prunes duplicates, which tie at distance 0.
        limit = sq_distances[-1]
        if bound < limit or (bound == limit and min_indices[node] < neighbors[-1]):
            if node < first_leaf:
                left = compute_box_sq_distance(index.tree, 2 * node, x)
                right = compute_box_sq_distance(index.tree, 2 * node + 1, x)
                is_tied = (right == left) & (min_indices[2 * node + 1] < min_indices[2 * node])
                node = 2 * node + ((right < left) | is_tied)
                bound = min(left, right) * _LOWER_BOUND_FACTOR
                nodes[depth], bounds[depth] = node ^ 1, max(left, right) * _LOWER_BOUND_FACTOR
                depth += 1
                continue
            _search_leaf(index, node - first_leaf, x, neighbors, sq_distances)
        if depth == 0:
            return
        depth -= 1
        node, bound = nodes[depth], bounds[depth]


@kernel
def query_rows(
    start: int,
    stop: int,
    X: Any,
    index: SearchTree,
    neighbors: Array,
    sq_distances: Array,
    x: Array,
    nodes: Array,
    bounds: Array,
) -> bool:
    """Fill in `neighbors` and `sq_distances`. Return False if a value is NaN or too large."""
    for i in range(start, stop):
        row = get_row(X, i)
        for j in range(len(x)):
            x[j] = get_value(row, j)
            if not abs(x[j]) < _MAX_MAGNITUDE:
                return False
        # No index is below -1, so empty nodes, whose bound is infinite, are never entered.
        neighbors[i], sq_distances[i] = -1, np.inf
        _search_tree(index, x, nodes, bounds, neighbors[i], sq_distances[i])
    return True

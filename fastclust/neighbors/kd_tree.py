"""Construction of kd-trees, and exact neighbor search in them for points with few features."""

from typing import Any

import numpy as np

from .._core.threads import ThreadExecutor
from .._kernels.distances import pairwise
from .._kernels.jit import Array
from .._kernels.neighbors.kd_search import MAX_DEPTH, SearchTree, query_rows
from .._kernels.neighbors.kd_tree import (
    BOX_LANES,
    LEAF_SIZE,
    KdTree,
    fill_boxes,
    reduce_subtrees,
    split_nodes,
)


def sort_in_tree_order(points: Array, workers: ThreadExecutor) -> tuple[Array, Array]:
    """Return a copy of the float64 `points` in kd-tree order, and their original indices."""
    n, node_size = len(points), LEAF_SIZE << ((len(points) - 1) // LEAF_SIZE).bit_length()
    source = np.array(points), np.arange(n, dtype=np.int32)
    target = np.empty_like(points), np.empty(n, np.int32)
    workspace = np.empty(n), np.empty(n, np.uint32)
    while node_size > LEAF_SIZE:
        arguments = node_size, *source, *target, *workspace
        workers.parallel_for(split_nodes, -(-n // node_size), 10.0 * node_size, *arguments)
        source, target, node_size = target, source, node_size // 2
    return source


def build_tree(sorted_points: Array) -> KdTree:
    """Build the leaves and bounding boxes of points that are in kd-tree order."""
    leaves = pairwise.pack_rows(sorted_points, LEAF_SIZE, np.inf)
    node_count = 2 << (len(leaves) - 1).bit_length()
    tree = KdTree(leaves, np.zeros((node_count, 2, -(-leaves.shape[1] // BOX_LANES) * BOX_LANES)))
    fill_boxes(tree)
    return tree


def pad_to_leaves(values: Array, filler: float) -> Array:
    return np.append(values, np.full(-len(values) % LEAF_SIZE, filler, values.dtype))


def build_search_tree(points: Array, workers: ThreadExecutor) -> SearchTree:
    points, indices = sort_in_tree_order(points, workers)
    tree, indices = build_tree(points), pad_to_leaves(indices, len(points))
    min_indices = np.empty(len(tree.boxes), np.int32)
    reduce_subtrees(indices, min_indices, False)
    return SearchTree(tree, points, indices, min_indices)


def estimate_query_cost(n_features: int, n_neighbors: int) -> float:
    """Return the nanoseconds per query, as measured on thousands of Gaussian points."""
    return (130 + 35 * n_neighbors) * 1.6**n_features


class KdTreeIndex:
    """A kd-tree of float64 points that need no rescaling. Threads can share it."""

    def __init__(self, points: Array, workers: ThreadExecutor) -> None:
        self._tree, self._n_features = build_search_tree(points, workers), points.shape[1]

    def query(
        self, X: Any, n_neighbors: int, workers: ThreadExecutor
    ) -> tuple[Array, Array] | None:
        """Return neighbor indices and squared distances, or None if `X` is not finite or huge."""
        shape = X.shape[0], n_neighbors
        result = np.empty(shape, np.int32), np.empty(shape)

        def search(start: int, stop: int) -> bool:
            stack = np.empty(MAX_DEPTH, np.intp), np.empty(MAX_DEPTH)
            row = np.empty(self._n_features)
            return query_rows(start, stop, X, self._tree, *result, row, *stack)

        cost = estimate_query_cost(self._n_features, n_neighbors)
        return result if all(workers.parallel_for(search, X.shape[0], cost)) else None

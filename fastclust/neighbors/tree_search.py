"""Exact search in a kd-tree, for points with few features."""

from collections.abc import Callable

import numpy as np

from .._core.progress import Progress
from .._core.threads import ThreadExecutor
from .._kernels.jit import Array
from .._kernels.neighbors import packet_search
from .._kernels.neighbors.kd_tree import LEAF_SIZE
from .._kernels.neighbors.lists import allocate_lists
from .._kernels.neighbors.packets import PacketTree, allocate_stack
from .base import NeighborConsumer, PairConsumer, Search
from .kd_tree import build_search_tree, pad_to_leaves
from .points import Coordinates, Points

_MAX_TASK_ENTRIES = 2**16  # of neighbor lists, so that they stay in the L2 cache
_MAX_TASK_COST = 10e6  # nanoseconds


def build_packet_tree(points: Points, workers: ThreadExecutor) -> PacketTree:
    assert isinstance(points, Coordinates)
    tree, rows, indices, min_indices = build_search_tree(points.get_rows(slice(None)), workers)
    return PacketTree(rows, tree.leaves, tree.boxes, indices, min_indices, points.p)


def to_original_order(tree: PacketTree, values: Array) -> Array:
    """Reorder per-point `values`, which are in tree order and may be padded."""
    result = np.empty(len(tree.points), values.dtype)
    result[tree.indices[: len(result)]] = values[: len(result)]
    return result


class TreeSearch(Search):
    def __init__(self, points: Coordinates, workers: ThreadExecutor) -> None:
        self.points, self.tree = points, build_packet_tree(points, workers)
        self.order = self.tree.indices[: points.n]  # the index of the point at each position
        self._query_cost = min(60 * 1.5**points.n_features, points.n * points.pair_cost)

    def to_tree_order(self, values: Array, filler: float) -> Array:
        """Return per-point `values` in tree order, padded with `filler` to whole leaves."""
        return pad_to_leaves(values.take(self.order), filler)

    def reduce_subtrees(self, values: Array, operation: np.ufunc, identity: float) -> Array:
        """Reduce `values`, which are in tree order, under each node."""
        result = np.full(len(self.tree.boxes), identity, values.dtype)
        size = len(self.tree.boxes) // 2
        starts = np.arange(0, len(values), LEAF_SIZE)
        result[size : size + len(starts)] = operation.reduceat(values, starts)
        while size := size // 2:
            children = result[2 * size : 4 * size]
            operation(children[::2], children[1::2], out=result[size : 2 * size])
        return result

    def map_leaves(
        self,
        task: Callable[[int, int], object],
        queries: PacketTree,
        workers: ThreadExecutor,
        n_neighbors: int = 1,
        effort: float = 1.0,
    ) -> None:
        """Call `task(start, stop)` on short ranges of the leaves of `queries`, with progress.

        It is expected to take `effort` times as long as a search for `n_neighbors`.
        """
        n_leaves = len(queries.leaves)
        leaf_cost = effort * LEAF_SIZE * (self._query_cost + 30 * n_neighbors)
        max_size = min(_MAX_TASK_COST / leaf_cost, _MAX_TASK_ENTRIES / LEAF_SIZE / n_neighbors)
        size = max(1, int(min(max_size, -(-n_leaves // workers.count_tasks(n_leaves * leaf_cost)))))
        with Progress("neighbors", n_leaves * LEAF_SIZE, "rows") as progress:

            def run_task(index: int) -> None:
                start, stop = index * size, min((index + 1) * size, n_leaves)
                task(start, stop)
                progress.advance((stop - start) * LEAF_SIZE)

            workers.map(run_task, -(-n_leaves // size), n_leaves * leaf_cost)

    def map_neighbors(
        self,
        queries: Points | None,
        n_neighbors: int,
        consume: NeighborConsumer,
        workers: ThreadExecutor,
    ) -> None:
        packets = self.tree if queries is None else build_packet_tree(queries, workers)
        order = packets.indices[: len(packets.points)]

        def search_leaves(start: int, stop: int) -> None:
            rows = order[start * LEAF_SIZE : stop * LEAF_SIZE]
            lists = allocate_lists(len(rows), n_neighbors)
            buffers = allocate_stack(), np.empty((2, LEAF_SIZE)), np.empty(LEAF_SIZE, np.int32)
            arguments = self.tree, packets, n_neighbors, queries is None, lists
            packet_search.find_neighbors(start, stop, *arguments, *buffers)
            consume(rows, lists.indices[:, :n_neighbors], lists.distances[:, :n_neighbors])

        self.map_leaves(search_leaves, packets, workers, n_neighbors)

    def map_pairs(
        self, queries: Points, radius: float, consume: PairConsumer, workers: ThreadExecutor
    ) -> None:
        packets = build_packet_tree(queries, workers)

        def search_leaves(start: int, stop: int) -> None:
            # One leaf has at most `LEAF_SIZE` pairs per point, so a range that overflows is halved.
            capacity = max(2**20, LEAF_SIZE * self.points.n * (stop - start == 1))
            pairs, distances = np.empty((2, capacity), np.int32), np.empty(capacity)
            arguments = self.tree, packets, radius, allocate_stack(), pairs, distances
            count = packet_search.find_pairs(start, stop, *arguments)
            if count <= capacity:
                consume(pairs[:, :count].copy(), distances[:count].copy())
            else:
                search_leaves(start, (start + stop) // 2)
                search_leaves((start + stop) // 2, stop)

        self.map_leaves(search_leaves, packets, workers)

"""Core distances: the radius within which a point has a given total weight."""

import math

import numpy as np

from .._core.threads import ThreadExecutor
from .._kernels.density import balls
from .._kernels.density.core_distances import fill_core_distances
from .._kernels.jit import Array
from .._kernels.neighbors.lists import NeighborLists
from .._kernels.neighbors.packets import allocate_stack
from ..neighbors.base import Search, check_found
from ..neighbors.points import Points
from ..neighbors.tree_search import TreeSearch, build_packet_tree, to_original_order

_MAX_LIST_ENTRIES = 2**24  # in one search by blocks
_GROWTH = 4  # of lists that were too short


def weigh_tree(search: TreeSearch, weights: Array) -> balls.WeightedTree:
    weights = search.to_tree_order(weights, 0)
    return balls.WeightedTree(search.tree, weights, search.reduce_subtrees(weights, np.add, 0))


class CoreDistances:
    """Computes the reduced radii that hold `min_weight`, which the `weights` must add up to."""

    def __init__(
        self, search: Search, weights: Array, min_weight: float, workers: ThreadExecutor
    ) -> None:
        self._search, self._weights, self._min_weight = search, weights, min_weight
        self._workers = workers

    def compute(self, queries: Points | None, lists: NeighborLists | None = None) -> Array:
        """Return the radii of `queries`, or else of the points. `lists` receives neighbors."""
        search, points = self._search, queries or self._search.points
        sample = self._weights[:: 1 + len(self._weights) // 1024]
        count = min(self._min_weight / sample.min(), 4 + 2 * self._min_weight / sample.mean())
        count = math.ceil(min(count, len(self._weights))) - (queries is None)
        is_tree = isinstance(search, TreeSearch)
        if isinstance(search, TreeSearch) and count > 10 * search.tree.points.shape[1] ** 2:
            count = 0  # so many neighbors take longer to list than to count
        elif not is_tree and count * points.n > 4 * _MAX_LIST_ENTRIES:
            count = 0  # they are listed in batches
        count = max(count, lists.indices.shape[1] if lists else 0)
        radii = self._read_lists(queries, count, lists)
        if len(pending := np.flatnonzero(np.isnan(radii))):
            rest = points.take(pending)
            radii[pending] = self._search_balls(rest) if is_tree else self._grow_lists(rest, count)
        return radii

    def _read_lists(
        self, queries: Points | None, count: int, lists: NeighborLists | None = None
    ) -> Array:
        """Return the radii that `count` neighbors decide, and NaN for the others."""
        weights, min_weight = self._weights, self._min_weight
        deficits = min_weight - weights if queries is None else np.full(queries.n, min_weight)
        radii = np.where(deficits > 0, np.nan, 0)
        count = min(count, len(weights) - (queries is None))

        def consume(rows: Array, neighbors: Array, distances: Array) -> None:
            check_found(rows, neighbors)
            arrays = rows.astype(np.intp), np.array(neighbors), np.array(distances)
            fill_core_distances(*arrays, weights, deficits, radii)
            if lists:
                width = min(count, lists.indices.shape[1])
                lists.indices[rows, :width] = neighbors[:, :width]
                lists.distances[rows, :width] = distances[:, :width]

        if count:
            self._search.map_neighbors(queries, count, consume, self._workers)
        return radii

    def _grow_lists(self, queries: Points, count: int) -> Array:
        radii, expected_count = np.full(queries.n, np.nan), self._min_weight / self._weights.mean()
        while len(pending := np.flatnonzero(np.isnan(radii))):
            count = max(_GROWTH * count, math.ceil(expected_count))
            n_batches = min(len(pending), 1 + len(pending) * count // _MAX_LIST_ENTRIES)
            for rows in np.array_split(pending, n_batches):
                radii[rows] = self._read_lists(queries.take(rows), count)
        return radii

    def _search_balls(self, queries: Points) -> Array:
        search = self._search
        assert isinstance(search, TreeSearch)
        index = weigh_tree(search, self._weights)
        packets = build_packet_tree(queries, self._workers)
        radii = np.empty(len(packets.indices))

        def search_leaves(start: int, stop: int) -> None:
            buffers = balls.allocate_balls(), allocate_stack()
            balls.fill_core_radii(start, stop, index, packets, self._min_weight, radii, *buffers)

        search.map_leaves(search_leaves, packets, self._workers, effort=30)
        return to_original_order(packets, radii)

"""Exact search by blocks of the distance matrix, for many features or any metric.

Where the points quantize well, a block holds only lower bounds. Each query then lists more
candidates than it needs, and their exact distances usually prove that no other point is nearer.
"""

import math
from collections.abc import Callable
from dataclasses import replace
from functools import cached_property

import numpy as np

from .._core.threads import ThreadExecutor
from .._data.labels import sort_by_label
from .._kernels.jit import Array
from .._kernels.neighbors import block_search
from .._kernels.neighbors.distance_bounds import sample_indices
from .._kernels.neighbors.lists import NeighborLists, allocate_lists
from .base import NeighborConsumer, PairConsumer, Search, check_found
from .blocks import BlockMatrix, PairFilter
from .points import Coordinates, Points
from .quantized_bounds import BoundedPoints, BoundQuantizer

_DECODED_ROWS = 128  # queries that are converted to float64 at once
_BRIDGE_SOURCES, _BRIDGE_STEPS = 32, 3
_MAX_SELECTED_NEIGHBORS, _SAMPLED_NEIGHBORS = 128, 32
_RADIUS_MARGIN = 1.7  # on the count within a predicted radius, which then fails one row in 250


def refine_candidates(
    queries: Points,
    points: Points,
    floors: Array,
    candidates: NeighborLists,
    sq_scale: float,
    n_neighbors: int,
    workers: ThreadExecutor,
) -> NeighborLists:
    """Return the nearest of `candidates`, which hold lower bounds times `sq_scale`."""
    assert isinstance(queries, Coordinates)
    assert isinstance(points, Coordinates)
    lists = allocate_lists(queries.n, n_neighbors)
    arguments = points.for_kernels, floors, candidates, sq_scale, n_neighbors, lists

    def refine_range(start: int, stop: int) -> None:
        for first in range(start, stop, _DECODED_ROWS):
            last = min(first + _DECODED_ROWS, stop)
            rows = queries.get_rows(slice(first, last))
            block_search.refine_candidates(first, last, rows, *arguments)

    workers.parallel_for(refine_range, queries.n, n_neighbors * (40 + 0.6 * points.n_features))
    return lists


class BlockSearch(Search):
    def __init__(
        self, points: Points, quantizer: BoundQuantizer | None, workers: ThreadExecutor
    ) -> None:
        self.points, self.quantizer, self.workers = points, quantizer, workers

    @cached_property
    def bounded(self) -> BoundedPoints | None:
        if self.quantizer and isinstance(self.points, Coordinates):
            return BoundedPoints.from_points(self.points, self.quantizer, self.workers)
        return None

    def take(self, indices: Array, workers: ThreadExecutor) -> BlockSearch:
        return BlockSearch(self.points.take(indices), self.quantizer, workers)

    @cached_property
    def _copy_counts(self) -> Array:
        """The number of equal points that precede each point."""
        codes, first_indices = self.points.factorize()
        (order, ends), counts = sort_by_label(codes, len(first_indices)), np.empty_like(codes)
        counts[order] = np.arange(len(codes)) - np.append(0, ends)[codes[order]]
        return counts

    def compute_copy_floors(self, n_neighbors: int) -> Array:
        """Return floors that exclude the copies of a point that cannot be among `n_neighbors`.

        Each would otherwise need an exact distance.
        """
        return np.where(self._copy_counts > n_neighbors, np.inf, 0)

    def find_neighbors(
        self,
        queries: Points | None,
        n_neighbors: int,
        pair_filter: PairFilter,
        workers: ThreadExecutor,
    ) -> NeighborLists:
        """Return the `n_neighbors` smallest keys of each query. Entries beyond those are void."""
        if n_neighbors > _MAX_SELECTED_NEIGHBORS:
            return self._find_many(queries or self.points, n_neighbors, pair_filter, workers)
        matrix = BlockMatrix(queries, self.points, self.bounded, workers)
        if matrix.is_exact:
            return matrix.select_smallest(n_neighbors, pair_filter)
        candidates = matrix.select_smallest(2 * n_neighbors + 8, pair_filter)
        arguments = pair_filter.floors, candidates, matrix.sq_scale, n_neighbors, workers
        lists = refine_candidates(matrix.queries, self.points, *arguments)
        radii, unlisted_bounds = lists.distances[:, n_neighbors - 1], candidates.distances[:, -1]
        rows = np.flatnonzero((unlisted_bounds <= radii * matrix.sq_scale) & (radii < np.inf))
        if len(rows):
            pair_filter = replace(pair_filter, query_groups=pair_filter.query_groups[rows])
            rest = matrix.queries.take(rows), radii[rows], n_neighbors, pair_filter, workers
            lists.indices[rows], lists.distances[rows] = self._search_within(*rest)
        return lists

    def _find_many(
        self, queries: Points, n_neighbors: int, pair_filter: PairFilter, workers: ThreadExecutor
    ) -> NeighborLists:
        """Search within radii that a sample predicts, since long lists are slow to insert into."""
        n, size = self.points.n, self.points.n * _SAMPLED_NEIGHBORS / n_neighbors / _RADIUS_MARGIN
        indices = np.unique(sample_indices(n, math.ceil(size)))
        sample_filter = PairFilter(
            pair_filter.query_groups, pair_filter.groups[indices], pair_filter.floors[indices]
        )
        nearest = self.take(indices, workers).find_neighbors(
            queries, _SAMPLED_NEIGHBORS, sample_filter, workers
        )
        radii = nearest.distances[:, _SAMPLED_NEIGHBORS - 1]
        lists = self._search_within(queries, radii, n_neighbors, pair_filter, workers)
        if len(rows := np.flatnonzero(lists.distances[:, n_neighbors - 1] > radii)):
            pair_filter = replace(pair_filter, query_groups=pair_filter.query_groups[rows])
            rest = queries.take(rows), np.full(len(rows), np.inf), n_neighbors, pair_filter, workers
            lists.indices[rows], lists.distances[rows] = self._search_within(*rest)
        return lists

    def _search_within(
        self,
        queries: Points,
        radii: Array,
        n_neighbors: int,
        pair_filter: PairFilter,
        workers: ThreadExecutor,
    ) -> NeighborLists:
        """Search by the exact distance of every point that may be within a query's radius."""
        matrix = BlockMatrix(queries, self.points, self.bounded, workers)
        lists = allocate_lists(queries.n, n_neighbors)

        def insert(pairs: Array, values: Array) -> None:
            keys = np.maximum(matrix.compute_distances(pairs, values), pair_filter.floors[pairs[1]])
            block_search.insert_pairs(pairs, keys, lists)

        matrix.map_candidates(radii, pair_filter, insert)
        return lists

    def find_bridges(
        self, groups: Array, floors: Array, workers: ThreadExecutor
    ) -> tuple[Array, Array, Array]:
        """Return the sources, targets and keys of short edges out of all groups but the largest.

        A few points of each group find their nearest outside it, and those then do likewise. So a
        group's shortest edge is likely among them. A key includes both points' floors.
        """
        order, ends = sort_by_label(groups, groups.max() + 1)
        sizes = np.diff(ends, prepend=0)
        offsets = (sizes[:, None] * np.arange(_BRIDGE_SOURCES)) // _BRIDGE_SOURCES
        rows = np.unique(
            order[np.delete(offsets + (ends - sizes)[:, None], sizes.argmax(), axis=0)]
        )
        parts = []
        for _ in range(_BRIDGE_STEPS):
            pair_filter = PairFilter(groups[rows], groups, floors)
            indices, keys = self.find_neighbors(self.points.take(rows), 1, pair_filter, workers)
            check_found(rows, indices[:, :1])
            parts.append((rows, indices[:, 0], np.maximum(keys[:, 0], floors[rows])))
            rows = np.unique(indices[:, 0])
        sources, targets, keys = map(np.concatenate, zip(*parts, strict=True))
        return sources, targets, keys

    def map_neighbors(
        self,
        queries: Points | None,
        n_neighbors: int,
        consume: NeighborConsumer,
        workers: ThreadExecutor,
    ) -> None:
        pair_filter = PairFilter.from_sets(queries, self.points)
        if self.bounded:
            pair_filter = replace(pair_filter, floors=self.compute_copy_floors(n_neighbors))
        indices, distances = self.find_neighbors(queries, n_neighbors, pair_filter, workers)

        def consume_range(start: int, stop: int) -> None:
            part = np.s_[start:stop, :n_neighbors]
            consume(np.arange(start, stop), indices[part], distances[part])

        workers.parallel_for(consume_range, len(indices), 10.0 * n_neighbors)

    def map_pairs(
        self, queries: Points, radius: float, consume: PairConsumer, workers: ThreadExecutor
    ) -> None:
        matrix = BlockMatrix(queries, self.points, self.bounded, workers)

        def select(pairs: Array, values: Array) -> None:
            distances = matrix.compute_distances(pairs, values)
            consume(pairs.compress(distances <= radius, axis=1), distances[distances <= radius])

        pair_filter = PairFilter.from_sets(queries, self.points)
        matrix.map_candidates(np.full(queries.n, radius), pair_filter, select)

    def map_edges(
        self,
        queries: Points | None,
        radius: float,
        pair_filter: PairFilter,
        consume: Callable[[Array], None],
        workers: ThreadExecutor,
    ) -> None:
        """Like `map_pairs`, but with no distances. With no `queries`, give each pair once."""
        matrix = BlockMatrix(queries, self.points, self.bounded, workers)

        def select(pairs: Array, values: Array) -> None:
            consume(pairs.compress(matrix.check_radius(pairs, values, radius), axis=1))

        matrix.map_candidates(np.full(matrix.queries.n, radius), pair_filter, select)

"""Approximate neighbors of every point, at a recall that is measured on a sample."""

import math
import numbers
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from .._core.progress import Progress
from .._core.threads import ThreadExecutor, split_range
from .._kernels.jit import Array
from .._kernels.neighbors.lists import NeighborLists, allocate_lists
from .._kernels.neighbors.probes import add_reverse_neighbors
from ..neighbors.base import NeighborConsumer, Search
from ..neighbors.block_search import BlockSearch
from ..neighbors.blocks import PairFilter
from ..neighbors.points import Coordinates, Points
from ..neighbors.search import build_search
from .inverted_file import InvertedFile

_MIN_POINTS = 8192  # with fewer, the exact search is as fast
_SAMPLE_SIZE = 768
_CHUNK_SIZE = 2**17  # points that are quantized at once, for the sample's exact search
_STANDARD_ERRORS = 2.0  # by which the sample's recall must exceed the target
_REVERSAL_GAIN = 0.4  # the fraction of the missing neighbors that reversed edges usually supply
_MAX_PAIR_FRACTION = 0.35  # beyond it the exact search is faster, since it meets each pair once
_MAX_TASK_ROWS, _MAX_TASK_COST = 2048, 100e6


def as_recall(recall: Any) -> float:
    is_number = isinstance(recall, numbers.Real) and not isinstance(recall, bool)
    if not (is_number and 0 < float(recall) <= 1):
        raise ValueError(
            f"recall is {recall!r}. Give a fraction above 0, or 1 for exact neighbors."
        )
    return float(recall)


def _bound_miss_rate(is_found: Array) -> float:
    """Return an upper confidence bound on 1 - recall, from a row of flags for each query."""
    recalls = is_found.mean(axis=1)
    error = recalls.std() / math.sqrt(len(recalls)) + 1 / is_found.size
    return float(1 - recalls.mean() + _STANDARD_ERRORS * error)


def _take_lists(lists: NeighborLists, rows: Array) -> NeighborLists:
    return NeighborLists(lists.indices[rows], lists.distances[rows])


class _Sample(NamedTuple):
    rows: Array
    neighbors: Array
    radii: Array  # the distance to each row's last neighbor


class _GraphBuilder:
    """Each point probes its nearest clusters, and is then offered to the neighbors it found."""

    def __init__(self, index: InvertedFile, sample: _Sample, workers: ThreadExecutor) -> None:
        self._index, self._sample, self._workers = index, sample, workers
        self._n_neighbors, clusters = sample.neighbors.shape[1], index.rank_clusters(sample.rows)
        self._pair_counts = index.sizes[clusters].mean(axis=0).cumsum()
        self._ranks = np.take_along_axis(
            clusters.argsort(axis=1), index.labels[sample.neighbors], 1
        )

    def _map_rows(self, task: Callable[[Array], None], row_cost: float) -> None:
        order, cost = self._index.order, len(self._index.order) * row_cost
        n_tasks = max(
            self._workers.count_tasks(cost), len(order) / _MAX_TASK_ROWS, cost / _MAX_TASK_COST
        )
        parts = np.array_split(order, min(len(order), math.ceil(n_tasks)))
        with Progress("neighbors", len(order), "rows") as progress:

            def run_task(part: int) -> None:
                task(parts[part])
                progress.advance(len(parts[part]))

            self._workers.map(run_task, len(parts), cost)

    def _measure_miss_rate(self, candidates: NeighborLists) -> float:
        """`candidates` has a list for each row of the sample."""
        distances = self._index.refine(self._sample.rows, candidates, self._n_neighbors).distances
        return _bound_miss_rate(distances[:, : self._n_neighbors] <= self._sample.radii)

    def _choose_effort(self, miss_rate: float) -> tuple[int, int] | None:
        """Return the probes and the list width at which the sample meets `miss_rate` by itself.

        Return None if an exact search would be faster.
        """
        n_probes, width = 1, self._n_neighbors + 8
        while self._pair_counts[n_probes - 1] <= _MAX_PAIR_FRACTION * len(self._index.order):
            if (predicted := _bound_miss_rate(self._ranks < n_probes)) <= miss_rate:
                measured = self._measure_miss_rate(
                    self._index.scan(self._sample.rows, n_probes, width)
                )
                if measured <= miss_rate:
                    return n_probes, width
                if measured - predicted > miss_rate / 4:  # quantization hides many neighbors
                    width = min(2 * width, 8 * (self._n_neighbors + 8))
                n_probes += n_probes // 8
            if (n_probes := n_probes + 1) >= len(self._pair_counts):
                break
        return None

    def _find_candidates(self, n_probes: int, width: int) -> NeighborLists:
        index, found = self._index, allocate_lists(len(self._index.order), width)

        def scan(rows: Array) -> None:
            count = n_probes
            while len(rows):  # the clusters of an outlier may have too few points
                found.indices[rows], found.distances[rows] = lists = index.scan(rows, count, width)
                rows = rows[lists.indices[:, self._n_neighbors - 1] < 0]
                count = min(4 * count, len(index.sizes))

        self._map_rows(
            scan, (len(index.sizes) + self._pair_counts[n_probes - 1]) * index.pair_cost + 2e3
        )
        merged, limits = NeighborLists(*map(np.array, found)), found.distances[:, -1].copy()
        workers, cost = self._workers, 5.0 * found.indices.size
        ranges = split_range(len(limits), min(8, workers.count_threads(cost)))
        workers.map(
            lambda i: add_reverse_neighbors(*ranges[i], found, limits, merged), len(ranges), cost
        )
        return merged

    def run(self, recall: float, consume: NeighborConsumer) -> bool:
        """Pass all the lists to `consume`, or return False if an exact search would be faster."""
        k = self._n_neighbors
        # The first attempt counts on the reversal, which helps only if most lists are right, and
        # does not find the last outliers' neighbors.
        for expected_gain in (_REVERSAL_GAIN * (0.85 <= recall <= 0.99), 0):
            if not (effort := self._choose_effort((1 - recall) / (1 - expected_gain))):
                return False
            candidates = self._find_candidates(*effort)
            if self._measure_miss_rate(_take_lists(candidates, self._sample.rows)) <= 1 - recall:
                break
        else:
            return False

        def refine(rows: Array) -> None:
            indices, distances = self._index.refine(rows, _take_lists(candidates, rows), k)
            consume(rows, indices[:, :k], distances[:, :k])

        self._map_rows(refine, 100 * k * self._index.pair_cost)
        return True


class ApproximateSearch(BlockSearch):
    """Finds at least the fraction `recall` of the neighbors among the points. All else is exact."""

    points: Coordinates

    def __init__(self, exact: BlockSearch, recall: float, rng: np.random.Generator) -> None:
        super().__init__(exact.points, exact.quantizer, exact.workers)
        self._recall, self._rng = recall, rng

    def _search_sample(self, n_neighbors: int, floors: Array, workers: ThreadExecutor) -> _Sample:
        n, parts = self.points.n, []
        rows = np.sort(self._rng.choice(n, _SAMPLE_SIZE, replace=False)).astype(np.int32)
        for start, stop in split_range(n, -(-n // _CHUNK_SIZE)):
            indices = np.arange(start, stop, dtype=np.int32)
            chunk = self if stop - start == n else self.take(indices, workers)
            pair_filter = PairFilter(rows, indices, floors[start:stop])
            found = chunk.find_neighbors(self.points.take(rows), n_neighbors, pair_filter, workers)
            parts.append((start + found.indices[:, :n_neighbors], found.distances[:, :n_neighbors]))
        neighbors, distances = map(np.hstack, zip(*parts, strict=True))
        order = distances.argsort(axis=1, kind="stable")[:, :n_neighbors]
        radii = np.take_along_axis(distances, order[:, -1:], axis=1)
        return _Sample(rows, np.take_along_axis(neighbors, order, axis=1), radii)

    def map_neighbors(
        self,
        queries: Points | None,
        n_neighbors: int,
        consume: NeighborConsumer,
        workers: ThreadExecutor,
    ) -> None:
        if queries is None and self.quantizer and 64 * n_neighbors < self.points.n:
            floors = self.compute_copy_floors(n_neighbors)
            sample = self._search_sample(n_neighbors, floors, workers)
            index = InvertedFile(self.points, self.quantizer, floors == 0, self._rng, workers)
            if _GraphBuilder(index, sample, workers).run(self._recall, consume):
                return
            del index
        super().map_neighbors(queries, n_neighbors, consume, workers)


def build_approximate_search(
    points: Points,
    recall: float,
    rng: np.random.Generator,
    workers: ThreadExecutor,
    algorithm: str = "auto",
) -> Search:
    """Return a search that meets `recall`. It is exact where that is as fast, as in a kd-tree."""
    search = build_search(points, workers, algorithm)
    is_worthwhile = recall < 1 and points.n >= _MIN_POINTS
    if is_worthwhile and isinstance(search, BlockSearch) and search.quantizer:
        return ApproximateSearch(search, recall, rng)
    return search

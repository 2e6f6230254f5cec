"""The update step of k-means: cluster sums that are updated incrementally."""

from itertools import product
from typing import NamedTuple

import numpy as np

from .._core.threads import IndexRange, ThreadLocal, split_range
from .._data.dataset import Dataset, LocalDataset
from .._data.labels import Partition
from .._data.missing import IncompleteDataset
from .._kernels.centroids import update
from .._kernels.jit import Array
from .._kernels.simd import DOUBLES

_MAX_BLOCKS = 64
_CACHE_MISS_COST = 80  # nanoseconds


class CenterUpdate(NamedTuple):
    centers: Array
    sq_shifts: Array  # from the old centers
    n_empty: int  # the number of zero-weight clusters, whose centers are unchanged


def _pad_width(n_features: int) -> int:
    return -(-n_features // DOUBLES) * DOUBLES


def allocate_sums(
    n_blocks: int, n_clusters: int, n_features: int, n_rows: int = 0
) -> update.PartialSums:
    return update.PartialSums(
        np.zeros((n_blocks, n_clusters, 2, _pad_width(n_features))),
        np.zeros((n_blocks, n_clusters), update.CLUSTER_STATS_DTYPE),
        np.full(n_rows, -1, np.int32),
    )


def merge_sums(parts: list[update.PartialSums]) -> update.PartialSums:
    """Return the sum of `parts` as one block, without labels."""
    merged = allocate_sums(1, parts[0].values.shape[1], parts[0].values.shape[3])
    for part in parts:
        # Deserialized arrays may be read-only or unaligned.
        arrays = (np.require(array, None, ["W", "A"]) for array in part)
        update.add_sums(update.PartialSums(*arrays), merged)
    return merged


def estimate_mean_cost(sums: update.PartialSums) -> float:
    """Return the approximate nanoseconds to compute one cluster's mean."""
    n_blocks, _, _, width = sums.values.shape
    return (3 + 0.4 * width) * (3 + n_blocks)


def compute_means(sums: update.PartialSums, old: Array, data: Dataset) -> CenterUpdate:
    new, sq_shifts = np.empty_like(old), np.empty(len(old))
    cost = estimate_mean_cost(sums)
    arguments, workers = (sums, data.units.is_float32, old, new, sq_shifts), data.workers
    if isinstance(data, IncompleteDataset):
        n_empty = workers.parallel_for(update.fill_nan_means, len(old), cost, data.fill, *arguments)
    else:
        n_empty = workers.parallel_for(update.fill_means, len(old), cost, *arguments)
    return CenterUpdate(new, sq_shifts, sum(n_empty))


class MeanAccumulator:
    """The accumulator of k-means. Only rows whose labels changed are read again."""

    def __init__(self, data: LocalDataset, n_clusters: int) -> None:
        width = 3 * _pad_width(data.n_features) if data.has_missing else data.n_features
        # Enough blocks for the threads, but few enough that the sums are smaller than the labels.
        max_blocks = max(data.n, 2**18) // (4 * n_clusters * (width + 8))
        n_blocks = max(1, min(_MAX_BLOCKS, max_blocks, data.X.size // 2**16))
        self._data, self.sums = data, allocate_sums(n_blocks, n_clusters, width, data.n)
        self._expected_moves = data.n
        self.queues = ThreadLocal(update.allocate_move_queue)

    def get_totals(self, field: str) -> Array:
        """Return each cluster's "size", "weight" or "n_positive" (rows of positive weight)."""
        return self.sums.stats[field].sum(axis=0)

    def update_labels(self, labels: Array) -> int:
        """Apply `labels` to the sums, and return the number of rows that changed cluster."""
        move_count, is_accurate = self._apply_all_moves(labels, self.estimate_move_cost())
        self.record_moves(labels, move_count, is_accurate)
        return move_count

    def estimate_move_cost(self) -> float:
        """Return the expected nanoseconds of the next `update_labels`."""
        data = self._data
        # Scattered rows miss the cache, unlike those of the first pass, in which every row moves.
        latency = _CACHE_MISS_COST if self._expected_moves < data.n and data.n > 2**15 else 0
        return 0.3 * data.n + (3 * data.row_cost + latency) * self._expected_moves

    def record_moves(self, labels: Array, move_count: int, is_accurate: bool) -> None:
        """Record the result of applying `labels`, and recompute the sums unless `is_accurate`."""
        if not is_accurate:  # an outlier has left a cluster, leaving rounding errors
            self.sums.values[:], self.sums.stats[:], self.sums.applied_labels[:] = 0, 0, -1
            self._expected_moves = len(labels)
            self._apply_all_moves(labels, self.estimate_move_cost())
        self._expected_moves = min(move_count, len(labels) // 4)

    def compute_centers(self, old: Array) -> CenterUpdate:
        return compute_means(self.sums, old, self._data)

    def _apply_moves(
        self, labels: Array, blocks: IndexRange, clusters: IndexRange
    ) -> tuple[int, bool]:
        rows, weights, queue = self._data.for_kernels, self._data.weights, self.queues.value
        return update.apply_moves(blocks, clusters, rows, weights, labels, self.sums, queue)

    def _apply_all_moves(self, labels: Array, cost: float) -> tuple[int, bool]:
        """Return the number of moved rows, and whether the sums are still accurate."""
        (n_blocks, n_clusters), workers = self.sums.stats.shape, self._data.workers
        if (n_tasks := workers.count_tasks(cost)) == 1:
            return self._apply_moves(labels, (0, n_blocks), (0, n_clusters))
        # A row that moves between two ranges of clusters is read twice, so use few ranges.
        n_parts = min(n_clusters, -(-workers.count_tasks(cost, max_per_thread=1) // n_blocks))
        block_ranges = split_range(n_blocks, min(n_blocks, n_tasks))
        tasks = list(product(block_ranges, split_range(n_clusters, n_parts)))
        results = workers.map(lambda i: self._apply_moves(labels, *tasks[i]), len(tasks), cost)
        if n_parts > 1:
            self.sums.applied_labels[:] = labels
        move_counts, accuracy_flags = zip(*results, strict=True)
        return sum(move_counts), all(accuracy_flags)


def _sum_block(block: LocalDataset, codes: Array, n_clusters: int) -> update.PartialSums:
    accumulator = MeanAccumulator(block, n_clusters)
    accumulator.update_labels(codes)
    return accumulator.sums._replace(applied_labels=np.empty(0, np.int32))


def compute_cluster_means(data: Dataset, partition: Partition) -> tuple[Array, Array]:
    """Return the weighted mean and the total weight of each cluster."""
    k = len(partition.sizes)
    sums = merge_sums([data.fold(_sum_block, merge_sums, k, partition=partition)])
    means = compute_means(sums, np.zeros((k, data.n_features)), data).centers
    return means, sums.stats["weight"][0]

"""Brute-force neighbor search: distances by blocks of rows, then the smallest in each row."""

from collections.abc import Callable

import numpy as np

from .._core.threads import ThreadExecutor, split_range
from .._data.dataset import LocalDataset
from .._data.sparse import SparseDataset
from .._kernels.centroids import exact, sparse
from .._kernels.jit import Array

# Distances per block. With one block per thread, it must fit in the cache. A block that the threads
# share must be large enough to amortize their start.
_THREAD_BLOCK_SIZE, _SHARED_BLOCK_SIZE = 2**17, 2**20
_MIN_BLOCK_ROWS = 16


def split_rows(
    row_count: int, row_width: int, block_size: int = _THREAD_BLOCK_SIZE
) -> list[tuple[int, int]]:
    """Return (start, stop) ranges of rows that each hold about `block_size` values."""
    return split_range(row_count, -(-row_count // max(_MIN_BLOCK_ROWS, block_size // row_width)))


def _argsort_smallest(distances: Array, count: int) -> Array:
    """Return the first `count` columns of a stable argsort of each row."""
    if count == 1:
        return distances.argmin(axis=1, keepdims=True)
    limits = np.partition(distances, count - 1, axis=1)[:, count - 1 : count]
    is_below, is_tied = distances < limits, distances == limits
    tied_count = count - is_below.sum(axis=1, keepdims=True)
    is_selected = is_below | (is_tied & (is_tied.cumsum(axis=1) <= tied_count))
    columns = np.nonzero(is_selected)[1].reshape(-1, count)
    order = np.take_along_axis(distances, columns, axis=1).argsort(axis=1, kind="stable")
    return np.take_along_axis(columns, order, axis=1)


def find_nearest(
    compute_distances: Callable[[Array], Array],
    row_count: int,
    row_width: int,
    n_neighbors: int = 1,
    *,
    workers: ThreadExecutor | None = None,
    row_cost: float = 0.0,
) -> tuple[Array, Array]:
    """Return the columns (int32) and values of the `n_neighbors` smallest distances of each row.

    Both have shape (row_count, n_neighbors), in ascending order with the lowest column on a tie.

    `compute_distances(row_indices)` returns the distances of one block of consecutive rows, after
    any weighting, masking or reduction. It allocates about `row_width` values per row. With
    `workers`, blocks run in parallel, at `row_cost` nanoseconds per row; without, they run in
    sequence, and `compute_distances` may use threads itself.
    """
    indices = np.empty((row_count, n_neighbors), np.int32)
    distances = np.empty((row_count, n_neighbors))
    blocks = split_rows(row_count, row_width, _THREAD_BLOCK_SIZE if workers else _SHARED_BLOCK_SIZE)

    def search_block(block_index: int) -> None:
        start, stop = blocks[block_index]
        block = compute_distances(np.arange(start, stop))
        indices[start:stop] = columns = _argsort_smallest(block, n_neighbors)
        distances[start:stop] = block[np.arange(stop - start)[:, None], columns]

    (workers or ThreadExecutor(1)).map(search_block, len(blocks), row_count * row_cost)
    return indices, distances


def query_dataset(data: LocalDataset, points: Array, n_neighbors: int) -> tuple[Array, Array]:
    """Return the nearest `points` of each row of `data`, and the squared distances."""
    # Squares are ranked, since two that differ can have the same rounded root.
    return find_nearest(
        lambda block: data.take(block).compute_ranking_squares(points, n_neighbors),
        data.n,
        len(points),
        n_neighbors,
    )


def estimate_row_cost(data: LocalDataset, point_count: int) -> float:
    """Return the nanoseconds to compute the exact distances from one dense row to all points."""
    return 4 + point_count * (1.7 + 0.14 * data.n_features)


def label_dense_rows(data: LocalDataset, points: Array, labels: Array) -> None:
    """Fill in each row's nearest point, computing every distance exactly."""
    cost = estimate_row_cost(data, len(points))
    data.workers.parallel_for(exact.label_rows, data.n, cost, data.for_kernels, points, labels)


def label_sparse_rows(data: SparseDataset, points: Array, labels: Array) -> None:
    """Fill in each row's nearest point, by dot products with a bound on their error."""
    rows, columns = data.split, data.transpose_centers(points)
    width = len(columns.sq_norms)

    def label_range(start: int, stop: int) -> None:
        workspace = np.empty(width), np.zeros(data.n_features), data.tie_tolerance
        sparse.label_rows(start, stop, rows, points, columns, labels, *workspace)

    data.workers.parallel_for(label_range, data.n, data.row_cost * width / 8)
    if len(tied := np.flatnonzero(labels == sparse.TIED)):
        labels[tied] = query_dataset(data.take(tied), points, 1)[0][:, 0]

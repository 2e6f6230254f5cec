"""Distances between rows for k-medoids, computed in blocks that fit in the cache."""

import numpy as np

from .._core import memory
from .._core.progress import Progress
from .._core.threads import ThreadExecutor, split_range
from .._data.matrix import as_read_only
from .._distances import MetricSpace
from .._kernels.jit import Array
from .._kernels.medoids import store_symmetric_tile
from ..neighbors.brute import find_nearest, split_rows

TILE_SIZE = 240  # With a power of two, the values of a column would map to a few cache sets.
_SINGLE_THREAD = ThreadExecutor(1)


def compute_square_matrix(
    space: MetricSpace, workers: ThreadExecutor, hint: str = "Give a smaller sample_size."
) -> Array:
    """Return the square distance matrix, computing each pair once."""
    n = space.n
    memory.check_available(8 * n**2, None, f"The matrix of distances among {n:,} rows", hint)
    D, starts = np.empty((n, n)), range(0, n, TILE_SIZE)
    blocks = [space.take(np.arange(start, min(start + TILE_SIZE, n))) for start in starts]
    with Progress("distances", n, "rows") as progress:

        def fill_strip(i: int) -> None:
            for j in range(i, len(blocks)):
                tile = blocks[j].compute_cross(blocks[i].X, _SINGLE_THREAD)
                store_symmetric_tile(D, starts[i], starts[j], tile)
            progress.advance(blocks[i].n)

        workers.map(fill_strip, len(blocks), n * n / 2 * space.pair_cost)
    np.fill_diagonal(D, 0)
    return as_read_only(D)


def _get_row_width(targets: MetricSpace) -> int:
    """Return how many values it takes to compute the distances from one row to `targets`."""
    return targets.n if targets.is_sparse else max(targets.n, targets.n_features)


def _compute_block(space: MetricSpace, row_indices: Array, targets: MetricSpace) -> Array:
    return targets.compute_cross(space.take(row_indices).X, _SINGLE_THREAD)


def compute_cross_matrix(
    targets: MetricSpace, space: MetricSpace, row_indices: Array, workers: ThreadExecutor
) -> Array:
    """Return the distances from each of `targets` to the rows of `space` at `row_indices`."""
    D = np.empty((targets.n, len(row_indices)))
    blocks = split_rows(len(row_indices), _get_row_width(targets))

    def fill_block(i: int) -> None:
        columns = slice(*blocks[i])
        D[:, columns] = _compute_block(space, row_indices[columns], targets).T

    workers.map(fill_block, len(blocks), D.size * space.pair_cost)
    return as_read_only(D)


def find_nearest_medoids(
    space: MetricSpace, medoids: MetricSpace, workers: ThreadExecutor
) -> tuple[Array, Array]:
    """Return each row's nearest medoid, the lowest index on a tie, and the distance to it."""
    labels, distances = find_nearest(
        lambda row_indices: _compute_block(space, row_indices, medoids),
        space.n,
        _get_row_width(medoids),
        workers=workers,
        row_cost=(medoids.n + 16) * space.pair_cost,
    )
    return labels.reshape(-1), distances.reshape(-1)


def sum_distances(
    space: MetricSpace, row_indices: Array, target_indices: Array, weights: Array
) -> Array:
    """Return, for each of `row_indices`, the weighted sum of its distances to `target_indices`."""
    sums = np.zeros(len(row_indices))
    for first, last in split_range(len(target_indices), -(-len(target_indices) // 1024)):
        targets = space.take(target_indices[first:last])
        for start, stop in split_rows(len(row_indices), _get_row_width(targets)):
            block = _compute_block(space, row_indices[start:stop], targets)
            sums[start:stop] += np.einsum("ij,j->i", block, weights[first:last])
    return sums

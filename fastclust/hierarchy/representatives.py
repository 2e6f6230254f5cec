"""The most central rows of each cluster of a hierarchy."""

from dataclasses import replace
from functools import partial

import numpy as np

from .._core.threads import ThreadExecutor
from .._data.blocks import split_into_blocks
from .._data.ranking import Ranking, RowHasher, hash_row
from .._distances import SQEUCLIDEAN, DistanceSource, MetricSpace
from .._kernels.jit import Array


def _sum_member_distances(source: DistanceSource, members: Array, workers: ThreadExecutor) -> Array:
    """Return the sum of the distances from each of `members` to the others."""
    compute_distances = source.make_distance_function(members, workers)
    sums = np.empty(len(members))
    for block in split_into_blocks(len(members), len(members)):
        distances = compute_distances(members[block])
        np.fill_diagonal(distances[:, block], 0)
        sums[block] = distances.sum(axis=1)
    return sums


def _compute_sq_distances(rows: Array, center: Array | None) -> Array:
    """Return the squared distances from `rows` to `center`, or to their mean if it is None."""
    differences = rows - (rows[0] if center is None else center)
    if center is None:
        differences -= differences.mean(axis=0)
    return np.einsum("rf,rf->r", differences, differences)


def _compute_costs(
    source: DistanceSource, fitted: MetricSpace | None, labels: Array, workers: ThreadExecutor
) -> Array:
    """Return values that rank the rows within each cluster, the most central lowest."""
    sizes, space = np.bincount(labels), source.space
    # Methods that have centers keep one for each cluster.
    centers = fitted if fitted and fitted.is_euclidean and fitted.n == len(sizes) else None
    # Summed cosine distances rank unit vectors as their distances from the mean do.
    is_spherical = space and space.is_normalized and not (space.is_sparse or space.allows_missing)
    if space and (space.has_missing or not (space.metric.is_l2 or is_spherical)):
        space = None
    if space and space.is_sparse:
        if centers:
            from scipy.sparse import vstack

            stacked = replace(space, rows=vstack([space.rows, centers.rows], "csr"))
            return stacked.compute_paired(
                np.column_stack([np.arange(space.n), space.n + labels]), workers
            )
        # Sums of squared distances rank rows as their distances from the mean do.
        source, space = replace(space, metric=SQEUCLIDEAN), None
    costs = np.zeros(len(labels))
    clusters = np.split(labels.argsort(kind="stable"), sizes.cumsum()[:-1])
    for label in np.flatnonzero(sizes > 1):
        members = clusters[label]
        if space:
            points = space.take(members).compute_points(workers)
            costs[members] = _compute_sq_distances(points, centers.X[label] if centers else None)
        else:
            costs[members] = _sum_member_distances(source, members, workers)
    return costs


def _make_hasher(source: DistanceSource, workers: ThreadExecutor) -> RowHasher:
    """Return a hasher of the rows, or of their precomputed distances to all rows."""
    if space := source.space:
        return partial(hash_row, space.rows)
    compute_distances = source.make_distance_function(np.arange(source.n), workers)

    def hash_distances(index: int) -> bytes:
        distances = compute_distances(np.array([index]))
        distances[0, index] = 0
        return hash_row(distances, 0)

    return hash_distances


def find_representatives(
    source: DistanceSource,
    fitted: MetricSpace | None,
    labels: Array,
    m: int,
    distinct: bool,
    workers: ThreadExecutor,
) -> Array:
    """See `Agglomeration.representatives`. `fitted` is the space of its reference, if any."""
    if source.n != (n := len(labels)):
        raise ValueError(
            f"X has {source.n:,} rows, but {n:,} were clustered. Pass the data that was clustered."
        )
    costs = _compute_costs(source, fitted, labels, workers)
    hasher = _make_hasher(source, workers) if distinct else None
    return Ranking.from_costs(labels, costs, np.arange(n), m, hasher).table(labels.max() + 1)

"""Merging of nearby clusters, for a smaller problem whose prices give a warm start.

Mérigot (2011), "A multiscale approach to optimal transport".
"""

from typing import NamedTuple, Self

import numpy as np

from ..._data.dense import DenseDataset
from ..._kernels.jit import Array
from ..._kernels.neighbors.distance_bounds import sample_indices
from ...neighbors.index import choose_labeler
from .limits import SizeLimits

_MIN_CLUSTERS = 64
_MAX_FEATURES = 8  # with more, paths have few edges even from prices of 0
_MAX_SPARE_FRACTION = 1 / 32  # of the row count


def should_coarsen(limits: SizeLimits, n_rows: int, n_features: int) -> bool:
    """Return False for loose limits, where most prices are 0 and interpolation only adds error."""
    spare_rows = min(limits.max_sizes.sum() - n_rows, n_rows - limits.min_sizes.sum())
    is_tight = spare_rows <= _MAX_SPARE_FRACTION * n_rows
    is_large = min(n_rows, len(limits.min_sizes)) >= _MIN_CLUSTERS
    return is_tight and is_large and n_features <= _MAX_FEATURES


def _compute_group_means(rows: Array, labels: Array, group_count: int) -> Array:
    sums = np.zeros((group_count, rows.shape[1]))
    np.add.at(sums, labels, rows)
    return sums / np.bincount(labels, None, group_count).clip(1)[:, None]


class CoarseClusters(NamedTuple):
    centers: Array
    limits: SizeLimits
    parents: Array  # the coarse cluster of each original cluster

    @classmethod
    def from_centers(
        cls, data: DenseDataset, centers: Array, limits: SizeLimits, max_count: int
    ) -> Self:
        """Group `centers` by the nearest of `max_count` samples of them, and add their limits."""
        points = DenseDataset.from_scaled(np.array(centers, float), None, data.units, data.workers)
        seeds, labels = points.X[sample_indices(points.n, max_count)], np.empty(points.n, np.int32)
        choose_labeler(points, max_count)(points, seeds, labels)
        used_seeds, parents = np.unique(labels, return_inverse=True)
        totals = SizeLimits(*(np.bincount(parents, sizes).astype(np.int64) for sizes in limits))
        return cls(_compute_group_means(centers, parents, len(used_seeds)), totals, parents)

    def interpolate_prices(
        self, centers: Array, prices: Array, data: DenseDataset, labels: Array
    ) -> Array:
        """Return prices at which `centers` tie with their parents at the mean of the parent's rows.

        `prices` and `labels` solve the coarse problem on `data`.
        """
        means = _compute_group_means(data.get_rows(slice(None)), labels, len(prices))[self.parents]
        parent_centers, weight = self.centers[self.parents], data.apply_weights(np.ones(data.n))
        gains = ((centers - parent_centers) * (2 * means - centers - parent_centers)).sum(axis=1)
        parent_prices = prices[self.parents]
        child_prices = parent_prices + weight.mean() * gains
        # A change of sign would activate a limit that is inactive in the coarse problem.
        has_slack = (self.limits.max_sizes > self.limits.min_sizes)[self.parents]
        child_prices[has_slack & (np.sign(child_prices) != np.sign(parent_prices))] = 0
        return child_prices

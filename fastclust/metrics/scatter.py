"""The scatter of rows about their cluster means."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from .._core.report import Report
from .._core.serializable import public_in
from .._core.threads import ThreadExecutor
from .._data.dataset import Dataset, LocalDataset
from .._data.dense import DenseDataset
from .._data.labels import Partition
from .._data.matrix import Matrix, as_matrix, as_read_only
from .._data.validation import as_dense_dataset
from .._distances import MetricSpace
from .._kernels.jit import Array
from .._kernels.metrics.scatter import fill_residuals
from ..centroids import compute_cluster_means

_SUM_BLOCK_SIZE = 2**18  # distances. It fixes the order of a sum, and so its rounding


def as_float64_dataset(matrix: Matrix, workers: ThreadExecutor) -> DenseDataset:
    return as_dense_dataset(matrix._replace(dtype=np.dtype(float)), workers)


def read_float64_dataset(X: Array, workers: ThreadExecutor) -> DenseDataset:
    return as_float64_dataset(as_matrix(X, "X", workers), workers)


def _sum_within_scatter(data: LocalDataset, codes: Array, means: Array) -> float:
    return data.compute_inertia(means, codes)


def _sum_pairwise_scatter(data: LocalDataset, codes: Array, means: Array, sizes: Array) -> float:
    within = np.bincount(codes, data.compute_sq_distances(means, codes), len(sizes))
    return float((within * sizes).sum())


def _sum_distances(data: LocalDataset, codes: Array, means: Array) -> Array:
    return np.bincount(codes, np.sqrt(data.compute_sq_distances(means, codes)), len(means))


def _compute_residuals(data: LocalDataset, codes: Array, means: Array, rows: slice) -> Array:
    """Return `rows` minus their cluster means, with shape (n_features, n_rows)."""
    features = np.empty(data.X[rows].shape[::-1])
    fill_residuals(data.X[rows], codes[rows], means, features)
    return features


def _split_rows(data: LocalDataset, min_rows: int) -> list[slice]:
    # A step of an odd number of cache lines keeps the features from evicting one another.
    step = max(min_rows, 2**16 // data.X.shape[1]) | 8
    return [slice(first, first + step) for first in range(0, data.n, step)]


def _sum_scatter_by_feature(data: LocalDataset, codes: Array, means: Array) -> Any:
    def sum_block(index: int) -> Array:
        features = _compute_residuals(data, codes, means, blocks[index])
        return np.einsum("fi,fi->f", features, features)

    blocks = _split_rows(data, 256)
    return sum(data.workers.map(sum_block, len(blocks), 0.6 * data.X.size))


def _compute_scatter_matrix(data: LocalDataset, codes: Array, means: Array) -> Any:
    parts = (_compute_residuals(data, codes, means, rows) for rows in _split_rows(data, 1024))
    return sum(features @ features.T for features in parts)


def _merge_qr_factors(parts: Sequence[Array]) -> Any:
    return np.linalg.qr(np.vstack(parts), mode="r")


def _factorize_residuals(data: LocalDataset, codes: Array, means: Array) -> Array:
    factor = np.empty((0, means.shape[1]))
    for rows in _split_rows(data, max(4096, 4 * means.shape[1])):
        factor = _merge_qr_factors([factor, _compute_residuals(data, codes, means, rows).T])
    return factor


class Scatter:
    """The means and scatter of a partition, in the scaled units of `data`."""

    def __init__(self, data: Dataset, partition: Partition) -> None:
        self.data, self.partition = data, partition
        self.n, self.k, self.sizes = data.n, len(partition.sizes), partition.sizes
        self.means = compute_cluster_means(data, partition)[0]
        self.counts = np.broadcast_to(self.sizes[:, None], self.means.shape)  # of observed values
        # Subtract one of the means first, so that a large offset loses no precision.
        shifted = self.means - self.means[0]
        shifted_mean = np.einsum("c,cf->f", self.sizes / self.n, shifted)
        self.mean, self.deviations = self.means[0] + shifted_mean, shifted - shifted_mean

    def _fold(self, function: Any, merge: Any, *args: Any) -> Any:
        return self.data.fold(function, merge, self.means, *args, partition=self.partition)

    @cached_property
    def within(self) -> float:
        return self._fold(_sum_within_scatter, math.fsum)

    def compute_within_by_feature(self) -> Array:
        return self._fold(_sum_scatter_by_feature, sum)

    @cached_property
    def between_by_feature(self) -> Array:
        return np.einsum("c,cf->f", self.sizes, self.deviations**2)

    @property
    def unexplained_share(self) -> float:
        return self.within and self.within / (self.within + float(self.between_by_feature.sum()))

    def compute_calinski_harabasz(self) -> float:
        between = float(self.between_by_feature.sum())
        return between * (self.n - self.k) / (self.within * (self.k - 1)) if self.within else 1.0

    def _compute_radii(self) -> Array:
        return self._fold(_sum_distances, sum) / self.sizes

    def _compute_pairwise_scatter(self) -> float:
        return self._fold(_sum_pairwise_scatter, math.fsum, self.sizes)

    def compute_davies_bouldin(self) -> float:
        radii = self._compute_radii()
        space = MetricSpace.from_points(as_read_only(self.means))
        block, total = 4 + _SUM_BLOCK_SIZE // self.k, 0.0
        for first in range(0, self.k, block):
            distances = space.compute_cross(self.means[first : first + block], self.data.workers)
            distances[distances == 0] = np.inf
            overlaps = (radii[first : first + block, None] + radii) / distances
            total += float(overlaps.max(axis=1).sum())
        return total / self.k

    def _compute_log_determinant(self, matrix: Array) -> float:
        """Return the log determinant of the scatter `matrix`.

        Forming that matrix squares the condition number of the residuals. If it is close to
        singular, the determinant comes from a QR factorization of the residuals instead.
        """
        if self.n - self.k < len(matrix):
            return -math.inf
        if matrix.diagonal().min() > 1e-250:
            lengths = np.sqrt(matrix.diagonal())
            spectrum = np.linalg.eigvalsh(matrix / lengths / lengths[:, None])
            if spectrum[0] > 1e-4:
                return float(np.log(spectrum * matrix.diagonal()).sum())
        factor = self._fold(_factorize_residuals, _merge_qr_factors)
        diagonal = np.abs(factor.diagonal())
        if (diagonal <= 1e-14 * np.abs(factor).max(axis=0)).any():
            return -math.inf
        return 2 * float(np.log(diagonal).sum())

    def compute_criteria(self) -> Criteria:
        matrix = self._fold(_compute_scatter_matrix, sum)
        pairwise = self._compute_pairwise_scatter()
        self.within = float(matrix.trace())  # saves a pass over the rows
        log_units = self.data.units.compute_log_factor(2 * len(matrix))
        within, pairwise = map(self.data.units.to_original_total, (self.within, pairwise))
        log_variance = self._compute_log_determinant(matrix) - log_units
        return Criteria(within, pairwise, log_variance, self.unexplained_share)


@public_in("fastclust.metrics")
@dataclass(frozen=True, repr=False)
class Criteria(Report):
    """The result of `criteria`: the classical criteria of a partition. Lower is better in each.

    Attributes
    ----------
    within_scatter : float
        W, the sum of squared distances from rows to their cluster means.
    pairwise_scatter : float
        The sum of squared distances over pairs of rows in one cluster.
    log_generalized_variance : float
        The log determinant of the within-cluster scatter matrix, or -inf if that is singular.
    unexplained_share : float
        W over the scatter about the overall mean.

    Examples
    --------
    >>> criteria([[0], [2], [10], [12]], [0, 0, 1, 1]).within_scatter
    4.0
    """

    within_scatter: float
    pairwise_scatter: float
    log_generalized_variance: float
    unexplained_share: float

    @property
    def generalized_variance(self) -> float:
        """The determinant itself, which may overflow to infinity."""
        with np.errstate(over="ignore"):
            return float(np.exp(self.log_generalized_variance))

    def _get_columns(self) -> dict[str, Any]:
        return {"criterion": list(vars(self)), "value": list(vars(self).values())}

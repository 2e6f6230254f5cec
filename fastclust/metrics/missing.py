"""The scatter of rows with missing values, as sums over the observed values."""

from functools import cached_property

import numpy as np

from .._core.threads import ThreadExecutor
from .._data.dense import DenseDataset
from .._data.labels import Partition
from .._data.matrix import Matrix, as_read_only
from .._kernels.jit import Array
from ..centroids import compute_cluster_means
from .labeled import RowIndexer, take_finite_rows
from .scatter import Scatter, as_float64_dataset


class IncompleteScatter(Scatter):
    """Scatter with each missing value imputed by its cluster mean, so that its residual is 0.

    A cluster with no value for a feature takes the mean of all observed values.
    """

    data: DenseDataset

    def __init__(
        self, matrix: Matrix, is_missing: Array, partition: Partition, workers: ThreadExecutor
    ) -> None:
        """`matrix` must hold the column minimum wherever `is_missing` is True."""
        codes, _, sizes = partition
        n_missing = [np.bincount(codes[column], minlength=len(sizes)) for column in is_missing.T]
        counts = sizes[:, None] - np.transpose(n_missing)
        self._row_factors = is_missing.shape[1] / np.maximum((~is_missing).sum(axis=1), 1)
        weights = counts / np.maximum(counts.sum(axis=0), 1)

        data, minimum = as_float64_dataset(matrix, workers), matrix.values.min(axis=0)
        filled_means = data.units.to_original_centers(compute_cluster_means(data, partition)[0])
        observed_offsets = (filled_means - minimum) * (sizes[:, None] / np.maximum(counts, 1))
        overall_offsets = (weights * observed_offsets).sum(axis=0)
        means = minimum + np.where(counts, observed_offsets, overall_offsets)
        filled = as_read_only(np.where(is_missing, means[codes], matrix.values))
        super().__init__(as_float64_dataset(matrix._replace(values=filled), workers), partition)
        self.counts = counts
        shift = (weights * self.deviations).sum(axis=0)
        self.mean, self.deviations = self.mean + shift, self.deviations - shift

    @cached_property
    def between_by_feature(self) -> Array:
        return (self.counts * self.deviations**2).sum(axis=0)

    def _compute_radii(self) -> Array:
        codes = self.partition.codes
        squares = self.data.compute_sq_distances(self.means, codes)
        return np.bincount(codes, np.sqrt(squares * self._row_factors)) / self.sizes

    def _compute_pairwise_scatter(self) -> float:
        codes = self.partition.codes
        return float(((self.data.X - self.means[codes]) ** 2 * self.counts[codes]).sum())


def compute_incomplete_scatter(
    matrix: Matrix, clustered: RowIndexer, partition: Partition, workers: ThreadExecutor
) -> Scatter:
    rows = matrix.values[clustered]
    if not (is_missing := np.isnan(rows)).any():
        matrix = take_finite_rows(matrix, clustered, workers)
        return Scatter(as_float64_dataset(matrix, workers), partition)
    minimum = np.fmin.reduce(rows, axis=0)
    filled = np.where(np.isnan(matrix.values), np.nan_to_num(minimum), matrix.values)
    matrix = take_finite_rows(matrix._replace(values=as_read_only(filled)), clustered, workers)
    return IncompleteScatter(matrix, is_missing, partition, workers)

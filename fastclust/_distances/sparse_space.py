"""Sparse rows under a metric, which are never made dense."""

from dataclasses import replace
from functools import cached_property
from typing import Self

import numpy as np

from .._core.threads import ThreadExecutor
from .._data.containers import CsrArray, is_sparse
from .._data.matrix import Matrix, as_read_only
from .._data.rescaling import Units
from .._data.sparse import (
    as_csr,
    check_finite_sparse,
    check_no_zero_row,
    find_large_columns,
    normalize_sparse_entries,
    replace_entries,
)
from .._kernels.distances import sparse_pairwise
from .._kernels.jit import Array
from .condensed import CondensedDistances
from .registry import Metric, list_metrics
from .space import MetricSpace
from .underflow import TINY


def _choose_units(entries: Array, magnitude: float) -> Units:
    """Return units that keep the squares of the largest and smallest entries in range."""
    magnitudes = np.abs(entries)
    has_tiny = magnitudes.min(where=magnitudes > 0, initial=1) < TINY
    units = Units.for_squares(magnitude, force=has_tiny)
    units.check_dynamic_range(magnitudes)
    return units


class SparseSpace(MetricSpace):
    """`rows` and `X` are SciPy CSR arrays of float64, with sorted, unique column indices."""

    rows: CsrArray

    is_sparse = True

    @classmethod
    def from_matrix(
        cls, matrix: Matrix, metric: Metric, workers: ThreadExecutor, *, as_scipy: bool = False
    ) -> Self:
        rows: CsrArray = matrix.values
        if metric.params or not metric.supports_sparse:
            raise ValueError(
                f"X is sparse, but metric is {metric!r}. "
                f"Use one of {list_metrics(lambda m: m.supports_sparse)}, or give X.toarray()."
            )
        magnitude = check_finite_sparse(rows, workers)
        if metric.normalizes:
            check_no_zero_row(rows)
        units = Units() if metric.normalizes else _choose_units(rows.data, magnitude)
        return replace(cls.from_rows(rows, metric, units), workers=workers)

    @classmethod
    def from_rows(cls, rows: CsrArray, metric: Metric, row_units: Units) -> Self:
        kernel = metric.get_kernel(rows.shape[1], as_scipy=False)
        rows = rows.astype(np.float64, copy=False)
        return cls(rows, metric, kernel, row_units, ThreadExecutor(1))

    @classmethod
    def from_preprocessed(cls, X: CsrArray, metric: Metric, row_units: Units) -> Self:
        rows = replace_entries(X, row_units.to_original(X.data))
        return cls.from_rows(rows, metric, row_units)

    def with_rows(self, matrix: Matrix, workers: ThreadExecutor) -> Self:
        from scipy.sparse import csr_array

        rows = matrix.values if is_sparse(matrix.values) else csr_array(matrix.values, dtype=float)
        check_finite_sparse(rows, workers)
        if self.is_normalized:
            check_no_zero_row(rows)
        return replace(self, rows=rows, workers=workers)

    def take(self, indices: Array) -> Self:
        return replace(self, rows=self.rows[indices])

    def preprocess_rows(self, indices: Array | None = None) -> CsrArray:
        rows = self.rows.copy() if indices is None else self.rows[indices]
        if self.is_normalized:  # a power of two keeps a row's squares in range and loses nothing
            magnitudes = np.maximum.reduceat(np.abs(rows.data), rows.indptr[:-1])
            exponents = -np.frexp(magnitudes)[1].repeat(np.diff(rows.indptr))
            np.ldexp(rows.data, exponents, out=rows.data)
        else:
            rows.data = self.row_units.scale_values(rows.data)
        return rows

    @cached_property
    def X(self) -> CsrArray:
        is_changed = self.is_normalized or self.row_units.is_rescaled
        return self.preprocess_rows() if is_changed else self.rows

    def compute_points(self, workers: ThreadExecutor) -> CsrArray:
        points = self.preprocess_rows()
        if self.is_normalized:
            return replace_entries(points, normalize_sparse_entries(points))
        return points

    @property
    def pair_cost(self) -> float:
        return 2 + self.rows.nnz / self.n / 30

    @property
    def _sparse_kernel(self) -> sparse_pairwise.SparseMetricKernel:
        return sparse_pairwise.SparseMetricKernel(self.is_normalized, self.is_euclidean)

    @cached_property
    def packed(self) -> sparse_pairwise.InvertedIndex:  # type: ignore[override]
        X, rows, features = self.X, as_csr(self.X), self.X.T.tocsr()
        large = np.empty(0, np.intp)  # the indices of the large-magnitude features
        if not self.is_normalized:
            large = find_large_columns(X, np.abs(X.data).max(initial=0))
        values = features[large].toarray() if len(large) else np.empty((0, self.n))
        sq_norms = np.empty(self.n)
        sparse_pairwise.fill_sq_norms(0, self.n, rows, large, sq_norms)
        return sparse_pairwise.InvertedIndex(
            rows, as_csr(features), large, values, sq_norms, np.sqrt(sq_norms)
        )

    def compute_paired(self, pairs: Array, workers: ThreadExecutor) -> Array:
        distances, cost = np.empty(len(pairs)), 20 + 6 * self.rows.nnz / self.n
        arguments = self._sparse_kernel, self.packed, pairs.astype(np.intp, order="C"), distances
        workers.parallel_for(sparse_pairwise.fill_paired, len(pairs), cost, *arguments)
        return distances

    def compute_cross(self, rows: CsrArray, workers: ThreadExecutor) -> Array:
        distances, cost = np.empty((rows.shape[0], self.n)), self.n * self.pair_cost
        arguments = self._sparse_kernel, as_csr(rows), self.packed, distances
        workers.parallel_for(sparse_pairwise.fill_cross, len(distances), cost, *arguments)
        return distances

    def to_condensed(self, workers: ThreadExecutor) -> CondensedDistances:
        arguments = self._sparse_kernel, self.packed
        values = self._fill_pairs(workers, sparse_pairwise.fill_condensed, *arguments)
        return CondensedDistances(as_read_only(values), self.n, 1.0, self.units)

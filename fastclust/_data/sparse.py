"""Sparse rows, which are never densified."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from .._core.threads import ThreadExecutor
from .._kernels.centroids.sparse import TERM_COUNT, normalize_entries, refine_sq_distances
from .._kernels.distances import sparse
from .._kernels.distances.euclidean import compute_max_abs
from .._kernels.jit import Array
from .._kernels.neighbors.distance_bounds import (
    allocate_aligned,
    choose_scale,
    find_large_features,
    sample_indices,
)
from .containers import CsrArray
from .dataset import LocalDataset
from .matrix import Matrix, as_numbers, as_read_only, check_shape
from .normalization import check_nonzero_norms
from .rescaling import Units

_OUTLIER_WEIGHT = 2.0**-30  # of one entry, relative to a column's typical magnitude


def as_sparse_matrix(X: Any) -> Matrix:
    """Like `as_matrix`, with float64 CSR values, which may share the memory of `X`."""
    from scipy.sparse import csr_array

    check_shape(X.shape, "X")
    as_numbers(np.empty(0, X.dtype), "X")
    if X.format in ("csr", "csc", "bsr"):
        # No kernel checks bounds. `check_format` may modify its object, so call it on a new one.
        X = type(X)((X.data, X.indices, X.indptr), X.shape)
        X.check_format()
    rows = csr_array(X, dtype=np.float64, copy=X.format == "coo")
    if not rows.has_canonical_format:
        rows = rows.copy()
        rows.sum_duplicates()
    return Matrix(rows, np.dtype(np.float32 if X.dtype == np.float32 else np.float64), None)


def _compute_magnitude(entries: Array, workers: ThreadExecutor) -> float:
    return max(workers.parallel_for(compute_max_abs, len(entries), 0.3, _as_kernel_array(entries)))


def check_finite_sparse(X: CsrArray, workers: ThreadExecutor) -> float:
    """Return the largest absolute entry of `X`. Raise for NaN or infinity."""
    if (magnitude := _compute_magnitude(X.data, workers)) == np.inf:
        row = np.searchsorted(X.indptr, np.isfinite(X.data).argmin(), "right") - 1
        raise ValueError(
            f"X has NaN or infinity (first at row {row}). Drop those rows or impute the values."
        )
    return magnitude


def _as_kernel_array(array: Array, dtype: Any = np.float64) -> Array:
    return as_read_only(np.require(array, dtype, ["C", "A"]))


def as_csr(X: CsrArray) -> sparse.Csr:
    """Convert a SciPy CSR matrix to the kernels' record."""
    indices, indptr = _as_kernel_array(X.indices, np.int32), _as_kernel_array(X.indptr, np.int64)
    return sparse.Csr(_as_kernel_array(X.data), indices, indptr, X.shape)


def replace_entries(X: CsrArray, entries: Array) -> CsrArray:
    return type(X)((entries, X.indices, X.indptr), X.shape)


def normalize_sparse_entries(X: CsrArray) -> Array:
    """Return the entries of the L2-normalized rows, prescaled to keep squares in range."""
    magnitudes, repeats = abs(X).max(axis=1).toarray().ravel(), np.diff(X.indptr)
    check_nonzero_norms(magnitudes == 0, "cosine")
    entries = X.data / magnitudes.repeat(repeats)
    entries /= np.sqrt(np.add.reduceat(entries**2, X.indptr[:-1])).repeat(repeats)
    return entries


def check_no_zero_row(X: CsrArray) -> None:
    check_nonzero_norms(X.count_nonzero(axis=1) == 0, "cosine")


def _normalize_like_dense(X: CsrArray, dtype: Any, workers: ThreadExecutor) -> Array:
    """Return the entries of the L2-normalized rows, with the bits of `normalize_rows`."""
    check_no_zero_row(X)
    rows, entries = as_csr(X), np.empty(len(X.data))

    def fill(start: int, stop: int) -> None:
        normalize_entries(start, stop, rows, np.zeros(TERM_COUNT), entries)

    workers.parallel_for(fill, X.shape[0], 30 + 5 * X.nnz / X.shape[0])
    return entries.astype(dtype, copy=False).astype(np.float64, copy=False)


def find_large_columns(X: CsrArray, magnitude: float, centers: Array | None = None) -> Array:
    """Return the columns that dominate the rest in a sample of entries, or hold an outlier."""
    if not X.nnz:
        return np.empty(0, np.intp)
    indices = sample_indices(X.nnz, min(X.nnz, 2**11))
    squares = np.bincount(X.indices[indices], X.data[indices] ** 2)
    if not len(sampled := np.flatnonzero(squares)):
        return sampled
    magnitudes = np.sqrt(squares[sampled] * (X.nnz / len(indices) / X.shape[0]))
    if magnitude * _OUTLIER_WEIGHT > magnitudes.min():
        largest = np.zeros(X.shape[1]) if centers is None else np.abs(centers).max(axis=0)
        np.maximum.at(largest, X.indices, np.abs(X.data))
        largest *= _OUTLIER_WEIGHT
        largest[sampled] += magnitudes
        return find_large_features(largest, 2.0)
    return sampled[find_large_features(magnitudes, 2.0)]


@dataclass(frozen=True)
class SparseDataset(LocalDataset):
    """`X` is a SciPy CSR array of float64 with no repeated entries."""

    X: CsrArray
    large_features: Array  # columns whose distance terms use differences, not dot products

    storage = "sparse"

    @classmethod
    def from_csr(
        cls,
        X: CsrArray,
        weights: Array | None,
        units: Units,
        workers: ThreadExecutor,
        centers: Array | None,
    ) -> Self:
        """Convert the values of `as_sparse_matrix`, and `weights`, to `units`."""
        entries = _normalize_like_dense(X, units.dtype, workers) if units.normalized else X.data
        if units.is_rescaled:
            units.check_dynamic_range(np.abs(entries))
            entries = units.scale_values(entries)
        if entries is not X.data:
            X = replace_entries(X, entries)
        large = find_large_columns(
            X, units.magnitude, None if centers is None else units.to_scaled(centers)
        )
        return cls(X, units.to_scaled_weights(weights), units, workers, large)

    @cached_property
    def for_kernels(self) -> sparse.Csr:
        return as_csr(self.X)

    @cached_property
    def row_cost(self) -> float:
        return 10 + 2 * self.X.nnz / self.n

    @cached_property
    def split(self) -> sparse.SplitCsr:
        rows, values = self.for_kernels, np.zeros((self.n, len(self.large_features)))
        if len(self.large_features):
            sparse_data, slots = np.empty_like(rows.data), np.full(self.n_features, -1, np.int8)
            slots[self.large_features] = range(len(self.large_features))
            arguments = rows, slots, sparse_data, values
            self.workers.parallel_for(sparse.split_rows, self.n, self.row_cost / 2, *arguments)
            rows = rows._replace(data=as_read_only(sparse_data))
        return sparse.SplitCsr(rows, self.large_features, values)

    @cached_property
    def _sparse_part_magnitude(self) -> float:
        return _compute_magnitude(self.split.sparse_part.data, self.workers)

    def _compute_sq_norms(self, centers: Array) -> Any:
        """Return the squared norms of `centers` without `large_features`."""
        ranges = zip([0, *self.large_features + 1], [*self.large_features, None], strict=True)
        return sum(np.einsum("cf,cf->c", *[centers[:, start:stop]] * 2) for start, stop in ranges)

    def get_rows(self, indices: Array) -> Array:
        return self.X[indices].toarray()

    def take(self, indices: Array) -> Self:
        weights = None if self.weights is None else self.weights[indices]
        return replace(self, X=self.X[indices], weights=weights)

    def compute_sq_distances(self, centers: Array, labels: Array) -> Array:
        out = np.empty(self.n)
        arguments = self.split, centers, self._compute_sq_norms(centers), labels

        def fill(start: int, stop: int) -> None:
            workspace = np.zeros(self.n_features)
            sparse.fill_assigned_sq_distances(start, stop, *arguments, workspace, out)

        self.workers.parallel_for(fill, self.n, self.row_cost)
        return out

    def compute_inertia(self, centers: Array, labels: Array) -> float:
        return float(self.apply_weights(self.compute_sq_distances(centers, labels)).sum())

    @property
    def tie_tolerance(self) -> float:
        """A bound on the relative error of the difference of two float64 distance estimates."""
        return (self.n_features + 64) * 2.0**-39  # the kernels let up to 10 bits cancel

    def compute_distances(self, centers: Array, dtype: Any) -> Array:
        return self.units.to_original(self._estimate_distances(centers)).astype(dtype, copy=False)

    def compute_ranking_squares(self, centers: Array, m: int) -> Array:
        """Return (n, k) squared distances that rank each row's nearest `m` as for dense rows."""
        from scipy.sparse import csr_array

        squares, factor = self._estimate_distances(centers) ** 2, 1 + self.tie_tolerance
        smallest = np.sort(np.partition(squares, min(m, len(centers) - 1))[:, : m + 1])
        is_tied = (smallest[:, 1:] <= smallest[:, :-1] * factor).any(axis=1)
        if is_tied.any():
            limits = np.where(is_tied, smallest[:, m - 1] * factor, -1)
            sparse_centers = csr_array(centers)
            arguments = self.for_kernels, as_csr(sparse_centers), limits

            def refine(start: int, stop: int) -> None:
                refine_sq_distances(start, stop, *arguments, np.zeros(TERM_COUNT), squares)

            self.workers.parallel_for(
                refine, self.n, len(centers) * self.row_cost + 3 * sparse_centers.nnz
            )
        return squares

    def _estimate_distances(self, centers: Array) -> Array:
        out, columns = np.empty((self.n, len(centers))), self.transpose_centers(centers, np.float64)
        arguments, width = (self.split, centers, columns), len(columns.sq_norms)

        def fill(start: int, stop: int) -> None:
            workspace = np.empty(width), np.zeros(self.n_features)
            sparse.fill_center_distances(start, stop, *arguments, *workspace, out)

        self.workers.parallel_for(fill, self.n, self.row_cost * width / 8)
        return out

    def transpose_centers(
        self, centers: Array, dtype: Any = np.float32
    ) -> sparse.TransposedCenters:
        """Return `centers` in the transposed, padded layout that the kernels multiply."""
        k, width = len(centers), -(-len(centers) // sparse.LANES) * sparse.LANES
        sq_norms, large = np.full(width, np.inf), np.zeros((len(self.large_features), width))
        sq_norms[:k] = self._compute_sq_norms(centers)
        large[:, :k] = centers[:, self.large_features].T
        scale = choose_scale(max(self._sparse_part_magnitude, sq_norms[:k].max() ** 0.5))
        columns = sparse.TransposedCenters(
            allocate_aligned((self.n_features, width), dtype), sq_norms, large, scale
        )
        self.workers.parallel_for(sparse.transpose_centers, self.n_features, k, centers, columns)
        columns.transposed[self.large_features] = 0
        return columns

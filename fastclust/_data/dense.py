"""Dense rows in memory."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from .._core.threads import ThreadExecutor
from .._kernels.centroids.exact import fill_sq_distances
from .._kernels.distances import euclidean, pairwise
from .._kernels.jit import Array
from .._kernels.neighbors import distance_bounds
from .blocks import split_into_blocks
from .dataset import LocalDataset
from .matrix import as_matrix, as_read_only, is_low_precision
from .matrix.layout import as_kernel_rows
from .normalization import check_nonzero_norms, normalize_rows
from .rescaling import Units


@dataclass(frozen=True)
class DenseDataset(LocalDataset):
    """`X` is read-only and C-contiguous, and is float32, float64 or of a low-precision dtype."""

    X: Array
    norms: Array | None = None  # of low-precision rows, which are normalized as they are read
    parent: DenseDataset | None = None  # the dataset of which this is a subset

    storage = "dense"

    @classmethod
    def from_original(
        cls, X: Array, weights: Array | None, units: Units, workers: ThreadExecutor
    ) -> Self:
        """Convert finite `X` and `weights` from original units to `units`."""
        if is_low_precision(X.dtype):
            if not units.is_rescaled:
                data = cls(X, units.to_scaled_weights(weights), units, workers)
                return data._normalize() if units.normalized else data
            X = X.astype(np.float64)
        if units.normalized:
            X = normalize_rows(X, "cosine", units.dtype, workers)
        if units.is_rescaled:
            X = X.astype(np.float64, copy=False)
            units.check_dynamic_range(X)
            X = units.scale_values(X)
        return cls.from_scaled(X, units.to_scaled_weights(weights), units, workers)

    @classmethod
    def from_scaled(
        cls, X: Array, weights: Array | None, units: Units, workers: ThreadExecutor
    ) -> Self:
        """Wrap `X` and `weights`, which are already in `units`."""
        if X.dtype == np.float32 and not distance_bounds.can_scale_in_float32(X, units.magnitude):
            X = X.astype(np.float64)
        return cls(as_read_only(X), weights, units, workers)

    def _normalize(self) -> Self:
        squares = self.compute_sq_distances(
            np.zeros((1, self.n_features)), np.zeros(self.n, np.int32)
        )
        check_nonzero_norms(squares == 0, "cosine")
        return replace(self, norms=np.sqrt(squares))

    def to_full_precision(self) -> DenseDataset:
        """Convert low-precision rows to float32 or float64, for code that reads `X` directly."""
        if not is_low_precision(self.X.dtype):
            return self
        if self.norms is None:
            X = as_matrix(self.X, "X", self.workers).values
        else:
            X = self.get_rows(slice(None))
        return DenseDataset.from_scaled(X, self.weights, self.units, self.workers)

    def sample_rows(self, size: int) -> Array:
        """Return `size` float64 rows at deterministic, aperiodic indices."""
        return self.get_rows(distance_bounds.sample_indices(self.n, size))

    @cached_property
    def quantizer(self) -> distance_bounds.TileQuantizer:
        """The quantizer for fast distance estimates, which subsets share with their parent."""
        if self.parent is not None:
            return self.parent.quantizer
        dtype = np.float64 if is_low_precision(self.X.dtype) else self.X.dtype
        is_raw = self.norms is None and not self.has_missing
        rows = self.X if is_raw else self.sample_rows(128)
        return distance_bounds.fit_quantizer(rows, self.units.magnitude, dtype, self.has_missing)

    @cached_property
    def for_kernels(self) -> Array:
        return self._get_kernel_rows(slice(None))

    def _get_kernel_rows(self, rows: slice) -> Array:
        return as_kernel_rows(self.X[rows], None if self.norms is None else self.norms[rows])

    def mean(self) -> Array:
        if self.norms is None:
            return super().mean()
        blocks = (self.get_rows(slice(first, first + 1024)) for first in range(0, self.n, 1024))
        return np.sum([block.sum(axis=0) for block in blocks], axis=0)[None] / self.n

    @property
    def row_cost(self) -> float:
        return 3 + 0.4 * self.X.shape[1]

    def get_rows(self, indices: Array | slice) -> Array:
        rows = self.X[indices].astype(np.float64, copy=False)
        return rows if self.norms is None else rows / self.norms[indices, None]

    def take(self, indices: Array) -> Self:
        rows = np.empty((len(indices), self.n_features), self.X.dtype)

        def copy(start: int, stop: int) -> None:
            self.X.take(indices[start:stop], axis=0, out=rows[start:stop], mode="clip")

        self.workers.parallel_for(copy, len(indices), self.row_cost)
        weights = None if self.weights is None else self.weights[indices]
        norms, parent = None if self.norms is None else self.norms[indices], self.parent or self
        return replace(self, X=as_read_only(rows), weights=weights, norms=norms, parent=parent)

    def compute_sq_distances(self, centers: Array, labels: Array) -> Array:
        return self.compute_costs(euclidean.fill_assigned_sq_distances, centers, labels)

    def compute_inertia(self, centers: Array, labels: Array) -> float:
        return self.sum_costs(euclidean.fill_assigned_sq_distances, centers, labels)

    def compute_distances(self, centers: Array, dtype: Any) -> Array:
        return self.compute_pairwise(pairwise.FusedEuclideanDistance(), centers, dtype)

    def compute_ranking_squares(self, centers: Array, m: int) -> Array:
        """Return the (n, k) squared distances by `sq_distance`, which defines the nearest `m`."""
        out, cost = np.empty((self.n, len(centers))), 2 * len(centers) + 0.14 * centers.size
        self.workers.parallel_for(fill_sq_distances, self.n, cost, self.for_kernels, centers, out)
        return out

    def compute_costs(self, kernel: Callable[..., None], centers: Array, labels: Array) -> Array:
        """Return the result of `kernel` for each row i and `centers[labels[i]]`."""
        out = np.empty(self.n)
        arguments = self.for_kernels, centers, labels, out
        self.workers.parallel_for(kernel, self.n, self.row_cost, *arguments)
        return out

    def sum_costs(self, kernel: Callable[..., None], centers: Array, labels: Array) -> float:
        """Return the weighted sum of `compute_costs`, with the same bits for any thread count."""
        blocks = split_into_blocks(self.n, self.n_features + 16)

        def sum_block(block: int) -> float:
            rows = blocks[block]
            terms = np.empty(len(labels[rows]))
            kernel(0, len(terms), self._get_kernel_rows(rows), centers, labels[rows], terms)
            return float((terms if self.weights is None else terms * self.weights[rows]).sum())

        return math.fsum(self.workers.map(sum_block, len(blocks), self.n * self.row_cost))

    def compute_pairwise(
        self, metric_kernel: pairwise.MetricKernel, centers: Array, dtype: Any
    ) -> Array:
        """Return the (n, k) distances to `centers` by `metric_kernel`, in original units."""
        out, packed = np.empty((self.n, len(centers)), dtype), pairwise.pack_rows(centers)
        step = 4 + 2**15 // max(centers.shape) // 4 * 4
        is_direct = dtype == np.float64 and not self.units.is_rescaled

        def fill(start: int, stop: int) -> None:
            for first in range(start, stop, step):
                rows = as_read_only(self.get_rows(slice(first, min(first + step, stop))))
                target = out[first : first + len(rows)]
                block = target if is_direct else np.empty(target.shape)
                pairwise.fill_cross(0, len(packed), metric_kernel, rows, packed, block)
                if not is_direct:
                    target[:] = self.units.to_original(block)

        self.workers.parallel_for(fill, self.n, len(centers) + 0.05 * packed.size)
        return out

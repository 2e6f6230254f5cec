"""The sets of points that the searches compare.

Searches use *reduced* distances, which increase with the metric's and are cheaper. They are squared
Euclidean distances for every metric that ranks as the Euclidean one does, such as cosine.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from .._core.threads import ThreadExecutor
from .._data.matrix import as_read_only
from .._data.matrix.layout import as_kernel_rows
from .._distances import COSINE, MetricSpace
from .._distances.sphere import to_arcs
from .._kernels.data.factorize import factorize_rows
from .._kernels.distances import euclidean, pairwise
from .._kernels.jit import Array
from .._kernels.neighbors.distance_bounds import sample_indices
from .._kernels.neighbors.kd_tree import LEAF_SIZE
from .._kernels.neighbors.packets import MAX_NORM, fill_cross_distances
from .._kernels.rows import LowPrecisionRows

_NORMS = {
    pairwise.EuclideanDistance: 2,
    pairwise.CosineDistance: 2,
    pairwise.HaversineDistance: 2,
    pairwise.ManhattanDistance: 1,
    pairwise.ChebyshevDistance: MAX_NORM,
}
_KEY_FEATURES = 4
_MAX_NORM_EXPONENT = 400  # beyond it, squares of the values may overflow or underflow


class Points(ABC):
    @property
    @abstractmethod
    def n(self) -> int: ...

    @property
    @abstractmethod
    def pair_cost(self) -> float:
        """The approximate nanoseconds per distance of `compute_cross`."""

    @abstractmethod
    def take(self, indices: Array) -> Self: ...

    @abstractmethod
    def compute_cross(self, queries: Self) -> Array:
        """Return the (queries.n, self.n) reduced distances, on one thread."""

    @abstractmethod
    def to_distances(self, reduced: Array) -> Array:
        """Convert reduced distances to the metric's, in original units."""

    def factorize(self) -> tuple[Array, Array]:
        """Return codes that only equal points share, and the index of each code's first point."""
        return np.arange(self.n, dtype=np.int32), np.arange(self.n)

    def to_reduced(self, radius: float) -> float:
        """Return the largest finite reduced distance whose distance is at most `radius`."""
        # Non-negative floats are ordered as their bits are, so each step settles up to 9 bits.
        low, high = 0, int(np.float64(np.inf).view(np.int64))
        while (step := -(-(high - low) // 512)) and high - low > 1:
            patterns = np.arange(low, high, step)
            with np.errstate(over="ignore"):
                count = np.count_nonzero(self.to_distances(patterns.view(np.float64)) <= radius)
            low = int(patterns[count - 1])
            high = min(high, low + step)
        return float(np.int64(low).view(np.float64))


@dataclass(frozen=True)
class Coordinates(Points):
    """Dense rows under a p-norm, which kd-trees and quantizers can index."""

    values: Array  # read-only, in C order, and perhaps of a low-precision dtype
    norms: Array | None  # each row is divided by its norm as it is read
    p: int
    space: MetricSpace  # for the metric and the units

    @property
    def n(self) -> int:
        return len(self.values)

    @property
    def n_features(self) -> int:
        return self.values.shape[1]

    @property
    def pair_cost(self) -> float:
        return 0.5 + 0.07 * self.n_features

    @cached_property
    def for_kernels(self) -> Array | LowPrecisionRows:
        rows = as_kernel_rows(self.values, self.norms)
        if self.norms is None or isinstance(rows, LowPrecisionRows):
            return rows
        return LowPrecisionRows(rows, self.norms[:, None].copy(), (self.n, self.n_features))

    def get_rows(self, indices: Array | slice) -> Array:
        """Return the points at `indices` as a new float64 array."""
        rows = self.values[indices].astype(np.float64)
        if self.norms is not None:
            rows /= self.norms[indices, None]
        return rows

    def take(self, indices: Array) -> Self:
        norms = None if self.norms is None else self.norms[indices]
        return replace(self, values=as_read_only(self.values.take(indices, axis=0)), norms=norms)

    def compute_cross(self, queries: Self) -> Array:
        leaves = pairwise.pack_rows(self.get_rows(slice(None)), LEAF_SIZE)
        distances = np.empty((queries.n, self.n))
        fill_cross_distances(queries.get_rows(slice(None)), leaves, self.p, distances)
        return distances

    def to_distances(self, reduced: Array) -> Array:
        metric = self.space.metric
        if metric.is_geographic:
            return to_arcs(reduced)
        if metric.normalizes:
            return reduced / 2
        return self.space.units.to_original(
            np.sqrt(reduced) if self.space.is_euclidean else reduced
        )

    def factorize(self) -> tuple[Array, Array]:
        if self.n_features <= 4 * _KEY_FEATURES:
            return factorize_rows(self.values)
        # A few features tell most rows apart, and then only the others need to be read whole.
        codes = factorize_rows(self.values[:, sample_indices(self.n_features, _KEY_FEATURES)])[0]
        rows = np.flatnonzero(np.bincount(codes)[codes] > 1)
        if 4 * len(rows) > self.n:
            return factorize_rows(self.values)
        keys = np.arange(self.n)
        if len(rows):
            codes, first_rows = factorize_rows(self.values[rows])
            keys[rows] = rows[first_rows[codes]]
        return factorize_rows(keys)


@dataclass(frozen=True)
class MetricRows(Points):
    """Rows that can only be compared in blocks: sparse, incomplete or under any other metric."""

    space: MetricSpace

    @property
    def n(self) -> int:
        return self.space.n

    @property
    def pair_cost(self) -> float:
        return self.space.pair_cost

    def take(self, indices: Array) -> Self:
        return replace(self, space=self.space.take(indices))

    def compute_cross(self, queries: Self) -> Array:
        return self.space.compute_cross(queries.space.X, ThreadExecutor(1))

    def to_distances(self, reduced: Array) -> Array:
        return self.space.units.to_original(reduced)

    def factorize(self) -> tuple[Array, Array]:
        rows = self.space.rows
        if isinstance(rows, np.ndarray):
            return factorize_rows(rows)
        # Equal sparse rows have equal projections. Others that collide get keys of their own.
        codes, first_rows = factorize_rows(
            rows @ np.random.default_rng(0).random((self.space.n_features, 1))
        )
        is_collision = (rows[first_rows[codes]] != rows).count_nonzero(axis=1) > 0
        return factorize_rows(np.where(is_collision, -1 - np.arange(self.n), codes))


@dataclass(frozen=True)
class MatrixRows(Points):
    """Rows of a square matrix of precomputed distances, whose diagonal is taken to be 0."""

    matrix: Array
    indices: Array

    @property
    def pair_cost(self) -> float:
        return 10.0

    @property
    def n(self) -> int:
        return len(self.indices)

    def take(self, indices: Array) -> Self:
        return replace(self, indices=self.indices[indices])

    def compute_cross(self, queries: Self) -> Array:
        # Only the upper triangle is read, so that asymmetric rounding cannot affect a result.
        rows, columns = queries.indices[:, None], self.indices
        distances = self.matrix[np.minimum(rows, columns), np.maximum(rows, columns)]
        return np.where(rows == columns, 0, distances.clip(0)).astype(np.float64, copy=False)

    def to_distances(self, reduced: Array) -> Array:
        return reduced


def _compute_norms(rows: Array, workers: ThreadExecutor) -> Array | None:
    """Return the norms of `rows`, or None if their squares are out of range."""
    (n_rows, n_features), sq_norms = rows.shape, np.empty(len(rows))
    arguments = as_kernel_rows(rows, None), np.zeros((1, n_features)), np.zeros(n_rows, np.int32)
    cost = 3 + 0.4 * n_features
    workers.parallel_for(euclidean.fill_assigned_sq_distances, n_rows, cost, *arguments, sq_norms)
    is_in_range = (
        4.0**-_MAX_NORM_EXPONENT < sq_norms.min() <= sq_norms.max() < 4.0**_MAX_NORM_EXPONENT
    )
    return np.sqrt(sq_norms) if is_in_range else None


def as_points(space: MetricSpace, workers: ThreadExecutor) -> Points:
    """Return the rows of `space`, as `Coordinates` if possible. Embeddings are not copied."""
    p = _NORMS.get(type(space.metric_kernel))
    if p is None or space.is_sparse or space.allows_missing:
        return MetricRows(space)
    values, norms = space.rows, None
    if space.metric == COSINE:
        norms = _compute_norms(values, workers)
    if space.metric.is_geographic:
        values = space.preprocess_rows()
    elif norms is None and (space.is_normalized or space.units.is_rescaled):
        values = space.compute_points(workers)
    return Coordinates(as_read_only(values), norms, p, space)

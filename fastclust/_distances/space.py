"""Rows under a metric, scaled to keep their squares in range."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, ClassVar, Protocol, Self

import numpy as np

from .._core.progress import Progress
from .._core.threads import ThreadExecutor
from .._data.containers import CsrArray
from .._data.matrix import Matrix, as_read_only, check_finite_matrix, map_rows
from .._data.normalization import append_row_norms, check_normalizable, normalize_rows
from .._data.rescaling import Units
from .._kernels.distances import pairwise
from .._kernels.jit import Array
from .condensed import CondensedDistances, check_condensed, is_negative
from .precomputed import check_metric_function
from .registry import EUCLIDEAN, SQEUCLIDEAN, Metric

_CDIST_ROWS = 16  # per call of `cdist`


class DistanceSource(Protocol):
    """The distances among `n` rows: a `MetricSpace`, or a condensed matrix."""

    @property
    def n(self) -> int: ...

    @property
    def units(self) -> Units:
        """The units of the distances that the methods return."""

    @property
    def space(self) -> MetricSpace | None:
        """The rows and their metric, or None if the distances are precomputed."""

    @property
    def condensed_nbytes(self) -> int: ...

    def check_euclidean(self, operation: str) -> None: ...

    def clip_rounding(self, heights: Array) -> None:
        """Clip at 0 the `heights` that rounding error in the distances made negative."""

    def to_condensed(self, workers: ThreadExecutor) -> CondensedDistances: ...

    def compute_paired(self, pairs: Array, workers: ThreadExecutor) -> Array:
        """Return the distance for each pair of different row indices along the last axis."""

    def make_distance_function(
        self, columns: Array, workers: ThreadExecutor
    ) -> Callable[[Array], Array]:
        """Return a function from other row indices to their distances to the rows `columns`."""


@dataclass
class MetricSpace:
    """A `DistanceSource` of validated rows under a metric. With no kernel, SciPy computes it."""

    rows: Array  # not preprocessed: read-only, in C order, and perhaps of a low-precision dtype
    metric: Metric
    metric_kernel: pairwise.MetricKernel | None
    row_units: Units
    workers: ThreadExecutor  # which preprocess the rows

    is_sparse: ClassVar[bool] = False
    allows_missing: ClassVar[bool] = False  # in query rows too

    @classmethod
    def from_matrix(
        cls, matrix: Matrix, metric: Metric, workers: ThreadExecutor, *, as_scipy: bool = False
    ) -> MetricSpace:
        """Check the values, and fit the metric. See `Metric.get_kernel` for `as_scipy`."""
        magnitude = check_finite_matrix(matrix, "X", workers)
        kernel, units = metric.get_kernel(matrix.values.shape[1], as_scipy), Units()
        if isinstance(kernel, pairwise.MinkowskiDistance):
            units = Units.for_powers(magnitude, metric.params["p"])
        elif kernel and metric.degree:
            units = Units.for_squares(magnitude)
        if isinstance(kernel, pairwise.EuclideanDistance):
            units.check_dynamic_range(matrix.values)
        space = cls(matrix.values, metric, kernel, units, workers)
        space._check_rows()
        space.estimate_params()
        if callable(metric.name):
            check_metric_function(metric.name, space.X, metric.params)
        return space

    @classmethod
    def from_points(cls, X: Array) -> MetricSpace:
        """Wrap float64 rows that are already validated and scaled."""
        return cls(X, EUCLIDEAN, pairwise.EuclideanDistance(True, 1.0), Units(), ThreadExecutor(1))

    @classmethod
    def from_rows(cls, rows: Array, metric: Metric, row_units: Units) -> Self:
        """Wrap validated rows under a fitted `metric`, which rounds as SciPy does."""
        kernel = metric.get_kernel(rows.shape[1], as_scipy=True)
        return cls(as_read_only(rows), metric, kernel, row_units, ThreadExecutor(1))

    @classmethod
    def from_preprocessed(cls, X: Array, metric: Metric, row_units: Units) -> Self:
        """Like `from_rows`, but for the `X` of a space."""
        kernel = metric.get_kernel(X.shape[1], as_scipy=True)
        rows = X[:, :-1] if isinstance(kernel, pairwise.CosineDistance) else X
        rows = metric.inverse_transform(rows) if metric.inverse_transform else rows
        space = cls.from_rows(row_units.to_original(rows), metric, row_units)
        space.X = as_read_only(X)
        return space

    def to_reference(self, **arrays: Array) -> dict[str, Any]:
        """Return plain data for `restore_space`, which describes the `arrays`."""
        return {"row_exponent": self.row_units.exponent, **arrays}

    def estimate_params(self) -> None:
        """Fix the parameters that SciPy would estimate again from each block of rows."""
        if estimate := self.metric.estimate_params:
            params = self.metric.params
            self.metric = replace(self.metric, params={**params, **estimate(self.X, params)})

    def _check_rows(self) -> None:
        metric = self.metric
        if self.is_normalized:
            check_normalizable(self.rows, metric.name, self.workers, center=metric.centers)
        if metric.check_rows:
            metric.check_rows(self.rows)

    def _rank_rows(self, block: Array) -> Array:
        if not self.metric.ranks:
            return block
        from scipy.stats import rankdata

        return np.ascontiguousarray(rankdata(block, axis=1), np.float64)

    def _to_points(self, block: Array) -> Array:
        if self.is_normalized:
            block, name = self._rank_rows(block), self.metric.name
            return normalize_rows(
                block, name, np.float64, ThreadExecutor(1), center=self.metric.centers
            )
        return self.row_units.scale_values(block)

    def _preprocess(self, block: Array) -> Array:
        if self.is_cosine:
            return append_row_norms(self._rank_rows(block), self.metric.centers, ThreadExecutor(1))
        if self.metric.transform and self.metric_kernel is not None:
            return self.metric.transform(block)
        return self._to_points(block)

    def preprocess_rows(self, indices: Array | None = None) -> Array:
        """Return a copy of `X`, or of its rows at `indices`, without building `X`."""
        width = self.n_features + (self.is_cosine or self.metric.is_geographic)
        return map_rows(self._preprocess, self.rows, width, self.workers, indices)

    @cached_property
    def X(self) -> Array:
        """The rows in float64, preprocessed for the kernel."""
        is_changed = self.is_normalized or self.metric.transform or self.row_units.is_rescaled
        is_ready = self.rows.dtype == np.float64 and not is_changed
        return self.rows if is_ready else as_read_only(self.preprocess_rows())

    def compute_points(self, workers: ThreadExecutor) -> Array:
        """Return a new float64 array, whose squared Euclidean distances give the metric.

        Under cosine and correlation the rows have norm 1, and half the square is the distance.
        """
        return map_rows(self._to_points, self.rows, self.n_features, workers)

    def take(self, indices: Array) -> Self:
        return replace(self, rows=as_read_only(self.rows.take(indices, axis=0)))

    def with_points(self, points: Array | CsrArray) -> Self:
        """Return a space of the squared Euclidean distances among validated, scaled `points`."""
        kernel = pairwise.FusedEuclideanDistance(root=False)
        return replace(
            self, rows=points, metric=SQEUCLIDEAN, metric_kernel=kernel, row_units=Units()
        )

    def with_rows(self, matrix: Matrix, workers: ThreadExecutor) -> Self:
        """Check the values of query rows, and return them under the same metric and units."""
        check_finite_matrix(matrix, "X", workers)
        space = replace(self, rows=matrix.values, workers=workers)
        space._check_rows()
        return space

    def clear_cache(self) -> None:
        """Free the copies of the rows. They are built again if they are needed."""
        for name in ("X", "packed"):
            vars(self).pop(name, None)

    @property
    def n(self) -> int:
        return self.rows.shape[0]

    @property
    def n_features(self) -> int:
        return self.rows.shape[1]

    @property
    def units(self) -> Units:
        return self.row_units.to_degree(self.metric.degree)

    @property
    def is_euclidean(self) -> bool:
        return self.metric == EUCLIDEAN

    @property
    def has_missing(self) -> bool:
        """Whether distances are computed over the features that each pair shares."""
        return isinstance(self.metric_kernel, pairwise.NanSumDistance | pairwise.NanCosineDistance)

    @property
    def is_cosine(self) -> bool:
        """Whether the kernel is SciPy's cosine, for which the last column of `X` holds norms."""
        return isinstance(self.metric_kernel, pairwise.CosineDistance)

    @property
    def is_normalized(self) -> bool:
        """Whether the kernel compares L2-normalized rows."""
        return self.metric_kernel is not None and self.metric.normalizes

    @property
    def ranks_as_euclidean(self) -> bool:
        """Whether distances increase with the Euclidean ones of the rows, normalized or not."""
        return isinstance(self.metric_kernel, pairwise.CosineDistance | pairwise.EuclideanDistance)

    @property
    def space(self) -> MetricSpace:
        return self

    @property
    def condensed_nbytes(self) -> int:
        return 4 * self.n**2

    def check_euclidean(self, operation: str) -> None:
        if not self.is_euclidean:
            raise ValueError(
                f"{operation} requires the Euclidean metric, but metric is {self.metric!r}. "
                "Use metric='euclidean', or average or complete linkage."
            )

    def clip_rounding(self, heights: Array) -> None:
        """Do nothing, since distances that are computed from rows are never negative."""

    @property
    def pair_cost(self) -> float:
        """The approximate time to compute one distance, in nanoseconds."""
        if cost := self.metric.pair_cost:
            return cost[0] + cost[1] * self.n_features
        return 1 + (0.1 if self.metric_kernel else 1) * (self.n_features + self.is_cosine)

    @cached_property
    def packed(self) -> Array:
        return pairwise.pack_rows(self.X)

    def _check_distances(self, distances: Array) -> Array:
        minimum, maximum = distances.min(), distances.max()
        if is_negative(minimum, maximum) or not maximum < math.inf:
            raise ValueError(
                f"metric {self.metric!r} gave a negative, infinite or NaN distance. "
                "Use another, or drop the rows that it cannot measure."
            )
        return distances.clip(0) if minimum < 0 else distances  # such negatives are only rounding

    def compute_paired(self, pairs: Array, workers: ThreadExecutor) -> Array:
        pairs, X = pairs.astype(np.intp, order="C", copy=False), self.X
        if self.metric_kernel is None:
            from scipy.spatial.distance import pdist

            parts = [pdist(X[pair], self.metric.name, **self.metric.params) for pair in pairs]
            return self._check_distances(np.concatenate(parts))
        distances, cost = np.empty(len(pairs)), 10 * self.pair_cost
        arguments = self.metric_kernel, X, pairs, distances
        workers.parallel_for(pairwise.fill_paired, len(pairs), cost, *arguments)
        return distances

    def make_distance_function(
        self, columns: Array, workers: ThreadExecutor
    ) -> Callable[[Array], Array]:
        others = self.take(columns)
        return lambda rows: others.compute_cross(self.X[rows], workers)

    def compute_cross(self, rows: Array, workers: ThreadExecutor) -> Array:
        """Return the distances from the preprocessed `rows` to every row of this space."""
        if self.metric_kernel is None:
            from scipy.spatial.distance import cdist

            distances = cdist(rows, self.X, self.metric.name, **self.metric.params)
            # Under metrics such as "braycurtis", a row of zeros is at 0 / 0 from itself.
            if (is_nan := np.isnan(distances)).any():
                distances[is_nan & ~rows.any(axis=1)[:, None] & ~self.X.any(axis=1)] = 0
            return self._check_distances(distances)
        return self._compute_cross_with(self.metric_kernel, rows, workers)

    def _compute_cross_with(
        self, kernel: pairwise.MetricKernel, rows: Array, workers: ThreadExecutor
    ) -> Array:
        distances = np.empty((len(rows), len(self.X)))
        cost = len(rows) * pairwise.WIDTH * self.pair_cost
        arguments = kernel, as_read_only(rows), self.packed, distances
        workers.parallel_for(pairwise.fill_cross, len(self.packed), cost, *arguments)
        return distances

    def _fill_with_scipy(self, start: int, stop: int, values: Array) -> None:
        from scipy.spatial.distance import cdist

        X, offset = self.X, math.comb(self.n, 2) - math.comb(self.n - start, 2)
        for first in range(start, stop, _CDIST_ROWS):
            rows = X[first : min(first + _CDIST_ROWS, stop)]
            for i, row in enumerate(cdist(rows, X[first:], self.metric.name, **self.metric.params)):
                upper = row[i + 1 :]
                values[offset : offset + len(upper)], offset = upper, offset + len(upper)

    def _fill_pairs(
        self, workers: ThreadExecutor, fill_rows: Callable[..., None], *args: Any
    ) -> Array:
        values = np.empty(math.comb(self.n, 2))
        with Progress("distances", self.n, "rows") as progress:

            def fill(start: int, stop: int) -> None:
                fill_rows(start, stop, *args, values)
                progress.advance(stop - start)

            workers.parallel_for(fill, self.n, self.n / 2 * self.pair_cost)
        return values

    def _compute_pairs_with_scipy(self, workers: ThreadExecutor) -> Array:
        from scipy.spatial.distance import pdist

        # Blocks compute some pairs twice, which is only faster where SciPy can use threads.
        is_small = self.n < 8 * _CDIST_ROWS or self.n * self.pair_cost < 4000
        if callable(self.metric.name) or is_small:
            return pdist(self.X, self.metric.name, **self.metric.params)
        return self._fill_pairs(workers, self._fill_with_scipy)

    def to_condensed(self, workers: ThreadExecutor) -> CondensedDistances:
        if self.metric_kernel is None:
            name = f"The {self.metric.name!r} metric's result"
            return check_condensed(self._compute_pairs_with_scipy(workers), name, workers)
        packed = pairwise.pack_rows(self.X)
        values = self._fill_pairs(
            workers, pairwise.fill_condensed, self.metric_kernel, self.X, packed
        )
        # Scaled rows need no further scaling, so a nominal maximum of 1 suffices.
        return CondensedDistances(as_read_only(values), self.n, 1.0, self.units)

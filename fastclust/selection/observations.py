"""The data that model selection clusters repeatedly and resamples."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
from scipy.spatial.distance import squareform

from .._core.threads import ThreadExecutor
from .._data.dense import DenseDataset
from .._data.matrix import as_matrix, as_read_only, check_finite_matrix
from .._data.missing import check_allow_nan, find_mostly_missing_rows
from .._distances import EUCLIDEAN, PRECOMPUTED, DistanceSource, Metric, MetricSpace, build_space
from .._input import InputSpec, compute_condensed, validate_input
from .._kernels.jit import Array
from ..centroids import MEANS, assign_labels
from ..metrics import read_float64_dataset
from ..neighbors.brute import find_nearest
from .imputation import impute_from_neighbors

# The picklable fields of `Observations`, which an executor receives.
type Payload = tuple[Array, InputSpec, Array | None]


def compute_square_distances(source: DistanceSource, workers: ThreadExecutor) -> Array:
    distances = compute_condensed(source, 3, workers)
    if distances.min() == distances.max():
        raise ValueError(
            "The condensed distances of X are all equal, so there is nothing to cluster."
        )
    return as_read_only(squareform(distances))


def find_nearest_rows(space: MetricSpace, others: MetricSpace, workers: ThreadExecutor) -> Array:
    """For each row of `space`, return the index of the nearest among `others`."""
    indices, _ = find_nearest(
        lambda rows: others.compute_cross(space.X[rows], workers), space.n, others.n
    )
    return indices[:, 0]


@dataclass(frozen=True)
class Observations:
    """Validated rows, or a square matrix of distances.

    `select` converts a table under Gower's metric to distances, so that subsamples keep its ranges.
    """

    values: Array
    spec: InputSpec
    is_mostly_missing: Array | None  # a mask of the rows
    workers: ThreadExecutor
    table: Any = None  # the original X, if `scale` was fitted to it
    gower: MetricSpace | None = None
    weights: Array | None = None  # only before `select`

    @classmethod
    def from_input(cls, X: Any, spec: InputSpec, workers: ThreadExecutor, **options: Any) -> Self:
        """Validate `X`, with the `options` of `validate_input`."""
        options |= {"accept_sparse": False, "keep_low_precision": False}
        validated = validate_input(X, spec, workers, **options)
        spec, weights = validated.spec, validated.weights
        if spec.metric.is_precomputed or spec.metric.is_mixed:
            source = validated.to_source()
            gower, spec = source.space, spec._replace(allow_missing=False)
            values = gower.rows if gower else compute_square_distances(source, workers)
            mask = find_mostly_missing_rows(gower.rows) if gower else None
            return cls(values, spec, mask, workers, None, gower, weights)
        matrix, mask = validated.matrix, None
        if spec.allow_missing:
            check_allow_nan(matrix, workers)
            mask = find_mostly_missing_rows(matrix.values, spec.schema)
        else:
            check_finite_matrix(matrix, "X", workers)  # while the columns still have their names
        table = None if spec.scale is None else X
        return cls(matrix.values, spec, mask, workers, table, weights=weights)

    def select(self, rows: Array | None) -> Observations:
        """Return the `rows`, or all of them, with the fitted `spec` and ready to be clustered."""
        if self.gower:
            gower = self.gower if rows is None else self.gower.take(rows)
            values, mask = compute_square_distances(gower, self.workers), self.is_mostly_missing
            mask = mask if rows is None or mask is None else mask[rows]
            return Observations(values, self.spec, mask, self.workers, gower=gower)
        return self if rows is None else replace(self.take(rows), spec=self.spec)

    def to_payload(self) -> Payload:
        return self.values, self.spec, self.is_mostly_missing

    @property
    def n(self) -> int:
        return len(self.values)

    @property
    def metric(self) -> Metric:
        """The metric of `values`. That of the user's X is `spec.metric`."""
        return PRECOMPUTED if self.spec.metric.is_mixed else self.spec.metric

    @property
    def has_rows(self) -> bool:
        return not self.metric.is_precomputed

    @cached_property
    def has_missing(self) -> bool:
        return self.spec.allow_missing and bool(np.isnan(self.values).any())

    @property
    def is_euclidean(self) -> bool:
        """Whether `dataset` describes the rows completely."""
        return self.metric == EUCLIDEAN and not self.has_missing

    @property
    def options(self) -> dict[str, Any]:
        """The arguments with which a public function takes `values`."""
        options = {"metric": self.metric.name, "allow_missing": self.spec.allow_missing}
        params = {"metric_params": self.metric.params} if self.metric.params else {}
        return options | params | {"n_threads": self.workers.n_threads}

    @property
    def table_options(self) -> dict[str, Any]:
        """The arguments with which a public function takes the user's X."""
        spec = self.spec
        options = {"scale": spec.scale, "feature_weights": spec.feature_weights}
        return self.options | options | {"metric": spec.metric.name}

    def apply[Result](
        self, function: Callable[..., Result], *arguments: Any, **options: Any
    ) -> Result:
        """Call a public function on `values`."""
        return function(self.values, *arguments, **self.options, **options)

    def apply_to_table[Result](
        self, function: Callable[..., Result], k: int, **options: Any
    ) -> Result:
        """Like `apply`, but a missing category counts once, and not once for each level."""
        if self.table is None:
            return self.apply(function, k, **options)
        return function(self.table, k, **self.table_options, **options)

    @cached_property
    def imputed(self) -> Array:
        return impute_from_neighbors(self.values) if self.has_missing else self.values

    @cached_property
    def dataset(self) -> DenseDataset:
        """The rows, with missing values imputed."""
        return read_float64_dataset(self.imputed, self.workers)

    @cached_property
    def space(self) -> MetricSpace:
        if self.gower:
            return self.gower
        matrix = as_matrix(self.values, "X", self.workers)
        matrix = matrix._replace(allow_missing=self.spec.allow_missing)
        return build_space(matrix, self.metric, self.workers, self.spec.schema)

    def take(self, rows: Array) -> Observations:
        values = self.values[rows if self.has_rows else np.ix_(rows, rows)]
        is_mostly_missing = None if self.is_mostly_missing is None else self.is_mostly_missing[rows]
        spec = InputSpec(self.metric, allow_missing=self.spec.allow_missing).to_options()
        return Observations(values, spec, is_mostly_missing, self.workers)

    def select_reference_rows(self, rows: Array, min_count: int = 1) -> Array:
        """Drop the mostly missing `rows`, unless fewer than `min_count` would remain."""
        eligible = rows if self.is_mostly_missing is None else rows[~self.is_mostly_missing[rows]]
        return eligible if len(eligible) >= min_count else rows

    def extend_labels(self, rows: Array, labels: Array) -> Array:
        """Give every row the label of the nearest of `rows`, which may repeat and have `labels`."""
        rows, first_indices = np.unique(rows, return_index=True)
        labels = labels[first_indices]
        if self.is_euclidean:
            return labels[assign_labels(self.dataset, MEANS, self.dataset.get_rows(rows))]
        references = self.select_reference_rows(rows)
        if self.has_rows or (self.gower and self.values is self.gower.rows):
            indices = find_nearest_rows(self.space, self.space.take(references), self.workers)
        else:
            indices = self.values[references].argmin(axis=0)
        extended = labels[rows.searchsorted(references)[indices]]
        extended[rows] = labels  # with NaN, distinct rows can be at distance 0
        return extended

"""The validated data and `init` of a k-means call, and the construction of its result."""

import warnings
from typing import Any

import numpy as np

from .._core.arguments import as_cluster_count
from .._core.exceptions import ConvergenceWarning
from .._core.threads import ThreadExecutor
from .._data.chunked import is_chunked
from .._data.containers import is_sparse
from .._data.dataset import Dataset
from .._data.feature_weights import FeatureWeights
from .._data.matrix import Matrix, as_weights, format_columns
from .._data.missing import IncompleteDataset, find_missing_values, select_observed_rows
from .._data.validation import as_column
from .._distances import as_metric
from .._input import InputSpec, validate_input
from .._kernels.jit import Array
from .geographic import read_unit_vectors, to_coordinates, to_unit_vectors
from .init import Init, InitLike, validate_init
from .lloyd import Fit
from .objectives import Objective, read_dataset
from .option_checks import check_option_conflicts
from .policy import Sampler
from .result import KMeansResult


def _fill_with_overall_center(
    data: IncompleteDataset, objective: Objective, matrix: Matrix
) -> IncompleteDataset:
    """Return `data` with the center of all rows as the fill for NaN in seeds and centers.

    A row's cost sums over its observed features. That is a seminorm no greater than the full norm,
    so a center's shift still bounds the change in every distance to it. The objective is that of
    Chi, Chi and Baraniuk (2016), "k-POD: a method for k-means clustering of missing data".
    """
    accumulator = objective.create_accumulator(data.with_fill(np.full(data.n_features, np.nan)), 1)
    accumulator.update_labels(np.zeros(data.n, np.int32))
    center = accumulator.compute_centers(np.zeros((1, data.n_features))).centers[0]
    if len(empty_columns := np.flatnonzero(np.isnan(center))):
        among = "" if data.weights is None else " among the rows that have weight"
        raise ValueError(
            f"X has no value at all in {format_columns(matrix, empty_columns)}{among}, so the "
            "centers are undefined there. Drop every such column."
        )
    return data.with_fill(center)


class KMeansProblem:
    def __init__(
        self,
        X: Any,
        n_clusters: int,
        init: InitLike,
        objective: Objective,
        sample_weight: Any,
        rng: np.random.Generator,
        n_threads: int | None,
        in_blocks: bool = False,
        memory_budget: float | None = None,
        *,
        scale: str | None = None,
        feature_weights: FeatureWeights | None = None,
        allow_missing: bool = False,
        is_1d: bool = False,
    ) -> None:
        """With `is_1d`, `X` may be a vector. `data` omits its NaN rows, which get label -1."""
        X = as_column(X) if is_1d else X
        self._X, self._init, self._workers = X, init, ThreadExecutor(n_threads)
        check_option_conflicts(
            sparse=is_sparse(X),
            chunked=allow_missing and not is_1d and (in_blocks or is_chunked(X)),
            allow_missing=allow_missing,
            scale=scale is not None,
            cosine=objective.metric == "cosine",
            haversine=objective.is_geographic,
        )
        metric = as_metric(objective.metric)
        validated = validate_input(
            X,
            InputSpec(metric, scale, allow_missing, feature_weights=feature_weights),
            self._workers,
            sample_weight=sample_weight,
            in_blocks=in_blocks,
            memory_budget=memory_budget,
        )
        self.matrix, self._spec = validated.matrix, validated.spec
        if objective.is_geographic:
            self.matrix = to_unit_vectors(self.matrix, self._workers)
        matrix, weights = self.matrix, validated.weights
        self.objective, self.sampler = objective, Sampler(rng)
        self.n_clusters = as_cluster_count(n_clusters, matrix.values.shape[0])
        self.init = self.read_start()  # first, since the scaled units must also suit its centers
        centers = self.init if isinstance(self.init, np.ndarray) else None
        self._is_missing = find_missing_values(matrix) if is_1d else None
        if self._is_missing is not None:
            matrix = select_observed_rows(matrix, self._is_missing)
            if len(matrix.values) < self.n_clusters:
                raise ValueError(
                    f"n_clusters is {self.n_clusters:,}, but only {len(matrix.values):,} values of "
                    "X are not missing. Give at least n_clusters values."
                )
            if weights is not None:
                weights = as_weights(weights[~self._is_missing], len(matrix.values))
        data = read_dataset(matrix, objective, self._workers, weights, centers, memory_budget)
        self.data: Dataset = data
        if isinstance(data, IncompleteDataset):
            self.data = _fill_with_overall_center(data, objective, matrix)

    def read_start(self) -> Init:
        """Check `init`. A callable is called, and may draw from `sampler.rng`."""
        init = self._init
        start = init(self._X, self.n_clusters, self.sampler.rng) if callable(init) else init
        encoder = self._spec.encoder
        if encoder and encoder.is_raw_table(start):
            start, encoder = encoder.encode(start, self._workers), None
        elif encoder:
            start = encoder.read_centers(start)
        if self.objective.is_geographic and np.ndim(start) == 2:
            start = read_unit_vectors(start, self._spec, self._workers, "init").values
        checked = validate_init(start, self.matrix, self.n_clusters, self.objective, self._workers)
        if encoder and isinstance(checked, np.ndarray):
            return encoder.encode_centers(checked)
        return checked

    def get_start(self, run: int) -> Init:
        """Return the start of a `run`. A callable `init` is called again after the first run."""
        return self.read_start() if run and not isinstance(self.init, str) else self.init

    def build_result(
        self, fit: Fit, tree: Array | None = None, *, has_weight_limits: bool = False
    ) -> KMeansResult:
        objective, units = self.objective, self.data.units
        if (n_used := np.count_nonzero(fit.sizes)) < self.n_clusters:
            cause = "X has too few distinct rows" if fit.converged else "max_iter ended the run"
            if has_weight_limits and fit.converged:
                cause += ", or a weight_max is too low for the rows near its center"
            message = f"Only {n_used} of the {self.n_clusters} clusters are in use: {cause}."
            warnings.warn(message, ConvergenceWarning, stacklevel=3)
        history = None
        if fit.history is not None:
            history = np.array(
                [objective.to_original_inertia(value, units) for value in fit.history]
            )
        centers, encoder = units.to_original_centers(fit.centers), self._spec.encoder
        labels = fit.labels
        if self._is_missing is not None:
            labels = np.full(len(self._is_missing), -1, np.int32)
            labels[~self._is_missing] = fit.labels
        cluster_weights = None
        if has_weight_limits:
            totals = np.bincount(labels, self.data.weights, self.n_clusters)
            cluster_weights = units.to_original_weights(totals)
        decoded = encoder.decode_centers(centers) if encoder else centers
        if objective.is_geographic:
            decoded = to_coordinates(centers, self._spec.columns)
        return KMeansResult(
            labels,
            decoded,
            objective.to_original_inertia(fit.inertia, units),
            fit.n_iter,
            fit.converged,
            fit.sizes,
            self._spec.columns,
            objective.metric,
            history,
            tree,
            allow_missing=self.matrix.allow_missing,
            cluster_weights=cluster_weights,
            _encoder=encoder,
            _scaled_centers=centers if encoder or objective.is_geographic else None,
        )

"""Input validation, initialization and prediction for the k-means estimators."""

import functools
import warnings
from typing import Any, Self

import numpy as np
from sklearn.base import TransformerMixin
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils.validation import check_array, check_is_fitted, check_random_state, validate_data

from ..._core.docstrings import fill_docstring
from ..._core.serializable import Stored
from ..._core.threads import ThreadExecutor
from ..._data.chunked import is_chunked
from ..._data.containers import drop_saved_index, is_dask, is_frame, is_sparse
from ..._data.dataset import Dataset, LocalDataset
from ..._data.matrix import (
    Matrix,
    as_numbers,
    as_rows,
    check_same_columns,
    check_same_features,
    convert_row_to_frame,
    is_nested_input,
    is_real_dtype,
    load_lazy_array,
)
from ..._data.shards import join_if_sparse
from ..._distances import as_metric
from ..._input import Input, InputSpec, validate_input
from ..._kernels.jit import Array
from ...centroids import (
    MEANS,
    Objective,
    Predictor,
    PredictorCache,
    Sampler,
    Start,
    choose_start,
    read_dataset,
)
from ..call_log import record_call
from .patched_meta import PatchedEstimatorMeta, coerce_like_sklearn
from .policies import ChoiceSampler

_FLOAT_DTYPES = (np.float64, np.float32)


def check_rows(X: Any, estimator: Any = None, *, sparse: bool = True) -> Any:
    """Apply `check_array`, except for the NaN check, which the first pass over the rows does."""
    is_matrix = type(X) is np.ndarray and X.ndim == 2 and X.size
    if is_matrix and is_real_dtype(X.dtype) and X.dtype != bool:
        return X if X.dtype.isnative else X.astype(float)
    if is_dask(X):
        X = load_lazy_array(X, "X")
    if is_nested_input(X):
        return X
    if is_frame(X):  # the errors of `validate_input` name the invalid column
        return coerce_like_sklearn(X)
    if isinstance(X := load_lazy_array(X, "X"), np.ma.MaskedArray):  # `check_array` drops the mask
        X = as_numbers(X, "X")
    options = {"ensure_all_finite": False, "estimator": estimator, "input_name": "X"}
    return check_array(X, sparse and "csr", dtype=_FLOAT_DTYPES, **options)


def load_parts(X: Any) -> Any:
    """Return a Dask collection, a list of shards or a column of vectors as one table in memory."""
    X = load_lazy_array(X, "X") if is_dask(X) else join_if_sparse(X, "X")
    return as_rows(X, "X") if is_nested_input(X) else X


def _make_dummy_row(matrix: Matrix) -> Any:
    """Return one row with the columns of `matrix`, for scikit-learn to read their names."""
    row = np.zeros((1, matrix.values.shape[1]))
    if matrix.columns is None:
        return row
    import pandas as pd

    return pd.DataFrame(row, columns=matrix.columns)


def check_enough_rows(n_rows: int, n_clusters: int) -> None:
    if n_rows < n_clusters:
        raise ValueError(
            f"n_samples={n_rows} should be >= n_clusters={n_clusters}. Ask for fewer clusters."
        )


def _check_centers(centers: Any, n_clusters: int, n_features: int) -> Array:
    if isinstance(centers, np.ma.MaskedArray):
        centers = as_numbers(centers, "init")
    centers = check_array(centers.toarray() if is_sparse(centers) else centers, dtype=_FLOAT_DTYPES)
    expected = {"clusters": n_clusters, "features of the data": n_features}
    for actual, (axis_name, count) in zip(centers.shape, expected.items(), strict=True):
        if actual != count:
            raise ValueError(
                f"The shape of the initial centers {centers.shape} does not match the number of "
                f"{axis_name} {count}."
            )
    return centers


class CenterMixin(Stored, TransformerMixin, metaclass=PatchedEstimatorMeta):
    """Overrides the methods of the scikit-learn base class. Subclasses define `_fit_dataset`."""

    _estimator_type = "clusterer"  # some libraries still read this instead of the tags
    _objective: Objective = MEANS
    _default_n_init = 10

    n_clusters: int
    init: Any
    n_init: Any

    @property
    def _spec(self) -> InputSpec:
        """scikit-learn records and checks the features, so this has only the metric."""
        return InputSpec(as_metric(self._objective.metric))

    @functools.cached_property
    def _cache(self) -> PredictorCache:
        return PredictorCache()

    def _validate_rows(
        self, X: Any, sample_weight: Any = None, *, reset: bool = False, in_blocks: bool = False
    ) -> Input:
        if not reset:
            if "cluster_centers_" not in vars(self):
                check_is_fitted(self)
            n_features = np.atleast_2d(self.cluster_centers_).shape[-1]
            X = convert_row_to_frame(X, n_features, vars(self).get("_columns"))
        rows = X if in_blocks else check_rows(X, self)
        validated = validate_input(
            rows, self._spec, ThreadExecutor(), sample_weight=sample_weight, in_blocks=in_blocks
        )
        if reset:
            # Set here, since scikit-learn requires that `predict` adds no attribute.
            self._columns, self._cache = validated.matrix.columns, PredictorCache()
        if reset or not self._has_fitted_features(validated.matrix):
            self._validate_features(X, validated.matrix, reset)
        return validated

    def _has_fitted_features(self, matrix: Matrix) -> bool:
        names = getattr(self, "feature_names_in_", None)
        has_same_count = matrix.values.shape[1] == getattr(self, "n_features_in_", None)
        return has_same_count and matrix.columns == (None if names is None else tuple(names))

    def _validate_features(self, X: Any, matrix: Matrix, reset: bool) -> None:
        """Let scikit-learn record the feature names and count if `reset`, or report a mismatch."""
        is_readable = hasattr(X, "shape") and not (is_chunked(X) or is_nested_input(X))
        table = drop_saved_index(X) if is_readable else _make_dummy_row(matrix)
        columns, fitted_columns = matrix.columns, getattr(self, "_columns", None)
        try:
            validate_data(self, table, reset=reset, skip_check_array=True)
        except ValueError as error:
            pairs = zip(columns or (), getattr(self, "feature_names_in_", ()), strict=False)
            details = (f"X has column {a!r} where the fit had {b!r}." for a, b in pairs if a != b)
            raise ValueError(f"{error}{next(details, '')}") from None
        # scikit-learn checks only string names, and would accept a permutation of any others.
        if set(map(str, columns or ())) == set(map(str, fitted_columns or ())):
            check_same_columns(columns, "X", fitted_columns)

    def _get_predictor(self, matrix: Matrix) -> Predictor:
        """Return the predictor for `cluster_centers_`, which the user may have assigned."""
        try:
            centers = np.asanyarray(self.cluster_centers_)
            predictor = self._cache.get_predictor(centers, self._objective)
        except ValueError as error:
            raise ValueError(str(error).replace("centers", "cluster_centers_")) from None
        check_same_features(matrix, "X", centers.shape[1], None)
        return predictor

    def _prepare_queries(
        self, X: Any, sample_weight: Any = None, *, in_blocks: bool
    ) -> tuple[Input, Predictor]:
        rows = self._validate_rows(X, sample_weight, in_blocks=in_blocks)
        return rows, self._get_predictor(rows.matrix)

    def _fit_natively(self, X: Any, sample_weight: Any) -> bool:
        """Fit and return True if the parameters need a native function."""
        return False

    def _should_read_in_blocks(self, X: Any) -> bool:
        return False

    def _read_training_data(self, X: Any, sample_weight: Any) -> Dataset:
        """Validate the input and `init`, and set `_n_init`."""
        in_blocks = self._should_read_in_blocks(X)
        rows = self._validate_rows(X, sample_weight, reset=True, in_blocks=in_blocks)
        check_enough_rows(rows.n_rows, self.n_clusters)
        self._resolve_n_init()
        n_features, centers = rows.matrix.values.shape[1], None
        if not (isinstance(self.init, str) or callable(self.init)):
            centers = _check_centers(self.init, self.n_clusters, n_features)
        return read_dataset(rows.matrix, self._objective, rows.workers, rows.weights, centers)

    def _resolve_n_init(self) -> None:
        has_centers = not (isinstance(self.init, str) or callable(self.init))
        self._n_init = self.n_init
        if self.n_init == "auto":
            self._n_init = 1 if has_centers or self.init == "k-means++" else self._default_n_init
        if has_centers and self._n_init != 1:
            message = (
                f"Explicit initial center position passed: performing only one init in "
                f"{type(self).__name__} instead of n_init={self.n_init}."
            )
            warnings.warn(message, RuntimeWarning, stacklevel=4)
            self._n_init = 1

    def _initialize_centers(
        self, data: Dataset, n_clusters: int, sampler: Sampler, origin: Array | int = 0
    ) -> Start:
        """Apply `init`. A callable receives the rows minus `origin`."""
        init = self.init
        if callable(init):
            assert isinstance(data, LocalDataset)
            rows = data.get_original_rows()
            rows = rows if is_sparse(rows) else rows - np.asarray(origin, rows.dtype)
            centers = init(rows, n_clusters, random_state=sampler.rng)
            init = _check_centers(centers, n_clusters, data.n_features) + origin
        elif not isinstance(init, str):
            init = _check_centers(init, n_clusters, data.n_features)
        return choose_start(data, self._objective, init, n_clusters, sampler)

    def _compute_origin(self, data: Dataset) -> Array | int:
        """Return the mean that scikit-learn subtracts from dense rows for a callable `init`."""
        if not callable(self.init) or data.storage == "sparse":
            return 0
        assert isinstance(data, LocalDataset)
        return data.units.to_original_centers(data.mean()[0])

    def _set_centers(self, data: Dataset, centers: Array) -> None:
        self.cluster_centers_ = data.units.to_original_centers(centers)
        self._n_features_out = len(centers)

    def _warn_about_empty_clusters(self, nonempty_count: int) -> None:
        if nonempty_count < self.n_clusters:
            message = (
                f"Number of distinct clusters ({nonempty_count}) found smaller than n_clusters "
                f"({self.n_clusters}). Possibly due to duplicate points in X."
            )
            warnings.warn(message, ConvergenceWarning, stacklevel=4)

    @fill_docstring
    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Cluster the rows.

        Parameters
        ----------
        {X}
        {y}
        {sample_weight}

        Returns
        -------
        self
            The fitted estimator.

        Warns
        -----
        sklearn.exceptions.ConvergenceWarning
            If `X` has fewer than `n_clusters` distinct rows, except in `MiniBatchKMeans`.

        Examples
        --------
        >>> from fastclust import KMeans
        >>> KMeans(1).fit([[0.0], [4.0]], sample_weight=[3, 1]).cluster_centers_.tolist()
        [[1.0]]
        """
        self._validate_params()
        with record_call(type(self).__name__):
            if not self._fit_natively(X, sample_weight):
                data = self._read_training_data(X, sample_weight)
                self._fit_dataset(data, ChoiceSampler(check_random_state(self.random_state)))
        return self

    @fill_docstring
    def predict(self, X: Any) -> Array:
        """Label each row with its nearest center.

        Parameters
        ----------
        {X}

        Returns
        -------
        ndarray of shape (n,)
            The index of each row's nearest center, the lowest on a tie.

        Examples
        --------
        >>> from fastclust import KMeans
        >>> KMeans(2, init=[[0], [9]]).fit([[0], [2], [8]]).predict([[4], [5]]).tolist()
        [0, 1]
        """
        rows, predictor = self._prepare_queries(X, in_blocks=is_chunked(X))
        return predictor.predict(rows.matrix, rows.workers)

    @fill_docstring
    def fit_transform(self, X: Any, y: Any = None, sample_weight: Any = None) -> Array:
        """Fit, and compute the distance from each row to each center.

        Parameters
        ----------
        {X}
        {y}
        {sample_weight}

        Returns
        -------
        ndarray of shape (n, n_clusters)
            The distances that `transform` returns.

        Examples
        --------
        >>> from fastclust import KMeans
        >>> KMeans(2, init=[[0], [9]]).fit_transform([[0], [2], [8]]).tolist()
        [[1.0, 8.0], [1.0, 6.0], [7.0, 0.0]]
        """
        return self.fit(X, sample_weight=sample_weight)._transform(X)

    @fill_docstring
    def transform(self, X: Any) -> Array:
        """Compute the distance from each row to each center.

        Parameters
        ----------
        {X}

        Returns
        -------
        ndarray of shape (n, n_clusters)
            The distances, which are Euclidean, or city-block for `KMedians`.

        Examples
        --------
        >>> from fastclust import KMeans
        >>> KMeans(2, init=[[0], [9]]).fit([[0], [2], [8]]).transform([[4]]).tolist()
        [[3.0, 4.0]]
        """
        return self._transform(X)

    def _transform(self, X: Any) -> Array:
        rows, predictor = self._prepare_queries(X, in_blocks=is_chunked(X))
        return predictor.transform(rows.matrix, rows.workers)

    @fill_docstring
    def score(self, X: Any, y: Any = None, sample_weight: Any = None) -> float:
        """Compute the negative inertia of `X` under the fitted centers, so that higher is better.

        Parameters
        ----------
        {X}
        {y}
        {sample_weight}

        Returns
        -------
        float
            The score, which is at most 0.

        Examples
        --------
        >>> from fastclust import KMeans
        >>> KMeans(2, init=[[0], [9]]).fit([[0], [2], [8]]).score([[4]])
        -9.0
        """
        in_blocks = "file" in self._objective.storages and is_chunked(X)
        rows, predictor = self._prepare_queries(X, sample_weight, in_blocks=in_blocks)
        return -predictor.compute_inertia(rows.matrix, rows.workers, rows.weights)

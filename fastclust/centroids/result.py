"""The result of a center-based fit."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from .._core.arguments import as_count, check_choice
from .._core.docstrings import fill_docstring
from .._core.report import format_html_table
from .._core.serializable import Stored, public_in
from .._core.threads import ThreadExecutor
from .._data.chunked import is_chunked
from .._data.labels import Clustering
from .._data.matrix import Matrix, as_matrix, check_finite_matrix
from .._data.normalization import normalize_rows
from .._data.outliers import find_large_clusters
from .._data.validation import as_column
from .._distances import as_metric
from .._distances.sphere import detect_longitude_first
from .._input import InputSpec, validate_input
from .._kernels.jit import Array
from .._scaling import Encoder, Scaling
from .constrained import LimitArguments, predict_constrained
from .geographic import read_unit_vectors, to_coordinates
from .objectives import OBJECTIVES
from .predict import PredictorCache
from .representatives import find_representatives


@public_in("fastclust")
@dataclass(frozen=True, eq=False, repr=False)
class KMeansResult(Stored, Clustering):
    """A partition around centers.

    Attributes
    ----------
    labels : ndarray of shape (n,)
        Each row's nearest center, the lowest index on a tie. With size or weight limits, the
        labels satisfy those instead. With `algorithm="optimal"`, NaN has the label -1.
    centers : ndarray of shape (n_clusters, d)
        Float32 for float32 input, and otherwise float64. With `scale`, they are in the original
        units, and each level of a category has a feature that holds its frequency. Under
        "haversine" they are float64 radians, in the column order of the input.
    inertia : float
        The weighted sum of squared distances from rows to their centers; of 1 - cosine or
        city-block distances under those metrics. With `scale`, all distances are in scaled units.
        Under "haversine" it sums squared chords of the unit sphere, (2 sin(distance / 2))².
    n_iter : int
        The number of iterations, including the last one, in which no label changed.
    converged : bool
        False if `max_iter` ended the run.
    sizes : ndarray of shape (n_clusters,)
        The number of rows in each cluster.
    columns : tuple or None
        The feature names, if the data was a DataFrame.
    metric : str
        "euclidean", "cosine", "haversine" or "cityblock".
    history : ndarray or None
        With `history=True`, the inertia at each iteration.
    tree : ndarray or None
        For bisecting k-means, a linkage matrix over the clusters.
    allow_missing : bool
        Whether new rows may have missing values. Distances then use the observed features.
    cluster_weights : ndarray of shape (n_clusters,) or None
        With `weight_min` or `weight_max`, the total `sample_weight` of each cluster.

    Examples
    --------
    >>> import fastclust as fc
    >>> fc.kmeans([[0], [2], [10], [12]], 2, init="first").predict([[9]]).tolist()
    [1]
    """

    labels: NDArray[np.int32]
    centers: NDArray[np.floating[Any]]
    inertia: float
    n_iter: int
    converged: bool
    sizes: NDArray[np.int64]
    columns: tuple[Any, ...] | None = None
    metric: str = "euclidean"
    history: NDArray[np.float64] | None = None
    tree: NDArray[np.float64] | None = None
    allow_missing: bool = False
    _encoder: Encoder | None = None
    _scaled_centers: Array | None = None  # as fitted, since undoing a scaling rounds
    cluster_weights: NDArray[np.float64] | None = None

    @property
    def _spec(self) -> InputSpec:
        """The record that other results store. Here its fields are public attributes."""
        fitted = self._encoder, self.columns, self.centers.shape[1]
        metric = as_metric(self.metric)
        if metric.is_geographic and detect_longitude_first(self.columns):
            metric = metric.with_state(longitude_first=True)
        return InputSpec(metric, None, self.allow_missing, *fitted)

    @property
    def scaling(self) -> Scaling | None:
        """What `scale` subtracted from each feature and divided it by, or None without it."""
        return self._encoder.scaling if self._encoder else None

    @property
    def breaks(self) -> NDArray[np.float64] | None:
        """The k - 1 ascending values at which the nearest center changes. None unless d is 1.

        After `algorithm="optimal"`, cluster i holds the values with
        `breaks[i - 1] < value <= breaks[i]`.
        """
        if self.centers.shape[1] > 1 or self._spec.metric.normalizes:
            return None
        centers = np.sort(self.centers[:, 0]).astype(np.float64)
        lower, upper = centers[:-1], centers[1:]
        # Halving first would round the tiniest values, and adding first would overflow the largest.
        factor = np.where(np.maximum(-lower, upper) > 1, 0.5, 1)
        middle = (lower * factor + upper * factor) / (2 * factor)
        return np.where(middle - lower > upper - middle, np.nextafter(middle, lower), middle)

    def to_frame(self) -> Any:
        """Return the centers as a DataFrame, in the original units. Requires pandas.

        Returns
        -------
        pandas.DataFrame
            A row for each cluster, and a column for each feature. A level of a category is named
            as in "color=red". Dates and durations have their types, but are seconds in `centers`.

        Examples
        --------
        >>> import fastclust as fc, pandas as pd
        >>> table = pd.DataFrame({"age": [20, 30, 70], "plan": ["free", "free", "paid"]})
        >>> fc.kmeans(table, 2, init=[0, 2], scale="range").to_frame().round(1)
        ... # doctest: +NORMALIZE_WHITESPACE
                  age  plan=free  plan=paid
        cluster
        0        25.0        1.0        0.0
        1        70.0        0.0        1.0
        """
        import pandas as pd

        frame = pd.DataFrame(self.centers, columns=self.columns, copy=True).rename_axis("cluster")
        return self._encoder.restore_times(frame) if self._encoder else frame

    @fill_docstring
    def predict(
        self,
        X: ArrayLike,
        *,
        size_min: ArrayLike | None = None,
        size_max: ArrayLike | None = None,
        sample_weight: ArrayLike | None = None,
        weight_min: ArrayLike | None = None,
        weight_max: ArrayLike | None = None,
        n_threads: int | None = None,
    ) -> NDArray[np.int32]:
        """Label rows with their nearest centers.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (m, d)
            Rows with the features that were clustered.
        size_min, size_max : int or array-like of shape (n_clusters,), optional
            The minimum and maximum number of these rows per cluster. The labels then have the
            minimum cost within the limits, and `X` is read into memory. The limits of the fit
            are not applied.
        sample_weight : array-like of shape (m,), optional
            The weight of each row, which matters only with limits.
        weight_min, weight_max : float or array-like of shape (n_clusters,), optional
            The minimum and maximum total `sample_weight` per cluster, as in `kmeans`.
        {n_threads}

        Returns
        -------
        ndarray of shape (m,)
            The index of each row's nearest center, the lowest on a tie. Dask input
            gives a lazy Dask array. With `allow_missing` and one feature, NaN gets the label -1.

        Examples
        --------
        >>> from fastclust import kmeans
        >>> kmeans([[0], [2], [8]], 2, init=[[0], [9]]).predict([[4], [5]]).tolist()
        [0, 1]
        """
        workers, objective = ThreadExecutor(n_threads), OBJECTIVES[self.metric]
        limits = LimitArguments(size_min, size_max, weight_min, weight_max)
        matrix, centers = self._validate(X, workers, in_blocks=not limits.has_limits)
        if limits.has_limits:
            return predict_constrained(matrix, centers, objective, limits, sample_weight, workers)
        return self._cache.predict_labels(matrix, centers, objective, workers)

    @fill_docstring
    def transform(self, X: ArrayLike, *, n_threads: int | None = None) -> NDArray[np.floating[Any]]:
        """Compute the distance from each row to each center.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n, d)
            Rows with the features that were clustered.
        {n_threads}

        Returns
        -------
        ndarray of shape (n, n_clusters)
            By the result's metric: Euclidean, 1 - cosine, haversine (in radians) or city-block.
            They are float32 if the rows and the centers are.

        Examples
        --------
        >>> from fastclust import KMeansResult
        >>> KMeansResult.from_centers([[0], [9]]).transform([[4]]).tolist()
        [[4.0, 5.0]]
        """
        workers, objective = ThreadExecutor(n_threads), OBJECTIVES[self.metric]
        matrix, centers = self._validate(X, workers)
        return self._cache.get_predictor(centers, objective).transform(matrix, workers)

    @fill_docstring
    def nearest(
        self, X: ArrayLike, m: int = 1, *, n_threads: int | None = None
    ) -> tuple[NDArray[np.int32], NDArray[np.floating[Any]]]:
        """Find each row's `m` nearest centers, exactly.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n, d)
            Rows with the features that were clustered.
        m : int, default 1
            From 1 to the number of centers.
        {n_threads}

        Returns
        -------
        labels : ndarray of shape (n, m)
            The indices of the centers: the nearest first, and the lowest first on a tie.
        distances : ndarray of shape (n, m)
            To those centers, by the metric of `transform`.

        Examples
        --------
        >>> from fastclust import KMeansResult
        >>> labels, distances = KMeansResult.from_centers([[0], [9], [5]]).nearest([[4]], 2)
        >>> labels.tolist(), distances.tolist()
        ([[2, 0]], [[1.0, 4.0]])
        """
        if (m := as_count(m, "m")) > len(self.centers):
            raise ValueError(f"m is {m}, but there are only {len(self.centers)} centers. Lower it.")
        workers, objective = ThreadExecutor(n_threads), OBJECTIVES[self.metric]
        matrix, centers = self._validate(X, workers)
        return self._cache.find_nearest(matrix, centers, objective, workers, m)

    @fill_docstring
    def score_outliers(self, X: ArrayLike, *, n_threads: int | None = None) -> NDArray[np.float64]:
        """Score each row by its distance to the nearest center of a large cluster.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (m, d)
            As for `predict`.
        {n_threads}

        Returns
        -------
        ndarray of shape (m,)
            Distances by the metric of `transform`, which are higher for anomalies.

        Notes
        -----
        {large_clusters}

        Examples
        --------
        >>> import fastclust as fc
        >>> X = [[0], [1], [2], [50]]
        >>> fc.kmeans(X, 2, rng=0).score_outliers(X).tolist()
        [1.0, 0.0, 1.0, 49.0]
        """
        workers, objective = ThreadExecutor(n_threads), OBJECTIVES[self.metric]
        matrix, centers = self._validate(X, workers)
        centers = centers[find_large_clusters(self.sizes)]
        _, distances = self._outlier_cache.find_nearest(matrix, centers, objective, workers, 1)
        return distances[:, 0].astype(np.float64)

    @classmethod
    def from_centers(cls, centers: ArrayLike, metric: str = "euclidean") -> Self:
        """Create a model from existing centers.

        Parameters
        ----------
        centers : array-like of shape (n_clusters, d)
            They are copied and, under "cosine", L2-normalized.
        metric : {"euclidean", "cosine", "haversine", "cityblock"}, default "euclidean"
            The distance between rows and centers.

        Returns
        -------
        KMeansResult
            A model without rows: `labels` is empty, and `sizes`, `inertia` and `n_iter` are 0.

        Examples
        --------
        >>> from fastclust import KMeansResult
        >>> KMeansResult.from_centers([[0, 5], [5, 0]], "cosine").predict([[1, 9]]).tolist()
        [0]
        """
        check_choice(metric, "metric", OBJECTIVES)
        workers, objective = ThreadExecutor(), OBJECTIVES[metric]
        matrix = as_matrix(centers, "centers", workers)
        check_finite_matrix(matrix, "centers", workers)
        values = matrix.values.astype(matrix.dtype)
        if objective.is_geographic:
            values = values.astype(np.float64)
            read_unit_vectors(centers, InputSpec(as_metric(metric)), workers, "centers")
        elif objective.normalizes:
            unit = normalize_rows(values, metric, matrix.dtype, workers, "centers")
            # Centers of unit norm are not changed, so that they reproduce their fit's labels.
            is_unit = np.abs(unit - values).max(axis=1) <= 4 * np.finfo(matrix.dtype).eps
            values = np.where(is_unit[:, None], values, unit)
        sizes = np.zeros(len(values), np.int64)
        return cls(np.empty(0, np.int32), values, 0.0, 0, True, sizes, matrix.columns, metric)

    def _validate(
        self, X: ArrayLike, workers: ThreadExecutor, in_blocks: bool = True
    ) -> tuple[Matrix, Array]:
        """Return the rows and the centers, both encoded as in the fit."""
        centers = self.centers
        if OBJECTIVES[self.metric].is_geographic:
            points = self._scaled_centers
            if points is None or not np.array_equal(to_coordinates(points, self.columns), centers):
                points = read_unit_vectors(centers, self._spec, workers, "centers").values
            return read_unit_vectors(X, self._spec, workers, "X"), points
        X = as_column(X) if centers.shape[1] == 1 else X
        if (encoder := self._encoder) and (fitted := self._scaled_centers) is not None:
            is_unedited = np.array_equal(encoder.decode_centers(fitted), centers)
            centers = fitted if is_unedited else encoder.encode_centers(centers)
        in_blocks = in_blocks and is_chunked(X)
        return validate_input(X, self._spec, workers, in_blocks=in_blocks).matrix, centers

    @cached_property
    def _cache(self) -> PredictorCache:
        return PredictorCache()

    @cached_property
    def _outlier_cache(self) -> PredictorCache:
        return PredictorCache()

    @fill_docstring
    def representatives(
        self, X: ArrayLike, m: int = 1, *, distinct: bool = False, n_threads: int | None = None
    ) -> NDArray[np.intp]:
        """Find the `m` rows of each cluster that are nearest its center.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n, d)
            The rows that were clustered, or others with their features. Each belongs to the cluster
            that `predict` gives it. Files and Dask collections are read in blocks, unless
            the fit had `allow_missing`.
        m : int, default 1
            The number of rows for each cluster.
        {distinct}
        {n_threads}

        Returns
        -------
        ndarray of shape (n_clusters, m)
            Row indices, nearest first, and the lowest first on a tie. A cluster with fewer than
            `m` rows is padded with `len(X)`, which is not a valid index, as in SciPy's `KDTree`.

        Examples
        --------
        >>> from fastclust import kmeans
        >>> X = [[0], [4], [3], [20]]
        >>> kmeans(X, 2, init=[[0], [20]]).representatives(X, 2).tolist()
        [[2, 1], [3, 4]]
        """
        m, workers = as_count(m, "m"), ThreadExecutor(n_threads)
        matrix, centers = self._validate(X, workers, in_blocks=not self.allow_missing)
        return find_representatives(matrix, centers, OBJECTIVES[self.metric], m, distinct, workers)

    def __repr__(self) -> str:
        row_count = int(self.sizes.sum())
        missing_count = len(self.labels) - row_count
        missing = f"{missing_count:,} missing, " if missing_count else ""
        totals = self.cluster_weights
        weight = "" if totals is None else f" of weight {totals.min():,.9g} to {totals.max():,.9g}"
        return (
            f"KMeansResult({row_count:,} rows in {len(self.centers):,} clusters{weight}, {missing}"
            f"inertia={self.inertia:.6g}, n_iter={self.n_iter}, converged={self.converged})"
        )

    def _repr_html_(self) -> str:
        names = self.columns or range(self.centers.shape[1])
        titles = (f"center: {name}" for name in names)
        values: Any = self.centers.T
        if self._encoder and self._encoder.time_types:
            values = self._encoder.format_times(values)
        centers = dict(zip(titles, values, strict=True))
        weights = {} if self.cluster_weights is None else {"weight": self.cluster_weights}
        columns = {"cluster": range(len(self.sizes)), "rows": self.sizes, **weights, **centers}
        return format_html_table(columns, [repr(self)])

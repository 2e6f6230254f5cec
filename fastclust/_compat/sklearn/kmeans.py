"""Batch k-means and k-medians as estimators."""

import warnings
from dataclasses import replace
from typing import Any

import numpy as np
from sklearn import cluster
from sklearn.utils import check_random_state

from ..._core.arguments import as_count
from ..._core.docstrings import fill_docstring
from ..._core.serializable import public_in
from ..._core.threads import ThreadExecutor
from ..._data.dataset import Dataset
from ..._data.feature_weights import FeatureWeights
from ..._data.matrix import as_weights
from ..._data.rescaling import Units
from ..._input import Input, InputSpec, validate_input
from ..._kernels.jit import Array
from ...centroids import (
    MEANS,
    MEDIANS,
    OBJECTIVES,
    Fit,
    KMeansResult,
    Policy,
    Predictor,
    PredictorCache,
    fit_from_centers,
    kmeans,
    read_dataset,
    run_greedy_kmeans_plusplus,
    select_best_fit,
    should_read_in_blocks,
)
from .base import CenterMixin, check_enough_rows, check_rows
from .policies import AbsoluteTolerance, ChoiceSampler
from .table_input import validate_table

# The parameters that scikit-learn lacks. Each is passed to `kmeans` unless it has its default.
_NATIVE_PARAMETERS = (
    "metric",
    "scale",
    "feature_weights",
    "allow_missing",
    "size_min",
    "size_max",
    "weight_min",
    "weight_max",
)


@public_in("fastclust")
@fill_docstring
class KMeans(CenterMixin, cluster.KMeans):
    """Batch k-means, as a subclass of `sklearn.cluster.KMeans`.

    Each iteration labels every row with its nearest center, and moves each center to the mean of
    its rows.

    Parameters
    ----------
    n_clusters : int, default 8
        The number of clusters, from 1 to the number of rows.
    init : {"k-means++", "random"}, array-like or callable, default "k-means++"
        The initialization method, the initial centers, or a callable
        ``(X, n_clusters, random_state)`` that returns them.
    n_init : "auto" or int, default "auto"
        The number of runs, of which the one with the lowest inertia is kept. "auto" means 10 for
        "random" or a callable, and otherwise 1.
    max_iter : int, default 300
        The maximum number of iterations per run.
    tol : float, default 1e-4
        Stop once the centers' squared shifts sum to at most this times the features' mean variance,
        unless the inertia still decreases by more than 1% per iteration.
    {verbose}
    {random_state}
    {copy_x}
    algorithm : {"lloyd", "elkan"}, default "lloyd"
        Has no effect, since an exact method is chosen automatically.
    metric : {"euclidean", "cosine", "haversine"}, default "euclidean"
        The distance, as in `kmeans`.
    {scale}
    {feature_weights}
    {allow_missing}
    size_min, size_max : int or array-like of shape (n_clusters,), optional
        Limits on the number of rows per cluster. They apply to `labels_`, and not to `predict`.
    weight_min, weight_max : float or array-like of shape (n_clusters,), optional
        Limits on the total `sample_weight` per cluster, likewise.

    Attributes
    ----------
    cluster_centers_ : ndarray of shape (n_clusters, d)
        The centers, in float32 for float32 rows and otherwise in float64. With `scale`, they are in
        the original units, with a feature for each level of a category.
    labels_ : ndarray of shape (n,)
        Each row's nearest center, unless there are limits.
    inertia_ : float
        The weighted sum of squared distances from rows to their centers.
    n_iter_ : int
        The number of iterations in the best run.
    {features_in}

    Notes
    -----
    An iteration takes O(n × d × n_clusters) time. On float64 data, the same `random_state` gives
    scikit-learn's labels, unless rounding breaks a tie there. Files and Dask collections are read
    in blocks, unless `init` is a callable.

    If any parameter from `metric` on differs from its default, the fit is that of `kmeans`, `X` is
    read into memory, and `verbose` has no effect.

    {cite_lloyd}
    .. [2] Arthur and Vassilvitskii (2007), "k-means++: the advantages of careful seeding".

    Examples
    --------
    >>> KMeans(2, init=[[0.0], [9.0]]).fit([[0.0], [2.0], [8.0]]).cluster_centers_.tolist()
    [[1.0], [8.0]]
    """

    # Defaults for subclasses, and for pickles from scikit-learn or from earlier releases.
    metric: str = "euclidean"
    scale: str | None = None
    feature_weights: FeatureWeights | None = None
    allow_missing: bool = False
    size_min = size_max = weight_min = weight_max = None
    _result: KMeansResult | None = None  # if `kmeans` did the fit

    def __init__(
        self,
        n_clusters: int = 8,
        *,
        init: Any = "k-means++",
        n_init: int | str = "auto",
        max_iter: int = 300,
        tol: float = 1e-4,
        verbose: int = 0,
        random_state: Any = None,
        copy_x: bool = True,
        algorithm: str = "lloyd",
        metric: str = "euclidean",
        scale: str | None = None,
        feature_weights: FeatureWeights | None = None,
        allow_missing: bool = False,
        size_min: Any = None,
        size_max: Any = None,
        weight_min: Any = None,
        weight_max: Any = None,
    ) -> None:
        self.n_clusters, self.init, self.n_init, self.max_iter = n_clusters, init, n_init, max_iter
        self.tol, self.verbose, self.random_state = tol, verbose, random_state
        self.copy_x, self.algorithm, self.metric, self.scale = copy_x, algorithm, metric, scale
        self.feature_weights, self.allow_missing = feature_weights, allow_missing
        self.size_min, self.size_max = size_min, size_max
        self.weight_min, self.weight_max = weight_min, weight_max

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = bool(self.allow_missing)
        tags.input_tags.sparse = self._get_native_options() in ({}, {"metric": "cosine"})
        return tags

    @property
    def _spec(self) -> InputSpec:
        return self._result._spec if self._result else super()._spec

    def _get_native_options(self) -> dict[str, Any]:
        """Return those of `_NATIVE_PARAMETERS` that differ from their defaults."""
        pairs = ((name, getattr(self, name), getattr(KMeans, name)) for name in _NATIVE_PARAMETERS)
        return {
            name: value
            for name, value, default in pairs
            if value is not default and (default is None or value != default)
        }

    def _fit_natively(self, X: Any, sample_weight: Any) -> bool:
        self.__dict__.pop("_result", None)
        if not (options := self._get_native_options()):
            return False
        X, random_state = validate_table(self, X, reset=True), check_random_state(self.random_state)
        check_enough_rows(np.shape(X)[0], self.n_clusters)
        self._resolve_n_init()
        init = self.init
        if callable(init):
            init = lambda rows, k, _: self.init(rows, k, random_state=random_state)  # noqa: E731
        arguments = X, self.n_clusters, init, self._n_init, self.max_iter, self.tol
        seed = random_state.randint(2**31 - 1)
        result = self._result = kmeans(*arguments, sample_weight=sample_weight, rng=seed, **options)
        self.cluster_centers_, self.labels_ = result.centers, result.labels
        self.inertia_, self.n_iter_ = result.inertia, result.n_iter
        self._n_features_out, self._cache = len(result.centers), PredictorCache()
        return True

    def _prepare_queries(
        self, X: Any, sample_weight: Any = None, *, in_blocks: bool
    ) -> tuple[Input, Predictor]:
        if (result := self._result) is None:
            return super()._prepare_queries(X, sample_weight, in_blocks=in_blocks)
        if self.cluster_centers_ is not result.centers:  # after an assignment, or `load`
            result = replace(result, centers=np.asarray(self.cluster_centers_))
        X = validate_table(self, X, columns=(result._encoder or result).columns)
        workers = ThreadExecutor()
        matrix, centers = result._validate(X, workers, in_blocks=False)
        weights = as_weights(sample_weight, matrix.values.shape[0])
        rows = Input(matrix, weights, result._spec, workers)
        return rows, self._cache.get_predictor(centers, OBJECTIVES[result.metric])

    def _should_read_in_blocks(self, X: Any) -> bool:
        # A callable `init` must receive all the rows.
        return not callable(self.init) and should_read_in_blocks(
            X, self.n_clusters, self._objective
        )

    def _fit_dataset(self, data: Dataset, sampler: ChoiceSampler) -> None:
        if self.n_clusters == 1 and getattr(self, "algorithm", None) == "elkan":
            message = "algorithm='elkan' doesn't make sense for a single cluster."
            warnings.warn(message, RuntimeWarning, stacklevel=3)
        objective, max_iter, origin = self._objective, self.max_iter, self._compute_origin(data)

        def fit_once() -> Fit:
            start = self._initialize_centers(data, self.n_clusters, sampler, origin)
            policy = Policy(max_iter, self.tol) if self.tol else AbsoluteTolerance(max_iter, 0, 0)
            fit = fit_from_centers(data, objective, start, policy, keep_history=bool(self.verbose))
            self._print_history(fit, policy, data.units)
            return fit

        fit = select_best_fit(fit_once() for _ in range(self._n_init))
        self._warn_about_empty_clusters(int(np.count_nonzero(fit.sizes)))
        self._set_centers(data, fit.centers)
        self.labels_, self.n_iter_ = fit.labels, fit.n_iter
        self.inertia_ = objective.to_original_inertia(fit.inertia, data.units)

    def _print_history(self, fit: Fit, policy: Policy, units: Units) -> None:
        if fit.history is None:
            return
        print("Initialization complete")
        for i, inertia in enumerate(fit.history):
            print(f"Iteration {i}, inertia {self._objective.to_original_inertia(inertia, units)}.")
        if fit.converged:
            shift = units.to_original(np.asarray(policy.final_shift), 2)
            reason = f"center shift {shift} within tolerance" if shift else "strict convergence"
            print(f"Converged at iteration {fit.n_iter - 1}: {reason}.")


@public_in("fastclust")
@fill_docstring
class KMedians(KMeans):
    """Batch k-medians, with the interface of `KMeans`, for dense rows.

    Each center is the feature-wise median of its rows, which is robust to outliers. `fit`,
    `predict`, `score` and `transform` all use the city-block distance.

    Parameters
    ----------
    n_clusters : int, default 8
        The number of clusters, from 1 to the number of rows.
    init : {"k-means++", "random"}, array-like or callable, default "k-means++"
        As for `KMeans`.
    n_init : "auto" or int, default "auto"
        As for `KMeans`.
    max_iter : int, default 300
        The maximum number of iterations per run.
    tol : float, default 0.0
        As for `KMeans`. With 0, a run continues until no label changes.
    {verbose}
    {random_state}

    Attributes
    ----------
    cluster_centers_ : ndarray of shape (n_clusters, d)
        The medians.
    labels_ : ndarray of shape (n,)
        Each row's nearest center.
    inertia_ : float
        The weighted sum of city-block distances from rows to their centers.
    n_iter_ : int
        The number of iterations in the best run.
    {features_in}

    References
    ----------
    .. [1] Bradley, Mangasarian and Street (1997), "Clustering via concave minimization".

    Examples
    --------
    >>> KMedians(2, init=[[0], [20]]).fit([[0], [1], [5], [20], [22]]).cluster_centers_.tolist()
    [[1.0], [21.0]]
    """

    _objective = MEDIANS

    def __init__(
        self,
        n_clusters: int = 8,
        *,
        init: Any = "k-means++",
        n_init: int | str = "auto",
        max_iter: int = 300,
        tol: float = 0.0,
        verbose: int = 0,
        random_state: Any = None,
    ) -> None:
        self.n_clusters, self.init, self.n_init, self.max_iter = n_clusters, init, n_init, max_iter
        self.tol, self.verbose, self.random_state = tol, verbose, random_state

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = False
        return tags


@fill_docstring
def k_means(
    X: Any,
    n_clusters: int,
    *,
    sample_weight: Any = None,
    return_n_iter: bool = False,
    **parameters: Any,
) -> tuple[Any, ...]:
    """Fit a `KMeans` and return its results, as `sklearn.cluster.k_means` does.

    Parameters
    ----------
    {X}
    {n_clusters}
    {sample_weight}
    return_n_iter : bool, default False
        Also return the number of iterations.
    **parameters : dict
        Other parameters of `KMeans`, such as `init`, `n_init` and `random_state`.

    Returns
    -------
    centers : ndarray of shape (n_clusters, d)
        The centers.
    labels : ndarray of shape (n,)
        Each row's nearest center.
    inertia : float
        The weighted sum of squared distances from rows to their centers.
    n_iter : int
        The number of iterations in the best run, only if `return_n_iter` is set.

    {cite_lloyd}

    Examples
    --------
    >>> centers, labels, inertia = k_means([[0.0], [2.0], [8.0]], 2, init=[[0.0], [9.0]])
    >>> labels.tolist(), inertia
    ([0, 0, 1], 2.0)
    """
    model = KMeans(n_clusters, **parameters).fit(X, sample_weight=sample_weight)
    result = model.cluster_centers_, model.labels_, model.inertia_
    return (*result, model.n_iter_) if return_n_iter else result


@fill_docstring
def kmeans_plusplus(
    X: Any,
    n_clusters: int,
    *,
    sample_weight: Any = None,
    x_squared_norms: Any = None,
    random_state: Any = None,
    n_local_trials: int | None = None,
) -> tuple[Array, Array]:
    """Select initial centers by greedy k-means++, as `sklearn.cluster.kmeans_plusplus` does.

    For each center, several rows are drawn in proportion to their weighted squared distance from
    the previous centers. The one that reduces the inertia most is kept.
    Each center takes one pass over `X`.

    Parameters
    ----------
    {X}
    {n_clusters}
    {sample_weight}
    x_squared_norms : array-like of shape (n,), optional
        Unused. Only its length is checked.
    {random_state}
    n_local_trials : int, optional
        The number of candidates per center, by default 2 + ⌊ln n_clusters⌋. 1 is plain k-means++.

    Returns
    -------
    centers : ndarray of shape (n_clusters, d)
        The selected rows.
    indices : ndarray of shape (n_clusters,)
        Their indices in `X`.

    References
    ----------
    .. [1] Arthur and Vassilvitskii (2007), "k-means++: the advantages of careful seeding".

    Examples
    --------
    >>> centers, indices = kmeans_plusplus([[0.0], [0.0], [9.0]], 2, random_state=0)
    >>> sorted(centers.tolist())
    [[0.0], [9.0]]
    """
    workers = ThreadExecutor()
    validated = validate_input(check_rows(X), InputSpec(), workers, sample_weight=sample_weight)
    n_rows, n_clusters = validated.n_rows, as_count(n_clusters, "n_clusters")
    check_enough_rows(n_rows, n_clusters)
    if x_squared_norms is not None and len(x_squared_norms) != n_rows:
        raise ValueError(
            f"The length of x_squared_norms {len(x_squared_norms)} should be equal "
            f"to the length of n_samples {n_rows}."
        )
    data = read_dataset(validated.matrix, MEANS, workers, validated.weights)
    n_trials = None if n_local_trials is None else as_count(n_local_trials, "n_local_trials")
    sampler = ChoiceSampler(check_random_state(random_state))
    indices = run_greedy_kmeans_plusplus(data, n_clusters, sampler, n_trials)[0]
    return data.units.to_original_centers(data.get_rows(indices)), indices

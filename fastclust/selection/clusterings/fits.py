"""Fits of the methods in `METHODS`. Each labels every row, even out-of-bag ones."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.random import Generator

from ... import centroids, hierarchy, medoids, mixture
from ..._data.labels import Clustering, as_partition, has_noise
from ..._kernels.jit import Array
from ...centroids import (
    MEANS,
    can_solve_1d,
    compute_cluster_means,
    fit_kmeans,
    run_breathing,
    solve_1d_path,
)
from ...metrics import pdist
from ..observations import Observations
from ..sampling import rescale_weights
from .starts import draw_partition

type Fit = Array | Clustering  # all rows' labels, or a result that has them
type FitFunction = Callable[[Observations, int, Array | None, Generator], Fit]
type UserFunction = Callable[[Array, Any], Fit]  # takes X, and either k or starting labels

_N_INIT = 3


class NoisyLabels(Clustering):
    """Labels in which -1 is noise, as in a fitted result."""

    def __init__(self, labels: Array) -> None:
        self.labels = labels


def fit_kmedians(X: Array, k: int, metric: str, **options: Any) -> centroids.KMeansResult:
    algorithm = "optimal" if X.shape[1] == 1 else "auto"
    return centroids.kmedians(X, k, algorithm=algorithm, **options)


def fit_best_of(
    function: Callable[..., centroids.KMeansResult],
    data: Observations,
    k: int,
    draws: Array | None,
    rng: Generator,
    n_init: int = _N_INIT,
) -> centroids.KMeansResult:
    """Return the lowest-inertia result of `n_init` calls to `function`, weighted by `draws`."""
    results = (data.apply(function, k, sample_weight=draws, rng=rng) for _ in range(n_init))
    return min(results, key=lambda result: result.inertia)


def fit_kmedoids(
    data: Observations, k: int, draws: Array | None, rng: Generator, n_init: int = _N_INIT
) -> Fit:
    """Fit with restarts that share one distance matrix. A row of weight 0 is never a medoid."""
    if draws is None and (data.has_rows or data.is_mostly_missing is None):
        return data.apply_to_table(medoids.kmedoids, k, n_init=n_init, rng=rng)
    weights = np.ones(data.n) if draws is None else draws
    if len(rows := data.select_reference_rows(np.flatnonzero(weights), k)) < k:
        return data.extend_labels(rows, np.arange(len(rows)))
    weights = np.bincount(rows, weights[rows], data.n)
    return data.apply(medoids.kmedoids, k, n_init=n_init, sample_weight=weights, rng=rng)


def fit_mixture(
    covariance_type: str,
    data: Observations,
    k: int,
    draws: Array | None,
    rng: Generator,
    **overrides: Any,
) -> mixture.GaussianMixtureResult:
    """Fit with a tenth of the default `tol`, whose error would exceed small differences in BIC."""
    options: dict[str, Any] = {"X": data.values, "n_init": _N_INIT, "tol": 1e-4}
    options |= data.options | overrides
    del options["metric"]
    return mixture.gaussian_mixture(
        n_components=k, covariance_type=covariance_type, sample_weight=draws, rng=rng, **options
    )


def fit_refined_kmeans(data: Observations, k: int, draws: Array | None, rng: Generator) -> Fit:
    """Refine by breathing k-means, since poor local optima would be reported as instability."""
    if not data.is_euclidean:
        return data.apply(centroids.kmeans, k, refine=True, sample_weight=draws, rng=rng)
    dataset = data.dataset if draws is None else data.dataset.with_weights(rescale_weights(draws))
    if can_solve_1d(dataset, MEANS):
        return next(solve_1d_path(dataset, MEANS, [k])).labels
    centers = run_breathing(dataset, MEANS, fit_kmeans(dataset, k, rng), rng)
    return fit_kmeans(dataset, k, rng, centers).labels


def fit_kmeans_once(data: Observations, k: int, start: Array | None, rng: Generator) -> Array:
    if not data.is_euclidean:
        init = "k-means++" if start is None else start
        return data.apply(centroids.kmeans, k, init=init, rng=rng).labels
    dataset, centers = data.dataset, None
    if start is not None:
        centers, _ = compute_cluster_means(dataset, as_partition(start, data.n, data.workers))
    return fit_kmeans(dataset, k, rng, centers).labels


def fit_linkage(name: str, data: Observations, k: int, draws: Array | None, rng: Generator) -> Fit:
    if draws is None:
        return data.apply_to_table(hierarchy.agglomerate, k, method=name).labels
    rows = np.flatnonzero(draws)
    if len(rows) <= k:
        return data.extend_labels(rows, np.arange(len(rows)))
    fit = data.take(rows).apply(hierarchy.agglomerate, k, method=name, sample_weight=draws[rows])
    return data.extend_labels(rows, fit.labels)


def fit_divisive(data: Observations, k: int | list[int]) -> Array:
    if data.metric.params:  # which `divisive` does not take
        tree = hierarchy.divisive(data.apply(pdist), n_threads=data.workers.n_threads)
    else:
        tree = data.apply(hierarchy.divisive)
    return hierarchy.cut_tree(tree, k)


def call_with_k(function: UserFunction, data: Observations, k: int) -> Fit:
    try:
        return function(data.values, k)
    except Exception as error:
        error.add_note(
            f"stability called method(X, k) with k={k}. For a function that takes starting labels, "
            "give over='starts'."
        )
        raise


def call_with_start(
    function: UserFunction, data: Observations, k: int, start: Array | None, rng: Generator
) -> Fit:
    start = draw_partition(data.n, k, rng) if start is None else start.copy()
    return function(data.values, start)


def fit_repeated_rows(
    fit: Callable[..., Fit], data: Observations, k: int, draws: Array | None, rng: Generator
) -> Fit:
    """Call `fit(data, k)`, which takes no weights, with row i repeated `draws[i]` times."""
    if draws is None:
        return fit(data, k)
    rows = rng.permutation(np.repeat(np.arange(data.n), draws))
    labels = fit(data.take(rows), k)
    extended = data.extend_labels(rows, as_partition(labels, len(rows), data.workers).codes)
    return NoisyLabels(extended - 1) if has_noise(labels) else extended

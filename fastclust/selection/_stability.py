"""The sensitivity of a clustering to its sample, its seed or its initial partition."""

import inspect
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from .._core import memory
from .._core.arguments import as_cluster_count, as_count, as_generator, check_choice
from .._core.docstrings import fill_docstring
from .._core.progress import Progress
from .._core.threads import ThreadExecutor
from .._data.containers import is_instance
from .._data.labels import as_initial_partition, as_partition, get_labels, has_noise
from .._distances import COSINE, EUCLIDEAN, MetricLike
from .._input import FROM_RESULT, FromResult
from .._kernels.data.factorize import factorize_rows
from .._kernels.jit import Array
from ..density import number_clusters
from ..metrics import compute_partition_distances, object_distances, read_labels
from .clusterings.fits import Fit, UserFunction, fit_kmeans_once, fit_mixture
from .clusterings.methods import (
    ClusteringMethod,
    find_method,
    get_covariance_type,
    infer_method,
    resolve_study_spec,
)
from .clusterings.starts import (
    count_partitions,
    draw_partition,
    iter_partitions,
    sample_partitions,
)
from .curve import Curve
from .observations import Observations
from .runs import run_all
from .sampling import Sample
from .stability_result import Stability

_MAX_ENUMERATED = 3100


def _run_once(
    method: ClusteringMethod,
    over: str,
    k: int,
    data: Observations,
    start: Array | None,
    rng: np.random.Generator,
) -> Fit:
    if over != "resamples" and method.run_once:
        return method.run_once(data, k, start, rng)
    draws = np.bincount(rng.integers(data.n, size=data.n), minlength=data.n)
    return method.fit_refined(data, k, draws, rng)


def _renumber(labels: Fit, data: Observations) -> Array:
    """Renumber `labels` by first appearance, so that equal partitions have equal labels.

    The noise of a fitted result stays -1.
    """
    codes = as_partition(labels, data.n, data.workers).codes
    return number_clusters(codes - has_noise(labels))


def _read_reference(labels: Any, k: int, data: Observations) -> Array:
    """Return the labels to evaluate, which must have `k` clusters besides any noise."""
    partition, clustered = read_labels(labels, data.n, None, data.workers)
    as_initial_partition(partition.codes, "labels", len(partition.codes), k, data.workers)
    if isinstance(clustered, slice):
        return partition.names[partition.codes]
    return get_labels(labels).copy()


def _check_method_is_given(result: Any, method: str | UserFunction | None) -> None:
    """Reject the default method for density clusters, whose stability it would not measure."""
    model = result[-1] if is_instance(result, "sklearn.pipeline.Pipeline") else result
    if method is None and "DBSCAN" in (kind := type(model).__name__):
        raise ValueError(
            f"labels is a {kind}, which stability cannot refit by itself. Give a method that "
            "repeats the fit, such as method=lambda X, k: fastclust.dbscan(X, eps, min_samples)."
        )


def _summarize_runs(
    outcomes: Array, starts: list[Any], start_index: int, over: str, workers: ThreadExecutor
) -> Stability:
    """Compare the `outcomes`, which has a row of renumbered labels for each of `starts`."""
    n_runs, n = outcomes.shape
    result_indices, first_runs = factorize_rows(outcomes)
    order = np.argsort(-np.bincount(result_indices), kind="stable")
    result_indices, results = order.argsort()[result_indices], outcomes[first_runs[order]]
    counts = np.bincount(result_indices)
    # The kernel needs labels from 0, so the noise of a run counts as one group here.
    distances = compute_partition_distances(list(results - results.min()), workers)
    medoid = results[(distances @ counts).argmin()]
    disagreements = sum(
        count * object_distances(medoid, result)
        for count, result in zip(counts, results, strict=True)
    )

    curve = uniform_curve = None
    if over == "starts":
        before = compute_partition_distances(starts, workers)
        after = distances[np.ix_(result_indices, result_indices)]
        curve = Curve.of(before[start_index], after[start_index])
        uniform_curve = Curve.of(before, after)
    instability = np.asarray(disagreements) / (n_runs * max(1, n - 1))
    return Stability(
        results, counts, distances, medoid, instability, False, curve, uniform_curve, over
    )


def _extend_summary(summary: Stability, study: Sample) -> Stability:
    """Index `reference` and `row_instability` by the rows of the population."""
    instability = np.full(study.population.n, np.nan)
    instability[study.rows] = summary.row_instability
    reference = study.extend(summary.medoid) if summary.reference is None else summary.reference
    return replace(summary, reference=reference, row_instability=instability, sample=study.rows)


def _choose_start(study: Sample, k: int, start: Any, rng: np.random.Generator) -> Array:
    data = study.data
    if start is not None:
        codes = as_initial_partition(start, "start", study.population.n, k, data.workers).codes
        return as_initial_partition(
            study.restrict(codes), "The sample of start", data.n, k, data.workers
        ).codes
    if data.metric == EUCLIDEAN or (data.metric == COSINE and not data.spec.allow_missing):
        labels = fit_kmeans_once(data, k, None, rng)
        if np.bincount(labels, minlength=k).all():
            return labels
    return draw_partition(data.n, k, rng)


def _takes_cluster_count(
    function: UserFunction, data: Observations, k: int, may_probe: bool
) -> bool:
    """Whether the second parameter of `function` is k, as opposed to starting labels."""
    try:
        names = list(inspect.signature(function).parameters)
    except ValueError:  # a compiled function may have no signature
        names = []
    if names[1:2] in (["k"], ["n_clusters"]):
        return True
    if may_probe:
        try:
            function(data.values, np.arange(data.n) % k)
        except Exception:  # an error with another cause is raised again by the first run
            return True
    return False


@fill_docstring
def stability(
    X: ArrayLike,
    n_clusters: int,
    method: str | UserFunction | None = None,
    *,
    metric: MetricLike | None = None,
    scale: str | FromResult | None = FROM_RESULT,
    allow_missing: bool | FromResult = FROM_RESULT,
    sample_weight: ArrayLike | None = None,
    over: str = "auto",
    labels: ArrayLike | None = None,
    start: ArrayLike | None = None,
    n_runs: int = 100,
    rng: Any = None,
    n_threads: int | None = None,
    executor: Any = None,
) -> Stability:
    """Repeat a clustering many times, and measure the stability of each cluster.

    A fitted result given as `labels` or `start` supplies its metric, scaling and `allow_missing`,
    unless others are given. If k-means does not support that metric, it supplies the method too.
    A Gaussian mixture supplies the method and its covariance type, which is otherwise "full".

    Parameters
    ----------
    X : array-like of shape (n, d)
        The rows or, if `metric` is "precomputed", their square or condensed distances.
    {n_clusters}
    method : str or callable, optional
        A name that `choose_k` takes, such as "kmeans", "kmedoids" or "ward", with the same default:
        "kmeans" for the Euclidean metric. Or a function that returns labels or a fitted result. On
        resamples it is called as ``method(X, k)``, as by `choose_k`, and for "starts" and
        "restarts" as ``method(X, starting labels)``. It gets the scaled rows, or square distances
        under "gower" and "precomputed".
    metric : str or callable, optional
        A metric that the method takes. By default the result's, or else "euclidean", or
        "cityblock" for "kmedians". "gower" needs the matrix of the studied rows' distances.
    {scale}
        It is fitted once, to all the rows. The default is the result's scaling, and None is none.
    {allow_missing}
        A result's setting replaces the default.
    {sample_weight}
        Whole numbers count copies of the rows. Other weights are relative.
    over : {"auto", "resamples", "restarts", "starts"}, default "auto"
        What varies: the rows, drawn with replacement; the seed of k-means++, or a function's random
        start; or the starting partition. "auto" is "resamples", with the curves of "starts" added
        for k-means. It is "starts" if `start` is given, if all can be tried, or for a function that
        accepts starting labels and whose second parameter is not named `k` or `n_clusters`.
    labels : array-like of shape (n,), or a fitted result, optional
        The clusters to evaluate. By default, a fit to all rows for "resamples", or else the medoid.
    start : array-like of shape (n,), optional
        The partition at which `curve` is taken, for "starts". By default, a k-means result, or a
        random partition under a metric that k-means does not take.
    n_runs : int, default 100
        The number of runs. For "starts", all partitions are tried instead if there are at most
        3,100.
    {rng}
    {n_threads}
    {executor}

    Returns
    -------
    Stability
        Each cluster's stability [1]_, the agreement of the runs, their consensus and their results.

    Raises
    ------
    MemoryError
        If the labels of all the runs, and the distances among them, would not fit.

    See Also
    --------
    choose_k : Recommend a number of clusters.
    means_test : Whether the clusters are separate groups.
    fastclust.plot.stability : Draw a stability study.

    Notes
    -----
    On resamples k-means is refined, as by ``kmeans(refine=True)``, so that a poor start does not
    count as instability. Out-of-bag rows join the nearest center or, for trees and functions, the
    nearest sampled row. Comparing the runs takes O(n * n_runs²) time.

    Weighted or many rows are studied on a sample, as by `choose_k`, and every row is labeled.

    For `dbscan` or `hdbscan`, give a `method` that returns the result, and ignores k. Noise is
    then not evaluated as a cluster, and no cluster can match it.

    References
    ----------
    .. [1] Hennig (2007), "Cluster-wise assessment of cluster stability".

    Examples
    --------
    >>> X = np.random.default_rng(0).normal(size=(40, 2)) + np.repeat([[0], [10]], 20, axis=0)
    >>> stability(X, 2, rng=0).verdicts
    ['stable', 'stable']
    """
    workers, generator = ThreadExecutor(n_threads), as_generator(rng)
    result = start if get_labels(labels) is labels else labels
    _check_method_is_given(result, method)
    spec = resolve_study_spec(
        result, X, method, metric=metric, scale=scale, allow_missing=allow_missing
    )
    population = Observations.from_input(X, spec, workers, sample_weight=sample_weight)
    method = infer_method(result, population) if method is None else method
    k, n_runs = as_cluster_count(n_clusters, population.n), as_count(n_runs, "n_runs", minimum=2)
    clustering = find_method(method, population.spec.metric)
    study = Sample.draw(population, clustering.compute_max_rows(population.n, k))
    data, n = study.data, study.data.n
    as_cluster_count(k, n)
    if method == "gaussian_mixture" and (covariance_type := get_covariance_type(result)):
        clustering = clustering._replace(fit_refined=partial(fit_mixture, covariance_type))
    check_choice(over, "over", ("auto", "resamples", "restarts", "starts"))
    may_probe = over == "auto" and start is None
    if callable(method) and _takes_cluster_count(method, data, k, may_probe):
        clustering = clustering._replace(run_once=None)
    if not clustering.run_once and (start is not None or over in ("starts", "restarts")):
        raise ValueError(
            f"{method or data.spec.metric.name!r} has no start or seed to vary here: only "
            "k-means and a function of (X, starting labels) do. Use over='resamples', "
            "without start."
        )
    if start is not None and over not in ("auto", "starts"):
        raise ValueError(f"start is given, but over is {over!r}. Use over='starts'.")
    reference = None if labels is None else _read_reference(labels, k, population)
    memory.check_available(
        n_runs * (24 * n + 48 * n_runs), None, f"{n_runs:,} runs on {n:,} rows", "Lower n_runs."
    )
    can_enumerate = count_partitions(n, k, _MAX_ENUMERATED + 1) <= _MAX_ENUMERATED

    def run_study(over: str, starts: list[Any], start_index: int = 0) -> Stability:
        run = partial(_run_once, clustering, over, k)
        outcomes = np.empty((len(starts), n), np.int32)
        with Progress("stability", len(starts), "runs") as progress:
            fits = run_all(run, starts, data, generator, executor, n_threads, progress)
            for outcome, fit in zip(outcomes, fits, strict=True):
                outcome[:] = _renumber(fit, data)
        summary = _summarize_runs(outcomes, starts, start_index, over, workers)
        summary = replace(summary, reference=reference, _spec=data.spec.to_options())
        summary = replace(summary, _has_noise=has_noise(summary if labels is None else labels))
        return summary if study.rows is None else _extend_summary(summary, study)

    def vary_starts() -> Stability:
        first = factorize_rows(_choose_start(study, k, start, generator))[0]
        if not can_enumerate:
            return run_study("starts", sample_partitions(first, k, n_runs, generator))
        starts = list(iter_partitions(n, k))
        index = next(i for i, other in enumerate(starts) if (other == first).all())
        return replace(run_study("starts", starts, index), exhaustive=True)

    if over == "restarts":
        return run_study(over, [None] * n_runs)
    varies_starts = over != "resamples" and clustering.run_once is not None
    if varies_starts and (
        over == "starts" or start is not None or callable(method) or can_enumerate
    ):
        return vary_starts()
    varied = vary_starts() if varies_starts else None
    if reference is None:
        # Methods with centers can fit all the rows in linear time.
        fitted = population if clustering.metrics else data
        reference = _renumber(clustering.fit_refined(fitted, k, fitted.weights, generator), fitted)
        reference = reference if clustering.metrics else study.extend(reference)
    summary = run_study("resamples", [None] * n_runs)
    if varied is None:
        return summary
    return replace(summary, curve=varied.curve, uniform_curve=varied.uniform_curve)

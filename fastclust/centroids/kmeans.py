"""The public functions of batch k-means and k-medians."""

import os
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from .._core.arguments import as_generator, as_non_negative, check_choice
from .._core.docstrings import fill_docstring
from .._core.files import lock_file
from .._data.containers import is_dask, is_sparse
from .._data.feature_weights import FeatureWeights
from .checkpoint import Checkpoint, describe_init
from .constrained import LimitArguments
from .distributed_state import should_read_in_blocks
from .init import InitLike, select_seeds
from .objectives import MEANS, MEDIANS, get_means_objective
from .optimal_1d import can_solve_1d
from .option_checks import check_option_conflicts
from .problem import KMeansProblem
from .refine import Refine, check_refine, refine_fit
from .result import KMeansResult
from .runs import (
    ALGORITHMS,
    BATCH_ALGORITHMS,
    KMeansOptions,
    resume_restarts,
    run_once,
    run_optimal,
    run_restarts,
)


@fill_docstring
def kmeans(
    X: ArrayLike,
    n_clusters: int,
    init: InitLike = "auto",
    n_init: int = 1,
    max_iter: int | None = None,
    tol: float = 0.0,
    algorithm: str = "auto",
    sample_weight: ArrayLike | None = None,
    rng: Any = None,
    n_threads: int | None = None,
    *,
    metric: str = "euclidean",
    scale: str | None = None,
    feature_weights: FeatureWeights | None = None,
    allow_missing: bool = False,
    size_min: ArrayLike | None = None,
    size_max: ArrayLike | None = None,
    weight_min: ArrayLike | None = None,
    weight_max: ArrayLike | None = None,
    refine: Refine = False,
    history: bool = False,
    checkpoint: str | os.PathLike[str] | None = None,
    memory_budget: float | None = None,
) -> KMeansResult:
    """Partition rows around `n_clusters` means.

    Without limits, each label is the index of the nearest returned center in float64.
    The result has the same bits for any batch `algorithm` and `n_threads`.

    Parameters
    ----------
    {rows}
    {n_clusters}
    {init}
    n_init : int, default 1
        The number of restarts. The lowest inertia is kept. A deterministic `init` runs once.
    max_iter : int, optional
        The maximum number of iterations per run, by default 300. Under "approximate" it is the
        number of training passes, by default 4.
    tol : float, default 0
        Also stop once the centers' squared shifts sum to at most `tol` times the mean variance of
        the features. With 0, a run stops when no label changes.
    algorithm : str, default "auto"
        "lloyd" keeps no copy of the rows, "elkan" skips most distances, and "auto" uses "elkan"
        or, for embeddings, quantized dot products. All three give the same result.
        "approximate" trains for a few passes and does not converge, at a slightly higher inertia.
        "macqueen" and "hartigan-wong" move one row at a time. "optimal" finds the global optimum
        of one feature, which may be a 1-D array. It ignores `init` and `max_iter`, and with
        `allow_missing` it gives missing values the label -1.
    {sample_weight}
    {rng}
    {n_threads}
    metric : {"euclidean", "cosine", "haversine"}, default "euclidean"
        "cosine" clusters the L2-normalized rows, with centers of unit norm. "haversine" clusters
        latitudes and longitudes, in radians, as points on the unit sphere. Latitude comes first
        unless the column names give the order, and the centers have the columns of `X`.
    {scale}
    {feature_weights}
    {allow_missing}
    size_min, size_max : int or array-like of shape (n_clusters,), optional
        The minimum and maximum number of rows per cluster, regardless of weights. Each assignment
        has the minimum cost within the limits [5]_, and no cluster is empty. With
        `sample_weight`, a limit above the number of rows raises a ValueError.
    weight_min, weight_max : float or array-like of shape (n_clusters,), optional
        The minimum and maximum total `sample_weight` per cluster. No row is split, so an assignment
        has nearly the minimum cost. They cannot be combined with `size_min` or `size_max`.
    refine : bool or "thorough", default False
        Run a local search after the fit. True moves the centers of lowest utility to the clusters
        of highest inertia [3]_. "thorough" also swaps centers, moves single rows and recombines
        solutions [4]_, within a fixed work budget that is tens of times larger. On one
        feature, both give the global optimum.
    history : bool, default False
        Record the inertia at each iteration of the run that led to the result.
    checkpoint : path-like, optional
        A file in which to save the progress. Repeating the call resumes from it.
    memory_budget : float, optional
        The bytes for labels, bounds and compact copies, if `X` is in a file.

    Returns
    -------
    KMeansResult
        The labels, centers and inertia, and methods for new rows.

    Raises
    ------
    ValueError
        If `X` has infinity, NaN without `allow_missing`, or fewer rows than `n_clusters`, or if
        no labels are found that satisfy the limits.

    See Also
    --------
    choose_k : Recommend a number of clusters.
    kmedoids : Clusters around rows, under any metric.
    minibatch_kmeans : A quicker k-means, from batches of rows.
    gaussian_mixture : Elliptical clusters, with probabilities.
    fastclust.metrics.profile : What sets each cluster apart.

    Notes
    -----
    On embeddings, ``init="auto"`` trains the centers by moving averages of mini-batches [6]_.
    An iteration takes at most O(n k d) time for k clusters. Memory grows as n d + k d.

    References
    ----------
    .. [1] Lloyd (1982), "Least squares quantization in PCM".
    .. [2] Arthur and Vassilvitskii (2007), "k-means++: the advantages of careful seeding".
    .. [3] Fritzke (2020), "Breathing k-means", arXiv:2006.15666.
    .. [4] Gribel and Vidal (2019), "HG-means: a scalable hybrid genetic algorithm for minimum
       sum-of-squares clustering".
    .. [5] Bradley, Bennett and Demiriz (2000), "Constrained k-means clustering".
    .. [6] Bessa et al. (2026), "e-means: outperforming k-means (in one-tenth the epochs)",
       arXiv:2611.09501.

    Examples
    --------
    >>> result = kmeans([[0.0], [2.0], [10.0], [12.0]], 2, init=[[0.0], [12.0]])
    >>> result.labels.tolist(), result.centers.tolist(), result.inertia
    ([0, 0, 1, 1], [[1.0], [11.0]], 4.0)
    """
    if max_iter is None:
        max_iter = 4 if algorithm == "approximate" else 300
    options = KMeansOptions.from_arguments(init, n_init, max_iter, tol, algorithm, history)
    objective, generator = get_means_objective(metric, "haversine"), as_generator(rng)
    limits = LimitArguments(size_min, size_max, weight_min, weight_max)
    check_refine(refine)
    check_choice(algorithm, "algorithm", ALGORITHMS)
    check_option_conflicts(
        algorithm,
        sparse=is_sparse(X),
        limits=limits.has_size_limits,
        weight_limits=limits.has_weight_limits,
        allow_missing=allow_missing,
        refine=refine,
        checkpoint=checkpoint is not None,
        tol=tol,
        history=history,
        explicit_init=not isinstance(init, str),
        cosine=metric == "cosine",
        haversine=objective.is_geographic,
    )
    budget = None if memory_budget is None else as_non_negative(memory_budget, "memory_budget")
    rng_state = None if checkpoint is None else generator.bit_generator.state
    needs_all_rows = refine or limits.has_limits or objective.is_geographic
    can_shard = algorithm in BATCH_ALGORITHMS and not needs_all_rows
    in_blocks = can_shard and should_read_in_blocks(X, n_clusters, objective, budget)
    arguments = X, n_clusters, init, objective, sample_weight, generator, n_threads, in_blocks
    problem = KMeansProblem(
        *arguments,
        budget,
        scale=scale,
        feature_weights=feature_weights,
        allow_missing=allow_missing,
        is_1d=algorithm == "optimal",
    )
    if limits.has_limits:
        options = options._replace(limits=limits.validate(problem.data, problem.n_clusters, 1))
    has_exact_solution = bool(refine) and can_solve_1d(problem.data, objective)
    if checkpoint is not None:
        settings = {"n_clusters": n_clusters, "init": describe_init(init), "n_init": options.n_runs}
        settings |= {"rng": None if rng is None else rng_state, "max_iter": max_iter, "tol": tol}
        settings |= {"metric": metric, "history": history, "scale": scale}
        with lock_file(checkpoint, "checkpoint"):
            checkpoint_file = Checkpoint(checkpoint, problem, settings, init, rng_state)
            fit = resume_restarts(problem, options, checkpoint_file)
    elif not has_exact_solution:
        fit = run_restarts(problem, options)
    if has_exact_solution:
        fit = run_optimal(problem, options)
    elif refine:
        fit = refine_fit(problem, fit, refine, partial(run_once, problem, options))
    return problem.build_result(fit, has_weight_limits=limits.has_weight_limits)


@fill_docstring
def kmedians(
    X: ArrayLike,
    n_clusters: int,
    init: InitLike = "k-means++",
    n_init: int = 1,
    max_iter: int = 300,
    tol: float = 0.0,
    algorithm: str = "auto",
    sample_weight: ArrayLike | None = None,
    rng: Any = None,
    n_threads: int | None = None,
    *,
    scale: str | None = None,
    feature_weights: FeatureWeights | None = None,
    allow_missing: bool = False,
    history: bool = False,
) -> KMeansResult:
    """Partition rows around `n_clusters` medians, by the city-block distance.

    Each feature of a center is its median over the cluster, so it is robust to outliers. Where
    the weight splits evenly between two values, the median is their midpoint.

    Parameters
    ----------
    {X}
    {n_clusters}
    {init}
    n_init, max_iter, tol : optional
        As in `kmeans`, by default 1, 300 and 0.
    algorithm : {"auto", "lloyd", "optimal"}, default "auto"
        The first two compute every distance. "optimal" is as in `kmeans`.
    {sample_weight}
    {rng}
    {n_threads}
    {scale}
    {feature_weights}
    {allow_missing}
    history : bool, default False
        Record the inertia at each iteration of the run that led to the result.

    Returns
    -------
    KMeansResult
        Its inertia is the weighted sum of city-block distances.

    See Also
    --------
    kmeans : Clusters around means.
    kmedoids : Clusters around rows, under any metric.

    References
    ----------
    .. [1] Bradley, Mangasarian and Street (1997), "Clustering via concave minimization".

    Examples
    --------
    >>> kmedians([[0], [1], [5], [20], [22]], 2, init="first").centers.tolist()
    [[1.0], [21.0]]
    """
    check_choice(algorithm, "algorithm", ("auto", "lloyd", "optimal"))
    options = KMeansOptions.from_arguments(init, n_init, max_iter, tol, algorithm, history)
    arguments = X, n_clusters, init, MEDIANS, sample_weight, as_generator(rng), n_threads
    problem = KMeansProblem(
        *arguments,
        scale=scale,
        feature_weights=feature_weights,
        allow_missing=allow_missing,
        is_1d=algorithm == "optimal",
    )
    return problem.build_result(run_restarts(problem, options))


@fill_docstring
def kmeans_seeds(
    X: ArrayLike,
    n_clusters: int,
    *,
    scale: str | None = None,
    feature_weights: FeatureWeights | None = None,
    allow_missing: bool = False,
    sample_weight: ArrayLike | None = None,
    rng: Any = None,
    n_threads: int | None = None,
) -> NDArray[np.intp]:
    """Choose the rows from which `kmeans` would start with ``init="k-means++"``.

    A Dask collection is read into memory, so its seeds differ from the k-means‖ start of `kmeans`.

    Parameters
    ----------
    {rows}
    {n_clusters}
    {scale}
    {feature_weights}
    {allow_missing}
    {sample_weight}
    {rng}
    {n_threads}

    Returns
    -------
    ndarray of shape (n_clusters,)
        The row indices, in the order of selection.

    See Also
    --------
    kmeans : Clusters around means.

    References
    ----------
    .. [1] Arthur and Vassilvitskii (2007), "k-means++: the advantages of careful seeding".

    Examples
    --------
    >>> sorted(kmeans_seeds([[0.0], [5.0], [9.0]], 3, rng=0).tolist())
    [0, 1, 2]
    """
    in_blocks = should_read_in_blocks(X, n_clusters, MEANS) and not is_dask(X)
    arguments = X, n_clusters, "k-means++", MEANS, sample_weight, as_generator(rng), n_threads
    problem = KMeansProblem(
        *arguments,
        in_blocks,
        scale=scale,
        feature_weights=feature_weights,
        allow_missing=allow_missing,
    )
    return select_seeds(problem.data, problem.n_clusters, problem.sampler)[0]

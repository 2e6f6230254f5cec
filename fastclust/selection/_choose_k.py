"""Selection of the number of clusters, by a weighted mean of four criteria."""

from collections.abc import Callable, Iterable
from functools import partial
from itertools import compress
from typing import Any

import numpy as np
from numpy.random import Generator
from numpy.typing import ArrayLike

from .._core.arguments import as_count, as_generator
from .._core.docstrings import fill_docstring
from .._core.progress import Progress
from .._core.threads import ThreadExecutor
from .._data.dense import DenseDataset
from .._data.feature_weights import FeatureWeights
from .._data.labels import as_partition
from .._distances import MetricLike, MetricSpace
from .._input import InputSpec
from .._kernels.data.factorize import factorize_rows
from .._kernels.jit import Array
from ..metrics import Scatter, adjusted_rand_score
from .choice import KChoice, format_range_advice
from .clusterings.fits import Fit
from .clusterings.methods import ClusteringMethod, find_method, resolve_study_spec
from .criteria import gap_statistic as gap
from .criteria import scoring
from .criteria.density_modes import find_modes, has_multimodal_column
from .criteria.dip import jitter_ties
from .criteria.geometry import compute_mean_silhouettes, embed_rows
from .criteria.latent_classes import compute_class_bic, split_columns
from .criteria.mixture_evidence import has_mixture_dependence, has_mixture_modes
from .mixtures import choose_mixture
from .null_models import compute_principal_scales, draw_fixed_indices
from .observations import Observations, Payload
from .prediction import build_model
from .runs import run_all
from .sampling import Sample

_SUBSAMPLE_FRACTION = 0.8
_SAMPLE_ROWS_PER_CLUSTER = 60  # at the largest k, in subsamples and null samples
_MODE_ROWS_PER_CLUSTER = 300


def _read_ks(ks: Iterable[int] | int | None) -> list[int] | None:
    if ks is None:
        return None
    values = ks if isinstance(ks, Iterable) else range(2, 1 + as_count(ks, "ks"))
    return sorted({as_count(k, "An entry of ks") for k in values} - {1})


def _resolve_ks(ks: list[int] | None, data: DenseDataset) -> tuple[list[int], int]:
    """Return the candidate k values, and the largest that the rows allow."""
    n_distinct = len(factorize_rows(data.X + 0)[1])
    if n_distinct == 1:
        compute_principal_scales(data.X)  # raises ValueError
    max_k = min(n_distinct, int(_SUBSAMPLE_FRACTION * data.n) - 1)
    candidates = list(range(2, 1 + min(10, max_k))) if ks is None else ks
    if not candidates or candidates[-1] > max_k:
        problem = f"reaches {candidates[-1]}" if candidates else "has none"
        raise ValueError(
            f"ks must hold numbers from 2 up to {max_k}, the limit that X's distinct rows and its "
            f"subsamples allow, but {problem}. Change ks, or give more rows."
        )
    return candidates, max_k


def _compute_scatter(points: DenseDataset, k: int, fit: Fit) -> Scatter:
    partition = as_partition(fit, points.n, points.workers)
    if not 1 < len(partition.sizes) < points.n:
        raise ValueError(
            f"method received k={k}, but its cluster count is {len(partition.sizes):,}. "
            "It must return at least 2 clusters, and fewer than there are rows."
        )
    return Scatter(points, partition)


def _compute_scores(
    fits: list[Scatter], points: DenseDataset, source: MetricSpace | Array
) -> dict[str, Array]:
    records = [
        vars(fit.compute_criteria())
        | {
            "calinski_harabasz": fit.compute_calinski_harabasz(),
            "davies_bouldin": fit.compute_davies_bouldin(),
        }
        for fit in fits
    ]
    table = {name: np.array([record[name] for record in records]) for name in records[0]}
    partitions = [fit.partition for fit in fits]
    table["silhouette"] = compute_mean_silhouettes(source, partitions, points.workers)
    return table | {"icl": np.array([scoring.compute_icl(points, fit) for fit in fits])}


def _jitter_rows(X: Array) -> Array:
    centered = X - X[0].astype(np.float64)
    jittered = jitter_ties(centered / (abs(centered).max() or 1), np.random.default_rng(0))
    return np.ascontiguousarray(jittered)


def _count_modes(X: Array, partitions: list[Array], workers: ThreadExecutor) -> tuple[Array, bool]:
    """Return each partition's number of density modes, and whether any is clearly multimodal."""
    jittered = _jitter_rows(X)
    results = [find_modes(jittered, labels, workers) for labels in partitions]
    counts, is_multimodal = zip(*results, strict=True)
    return np.array(counts), any(is_multimodal)


def _find_weak_evidence(X: Array, workers: ThreadExecutor) -> str | None:
    """Return the reason to recommend clusters that no density minimum clearly separates, if any."""
    jittered = _jitter_rows(X)
    if has_mixture_modes(jittered, workers):
        evidence = "A Gaussian mixture shows separate clusters, so they may be elongated"
    elif has_multimodal_column(jittered):
        evidence = "A column has several modes"
    elif has_mixture_dependence(jittered, workers):
        evidence = "A Gaussian mixture fits better than one cluster, as it also does on curved data"
    else:
        return None
    return (
        f"It has the best score, but no density minimum clearly separates its clusters. "
        f"{evidence}. Compare with method='gaussian_mixture'."
    )


def _fit_subsample(
    method: ClusteringMethod, ks: list[int], sample: Observations, payload: Payload, rng: Generator
) -> list[Array]:
    data = Observations(*payload, sample.workers)
    fits = method.sweep(data, ks, rng, is_thorough=False)
    return [as_partition(fit, data.n, data.workers).codes for fit in fits]


def _format_range(ks: list[int]) -> str:
    is_range = len(ks) > 1 and ks[-1] - ks[0] == len(ks) - 1
    return f"{ks[0]}\N{EN DASH}{ks[-1]}" if is_range else ", ".join(map(str, ks))


def _format_reason(table: dict[str, Array], best: int, votes: dict[str, int]) -> str:
    k, silhouette, stability = (table[name][best] for name in ("k", "silhouette", "stability"))
    n_votes = list(votes.values()).count(k)
    reason = (
        f"It has the best score, and is the first choice of {n_votes} of {len(votes)} criteria. "
        f"Its silhouette is {silhouette:.2f}, and its stability on subsamples {stability:.2f}."
    )
    if silhouette < 0.25:
        reason += " The clusters overlap heavily."
    return reason


@fill_docstring
def choose_k(
    X: ArrayLike,
    ks: Iterable[int] | int | None = None,
    method: str | Callable[[Array, int], Fit] | None = None,
    *,
    metric: MetricLike | None = None,
    scale: str | None = None,
    feature_weights: FeatureWeights | None = None,
    allow_missing: bool = False,
    sample_weight: ArrayLike | None = None,
    n_references: int = 5,
    n_subsamples: int = 3,
    rng: Any = None,
    n_threads: int | None = None,
    executor: Any = None,
) -> KChoice:
    """Cluster the rows into each of several numbers of clusters, and recommend one.

    Four criteria score each k: the silhouette, a penalized likelihood, the elbow of the scatter and
    the number of density modes. The best weighted mean is chosen if there is evidence of clusters:
    a density minimum, or a mixture that fits better than unimodal data with the same marginals.

    With ``method="gaussian_mixture"``, the lowest BIC chooses both k, from 1 and `ks`, and the
    covariance type.

    Parameters
    ----------
    X : array-like of shape (n, d)
        The rows, their condensed distances or, if `metric` is "precomputed", their square ones.
    ks : int or iterable of int, optional
        The numbers of clusters to try, or the largest. By default 2 to 10.
    method : str or callable, optional
        One of "kmeans", "kmedians", "kmedoids", "minibatch", "bisecting", "divisive",
        "gaussian_mixture" and the linkages, such as "ward". Or a function `method(X, k)` that
        returns labels or a fitted result. It gets an array of the scaled rows, or square distances
        under "gower" and "precomputed". By default "kmeans" for the Euclidean and cosine metrics,
        "kmedians" for "cityblock", "kmedoids" for "gower", and otherwise "average".
    metric : str or callable, optional
        A metric that `linkage` takes, or "precomputed". By default "euclidean", or "cityblock" for
        "kmedians".
    {scale}
    {feature_weights}
    {allow_missing}
    {sample_weight}
        Whole numbers count copies of the rows. Other weights are relative.
    n_references : int, default 5
        The number of samples of uniform noise for the gap statistic, at least 2.
    n_subsamples : int, default 3
        The number of refits on subsamples. Their mean adjusted Rand index with the full fit is the
        stability.
    {rng}
    {n_threads}
    {executor}

    Returns
    -------
    KChoice
        The scores of each k, and the recommended k with its labels and fitted model.

    Raises
    ------
    ValueError
        If a k is too large for the distinct rows or for the subsamples, or if the method does not
        take the metric.

    See Also
    --------
    stability : Whether other samples give the same clusters.
    fastclust.plot.choose_k : Draw the criteria against k.
    hdbscan : Dense regions at any radius.
    leiden : Communities of a neighbor graph.

    Notes
    -----
    The k on either side of `ks` is fitted too, for the elbow. Null samples and subsamples have at
    most 600 rows, or 60 for each cluster of the largest k if that is more.

    Weighted rows, and over 20,000 rows, are studied on a sample, and then every row is labeled. For
    k-medoids and trees the limit is 4,000 rows, and for a function there is none.

    Metrics other than "euclidean", "sqeuclidean", "cityblock", "chebyshev", "cosine" and
    "correlation" need the matrix of the distances among the studied rows.

    With missing values, the fits and the silhouette use the observed values, and the other scores
    impute from a similar row. If the numeric columns alone show no clusters,
    the BIC of latent classes of the categorical columns chooses k.

    {cite_rousseeuw}
    .. [2] Biernacki, Celeux and Govaert (2000), "Assessing a mixture model for clustering with the
       integrated completed likelihood".
    .. [3] Tibshirani, Walther and Hastie (2001), "Estimating the number of clusters in a data set
       via the gap statistic".

    Examples
    --------
    >>> noise = np.random.default_rng(0).normal(size=(90, 2))
    >>> choose_k(noise + np.repeat([[0, 0], [9, 0], [0, 9]], 30, axis=0), 5, rng=0).k
    3
    """
    workers, generator = ThreadExecutor(n_threads), as_generator(rng)
    n_references = as_count(n_references, "n_references", minimum=2)
    n_subsamples = as_count(n_subsamples, "n_subsamples")
    spec = resolve_study_spec(
        None, X, method, metric=metric, scale=scale, allow_missing=allow_missing
    )._replace(feature_weights=feature_weights)
    if feature_weights is not None and method == "gaussian_mixture":
        raise ValueError(
            "feature_weights does not apply to method='gaussian_mixture', which fits the variance "
            "of each feature. Leave out feature_weights."
        )
    population = Observations.from_input(
        X, spec, workers, sample_weight=sample_weight, accept_condensed=True
    )
    clustering = find_method(method, population.spec.metric)
    ks = _read_ks(ks)
    study = Sample.draw(population, clustering.compute_max_rows(population.n, max(ks or [0])))
    data = study.data
    points, source = embed_rows(data)
    ks, max_k = _resolve_ks(ks, points)
    if clustering.name == "gaussian_mixture":
        return choose_mixture(X, study, ks, max_k, generator, executor, n_threads)
    fitted_ks = sorted({*ks, max(2, ks[0] - 1), min(max_k, ks[-1] + 1)})  # for the elbow
    numbers, categories = split_columns(data, points)
    mode_rows = draw_fixed_indices(data.n, _MODE_ROWS_PER_CLUSTER * max(10, ks[-1]))
    size = _SAMPLE_ROWS_PER_CLUSTER * max(10, ks[-1])
    null_rows = (numbers or points).X  # the null models cannot draw categories
    sample = Observations(null_rows[draw_fixed_indices(data.n, size)], InputSpec(), None, workers)

    with Progress("choose k", 1 + n_subsamples + n_references, "data sets") as progress:

        def run_jobs(function: Any, jobs: list[Any]) -> list[Any]:
            run = partial(function, ks)
            return list(run_all(run, jobs, sample, generator, executor, n_threads, progress))

        all_fits = clustering.sweep(data, fitted_ks, generator, is_thorough=True)
        models = dict(zip(fitted_ks, all_fits, strict=True))
        scatters = [_compute_scatter(points, k, model) for k, model in models.items()]
        is_candidate = np.isin(fitted_ks, ks)
        fits = list(compress(scatters, is_candidate))
        table = {"k": np.array(ks)} | _compute_scores(fits, points, source)
        unexplained = np.array([fit.unexplained_share for fit in scatters])
        table["elbow"] = scoring.compute_elbows(fitted_ks, unexplained)[is_candidate]
        partitions = [fit.partition.codes[mode_rows] for fit in fits]
        table["peaks"], has_evidence = _count_modes(points.X[mode_rows], partitions, workers)
        progress.advance()

        scales = compute_principal_scales(null_rows)
        references = run_jobs(gap.simulate_uniform_null, [scales] * n_references)
        observed = gap.compute_ward_scatters(sample.dataset, ks)
        table["gap"], table["gap_error"] = gap.compute_gaps(observed, references)

        size = min(size, int(_SUBSAMPLE_FRACTION * points.n))
        subsamples = [generator.choice(points.n, size, replace=False) for _ in range(n_subsamples)]
        jobs = [data.take(rows).to_payload() for rows in subsamples]
        refits = run_jobs(partial(_fit_subsample, clustering), jobs)
    agreements = [
        [adjusted_rand_score(f.partition.codes[rows], r) for f, r in zip(fits, refit, strict=True)]
        for rows, refit in zip(subsamples, refits, strict=True)
    ]
    table["stability"] = np.mean(agreements, axis=0)

    scores = scoring.normalize_criteria(table)
    votes = {name: ks[score.argmax()] for name, score in scores.items()}
    table["score"] = scoring.combine_scores(scores)
    if categories:  # whose levels are modes even if they are independent
        has_evidence = (
            numbers is not None and _count_modes(numbers.X[mode_rows], partitions, workers)[1]
        )
    reason = _format_reason(table, int(table["score"].argmax()), votes) if has_evidence else None
    if not reason and numbers:
        reason = _find_weak_evidence(numbers.X[mode_rows], workers)
    if not reason and len(categories) > 1:
        columns = [codes[mode_rows] for codes in categories]
        starts = [np.zeros_like(partitions[0]), *partitions]
        bic = np.array([compute_class_bic(columns, start) for start in starts])
        if bic.argmin():
            table["score"], votes = scoring.scale_min_max(-bic[1:]), {"score": ks[bic[1:].argmin()]}
            reason = "It has the lowest BIC as a number of latent classes of the categories."
    best, *others = np.argsort(-table["score"], kind="stable").tolist()
    if reason:
        k, runner_up = ks[best], ks[others[0]] if others else None
    else:
        k, runner_up, tried = 1, ks[best], _format_range(ks)
        reason = f"There is no evidence for k in {tried}: unimodal data could give such clusters."
    reason += format_range_advice(ks, ks[best], votes, max_k)
    labels = fits[best].partition.codes
    labels, model, spec = build_model(X, clustering, study, k, models[ks[best]], labels)
    return KChoice(
        k, reason, labels, table, votes, runner_up, model, clustering.name, spec, study.rows
    )

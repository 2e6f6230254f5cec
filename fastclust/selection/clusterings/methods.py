"""The clustering methods that model selection supports. A new one is an entry in `METHODS`."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NamedTuple

from ... import hierarchy
from ..._core.arguments import check_choice
from ..._distances import CITYBLOCK, COSINE, EUCLIDEAN, GOWER, Metric
from ..._input import InputSpec, resolve_spec
from ...centroids import bisecting_kmeans, minibatch_kmeans
from ...medoids import KMedoidsResult
from ..observations import Observations
from . import fits, sweeps
from .fits import Fit, FitFunction, UserFunction

_MAX_LINEAR_ROWS, _MAX_QUADRATIC_ROWS = 20_000, 4000  # by the method's time complexity
_MIN_CLUSTER_ROWS = 50
_KMEANS_METRICS = EUCLIDEAN, COSINE
_EUCLIDEAN_LINKAGES = "ward", "centroid", "median"
_DEFAULT_METHODS: dict[Metric, str] = {
    **dict.fromkeys(_KMEANS_METRICS, "kmeans"),
    CITYBLOCK: "kmedians",
    GOWER: "kmedoids",
}


class ClusteringMethod(NamedTuple):
    """The fit functions of a method. Each returns all rows' labels, or a result that has them."""

    sweep: Callable[..., Sequence[Fit]]  # (data, ks, rng, is_thorough) -> a fit for each k
    fit_refined: FitFunction  # takes bootstrap counts, or None for all rows once
    run_once: FitFunction | None = None  # takes initial labels, or None for a random start
    metrics: tuple[Metric, ...] | None = None  # None for any metric, and for distances
    refit: Callable[..., hierarchy.Agglomeration] | None = None  # where `sweep` gives only labels
    name: str | None = None  # None for a user's function

    def compute_max_rows(self, n: int, k: int) -> int:
        """Return the size of a study's sample. A function may depend on density, so it gets all."""
        if self.name is None:
            return max(n, _MAX_LINEAR_ROWS)
        return max(_MAX_LINEAR_ROWS if self.metrics else _MAX_QUADRATIC_ROWS, _MIN_CLUSTER_ROWS * k)


def _make_method(fit: FitFunction, metrics: tuple[Metric, ...] | None = None) -> ClusteringMethod:
    """Return a method that fits each k separately."""
    return ClusteringMethod(partial(sweeps.fit_each, fit), fit, None, metrics)


def _make_linkage_method(name: str) -> ClusteringMethod:
    refit = partial(hierarchy.agglomerate, method=name)
    return ClusteringMethod(
        partial(sweeps.sweep_linkage, name), partial(fits.fit_linkage, name), refit=refit
    )


METHODS = {
    "kmeans": ClusteringMethod(
        sweeps.sweep_kmeans, fits.fit_refined_kmeans, fits.fit_kmeans_once, _KMEANS_METRICS
    ),
    "kmedians": _make_method(partial(fits.fit_best_of, fits.fit_kmedians), (CITYBLOCK,)),
    "kmedoids": _make_method(fits.fit_kmedoids),
    "minibatch": _make_method(partial(fits.fit_best_of, minibatch_kmeans), _KMEANS_METRICS),
    "bisecting": _make_method(partial(fits.fit_best_of, bisecting_kmeans), _KMEANS_METRICS),
    "gaussian_mixture": _make_method(partial(fits.fit_mixture, "full"), (EUCLIDEAN,)),
    "divisive": ClusteringMethod(
        sweeps.sweep_divisive, partial(fits.fit_repeated_rows, fits.fit_divisive)
    ),
    **{name: _make_linkage_method(name) for name in hierarchy.METHODS},
}


def get_default_metric(method: str | UserFunction | None) -> Metric:
    metrics = METHODS[method].metrics if isinstance(method, str) and method in METHODS else None
    return metrics[0] if metrics else EUCLIDEAN


def resolve_study_spec(
    result: Any, X: Any, method: str | UserFunction | None, **arguments: Any
) -> InputSpec:
    """Like `resolve_spec`, but a `metric` of None means that of `result`, or else of `method`."""
    if metric := arguments.pop("metric"):
        return resolve_spec(result, X, metric=metric, **arguments)
    spec = resolve_spec(result, X, **arguments)
    return spec._replace(metric=get_default_metric(method)) if spec.metric == EUCLIDEAN else spec


def get_covariance_type(result: Any) -> str | None:
    """Return the covariance type of a mixture or of a `KChoice` of one, and otherwise None."""
    return getattr(getattr(result, "model", result), "covariance_type", None)


def infer_method(result: Any, data: Observations) -> str | None:
    """Return the method that fitted `result`, if it is a mixture or k-means rejects the metric."""
    if get_covariance_type(result) and data.metric == EUCLIDEAN:
        return "gaussian_mixture"
    if data.metric in _KMEANS_METRICS:
        return None
    name = getattr(result, "_method_name", None) or getattr(result, "linkage", None)
    if isinstance(getattr(result, "_result", result), KMedoidsResult):
        name = "kmedoids"
    if name in _EUCLIDEAN_LINKAGES and not data.spec.metric.is_precomputed:
        return None
    return name if name in METHODS and METHODS[name].metrics is None else None


def find_method(
    method: str | UserFunction | None, metric: Metric, argument: str = "method"
) -> ClusteringMethod:
    """Look up `method`. The default is the one for `metric`, or else average linkage.

    A function is called as ``(X, starting labels)`` by `run_once`, and otherwise as ``(X, k)``.
    """
    if callable(method):
        fit = partial(fits.fit_repeated_rows, partial(fits.call_with_k, method))
        return ClusteringMethod(
            partial(sweeps.call_each, method), fit, partial(fits.call_with_start, method)
        )
    if method is None:
        return find_method(_DEFAULT_METHODS.get(metric, "average"), metric)
    check_choice(method, argument, tuple(METHODS))
    metrics = METHODS[method].metrics
    if metric.is_mixed and method in _EUCLIDEAN_LINKAGES:
        metrics = (EUCLIDEAN,)
    if metrics and metric not in metrics:
        problem = "X holds distances" if metric.is_precomputed else f"metric is {metric!r}"
        raise ValueError(
            f"The method {method!r} needs rows under the metric {' or '.join(map(repr, metrics))}, "
            f"but {problem}. Use 'kmedoids', or a linkage such as 'average'."
        )
    return METHODS[method]._replace(name=method)

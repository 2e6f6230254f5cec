"""The k-means estimators and `vq`, against the same calls in scikit-learn and SciPy."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np
from scipy.cluster import hierarchy, vq
from sklearn import cluster, datasets

import fastclust as fc

from ..realdata import load
from .checks import CheckResult, check_close, check_cost, check_equal
from .kmeans import Problems, format_title
from .timing import SCIPY, SKLEARN, THREADED_SCIPY, Benchmark, Case, Peer

_NATIVE = Peer("native call")


def _load_small_problems() -> Problems:
    yield "Iris", datasets.load_iris().data, 3
    yield "breast cancer", datasets.load_breast_cancer().data, 5
    yield "fashion50", load("fashion50", 2000), 10


def _load_large_problems() -> Problems:
    yield "cities", load("cities", 50_000, float), 100
    yield "flights", load("flights", 100_000, float), 8
    yield "fashion50", load("fashion50", 20_000, float), 100
    yield "tokens", load("tokens", 5000, float), 64


def _make_case(
    title: str, function: Callable, target: Any, peer_target: Any, peer: Peer = SKLEARN
) -> Case:
    """Compare `function(target)` with `function(peer_target)`."""
    check = partial(check_close, rtol=1e-6, atol=1e-4)  # the peers' distances near 0 are imprecise
    return Case(title, partial(function, target), {peer: partial(function, peer_target)}, check)


def _fit_estimator(name: str, X: np.ndarray, k: int, module: Any) -> Any:
    return getattr(module, name)(k, random_state=0).fit(X)


def _check_fit(actual: Any, expected: Any, *_: object) -> CheckResult:
    """Require equal labels, or no higher inertia if the peer left a center with no rows."""
    if len(np.unique(expected.labels_)) < expected.n_clusters:
        return check_cost(actual.inertia_, expected.inertia_)
    return check_equal(actual.labels_, expected.labels_)


def _fit_in_batches(X: np.ndarray, k: int, module: Any) -> np.ndarray:
    model = module.MiniBatchKMeans(k, random_state=0)
    for batch in np.array_split(X, min(20, len(X) // 50)):
        model.partial_fit(batch)
    return model.labels_


def _call_method(name: str, X: np.ndarray, model: Any) -> np.ndarray:
    return getattr(model, name)(X)


def generate_estimator_cases(problems: Problems) -> Iterator[Case]:
    for dataset_name, X, k in problems:
        title = format_title(dataset_name, X, k)
        for name in ("KMeans", "MiniBatchKMeans", "BisectingKMeans"):
            case = _make_case(f"{name}, {title}", partial(_fit_estimator, name, X, k), fc, cluster)
            yield case._replace(check=_check_fit)
        yield _make_case(f"partial_fit, {title}", partial(_fit_in_batches, X, k), fc, cluster)
        models = [module.KMeans(k, random_state=0).fit(X) for module in (fc, cluster)]
        for name in ("predict", "transform", "score"):
            yield _make_case(f"{name}, {title}", partial(_call_method, name, X), *models)


def generate_vq_cases(problems: Problems) -> Iterator[Case]:
    def run_restarts(X: np.ndarray, k: int, module: Any) -> np.ndarray:
        return module.kmeans(X, k, 2 if len(X) > 2000 else 20, 1e-3, rng=0)[0]

    functions = {
        "whiten": lambda X, k, module: module.whiten(X),
        "vq": lambda X, k, module: module.vq(X, X[-k:])[1],
        "kmeans": run_restarts,
        "kmeans2": lambda X, k, module: module.kmeans2(X, k, minit="points", rng=0)[1],
    }
    for dataset_name, X, k in problems:
        title = format_title(dataset_name, X, k)
        for name, function in functions.items():
            peer = SCIPY if name == "whiten" or X.shape[1] < 5 else THREADED_SCIPY
            yield _make_case(f"{name}, {title}", partial(function, X, k), fc.vq, vq, peer)


def generate_overhead_cases() -> Iterator[Case]:
    with fc.patch():
        patched_linkage, patched_k_means = hierarchy.linkage, cluster.k_means
    for dataset_name, X, k in _load_large_problems():
        title = format_title(dataset_name, X, k)
        peer_calls = {_NATIVE: lambda X=X, k=k: fc.kmeans(X, k, X[:k], tol=1e-4).labels}
        estimator = fc.KMeans(k, init=X[:k])
        yield Case(f"KMeans, {title}", partial(estimator.fit_predict, X), peer_calls, check_close)
        fit = partial(patched_k_means, X, k, init=X[:k])
        yield Case(f"patched k_means, {title}", lambda fit=fit: fit()[1], peer_calls, check_close)
    X = load("fashion50", 5000)
    for method in ("single", "average", "ward"):
        title = f"patched linkage, 5,000 fashion50, {method}"
        peer_calls = {_NATIVE: partial(fc.linkage, X, method)}
        yield Case(title, partial(patched_linkage, X, method), peer_calls, check_close)


BENCHMARKS = {
    "estimators-small": Benchmark(
        lambda: generate_estimator_cases(_load_small_problems()),
        "The k-means estimators on small tables.",
    ),
    "estimators-large": Benchmark(
        lambda: generate_estimator_cases(_load_large_problems()),
        "The k-means estimators on larger tables.",
    ),
    "vq-small": Benchmark(
        lambda: generate_vq_cases(_load_small_problems()), "`fastclust.vq` on small tables."
    ),
    "vq-large": Benchmark(
        lambda: generate_vq_cases(_load_large_problems()), "`fastclust.vq` on larger tables."
    ),
    "wrapper-overhead": Benchmark(
        generate_overhead_cases,
        "The time of an estimator or a patched function, divided by that of the native function.",
        is_slowdown=True,
    ),
}

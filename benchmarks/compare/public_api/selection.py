"""Model selection jobs. Each peer is a scikit-learn loop with equally many fits and scores."""

import itertools
from functools import partial
from typing import Any

import numpy as np
from sklearn import cluster, metrics

import fastclust as fc

from ..checks import CheckResult
from ..metrics import check_silhouettes
from .jobs import Job

_N_RUNS, _N_CLUSTERS = 10, 3


def _check_mean(name: str, atol: float, actual: float, expected: float, *_: object) -> CheckResult:
    """Compare two means of a few random runs. `atol` allows for their sampling error."""
    return CheckResult(abs(actual - expected) < atol, f"{name} {actual:.3f} against {expected:.3f}")


def _fit_sklearn(X: Any, k: int = _N_CLUSTERS, seed: int = 0, **options: Any) -> cluster.KMeans:
    return cluster.KMeans(k, random_state=seed, **options).fit(X)


def make_jobs(X: Any) -> dict[str, Job]:
    array, n_rows = np.asarray(X, float), len(X)
    labels = fc.kmeans(X, _N_CLUSTERS, rng=0).labels

    def compute_sklearn_silhouettes() -> list[float]:
        rng, k_values = np.random.default_rng(0), range(2, 6)
        null_samples = [rng.random(array.shape) for _ in range(5)]
        subsamples = [array[: n_rows * 4 // 5]] * 3
        for sample, k in itertools.product(null_samples + subsamples, k_values):
            _fit_sklearn(sample, k)
        return [metrics.silhouette_score(X, _fit_sklearn(X, k, n_init=3).labels_) for k in k_values]

    def run_once(over: str, seed: int) -> np.ndarray:
        rng = np.random.default_rng(seed)
        if over == "starts":
            groups = rng.permutation(n_rows) % _N_CLUSTERS
            init = [array[groups == group].mean(axis=0) for group in range(_N_CLUSTERS)]
            return _fit_sklearn(X, init=init).labels_
        if over == "resamples":
            return _fit_sklearn(array[rng.integers(n_rows, size=n_rows)], seed=seed).predict(array)
        return _fit_sklearn(X, seed=seed).labels_

    def compute_sklearn_stability(over: str) -> float:
        pairs = itertools.combinations([run_once(over, seed) for seed in range(_N_RUNS)], 2)
        return 2 * sum(1 - metrics.rand_score(*pair) for pair in pairs) / _N_RUNS**2

    def compute_stability(over: str) -> float:
        return fc.stability(X, _N_CLUSTERS, over=over, n_runs=_N_RUNS, rng=0).mean_coefficient

    def compute_null_explained_variance() -> float:
        """Average over Gaussian samples that have exactly the singular values of centered `X`."""
        singular_values = np.linalg.svd(array - array.mean(axis=0), compute_uv=False)[: n_rows - 1]
        draws = np.random.default_rng(0).standard_normal((9, n_rows, len(singular_values)))
        samples = (np.linalg.qr(draw - draw.mean(axis=0))[0] * singular_values for draw in draws)
        return np.mean(
            [
                1 - _fit_sklearn(sample).inertia_ / (n_rows * sample.var(axis=0).sum())
                for sample in samples
            ]
        )

    return {
        "choose_k": Job(
            partial(fc.choose_k, X, 5, rng=0), compute_sklearn_silhouettes, check_silhouettes
        ),
        "choose_k of mixtures": Job(
            partial(fc.choose_k, X, 3, method="gaussian_mixture", rng=0), None
        ),
        **{
            f"stability over {over}": Job(
                partial(compute_stability, over),
                partial(compute_sklearn_stability, over),
                partial(_check_mean, "mean coefficient", 0.15),
            )
            for over in ("starts", "restarts", "resamples")
        },
        "means_test": Job(
            lambda: fc.means_test(X, labels, null="gaussian", n_simulations=9, rng=0).noise_share,
            compute_null_explained_variance,
            partial(_check_mean, "null explained variance", 0.05),
        ),
    }

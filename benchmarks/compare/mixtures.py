"""Gaussian mixtures against scikit-learn, for equal iterations from the same start."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
from sklearn.mixture import GaussianMixture

import fastclust as fc

from ..suites.common import make_blobs
from .checks import CheckResult
from .neighbors import load_rows
from .timing import SKLEARN, Benchmark, Case, Peer, time_once

_N_ITER = 10
_ATOL = {np.dtype(np.float64): 1e-7, np.dtype(np.float32): 1e-3}  # of a log-likelihood per feature
# (name, rows, features, dtype, covariance type, components)
_PROBLEMS = [
    ("cities", 100_000, 2, np.float64, "full", 50),
    ("flights", 100_000, 8, np.float64, "full", 16),
    ("blobs", 50_000, 10, np.float64, "full", 32),
    ("fashion50", 30_000, 30, np.float64, "full", 20),
    ("sentences", 20_000, 64, np.float64, "full", 16),
    ("fashion50", 60_000, 50, np.float64, "diag", 48),
    ("sentences", 20_000, 384, np.float32, "diag", 256),
    ("blobs", 20_000, 512, np.float64, "diag", 64),
]


def continue_fit(start: fc.GaussianMixtureResult, X: Any) -> fc.GaussianMixtureResult:
    return fc.gaussian_mixture(
        X, start.n_clusters, start.covariance_type, init=start, max_iter=_N_ITER, tol=0
    )


def continue_sklearn_fit(start: fc.GaussianMixtureResult, X: np.ndarray) -> GaussianMixture:
    if start.covariance_type == "full":
        inverses = np.linalg.inv(start.covariances)
        precisions = (inverses + inverses.mT) / 2  # scikit-learn checks the symmetry
    else:
        precisions = 1 / start.covariances
    return GaussianMixture(
        start.n_clusters,
        covariance_type=start.covariance_type,
        tol=0,
        max_iter=_N_ITER,
        init_params="random_from_data",  # the cheapest, since the next three replace its result
        weights_init=start.weights.astype(X.dtype),
        means_init=start.means.astype(X.dtype),
        precisions_init=precisions.astype(X.dtype),
    ).fit(X)


def check_likelihood(
    X: np.ndarray, actual: fc.GaussianMixtureResult, expected: GaussianMixture, peer: Peer
) -> CheckResult:
    difference = actual.log_likelihood / len(X) - expected.score(X)
    is_equal = abs(difference) < _ATOL[X.dtype] * X.shape[1]
    return CheckResult(is_equal, f"log-likelihood {difference:+.0e}")


def generate_cases() -> Iterator[Case]:
    for name, n_rows, n_features, dtype, covariance_type, k in _PROBLEMS:
        X = make_blobs(n_rows, n_features) if name == "blobs" else load_rows(name, n_rows)[1]
        X = fc.standardize(X[:, :n_features].astype(float)).astype(dtype, order="C")
        start = fc.gaussian_mixture(X, k, covariance_type, max_iter=1, tol=0, rng=0)
        yield Case(
            f"{covariance_type}, {name}, {len(X):,} × {n_features} {X.dtype}, k = {k}",
            partial(continue_fit, start, X),
            {SKLEARN: time_once(partial(continue_sklearn_fit, start), X)},
            partial(check_likelihood, X),
        )


BENCHMARKS = {
    "mixtures": Benchmark(
        generate_cases,
        f"{_N_ITER} iterations of EM from the same parameters, and the final labels. The features "
        "are standardized, so that `reg_covar` means the same in both libraries. scikit-learn is "
        "timed once. The check gives the difference in the mean log-likelihood of a row. "
        "scikit-learn computes in float32 for such rows, and fastclust always in float64.",
        1.0,
    )
}

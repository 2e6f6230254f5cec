"""Parameters of the metrics that divide by the variances or the covariance of the features."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from .._kernels.jit import Array

_MIN_EIGENVALUE = 1e-11  # of the correlations, relative to the largest


def _check_no_constant_feature(X: Array, metric: str) -> None:
    if (is_constant := (X[0] == X).all(axis=0)).any():
        raise ValueError(
            f"Feature {is_constant.argmax()} of X is constant, so the covariance is singular and "
            f"the {metric} distance is undefined. Drop that feature."
        )


def invert_covariance(X: Array) -> Array:
    """Invert the covariance of `X`. Raise if it is singular, which `inv` may fail to detect."""
    _check_no_constant_feature(X, "mahalanobis")
    covariance = np.atleast_2d(np.cov(X.T))
    deviations = np.sqrt(covariance.diagonal())
    eigenvalues = np.linalg.eigvalsh(covariance / deviations / deviations[:, None])
    if not eigenvalues[0] > _MIN_EIGENVALUE * eigenvalues[-1]:
        raise ValueError(
            "The covariance of X is singular, so the mahalanobis distance is undefined: some "
            "feature is a linear combination of the others, as when they sum to 1, or there are "
            "too few rows. Drop such features, or give the matrix VI."
        )
    return np.linalg.inv(covariance)


def estimate_seuclidean_params(X: Array, params: Mapping[str, Any]) -> dict[str, Any]:
    if "V" in params:
        return {}
    _check_no_constant_feature(X, "seuclidean")
    return {"V": X.var(axis=0, ddof=1)}


def estimate_mahalanobis_params(X: Array, params: Mapping[str, Any]) -> dict[str, Any]:
    return {} if "VI" in params else {"VI": invert_covariance(X).T}

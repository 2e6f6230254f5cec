"""Evidence of clusters that overlap or are elongated, so that no partition shows a density minimum.

Every `X` here must come from `jitter_ties`.
"""

import warnings

import numpy as np
from scipy.special import ndtri

from ..._core.exceptions import ConvergenceWarning
from ..._core.threads import ThreadExecutor
from ..._kernels.jit import Array
from ...mixture import GaussianMixtureResult, gaussian_mixture
from ..null_models import draw_fixed_indices
from .density_modes import has_density_minimum

_MAX_COMPONENTS, _MAX_AXES, _ROWS_PER_AXIS = 4, 8, 12  # a larger mixture would fit noise
_MAX_BIC_ROWS = 1500  # with more, the BIC would detect any slight deviation from a null model
_ICA_ITERATIONS = 50


def _whiten_rows(X: Array) -> Array:
    """Return the leading principal components, with unit variance."""
    scores, scales, _ = np.linalg.svd(X - X.mean(axis=0), full_matrices=False)
    rank = np.count_nonzero(scales > 1e-6 * scales[0])
    return scores[:, : min(rank, _MAX_AXES, max(2, len(X) // _ROWS_PER_AXIS))] * len(X) ** 0.5


def _fit_mixture(
    X: Array, k: int, covariance_type: str, workers: ThreadExecutor
) -> GaussianMixtureResult:
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        return gaussian_mixture(
            X, k, covariance_type, n_init=3, reg_covar=0.01, rng=0, n_threads=workers.n_threads
        )


def _compute_independent_components(whitened: Array) -> Array:
    """Rotate by FastICA: Hyvärinen (1999), "Fast and robust fixed-point algorithms for ICA"."""
    rotation = np.eye(whitened.shape[1])
    for _ in range(_ICA_ITERATIONS):
        slopes = np.tanh(whitened @ rotation)
        update = whitened.T @ slopes - rotation * (1 - slopes**2).sum(axis=0)
        left, _, right = np.linalg.svd(update)
        rotation = left @ right
    return whitened @ rotation


def _rejects_gaussian_copula(X: Array, workers: ThreadExecutor) -> bool:
    """Whether two Gaussians have a lower BIC than one, once each column is made Gaussian."""
    scores = _whiten_rows(ndtri((X.argsort(axis=0).argsort(axis=0) + 0.5) / len(X)))
    one, two = (_fit_mixture(scores, k, "full", workers).bic for k in (1, 2))
    return two < one


def has_mixture_modes(X: Array, workers: ThreadExecutor) -> bool:
    """Whether a density minimum separates the components of a mixture with a shared covariance."""
    # On axes of equal variance, the initial k-means does not just cut the longest.
    X = _whiten_rows(X)
    for k in range(2, min(_MAX_COMPONENTS, len(X)) + 1):
        fit = _fit_mixture(X, k, "tied", workers)
        spherical = X @ np.linalg.inv(np.linalg.cholesky(fit.covariances)).T
        if has_density_minimum(spherical, fit.labels, workers):
            return True
    return False


def has_mixture_dependence(X: Array, workers: ThreadExecutor) -> bool:
    """Whether a mixture with full covariances fits better than two unimodal null models.

    Skew alone makes a mixture fit better than a Gaussian. So the null models are Gaussian copulas,
    which have any marginals: one on the columns, and one on the independent components.
    """
    if len(X) < 2 * _ROWS_PER_AXIS:  # a component could collapse onto a few rows
        return False
    X = X[draw_fixed_indices(len(X), _MAX_BIC_ROWS)][:, np.ptp(X, axis=0) > 0]
    return _rejects_gaussian_copula(X, workers) and _rejects_gaussian_copula(
        _compute_independent_components(_whiten_rows(X)), workers
    )

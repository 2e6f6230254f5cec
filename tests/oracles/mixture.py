"""Expectation-maximization for Gaussian mixtures, row by row, with NaN for a missing value."""

import numpy as np
from scipy.special import logsumexp


def expand_covariances(covariances, covariance_type, k, d):
    if covariance_type in ("full", "tied"):
        return np.broadcast_to(covariances, (k, d, d))
    return np.eye(d) * covariances.reshape(k, 1, -1)


def compute_log_densities(X, weights, means, covariances):
    """Return the (n, k) logs of each weight times the marginal density of the observed values."""
    out = np.empty((len(X), len(means)))
    for i, c in np.ndindex(out.shape):
        seen = ~np.isnan(X[i])
        residual, covariance = (X[i] - means[c])[seen], covariances[c][np.ix_(seen, seen)]
        distance = residual @ np.linalg.solve(covariance, residual)
        out[i, c] = (
            np.log(weights[c]) - (distance + np.linalg.slogdet(2 * np.pi * covariance)[1]) / 2
        )
    return out


def _condition(x, mean, covariance):
    """Return the mean and the covariance of a row, given its observed values."""
    seen = ~np.isnan(x)
    gain = np.linalg.solve(covariance[np.ix_(seen, seen)], covariance[seen]).T
    return mean + gain @ (x - mean)[seen], covariance - gain @ covariance[seen]


def take_em_step(X, row_weights, weights, means, covariances, covariance_type, added_variances):
    """Return the next weights, means and (k, d, d) covariances."""
    logs = compute_log_densities(X, weights, means, covariances)
    shares = np.exp(logs - logsumexp(logs, axis=1, keepdims=True)) * row_weights[:, None]
    new_means, new_covariances = [], []
    for c, share in enumerate(shares.T):
        rows, spreads = zip(*(_condition(x, means[c], covariances[c]) for x in X), strict=True)
        new_means.append(np.average(rows, axis=0, weights=share))
        squares = [np.outer(row - new_means[c], row - new_means[c]) for row in rows]
        new_covariances.append(np.average(np.add(squares, spreads), axis=0, weights=share))
    weights = shares.sum(axis=0) / shares.sum()
    full = np.array(new_covariances) + np.diag(added_variances)
    variances = np.diagonal(full, 0, 1, 2)
    constrained = {
        "full": full,
        "tied": np.average(full, axis=0, weights=weights),
        "diag": variances,
        "spherical": variances.mean(axis=1),
    }[covariance_type]
    return (
        weights,
        np.array(new_means),
        expand_covariances(constrained, covariance_type, *means.shape),
    )

"""Lloyd's loop over the values that are present, one feature at a time."""

import numpy as np


def compute_costs(X, centers, degree=2):
    return np.nansum(np.abs(X[:, None].astype(float) - centers) ** degree, axis=2)


def compute_location(values, weights, degree):
    """The weighted mean or median of the values present, or None. Weights are whole numbers."""
    values = values.astype(float).repeat(weights)
    values = values[~np.isnan(values)]
    return (np.mean if degree == 2 else np.median)(values) if len(values) else None


def compute_overall_center(X, weights, degree=2):
    return np.array([compute_location(feature, weights, degree) for feature in X.T])


def compute_centers(X, labels, weights, degree=2):
    centers = np.tile(compute_overall_center(X, weights, degree), (labels.max() + 1, 1))
    for c, j in np.ndindex(centers.shape):
        if (value := compute_location(X[labels == c, j], weights[labels == c], degree)) is not None:
            centers[c, j] = value
    return centers


def run_lloyd(X, rows, weights, degree=2):
    """The labels and centers at which a run from these rows ends, if no cluster empties."""
    centers = np.where(
        np.isnan(X[rows]), compute_overall_center(X, weights, degree), X[rows]
    ).astype(X.dtype)
    labels = None
    while not np.array_equal(labels, labels := compute_costs(X, centers, degree).argmin(axis=1)):
        centers = compute_centers(X, labels, weights, degree).astype(X.dtype)
    return labels, centers

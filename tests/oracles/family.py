"""The variants of k-means, by their definitions."""

import numpy as np

from tests.oracles.kmeans import compute_sq_distances


def _alternate(X, centers, distances, compute_center):
    while True:
        labels = distances(X, centers).argmin(axis=1)
        new = np.array([compute_center(X[labels == c]) for c in range(len(centers))])
        if np.array_equal(new, centers):
            return labels, centers, distances(X, centers).min(axis=1).sum()
        centers = new


def run_kmedians(X, centers):
    return _alternate(
        X,
        centers,
        lambda X, C: abs(X[:, None] - C).sum(axis=2),
        lambda rows: np.median(rows, axis=0),
    )


def _normalize(rows):
    return rows / np.linalg.norm(rows, axis=-1, keepdims=True)


def run_spherical(X, centers):
    return _alternate(
        _normalize(X),
        _normalize(centers),
        lambda X, C: 1 - X @ C.T,
        lambda rows: _normalize(rows.sum(axis=0)),
    )


def run_macqueen(X, k):
    """From the first k rows, with every mean computed again for every row."""
    labels = np.r_[np.arange(k), np.full(len(X) - k, -1)]
    while True:
        before = labels.copy()
        for i in range(len(X)):
            means = np.array([X[labels == c].mean(axis=0) for c in range(k)])
            labels[i] = compute_sq_distances(X[i : i + 1], means).argmin()
        if np.array_equal(before, labels):
            return labels


def compute_scatter(X, labels, weights):
    parts = [(X[labels == c], weights[labels == c]) for c in np.unique(labels)]
    return sum(w @ ((rows - np.average(rows, 0, w)) ** 2).sum(axis=1) for rows, w in parts)


def find_best_single_move(X, labels, weights):
    """The minimum scatter after moving one row."""
    rows = np.arange(len(X))
    moves = (np.where(rows == i, c, labels) for i in rows for c in np.unique(labels))
    return min(compute_scatter(X, moved, weights) for moved in moves)


def compute_running_means(batches, centers):
    members = [[] for _ in centers]
    for batch in batches:
        for row, label in zip(
            batch, compute_sq_distances(batch, centers).argmin(axis=1), strict=True
        ):
            members[label].append(row)
        centers = np.array([np.mean(rows, axis=0) for rows in members])
    return centers


def run_bisecting(X, k):
    """The centers from always splitting the most scattered cluster, from its first two rows."""
    parts = [X]
    while len(parts) < k:
        index = int(np.argmax([part.var(axis=0).sum() * len(part) for part in parts]))
        rows = parts[index]
        labels = _alternate(rows, rows[:2], compute_sq_distances, lambda side: side.mean(axis=0))[0]
        parts[index : index + 1] = [rows[labels == 0], rows[labels == 1]]
    return np.array([part.mean(axis=0) for part in parts])

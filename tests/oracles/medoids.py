"""k-medoids by its definition."""

import numpy as np


def compute_loss(D, medoids, weights):
    return float(weights @ D[:, medoids].min(axis=1))


def find_best_swap_loss(D, medoids, weights):
    """The lowest loss after one medoid is exchanged for any row of positive weight."""
    losses = []
    for index in range(len(medoids)):
        remaining = D[:, np.delete(medoids, index)].min(axis=1, initial=np.inf)
        losses += [weights @ np.minimum(remaining, D[:, row]) for row in np.flatnonzero(weights)]
    return min(losses)


def build_greedily(D, k, weights):
    medoids = []
    for _ in range(k):
        candidates = [row for row in np.flatnonzero(weights) if row not in medoids]
        medoids.append(min(candidates, key=lambda row: compute_loss(D, [*medoids, row], weights)))
    return medoids


def move_medoids_within_clusters(D, medoids, weights):
    labels = D[:, medoids].argmin(axis=1)
    clusters = [np.flatnonzero((labels == i) & (weights > 0)) for i in range(len(medoids))]
    return [min(rows, key=lambda row: weights[rows] @ D[row, rows]) for rows in clusters]

"""Lloyd's algorithm and greedy k-means++, with every distance computed and every mean exact."""

import math
from fractions import Fraction
from types import SimpleNamespace

import numpy as np


def compute_sq_distances(X, centers):
    X = np.asarray(X, np.float64)
    return np.array([((X - center) ** 2).sum(axis=1) for center in centers]).T


def find_nearest(X, centers):
    return compute_sq_distances(X, centers).argmin(axis=1)


def sum_exactly(terms):
    """The sum as a fraction, peeled off one correctly rounded part at a time."""
    terms, total = terms.tolist(), Fraction(0)
    while part := math.fsum(terms):
        total += Fraction(part)
        terms.append(-part)
    return total


def compute_mean(X, weights):
    if np.isin(weights, (0, 1)).all():
        return [float(sum_exactly(column * weights) / sum_exactly(weights)) for column in X.T]
    fractions = [Fraction(weight) / sum_exactly(weights) for weight in weights.tolist()]
    return [float(np.dot(fractions, [*map(Fraction, column)])) for column in X.T.tolist()]


def fill_empty_clusters(X, centers, labels, weights):
    """Move the farthest rows to the empty clusters, without emptying others."""
    members = labels.copy()
    empty = [c for c in range(len(centers)) if not weights[labels == c].any()]
    distances = ((X - centers[labels]) ** 2).sum(axis=1) * (weights > 0)
    for row in np.argsort(-distances, kind="stable"):
        if empty and distances[row] > 0 and np.count_nonzero(weights[members == labels[row]]) > 1:
            members[row] = empty.pop(0)
    return members


def run_lloyd(X, init, weights=None, max_iter=300):
    dtype, X, centers = X.dtype, X.astype(np.float64), init.astype(np.float64)
    weights = np.ones(len(X)) if weights is None else weights
    labels, members, n_iter = find_nearest(X, centers), None, 0
    while n_iter < max_iter:
        n_iter += 1
        before, members = members, fill_empty_clusters(X, centers, labels, weights)
        if np.array_equal(labels, before) and np.array_equal(labels, members):
            break
        for c in np.unique(members[weights > 0]):
            centers[c] = np.array(compute_mean(X[members == c], weights[members == c]), dtype)
        labels = find_nearest(X, centers)
    inertia = math.fsum(weights * compute_sq_distances(X, centers).min(axis=1))
    return SimpleNamespace(labels=labels, centers=centers, inertia=inertia, n_iter=n_iter)


def run_kmeans_plusplus(X, n_clusters, rng, weights=None):
    weights = np.ones(len(X)) if weights is None else weights

    def draw(frequencies, uniforms):
        return np.searchsorted(frequencies.cumsum(), uniforms * frequencies.sum(), "right")

    seeds = [draw(weights, rng.random())]
    min_sq_distances = compute_sq_distances(X, X[seeds])[:, 0]
    while len(seeds) < n_clusters:
        trials = draw(weights * min_sq_distances, rng.random(2 + int(math.log(n_clusters))))
        outcomes = np.minimum(min_sq_distances, compute_sq_distances(X, X[trials]).T)
        best = np.argmin([math.fsum(weights * outcome) for outcome in outcomes])
        seeds.append(trials[best])
        min_sq_distances = outcomes[best]
    return seeds

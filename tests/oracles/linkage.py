"""Agglomeration straight from the textbook, on a square matrix."""

from itertools import combinations

import numpy as np
from scipy.spatial.distance import squareform

SQUARED = ("ward", "centroid", "median")
COEFFICIENTS = {
    "single": lambda i, j, k: (0.5, 0.5, 0, -0.5),
    "complete": lambda i, j, k: (0.5, 0.5, 0, 0.5),
    "average": lambda i, j, k: (i / (i + j), j / (i + j), 0, 0),
    "weighted": lambda i, j, k: (0.5, 0.5, 0, 0),
    "flexible": lambda i, j, k: (0.625, 0.625, -0.25, 0),
    "centroid": lambda i, j, k: (i / (i + j), j / (i + j), -i * j / (i + j) ** 2, 0),
    "median": lambda i, j, k: (0.5, 0.5, -0.25, 0),
    "ward": lambda i, j, k: ((i + k) / (i + j + k), (j + k) / (i + j + k), -k / (i + j + k), 0),
}


def assert_valid_merges(Z, condensed, method):
    """Assert that each merge joined a closest pair at its moment, whichever way ties went."""
    power = 2 if method in SQUARED else 1
    coefficients = COEFFICIENTS.get(method, method)
    D = squareform(condensed) ** power
    n, tolerance = len(D), 1e-11 * D.max()
    indices, sizes, is_active = list(range(n)), np.ones(n), np.ones(n, bool)
    assert Z.shape == (n - 1, 4)
    assert sorted(Z[:, :2].ravel()) == list(range(2 * n - 2))
    for a, b, height, size in Z:
        assert a < b
        i, j = indices[int(a)], indices[int(b)]
        closest = D[np.outer(is_active, is_active) & ~np.eye(n, dtype=bool)].min()
        assert D[i, j] <= closest + tolerance
        assert abs(height**power - D[i, j]) <= tolerance
        alpha_i, alpha_j, beta, gamma = coefficients(sizes[i], sizes[j], sizes)
        merged = alpha_i * D[i] + alpha_j * D[j] + beta * D[i, j] + gamma * abs(D[i] - D[j])
        D[j] = D[:, j] = np.where(is_active, merged, 0)
        sizes[j] += sizes[i]
        is_active[i] = False
        indices.append(j)
        assert size == sizes[j]


def compute_labels(Z, n):
    """The partition after these merges, numbered by first appearance."""
    nodes = np.arange(n)
    for step, (a, b) in enumerate(Z[:, :2]):
        nodes[(nodes == a) | (nodes == b)] = n + step
    labels = {}
    return [labels.setdefault(node, len(labels)) for node in nodes]


def link_on_graph(D, linked, method):
    """Merge the closest clusters that share an edge, measuring all their pairs each time."""

    def distance(a, b):
        across = D[np.ix_(a, b)]
        if method != "ward":
            return {"single": np.min, "complete": np.max, "average": np.mean}[method](across)
        scatters = [(D[np.ix_(c, c)] ** 2).sum() / len(c) for c in (a + b, a, b)]
        return (scatters[0] - scatters[1] - scatters[2]) ** 0.5

    clusters, Z = {row: [row] for row in range(len(D))}, []
    while len(clusters) > 1:
        height, i, j = min(
            (distance(clusters[i], clusters[j]), i, j)
            for i, j in combinations(clusters, 2)
            if linked[np.ix_(clusters[i], clusters[j])].any()
        )
        clusters[len(D) + len(Z)] = clusters.pop(i) + clusters.pop(j)
        Z.append((i, j, height))
    return np.array(Z)

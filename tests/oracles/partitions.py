"""Partitions by their definitions."""

import itertools

import numpy as np


def compute_object_distances(a, b):
    """|A_x Δ B_x| for each object x."""
    objects = range(len(a))
    return [
        len({y for y in objects if a[y] == a[x]} ^ {y for y in objects if b[y] == b[x]})
        for x in objects
    ]


def compute_distance(a, b):
    return sum(compute_object_distances(a, b))


def enumerate_partitions(n):
    """Every partition of n objects, once."""
    for labels in itertools.product(*(range(i + 1) for i in range(n))):
        if all(labels[i] <= max(labels[:i]) + 1 for i in range(1, n)):
            yield labels


def run_lloyd_from_labels(X, labels):
    """Batch k-means from a partition, for data on which no cluster empties."""
    while True:
        means = np.array([X[labels == label].mean(axis=0) for label in np.unique(labels)])
        nearest = ((X[:, None] - means) ** 2).sum(axis=2).argmin(axis=1)
        if (nearest == labels).all():
            return labels
        labels = nearest

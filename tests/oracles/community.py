"""Modularity from a dense matrix, and its maximum by enumeration."""

import numpy as np


def compute_modularity(A, labels, resolution=1.0):
    strengths, is_same = A.sum(axis=1), np.equal.outer(labels, labels)
    return ((A - resolution * np.outer(strengths, strengths) / A.sum()) * is_same).sum() / A.sum()


def iter_partitions(n):
    if not n:
        yield []
        return
    for labels in iter_partitions(n - 1):
        for label in range(max(labels, default=-1) + 2):
            yield [*labels, label]


def maximize_modularity(A, resolution):
    return max(compute_modularity(A, labels, resolution) for labels in iter_partitions(len(A)))

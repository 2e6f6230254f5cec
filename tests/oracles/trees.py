"""Slow, obvious versions of the tree functions, and trees to try them on."""

from fractions import Fraction
from itertools import pairwise

import numpy as np
from scipy.cluster.hierarchy import linkage


def make_points(n, tied, seed=0):
    rng = np.random.default_rng(seed)
    return rng.integers(4, size=(n, 3)).astype(float) if tied else rng.normal(size=(n, 3))


def generate_trees(methods=("single", "complete", "ward", "centroid")):
    """Small trees, with and without ties, zero heights and (by centroid) inversions."""
    for method in methods:
        for n in (2, 3, 9, 60):
            for tied in (False, True):
                yield linkage(make_points(n, tied, seed=n), method)


def make_chain(n):
    """A tree of n - 1 levels, in which leaf i joins at height i."""
    steps = np.arange(1.0, n)
    return np.column_stack([steps, np.r_[0, n + steps[:-1] - 1], steps, steps + 1])


def list_members(Z):
    """The leaves under each node."""
    nodes = [[leaf] for leaf in range(len(Z) + 1)]
    for left, right in Z[:, :2].astype(int):
        nodes.append(nodes[left] + nodes[right])
    return nodes


def sum_path_distances(order, D):
    return sum(D[pair] for pair in pairwise(order))


def find_shortest_by_enumeration(Z, D):
    orders = [[[leaf]] for leaf in range(len(D))]
    for left, right in Z[:, :2].astype(int):
        orders.append([o for a in orders[left] for b in orders[right] for o in (a + b, b + a)])
    return min(sum_path_distances(order, D) for order in orders[-1])


def find_shortest_by_dynamic_programming(Z, D):
    """Each node keeps its shortest order between every two ends."""

    def min_plus(a, b):
        return np.array([(row[:, None] + b).min(axis=0) for row in a])

    leaves, tables = list_members(Z), [np.zeros((1, 1))] * len(D)
    for left, right in Z[:, :2].astype(int):
        between = D[np.ix_(leaves[left], leaves[right])]
        across = min_plus(min_plus(tables[left], between), tables[right])
        infinite = [np.full_like(tables[child], np.inf) for child in (left, right)]
        tables.append(np.block([[infinite[0], across], [across.T, infinite[1]]]))
    return tables[-1].min()


def run_diana(D):
    """The diameter of every cluster that DIANA splits, in exact arithmetic."""

    def mean(point, group):
        others = [other for other in group if other != point]
        return sum(Fraction(D[point, other]) for other in others) / len(others)

    diameters, pending = {}, [list(range(len(D)))]
    while pending:
        rest = sorted(pending.pop())
        if len(rest) == 1:
            continue
        diameters[frozenset(rest)] = D[np.ix_(rest, rest)].max()
        splinter = [rest.pop(np.argmax([mean(point, rest) for point in rest]))]
        while len(rest) > 1:
            gains = [mean(point, rest) - mean(point, splinter) for point in rest]
            if max(gains) <= 0:
                break
            splinter.append(rest.pop(np.argmax(gains)))
        pending += [splinter, rest]
    return diameters

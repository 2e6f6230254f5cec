"""The minimum cost of k clusters on a line, by the cubic dynamic program in exact fractions."""

from fractions import Fraction
from functools import cache

import numpy as np


def _sort_pairs(values, weights):
    weights = [1] * len(values) if weights is None else weights
    pairs = zip(values, weights, strict=True)
    return sorted((Fraction(float(x)), Fraction(float(w))) for x, w in pairs if w)


def _compute_cost(pairs, degree):
    total_weight = sum(w for _, w in pairs)
    if degree == 2:
        center = sum(x * w for x, w in pairs) / total_weight
    else:
        below = 0
        center = next(x for x, w in pairs if 2 * (below := below + w) >= total_weight)
    return sum(w * abs(x - center) ** degree for x, w in pairs)


def compute_min_costs(values, weights, degree):
    """A list of the optima for 1, 2, ... clusters, up to one for each row that has weight."""
    pairs = _sort_pairs(values, weights)
    cost = cache(lambda start, stop: _compute_cost(pairs[start:stop], degree))

    @cache
    def find_minimum(k, stop):
        if k == 1:
            return cost(0, stop)
        return min(find_minimum(k - 1, start) + cost(start, stop) for start in range(k - 1, stop))

    return [find_minimum(k, len(pairs)) for k in range(1, len(pairs) + 1)]


def compute_partition_cost(values, weights, labels, degree):
    """Around the exact centers of the labeled clusters."""
    members = (labels == label for label in set(labels))
    clusters = (_sort_pairs(values[m], None if weights is None else weights[m]) for m in members)
    return sum(_compute_cost(pairs, degree) for pairs in clusters if pairs)


def compute_min_costs_float64(values, degree):
    """Like `compute_min_costs`, for more values. Each interval cost is computed in float64."""
    values, n, center = np.sort(values), len(values), np.mean if degree == 2 else np.median
    costs = np.full((n + 1, n + 1), np.inf)
    for length in range(1, n + 1):
        runs, starts = (
            np.lib.stride_tricks.sliding_window_view(values, length),
            np.arange(n + 1 - length),
        )
        differences = abs(runs - center(runs, axis=1, keepdims=True))
        costs[starts, starts + length] = (differences**degree).sum(axis=1)
    totals = [costs[0]]
    for _ in range(n - 1):
        totals.append((totals[-1][:, None] + costs).min(axis=0))
    return [total[n] for total in totals]

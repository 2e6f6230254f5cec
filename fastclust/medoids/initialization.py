"""The named `init` methods, which choose the initial medoids from a square matrix of distances.

They are defined as in scikit-learn-extra, and make the same draws from a `RandomState`'s bit
generator. A row of weight 0 is never chosen.
"""

import math
from collections.abc import Callable

import numpy as np

from .._core.threads import ThreadExecutor
from .._kernels.jit import Array
from .fasterpam import SwapTable

type Initializer = Callable[[Array, Array, int, np.random.Generator, ThreadExecutor], Array]


def _sum_distances(D: Array, weights: Array) -> Array:
    return np.where(weights > 0, np.einsum("ij,j->i", D, weights), np.inf)


def _draw_rows(weights: Array, size: int | None, rng: np.random.Generator) -> Array:
    """Draw `size` different indices, or one if it is None, in proportion to `weights`."""
    rows = np.flatnonzero(weights)
    probabilities = weights[rows] / weights.sum() if np.ptp(weights[rows]) else None
    legacy_rng = np.random.RandomState(rng.bit_generator)
    return legacy_rng.choice(rows, size, replace=size is None, p=probabilities)


def _select_plusplus(
    D: Array, weights: Array, k: int, rng: np.random.Generator, workers: ThreadExecutor
) -> Array:
    """Greedy k-means++ (Arthur and Vassilvitskii, 2007) on the squared distances."""
    medoids, legacy_rng = [_draw_rows(weights, None, rng)], np.random.RandomState(rng.bit_generator)
    min_distances = np.where(weights > 0, D[medoids[0]].clip(0), 0).astype(np.float64)
    for _ in range(1, k):
        min_distances[medoids[-1]] = 0
        if not (scale := min_distances.max()):  # the remaining rows duplicate the medoids
            return np.append(medoids, np.setdiff1d(np.flatnonzero(weights), medoids))[:k]
        # Dividing by `scale` keeps the squares from overflowing.
        cdf = (weights * (min_distances / scale) ** 2).cumsum()
        draws = legacy_rng.random_sample(2 + int(math.log(k)))
        candidates = np.searchsorted(cdf / cdf[-1], draws, "right")
        distances = np.minimum(min_distances, D[candidates].clip(0))
        best = (weights * (distances / scale) ** 2).sum(axis=1).argmin()
        medoids.append(candidates[best])
        min_distances = distances[best]
    return np.array(medoids)


def _select_greedily(
    D: Array, weights: Array, k: int, rng: np.random.Generator, workers: ThreadExecutor
) -> Array:
    """BUILD (Kaufman and Rousseeuw, 1990): add the row that lowers the loss most, k times."""
    medoids = np.array([_sum_distances(D, weights).argmin()])
    for _ in range(1, k):
        table = SwapTable(D, weights, medoids, workers)
        table.recompute(np.arange(len(D)), weights)
        candidates = np.setdiff1d(np.flatnonzero(weights), medoids)[::-1]  # the last wins a tie
        medoids = np.append(medoids, candidates[table.gains[candidates].argmax()])
    return medoids


INITIALIZERS: dict[str, Initializer] = {
    "random": lambda D, weights, k, rng, workers: _draw_rows(weights, k, rng),
    "heuristic": lambda D, weights, k, *_: np.argpartition(_sum_distances(D, weights), k - 1)[:k],
    "k-medoids++": _select_plusplus,
    "build": _select_greedily,
}

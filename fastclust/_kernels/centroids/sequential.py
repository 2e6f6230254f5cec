"""Sequential k-means (MacQueen, Hartigan): both means are updated as soon as a row moves."""

from typing import NamedTuple

import numpy as np

from ..argmin import find_argmin
from ..distances.pairwise import WIDTH, EuclideanDistance, compute_row_to_tile
from ..jit import Array, inline, kernel
from ..simd import bits, load, minimum, splat, store


class RunningMeans(NamedTuple):
    packed: Array  # the centers, padded with infinity
    cluster_weights: Array  # of the clusters, padded with ones
    counts: Array  # of the rows with positive weight in each cluster
    costs: Array  # a buffer, padded for `find_argmin`


@inline
def _update_mean(means: RunningMeans, c: int, x: Array, weight: float) -> None:
    """Add row `x` to cluster `c`, or remove it if `weight` is negative."""
    means.cluster_weights[c] += weight
    means.counts[c] += 1 if weight > 0 else -1
    center, step = means.packed[c // WIDTH, :, c % WIDTH], weight / means.cluster_weights[c]
    for j in range(len(x)):
        center[j] += (x[j] - center[j]) * step


@inline
def _exceeds_rounding(x: Array, old_cost: float, new_cost: float, factor: float) -> bool:
    """Return whether the gain exceeds the means' rounding error. A smaller one could cycle."""
    sq_norm = 0.0
    for value in x:
        sq_norm += np.float64(value) ** 2
    return old_cost - new_cost > 2.0**-48 * factor * (
        old_cost + np.sqrt(old_cost) * np.sqrt(sq_norm)
    )


@kernel
def reassign_rows(
    rows: Array, X: Array, weights: Array, labels: Array, means: RunningMeans, use_hartigan: bool
) -> int:
    """Move each of `rows` to its nearest mean, and return the move count.

    If `use_hartigan`, move it to the cluster that decreases the inertia most. A label of -1 means
    that the row is unassigned.
    """
    costs, totals, n_moves = means.costs, means.cluster_weights, 0
    for i in rows:
        x, weight, label = X[i], weights[i], labels[i]
        if (
            label >= 0
            and weight
            and (means.counts[label] == 1 or totals[label] - weight < 1e-9 * weight)
        ):
            continue
        min_costs = splat(np.inf, WIDTH)
        for t in range(len(means.packed)):
            squared = compute_row_to_tile(EuclideanDistance(False, 1.0), x, means.packed, t)
            if use_hartigan and weight:
                tile_weights = load(totals, t * WIDTH, WIDTH)
                squared *= tile_weights / (tile_weights + weight)
            store(costs, t * WIDTH, squared)
            min_costs = minimum(squared, min_costs)
        old_cost, factor = costs[label] if label >= 0 else np.inf, 1.0
        if use_hartigan and weight:
            factor = (totals[label] + weight) / (totals[label] - weight)
            costs[label] = old_cost = old_cost * factor
        if not bits(min_costs < old_cost):
            continue
        best = find_argmin(costs)
        if label < 0 or (
            costs[best] < old_cost and _exceeds_rounding(x, old_cost, costs[best], factor)
        ):
            if weight:
                if label >= 0:
                    _update_mean(means, label, x, -weight)
                _update_mean(means, best, x, weight)
            labels[i] = best
            n_moves += 1
    return n_moves

"""Breathing k-means: move centers from the lowest-utility clusters to the highest-cost ones.

Each cycle adds centers ("breathes in"), runs Lloyd iterations, removes as many centers ("breathes
out"), and iterates again. A cycle that fails halves that number. After Fritzke (2020), "Breathing
k-means", arXiv:2006.15666, with fewer iterations and a fixed number of cycles.
"""

import math

import numpy as np

from .._data.dense import DenseDataset
from .._data.labels import sort_by_label
from .._data.matrix import as_read_only
from .._distances import MetricSpace
from .._kernels.jit import Array
from ..neighbors.tile_quantizer import TileIndex
from .init import Start
from .lloyd import Fit
from .objectives import Objective
from .policy import Policy
from .restarts import fit_from_centers

_N_CYCLES = 8
_MAX_ITER = 12  # after each addition or removal
_INITIAL_MOVED_FRACTION = 0.2  # of the centers
_ACCEPTANCE_RTOL = 0.001  # for what more iterations would still gain


def _add_centers(data: DenseDataset, fit: Fit, count: int, rng: np.random.Generator) -> Array:
    """Add a center to each of the `count` highest-cost clusters, toward a row sampled by cost."""
    costs = data.apply_weights(data.compute_sq_distances(fit.centers, fit.labels))
    worst = np.argsort(-np.bincount(fit.labels, costs, len(fit.centers)), kind="stable")[:count]
    order, ends = sort_by_label(fit.labels, len(fit.centers))
    cumulative = np.append(0, costs[order].cumsum())
    low, high = cumulative[(ends - fit.sizes)[worst]], cumulative[ends[worst]]
    indices = order[cumulative[1:-1].searchsorted(low + (high - low) * rng.random(count), "right")]
    # Near the old center, the new one splits the cluster instead of capturing a single row.
    added = fit.centers[worst] + (data.get_rows(indices) - fit.centers[worst]) / 3
    return np.vstack([fit.centers, data.units.round_centers(added)])


def _remove_centers(data: DenseDataset, fit: Fit, n_clusters: int) -> Array:
    """Remove the lowest-utility centers, but protect the nearest neighbor of each removed one."""
    centers, k, workers = fit.centers, len(fit.centers), data.workers
    index = TileIndex(centers, data.quantizer, workers)
    to_second = index.bound_second_nearest(data.for_kernels, fit.labels, np.ones(k), workers)
    losses = to_second - data.compute_sq_distances(centers, fit.labels)
    utilities = np.bincount(fit.labels, data.apply_weights(losses), k)
    space = MetricSpace.from_points(as_read_only(centers))
    for _ in range(k - n_clusters):
        removed = utilities.argmin()
        distances = space.compute_cross(centers[removed : removed + 1], workers)[0]
        utilities[removed] = np.inf
        utilities[np.where(utilities < np.inf, distances, np.inf).argmin()] = np.finfo(float).max
    return centers[utilities < np.inf]


def run_breathing(
    data: DenseDataset, objective: Objective, fit: Fit, rng: np.random.Generator
) -> Array:
    """Return centers from which Lloyd's algorithm is likely to reach a lower inertia than `fit`."""

    def fit_briefly(centers: Array) -> Fit:
        return fit_from_centers(data, objective, Start(centers), Policy(_MAX_ITER))

    k = len(fit.centers)
    n_moved = min(math.ceil(k * _INITIAL_MOVED_FRACTION), data.n - k)
    for cycle in range(_N_CYCLES):
        if not n_moved or not fit.inertia:
            break
        enlarged = fit_briefly(_add_centers(data, fit, n_moved, rng))
        candidate = fit_briefly(_remove_centers(data, enlarged, k))
        if candidate.inertia < fit.inertia * (1 + _ACCEPTANCE_RTOL * (1 - cycle / _N_CYCLES)):
            fit = candidate
        else:
            n_moved = -(-n_moved // 2)
    return fit.centers

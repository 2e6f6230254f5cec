"""The search for labels that satisfy weight limits, from labels that nearly do.

Yagiura, Yamaguchi and Ibaraki (1999), "A variable depth search algorithm for the generalized
assignment problem", also combines shifts and swaps with penalties for infeasibility.
"""

import heapq

import numpy as np

from ..._data.labels import sort_by_label
from ..._kernels.centroids.weight_repair import (
    ClusterLoads,
    MovableRows,
    add_rows,
    apply_best_moves,
)
from ..._kernels.jit import Array
from .weight_limits import WeightLimits

_MIN_ROWS_PER_CLUSTER, _MAX_ROWS_PER_CLUSTER = 4, 128
_MAX_COST_ENTRIES = 2**21
_MAX_REPETITIONS, _REPETITION_BUDGET = 8, 2**10  # the latter in cost entries
_MAX_SWEEPS = 2000
_MAX_PENALTY_INCREASES = 300


def select_movable_rows(labels: Array, margins: Array, k: int) -> Array:
    """Return the rows of lowest margin in each cluster."""
    count = np.clip(_MAX_COST_ENTRIES // k**2, _MIN_ROWS_PER_CLUSTER, _MAX_ROWS_PER_CLUSTER)
    order, ends = sort_by_label(labels, k)
    selected = [
        np.sort(rows[np.argpartition(margins[rows], count)[:count]]) if len(rows) > count else rows
        for rows in np.split(order, ends[:-1])
    ]
    return np.concatenate(selected)


def _search_moves(
    costs: Array, weights: Array, labels: Array, loads: ClusterLoads, rng: np.random.Generator
) -> None:
    """Descend until a local minimum is feasible, or the search reaches its limits.

    At any other minimum, the penalties of the violated clusters increase, which passes their excess
    to a neighbor.
    """
    limits, increase_count = WeightLimits(loads.min_weights, loads.max_weights), 0
    k = len(loads.weights)
    members = np.empty((k, 2 * np.bincount(labels).max() + _MAX_ROWS_PER_CLUSTER), np.intp)
    rows = MovableRows(costs, weights, labels, members, np.zeros(k, int), np.full((k, k), np.inf))
    add_rows(rows)
    for _ in range(_MAX_SWEEPS):
        apply_best_moves(rows, loads)
        if not loads.is_active.any():
            loads.is_active[:] = limits.compute_violations(loads.weights) > 0
            if not loads.is_active.any() or increase_count == _MAX_PENALTY_INCREASES:
                return
            # Random factors keep the search from cycling.
            loads.penalties[loads.is_active] *= rng.uniform(1.2, 2.5, loads.is_active.sum())
            increase_count += 1


def repair_labels(
    labels: Array,
    weights: Array,
    limits: WeightLimits,
    rows: Array,
    sq_distances: Array,
    prices: Array,
    penalty: float,
) -> None:
    """Relabel `rows`, which have these `sq_distances`, to lower the violations and the cost.

    Few rows allow few moves, and so have many local minima. Their search is repeated after
    random perturbations.
    """
    k, rng = len(prices), np.random.default_rng(0)
    row_weights, row_labels = weights[rows], labels[rows]
    fixed_totals = np.bincount(labels, weights, k) - np.bincount(row_labels, row_weights, k)
    costs, best = (sq_distances + prices) * row_weights[:, None], (np.inf, np.inf)
    for _ in range(np.clip(_REPETITION_BUDGET // costs.size, 1, _MAX_REPETITIONS)):
        totals = fixed_totals + np.bincount(row_labels, row_weights, k)
        loads = ClusterLoads(totals, *limits, prices, np.full(k, penalty), np.ones(k, bool))
        _search_moves(costs, row_weights, row_labels, loads, rng)
        cost = (sq_distances[np.arange(len(rows)), row_labels] * row_weights).sum()
        if (score := (limits.compute_violations(totals).sum(), cost)) < best:
            best, labels[rows] = score, row_labels
        row_labels[rng.integers(len(rows), size=2 * k)] = rng.integers(k, size=2 * k)
        penalty *= 16  # or the descent would undo the perturbation


def pack_rows(weights: Array, limits: WeightLimits) -> Array:
    """Put each row, the heaviest first, in the cluster that is furthest below its target weight.

    Graham (1969), "Bounds on multiprocessing timing anomalies".
    """
    (lower, upper), labels = limits, np.empty(len(weights), np.int32)
    targets = lower + (upper - lower) * (weights.sum() - lower.sum()) / (upper - lower).sum()
    heap = sorted(zip((-targets).tolist(), range(len(targets)), strict=True))
    for row in np.argsort(-weights, kind="stable"):
        excess, labels[row] = heap[0]
        heapq.heapreplace(heap, (excess + weights[row], heap[0][1]))
    return labels

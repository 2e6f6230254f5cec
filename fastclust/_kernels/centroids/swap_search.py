"""Local search for k-means that updates only the neighborhood of a change.

Each row stores its second-best cluster, and is reevaluated only once the means of its two clusters
have drifted by more than the margin between them. A third mean may come closer undetected, so the
result is only an initialization for an exact run.

Work is counted in units of about the cost of checking one row's margin.
"""

from typing import Any, NamedTuple

import numpy as np

from ..argmin import find_argmin
from ..distances.pairwise import WIDTH, EuclideanDistance, compute_row_to_tile
from ..jit import Array, inline, kernel, routine
from ..simd import load, store

_MAX_SCANS = 100
_MAX_PAYBACK_SCANS = 15  # abort if this many scans at the last gain would not recover a swap's cost
_MAX_TOURNAMENT_SIZE = 6  # in the tournament selection of a swap
_LOCAL_SWAP_FRACTION = 0.4  # swaps that move a center into an adjacent cluster
UNIFORMS_PER_SWAP = 2 + 2 * _MAX_TOURNAMENT_SIZE
_as_index: Any = np.int64  # one type for all indices, so that each helper compiles once


class SwapSearchInput(NamedTuple):
    X: Array  # float64
    weights: Array  # positive, with a mean of 1
    row_work: int  # the work of comparing one row with all means


class SwapSolution(NamedTuple):
    buffer: Array  # all other fields are views of it, so that one loop copies them
    packed: Array  # the means, padded with infinity
    factors: Array  # w / (w + 1): cost per squared distance of adding a unit-weight row
    weights: Array
    counts: Array
    drift: Array  # the total path length of each mean
    limits: Array  # the summed drift of a row's two means at which it is reevaluated
    labels: Array
    second_labels: Array


class SwapWorkspace(NamedTuple):
    costs: Array  # of one row in each cluster, padded for `find_argmin`
    stale_rows: Array
    cumulative: Array  # over the rows
    cluster_costs: Array
    removal_costs: Array  # the increase in cost if a cluster's rows move to their second labels


@inline
def _compute_sq_distance(X: Array, i: int, packed: Array, c: int) -> float:
    total, tile, lane = 0.0, np.uint64(c) // np.uint64(WIDTH), np.uint64(c) % np.uint64(WIDTH)
    for j in range(X.shape[1]):
        total += (X[i, j] - packed[tile, j, lane]) ** 2
    return total


@inline
def _find_best_cluster(
    x: Array, packed: Array, cost_factors: Array, costs: Array, excluded: int
) -> int:
    for t in range(len(packed)):
        squared = compute_row_to_tile(EuclideanDistance(False, 1.0), x, packed, t)
        store(costs, t * WIDTH, squared * load(cost_factors, t * WIDTH, WIDTH))
    if excluded >= 0:
        costs[excluded] = np.inf
    return find_argmin(costs)


@routine
def _update_mean(
    data: SwapSearchInput, state: SwapSolution, c: int, i: int, weight: float
) -> float:
    """Add row `i` to cluster `c`, or remove it if `weight` < 0. Return the change in cost."""
    squared, old_weight = _compute_sq_distance(data.X, i, state.packed, c), state.weights[c]
    new_weight = state.weights[c] = old_weight + weight
    state.counts[c] += 1 if weight > 0 else -1
    state.factors[c], step = new_weight / (new_weight + 1), weight / new_weight
    mean = state.packed[c // WIDTH, :, c % WIDTH]
    for j in range(len(mean)):
        mean[j] += (data.X[i, j] - mean[j]) * step
    state.drift[c] += abs(step) * np.sqrt(squared)
    return squared * old_weight * step


@inline
def _move_row(data: SwapSearchInput, state: SwapSolution, i: int, target: int) -> float:
    old, weight = _as_index(state.labels[i]), data.weights[i]
    state.labels[i], state.second_labels[i], state.limits[i] = target, old, -np.inf
    change = _update_mean(data, state, old, i, -weight)
    return change + _update_mean(data, state, target, i, weight)


@inline
def _can_remove_row(state: SwapSolution, label: int, weight: float) -> bool:
    return state.counts[label] > 1 and state.weights[label] - weight > 1e-9 * weight


@inline
def _reassign_row(data: SwapSearchInput, state: SwapSolution, costs: Array, i: int) -> float:
    """Move row `i` to its second-best cluster if Hartigan's test passes. Return the cost change."""
    label, weight, change = _as_index(state.labels[i]), data.weights[i], 0.0
    second = state.second_labels[i] = _find_best_cluster(
        data.X[i], state.packed, state.factors, costs, label
    )
    new_cost = costs[second] * (state.weights[second] + 1) / (state.weights[second] + weight)
    old_cost = 0.0
    if _can_remove_row(state, label, weight):
        squared = _compute_sq_distance(data.X, i, state.packed, label)
        old_cost = squared * state.weights[label] / (state.weights[label] - weight)
    if new_cost < old_cost * (1 - 1e-12):
        change = _move_row(data, state, i, second)
    margin = abs(np.sqrt(new_cost) - np.sqrt(old_cost))
    state.limits[i] = state.drift[label] + state.drift[second] + margin
    return change


@routine
def _run_descent(
    data: SwapSearchInput, state: SwapSolution, workspace: SwapWorkspace, excess: float
) -> tuple[float, int]:
    """Move rows until none gains, or until recovering the `excess` cost is unlikely.

    Return the remaining excess and the work.
    """
    stale_rows, work = workspace.stale_rows, 0
    for _ in range(_MAX_SCANS):
        n_stale, gain = 0, 0.0
        for i in range(len(stale_rows)):  # a separate pass avoids an unpredictable branch
            stale_rows[n_stale] = i
            drift = state.drift[state.labels[i]] + state.drift[state.second_labels[i]]
            n_stale += drift > state.limits[i]
        for i in stale_rows[:n_stale]:
            gain -= _reassign_row(data, state, workspace.costs, _as_index(i))
        work += len(stale_rows) + n_stale * data.row_work
        excess -= gain
        if not gain > 0 or excess > _MAX_PAYBACK_SCANS * gain:
            break
    return excess, work


@routine
def _recompute_means(data: SwapSearchInput, state: SwapSolution, workspace: SwapWorkspace) -> float:
    """Recompute the means and costs without accumulated rounding error. Return the total cost."""
    X, weights = data.X, data.weights
    for c in range(len(state.weights)):
        state.weights[c] = state.counts[c] = 0
        workspace.cluster_costs[c] = workspace.removal_costs[c] = 0
    for i in range(len(X)):
        c = _as_index(state.labels[i])
        mean = state.packed[c // WIDTH, :, c % WIDTH]
        for j in range(len(mean)):
            mean[j] = (mean[j] if state.counts[c] else 0.0) + weights[i] * X[i, j]
        state.weights[c] += weights[i]
        state.counts[c] += 1
    for c, cluster_weight in enumerate(state.weights):
        state.factors[c] = cluster_weight / (cluster_weight + 1)
        for j in range(X.shape[1] if cluster_weight else 0):
            state.packed[c // WIDTH, j, c % WIDTH] /= cluster_weight
    total = 0.0
    for i in range(len(X)):
        c = _as_index(state.labels[i])
        cost = weights[i] * _compute_sq_distance(X, i, state.packed, c)
        second_sq = _compute_sq_distance(X, i, state.packed, _as_index(state.second_labels[i]))
        workspace.cluster_costs[c] += cost
        workspace.removal_costs[c] += weights[i] * second_sq - cost
        total = workspace.cumulative[i] = total + cost
    return total


@inline
def _relocate_center(data: SwapSearchInput, state: SwapSolution, c: int, seed: int) -> float:
    """Move the rows of cluster `c` to their second labels, and restart it from row `seed`."""
    labels, second_labels = state.labels, state.second_labels
    change, seed_label = 0.0, labels[seed]
    if seed_label != c:
        change += _move_row(data, state, seed, c)
    for i in range(len(labels)):
        if labels[i] == c and i != seed and _can_remove_row(state, c, data.weights[i]):
            change += _move_row(data, state, i, _as_index(second_labels[i]))
        if labels[i] == seed_label or second_labels[i] == seed_label or second_labels[i] == c:
            state.limits[i] = -np.inf
    return change


@inline
def _sample_swap(state: SwapSolution, workspace: SwapWorkspace, uniforms: Array) -> tuple[int, int]:
    """Select by tournament a cluster of low removal cost, and a costly row of a costly cluster."""
    cumulative, cluster_costs = workspace.cumulative, workspace.cluster_costs
    c = seed = -1
    for t in range(1 + int(uniforms[0] * _MAX_TOURNAMENT_SIZE)):
        other = int(uniforms[2 + 2 * t] * len(state.weights))
        row = np.searchsorted(cumulative[:-1], uniforms[3 + 2 * t] * cumulative[-1])
        if c < 0 or workspace.removal_costs[other] < workspace.removal_costs[c]:
            c = other
        if seed < 0 or cluster_costs[state.labels[row]] > cluster_costs[state.labels[seed]]:
            seed = row
    if uniforms[1] < _LOCAL_SWAP_FRACTION:
        c = _as_index(state.second_labels[seed])
    return c, seed


@routine
def _copy_array(source: Array, target: Array) -> None:
    for i in range(len(source)):
        target[i] = source[i]


@kernel
def run_swap_search(
    data: SwapSearchInput,
    best: SwapSolution,
    trial: SwapSolution,
    workspace: SwapWorkspace,
    uniforms: Array,
    budget: int,
) -> tuple[float, int]:
    """Descend from the means in `best`, then try one swap per row of `uniforms` within `budget`.

    Return the cost of `best` and the work.
    """
    n, d = data.X.shape
    for i in range(n):
        best.labels[i] = _find_best_cluster(
            data.X[i], best.packed, best.factors, workspace.costs, _as_index(-1)
        )
        best.second_labels[i], best.limits[i] = best.labels[i], -np.inf
    _recompute_means(data, best, workspace)
    work = n * (data.row_work + 4 * (d + 2)) + _run_descent(data, best, workspace, -np.inf)[1]
    cost = _recompute_means(data, best, workspace)
    for swap in range(len(uniforms)):
        if work >= budget:
            break
        c, seed = _sample_swap(best, workspace, uniforms[swap])
        if not _can_remove_row(best, _as_index(best.labels[seed]), data.weights[seed]):
            continue
        _copy_array(best.buffer, trial.buffer)
        change = _relocate_center(data, trial, c, seed)
        excess, descent_work = _run_descent(data, trial, workspace, change)
        work += descent_work + 3 * n
        if excess < -1e-10 * cost:
            # With a distant outlier the gain may be rounding error, so recompute the cost.
            if _recompute_means(data, trial, workspace) < cost:
                _copy_array(trial.buffer, best.buffer)
            cost = _recompute_means(data, best, workspace)
            work += 4 * n * (d + 2)
    return cost, work

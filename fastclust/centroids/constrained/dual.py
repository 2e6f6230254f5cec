"""Approximate dual variables (prices) of the size limits, by a damped Newton's method.

The Hessian of the dual is a graph Laplacian, whose edges are the boundaries between clusters. These
prices affect only the speed of the exact solver.

Kitagawa, Mérigot and Thibert (2019), "Convergence of a Newton algorithm for semi-discrete optimal
transport".
"""

from typing import NamedTuple

import numpy as np

from ..._kernels.centroids.newton_step import accumulate_boundaries, solve_laplacian
from ..._kernels.centroids.transport import PricedAssignment
from ..._kernels.jit import Array
from .candidates import CandidateLists
from .limits import SizeLimits

_MAX_ITERATIONS = 300
# Where equal rows cross a boundary together, no step reduces the surplus.
_MAX_STALLED_ITERATIONS, _STALLED_SURPLUS_RATIO = 8, 0.9
_MAX_UNVERIFIED_STEPS, _MAX_UNVERIFIED_ROW_FRACTION = 8, 0.2
_BACKTRACKING_FACTOR = 0.4
_SAMPLE_ROWS_PER_CLUSTER = 256
_MAX_PRICE_CHANGE = 4  # in units of `spread`, for a cluster with no sampled boundary
_RIDGE = 0.005  # in mean cluster sizes per `spread`; keeps the matrix positive definite


class _Iterate(NamedTuple):
    prices: Array
    labels: Array
    errors: Array  # size minus quota: the gradient of `dual`
    dual: float  # the objective, a lower bound on the cost

    @property
    def surplus(self) -> float:
        return np.abs(self.errors).sum() / 2


def _compute_newton_step(lists: CandidateLists, iterate: _Iterate, is_fixed: Array) -> Array:
    """Return the price changes that cancel the size errors if boundary densities are uniform."""
    n, k, errors = len(iterate.labels), len(iterate.prices), iterate.errors
    stride = max(1, n // (_SAMPLE_ROWS_PER_CLUSTER * k))
    n_slots = 2 << min(n // stride, k * k // 2).bit_length()
    pairs, totals = np.full(n_slots, -1), np.zeros((n_slots, 2))
    state = lists.candidates, iterate.labels, iterate.prices
    accumulate_boundaries(stride, *state, pairs, totals)
    (a, b), (counts, margin_sums) = np.divmod(pairs[pairs >= 0], k), totals[pairs >= 0].T
    # Half of a boundary's rows lie on each side, distributed over twice their mean margin.
    with np.errstate(over="ignore"):  # the boundary of a cluster of fill values gets weight 0
        weights = stride * (counts - 1) / (4 * margin_sums / lists.spread / counts + 1e-6)
    if lists.masses is not None:
        row_counts = np.bincount(iterate.labels, None, k).clip(1)
        mean_masses = np.bincount(iterate.labels, lists.masses, k) / row_counts
        weights *= np.sqrt(mean_masses[a] * mean_masses[b])
    damping = _RIDGE * n / k + np.abs(errors) / _MAX_PRICE_CHANGE
    diagonal = np.bincount(a, weights, k) + np.bincount(b, weights, k) + damping
    weights[is_fixed[a] | is_fixed[b]] = 0
    step = np.zeros(k)
    solve_laplacian(a, b, weights, diagonal, errors.astype(float), step, np.zeros((2, k)))
    return step * lists.spread


def _evaluate_dual(
    lists: CandidateLists,
    limits: SizeLimits,
    prices: Array,
    assignment: PricedAssignment,
    sizes: Array,
) -> _Iterate:
    errors = sizes - limits.compute_quotas(sizes, prices)
    costs = assignment.costs if lists.masses is None else assignment.costs * lists.masses
    dual = costs.sum() + (prices * errors).sum()
    return _Iterate(prices, assignment.labels.copy(), errors, dual)


def _update_candidates(lists: CandidateLists, limits: SizeLimits, prices: Array) -> _Iterate:
    lists.set_prices(prices)
    return _evaluate_dual(lists, limits, prices, lists.assignment, lists.sizes)


def maximize_dual(lists: CandidateLists, limits: SizeLimits) -> None:
    """Update `lists.prices` until shortest paths would remove the remaining surplus faster.

    Trial steps assign rows to their current candidates, which overestimates the dual. Every few
    steps the candidates are updated, and the steps are undone if the true dual has not increased.
    """
    n, k = len(lists.assignment.labels), len(lists.prices)
    has_slack, target_surplus = limits.max_sizes - limits.min_sizes > 1, k + n / 512
    current = verified = _evaluate_dual(lists, limits, lists.prices, lists.assignment, lists.sizes)
    step_size, step, min_surplus, best_iteration = 1.0, None, np.inf, 0
    n_unverified, max_unverified = 0, _MAX_UNVERIFIED_STEPS
    for iteration in range(_MAX_ITERATIONS):
        if current.surplus < _STALLED_SURPLUS_RATIO * min_surplus:
            min_surplus, best_iteration = current.surplus, iteration
        is_stalled = iteration > best_iteration + _MAX_STALLED_ITERATIONS
        if current.surplus <= target_surplus or is_stalled or not lists.spread:
            break
        start, errors = current.prices, current.errors
        if step is None:
            step = _compute_newton_step(lists, current, has_slack & (start == 0) & (errors == 0))
        prices = start + step_size * step
        prices[has_slack & (np.sign(prices) * np.sign(start) < 0)] = 0  # the limit turns inactive
        prices = limits.normalize_prices(prices, n)
        trial = _evaluate_dual(lists, limits, prices, *lists.assign_to_candidates(prices))
        if not trial.dual > current.dual:
            step_size *= _BACKTRACKING_FACTOR
            continue
        n_unverified += 1
        is_far = np.mean(trial.labels != verified.labels) > _MAX_UNVERIFIED_ROW_FRACTION
        if n_unverified >= max_unverified or is_far or trial.surplus <= target_surplus:
            trial, n_unverified = _update_candidates(lists, limits, prices), 0
            if not trial.dual > verified.dual:
                current, step, max_unverified = verified, None, 1
                step_size *= _BACKTRACKING_FACTOR
                continue
            verified = trial
        corrected_fraction = 1 - (step * trial.errors).sum() / (step * errors).sum()
        step_size = min(step_size / np.clip(corrected_fraction, 0.5, 2), 2)
        current, step = trial, None
    if current is not verified:
        current = _update_candidates(lists, limits, current.prices)
    if not current.dual > verified.dual and lists.prices is not verified.prices:
        lists.set_prices(verified.prices)

"""Marginal densities and conditional moments of rows whose missing values are filled with 0.

Let P be the block of a component's precision matrix Λ for the missing features, and g those entries
of Λ·(x - mean). The conditional covariance is P⁻¹, and the conditional mean is the fill less P⁻¹·g.
The marginal's squared Mahalanobis distance is that of the filled row less gᵀ·P⁻¹·g.

Ghahramani and Jordan (1994), "Supervised learning from incomplete data via an EM approach".
"""

import math
from typing import NamedTuple

import numpy as np

from ..jit import Array, inline, routine
from ..simd import lane_sum, load, muladd, splat
from .densities import FEATURE_PADDING, Components

_HALF_LOG_2PI = math.log(2 * math.pi) / 2


class MissingWorkspace(NamedTuple):
    features: Array  # the indices of one row's missing values
    inverse: Array  # the inverse of the Cholesky factor of P
    gradient: Array  # g, and then that inverse times g


def allocate_missing_workspace(n_features: int, is_triangular: bool) -> MissingWorkspace:
    size = n_features * is_triangular
    return MissingWorkspace(np.empty(n_features, np.intp), np.empty((size, size)), np.empty(size))


@inline
def list_missing(is_missing: Array, work: MissingWorkspace) -> int:
    count = 0
    for a in range(len(is_missing)):
        if is_missing[a]:
            work.features[count], count = a, count + 1
    return count


@routine
def _factor_block(
    model: Components, c: int, row: Array, count: int, work: MissingWorkspace
) -> float:
    """Fill in `work` for `count` missing features, and return half the log-determinant of P."""
    (features, inverse, gradient), half_log_determinant = work, 0.0
    precision, mean = model.precisions[min(c, len(model.precisions) - 1)], model.means[c]
    for i in range(count):
        products, weights = splat(0.0, FEATURE_PADDING), precision[features[i]]
        for a in range(0, len(row), FEATURE_PADDING):
            residuals = load(row, a, FEATURE_PADDING) - load(mean, a, FEATURE_PADDING)
            products = muladd(residuals, load(weights, a, FEATURE_PADDING), products)
        # Row i of the Cholesky factor goes above the diagonal, where the inverse is zero.
        pivot, value = weights[features[i]], lane_sum(products)
        for j in range(i):
            entry = 0.0
            for b in range(j + 1):
                entry += inverse[j, b] * weights[features[b]]
            inverse[j, i], pivot, value = entry, pivot - entry * entry, value - entry * gradient[j]
        inverse[i, i] = 1 / np.sqrt(pivot)
        gradient[i], half_log_determinant = (
            value * inverse[i, i],
            half_log_determinant + np.log(pivot) / 2,
        )
        for b in range(i):
            entry = 0.0
            for j in range(b, i):
                entry += inverse[j, i] * inverse[j, b]
            inverse[i, b] = -entry * inverse[i, i]
    return half_log_determinant


@inline
def compute_marginal_change(
    model: Components, c: int, row: Array, count: int, work: MissingWorkspace
) -> float:
    """Return the log of the marginal density over the density of the filled `row`."""
    change = count * _HALF_LOG_2PI
    if not len(model.factors):
        for a in work.features[:count]:
            change += model.shifts[c, a] ** 2 / 2 - np.log(model.scales[c, a])
        return change
    change -= _factor_block(model, c, row, count, work)
    for value in work.gradient[:count]:
        change += value * value / 2
    return change


@routine
def add_conditional_moments(
    model: Components,
    c: int,
    row: Array,
    count: int,
    weight: float,
    work: MissingWorkspace,
    residual: Array,
    scatter: Array,
) -> None:
    """Move `residual` to the conditional mean, and add the weighted covariance to `scatter`.

    `scatter` is a lower triangle, or a single row for the diagonal.
    """
    features, inverse, gradient = work
    if not len(model.factors):
        for a in features[:count]:
            residual[a] += model.means[c, a]
            scatter[min(a, len(scatter) - 1), a] += weight / model.scales[c, a] ** 2
        return
    _factor_block(model, c, row, count, work)
    for i in range(count):
        for a in range(i + 1):
            residual[features[a]] -= inverse[i, a] * gradient[i]
            for b in range(a + 1):
                scatter[features[a], features[b]] += weight * inverse[i, a] * inverse[i, b]

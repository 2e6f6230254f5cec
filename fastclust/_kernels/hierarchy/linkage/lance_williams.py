"""The one Lance–Williams update, and each method's coefficients.

Products are grouped as SciPy groups them, because rounding decides which distances tie.

Lance and Williams (1967), "A general theory of classificatory sorting strategies".
"""

from typing import NamedTuple

import numpy as np

from ...jit import Array, inline
from ...simd import DOUBLES, Vector, lane, load, maximum, splat, sqrt, store, where

LANES = 2 * DOUBLES
CONSTANT, AVERAGE, WARD, CENTROID, TABLE = range(5)


class Rule(NamedTuple):
    kind: int
    squared: bool  # the formula holds for squared distances
    alpha_i: float = 0.0
    alpha_j: float = 0.0
    beta: float = 0.0
    gamma: float = 0.0


@inline
def _compute_coefficients(
    rule: Rule, n_i: float, n_j: float, n_l: Vector
) -> tuple[Vector, Vector, Vector, Vector, float]:
    """Return αi, αj, β and γ, and their common divisor."""
    zero = splat(0.0, LANES)
    if rule.kind == WARD:
        inverse = 1 / (n_i + n_j + n_l)
        return (n_l + n_i) * inverse, (n_l + n_j) * inverse, 0 - n_l * inverse, zero, 1.0
    if rule.kind == CONSTANT:
        return zero + rule.alpha_i, zero + rule.alpha_j, zero + rule.beta, zero + rule.gamma, 1.0
    beta = -n_i * n_j / (n_i + n_j) if rule.kind == CENTROID else 0.0
    return zero + n_i, zero + n_j, zero + beta, zero, n_i + n_j


@inline
def _load_coefficients(table: Array, index: int) -> tuple[Vector, Vector, Vector, Vector, float]:
    alpha_i, alpha_j = load(table, (0, index), LANES), load(table, (1, index), LANES)
    return alpha_i, alpha_j, load(table, (2, index), LANES), load(table, (3, index), LANES), 1.0


@inline
def _apply_rule(
    rule: Rule, coefficients: tuple[Vector, ...], d_i: Vector, d_j: Vector, d_ij: float
) -> Vector:
    alpha_i, alpha_j, beta, gamma, divisor = coefficients
    # Folding γ·|di − dj| into the alphas makes single and complete linkage exact.
    shift = where(d_i > d_j, gamma, 0 - gamma)
    part_i, part_j, part_ij = (alpha_i + shift) * d_i, (alpha_j - shift) * d_j, beta * d_ij
    if rule.squared:
        part_i, part_j, part_ij = part_i * d_i, part_j * d_j, part_ij * d_ij
    merged = part_i + part_j + part_ij
    if divisor != 1:
        merged /= divisor
    return sqrt(maximum(merged, 0)) if rule.squared else merged


@inline
def update_distance(
    rule: Rule, d_i: float, d_j: float, d_ij: float, n_i: float, n_j: float, n_l: float
) -> float:
    """Return the distance from one cluster to the union of clusters i and j."""
    coefficients = _compute_coefficients(rule, n_i, n_j, splat(n_l, LANES))
    return lane(_apply_rule(rule, coefficients, splat(d_i, LANES), splat(d_j, LANES), d_ij), 0)


@inline
def merge_rows(
    rule: Rule,
    row_i: Array,
    row_j: Array,
    d_ij: float,
    n_i: float,
    n_j: float,
    sizes: Array,
    table: Array,
) -> None:
    """Overwrite `row_j` with the distances to the union, and infinity where `sizes` is 0."""
    for index in range(0, len(sizes), LANES):
        d_i = load(row_i, index, LANES)
        d_j = load(row_j, index, LANES)
        n_l = load(sizes, index, LANES)
        if rule.kind == TABLE:
            coefficients = _load_coefficients(table, index)
        else:
            coefficients = _compute_coefficients(rule, n_i, n_j, n_l)
        merged = _apply_rule(rule, coefficients, d_i, d_j, d_ij)
        store(row_j, index, where(n_l > 0, merged, np.inf))

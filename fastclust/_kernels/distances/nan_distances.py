"""Validation of rows in which NaN marks a missing value, and their distances to all centers."""

import numpy as np

from ..argmin import find_argmin
from ..jit import Array, inline, kernel
from ..simd import (
    FLOATS,
    Vector,
    absolute,
    bits,
    lane_max,
    load,
    load_padded,
    maximum,
    splat,
    sqrt,
    store,
    store_within,
)
from .pairwise import WIDTH


@kernel
def summarize_rows(start: int, stop: int, X: Array) -> tuple[float, int]:
    """Return the maximum absolute observed value, and the number of rows that are all NaN."""
    max_abs, n_all_missing = splat(X.dtype.type(0), FLOATS), 0
    for i in range(start, stop):
        observed_mask = 0
        for j in range(0, X.shape[1], FLOATS):
            x = load_padded(X[i], j, FLOATS)
            max_abs = maximum(absolute(x), max_abs)
            observed_mask |= bits(x == x) & ((1 << min(FLOATS, X.shape[1] - j)) - 1)
        n_all_missing += observed_mask == 0
    return np.float64(lane_max(max_abs)), n_all_missing


@inline
def _compute_term(differences: Vector, is_squared: bool) -> Vector:
    """Return the squared or absolute `differences`, with zero for NaN."""
    return maximum(differences * differences if is_squared else absolute(differences), 0)


@inline
def _compute_four_costs(
    X: Array, first: int, packed: Array, t: int, is_squared: bool
) -> tuple[Vector, ...]:
    """Return the costs from four rows to tile `t`. Row indices are clamped to the last row."""
    last = len(X) - 1
    a, b = X[first], X[min(first + 1, last)]
    c, d = X[min(first + 2, last)], X[min(first + 3, last)]
    s0 = s1 = s2 = s3 = splat(0.0, WIDTH)
    for j in range(len(a)):
        y = load(packed, (t, j, 0), WIDTH)
        s0, s1 = s0 + _compute_term(y - a[j], is_squared), s1 + _compute_term(y - b[j], is_squared)
        s2, s3 = s2 + _compute_term(y - c[j], is_squared), s3 + _compute_term(y - d[j], is_squared)
    return s0, s1, s2, s3


@kernel
def fill_distances(
    start: int, stop: int, X: Array, packed: Array, is_euclidean: bool, out: Array
) -> None:
    """Compute Euclidean or Manhattan distances to `packed` centers over the observed features."""
    for first in range(start, stop, 4):
        for t in range(len(packed)):
            for offset, costs in enumerate(_compute_four_costs(X, first, packed, t, is_euclidean)):
                if first + offset < stop:
                    distances = sqrt(costs) if is_euclidean else costs
                    store_within(out[first + offset], t * WIDTH, distances)


@kernel
def assign_manhattan_labels(
    start: int, stop: int, X: Array, packed: Array, labels: Array, distances: Array
) -> None:
    """Label each row with its nearest center in Manhattan distance over the observed features.

    `distances` is a scratch buffer of four rows, padded as `find_argmin` requires.
    """
    for first in range(start, stop, 4):
        for t in range(len(packed)):
            for offset, costs in enumerate(_compute_four_costs(X, first, packed, t, False)):
                store(distances, (offset, t * WIDTH), costs)
        for offset in range(min(4, stop - first)):
            labels[first + offset] = find_argmin(distances[offset])

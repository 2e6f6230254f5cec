"""Brute-force nearest centers, for problems too small to amortize quantization."""

import numpy as np

from ..distances.euclidean import compute_sq_distance
from ..jit import Array, inline, kernel
from ..rows import get_row

_RTOL = 1e-8  # exceeds the relative error of any distance
_ATOL = 1e-150  # exceeds the root of any square that underflows


@inline
def _find_nearest(x: Array, centers: Array) -> tuple[int, float, float]:
    """Return the index of the nearest center, and the two smallest squared distances."""
    nearest, best, second = 0, np.inf, np.inf
    for c in range(len(centers)):
        squared = compute_sq_distance(x, centers[c])
        nearest, larger = c if squared < best else nearest, best if squared < best else squared
        best, second = squared if squared < best else best, larger if larger < second else second
    return nearest, best, second


@kernel
def label_rows(start: int, stop: int, X: Array, centers: Array, labels: Array) -> None:
    for i in range(start, stop):
        labels[i] = _find_nearest(get_row(X, i), centers)[0]


@kernel
def fill_sq_distances(start: int, stop: int, X: Array, centers: Array, out: Array) -> None:
    for i in range(start, stop):
        for c in range(len(centers)):
            out[i, c] = compute_sq_distance(get_row(X, i), centers[c])


@kernel
def relabel_rows(
    start: int, stop: int, X: Array, centers: Array, sq_shifts: Array, labels: Array, margins: Array
) -> int:
    """Relabel the rows whose margins (see `hamerly.py`) drop to 0. Return their count."""
    largest = second = 0.0
    for sq_shift in sq_shifts:
        largest, second = max(largest, sq_shift), max(second, min(largest, sq_shift))
    decrement, n_updated = (np.sqrt(largest) + np.sqrt(second)) * (1 + _RTOL) + _ATOL, 0
    for i in range(start, stop):
        margins[i] = margins[i] * (1 - 2.0**-50) - decrement
        if margins[i] <= 0:
            labels[i], nearest_sq, second_sq = _find_nearest(get_row(X, i), centers)
            margins[i] = np.sqrt(second_sq) * (1 - _RTOL) - np.sqrt(nearest_sq) * (1 + _RTOL)
            n_updated += 1
    return n_updated

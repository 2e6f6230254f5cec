"""FasterPAM on a square distance matrix, which is read only along its rows.

Replacing medoid m by candidate c changes the loss by two sums over the rows. A row that is nearer
to c than to its medoid gains, whichever medoid is removed. Any other row of m moves to c or to its
second-nearest medoid. So one matrix row evaluates the swaps of c with all medoids.
"""

from typing import NamedTuple

import numpy as np

from .jit import Array, inline, kernel, routine
from .simd import (
    DOUBLES,
    absolute,
    bits,
    convert,
    load_padded,
    lowest_bit,
    maximum,
    minimum,
    prefetch,
    store_within,
)

_STRIDE = 4 * DOUBLES
_MIN_GAIN = 1e-13  # relative to the loss


class NearestMedoids(NamedTuple):
    """Each row's two nearest medoids, as indices into `medoids`, and its distances to them."""

    label: Array
    distance: Array
    second_label: Array
    second_distance: Array


@inline
def _insert_medoid(nearest: NearestMedoids, row: int, label: int, distance: float) -> None:
    if distance < nearest.distance[row]:
        nearest.second_label[row] = nearest.label[row]
        nearest.second_distance[row] = nearest.distance[row]
        nearest.label[row], nearest.distance[row] = label, distance
    elif distance < nearest.second_distance[row]:
        nearest.second_label[row], nearest.second_distance[row] = label, distance


@inline
def _find_two_nearest(D: Array, medoids: Array, nearest: NearestMedoids, row: int) -> None:
    nearest.label[row], nearest.distance[row], nearest.second_distance[row] = 0, np.inf, np.inf
    for label in range(len(medoids)):
        _insert_medoid(nearest, row, label, D[medoids[label], row])


@kernel
def find_nearest_medoids(
    start: int, stop: int, D: Array, medoids: Array, nearest: NearestMedoids
) -> None:
    for row in range(start, stop):
        _find_two_nearest(D, medoids, nearest, row)


@routine
def _compute_removal_costs(
    nearest: NearestMedoids, weights: Array, loss: float, radii: Array, costs: Array
) -> None:
    """Fill each medoid's removal cost, and the `radii` within which a candidate lowers it.

    Each row's term is capped at `loss`. That already excludes the swap, and the rounding error of a
    larger term would exceed the other terms.
    """
    costs[:] = 0
    for row in range(len(weights)):
        weight, distance = weights[row], nearest.distance[row]
        radii[row] = (
            min(nearest.second_distance[row], distance + loss / weight) if weight else distance
        )
        costs[nearest.label[row]] += weight * (radii[row] - distance)


@inline
def _evaluate_candidate(
    distance_row: Array, nearest: NearestMedoids, weights: Array, radii: Array, costs: Array
) -> float:
    """Subtract a candidate's savings from the removal `costs`. Return the gain common to all."""
    gain = 0.0
    for start in range(0, len(distance_row), _STRIDE):
        distances = convert(load_padded(distance_row, start, _STRIDE), np.float64)
        mask = bits(distances < load_padded(radii, start, _STRIDE))
        while mask:
            row = np.uintp(start + lowest_bit(mask))
            mask &= mask - 1
            clipped = max(distance_row[row], nearest.distance[row])
            gain += weights[row] * (clipped - distance_row[row])
            costs[np.uintp(nearest.label[row])] -= weights[row] * (radii[row] - clipped)
    return gain


@routine
def _compute_swap_loss(
    distance_row: Array, label: int, nearest: NearestMedoids, weights: Array
) -> float:
    loss = 0.0
    for row in range(len(distance_row)):
        other = (
            nearest.second_distance[row] if nearest.label[row] == label else nearest.distance[row]
        )
        loss += weights[row] * min(other, distance_row[row])
    return loss


@routine
def _apply_swap(
    D: Array, medoids: Array, label: int, candidate: int, nearest: NearestMedoids
) -> None:
    medoids[label] = candidate
    for row in range(len(nearest.label)):
        if nearest.label[row] == label or nearest.second_label[row] == label:
            _find_two_nearest(D, medoids, nearest, row)
        else:
            _insert_medoid(nearest, row, label, D[candidate, row])


@kernel
def apply_eager_swaps(
    D: Array,
    weights: Array,
    candidates: Array,
    medoids: Array,
    nearest: NearestMedoids,
    radii: Array,
    workspace: Array,
) -> int:
    """Apply each candidate's best swap immediately if it lowers the loss. Return the swap count.

    `D` need not be square: it has a row for each candidate and medoid, and a column for each
    sample.
    """
    removal_costs, costs, n_swaps = workspace[0], workspace[1], 0
    loss = _compute_swap_loss(D[medoids[0]], 0, nearest, weights)
    _compute_removal_costs(nearest, weights, loss, radii, removal_costs)
    for candidate in candidates:
        for m in range(len(costs)):
            costs[m] = removal_costs[m]
        gain, label = _evaluate_candidate(D[candidate], nearest, weights, radii, costs), 0
        for m in range(len(costs)):
            label = m if costs[m] < costs[label] else label
        if costs[label] < gain and medoids[label] != candidate:
            # Recompute the loss directly, so that rounding errors cannot cause a cycle.
            new_loss = _compute_swap_loss(D[candidate], label, nearest, weights)
            if new_loss < loss - abs(loss) * _MIN_GAIN:
                _apply_swap(D, medoids, label, candidate, nearest)
                loss, n_swaps = new_loss, n_swaps + 1
                _compute_removal_costs(nearest, weights, loss, radii, removal_costs)
    return n_swaps


@kernel
def accumulate_swap_costs(
    start: int,
    stop: int,
    D: Array,
    rows: Array,
    weights: Array,
    nearest: NearestMedoids,
    gains: Array,
    costs: Array,
) -> None:
    """Add the terms of `rows` to the `gains` and (medoids, n) `costs` of candidates start:stop.

    `weights` and `nearest` have one entry for each element of `rows`.
    """
    gain = gains[start:stop]
    for i in range(len(rows)):
        distance_row, cost = D[rows[i]][start:stop], costs[nearest.label[i]][start:stop]
        weight, first, second = weights[i], nearest.distance[i], nearest.second_distance[i]
        next_row = rows[min(i + 1, len(rows) - 1)]
        for j in range(0, len(distance_row), DOUBLES):
            prefetch(D, (next_row, start + j))
            distances = convert(load_padded(distance_row, j, DOUBLES), np.float64)
            clipped = maximum(distances, first)
            gained, lost = clipped - distances, minimum(clipped, second) - first
            store_within(gain, j, load_padded(gain, j, DOUBLES) + gained * weight)
            store_within(cost, j, load_padded(cost, j, DOUBLES) + lost * weight)


@kernel
def store_symmetric_tile(D: Array, top: int, left: int, tile: Array) -> None:
    """Write `tile` to `D` at (top, left), and its transpose at (left, top)."""
    height, width = tile.shape
    for i in range(height):
        target, source = D[top + i][left:], tile[i]
        for j in range(width):
            target[j] = source[j]
    for j in range(width):
        target = D[left + j][top:]
        for i in range(j if top == left else height):
            target[i] = tile[i, j]


@kernel
def is_valid_strip(D: Array, top: int, rtol: float, buffer: Array) -> bool:
    """Return whether the rows from `top` are finite, nonnegative and symmetric within `rtol`.

    The strip has `len(buffer)` rows and starts at the diagonal. It and its transpose are both read
    along rows, one tile of the size of `buffer` at a time.
    """
    height, is_valid = min(len(buffer), len(D) - top), True
    for left in range(top, len(D), len(buffer)):
        width = min(len(buffer), len(D) - left)
        for j in range(width):
            row = D[left + j][top:]
            for i in range(0, height, DOUBLES):
                prefetch(D, (left + j + 2, top + i))
            for i in range(height):
                buffer[i, j] = row[i]
        for i in range(height):
            row, transposed = D[top + i][left : left + width], buffer[i][:width]
            for j in range(0, width, DOUBLES):
                prefetch(D, (top + i + 2, left + j))
                a, b = load_padded(row, j, DOUBLES), load_padded(transposed, j, DOUBLES)
                is_close = absolute(a - b) <= minimum(a, b) * rtol
                is_valid &= bits(is_close & (minimum(a, b) >= 0)) == (1 << DOUBLES) - 1
    return is_valid

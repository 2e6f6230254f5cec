"""One assignment step on quantized rows, with Hamerly's two bounds on scaled distances."""

from typing import Any, NamedTuple

import numpy as np

from ..jit import Array, inline, kernel
from ..neighbors.quantized import (
    ROW_BATCH,
    QuantizedRows,
    compute_min,
    fill_all_bounds,
    label_batch,
)
from ..rows import prefetch_row
from ..simd import bits, load_padded, lowest_bit

ROUNDING_FACTOR = 1 + 2.0**-20  # above the relative error of a bound or a drift


class RowBounds(NamedTuple):
    labels: Array
    upper: Array  # on the distance to the row's center
    lower: Array  # on the distance to every other center


class CenterDrift(NamedTuple):
    """The scaled movement of the centers. The fastest are compared with the rows separately."""

    distances: Array
    max_slow_distance: float
    fast_centers: QuantizedRows  # packed, with no block if no center is fast
    fast_columns: Array  # each center's position among them, or -1


@inline
def _to_lower_bound(sq_bound: float) -> float:
    return np.sqrt(max(np.float64(sq_bound), 0.0)) / ROUNDING_FACTOR


@inline
def _list_rows(start: int, stop: int, bounds: RowBounds, overlap: bool, out: Array) -> int:
    """List the rows whose bounds do or do not `overlap`, and return their count."""
    count = 0
    for first in range(start, stop, 32):
        mask = bits(load_padded(bounds.lower, first, 32) <= load_padded(bounds.upper, first, 32))
        mask = (mask if overlap else ~mask) & ((1 << min(stop - first, 32)) - 1)
        while mask:
            out[count], count = first + lowest_bit(mask), count + 1
            mask &= mask - 1
    return count


@inline
def _check_fast_centers(
    indices: Array, rows: QuantizedRows, drift: CenterDrift, out: RowBounds, sq_bounds: Array
) -> None:
    """Extend the lower bounds of the rows at `indices` to cover the fast centers."""
    for first in range(0, len(indices), ROW_BATCH):
        batch = indices[first : first + ROW_BATCH]
        for i in batch:
            prefetch_row(rows.codes, i)
        fill_all_bounds(rows, batch, drift.fast_centers, sq_bounds)
        for r, i in enumerate(batch):
            column = drift.fast_columns[out.labels[i]]
            if column >= 0:
                sq_bounds[r, column] = np.inf
            out.lower[i] = min(out.lower[i], _to_lower_bound(compute_min(sq_bounds[r])))


@kernel
def relabel_rows(
    start: int,
    stop: int,
    X: Any,
    rows: QuantizedRows,
    centers: tuple[QuantizedRows, Array, float],
    drift: CenterDrift,
    out: RowBounds,
    buffers: tuple[Array, Array, Array, Array, Array],
) -> None:
    """Loosen the bounds by `drift`, and relabel the rows whose bounds then overlap.

    `centers` has the packed centers, their exact values and the quantizer's scale.
    """
    queue, fast_sq_bounds, sq_bounds, labels, intervals = buffers
    packed, points, scale = centers
    for i in range(np.uintp(start), np.uintp(stop)):
        out.upper[i] += drift.distances[np.uint32(out.labels[i])]
        out.lower[i] -= drift.max_slow_distance
    if len(drift.fast_centers.codes):
        count = _list_rows(start, stop, out, False, queue)
        _check_fast_centers(queue[:count], rows, drift, out, fast_sq_bounds)
    count = _list_rows(start, stop, out, True, queue)
    for first in range(0, count, ROW_BATCH):
        batch = queue[first : min(first + ROW_BATCH, count)]
        for i in batch:
            prefetch_row(rows.codes, i)
        label_batch(X, batch, rows, batch, packed, points, scale, sq_bounds, labels, intervals)
        for r, i in enumerate(batch):
            out.labels[i], out.lower[i] = labels[r], _to_lower_bound(intervals[r, 1])
            out.upper[i] = np.sqrt(intervals[r, 0]) * ROUNDING_FACTOR

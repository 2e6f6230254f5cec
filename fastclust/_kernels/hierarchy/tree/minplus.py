"""The min-plus matrix product: target[i, j] = min over k of a[i, k] + b[k, j]."""

import math

from ...jit import Array, inline, kernel
from ...simd import (
    DOUBLES,
    Vector,
    lane_min,
    load,
    load_padded,
    minimum,
    splat,
    store,
    store_within,
)

type Span = tuple[int, int]

_WIDTH = 2 * DOUBLES
_DEPTH = 2048 // _WIDTH  # a packed block takes 16 KB, so it stays in the L1 cache
PACKED_SHAPE = (_DEPTH, _WIDTH)


@inline
def _load_pair(row: Array, column: int) -> tuple[Vector, Vector]:
    return load_padded(row, column, DOUBLES), load_padded(row, column + DOUBLES, DOUBLES)


@inline
def _store_pair(row: Array, column: int, pair: tuple[Vector, Vector]) -> None:
    store_within(row, column, pair[0])
    store_within(row, column + DOUBLES, pair[1])


@inline
def _update_minima(best: Vector, a: Array, i: int, k: int, b: Vector) -> tuple[Vector, Vector]:
    addend = splat(lane_min(load(a, (i, k), 1)), DOUBLES)  # `load` skips the negative index test
    return minimum(best[0], b[0] + addend), minimum(best[1], b[1] + addend)


@inline
def _multiply_block(a: Array, first: int, packed: Array, target: Array, columns: Span) -> None:
    """Update `columns` of `target`, four rows at a time, which keeps eight vectors in registers."""
    column, stop = columns
    last = len(target) - 1
    for i0 in range(0, len(target), 4):
        i1, i2, i3 = min(i0 + 1, last), min(i0 + 2, last), min(i0 + 3, last)
        best0, best1 = _load_pair(target[i0, :stop], column), _load_pair(target[i1, :stop], column)
        best2, best3 = _load_pair(target[i2, :stop], column), _load_pair(target[i3, :stop], column)
        for k in range(len(packed)):
            b = load(packed, (k, 0), DOUBLES), load(packed, (k, DOUBLES), DOUBLES)
            best0 = _update_minima(best0, a, i0, first + k, b)
            best1 = _update_minima(best1, a, i1, first + k, b)
            best2 = _update_minima(best2, a, i2, first + k, b)
            best3 = _update_minima(best3, a, i3, first + k, b)
        for i, best in ((i0, best0), (i1, best1), (i2, best2), (i3, best3)):
            _store_pair(target[i, :stop], column, best)


@kernel
def multiply_min_plus(
    a: Array, b: Array, inner: Span, columns: Span, packed: Array, target: Array
) -> None:
    """Fill `columns` in each row of `target`, with k in the range `inner`."""
    start, stop = columns
    for i in range(len(target)):
        target[i, start:stop] = math.inf
    for first in range(inner[0], inner[1], _DEPTH):
        depth = min(_DEPTH, inner[1] - first)
        for column in range(start, stop, _WIDTH):
            for k in range(depth):
                low, high = _load_pair(b[first + k, :stop], column)
                store(packed, (k, 0), low)
                store(packed, (k, DOUBLES), high)
            _multiply_block(a, first, packed[:depth], target, (column, stop))


@inline
def _find_min_sum(x: Array, y: Array) -> float:
    vector_stop = len(x) - len(x) % _WIDTH
    lanes = splat(math.inf, _WIDTH)
    for k in range(0, vector_stop, _WIDTH):
        lanes = minimum(lanes, load(x, k, _WIDTH) + load(y, k, _WIDTH))
    min_sum = lane_min(lanes)
    for k in range(vector_stop, len(x)):
        min_sum = min(min_sum, x[k] + y[k])
    return min_sum


@kernel
def multiply_min_plus_symmetric(
    a: Array, b: Array, inner: Span, columns: Span, packed: Array, target: Array
) -> None:
    """Compute `multiply_min_plus` for symmetric `b`, reading a narrow range of columns as rows."""
    if columns[1] - columns[0] >= DOUBLES:
        multiply_min_plus(a, b, inner, columns, packed, target)
        return
    first, last = inner
    for i in range(len(target)):
        for j in range(columns[0], columns[1]):
            target[i, j] = _find_min_sum(a[i, first:last], b[j, first:last])

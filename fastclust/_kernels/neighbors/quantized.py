"""Nearest-neighbor search in high dimensions, by scalar quantization with a proven error bound.

A row x is shifted, scaled and quantized to x̃: integer codes times a step size for that row. With
the quantization error e(x) = ‖x - x̃‖, and likewise for a point c, Cauchy-Schwarz gives

    |x·c - x̃·c̃| <= e(x)·‖c‖ + (‖x‖ + e(x))·e(c).

So ‖x‖² + ‖c‖² - 2·x̃·c̃, minus twice that bound, is a lower bound on the squared distance. Exact
distances are computed only for the points that it cannot prune. Each term includes a tolerance
from `_bound_rounding_error`, which covers float32 rounding.

If x has missing values, set them to 0 and let u be their indicator vector. Over the observed
features, the squared distance is ‖x‖² + ‖c‖² - 2·(x·c + u/2·c²). So rows are augmented with u/2
and points with their elementwise squares, and the same bound holds for the augmented product.

Points are packed into blocks, one per SIMD lane. The product of `GROUP` rows with one block
accumulates in registers.
"""

from typing import Any, NamedTuple

import numpy as np

from ..distances.euclidean import compute_sq_distance
from ..jit import Array, inline, kernel, routine
from ..rows import convert_like, decode, get_row, get_storage, has_missing, prefetch_row
from ..simd import (
    FLOATS,
    Vector,
    absolute,
    bits,
    convert,
    lane_max,
    lane_min,
    lane_sum,
    load,
    load_padded,
    lowest_bit,
    maximum,
    minimum,
    muladd,
    splat,
    store,
    where,
)
from .integer_dot import CODE_OFFSET, CODES_PER_WORD, ROUNDING_BIAS, add_dots, pack_words

LANES = 4 * FLOATS if FLOATS == 16 else 2 * FLOATS  # points per packed block
GROUP = 6  # rows per register block
ROW_BATCH = 8 * GROUP  # rows per cache block
CHUNK = 2 * FLOATS  # features quantized per iteration
_UNDERFLOW_BOUND = 2.0**-60  # bounds the absolute error caused by underflow
_MAX_NORM = 2.0**40  # of a scaled row or point, so that no product overflows

# Columns of `stats`: the step size, upper bounds on e(x) and ‖x‖, a lower bound on ‖x‖², and the
# sum of the codes.
STEP, ERROR, NORM, MIN_SQ_NORM, CODE_SUM = range(5)
N_STATS = 5


class QuantizedRows(NamedTuple):
    codes: Array  # int32 (rows, words)
    stats: Array  # float32 (rows, N_STATS)


@inline
def _bound_rounding_error(n_features: int) -> Any:
    """Return an upper bound on the relative error of any float32 sum in this module."""
    return np.float32((n_features / FLOATS + 64) * 2.0**-23)


@routine
def _quantize_row(
    x: Any, origin: Array, scale: float, max_code: int, scratch: Array, codes: Array, stats: Array
) -> bool:
    """Fill `codes` and `stats` for row `x`. Return False if its norm is NaN or too large.

    If `origin` is twice as long as the padded row, the row is augmented for missing values.
    """
    max_abs = squares = extra_squares = zeros = splat(np.float32(0), CHUNK)
    n_padded = -(-len(get_storage(x)) // CHUNK) * CHUNK
    for j in range(0, n_padded, CHUNK):
        values = decode(x, load_padded(get_storage(x), j, CHUNK))
        shifted = values - convert_like(load(origin, j, CHUNK), values)
        scaled = convert(shifted * scale, np.float32)
        if n_padded < len(origin):
            extra = scaled * scaled
            if has_missing(x):
                extra = where(scaled == scaled, zeros, 0.5)
                scaled = where(scaled == scaled, scaled, 0)
            store(scratch, n_padded + j, extra)
            max_abs = maximum(extra, max_abs)
            extra_squares = muladd(extra, extra, extra_squares)
        store(scratch, j, scaled)
        max_abs, squares = maximum(absolute(scaled), max_abs), muladd(scaled, scaled, squares)
    step = (lane_max(max_abs) + np.float32(_UNDERFLOW_BOUND)) / np.float32(max_code)
    inverse_step = np.float32(1) / step
    totals = errors = splat(np.float32(0), CHUNK)
    for j in range(0, len(origin), CHUNK):
        scaled = load(scratch, j, CHUNK)
        biased = muladd(scaled, inverse_step, ROUNDING_BIAS)
        store(codes, j // CODES_PER_WORD, pack_words(biased))
        integers = biased - ROUNDING_BIAS
        error = muladd(integers, -step, scaled)
        totals, errors = totals + integers, muladd(error, error, errors)
    tolerance = _bound_rounding_error(len(origin))
    sq_norm = lane_sum(squares)
    extra_sq_norm = lane_sum(extra_squares)
    norm = np.sqrt(sq_norm + extra_sq_norm)
    stats[STEP], stats[CODE_SUM] = step, lane_sum(totals)
    stats[ERROR] = np.sqrt(lane_sum(errors)) * (1 + tolerance) + tolerance * norm + _UNDERFLOW_BOUND
    stats[NORM] = norm * (1 + tolerance) + _UNDERFLOW_BOUND
    stats[MIN_SQ_NORM] = sq_norm * (1 - 2 * tolerance) - 2 * tolerance * extra_sq_norm
    return bool(norm < _MAX_NORM)


@kernel
def quantize_rows(
    start: int,
    stop: int,
    X: Any,
    origin: Array,
    scale: float,
    max_code: int,
    codes: Array,
    stats: Array,
    scratch: Array,
) -> bool:
    """Return whether every row could be quantized. `origin` is zero-padded to whole chunks."""
    is_valid = True
    for i in range(start, stop):
        is_valid &= _quantize_row(
            get_row(X, i), origin, scale, max_code, scratch, codes[i], stats[i]
        )
    return is_valid


_SIGN_BITS = np.int32(-0x7F7F7F80 if CODE_OFFSET else 0)  # XOR with this adds 128 to each byte


@inline
def _pack_point(codes: Array, stats: Array, position: int, packed: QuantizedRows) -> None:
    block, lane = position // LANES, position % LANES
    for j in range(packed.codes.shape[1]):
        packed.codes[block, j, lane] = codes[j] ^ _SIGN_BITS
    for stat in range(N_STATS):
        packed.stats[block, stat, lane] = stats[stat]


@kernel
def pack_points(codes: Array, stats: Array, packed_codes: Array, packed_stats: Array) -> None:
    packed_codes[-1], packed_stats[-1] = _SIGN_BITS, 0
    packed_stats[-1, MIN_SQ_NORM] = np.inf
    for point in range(len(codes)):
        _pack_point(codes[point], stats[point], point, QuantizedRows(packed_codes, packed_stats))


@kernel
def repack_points(
    X: Array,
    indices: Array,
    positions: Array,
    quantizer: tuple[Array, float, int],
    rows: QuantizedRows,
    packed: QuantizedRows,
    scratch: Array,
) -> None:
    """Quantize `X[indices]` again, and pack the results at `positions`."""
    for r, i in enumerate(indices):
        _quantize_row(get_row(X, i), *quantizer, scratch, rows.codes[i], rows.stats[i])
        _pack_point(rows.codes[i], rows.stats[i], positions[r], packed)


@inline
def _store_bounds(dots: Vector, x_stats: Array, c_stats: Array, block: int, out: Array) -> None:
    products = convert(dots, np.float32) * load(c_stats, (block, STEP, 0), LANES)
    bounds = load(c_stats, (block, MIN_SQ_NORM, 0), LANES) + x_stats[MIN_SQ_NORM]
    bounds = muladd(products, np.float32(-2) * x_stats[STEP], bounds)
    bounds = muladd(load(c_stats, (block, NORM, 0), LANES), np.float32(-2) * x_stats[ERROR], bounds)
    factor = np.float32(-2) * (x_stats[NORM] + x_stats[ERROR])
    store(out, block * LANES, muladd(load(c_stats, (block, ERROR, 0), LANES), factor, bounds))


@inline
def _init_dots(row_stats: Array) -> Vector:
    """Return initial accumulators that cancel the contribution of the points' `CODE_OFFSET`."""
    return splat(np.int32(-CODE_OFFSET * np.int32(row_stats[CODE_SUM])), LANES)


@routine
def _fill_block_bounds(
    rows: QuantizedRows, slots: Array, packed: QuantizedRows, block: int, out: Array
) -> None:
    """Compute lower bounds on the squared distances from `rows[slots]` to one block of points."""
    (codes, stats), last, point_codes = rows, len(slots) - 1, packed.codes[block]
    for g in range(0, len(slots), GROUP):
        i0, i1, i2 = slots[g], slots[min(g + 1, last)], slots[min(g + 2, last)]
        i3, i4, i5 = slots[min(g + 3, last)], slots[min(g + 4, last)], slots[min(g + 5, last)]
        x0, x1, x2, x3, x4, x5 = codes[i0], codes[i1], codes[i2], codes[i3], codes[i4], codes[i5]
        d0, d1, d2 = _init_dots(stats[i0]), _init_dots(stats[i1]), _init_dots(stats[i2])
        d3, d4, d5 = _init_dots(stats[i3]), _init_dots(stats[i4]), _init_dots(stats[i5])
        for j in range(len(point_codes)):
            c = load(point_codes, (j, 0), LANES)
            d0, d1, d2 = add_dots(d0, c, x0[j]), add_dots(d1, c, x1[j]), add_dots(d2, c, x2[j])
            d3, d4, d5 = add_dots(d3, c, x3[j]), add_dots(d4, c, x4[j]), add_dots(d5, c, x5[j])
        _store_bounds(d0, stats[i0], packed.stats, block, out[g])
        _store_bounds(d1, stats[i1], packed.stats, block, out[g + 1])
        _store_bounds(d2, stats[i2], packed.stats, block, out[g + 2])
        _store_bounds(d3, stats[i3], packed.stats, block, out[g + 3])
        _store_bounds(d4, stats[i4], packed.stats, block, out[g + 4])
        _store_bounds(d5, stats[i5], packed.stats, block, out[g + 5])


@routine
def fill_all_bounds(rows: QuantizedRows, slots: Array, packed: QuantizedRows, out: Array) -> None:
    for block in range(len(packed.codes)):
        _fill_block_bounds(rows, slots, packed, block, out)


@kernel
def fill_lower_bounds(
    start: int, stop: int, rows: QuantizedRows, slots: Array, packed: QuantizedRows, out: Array
) -> None:
    """Compute lower bounds for a range of blocks. `len(out)` is padded to a multiple of `GROUP`."""
    for block in range(start, stop):
        _fill_block_bounds(rows, slots, packed, block, out)


@inline
def compute_min(row_bounds: Array) -> Any:
    minima = splat(np.float32(np.inf), LANES)
    for first in range(0, len(row_bounds), LANES):
        minima = minimum(load(row_bounds, first, LANES), minima)
    return lane_min(minima)


@inline
def _pop_min(row_bounds: Array) -> tuple[int, Any]:
    """Return the index and value of the minimum, and replace it with infinity."""
    min_bound, position = compute_min(row_bounds), 0
    for first in range(0, len(row_bounds), LANES):
        matches = bits(load(row_bounds, first, LANES) == min_bound)
        if matches:
            position = first + lowest_bit(matches)
            break
    row_bounds[position] = np.inf
    return position, min_bound


@inline
def insert_neighbor(point: int, value: float, labels: Array, values: Array) -> float:
    """Insert `point` into a neighbor list sorted by (value, label). Return the evicted value."""
    for position in range(len(labels)):
        if value < values[position] or (value == values[position] and point < labels[position]):
            point, labels[position] = labels[position], point
            value, values[position] = values[position], value
    return value


@routine
def _refine_neighbors(
    x: Any, row_bounds: Array, points: Array, sq_scale: float, labels: Array, sq_distances: Array
) -> float:
    """Update the neighbor list with the exact distance of each point that is not pruned.

    Return a scaled lower bound on the squared distance to all points outside the list.
    """
    min_evicted, min_pruned = np.inf, splat(np.float32(np.inf), LANES)
    for first in range(0, len(row_bounds), LANES):
        bounds = load(row_bounds, first, LANES)
        is_candidate = bounds <= sq_distances[-1] * sq_scale * (1 + 2.0**-20)
        min_pruned = minimum(where(is_candidate, np.inf, bounds), min_pruned)
        candidates = bits(is_candidate)
        while candidates:
            point = first + lowest_bit(candidates)
            candidates &= candidates - 1
            value = compute_sq_distance(x, points[point])
            min_evicted = min(min_evicted, insert_neighbor(point, value, labels, sq_distances))
    return min(min_evicted * sq_scale, lane_min(min_pruned))


@routine
def label_batch(
    X: Any,
    indices: Array,
    rows: QuantizedRows,
    slots: Array,
    packed: QuantizedRows,
    points: Array,
    scale: float,
    bounds: Array,
    labels: Array,
    intervals: Array,
) -> None:
    """Label the rows `X[indices]`, which are quantized at `slots` of `rows`.

    Each row of `intervals` receives two bounds on scaled squared distances: an upper bound for the
    nearest point, and a lower bound for all other points.
    """
    fill_all_bounds(rows, slots, packed, bounds)
    tolerance = _bound_rounding_error(rows.codes.shape[1] * CODES_PER_WORD)
    for r, i in enumerate(indices):
        point, min_bound = _pop_min(bounds[r])
        x_stats, c_stats = rows.stats[slots[r]], packed.stats[point // LANES, :, point % LANES]
        dot_error = (
            x_stats[ERROR] * c_stats[NORM] + (x_stats[NORM] + x_stats[ERROR]) * c_stats[ERROR]
        )
        upper_bound = (
            min_bound + 4 * dot_error + 6 * tolerance * (x_stats[NORM] ** 2 + c_stats[NORM] ** 2)
        )
        labels[r], intervals[r, 0], intervals[r, 1] = point, upper_bound, compute_min(bounds[r])
        if intervals[r, 1] <= upper_bound:
            prefetch_row(X, i)
    for r, i in enumerate(indices):
        if intervals[r, 1] <= intervals[r, 0]:
            x, label, best = get_row(X, i), labels[r : r + 1], intervals[r, :1]
            best[0] = compute_sq_distance(x, points[label[0]])
            intervals[r, 1] = _refine_neighbors(x, bounds[r], points, scale**2, label, best)
            best[0] *= scale**2


@kernel
def query_rows(
    start: int,
    stop: int,
    X: Any,
    row_indices: Array,
    index: tuple[Array, float, int, Array, Array, Array],
    buffers: tuple[Array, Array, Array, Array, Array, Array],
    labels: Array,
    sq_distances: Array,
) -> bool:
    """Quantize rows and find their nearest points. Return False if a row cannot be quantized.

    The range is in `row_indices`, or in `X` if that is empty. `labels` is (rows, n_neighbors). So
    is `sq_distances`, or (rows, 0) to get only the nearest label. The tuples are plain, since Numba
    takes microseconds to infer the type of a named one.
    """
    origin, scale, max_code, packed_codes, packed_stats, points = index
    codes, stats, scratch, bounds, index_buffers, intervals = buffers
    slots, indices = index_buffers[0], index_buffers[1]
    rows, packed = QuantizedRows(codes, stats), QuantizedRows(packed_codes, packed_stats)
    for first in range(start, stop, ROW_BATCH):
        size = min(ROW_BATCH, stop - first)
        for r in range(size):
            ahead = min(first + r + 2, stop - 1)
            prefetch_row(X, row_indices[ahead] if len(row_indices) else ahead)
            slots[r], indices[r] = r, row_indices[first + r] if len(row_indices) else first + r
            x = get_row(X, indices[r])
            if not _quantize_row(x, origin, scale, max_code, scratch, codes[r], stats[r]):
                return False
        if not sq_distances.shape[1]:
            out = labels[first : first + size, 0]
            label_batch(
                X, indices[:size], rows, slots[:size], packed, points, scale, bounds, out, intervals
            )
            continue
        fill_all_bounds(rows, slots[:size], packed, bounds)
        for r in range(size):
            x = get_row(X, indices[r])
            neighbors, neighbor_sq_distances = labels[first + r], sq_distances[first + r]
            neighbor_sq_distances[:] = np.inf
            for _ in range(len(neighbors)):
                point = _pop_min(bounds[r])[0]
                value = compute_sq_distance(x, points[point])
                insert_neighbor(point, value, neighbors, neighbor_sq_distances)
            _refine_neighbors(x, bounds[r], points, scale**2, neighbors, neighbor_sq_distances)
    return True

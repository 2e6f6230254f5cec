"""Low-precision distance estimates with a proven error bound.

Rows are shifted to a common origin, scaled by a power of two, and quantized: to float32 if there
are few features, and otherwise to int16 with one step size per row. They are stored in tiles, one
row per SIMD lane, so the distances from a tile to a center need no horizontal operations.

Quantization perturbs a point x by at most eps·‖x‖, and ‖c‖ <= ‖x‖ + D for a center c at true
distance D. So the distance between the quantized points is within eps·(2‖x‖ + D) of D. Float32
arithmetic adds a relative error to the estimate q of their squared distance, and cancellation in
the dot-product form adds at most 40u·‖x‖², where u = 2⁻²⁴ is the unit roundoff. Together, with
the terms of `ErrorBound`:

    D >= sqrt(q - cancellation)·(1 - relative) - absolute
    D <= (sqrt(q + cancellation) + absolute)·(1 + relative)

Two measures keep these bounds tight on badly scaled data. A few large-magnitude features, such as
one with a sentinel of -9999, are excluded from x, and their differences are taken in float64 and
added to q. And coordinates are clipped to ±`CLIP`, so that an outlier need not determine the
scale. Clipping never increases a distance, so the lower bound always holds. The upper bound holds
if ‖x‖ + D < `CLIP` / 2: see `may_be_clipped`.

Rows with missing values always use float32, whose rounding error is relative in each coordinate.
So the same bounds hold with x, c and D restricted to the row's observed features.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from ..jit import Array, dispatch_by_type, inline, kernel
from ..rows import (
    convert_like,
    decode,
    gather_feature,
    get_row,
    get_storage,
    get_value,
    prefetch_row,
)
from ..simd import (
    FLOATS,
    Vector,
    convert,
    lane_sum,
    load,
    load_padded,
    maximum,
    minimum,
    muladd,
    pair_dot,
    round_to_pairs,
    splat,
    sqrt,
    store,
    transpose_block,
    where,
)

TILE = 2 * FLOATS  # rows per tile: with a batch of centers, this takes eight accumulator registers
BATCH = 4  # centers compared with a tile at once
CLIP = 2.0**50  # sums of squares of such coordinates still fit float32
MAX_LARGE_FEATURES = 8

_MAX_FLOAT_FEATURES = 16
_MAX_FLOAT32_SCALE = 2.0**100
_UNIT_ROUNDOFF = 2.0**-24
_INTEGER_NORM = 32000  # every coordinate then fits int16, and every dot product int32
_UNDERFLOW_BOUND = 2.0**-58  # bounds the absolute error caused by underflow


class TileQuantizer(NamedTuple):
    """The affine map applied before quantization, and the coefficients of the error bound."""

    origin: Array  # in the dtype of the rows
    scales: Array  # in the same dtype: `scale` for each feature, but 0 for `large_features`
    large_features: Array  # the indices of the large-magnitude features
    scale: float
    relative: float
    absolute_per_norm: float
    cancellation_per_sq_norm: float
    has_missing: bool


class FloatTiles(NamedTuple):
    codes: Array  # float32 (tiles, features, TILE)
    norms: Array  # float32 (tiles, TILE)
    large_values: Array  # float64 (tiles, large features, TILE)


class NanTiles(NamedTuple):
    """Like `FloatTiles`, with NaN for a missing value."""

    codes: Array
    norms: Array
    large_values: Array


class IntegerTiles(NamedTuple):
    codes: Array  # int32 (tiles, pairs of features, TILE)
    norms: Array
    large_values: Array
    steps: Array  # float32 (tiles, TILE): the quantization step sizes


class FloatRows(NamedTuple):
    codes: Array  # float32 (rows, features)
    large_values: Array  # float64 (rows, MAX_LARGE_FEATURES)


class IntegerRows(NamedTuple):
    codes: Array  # int32 (rows, pairs of features)
    large_values: Array
    norms: Array
    steps: Array


Tiles = FloatTiles | NanTiles | IntegerTiles
EncodedRows = FloatRows | IntegerRows


def allocate_aligned(shape: tuple[int, ...], dtype: type) -> Array:
    """Return an uninitialized array that starts on a 64-byte cache line."""
    size = math.prod(shape)
    buffer: Array = np.empty(size + 64, dtype)
    offset = -buffer.ctypes.data % 64 // buffer.itemsize
    return buffer[offset : offset + size].reshape(shape)


def sample_indices(n_items: int, count: int) -> Array:
    """Return `count` indices below `n_items`, from the aperiodic golden-ratio sequence."""
    return (np.arange(1, count + 1) * 0.6180339887 % 1 * n_items).astype(np.intp)


def find_large_features(magnitudes: Array, ratio: float) -> Array:
    """Return the few features, if any, whose `magnitudes` exceed `ratio` times the others' norm."""
    if not magnitudes.max() > ratio * magnitudes.min():
        return np.empty(0, np.intp)
    count = min(MAX_LARGE_FEATURES, len(magnitudes) - 1)
    order = magnitudes.argpartition(range(-count, 0))
    ascending = magnitudes[order]
    smaller_norms = np.sqrt(np.cumsum(ascending**2))[-count - 1 : -1]
    is_large = (ascending[-count:] > ratio * smaller_norms) & (smaller_norms > 0)
    return np.sort(order[-count + is_large.argmax() :] if is_large.any() else order[:0])


def choose_scale(magnitude: float, exponent: int = 40) -> float:
    """Return the power of two that scales `magnitude` to about 2**exponent."""
    return math.ldexp(1.0, min(exponent - math.frexp(magnitude)[1], 400))


def fit_quantizer(
    points: Array, magnitude: float, dtype: Any, has_missing: bool = False
) -> TileQuantizer:
    """Fit a quantizer for rows of `dtype` distributed like `points`, up to about `magnitude`.

    It uses medians of a sample, which are robust to outliers. The fit affects only speed.
    """
    n_features = points.shape[1]
    if n_features <= _MAX_FLOAT_FEATURES or has_missing:
        eps = 4 * _UNIT_ROUNDOFF
        arithmetic = (n_features + 32) * _UNIT_ROUNDOFF
        cancellation = 0.0
        ratio = 2.0**13
    else:
        # Half a step on each feature, with a margin for the rounding of the step itself.
        eps = 0.53 * math.sqrt(n_features) / _INTEGER_NORM + 4 * _UNIT_ROUNDOFF
        arithmetic, cancellation, ratio = 32 * _UNIT_ROUNDOFF, 40 * _UNIT_ROUNDOFF, 4.0
    eps /= 1 - eps

    rows = points[sample_indices(len(points), 31)].astype(np.float64)
    sample = np.array(list({row.tobytes(): row for row in rows}.values()))  # drops duplicates
    origin = np.sort(sample, axis=0)[len(sample) // 2]
    deviations = np.abs(sample - origin)
    large_features = find_large_features(deviations.max(axis=0), ratio)
    origin[large_features] = deviations[:, large_features] = 0
    spread = np.sort(deviations.max(axis=1))[len(sample) // 2]
    scale = max(choose_scale(magnitude), choose_scale(spread, -20) if spread else 0)
    scale = min(scale, _MAX_FLOAT32_SCALE) if dtype == np.float32 else scale
    scales = np.full(n_features, scale, dtype)
    scales[large_features] = 0
    errors = eps + arithmetic, 2 * eps, cancellation
    return TileQuantizer(origin.astype(dtype), scales, large_features, scale, *errors, has_missing)


def can_scale_in_float32(points: Array, magnitude: float) -> bool:
    """Return whether float32 rows can be shifted and scaled in float32. Overflow is clipped."""
    if magnitude < 2.0**60:
        return magnitude == 0 or magnitude > 2.0**-60
    return (
        magnitude < 2.0**128 - 2.0**103
        and fit_quantizer(points, magnitude, float).scale >= 2.0**-60
    )


def _count_pairs(n_features: int) -> int:
    return -(-n_features // TILE) * FLOATS


def allocate_tiles(n_rows: int, n_features: int, n_large: int, has_missing: bool = False) -> Tiles:
    n_tiles = -(-n_rows // TILE)
    norms = allocate_aligned((n_tiles, TILE), np.float32)
    large_values = np.empty((n_tiles, n_large, TILE))
    if n_features <= _MAX_FLOAT_FEATURES or has_missing:
        tiles_class = NanTiles if has_missing else FloatTiles
        return tiles_class(
            allocate_aligned((n_tiles, n_features, TILE), np.float32), norms, large_values
        )
    codes = allocate_aligned((n_tiles, _count_pairs(n_features), TILE), np.int32)
    return IntegerTiles(codes, norms, large_values, np.empty_like(norms))


def allocate_rows(n_rows: int, n_features: int, has_missing: bool = False) -> EncodedRows:
    large_values = np.empty((n_rows, MAX_LARGE_FEATURES))
    if n_features <= _MAX_FLOAT_FEATURES or has_missing:
        return FloatRows(np.empty((n_rows, n_features), np.float32), large_values)
    codes = allocate_aligned((n_rows, _count_pairs(n_features)), np.int32)
    return IntegerRows(
        codes, large_values, np.empty(n_rows, np.float32), np.empty(n_rows, np.float32)
    )


# Quantization

# `(tiles, x, values)`: return `values`, with 0 in the lanes where `x` is missing.
_mask_missing = dispatch_by_type(
    {
        **dict.fromkeys((FloatTiles, IntegerTiles), inline(lambda tiles, x, values: values)),
        NanTiles: inline(lambda tiles, x, values: where(x == x, values, 0)),
    }
)


@inline
def _clip(values: Vector) -> Vector:
    """Clip to ±`CLIP` and convert to float32, propagating NaN."""
    return convert(maximum(-CLIP, minimum(CLIP, values)), np.float32)


@inline
def _load_scaled(x: Array, j: int, quantizer: TileQuantizer) -> Vector:
    values = decode(x, load_padded(get_storage(x), j, TILE))
    origin = convert_like(load_padded(quantizer.origin, j, TILE), values)
    scales = convert_like(load_padded(quantizer.scales, j, TILE), values)
    return _clip((values - origin) * scales)


@inline
def _encode_float_row(rows: FloatRows, slot: int, x: Array, quantizer: TileQuantizer) -> None:
    for j in range(len(get_storage(x))):
        rows.codes[slot, j] = min(
            max((get_value(x, j) - quantizer.origin[j]) * quantizer.scales[j], -CLIP), CLIP
        )


@inline
def _encode_integer_row(rows: IntegerRows, slot: int, x: Array, quantizer: TileQuantizer) -> None:
    squares = splat(np.float32(0), TILE)
    for j in range(0, len(get_storage(x)), TILE):
        scaled = _load_scaled(x, j, quantizer)
        squares = muladd(scaled, scaled, squares)
    step = np.sqrt(lane_sum(squares) + np.float32(2.0**-120)) * np.float32(1 / _INTEGER_NORM)
    inverse_step = np.float32(1) / step
    integer_squares = splat(np.int32(0), FLOATS)
    for j in range(0, len(get_storage(x)), TILE):
        pairs = round_to_pairs(_load_scaled(x, j, quantizer) * inverse_step)
        store(rows.codes, (slot, j >> 1), pairs)
        integer_squares += pair_dot(pairs, pairs)
    rows.steps[slot] = step
    rows.norms[slot] = np.sqrt(np.float32(lane_sum(integer_squares))) * step


_fill_row_codes = dispatch_by_type({FloatRows: _encode_float_row, IntegerRows: _encode_integer_row})


@inline
def encode_row(rows: EncodedRows, slot: int, x: Array, quantizer: TileQuantizer) -> None:
    _fill_row_codes(rows, slot, x, quantizer)
    for k, j in enumerate(quantizer.large_features):
        rows.large_values[slot, k] = get_value(x, j) * quantizer.scale


@kernel
def encode_rows(
    start: int, stop: int, points: Array, quantizer: TileQuantizer, rows: EncodedRows
) -> None:
    for i in range(start, stop):
        encode_row(rows, i, points[i], quantizer)


@inline
def _fill_float_tile(
    tiles: FloatTiles,
    t: int,
    X: Array,
    indices: Array,
    quantizer: TileQuantizer,
    scratch: EncodedRows,
) -> None:
    for lane in range(0, TILE, 8):
        squares, rows = splat(np.float32(0), 8), load(indices, lane, 8)
        for j in range(X.shape[1]):
            shifted = gather_feature(X, rows, j) - quantizer.origin[j]
            scaled = _clip(shifted * quantizer.scales[j])
            store(tiles.codes, (t, j, lane), scaled)
            scaled = _mask_missing(tiles, scaled, scaled)
            squares = muladd(scaled, scaled, squares)
        store(tiles.norms, (t, lane), sqrt(squares))


@inline
def _fill_integer_tile(
    tiles: IntegerTiles,
    t: int,
    X: Array,
    indices: Array,
    quantizer: TileQuantizer,
    scratch: IntegerRows,
) -> None:
    for lane in range(TILE):
        prefetch_row(X, indices[min(lane + 2, TILE - 1)])
        _encode_integer_row(scratch, lane, get_row(X, indices[lane]), quantizer)
    for j in range(0, scratch.codes.shape[1], FLOATS):
        for lane in range(0, TILE, FLOATS):
            transpose_block(scratch.codes, (lane, j), tiles.codes[t], (j, lane))
    store(tiles.norms, (t, 0), load(scratch.norms, 0, TILE))
    store(tiles.steps, (t, 0), load(scratch.steps, 0, TILE))


_fill_tile_codes = dispatch_by_type(
    {FloatTiles: _fill_float_tile, NanTiles: _fill_float_tile, IntegerTiles: _fill_integer_tile}
)


@inline
def fill_tile(
    tiles: Tiles, t: int, X: Array, indices: Array, quantizer: TileQuantizer, scratch: EncodedRows
) -> None:
    _fill_tile_codes(tiles, t, X, indices, quantizer, scratch)
    for k, j in enumerate(quantizer.large_features):
        for lane in range(TILE):
            tiles.large_values[t, k, lane] = (
                get_value(get_row(X, indices[lane]), j) * quantizer.scale
            )


@kernel
def fill_tiles(
    start: int,
    stop: int,
    X: Array,
    indices: Array,
    quantizer: TileQuantizer,
    tiles: Tiles,
    scratch: EncodedRows,
) -> None:
    """Quantize the rows of `X` at `indices` (tiles, TILE) into a range of tiles."""
    for t in range(start, stop):
        if X.shape[1] <= _MAX_FLOAT_FEATURES:
            for i in indices[min(t + 2, stop - 1)]:
                prefetch_row(X, i)
        fill_tile(tiles, t, X, indices[t], quantizer, scratch)


# Estimates of the squared distances from a tile to a batch of centers


@inline
def _add_square(tiles: Tiles, x: Vector, value: float, total: Vector) -> Vector:
    delta = _mask_missing(tiles, x, x - value)
    return muladd(delta, delta, total)


@inline
def _estimate_floats(
    tiles: FloatTiles, t: int, centers: FloatRows, batch: Array, n_features: int
) -> tuple[Vector, Vector, Vector, Vector]:
    codes = centers.codes
    c0, c1, c2, c3 = codes[batch[0]], codes[batch[1]], codes[batch[2]], codes[batch[3]]
    q0 = q1 = q2 = q3 = splat(np.float32(0), TILE)
    for j in range(n_features):
        x = load(tiles.codes, (t, j, 0), TILE)
        q0, q1 = _add_square(tiles, x, c0[j], q0), _add_square(tiles, x, c1[j], q1)
        q2, q3 = _add_square(tiles, x, c2[j], q2), _add_square(tiles, x, c3[j], q3)
    return q0, q1, q2, q3


@inline
def _convert_dot(dot: Vector, tiles: IntegerTiles, t: int, centers: IntegerRows, c: int) -> Vector:
    norms = load(tiles.norms, (t, 0), TILE)
    squares = muladd(norms, norms, centers.norms[c] * centers.norms[c])
    scaled = convert(dot, np.float32) * load(tiles.steps, (t, 0), TILE)
    return muladd(scaled, np.float32(-2) * centers.steps[c], squares)


@inline
def _estimate_integers(
    tiles: IntegerTiles, t: int, centers: IntegerRows, batch: Array, n_features: int
) -> tuple[Vector, Vector, Vector, Vector]:
    codes = centers.codes
    c0, c1, c2, c3 = codes[batch[0]], codes[batch[1]], codes[batch[2]], codes[batch[3]]
    d0 = d1 = d2 = d3 = splat(np.int32(0), TILE)
    for j in range((n_features + 1) >> 1):
        x = load(tiles.codes, (t, j, 0), TILE)
        d0, d1 = d0 + pair_dot(x, c0[j]), d1 + pair_dot(x, c1[j])
        d2, d3 = d2 + pair_dot(x, c2[j]), d3 + pair_dot(x, c3[j])
    return (
        _convert_dot(d0, tiles, t, centers, batch[0]),
        _convert_dot(d1, tiles, t, centers, batch[1]),
        _convert_dot(d2, tiles, t, centers, batch[2]),
        _convert_dot(d3, tiles, t, centers, batch[3]),
    )


_estimate_from_codes = dispatch_by_type(
    {FloatTiles: _estimate_floats, NanTiles: _estimate_floats, IntegerTiles: _estimate_integers}
)


@inline
def _add_large_features(q: Vector, tiles: Tiles, t: int, centers: EncodedRows, c: int) -> Vector:
    for k in range(tiles.large_values.shape[1]):
        delta = convert(
            load(tiles.large_values, (t, k, 0), TILE) - centers.large_values[c, k], np.float32
        )
        q += _mask_missing(tiles, delta, minimum(CLIP * CLIP, delta * delta))
    return q


@inline
def estimate_sq_distances(
    tiles: Tiles, t: int, centers: EncodedRows, batch: Array, n_features: int
) -> tuple[Vector, Vector, Vector, Vector]:
    q0, q1, q2, q3 = _estimate_from_codes(tiles, t, centers, batch, n_features)
    if tiles.large_values.shape[1]:
        q0 = _add_large_features(q0, tiles, t, centers, batch[0])
        q1 = _add_large_features(q1, tiles, t, centers, batch[1])
        q2 = _add_large_features(q2, tiles, t, centers, batch[2])
        q3 = _add_large_features(q3, tiles, t, centers, batch[3])
    return q0, q1, q2, q3


# Error bounds


class ErrorBound(NamedTuple):
    """The error terms of the estimates for one tile, as in the module docstring."""

    relative: float
    absolute: Vector
    cancellation: Vector


@inline
def compute_error_bound(tiles: Tiles, t: int, quantizer: TileQuantizer) -> ErrorBound:
    norms = load(tiles.norms, (t, 0), TILE)
    absolute = muladd(norms, quantizer.absolute_per_norm, _UNDERFLOW_BOUND)
    cancellation = muladd(norms * quantizer.cancellation_per_sq_norm, norms, _UNDERFLOW_BOUND**2)
    return ErrorBound(np.float32(quantizer.relative), absolute, cancellation)  # type: ignore[arg-type]


@inline
def may_be_clipped(tiles: Tiles, t: int, distances: Vector) -> Vector:
    """Return the lanes whose row, or a point within `distances` of it, may have been clipped."""
    return load(tiles.norms, (t, 0), TILE) + distances >= CLIP / 2


@inline
def compute_lower_bound(q: Vector, error: ErrorBound) -> Vector:
    rounded = sqrt(maximum(q - error.cancellation, 0))
    return maximum(rounded * (np.float32(1) - error.relative) - error.absolute, 0)


@inline
def compute_upper_bound(q: Vector, error: ErrorBound) -> Vector:
    return (sqrt(q + error.cancellation) + error.absolute) * (np.float32(1) + error.relative)


@inline
def compute_max_estimate(distance: Vector, error: ErrorBound) -> Vector:
    """Return the maximum estimate that a point within `distance` can have."""
    radius = (distance + error.absolute) * (np.float32(1) / (np.float32(1) - error.relative))
    return muladd(radius, radius, error.cancellation)

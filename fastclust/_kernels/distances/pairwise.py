"""Pairwise distances in float64.

One operand is packed into tiles, with one row per SIMD lane. Each distance is summed feature by
feature without fused multiply-add, as in SciPy, so that the same distances tie. The `metric`
argument is a named tuple whose class selects the code at compile time.
"""

import math
from typing import Any, NamedTuple, get_args

import numpy as np

from ..jit import Array, dispatch_by_type, inline, kernel
from ..simd import (
    DOUBLES,
    Vector,
    absolute,
    bits,
    lane,
    lane_max,
    lane_min,
    load,
    load_padded,
    maximum,
    minimum,
    muladd,
    power,
    splat,
    sqrt,
    store_within,
    where,
)

WIDTH = 2 * DOUBLES
_STRIDE = 2 * WIDTH
_UNION_UNIT = 2.0**26  # Jaccard packs two counts in one sum: mismatches + union * _UNION_UNIT
GOWER_FALSE = 2.0**-200  # negligible as a weight, but nonzero to mark the feature as observed
# The Taylor series of asin(x) / x in x², highest power first. It is exact in float64 up to x = 1/2.
_ARCSINE_COEFFICIENTS = tuple(math.comb(2 * k, k) / 4**k / (2 * k + 1) for k in range(22, -1, -1))
_VARIANCE_TOLERANCE = 1e-26  # a variance below this times the squared mean is rounding error


class EuclideanDistance(NamedTuple):
    root: bool  # take the square root
    factor: float  # multiplies the squared distance, unless `root`


class FusedEuclideanDistance(NamedTuple):
    """Uses fused multiply-add. For sums of many distances, where ties do not matter."""

    root: bool = True


class ManhattanDistance(NamedTuple):
    unused: bool = False  # Numba needs a field


class ChebyshevDistance(NamedTuple):
    unused: bool = False


class MinkowskiDistance(NamedTuple):
    p: float
    use_multiplication: bool  # for small integer p: faster than SciPy's `pow`, but not bit-equal


class CosineDistance(NamedTuple):
    """For rows whose last element is their L2 norm."""

    unused: bool = False


class HammingDistance(NamedTuple):
    n_features: int


class JaccardDistance(NamedTuple):
    """For rows of zeros and ones."""

    unused: bool = False


class HaversineDistance(NamedTuple):
    """For points on the unit sphere, in three dimensions."""

    unused: bool = False


class GowerDistance(NamedTuple):
    """For range-scaled numeric features and category codes, followed by boolean features.

    A missing value is NaN, and a boolean is 1 or `GOWER_FALSE`.
    """

    n_complete: int  # the number of leading non-boolean features that have no missing values
    first_boolean: int
    default_distance: float  # for a pair with no feature observed in both rows
    complete_weight: float  # the sum of the first `n_complete` weights
    weights: Array  # (features,)


class NanSumDistance(NamedTuple):
    """A `SumKernel` over the features that are observed in both rows."""

    base_metric: Any  # the metric for complete rows
    weights: Array  # (features,)
    scale: float  # if nonzero, the sum is multiplied by scale / (total weight of observed features)
    default_distance: float


class NanCosineDistance(NamedTuple):
    """The cosine or correlation distance over the features that are observed in both rows."""

    base_metric: Any
    n_features: int
    subtract_mean: bool
    default_distance: float


SumKernel = (
    EuclideanDistance
    | FusedEuclideanDistance
    | ManhattanDistance
    | ChebyshevDistance
    | MinkowskiDistance
    | HammingDistance
    | JaccardDistance
    | HaversineDistance
)
MetricKernel = SumKernel | CosineDistance | GowerDistance | NanSumDistance | NanCosineDistance


@inline
def _compute_power(base: Vector, metric: MinkowskiDistance) -> Vector:
    if not metric.use_multiplication:
        return power(base, metric.p)
    result = base
    for _ in range(1, int(metric.p)):
        result *= base
    return result


@inline
def _finalize_jaccard(_: JaccardDistance, counts: Vector) -> Vector:
    union = counts / _UNION_UNIT + 2.0**52 - 2.0**52  # rounds to an integer
    return (counts - union * _UNION_UNIT) / maximum(union, 1)


@inline
def _finalize_haversine(_: HaversineDistance, sq_chord: Vector) -> Vector:
    """Return 2 asin(chord / 2). A long arc is π minus the arc to the antipode."""
    sine = minimum(sqrt(sq_chord) * 0.5, 1)
    is_long_arc = sine > 0.5
    square = where(is_long_arc, (1 - sine) * 0.5, sq_chord * 0.25)
    series = splat(0.0, WIDTH)
    for coefficient in _ARCSINE_COEFFICIENTS:
        series = series * square + coefficient
    return where(is_long_arc, math.pi - 4 * sqrt(square) * series, 2 * sine * series)


_add_square = inline(lambda _, total, x, y: total + (x - y) * (x - y))
_accumulate = dispatch_by_type(
    {
        EuclideanDistance: _add_square,
        HaversineDistance: _add_square,
        FusedEuclideanDistance: inline(lambda _, total, x, y: muladd(x - y, x - y, total)),
        ManhattanDistance: inline(lambda _, total, x, y: total + absolute(x - y)),
        ChebyshevDistance: inline(lambda _, total, x, y: maximum(total, absolute(x - y))),
        MinkowskiDistance: inline(
            lambda metric, total, x, y: total + _compute_power(absolute(x - y), metric)
        ),
        HammingDistance: inline(lambda _, total, x, y: where(x != y, total + 1, total)),
        JaccardDistance: inline(
            lambda _, total, x, y: total + absolute(x - y) + maximum(x, y) * _UNION_UNIT
        ),
    }
)
_finalize = dispatch_by_type(
    {
        EuclideanDistance: inline(
            lambda metric, total: sqrt(total) if metric.root else total * metric.factor
        ),
        FusedEuclideanDistance: inline(lambda metric, total: sqrt(total) if metric.root else total),
        ManhattanDistance: inline(lambda _, total: total),
        ChebyshevDistance: inline(lambda _, total: total),
        MinkowskiDistance: inline(lambda metric, total: power(total, 1 / metric.p)),
        HammingDistance: inline(lambda metric, total: total / metric.n_features),
        JaccardDistance: _finalize_jaccard,
        HaversineDistance: _finalize_haversine,
    }
)


def pack_rows(X: Array, width: int = WIDTH, filler: float = 0.0) -> Array:
    """Return `X` as (tiles, features, width), with the last tile padded with `filler`."""
    n_full, n_remaining = divmod(len(X), width)
    packed = np.empty((n_full + bool(n_remaining), X.shape[1], width))
    packed[:n_full] = X[: n_full * width].reshape(n_full, width, X.shape[1]).transpose(0, 2, 1)
    if n_remaining:
        packed[n_full, :, :n_remaining] = X[n_full * width :].T
        packed[n_full, :, n_remaining:] = filler
    return packed


@inline
def _load_feature(packed: Array, t: int, j: int) -> Vector:
    """Load feature `j` of tile `t`. If `packed` is 2-D, broadcast row `t` to all lanes."""
    if packed.ndim == 2:
        return splat(packed[t, j], WIDTH)
    return load(packed, (t, j, 0), WIDTH)


@inline
def _compute_sum(metric: Any, x: Array, packed: Array, t: int) -> Vector:
    total = splat(0.0, WIDTH)
    for j in range(len(x)):
        total = _accumulate(metric, total, _load_feature(packed, t, j), x[j])
    return _finalize(metric, total)


@inline
def _compute_four_sums(
    metric: Any, rows: Array, i: int, packed: Array, t: int
) -> tuple[Vector, ...]:
    a, b, c, d = rows[i], rows[i + 1], rows[i + 2], rows[i + 3]
    s0 = s1 = s2 = s3 = splat(0.0, WIDTH)
    for j in range(len(a)):
        x = load(packed, (t, j, 0), WIDTH)
        s0, s1 = _accumulate(metric, s0, x, a[j]), _accumulate(metric, s1, x, b[j])
        s2, s3 = _accumulate(metric, s2, x, c[j]), _accumulate(metric, s3, x, d[j])
    return (
        _finalize(metric, s0),
        _finalize(metric, s1),
        _finalize(metric, s2),
        _finalize(metric, s3),
    )


@inline
def _compute_cosine(metric: Any, x: Array, packed: Array, t: int) -> Vector:
    """Sum in SciPy's order: even and odd products separately, then the remaining one."""
    even = odd = splat(0.0, WIDTH)
    last = len(x) - 1
    for pair in range(last >> 1):
        even += _load_feature(packed, t, 2 * pair) * x[2 * pair]
        odd += _load_feature(packed, t, 2 * pair + 1) * x[2 * pair + 1]
    total = even + odd
    if last & 1:
        total += _load_feature(packed, t, last - 1) * x[last - 1]
    return 1 - maximum(minimum(total / (_load_feature(packed, t, last) * x[last]), 1), -1)


@inline
def _compute_gower(metric: GowerDistance, x: Array, packed: Array, t: int) -> Vector:
    """Clip differences at 1, which also handles categories: distinct codes differ by at least 1."""
    total, count = splat(0.0, WIDTH), splat(metric.complete_weight, WIDTH)
    for j in range(metric.n_complete):
        total += minimum(absolute(_load_feature(packed, t, j) - x[j]), 1) * metric.weights[j]
    for j in range(max(metric.n_complete, 0), metric.first_boolean):  # proves j >= 0 to LLVM
        delta = absolute(_load_feature(packed, t, j) - x[j])
        total = where(delta == delta, total + minimum(delta, 1) * metric.weights[j], total)
        count = where(delta == delta, count + metric.weights[j], count)
    for j in range(max(metric.first_boolean, 0), len(x)):
        y = _load_feature(packed, t, j)
        delta = absolute(y - x[j])
        total = where(delta == delta, total + delta * metric.weights[j], total)
        count = where(delta == delta, count + maximum(y, x[j]) * metric.weights[j], count)
    return where(count > 0, total / count, metric.default_distance)


@inline
def _compute_nan_sum(metric: NanSumDistance, x: Array, packed: Array, t: int) -> Vector:
    total = count = splat(0.0, WIDTH)
    for j in range(len(x)):
        y = _load_feature(packed, t, j)
        is_observed = y - x[j] == y - x[j]
        total = where(is_observed, _accumulate(metric.base_metric, total, y, x[j]), total)
        count = where(is_observed, count + metric.weights[j], count)
    if metric.scale:
        total *= metric.scale / count
    return where(count > 0, _finalize(metric.base_metric, total), metric.default_distance)


@inline
def _compute_nan_means(n_features: int, x: Array, packed: Array, t: int) -> tuple[Vector, Vector]:
    sum_x = sum_y = count = splat(0.0, WIDTH)
    for j in range(n_features):
        y = _load_feature(packed, t, j)
        is_observed = y - x[j] == y - x[j]
        sum_x, sum_y = where(is_observed, sum_x + x[j], sum_x), where(is_observed, sum_y + y, sum_y)
        count = where(is_observed, count + 1, count)
    return sum_x / count, sum_y / count


@inline
def _compute_nan_cosine(metric: NanCosineDistance, x: Array, packed: Array, t: int) -> Vector:
    mean_x = mean_y = xx = xy = yy = splat(0.0, WIDTH)
    if metric.subtract_mean:
        mean_x, mean_y = _compute_nan_means(metric.n_features, x, packed, t)
    for j in range(metric.n_features):
        a, b = x[j] - mean_x, _load_feature(packed, t, j) - mean_y
        is_observed = a - b == a - b
        a, b = where(is_observed, a, 0), where(is_observed, b, 0)
        xx, xy, yy = xx + a * a, xy + a * b, yy + b * b
    excess_variance = minimum(
        xx - _VARIANCE_TOLERANCE * mean_x * mean_x, yy - _VARIANCE_TOLERANCE * mean_y * mean_y
    )
    cosine = maximum(minimum(xy / (sqrt(xx) * sqrt(yy)), 1), -1)
    return where(excess_variance > 0, 1 - cosine, metric.default_distance)


_SINGLE_ROW_KERNELS = {
    CosineDistance: _compute_cosine,
    GowerDistance: _compute_gower,
    NanSumDistance: _compute_nan_sum,
    NanCosineDistance: _compute_nan_cosine,
}
compute_row_to_tile = dispatch_by_type(
    {**dict.fromkeys(get_args(SumKernel), _compute_sum), **_SINGLE_ROW_KERNELS}
)


@inline
def _compute_four_sequentially(
    metric: Any, rows: Array, i: int, packed: Array, t: int
) -> tuple[Vector, ...]:
    """Process one row at a time, for metrics whose accumulators already saturate the CPU."""
    return (
        compute_row_to_tile(metric, rows[i], packed, t),
        compute_row_to_tile(metric, rows[i + 1], packed, t),
        compute_row_to_tile(metric, rows[i + 2], packed, t),
        compute_row_to_tile(metric, rows[i + 3], packed, t),
    )


compute_four_rows_to_tile = dispatch_by_type(
    {
        **dict.fromkeys(get_args(SumKernel), _compute_four_sums),
        **dict.fromkeys(_SINGLE_ROW_KERNELS, _compute_four_sequentially),
    }
)


@kernel
def fill_rows_with_norms(start: int, stop: int, X: Array, means: Array | None, rows: Array) -> bool:
    """Copy `X - means` to `rows`, and append each L2 norm, summed as in `_compute_cosine`.

    Return False if a row may be constant, or if its squares may overflow or underflow.
    """
    last, is_well_scaled = X.shape[1], True
    for i in range(start, stop):
        x, mean = rows[i], 0.0 if means is None else means[i]
        for j in range(last):
            x[j] = X[i, j] - mean
        even = odd = 0.0
        for j in range(0, last - 1, 2):
            even, odd = even + x[j] * x[j], odd + x[j + 1] * x[j + 1]
        x[last] = np.sqrt(even + odd + (x[last - 1] * x[last - 1] if last & 1 else 0.0))
        is_well_scaled &= 1e-100 + 1e-8 * abs(mean) < x[last] < 1e100
    return is_well_scaled


@inline
def compute_pair_distance(metric: Any, X: Array, a: int, b: int) -> float:
    return lane(compute_row_to_tile(metric, X[a], X, b), 0)


@kernel
def fill_paired(start: int, stop: int, metric: Any, X: Array, pairs: Array, out: Array) -> None:
    for pair in range(start, stop):
        out[pair] = compute_pair_distance(metric, X, pairs[pair, 0], pairs[pair, 1])


@inline
def get_condensed_offset(i: int, n: int) -> int:
    """Return the offset such that pair (i, j > i) has index `offset + j` in a condensed matrix."""
    return i * n - (i * (i + 3) >> 1) - 1


@inline
def store_condensed(out: Array, n: int, i: int, t: int, distances: Vector) -> None:
    offset = get_condensed_offset(i, n)
    if t * WIDTH > i:
        store_within(out[: offset + n], offset + t * WIDTH, distances)
    else:
        for j in range(i + 1, min(t * WIDTH + WIDTH, n)):
            out[offset + j] = lane(distances, j - t * WIDTH)


@kernel
def fill_condensed(start: int, stop: int, metric: Any, X: Array, packed: Array, out: Array) -> None:
    """Compute the distances from a range of rows to all later rows."""
    n, block = len(X), 32 if X.shape[1] > 16 else 4  # amortizes tile loads for long rows
    for first in range(start, stop, block):
        last = min(first + block, stop)
        for t in range(first // WIDTH, len(packed)):
            for i in range(first, last - 3, 4):
                for offset, distances in enumerate(
                    compute_four_rows_to_tile(metric, X, i, packed, t)
                ):
                    store_condensed(out, n, i + offset, t, distances)
            for i in range(last - (last - first) % 4, last):
                store_condensed(out, n, i, t, compute_row_to_tile(metric, X[i], packed, t))


@kernel
def fill_cross(start: int, stop: int, metric: Any, rows: Array, packed: Array, out: Array) -> None:
    """Write the distances from `rows` to a range of tiles into the matching columns of `out`."""
    for t in range(start, stop):
        for i in range(0, len(rows) - 3, 4):
            for offset, distances in enumerate(
                compute_four_rows_to_tile(metric, rows, i, packed, t)
            ):
                store_within(out[i + offset], t * WIDTH, distances)
        for i in range(len(rows) & -4, len(rows)):
            store_within(out[i], t * WIDTH, compute_row_to_tile(metric, rows[i], packed, t))


@kernel
def compute_distance_range(start: int, stop: int, distances: Array) -> tuple[float, float]:
    """Return (min(range, 0), max(range, 0)). The maximum is infinite if any value is NaN."""
    segment, nan_mask = distances[start:stop], 0
    minima = maxima = splat(0.0, _STRIDE)
    for j in range(0, len(segment), _STRIDE):
        values = load_padded(segment, j, _STRIDE)
        minima, maxima = minimum(values, minima), maximum(values, maxima)
        nan_mask |= bits(values != values)
    return lane_min(minima), np.inf if nan_mask else lane_max(maxima)

"""Log-densities and responsibilities of a block of rows, with one row per SIMD lane.

Rows are relative to a common origin. A component whitens them as z = factor·x + shift, where the
factor is lower triangular or diagonal, and its log-density is a constant less ‖z‖²/2.
"""

import math
from typing import Any, NamedTuple

import numpy as np
from llvmlite import ir

from ..emitter import I64, Emitter, Lowering, make_lowering, primitive
from ..jit import Array, inline, routine
from ..simd import DOUBLES, Vector, bits, lane, load, maximum, muladd, splat, store, where

LANES = 4 * DOUBLES
BLOCK_ROWS = 256
FEATURE_PADDING = 8
MIN_LOG_RATIO = -45.0  # a lower responsibility changes no float64 sum, so training takes it as 0

_TILE_FEATURES = 96  # of `columns`, which stay in the L1 cache while every component reads them
_ROUNDING_BIAS = 1.5 * 2**52  # adding it leaves the nearest integer in the low bits
_LN2_HIGH, _LN2_LOW = 0.6931471803691238, 1.9082149292705877e-10  # the first has 32 bits
_EXP_COEFFICIENTS = tuple(1 / math.factorial(power) for power in range(13, -1, -1))


class Components(NamedTuple):
    """Features are padded with zeros to a multiple of `FEATURE_PADDING`."""

    means: Array  # (k, padded features), as are the next two
    shifts: Array
    scales: Array  # the diagonal factors, which apply unless each component has a triangular one
    factors: Array  # triangular: one for each component, one that all share, or none
    precisions: Array  # factorᵀ·factor, if values may be missing
    log_constants: Array  # (k,), with the log of the component's weight
    n_features: int


@primitive
def _to_power_of_two(_: Any, biased: Any) -> Lowering:
    """Return 2**n for the integers n to which `_ROUNDING_BIAS` has been added."""

    def emit(e: Emitter) -> Any:
        integers = e.ir.bitcast(e.values[0], ir.VectorType(I64, biased.lanes))
        exponents = e.ir.add(integers, e.splat(I64(1023), biased.lanes))
        return e.ir.bitcast(e.ir.shl(exponents, e.splat(I64(52), biased.lanes)), e.values[0].type)

    return make_lowering(biased, (biased,), emit)


@inline
def _exp(x: Vector) -> Vector:
    """Return exp(x) to about one ulp, for x from -700 to 0."""
    biased = x * (1 / math.log(2)) + _ROUNDING_BIAS
    exponent = biased - _ROUNDING_BIAS
    remainder = muladd(exponent, -_LN2_LOW, muladd(exponent, -_LN2_HIGH, x))
    series = splat(0.0, LANES)
    for coefficient in _EXP_COEFFICIENTS:
        series = muladd(series, remainder, coefficient)
    return series * _to_power_of_two(biased)


@inline
def _multiply_row_pair(
    factor: Array, a: int, columns: Array, z0: Vector, z1: Vector
) -> tuple[Vector, Vector]:
    """Add rows `a` and `a + 1` of `factor`·`columns` to `z0` and `z1`."""
    first, second = factor[a], factor[a + 1]
    for b in range(a + 2):
        x = load(columns, (b, 0), LANES)
        z0, z1 = muladd(x, first[b], z0), muladd(x, second[b], z1)
    return z0, z1


@inline
def _fill_triangular(model: Components, columns: Array, first: int, out: Array) -> None:
    for c in range(len(model.means)):
        squares, shifts = splat(0.0, LANES), model.shifts[c]
        for a in range(0, model.n_features, 2):
            z0, z1 = splat(shifts[a], LANES), splat(shifts[a + 1], LANES)
            z0, z1 = _multiply_row_pair(model.factors[c], a, columns, z0, z1)
            squares = muladd(z0, z0, muladd(z1, z1, squares))
        store(out, (c, first), muladd(squares, -0.5, model.log_constants[c]))


@inline
def _fill_diagonal(model: Components, columns: Array, first: int, out: Array) -> None:
    for c in range(len(model.means)):
        store(out, (c, first), splat(model.log_constants[c], LANES))
    for start in range(0, model.n_features, _TILE_FEATURES):
        tile = columns[start : min(start + _TILE_FEATURES, model.n_features)]
        for c in range(len(model.means)):
            scales, shifts = model.scales[c, start:], model.shifts[c, start:]
            squares = splat(0.0, LANES)
            for a in range(len(tile)):
                z = muladd(load(tile, (a, 0), LANES), scales[a], shifts[a])
                squares = muladd(z, z, squares)
            store(out, (c, first), muladd(squares, -0.5, load(out, (c, first), LANES)))


@routine
def fill_log_densities(model: Components, rows: Array, columns: Array, out: Array) -> None:
    """Write the (k, rows) weighted log-densities. `columns` is a buffer of `LANES` rows."""
    for first in range(0, len(rows), LANES):
        for start in range(0, model.n_features, FEATURE_PADDING):
            for r in range(LANES):
                values = load(rows, (min(first + r, len(rows) - 1), start), FEATURE_PADDING)
                for a in range(FEATURE_PADDING):
                    columns[np.uintp(start + a), r] = lane(values, a)
        if len(model.factors) == len(model.means):
            _fill_triangular(model, columns, first, out)
            continue
        if len(model.factors):  # whiten once, in place and so from the last feature
            for a in range((model.n_features - 1) & -2, -1, -2):
                zeros = splat(0.0, LANES)
                z0, z1 = _multiply_row_pair(model.factors[0], a, columns, zeros, zeros)
                store(columns, (a, 0), z0)
                store(columns, (a + 1, 0), z1)
        _fill_diagonal(model, columns, first, out)


@routine
def normalize_densities(values: Array, n_rows: int, min_log_ratio: float, summary: Array) -> None:
    """Replace log-densities by their densities over each row's highest, or 0 below the minimum.

    `summary` receives each row's highest log-density, its component, and the sum of the ratios.
    """
    for first in range(0, n_rows, LANES):
        highest, labels, totals = splat(-np.inf, LANES), splat(0.0, LANES), splat(0.0, LANES)
        for c in range(len(values)):
            densities = load(values, (c, first), LANES)
            labels, highest = where(densities > highest, c, labels), maximum(densities, highest)
        for c in range(len(values)):
            logs, ratios = load(values, (c, first), LANES) - highest, splat(0.0, LANES)
            if bits(logs >= min_log_ratio):
                ratios = where(logs >= min_log_ratio, _exp(maximum(logs, min_log_ratio)), 0)
            totals += ratios
            store(values, (c, first), ratios)
        store(summary, (0, first), highest)
        store(summary, (1, first), labels)
        store(summary, (2, first), totals)

"""Uniform access to dense rows in float32, float64 or a low-precision dtype.

A kernel whose `X` is an array or `LowPrecisionRows` calls `get_row`, loads vectors from
`get_storage(row)`, and passes them to `decode`. For float32 and float64 these compile to no-ops.

`NanRows` are read in the same way and keep their NaN values. `get_imputed_row` replaces them.
"""

from typing import Any, NamedTuple

import numpy as np
from llvmlite import ir
from numba import types

from .emitter import I32, Emitter, Lowering, VectorType, make_lowering, primitive
from .host import HAS_FLOAT16_CONVERSION
from .jit import Array, dispatch_by_type, inline
from .simd import Vector, convert, gather_column, lane, load, per_cache_line, prefetch, where

# Numba has no 16-bit floats, so their bits are passed as the integer types that no rows use.
STORAGE_DTYPES = {"float16": np.uint16, "bfloat16": np.int16, "int8": np.int8, "uint8": np.uint8}


class LowPrecisionRows(NamedTuple):
    raw: Array
    norms: Array  # (rows, 1), or empty: each row is divided by its norm when read
    shape: tuple[int, int]


class NanRows(NamedTuple):
    """Float rows in which NaN marks a missing value."""

    values: Array
    fill_values: Array  # float64 (features,): imputed when a row is used as a center
    shape: tuple[int, int]


class NanRow(NamedTuple):
    values: Array


class ImputedRow(NamedTuple):
    values: Array
    fill_values: Array


class FloatRow(NamedTuple):
    values: Array  # wrapped, since a function cannot return a view without reference counting


class LowPrecisionRow(NamedTuple):
    raw: Array
    norm: float


def _emit_float16_conversion(e: Emitter, floats: Any) -> Any:
    lanes = floats.count
    if HAS_FLOAT16_CONVERSION:
        return e.ir.fpext(e.ir.bitcast(e.values[0], ir.VectorType(ir.HalfType(), lanes)), floats)
    # Shift the sign, exponent and mantissa to their float32 positions, then correct the bias.
    words = e.ir.sext(e.values[0], ir.VectorType(I32, lanes))
    shifted = e.ir.and_(e.ir.shl(words, e.splat(I32(13), lanes)), e.splat(I32(0x8FFFE000), lanes))
    values = e.ir.fmul(e.ir.bitcast(shifted, floats), e.splat(ir.FloatType()(2.0**112), lanes))
    exponent = e.splat(I32(0x7C00), lanes)
    is_special = e.ir.icmp_signed("==", e.ir.and_(words, exponent), exponent)
    return e.ir.select(is_special, e.splat(ir.FloatType()(np.nan), lanes), values)


@primitive
def widen(_: Any, vector: Any) -> Lowering:
    """Convert lanes of one of the `STORAGE_DTYPES` to float32. Floats are returned unchanged."""
    if isinstance(vector.dtype, types.Float):
        return make_lowering(vector, (vector,), lambda e: e.values[0])
    result, lanes = VectorType(types.float32, vector.lanes), vector.lanes

    def emit(e: Emitter) -> Any:
        floats = e.context.get_value_type(result)
        if vector.dtype == types.uint16:
            return _emit_float16_conversion(e, floats)
        if vector.dtype == types.int16:
            words = e.ir.zext(e.values[0], ir.VectorType(I32, lanes))
            return e.ir.bitcast(e.ir.shl(words, e.splat(I32(16), lanes)), floats)
        return (e.ir.sitofp if vector.dtype.signed else e.ir.uitofp)(e.values[0], floats)

    return make_lowering(result, (vector,), emit)


@primitive
def convert_like(_: Any, vector: Any, other: Any) -> Lowering:
    """Convert a float `vector` to the element type of `other`."""

    def emit(e: Emitter) -> Any:
        cast = e.ir.fpext if other.dtype.bitwidth > vector.dtype.bitwidth else e.ir.fptrunc
        return cast(e.values[0], e.context.get_value_type(other))

    return make_lowering(other, (vector, other), emit)


@inline
def _get_low_precision_row(X: LowPrecisionRows, i: int) -> LowPrecisionRow:
    return LowPrecisionRow(X.raw[i], X.norms[i, 0] if len(X.norms) else 1.0)


@inline
def _decode_low_precision(x: LowPrecisionRow, loaded: Vector) -> Vector:
    values = convert(widen(loaded), np.float64)
    return values if x.norm == 1 else values / x.norm


@inline
def _get_low_precision_value(x: LowPrecisionRow, j: int) -> float:
    return lane(_decode_low_precision(x, load(x.raw, j, 1)), 0)


@inline
def _gather_low_precision(X: LowPrecisionRows, rows: Vector, j: int) -> Vector:
    values = convert(widen(gather_column(X.raw, rows, j)), np.float64)
    return values / gather_column(X.norms, rows, 0) if len(X.norms) else values


@inline
def _get_imputed_value(x: ImputedRow, j: int) -> float:
    return np.float64(x.values[j]) if x.values[j] == x.values[j] else x.fill_values[j]


@inline
def _load_imputed_x8(x: ImputedRow, j: int) -> Vector:
    values = convert(load(x.values, j, 8), np.float64)
    return where(values == values, values, load(x.fill_values, j, 8))


@primitive
def get_storage(_: Any, rows: Any) -> Lowering:
    """Return the array that backs a row or a matrix."""
    if isinstance(rows, types.Array):
        return make_lowering(rows, (rows,), lambda e: e.values[0])
    return make_lowering(rows[0], (rows,), lambda e: e.ir.extract_value(e.values[0], 0))


_decode_float = inline(lambda x, loaded: loaded)
_get_float_value = inline(lambda x, j: get_storage(x)[j])
_get_float_row = inline(lambda X, i: FloatRow(X[i]))
_gather_float = inline(lambda X, rows, j: gather_column(get_storage(X), rows, j))
_FLOAT_ROW_TYPES = (np.ndarray, FloatRow, NanRow)  # these need no decoding

get_row = dispatch_by_type(
    {
        np.ndarray: _get_float_row,
        LowPrecisionRows: _get_low_precision_row,
        NanRows: inline(lambda X, i: NanRow(X.values[i])),
    }
)
get_imputed_row = dispatch_by_type(
    {
        np.ndarray: _get_float_row,
        LowPrecisionRows: _get_low_precision_row,
        NanRows: inline(lambda X, i: ImputedRow(X.values[i], X.fill_values)),
    }
)
decode = dispatch_by_type(
    {**dict.fromkeys(_FLOAT_ROW_TYPES, _decode_float), LowPrecisionRow: _decode_low_precision}
)
get_value = dispatch_by_type(
    {
        np.ndarray: _get_float_value,
        FloatRow: _get_float_value,
        NanRow: _get_float_value,
        LowPrecisionRow: _get_low_precision_value,
        ImputedRow: _get_imputed_value,
    }
)
_load_decoded_x8 = inline(lambda x, j: convert(decode(x, load(get_storage(x), j, 8)), np.float64))
load_float64x8 = dispatch_by_type(
    {
        **dict.fromkeys((*_FLOAT_ROW_TYPES, LowPrecisionRow), _load_decoded_x8),
        ImputedRow: _load_imputed_x8,
    }
)
gather_feature = dispatch_by_type(
    {np.ndarray: _gather_float, NanRows: _gather_float, LowPrecisionRows: _gather_low_precision}
)
has_missing = dispatch_by_type(
    {
        **dict.fromkeys((np.ndarray, FloatRow, LowPrecisionRow), inline(lambda x: False)),
        NanRow: inline(lambda x: True),
    }
)


@inline
def prefetch_row(X: Array | LowPrecisionRows, i: int) -> None:
    values = get_storage(X)
    for j in range(0, values.shape[1], per_cache_line(values)):
        prefetch(values, (i, j))
    prefetch(values, (i, values.shape[1] - 1))

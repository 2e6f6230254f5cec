"""Explicit SIMD vectors for kernels.

A vector has a NumPy element type and any number of lanes, which LLVM maps to the host's
registers. Arithmetic and comparison operators are elementwise, and a scalar operand is cast to
the vector's element type. A comparison returns a mask, which `&` and `|` combine.
"""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import lower_builtin, type_callable

from .emitter import (
    I1,
    I32,
    I64,
    Emitter,
    Lowering,
    VectorType,
    find_vector_type,
    make_lowering,
    mangle_type,
    primitive,
)
from .host import INSTRUCTION_SET, REGISTER_BITS, VECTOR_BITS

FLOATS = VECTOR_BITS // 32
DOUBLES = VECTOR_BITS // 64

type Vector = Any


# Operators


def _define_operator(
    function: Any, emit: Callable[..., Any], *, returns_mask: bool = False
) -> None:
    def infer_type(a: Any, b: Any) -> Any:
        vector = find_vector_type(a, b)
        return VectorType(types.boolean, vector.lanes) if vector and returns_mask else vector

    def lower(*lowering: Any) -> Any:
        e = Emitter(*lowering)
        vector = find_vector_type(*e.types)
        return emit(e, vector.dtype, *e.get_operands(vector))

    type_callable(function)(lambda _: infer_type)
    for pair in [(VectorType,) * 2, (VectorType, types.Number), (types.Number, VectorType)]:
        lower_builtin(function, *pair)(lower)


def _make_arithmetic(name: str) -> Callable[..., Any]:
    return lambda e, dtype, a, b: getattr(e.ir, "f" * isinstance(dtype, types.Float) + name)(a, b)


def _make_comparison(symbol: str) -> Callable[..., Any]:
    return lambda e, dtype, a, b: e.compare(dtype, symbol, a, b)


_INSTRUCTIONS = {
    "add": "add",
    "sub": "sub",
    "mul": "mul",
    "truediv": "div",
    "and": "and_",
    "or": "or_",
}
for _name, _instruction in _INSTRUCTIONS.items():
    for _method in (f"__{_name}__", f"__i{_name}__"):
        _define_operator(getattr(operator, _method), _make_arithmetic(_instruction))
_COMPARISONS = {"lt": "<", "le": "<=", "gt": ">", "ge": ">=", "eq": "==", "ne": "!="}
for _name, _symbol in _COMPARISONS.items():
    _define_operator(getattr(operator, _name), _make_comparison(_symbol), returns_mask=True)


# Memory. An index is an integer or a tuple, never negative; lanes run along the last axis.


@primitive
def load(_: Any, array: Any, index: Any, lanes: Any) -> Lowering:
    vector = VectorType(array.dtype, lanes.literal_value)
    return make_lowering(
        vector,
        (array, index, lanes),
        lambda e: e.ir.load(e.get_vector_pointer(0, e.get_index(1), vector.lanes), align=1),
    )


@primitive
def load_padded(_: Any, row: Any, index: Any, lanes: Any) -> Lowering:
    """Like `load` on a 1-D array, with zeros in the lanes past its end."""
    vector = VectorType(row.dtype, lanes.literal_value)

    def emit(e: Emitter) -> Any:
        zeros = e.context.get_value_type(vector)(None)
        result = cgutils.alloca_once(e.ir, zeros.type)
        pointer, in_bounds, emit_mask = e.get_masked_pointer(zeros.type)
        with e.ir.if_else(in_bounds, likely=True) as (unmasked, masked):
            with unmasked:
                e.ir.store(e.ir.load(pointer, align=1), result)
            with masked:
                name = f"llvm.masked.load.{mangle_type(zeros.type)}.p0"
                e.ir.store(e.call(name, zeros.type, pointer, I32(1), emit_mask(), zeros), result)
        return e.ir.load(result)

    return make_lowering(vector, (row, index, lanes), emit)


@primitive
def gather_column(_: Any, matrix: Any, rows: Any, column: Any) -> Lowering:
    """Return `matrix[rows, column]` by scalar loads, which are faster than gathers on most CPUs."""
    vector = VectorType(matrix.dtype, rows.lanes)

    def emit(e: Emitter) -> Any:
        result = e.context.get_value_type(vector)(ir.Undefined)
        for lane in map(I32, range(vector.lanes)):
            row = e.context.cast(
                e.ir, e.ir.extract_element(e.values[1], lane), rows.dtype, types.intp
            )
            value = e.ir.load(e.get_pointer(0, [row, e.get_scalar(2, types.intp)]))
            result = e.ir.insert_element(result, value, lane)
        return result

    return make_lowering(vector, (matrix, rows, column), emit)


@primitive
def store(_: Any, array: Any, index: Any, vector: Any) -> Lowering:
    def emit(e: Emitter) -> None:
        # The fence keeps LLVM from turning a stored minimum into a masked store, which is slow.
        value = e.values[2]
        if isinstance(vector.dtype, types.Float):
            value = e.call_lanewise("arithmetic.fence", value)
        e.ir.store(value, e.get_vector_pointer(0, e.get_index(1), vector.lanes), align=1)

    return make_lowering(types.void, (array, index, vector), emit)


@primitive
def store_within(_: Any, row: Any, index: Any, vector: Any) -> Lowering:
    """Like `store` on a 1-D array, dropping the lanes past its end."""

    def emit(e: Emitter) -> None:
        value = e.values[2]
        pointer, in_bounds, emit_mask = e.get_masked_pointer(value.type)
        with e.ir.if_else(in_bounds, likely=True) as (unmasked, masked):
            with unmasked:
                e.ir.store(value, pointer, align=1)
            with masked:
                name = f"llvm.masked.store.{mangle_type(value.type)}.p0"
                e.call(name, ir.VoidType(), value, pointer, I32(1), emit_mask())

    return make_lowering(types.void, (row, index, vector), emit)


@primitive
def per_cache_line(_: Any, array: Any) -> Lowering:
    """Return the elements per cache line as a compile-time constant, which `itemsize` is not."""
    return make_lowering(types.int64, (array,), lambda _: I64(512 // array.dtype.bitwidth))


@primitive
def prefetch(_: Any, array: Any, index: Any) -> Lowering:
    """Prefetch the cache line of an element. `index` may be out of bounds."""

    def emit(e: Emitter) -> None:
        pointer = e.ir.bitcast(e.get_pointer(0, e.get_index(1), checked=False), cgutils.voidptr_t)
        e.call("llvm.prefetch.p0", ir.VoidType(), pointer, I32(0), I32(3), I32(1))

    return make_lowering(types.void, (array, index), emit)


# Construction and conversion


@primitive
def splat(_: Any, scalar: Any, lanes: Any) -> Lowering:
    vector = VectorType(types.unliteral(scalar), lanes.literal_value)
    return make_lowering(vector, (scalar, lanes), lambda e: e.get_operand(0, vector))


@primitive
def convert(_: Any, vector: Any, dtype: Any) -> Lowering:
    """Convert to a float type, or truncate floats to an integer type that holds them."""
    result = VectorType(dtype.instance_type, vector.lanes)

    def emit(e: Emitter) -> Any:
        if isinstance(vector.dtype, types.Integer):
            cast = e.ir.sitofp
        elif isinstance(result.dtype, types.Integer):
            cast = e.ir.fptosi
        else:
            cast = e.ir.fpext if result.dtype.bitwidth > vector.dtype.bitwidth else e.ir.fptrunc
        return cast(e.values[0], e.context.get_value_type(result))

    return make_lowering(result, (vector, dtype), emit)


@primitive
def round_to_pairs(_: Any, vector: Any) -> Lowering:
    """Round float32 lanes to int16, and pack adjacent pairs into half as many int32 lanes."""
    result = VectorType(types.int32, vector.lanes // 2)

    def emit(e: Emitter) -> Any:
        # Adding 1.5 * 2**23 leaves the nearest integer in the low bits of the mantissa.
        shifted = e.ir.fadd(e.values[0], e.splat(ir.FloatType()(1.5 * 2**23), vector.lanes))
        integers = e.ir.bitcast(shifted, ir.VectorType(I32, vector.lanes))
        halves = e.ir.trunc(integers, ir.VectorType(ir.IntType(16), vector.lanes))
        return e.ir.bitcast(halves, e.context.get_value_type(result))

    return make_lowering(result, (vector,), emit)


@primitive
def transpose_block(
    _: Any, source: Any, source_index: Any, target: Any, target_index: Any
) -> Lowering:
    """Copy a `FLOATS` x `FLOATS` block of 32-bit elements from `source` to `target`, transposed."""

    def emit(e: Emitter) -> None:
        def iter_addresses(position: int) -> Any:
            row, column = e.get_index(position + 1)
            for step in range(FLOATS):
                yield e.get_vector_pointer(position, [e.ir.add(row, I64(step)), column], FLOATS)

        rows = [e.ir.load(address, align=1) for address in iter_addresses(0)]
        for bit in (1 << power for power in range(FLOATS.bit_length() - 1)):
            # Swap this bit of the row index with the same bit of the lane index.
            low = [(lane ^ bit) + FLOATS if lane & bit else lane for lane in range(FLOATS)]
            high = [lane + bit for lane in low]
            rows = [
                e.shuffle(rows[i & ~bit], rows[i | bit], high if i & bit else low)
                for i in range(FLOATS)
            ]
        for row, address in zip(rows, iter_addresses(2), strict=True):
            e.ir.store(row, address, align=1)

    return make_lowering(types.void, (source, source_index, target, target_index), emit)


# Elementwise operations


def _define_lanewise(name: str) -> Any:
    def unary(_: Any, a: Any) -> Lowering:
        return make_lowering(a, (a,), lambda e: e.call_lanewise(name, e.values[0]))

    return primitive(unary)


def _define_multiply_add(name: str) -> Any:
    def multiply_add(_: Any, a: Any, b: Any, c: Any) -> Lowering:
        vector = find_vector_type(a, b, c)
        return make_lowering(
            vector, (a, b, c), lambda e: e.call_lanewise(name, *e.get_operands(vector))
        )

    return primitive(multiply_add)


def _define_extremum(comparison: str) -> tuple[Any, Any]:
    def elementwise(_: Any, a: Any, b: Any) -> Lowering:
        vector = find_vector_type(a, b)
        return make_lowering(
            vector, (a, b), lambda e: e.select_by(vector.dtype, comparison, *e.get_operands(vector))
        )

    def horizontal(_: Any, a: Any) -> Lowering:
        def emit(e: Emitter) -> Any:
            value = e.values[0]
            while (half := value.type.count // 2) > 0:
                halves = (e.shuffle(value, value, range(i, i + half)) for i in (0, half))
                value = e.select_by(a.dtype, comparison, *halves)
            return e.ir.extract_element(value, I32(0))

        return make_lowering(a.dtype, (a,), emit)

    return primitive(elementwise), primitive(horizontal)


sqrt, absolute = _define_lanewise("sqrt"), _define_lanewise("fabs")
muladd = _define_multiply_add("fmuladd")  # a * b + c, fused where that is faster
fma = _define_multiply_add("fma")  # a * b + c, always rounded once
minimum, lane_min = _define_extremum("<")  # the second operand, if either is NaN
maximum, lane_max = _define_extremum(">")


@primitive
def power(_: Any, base: Any, exponent: Any) -> Lowering:
    return make_lowering(
        base, (base, exponent), lambda e: e.call_lanewise("pow", *e.get_operands(base))
    )


@primitive
def where(_: Any, mask: Any, a: Any, b: Any) -> Lowering:
    vector = find_vector_type(a, b)
    return make_lowering(
        vector,
        (mask, a, b),
        lambda e: e.ir.select(e.values[0], e.get_operand(1, vector), e.get_operand(2, vector)),
    )


_PAIR_DOT = {
    "AVX-512": "llvm.x86.avx512.pmaddw.d.512",
    "AVX2": "llvm.x86.avx2.pmadd.wd",
    "SSE2": "llvm.x86.sse2.pmadd.wd",
}


@primitive
def pair_dot(_: Any, a: Any, b: Any) -> Lowering:
    """Return the dot product of the two int16 values in each int32 lane of `a` and `b`."""
    vector, register_lanes = find_vector_type(a, b), REGISTER_BITS // 32

    def emit_portable(e: Emitter) -> Any:
        x, y = e.get_operands(vector)
        half = e.splat(I32(16), vector.lanes)
        high = e.ir.mul(e.ir.ashr(x, half), e.ir.ashr(y, half))
        low = e.ir.mul(*(e.ir.ashr(e.ir.shl(value, half), half) for value in (x, y)))
        return e.ir.add(low, high)

    def emit_x86(e: Emitter) -> Any:
        words = ir.VectorType(I32, register_lanes)
        halves = ir.VectorType(ir.IntType(16), 2 * register_lanes)

        def emit_dot(*registers: Any) -> Any:
            arguments = (e.ir.bitcast(register, halves) for register in registers)
            return e.call(_PAIR_DOT[INSTRUCTION_SET], words, *arguments)

        return e.map_registers(register_lanes, emit_dot, *e.get_operands(vector))

    has_instruction = INSTRUCTION_SET in _PAIR_DOT and vector.lanes >= register_lanes
    return make_lowering(vector, (a, b), emit_x86 if has_instruction else emit_portable)


# Horizontal operations


@primitive
def lane_sum(_: Any, a: Any) -> Lowering:
    add = _make_arithmetic("add")
    return make_lowering(
        a.dtype, (a,), lambda e: e.reduce_pairwise(lambda x, y: add(e, a.dtype, x, y))
    )


@primitive
def bits(_: Any, mask: Any) -> Lowering:
    """Return `mask` as an integer, with lane 0 in the lowest bit."""
    packed = ir.IntType(mask.lanes)
    return make_lowering(
        types.int64, (mask,), lambda e: e.ir.zext(e.ir.bitcast(e.values[0], packed), I64)
    )


@primitive
def lowest_bit(_: Any, word: Any) -> Lowering:
    """Return the index of the lowest set bit, which `word &= word - 1` clears."""
    return make_lowering(
        types.int64, (word,), lambda e: e.call_lanewise("cttz", e.get_scalar(0, types.int64), I1(1))
    )


@primitive
def lane(_: Any, vector: Any, index: Any) -> Lowering:
    return make_lowering(
        vector.dtype,
        (vector, index),
        lambda e: e.ir.extract_element(e.values[0], e.get_scalar(1, types.int32)),
    )

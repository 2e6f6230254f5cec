"""Dot products of integer codes packed into 32-bit words: int8 with VNNI, and otherwise int16."""

import math
from typing import Any

from llvmlite import ir
from numba import types

from ..emitter import I32, Emitter, Lowering, VectorType, make_lowering, primitive
from ..host import FEATURES, INSTRUCTION_SET, REGISTER_BITS, VECTOR_BITS
from ..jit import inline
from ..simd import Vector, pair_dot

_VNNI = {"AVX-512": "+avx512vnni", "AVX2": "+avxvnni"}.get(INSTRUCTION_SET)
HAS_BYTE_DOT = _VNNI in FEATURES.split(",") and VECTOR_BITS == REGISTER_BITS
CODES_PER_WORD = 4 if HAS_BYTE_DOT else 2
# One operand of the VNNI instruction is unsigned, so its codes are stored with this offset.
CODE_OFFSET = 128 if HAS_BYTE_DOT else 0
ROUNDING_BIAS = 1.5 * 2**23  # adding it to a float32 leaves the nearest integer in the low bits


def compute_max_code(n_features: int) -> int:
    """Return the largest code magnitude for which a dot product cannot overflow int32."""
    return 127 if HAS_BYTE_DOT else min(2**14, math.isqrt((2**31 - 1) // n_features))


@primitive
def pack_words(_: Any, biased: Any) -> Lowering:
    """Pack the integer codes of float32 lanes to which `ROUNDING_BIAS` has been added."""
    result = VectorType(types.int32, biased.lanes // CODES_PER_WORD)

    def emit(e: Emitter) -> Any:
        integers = e.ir.bitcast(e.values[0], ir.VectorType(I32, biased.lanes))
        codes = e.ir.trunc(integers, ir.VectorType(ir.IntType(32 // CODES_PER_WORD), biased.lanes))
        return e.ir.bitcast(codes, e.context.get_value_type(result))

    return make_lowering(result, (biased,), emit)


@primitive
def _add_byte_dots(_: Any, totals: Any, unsigned: Any, word: Any) -> Lowering:
    register_lanes = REGISTER_BITS // 32

    def emit(e: Emitter) -> Any:
        name = f"llvm.x86.avx512.vpdpbusd.{REGISTER_BITS}"
        signed = e.splat(e.values[2], register_lanes)
        return e.map_registers(
            register_lanes, lambda *x: e.call(name, signed.type, *x, signed), *e.values[:2]
        )

    return make_lowering(totals, (totals, unsigned, word), emit)


@inline
def _add_pair_dots(totals: Vector, words: Vector, word: int) -> Vector:
    return totals + pair_dot(words, word)


# `(totals, words, word)`: add each lane's dot product with `word`. `words` includes `CODE_OFFSET`.
add_dots = _add_byte_dots if HAS_BYTE_DOT else _add_pair_dots

"""Atomic operations on the elements of int64 arrays. `compare_and_swap` takes any integers."""

from typing import Any

from numba import types

from .emitter import Emitter, Lowering, make_lowering, primitive


@primitive
def load_atomic(_: Any, array: Any, index: Any) -> Lowering:
    def emit(e: Emitter) -> Any:
        return e.ir.load_atomic(e.get_pointer(0, e.get_index(1)), "acquire", 8)

    return make_lowering(types.int64, (array, index), emit)


def _define_atomic_update(operation: str) -> Any:
    def update(_: Any, array: Any, index: Any, value: Any) -> Lowering:
        def emit(e: Emitter) -> Any:
            pointer = e.get_pointer(0, e.get_index(1))
            return e.ir.atomic_rmw(operation, pointer, e.get_scalar(2, types.int64), "acq_rel")

        return make_lowering(types.int64, (array, index, value), emit)

    return primitive(update)


add_atomic, exchange_atomic = _define_atomic_update("add"), _define_atomic_update("xchg")


@primitive
def compare_and_swap(_: Any, array: Any, index: Any, expected: Any, new: Any) -> Lowering:
    def emit(e: Emitter) -> Any:
        operands = e.get_scalar(2, array.dtype), e.get_scalar(3, array.dtype)
        result = e.ir.cmpxchg(e.get_pointer(0, e.get_index(1)), *operands, "acq_rel", "acquire")
        return e.ir.extract_value(result, 1)

    return make_lowering(types.boolean, (array, index, expected, new), emit)

"""The Numba type of a SIMD vector, and the helpers that emit LLVM IR for it."""

from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, models, register_model

type Lowering = tuple[Any, Callable[..., Any]]  # a signature and its code generator
I1, I32, I64 = ir.IntType(1), ir.IntType(32), ir.IntType(64)


class VectorType(types.Type):
    def __init__(self, dtype: Any, lanes: int) -> None:
        self.dtype, self.lanes = dtype, lanes
        super().__init__(name=f"{dtype}x{lanes}")


@register_model(VectorType)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, vector: VectorType) -> None:
        element = manager.lookup(vector.dtype).get_value_type()
        super().__init__(manager, vector, ir.VectorType(element, vector.lanes))


def mangle_type(llvm_type: Any) -> str:
    if isinstance(llvm_type, ir.VectorType):
        return f"v{llvm_type.count}{llvm_type.element.intrinsic_name}"
    return str(llvm_type.intrinsic_name)


class Emitter:
    """An IR builder that knows the Numba types of the operands."""

    def __init__(self, context: Any, builder: Any, signature: Any, values: Any) -> None:
        self.context, self.ir, self.values = context, builder, values
        self.types, self.result = signature.args, signature.return_type

    def call(self, name: str, result: Any, *args: Any) -> Any:
        function_type = ir.FunctionType(result, [arg.type for arg in args])
        function = cgutils.get_or_insert_function(self.ir.module, function_type, name)
        return self.ir.call(function, args)

    def call_lanewise(self, name: str, *args: Any) -> Any:
        return self.call(f"llvm.{name}.{mangle_type(args[0].type)}", args[0].type, *args)

    def shuffle(self, first: Any, second: Any, lanes: Any) -> Any:
        return self.ir.shuffle_vector(first, second, ir.VectorType(I32, len(lanes))(list(lanes)))

    def map_registers(self, lanes: int, emit: Callable[..., Any], *vectors: Any) -> Any:
        """Split `vectors` into registers of `lanes`, apply `emit` and concatenate the results."""
        parts = [
            emit(*(self.shuffle(x, x, range(start, start + lanes)) for x in vectors))
            for start in range(0, vectors[0].type.count, lanes)
        ]
        while len(parts) > 1:
            pairs = zip(parts[::2], parts[1::2], strict=True)
            parts = [self.shuffle(x, y, range(2 * x.type.count)) for x, y in pairs]
        return parts[0]

    def splat(self, scalar: Any, lanes: int) -> Any:
        single_lane = self.ir.insert_element(
            ir.VectorType(scalar.type, 1)(ir.Undefined), scalar, I32(0)
        )
        return self.shuffle(single_lane, single_lane, [0] * lanes)

    def get_scalar(self, position: int, dtype: Any) -> Any:
        return self.context.cast(self.ir, self.values[position], self.types[position], dtype)

    def get_operand(self, position: int, vector: VectorType) -> Any:
        if isinstance(self.types[position], VectorType):
            return self.values[position]
        return self.splat(self.get_scalar(position, vector.dtype), vector.lanes)

    def get_operands(self, vector: VectorType) -> list[Any]:
        return [self.get_operand(position, vector) for position in range(len(self.values))]

    def get_index(self, position: int) -> list[Any]:
        if not isinstance(self.types[position], types.BaseTuple):
            return [self.get_scalar(position, types.intp)]
        parts = cgutils.unpack_tuple(self.ir, self.values[position])
        typed_parts = zip(parts, self.types[position], strict=True)
        return [self.context.cast(self.ir, *part, types.intp) for part in typed_parts]

    def get_array(self, position: int) -> Any:
        return self.context.make_array(self.types[position])(
            self.context, self.ir, self.values[position]
        )

    def get_pointer(self, position: int, index: list[Any], *, checked: bool = True) -> Any:
        check = checked and self.context.enable_boundscheck
        array = self.types[position], self.get_array(position)
        return cgutils.get_item_pointer(self.context, self.ir, *array, index, boundscheck=check)

    def get_vector_pointer(self, position: int, index: list[Any], lanes: int) -> Any:
        """Return a pointer to `lanes` elements, with bounds checks on the first and the last."""
        self.get_pointer(position, [*index[:-1], self.ir.add(index[-1], I64(lanes - 1))])
        first = self.get_pointer(position, index)
        element = self.context.get_data_type(self.types[position].dtype)
        return self.ir.bitcast(first, ir.VectorType(element, lanes).as_pointer())

    def get_masked_pointer(self, llvm_type: Any) -> tuple[Any, Any, Callable[[], Any]]:
        """Return a pointer into a row, whether all lanes are in bounds, and a mask emitter."""
        index, lanes = self.get_index(1), llvm_type.count
        n_remaining = self.ir.sub(self.get_array(0).nitems, index[0])

        def emit_mask() -> Any:
            limits = self.splat(self.ir.trunc(n_remaining, I32), lanes)
            return self.ir.icmp_signed("<", limits.type(list(range(lanes))), limits)

        pointer = self.ir.bitcast(self.get_pointer(0, index, checked=False), llvm_type.as_pointer())
        return pointer, self.ir.icmp_signed(">=", n_remaining, I64(lanes)), emit_mask

    def select_by(self, dtype: Any, comparison: str, a: Any, b: Any) -> Any:
        return self.ir.select(self.compare(dtype, comparison, a, b), a, b)

    def compare(self, dtype: Any, comparison: str, a: Any, b: Any) -> Any:
        if not isinstance(dtype, types.Float):
            return self.ir.icmp_signed(comparison, a, b)
        compare = self.ir.fcmp_unordered if comparison == "!=" else self.ir.fcmp_ordered
        return compare(comparison, a, b)

    def reduce_pairwise(self, combine: Callable[[Any, Any], Any]) -> Any:
        """Reduce operand 0 by adjacent pairs, so that the summation order is fixed."""
        value = self.values[0]
        while (lanes := value.type.count) > 1:
            value = combine(*(self.shuffle(value, value, range(i, lanes, 2)) for i in (0, 1)))
        return self.ir.extract_element(value, I32(0))


def make_lowering(result: Any, args: tuple[Any, ...], emit: Callable[[Emitter], Any]) -> Lowering:
    return result(*args), lambda *lowering: emit(Emitter(*lowering))


def find_vector_type(*operands: Any) -> Any:
    """Return the vector type among `operands`, or None unless there is exactly one."""
    vectors = {operand for operand in operands if isinstance(operand, VectorType)}
    return vectors.pop() if len(vectors) == 1 else None


def primitive(definition: Callable[..., Any]) -> Any:
    return intrinsic(prefer_literal=True)(definition)

"""Raw pointers for compiled code. Nothing here checks bounds: `binding` checks the data instead."""

from typing import Any

from llvmlite import ir
from numba import types

from schuss.engine.jit import helper, intrinsic
from schuss.engine.records import PANEL
from schuss.engine.tracing import call


def pointer_to(element: types.Type) -> Any:
    """A compiled function from an address (such as `array.ctypes.data`) to a typed pointer."""
    pointer = types.CPointer(element)

    @intrinsic
    def convert(typing: Any, address: Any) -> Any:
        def generate(context: Any, builder: ir.IRBuilder, signature: Any, arguments: Any) -> Any:
            return builder.inttoptr(arguments[0], context.get_value_type(pointer))

        return pointer(types.int64), generate

    return convert


floats = pointer_to(types.float32)
doubles = pointer_to(types.float64)
uint8s = pointer_to(types.uint8)
int32s = pointer_to(types.int32)
uint32s = pointer_to(types.uint32)
int64s = pointer_to(types.int64)


@intrinsic
def at(typing: Any, pointer: Any, offset: Any) -> Any:
    """The pointer `offset` elements further on."""

    def generate(context: Any, builder: ir.IRBuilder, signature: Any, arguments: Any) -> Any:
        return builder.gep(arguments[0], [arguments[1]])

    return pointer(pointer, types.int64), generate


@intrinsic
def row(typing: Any, matrix: Any, index: Any) -> Any:
    """A pointer to the start of one row of a `MATRIX` record."""
    result = types.CPointer(types.float32)

    def generate(context: Any, builder: ir.IRBuilder, signature: Any, arguments: Any) -> Any:
        fields = builder.bitcast(arguments[0], ir.IntType(64).as_pointer())
        address, stride = (builder.load(builder.gep(fields, [ir.IntType(64)(i)])) for i in (0, 1))
        first = builder.inttoptr(address, context.get_value_type(result))
        return builder.gep(first, [builder.mul(arguments[1], stride)])

    return result(matrix, types.int64), generate


@helper
def cell(matrix: Any, i: int, j: int) -> Any:
    """A pointer to one entry of a `MATRIX` record. The rest of its panel's row follows it."""
    return at(row(matrix, i), j // PANEL * matrix.panel + j % PANEL)


@helper
def panels(part: Any) -> range:
    """The first column of each panel that a `PART` record reaches into."""
    return range(part.left - part.left % PANEL, part.right, PANEL)


@helper
def span(part: Any, panel: int) -> tuple[int, int]:
    """The first of the part's columns in that panel, and how many it has."""
    left = max(part.left, panel)
    return left, min(part.right, panel + PANEL) - left


@intrinsic
def prefetch(typing: Any, pointer: Any) -> Any:
    """Start loading a cache line. Any address is safe."""

    def generate(context: Any, builder: ir.IRBuilder, signature: Any, arguments: Any) -> None:
        address = builder.bitcast(arguments[0], ir.IntType(8).as_pointer())
        to_read_soon = map(ir.IntType(32), (0, 3, 1))
        call(builder, "llvm.prefetch.p0", ir.VoidType(), address, *to_read_soon)

    return types.void(pointer), generate

"""Apply formulas along memory, one cache line at a time.

A line is 64 bytes: 16 floats or 8 doubles. LLVM maps it to one AVX-512 register, two AVX2
registers or four NEON registers, so the source is the same everywhere. Buffers are padded to
whole lines, and the padding is kept at zero.
"""

import inspect
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils

from schuss.engine.jit import intrinsic
from schuss.engine.tracing import Formula, Traced, choose, constant

INDEX = ir.IntType(64)
LANE = ir.IntType(32)


def line_of(element: types.Type) -> ir.VectorType:
    return ir.VectorType(
        *((ir.DoubleType(), 8) if element == types.float64 else (ir.FloatType(), 16))
    )


def line_at(builder: ir.IRBuilder, pointer: ir.Value, offset: ir.Value, line: ir.Type) -> ir.Value:
    return builder.bitcast(builder.gep(pointer, [offset]), line.as_pointer())


def load(builder: ir.IRBuilder, pointer: ir.Value, offset: ir.Value, line: ir.Type) -> ir.Value:
    return builder.load(line_at(builder, pointer, offset, line), align=1)


def store(builder: ir.IRBuilder, value: ir.Value, pointer: ir.Value, offset: ir.Value) -> None:
    builder.store(value, line_at(builder, pointer, offset, value.type), align=1)


def splat(builder: ir.IRBuilder, scalar: ir.Value, lanes: int) -> ir.Value:
    empty = ir.Constant(ir.VectorType(scalar.type, lanes), ir.Undefined)
    first = builder.insert_element(empty, scalar, LANE(0))
    return builder.shuffle_vector(first, empty, constant(ir.VectorType(LANE, lanes), 0))


def shuffle(builder: ir.IRBuilder, left: ir.Value, right: ir.Value, lanes: list[int]) -> ir.Value:
    return builder.shuffle_vector(left, right, ir.Constant(ir.VectorType(LANE, len(lanes)), lanes))


class Loop:
    """The arguments of one `sweep` or `fold`, and the loop over their lines."""

    def __init__(
        self, context: Any, builder: ir.IRBuilder, signature: Any, packed: Any, chooses: bool
    ) -> None:
        self.context, self.builder = context, builder
        given = list(zip(cgutils.unpack_tuple(builder, packed[0]), signature.args[0], strict=True))
        self.choice = given.pop(0)[0] if chooses else None
        self.count = context.cast(builder, *given.pop(0), types.int64)
        self.arguments = given
        self.element = given[0][1].dtype
        self.line = line_of(self.element)

    def offsets(self) -> Any:
        return cgutils.for_range_slice(self.builder, INDEX(0), self.count, INDEX(self.line.count))

    def read(self, value: ir.Value, kind: types.Type, offset: ir.Value) -> Traced:
        """A pointer gives its next line and a scalar repeats. All but uint32 become floats."""
        builder, lanes = self.builder, self.line.count
        if not isinstance(kind, types.CPointer):
            if kind != types.uint32:
                value = self.context.cast(builder, value, kind, self.element)
            return Traced(builder, splat(builder, value, lanes))
        stored = ir.VectorType(self.context.get_value_type(kind.dtype), lanes)
        value = load(builder, value, offset, stored)
        if kind.dtype == types.uint8:
            value = builder.uitofp(value, self.line)
        elif kind.dtype not in (types.uint32, self.element):
            resize = builder.fptrunc if self.element == types.float32 else builder.fpext
            value = resize(value, self.line)
        return Traced(builder, value)

    def evaluate(self, formula: Formula, offset: ir.Value, neutral: float) -> list[ir.Value | None]:
        """The formula's results for one line, with `neutral` in the lanes past the count."""
        builder, lanes = self.builder, self.line.count
        inputs = self.arguments[-len(inspect.signature(formula).parameters) :]
        results = formula(*(self.read(*each, offset) for each in inputs))
        filler = Traced(builder, constant(self.line, neutral))
        slots = [
            None if each is None else cgutils.alloca_once_value(builder, filler.operand(each))
            for each in (results if isinstance(results, tuple) else (results,))
        ]
        left = builder.sub(self.count, offset)
        with builder.if_then(builder.icmp_signed("<", left, INDEX(lanes)), likely=False):
            positions = ir.Constant(ir.VectorType(LANE, lanes), list(range(lanes)))
            limit = splat(builder, builder.trunc(left, LANE), lanes)
            inside = builder.icmp_signed("<", positions, limit)
            for slot in filter(None, slots):
                builder.store(builder.select(inside, builder.load(slot), filler.value), slot)
        return [None if slot is None else builder.load(slot) for slot in slots]


def sweep(*formulas: Formula) -> Any:
    """Compile formulas into `f([choice,] count, *outputs, *inputs)`.

    Outputs are pointers; inputs are pointers or scalars. A formula may return None for an output
    that it leaves alone. Whole lines are read and written, with zeros past `count`.
    """

    def generate(context: Any, builder: ir.IRBuilder, signature: Any, packed: Any) -> None:
        loop = Loop(context, builder, signature, packed, len(formulas) > 1)

        def emit(formula: Formula) -> None:
            with loop.offsets() as (offset, _):
                results = loop.evaluate(formula, offset, 0)
                for result, (output, _) in zip(results, loop.arguments, strict=False):
                    if result is not None:
                        store(builder, result, output, offset)

        choose(builder, loop.choice, formulas, emit)

    @intrinsic
    def function(typing: Any, *arguments: Any) -> Any:
        return types.void(types.StarArgTuple.from_types(arguments)), generate

    return function


def fold(formula: Formula, combine: Formula = np.add, neutral: float = 0) -> Any:
    """Compile a formula into `f(count, *inputs)`, which sums it (or `combine`s it otherwise)."""

    def generate(context: Any, builder: ir.IRBuilder, signature: Any, packed: Any) -> ir.Value:
        loop = Loop(context, builder, signature, packed, False)

        def combined(left: ir.Value, right: ir.Value) -> ir.Value:
            return combine(Traced(builder, left), Traced(builder, right)).value

        partial = cgutils.alloca_once_value(builder, constant(loop.line, neutral))
        with loop.offsets() as (offset, _):
            (result,) = loop.evaluate(formula, offset, neutral)
            builder.store(combined(builder.load(partial), result), partial)
        total = builder.load(partial)
        while (half := total.type.count // 2) > 0:
            halves = [list(range(start, start + half)) for start in (0, half)]
            total = combined(*(shuffle(builder, total, total, lanes) for lanes in halves))
        return builder.extract_element(total, LANE(0))

    @intrinsic
    def function(typing: Any, *arguments: Any) -> Any:
        return arguments[1].dtype(types.StarArgTuple.from_types(arguments)), generate

    return function


copy = sweep(lambda x: x)
add = sweep(lambda x, y: x + y)
multiply = sweep(lambda x, y: x * y)
add_product = sweep(lambda total, x, y: total + x * y)
total = fold(lambda x: x)
dot = fold(lambda x, y: x * y)
largest = fold(lambda x: x, np.maximum, -np.inf)

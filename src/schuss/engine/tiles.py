"""The matrix kernels: C = S + A B for a tile of C that stays in registers.

A is read one number at a time with any strides, so its transpose is free. B, S and C are read in
whole lines. S is C itself to accumulate, or a row of zeros with stride 0 to start afresh. Every
kernel adds the same products in the same order, so the choice of kernel never changes a result.
"""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils

from schuss.engine.jit import intrinsic
from schuss.engine.tracing import call, call_overloaded, constant
from schuss.engine.vectors import INDEX, LANE, line_of, load, shuffle, splat, store

BIT = ir.IntType(1)
FLOATS = line_of(types.float32)


class Sums:
    """A tile of rows x lines running sums."""

    def __init__(self, builder: ir.IRBuilder, line: ir.VectorType, rows: int, lines: int) -> None:
        self.builder, self.line, self.rows, self.lines = builder, line, rows, lines
        self.slots = {
            (i, j): cgutils.alloca_once(builder, line) for i in range(rows) for j in range(lines)
        }

    def offset(self, stride: ir.Value, i: int, j: int) -> ir.Value:
        return self.builder.add(self.builder.mul(stride, INDEX(i)), INDEX(j * self.line.count))

    def load(self, start: ir.Value, stride: ir.Value) -> None:
        for (i, j), slot in self.slots.items():
            self.builder.store(
                load(self.builder, start, self.offset(stride, i, j), self.line), slot
            )

    def add_outer_product(self, a: ir.Value, a_row: ir.Value, b: ir.Value) -> None:
        builder, lanes = self.builder, self.line.count
        right = [load(builder, b, INDEX(j * lanes), self.line) for j in range(self.lines)]
        for i in range(self.rows):
            left = splat(builder, builder.load(builder.gep(a, [self.offset(a_row, i, 0)])), lanes)
            for j in range(self.lines):
                slot = self.slots[i, j]
                total = call_overloaded(builder, "fmuladd", left, right[j], builder.load(slot))
                builder.store(total, slot)

    def store(self, c: ir.Value, stride: ir.Value) -> None:
        for (i, j), slot in self.slots.items():
            store(self.builder, self.builder.load(slot), c, self.offset(stride, i, j))


def step(builder: ir.IRBuilder, pointer: ir.Value, count: ir.Value, stride: ir.Value) -> ir.Value:
    return builder.gep(pointer, [builder.mul(count, stride)])


def dense_tile(rows: int, most_lines: int) -> Any:
    """`f(lines, depth, a, a_row, a_step, b, b_row, s, s_row, c, c_row)`, in float32 or float64."""

    def generate(context: Any, builder: ir.IRBuilder, signature: Any, arguments: Any) -> None:
        lines, depth, a, a_row, a_step, b, b_row, s, s_row, c, c_row = arguments
        for count in range(1, most_lines + 1):
            with builder.if_then(builder.icmp_signed("==", lines, INDEX(count))):
                sums = Sums(builder, line_of(signature.args[2].dtype), rows, count)
                sums.load(s, s_row)
                with cgutils.for_range(builder, depth) as loop:
                    column = step(builder, a, loop.index, a_step)
                    sums.add_outer_product(column, a_row, step(builder, b, loop.index, b_row))
                sums.store(c, c_row)

    return tile_from(generate)


def tile_from(generate: Any) -> Any:
    @intrinsic
    def tile(typing, lines, depth, a, a_row, a_step, b, b_row, s, s_row, c, c_row):  # type: ignore[no-untyped-def]
        n = types.int64
        return types.void(n, n, a, n, n, a, n, a, n, a, n), generate

    return tile


def sparse_tile(rows: int, most_lines: int) -> Any:
    """As `dense_tile`, with a mask in place of the depth: only its set bits are summed over."""

    def generate(context: Any, builder: ir.IRBuilder, signature: Any, arguments: Any) -> None:
        lines, mask, a, a_row, a_step, b, b_row, s, s_row, c, c_row = arguments
        for count in range(1, most_lines + 1):
            with builder.if_then(builder.icmp_signed("==", lines, INDEX(count))):
                sums = Sums(builder, FLOATS, rows, count)
                sums.load(s, s_row)
                remaining = cgutils.alloca_once_value(builder, mask)
                body, end = builder.append_basic_block(), builder.append_basic_block()
                builder.cbranch(builder.icmp_unsigned("!=", mask, INDEX(0)), body, end)
                builder.position_at_end(body)
                bits = builder.load(remaining)
                k = builder.cttz(bits, BIT(1))
                sums.add_outer_product(
                    step(builder, a, k, a_step), a_row, step(builder, b, k, b_row)
                )
                bits = builder.and_(bits, builder.sub(bits, INDEX(1)))
                builder.store(bits, remaining)
                builder.cbranch(builder.icmp_unsigned("!=", bits, INDEX(0)), body, end)
                builder.position_at_end(end)
                sums.store(c, c_row)

    return tile_from(generate)


@intrinsic
def add_column_products(typing, total, rows, a, a_row, b, b_row):  # type: ignore[no-untyped-def]
    """Add to one line the sums, down the rows, of a times b."""

    def generate(context: Any, builder: ir.IRBuilder, signature: Any, arguments: Any) -> None:
        total, rows, a, a_row, b, b_row = arguments
        sums = cgutils.alloca_once_value(builder, constant(FLOATS, 0))
        with cgutils.for_range(builder, rows) as loop:
            x, y = (
                load(builder, p, builder.mul(loop.index, n), FLOATS)
                for p, n in ((a, a_row), (b, b_row))
            )
            builder.store(call_overloaded(builder, "fmuladd", x, y, builder.load(sums)), sums)
        store(
            builder,
            builder.fadd(load(builder, total, INDEX(0), FLOATS), builder.load(sums)),
            total,
            INDEX(0),
        )

    n = types.int64
    return types.void(total, n, a, n, b, n), generate


def is_nonzero(builder: ir.IRBuilder, values: ir.Value) -> ir.Value:
    return builder.fcmp_unordered("!=", values, constant(values.type, 0))


@intrinsic
def row_mask(typing: Any, a: Any) -> Any:
    """One bit for each of the next 64 floats that is not zero."""

    def generate(context: Any, builder: ir.IRBuilder, signature: Any, arguments: Any) -> ir.Value:
        values = load(builder, arguments[0], INDEX(0), ir.VectorType(ir.FloatType(), 64))
        return builder.bitcast(is_nonzero(builder, values), INDEX)

    return types.int64(a), generate


@intrinsic
def column_masks(typing: Any, masks: Any, a: Any, a_row: Any, rows: Any) -> Any:
    """For each of 16 columns, one bit for each of up to 64 rows in which it is not zero."""

    def generate(context: Any, builder: ir.IRBuilder, signature: Any, arguments: Any) -> None:
        masks, a, a_row, rows = arguments
        words = ir.VectorType(LANE, 16)
        halves = []
        for first in (0, 32):
            count = builder.sub(rows, INDEX(first))
            count = call(builder, "llvm.smin.i64", INDEX, count, INDEX(32))
            last = builder.add(count, INDEX(first - 1))
            bits = cgutils.alloca_once_value(builder, constant(words, 0))
            with cgutils.for_range(builder, count) as loop:
                offset = builder.mul(builder.sub(last, loop.index), a_row)
                found = builder.zext(is_nonzero(builder, load(builder, a, offset, FLOATS)), words)
                builder.store(
                    builder.add(builder.shl(builder.load(bits), constant(words, 1)), found), bits
                )
            halves.append(builder.load(bits))
        paired = [lane + half for lane in range(16) for half in (0, 16)]
        store(builder, shuffle(builder, halves[0], halves[1], paired), masks, INDEX(0))

    return types.void(masks, a, types.int64, types.int64), generate


@intrinsic
def count_bits(typing: Any, mask: Any) -> Any:
    def generate(context: Any, builder: ir.IRBuilder, signature: Any, arguments: Any) -> ir.Value:
        return builder.ctpop(arguments[0])

    return types.int64(types.int64), generate


@intrinsic
def transpose_8_by_8(typing: Any, to: Any, to_row: Any, source: Any, source_row: Any) -> Any:
    """Shuffles stay within groups of four lanes, which every instruction set does quickly."""

    def generate(context: Any, builder: ir.IRBuilder, signature: Any, arguments: Any) -> None:
        to, to_row, source, source_row = arguments
        four = ir.VectorType(ir.FloatType(), 4)

        def rows_side_by_side(i: int, column: int) -> ir.Value:
            upper, lower = (
                load(builder, step(builder, source, INDEX(k), source_row), INDEX(column), four)
                for k in (i, i + 4)
            )
            return shuffle(builder, upper, lower, list(range(8)))

        def interleave(left: ir.Value, right: ir.Value, start: int) -> ir.Value:
            lanes = [
                group + start + i + side for group in (0, 4) for i in (0, 1) for side in (0, 8)
            ]
            return shuffle(builder, left, right, lanes)

        for column in (0, 4):
            rows = [rows_side_by_side(i, column) for i in range(4)]
            for _ in range(2):
                rows = [interleave(rows[i], rows[i + 2], start) for i in (0, 1) for start in (0, 2)]
            for i, values in enumerate(rows):
                store(builder, values, to, builder.mul(INDEX(column + i), to_row))

    return types.void(to, types.int64, source, types.int64), generate

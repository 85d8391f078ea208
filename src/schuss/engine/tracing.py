"""Turn a NumPy formula into machine code by calling it on stand-ins for arrays.

A formula is an ordinary function of operators, `np.where` and a few ufuncs. Called on
arrays it computes; called on `Traced` values it writes LLVM instructions, for scalars or vectors.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils

from schuss.engine.elementary import UFUNCS
from schuss.engine.jit import intrinsic

Formula = Callable[..., Any]


def element_of(kind: ir.Type) -> ir.Type:
    return kind.element if isinstance(kind, ir.VectorType) else kind


def shaped_like(kind: ir.Type, element: ir.Type) -> ir.Type:
    return ir.VectorType(element, kind.count) if isinstance(kind, ir.VectorType) else element


def constant(kind: ir.Type, number: float) -> ir.Constant:
    if isinstance(kind, ir.VectorType):
        return ir.Constant(kind, [constant(kind.element, number)] * kind.count)
    return ir.Constant(kind, int(number) if isinstance(kind, ir.IntType) else float(number))


def call(builder: ir.IRBuilder, name: str, result: ir.Type, *arguments: ir.Value) -> ir.Value:
    """Call an LLVM intrinsic or an external function by its full name."""
    signature = ir.FunctionType(result, [argument.type for argument in arguments])
    return builder.call(cgutils.get_or_insert_function(builder.module, signature, name), arguments)


def call_overloaded(builder: ir.IRBuilder, name: str, *arguments: ir.Value) -> ir.Value:
    """Call an LLVM intrinsic that exists for every floating-point scalar and vector type."""
    kind = arguments[0].type
    lanes = f"v{kind.count}" if isinstance(kind, ir.VectorType) else ""
    return call(builder, f"llvm.{name}.{lanes}{element_of(kind).intrinsic_name}", kind, *arguments)


class Traced(np.lib.mixins.NDArrayOperatorsMixin):
    """An LLVM value that NumPy's operators and functions accept. Integers are unsigned."""

    def __init__(self, builder: ir.IRBuilder, value: ir.Value) -> None:
        self.builder = builder
        self.value = value

    @property
    def is_integer(self) -> bool:
        return isinstance(element_of(self.value.type), ir.IntType)

    @property
    def precision(self) -> np.finfo:
        return np.finfo("f4" if element_of(self.value.type) == ir.FloatType() else "f8")

    def operand(self, other: Any) -> ir.Value:
        return other.value if isinstance(other, Traced) else constant(self.value.type, other)

    def reinterpreted(self) -> "Traced":
        """The bits of a float as an integer, or the other way round."""
        element = element_of(self.value.type)
        if self.is_integer:
            other = ir.FloatType() if element.width == 32 else ir.DoubleType()
        else:
            other = ir.IntType(self.precision.bits)
        kind = shaped_like(self.value.type, other)
        return Traced(self.builder, self.builder.bitcast(self.value, kind))

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: Any, **options: Any) -> Any:
        builder, name = self.builder, ufunc.__name__
        if name in UFUNCS:
            return UFUNCS[name](*inputs)
        operands = [self.operand(each) for each in inputs]
        if name in COMPARISONS:
            # As in NumPy, only "not equal" is true of NaN.
            floats = builder.fcmp_unordered if name == "not_equal" else builder.fcmp_ordered
            compare = builder.icmp_unsigned if self.is_integer else floats
            return Traced(builder, compare(COMPARISONS[name], *operands))
        if self.is_integer:
            return Traced(builder, getattr(builder, INTEGER_INSTRUCTIONS[name])(*operands))
        if name in INTRINSICS:
            return Traced(builder, call_overloaded(builder, INTRINSICS[name], *operands))
        instruction = getattr(builder, FLOAT_INSTRUCTIONS[name])
        return Traced(builder, instruction(*operands, flags=["contract"]))

    def __array_function__(self, function: Any, kinds: Any, arguments: Any, options: Any) -> Any:
        if function is not np.where:
            return NotImplemented
        condition, *choices = arguments
        model = next((each for each in choices if isinstance(each, Traced)), None)
        if model is None:  # Two constants take the type of the numbers that were compared.
            compared = condition.value
            while element_of(compared.type) == ir.IntType(1):
                compared = compared.operands[0]
            model = Traced(self.builder, compared)
        chosen = self.builder.select(condition.value, *map(model.operand, choices))
        return Traced(self.builder, chosen)


COMPARISONS = {
    "less": "<",
    "less_equal": "<=",
    "greater": ">",
    "greater_equal": ">=",
    "equal": "==",
    "not_equal": "!=",
}
FLOAT_INSTRUCTIONS = {
    "add": "fadd",
    "subtract": "fsub",
    "multiply": "fmul",
    "divide": "fdiv",
    "negative": "fneg",
}
INTEGER_INSTRUCTIONS = {
    "add": "add",
    "multiply": "mul",
    "bitwise_and": "and_",
    "bitwise_or": "or_",
    "bitwise_xor": "xor",
    "left_shift": "shl",
    "right_shift": "lshr",
}
INTRINSICS = {"sqrt": "sqrt", "absolute": "fabs"}


def compiled(*formulas: Formula) -> Any:
    """Formulas as a function of float64 scalars that kernels can call.

    With several formulas, an extra first argument gives the position of the one to use.
    """

    def generate(context: Any, builder: ir.IRBuilder, signature: Any, packed: Any) -> ir.Value:
        given = list(zip(cgutils.unpack_tuple(builder, packed[0]), signature.args[0], strict=True))
        choice = given.pop(0)[0] if len(formulas) > 1 else None
        inputs = [Traced(builder, context.cast(builder, *each, types.float64)) for each in given]
        result = cgutils.alloca_once(builder, ir.DoubleType())

        def evaluate(formula: Formula) -> None:
            builder.store(inputs[0].operand(formula(*inputs)), result)

        choose(builder, choice, formulas, evaluate)
        return builder.load(result)

    @intrinsic
    def function(typing: Any, *arguments: Any) -> Any:
        return types.float64(types.StarArgTuple.from_types(arguments)), generate

    return function


def choose(
    builder: ir.IRBuilder,
    choice: ir.Value | None,
    formulas: tuple[Formula, ...],
    emit: Callable[[Formula], None],
) -> None:
    """Emit the code of every formula, and a jump to the chosen one."""
    if choice is None:
        emit(formulas[0])
        return
    end = builder.append_basic_block()
    switch = builder.switch(choice, end)
    for position, formula in enumerate(formulas):
        case = builder.append_basic_block()
        switch.add_case(choice.type(position), case)
        builder.position_at_end(case)
        emit(formula)
        builder.branch(end)
    builder.position_at_end(end)

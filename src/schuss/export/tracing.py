"""Turn a NumPy formula into ONNX nodes by calling it on stand-ins for arrays.

Each stand-in holds an array with no rows, on which NumPy itself works out types and shapes.
"""

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from onnx import helper

from schuss.engine import elementary
from schuss.export.searching import count_reached

if TYPE_CHECKING:
    from schuss.export.builder import Builder

_OPERATORS = {
    "add": "Add",
    "subtract": "Sub",
    "multiply": "Mul",
    "divide": "Div",
    "negative": "Neg",
    "absolute": "Abs",
    "floor": "Floor",
    "sqrt": "Sqrt",
    "exp": "Exp",
    "log": "Log",
    "tanh": "Tanh",
    "isnan": "IsNaN",
    "less": "Less",
    "less_equal": "LessOrEqual",
    "greater": "Greater",
    "greater_equal": "GreaterOrEqual",
    "equal": "Equal",
    "invert": "Not",
    "bitwise_and": "And",
    "bitwise_or": "Or",
}


def _floor_divide(x: Any, y: Any) -> Any:
    """ONNX rounds whole numbers towards zero, so these must not be negative."""
    return np.floor(x / y) if x.dtype.kind == "f" else x.apply("Div", np.asarray(y, x.dtype))


_FORMULAS: dict[str, Callable[..., Any]] = {
    # Runtimes disagree on whether Max and Min let a NaN through.
    **{name: elementary.UFUNCS[name] for name in ("maximum", "minimum", "square")},
    "not_equal": lambda x, y: np.isnan(x) if x is y else ~(x == y),
    "log1p": lambda x: np.log(1 + x),
    "expm1": lambda x: np.exp(x) - 1,
    "floor_divide": _floor_divide,
    "remainder": lambda x, y: x - x // y * y,
    "divmod": lambda x, y: (x // y, x % y),
}


class Value(np.lib.mixins.NDArrayOperatorsMixin):
    """A tensor of the graph, with the rows along its first axis."""

    def __init__(self, builder: "Builder", name: str, like: np.ndarray) -> None:
        self.builder, self.name, self.like = builder, name, like

    @property
    def dtype(self) -> np.dtype:
        return self.like.dtype

    @property
    def shape(self) -> tuple[int, ...]:
        return self.like.shape

    @property
    def ndim(self) -> int:
        return self.like.ndim

    def apply(self, op: str, *others: Any, like: np.ndarray | None = None, **options: Any) -> Any:
        """An operator on this and other inputs. By default it keeps the type and the shape."""
        like = self.like if like is None else like
        return self.builder.node(op, self, *others, like=like, **options)

    def astype(self, dtype: Any) -> Any:
        if self.dtype == dtype:
            return self.copy()
        kind = helper.np_dtype_to_tensor_dtype(np.dtype(dtype))
        return self.apply("Cast", like=self.like.astype(dtype), to=kind)

    def copy(self) -> Any:
        return Value(self.builder, self.name, self.like)

    def reshape(self, *shape: int) -> Any:
        """The first size must be -1."""
        if shape[1:] == self.shape[1:]:
            return self.copy()
        like = np.empty((0, *shape[1:]), self.dtype)
        return self.apply("Reshape", np.array(shape, np.int64), like=like)

    def clip(self, lowest: Any, highest: Any, out: "Value | None" = None) -> Any:
        ends = (np.asarray(end, self.dtype) for end in (lowest, highest))
        return _stored(self.apply("Clip", *ends), out)

    def sum(self, axis: int, keepdims: bool = False) -> Any:
        return self._reduce("ReduceSum", axis, keepdims)

    def max(self, axis: int, keepdims: bool = False) -> Any:
        return self._reduce("ReduceMax", axis, keepdims)

    def _reduce(self, op: str, axis: int, keepdims: bool) -> Any:
        like, axes = self.like.sum(axis, keepdims=keepdims), np.array([axis % self.ndim], np.int64)
        return self.apply(op, axes, like=like, keepdims=int(keepdims))

    def argmax(self, axis: int) -> Any:
        return self.apply("ArgMax", like=self.like.argmax(axis), axis=axis, keepdims=0)

    def __getitem__(self, index: Any) -> Any:
        """`x[:, columns]`."""
        every = np.arange(self.shape[1], dtype=np.int64)
        if np.array_equal(chosen := every[index[1]], every):
            return self.copy()
        return self.apply("Gather", chosen, like=self.like[index], axis=1)

    def __setitem__(self, index: tuple[slice, int], column: "Value") -> None:
        is_it = np.arange(self.shape[1]) == index[1]
        _stored(self._where(is_it, column.reshape(-1, 1), self), self)

    def __bool__(self) -> bool:
        raise TypeError("A formula that is traced cannot branch on its values.")

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: Any, out: Any = [None]) -> Any:  # noqa: B006
        name = ufunc.__name__
        if method != "__call__" or name not in _FORMULAS.keys() | _OPERATORS.keys():
            return NotImplemented
        if name in _FORMULAS:
            return _stored(_FORMULAS[name](*inputs), *out)
        like = ufunc(*map(_like, inputs))
        common = np.result_type(*map(_like, inputs)) if like.dtype == bool else like.dtype
        operands = (_converted(each, common) for each in inputs)
        return _stored(self.builder.node(_OPERATORS[name], *operands, like=like), *out)

    def __array_function__(self, function: Any, kinds: Any, arguments: Any, options: Any) -> Any:
        if function is np.where:
            return self._where(*arguments)
        if function is np.copyto:
            target, source = arguments
            return _stored(self._where(options["where"], source, target), target)
        if function is np.concatenate:
            return _concatenate(*arguments, **options)
        if function is np.searchsorted and options == {"side": "right"}:
            return count_reached(self, [np.asarray(arguments[0])] * self.shape[1])
        return NotImplemented

    def _where(self, condition: Any, yes: Any, no: Any) -> Any:
        like = np.where(*map(_like, (condition, yes, no)))
        choices = (_converted(each, like.dtype) for each in (yes, no))
        return self.builder.node("Where", condition, *choices, like=like)


def take(table: np.ndarray, rows: Any, **options: Any) -> Any:
    """`table[rows]`."""
    op = "GatherElements" if table.ndim == rows.ndim == 1 else "Gather"  # the first is quicker
    return rows.builder.node(op, table, rows, like=table[rows.like], **options)


def required(value: Any, is_fine: Any, complaint: str) -> Any:
    """The value, unless a row is not fine. Then the run fails, at a node named by the complaint.

    ONNX has no operator that raises an error, but reading past the end of a table does.
    """
    return value + take(np.zeros(1, value.dtype), (~is_fine).astype(np.int64), name=complaint)


def _concatenate(parts: Sequence[Value], axis: int) -> Any:
    like = np.concatenate([part.like for part in parts], axis)
    first, *rest = (part.astype(like.dtype) for part in parts)
    return first.apply("Concat", *rest, like=like, axis=axis) if rest else first


def _like(operand: Any) -> Any:
    """Plain numbers stay as they are, since they take the type of the arrays beside them."""
    if isinstance(operand, Value):
        return operand.like
    return np.asarray(operand) if isinstance(operand, list | tuple) else operand


def _converted(operand: Any, dtype: np.dtype) -> Any:
    return operand.astype(dtype) if isinstance(operand, Value) else np.asarray(operand, dtype)


def _stored(result: Any, out: Value | None) -> Any:
    """A tensor never changes, so writing into a stand-in makes it stand for the result."""
    if out is None:
        return result
    out.name = result.astype(out.dtype).name
    return out

"""`Dataset.map`: a function written for one row or batch, applied to many at once if that is safe.

Two facts allow short cuts. A pure function need see each row only once, however many epochs there
are. And one that uses only operations which keep rows apart can be given many rows in one call.
Any other function is called on each element at each pass.
"""

import builtins
import dis
import math
import numbers
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import cached_property
from types import CodeType, FunctionType
from typing import Any, NoReturn, Self

import numpy as np

from schuss.nn.data import blocks
from schuss.nn.data.blocks import Block, Tree

_PURE_BUILTINS = (abs, dict, float, int, len, max, min, range, round, sum, tuple, zip)
_CONSTANT_TYPES = (numbers.Number, str, type(None), np.ndarray, np.generic, np.dtype, np.ufunc)
_SIDE_EFFECTS = {"STORE_GLOBAL", "STORE_ATTR", "STORE_SUBSCR", "STORE_SLICE", "IMPORT_NAME"}


class Mapper:
    """Applies a user's function to the elements of blocks."""

    def __init__(self, function: Callable[..., Tree]) -> None:
        self._function = function
        self._source: Tree = None
        self._mapped_source: Tree = None

    @cached_property
    def _pure(self) -> bool:
        return _is_constant(self._function, set())

    def __call__(self, block: Block) -> Iterator[Block]:
        if self._pure and block.lasting and not block.on_disk:
            if block.data is not self._source:
                self._mapped_source, self._source = self._map_source(block), block.data
            if self._mapped_source is not None:
                yield replace(block, data=self._mapped_source)
                return
        for piece in block.pieces():
            result = self._at_once(piece)
            yield from self._one_by_one(piece) if result is None else [result]

    def _map_source(self, block: Block) -> Tree:
        """The function of every row, or None if that depends on the batches or is too large."""
        whole = Block(block.data, batch=block.batch)
        results: list[Tree] = []
        for piece in whole.pieces():
            result = self._at_once(piece)
            if result is None and (block.batch is not None or block.rows < whole.rows // 2):
                return None  # and rows that are left out may be ones the function cannot take
            made = self._one_by_one(piece) if result is None else [result]
            results.extend(part.data for part in made)
            row_bytes = blocks.count_bytes(results[0]) / blocks.count_rows(results[0])
            if row_bytes * whole.rows > blocks.RESIDENT_BYTES:
                return None
        return blocks.combine(results, batched=True)

    def _call(self, element: Tree) -> Tree:
        return self._function(*element) if isinstance(element, tuple) else self._function(element)

    def _one_by_one(self, piece: Block) -> Iterator[Block]:
        return blocks.collected(map(self._call, piece.elements()), piece.batch is not None)

    def _at_once(self, piece: Block) -> Block | None:
        if not self._pure:
            return None
        batched = piece.batch is not None
        try:
            result = self._call(blocks.map_leaves(lambda leaf: _Rows(leaf, batched), piece.data))
        except (_MixesRows, Exception):  # a real fault shows again when called one by one
            return None
        if not all(isinstance(leaf, _Rows) for leaf in blocks.leaves(result)):
            return None
        return Block(blocks.map_leaves(lambda rows: rows.array, result), batch=piece.batch)


def _is_constant(value: Any, seen: set[int]) -> bool:
    """Whether this is a constant, or a function that reads only constants and changes nothing."""
    if isinstance(value, tuple):
        return all(_is_constant(part, seen) for part in value)
    if not isinstance(value, FunctionType):
        known = (np, math, *_PURE_BUILTINS)
        return isinstance(value, _CONSTANT_TYPES) or any(value is other for other in known)
    if id(value) in seen:
        return True
    seen.add(id(value))
    used = [cell.cell_contents for cell in value.__closure__ or ()]
    used += [*(value.__defaults__ or ()), *(value.__kwdefaults__ or {}).values()]
    for step in _instructions(value.__code__):
        rebinds = step.opname == "STORE_DEREF" and step.argval in value.__code__.co_freevars
        if rebinds or step.opname in _SIDE_EFFECTS or step.argval == "random":
            return False
        if step.opname == "LOAD_GLOBAL":
            used.append(value.__globals__.get(step.argval, getattr(builtins, step.argval, None)))
    return _is_constant(tuple(used), seen)


def _instructions(code: CodeType) -> Iterator[dis.Instruction]:
    yield from dis.get_instructions(code)
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _instructions(constant)


class _MixesRows(BaseException):
    """Not an Exception, so that the user's function does not catch it."""


class _Rows(np.lib.mixins.NDArrayOperatorsMixin):
    """Many rows that pose as one row or one batch, and refuse whatever could mix them."""

    def __init__(self, array: np.ndarray, batched: bool) -> None:
        self.array = array
        self._batched = batched

    def _refuse(self, *args: Any, **options: Any) -> NoReturn:
        raise _MixesRows

    __array__ = __array_function__ = __bool__ = __iter__ = __len__ = _refuse
    __getattr__ = __format__ = __str__ = _refuse

    def _like(self, array: np.ndarray) -> Self:
        return type(self)(array, self._batched)

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: Any, **options: Any) -> Self:
        if method != "__call__" or ufunc.signature or ufunc.nout > 1 or set(options) - {"dtype"}:
            self._refuse()
        arrays = [item.array if isinstance(item, _Rows) else item for item in inputs]
        for item, array in zip(inputs, arrays, strict=True):
            # A constant must broadcast within a row, and rows must line up with rows.
            spare_axes = self.array.ndim - np.ndim(array)
            if spare_axes != 0 if isinstance(item, _Rows) else spare_axes < 1:
                self._refuse()
        return self._like(ufunc(*arrays, **options))

    def __getitem__(self, index: Any) -> Self:
        index = index if isinstance(index, tuple) else (index,)
        if not all(part is None or type(part) in (int, slice) for part in index):
            self._refuse()
        if self._batched and index[:1] != (slice(None),):
            self._refuse()
        return self._like(self.array[index if self._batched else (slice(None), *index)])

    def astype(self, dtype: Any) -> Self:
        return self._like(self.array.astype(dtype))

    def reshape(self, *shape: Any) -> Self:
        shape = tuple(np.ravel(shape))
        if self._batched and shape[0] != -1:
            self._refuse()
        row_shape = shape[1:] if self._batched else shape
        return self._like(self.array.reshape(len(self.array), *row_shape))

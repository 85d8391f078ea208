"""Rows in memory: arrays, data frames, dicts of columns and sparse matrices."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from schuss.encoded import Encoded, SparseRows
from schuss.errors import SchussError
from schuss.nn.arguments import as_numbers
from schuss.nn.data.dataset import Chunk, Seed

Inputs = Encoded | SparseRows | np.ndarray


@dataclass(frozen=True)
class Arrays:
    """Data in memory that acts as a batched `Dataset`. `rows` picks some without a copy."""

    x: Any
    y: Any = None
    weight: Any = None
    rows: np.ndarray | None = None
    batch_size: int = 32
    shuffle: bool = False
    endless = False

    def __len__(self) -> int:
        return count_rows(self.x) if self.rows is None else len(self.rows)

    @property
    def steps(self) -> int:
        return -(-len(self) // self.batch_size)

    def chunks(self, seed: Seed) -> Iterator[Chunk]:
        order = self.rows
        if self.shuffle:
            from schuss.nn.data.shuffling import permutation  # loads Numba

            mixed = permutation(len(self), np.random.default_rng(seed))
            order = mixed if order is None else order.take(mixed)
        yield Chunk(self.x, self.y, self.weight, order, self.batch_size)

    def split(
        self, share: float, classes: np.ndarray | None, rng: np.random.Generator
    ) -> tuple["Arrays", "Arrays"]:
        """Hold back a random share of each class; or, if rows are not shuffled, the last rows."""
        total = len(self)
        kept = math.floor(total * (1 - share) + 1e-9)
        if not 0 < kept < total:
            raise SchussError(f"validation_split={share} of {total} rows leaves one side empty.")
        is_held = np.arange(total) >= kept
        if self.shuffle:
            order = rng.permutation(total)
            if classes is not None:
                order = order[np.argsort(classes[order], kind="stable")]
            is_held[:] = False
            is_held[order[(2 * np.arange(total - kept) + 1) * total // (2 * (total - kept))]] = True
        held = replace(self, rows=np.flatnonzero(is_held), shuffle=False)
        return replace(self, rows=np.flatnonzero(~is_held)), held


def count_rows(x: Any) -> int:
    if isinstance(x, Mapping):
        return count_rows(next(iter(x.values()), ()))
    try:
        return x.shape[0] if hasattr(x, "shape") else len(x)
    except (TypeError, IndexError):
        raise SchussError(f"x must be an array with a row for each example, not {x!r}.") from None


def column_names(x: Any) -> list[str] | None:
    names = list(x) if isinstance(x, Mapping) else list(getattr(x, "columns", ()))
    is_named = isinstance(x, Mapping) or (names and all(isinstance(each, str) for each in names))
    return names if is_named else None


def as_inputs(x: Any, columns: list[str] | None) -> Inputs:
    """Named columns are matched by name to those that the network first saw."""
    if type(x) is np.ndarray and x.ndim > 1 and x.dtype.kind == "f":
        return x
    if isinstance(x, Encoded | SparseRows):
        return x
    if hasattr(x, "tocsr"):
        matrix = (x if x.ndim == 2 else x.reshape(-1, 1)).tocsr()
        values = as_numbers("x", matrix.data)
        return SparseRows(matrix.indptr, matrix.indices, values, matrix.shape[1])
    names = column_names(x)
    if names is not None and (isinstance(x, Mapping) or columns not in (None, names)):
        if missing := [name for name in columns or () if name not in names]:
            raise SchussError(f"The network needs the columns {missing}, which x lacks.")
        parts = [as_numbers(f"Column {name!r}", x[name]) for name in columns or names]
        if len({len(part) for part in parts}) != 1:
            raise SchussError("The columns of x must all have the same length.")
        x = np.column_stack([flat(part) for part in parts])
    array = as_numbers("x", x)
    return array[:, None] if array.ndim == 1 else array


def flat(array: np.ndarray) -> np.ndarray:
    return array.reshape(len(array), math.prod(array.shape[1:]))

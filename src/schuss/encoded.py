"""Rows as numbers: what features produce and what learners consume."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np


@dataclass(frozen=True)
class SparseRows:
    """Compressed sparse rows, without SciPy's import time."""

    starts: np.ndarray  # (rows + 1,) int64
    columns: np.ndarray  # (entries,) int32
    values: np.ndarray  # (entries,) float32 or float64
    width: int

    def take(self, rows: np.ndarray) -> Self:
        """The given rows, in the given order."""
        lengths = np.diff(self.starts)[rows]
        starts = np.concatenate([[0], np.cumsum(lengths)])
        entries = np.repeat(self.starts[:-1][rows] - starts[:-1], lengths) + np.arange(starts[-1])
        return type(self)(starts, self.columns[entries], self.values[entries], self.width)

    @classmethod
    def concatenate(cls, parts: Sequence[Self]) -> Self:
        lengths = np.concatenate([[0], *(np.diff(part.starts) for part in parts)])
        columns = np.concatenate([part.columns for part in parts])
        values = np.concatenate([part.values for part in parts])
        return cls(np.cumsum(lengths), columns, values, parts[0].width)


@dataclass(frozen=True)
class Encoded:
    """A dense block, integer codes and, where there are bags of tokens, sparse rows."""

    dense: np.ndarray  # (rows, numbers), finite
    codes: np.ndarray  # (rows, categories) int32; column j lies in range(levels[j])
    levels: tuple[int, ...] = ()
    sparse: SparseRows | None = None  # all bags side by side

    def __len__(self) -> int:
        return len(self.dense)

    def take(self, rows: np.ndarray) -> Self:
        """The given rows, in the given order."""
        sparse = None if self.sparse is None else self.sparse.take(rows)
        return type(self)(self.dense[rows], self.codes[rows], self.levels, sparse)

    @classmethod
    def concatenate(cls, parts: Sequence[Self]) -> Self:
        """The rows of one or more parts, in order."""
        if len(parts) == 1:
            return parts[0]
        dense = np.concatenate([part.dense for part in parts])
        codes = np.concatenate([part.codes for part in parts])
        bags = [part.sparse for part in parts if part.sparse is not None]
        return cls(dense, codes, parts[0].levels, SparseRows.concatenate(bags) if bags else None)

"""Rows as numbers: what features produce and what learners consume."""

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

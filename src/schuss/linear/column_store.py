"""A design's columns, each contiguous, for coordinate descent. Each is copied once for a fit."""

from functools import cached_property

import numpy as np

from schuss.encoded import SparseRows
from schuss.linear import coordinate_kernels, sparse_kernels
from schuss.linear.design import Design
from schuss.linear.hessian import passes_for_shape
from schuss.linear.workers import share_out

_NO_COLUMNS = SparseRows(np.zeros(1, np.int64), np.zeros(0, np.int32), np.zeros(0), 0)
_COLUMNS_PER_TASK = 128
_SMALLEST_FOR_FLOAT32 = 1e-10


class ColumnStore:
    """Dense columns are shifted, and copied only when a working set first holds them.

    Sweeps take as long as reading the columns, and only propose steps. So where most of a dense
    design may be needed, the copies are `rounded` to float32.
    """

    def __init__(self, design: Design) -> None:
        self.design = design
        is_tall = design.sparse is None and design.width <= len(design)
        self.reset(is_tall and np.abs(design.sample).max() > _SMALLEST_FOR_FLOAT32)

    def reset(self, rounded: bool) -> None:
        design, self.rounded, self._copied = self.design, rounded, 0
        vars(self).pop("_dense", None)
        # Each column's row in `_dense` (-1 until it is copied), or in `_sparse` after those.
        self._places = np.arange(design.width)
        self._places[: design.dense_width] = -1

    @cached_property
    def _dense(self) -> np.ndarray:
        """Pages of it that are never written take no memory."""
        return np.empty(self.design.dense.shape[::-1], np.float32 if self.rounded else np.float64)

    @cached_property
    def _sparse(self) -> SparseRows:
        return sparse_kernels.rows_of(self.design.csr.T) if self.design.sparse else _NO_COLUMNS

    def gram_cost(self, columns: np.ndarray) -> float:
        """Of factoring these columns, in passes over them."""
        sparse = columns[columns >= self.design.dense_width] - self.design.dense_width
        rows, entries = len(self.design), int(np.diff(self._sparse.starts)[sparse].sum())
        return passes_for_shape((rows, len(columns) - len(sparse)), entries, len(columns), rows)

    def arrays(self, columns: np.ndarray) -> coordinate_kernels.Columns:
        design, missing = self.design, columns[self._places[columns] < 0]
        self._places[missing] = self._copied + np.arange(len(missing))
        self._copied += len(missing)

        def copy(start: int) -> None:
            part = missing[start : start + _COLUMNS_PER_TASK]
            out = self._dense[self._places[part[0]] :]
            coordinate_kernels.copy_columns(design.dense, part, design.shift, out)

        share_out(copy, range(0, len(missing), _COLUMNS_PER_TASK), design.threads)
        return self._places[columns], self._dense, *sparse_kernels.arrays(self._sparse)

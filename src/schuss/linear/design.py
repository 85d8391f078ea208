"""The matrix of a linear model: dense columns beside sparse ones, read in place, in blocks."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from schuss.encoded import Encoded, SparseRows
from schuss.errors import SchussError
from schuss.linear.problem import Fit
from schuss.linear.workers import share_out

Rows = slice | np.ndarray
ALL = slice(None)
LARGEST_VALUE = 1e150  # its square still fits in a float64
_BLOCK_ENTRIES = 500_000  # stays in cache between a product and its transposed product
_SMALL_ENTRIES = 200_000  # not worth a second thread
_BLOCK_SCORES = 32_768  # and so do the temporary arrays of a loss
_MOST_GROUPS = 64


@dataclass(frozen=True)
class Design:
    """Dense columns come first; `order` gives each column's position in the caller's matrix.

    Products are those of X - `shift`, so that a column of timestamps loses no digits.
    """

    dense: np.ndarray  # (rows, dense columns), float32 or float64, any strides
    sparse: SparseRows | None
    order: np.ndarray
    intercept: bool = True
    threads: int | None = None
    source: "Design | None" = None  # if these are some of its rows, errors give its row numbers

    @classmethod
    def of(cls, data: Any, intercept: bool = True, threads: int | None = None) -> Self:
        """From an array, a SciPy sparse matrix or `Encoded` rows."""
        if isinstance(data, np.ndarray):
            data = data if data.dtype in (np.float32, np.float64) else data.astype(np.float64)
            return cls(data, None, np.arange(data.shape[1]), intercept, threads)
        if isinstance(data, Encoded):
            sparse = _one_hot_and_bags(data)
            width = data.dense.shape[1] + (sparse.width if sparse else 0)
            return cls(data.dense, sparse, np.arange(width), intercept, threads)
        from schuss.linear.sparse_kernels import split_by_fill

        return cls(*split_by_fill(data), intercept, threads)

    def __len__(self) -> int:
        return len(self.dense)

    @property
    def width(self) -> int:
        return len(self.order)

    @property
    def dense_width(self) -> int:
        return self.dense.shape[1]

    @property
    def entries(self) -> int:
        return self.dense.size + (len(self.sparse.values) if self.sparse else 0)

    @cached_property
    def sample(self) -> np.ndarray:
        """A few rows of the dense block, with each column sorted."""
        return np.sort(self.dense[:: len(self) // 16 + 1].astype(np.float64), axis=0)

    @cached_property
    def shift(self) -> np.ndarray:
        """Zeros, unless a column lies far from zero for its spread."""
        if self.intercept:
            with np.errstate(all="ignore"):
                spread = self.sample[-1] - self.sample[0]
            if (np.abs(self.typical[: self.dense_width]) / 100 > spread).any():
                return self.typical
        return np.zeros(self.width)

    @cached_property
    def typical(self) -> np.ndarray:
        """A value near the middle of each dense column, and 0 for each sparse one."""
        return np.append(
            self.sample[len(self.sample) // 2], np.zeros(self.width - self.dense_width)
        )

    @cached_property
    def centred(self) -> np.ndarray | None:
        """[X - typical, 1] transposed, kept for the repeated passes over a small dense design."""
        if self.sparse is not None or self.entries >= _SMALL_ENTRIES:
            return None
        columns = np.ones((self.width + 1, len(self)))
        with np.errstate(all="ignore"):
            np.subtract(self.dense.T, self.typical[:, None], out=columns[:-1])
        return columns

    @cached_property
    def _shifted(self) -> bool:
        return bool(self.shift.any())

    @cached_property
    def csr(self) -> Any:
        """The sparse columns, as a SciPy array."""
        import scipy.sparse

        assert self.sparse is not None
        rows = self.sparse
        starts = rows.starts.astype(np.int32) if len(rows.values) < 2**31 else rows.starts
        return scipy.sparse.csr_array((rows.values, rows.columns, starts), (len(self), rows.width))

    def restore(self, values: np.ndarray) -> np.ndarray:
        """Values for each column (the last axis), in the caller's order."""
        restored = np.empty_like(values)
        restored[..., self.order] = values
        return restored

    def take(self, rows: Rows) -> Self:
        sparse = self.sparse and self.sparse.take(np.arange(len(self))[rows])
        return replace(self, dense=self.dense[rows], sparse=sparse, source=self.source or self)

    def columns(self, chosen: np.ndarray) -> Self:
        """The design of some columns, given in rising order."""
        if len(chosen) == self.width:
            return self
        split = int(np.searchsorted(chosen, self.dense_width))
        dense, sparse = self.dense, None
        if split < self.dense_width:  # `take` is the quicker, but would first copy other layouts
            by_rows = dense.flags.c_contiguous
            dense = dense.take(chosen[:split], axis=1) if by_rows else dense[:, chosen[:split]]
        if self.sparse is not None and split < len(chosen):
            from schuss.linear import sparse_kernels

            sparse, _ = sparse_kernels.select(self.sparse, chosen[split:] - self.dense_width)
        return replace(self, dense=dense, sparse=sparse, order=self.order[chosen])

    def expanded(self, rows: Rows) -> np.ndarray:
        """A block of rows with every column dense, unshifted."""
        if self.sparse is None:
            return self.dense[rows]
        return np.hstack([self.dense[rows], self.csr[rows].toarray()])

    def block(self, rows: slice) -> "Block":
        dense = self.dense[rows]
        if self._shifted:
            dense = dense - self.shift[: self.dense_width]
        sparse = self.sparse and replace(
            self.sparse, starts=self.sparse.starts[rows.start : rows.stop + 1]
        )
        return Block(dense.astype(np.float64, copy=False), sparse)

    def times(self, coef: np.ndarray) -> np.ndarray:
        scores = np.empty((len(coef), len(self)))

        def visit(rows: slice) -> tuple[()]:
            scores[:, rows] = self.block(rows).times(coef)
            return ()

        self.accumulate(visit, result_size=0)
        return scores

    def scores(self, fit: Fit) -> np.ndarray:
        return self.times(fit.coef) + (fit.intercept + fit.coef @ self.shift)[:, None]

    def transposed_times(self, values: np.ndarray) -> np.ndarray:
        return self.accumulate(
            lambda rows: (self.block(rows).transposed_times(values[:, rows]),), self.width
        )[0]

    def gradient_about(self, centre: np.ndarray, slope: np.ndarray) -> np.ndarray:
        """In each output's [coefficients, score at `centre`], given the slope in each score."""
        total = slope.sum(axis=1, keepdims=True) * self.intercept
        return np.hstack([self.transposed_times(slope) + total * (self.shift - centre), total])

    def accumulate(
        self,
        visit: Callable[[slice], Sequence[Any]],
        result_size: int,
        count: int | None = None,
        longer: int = 1,
        outputs: int = 1,
    ) -> list[Any]:
        """Add up what `visit` returns for each block of `count` rows (default: all), in threads.

        Blocks and the order of additions depend on the data's shape alone, so any number of
        threads gives the same bits. Blocks are large, and few are kept, next to `result_size`.
        A visit that reads its block only once can ask for `longer` ones.
        """
        count = len(self) if count is None else count
        entries = self.entries * count // len(self)
        if entries < _SMALL_ENTRIES:
            with np.errstate(all="ignore"):
                return list(visit(slice(0, count)))
        blocks = max(entries // (_BLOCK_ENTRIES * longer), count * outputs // _BLOCK_SCORES, 2)
        blocks = max(1, min(blocks, count, max(2, entries // (4 * result_size + 1))))
        groups = min(blocks, _MOST_GROUPS, max(2, entries // (40 * result_size + 1)))
        groups = 1 << (groups.bit_length() - 1)
        per_group = -(-blocks // groups)
        edges = [count * i // (groups * per_group) for i in range(groups * per_group + 1)]

        def visit_group(group: int) -> list[Any]:
            with np.errstate(all="ignore"):
                members = range(group * per_group, (group + 1) * per_group)
                return add_up(visit(slice(edges[i], edges[i + 1])) for i in members)

        with np.errstate(all="ignore"):
            return add_up(share_out(visit_group, range(groups), self.threads))

    def require_finite(self, result: np.ndarray) -> None:
        """Bad values in X show in any sum over it, so X needs no checking pass of its own."""
        if np.isfinite(result).all():
            return
        (self.source or self).refuse_bad_values()
        raise SchussError("The fit overflowed: X, y or the weights are too large. Rescale them.")

    def refuse_bad_values(self) -> None:
        step = max(1, _BLOCK_ENTRIES // max(1, self.dense_width))
        for start in range(0, len(self), step):
            block = self.dense[start : start + step].astype(np.float64)
            for row, column in np.argwhere(~(np.abs(block) < LARGEST_VALUE))[:1]:
                raise bad_value("X", block[row, column], start + row, self.order[column])
        if self.sparse is not None:
            values = self.sparse.values.astype(np.float64)
            for entry in np.flatnonzero(~(np.abs(values) < LARGEST_VALUE))[:1]:
                row = np.searchsorted(self.sparse.starts, entry, side="right") - 1
                column = self.order[self.dense_width + self.sparse.columns[entry]]
                raise bad_value("X", values[entry], row, column)


@dataclass(frozen=True)
class Block:
    """Consecutive rows of a design, shifted and in float64."""

    dense: np.ndarray
    sparse: SparseRows | None

    def times(self, coef: np.ndarray) -> np.ndarray:
        split = self.dense.shape[1]
        scores = coef[:, :split] @ self.dense.T
        if self.sparse is not None:
            from schuss.linear import sparse_kernels

            sparse_kernels.add_times(self.sparse, coef[:, split:], scores)
        return scores

    def transposed_times(self, values: np.ndarray) -> np.ndarray:
        sums = values @ self.dense
        if self.sparse is None:
            return sums
        from schuss.linear import sparse_kernels

        return np.hstack([sums, sparse_kernels.transposed_times(self.sparse, values)])


def bad_value(name: str, value: float, row: Any, column: Any = None) -> SchussError:
    what = "NaN" if np.isnan(value) else "infinity" if np.isinf(value) else f"{value:g}"
    where = f"row {row}" if column is None else f"row {row}, column {column}"
    return SchussError(
        f"Input {name} contains {what} at {where} (counting from 0). Numbers must be finite "
        f"and below {LARGEST_VALUE:g}: fill the gap or drop the row."
    )


def add_up(parts: Iterable[Sequence[Any]]) -> list[Any]:
    """Term by term, in order. The first part's arrays are overwritten."""
    parts = iter(parts)
    totals = list(next(parts))
    for part in parts:
        for index, term in enumerate(part):
            totals[index] += term
    return totals


def _one_hot_and_bags(encoded: Encoded) -> SparseRows | None:
    if not encoded.levels:
        return encoded.sparse
    rows, categories = encoded.codes.shape
    offsets = np.cumsum([0, *encoded.levels], dtype=np.int32)
    columns = (encoded.codes + offsets[:-1]).astype(np.int32, copy=False).ravel()
    starts = np.arange(rows + 1) * categories
    values = np.ones(len(columns), np.float32)
    bags = encoded.sparse
    if bags is None:
        return SparseRows(starts, columns, values, int(offsets[-1]))
    before = np.repeat(bags.starts[1:], categories)
    return SparseRows(
        starts + bags.starts,
        np.insert(bags.columns + offsets[-1], before, columns),
        np.insert(bags.values, before, values),
        int(offsets[-1]) + bags.width,
    )

"""Products with compressed sparse rows. Unsigned indices spare Numba its test for negative ones."""

from typing import Any

import numpy as np
import scipy.sparse

from schuss.encoded import SparseRows
from schuss.engine.jit import kernel
from schuss.errors import SchussError

Arrays = tuple[np.ndarray, np.ndarray, np.ndarray]  # starts, columns and values


def rows_of(matrix: Any) -> SparseRows:
    """From a SciPy matrix, sharing its arrays where their types allow."""
    matrix = matrix.tocsr()
    starts, columns = matrix.indptr.astype(np.int64), matrix.indices.astype(np.int32, copy=False)
    return SparseRows(starts, columns, matrix.data, matrix.shape[1])


def add_times(rows: SparseRows, coef: np.ndarray, scores: np.ndarray) -> None:
    for output_coef, output_scores in zip(coef, scores, strict=True):
        _add_times(arrays(rows), np.ascontiguousarray(output_coef), output_scores)


def transposed_times(rows: SparseRows, values: np.ndarray) -> np.ndarray:
    sums = np.zeros((len(values), rows.width))
    for output_values, output_sums in zip(values, sums, strict=True):
        _add_transposed_times(arrays(rows), np.array(output_values), output_sums)
    return sums


def sums_and_squares(rows: SparseRows, weights: np.ndarray) -> np.ndarray:
    """(columns, 2): each column's weighted sum and weighted sum of squares."""
    sums = np.zeros((rows.width, 2))
    _add_sums_and_squares(arrays(rows), np.array(weights), sums)
    return sums


def gram(
    rows: SparseRows, weights: np.ndarray, beside: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """X' diag(weights) X and X' diag(weights) `beside`, as dense matrices."""
    half, mixed = np.zeros((rows.width, rows.width)), np.zeros((rows.width, beside.shape[1]))
    _add_half_gram(arrays(rows), np.array(weights), np.ascontiguousarray(beside), half, mixed)
    return half + half.T, mixed


def select(
    rows: SparseRows, sparse: np.ndarray, dense: np.ndarray | None = None
) -> tuple[SparseRows, np.ndarray]:
    """Some columns as sparse rows, and others as an array."""
    dense = sparse[:0] if dense is None else dense
    places = np.full(rows.width, -1, np.int32)
    places[sparse], places[dense] = np.arange(len(sparse)), -2 - np.arange(len(dense))
    block = np.zeros((len(rows.starts) - 1, len(dense)), rows.values.dtype)
    # Pages of these that are never written take no memory.
    starts, columns, values = map(np.empty_like, (rows.starts, rows.columns, rows.values))
    end = _select(arrays(rows), places, (starts, columns, values), block)
    return SparseRows(starts, columns[:end], values[:end], len(sparse)), block


def split_by_fill(matrix: Any) -> tuple[np.ndarray, SparseRows | None, np.ndarray]:
    """A SciPy matrix's dense columns, its sparse ones, and their positions in it.

    Columns that are mostly filled become dense, which lets them be centred exactly.
    """
    matrix = scipy.sparse.csr_array(matrix)
    counts = np.zeros(matrix.shape[1], np.int64)
    if (np.diff(matrix.indptr) < 0).any() or not _count(matrix.indices, counts):
        raise SchussError(f"The sparse matrix X has indices outside its shape {matrix.shape}.")
    if not matrix.has_canonical_format:
        matrix = matrix.copy()
        matrix.sum_duplicates()
    filled = counts > matrix.shape[0] / 2
    order = np.argsort(~filled, kind="stable")
    if filled.all():
        return matrix.toarray(), None, order
    sparse, dense = rows_of(matrix), np.empty((matrix.shape[0], 0))
    if filled.any():
        sparse, dense = select(sparse, np.flatnonzero(~filled), np.flatnonzero(filled))
    return dense, sparse, order


def arrays(rows: SparseRows) -> Arrays:
    return rows.starts.view(np.uint64), rows.columns.view(np.uint32), rows.values


@kernel
def _count(columns: np.ndarray, counts: np.ndarray) -> bool:
    for column in columns:
        if not 0 <= column < len(counts):
            return False
        counts[column] += 1
    return True


@kernel
def _add_times(matrix: Arrays, coef: np.ndarray, out: np.ndarray) -> None:
    starts, columns, values = matrix
    for row in range(len(starts) - 1):
        total = 0.0
        for entry in range(starts[row], starts[row + 1]):
            total += values[entry] * coef[columns[entry]]
        out[row] += total


@kernel
def _add_transposed_times(matrix: Arrays, by: np.ndarray, out: np.ndarray) -> None:
    starts, columns, values = matrix
    for row in range(len(starts) - 1):
        factor = by[row]
        for entry in range(starts[row], starts[row + 1]):
            out[columns[entry]] += values[entry] * factor


@kernel
def _add_sums_and_squares(matrix: Arrays, by: np.ndarray, out: np.ndarray) -> None:
    starts, columns, values = matrix
    for row in range(len(starts) - 1):
        for entry in range(starts[row], starts[row + 1]):
            weighted = values[entry] * by[row]
            out[columns[entry], 0] += weighted
            out[columns[entry], 1] += weighted * values[entry]


@kernel
def _add_half_gram(
    matrix: Arrays, by: np.ndarray, beside: np.ndarray, half: np.ndarray, mixed: np.ndarray
) -> None:
    starts, columns, values = matrix
    for row in range(len(starts) - 1):
        for entry in range(starts[row], starts[row + 1]):
            column, weighted = columns[entry], values[entry] * by[row]
            half[column, column] += 0.5 * weighted * values[entry]
            for earlier in range(starts[row], entry):
                half[column, columns[earlier]] += weighted * values[earlier]
            for other in range(beside.shape[1]):
                mixed[column, other] += weighted * beside[row, other]


@kernel
def _select(matrix: Arrays, places: np.ndarray, out: Arrays, block: np.ndarray) -> int:
    starts, columns, values = matrix
    new_starts, new_columns, new_values = out
    end = new_starts[0] = 0
    for row in range(len(starts) - 1):
        for entry in range(starts[row], starts[row + 1]):
            place = places[columns[entry]]
            if place < -1:
                block[row, -2 - place] = values[entry]
            # Writing always, and advancing sometimes, avoids a branch that cannot be predicted.
            new_columns[end], new_values[end] = place, values[entry]
            end += place >= 0
        new_starts[row + 1] = end
    return end

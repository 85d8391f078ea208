"""Inverses of [X, 1]' diag(curvature) [X, 1] + l2: exact where that is cheap, else in part."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.linalg import lapack

from schuss.linear.design import ALL, Design, Rows
from schuss.linear.least_squares import rounding_errors
from schuss.linear.moments import DesignMoments
from schuss.linear.problem import L2


class Cholesky:
    """Solves with a positive semi-definite matrix, leaving its null directions almost at rest."""

    def __init__(self, matrix: np.ndarray, l2: L2 = 0.0) -> None:
        diagonal = matrix.diagonal() + l2
        self._scale = (diagonal > 0) / np.sqrt(np.where(diagonal > 0, diagonal, 1))
        scaled = matrix * self._scale * self._scale[:, None]
        for jitter in (1e-13, 1e-10, 1e-7, 1e-2):
            scaled.flat[:: len(scaled) + 1] = 1 + jitter
            self._factor, failed = lapack.dpotrf(scaled.T, clean=False)
            if not failed:
                break

    def solve(self, vector: np.ndarray) -> np.ndarray:
        """For one vector, or for each row of a matrix."""
        if not vector.size:
            return vector
        return lapack.dpotrs(self._factor, (vector * self._scale).T)[0].T * self._scale

    def inverse_root(self) -> np.ndarray:
        """R, such that R R' is the inverse."""
        return np.triu(lapack.dtrtri(self._factor)[0]) * self._scale[:, None]


@dataclass(frozen=True)
class Hessian:
    """The first columns are factored together; each of the rest has only its diagonal entry."""

    weight: float
    mean: np.ndarray  # (columns,) of the shifted design; centring separates the intercept
    factored: Cholesky
    inverse_diagonal: np.ndarray
    intercept: bool

    @classmethod
    def of(
        cls, design: Design, curvature: np.ndarray, l2: L2, factored: int, rows: Rows = ALL
    ) -> Self:
        """`factored` is 0, the dense width or the whole width. `rows` samples a whole factor."""
        l2 = np.full(design.width, l2)
        weight, mean, squares = float(curvature[rows].sum()), np.zeros(design.width), np.zeros(0)
        scatter = np.zeros((0, 0))
        if factored < design.width:
            mean, squares = column_spreads(design, curvature)
            squares = np.where(squares + l2 > 0, squares + l2, np.inf)[factored:]
            if design.sparse is None:
                # Similar columns get the same scale. Small differences would scatter the many
                # eigenvalues that equal l2, and cost more steps than they save.
                middle = np.median(squares[squares < np.inf]) if squares.min() < np.inf else 1.0
                squares = middle * 16.0 ** np.round(np.log2(squares / middle) / 4)
        if factored:
            part = design.columns(np.arange(factored))
            moments = DesignMoments.of(part, None, curvature, rows).about(design.intercept)
            varies = moments.scatter.diagonal() > rounding_errors(part, moments) ** 2
            scatter = moments.scatter * varies * varies[:, None]
            mean[:factored] = moments.mean - design.shift[:factored]
        return cls(weight, mean, Cholesky(scatter, l2[:factored]), 1 / squares, design.intercept)

    def solve(self, gradient: np.ndarray) -> np.ndarray:
        """The last axis holds the coefficients, then the intercept."""
        step = np.zeros_like(gradient)
        coef, centred = step[..., :-1], gradient[..., :-1] - gradient[..., -1:] * self.mean
        split = len(self.mean) - len(self.inverse_diagonal)
        coef[..., :split] = self.factored.solve(centred[..., :split])
        np.multiply(centred[..., split:], self.inverse_diagonal, out=coef[..., split:])
        if self.intercept:
            step[..., -1] = gradient[..., -1] / self.weight - coef @ self.mean
        return step


def column_spreads(design: Design, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each shifted column's weighted mean (0 without an intercept) and squares about it."""

    def visit(rows: slice) -> tuple[np.ndarray]:
        block, w = design.block(rows), weights[rows]
        sums = np.column_stack([w @ block.dense, w @ np.square(block.dense)])
        if block.sparse is None:
            return (sums,)
        from schuss.linear import sparse_kernels

        return (np.vstack([sums, sparse_kernels.sums_and_squares(block.sparse, w)]),)

    (totals,) = design.accumulate(visit, design.width)
    design.require_finite(totals)
    return spreads_of(totals, weights.sum(), design.intercept)


def spreads_of(totals: np.ndarray, weight: float, intercept: bool) -> tuple[np.ndarray, np.ndarray]:
    """The same from (columns, 2) weighted sums and sums of squares."""
    sums, squares = totals.T
    mean = sums * (intercept / weight)
    centred = squares - mean * sums
    return mean, np.where(centred > 1e-12 * squares, centred, 0)


def passes_to_factor(design: Design, columns: int, rows: int) -> float:
    """Roughly how many passes over the design it takes to factor `columns` from `rows` rows."""
    return passes_for_shape(design.dense.shape, design.entries - design.dense.size, columns, rows)


def passes_for_shape(
    dense_shape: tuple[int, ...], sparse_entries: int, columns: int, rows: int
) -> float:
    """The same for a design that has not been built."""
    length, dense_width = dense_shape
    sparse_fill = sparse_entries / length * (columns > dense_width)
    dense = min(columns, dense_width)
    nanoseconds = rows * (dense**2 / 40 + dense + sparse_fill * (sparse_fill / 2 + dense + 2))
    nanoseconds += columns**3 / 100 + 30 * columns**2
    one_pass = 0.6 * length * dense_width + 2 * sparse_entries + 10 * length
    return nanoseconds / (one_pass + 100_000)


def softmax_hessian(
    design: Design, probabilities: np.ndarray, weights: np.ndarray, centre: np.ndarray
) -> np.ndarray:
    """Over each class's [coefficients, score at `centre`], class after class."""
    classes, size = len(probabilities), design.width + 1

    def visit(rows: slice) -> tuple[np.ndarray, np.ndarray]:
        own, shared = np.zeros((classes * size, size)), np.zeros((classes * size,) * 2)
        step = max(256, 400_000 // len(shared))
        for start in range(rows.start, rows.stop, step):
            part = slice(start, min(start + step, rows.stop))
            x = np.full((size, part.stop - start), float(design.intercept))
            x[:-1] = (design.expanded(part) - centre).T
            x *= np.sqrt(weights[part])
            by_class = (probabilities[:, None, part] * x).reshape(classes * size, -1)
            own += by_class @ x.T
            shared -= by_class @ by_class.T
        return own, shared

    own, hessian = design.accumulate(visit, (classes * size) ** 2)
    for start in range(0, classes * size, size):
        hessian[start : start + size, start : start + size] += own[start : start + size]
    return hessian

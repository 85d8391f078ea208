"""Wider than tall: with an L2 penalty or none, the solution lies in the span of the rows.

Rotating into that span leaves an equivalent problem with at most as many columns as rows.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
from scipy.linalg import lapack, solve_triangular, svd

from schuss.linear.data import Data
from schuss.linear.design import ALL, Design
from schuss.linear.least_squares import least_squares, solve_if_safe
from schuss.linear.problem import Fit


@dataclass(frozen=True)
class RowSpace:
    design: Design  # the centred rows, in an orthonormal basis of their span
    mean: np.ndarray
    to_columns: Callable[[np.ndarray], np.ndarray]

    def lift(self, fit: Fit) -> Fit:
        """A fit to the reduced design, in the original columns."""
        coef = self.to_columns(fit.coef)
        return replace(fit, coef=coef, intercept=fit.intercept - coef @ self.mean, covariance=None)


def wide_least_squares(data: Data, l2: float) -> Fit:
    """Solves for the mixture of rows directly, if that is well conditioned."""
    design, targets, weights = data
    products, mean = _row_products(design)
    if weights is None:
        intercepts = data.null_intercepts()
        # Centred rows sum to zero. A penalty in that direction leaves the answer unchanged.
        on_sum = products.trace() / products.size * design.intercept
        mixture = solve_if_safe(products + on_sum, l2, targets - intercepts[:, None])
        if mixture is not None:
            coef = _mix_rows(design, mean, mixture)
            return Fit(coef, intercepts - coef @ mean)
    space = _reduce(design, l2, products, mean)
    return space.lift(least_squares(data._replace(design=space.design), l2))


def row_space(design: Design, l2: float) -> RowSpace:
    """`l2` is the smallest penalty to come: directions that it swamps need no accuracy."""
    return _reduce(design, l2, *_row_products(design))


def _mix_rows(design: Design, mean: np.ndarray, mixture: np.ndarray) -> np.ndarray:
    return design.transposed_times(mixture) - np.outer(mixture.sum(axis=1), mean - design.shift)


def _reduce(design: Design, l2: float, products: np.ndarray, mean: np.ndarray) -> RowSpace:
    largest = products.diagonal().max()
    factor, pivots, rank, _ = lapack.dpstrf(products.T, tol=1e-13 * largest, overwrite_a=True)
    full_rank = len(design) - design.intercept
    rank = min(rank, full_rank)
    smallest = factor[rank - 1, rank - 1] ** 2 if rank == full_rank else 0
    if rank == 0 or (design.sparse is None and smallest + l2 < 1e-7 * largest):
        return _by_svd(design, mean)
    reduced = np.empty((len(design), rank))
    reduced[pivots - 1] = np.triu(factor[:rank]).T

    def to_columns(coef: np.ndarray) -> np.ndarray:
        mixture = np.zeros((len(coef), len(design)))
        mixture[:, pivots[:rank] - 1] = solve_triangular(factor[:rank, :rank], coef.T).T
        return _mix_rows(design, mean, mixture)

    return RowSpace(Design.of(reduced, design.intercept, design.threads), mean, to_columns)


def _by_svd(design: Design, mean: np.ndarray) -> RowSpace:
    x = design.expanded(ALL)
    right, singular, left = svd((x - mean).T, full_matrices=False, overwrite_a=True)
    size = np.sqrt(singular @ singular + len(design) * (mean @ mean))
    singular[singular <= max(float(np.finfo(x.dtype).eps), 1e-14) * size] = 0
    rank = max(1, int(np.count_nonzero(singular)))
    reduced = Design.of(left[:rank].T * singular[:rank], design.intercept, design.threads)
    return RowSpace(reduced, mean, lambda coef: coef @ right[:, :rank].T)


def _row_products(design: Design) -> tuple[np.ndarray, np.ndarray]:
    """X X' for X centred, and the centre."""
    rows, split = design.dense.shape
    mean = np.zeros(design.width)
    products = np.zeros((rows, rows))

    def visit(columns: slice) -> tuple[np.ndarray]:
        block = design.dense[:, columns].astype(np.float64, copy=False)
        if design.shift.any():
            block = block - design.shift[columns]
        mean[columns] = np.full(rows, 1 / rows) @ block
        return (block @ block.T,)

    if split:
        (products,) = Design.of(design.dense.T, threads=design.threads).accumulate(visit, rows**2)
    if design.sparse is not None:
        from schuss.linear import sparse_kernels

        columns, count = sparse_kernels.rows_of(design.csr.T), design.sparse.width
        products += sparse_kernels.gram(columns, np.ones(count), np.empty((count, 0)))[0]
        mean[split:] = sparse_kernels.transposed_times(design.sparse, np.full((1, rows), 1 / rows))
    design.require_finite(products)
    if not design.intercept:
        return products, np.zeros(design.width)
    products -= products.mean(axis=0)
    products -= products.mean(axis=1)[:, None]
    return products, mean + design.shift

"""Least squares and ridge: Cholesky where that is accurate, Householder QR where it is not."""

from dataclasses import dataclass
from functools import reduce

import numpy as np
from scipy.linalg import lapack, solve_triangular, svd

from schuss.linear.data import Data, Parts
from schuss.linear.design import Design, add_up
from schuss.linear.moments import DesignMoments
from schuss.linear.precise import precise_gradient
from schuss.linear.problem import L2, Covariance, Fit

# The normal equations lose about log10(inflation) digits, where inflation is the trace of the
# inverse of the correlation matrix.
_REFINE_ABOVE = 1e6
_SMALL_REFINE_ABOVE = 1e4
_QR_ABOVE = 1e11
_PRECISE_ENTRIES = 100_000  # up to here, refining in extra precision takes milliseconds


@dataclass(frozen=True)
class Inverse:
    """root root' is the pseudo-inverse of the centred X'WX + l2 I."""

    root: np.ndarray  # (columns, rank)
    unidentified: np.ndarray  # (columns,) bool
    inflation: float

    def times(self, vectors: np.ndarray) -> np.ndarray:
        return vectors @ self.root @ self.root.T

    def covariance(
        self, moments: DesignMoments, intercept: bool, scale: np.ndarray, freedom: float
    ) -> Covariance:
        """The score at the mean is uncorrelated with the coefficients."""
        width, rank = self.root.shape
        root = np.zeros((1, width + 1, rank + 1))
        root[0, :-1, :-1], root[0, -1, -1] = self.root, intercept / np.sqrt(moments.weight)
        return Covariance(root, scale, moments.mean[:width], self.unidentified, freedom)


def least_squares(
    data: Data, l2: float, moments: DesignMoments | None = None, parts: Parts | None = None
) -> Fit:
    """Where columns depend on each other, the coefficients of smallest norm.

    With `parts` and their `moments`, `data` is only a sample that shows their columns.
    """
    design, width = data.design, data.design.width
    count, parts = (len(design), data) if parts is None else (parts.rows, parts)
    moments = (moments or data.moments()).about(design.intercept)
    if l2 > 0:  # no standard errors are needed, so neither is the inverse
        coef = solve_if_safe(moments.scatter[:width, :width], l2, moments.scatter[width:, :width])
        if coef is not None:
            return Fit(coef, moments.intercepts(coef))
    inverse, coef = factorise(design, parts, l2, moments)
    intercept = moments.intercepts(coef)
    spread = moments.scatter.diagonal()[width:]
    squares = spread - (coef * moments.scatter[width:, :width]).sum(axis=1)

    small = count * width <= _PRECISE_ENTRIES
    close_fit = l2 == 0 and (squares < 1e-9 * spread).any()  # `squares` is then mostly rounding
    doubtful = close_fit or inverse.inflation > (_SMALL_REFINE_ABOVE if small else _REFINE_ABOVE)
    if doubtful and (small or inverse.inflation <= _QR_ABOVE):
        gradient = precise_gradient if small else _gradient
        centre = moments.mean[:width]
        for _ in range(3 if small and inverse.inflation > _REFINE_ABOVE else 1):
            neg_grad, residual_sum, squares = add_up(parts.map(gradient, coef, intercept, centre))
            step = inverse.times(neg_grad - l2 * coef)
            coef, squares = coef + step, squares - (step * neg_grad).sum(axis=1)
            if design.intercept:
                intercept = intercept + residual_sum / moments.weight - step @ centre
                squares -= residual_sum**2 / moments.weight
    if l2 > 0:
        return Fit(coef, intercept)

    rank = inverse.root.shape[1]
    freedom = parts.rows - rank - design.intercept
    if freedom <= 0:
        return Fit(coef, intercept)
    noise = np.sqrt(np.maximum(squares, 0) / freedom)
    covariance = inverse.covariance(moments, design.intercept, noise, freedom)
    return Fit(coef, intercept, covariance=covariance)


def solve_if_safe(gram: np.ndarray, l2: L2, vectors: np.ndarray) -> np.ndarray | None:
    """Each row of `vectors` divided by gram + l2, or None if that would lose too many digits."""
    diagonal = gram.diagonal() + l2
    if not diagonal.min() > 0:
        return None
    scale = diagonal**-0.5
    scaled = gram * scale
    scaled *= scale[:, None]
    scaled.flat[:: len(scale) + 1] = 1
    factor, failed = lapack.dpotrf(scaled.T, clean=False, overwrite_a=True)
    if failed or lapack.dpocon(factor, 1.0)[0] < 1 / _REFINE_ABOVE:
        return None
    return lapack.dpotrs(factor, (vectors * scale).T)[0].T * scale


def factorise(
    design: Design, parts: Parts, l2: L2, moments: DesignMoments
) -> tuple[Inverse, np.ndarray]:
    """The inverse of the normal equations of `parts`, and their solution."""
    width, rounding = design.width, rounding_errors(design, moments)
    inverse = _by_cholesky(width, parts, l2, moments, rounding)
    if inverse is not None:
        return inverse, inverse.times(moments.scatter[width:, :width])
    return _by_qr(design, parts, l2, moments, rounding)


def rounding_errors(design: Design, moments: DesignMoments) -> np.ndarray:
    """The norm below which a centred column, or a combination of them, is only rounding error."""
    squares = np.maximum(moments.scatter.diagonal()[: design.width], 0)
    sizes = np.sqrt(squares + moments.weight * moments.mean[: design.width] ** 2)
    stored = design.dense if design.dense_width or not design.sparse else design.sparse.values
    return max(float(np.finfo(stored.dtype).eps), 1e-15) * sizes + 1e-13 * np.sqrt(squares)


def _by_cholesky(
    width: int, parts: Parts, l2: L2, moments: DesignMoments, rounding: np.ndarray
) -> Inverse | None:
    """None where the normal equations cannot be trusted."""
    squares = moments.scatter.diagonal()[:width]
    varies = squares > rounding**2
    scale = varies / np.sqrt(np.where(varies, squares + l2, 1))
    correlation = moments.scatter[:width, :width] * scale * scale[:, None]
    correlation.flat[:: width + 1] = varies
    factor, pivots, rank, _ = lapack.dpstrf(correlation.T, tol=1 / _QR_ABOVE, overwrite_a=True)
    if rank == 0:
        return Inverse(np.zeros((width, 0)), ~varies, 0.0)
    kept, rest = pivots[:rank] - 1, pivots[rank:] - 1
    inverse_factor = np.triu(lapack.dtrtri(factor[:rank, :rank])[0])
    inflation = float(np.vdot(inverse_factor, inverse_factor))
    if inflation > _QR_ABOVE:
        return None
    root = np.zeros((width, rank))
    root[kept] = inverse_factor * scale[kept, None]
    dependent = varies[rest]
    if not dependent.any():
        return Inverse(root, ~varies, inflation)
    if np.any(l2):
        return None

    # Exact dependence, as among one-hot columns, is common, and one more pass can confirm it.
    null = np.zeros((width, dependent.sum()))
    null[kept] = -inverse_factor @ factor[:rank, rank:][:, dependent]
    null[rest[dependent], np.arange(null.shape[1])] = 1
    null = _without_noise(null) * scale[:, None]
    (leftover,) = add_up(parts.map(_squares_along, null, moments.mean[:width]))
    if (leftover > (rounding @ np.abs(null)) ** 2).any():
        return None
    return Inverse(_project_out(null, root), ~varies | null.any(axis=1), inflation)


def _squares_along(data: Data, null: np.ndarray, mean: np.ndarray) -> list[np.ndarray]:
    design, _, weights = data
    centre = (mean - design.shift) @ null

    def visit(rows: slice) -> tuple[np.ndarray]:
        squares = (design.block(rows).times(null.T) - centre[:, None]) ** 2
        return (squares.sum(axis=1) if weights is None else squares @ weights[rows],)

    return design.accumulate(visit, null.shape[1])


def _triangle(data: Data, mean: np.ndarray) -> np.ndarray:
    """Fold blocks of [1, X, targets] into one triangle, so that X is not copied."""
    design, targets, weights = data
    width, lead = design.width, int(design.intercept)
    size = lead + width + len(targets)
    triangle = np.zeros((size, size), order="F")
    step = max(256, 65_536 // size)
    for start in range(0, len(design), step):
        rows = slice(start, start + step)
        block = np.ones((len(design.dense[rows]), size), order="F")
        block[:, lead : lead + width] = design.expanded(rows)
        block[:, lead + width :] = targets[:, rows].T
        block[:, lead:] -= mean
        if weights is not None:
            block *= np.sqrt(weights[rows, None])
        triangle = _folded(triangle, block)
    return triangle


def _folded(triangle: np.ndarray, block: np.ndarray) -> np.ndarray:
    return lapack.dtpqrt(0, min(len(triangle), 16), triangle, block, True, True)[0]


def _by_qr(
    design: Design, parts: Parts, l2: L2, moments: DesignMoments, rounding: np.ndarray
) -> tuple[Inverse, np.ndarray]:
    width, lead = design.width, int(design.intercept)
    triangle = reduce(_folded, parts.map(_triangle, moments.mean))
    if np.any(l2):
        triangle = _folded(
            triangle, np.eye(width, len(triangle), lead) * np.sqrt(l2).reshape(-1, 1)
        )

    varies = moments.scatter.diagonal()[:width] > rounding**2
    unit = (rounding + 1e-13 * np.sqrt(l2))[varies]
    factor = triangle[lead : lead + width, lead : lead + width][:, varies]
    rotated = triangle[lead : lead + width, lead + width :]
    left, singular, right = svd(factor / unit, full_matrices=False, lapack_driver="gesvd")
    rank = np.count_nonzero(singular > np.sqrt(len(unit)))
    root, null = np.zeros((width, rank)), np.zeros((width, len(unit) - rank))
    null[varies] = _without_noise(right[rank:].T) / unit[:, None]
    if rank == width:
        root = solve_triangular(factor, np.eye(width))
        coef = solve_triangular(factor, rotated).T
    else:
        root[varies] = right[:rank].T / singular[:rank] / unit[:, None]
        root = _project_out(null, root)
        coef = rotated.T @ left[:, :rank] @ root.T
    return Inverse(root, ~varies | null.any(axis=1), np.inf), coef


def _without_noise(null: np.ndarray) -> np.ndarray:
    """Columns that take no part in a dependence get exact zeros in its vector."""
    return np.where(np.abs(null) > 1e-7 * np.abs(null).max(axis=0, initial=0), null, 0)


def _project_out(null: np.ndarray, root: np.ndarray) -> np.ndarray:
    basis = np.linalg.qr(null)[0]
    return root - basis @ (basis.T @ root)


def _gradient(
    data: Data, coef: np.ndarray, intercept: np.ndarray, centre: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The weighted residuals' products with centred X, their sum, and their sum of squares."""
    design, targets, weights = data
    offset = (intercept + coef @ design.shift)[:, None]

    def visit(rows: slice) -> tuple[np.ndarray, ...]:
        block = design.block(rows)
        residuals = targets[:, rows] - offset - block.times(coef)
        weighted = residuals if weights is None else residuals * weights[rows]
        return block.transposed_times(weighted), weighted.sum(1), (weighted * residuals).sum(1)

    neg_grad, residual_sum, squares = design.accumulate(visit, coef.size)
    return neg_grad - np.outer(residual_sum, centre - design.shift), residual_sum, squares

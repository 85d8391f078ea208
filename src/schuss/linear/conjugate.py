"""Conjugate gradients, and with them least squares and ridge on many columns."""

from collections.abc import Callable, Iterator

import numpy as np

from schuss.engine.losses import SQUARED
from schuss.linear.data import Data
from schuss.linear.hessian import Hessian
from schuss.linear.objective import Objective
from schuss.linear.problem import Fit, Stop

Operator = Callable[[np.ndarray], np.ndarray]
_CERTAIN_ERROR = 1e-8  # of the coefficients' norm
_TRIAL_STEPS = 6


def conjugate_gradients(
    product: Operator, right_side: np.ndarray, precondition: Operator = np.copy
) -> Iterator[tuple[np.ndarray, float]]:
    """Approach the x for which product(x) = right_side, from zero, for as long as asked.

    Yields x, which is updated in place, and the residual's square in the preconditioner's norm.
    """
    solution, residual = np.zeros_like(right_side), right_side.copy()
    direction = precondition(residual)
    size = np.vdot(residual, direction)
    while True:
        yield solution, size
        curved = product(direction)
        length = size / np.vdot(direction, curved)
        solution += length * direction
        residual -= length * curved
        preconditioned = precondition(residual)
        size, previous = np.vdot(residual, preconditioned), size
        direction = preconditioned + size / previous * direction


def ridge_within(data: Data, l2: float, passes: int) -> Fit | None:
    """Ridge as accurate as Cholesky's, or None as soon as that looks like taking over `passes`.

    The error in the coefficients is at most the gradient's norm over l2.
    """
    design, targets, weights = data
    squared = Objective(design, np.zeros_like(targets), weights, SQUARED)
    if not squared.has_fused_pass:
        return None
    intercept, unused = data.null_intercepts(), np.empty_like(targets)
    shares = np.full_like(targets, design.intercept / data.total_weight)
    cross, mean = design.transposed_times(data.weighted(np.vstack([targets - intercept, shares])))
    design.require_finite(cross)

    def product(direction: np.ndarray) -> np.ndarray:
        centred = np.append(direction, -mean @ direction)[None]
        return squared.evaluate(centred, unused)[1][0, :-1] / 2 + l2 * direction

    with np.errstate(all="ignore"):
        first = cross @ cross
        for step, (coef, size) in enumerate(conjugate_gradients(product, cross)):
            enough = (_CERTAIN_ERROR * l2) ** 2 * (coef @ coef)
            if size < enough:
                return Fit(coef[None], intercept - coef @ (mean + design.shift), step)
            if step >= _TRIAL_STEPS and not size < first * (enough / first) ** (step / passes):
                break
    return None


def iterative_ridge(data: Data, l2: float, stop: Stop) -> Fit:
    """Stops when the preconditioned gradient has shrunk by the factor `stop.tolerance`."""
    design, weights, intercepts = data.design, data.row_weights(), data.null_intercepts()
    hessian = Hessian.of(design, weights, l2, design.dense_width)
    # Preconditioning would change which of the many exact fits of a wide problem is found.
    smallest_norm = l2 == 0 and design.width > len(design)

    def precondition(residual: np.ndarray) -> np.ndarray:
        return residual.copy() if smallest_norm else hessian.solve(np.append(residual, 0))[:-1]

    def product(direction: np.ndarray) -> np.ndarray:
        def visit(rows: slice) -> tuple[np.ndarray]:
            block = design.block(rows)
            return (block.transposed_times((block.times(direction[None]) - mean) * weights[rows]),)

        mean = hessian.mean @ direction
        return design.accumulate(visit, design.width)[0][0] + l2 * direction

    def solve(cross: np.ndarray, intercept: np.ndarray) -> Fit:
        iterates = conjugate_gradients(product, cross, precondition)
        coef, size = next(iterates)
        enough, steps = max(stop.tolerance, 1e-13) ** 2 * size, 0
        while size > enough and steps < stop.iterations:
            (coef, size), steps = next(iterates), steps + 1
        intercept = intercept - coef @ (hessian.mean + design.shift)
        return Fit(coef[None], intercept, max(1, steps), bool(size <= enough))

    crosses = design.transposed_times(data.weighted(data.targets - intercepts[:, None]))
    return Fit.stacked([*map(solve, crosses, intercepts[:, None])])

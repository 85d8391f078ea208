"""Least squares and ridge on many columns, by preconditioned conjugate gradients."""

import numpy as np

from schuss.engine.losses import SQUARED
from schuss.linear.design import Design
from schuss.linear.hessian import Hessian
from schuss.linear.objective import Objective
from schuss.linear.problem import Fit, Stop

_CERTAIN_ERROR = 1e-8  # of the coefficients' norm
_TRIAL_STEPS = 6


def ridge_within(
    design: Design, targets: np.ndarray, weights: np.ndarray | None, l2: float, passes: int
) -> Fit | None:
    """Ridge as accurate as Cholesky's, or None as soon as that looks like taking over `passes`.

    The error in the coefficients is at most the gradient's norm over l2.
    """
    squared = Objective(design, np.zeros_like(targets), weights, SQUARED)
    if not squared.has_fused_pass:
        return None
    weights = np.ones(len(design)) if weights is None else weights
    share, unused = design.intercept / weights.sum(), np.empty_like(targets)
    level = targets @ weights * share
    centred_and_shares = np.vstack([targets - level, np.full_like(targets, share)])
    pull, mean = design.transposed_times(centred_and_shares * weights)
    design.require_finite(pull)
    coef, direction = np.zeros(design.width), pull.copy()
    with np.errstate(all="ignore"):
        first = size = pull @ pull
        for step in range(1, passes + 1):
            centred = np.append(direction, -mean @ direction)[None]
            curved = squared.evaluate(centred, unused)[1][0, :-1] / 2 + l2 * direction
            length = size / (direction @ curved)
            coef += length * direction
            pull -= length * curved
            size, previous = pull @ pull, size
            enough = (_CERTAIN_ERROR * l2) ** 2 * (coef @ coef)
            if size < enough:
                return Fit(coef[None], level - coef @ (mean + design.shift), step)
            if step >= _TRIAL_STEPS and not size < first * (enough / first) ** (step / passes):
                break
            direction = pull + size / previous * direction
    return None


def conjugate_gradients(
    design: Design, targets: np.ndarray, weights: np.ndarray | None, l2: float, stop: Stop
) -> Fit:
    """Stops when the preconditioned gradient has shrunk by the factor `stop.tolerance`."""
    weights = np.ones(len(design)) if weights is None else weights
    hessian = Hessian.of(design, weights, l2, design.dense_width)
    # Preconditioning would change which of the many exact fits of a wide problem is found.
    smallest_norm = l2 == 0 and design.width > len(design)
    levels = targets @ weights * (design.intercept / hessian.weight)
    pulls = design.transposed_times((targets - levels[:, None]) * weights)

    def precondition(pull: np.ndarray) -> np.ndarray:
        return pull.copy() if smallest_norm else hessian.solve(np.append(pull, 0))[:-1]

    def curve(direction: np.ndarray) -> np.ndarray:
        def visit(rows: slice) -> tuple[np.ndarray]:
            block = design.block(rows)
            return (block.transposed_times((block.times(direction[None]) - level) * weights[rows]),)

        level = hessian.mean @ direction
        return design.accumulate(visit, design.width)[0][0] + l2 * direction

    coefs, most_steps = np.zeros_like(pulls), 0
    for coef, pull in zip(coefs, pulls, strict=True):
        direction = precondition(pull)
        size = pull @ direction
        enough, steps = max(stop.tolerance, 1e-13) ** 2 * size, 0
        while size > enough and steps <= stop.iterations:
            curved = curve(direction)
            length = size / (direction @ curved)
            coef += length * direction
            pull -= length * curved
            preconditioned = precondition(pull)
            size, previous = pull @ preconditioned, size
            direction = preconditioned + size / previous * direction
            steps += 1
        most_steps = max(most_steps, steps)
    intercept = levels - coefs @ (hessian.mean + design.shift)
    return Fit(coefs, intercept, max(1, most_steps), most_steps <= stop.iterations)

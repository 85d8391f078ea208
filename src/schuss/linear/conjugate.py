"""Least squares and ridge on many sparse columns, by preconditioned conjugate gradients."""

import numpy as np

from schuss.linear.design import Design
from schuss.linear.hessian import Hessian
from schuss.linear.problem import Fit, Stop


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

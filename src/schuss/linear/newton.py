"""Smooth losses with an L2 penalty or none: L-BFGS that starts from the Hessian, not from I.

On a small problem the Hessian is exact and renewed at every step, which is Newton's method. On a
large one it comes from a sample of the rows, or from part of the columns, and is renewed only when
the scores have moved far. L-BFGS corrects what it gets wrong.
"""

from collections import deque

import numpy as np

from schuss.linear.objective import Objective
from schuss.linear.preconditioner import Preconditioner, Solve
from schuss.linear.problem import L2, Stop

_MEMORY = 10
_MOST_STEPS_PER_HESSIAN = 30


def newton(
    objective: Objective, l2: L2, stop: Stop, start: np.ndarray
) -> tuple[np.ndarray, int, bool]:
    """Gives (parameters, Hessians used, converged).

    Stops when the next step would move the scores by less than `stop.tolerance`, as a root mean
    square weighted by curvature. That does not depend on the units of the columns.
    """
    preconditioner = Preconditioner(objective, l2)
    curvature = np.empty(objective.targets.shape)

    def evaluate(parameters: np.ndarray) -> tuple[float, np.ndarray]:
        value, gradient = objective.evaluate(parameters, curvature)
        preconditioner.passes += 1
        shrinkage = preconditioner.ridge * parameters
        return value + np.vdot(shrinkage, parameters) / 2, gradient + shrinkage

    parameters = start
    value, gradient = evaluate(parameters)
    objective.design.require_finite(gradient)
    first_curvature_sum = curvature.sum() * objective.score_unit**2
    memory: deque[tuple[np.ndarray, np.ndarray, float]] = deque(maxlen=_MEMORY)
    for hessians in range(1, stop.iterations + 1):
        solve = preconditioner.inverse(parameters, curvature)
        # Separable classes drive the curvature to zero; the floor ends the run at finite values.
        curvature_sum = max(curvature.sum() * objective.score_unit**2, 1e-3 * first_curvature_sum)
        enough = max(stop.tolerance, 1e-12) ** 2 * curvature_sum
        travelled = 0.0
        for steps in range(1, _MOST_STEPS_PER_HESSIAN + 1):
            direction = -_corrected(solve, gradient, memory, rescale=not preconditioner.whole)
            expected = -np.vdot(direction, gradient)
            if expected <= enough * (1 if preconditioner.whole else 0.05):
                return parameters + direction, hessians, True
            length = min(1.0, np.sqrt(100 * curvature_sum / expected))
            while True:
                trial = parameters + length * direction
                trial_value, trial_gradient = evaluate(trial)
                rise = trial_value - value
                if rise <= -1e-4 * length * expected + 1e-14 * abs(value):
                    break
                if length < 1e-14:
                    is_rounding = expected <= 1e-10 * (abs(value) + curvature_sum)
                    return parameters, hessians, bool(is_rounding)
                # Towards the minimum of the parabola through both points.
                fall = expected * length
                length *= fall / (2 * (rise + fall)) if -fall < rise < 4 * fall else 0.1
            move, change = trial - parameters, trial_gradient - gradient
            parameters, value, gradient = trial, trial_value, trial_gradient
            curvature_along = np.vdot(move, change)
            if curvature_along > 0:
                memory.append((move, change, curvature_along))
            travelled += curvature_along
            if length < 0.3 and travelled < 0.1 * curvature_sum and preconditioner.sample_more():
                break
            if preconditioner.exact or (
                travelled > 0.05 * curvature_sum and steps >= preconditioner.patience
            ):
                break
        if preconditioner.whole:
            memory.clear()
    return parameters, stop.iterations, False


def _corrected(
    solve: Solve,
    gradient: np.ndarray,
    memory: deque[tuple[np.ndarray, np.ndarray, float]],
    rescale: bool,
) -> np.ndarray:
    """The two-loop recursion of L-BFGS."""
    vector, shares = gradient.copy(), []
    for move, change, curvature_along in reversed(memory):
        shares.append(np.vdot(move, vector) / curvature_along)
        vector -= shares[-1] * change
    vector = solve(vector)
    if memory and rescale:
        _, change, curvature_along = memory[-1]
        vector *= curvature_along / np.vdot(change, solve(change))
    for (move, change, curvature_along), share in zip(memory, reversed(shares), strict=True):
        vector += (share - np.vdot(change, vector) / curvature_along) * move
    return vector

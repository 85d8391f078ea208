"""Huber regression that finds its own scale (Owen, 2007), as scikit-learn's does.

It minimises sum(weight * (scale + 2 * huber(residual, epsilon * scale) / scale)) + alpha |w|^2.
For a fixed scale that is a smooth fit; for fixed residuals the best scale has a closed form.
Taking those in turn always converges. Newton's method in both at once is quicker, when it does.
"""

from dataclasses import replace

import numpy as np

from schuss.engine import losses
from schuss.linear.blas import one_blas_thread
from schuss.linear.data import Data
from schuss.linear.hessian import Cholesky, passes_to_factor
from schuss.linear.moments import DesignMoments
from schuss.linear.problem import Fit, Penalty, Stop
from schuss.linear.solve import fit, is_wide
from schuss.linear.wide import row_space

_MOST_PASSES_PER_HESSIAN = 4
_MOST_NEWTON_STEPS = 20
_USUAL_EPSILON = 1.35


@one_blas_thread()
def huber_regression(
    data: Data, epsilon: float, alpha: float, stop: Stop, start: Fit | None = None
) -> tuple[Fit, float, np.ndarray]:
    """The fit, the scale, and which rows lie beyond the threshold.

    Stops when the scale changes by less than the fraction `stop.tolerance`.
    """
    design, (target,), _ = data
    if design.width > len(design) and is_wide(design, 0.0):
        space = row_space(design, 0.0)
        small, *rest = huber_regression(data._replace(design=space.design), epsilon, alpha, stop)
        return space.lift(small), *rest  # type: ignore[return-value]
    weights = data.row_weights()
    middle = float(np.median(target)) * design.intercept
    deviations = np.abs(target - middle)
    spread = float(np.median(deviations[deviations > 0])) if deviations.any() else 0.0
    floor = max(1e-9 * spread, 1e-14 * abs(middle)) or 1e-9  # a smaller scale is rounding error

    def best_scale(fitted: Fit, epsilon: float = epsilon) -> float:
        return max(_best_scale(target - design.scores(fitted)[0], weights, epsilon), floor)

    current = start or fit(data, losses.SQUARED, Penalty(l2=alpha * spread))
    if passes_to_factor(design, design.width, len(design)) <= _MOST_PASSES_PER_HESSIAN:
        current = _joint_newton(data, epsilon, alpha, floor, stop, current)
    else:
        current = replace(current, converged=False)
    # With an epsilon near 1, the best scale for a rough fit can be 0, and steps from there go
    # nowhere. So the scale starts as the usual epsilon's, and comes down by degrees.
    scale = best_scale(current, epsilon if current.converged else max(epsilon, _USUAL_EPSILON))
    previous, iteration = None, 0
    while not current.converged and iteration < stop.iterations:
        iteration += 1
        # A model that fits most rows exactly drives the scale down to rounding error.
        reachable = replace(stop, tolerance=max(stop.tolerance, 1e-2 * floor / scale))
        penalty, threshold = Penalty(l2=alpha * scale), epsilon * scale
        current = fit(data, losses.HUBER, penalty, reachable, parameter=threshold, start=current)
        change = np.log(best_scale(current) / scale)
        current = replace(current, iterations=iteration, converged=abs(change) <= stop.tolerance)
        if not current.converged:
            # Alternation alone converges linearly; the secant rule sums the rest of the series.
            rate = (previous[1] - change) / np.log(scale / previous[0]) if previous else 1.0
            previous, longer = (scale, change), np.clip(change / np.clip(rate, 1e-3, 1.0), -1, 1)
            scale = max(
                scale * float(np.exp(max(change, -2) if abs(change) > 1 else longer)), floor
            )
    return current, scale, np.abs(target - design.scores(current)[0]) > epsilon * scale


def _joint_newton(
    data: Data, epsilon: float, alpha: float, floor: float, stop: Stop, start: Fit
) -> Fit:
    """The best fit that full steps reach, while each lowers the objective.

    The Hessian in (coefficients, scale) is the Gram matrix of [X, residuals] on the inliers.
    """
    design, weights, total = data.design, data.row_weights(), data.total_weight
    best, current, lowest, l2 = start, start, np.inf, np.full(design.width + 1, float(alpha))
    l2[-1] = 0
    for step_count in range(1, min(stop.iterations, _MOST_NEWTON_STEPS) + 1):
        residuals, coef = (data.targets - design.scores(current))[0], current.coef[0]
        scale = max(_best_scale(residuals, weights, epsilon), floor)
        clipped = losses.within(residuals, epsilon * scale)
        slope = data.weighted(clipped)
        value = total * scale + slope @ (2 * residuals - clipped) / scale + alpha * coef @ coef
        if scale == floor or not value < lowest:
            break
        best, lowest = current, value
        # Outliers keep a little curvature, for the columns that only they have.
        ratio = epsilon * scale / np.maximum(np.abs(residuals), epsilon * scale)
        curvature = data.weighted(np.where(ratio < 1, 1e-3 * ratio, 1))
        moments = DesignMoments.of(design, clipped[None], curvature).about(design.intercept)
        in_intercept = slope.sum() * design.intercept
        neg_grad = -in_intercept * moments.mean
        neg_grad[:-1] += design.transposed_times(slope[None])[0] + in_intercept * design.shift
        neg_grad[:-1] -= alpha * scale * coef
        step = Cholesky(moments.scatter, l2 * scale).solve(neg_grad)
        at_mean = in_intercept / moments.weight
        intercept = current.intercept + at_mean - moments.mean @ step
        current = Fit(current.coef + step[:-1], intercept, step_count)
        if step @ neg_grad + at_mean * in_intercept <= total * (stop.tolerance * scale) ** 2:
            return current
    return replace(best, converged=False)


def _best_scale(residuals: np.ndarray, weights: np.ndarray, epsilon: float) -> float:
    """The scale at which the mean of min(|residual| / scale, epsilon)^2 is 1."""
    squares = residuals**2
    total, weighted = float(weights.sum()), weights * squares
    variance = float(weighted.sum()) / total
    while variance > 0:
        inside = (squares <= epsilon**2 * variance).astype(np.float64)
        room = total - epsilon**2 * (total - float(weights @ inside))
        previous, variance = variance, float(weighted @ inside) / room if room > 0 else 0.0
        if not variance < previous * (1 - 1e-12):
            break
    return variance**0.5

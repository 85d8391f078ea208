"""Huber regression that finds its own scale (Owen, 2007), as scikit-learn's does.

It minimises sum(weight * (scale + 2 * huber(residual, epsilon * scale) / scale)) + alpha |w|^2.
For a fixed scale that is a smooth fit; for fixed residuals the best scale has a closed form.
"""

from dataclasses import replace

import numpy as np

from schuss.engine import losses
from schuss.linear.blas import one_blas_thread
from schuss.linear.design import Design
from schuss.linear.problem import Fit, Penalty, Stop
from schuss.linear.solve import fit, is_wide
from schuss.linear.wide import row_space


@one_blas_thread()
def huber_regression(
    design: Design,
    target: np.ndarray,
    weights: np.ndarray | None,
    epsilon: float,
    alpha: float,
    stop: Stop,
    start: Fit | None = None,
) -> tuple[Fit, float, np.ndarray]:
    """The fit, the scale, and which rows lie beyond the threshold.

    Stops when the scale changes by less than the fraction `stop.tolerance`.
    """
    if design.width > len(design) and is_wide(design, 0.0):
        space = row_space(design, 0.0)
        small, scale, outliers = huber_regression(
            space.design, target, weights, epsilon, alpha, stop
        )
        return space.lift(small), scale, outliers
    counts = np.ones(len(design)) if weights is None else weights
    spread = _best_scale(target - np.median(target) * design.intercept, counts, 1.0)
    floor = 1e-9 * (spread or float(np.abs(target).max()) or 1.0)

    def log_best_scale(fitted: Fit) -> float:
        return np.log(max(_best_scale(target - design.scores(fitted)[0], counts, epsilon), floor))

    current = start or fit(
        design, target[None], weights, losses.SQUARED, Penalty(l2=alpha * spread)
    )
    log_scale, previous = log_best_scale(current), None
    for iteration in range(1, stop.iterations + 1):  # noqa: B007
        scale = float(np.exp(log_scale))
        # A model that fits most rows exactly drives the scale down to rounding error.
        reachable = replace(stop, tolerance=max(stop.tolerance, 1e-2 * floor / scale))
        current = fit(
            design, target[None], weights, losses.HUBER, Penalty(l2=alpha * scale), reachable,
            parameter=epsilon * scale, start=current,
        )  # fmt: skip
        change = log_best_scale(current) - log_scale
        if abs(change) <= stop.tolerance:
            break
        # Alternation alone converges linearly; the secant rule estimates the rest of the series.
        rate = (previous[1] - change) / (log_scale - previous[0]) if previous else 1.0
        previous = log_scale, change
        longer = change / np.clip(rate, 1e-3, 1.0)
        log_scale += change if abs(change) > 1 else np.clip(longer, -1, 1)
        log_scale = max(log_scale, np.log(floor))
    current = replace(current, iterations=iteration, converged=abs(change) <= stop.tolerance)
    return current, scale, np.abs(target - design.scores(current)[0]) > epsilon * scale


def _best_scale(residuals: np.ndarray, weights: np.ndarray, epsilon: float) -> float:
    """The scale at which the mean of min(|residual| / scale, epsilon)^2 is 1."""
    squares = residuals**2
    total, weighted = weights.sum(), weights * squares
    inside, variance = np.ones(len(squares), bool), np.inf
    while True:
        room = total - epsilon**2 * (total - weights @ inside)
        previous, variance = variance, weighted @ inside / room if room > 0 else 0.0
        if not 0 < variance < previous * (1 - 1e-12):
            return float(np.sqrt(variance))
        inside = squares <= epsilon**2 * variance

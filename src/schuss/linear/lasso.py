"""Lasso and elastic net, along a path of penalties with warm starts.

Each fit stops when its duality gap is within `stop.tolerance` times the target's sum of squares.
"""

from collections.abc import Iterator, Sequence

import numpy as np

from schuss.linear.column_store import ColumnStore
from schuss.linear.coordinate import NARROW, ROUNDING, Expansion, GramDescent, descend
from schuss.linear.coordinate_kernels import duality_gap
from schuss.linear.data import Data
from schuss.linear.design import Design
from schuss.linear.hessian import passes_to_factor
from schuss.linear.moments import DesignMoments
from schuss.linear.problem import Fit, Penalty, Stop

_SMALLEST_TOLERANCE = 1e-14


def suits_moments(design: Design, penalties: int) -> bool:
    """Whether one Gram matrix of all columns is cheaper than working sets."""
    if design.width <= NARROW:
        return True
    cost = passes_to_factor(design, design.width, len(design))
    return design.width <= min(len(design), 4000) and cost < 15 * penalties


def lasso(
    data: Data,
    penalty: Penalty,
    stop: Stop,
    start: np.ndarray | None = None,
    moments: DesignMoments | None = None,
) -> Fit:
    """Each output is fitted by itself."""
    design = data.design
    start = np.zeros((len(data.targets), design.width)) if start is None else start
    if moments or suits_moments(design, 1):
        moments = (moments or data.moments()).about(design.intercept)
        fits = [
            _by_moments(moments, output, penalty, stop, coef) for output, coef in enumerate(start)
        ]
    else:
        fits = [
            next(path_by_working_sets(data._replace(targets=target[None]), [penalty], stop, coef))
            for target, coef in zip(data.targets, start, strict=True)
        ]
    return Fit.stacked(fits)


def path_by_moments(moments: DesignMoments, penalties: Sequence[Penalty], stop: Stop) -> np.ndarray:
    """(penalties, columns) coefficients, for moments of one target."""
    descent, accuracy = _gram_descent(moments, 0, stop, np.zeros(len(moments.mean) - 1))
    path = np.empty((len(penalties), len(descent.coef)))
    for coef, penalty in zip(path, penalties, strict=True):
        descent.solve(penalty, accuracy, stop.iterations)
        coef[:] = descent.coef
    return path


def path_by_working_sets(
    data: Data, penalties: Sequence[Penalty], stop: Stop, start: np.ndarray | None = None
) -> Iterator[Fit]:
    """One pass over all columns picks a working set; the fit to that set needs no others."""
    design, (target,), weights = data

    def expand() -> Expansion:
        slope = data.weighted(errors)
        gradient = design.transposed_times(slope[None])[0]
        design.require_finite(gradient)
        return Expansion(slope, weights, gradient, float(slope @ errors), rounding)

    store, coef, rounding = ColumnStore(design), np.zeros(design.width), 0.0
    intercept = float(data.null_intercepts()[0])
    errors = intercept - target
    model = expand()
    accuracy = max(stop.tolerance, _SMALLEST_TOLERANCE) * model.squares
    rounding = ROUNDING * float(np.abs(model.gradient).max())
    if start is not None and start.any():
        coef, scores = start.copy(), design.times(start[None])[0]
        mean_score = float(np.average(scores, weights=weights)) * design.intercept
        errors, intercept = errors + (scores - mean_score), intercept - mean_score
        model = expand()
    for penalty in penalties:
        for rounds in range(stop.iterations + 1):
            gap = duality_gap(
                coef, -model.gradient, model.squares,
                penalty.l1, penalty.l2, penalty.positive, rounding,
            )  # fmt: skip
            if (gap <= accuracy and rounds) or rounds == stop.iterations:
                break
            step = descend(store, model, coef, penalty, max(accuracy / 100, gap / 10_000))
            coef, intercept, errors = step.coef, intercept + step.intercept, errors + step.scores
            model = expand()
        unshifted = np.array([intercept - coef @ design.shift])
        yield Fit(coef[None], unshifted, rounds, gap <= accuracy, np.array([gap]))


def _gram_descent(
    moments: DesignMoments, output: int, stop: Stop, start: np.ndarray
) -> tuple[GramDescent, float]:
    width = len(start)
    gram = np.ascontiguousarray(moments.scatter[:width, :width])
    cross = moments.scatter[width + output, :width]
    total = max(float(moments.scatter[width + output, width + output]), 0.0)
    neg_grad = cross - gram @ start
    rounding = ROUNDING * float(np.abs(cross).max())
    descent = GramDescent(
        gram, start.copy(), neg_grad, total - start @ (cross + neg_grad), rounding
    )
    return descent, max(stop.tolerance, _SMALLEST_TOLERANCE) * total


def _by_moments(
    moments: DesignMoments, output: int, penalty: Penalty, stop: Stop, start: np.ndarray
) -> Fit:
    """Sweeps cost little next to the pass that made the moments, so go on to rounding error."""
    descent, accuracy = _gram_descent(moments, output, stop, start)
    sweeps = descent.solve(penalty, accuracy, stop.iterations)
    if descent.gap <= accuracy:
        descent.solve(penalty, _SMALLEST_TOLERANCE * accuracy / max(stop.tolerance, 1e-14), 90)
    coef = descent.coef[None]
    intercept = moments.intercepts(coef)[[output]]
    return Fit(coef, intercept, sweeps, descent.gap <= accuracy, np.array([descent.gap]))

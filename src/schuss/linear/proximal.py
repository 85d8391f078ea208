"""Smooth losses with an L1 penalty: coordinate descent on one quadratic model after another."""

from dataclasses import dataclass, replace

import numpy as np

from schuss.engine import losses
from schuss.linear.column_store import ColumnStore
from schuss.linear.coordinate import NARROW, ROUNDING, Expansion, GramDescent, descend, extrapolate
from schuss.linear.hessian import Cholesky
from schuss.linear.objective import Objective
from schuss.linear.preconditioner import (
    DAMPING,
    can_couple,
    coupled_hessian,
    sample_rows,
    sample_size,
)
from schuss.linear.problem import Penalty, Stop

_ROUNDS_PER_EXTRAPOLATION = 5


def proximal_newton(
    objective: Objective, penalty: Penalty, stop: Stop, start: np.ndarray
) -> tuple[np.ndarray, int, bool]:
    """Gives (parameters, iterations, converged), and stops by the same rule as `newton`.

    Classes that are too many for one Hessian take turns. Each step is then cheap but gains less,
    so several rounds and an extrapolation count as one iteration.
    """
    design, outputs = objective.design, len(start)
    by_turns = outputs > 1 and not can_couple(design, outputs)
    sample = sample_size(design, outputs) if design.width <= NARROW else len(design)
    search = _Search(replace(objective, compiled=True), penalty, ColumnStore(design), sample)
    point = search.point_at(start)
    first_curvature_sum = point.curvature.sum()
    rounds = _ROUNDS_PER_EXTRAPOLATION if by_turns else 1
    for iteration in range(1, stop.iterations + 1):
        history = [point.parameters]
        for _ in range(rounds):
            point, expected = search.take_turns(point) if by_turns else search.step(point)
            curvature_sum = max(point.curvature.sum(), 1e-3 * first_curvature_sum)
            tolerance = max(stop.tolerance, 1e-7) / rounds * objective.score_unit
            if expected <= tolerance**2 * curvature_sum:
                found = point.parameters
                return _least_penalised(found, penalty) if outputs > 1 else found, iteration, True
            history.append(point.parameters)
        if by_turns:
            point = min(point, search.point_at(extrapolate(history)), key=lambda each: each.value)
    return point.parameters, stop.iterations, False


@dataclass(frozen=True)
class _Point:
    """Parameters with their scores, the objective, and the loss's derivatives in each score."""

    parameters: np.ndarray
    scores: np.ndarray
    value: float
    slope: np.ndarray
    curvature: np.ndarray


@dataclass
class _Search:
    objective: Objective
    penalty: Penalty
    store: ColumnStore
    sample: int  # rows that a Hessian is made from

    def point_at(self, parameters: np.ndarray, scores: np.ndarray | None = None) -> _Point:
        scores = self.objective.scores(parameters) if scores is None else scores
        with np.errstate(all="ignore"):
            loss, slope, curvature = self.objective.terms(scores)
        return _Point(
            parameters, scores, loss + self.penalty.value(parameters[:, :-1]), slope, curvature
        )

    def step(self, point: _Point) -> tuple[_Point, float]:
        """The next point, and the fall that a straight line predicted for it."""
        design = self.objective.design
        if not point.curvature.any():
            return point, 0.0
        if len(point.slope) > 1:
            target, scores = self._minimum_for_all(point)
        elif design.width <= NARROW and design.intercept and design.centred is not None:
            target, scores = self._minimum_for_small(point, design.centred)
        else:
            target, scores = self._minimum_for_one(point)
        change = target - point.parameters
        expected = self.penalty.value(point.parameters[:, :-1]) - self.penalty.value(target[:, :-1])
        expected -= float(np.vdot(point.slope, scores))
        for _ in range(30):
            trial = self.point_at(point.parameters + change, point.scores + scores)
            if trial.value <= point.value + 1e-14 * abs(point.value):
                return trial, expected
            change, scores, self.sample = change / 2, scores / 2, len(self.objective.design)
        return point, expected

    def take_turns(self, point: _Point) -> tuple[_Point, float]:
        """With the other classes fixed, each one is a two-class problem with shifted scores."""
        parameters, scores, expected = point.parameters.copy(), point.scores, 0.0
        scores = scores - scores.max(axis=0)
        odds = np.exp(scores)
        for output, targets in enumerate(self.objective.targets):
            odds[output] = 0
            others = np.log(odds.sum(axis=0) + 1e-300)
            binary = replace(self.objective, targets=targets[None], loss=losses.LOGISTIC)
            search, own = replace(self, objective=binary), slice(output, output + 1)
            moved, fall = search.step(search.point_at(parameters[own], scores[own] - others))
            parameters[own] = moved.parameters
            odds[own] = np.exp(np.minimum(moved.scores + others, 600))
            expected, self.sample = expected + fall, search.sample
        return self.point_at(_least_penalised(parameters, self.penalty)), expected

    def _damped_curvature(self, point: _Point) -> tuple[np.ndarray, float]:
        """Of one output's rows, and its sum in the loss's units."""
        unit = self.objective.score_unit
        curvature = np.maximum(point.curvature[0], np.abs(point.slope[0]) * (DAMPING / unit))
        return curvature, float(curvature.sum()) * unit**2

    def _minimum_for_one(self, point: _Point) -> tuple[np.ndarray, np.ndarray]:
        """The minimum of the quadratic model, and the change in the scores on the way there."""
        objective, slope = self.objective, point.slope[0]
        gradient = objective.design.transposed_times(point.slope)
        objective.design.require_finite(gradient)
        curvature, curvature_sum = self._damped_curvature(point)
        rounding = ROUNDING * float(np.abs(gradient).max())
        model = Expansion(slope, curvature, gradient[0], curvature_sum, rounding)
        sample = sample_rows(objective, curvature, self.sample)
        target = point.parameters.copy()
        step = descend(
            self.store, model, target[0, :-1], self.penalty, 1e-10 * curvature_sum, sample
        )
        target[0, :-1] = step.coef
        target[0, -1] += step.intercept
        return target, step.scores[None]

    def _minimum_for_small(
        self, point: _Point, centred: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """The same in few NumPy calls, which are most of the time on a small design."""
        design, target = self.objective.design, point.parameters.copy()
        curvature, curvature_sum = self._damped_curvature(point)
        with np.errstate(all="ignore"):
            hessian, gradient = (centred * curvature) @ centred.T, centred @ point.slope[0]
        design.require_finite(hessian)
        mean = hessian[-1, :-1] / hessian[-1, -1]
        gram = hessian[:-1, :-1] - hessian[:-1, -1:] * mean
        neg_grad = gradient[-1] * mean - gradient[:-1]
        descent = GramDescent(
            gram, target[0, :-1], neg_grad, curvature_sum, ROUNDING * abs(neg_grad).max()
        )
        descent.solve(self.penalty, 1e-10 * curvature_sum, 400)
        change = target - point.parameters
        change[0, -1] = intercept_change = -gradient[-1] / hessian[-1, -1] - mean @ change[0, :-1]
        target[0, -1] += intercept_change - (design.typical - design.shift) @ change[0, :-1]
        return target, change @ centred

    def _minimum_for_all(self, point: _Point) -> tuple[np.ndarray, np.ndarray]:
        """The same for all classes at once."""
        design = self.objective.design
        hessian = coupled_hessian(
            self.objective, point.scores, point.curvature, self.sample, DAMPING
        )
        centre = design.typical * design.intercept
        gradient = design.gradient_about(centre, point.slope)
        design.require_finite(gradient)
        curvature_sum = float(point.curvature.sum())
        step = penalised_step(hessian, gradient, point.parameters, self.penalty, curvature_sum)
        step[:, -1] -= step[:, :-1] @ (centre - design.shift)
        target = _least_penalised(point.parameters + step, self.penalty)
        return target, self.objective.scores(target - point.parameters)


def penalised_step(
    hessian: np.ndarray,
    gradient: np.ndarray,
    parameters: np.ndarray,
    penalty: Penalty,
    curvature_sum: float,
) -> np.ndarray:
    """To the minimum of a quadratic plus the penalty. The intercepts are eliminated first."""
    outputs, size = parameters.shape
    is_intercept = np.arange(len(hessian)) % size == size - 1
    levels, mixed = hessian[is_intercept][:, is_intercept], hessian[is_intercept][:, ~is_intercept]
    root = Cholesky(levels + (outputs > 1) * levels.trace() / outputs**2).inverse_root()
    mixed, intercept_neg_grad = root.T @ mixed, root.T @ -gradient[:, -1]
    gram = np.ascontiguousarray(hessian[~is_intercept][:, ~is_intercept] - mixed.T @ mixed)
    coef = parameters[:, :-1].ravel()
    neg_grad = -gradient[:, :-1].ravel() - intercept_neg_grad @ mixed
    descent = GramDescent(
        gram, coef.copy(), neg_grad, curvature_sum, ROUNDING * np.abs(neg_grad).max()
    )
    descent.solve(penalty, 1e-10 * curvature_sum, 160)
    change = descent.coef - coef
    return np.column_stack(
        [change.reshape(outputs, -1), root @ (intercept_neg_grad - mixed @ change)]
    )


def _least_penalised(parameters: np.ndarray, penalty: Penalty) -> np.ndarray:
    """Shift each column alike in all classes, which changes only the penalty, to its minimum."""
    coef, classes = parameters[:, :-1], len(parameters)
    ordered = np.sort(coef, axis=0)
    if penalty.positive:
        shift = ordered[0]
    elif penalty.l2 == 0:
        shift = np.clip(0, ordered[(classes - 1) // 2], ordered[classes // 2])
    else:
        # The minimum of a sum of kinks and a parabola is a median of kinks and stationary points.
        kinks_below = np.arange(classes + 1)[:, None]
        stationary = coef.mean(axis=0) + penalty.l1 / penalty.l2 * (1 - 2 * kinks_below / classes)
        shift = np.median(np.vstack([ordered, stationary]), axis=0)
    return parameters - np.append(shift, parameters[:, -1].mean())

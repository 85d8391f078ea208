"""Smooth losses with an L1 penalty: coordinate descent on one quadratic model after another."""

import numpy as np

from schuss.linear.coordinate import NARROW, Expansion, descend, extrapolate
from schuss.linear.objective import Objective
from schuss.linear.preconditioner import sample_rows, sample_size
from schuss.linear.problem import Penalty, Stop

_ROUNDS_PER_EXTRAPOLATION = 5


def proximal_newton(
    objective: Objective, penalty: Penalty, stop: Stop, start: np.ndarray
) -> tuple[np.ndarray, int, bool]:
    """Gives (parameters, iterations, converged), and stops by the same rule as `newton`.

    Several classes take turns, so each step is cheap but gains less: a round of extrapolation
    then counts as one iteration.
    """
    search = _Search(objective, penalty, start.copy())
    outputs = len(start)
    rounds = 1 if outputs == 1 else _ROUNDS_PER_EXTRAPOLATION
    first_stiffness = search.curvature.sum()
    for iteration in range(1, stop.iterations + 1):
        history = [search.parameters.copy()]
        for _ in range(rounds):
            expected = sum(search.improve(output) for output in range(outputs))
            stiffness = max(search.curvature.sum(), 1e-3 * first_stiffness)
            enough = max(stop.tolerance, 1e-7) ** 2 * stiffness * objective.score_unit**2
            if outputs > 1:
                search.move_to(_recentred(search.parameters, penalty), always=True)
            if expected <= enough / rounds**2:
                return search.parameters, iteration, True
            history.append(search.parameters.copy())
        if outputs > 1:
            search.move_to(extrapolate(history))
    return search.parameters, stop.iterations, False


class _Search:
    """The current parameters, with their scores and the loss's derivatives there."""

    def __init__(self, objective: Objective, penalty: Penalty, start: np.ndarray) -> None:
        self.objective, self.penalty = objective, penalty
        design = objective.design
        self.sample = sample_size(design, 1) if design.width <= NARROW else len(design)
        self.move_to(start, always=True)

    def move_to(
        self, parameters: np.ndarray, scores: np.ndarray | None = None, always: bool = False
    ) -> bool:
        """Move if that lowers the objective, and say whether it did."""
        scores = self.objective.scores(parameters) if scores is None else scores
        with np.errstate(all="ignore"):
            loss, slope, curvature = self.objective.terms(scores)
        value = loss + self.penalty.value(parameters[:, :-1])
        if not (always or value <= self.value + 1e-14 * abs(self.value)):
            return False
        self.parameters, self.scores = parameters, scores
        self.value: float = value
        self.slope, self.curvature = slope, curvature
        return True

    def improve(self, output: int) -> float:
        """One step for one output. Gives the fall that a straight line predicted for it."""
        design, penalty = self.objective.design, self.penalty
        coef, slope = self.parameters[output, :-1], self.slope[output]
        # The floor bounds the step for rows that are confidently wrong.
        curvature = np.maximum(
            self.curvature[output], 1e-4 * np.abs(slope) / self.objective.score_unit
        )
        gradient = design.transposed_times(slope[None])[0]
        design.require_finite(gradient)
        stiffness = float(curvature.sum()) * self.objective.score_unit**2
        if not stiffness > 0:
            return 0.0
        rounding = 1e-11 * float(np.abs(gradient).max())
        model = Expansion(slope, curvature, gradient, stiffness, rounding)
        sample = sample_rows(self.objective, curvature, self.sample)
        step = descend(design, model, coef, penalty, 1e-10 * stiffness, sample)
        expected = penalty.value(coef) - penalty.value(step.coef) - slope @ step.scores
        change = np.concatenate([step.coef - coef, [step.intercept]])
        for halvings in range(30):
            parameters, scores = self.parameters.copy(), self.scores.copy()
            parameters[output] += change / 2**halvings
            scores[output] += step.scores / 2**halvings
            if self.move_to(parameters, scores):
                break
            self.sample = len(design)
        return float(expected)


def _recentred(parameters: np.ndarray, penalty: Penalty) -> np.ndarray:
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

"""Smooth losses with an L2 penalty or none: L-BFGS that starts from the Hessian, not from I.

On a small problem the Hessian is exact and renewed at every step, which is Newton's method. On a
large one it comes from a sample of the rows, or from part of the columns, and is renewed only when
the scores have moved far. L-BFGS corrects what it gets wrong.
"""

from collections import deque
from collections.abc import Callable

import numpy as np

from schuss.engine.activations import SOFTMAX
from schuss.linear.design import ALL, Design, Rows
from schuss.linear.hessian import Cholesky, Hessian, passes_to_factor, softmax_hessian
from schuss.linear.objective import Objective
from schuss.linear.problem import L2, Stop

Solve = Callable[[np.ndarray], np.ndarray]
_MEMORY = 10
_MOST_STEPS_PER_HESSIAN = 30
_MOST_PASSES_PER_HESSIAN = 12


def newton(
    objective: Objective, l2: L2, stop: Stop, start: np.ndarray
) -> tuple[np.ndarray, int, bool]:
    """Gives (parameters, Hessians used, converged).

    Stops when the next step would move the scores by less than `stop.tolerance`, as a root mean
    square weighted by curvature. That does not depend on the units of the columns.
    """
    ridge = np.append(np.broadcast_to(l2, objective.design.width), 0.0)
    curvature = np.empty(objective.targets.shape)

    def evaluate(parameters: np.ndarray) -> tuple[float, np.ndarray]:
        value, gradient = objective.evaluate(parameters, curvature)
        shrinkage = ridge * parameters
        return value + np.vdot(shrinkage, parameters) / 2, gradient + shrinkage

    parameters = start
    value, gradient = evaluate(parameters)
    objective.design.require_finite(gradient)
    planner = _Planner(objective, l2)
    first_stiffness = curvature.sum() * objective.score_unit**2
    memory: deque[tuple[np.ndarray, np.ndarray, float]] = deque(maxlen=_MEMORY)
    for hessians in range(1, stop.iterations + 1):
        solve = planner.inverse(parameters, curvature)
        # Separable classes drive the curvature to zero; the floor ends the run at finite values.
        stiffness = max(curvature.sum() * objective.score_unit**2, 1e-3 * first_stiffness)
        enough = max(stop.tolerance, 1e-12) ** 2 * stiffness
        travelled = 0.0
        for steps in range(1, _MOST_STEPS_PER_HESSIAN + 1):
            direction = -_corrected(solve, gradient, memory, rescale=not planner.whole)
            expected = -np.vdot(direction, gradient)
            if expected <= enough * (1 if planner.whole else 0.05):
                return parameters + direction, hessians, True
            length = min(1.0, np.sqrt(100 * stiffness / expected))
            while True:
                trial = parameters + length * direction
                trial_value, trial_gradient = evaluate(trial)
                rise = trial_value - value
                if rise <= -1e-4 * length * expected + 1e-14 * abs(value):
                    break
                if length < 1e-14:
                    return parameters, hessians, bool(expected <= 1e-10 * (abs(value) + stiffness))
                best = expected * length / (2 * (rise + expected * length))
                length *= min(0.5, best) if best > 0.1 else 0.1
            move, change = trial - parameters, trial_gradient - gradient
            parameters, value, gradient = trial, trial_value, trial_gradient
            bend = np.vdot(move, change)
            if bend > 0:
                memory.append((move, change, bend))
            travelled += bend
            if length < 0.3 and travelled < 0.1 * stiffness and planner.stop_sampling():
                break
            if planner.exact or (travelled > 0.05 * stiffness and steps >= planner.patience):
                break
        if planner.whole:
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
    for move, change, bend in reversed(memory):
        shares.append(np.vdot(move, vector) / bend)
        vector -= shares[-1] * change
    vector = solve(vector)
    if memory and rescale:
        _, change, bend = memory[-1]
        vector *= bend / np.vdot(change, solve(change))
    for (move, change, bend), share in zip(memory, reversed(shares), strict=True):
        vector += (share - np.vdot(change, vector) / bend) * move
    return vector


class _Planner:
    """Decides how much of the Hessian is worth its cost, and builds it."""

    def __init__(self, objective: Objective, l2: L2) -> None:
        self.objective, self.l2 = objective, l2
        design, outputs = objective.design, len(objective.targets)
        self.sample = sample_size(design)
        self.together, cost = 0, 1.0
        for columns in (design.dense_width, design.width):
            rows = self.sample if columns == design.width else len(design)
            passes = passes_to_factor(design, columns, rows)
            if passes <= _MOST_PASSES_PER_HESSIAN:
                self.together, cost = columns, passes
        if self.together < design.width:
            self.sample = len(design)
        size = outputs * (design.width + 1)
        self.coupled = (
            outputs > 1 and size**2 <= 10_000 * outputs + 1e9 / len(design) and size < 1000
        )
        self.whole = self.coupled or (outputs == 1 and self.together == design.width)
        self.patience = 1 if self.coupled else int(cost) if self.whole else max(3, int(cost * 2))
        self.exact = self.whole and not self.coupled and self.sample == len(design) and cost < 1.5

    def stop_sampling(self) -> bool:
        """A sample that misses some rare column gives wild steps. Gives whether there was one."""
        sampled, self.sample = self.sample < len(self.objective.design), len(self.objective.design)
        return sampled

    def inverse(self, parameters: np.ndarray, curvature: np.ndarray) -> Solve:
        if self.coupled:
            return self._coupled_inverse(parameters)
        design, blocks = self.objective.design, []
        for output_curvature in curvature:
            weights, rows = sample_rows(self.objective, output_curvature, self.sample)
            blocks.append(Hessian.of(design, weights, self.l2, self.together, rows))
        if len(blocks) == 1:
            return lambda gradient: blocks[0].solve(gradient[0])[None]

        # Adding one vector to every class changes no probability, so steps sum to zero.
        def solve(gradient: np.ndarray) -> np.ndarray:
            centred = gradient - gradient.mean(axis=0)
            step = np.array([block.solve(g) for block, g in zip(blocks, centred, strict=True)])
            return step - step.mean(axis=0)

        return solve

    def _coupled_inverse(self, parameters: np.ndarray) -> Solve:
        factor, centre = coupled_factor(self.objective, parameters, self.l2)
        lever = centre - self.objective.design.shift

        def solve(gradient: np.ndarray) -> np.ndarray:
            centred = gradient - gradient.mean(axis=0)
            centred[:, :-1] -= centred[:, -1:] * lever
            step = factor.solve(centred.ravel()).reshape(gradient.shape)
            step[:, -1] -= step[:, :-1] @ lever
            return step - step.mean(axis=0)

        return solve


def coupled_factor(
    objective: Objective, parameters: np.ndarray, l2: L2
) -> tuple[Cholesky, np.ndarray]:
    """The factored Hessian of cross-entropy over all classes, and the centre that it is about."""
    design, classes = objective.design, len(parameters)
    weights = np.ones(len(design)) if objective.weights is None else objective.weights
    centre = np.zeros(design.width)
    if design.intercept:
        centre[: design.dense_width] = design.sample[len(design.sample) // 2]
    probabilities = SOFTMAX.value(objective.scores(parameters).T, 0).T
    hessian = softmax_hessian(design, probabilities, weights, centre)
    design.require_finite(hessian)
    # Stiffen the directions that move all classes alike, which no step takes.
    stiffness = hessian.diagonal().reshape(classes, -1).mean(axis=0) / classes
    blocks, same = hessian.reshape(classes, len(stiffness), classes, -1), np.arange(len(stiffness))
    blocks[:, same, :, same] += stiffness[:, None, None]
    ridge = np.append(np.broadcast_to(l2, design.width), 0.0)
    return Cholesky(hessian, np.tile(ridge, classes)), centre


def sample_size(design: Design) -> int:
    """Rows enough to estimate the Hessian within about a tenth, for the price of a pass or two."""
    rows, width = len(design), design.width
    size = max(10_000, 20 * width, min(400 * width, 50 * rows // width))
    return size if design.sparse is None and size < rows // 3 else rows


def sample_rows(objective: Objective, curvature: np.ndarray, size: int) -> tuple[np.ndarray, Rows]:
    """Draw rows in proportion to their curvature, and weight them to stand for all rows."""
    total = curvature.sum()
    if not total > 0:  # every residual is beyond Huber's threshold
        return np.ones(len(curvature)) if objective.weights is None else objective.weights, ALL
    if size >= len(curvature):
        return curvature, ALL
    draws = np.random.default_rng(0).random(len(curvature), np.float32) * (total / size)
    return np.maximum(curvature, total / size), np.flatnonzero(draws < curvature)

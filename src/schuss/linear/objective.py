"""A smooth loss from the engine, summed over weighted rows."""

from dataclasses import dataclass

import numpy as np

from schuss.engine import losses
from schuss.engine.activations import softmax_share
from schuss.linear.design import ALL, Design
from schuss.linear.problem import Fit

_COMPILED_ABOVE_ROWS = 20_000  # with fewer, loading Numba would cost more than it saves


@dataclass(frozen=True)
class Objective:
    """Parameters have shape (outputs, columns + 1): the shifted design's intercept comes last."""

    design: Design
    targets: np.ndarray  # (outputs, rows); one-hot for cross-entropy
    weights: np.ndarray | None
    loss: losses.Loss
    parameter: float = 0.0  # Huber's threshold

    @property
    def score_unit(self) -> float:
        """The change in a score over which the loss's curvature changes much."""
        return self.parameter if self.loss is losses.HUBER else 1.0

    def terms(self, scores: np.ndarray, rows: slice = ALL) -> tuple[float, np.ndarray, np.ndarray]:
        """The loss of the given rows, and its slope and curvature in each of their scores."""
        targets, loss = self.targets[:, rows], self.loss
        assert loss.curvature is not None
        if loss is losses.CROSS_ENTROPY:
            # Exponentials are most of the work, so the slope reuses those of the total.
            top = scores.max(axis=0)
            shares = softmax_share(scores, top)
            total = shares.sum(axis=0)
            shares /= total
            value = loss.value(scores, targets, top + np.log(total))
            slope, curvature = shares - targets, shares * (1 - shares)
        elif len(self.design) > _COMPILED_ABOVE_ROWS and loss is not losses.SQUARED:
            from schuss.linear import loss_kernel

            value, slope, curvature = loss_kernel.terms(loss, self.parameter, scores, targets)
        else:
            value, slope, curvature = (
                f(scores, targets, self.parameter) for f in (loss.value, loss.slope, loss.curvature)
            )
        if loss is losses.HUBER:
            # Where the loss is straight, the parabola that bounds it keeps steps finite.
            curvature = self.parameter / np.maximum(np.abs(scores - targets), self.parameter)
        if self.weights is None:
            return value.sum(), slope, curvature
        weights = self.weights[rows]
        return np.where(weights > 0, value * weights, 0).sum(), slope * weights, curvature * weights

    def evaluate(self, parameters: np.ndarray, curvature: np.ndarray) -> tuple[float, np.ndarray]:
        """The loss and its gradient, from one read of X. Fills in each score's `curvature`."""
        coef, intercept = np.ascontiguousarray(parameters[:, :-1]), parameters[:, -1:]

        def visit(rows: slice) -> tuple[float, np.ndarray, np.ndarray]:
            block = self.design.block(rows)
            value, slope, curvature[:, rows] = self.terms(block.times(coef) + intercept, rows)
            return value, block.transposed_times(slope), slope.sum(axis=1)

        gradient = np.empty_like(parameters)
        value, gradient[:, :-1], level = self.design.accumulate(
            visit, parameters.size, outputs=len(coef)
        )
        gradient[:, -1] = level * self.design.intercept
        return value, gradient

    def scores(self, parameters: np.ndarray) -> np.ndarray:
        return self.design.times(parameters[:, :-1]) + parameters[:, -1:]

    def parameters_of(self, fit: Fit) -> np.ndarray:
        return np.column_stack([fit.coef, fit.intercept + fit.coef @ self.design.shift])

    def fit_of(self, parameters: np.ndarray, iterations: int, converged: bool) -> Fit:
        coef = parameters[:, :-1]
        return Fit(coef, parameters[:, -1] - coef @ self.design.shift, iterations, converged)

    def first_guess(self) -> np.ndarray:
        """Zero coefficients, and the intercept that is best for them."""
        parameters = np.zeros((len(self.targets), self.design.width + 1))
        if self.design.intercept:
            weights = np.ones(len(self.design)) if self.weights is None else self.weights
            mean = self.targets @ weights / weights.sum()
            if self.loss is losses.HUBER:
                parameters[:, -1] = np.median(self.targets, axis=1)
            elif self.loss is losses.LOGISTIC:
                parameters[:, -1] = np.log((mean + 1e-12) / (1 - mean + 1e-12))
            else:
                parameters[:, -1] = np.log(mean + 1e-12)
            if self.loss is losses.CROSS_ENTROPY:
                parameters[:, -1] -= parameters[:, -1].mean()
        return parameters


def class_targets(codes: np.ndarray, classes: int) -> np.ndarray:
    """0/1 targets from class indices: one row of them for two classes, else one for each."""
    if classes == 2:
        return codes[None].astype(np.float64)
    return (codes == np.arange(classes)[:, None]).astype(np.float64)

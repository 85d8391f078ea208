"""A smooth loss from the engine, summed over weighted rows."""

from dataclasses import dataclass

import numpy as np

from schuss.engine import losses
from schuss.engine.activations import softmax_share
from schuss.linear.data import Data
from schuss.linear.design import ALL, Design
from schuss.linear.problem import Fit

_COMPILED_ABOVE_ROWS = 20_000  # with fewer, loading Numba would cost more than it saves
_COMPILED_ABOVE_ENTRIES = 1_000_000
_COSTLY = (losses.LOGISTIC, losses.POISSON, losses.HUBER)


@dataclass(frozen=True)
class Objective:
    """Parameters have shape (outputs, columns + 1): the shifted design's intercept comes last."""

    design: Design
    targets: np.ndarray  # (outputs, rows); one-hot for cross-entropy
    weights: np.ndarray | None
    loss: losses.Loss
    parameter: float = 0.0  # Huber's threshold
    compiled: bool = False  # use kernels at any size, for a solver that loads Numba anyway

    @property
    def has_fused_pass(self) -> bool:
        """Whether one kernel can give the scores and the gradient, without converting X."""
        design = self.design
        is_by_rows = design.sparse is None and design.dense.flags.c_contiguous
        is_large = design.entries > _COMPILED_ABOVE_ENTRIES and design.width >= 16
        if not (is_by_rows and is_large and len(self.targets) == 1):
            return False
        if design.dense.dtype == np.float32 or design.width >= 512:
            return True
        if design.width < 32 or len(design) <= _COMPILED_ABOVE_ROWS:
            return False
        from schuss.engine.host import CPU

        # BLAS reads each block twice, and wins only where the outer cache is as quick as Zen's.
        return not CPU.startswith("znver")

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
        elif self.compiled or (len(self.design) > _COMPILED_ABOVE_ROWS and loss in _COSTLY):
            from schuss.linear import loss_kernel

            value, slope, curvature = loss_kernel.terms(loss, self.parameter, scores, targets)
        else:
            value, slope, curvature = (
                f(scores, targets, self.parameter) for f in (loss.value, loss.slope, loss.curvature)
            )
        return self._weighted(value, slope, curvature, rows)

    def _weighted(
        self, value: np.ndarray, slope: np.ndarray, curvature: np.ndarray, rows: slice
    ) -> tuple[float, np.ndarray, np.ndarray]:
        if self.loss is losses.HUBER:
            # Where the loss is straight, the parabola that bounds it keeps steps finite.
            error = value / self.parameter + self.parameter / 2
            curvature = self.parameter / np.maximum(error, self.parameter)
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

        def visit_fused(rows: slice) -> tuple[float, np.ndarray, np.ndarray]:
            from schuss.linear.loss_kernel import terms_and_gradient

            terms, gradient = terms_and_gradient(
                self.loss, self.parameter, self.design.dense[rows], self.design.shift, parameters,
                self.targets[:, rows], None if self.weights is None else self.weights[rows],
            )  # fmt: skip
            value, slope, curvature[:, rows] = self._weighted(terms[0], terms[1], terms[2], rows)
            return value, gradient, slope.sum(axis=1)

        gradient, fused = np.empty_like(parameters), self.has_fused_pass
        value, gradient[:, :-1], slope_sum = self.design.accumulate(
            visit_fused if fused else visit,
            parameters.size,
            longer=1 + 3 * fused,
            outputs=len(coef),
        )
        gradient[:, -1] = slope_sum * self.design.intercept
        return value, gradient

    def scores(self, parameters: np.ndarray) -> np.ndarray:
        return self.design.times(parameters[:, :-1]) + parameters[:, -1:]

    def fit_of(self, parameters: np.ndarray, iterations: int, converged: bool) -> Fit:
        coef = parameters[:, :-1]
        return Fit(coef, parameters[:, -1] - coef @ self.design.shift, iterations, converged)

    def first_guess(self) -> np.ndarray:
        """Zero coefficients, and the intercept that is best for them."""
        parameters = np.zeros((len(self.targets), self.design.width + 1))
        if self.design.intercept:
            mean = Data(self.design, self.targets, self.weights).null_intercepts()
            if self.loss is losses.HUBER:
                parameters[:, -1] = np.median(self.targets, axis=1)
            elif self.loss is losses.LOGISTIC:
                parameters[:, -1] = np.log((mean + 1e-12) / (1 - mean + 1e-12))
            else:
                parameters[:, -1] = np.log(mean + 1e-12)
            if self.loss is losses.CROSS_ENTROPY:
                parameters[:, -1] -= parameters[:, -1].mean()
        return parameters


def likelihood_of(targets: np.ndarray) -> losses.Loss:
    """The log loss for what `class_targets` gives."""
    return losses.LOGISTIC if len(targets) == 1 else losses.CROSS_ENTROPY

"""How much of the Hessian is worth its cost, for a given size and sparsity of the design."""

from collections.abc import Callable
from typing import Any

import numpy as np

from schuss.engine.activations import SOFTMAX
from schuss.engine.losses import HUBER
from schuss.linear.design import ALL, Design, Rows
from schuss.linear.hessian import Cholesky, Hessian, passes_to_factor, softmax_hessian
from schuss.linear.objective import Objective
from schuss.linear.problem import L2

Solve = Callable[[np.ndarray], np.ndarray]
# A row that is confidently wrong has a slope but no curvature, which makes steps wild. It is given
# this much curvature for each unit of slope.
DAMPING = 0.03
_MOST_PASSES_PER_HESSIAN = 12
# Correlated columns are slow without a factor. It is built once this many times its cost is spent.
_FACTORS_WASTED = 3
_FLOAT32_ENTRIES = range(1_000_000, 2**26)  # worth compiled code, and a copy of at most 256 MB


class Preconditioner:
    """Builds approximate inverse Hessians.

    `factored` columns of each output are factored together, from `sample` rows, and `coupled` says
    whether the outputs are too. A `whole` Hessian leaves no terms out; an `exact` one also uses all
    rows and is cheap enough to renew at every step. Others must last `patience` steps. An
    `iterative` one is exact too, but is applied by conjugate gradients in place of a factor.
    """

    def __init__(self, objective: Objective, l2: L2) -> None:
        self.objective, self.l2, self.ridge = objective, l2, _ridge(objective.design, l2)
        self.passes = 0  # over the design so far, which the caller counts
        self._choose(_MOST_PASSES_PER_HESSIAN)

    def _choose(self, most_passes: float) -> None:
        objective = self.objective
        design, outputs = objective.design, len(objective.targets)
        self.sample = sample_size(design, outputs)
        self.coupled = outputs > 1 and can_couple(design, outputs)
        # Classes with dense columns share one factor, which is paid for by a dearer pass.
        self.shared = outputs > 1 and design.sparse is None
        self.factored, cost = 0, 12.0 if objective.has_fused_pass else 3.0
        for columns in (design.dense_width, design.width):
            rows = self.sample if columns == design.width else len(design)
            passes = passes_to_factor(design, columns, rows) / (1 + self.shared * outputs / 3)
            if passes <= most_passes:
                self.factored, cost = columns, passes
        if self.coupled:
            self.factored, cost = design.width, _passes_to_couple(design, outputs)
        self._give_up_after = np.inf
        if self.factored < design.width:
            self.sample, self.shared = len(design), False
            if design.sparse is None and design.width <= len(design):  # so no larger than X
                self._give_up_after = _FACTORS_WASTED * passes
        self.whole = self.coupled or (outputs == 1 and self.factored == design.width)
        self.patience = int(cost) if self.whole else max(3, int(cost * 2))
        true_curvature = objective.loss is not HUBER and self.sample == len(design)
        self.exact = self.whole and true_curvature and cost < 1.5
        is_dense = design.sparse is None and design.entries in _FLOAT32_ENTRIES
        # With no penalty the Hessian may be singular, and conjugate gradients would crawl.
        is_definite = is_dense and true_curvature and self.ridge[:-1].all()
        self.iterative = bool(is_definite and outputs == 1 and not self.whole)
        if self.iterative:
            self.whole = self.exact = True
        self._float32: Any = None

    def sample_more(self) -> bool:
        """A sample that misses some rare column gives wild steps. Gives whether there was one."""
        rows = len(self.objective.design)
        sampled, self.sample = self.sample < rows, min(4 * self.sample, rows)
        return sampled

    def inverse(self, parameters: np.ndarray, curvature: np.ndarray) -> Solve:
        design, blocks = self.objective.design, []
        if self.passes + (self._float32.products if self._float32 else 0) > self._give_up_after:
            self._choose(most_passes=np.inf)
        if self.iterative:
            from schuss.linear.float32_hessian import Float32Hessian

            weights, _ = sample_rows(self.objective, curvature[0], self.sample)
            self._float32 = self._float32 or Float32Hessian(design, weights, self.ridge)
            return self._float32.inverse(weights)
        if self.coupled:
            scores = self.objective.scores(parameters)
            hessian = coupled_hessian(self.objective, scores, curvature, self.sample, DAMPING)
            factor = coupled_factor(design, hessian, self.l2)
            return _summing_to_zero(_about_typical_row(design, factor))
        if self.whole and design.centred is not None and design.intercept and curvature.any():
            # Few NumPy calls matter more here than few operations.
            with np.errstate(all="ignore"):
                hessian = (design.centred * curvature) @ design.centred.T
            design.require_finite(hessian)
            return _about_typical_row(design, Cholesky(hessian, self.ridge))
        for output_curvature in [curvature.mean(axis=0)] if self.shared else curvature:
            weights, rows = sample_rows(self.objective, output_curvature, self.sample)
            blocks.append(Hessian.of(design, weights, self.l2, self.factored, rows))

        def solve(gradient: np.ndarray) -> np.ndarray:
            if len(blocks) == 1:
                return blocks[0].solve(gradient)
            return np.array([block.solve(g) for block, g in zip(blocks, gradient, strict=True)])

        return solve if len(curvature) == 1 else _summing_to_zero(solve)


def _ridge(design: Design, l2: L2) -> np.ndarray:
    """The penalty on each parameter of an output: none on the intercept."""
    ridge = np.zeros(design.width + 1)
    ridge[:-1] = l2
    return ridge


def _about_typical_row(design: Design, factor: Cholesky) -> Solve:
    """For a Hessian whose last parameter in each output is the score of the typical row."""
    offset = (design.typical - design.shift) * design.intercept

    def solve(gradient: np.ndarray) -> np.ndarray:
        centred = gradient.copy()
        centred[:, :-1] -= centred[:, -1:] * offset
        step = factor.solve(centred.ravel()).reshape(gradient.shape)
        step[:, -1] -= step[:, :-1] @ offset
        return step

    return solve


def _summing_to_zero(solve: Solve) -> Solve:
    """Adding one vector to every class changes no probability, so no step needs to."""

    def balanced(gradient: np.ndarray) -> np.ndarray:
        step = solve(gradient - gradient.mean(axis=0))
        return step - step.mean(axis=0)

    return balanced


def can_couple(design: Design, classes: int) -> bool:
    """Whether to build one Hessian over all classes."""
    return classes * (design.width + 1) <= 1000 and _passes_to_couple(design, classes) < 40


def _passes_to_couple(design: Design, classes: int) -> float:
    size = classes * (design.width + 1)
    nanoseconds = sample_size(design, classes) * size * (size / 40 + 3) + size**3 / 100
    return nanoseconds / (200_000 + classes * (15 * len(design) + design.entries / 4))


def coupled_hessian(
    objective: Objective, scores: np.ndarray, curvature: np.ndarray, sample: int, damping: float
) -> np.ndarray:
    """Of cross-entropy over all classes, about the typical row, from about `sample` rows.

    Probabilities are moved the share `damping` of the way to the targets.
    """
    design, targets, total = objective.design, objective.targets, curvature.sum(axis=0)
    weights = np.ones(len(design)) if objective.weights is None else objective.weights
    centre = design.typical * design.intercept
    standing_for, rows = sample_rows(objective, total, sample)
    if rows is not ALL:
        weights = weights[rows] * standing_for[rows] / total[rows]
        design, scores, targets = design.take(rows), scores[:, rows], targets[:, rows]
    probabilities = (1 - damping) * SOFTMAX.value(scores.T, 0).T + damping * targets
    hessian = softmax_hessian(design, probabilities, weights, centre)
    design.require_finite(hessian)
    return hessian


def coupled_factor(design: Design, hessian: np.ndarray, l2: L2) -> Cholesky:
    classes = len(hessian) // (design.width + 1)
    # Add curvature in the directions that move all classes alike, which no step takes.
    added = hessian.diagonal().reshape(classes, -1).mean(axis=0) / classes
    blocks, same = hessian.reshape(classes, len(added), classes, -1), np.arange(len(added))
    blocks[:, same, :, same] += added[:, None, None]
    return Cholesky(hessian, np.tile(_ridge(design, l2), classes))


def sample_size(design: Design, outputs: int) -> int:
    """Rows enough to estimate the Hessian within about a tenth, for the price of a pass or two."""
    rows, width = len(design), design.width
    size = max(5000, 20 * width, min(300 * width, 30 * rows // width) // outputs)
    return size if design.sparse is None and size < rows // 2 else rows


def sample_rows(objective: Objective, curvature: np.ndarray, size: int) -> tuple[np.ndarray, Rows]:
    """Draw rows in proportion to their curvature, and weight them to stand for all rows."""
    total = curvature.sum()
    if not total > 0:  # every score is so far out that its curvature underflowed
        return np.ones(len(curvature)) if objective.weights is None else objective.weights, ALL
    if size >= len(curvature):
        return curvature, ALL
    draws = np.random.default_rng(0).random(len(curvature), np.float32) * (total / size)
    return np.maximum(curvature, total / size), np.flatnonzero(draws < curvature)

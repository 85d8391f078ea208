"""The covariance of unpenalised logistic fits, from the curvature of the loss at its minimum."""

import numpy as np

from schuss.linear.design import Design
from schuss.linear.least_squares import factorise
from schuss.linear.moments import Moments
from schuss.linear.objective import Objective
from schuss.linear.preconditioner import coupled_factor, coupled_hessian
from schuss.linear.problem import L2, Uncertainty

MOST_PARAMETERS = 2000


def has_uncertainty(design: Design, outputs: int) -> bool:
    """Whether there are few enough parameters for their covariance to be worked out."""
    count = outputs * (design.width + 1)
    affordable = outputs == 1 or len(design) * count**2 <= 5e10
    return count <= MOST_PARAMETERS and design.width < len(design) and affordable


def likelihood_uncertainty(
    objective: Objective, parameters: np.ndarray, l2: L2 = 0.0
) -> Uncertainty | None:
    """Weights count as repeats of rows. With many classes, coefficients sum to zero over them."""
    design, (outputs, size) = objective.design, parameters.shape
    if not has_uncertainty(design, outputs):
        return None
    scores = objective.scores(parameters)
    _, _, curvature = objective.terms(scores)
    weights = curvature[0] if outputs == 1 else objective.weights
    no_targets = np.zeros((1, len(design)))
    moments = Moments.of(design, no_targets, weights).about(design.intercept)
    inverse, _ = factorise(design, no_targets, weights, l2, moments)
    if outputs == 1:
        return inverse.uncertainty(moments, design.intercept, np.ones(1), np.inf)
    hessian = coupled_hessian(objective, scores, curvature, len(design), caution=0)
    factor, centre = coupled_factor(design, hessian, l2), design.typical * design.intercept
    root = factor.inverse_root().reshape(outputs, size, -1)
    root = root - root.mean(axis=0)
    return Uncertainty(root, np.ones(outputs), centre, inverse.unidentified, np.inf)

"""Unpenalised logistic fits: their covariance, and classes that some columns separate.

A level seen only with one class has no finite maximum-likelihood coefficient. The huge value at
which a solver gives up makes confident, wrong predictions, and its standard error means nothing.
"""

from dataclasses import replace

import numpy as np

from schuss.linear.data import Data
from schuss.linear.design import Design
from schuss.linear.least_squares import factorise
from schuss.linear.newton import newton
from schuss.linear.objective import Objective
from schuss.linear.preconditioner import coupled_factor, coupled_hessian
from schuss.linear.problem import L2, Covariance, Fit, Stop

MOST_PARAMETERS = 2000
_SATURATED_SCORE = 30  # beyond which a probability's distance from 1 is lost to rounding


def has_covariance(design: Design, outputs: int) -> bool:
    """Whether there are few enough parameters for their covariance to be worked out."""
    count = outputs * (design.width + 1)
    affordable = outputs == 1 or len(design) * count**2 <= 5e10
    return count <= MOST_PARAMETERS and design.width < len(design) and affordable


def with_covariance(objective: Objective, fit: Fit) -> Fit:
    """A maximum-likelihood fit with its covariance, or else marked as separated."""
    if not has_covariance(objective.design, len(fit.coef)):
        return fit
    scores = objective.design.scores(fit)
    covariance, moves = _covariance_and_step(objective, scores, 0.0)
    # Where the classes are separated, Newton's step from any point moves some score by 1 or more.
    is_doubtful = not (np.abs(moves).max() < 0.25 and np.abs(scores).max() < _SATURATED_SCORE)
    if is_doubtful and _fit_and_probe(objective, 0.0)[1].any():
        return replace(fit, separated=True)
    return replace(fit, covariance=covariance)


def fit_despite_separation(objective: Objective, l2: float) -> tuple[Fit, np.ndarray]:
    """Maximum likelihood, with the penalty `l2` on the separating columns alone, and their mask.

    Columns should be on a common scale, and few enough for `has_covariance`.
    """
    shrunk = np.zeros(objective.design.width, bool)
    for attempt in range(4):
        fit, separating = _fit_and_probe(objective, l2 * shrunk)
        if shrunk.all() or not separating.any():
            break
        shrunk |= separating if attempt < 2 else True
    if shrunk.all():
        return fit, shrunk
    covariance, _ = _covariance_and_step(objective, objective.design.scores(fit), l2 * shrunk)
    return replace(fit, covariance=covariance), shrunk


def _fit_and_probe(objective: Objective, l2: L2) -> tuple[Fit, np.ndarray]:
    """The fit, and which columns' coefficients are on their way to infinity."""
    parameters, iterations, _ = newton(objective, l2, Stop(1e-4, 50), objective.first_guess())
    # At a true minimum, one more step goes nowhere. Towards infinity it moves scores by 1.
    further, _, _ = newton(objective, l2, Stop(1e-9, 1), parameters)
    moves = objective.scores(further - parameters)
    if objective.weights is not None:
        moves *= objective.weights > 0
    steps = np.abs(further - parameters)[:, :-1].max(axis=0) * (np.abs(moves).max() >= 0.05)
    return objective.fit_of(further, iterations, True), steps > 1e-3 * steps.max()


def _covariance_and_step(
    objective: Objective, scores: np.ndarray, l2: L2
) -> tuple[Covariance, np.ndarray]:
    """The inverse Hessian, and the change in the scores from an unpenalised Newton step with it.

    Weights count as repeats of rows. With many classes, coefficients sum to zero over them.
    """
    design, outputs = objective.design, len(scores)
    _, slope, curvature = objective.terms(scores)
    weights = curvature[0] if outputs == 1 else objective.weights
    data = Data(design, np.zeros((1, len(design))), weights)
    moments = data.moments().about(design.intercept)
    inverse, _ = factorise(design, data, l2, moments)
    if outputs == 1:
        found = inverse.covariance(moments, design.intercept, np.ones(1), np.inf)
    else:
        hessian = coupled_hessian(objective, scores, curvature, len(design), damping=0)
        factor, centre = coupled_factor(design, hessian, l2), design.typical * design.intercept
        found = Covariance.of_classes(factor.inverse_root(), centre, inverse.unidentified)
    gradient = design.gradient_about(found.centre, slope)
    step = found.root @ np.tensordot(gradient, found.root, 2)
    return found, design.scores(Fit.about(found.centre, step))

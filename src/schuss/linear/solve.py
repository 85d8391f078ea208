"""Choose the solver for a loss, a penalty and the shape of the data."""

from dataclasses import replace

import numpy as np

from schuss.engine import losses
from schuss.errors import SchussError
from schuss.linear.blas import one_blas_thread
from schuss.linear.conjugate import conjugate_gradients, ridge_within
from schuss.linear.design import Design
from schuss.linear.hessian import passes_to_factor
from schuss.linear.inference import MOST_PARAMETERS, likelihood_uncertainty
from schuss.linear.least_squares import least_squares
from schuss.linear.newton import newton
from schuss.linear.objective import Objective
from schuss.linear.problem import Fit, Penalty, Stop
from schuss.linear.quantile import quantile_regression
from schuss.linear.wide import row_space, wide_least_squares

LIKELIHOODS = (losses.LOGISTIC, losses.CROSS_ENTROPY)
SMOOTH = (*LIKELIHOODS, losses.POISSON, losses.HUBER)


@one_blas_thread()
def fit(
    design: Design,
    targets: np.ndarray,
    weights: np.ndarray | None,
    loss: losses.Loss,
    penalty: Penalty = Penalty(),  # noqa: B008
    stop: Stop = Stop(),  # noqa: B008
    *,
    parameter: float = 0.0,
    start: Fit | None = None,
) -> Fit:
    """Minimise sum(weights * loss(X coef + intercept, targets)) + penalty(coef).

    `targets` is finite float64 of shape (outputs, rows), and `weights` are not negative. Squared
    loss is halved here. `parameter` is Huber's threshold or the quantile's level. The result is in
    the design's order of columns; `Design.restore` gives the caller's.
    """
    if loss is losses.SQUARED:
        if penalty.smooth:
            return ridge(design, targets, weights, penalty.l2, stop)
        from schuss.linear.lasso import lasso

        return lasso(design, targets, weights, penalty, stop, start.coef if start else None)
    if loss in (losses.QUANTILE, losses.ABSOLUTE) and penalty.l2 == 0 and not penalty.positive:
        level, l1 = (parameter, penalty.l1) if loss is losses.QUANTILE else (0.5, penalty.l1 / 2)
        return quantile_regression(design, targets[0], weights, level, l1)
    if loss not in SMOOTH:
        raise SchussError(
            f"No exact solver takes the {loss.name} loss with {penalty}. "
            "SGDRegressor and SGDClassifier fit it by gradient descent."
        )
    if penalty.smooth and _worth_reducing(design, penalty.l2):
        space = row_space(design, penalty.l2)
        objective = Objective(space.design, targets, weights, loss, parameter)
        return space.lift(_fit_smooth(objective, penalty, stop, None))
    return _fit_smooth(Objective(design, targets, weights, loss, parameter), penalty, stop, start)


def likelihood_of(targets: np.ndarray) -> losses.Loss:
    """For 0/1 targets: one row of them for two classes, else one for each class."""
    return losses.LOGISTIC if len(targets) == 1 else losses.CROSS_ENTROPY


def ridge(
    design: Design, targets: np.ndarray, weights: np.ndarray | None, l2: float, stop: Stop
) -> Fit:
    if is_wide(design, l2):
        return wide_least_squares(design, targets, weights, l2)
    if has_cheap_gram(design, l2):
        passes = int(1.5 * passes_to_factor(design, design.width, len(design)))  # fused ones
        if l2 and passes > 100 and (fitted := ridge_within(design, targets, weights, l2, passes)):
            return fitted
        return least_squares(design, targets, weights, l2)
    return conjugate_gradients(design, targets, weights, l2, stop)


def is_wide(design: Design, l2: float) -> bool:
    """Whether least squares is best solved in the span of the rows."""
    rows = len(design)
    return design.dense_width > rows or (design.width > rows and rows <= (300 if l2 else 1000))


def has_cheap_gram(design: Design, l2: float) -> bool:
    """Standard errors are worth a slower fit, so plain least squares goes further."""
    if design.sparse is None or (l2 == 0 and design.width <= min(MOST_PARAMETERS, len(design))):
        return True
    return passes_to_factor(design, design.width, len(design)) < 40


def _worth_reducing(design: Design, l2: float) -> bool:
    return design.sparse is None and design.width > len(design) and (len(design) <= 1000 or not l2)


def _fit_smooth(objective: Objective, penalty: Penalty, stop: Stop, start: Fit | None) -> Fit:
    parameters = objective.first_guess() if start is None else objective.parameters_of(start)
    if penalty.smooth:
        if objective.loss is losses.CROSS_ENTROPY:
            parameters -= parameters.mean(axis=0)
        parameters, iterations, converged = newton(objective, penalty.l2, stop, parameters)
    else:
        from schuss.linear.proximal import proximal_newton

        parameters, iterations, converged = proximal_newton(objective, penalty, stop, parameters)
    result = objective.fit_of(parameters, iterations, converged)
    if objective.loss in LIKELIHOODS and penalty == Penalty():
        return replace(result, uncertainty=likelihood_uncertainty(objective, parameters))
    return result

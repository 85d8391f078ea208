"""Choose the solver for a loss, a penalty and the shape of the data."""

from schuss.engine import losses
from schuss.linear.blas import one_blas_thread
from schuss.linear.conjugate import iterative_ridge, ridge_within
from schuss.linear.data import Data
from schuss.linear.design import Design
from schuss.linear.hessian import passes_to_factor
from schuss.linear.inference import MOST_PARAMETERS, with_covariance
from schuss.linear.least_squares import least_squares
from schuss.linear.newton import newton
from schuss.linear.objective import Objective
from schuss.linear.problem import Fit, Penalty, Stop
from schuss.linear.wide import row_space, wide_least_squares

_LIKELIHOODS = (losses.LOGISTIC, losses.CROSS_ENTROPY)


@one_blas_thread()
def fit(
    data: Data,
    loss: losses.Loss,
    penalty: Penalty = Penalty(),  # noqa: B008
    stop: Stop = Stop(),  # noqa: B008
    *,
    parameter: float = 0.0,
    start: Fit | None = None,
) -> Fit:
    """Minimise sum(weights * loss(X coef + intercept, targets)) + penalty(coef).

    The loss is squared (and halved here), logistic, cross-entropy, Poisson, or Huber with the
    threshold `parameter`. The result is in the design's order of columns; see `Design.restore`.
    """
    if loss is losses.SQUARED:
        if penalty.smooth:
            return ridge(data, penalty.l2, stop)
        from schuss.linear.lasso import lasso

        return lasso(data, penalty, stop, start.coef if start else None)
    if penalty.smooth and _worth_reducing(data.design, penalty.l2):
        space = row_space(data.design, penalty.l2)
        objective = Objective(space.design, data.targets, data.weights, loss, parameter)
        return space.lift(_by_newton(objective, penalty, stop, None))
    objective = Objective(*data, loss, parameter)
    fitted = _by_newton(objective, penalty, stop, start)
    is_maximum_likelihood = loss in _LIKELIHOODS and penalty == Penalty()
    return with_covariance(objective, fitted) if is_maximum_likelihood else fitted


def ridge(data: Data, l2: float, stop: Stop) -> Fit:
    design = data.design
    if is_wide(design, l2):
        return wide_least_squares(data, l2)
    if has_cheap_gram(design, l2):
        passes = int(1.5 * passes_to_factor(design, design.width, len(design)))  # fused ones
        if l2 and passes > 100 and (fitted := ridge_within(data, l2, passes)):
            return fitted
        return least_squares(data, l2)
    return iterative_ridge(data, l2, stop)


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


def _by_newton(objective: Objective, penalty: Penalty, stop: Stop, start: Fit | None) -> Fit:
    parameters = start.parameters(objective.design.shift) if start else objective.first_guess()
    if not penalty.smooth:
        from schuss.linear.proximal import proximal_newton

        return objective.fit_of(*proximal_newton(objective, penalty, stop, parameters))
    if objective.loss is losses.CROSS_ENTROPY:
        parameters -= parameters.mean(axis=0)
    return objective.fit_of(*newton(objective, penalty.l2, stop, parameters))

"""Ridge or lasso, for numbers or classes, with no setting left to the user."""

import numpy as np

from schuss.engine import losses
from schuss.linear.design import total_weight
from schuss.linear.objective import Objective
from schuss.linear.problem import Fit, Penalty, Stop
from schuss.linear.selection import Folds, lasso_errors, lasso_grid, reduced, ridge_errors
from schuss.linear.solve import fit, has_cheap_gram

_SEARCH, FINAL = Stop(3e-3, 100), Stop(1e-5, 1000)


def fit_best(folds: Folds, loss: losses.Loss, l1_ratio: float) -> tuple[Fit, float]:
    """The fit to all rows at the alpha (a penalty on the mean loss) of least validation loss.

    Columns should be on a common scale.
    """
    design, targets, weights = folds.design, folds.targets, folds.weights
    weight = total_weight(design, weights)
    alpha, start = None, None
    if loss is losses.SQUARED:
        alpha = _best_by_moments(folds, l1_ratio)
    if alpha is None:
        span = _span(len(design))
        count = int(-np.log(span))  # each alpha is about a third of the last
        alphas = 10 * np.geomspace(1, span / 10, count + 2)
        if l1_ratio:
            alphas = lasso_grid(design, targets, weights, l1_ratio, False, None, count, span)
        alpha, start = _best_by_descent(folds, loss, l1_ratio, alphas)
    penalty = Penalty.elastic(alpha * weight, l1_ratio)
    return fit(design, targets, weights, loss, penalty, FINAL, start=start), alpha


def _span(rows: int) -> float:
    """The weakest penalty as a share of the strongest: slight even for a level seen in one row."""
    return min(1e-4, 0.01 / rows)


def ridge_alphas(rows: int) -> np.ndarray:
    return np.geomspace(1e3, 1e-3 / rows, 40)


def best_lasso_alpha(folds: Folds, rows: int, l1_ratio: float) -> float:
    """From the folds' moments alone."""
    design, targets, weights = folds.design, folds.targets, folds.weights
    alphas = lasso_grid(design, targets, weights, l1_ratio, False, folds.moments, 100, _span(rows))
    errors = lasso_errors(folds, alphas, l1_ratio, False, Stop(1e-6), by_moments=True)
    return of_least_error(alphas, errors)


def of_least_error(alphas: np.ndarray, errors: np.ndarray) -> float:
    return float(alphas[errors.reshape(len(alphas), -1).mean(axis=1).argmin()])


def _best_by_moments(folds: Folds, l1_ratio: float) -> float | None:
    """Where each fold has a Gram matrix, a fine grid costs next to nothing."""
    design, targets, weights = folds.design, folds.targets, folds.weights
    if l1_ratio:
        from schuss.linear.lasso import suits_moments

        return (
            best_lasso_alpha(folds, len(design), l1_ratio) if suits_moments(design, 100) else None
        )
    alphas = ridge_alphas(len(design))
    l2s = alphas * total_weight(design, weights)
    space = reduced(design, l2s.min(), leave_one_out=False)
    small = space.design if space else design
    if not has_cheap_gram(small, l2s.min()):
        return None
    errors = ridge_errors(Folds(small, targets, weights, folds.validation, folds.training), l2s)
    return of_least_error(alphas, errors)


def _best_by_descent(
    folds: Folds, loss: losses.Loss, l1_ratio: float, alphas: np.ndarray
) -> tuple[float, Fit | None]:
    """Weaken the penalty, with warm starts, until the validation loss has clearly risen."""
    parts = [folds.split(fold) for fold in range(len(folds.validation))]
    fits: list[Fit | None] = [None] * len(parts)
    errors: list[float] = []
    best = float(alphas[0]), fits[0]
    for alpha in alphas:
        error = 0.0
        for fold, ((design, targets, weights), validation) in enumerate(parts):
            penalty = Penalty.elastic(alpha * total_weight(design, weights), l1_ratio)
            fits[fold] = fitted = fit(
                design, targets, weights, loss, penalty, _SEARCH, start=fits[fold]
            )
            held = Objective(*validation, loss)
            error += held.terms(held.scores(held.parameters_of(fitted)))[0]
        if error < min(errors, default=np.inf):
            best = float(alpha), fits[0]
        errors.append(error)
        if min(errors[-2:]) > min(errors) * (1 + 1e-4):
            break
    return best

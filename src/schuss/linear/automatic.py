"""Ridge or lasso, for numbers or classes, with no setting left to the user."""

import numpy as np

from schuss.engine import losses
from schuss.linear.objective import Objective
from schuss.linear.problem import Fit, Penalty, Stop
from schuss.linear.selection import Folds, lasso_errors, lasso_grid, ridge_errors, row_space_if_wide
from schuss.linear.solve import fit, has_cheap_gram

_SEARCH, FINAL = Stop(3e-3, 100), Stop(1e-5, 1000)
_GRID_SIZE = 40


def fit_best(folds: Folds, loss: losses.Loss, l1_ratio: float) -> tuple[Fit, float]:
    """The fit to all rows at the alpha (a penalty on the mean loss) of least validation loss.

    Columns should be on a common scale.
    """
    data, start = folds.data, None
    alpha = _best_by_moments(folds, l1_ratio) if loss is losses.SQUARED else None
    if alpha is None:
        span = _span(len(data.design))
        count = int(-np.log(span))  # each alpha is about a third of the last
        alphas = 10 * np.geomspace(1, span / 10, count + 2)
        if l1_ratio:
            alphas = lasso_grid(data, None, l1_ratio, False, count, span)
        alpha, start = _best_by_descent(folds, loss, l1_ratio, alphas)
    penalty = Penalty.elastic(alpha * data.total_weight, l1_ratio)
    return fit(data, loss, penalty, FINAL, start=start), alpha


def _span(rows: int) -> float:
    """The weakest penalty as a share of the strongest: slight even for a level seen in one row."""
    return min(1e-4, 0.01 / rows)


def ridge_alphas(rows: int) -> np.ndarray:
    return np.geomspace(1e3, 1e-3 / rows, _GRID_SIZE)


def best_lasso_alpha(folds: Folds, rows: int, l1_ratio: float) -> float:
    """From the folds' moments alone."""
    alphas = lasso_grid(folds.data, folds.moments, l1_ratio, False, _GRID_SIZE, _span(rows))
    errors = lasso_errors(folds, alphas, l1_ratio, False, Stop(1e-6), by_moments=True)
    return of_least_error(alphas, errors)


def of_least_error(alphas: np.ndarray, errors: np.ndarray) -> float:
    return float(alphas[errors.reshape(len(alphas), -1).mean(axis=1).argmin()])


def _best_by_moments(folds: Folds, l1_ratio: float) -> float | None:
    """Where each fold has a Gram matrix, a fine grid costs next to nothing."""
    design, rows = folds.data.design, len(folds.data.design)
    if l1_ratio:
        from schuss.linear.lasso import suits_moments

        return best_lasso_alpha(folds, rows, l1_ratio) if suits_moments(design, 100) else None
    alphas = ridge_alphas(rows)
    l2s = alphas * folds.data.total_weight
    space = row_space_if_wide(design, l2s.min(), leave_one_out=False)
    small = space.design if space else design
    if not has_cheap_gram(small, l2s.min()):
        return None
    return of_least_error(alphas, ridge_errors(folds.with_design(small), l2s))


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
        for fold, (training, held) in enumerate(parts):
            penalty = Penalty.elastic(alpha * training.total_weight, l1_ratio)
            fits[fold] = fitted = fit(training, loss, penalty, _SEARCH, start=fits[fold])
            error += Objective(*held, loss).terms(held.design.scores(fitted))[0]
        if error < min(errors, default=np.inf):
            best = float(alpha), fits[0]
        errors.append(error)
        if min(errors[-2:]) > min(errors) * (1 + 1e-4):
            break
    return best

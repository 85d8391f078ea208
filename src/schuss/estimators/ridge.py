"""Least squares, and ridge with a given or a cross-validated penalty."""

from dataclasses import KW_ONLY
from functools import partial
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.metrics import check_scoring
from sklearn.model_selection import GridSearchCV

from schuss.engine.losses import SQUARED
from schuss.errors import SchussError
from schuss.estimators import inputs
from schuss.estimators.base import LinearRegressor, all_or_nothing, parameters
from schuss.linear import selection
from schuss.linear.blas import one_blas_thread
from schuss.linear.design import Design
from schuss.linear.least_squares import least_squares
from schuss.linear.moments import Moments
from schuss.linear.problem import Fit, Penalty, Stop
from schuss.linear.solve import fit, has_cheap_gram

_MOST_ITERATIONS = 100_000


@parameters
class LinearRegression(LinearRegressor):
    """Least squares, for one target or several.

    Where columns depend on each other, it gives the coefficients of smallest norm. `tol` applies
    only to matrices with thousands of sparse columns, which are solved iteratively.
    """

    _: KW_ONLY
    fit_intercept: bool = True
    copy_X: bool = True
    tol: float = 1e-6
    n_jobs: int | None = None
    positive: bool = False
    threads: int | None = None

    _several_targets = True

    @all_or_nothing
    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        design, targets, weights, flat = self._read(X, y, sample_weight)
        penalty, stop = Penalty(positive=self.positive), Stop(self.tol, _MOST_ITERATIONS)
        self._keep(design, fit(design, targets, weights, SQUARED, penalty, stop), flat)
        return self


@parameters
class Ridge(LinearRegressor):
    """Minimises |y - X w|^2 + alpha |w|^2. `alpha` may hold one value for each target.

    `tol` and `max_iter` apply only to matrices with many sparse columns.
    """

    alpha: Any = 1.0
    _: KW_ONLY
    fit_intercept: bool = True
    copy_X: bool = True
    max_iter: int | None = None
    tol: float = 1e-6
    solver: str = "auto"
    positive: bool = False
    random_state: Any = None
    threads: int | None = None

    _several_targets = True
    _rules: ClassVar = {
        "alpha": inputs.numbers(*inputs.NOT_NEGATIVE),
        "max_iter": inputs.optional(inputs.COUNT),
    }

    @all_or_nothing
    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        design, targets, weights, _ = self._read(X, y, sample_weight)
        stop = Stop(self.tol, self.max_iter or _MOST_ITERATIONS)
        fitted = _fit_each(design, targets, weights, np.ravel(self.alpha), self.positive, stop)
        self._keep(design, fitted, len(targets) == 1)
        return self


@parameters
class RidgeCV(LinearRegressor):
    """Ridge with the best of `alphas`: by leave-one-out squared error, or by R^2 over `cv`."""

    alphas: Any = (0.1, 1.0, 10.0)
    _: KW_ONLY
    fit_intercept: bool = True
    scoring: Any = None
    cv: Any = None
    gcv_mode: str | None = None
    store_cv_results: bool = False
    alpha_per_target: bool = False
    threads: int | None = None

    _several_targets = True
    _rules: ClassVar = {"alphas": inputs.numbers(*inputs.NOT_NEGATIVE)}

    @all_or_nothing
    @one_blas_thread()
    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        design, targets, weights, _ = self._read(X, y, sample_weight)
        alphas = np.ravel(self.alphas).astype(np.float64)
        if self.cv is None and (alphas.min() == 0 or len(design) < 2):
            raise SchussError(
                "Leave-one-out validation needs alphas above 0 and more than 1 sample; "
                f"got alphas={self.alphas} and {len(design)} rows."
            )
        if self.cv is not None and (self.store_cv_results or self.alpha_per_target):
            raise SchussError("store_cv_results and alpha_per_target need cv=None.")
        if self.scoring is not None:
            with inputs.as_schuss_errors():
                check_scoring(self, self.scoring)
        space = selection.reduced(design, alphas.min(), leave_one_out=self.cv is None)
        small, moments = space.design if space else design, None
        if self.cv is None:
            moments = Moments.of(small, targets, weights)
            scores = self._leave_one_out(small, targets, weights, alphas, moments)
        elif self.scoring in (None, "r2", "neg_mean_squared_error"):
            folds = inputs.read_folds(self.cv, X, small, targets, weights)
            scores = self._fold_scores(folds, alphas)
            moments = folds.moments if has_cheap_gram(small, alphas.min()) else None
        else:
            ridge = Ridge(fit_intercept=self.fit_intercept, threads=self.threads)
            search = GridSearchCV(
                ridge, {"alpha": alphas}, scoring=self.scoring, cv=self.cv, refit=False
            )
            search.fit(X, y, **({} if weights is None else {"sample_weight": weights}))
            scores = search.cv_results_["mean_test_score"][:, None]

        if not (self.alpha_per_target and len(targets) > 1):
            scores = scores.mean(axis=1)
        self.alpha_, self.best_score_ = alphas[scores.argmax(axis=0)], scores.max(axis=0)
        if moments and scores.ndim == 1:
            fitted = least_squares(small, targets, weights, self.alpha_, moments)
        else:
            stop = Stop(iterations=_MOST_ITERATIONS)
            fitted = _fit_each(small, targets, weights, np.ravel(self.alpha_), False, stop)
        self._keep(design, space.lift(fitted) if space else fitted, len(targets) == 1)
        return self

    def _leave_one_out(
        self,
        design: Design,
        targets: np.ndarray,
        weights: np.ndarray | None,
        alphas: np.ndarray,
        moments: Moments,
    ) -> np.ndarray:
        """(alphas, targets) scores."""
        wanted = self.store_cv_results or self.scoring is not None
        residuals = np.empty((len(alphas), *targets.shape) if wanted else 0)
        squares = selection.leave_one_out(
            design, targets, weights, alphas, moments, residuals if wanted else None
        )
        if self.store_cv_results:
            weighted = residuals**2 * (1 if weights is None else weights)
            results = (weighted if self.scoring is None else targets - residuals).T
            self.cv_results_ = results[:, 0] if len(targets) == 1 else results
        if self.scoring is None:
            return -squares / len(design)
        weighting = {} if weights is None else {"sample_weight": weights}
        scorer = partial(check_scoring(self, self.scoring), _Echo(), **weighting)
        if self.alpha_per_target or len(targets) == 1:
            pairs = [zip(targets - each, targets, strict=True) for each in residuals]
            return np.array([[scorer(*pair) for pair in each] for each in pairs])
        return np.array([[scorer((targets - each).T, targets.T)] for each in residuals])

    def _fold_scores(self, folds: selection.Folds, alphas: np.ndarray) -> np.ndarray:
        errors = selection.ridge_errors(folds, alphas)
        if self.scoring == "neg_mean_squared_error":
            return -errors.mean(axis=1)
        variances = folds.target_variances()
        varies = variances > 0
        return np.where(varies, 1 - errors / np.where(varies, variances, 1), errors == 0).mean(
            axis=1
        )


class _Echo(RegressorMixin, BaseEstimator):
    """Lets a scorer, which calls `predict`, judge predictions that are already made."""

    def predict(self, X: np.ndarray) -> np.ndarray:
        return X


def _fit_each(
    design: Design,
    targets: np.ndarray,
    weights: np.ndarray | None,
    alphas: np.ndarray,
    positive: bool,
    stop: Stop,
) -> Fit:
    """With one penalty for all targets, or one for each."""
    if len(alphas) not in (1, len(targets)):
        raise SchussError(f"alpha has {len(alphas)} values, but y has {len(targets)} targets.")
    parts = [targets] if len(alphas) == 1 else targets[:, None]
    return Fit.stacked(
        [
            fit(design, part, weights, SQUARED, Penalty(0.0, float(alpha), positive), stop)
            for part, alpha in zip(parts, alphas, strict=True)
        ]
    )

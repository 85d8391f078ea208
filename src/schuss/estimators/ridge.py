"""Least squares, and ridge with a given or a cross-validated penalty."""

from dataclasses import KW_ONLY
from functools import partial
from typing import Any, ClassVar, Self

import numpy as np
from sklearn import config_context
from sklearn.base import BaseEstimator, RegressorMixin

from schuss.engine.losses import SQUARED
from schuss.errors import SchussError
from schuss.estimators import inputs
from schuss.estimators.base import LinearRegressor, all_or_nothing, parameters
from schuss.linear import selection
from schuss.linear.blas import one_blas_thread
from schuss.linear.data import Data
from schuss.linear.least_squares import least_squares
from schuss.linear.moments import DesignMoments
from schuss.linear.problem import Fit, Penalty, Stop
from schuss.linear.solve import fit, has_cheap_gram

_MOST_ITERATIONS = 100_000


@parameters
class LinearRegression(LinearRegressor):
    """Least squares, for `y` of shape (rows,) or (rows, targets).

    Where columns depend on each other, it gives the coefficients of smallest norm.

    Parameters
    ----------
    tol : float
        The share of the first gradient at which to stop, for thousands of sparse columns. Other
        matrices are solved directly.
    positive : bool
        Allow no negative coefficient.
    fit_intercept, threads : see `schuss.estimators`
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
        data = self._read(X, y, sample_weight)
        fitted = fit(
            data, SQUARED, Penalty(positive=self.positive), Stop(self.tol, _MOST_ITERATIONS)
        )
        self._keep(data.design, fitted, flat=np.asarray(y).ndim == 1)
        return self


@parameters
class Ridge(LinearRegressor):
    """Minimises |y - X w|^2 + alpha |w|^2, for `y` of shape (rows,) or (rows, targets).

    Parameters
    ----------
    alpha : float, or one for each target
    tol, max_iter : float, and int or None
        The share of the first gradient at which to stop, and the most steps, for many sparse
        columns. Other matrices are solved directly.
    positive : bool
        Allow no negative coefficient.
    fit_intercept, threads : see `schuss.estimators`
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
        data = self._read(X, y, sample_weight)
        stop = Stop(self.tol, self.max_iter or _MOST_ITERATIONS)
        fitted = _fit_each(data, np.ravel(self.alpha), self.positive, stop)
        self._keep(data.design, fitted, len(data.targets) == 1)
        return self._shape_intercept(y)


@parameters
class RidgeCV(LinearRegressor):
    """Ridge with the best of `alphas`, which it keeps as `alpha_` with its `best_score_`.

    Parameters
    ----------
    alphas : list of float
    scoring : str, callable or None
        A scikit-learn scorer. By default, squared error for leave-one-out and R^2 for folds.
    cv : None, int, a scikit-learn splitter, or pairs of (training rows, validation rows)
        None is exact leave-one-out. A number gives that many consecutive folds.
    store_cv_results : bool
        Keep each row's leave-one-out squared error at each alpha, or with a `scoring` its
        prediction, as `cv_results_`.
    alpha_per_target : bool
        Choose an alpha for each target, by leave-one-out.
    fit_intercept, threads : see `schuss.estimators`
    """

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
    __metadata_request__fit: ClassVar = {"groups": True}

    @all_or_nothing
    @one_blas_thread()
    def fit(self, X: Any, y: Any, sample_weight: Any = None, *, groups: Any = None) -> Self:
        """`groups`, of shape (rows,), are for a `cv` such as `GroupKFold`."""
        data = self._read(X, y, sample_weight)
        design, outputs = data.design, len(data.targets)
        alphas = np.ravel(self.alphas).astype(np.float64)
        if self.cv is None and (alphas.min() == 0 or len(design) < 2):
            raise SchussError(
                "Leave-one-out validation needs alphas above 0 and more than 1 sample; "
                f"got alphas={self.alphas} and {len(design)} rows."
            )
        if self.cv is not None and (self.store_cv_results or self.alpha_per_target):
            raise SchussError("store_cv_results and alpha_per_target need cv=None.")
        scorer = None if self.scoring is None else self._scorer()
        space = selection.row_space_if_wide(design, alphas.min(), leave_one_out=self.cv is None)
        small, moments = data._replace(design=space.design) if space else data, None
        if self.cv is None:
            moments = small.moments()
            scores = self._leave_one_out(small, alphas, moments, scorer)
        elif self.scoring in (None, "r2", "neg_mean_squared_error"):
            folds = inputs.read_folds(self.cv, X, small, groups)
            scores = self._fold_scores(folds, alphas)
            moments = folds.moments if has_cheap_gram(small.design, alphas.min()) else None
        else:
            scores = self._search(X, y, data.weights, groups, alphas)

        if not (self.alpha_per_target and outputs > 1):
            scores = scores.mean(axis=1)
        self.alpha_, self.best_score_ = alphas[scores.argmax(axis=0)], scores.max(axis=0)
        if moments and scores.ndim == 1:
            fitted = least_squares(small, self.alpha_, moments)
        else:
            fitted = _fit_each(
                small, np.ravel(self.alpha_), False, Stop(iterations=_MOST_ITERATIONS)
            )
        self._keep(design, space.lift(fitted) if space else fitted, outputs == 1)
        return self._shape_intercept(y)

    def _scorer(self) -> Any:
        from sklearn.metrics import check_scoring

        with inputs.as_schuss_errors():
            return check_scoring(self, self.scoring)

    def _search(self, x: Any, y: Any, weights: Any, groups: Any, alphas: np.ndarray) -> np.ndarray:
        """(alphas, 1) scores, by a scorer that needs each fold's predictions."""
        from sklearn.model_selection import GridSearchCV

        ridge = Ridge(fit_intercept=self.fit_intercept, threads=self.threads)
        search = GridSearchCV(
            ridge, {"alpha": alphas}, scoring=self.scoring, cv=self.cv, refit=False
        )
        weighting = {} if weights is None else {"sample_weight": weights}
        # With routing on, the search would wait for requests that the user cannot make.
        with config_context(enable_metadata_routing=False), inputs.as_schuss_errors():
            search.fit(x, y, groups=groups, **weighting)
        return search.cv_results_["mean_test_score"][:, None]

    def _leave_one_out(
        self, data: Data, alphas: np.ndarray, moments: DesignMoments, scorer: Any
    ) -> np.ndarray:
        """(alphas, targets) scores."""
        design, targets, weights = data
        wanted = self.store_cv_results or self.scoring is not None
        residuals = np.empty((len(alphas), *targets.shape) if wanted else 0)
        squares = selection.leave_one_out(data, alphas, moments, residuals if wanted else None)
        if self.store_cv_results:
            weighted = data.weighted(residuals**2)
            results = (weighted if self.scoring is None else targets - residuals).T
            self.cv_results_ = results[:, 0] if len(targets) == 1 else results
        if self.scoring is None:
            return -squares / len(design)
        weighting = {} if weights is None else {"sample_weight": weights}
        scorer = partial(scorer, _Echo(), **weighting)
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
        r2 = np.where(varies, 1 - errors / np.where(varies, variances, 1), errors == 0)
        return r2.mean(axis=1)


class _Echo(RegressorMixin, BaseEstimator):
    """Lets a scorer, which calls `predict`, judge predictions that are already made."""

    def predict(self, X: np.ndarray) -> np.ndarray:
        return X


def _fit_each(data: Data, alphas: np.ndarray, positive: bool, stop: Stop) -> Fit:
    """With one penalty for all targets, or one for each."""
    targets = data.targets
    if len(alphas) not in (1, len(targets)):
        raise SchussError(f"alpha has {len(alphas)} values, but y has {len(targets)} targets.")
    parts = [data] if len(alphas) == 1 else [data._replace(targets=y) for y in targets[:, None]]
    penalties = [Penalty(0.0, float(alpha), positive) for alpha in alphas]
    pairs = zip(parts, penalties, strict=True)
    return Fit.stacked([fit(part, SQUARED, penalty, stop) for part, penalty in pairs])

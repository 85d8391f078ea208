"""Lasso and elastic net, with a given or a cross-validated penalty."""

from dataclasses import KW_ONLY, field
from numbers import Integral
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import clone

from schuss.engine.losses import SQUARED
from schuss.errors import SchussError
from schuss.estimators import inputs
from schuss.estimators.base import LinearRegressor, all_or_nothing, parameters
from schuss.linear import selection
from schuss.linear.blas import one_blas_thread
from schuss.linear.data import Data
from schuss.linear.moments import DesignMoments
from schuss.linear.problem import Fit, Penalty, Stop
from schuss.linear.solve import fit

_ALPHAS = inputs.numbers(*inputs.NOT_NEGATIVE)


@parameters
class ElasticNet(LinearRegressor):
    """Minimises |y - X w|^2 / (2 n) + alpha (l1_ratio |w|_1 + (1 - l1_ratio) |w|^2 / 2).

    `y` has shape (rows,) or (rows, targets). Targets are fitted separately.

    Parameters
    ----------
    alpha : float
    l1_ratio : float from 0 to 1
    tol : float
        The duality gap, `dual_gap_`, ends within this share of the target's variance.
    max_iter : int
        The most sweeps or, on many columns, working sets.
    warm_start : bool
        Start from the last fit.
    positive : bool
        Allow no negative coefficient.
    fit_intercept, threads : see `schuss.estimators`
    """

    alpha: float = 1.0
    _: KW_ONLY
    l1_ratio: float = 0.5
    fit_intercept: bool = True
    precompute: Any = False
    max_iter: int = 1000
    copy_X: bool = True
    tol: float = 1e-4
    warm_start: bool = False
    positive: bool = False
    random_state: Any = None
    selection: str = "cyclic"
    threads: int | None = None

    _several_targets = True

    @all_or_nothing
    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        data, stop = self._read(X, y, sample_weight), Stop(self.tol, self.max_iter)
        penalty = Penalty.elastic(self.alpha * data.total_weight, self.l1_ratio, self.positive)
        fitted = fit(data, SQUARED, penalty, stop, start=self._warm_start(data))
        self._keep(data.design, fitted, len(data.targets) == 1)
        self.dual_gap_ = _gap(fitted, data.total_weight)
        return self._shape_intercept(y)

    @one_blas_thread()
    def coefficient_path(
        self, X: Any, y: Any, sample_weight: Any = None, *, alphas: Any = 100, eps: float = 1e-3
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """(alphas, coefficients of shape (alphas, columns), intercepts), by falling alpha.

        `alphas` is a list, or the number of them between the smallest alpha that leaves all
        coefficients at zero and `eps` times that. The estimator itself is left as it was.
        """
        from schuss.linear import lasso

        data = clone(self)._read(X, y, sample_weight)
        if len(data.targets) > 1 or not (_ALPHAS[0](alphas) and inputs.POSITIVE[0](eps)):
            raise SchussError(
                "A path needs one target, alphas that are not negative and eps above 0."
            )
        grid = _grid(data, None, alphas, eps, self.l1_ratio, self.positive)
        design, weight, stop = data.design, data.total_weight, Stop(self.tol, self.max_iter)
        penalties = [
            Penalty.elastic(alpha * weight, self.l1_ratio, self.positive) for alpha in grid
        ]
        if lasso.suits_moments(design, len(grid)):
            moments = data.moments().about(design.intercept)
            coef = lasso.path_by_moments(moments, penalties, stop)
            return grid, design.restore(coef), moments.intercepts(coef)
        path = Fit.stacked(list(lasso.path_by_working_sets(data, penalties, stop)))
        return grid, design.restore(path.coef), path.intercept


@parameters
class Lasso(ElasticNet):
    """Minimises |y - X w|^2 / (2 n) + alpha |w|_1, which leaves exact zeros.

    The parameters are those of `ElasticNet`, less `l1_ratio`.
    """

    l1_ratio: float = field(default=1.0, init=False)


@parameters
class ElasticNetCV(LinearRegressor):
    """The elastic net of least squared error over folds.

    It keeps its choice as `alpha_` and `l1_ratio_`, and all it tried as `alphas_` and `mse_path_`.

    Parameters
    ----------
    l1_ratio : float from 0 to 1, or a list of them
    alphas : int, or list of float
        A number gives that many, down from the smallest that leaves all coefficients at zero.
    eps : float
        The last of those alphas, as a share of the first.
    cv : None, int, a scikit-learn splitter, or pairs of (training rows, validation rows)
        A number gives that many consecutive folds, and None gives 5.
    tol, max_iter, positive : see `ElasticNet`
    fit_intercept, threads : see `schuss.estimators`
    """

    _: KW_ONLY
    l1_ratio: Any = 0.5
    eps: float = 1e-3
    alphas: Any = 100
    fit_intercept: bool = True
    precompute: Any = "auto"
    max_iter: int = 1000
    tol: float = 1e-4
    cv: Any = None
    copy_X: bool = True
    verbose: Any = 0
    n_jobs: int | None = None
    positive: bool = False
    random_state: Any = None
    selection: str = "cyclic"
    threads: int | None = None

    _rules: ClassVar = {
        "alphas": _ALPHAS,
        "eps": inputs.POSITIVE,
        "l1_ratio": inputs.numbers(*inputs.SHARE),
    }
    __metadata_request__fit: ClassVar = {"groups": True}

    @all_or_nothing
    @one_blas_thread()
    def fit(self, X: Any, y: Any, sample_weight: Any = None, *, groups: Any = None) -> Self:
        """`groups`, of shape (rows,), are for a `cv` such as `GroupKFold`."""
        from schuss.linear import lasso

        data = self._read(X, y, sample_weight)
        folds = inputs.read_folds(5 if self.cv is None else self.cv, X, data, groups)
        ratios, stop = np.ravel(self.l1_ratio).tolist(), Stop(self.tol, self.max_iter)
        count = self.alphas if isinstance(self.alphas, Integral) else np.size(self.alphas)
        moments = folds.moments if lasso.suits_moments(data.design, int(count)) else None
        grids = np.array(
            [_grid(data, moments, self.alphas, self.eps, ratio, self.positive) for ratio in ratios]
        )
        errors = np.array(
            [
                selection.lasso_errors(folds, grid, ratio, self.positive, stop, bool(moments))
                for grid, ratio in zip(grids, ratios, strict=True)
            ]
        )
        best = np.unravel_index(errors.mean(axis=2).argmin(), grids.shape)
        self.alpha_, self.l1_ratio_ = float(grids[best]), ratios[best[0]]
        self.alphas_ = grids if len(ratios) > 1 and isinstance(self.alphas, Integral) else grids[0]
        self.mse_path_ = np.squeeze(errors)
        penalty = Penalty.elastic(self.alpha_ * data.total_weight, self.l1_ratio_, self.positive)
        fitted = lasso.lasso(data, penalty, stop, moments=moments)
        self._keep(data.design, fitted, flat=True)
        self.dual_gap_ = _gap(fitted, data.total_weight)
        return self


@parameters
class LassoCV(ElasticNetCV):
    """The lasso of least squared error over folds: `ElasticNetCV`, less its `l1_ratio`."""

    l1_ratio: Any = field(default=1.0, init=False)


def _gap(fitted: Fit, weight: float) -> Any:
    gaps = np.zeros(len(fitted.coef)) if fitted.gap is None else np.maximum(fitted.gap, 0) / weight
    return gaps[0] if len(gaps) == 1 else gaps


def _grid(
    data: Data,
    moments: DesignMoments | None,
    alphas: Any,
    eps: float,
    l1_ratio: float,
    positive: bool,
) -> np.ndarray:
    """Falling alphas: those given, or that many from where the first coefficient leaves zero."""
    if not isinstance(alphas, Integral):
        return -np.sort(-np.ravel(alphas).astype(np.float64))
    if l1_ratio == 0 or alphas == 0:
        raise SchussError(
            "With l1_ratio=0 or alphas=0 there is no automatic grid. Give a list of alphas."
        )
    return selection.lasso_grid(data, moments, l1_ratio, positive, int(alphas), eps)

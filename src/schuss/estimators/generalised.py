"""Linear models with other losses: logistic, Poisson, Huber and quantile."""

from dataclasses import KW_ONLY
from typing import Any, ClassVar, Self

import numpy as np

from schuss.engine import losses
from schuss.engine.activations import log_sum_exp, softplus
from schuss.errors import SchussError
from schuss.estimators import inputs
from schuss.estimators.base import LinearClassifier, LinearRegressor, all_or_nothing, parameters
from schuss.linear.huber import huber_regression
from schuss.linear.objective import likelihood_of
from schuss.linear.problem import Penalty, Stop
from schuss.linear.quantile import quantile_regression
from schuss.linear.solve import fit

_ABOVE_ZERO = inputs.number(lambda value: value > 0, "a number above 0")


@parameters
class LogisticRegression(LinearClassifier):
    """Minimises sum(log loss) + alpha (l1_ratio |w|_1 + (1 - l1_ratio) |w|^2 / 2).

    Three or more classes share one softmax.

    Parameters
    ----------
    alpha : float
        0 is maximum likelihood, whose `summary()` has standard errors.
    C : float
        1 / alpha, as scikit-learn spells it before 1.10. Give one or the other.
    l1_ratio : float from 0 to 1
    penalty : "elasticnet", "l1", "l2" or None
        scikit-learn's older spelling: "l1" and "l2" stand for an `l1_ratio` of 1 and 0, and None
        for no penalty.
    class_weight : dict from label to weight, "balanced" or None
    tol : float
        Stop when a step would move the log-odds by less than this, as a root mean square.
    max_iter : int
        The most Newton iterations.
    warm_start : bool
        Start from the last fit.
    fit_intercept, threads : see `schuss.estimators`
    """

    penalty: str | None = "elasticnet"
    _: KW_ONLY
    alpha: float = 1.0
    C: Any = 1.0
    l1_ratio: float = 0.0
    dual: bool = False
    tol: float = 1e-4
    fit_intercept: bool = True
    intercept_scaling: float = 1
    class_weight: Any = None
    random_state: Any = None
    solver: str = "lbfgs"
    max_iter: int = 100
    verbose: int = 0
    warm_start: bool = False
    n_jobs: int | None = None
    threads: int | None = None

    _meaning = ", in log-odds"
    _rules: ClassVar = {
        # "deprecated" is a default in scikit-learn, so its `get_params` hands that over.
        "C": (lambda value: value == "deprecated" or _ABOVE_ZERO[0](value), _ABOVE_ZERO[1]),
        "penalty": inputs.one_of("elasticnet", "l1", "l2", None, "deprecated"),
    }

    @all_or_nothing
    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        data, stop = self._read(X, y, sample_weight), Stop(self.tol, self.max_iter)
        loss = likelihood_of(data.targets)
        fitted = fit(data, loss, self._penalty(), stop, start=self._warm_start(data))
        self._keep(data.design, fitted, flat=False)
        self.n_iter_ = np.array([fitted.iterations])
        return self

    def _penalty(self) -> Penalty:
        ratio = 1.0 if self.penalty == "l1" else 0.0 if self.penalty == "l2" else self.l1_ratio
        strength = self.alpha
        if self.C not in (1, "deprecated"):
            if self.alpha != 1:
                raise SchussError(
                    f"LogisticRegression: give alpha or C (1 / alpha), not both; got "
                    f"alpha={self.alpha} and C={self.C}."
                )
            strength = 1 / self.C
        return Penalty.elastic(strength if self.penalty else 0.0, ratio)

    def _is_unpenalised(self) -> bool:
        inputs.check_parameters(self)
        return self._penalty() == Penalty()

    def predict_log_proba(self, X: Any) -> np.ndarray:
        scores = self._scores(X)
        if scores.shape[1] == 1:
            return -softplus(scores * [1, -1])
        return scores - log_sum_exp(scores)

    def predict_proba(self, X: Any) -> np.ndarray:
        """Columns follow `classes_`."""
        return np.exp(self.predict_log_proba(X))


@parameters
class PoissonRegressor(LinearRegressor):
    """Counts with mean exp(X w + b). Minimises half the mean deviance + the penalty.

    Parameters
    ----------
    alpha, l1_ratio : float
        The penalty is alpha (l1_ratio |w|_1 + (1 - l1_ratio) |w|^2 / 2).
    tol, max_iter, warm_start : see `LogisticRegression`
        `tol` is in the log of the mean.
    fit_intercept, threads : see `schuss.estimators`
    """

    _: KW_ONLY
    alpha: float = 1.0
    l1_ratio: float = 0.0
    fit_intercept: bool = True
    solver: str = "lbfgs"
    max_iter: int = 100
    tol: float = 1e-4
    warm_start: bool = False
    verbose: int = 0
    threads: int | None = None

    _meaning = ", in the log of the mean"

    @all_or_nothing
    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        data = self._read(X, y, sample_weight)
        if (targets := data.targets).min() < 0:
            raise SchussError(
                f"Poisson regression needs targets that are not negative, but y is "
                f"{targets.min():g} at row {targets.argmin()} (counting from 0)."
            )
        penalty = Penalty.elastic(self.alpha * data.total_weight, self.l1_ratio)
        stop = Stop(self.tol, self.max_iter)
        fitted = fit(data, losses.POISSON, penalty, stop, start=self._warm_start(data))
        self._keep(data.design, fitted, flat=True)
        return self

    def _link(self) -> str:
        return "log"

    def predict(self, X: Any) -> np.ndarray:
        return np.exp(super().predict(X))

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """The share of the Poisson deviance that the model explains."""
        from sklearn.metrics import d2_tweedie_score

        return d2_tweedie_score(y, self.predict(X), sample_weight=sample_weight, power=1)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.positive_only = True
        return tags


@parameters
class HuberRegressor(LinearRegressor):
    """Squared loss within `epsilon` times the fitted `scale_`, and absolute loss beyond it.

    `outliers_` marks the training rows that lie beyond.

    Parameters
    ----------
    epsilon : float, at least 1
    alpha : float
        The penalty is alpha |w|^2.
    tol : float
        Stop when a step would move the predictions and the scale by about this share of the scale.
    max_iter, warm_start : see `LogisticRegression`
    fit_intercept, threads : see `schuss.estimators`
    """

    _: KW_ONLY
    epsilon: float = 1.35
    max_iter: int = 100
    alpha: float = 1e-4
    warm_start: bool = False
    fit_intercept: bool = True
    tol: float = 1e-5
    threads: int | None = None

    _rules: ClassVar = {"epsilon": inputs.number(lambda value: 1 <= value < np.inf, "at least 1")}

    @all_or_nothing
    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        data, stop = self._read(X, y, sample_weight), Stop(self.tol, self.max_iter)
        fitted, self.scale_, self.outliers_ = huber_regression(
            data, self.epsilon, self.alpha, stop, self._warm_start(data)
        )
        self._keep(data.design, fitted, flat=True)
        return self


@parameters
class QuantileRegressor(LinearRegressor):
    """Minimises the mean pinball loss + alpha |w|_1. With `alpha=0`, least absolute deviations.

    Parameters
    ----------
    quantile : float between 0 and 1
    alpha : float
    fit_intercept, threads : see `schuss.estimators`
    """

    _: KW_ONLY
    quantile: float = 0.5
    alpha: float = 1.0
    fit_intercept: bool = True
    solver: str = "highs"
    solver_options: Any = None
    threads: int | None = None

    _rules: ClassVar = {"quantile": inputs.INSIDE_SHARE}

    @all_or_nothing
    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        data = self._read(X, y, sample_weight)
        fitted = quantile_regression(data, self.quantile, l1=self.alpha * data.total_weight)
        self._keep(data.design, fitted, flat=True)
        return self

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.regressor_tags.poor_score = True  # the default penalty is strong
        return tags

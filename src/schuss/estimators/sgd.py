"""Linear models trained by gradient descent: on single rows, mini-batches or all rows at once."""

from dataclasses import KW_ONLY
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.utils.metaestimators import available_if

from schuss.engine.activations import SOFTMAX, softplus
from schuss.errors import SchussError
from schuss.estimators import inputs
from schuss.estimators.base import LinearClassifier, LinearRegressor, all_or_nothing, parameters
from schuss.estimators.gradient_descent import (
    MARGIN_LOSSES,
    REGRESSION_LOSSES,
    RULES,
    GradientDescent,
)
from schuss.linear.data import Data
from schuss.linear.problem import Fit


@parameters
class SGDRegressor(LinearRegressor, GradientDescent):
    """Minimises the mean loss + alpha times the penalty. Standardise the columns first.

    `loss_curve_` has each epoch's mean loss.

    Parameters
    ----------
    loss : "squared_error" (halved), "huber", "epsilon_insensitive", "squared_epsilon_insensitive"
    epsilon : float
        Where the last three losses change their form.
    penalty : "l2", "l1", "elasticnet" or None
    alpha, l1_ratio : float
        The penalty's strength and, for "elasticnet", the share of it that is L1.
    batch_size : int or None
        The rows in a step; None for all.
    learning_rate : "constant", "invscaling", "optimal" or "adaptive"
        At step t: eta0; eta0 / t^power_t; about 1 / (alpha t); or eta0, divided by 5 at each stall.
    eta0 : float or None
        A given rate that diverges is an error. None is 0.01, lowered with a warning if it diverges.
    power_t : float
    max_iter : int
        The most epochs.
    tol, n_iter_no_change : float or None, and int
        Stop after that many epochs in a row that each gain less than `tol`. None never stops.
    early_stopping, validation_fraction : bool, and float
        Measure that gain by the score on this share of the rows, which is held out.
    shuffle, random_state : bool, and int, RandomState or None
        Whether each epoch has a new order of rows, and the seed.
    average : bool or int
        Give the average coefficients of all steps, or of those from this one on.
    warm_start : bool
        Start from the last fit.
    record_steps : bool
        Keep `step_losses_` (before each step), `step_coefs_` and `step_intercepts_` (after it).
    fit_intercept, threads : see `schuss.estimators`
    """

    loss: str = "squared_error"

    _rules: ClassVar = RULES | {"loss": inputs.one_of(*REGRESSION_LOSSES)}

    @all_or_nothing
    def partial_fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """One pass over more rows, continuing the schedule."""
        data = self._read(X, y, sample_weight, reset=not hasattr(self, "coef_"))
        return self._fit(data, None, partial=True)

    def _fit(self, data: Data, start: Fit | None, partial: bool) -> Self:
        self._keep(data.design, self._train(data, start, partial), flat=True)
        self.intercept_ = np.atleast_1d(self.intercept_)
        return self


@parameters
class SGDClassifier(LinearClassifier, GradientDescent):
    """A linear support vector machine by default. Many classes are each fitted against the rest.

    Parameters
    ----------
    loss : "hinge", "log_loss", "modified_huber", "squared_hinge", "perceptron", or a regressor's
        "log_loss" and "modified_huber" give probabilities.
    class_weight : dict from label to weight, "balanced" or None

    The others are those of `SGDRegressor`.
    """

    loss: str = "hinge"
    _: KW_ONLY
    learning_rate: str = "optimal"
    power_t: float = 0.5
    n_jobs: int | None = None
    class_weight: Any = None

    _rules: ClassVar = RULES | {"loss": inputs.one_of(*MARGIN_LOSSES, *REGRESSION_LOSSES)}

    @all_or_nothing
    def partial_fit(self, X: Any, y: Any, classes: Any = None, sample_weight: Any = None) -> Self:
        """One pass over more rows. The first call needs all the `classes` that can occur."""
        first = not hasattr(self, "coef_")
        if first and classes is None:
            raise SchussError("classes must be passed on the first call to partial_fit.")
        if not (first or classes is None or np.array_equal(np.unique(classes), self.classes_)):
            raise SchussError(
                f"classes={classes} is not the same as before: {self.classes_.tolist()}."
            )
        if isinstance(self.class_weight, str):
            raise SchussError("class_weight='balanced' needs all rows; give partial_fit a dict.")
        data = self._read(X, y, sample_weight, classes if first else self.classes_, reset=first)
        return self._fit(data, None, partial=True)

    def _fit(self, data: Data, start: Fit | None, partial: bool) -> Self:
        if self.loss not in MARGIN_LOSSES:
            data = data._replace(targets=2 * data.targets - 1)
        self._keep(data.design, self._train(data, start, partial), flat=False)
        return self

    def _link(self) -> str:
        if self.loss != "log_loss":
            raise SchussError(
                f"A Model gives probabilities, which loss={self.loss!r} does not. "
                "Use SGDClassifier(loss='log_loss')."
            )
        return "one_vs_rest"

    def _has_probabilities(self) -> bool:
        return self.loss in ("log_loss", "modified_huber")

    @available_if(_has_probabilities)
    def predict_proba(self, X: Any) -> np.ndarray:
        """For the losses "log_loss" and "modified_huber". Columns follow `classes_`."""
        scores = self._scores(X)
        scores = scores * [-1, 1] if scores.shape[1] == 1 else scores
        if self.loss == "log_loss":
            return SOFTMAX.value(-softplus(-scores), 0)
        shares = np.clip(scores, -1, 1) + 1
        shares[~shares.any(axis=1)] = 1
        return shares / shares.sum(axis=1, keepdims=True)

    @available_if(_has_probabilities)
    def predict_log_proba(self, X: Any) -> np.ndarray:
        with np.errstate(divide="ignore"):
            return np.log(self.predict_proba(X))

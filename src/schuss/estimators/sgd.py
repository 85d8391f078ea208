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
from schuss.linear.design import Design


@parameters
class SGDRegressor(LinearRegressor, GradientDescent):
    """Minimises the mean loss + alpha times the penalty. Squared error is halved.

    See `GradientDescent` for batches, the record of steps and what happens on divergence.
    """

    loss: str = "squared_error"

    _rules: ClassVar = RULES | {"loss": inputs.one_of(*REGRESSION_LOSSES)}

    @all_or_nothing
    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        return self._fit(X, y, sample_weight, partial=False)

    @all_or_nothing
    def partial_fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """One pass over more rows, continuing the schedule."""
        return self._fit(X, y, sample_weight, partial=True)

    def _fit(self, x: Any, y: Any, sample_weight: Any, partial: bool) -> Self:
        reset = not (partial and hasattr(self, "coef_"))
        design, targets, weights, _ = self._read(x, y, sample_weight, reset)
        self._keep(design, self._train(design, targets, weights, partial), flat=True)
        self.intercept_ = np.atleast_1d(self.intercept_)
        return self


@parameters
class SGDClassifier(LinearClassifier, GradientDescent):
    """A linear support vector machine by default. Many classes are each fitted against the rest.

    See `GradientDescent` for batches, the record of steps and what happens on divergence.
    """

    loss: str = "hinge"
    _: KW_ONLY
    learning_rate: str = "optimal"
    power_t: float = 0.5
    n_jobs: int | None = None
    class_weight: Any = None

    _rules: ClassVar = RULES | {"loss": inputs.one_of(*MARGIN_LOSSES, *REGRESSION_LOSSES)}

    @all_or_nothing
    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        return self._fit(*self._read(X, y, sample_weight), partial=False)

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
        read = self._read(X, y, sample_weight, classes if first else self.classes_, reset=first)
        return self._fit(*read, partial=True)

    def _fit(
        self, design: Design, targets: np.ndarray, weights: np.ndarray | None, partial: bool
    ) -> Self:
        signed = targets if self.loss in MARGIN_LOSSES else 2 * targets - 1
        self._keep(design, self._train(design, signed, weights, partial), flat=False)
        return self

    def _link(self, classes: int) -> str:
        if self.loss != "log_loss":
            raise SchussError(
                f"A Model gives probabilities, which loss={self.loss!r} does not. "
                "Use SGDClassifier(loss='log_loss')."
            )
        return "logit" if classes == 2 else "one_vs_rest"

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

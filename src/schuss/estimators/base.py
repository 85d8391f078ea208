"""What all the linear estimators share: reading input, holding a fit, scoring and the summary."""

import warnings
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import wraps
from typing import Any, ClassVar, Self, TypeVar, cast, dataclass_transform

import numpy as np
import scipy.sparse
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.exceptions import ConvergenceWarning, NotFittedError

from schuss.errors import SchussError
from schuss.estimators.inputs import (
    Rule,
    check_parameters,
    read_classes,
    read_matrix,
    read_targets,
    read_weights,
)
from schuss.linear.blas import one_blas_thread
from schuss.linear.data import Data, class_targets
from schuss.linear.design import Design
from schuss.linear.problem import Fit
from schuss.linear.summary import Summary

Method = TypeVar("Method", bound=Callable[..., Any])


@dataclass_transform()
def parameters(cls: Any) -> Any:
    """Write the constructor, which only stores its arguments, from the class's fields."""
    return dataclass(cls, eq=False, repr=False)


def all_or_nothing(fit: Method) -> Method:
    """A fit that fails must not leave its classes and columns beside the old coefficients."""

    @wraps(fit)
    def guarded(self: Any, *arguments: Any, **keywords: Any) -> Any:
        before = dict(vars(self))
        try:
            return fit(self, *arguments, **keywords)
        except BaseException:
            self.__dict__ = before
            raise

    return cast(Method, guarded)


class LinearModel(BaseEstimator):
    _rules: ClassVar[dict[str, Rule]] = {}
    _several_targets: ClassVar[bool] = False
    _meaning: ClassVar[str] = ""  # of a coefficient, where it is not in the target's units

    def _design(self, x: Any, reset: bool = True) -> Design:
        check_parameters(self)
        return self._as_design(read_matrix(self, x, reset))

    def _as_design(self, matrix: Any) -> Design:
        return Design.of(matrix, bool(self.fit_intercept), self.threads)

    def _keep(self, design: Design, fit: Fit, flat: bool) -> None:
        """`flat` drops the axis of outputs."""
        coef, intercept = design.restore(fit.coef), fit.intercept
        design.require_finite(coef)
        self.coef_: np.ndarray = coef[0] if flat else coef
        self.intercept_: Any = intercept[0] if flat else intercept
        self.n_iter_: Any = fit.iterations
        self._covariance, self._separated = fit.covariance, fit.separated
        if fit.covariance and design.sparse:
            self._covariance = fit.covariance.take(np.argsort(design.order))
        if not fit.converged:
            message = f"{type(self).__name__} stopped before converging. Raise max_iter or tol."
            warnings.warn(message, ConvergenceWarning, stacklevel=4)

    def _fitted(self) -> Fit:
        """What `_keep` was given, in the caller's order of columns."""
        self._require_fitted()
        coef, intercept = np.atleast_2d(self.coef_), np.atleast_1d(self.intercept_)
        return Fit(coef, intercept, covariance=self._covariance, separated=self._separated)

    def _warm_start(self, data: Data) -> Fit | None:
        if not (self.warm_start and hasattr(self, "coef_")):
            return None
        design, coef = data.design, np.atleast_2d(self.coef_)
        if coef.shape != (len(data.targets), design.width):
            return None
        return Fit(coef[:, design.order], np.atleast_1d(self.intercept_) * design.intercept)

    def _is_unpenalised(self) -> bool:
        return not hasattr(self, "alphas") and not np.any(getattr(self, "alpha", 0))

    def _link(self) -> str | None:
        """How a `Model` turns scores into predictions, if not in the task's usual way."""
        return None

    def _require_fitted(self) -> None:
        if not hasattr(self, "coef_"):
            raise NotFittedError(f"This {type(self).__name__} is not fitted yet. Call fit first.")

    def _scores(self, x: Any) -> np.ndarray:
        """(rows, outputs)"""
        self._require_fitted()
        x, coef = read_matrix(self, x, reset=False), np.atleast_2d(self.coef_)
        if scipy.sparse.issparse(x):
            scores = x @ coef.T
        else:
            with one_blas_thread():
                scores = Design.of(x, False, self.threads).times(coef).T
        if not np.isfinite(scores).all():
            Design.of(x).require_finite(scores)
        return scores + self.intercept_

    def summary(self, names: Sequence[str] | None = None, confidence: float = 0.95) -> Summary:
        """The coefficients by name.

        Unpenalised least-squares and logistic fits also get standard errors, p-values, and
        intervals at this `confidence`. `names` defaults to the columns of the frame that was
        fitted, else to x0, x1, ...
        """
        fitted = self._fitted()
        outputs, width = fitted.coef.shape
        if names is None:
            names = getattr(self, "feature_names_in_", [f"x{j}" for j in range(width)])
        if np.ndim(names) == 0:
            raise SchussError(f"names must be a list with a name for each column, not {names!r}.")
        if len(names) != width:
            raise SchussError(f"The model has {width} columns, but {len(names)} names were given.")
        title, intercept = type(self).__name__ + self._meaning, bool(self.fit_intercept)
        labels = getattr(self, "classes_", range(outputs))
        return Summary.of(title, names, fitted, intercept, labels, confidence=confidence)

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "coef_")

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        tags.target_tags.multi_output = self._several_targets
        return tags


class LinearRegressor(RegressorMixin, LinearModel):
    def _read(self, x: Any, y: Any, sample_weight: Any, reset: bool = True) -> Data:
        design = self._design(x, reset)
        y = read_targets(y, len(design), self._several_targets)
        return Data(design, np.atleast_2d(y.T), read_weights(sample_weight, len(design)))

    def _shape_intercept(self, y: Any) -> Self:
        """As in scikit-learn, a column of targets has a flat `coef_` but an array `intercept_`."""
        if np.asarray(y).ndim == 2:
            self.intercept_ = np.atleast_1d(self.intercept_)
        return self

    def predict(self, X: Any) -> np.ndarray:
        """Of shape (rows,), or (rows, targets) if there are several."""
        scores = self._scores(X)
        return scores[:, 0] if self.coef_.ndim == 1 else scores


class LinearClassifier(ClassifierMixin, LinearModel):
    def _read(
        self, x: Any, y: Any, sample_weight: Any, classes: Any = None, reset: bool = True
    ) -> Data:
        design = self._design(x, reset)
        self.classes_, codes, weights = read_classes(
            y, sample_weight, len(design), self.class_weight, classes
        )
        return Data(design, class_targets(codes, len(self.classes_)), weights)

    def decision_function(self, X: Any) -> np.ndarray:
        """For two classes, one score that is positive for `classes_[1]`; else one for each."""
        scores = self._scores(X)
        return scores[:, 0] if scores.shape[1] == 1 else scores

    def predict(self, X: Any) -> np.ndarray:
        """The label of each row."""
        codes = best_class(self._scores(X).T)
        return self.classes_[codes]


def best_class(scores: np.ndarray) -> np.ndarray:
    """Each row's class index, from scores of shape (outputs, rows)."""
    return (scores[0] > 0).astype(int) if len(scores) == 1 else scores.argmax(axis=0)

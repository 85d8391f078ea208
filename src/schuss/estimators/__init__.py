"""Estimators that keep scikit-learn's contract, and its names and meanings of parameters.

The linear ones take `X` of shape (rows, columns): float32 or float64 in any layout, a SciPy sparse
matrix or a frame of numbers. `y` and `sample_weight` have shape (rows,). They learn `coef_`,
`intercept_` and `n_iter_`, and have a `summary()`. All of them take:

fit_intercept : bool
    Whether to fit an intercept, which is never penalised.
threads : int or None
    By default, all the cores that the process may use. The result does not depend on it.

The solver is chosen from the data, so these are accepted and have no effect: `solver`,
`solver_options`, `precompute`, `selection`, `dual`, `intercept_scaling`, `gcv_mode`, `copy_X`,
`n_jobs`, `verbose` and, outside gradient descent, `random_state`.
"""

from typing import TYPE_CHECKING, Any

from schuss.estimators.generalised import (
    HuberRegressor,
    LogisticRegression,
    PoissonRegressor,
    QuantileRegressor,
)
from schuss.estimators.lasso import ElasticNet, ElasticNetCV, Lasso, LassoCV
from schuss.estimators.net import NetClassifier, NetRegressor
from schuss.estimators.ridge import LinearRegression, Ridge, RidgeCV
from schuss.estimators.sgd import SGDClassifier, SGDRegressor

if TYPE_CHECKING:
    from schuss.estimators.encoder import TableEncoder

__all__ = [
    "ElasticNet",
    "ElasticNetCV",
    "HuberRegressor",
    "Lasso",
    "LassoCV",
    "LinearRegression",
    "LogisticRegression",
    "NetClassifier",
    "NetRegressor",
    "PoissonRegressor",
    "QuantileRegressor",
    "Ridge",
    "RidgeCV",
    "SGDClassifier",
    "SGDRegressor",
    "TableEncoder",
]


def __getattr__(name: str) -> Any:
    """Only `TableEncoder` needs Polars, which is slow to import and unsafe to fork."""
    if name == "TableEncoder":
        from schuss.estimators.encoder import TableEncoder

        return TableEncoder
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")

"""Estimators that keep scikit-learn's contract, and its names and meanings of parameters."""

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

"""Estimators that keep scikit-learn's contract, and its names and meanings of parameters."""

from schuss.estimators.generalised import (
    HuberRegressor,
    LogisticRegression,
    PoissonRegressor,
    QuantileRegressor,
)
from schuss.estimators.lasso import ElasticNet, ElasticNetCV, Lasso, LassoCV
from schuss.estimators.ridge import LinearRegression, Ridge, RidgeCV

__all__ = [
    "ElasticNet",
    "ElasticNetCV",
    "HuberRegressor",
    "Lasso",
    "LassoCV",
    "LinearRegression",
    "LogisticRegression",
    "PoissonRegressor",
    "QuantileRegressor",
    "Ridge",
    "RidgeCV",
]

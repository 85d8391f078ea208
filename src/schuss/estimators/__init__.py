"""Estimators that keep scikit-learn's contract, and its names and meanings of parameters."""

from schuss.estimators.encoder import TableEncoder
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

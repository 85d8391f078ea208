"""What each value of `train`'s `model` argument asks for."""

import sys
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from schuss.errors import SchussError, did_you_mean
from schuss.model import linear, network_fitting
from schuss.model.learner import Learner, Problem
from schuss.model.networks import EnsembleLearner
from schuss.nn import Sequential

NAMES = ("net", *linear.NAMES)


@dataclass(frozen=True)
class Recipe:
    features: str  # the kind of learner that features are made for
    task: str | None  # if the model serves only one
    fit: Callable[[Problem], Learner]
    class_weight: Any = None  # that the model asks for, and leaves to `train`


def choose_recipe(model: Any, **fit_options: Any) -> Recipe:
    """`fit_options` are for a `Sequential`; None means that one was not given."""
    given = {name: value for name, value in fit_options.items() if value is not None}
    if isinstance(model, Sequential):
        task = network_fitting.task_of(model)
        return Recipe("net", task, lambda p: network_fitting.fit_sequential(p, model, given))
    if given:
        raise SchussError(f"{' and '.join(given)} can be given only when model is a Sequential.")
    if linear.is_linear(model):
        return Recipe("linear", linear.task_of(model), lambda p: linear.fit_linear(p, model))
    if isinstance(model, str) and model == "net":
        return Recipe("net", None, EnsembleLearner.fit)
    nets = sys.modules.get("schuss.estimators.net")  # without it, no such estimator can exist
    if nets and isinstance(model, nets.NetClassifier | nets.NetRegressor):
        task = "classification" if isinstance(model, nets.NetClassifier) else "regression"
        weights = getattr(model, "class_weight", None)
        return Recipe("net", task, lambda p: network_fitting.fit_estimator(p, model), weights)
    if isinstance(model, str):
        choices = f"Choose from {', '.join(NAMES)}.{did_you_mean(model, NAMES)}"
        raise SchussError(f"There is no model {model!r}. {choices}")
    raise SchussError(
        f"model must be one of {', '.join(NAMES)}, an nn.Sequential, or an instance of an "
        f"estimator from schuss.estimators, not {model!r}."
    )

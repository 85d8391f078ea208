"""What `train`'s `model` argument, and the arguments that go with it, ask for."""

import sys
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial
from numbers import Real
from typing import Any

from schuss.errors import SchussError
from schuss.features.checks import choice, whole
from schuss.model import linear
from schuss.model.learner import Learned, Problem

NAMES = ("net", *linear.NAMES, "knn")

FOR_ENSEMBLE = ("effort", "time_budget", "settings")
FOR_SEQUENTIAL = ("epochs", "batch_size", "callbacks")
FOR_LOSS = ("loss", "quantile")


@dataclass(frozen=True)
class Recipe:
    name: str  # "net", "linear", "knn", "sequential" or "estimator"
    features: str  # the kind of learner that features are made for
    task: str | None  # if the model serves only one
    fit: Callable[..., Learned]  # takes a `Problem`; the ensemble's also takes its arguments
    class_weight: Any = None  # that the model asks for, and leaves to `train`
    weighs_classes: bool = False  # whether the model applies class weights of its own
    clips_outliers: bool = False  # whether features should, since one would sway the whole fit


def choose_recipe(model: Any, **arguments: Any) -> Recipe:
    """An argument of None was not given."""
    given = {name: value for name, value in arguments.items() if value is not None}
    name = model if isinstance(model, str) else None
    if name is not None:
        choice("model", name, NAMES)
    is_sequential = _is_instance(model, "schuss.nn", "Sequential")
    of_neighbours = given.pop("settings", {}) if name == "knn" else None
    for group, suits, kind in [
        (FOR_ENSEMBLE, name == "net", "'net'"),
        (FOR_SEQUENTIAL, is_sequential, "a Sequential"),
        (FOR_LOSS, name in ("net", "linear"), "'net' or 'linear'"),
    ]:
        if not suits and (unsuited := [each for each in group if each in given]):
            raise SchussError(f"{' and '.join(unsuited)} can be given only when model is {kind}.")
    if given.keys() & FOR_LOSS:
        given |= _loss(given.get("loss", "quantile"), given.get("quantile"))
    if name == "net":
        return _ensemble(given)
    if name == "knn":
        return _neighbours(of_neighbours)
    if is_sequential:
        return _sequential(model, given)
    if linear.is_linear(model):
        if given.get("loss", "squared") != "squared":
            model = _linear_estimator(**given)
        task = "regression" if given else linear.task_of(model)
        fit = partial(_fit_linear, model=model)
        clips, weighs = name in ("ridge", "lasso"), getattr(model, "class_weight", None) is not None
        return Recipe("linear", "linear", task, fit, weighs_classes=weighs, clips_outliers=clips)
    if _is_instance(model, "schuss.estimators.net", "NetClassifier"):
        return _net_estimator(model, "classification")
    if _is_instance(model, "schuss.estimators.net", "NetRegressor"):
        return _net_estimator(model, "regression")
    raise SchussError(
        f"model must be one of {', '.join(NAMES)}, an nn.Sequential, or an instance of an "
        f"estimator from schuss.estimators, not {model!r}."
    )


def _is_instance(model: Any, module: str, kind: str) -> bool:
    """Without loading the module, here and below: a linear model starts sooner without networks."""
    return isinstance(model, getattr(sys.modules.get(module), kind, ()))


def _loss(loss: str, quantile: float | None) -> dict[str, Any]:
    from schuss.nn.tabular import LOSSES

    choice("loss", loss, list(LOSSES))
    if quantile is None:
        return {"loss": loss, "quantile": 0.5}
    if loss != "quantile":
        raise SchussError(f"quantile goes with the quantile loss, not with the {loss} loss.")
    if not isinstance(quantile, Real) or not 0 < quantile < 1:
        raise SchussError(f"quantile must lie between 0 and 1, not {quantile!r}.")
    return {"loss": loss, "quantile": float(quantile)}


def _ensemble(given: dict[str, Any]) -> Recipe:
    from schuss.model.networks.fitting import fit_ensemble
    from schuss.nn.tabular import EFFORTS

    choice("effort", given.get("effort", "default"), list(EFFORTS))
    if not isinstance(settings := given.get("settings", {}), Mapping):
        raise SchussError(f"settings must be a dict such as {{'width': 256}}, not {settings!r}.")
    given.pop("time_budget", None)  # what is left of it comes with the problem
    task = "regression" if "loss" in given else None
    return Recipe("net", "net", task, partial(fit_ensemble, **given))


def _sequential(design: Any, options: dict[str, Any]) -> Recipe:
    from schuss.model.networks.fitting import fit_sequential, task_of

    fit = partial(fit_sequential, design=design, options=options)
    return Recipe("sequential", "net", task_of(design), fit)


def _net_estimator(estimator: Any, task: str) -> Recipe:
    from schuss.model.networks.fitting import fit_estimator

    fit = partial(fit_estimator, estimator=estimator)
    return Recipe("estimator", "net", task, fit, getattr(estimator, "class_weight", None))


def _neighbours(settings: Any) -> Recipe:
    from schuss.model.neighbours.fitting import fit_neighbours  # loads Numba

    if not isinstance(settings, Mapping) or settings.keys() - {"k"}:
        raise SchussError(f"The one setting of knn is k, as in {{'k': 5}}, not {settings!r}.")
    k = whole("k", settings["k"], 1) if settings else None
    return Recipe("knn", "linear", None, partial(fit_neighbours, k=k), clips_outliers=True)


def _fit_linear(problem: Problem, model: Any) -> Learned:
    return linear.fit_linear(problem, model), None


def _linear_estimator(loss: str, quantile: float) -> Any:
    from schuss.estimators import generalised

    if loss == "huber":
        return generalised.HuberRegressor(alpha=0)
    if loss == "poisson":
        return generalised.PoissonRegressor(alpha=0)
    return generalised.QuantileRegressor(quantile=quantile, alpha=0)

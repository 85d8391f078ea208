"""Fit a linear model to more training rows than memory holds, by passes over their parts."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import reduce
from operator import add
from typing import Any, Protocol

import numpy as np

from schuss.errors import SchussError
from schuss.features.layout import Layout
from schuss.linear import streamed
from schuss.linear.automatic import FINAL, fit_best
from schuss.linear.blas import one_blas_thread
from schuss.linear.data import Data
from schuss.linear.design import Design
from schuss.linear.moments import DesignMoments
from schuss.linear.objective import likelihood_of
from schuss.linear.problem import Penalty, Stop
from schuss.memory import Budget
from schuss.model import linear_fitting
from schuss.model.learner import Problem
from schuss.model.linear import LinearLearner
from schuss.model.linear_fitting import Outcome, Terms
from schuss.model.linear_statistics import FitSettings, Statistics
from schuss.row_cache import Rows

_BYTES_FOR_EACH_PAIR = 320  # of terms: a few dozen cross-product matrices are alive at a time
_ALWAYS_ALLOWED = 1_000  # terms


class LinearBulk(Protocol):
    """All the training rows. Each lies in a zone, and zones are the folds of cross-validation."""

    @property
    def rows(self) -> int: ...

    @property
    def is_by_time(self) -> bool: ...

    @property
    def budget(self) -> Budget: ...

    def map(self, function: Callable[..., Any], *shared: Any) -> Iterator[Any]:
        """`function(rows, zones, *shared)` for each part."""


@dataclass(frozen=True)
class _Preparation:
    """From encoded rows to what the solvers take."""

    terms: Terms
    layout: Layout
    intercept: bool
    classes: int

    def of(self, rows: Rows) -> Data:
        encoded, target, weight = rows
        kept = self.terms.select(encoded, self.layout, self.intercept)
        design = Design.of(kept, self.intercept, threads=1)
        return linear_fitting.as_data(design, target, weight, self.classes)


@dataclass(frozen=True)
class _Parts:
    bulk: LinearBulk
    preparation: _Preparation

    @property
    def rows(self) -> int:
        return self.bulk.rows

    def map(self, function: Callable[..., Any], *shared: Any) -> Iterator[Any]:
        return self.bulk.map(_on_part, self.preparation, function, shared)

    def moments_by_zone(self) -> list[DesignMoments]:
        zones: dict[int, DesignMoments] = {}
        for found in self.bulk.map(_moments_by_zone, self.preparation):
            zones |= {zone: zones[zone] + m if zone in zones else m for zone, m in found.items()}
        return [zones[zone] for zone in sorted(zones)]


@one_blas_thread()
def _on_part(
    rows: Rows,
    _: np.ndarray,
    preparation: _Preparation,
    function: Callable[..., Any],
    shared: tuple,
) -> Any:
    return function(preparation.of(rows), *shared)


@one_blas_thread()
def _moments_by_zone(
    rows: Rows, zones: np.ndarray, preparation: _Preparation
) -> dict[int, DesignMoments]:
    part, present = preparation.of(rows), np.flatnonzero(np.bincount(zones)).tolist()
    chosen = [np.flatnonzero(zones == zone) for zone in present] if present[1:] else [slice(None)]
    return dict(zip(present, map(part.moments, chosen), strict=True))


@one_blas_thread()
def _statistics(rows: Rows, _: np.ndarray, learner: LinearLearner) -> Statistics:
    return Statistics.of(learner, *rows, threads=1)


@one_blas_thread()
def fit_to_bulk(problem: Problem, model: Any, intercept: bool, baselines: bool) -> LinearLearner:
    bulk: LinearBulk = problem.bulk
    layout = problem.encoder.layout
    counts = [each.counts for each in (*layout.categories, *layout.bags)]
    terms = Terms.of(
        layout, np.concatenate([[bulk.rows] * len(layout.numbers), *counts]), baselines
    )
    _check_width(terms, layout, problem.classes, bulk.budget)
    preparation = _Preparation(terms, layout, intercept, problem.classes)
    sample = preparation.of((problem.encoded, problem.target, problem.weight))
    outcome = _fit(problem, model, sample, _Parts(bulk, preparation))
    learner = linear_fitting.as_learner(problem, outcome, terms, intercept)
    if not learner.is_updatable:
        return learner
    statistics = reduce(add, bulk.map(_statistics, learner))
    return linear_fitting.with_statistics(learner, statistics, problem.encoded)


def _fit(problem: Problem, model: Any, sample: Data, parts: _Parts) -> Outcome:
    zones = parts.moments_by_zone()
    moments, stop, description = reduce(add, zones), FINAL, "least squares"
    if problem.classes:
        return _fit_classes(problem, model, sample, parts, moments)
    if not isinstance(model, str):
        from schuss.estimators.inputs import check_parameters

        check_parameters(model)
        settings = linear_fitting.settings_of(model) or FitSettings()
        stop = Stop(model.tol, getattr(model, "max_iter", None) or FINAL.iterations)
        description = " ".join(repr(model).split())
    elif model == "linear":
        settings = FitSettings()
    else:
        folds = streamed.SummedFolds.of(sample, zones, parts.bulk.is_by_time)
        alpha = folds.best_alpha(parts.rows, l1_ratio=float(model == "lasso"))
        settings, description = linear_fitting.chosen(problem, model, alpha, moments.weight, folds)
    unit = moments.weight if settings.on_mean else 1.0
    penalty = Penalty(settings.l1 * unit, settings.l2 * unit, settings.positive)
    fitted = streamed.fit_squares(sample, parts, moments, penalty, stop)
    return Outcome(fitted, description, "identity", settings)


def _fit_classes(
    problem: Problem, name: str, sample: Data, parts: _Parts, moments: DesignMoments
) -> Outcome:
    link = linear_fitting.link_of(problem.classes)
    if name == "linear":
        fitted, shrunk = streamed.fit_logistic(sample, parts, moments)
        return linear_fitting.logistic_outcome(fitted, shrunk, moments.weight / parts.rows, link)
    folds = linear_fitting.folds_of(problem, sample)
    _, alpha = fit_best(folds, likelihood_of(sample.targets), l1_ratio=float(name == "lasso"))
    # The best alpha falls as 1 / rows for a ridge, and as the root of that for a lasso.
    share = sample.total_weight / moments.weight
    alpha *= math.sqrt(share) if name == "lasso" else share
    settings, description = linear_fitting.chosen(problem, name, alpha, moments.weight, folds)
    fitted, _ = streamed.fit_logistic(sample, parts, moments, Penalty(settings.l1, settings.l2))
    return Outcome(fitted, f"{description} of a sample", link, settings)


def _check_width(terms: Terms, layout: Layout, classes: int, budget: Budget) -> None:
    count = len(terms.kept) * (classes if classes > 2 else 1)
    most = max(math.isqrt(budget.for_data // _BYTES_FOR_EACH_PAIR), _ALWAYS_ALLOWED)
    if count > most:
        widest = max((*layout.categories, *layout.bags), key=lambda c: len(c.levels), default=None)
        cause = f" {widest.name!r} has {len(widest.levels) - 1:,} levels." if widest else ""
        raise SchussError(
            f"This linear model has {count:,} coefficients, and on a table that does not fit in "
            f"{budget} the limit is {most:,}.{cause} Raise memory (--memory), leave columns out, "
            "limit a category with max_levels or hashed, or use the model 'net'."
        )

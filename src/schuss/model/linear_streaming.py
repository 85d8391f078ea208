"""Fit a linear model to more training rows than memory holds, by passes over their parts."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import reduce
from operator import add
from typing import Any, Protocol

import numpy as np

from schuss.errors import SchussError
from schuss.features.layout import Layout
from schuss.linear import streamed
from schuss.linear.automatic import FINAL, fit_best
from schuss.linear.blas import one_blas_thread
from schuss.linear.design import Design, total_weight
from schuss.linear.moments import Moments
from schuss.linear.objective import class_targets
from schuss.linear.passes import OnePart
from schuss.linear.problem import Penalty, Stop
from schuss.linear.solve import likelihood_of
from schuss.memory import Budget
from schuss.model import linear_fitting
from schuss.model.evidence import Evidence, Method, most_terms
from schuss.model.learner import Problem
from schuss.model.linear import LinearLearner
from schuss.model.linear_fitting import Outcome, Terms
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
class _Columns:
    """From encoded rows to what the solvers take."""

    terms: Terms
    layout: Layout
    intercept: bool
    classes: int

    def of(self, rows: Rows) -> OnePart:
        encoded, target, weight = rows
        design = Design.of(
            self.terms.select(encoded, self.layout, self.intercept), self.intercept, 1
        )
        targets = class_targets(target, self.classes) if self.classes else target[None]
        return OnePart(design, targets, weight)


@dataclass(frozen=True)
class _Parts:
    bulk: LinearBulk
    columns: _Columns

    @property
    def rows(self) -> int:
        return self.bulk.rows

    def map(self, function: Callable[..., Any], *shared: Any) -> Iterator[Any]:
        return self.bulk.map(_on_part, self.columns, function, shared)

    def moments_by_zone(self) -> list[Moments]:
        zones: dict[int, Moments] = {}
        for found in self.bulk.map(_moments_by_zone, self.columns):
            zones |= {zone: zones[zone] + m if zone in zones else m for zone, m in found.items()}
        return [zones[zone] for zone in sorted(zones)]


@one_blas_thread()
def _on_part(
    rows: Rows, _: np.ndarray, columns: _Columns, function: Callable[..., Any], shared: tuple
) -> Any:
    return next(columns.of(rows).map(function, *shared))


@one_blas_thread()
def _moments_by_zone(rows: Rows, zones: np.ndarray, columns: _Columns) -> dict[int, Moments]:
    part, present = columns.of(rows), np.flatnonzero(np.bincount(zones)).tolist()
    chosen = [np.flatnonzero(zones == zone) for zone in present] if present[1:] else [slice(None)]
    each = (Moments.of(part.design, part.targets, part.weights, rows) for rows in chosen)
    return dict(zip(present, each, strict=True))


@one_blas_thread()
def _evidence(rows: Rows, _: np.ndarray, learner: LinearLearner) -> Evidence | None:
    return Evidence.of(learner, *rows, threads=1)


@one_blas_thread()
def fit_to_bulk(problem: Problem, model: Any, intercept: bool, baselines: bool) -> LinearLearner:
    bulk: LinearBulk = problem.bulk
    layout = problem.encoder.layout
    counts = [each.counts for each in (*layout.categories, *layout.bags)]
    terms = Terms.of(
        layout, np.concatenate([[bulk.rows] * len(layout.numbers), *counts]), baselines
    )
    _check_width(terms, layout, problem.classes, bulk.budget)
    columns = _Columns(terms, layout, intercept, problem.classes)
    sample = columns.of((problem.encoded, problem.target, problem.weight))
    outcome = _fit(problem, model, sample, _Parts(bulk, columns))
    learner = linear_fitting.as_learner(problem, outcome, terms, intercept)
    if len(learner.coef) > most_terms(len(learner.intercept)):
        return replace(learner, method=None)
    evidence = reduce(add, bulk.map(_evidence, learner))
    method = linear_fitting.completed(outcome, terms, *evidence.sums / bulk.rows).method
    return replace(
        learner, method=method, evidence=evidence.discreet(learner.coef, problem.encoded)
    )


def _fit(problem: Problem, model: Any, sample: OnePart, parts: _Parts) -> Outcome:
    zones = parts.moments_by_zone()
    moments, stop, description = reduce(add, zones), FINAL, "least squares"
    if problem.classes:
        return _fit_classes(problem, model, sample, parts, moments)
    if not isinstance(model, str):
        from schuss.estimators.inputs import check_parameters

        check_parameters(model)
        method = linear_fitting.method_of(model) or Method()
        stop = Stop(model.tol, getattr(model, "max_iter", None) or FINAL.iterations)
        description = " ".join(repr(model).split())
    elif model == "linear":
        method = Method()
    else:
        folds = streamed.SummedFolds.of(sample, zones, parts.bulk.is_by_time)
        alpha = folds.best_alpha(parts.rows, l1_ratio=float(model == "lasso"))
        method, description = linear_fitting.chosen(problem, model, alpha, moments.weight, folds)
    unit = moments.weight if method.on_mean else 1.0
    penalty = Penalty(method.l1 * unit, method.l2 * unit, method.positive)
    fitted = streamed.fit_squares(sample, parts, moments, penalty, stop)
    return Outcome(fitted, description, "identity", method)


def _fit_classes(
    problem: Problem, name: str, sample: OnePart, parts: _Parts, moments: Moments
) -> Outcome:
    link = "softmax" if problem.classes > 2 else "logit"
    if name == "linear":
        fitted, shrunk = streamed.fit_logistic(sample, parts, moments)
        return linear_fitting.logistic_outcome(fitted, shrunk, moments.weight / parts.rows, link)
    folds = linear_fitting.folds_of(problem, sample.design, sample.targets)
    _, alpha = fit_best(folds, likelihood_of(sample.targets), l1_ratio=float(name == "lasso"))
    # The best alpha falls as 1 / rows for a ridge, and as the root of that for a lasso.
    share = total_weight(sample.design, sample.weights) / moments.weight
    alpha *= math.sqrt(share) if name == "lasso" else share
    method, description = linear_fitting.chosen(problem, name, alpha, moments.weight, folds)
    fitted, _ = streamed.fit_logistic(sample, parts, moments, Penalty(method.l1, method.l2))
    return Outcome(fitted, f"{description} of a sample", link, method)


def _check_width(terms: Terms, layout: Layout, classes: int, budget: Budget) -> None:
    count = len(terms.kept) * (classes if classes > 2 else 1)
    most = max(math.isqrt(budget.for_data // _BYTES_FOR_EACH_PAIR), _ALWAYS_ALLOWED)
    if not count:
        raise SchussError("No column varies in the training rows, so there is nothing to fit.")
    if count > most:
        widest = max((*layout.categories, *layout.bags), key=lambda c: len(c.levels), default=None)
        cause = f" {widest.name!r} has {len(widest.levels) - 1:,} levels." if widest else ""
        raise SchussError(
            f"This linear model has {count:,} coefficients, and on a table that does not fit in "
            f"{budget} the limit is {most:,}.{cause} Raise memory (--memory), leave columns out, "
            "limit a category with max_levels or hashed, or use the model 'net'."
        )

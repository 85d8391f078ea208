"""Fit a linear model again, to the statistics of its earlier rows together with new rows."""

from dataclasses import dataclass, replace
from operator import add

import numpy as np

from schuss.engine.losses import SQUARED
from schuss.errors import SchussError
from schuss.features import Layout
from schuss.linear.blas import one_blas_thread
from schuss.linear.data import Data
from schuss.linear.design import Design
from schuss.linear.hessian import Cholesky
from schuss.linear.moments import DesignMoments
from schuss.linear.objective import Objective
from schuss.linear.problem import Covariance, Fit, Penalty, Stop
from schuss.linear.solve import fit
from schuss.model.learner import Learned, Problem
from schuss.model.linear import LinearLearner
from schuss.model.linear_fitting import Outcome, Terms, as_learner
from schuss.model.linear_statistics import (
    FitSettings,
    Statistics,
    most_terms,
    objective_of,
    working_moments,
)

_ROUNDING = 1e-14  # of the largest eigenvalue of the terms' correlations
_DAMPING = 1e-10  # of the correlations, so that dependent terms share their effect
_MOST_STEPS, _SMALLEST_MOVE = 50, 1e-3  # of the new rows' scores, as a root mean square
_AGAIN = "Train it again on the old and the new rows together"


def check_updatable(learner: LinearLearner, terms: int) -> None:
    if learner.settings is None:
        raise SchussError(
            f"This model ({learner.description}) cannot be updated: no summary can stand in for "
            f"its training rows. {_AGAIN}. Least squares, ridge, lasso, elastic net, logistic "
            "and Poisson regression can be updated, unless the estimator has a class_weight, or "
            "has no penalty and classes that some terms separate."
        )
    if learner.statistics is None or terms > most_terms(len(learner.intercept)):
        raise SchussError(
            f"With {terms:,} terms this linear model cannot be updated, since it keeps the "
            f"statistics of at most {most_terms(len(learner.intercept)):,}. {_AGAIN}, or limit "
            "its categories with max_levels."
        )


@one_blas_thread()
def update_linear(problem: Problem, learner: LinearLearner, layout: Layout) -> Learned:
    """`layout` is that of the learner. The problem's may have more flags and levels."""
    ends, sizes = _groups(layout)
    before = np.repeat(ends, _groups(problem.encoder.layout)[1] - sizes)
    check_updatable(learner, len(learner.coef) + len(before))
    assert learner.settings is not None and learner.statistics is not None
    settings = learner.settings
    old = learner.statistics.with_terms(before, problem.encoded.dense.shape[1])
    if settings.shrunk is not None:  # A new level may well have rows of one class only.
        is_shrunk = np.insert(np.isin(np.arange(len(learner.coef)), settings.shrunk), before, True)
        is_shrunk |= old.counts == 0
        settings = replace(settings, shrunk=tuple(np.flatnonzero(is_shrunk).tolist()))
    if learner.link == "log" and (lowest := problem.target.min()) < 0:
        raise SchussError(f"A Poisson model cannot learn the negative target {lowest:g}.")

    encoded, weight = problem.encoded, problem.weight
    objective = objective_of(learner, encoded, problem.target, weight, problem.threads)
    coef = np.insert(learner.coef.T, before, 0, axis=1) * (old.counts > 0)
    new = working_moments(objective, coef, learner.intercept)
    solver = _Solver.of(settings, old + Statistics.of_moments(new, encoded, weight), problem)
    if objective.loss is not SQUARED:
        new = _descend(solver, objective, old.moments(), Fit(coef, learner.intercept), new)
    statistics = old + Statistics.of_moments(new, encoded, weight)

    fitted = solver.solve(statistics.moments(), roughly=learner.link == "softmax")
    fitted = replace(fitted, covariance=solver.covariance(fitted, statistics, learner.link))
    shrunk, notes = None if settings.shrunk is None else solver.ridge > 0, []
    if shrunk is not None and shrunk.any():
        notes.append(f"{shrunk.sum():,} terms have a mild ridge penalty and no standard errors.")
    outcome = Outcome(fitted, learner.description, learner.link, settings, notes, shrunk)
    updated = as_learner(problem, outcome, solver.terms, settings.intercept)
    return replace(updated, statistics=statistics.anonymised(updated.coef, encoded)), None


def _groups(layout: Layout) -> tuple[np.ndarray, np.ndarray]:
    """Where the numbers and the terms of each category and bag end, and how many they are."""
    levels = [len(each.levels) for each in (*layout.categories, *layout.bags)]
    sizes = np.array([len(layout.numbers), *levels])
    return sizes.cumsum(), sizes


@dataclass(frozen=True)
class _Solver:
    """Penalised least squares from moments. Its fits are of the terms that are kept."""

    settings: FitSettings
    terms: Terms
    l1: float
    ridge: np.ndarray
    units: np.ndarray  # in which the penalty measures each term
    shift: np.ndarray  # of each term, back to where it is really 0, if there is no intercept

    @classmethod
    def of(cls, settings: FitSettings, statistics: Statistics, problem: Problem) -> "_Solver":
        layout, chosen = problem.encoder.layout, list(settings.standardised)
        terms = Terms.of(layout, statistics.counts, settings.baselines)
        strength = statistics.total_weight if settings.on_mean else 1.0
        ridge = np.full(len(terms.kept), settings.l2 * strength)
        units, shift = np.ones(len(terms.kept)), np.zeros(len(terms.kept))
        if settings.shrunk is not None:
            ridge *= np.isin(terms.kept, settings.shrunk)
        elif settings.l1 or settings.l2:  # as if they had been standardised on all the rows
            means = statistics.sums[chosen] / statistics.rows
            units[chosen] = np.sqrt(statistics.sums_of_squares[chosen] / statistics.rows - means**2)
        if not settings.intercept:
            shift[: len(layout.numbers)] = layout.centres / layout.scales
        return cls(settings, terms, settings.l1 * strength, ridge, units, shift)

    def solve(self, moments: list[DesignMoments], roughly: bool = False) -> Fit:
        """A rough fit has no standard errors, and fewer digits where terms are dependent."""
        is_direct = roughly and self.settings.intercept and not (self.l1 or self.settings.positive)
        solve_one = _direct if is_direct else self._from_rows
        fitted = Fit.stacked([solve_one(self._penalised(each)) for each in moments])
        return replace(fitted, coef=fitted.coef / self.units)

    def _penalised(self, moments: DesignMoments) -> DesignMoments:
        chosen, units = np.append(self.terms.kept, -1), np.append(self.units, 1)
        scatter = moments.scatter[np.ix_(chosen, chosen)] / units / units[:, None]
        scatter += np.diag(np.append(self.ridge, 0))
        mean = (moments.mean[chosen] + np.append(self.shift, 0)) / units
        return DesignMoments(moments.weight, mean, scatter)

    def _from_rows(self, moments: DesignMoments) -> Fit:
        rows = rows_with_moments(moments)
        design = Design.of(np.ascontiguousarray(rows[:, :-1]), self.settings.intercept, threads=1)
        weights = np.full(len(rows), moments.weight / len(rows))
        penalty = Penalty(self.l1, 0, self.settings.positive)
        return fit(
            Data(design, rows[:, -1:].T.copy(), weights), SQUARED, penalty, Stop(1e-12, 100_000)
        )

    def covariance(self, fitted: Fit, statistics: Statistics, link: str) -> Covariance | None:
        """The solver counted the stand-in rows, not the real ones."""
        found = fitted.covariance
        if found is None or link == "log" or (self.settings.l2 and self.settings.shrunk is None):
            return None
        if link == "logit":
            return replace(found, scale=np.ones(1), degrees_of_freedom=np.inf)
        freedom = statistics.rows - (found.root.shape[2] - 1) - self.settings.intercept
        if freedom <= 0:
            return None
        scale = found.scale * np.sqrt(found.degrees_of_freedom / freedom)
        return replace(found, scale=scale, degrees_of_freedom=freedom)

    def in_full(self, fitted: Fit) -> Fit:
        coef = np.zeros((len(fitted.coef), len(self.terms.names)))
        coef[:, self.terms.kept] = fitted.coef
        return Fit(coef, fitted.intercept + fitted.coef @ self.shift)

    def penalty(self, full: Fit) -> float:
        coef = full.coef[:, self.terms.kept] * self.units
        return float(self.l1 * np.abs(coef).sum() + (self.ridge * coef**2).sum() / 2)


def _direct(moments: DesignMoments) -> Fit:
    gram = moments.scatter[:-1, :-1]
    coef = Cholesky(gram, _DAMPING * gram.diagonal()).solve(moments.scatter[-1:, :-1])
    return Fit(coef, moments.intercepts(coef))


def rows_with_moments(moments: DesignMoments) -> np.ndarray:
    """A few rows that have these moments if they share the weight equally.

    With them, the solvers that take rows serve here too, with their care for dependent columns.
    """
    gram, cross = moments.scatter[:-1, :-1], moments.scatter[-1, :-1]
    lengths = np.sqrt(np.maximum(gram.diagonal(), 0))
    inverse = np.divide(1, lengths, out=np.zeros_like(lengths), where=lengths > 0)
    values, vectors = np.linalg.eigh(gram * inverse * inverse[:, None])
    real = values > _ROUNDING * values[-1]
    roots, vectors = np.sqrt(values[real]), vectors[:, real].T
    explained = vectors @ (cross * inverse) / roots
    root = np.zeros((len(roots) + 1, len(moments.mean)))
    root[:-1] = np.c_[roots[:, None] * vectors * lengths, explained]
    root[-1, -1] = np.sqrt(max(moments.scatter[-1, -1] - explained @ explained, 0))
    return moments.mean + np.vstack([root, -root]) * np.sqrt(len(root) / moments.weight)


def _descend(
    solver: _Solver,
    objective: Objective,
    old: list[DesignMoments],
    at: Fit,
    new: list[DesignMoments],
) -> list[DesignMoments]:
    """Reweighted least squares from `at`. Gives the new rows' working moments at the minimum."""

    def cost(fitted: Fit) -> float:
        with np.errstate(over="ignore", invalid="ignore"):
            total = objective.terms(objective.design.scores(fitted))[0] + solver.penalty(fitted)
        for moments, coef, intercept in zip(old, fitted.coef, fitted.intercept, strict=True):
            total += moments.weight * moments.mean_squared_errors(coef[None], intercept)[0] / 2
        return total

    least, blank = cost(at), Fit(0 * at.coef, 0 * at.intercept)
    if not least <= cost(blank):  # Rows on another scale can put the old fit far out on a tail.
        at, least = blank, cost(blank)
        new = working_moments(objective, at.coef, at.intercept)
    for _ in range(_MOST_STEPS):
        aim = solver.in_full(solver.solve([*map(add, old, new)], roughly=True))
        step = Fit(aim.coef - at.coef, aim.intercept - at.intercept)
        if np.mean(objective.design.scores(step) ** 2) < _SMALLEST_MOVE**2:
            break
        for length in 0.5 ** np.arange(40):
            trial = Fit(at.coef + length * step.coef, at.intercept + length * step.intercept)
            if (reached := cost(trial)) < least:
                break
        else:
            break
        at, least = trial, reached
        new = working_moments(objective, at.coef, at.intercept)
    return new

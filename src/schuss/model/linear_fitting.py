"""Fit a linear model to an encoded table, and word its coefficients in the user's terms."""

from dataclasses import dataclass, field, replace
from numbers import Integral
from typing import Any

import numpy as np

from schuss.encoded import Encoded
from schuss.engine.losses import SQUARED
from schuss.errors import SchussError
from schuss.features.layout import Layout
from schuss.linear.automatic import fit_best
from schuss.linear.blas import one_blas_thread
from schuss.linear.design import ALL, Design
from schuss.linear.inference import has_uncertainty
from schuss.linear.objective import Objective, class_targets
from schuss.linear.problem import Fit, Penalty, Stop
from schuss.linear.selection import Folds
from schuss.linear.separation import fit_despite_separation
from schuss.linear.solve import fit, likelihood_of
from schuss.linear.summary import INTERCEPT, UNIDENTIFIED, Summary
from schuss.model.learner import Problem, RowSplits
from schuss.model.linear import LinearLearner, task_of

_FOLDS = 5
_SMALL_TABLE = 300_000  # cells; such a table is expanded, and then needs no compiled code
_MEANINGS = {
    "identity": "in the target's units",
    "log": "in the log of the target's mean",
    "logit": "in log-odds of {positive}",
    "softmax": "in log-odds against the average class",
    "one_vs_rest": "in log-odds of each class against the others",
}


@dataclass(frozen=True)
class _Outcome:
    fit: Fit
    description: str
    link: str
    notes: list[str] = field(default_factory=list)
    shrunk: np.ndarray | None = None  # columns whose standard errors mean nothing


def fit_to_table(problem: Problem, model: Any) -> LinearLearner:
    layout, named = problem.encoder.layout, isinstance(model, str)
    intercept = named or model.fit_intercept
    # With no penalty, one level of each category must be the baseline for the others.
    baselines = model == "linear" if named else intercept and model._is_unpenalised()
    columns = _Columns.of(layout, problem.encoded, baselines)
    rows = columns.select(problem.encoded, layout, intercept)
    if not len(columns.kept):
        raise SchussError("No column varies in the training rows, so there is nothing to fit.")
    outcome = _fit_named(problem, model, rows) if named else _fit_estimator(problem, model, rows)

    coef = np.zeros((len(columns.names), len(outcome.fit.coef)))
    coef[columns.kept] = outcome.fit.coef.T
    start = len(layout.numbers)
    for counts in columns.counts:
        effects = coef[start : start + len(counts)]
        effects[counts == 0] = counts @ effects / counts.sum()  # unseen levels act as the average
        start += len(counts)
    level = outcome.fit.intercept
    if not intercept:
        level = layout.centres / layout.scales @ coef[: len(layout.numbers)]
    table = _summarise(problem, outcome, columns, intercept)
    return LinearLearner(
        coef, level, outcome.link, problem.encoded.levels, outcome.description, table
    )


@dataclass(frozen=True)
class _Columns:
    """The encoded columns with every level spelt out, and which of them get a coefficient."""

    names: list[str]
    kept: np.ndarray
    counts: list[np.ndarray]  # training rows at each level of each category
    baselines: list[str]

    @classmethod
    def of(cls, layout: Layout, encoded: Encoded, with_baselines: bool) -> "_Columns":
        names, kept = list(layout.numbers), [np.ones(len(layout.numbers), bool)]
        counts, baselines = [], []
        for category, codes in zip(layout.categories, encoded.codes.T, strict=True):
            level_names = [f"{category.name}={level}" for level in category.levels]
            counts.append(np.bincount(codes, minlength=len(level_names)))
            names += level_names
            kept.append(counts[-1] > 0)
            if with_baselines:
                kept[-1][counts[-1].argmax()] = False
                baselines.append(level_names[counts[-1].argmax()])
        names += [f"{bag.name} has {token}" for bag in layout.bags for token in bag.levels]
        if encoded.sparse is not None:
            kept.append(np.bincount(encoded.sparse.columns, minlength=encoded.sparse.width) > 0)
        return cls(names, np.flatnonzero(np.concatenate(kept)), counts, baselines)

    def select(self, encoded: Encoded, layout: Layout, centred: bool) -> Any:
        """The kept columns, as an array or as `Encoded` rows without codes."""
        dense = encoded.dense if centred else encoded.dense + layout.centres / layout.scales
        numbers = dense.shape[1]
        if len(self.kept) == numbers:
            return dense
        design = Design.of(replace(encoded, dense=dense))
        if len(dense) * design.width <= _SMALL_TABLE:
            return design.expanded(ALL)[:, self.kept]
        return Encoded(dense, encoded.codes[:, :0], (), design.columns(self.kept).sparse)


@one_blas_thread()
def _fit_named(problem: Problem, name: str, rows: Any) -> _Outcome:
    design, targets, weights = (
        Design.of(rows, True, problem.threads),
        problem.target[None],
        problem.weight,
    )
    loss, link = SQUARED, "identity"
    if problem.classes:
        targets = class_targets(problem.target, problem.classes)
        loss, link = likelihood_of(targets), "logit" if problem.classes == 2 else "softmax"
    if name == "linear" and not problem.classes:
        fitted = fit(design, targets, weights, loss, stop=Stop(1e-8, 100_000))
        return _Outcome(fitted, "least squares", link)
    if name == "linear":
        return _fit_logistic(Objective(design, targets, weights, loss), link)

    splits = _splits(problem, _FOLDS)
    folds = Folds.of_splits(design, targets, weights, splits)
    fitted, alpha = fit_best(folds, loss, l1_ratio=1.0 if name == "lasso" else 0.0)
    kind = f"{name} logistic regression" if problem.classes else name
    chosen = f"alpha {alpha:.3g} chosen by {len(splits)}-fold cross-validation"
    return _Outcome(fitted, f"{kind}, {chosen}", link)


def _splits(problem: Problem, count: int) -> RowSplits:
    """The only row of a class is never held out, which can leave a fold with nothing to score."""
    splits = [split for split in problem.folds(min(count, len(problem.target))) if len(split[1])]
    if not splits:
        raise SchussError(
            "There are too few rows to cross-validate a penalty. Use the model 'linear'."
        )
    return splits


def _fit_logistic(objective: Objective, link: str) -> _Outcome:
    design, weights = objective.design, objective.weights
    l2 = 1.0 if weights is None else float(weights.mean())
    if not has_uncertainty(design, len(objective.targets)):
        fitted = fit(design, objective.targets, weights, objective.loss, Penalty(l2=l2), Stop(1e-4))
        note = "With so many terms, all have a mild ridge penalty and no standard errors."
        return _Outcome(fitted, "logistic regression with a mild ridge penalty", link, [note])
    fitted, shrunk = fit_despite_separation(objective, l2)
    note = (
        f"{shrunk.sum():,} of {len(shrunk):,} terms separate the classes perfectly, so they have "
        "a mild ridge penalty and no standard errors."
    )
    return _Outcome(fitted, "logistic regression", link, [note] if shrunk.any() else [], shrunk)


def _fit_estimator(problem: Problem, model: Any, rows: Any) -> _Outcome:
    from sklearn.base import clone

    from schuss.estimators.inputs import named_class_weights

    name = type(model).__name__
    if (task_of(model) == "classification") != bool(problem.classes):
        other = "a regressor" if not problem.classes else "a classifier"
        raise SchussError(f"{name} is for {task_of(model)}. Use {other}, or set task=.")
    estimator, link = clone(model), model._link(problem.classes)
    settings = estimator.get_params()
    defaults = {"threads": problem.threads, "random_state": problem.seed}
    estimator.set_params(**{k: v for k, v in defaults.items() if settings.get(k, 0) is None})
    cv = settings.get("cv", ())
    if cv is None or isinstance(cv, Integral):  # consecutive folds would ignore time and groups
        count = _FOLDS if cv is None else int(cv)
        if count < 2:
            raise SchussError(f"{name}: cv must be at least 2 folds, not {count}.")
        estimator.set_params(cv=_splits(problem, count))
    if link == "log" and problem.target.min() < 0:
        raise SchussError(f"{name} cannot fit the negative target {problem.target.min():g}.")
    if isinstance(settings.get("class_weight"), dict):
        weights = named_class_weights(settings["class_weight"], list(problem.labels))
        estimator.set_params(class_weight=dict(enumerate(weights)))
    estimator.fit(rows, problem.target, problem.weight)
    coef, intercept = np.atleast_2d(estimator.coef_), np.atleast_1d(estimator.intercept_)
    fitted = Fit(coef, intercept, uncertainty=estimator._uncertainty)
    chosen = f", alpha {estimator.alpha_:.3g} chosen" if hasattr(estimator, "alpha_") else ""
    return _Outcome(fitted, " ".join(repr(model).split()) + chosen, link)


def _summarise(problem: Problem, outcome: _Outcome, columns: _Columns, intercept: bool) -> Summary:
    """Undo the standardising of numbers."""
    layout, fitted = problem.encoder.layout, outcome.fit
    numbers, width = len(layout.numbers), len(columns.kept)
    scales, zero = np.ones(width + 1), np.zeros(width)
    scales[:numbers], zero[:numbers] = layout.scales, -layout.centres / layout.scales
    values = np.column_stack([fitted.coef, fitted.intercept + fitted.coef @ zero]) / scales
    shown = np.arange(-1 if intercept else 0, width)
    errors, freedom, notes = None, np.inf, list(outcome.notes)
    if (uncertainty := fitted.uncertainty) is not None:
        notes += [UNIDENTIFIED] * bool(uncertainty.unidentified.any())
        if outcome.shrunk is not None:
            uncertainty = replace(
                uncertainty, unidentified=uncertainty.unidentified | outcome.shrunk
            )
        errors = (uncertainty.standard_errors(zero) / scales)[:, shown]
        freedom = uncertainty.degrees_of_freedom
    if columns.baselines:
        notes.insert(0, f"Levels are compared with {', '.join(columns.baselines)}.")
    meaning = _MEANINGS[outcome.link].format(
        positive=repr(problem.labels[-1:][0]) if problem.labels else ""
    )
    terms = [*(columns.names[column] for column in columns.kept), INTERCEPT]
    return Summary.of(
        f"Coefficients {meaning}, for one unit of each column",
        [terms[column] for column in shown],
        values[:, shown],
        errors,
        freedom,
        outputs=problem.labels if len(values) > 1 else (),
        notes=notes,
    )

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
from schuss.linear.design import ALL, Design, total_weight
from schuss.linear.inference import has_uncertainty
from schuss.linear.objective import Objective, class_targets
from schuss.linear.problem import Fit, Penalty, Stop
from schuss.linear.selection import Folds
from schuss.linear.separation import fit_despite_separation
from schuss.linear.solve import fit, likelihood_of
from schuss.linear.summary import INTERCEPT, UNIDENTIFIED, Summary
from schuss.model.evidence import SMALL_TABLE, Evidence, Method, term_counts
from schuss.model.learner import Problem, RowSplits
from schuss.model.linear import LinearLearner, task_of

_FOLDS = 5
_MEANINGS = {
    "identity": "in the target's units",
    "log": "in the log of the target's mean",
    "logit": "in log-odds of {positive}",
    "softmax": "in log-odds against the average class",
    "one_vs_rest": "in log-odds of each class against the others",
}


@dataclass(frozen=True)
class Outcome:
    fit: Fit
    description: str
    link: str
    method: Method | None = None  # if the fit can be continued
    notes: list[str] = field(default_factory=list)
    shrunk: np.ndarray | None = None  # columns whose standard errors mean nothing


def fit_to_table(problem: Problem, model: Any) -> LinearLearner:
    layout, named = problem.encoder.layout, isinstance(model, str)
    intercept = named or model.fit_intercept
    # With no penalty, one level of each category must be the baseline for the others.
    baselines = model == "linear" if named else intercept and model._is_unpenalised()
    if problem.bulk is not None:
        from schuss.model.linear_streaming import fit_to_bulk

        return fit_to_bulk(problem, model, intercept, baselines)
    columns = Terms.of(layout, term_counts(problem.encoded), baselines)
    rows = columns.select(problem.encoded, layout, intercept)
    if not len(columns.kept):
        raise SchussError("No column varies in the training rows, so there is nothing to fit.")
    outcome = _fit_named(problem, model, rows) if named else _fit_estimator(problem, model, rows)
    dense = problem.encoded.dense
    averages = dense.mean(axis=0), np.einsum("ij,ij->j", dense, dense) / len(dense)
    learner = as_learner(problem, completed(outcome, columns, *averages), columns, intercept)
    seen = problem.encoded, problem.target, problem.weight
    evidence = Evidence.of(learner, *seen, problem.threads)
    return replace(learner, evidence=evidence and evidence.discreet(learner.coef, problem.encoded))


def completed(
    outcome: Outcome, columns: "Terms", means: np.ndarray, squares: np.ndarray
) -> Outcome:
    """With what its method takes from the columns, and from the numbers' means and mean squares."""
    if outcome.method is None:
        return outcome
    is_standard = np.abs(means) + np.abs(squares - 1) < 1e-6
    method = replace(
        outcome.method,
        baselines=bool(columns.baselines),
        shrunk=None if outcome.shrunk is None else tuple(columns.kept[outcome.shrunk].tolist()),
        standardised=tuple(np.flatnonzero(is_standard).tolist()),
    )
    return replace(outcome, method=method)


def as_learner(
    problem: Problem, outcome: Outcome, columns: "Terms", intercept: bool
) -> LinearLearner:
    layout = problem.encoder.layout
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
    levels, about = problem.encoded.levels, outcome.description
    return LinearLearner(coef, level, outcome.link, levels, about, table, outcome.method)


@dataclass(frozen=True)
class Terms:
    """The encoded columns with every level spelt out, and which of them get a coefficient."""

    names: list[str]
    kept: np.ndarray
    counts: list[np.ndarray]  # training rows at each level of each category
    baselines: list[str]

    @classmethod
    def of(cls, layout: Layout, rows: np.ndarray, with_baselines: bool) -> "Terms":
        """`rows` counts those that have each term."""
        names, kept = list(layout.numbers), rows > 0
        counts, baselines = [], []
        for category in layout.categories:
            start = len(names)
            names += [f"{category.name}={level}" for level in category.levels]
            counts.append(rows[start : len(names)])
            if with_baselines:
                commonest = start + counts[-1].argmax()
                kept[commonest] = False
                baselines.append(names[commonest])
        names += [f"{bag.name} has {token}" for bag in layout.bags for token in bag.levels]
        return cls(names, np.flatnonzero(kept), counts, baselines)

    def select(self, encoded: Encoded, layout: Layout, centred: bool) -> Any:
        """The kept columns, as an array or as `Encoded` rows without codes."""
        dense = encoded.dense if centred else encoded.dense + layout.centres / layout.scales
        numbers = dense.shape[1]
        if len(self.kept) == numbers:
            return dense
        design = Design.of(replace(encoded, dense=dense))
        if len(dense) * design.width <= SMALL_TABLE:
            return design.expanded(ALL)[:, self.kept]
        return Encoded(dense, encoded.codes[:, :0], (), design.columns(self.kept).sparse)


@one_blas_thread()
def _fit_named(problem: Problem, name: str, rows: Any) -> Outcome:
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
        return Outcome(fitted, "least squares", link, Method())
    if name == "linear":
        return _fit_logistic(Objective(design, targets, weights, loss), link)

    folds = folds_of(problem, design, targets)
    fitted, alpha = fit_best(folds, loss, l1_ratio=float(name == "lasso"))
    method, description = chosen(problem, name, alpha, total_weight(design, weights), folds)
    return Outcome(fitted, description, link, method)


def folds_of(problem: Problem, design: Design, targets: np.ndarray) -> Folds:
    return Folds.of_splits(design, targets, problem.weight, _splits(problem, _FOLDS))


def chosen(
    problem: Problem, name: str, alpha: float, weight: float, folds: Folds
) -> tuple[Method, str]:
    """The penalty of "ridge" or "lasso" on rows of this total weight, and the same in words."""
    method = Method(l1=alpha * weight) if name == "lasso" else Method(l2=alpha * weight)
    kind, count = name + " logistic regression" * bool(problem.classes), len(folds.validation)
    return method, f"{kind}, alpha {alpha:.3g} chosen by {count}-fold cross-validation"


def _splits(problem: Problem, count: int) -> RowSplits:
    """The only row of a class is never held out, which can leave a fold with nothing to score."""
    splits = [split for split in problem.folds(min(count, len(problem.target))) if len(split[1])]
    if not splits:
        raise SchussError(
            "There are too few rows to cross-validate a penalty. Use the model 'linear'."
        )
    return splits


def _fit_logistic(objective: Objective, link: str) -> Outcome:
    design, weights = objective.design, objective.weights
    l2 = 1.0 if weights is None else float(weights.mean())
    if not has_uncertainty(design, len(objective.targets)):
        fitted = fit(design, objective.targets, weights, objective.loss, Penalty(l2=l2), Stop(1e-4))
        note = "With so many terms, all have a mild ridge penalty and no standard errors."
        description = "logistic regression with a mild ridge penalty"
        return Outcome(fitted, description, link, Method(l2=l2), [note])
    return logistic_outcome(*fit_despite_separation(objective, l2), l2, link)


def logistic_outcome(fitted: Fit, shrunk: np.ndarray, l2: float, link: str) -> Outcome:
    note = (
        f"{shrunk.sum():,} of {len(shrunk):,} terms separate the classes perfectly, so they have "
        "a mild ridge penalty and no standard errors."
    )
    notes = [note] if shrunk.any() else []
    return Outcome(fitted, "logistic regression", link, Method(l2=l2), notes, shrunk)


def _fit_estimator(problem: Problem, model: Any, rows: Any) -> Outcome:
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
    choice = f", alpha {estimator.alpha_:.3g} chosen" if hasattr(estimator, "alpha_") else ""
    return Outcome(fitted, " ".join(repr(model).split()) + choice, link, method_of(estimator))


def method_of(estimator: Any) -> Method | None:
    """None unless it minimised a smooth loss exactly, with the rows' own weights."""
    from schuss import estimators as e

    def setting(name: str, default: Any) -> Any:
        return getattr(estimator, f"{name}_", getattr(estimator, name, default))

    strength, ratio = float(np.ravel(setting("alpha", 0))[0]), setting("l1_ratio", 0)
    on_mean = isinstance(estimator, e.ElasticNet | e.ElasticNetCV | e.PoissonRegressor)
    if isinstance(estimator, e.LogisticRegression) and estimator.class_weight is None:
        strength = 1 / estimator.C if estimator.penalty else 0
        ratio = {"l1": 1, "l2": 0}.get(str(estimator.penalty), ratio)
    elif not (on_mean or isinstance(estimator, e.LinearRegression | e.Ridge | e.RidgeCV)):
        return None
    penalty = Penalty.elastic(strength, ratio, bool(setting("positive", False)))
    return Method(penalty.l1, penalty.l2, penalty.positive, on_mean, bool(estimator.fit_intercept))


def _summarise(problem: Problem, outcome: Outcome, columns: Terms, intercept: bool) -> Summary:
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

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
from schuss.linear.data import Data, class_targets
from schuss.linear.design import ALL, Design
from schuss.linear.inference import fit_despite_separation, has_covariance
from schuss.linear.objective import Objective, likelihood_of
from schuss.linear.problem import Fit, Penalty, Stop
from schuss.linear.selection import Folds
from schuss.linear.solve import fit
from schuss.linear.summary import Summary
from schuss.model.learner import Problem, RowSplits
from schuss.model.linear import LinearLearner, task_of
from schuss.model.linear_statistics import SMALL_TABLE, FitSettings, Statistics, term_counts

_FOLDS = 5
_MEANINGS = {
    "identity": "in the target's units",
    "log": "in the log of the target's mean",
    "logit": "in log-odds of {!r}",
    "softmax": "in log-odds against the average class",
    "one_vs_rest": "in log-odds of each class against the others",
}


@dataclass(frozen=True)
class Outcome:
    fit: Fit
    description: str
    link: str
    settings: FitSettings | None = None  # if the fit can be continued
    notes: list[str] = field(default_factory=list)
    shrunk: np.ndarray | None = None  # columns whose standard errors mean nothing


@one_blas_thread()
def fit_to_table(problem: Problem, model: Any) -> LinearLearner:
    layout, named = problem.encoder.layout, isinstance(model, str)
    intercept = named or model.fit_intercept
    # With no penalty, one level of each category must be the baseline for the others.
    baselines = model == "linear" if named else intercept and model._is_unpenalised()
    if problem.bulk is not None:
        from schuss.model.linear_streaming import fit_to_bulk

        return fit_to_bulk(problem, model, intercept, baselines)
    terms = Terms.of(layout, term_counts(problem.encoded), baselines)
    rows = terms.select(problem.encoded, layout, intercept)
    outcome = _fit_named(problem, model, rows) if named else _fit_estimator(problem, model, rows)
    learner = as_learner(problem, outcome, terms, intercept)
    seen = problem.encoded, problem.target, problem.weight
    if not learner.is_updatable:
        return learner
    statistics = Statistics.of(learner, *seen, problem.threads)
    return with_statistics(learner, statistics, problem.encoded)


def with_statistics(
    learner: LinearLearner, statistics: Statistics, sample: Encoded
) -> LinearLearner:
    """A newly trained learner, ready to be updated. `sample` holds some of its rows."""
    assert learner.settings is not None
    means, squares = statistics.sums / statistics.rows, statistics.sums_of_squares / statistics.rows
    standardised = np.flatnonzero(np.abs(means) + np.abs(squares - 1) < 1e-6)
    settings = replace(learner.settings, standardised=tuple(standardised.tolist()))
    statistics = statistics.anonymised(learner.coef, sample)
    return replace(learner, settings=settings, statistics=statistics)


def as_learner(
    problem: Problem, outcome: Outcome, terms: "Terms", intercept: bool
) -> LinearLearner:
    layout = problem.encoder.layout
    coef = np.zeros((len(terms.names), len(outcome.fit.coef)))
    coef[terms.kept] = outcome.fit.coef.T
    start = len(layout.numbers)
    for counts in terms.counts:
        effects = coef[start : start + len(counts)]
        effects[counts == 0] = counts @ effects / counts.sum()  # unseen levels act as the average
        start += len(counts)
    intercepts = outcome.fit.intercept
    if not intercept:
        intercepts = layout.centres / layout.scales @ coef[: len(layout.numbers)]
    table = _summarise(problem, outcome, terms, intercept)
    settings = outcome.settings and replace(outcome.settings, baselines=bool(terms.baselines))
    if settings and settings.shrunk is None and outcome.shrunk is not None:
        settings = replace(settings, shrunk=tuple(terms.kept[outcome.shrunk].tolist()))
    levels, about = problem.encoded.levels, outcome.description
    return LinearLearner(coef, intercepts, outcome.link, levels, about, table, settings)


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
        if not kept.any():
            raise SchussError("No column varies in the training rows, so there is nothing to fit.")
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


def as_data(design: Design, target: np.ndarray, weight: np.ndarray | None, classes: int) -> Data:
    return Data(design, class_targets(target, classes) if classes else target[None], weight)


def link_of(classes: int) -> str:
    return "identity" if classes == 0 else "logit" if classes == 2 else "softmax"


def _fit_named(problem: Problem, name: str, rows: Any) -> Outcome:
    design, link = Design.of(rows, True, problem.threads), link_of(problem.classes)
    data = as_data(design, problem.target, problem.weight, problem.classes)
    if name == "linear" and problem.classes:
        return _fit_logistic(data, link)
    if name == "linear":
        fitted = fit(data, SQUARED, stop=Stop(1e-8, 100_000))
        note = (
            f"With {design.width:,} terms for {len(design):,} rows, least squares fits noise and "
            "has no standard errors. Try the model 'lasso' or 'ridge'."
        )
        notes = [note] * (design.width + 1 >= len(design))
        return Outcome(fitted, "least squares", link, FitSettings(), notes)
    folds = folds_of(problem, data)
    loss = likelihood_of(data.targets) if problem.classes else SQUARED
    fitted, alpha = fit_best(folds, loss, l1_ratio=float(name == "lasso"))
    settings, description = chosen(problem, name, alpha, data.total_weight, folds)
    return Outcome(fitted, description, link, settings)


def folds_of(problem: Problem, data: Data) -> Folds:
    return Folds.of_splits(data, _splits(problem, _FOLDS))


def chosen(
    problem: Problem, name: str, alpha: float, weight: float, folds: Folds
) -> tuple[FitSettings, str]:
    """The penalty of "ridge" or "lasso" on rows of this total weight, and the same in words."""
    settings = FitSettings(l1=alpha * weight) if name == "lasso" else FitSettings(l2=alpha * weight)
    kind, count = name + " logistic regression" * bool(problem.classes), len(folds.validation)
    return settings, f"{kind}, alpha {alpha:.3g} chosen by {count}-fold cross-validation"


def _splits(problem: Problem, count: int) -> RowSplits:
    """The only row of a class is never held out, which can leave a fold with nothing to score."""
    splits = [split for split in problem.folds(min(count, len(problem.target))) if len(split[1])]
    if not splits:
        raise SchussError(
            "There are too few rows to cross-validate a penalty. Use the model 'linear'."
        )
    return splits


def _fit_logistic(data: Data, link: str) -> Outcome:
    loss, l2 = likelihood_of(data.targets), data.total_weight / len(data.design)
    if not has_covariance(data.design, len(data.targets)):
        fitted = fit(data, loss, Penalty(l2=l2), Stop(1e-4))
        note = "With so many terms, all have a mild ridge penalty and no standard errors."
        description = "logistic regression with a mild ridge penalty"
        return Outcome(fitted, description, link, FitSettings(l2=l2), [note])
    return logistic_outcome(*fit_despite_separation(Objective(*data, loss), l2), l2, link)


def logistic_outcome(fitted: Fit, shrunk: np.ndarray, l2: float, link: str) -> Outcome:
    note = (
        f"{shrunk.sum():,} of {len(shrunk):,} terms separate the classes perfectly, so they have "
        "a mild ridge penalty and no standard errors."
    )
    notes = [note] if shrunk.any() else []
    return Outcome(fitted, "logistic regression", link, FitSettings(l2=l2), notes, shrunk)


def _fit_estimator(problem: Problem, model: Any, rows: Any) -> Outcome:
    from sklearn.base import clone

    from schuss.estimators.inputs import named_class_weights

    name = type(model).__name__
    if (task_of(model) == "classification") != bool(problem.classes):
        other = "a regressor" if not problem.classes else "a classifier"
        raise SchussError(f"{name} is for {task_of(model)}. Use {other}, or set task=.")
    estimator, link = clone(model), model._link() or link_of(problem.classes)
    link = "logit" if problem.classes == 2 else link
    parameters = estimator.get_params()
    defaults = {"threads": problem.threads, "random_state": problem.seed}
    estimator.set_params(**{k: v for k, v in defaults.items() if parameters.get(k, 0) is None})
    cv = parameters.get("cv", ())
    if cv is None or isinstance(cv, Integral):  # consecutive folds would ignore time and groups
        count = _FOLDS if cv is None else int(cv)
        if count < 2:
            raise SchussError(f"{name}: cv must be at least 2 folds, not {count}.")
        estimator.set_params(cv=_splits(problem, count))
    if link == "log" and problem.target.min() < 0:
        raise SchussError(f"{name} cannot fit the negative target {problem.target.min():g}.")
    if isinstance(parameters.get("class_weight"), dict):
        weights = named_class_weights(parameters["class_weight"], list(problem.labels))
        estimator.set_params(class_weight=dict(enumerate(weights)))
    fitted = estimator.fit(rows, problem.target, sample_weight=problem.weight)._fitted()
    choice = f", alpha {estimator.alpha_:.3g} chosen" if hasattr(estimator, "alpha_") else ""
    # Separated rows have no curvature left, so an update would forget them.
    settings = None if fitted.separated else settings_of(estimator)
    if settings and problem.classes and estimator._is_unpenalised():
        # As for "linear": a level that an update brings may have rows of one class only.
        l2 = 1.0 if problem.weight is None else float(problem.weight.mean())
        settings = replace(settings, l2=l2, shrunk=())
    return Outcome(fitted, " ".join(repr(model).split()) + choice, link, settings)


def settings_of(estimator: Any) -> FitSettings | None:
    """None unless it minimised a smooth loss exactly, with the rows' own weights."""
    from schuss import estimators as e

    def setting(name: str, default: Any) -> Any:
        return getattr(estimator, f"{name}_", getattr(estimator, name, default))

    on_mean = isinstance(estimator, e.ElasticNet | e.ElasticNetCV | e.PoissonRegressor)
    if isinstance(estimator, e.LogisticRegression) and estimator.class_weight is None:
        penalty = estimator._penalty()
    elif on_mean or isinstance(estimator, e.LinearRegression | e.Ridge | e.RidgeCV):
        strength, positive = np.ravel(setting("alpha", 0))[0], bool(setting("positive", False))
        penalty = Penalty.elastic(strength, setting("l1_ratio", 0), positive)
    else:
        return None
    return FitSettings(
        penalty.l1, penalty.l2, penalty.positive, on_mean, bool(estimator.fit_intercept)
    )


def _summarise(problem: Problem, outcome: Outcome, terms: Terms, intercept: bool) -> Summary:
    """In the units of the table's own columns."""
    layout, baselines = problem.encoder.layout, ", ".join(terms.baselines)
    meaning = _MEANINGS[outcome.link].format(*problem.labels[-1:])
    return Summary.of(
        f"Coefficients {meaning}, for one unit of each column",
        [terms.names[column] for column in terms.kept],
        outcome.fit,
        bool(intercept),
        problem.labels,
        notes=[f"Levels are compared with {baselines}."] * bool(baselines) + outcome.notes,
        standardised=(layout.centres, layout.scales),
        shrunk=outcome.shrunk,
    )

"""A prepared table and the user's choices: what training, comparing and tuning all start from."""

import logging
import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from numbers import Real
from time import monotonic
from typing import Any, NamedTuple

import numpy as np

from schuss import metrics
from schuss.encoded import Encoded
from schuss.errors import SchussError
from schuss.executors import IN_PROCESS, Executor
from schuss.features import Encoder, fit_transform
from schuss.features.wild import TamingWorkbench
from schuss.model.adjustments import Adjustments, best_threshold, calibration
from schuss.model.drift.profile import Profile
from schuss.model.explanations.reference import Reference
from schuss.model.fitted import Model
from schuss.model.inputs import Answers, Inputs
from schuss.model.intervals import Intervals
from schuss.model.learner import Learner, Problem, RowSplits
from schuss.model.networks.learners import EnsembleLearner
from schuss.model.recipes import Recipe
from schuss.model.record import Training
from schuss.model.scores import Comparison, average_answer, compare
from schuss.model.target import Target
from schuss.nn.tabular import HeldOut
from schuss.workflow import leaks
from schuss.workflow.preparation import Prepared, Roles

log = logging.getLogger("schuss")

Progress = Callable[[float], None]
ClassWeight = Mapping[Any, float] | str | None

_ENOUGH_HELD_OUT, _MOST_HELD_OUT = 2_000, 20_000  # rows, for calibration and intervals
_COSTLY_FIT, _ENOUGH_IF_COSTLY = 1_000_000, 200  # rows times coefficients, and held-out rows
_ROWS_FOR_EACH_TERM = 100  # from which a linear model's errors on its own rows are like new ones


@dataclass(frozen=True)
class Part:
    """Rows to learn from and rows to score on, encoded by features fitted on the first alone."""

    rows: np.ndarray
    test_rows: np.ndarray
    problem: Problem
    test: Encoded
    warnings: tuple[str, ...]


class Totals(NamedTuple):
    """Of the answers in some training rows."""

    rows: int
    average: np.ndarray
    lowest: float


@dataclass(frozen=True)
class Job:
    data: Prepared
    roles: Roles
    recipe: Recipe
    class_weight: ClassWeight
    validation_size: float
    calibrate: bool
    threshold: str | float | None
    seed: int
    threads: int
    deadline: float  # on the monotonic clock; infinite without a budget
    executor: Executor = IN_PROCESS
    arguments: dict[str, Any] = field(default_factory=dict)  # for the model's record
    may_be_negative: bool = False  # although no target in these rows is

    def fit(
        self,
        rows: np.ndarray,
        test_rows: np.ndarray,
        progress: Progress | None = None,
        time_share: float = 1.0,
        warn: bool = True,
    ) -> Model:
        """Learn from `rows` alone, in a share of the time that is left, and score on the others."""
        end = monotonic() + time_share * (self.deadline - monotonic())
        part = self.encode(rows, test_rows, warn)
        problem = replace(part.problem, progress=progress, seconds=seconds_to_learn(end))
        return self.finish(part, *self.recipe.fit(problem))

    def encode(self, rows: np.ndarray, test_rows: np.ndarray, warn: bool = True) -> Part:
        encoder, encoded = self._fit_features(rows)
        warnings = []
        if warn:
            used = self._used(encoder)
            warnings += leaks.telling_columns(self.data, used, rows)
            warnings += leaks.shared_rows(self.data, used, rows, test_rows)
            self._warn(warnings)
        return self.part(encoder, encoded, rows, test_rows, warnings)

    def part(
        self,
        encoder: Encoder,
        encoded: Encoded,
        rows: np.ndarray,
        test_rows: np.ndarray,
        warnings: Sequence[str] = (),
    ) -> Part:
        """`encoded` holds all the rows of the table."""
        problem = self._problem(encoder, encoded.take(rows), rows)
        return Part(rows, test_rows, problem, encoded.take(test_rows), tuple(warnings))

    def _fit_features(self, rows: np.ndarray, **choices: Any) -> tuple[Encoder, Encoded]:
        data = self.data
        if self.recipe.name == "knn":
            choices["workbench"] = TamingWorkbench
        encoder, encoded = fit_transform(
            data.frame,
            data.schema,
            rows,
            specs=self.roles.specs,
            learner=self.recipe.features,
            columns=data.candidates,
            threads=self.threads,
            **choices,
        )
        data.check_test_file(encoder.inputs)
        return encoder, encoded

    def _used(self, encoder: Encoder) -> list[str]:
        return [name for name in encoder.inputs if name not in self.data.withheld]

    def _warn(self, warnings: list[str]) -> None:
        for warning in warnings:
            log.warning(warning)
        if monotonic() > self.deadline:
            log.warning("Reading took the whole time budget, so the network will hardly train.")

    def finish(self, part: Part, learner: Learner, held: HeldOut | None) -> Model:
        """The model around a learner, adjusted on held-out training rows, and then scored."""
        data, problem, target = self.data, part.problem, self.data.target
        is_needed = self.calibrate or isinstance(self.threshold, str) or not target.classes
        if held is None and self.recipe.features == "linear" and is_needed:
            held = self._held_out_of_linear(part, learner)
        adjustments, intervals = self._adjust(part, learner, held)
        totals = self._totals(part.rows)
        training = Training(
            rows=totals.rows,
            unused_rows=self._unused_rows(),
            split=data.split,
            test=None,
            refit=False,
            seed=self.seed,
            columns=data.all_decisions(problem.encoder.decisions),
            warnings=part.warnings,
            arguments=self.arguments,
        )
        read = {*problem.encoder.inputs, target.name, data.weight}
        schema = data.schema.select(name for name in data.schema if name in read)
        inputs = Inputs(schema, problem.encoder, target, data.weight)
        model = Model(inputs, learner, totals.average, training, adjustments, intervals)
        output = truth = None  # of rows that it did not learn from
        if len(part.test_rows):
            output = adjustments.apply(learner.predict(part.test, self.threads))
            truth = data.answers.truth[part.test_rows]
            training = replace(training, test=self._test(model, part, output))
        elif held is not None and len(held.rows):
            output, truth = adjustments.apply(held.predictions), problem.target[held.rows]
        profile = Profile.fit(
            *(inputs, data.frame, part.rows, output, truth),
            like_new_rows=data.is_split_at_random and len(part.test_rows) > 0,
            time=data.splitter.column if data.splitter.kind == "time" else None,
        )
        reference = Reference.fit(problem, data.frame, part.rows, data.history)
        return replace(model, training=training, profile=profile, reference=reference)

    def positions(self, rows: np.ndarray) -> np.ndarray:
        """Where these rows of `data` lie in the user's table."""
        return rows

    def _totals(self, rows: np.ndarray) -> Totals:
        answers = self.data.answers.take(rows)
        average = average_answer(answers, len(self.data.target.classes))
        return Totals(len(rows), average, answers.truth.min())

    def _unused_rows(self) -> int:
        return self.data.frame.height - len(self.data.answers.usable)

    def _test(self, model: Model, part: Part, output: np.ndarray) -> Comparison:
        answers = self.data.answers.take(part.test_rows)
        return compare(output, model.average, answers, model.adjustments)

    def _class_factors(self, rows: np.ndarray) -> np.ndarray | None:
        asked = self.recipe.class_weight if self.class_weight is None else self.class_weight
        if asked is None:
            return None
        return _class_factors(self.data.target, asked, self._totals(rows).average)

    def _problem(self, encoder: Encoder, encoded: Encoded, rows: np.ndarray) -> Problem:
        splitter, target = self.data.splitter, self.data.target
        answers = self.data.answers.take(rows)
        truth, weight = as_taught(answers, target, self._class_factors(rows))

        def within_rows(splits: RowSplits) -> RowSplits:
            return [(rows.searchsorted(kept), rows.searchsorted(held)) for kept, held in splits]

        def holdouts(count: int) -> RowSplits:
            if self.validation_size == 0:
                return within_rows([(rows, rows[:0])] * count)
            return within_rows(splitter.holdouts(rows, count, self.validation_size))

        def folds(count: int) -> RowSplits:
            possible = len(np.unique(splitter.keys[rows])) - (splitter.kind == "time")
            return within_rows(splitter.folds(rows, max(2, min(count, possible))))

        return Problem(
            encoded,
            encoder,
            target=truth,
            labels=target.labels,
            weight=weight,
            holdouts=holdouts,
            folds=folds,
            seed=self.seed,
            threads=self.threads,
            progress=None,
            executor=self.executor,
        )

    def _held_out_of_linear(self, part: Part, learner: Any) -> HeldOut | None:
        """A linear model learns from every row, so copies of it are fitted without some."""
        problem, count = part.problem, len(part.rows)
        is_long = self._totals(part.rows).rows >= _ROWS_FOR_EACH_TERM * learner.coef.size
        if self.data.splitter.kind == "random" and is_long:
            rows = _sample(count)
            return HeldOut(rows, learner.predict(problem.encoded.take(rows)))
        enough = _ENOUGH_IF_COSTLY if count * learner.coef.size > _COSTLY_FIT else _ENOUGH_HELD_OUT
        held_rows, predictions = [], []
        try:
            for kept, held in reversed(problem.folds(5)):  # by time, the latest rows first
                rest = self._problem(problem.encoder, problem.encoded.take(kept), part.rows[kept])
                predictions.append(self.recipe.fit(rest)[0].predict(problem.encoded.take(held)))
                held_rows.append(held)
                if sum(map(len, held_rows)) >= enough:
                    break
        except SchussError as error:  # too few rows, groups or times to go round
            log.debug("No more folds for calibration and intervals: %s", error)
        return HeldOut(*map(np.concatenate, (held_rows, predictions))) if held_rows else None

    def _adjust(
        self, part: Part, learner: Learner, held: HeldOut | None
    ) -> tuple[Adjustments, Intervals | None]:
        problem, threshold = part.problem, self.threshold
        is_free = problem.classes or self.may_be_negative or self._totals(part.rows).lowest < 0
        adjustments = Adjustments(never_negative=not is_free)
        chosen = _sample(0 if held is None else len(held.rows))
        if held is not None and len(chosen):
            rows, output = held.rows[chosen], adjustments.apply(held.predictions[chosen])
            truth, weight = problem.target[rows], self.data.answers.take(part.rows[rows]).weight
            if not problem.classes:
                intervals = Intervals.fit(problem.encoded.take(rows), output, truth, weight)
                narrowed = intervals.errors * _gain_from_averaging(problem, learner, held)
                return adjustments, replace(intervals, errors=narrowed)
            if self.calibrate and not self.recipe.weighs_classes:
                # With the training weights, so as not to undo `class_weight`. A class's share in
                # one period or in a few groups says little about the next, hence no shift there.
                counted = None if problem.weight is None else problem.weight[rows]
                with_shift = problem.classes == 2 and self.data.splitter.kind == "random"
                is_average = isinstance(learner, EnsembleLearner) and learner.is_average
                adjustments = calibration(output, truth, counted, with_shift, is_average)
            if isinstance(threshold, str) and truth.min() < truth.max():
                probability = adjustments.apply(output)[:, 1]
                threshold = best_threshold(threshold, probability, truth, weight)
        if isinstance(threshold, str):
            raise SchussError(
                f"Choosing a threshold for {threshold} needs validation rows of both classes, and "
                "there are none. Raise validation_size, or give the threshold as a number."
            )
        return replace(adjustments, threshold=threshold), None


def seconds_to_learn(end: float) -> float | None:
    """The time until `end`, less a little for calibrating and scoring."""
    return None if end == math.inf else max(0.96 * (end - monotonic()) - 0.05, 0.01)


def part_of(progress: Progress | None, start: float, end: float) -> Progress | None:
    return progress and (lambda done: progress(start + done * (end - start)))


def _gain_from_averaging(problem: Problem, learner: Learner, held: HeldOut) -> float:
    """An ensemble's error over that of the single members that predicted the held-out rows.

    Its mean square is theirs less their disagreement (Krogh and Vedelsby, 1995). That is measured
    on rows that they all learned from, where it is least, so intervals stay on the wide side.
    """
    shared = np.delete(np.arange(len(problem.target)), held.rows)
    if not isinstance(learner, EnsembleLearner) or min(len(held.rows), len(shared)) < 1_000:
        return 1.0
    apart = learner.disagreement(
        problem.encoded.take(shared[_sample(len(shared), 2_000)]), problem.threads
    )
    error = metrics.rmse(problem.target[held.rows], held.predictions)
    return math.sqrt(1 - min(apart / error, 0.5) ** 2) if error else 1.0


def _sample(count: int, most: int = _MOST_HELD_OUT) -> np.ndarray:
    if count <= most:
        return np.arange(count)
    return np.sort(np.random.default_rng(0).choice(count, most, replace=False))


def as_taught(
    answers: Answers, target: Target, factors: np.ndarray | None
) -> tuple[np.ndarray, np.ndarray | None]:
    """A learner's target, and each row's own weight times the factor of its class."""
    truth = answers.truth.astype(np.int64) if target.classes else answers.truth
    if factors is None:
        return truth, answers.weight
    return truth, factors[truth] if answers.weight is None else factors[truth] * answers.weight


def _class_factors(target: Target, asked: ClassWeight, shares: np.ndarray) -> np.ndarray:
    if not target.classes:
        raise SchussError(f"class_weight is for classes, but {target.name!r} is taken as numbers.")
    factors = np.ones(len(target.classes))
    if isinstance(asked, Mapping):
        for key, factor in asked.items():
            place = target.labels.index(target.label_named(key, "class_weight"))
            if not isinstance(factor, Real) or not 0 < float(factor) < math.inf:
                raise SchussError(f"The weight of class {key!r} must be above 0, not {factor!r}.")
            factors[place] = factor
    elif isinstance(asked, str) and asked == "balanced":
        np.divide(1 / len(factors), shares, out=factors, where=shares > 0)
    else:
        raise SchussError(f"class_weight must be {{label: weight}} or 'balanced', not {asked!r}.")
    return factors

"""A prepared table and the user's choices: what training, comparing and tuning all start from."""

import logging
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from time import monotonic
from typing import Any, NamedTuple

import numpy as np

from schuss.encoded import Encoded
from schuss.errors import SchussError
from schuss.executors import IN_PROCESS, Executor
from schuss.features import Encoder, fit_transform
from schuss.features.outliers import OutlierRule
from schuss.held_out import HeldOut
from schuss.model.adjustments import Adjustments
from schuss.model.drift.profile import Profile
from schuss.model.explanations.reference import Reference
from schuss.model.fitted import Model
from schuss.model.inputs import Inputs
from schuss.model.learner import Learner, Problem, RowSplits
from schuss.model.recipes import Recipe
from schuss.model.record import Training
from schuss.model.scores import Comparison, average_answer, compare
from schuss.sampling import sample_indices
from schuss.workflow import leaks
from schuss.workflow.calibrating import MOST_HELD_OUT, fit_class_adjustments, fit_intervals
from schuss.workflow.class_weights import ClassWeight, class_factors, target_and_weight
from schuss.workflow.columns import all_decisions
from schuss.workflow.preparation import Prepared

log = logging.getLogger("schuss")

Progress = Callable[[float], None]

_ENOUGH_HELD_OUT = 2_000  # rows, for calibration and intervals
_COSTLY_FIT, _ENOUGH_IF_COSTLY = 1_000_000, 200  # rows times coefficients, and held-out rows
_ROWS_FOR_EACH_TERM = 100  # from which a linear model's errors on its own rows are like new ones


@dataclass(frozen=True)
class EncodedSplit:
    """Rows to learn from and rows to score on, encoded by features fitted on the first alone."""

    rows: np.ndarray
    test_rows: np.ndarray
    problem: Problem
    test: Encoded
    warnings: tuple[str, ...]


class TargetSummary(NamedTuple):
    """Of some training rows."""

    rows: int
    average: np.ndarray
    lowest: float


@dataclass(frozen=True)
class Job:
    """Learns from any of the table's rows, and scores on any others."""

    data: Prepared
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

    def __post_init__(self) -> None:
        if self.threshold is not None and (task := self.data.target.task) != "binary":
            raise SchussError(f"threshold is for two classes, not for a {task} target.")

    def fit(
        self,
        rows: np.ndarray,
        test_rows: np.ndarray,
        progress: Progress | None = None,
        time_share: float = 1.0,
        warn: bool = True,
    ) -> Model:
        """Learn from `rows` alone, in a share of the time that is left, and score on the others."""
        split, learner, held = self._learn(rows, test_rows, progress, time_share, warn)
        return self.finish(split, learner, held)

    def score(
        self, rows: np.ndarray, test_rows: np.ndarray, progress: Progress | None, warn: bool
    ) -> Comparison:
        """The test scores of `fit`, without the parts of a model that they do not depend on."""
        split, learner, held = self._learn(rows, test_rows, progress, 1.0, warn)
        if self.data.target.classes:
            held = self._held_out(split, learner, held)
        adjustments = self._adjustments(split, learner, held)
        output = adjustments.apply(learner.predict(split.test, self.threads))
        answers = self.data.answers.take(test_rows)
        return compare(output, self._summary(rows).average, answers, adjustments)

    def _learn(
        self,
        rows: np.ndarray,
        test_rows: np.ndarray,
        progress: Progress | None,
        time_share: float,
        warn: bool,
    ) -> tuple[EncodedSplit, Learner, HeldOut | None]:
        end = monotonic() + time_share * (self.deadline - monotonic())
        split = self.encode(rows, test_rows, warn)
        problem = replace(split.problem, progress=progress, seconds=seconds_to_learn(end))
        return split, *self.recipe.fit(problem)

    def encode(self, rows: np.ndarray, test_rows: np.ndarray, warn: bool = True) -> EncodedSplit:
        encoder, encoded = self._fit_features(rows, warn)
        warnings = []
        if warn:
            used = self._used(encoder)
            warnings += leaks.telling_columns(self.data, used, rows)
            warnings += leaks.shared_rows(self.data, used, rows, test_rows)
            self._warn(warnings)
        return self.split_encoded(encoder, encoded, rows, test_rows, warnings)

    def split_encoded(
        self,
        encoder: Encoder,
        encoded: Encoded,
        rows: np.ndarray,
        test_rows: np.ndarray,
        warnings: Sequence[str] = (),
    ) -> EncodedSplit:
        """`encoded` holds all the rows of the table."""
        problem = self._problem(encoder, encoded.take(rows), rows)
        return EncodedSplit(rows, test_rows, problem, encoded.take(test_rows), tuple(warnings))

    def _fit_features(
        self, rows: np.ndarray, warn: bool, **choices: Any
    ) -> tuple[Encoder, Encoded]:
        data, recipe = self.data, self.recipe
        if recipe.features == "linear":  # a network's own scaling tames outliers
            is_line = recipe.name == "linear" and not data.target.classes
            target = data.target.name if is_line else None
            choices["outliers"] = OutlierRule(recipe.clips_outliers, warn, unless_in=target)
        encoder, encoded = fit_transform(
            data.frame,
            data.schema,
            rows,
            specs=data.specs,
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

    def finish(self, split: EncodedSplit, learner: Learner, held: HeldOut | None) -> Model:
        """The model around a learner, adjusted on held-out training rows, and then scored."""
        data, problem, target = self.data, split.problem, self.data.target
        held = self._held_out(split, learner, held)
        adjustments = self._adjustments(split, learner, held)
        weight = data.answers.take(split.rows).weight
        intervals = fit_intervals(problem, learner, held, weight, adjustments)
        summary = self._summary(split.rows)
        training = Training(
            rows=summary.rows,
            unused_rows=self._unused_rows(),
            split=data.split,
            test=None,
            refit=False,
            seed=self.seed,
            columns=all_decisions(data.schema, data.withheld, problem.encoder.decisions),
            warnings=split.warnings,
            arguments=self.arguments,
        )
        read = {*problem.encoder.inputs, target.name, data.weight}
        schema = data.schema.select(name for name in data.schema if name in read)
        inputs = Inputs(schema, problem.encoder, target, data.weight)
        model = Model(inputs, learner, summary.average, training, adjustments, intervals)
        output = truth = None  # of rows that it did not learn from
        if len(split.test_rows):
            output = adjustments.apply(learner.predict(split.test, self.threads))
            truth = data.answers.truth[split.test_rows]
            training = replace(training, test=self._test(model, split, output))
        elif held is not None and len(held.rows):
            output, truth = adjustments.apply(held.predictions), problem.target[held.rows]
        profile = Profile.fit(
            inputs,
            data.frame,
            split.rows,
            output,
            truth,
            like_new_rows=data.is_split_at_random and len(split.test_rows) > 0,
            time=data.splitter.column if data.splitter.kind == "time" else None,
        )
        reference = Reference.fit(problem, model.learner, data.frame, split.rows, data.history)
        return replace(model, training=training, profile=profile, reference=reference)

    def _summary(self, rows: np.ndarray) -> TargetSummary:
        answers = self.data.answers.take(rows)
        average = average_answer(answers, len(self.data.target.classes))
        return TargetSummary(len(rows), average, answers.truth.min())

    def _unused_rows(self) -> int:
        return self.data.frame.height - len(self.data.answers.usable)

    def _test(self, model: Model, split: EncodedSplit, output: np.ndarray) -> Comparison:
        answers = self.data.answers.take(split.test_rows)
        return compare(output, model.average, answers, model.adjustments)

    def _class_factors(self, rows: np.ndarray) -> np.ndarray | None:
        asked = self.recipe.class_weight if self.class_weight is None else self.class_weight
        if asked is None:
            return None
        return class_factors(self.data.target, asked, self._summary(rows).average)

    def _problem(self, encoder: Encoder, encoded: Encoded, rows: np.ndarray) -> Problem:
        splitter, target = self.data.splitter, self.data.target
        answers = self.data.answers.take(rows)
        truth, weight = target_and_weight(answers, target, self._class_factors(rows))

        def within_rows(splits: RowSplits) -> RowSplits:
            return [(rows.searchsorted(kept), rows.searchsorted(held)) for kept, held in splits]

        def holdouts(count: int) -> RowSplits:
            if self.validation_size == 0:
                return within_rows([(rows, rows[:0])] * count)
            return within_rows(splitter.holdouts(rows, count, self.validation_size))

        def folds(count: int) -> RowSplits:
            return within_rows(splitter.validation_folds(rows, count))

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

    def _held_out(self, split: EncodedSplit, learner: Any, held: HeldOut | None) -> HeldOut | None:
        """A linear model learns from every row, so copies of it are fitted without some."""
        is_needed = self.calibrate or isinstance(self.threshold, str) or not split.problem.classes
        if held is not None or self.recipe.features != "linear" or not is_needed:
            return held
        problem, count = split.problem, len(split.rows)
        is_long = self._summary(split.rows).rows >= _ROWS_FOR_EACH_TERM * learner.coef.size
        if self.data.splitter.kind == "random" and is_long:
            rows = sample_indices(count, MOST_HELD_OUT)
            return HeldOut(rows, learner.predict(problem.encoded.take(rows)))
        enough = _ENOUGH_IF_COSTLY if count * learner.coef.size > _COSTLY_FIT else _ENOUGH_HELD_OUT
        held_rows, predictions = [], []
        try:
            for kept, fold in reversed(problem.folds(5)):  # by time, the latest rows first
                rest = self._problem(problem.encoder, problem.encoded.take(kept), split.rows[kept])
                predictions.append(self.recipe.fit(rest)[0].predict(problem.encoded.take(fold)))
                held_rows.append(fold)
                if sum(map(len, held_rows)) >= enough:
                    break
        except SchussError as error:  # too few rows, groups or times to go round
            log.debug("No more folds for calibration and intervals: %s", error)
        return HeldOut(*map(np.concatenate, (held_rows, predictions))) if held_rows else None

    def _adjustments(
        self, split: EncodedSplit, learner: Learner, held: HeldOut | None
    ) -> Adjustments:
        problem = split.problem
        if not problem.classes:
            is_free = self.may_be_negative or self._summary(split.rows).lowest < 0
            return Adjustments(never_negative=not is_free)
        return fit_class_adjustments(
            problem,
            learner,
            held,
            self.data.answers.take(split.rows).weight,
            calibrate=self.calibrate and not self.recipe.weighs_classes,
            # A class's share in one period or in a few groups says little about the next.
            with_shift=problem.classes == 2 and self.data.splitter.kind == "random",
            threshold=self.threshold,
        )


def seconds_to_learn(end: float) -> float | None:
    """The time until `end`, less a little for calibrating and scoring."""
    return None if end == math.inf else max(0.96 * (end - monotonic()) - 0.05, 0.01)


def part_of(progress: Progress | None, start: float, end: float) -> Progress | None:
    """For a step that takes the whole work's progress from `start` to `end`."""
    return progress and (lambda done: progress(start + done * (end - start)))

"""Scores over more rows than memory holds. Add the tallies of chunks, and then `compare`."""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np

from schuss import metrics
from schuss.model.adjustments import Adjustments
from schuss.model.inputs import Answers
from schuss.model.scores import Comparison, Scored, baseline_scores, class_scores
from schuss.moments import Moments, moments_of

# Ranking scores take rows in one bin as tied. Bins are narrowest at even odds, and reach e^40 to 1.
_BINS, _FEWEST_BINS, _REACH = 2**17, 2**10, math.asinh(40)


def tally(
    output: np.ndarray, average: np.ndarray, answers: Answers, rule: Adjustments
) -> "ValueTally | ClassTally":
    """Of one or more rows."""
    weight = np.ones(len(output)) if answers.weight is None else answers.weight
    if output.ndim == 1:
        return ValueTally.of(output, average, answers.truth, weight)
    return ClassTally.of(output, answers.truth.astype(np.intp), weight, rule)


@dataclass(frozen=True)
class ValueTally:
    rows: int
    truth: Moments
    errors: np.ndarray  # the model's and the baseline's summed squared and absolute errors

    @classmethod
    def of(
        cls, output: np.ndarray, average: np.ndarray, truth: np.ndarray, weight: np.ndarray
    ) -> Self:
        misses = np.abs([truth - output, truth - average])
        errors = (np.stack([misses**2, misses], axis=1) * weight).sum(axis=2)
        return cls(len(truth), moments_of(truth, weight), errors)

    def __add__(self, other: Self) -> Self:
        rows = self.rows + other.rows
        return type(self)(rows, self.truth + other.truth, self.errors + other.errors)

    def compare(self, average: np.ndarray, rule: Adjustments) -> Comparison:
        weight, scatter = self.truth.weight, float(self.truth.scatter)
        ours, trivial = (
            {
                "rmse": math.sqrt(squared / weight),
                "mae": absolute / weight,
                "r2": 1 - squared / scatter if scatter else float(squared == 0),
            }
            for squared, absolute in self.errors.tolist()
        )
        return Comparison(self.rows, ours, trivial)


@dataclass(frozen=True)
class ClassTally:
    rows: int
    loss: float  # summed
    confusion: np.ndarray  # (true, chosen) weights
    ranked: np.ndarray  # (classes, or the positive one of two; not of it, of it; bins) weights

    @classmethod
    def of(
        cls, output: np.ndarray, truth: np.ndarray, weight: np.ndarray, rule: Adjustments
    ) -> Self:
        classes = output.shape[1]
        confusion = np.bincount(truth * classes + rule.choose(output), weight, classes**2)
        bins, ranked = max(2 * _BINS // classes, _FEWEST_BINS), []
        for each in range(classes == 2, classes):
            with np.errstate(divide="ignore"):
                odds = np.log(output[:, each]) - np.log1p(-np.minimum(output[:, each], 1))
            scaled = (np.arcsinh(odds) / _REACH + 1) * bins / 2
            places = scaled.clip(0, bins - 1).astype(np.intp)
            ranked.append(np.bincount(places + bins * (truth == each), weight, 2 * bins))
        loss = metrics.log_loss(truth, output, weight) * float(weight.sum())
        shaped = confusion.reshape(classes, classes), np.reshape(ranked, (-1, 2, bins))
        return cls(len(truth), loss, *shaped)

    def __add__(self, other: Self) -> Self:
        return type(self)(*(value + vars(other)[name] for name, value in vars(self).items()))

    def compare(self, average: np.ndarray, rule: Adjustments) -> Comparison:
        """Each cell and each bin is scored as one row of that weight."""
        classes, totals = len(self.confusion), self.confusion.sum(axis=1)

        def ranking(of_class: int) -> Scored:
            return _as_rows(self.ranked[of_class - (classes == 2)])

        ours = class_scores(
            classes, self.loss / float(totals.sum()), _as_rows(self.confusion), ranking
        )
        trivial = baseline_scores(average, Answers(np.arange(classes), totals), rule)
        return Comparison(self.rows, ours, trivial)


def _as_rows(table: np.ndarray) -> Scored:
    truth, predicted = np.nonzero(table)
    return truth, predicted, table[truth, predicted]

"""Scores over all rows, each as `f(truth, predicted, weight=None)`.

- Regression scores take numbers, of shape (rows,) or (rows, outputs).
- `accuracy` takes labels. `precision`, `recall`, `f1` and `confusion_counts` take 0 and 1 (or
  booleans), so the caller applies its own threshold.
- `auc`, `average_precision` and `top_decile_lift` take 0 and 1, and any score that ranks the rows.
- `log_loss` takes probabilities.

A weight is one number a row, and acts as that many copies of the row. A ranking score is NaN when
a class that it needs is absent; a ratio of counts is 0 when it has nothing to count.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from schuss.errors import SchussError

SMALLEST_PROBABILITY = float(np.finfo(np.float64).eps)  # that log loss takes the log of


class ConfusionCounts(NamedTuple):
    true_positives: float
    false_positives: float
    true_negatives: float
    false_negatives: float

    @property
    def precision(self) -> float:
        return self._share_of_hits(self.false_positives)

    @property
    def recall(self) -> float:
        return self._share_of_hits(self.false_negatives)

    @property
    def f1(self) -> float:
        return self._share_of_hits((self.false_positives + self.false_negatives) / 2)

    def _share_of_hits(self, errors: float) -> float:
        hits = self.true_positives
        return hits / (hits + errors) if hits else 0.0


def mse(truth: ArrayLike, predicted: ArrayLike, weight: ArrayLike | None = None) -> float:
    """Mean squared error."""
    truth, predicted, weight = _aligned(truth, predicted, weight)
    return _mean(np.square(np.subtract(truth, predicted, dtype=np.float64)), weight)


def rmse(truth: ArrayLike, predicted: ArrayLike, weight: ArrayLike | None = None) -> float:
    """Root mean squared error."""
    truth, predicted, weight = _aligned(truth, predicted, weight)
    return _root_mean_square(np.subtract(truth, predicted, dtype=np.float64), weight)


def mae(truth: ArrayLike, predicted: ArrayLike, weight: ArrayLike | None = None) -> float:
    """Mean absolute error."""
    truth, predicted, weight = _aligned(truth, predicted, weight)
    return _mean(np.abs(np.subtract(truth, predicted, dtype=np.float64)), weight)


def r2(truth: ArrayLike, predicted: ArrayLike, weight: ArrayLike | None = None) -> float:
    """The share of variance explained, averaged over outputs. A constant truth scores 1 or 0."""
    truth, predicted, weight = _aligned(truth, predicted, weight)
    scores = []
    for actual, guess in zip(truth.T, predicted.T, strict=True):
        shifted = np.subtract(actual, actual[0], dtype=np.float64)  # a constant becomes exactly 0
        spread = _root_mean_square(shifted - _mean(shifted, weight), weight)
        error = rmse(actual, guess, weight)
        scores.append(1 - (error / spread) * (error / spread) if spread else float(error == 0))
    return float(np.mean(scores))


def accuracy(truth: ArrayLike, predicted: ArrayLike, weight: ArrayLike | None = None) -> float:
    """The share of labels that are right."""
    truth, predicted, weight = _aligned(truth, predicted, weight)
    return _mean(truth == predicted, weight)


def confusion_counts(
    truth: ArrayLike, predicted: ArrayLike, weight: ArrayLike | None = None
) -> ConfusionCounts:
    """The four (weighted) counts of yes-or-no predictions."""
    truth, predicted, weight = _flat(truth, predicted, weight)
    cell = 2 * _yes_or_no(truth, "true").view(np.uint8) + _yes_or_no(predicted, "predicted")
    neither, wrongly_yes, wrongly_no, both = map(float, np.bincount(cell, weight, minlength=4))
    return ConfusionCounts(both, wrongly_yes, neither, wrongly_no)


def precision(truth: ArrayLike, predicted: ArrayLike, weight: ArrayLike | None = None) -> float:
    """The share of predicted positives that are positive."""
    return confusion_counts(truth, predicted, weight).precision


def recall(truth: ArrayLike, predicted: ArrayLike, weight: ArrayLike | None = None) -> float:
    """The share of positives that are found."""
    return confusion_counts(truth, predicted, weight).recall


def f1(truth: ArrayLike, predicted: ArrayLike, weight: ArrayLike | None = None) -> float:
    """The harmonic mean of precision and recall."""
    return confusion_counts(truth, predicted, weight).f1


def auc(truth: ArrayLike, predicted: ArrayLike, weight: ArrayLike | None = None) -> float:
    """The area under the ROC curve: the chance that a positive outranks a negative."""
    positives, negatives = ranked_counts(truth, predicted, weight)
    if not (positives[-1] and negatives[-1]):
        return np.nan
    return float(np.trapezoid(positives, negatives) / (positives[-1] * negatives[-1]))


def average_precision(
    truth: ArrayLike, predicted: ArrayLike, weight: ArrayLike | None = None
) -> float:
    """Precision at each threshold, weighted by the recall that the threshold adds."""
    positives, negatives = ranked_counts(truth, predicted, weight)
    if not positives[-1]:
        return np.nan
    precisions = positives[1:] / (positives[1:] + negatives[1:])
    return float(np.sum(np.diff(positives) * precisions) / positives[-1])


def top_decile_lift(
    truth: ArrayLike, predicted: ArrayLike, weight: ArrayLike | None = None
) -> float:
    """How many times commoner positives are in the top tenth. Tied rows share the last place."""
    positives, negatives = ranked_counts(truth, predicted, weight)
    if not positives[-1]:
        return np.nan
    rows = positives + negatives
    return float(10 * np.interp(rows[-1] / 10, rows, positives) / positives[-1])


def log_loss(truth: ArrayLike, predicted: ArrayLike, weight: ArrayLike | None = None) -> float:
    """The mean negative log of the probability given to the truth.

    Either class indices (rows,) with probabilities (rows, classes), or 0 and 1 with the
    probability of 1 in the same shape.
    """
    truth, predicted = np.asarray(truth), np.asarray(predicted)
    if predicted.ndim == 2 and predicted.shape[1] > 1 and truth.size == len(predicted):
        classes = truth.reshape(-1, 1).astype(np.intp)
        if np.any((classes < 0) | (classes >= predicted.shape[1])):
            raise SchussError(f"Class indices must lie from 0 to {predicted.shape[1] - 1}.")
        _, given, weight = _aligned(classes, np.take_along_axis(predicted, classes, 1), weight)
    else:
        truth, predicted, weight = _aligned(truth, predicted, weight)
        given = np.where(_yes_or_no(truth, "true"), predicted, 1 - predicted.astype(np.float64))
    return abs(_mean(np.log(np.maximum(given, SMALLEST_PROBABILITY, dtype=np.float64)), weight))


def _aligned(
    truth: ArrayLike, predicted: ArrayLike, weight: ArrayLike | None
) -> tuple[np.ndarray, np.ndarray, np.ndarray | None]:
    """Both as (rows, outputs), so that (rows,) never broadcasts against (rows, 1)."""
    truth, predicted = np.atleast_1d(truth), np.atleast_1d(predicted)
    rows = len(truth)
    if rows == 0:
        raise SchussError("There are no rows to score.")
    if len(predicted) != rows or predicted.size != truth.size:
        raise SchussError(
            f"The true values have shape {truth.shape} but the predictions {predicted.shape}."
        )
    if weight is not None:
        weight = np.asarray(weight, dtype=np.float64).reshape(-1)
        if len(weight) != rows or not (weight.min() >= 0 and 0 < weight.sum() < np.inf):
            raise SchussError(f"Weights must be {rows} finite numbers, not negative and not all 0.")
    return truth.reshape(rows, -1), predicted.reshape(rows, -1), weight


def _flat(
    truth: ArrayLike, predicted: ArrayLike, weight: ArrayLike | None
) -> tuple[np.ndarray, np.ndarray, np.ndarray | None]:
    """Every output of every row as a row of its own."""
    truth, predicted, weight = _aligned(truth, predicted, weight)
    return truth.ravel(), predicted.ravel(), None if weight is None else weight.repeat(len(truth.T))


def _mean(values: np.ndarray, weight: np.ndarray | None) -> float:
    if weight is None:
        return float(values.mean())
    values = values.reshape(len(weight), -1)
    return float(np.einsum("ro,r->", values, weight) / (weight.sum() * values.shape[1]))


def _root_mean_square(values: np.ndarray, weight: np.ndarray | None) -> float:
    largest = float(np.abs(values).max())  # in its units, squares neither overflow nor vanish
    if not 0 < largest < np.inf:
        return largest
    return largest * _mean(np.square(values / largest), weight) ** 0.5


def _yes_or_no(labels: np.ndarray, role: str) -> np.ndarray:
    if labels.dtype == bool:
        return labels
    yes = labels == 1
    if not np.all(yes | (labels == 0)):
        other = labels[~yes & (labels != 0)].tolist()[0]
        raise SchussError(f"This score needs {role} labels that are 0 or 1, but got {other!r}.")
    return yes


def ranked_counts(
    truth: ArrayLike, predicted: ArrayLike, weight: ArrayLike | None
) -> tuple[np.ndarray, np.ndarray]:
    """Running totals of positives and of negatives, from 0, at each distinct score, best first."""
    truth, scores, weight = _flat(truth, predicted, weight)
    positive = _yes_or_no(truth, "true")
    if weight is not None:
        counted = weight > 0
        positive, scores, weight = positive[counted], scores[counted], weight[counted]
    if np.isnan(scores).any():
        raise SchussError("The predictions contain NaN, so the rows cannot be ranked.")
    order = np.argsort(scores)[::-1]
    ranked = scores[order]
    ends = np.flatnonzero(np.append(ranked[1:] != ranked[:-1], True))
    amounts = 1.0 if weight is None else weight[order]
    positives = positive[order] * amounts
    return (
        np.append(0.0, np.cumsum(positives)[ends]),
        np.append(0.0, np.cumsum(amounts - positives)[ends]),
    )

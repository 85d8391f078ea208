"""Which scores each task gets, for a model and for the trivial baseline."""

from dataclasses import dataclass

import numpy as np

from schuss import metrics
from schuss.model.adjustments import Adjustments
from schuss.model.inputs import Answers

_FOR_VALUES = (metrics.rmse, metrics.mae, metrics.r2)
_FOR_CHOICES = (metrics.precision, metrics.recall, metrics.f1)


@dataclass(frozen=True)
class Comparison:
    """A model's scores beside those of always giving the training rows' average answer."""

    rows: int
    scores: dict[str, float]
    baseline: dict[str, float]


def average_answer(answers: Answers, classes: int) -> np.ndarray:
    """The share of each class, or the mean value."""
    if not classes:
        return np.asarray(np.average(answers.truth, weights=answers.weight))
    totals = np.bincount(answers.truth.astype(np.intp), answers.weight, classes)
    return totals / totals.sum()


def compare(
    output: np.ndarray, average: np.ndarray, answers: Answers, rule: Adjustments
) -> Comparison:
    trivial = np.broadcast_to(average, output.shape)
    return Comparison(len(output), score(output, answers, rule), score(trivial, answers, rule))


def score(output: np.ndarray, answers: Answers, rule: Adjustments) -> dict[str, float]:
    """Score a learner's values (rows,) or probabilities (rows, classes). `rule` picks the class."""
    truth, weight = answers.truth, answers.weight
    if output.ndim == 1:
        return {f.__name__: f(truth, output, weight) for f in _FOR_VALUES}
    chosen = rule.choose(output)
    scores = {
        "log_loss": metrics.log_loss(truth, output, weight),
        "accuracy": metrics.accuracy(truth, chosen, weight),
    }
    if output.shape[1] == 2:
        return scores | {
            "auc": metrics.auc(truth, output[:, 1], weight),
            **{f.__name__: f(truth, chosen, weight) for f in _FOR_CHOICES},
            "average_precision": metrics.average_precision(truth, output[:, 1], weight),
            "top_decile_lift": metrics.top_decile_lift(truth, output[:, 1], weight),
        }
    # Each class against the rest, averaged over the classes that occur.
    present = np.unique(truth).astype(np.intp)
    aucs = [metrics.auc(truth == c, output[:, c], weight) for c in present]
    scores["auc"] = float(np.mean(aucs))
    for f in _FOR_CHOICES:
        each = [f(truth == c, chosen == c, weight) for c in np.union1d(present, chosen)]
        scores[f.__name__] = float(np.mean(each))
    return scores

"""Which scores each task gets, for a model and for the trivial baseline."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from schuss import metrics
from schuss.model.adjustments import Adjustments
from schuss.model.inputs import Answers

_FOR_VALUES = (metrics.rmse, metrics.mae, metrics.r2)
_FOR_CHOICES = (metrics.precision, metrics.recall, metrics.f1)

Scored = tuple[np.ndarray, np.ndarray, np.ndarray | None]  # the arguments of a metric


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
    return class_scores(
        output.shape[1],
        metrics.log_loss(truth, output, weight),
        (truth, rule.choose(output), weight),
        lambda c: (truth == c, output[:, c], weight),
    )


def class_scores(
    classes: int, log_loss: float, choices: Scored, ranking: Callable[[int], Scored]
) -> dict[str, float]:
    """`ranking` gives which rows are of a class, and how likely that was thought."""
    truth, chosen, weight = choices
    scores = {"log_loss": log_loss, "accuracy": metrics.accuracy(*choices)}
    if classes == 2:
        ranked = ranking(1)
        return scores | {
            "auc": metrics.auc(*ranked),
            **{f.__name__: f(*choices) for f in _FOR_CHOICES},
            "average_precision": metrics.average_precision(*ranked),
            "top_decile_lift": metrics.top_decile_lift(*ranked),
        }
    # Each class against the rest, averaged over the classes that occur.
    present = np.unique(truth).astype(np.intp)
    scores["auc"] = float(np.mean([metrics.auc(*ranking(c)) for c in present]))
    for f in _FOR_CHOICES:
        each = [f(truth == c, chosen == c, weight) for c in np.union1d(present, chosen)]
        scores[f.__name__] = float(np.mean(each))
    return scores

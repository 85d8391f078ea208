"""Which scores each task gets, for a model and for the trivial baseline."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from schuss import metrics
from schuss.model.adjustments import Adjustments
from schuss.model.inputs import Answers

_FOR_VALUES = (metrics.rmse, metrics.mae, metrics.r2)
_FOR_CHOICES = ("precision", "recall", "f1")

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
    return Comparison(
        len(output), score(output, answers, rule), baseline_scores(average, answers, rule)
    )


def baseline_scores(average: np.ndarray, answers: Answers, rule: Adjustments) -> dict[str, float]:
    """Of giving every row the `average`."""
    if average.ndim:  # The rows of a class then count as one row of their total weight.
        totals = np.bincount(answers.truth.astype(np.intp), answers.weight)
        answers = Answers(np.flatnonzero(totals), totals[totals > 0])
    return score(np.broadcast_to(average, (len(answers.truth), *average.shape)), answers, rule)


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
    scores = {"log_loss": log_loss, "accuracy": metrics.accuracy(*choices)}
    if classes == 2:
        ranked, counts = ranking(1), metrics.confusion_counts(*choices)
        return scores | {
            "auc": metrics.auc(*ranked),
            **{name: getattr(counts, name) for name in _FOR_CHOICES},
            "average_precision": metrics.average_precision(*ranked),
            "top_decile_lift": metrics.top_decile_lift(*ranked),
        }
    # Each class against the rest, averaged over the classes that occur.
    present = np.flatnonzero(np.bincount(choices[0].astype(np.intp))).tolist()
    scores["auc"] = float(np.mean([metrics.auc(*ranking(c)) for c in present]))
    each = _counts_of_each_class(classes, *choices)
    return scores | {name: sum(getattr(c, name) for c in each) / len(each) for name in _FOR_CHOICES}


def _counts_of_each_class(
    classes: int, truth: np.ndarray, chosen: np.ndarray, weight: np.ndarray | None
) -> list[metrics.ConfusionCounts]:
    """For the classes that occur or are predicted."""
    is_wrong = truth != chosen
    (hits, misses), (_, alarms) = (
        np.bincount(labels + classes * is_wrong, weight, 2 * classes).reshape(2, classes)
        for labels in (truth.astype(np.intp), chosen)
    )
    involved = hits + misses + alarms
    counts = np.column_stack([hits, alarms, hits.sum() + misses.sum() - involved, misses])
    return [metrics.ConfusionCounts(*row) for row in counts[involved > 0].tolist()]

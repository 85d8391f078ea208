"""What is fitted on a learner's held-out predictions: calibration, a threshold, and intervals.

`weight` is always that of the problem's rows without `class_weight`, as the scores count them.
"""

import math
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from schuss import metrics
from schuss.errors import SchussError
from schuss.model.adjustments import Adjustments, best_threshold, calibration
from schuss.model.intervals import Intervals
from schuss.model.learner import Learner, Problem
from schuss.sampling import sample_indices

if TYPE_CHECKING:
    from schuss.held_out import HeldOut

MOST_HELD_OUT = 20_000  # rows


def fit_class_adjustments(
    problem: Problem,
    learner: Learner,
    held: "HeldOut | None",
    weight: np.ndarray | None,
    *,
    calibrate: bool,
    with_shift: bool,
    threshold: str | float | None,
) -> Adjustments:
    """`threshold` is a probability, or the score to choose one for."""
    adjustments = Adjustments()
    if held is not None and len(held.rows):
        rows, output = _sampled(held)
        truth = problem.target[rows]
        if calibrate:  # with the training weights, so as not to undo `class_weight`
            counted, is_average = _at(problem.weight, rows), getattr(learner, "is_average", False)
            adjustments = calibration(output, truth, counted, with_shift, is_average)
        if isinstance(threshold, str) and truth.min() < truth.max():
            probability = adjustments.apply(output)[:, 1]
            threshold = best_threshold(threshold, probability, truth, _at(weight, rows))
    if isinstance(threshold, str):
        raise SchussError(
            f"Choosing a threshold for {threshold} needs validation rows of both classes, and "
            "there are none. Raise validation_size, or give the threshold as a number."
        )
    return replace(adjustments, threshold=threshold)


def fit_intervals(
    problem: Problem,
    learner: Learner,
    held: "HeldOut | None",
    weight: np.ndarray | None,
    adjustments: Adjustments,
) -> Intervals | None:
    if problem.classes or held is None or not len(held.rows):
        return None
    rows, output = _sampled(held)
    encoded, truth = problem.encoded.take(rows), problem.target[rows]
    intervals = Intervals.fit(encoded, adjustments.apply(output), truth, _at(weight, rows))
    narrowed = intervals.errors * _gain_from_averaging(problem, learner, held)
    return replace(intervals, errors=narrowed)


def _gain_from_averaging(problem: Problem, learner: Learner, held: "HeldOut") -> float:
    """An ensemble's error over that of the single members that predicted the held-out rows.

    Its mean square is theirs less their disagreement (Krogh and Vedelsby, 1995). That is measured
    on rows that they all learned from, where it is least, so intervals stay on the wide side.
    """
    shared = np.delete(np.arange(len(problem.target)), held.rows)
    if not hasattr(learner, "disagreement") or min(len(held.rows), len(shared)) < 1_000:
        return 1.0
    encoded = problem.encoded.take(shared[sample_indices(len(shared), 2_000)])
    apart = learner.disagreement(encoded, problem.threads)
    error = metrics.rmse(problem.target[held.rows], held.predictions)
    return math.sqrt(1 - min(apart / error, 0.5) ** 2) if error else 1.0


def _sampled(held: "HeldOut") -> tuple[np.ndarray, np.ndarray]:
    chosen = sample_indices(len(held.rows), MOST_HELD_OUT)
    return held.rows[chosen], held.predictions[chosen]


def _at(weight: np.ndarray | None, rows: np.ndarray) -> np.ndarray | None:
    return None if weight is None else weight[rows]

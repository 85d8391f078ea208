"""Keep the training rows, and choose how many of them vote."""

import math
from dataclasses import replace

import numpy as np

from schuss import metrics
from schuss.errors import SchussError
from schuss.held_out import HeldOut
from schuss.model import space
from schuss.model.learner import Learned, Problem
from schuss.model.neighbours.learner import NeighbourLearner
from schuss.model.neighbours.search import Index

_CHOICES_OF_K = (1, 2, 3, 5, 7, 10, 15, 20, 30, 50, 70, 100)
_SMOOTHINGS = (1.0, 0.3, 0.1, 0.03)
_USUAL_K = 5  # with no rows to choose on
_MOST_HOLDOUTS, _ROWS_FOR_ONE_HOLDOUT, _MOST_HELD_OUT = 10, 20_000, 4_000


def fit_neighbours(problem: Problem, k: int | None) -> Learned:
    space.refuse_bags(problem.encoder.layout)
    count = len(problem.target)
    if k is not None and k > count:
        raise SchussError(f"k is {k:,}, but there are only {count:,} training rows.")
    # Shuffled, or the order of the file would choose among rows that are equally near.
    order = np.random.default_rng(problem.seed).permutation(count)
    weight = np.ones(count) if problem.weight is None else problem.weight / problem.weight.mean()
    caps = space.caps(problem.encoded.dense.shape[1], len(problem.encoded.levels))
    learner = NeighbourLearner(
        Index(space.compact_points(problem.encoded)[order], caps),
        problem.target[order],
        weight[order],
        problem.classes,
        k or min(_USUAL_K, count),
    )
    rows, neighbours = _held_out(problem, learner.index, order, k or _CHOICES_OF_K[-1])
    if len(rows):
        score = metrics.log_loss if problem.classes else metrics.rmse
        options = (
            replace(learner, k=each, smoothing=smoothing)
            for each in ([k] if k else _CHOICES_OF_K)
            for smoothing in (_SMOOTHINGS if problem.classes else _SMOOTHINGS[:1])
            if k or each <= neighbours.shape[1]
        )
        truth = problem.target[rows]
        learner = min(options, key=lambda one: score(truth, one.vote(neighbours), weight[rows]))
    if problem.progress is not None:
        problem.progress(1.0)
    return learner, HeldOut(rows, learner.vote(neighbours))


def _held_out(
    problem: Problem, index: Index, order: np.ndarray, most: int
) -> tuple[np.ndarray, np.ndarray]:
    """Validation rows, and their neighbours among the stored rows that their split keeps.

    Leaving out one row at a time would let in the rest of its group, or later rows.
    """
    wanted = min(math.ceil(_ROWS_FOR_ONE_HOLDOUT / len(order)), _MOST_HOLDOUTS)
    splits = {held[0]: (kept, held) for kept, held in problem.holdouts(wanted) if len(held)}
    most = min([most, *(len(kept) for kept, _ in splits.values())])
    rows, neighbours, places = [np.arange(0)], [np.zeros((0, most), np.intp)], order.argsort()
    for kept, held in splits.values():
        rows.append(held[places[held].argsort()[:_MOST_HELD_OUT]])
        queries = space.compact_points(problem.encoded.take(rows[-1]), as_queries=True)
        neighbours.append(index.nearest(queries, most, problem.threads, among=places[kept]))
    return np.concatenate(rows), np.concatenate(neighbours)

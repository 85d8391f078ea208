"""The end of a network: its loss and the loss's gradient, and its predictions."""

from typing import Any

import numpy as np

from schuss.engine import vectors
from schuss.engine.activations import softmax_share
from schuss.engine.jit import helper
from schuss.engine.losses import CROSS_ENTROPY, LOSSES, Loss
from schuss.engine.operations import Operation
from schuss.engine.pointers import at, doubles, floats, int64s, row
from schuss.engine.records import LINE
from schuss.engine.tracing import Formula
from schuss.engine.vectors import sweep


def value_and_slope(loss: Loss) -> Formula:
    return lambda score, target, parameter: (
        loss.value(score, target, parameter),
        loss.slope(score, target, parameter),
    )


compare = sweep(*map(value_and_slope, LOSSES))
shares = sweep(softmax_share)
add_logarithm = sweep(lambda top, total: top + np.log(total))
OVER_CLASSES = LOSSES.index(CROSS_ENTROPY)


@helper
def sum_of(count: int, x: Any) -> float:
    return x[0] if count == 1 else x[0] + x[1] if count == 2 else vectors.total(count, x)


@helper
def spread(rows: int, n: int, packed: Any, by_row: Any) -> None:
    for i in range(rows):
        for j in range(n):
            packed[i * n + j] = by_row[i]


@helper
def log_sum_exp(rows: int, n: int, result: Any, scores: Any, tops: Any, totals: Any) -> None:
    """Each row's `activations.log_sum_exp`, repeated for each of its n scores."""
    for i in range(rows):
        tops[i] = vectors.largest(n, at(scores, i * n))
    spread(rows, n, result, tops)
    shares(rows * n, result, scores, result)
    for i in range(rows):
        totals[i] = sum_of(n, at(result, i * n))
    add_logarithm(rows, tops, tops, totals)
    spread(rows, n, result, tops)


@Operation
def loss(task: Any, run: Any, part: Any) -> None:
    """Each row's weighted loss times `scale`, and dx, the gradient of the batch's mean loss.

    `choice` names the loss, and w holds its parameter for each output. If `first`, each target is
    the position of the true class. Most networks have few outputs, so the rows are packed end to
    end in `extra`, which fills the vectors.
    """
    n, rows, chosen = task.width, part.bottom - part.top, at(int64s(run.chosen), part.top)
    size = (rows * n + LINE - 1) // LINE * LINE
    scores = row(task.extra, part.top)
    targets, parameters, slopes = at(scores, size), at(scores, 2 * size), at(scores, 3 * size)
    for i in range(rows):
        x = row(task.x, part.top + i)
        for j in range(n):
            scores[i * n + j], parameters[i * n + j] = x[j], row(task.w, 0)[j]
    if task.choice == OVER_CLASSES:
        log_sum_exp(rows, n, parameters, scores, targets, slopes)
    for i in range(rows):
        given = at(floats(run.targets), chosen[i] * run.target_columns)
        for j in range(n):
            targets[i * n + j] = given[0] == j if task.first else given[j]
    compare(task.choice, rows * n, scores, slopes, scores, targets, parameters)
    per_row = 1 / run.batch_rows
    for i in range(rows):
        weight = task.scale * (floats(run.weights)[chosen[i]] if run.weights else 1)
        doubles(run.row_losses)[part.top + i] = weight * sum_of(n, at(scores, i * n))
        dx, factor = row(task.dx, part.top + i), np.float32(weight * per_row)
        for j in range(n):
            dx[j] = slopes[i * n + j] * factor


@Operation
def emit(task: Any, run: Any, part: Any) -> None:
    """Copy x to the caller's array of outputs, in the order of the run."""
    for i in range(part.top, part.bottom):
        x, output = row(task.x, i), at(floats(run.outputs), (run.position + i) * task.width)
        for j in range(task.width):
            output[j] = x[j]

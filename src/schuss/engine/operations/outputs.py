"""The end of a network: its loss and the loss's gradient, and its predictions."""

from typing import Any

import numpy as np

from schuss.engine import vectors
from schuss.engine.jit import helper
from schuss.engine.losses import CROSS_ENTROPY, LOSSES, Loss
from schuss.engine.operations import Operation
from schuss.engine.operations.pointwise import softmax_row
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
add_logarithm = sweep(lambda top, total: top + np.log(total))
OVER_CLASSES = LOSSES.index(CROSS_ENTROPY)


@helper
def row_weight(task: Any, run: Any, chosen: int) -> float:
    return task.scale * (floats(run.weights)[chosen] if run.weights else 1)


@helper
def log_sum_exp(rows: int, n: int, result: Any, scores: Any, tops: Any, totals: Any) -> None:
    """Each row's `activations.log_sum_exp`, repeated for each of its n scores."""
    for i in range(rows):
        tops[i] = vectors.largest(n, at(scores, i * n))
        vectors.copy(n, at(result, i * n), tops[i])
    softmax_row(rows * n, result, scores, result)
    for i in range(rows):
        totals[i] = vectors.total(n, at(result, i * n))
    add_logarithm(rows, tops, tops, totals)
    for i in range(rows):
        vectors.copy(n, at(result, i * n), tops[i])


@Operation
def loss(task: Any, run: Any, part: Any) -> None:
    """Each row's weighted loss times `scale`, and dx, the gradient of the batch's mean loss.

    `formula` names the loss, and w holds its parameter for each output. If `class_indices`, each
    target is the position of the true class. Most networks have few outputs, so the rows are packed
    end to end in `extra`, which fills the vectors.
    """
    n, rows, chosen = task.width, part.bottom - part.top, at(int64s(run.chosen), part.top)
    size = rows * ((n + LINE - 1) // LINE * LINE)  # Each row's last line spills onto the next row.
    scores = row(task.extra, part.top)
    targets, parameters, slopes = at(scores, size), at(scores, 2 * size), at(scores, 3 * size)
    for i in range(rows):
        if n == 1:
            scores[i], parameters[i] = row(task.x, part.top + i)[0], row(task.w, 0)[0]
        else:
            vectors.copy(n, at(scores, i * n), row(task.x, part.top + i))
            vectors.copy(n, at(parameters, i * n), row(task.w, 0))
    if task.formula == OVER_CLASSES:
        log_sum_exp(rows, n, parameters, scores, targets, slopes)
    vectors.copy(rows * n, targets, 0)
    for i in range(rows):
        given = at(floats(run.targets), chosen[i] * run.target_columns)
        if task.class_indices:
            targets[i * n + int(given[0])] = 1
        else:
            for j in range(n):
                targets[i * n + j] = given[j]
    compare(task.formula, rows * n, scores, slopes, scores, targets, parameters)
    per_row = 1 / run.batch_rows
    for i in range(rows):
        weight = row_weight(task, run, chosen[i])
        dx, row_losses = row(task.dx, part.top + i), at(doubles(run.row_losses), part.top)
        if n == 1:
            row_losses[i], dx[0] = weight * scores[i], slopes[i] * (weight * per_row)
        else:
            row_losses[i] = weight * vectors.total(n, at(scores, i * n))
            vectors.multiply(n, dx, at(slopes, i * n), weight * per_row)


@Operation
def emit(task: Any, run: Any, part: Any) -> None:
    """Copy x to the caller's outputs from `first_column` on, in the order of the run."""
    first = at(floats(run.outputs), task.first_column)
    for i in range(part.top, part.bottom):
        x, output = row(task.x, i), at(first, (run.position + i) * run.output_columns)
        for j in range(task.width):
            output[j] = x[j]

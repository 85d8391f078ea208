"""The end of a network: its loss and the loss's gradient, and its predictions."""

from typing import Any

from schuss.engine import vectors
from schuss.engine.losses import CROSS_ENTROPY, LOSSES, Loss
from schuss.engine.operations import Operation
from schuss.engine.operations.pointwise import log_sum_exp
from schuss.engine.pointers import at, doubles, floats, int64s, row
from schuss.engine.tracing import Formula
from schuss.engine.vectors import sweep


def value_and_slope(loss: Loss) -> Formula:
    return lambda score, target, parameter, factor: (
        loss.value(score, target, parameter),
        loss.slope(score, target, parameter) * factor,
    )


compare = sweep(*map(value_and_slope, LOSSES))
OVER_CLASSES = LOSSES.index(CROSS_ENTROPY)


@Operation
def loss(task: Any, run: Any, part: Any) -> None:
    """Each row's weighted loss times `scale`, and dx, the gradient of the batch's mean loss.

    `choice` names the loss, and w holds its parameter for each output. If `first`, each target is
    the position of the true class.
    """
    n, parameters, terms = task.width, row(task.w, 0), floats(part.temporary)
    per_row = 1 / run.batch_rows
    for i in range(part.top, part.bottom):
        chosen, target = int64s(run.chosen)[i], row(task.extra, i)
        given = at(floats(run.targets), chosen * run.target_columns)
        if task.first:
            vectors.copy(n, target, 0)
            target[int(given[0])] = 1
        else:
            for j in range(n):
                target[j] = given[j]
    # A second loop, since a vector load stalls right after a scalar store to the same line.
    for i in range(part.top, part.bottom):
        weight = task.scale * (floats(run.weights)[int64s(run.chosen)[i]] if run.weights else 1)
        scores, target = row(task.x, i), row(task.extra, i)
        if task.choice == OVER_CLASSES:
            parameters = row(task.dx, i)
            vectors.copy(n, parameters, log_sum_exp(n, scores))
        elif n == 1:
            # Straight from the source, for the same reason: a batch may be a single row.
            vectors.copy(1, target, target[0])
        compare(
            task.choice, n, terms, row(task.dx, i), scores, target, parameters, weight * per_row
        )
        doubles(run.row_losses)[i] = weight * vectors.total(n, terms)


@Operation
def emit(task: Any, run: Any, part: Any) -> None:
    """Copy x to the caller's array of outputs, in the order of the run."""
    for i in range(part.top, part.bottom):
        x, output = row(task.x, i), at(floats(run.outputs), (run.position + i) * task.width)
        for j in range(task.width):
            output[j] = x[j]

"""From gradients to new weights."""

import math
from typing import Any

from schuss.engine import updates, vectors
from schuss.engine.jit import helper
from schuss.engine.losses import within
from schuss.engine.operations import Operation
from schuss.engine.pointers import at, cell, doubles, floats, panels, span
from schuss.engine.records import LINE
from schuss.engine.tiles import add_column_products
from schuss.engine.tracing import Formula
from schuss.engine.vectors import fold, sweep


def with_decay(rule: updates.Rule) -> Formula:
    def formula(w, g, first, second, rate, share_1, share_2, epsilon, decay):  # type: ignore[no-untyped-def]
        step, first, second = rule(g, first, second, rate, share_1, share_2, epsilon)
        return w - decay * w - step, first, second

    return formula


follow_rule = sweep(*map(with_decay, updates.RULES))
penalise_and_clip = sweep(
    lambda g, w, l1, l2, scale, limit: within((g + updates.penalty_slope(w, l1, l2)) * scale, limit)
)
truncate = sweep(updates.truncate)
blend = sweep(updates.blend)
penalty = fold(updates.penalty)
squared_norm = fold(lambda g, w, l1, l2: (total := g + updates.penalty_slope(w, l1, l2)) * total)
# Direct tables catch up when the shrinkage that they owe reaches this much.
MOST_ARREARS = 0.01
SUMMED_AT_ONCE = 4096  # Longer sums continue in float64.


@helper
def begin_step(run: Any, batch: int) -> None:
    planned = at(doubles(run.schedule), 3 * batch)
    run.rate, run.corrected_rate, run.average_share = planned[0], planned[1], planned[2]
    run.rate_total += run.rate


@helper
def end_step(run: Any, is_last: bool) -> None:
    """Set `arrears` to the sum of the rates for which direct tables must now shrink, or to 0."""
    run.arrears = run.rate_total - run.settled_total
    if is_last or run.arrears * run.shrinkage > MOST_ARREARS or run.average_share > 0:
        run.settled_total = run.rate_total
    else:
        run.arrears = 0


@helper
def apply_gradient(tensor: Any, run: Any, offset: int, size: int, g: Any) -> None:
    w = at(floats(tensor.weights), offset)
    first, second = at(floats(tensor.first), offset), at(floats(tensor.second), offset)
    if tensor.l1 or tensor.l2 or tensor.squares or run.clip_value < math.inf:
        norm = math.sqrt(doubles(tensor.squares)[0]) if tensor.squares else 0.0
        scale = run.clip_norm / norm if norm > run.clip_norm else 1.0
        penalise_and_clip(size, g, g, w, tensor.l1, tensor.l2, scale, run.clip_value)
    decay = min(1.0, tensor.decay * (run.arrears if tensor.direct else run.rate))
    rate = run.corrected_rate * tensor.rate_factor
    follow_rule(
        run.rule, size, w, first, second,
        w, g, first, second, rate, run.share_1, run.share_2, run.epsilon, decay,
    )  # fmt: skip
    finish_update(tensor, run, offset, size)


@helper
def finish_update(tensor: Any, run: Any, offset: int, size: int) -> None:
    w, second = at(floats(tensor.weights), offset), at(floats(tensor.second), offset)
    if tensor.lasso:
        truncate(size, w, second, w, second, tensor.lasso * run.rate_total)
    if run.average_share:
        average = at(floats(tensor.average), offset)
        blend(size, average, average, w, run.average_share)


@helper
def absorb(tensor: Any, run: Any, offset: int, size: int, g: Any) -> None:
    """Use a piece of the gradient at once, unless the step needs all of it first."""
    if run.accumulates:
        total = at(floats(tensor.gradient), offset)
        vectors.add(size, total, total, g)
    else:
        apply_gradient(tensor, run, offset, size, g)


@Operation
def update(task: Any, run: Any, part: Any) -> None:
    """Apply the accumulated gradient and clear it. A direct table only catches up on shrinkage."""
    if task.tensor.direct and not run.arrears:
        return
    for offset in range(part.left, part.right, SUMMED_AT_ONCE):
        size = min(SUMMED_AT_ONCE, part.right - offset)
        g = at(floats(task.tensor.gradient), offset)
        apply_gradient(task.tensor, run, offset, size, g)
        vectors.copy(size, g, 0)


@Operation
def sum_columns(task: Any, run: Any, part: Any) -> None:
    """The gradient of a bias (x is all ones) or of a scale: the column sums of x dy."""
    for panel in panels(part):
        left, count = span(part, panel)
        for j in range(left, left + count, LINE):
            gradient, x, dy = (
                at(floats(task.tensor.gradient), j),
                cell(task.x, 0, j),
                cell(task.dy, 0, j),
            )
            add_column_products(gradient, run.rows, x, task.x.stride, dy, task.dy.stride)


@Operation
def measure(task: Any, run: Any, part: Any) -> None:
    """Add a tensor's penalty to the loss or, if `of_gradient`, find its gradient's squared norm.

    The norm is added to that of earlier tensors unless this task `restarts` the sum.
    """
    tensor, total = task.tensor, 0.0
    for offset in range(0, task.width, SUMMED_AT_ONCE):
        size = min(SUMMED_AT_ONCE, task.width - offset)
        w, g = at(floats(tensor.weights), offset), at(floats(tensor.gradient), offset)
        if task.of_gradient:
            total += squared_norm(size, g, w, tensor.l1, tensor.l2)
        else:
            total += penalty(size, w, tensor.l1, tensor.l2)
    if task.of_gradient:
        squares = doubles(tensor.squares)
        squares[0] = total if task.restarts else squares[0] + total
    else:
        run.penalty += total

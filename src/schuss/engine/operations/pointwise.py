"""Activations, dropout, sums and scales, each forward beside its backward."""

from typing import Any

import numpy as np
from numba import uint32, uint64

from schuss.engine import vectors
from schuss.engine.activations import ACTIVATIONS, Activation, softmax_share
from schuss.engine.jit import helper
from schuss.engine.operations import Operation
from schuss.engine.pointers import at, cell, panels, row, span, uint32s
from schuss.engine.tracing import Formula
from schuss.engine.vectors import sweep


def backward(activation: Activation) -> Formula:
    """x is the output, as dropout scaled it, if that gives the slope; and otherwise the input."""
    at_value, at_input = activation.slope_at_value, activation.slope
    if at_value is None:
        return lambda dy, x, parameter, scale: dy * scale * at_input(x, parameter)
    return lambda dy, x, parameter, scale: dy * scale * at_value(x * (1 / scale))


def dropout(x: Any, column_key: Any, row_key: Any, threshold: Any, scale: Any) -> Any:
    noise = (column_key ^ row_key) * 0x2C1B3C6D
    noise = (noise ^ (noise >> 15)) * 0x297A2D39
    return np.where(noise < threshold, 0, x * scale)


activate_row = sweep(*(each.value for each in ACTIVATIONS))
activate_row_back = sweep(*(backward(each) for each in ACTIVATIONS))
drop = sweep(dropout)
softmax_row = sweep(softmax_share)
softmax_row_back = sweep(lambda dy, y, mean: y * (dy - mean))


@helper
def drop_rows(task: Any, run: Any, part: Any, values: Any, scale: float) -> None:
    """The noise is a hash of seed, layer, step, row and column: no thread has any random state."""
    for i in range(part.top, part.bottom):
        key = uint64(run.seed + task.salt)
        for counter in (run.step, run.batch_offset + i):  # SplitMix64's output function
            key += uint64(counter + 1) * uint64(0x9E3779B97F4A7C15)
            key = (key ^ (key >> uint64(30))) * uint64(0xBF58476D1CE4E5B9)
            key = (key ^ (key >> uint64(27))) * uint64(0x94D049BB133111EB)
        row_key, threshold = uint32(key >> uint64(32)), uint32(task.threshold)
        for panel in panels(part):
            left, count = span(part, panel)
            x, column_keys = cell(values, i, left), at(uint32s(task.extra.address), left)
            drop(count, x, x, column_keys, row_key, threshold, scale)


@helper
def runs_of(task: Any, part: Any, count: int) -> tuple[int, int]:
    """(sweeps, length): one sweep for each row, or a single long one if the rows have no gaps."""
    rows = part.bottom - part.top
    return (1, rows * count) if task.in_place and count == task.x.stride else (rows, count)


@Operation
def activate(task: Any, run: Any, part: Any) -> None:
    """y = dropout(f(x)), where `formula` names f. Noise below `threshold` drops a value."""
    for panel in panels(part):
        left, count = span(part, panel)
        runs, length = runs_of(task, part, count)
        x, y = cell(task.x, part.top, left), cell(task.y, part.top, left)
        for i in range(runs):
            x_i, y_i = at(x, i * task.x.stride), at(y, i * task.y.stride)
            activate_row(task.formula, length, y_i, x_i, task.parameter)
    if task.threshold:
        drop_rows(task, run, part, task.y, task.scale)


@Operation
def activate_back(task: Any, run: Any, part: Any) -> None:
    """dy becomes dx, in place."""
    for panel in panels(part):
        left, count = span(part, panel)
        runs, length = runs_of(task, part, count)
        x, dy = cell(task.x, part.top, left), cell(task.dy, part.top, left)
        for i in range(runs):
            x_i, dy_i = at(x, i * task.x.stride), at(dy, i * task.dy.stride)
            activate_row_back(task.formula, length, dy_i, dy_i, x_i, task.parameter, task.scale)
    if task.threshold:
        drop_rows(task, run, part, task.dy, 1.0)


@Operation
def softmax(task: Any, run: Any, part: Any) -> None:
    for i in range(part.top, part.bottom):
        x, y = row(task.x, i), row(task.y, i)
        softmax_row(task.width, y, x, vectors.largest(task.width, x))
        vectors.multiply(task.width, y, y, 1 / vectors.total(task.width, y))


@Operation
def softmax_back(task: Any, run: Any, part: Any) -> None:
    for i in range(part.top, part.bottom):
        dy, y = row(task.dy, i), row(task.y, i)
        softmax_row_back(task.width, row(task.dx, i), dy, y, vectors.dot(task.width, dy, y))


@Operation
def multiply_add(task: Any, run: Any, part: Any) -> None:
    """y = x w + extra. With constant rows for operands it also copies, adds and scales."""
    for panel in panels(part):
        left, count = span(part, panel)
        for i in range(part.top, part.bottom):
            x, w = cell(task.x, i, left), cell(task.w, i, left)
            vectors.add_product(count, cell(task.y, i, left), cell(task.extra, i, left), x, w)

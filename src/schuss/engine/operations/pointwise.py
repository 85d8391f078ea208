"""Activations, dropout, sums and scales, each forward beside its backward."""

import math
from typing import Any

import numpy as np
from numba import uint32, uint64

from schuss.engine import vectors
from schuss.engine.activations import ACTIVATIONS, softmax_share
from schuss.engine.jit import helper
from schuss.engine.operations import Operation
from schuss.engine.pointers import at, row, uint32s
from schuss.engine.tracing import Formula
from schuss.engine.vectors import fold, sweep


def forward(value: Formula) -> Formula:
    return lambda x, bias, parameter: value(x + bias, parameter)


def backward(slope: Formula) -> Formula:
    return lambda dy, x, bias, parameter, scale: dy * scale * slope(x + bias, parameter)


def dropout(x: Any, column_key: Any, row_key: Any, threshold: Any, scale: Any) -> Any:
    noise = (column_key ^ row_key) * 0x2C1B3C6D
    noise = (noise ^ (noise >> 15)) * 0x297A2D39
    return np.where(noise < threshold, 0, x * scale)


activate_row = sweep(*(forward(each.value) for each in ACTIVATIONS))
activate_row_back = sweep(*(backward(each.slope) for each in ACTIVATIONS))
drop = sweep(dropout)
softmax_row = sweep(softmax_share)
sum_of_shares = fold(softmax_share)
softmax_row_back = sweep(lambda dy, y, mean: y * (dy - mean))


@helper
def drop_row(task: Any, run: Any, part: Any, i: int, values: Any, scale: float) -> None:
    """The noise is a hash of seed, layer, step, row and column: no thread has any random state."""
    key = uint64(run.seed + task.salt)
    for counter in (run.step, run.batch_offset + i):  # SplitMix64's output function
        key += uint64(counter + 1) * uint64(0x9E3779B97F4A7C15)
        key = (key ^ (key >> uint64(30))) * uint64(0xBF58476D1CE4E5B9)
        key = (key ^ (key >> uint64(27))) * uint64(0x94D049BB133111EB)
    column_keys = at(uint32s(task.extra.address), part.left)
    row_key, threshold = uint32(key >> uint64(32)), uint32(task.threshold)
    drop(part.right - part.left, values, values, column_keys, row_key, threshold, scale)


@Operation
def activate(task: Any, run: Any, part: Any) -> None:
    """y = dropout(f(x + w)), where `choice` names f. Noise below `threshold` drops a value."""
    count, bias = part.right - part.left, at(row(task.w, 0), part.left)
    for i in range(part.top, part.bottom):
        x, y = at(row(task.x, i), part.left), at(row(task.y, i), part.left)
        activate_row(task.choice, count, y, x, bias, task.parameter)
        if task.threshold:
            drop_row(task, run, part, i, y, task.scale)


@Operation
def activate_back(task: Any, run: Any, part: Any) -> None:
    count, bias = part.right - part.left, at(row(task.w, 0), part.left)
    for i in range(part.top, part.bottom):
        dx, dy = at(row(task.dx, i), part.left), at(row(task.dy, i), part.left)
        x = at(row(task.x, i), part.left)
        activate_row_back(task.choice, count, dx, dy, x, bias, task.parameter, task.scale)
        if task.threshold:
            drop_row(task, run, part, i, dx, 1.0)


@helper
def log_sum_exp(count: int, x: Any) -> float:
    top = vectors.largest(count, x)
    return top + math.log(sum_of_shares(count, x, top))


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
    for i in range(part.top, part.bottom):
        x, w = at(row(task.x, i), part.left), at(row(task.w, i), part.left)
        y, extra = at(row(task.y, i), part.left), at(row(task.extra, i), part.left)
        vectors.add_product(part.right - part.left, y, extra, x, w)

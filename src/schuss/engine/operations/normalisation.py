"""Standardising along rows (layer normalisation) and along columns (batch normalisation).

Each gives y = (x - mean) / sqrt(variance + `parameter`). The scale and shift that follow are
ordinary operations.
"""

from typing import Any

import numpy as np

from schuss.engine import vectors
from schuss.engine.operations import Operation
from schuss.engine.operations.learning import blend
from schuss.engine.pointers import cell, floats, panels, row, span
from schuss.engine.vectors import fold, sweep

squared_deviations = fold(lambda x, mean: np.square(x - mean))
add_squared_deviation = sweep(lambda total, x, mean, share: total + np.square(x - mean) * share)
add_scaled_product = sweep(lambda total, x, y, share: total + x * y * share)
inverse_deviation = sweep(lambda variance, epsilon: 1 / np.sqrt(variance + epsilon))
standardise = sweep(lambda x, mean, inverse: (x - mean) * inverse)
standardise_back = sweep(
    lambda dy, y, mean_dy, mean_dy_y, inverse: (dy - mean_dy - y * mean_dy_y) * inverse
)


@Operation
def standardise_rows(task: Any, run: Any, part: Any) -> None:
    """Each row's inverse deviation is kept in `extra`."""
    n = task.width
    for i in range(part.top, part.bottom):
        x = row(task.x, i)
        mean = vectors.total(n, x) / n
        inverse = (squared_deviations(n, x, mean) / n + task.parameter) ** -0.5
        row(task.extra, i)[0] = inverse
        standardise(n, row(task.y, i), x, mean, inverse)


@Operation
def standardise_rows_back(task: Any, run: Any, part: Any) -> None:
    n = task.width
    for i in range(part.top, part.bottom):
        dy, y, inverse = row(task.dy, i), row(task.y, i), row(task.extra, i)[0]
        mean_dy, mean_dy_y = vectors.total(n, dy) / n, vectors.dot(n, dy, y) / n
        standardise_back(n, row(task.dx, i), dy, y, mean_dy, mean_dy_y, inverse)


@Operation
def standardise_columns(task: Any, run: Any, part: Any) -> None:
    """The rows of `w` are the moving mean and variance; `extra` gets the inverse deviations.

    If `uses_batch`, the batch's own statistics are used, and the moving ones go `scale` of the way
    towards them.
    """
    share = 1 / run.rows
    for panel in panels(part):
        left, n = span(part, panel)
        mean, variance = cell(task.w, 0, left), cell(task.w, 1, left)
        if task.uses_batch:
            moving_mean, moving_variance = mean, variance
            mean, variance = floats(part.temporary), cell(task.extra, 0, left)
            vectors.copy(n, mean, 0)
            vectors.copy(n, variance, 0)
            for i in range(run.rows):
                vectors.add_product(n, mean, mean, cell(task.x, i, left), share)
            for i in range(run.rows):
                add_squared_deviation(n, variance, variance, cell(task.x, i, left), mean, share)
            blend(n, moving_mean, moving_mean, mean, task.scale)
            blend(n, moving_variance, moving_variance, variance, task.scale)
        inverse = cell(task.extra, 0, left)
        inverse_deviation(n, inverse, variance, task.parameter)
        for i in range(run.rows):
            standardise(n, cell(task.y, i, left), cell(task.x, i, left), mean, inverse)


@Operation
def standardise_columns_back(task: Any, run: Any, part: Any) -> None:
    share = 1 / run.rows
    for panel in panels(part):
        left, n = span(part, panel)
        inverse, mean_dy, mean_dy_y = (
            cell(task.extra, 0, left),
            cell(task.extra, 1, left),
            floats(part.temporary),
        )
        vectors.copy(n, mean_dy, 0)
        vectors.copy(n, mean_dy_y, 0)
        for i in range(run.rows if task.uses_batch else 0):
            dy, y = cell(task.dy, i, left), cell(task.y, i, left)
            vectors.add_product(n, mean_dy, mean_dy, dy, share)
            add_scaled_product(n, mean_dy_y, mean_dy_y, dy, y, share)
        for i in range(run.rows):
            dy, y = cell(task.dy, i, left), cell(task.y, i, left)
            standardise_back(n, cell(task.dx, i, left), dy, y, mean_dy, mean_dy_y, inverse)

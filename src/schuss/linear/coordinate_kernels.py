"""Coordinate descent on |r|^2 / 2 + l1 |w|_1 + l2 |w|^2 / 2, for residuals r = y - X w.

`neg_grad` is X'r, with X centred and weighted, and `squares` is |r|^2.
"""

import numpy as np

from schuss.engine.jit import kernel

# From a `ColumnStore`: each column's place, the dense columns, and the sparse ones' starts, rows
# and values. Places count the dense columns first.
Columns = tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray, np.ndarray]


@kernel
def _shrink(neg_grad: float, l1: float, positive: bool) -> float:
    if neg_grad > l1:
        return neg_grad - l1
    return neg_grad + l1 if neg_grad < -l1 and not positive else 0.0


@kernel
def duality_gap(
    coef: np.ndarray,
    neg_grad: np.ndarray,
    squares: float,
    l1: float,
    l2: float,
    positive: bool,
    rounding: float,
) -> float:
    """An upper bound on how far the objective is above its minimum.

    It is the better of two: the lasso's, with the L2 term as extra rows, and the elastic net's own.
    A gradient within `rounding` of l1 counts as balanced, so that the gap closes at an l1 of 0 too.
    """
    size = norm = aligned = excess = strongest = 0.0
    for j in range(len(coef)):
        size += abs(coef[j])
        norm += coef[j] * coef[j]
        aligned += coef[j] * neg_grad[j]
        excess += _shrink(neg_grad[j], l1, positive) ** 2
        net = neg_grad[j] - l2 * coef[j]
        net = net if positive and coef[j] == 0 else abs(net)
        strongest = net if net > strongest else strongest
    share = 1.0 if strongest <= l1 + rounding else l1 / strongest
    gap = (1 - share) ** 2 * (squares + l2 * norm) / 2 + l1 * size - share * (aligned - l2 * norm)
    own = l1 * size + l2 * norm / 2 + excess / (2 * l2) - aligned if l2 > 0 else gap
    return own if own < gap else gap


@kernel
def sweep_gram(
    gram: np.ndarray,
    coef: np.ndarray,
    neg_grad: np.ndarray,
    squares: float,
    l1: float,
    l2: float,
    positive: bool,
    rounding: float,
    accuracy: float,
    most_sweeps: int,
) -> tuple[float, float, int]:
    """Sweep in place until the gap is within `accuracy`. Gives (squares, gap, sweeps)."""
    sweeps, gap = 0, np.inf
    while sweeps < most_sweeps and gap > accuracy:
        for j in range(len(coef)):
            own = gram[j, j]
            if own <= 0:
                continue
            new = _shrink(neg_grad[j] + own * coef[j], l1, positive) / (own + l2)
            change = new - coef[j]
            if change != 0:
                squares += change * (change * own - 2 * neg_grad[j])
                coef[j] = new
                for k in range(len(coef)):
                    neg_grad[k] -= change * gram[j, k]
        gap = duality_gap(coef, neg_grad, squares, l1, l2, positive, rounding)
        sweeps += 1
    return squares, gap, sweeps


@kernel
def copy_columns(x: np.ndarray, columns: np.ndarray, shift: np.ndarray, out: np.ndarray) -> None:
    """Shifted columns of `x` become the first rows of `out`, a few cache lines at a time."""
    for start in range(0, len(x), 32):
        for place, column in enumerate(columns):
            for row in range(np.uint64(start), np.uint64(min(start + 32, len(x)))):
                out[place, row] = x[row, column] - shift[column]


@kernel(fast_math=True)
def sums_and_squares(columns: Columns, weights: np.ndarray, out: np.ndarray) -> None:
    """Each column's weighted sum and weighted sum of squares."""
    places, dense, starts, rows, values = columns
    for j, place in enumerate(places):
        total = squares = 0.0
        if place < len(dense):
            for row in range(len(weights)):
                total += dense[place, row] * weights[row]
                squares += dense[place, row] * weights[row] * dense[place, row]
        else:
            for entry in range(starts[place - len(dense)], starts[place - len(dense) + 1]):
                total += values[entry] * weights[rows[entry]]
                squares += values[entry] * weights[rows[entry]] * values[entry]
        out[j, 0], out[j, 1] = total, squares


@kernel(fast_math=True)
def add_columns(columns: Columns, coef: np.ndarray, scores: np.ndarray) -> None:
    places, dense, starts, rows, values = columns
    for j, place in enumerate(places):
        factor = coef[j]
        if factor == 0:
            continue
        if place < len(dense):
            for row in range(len(scores)):
                scores[row] += factor * dense[place, row]
        else:
            for entry in range(starts[place - len(dense)], starts[place - len(dense) + 1]):
                scores[rows[entry]] += factor * values[entry]


@kernel(fast_math=True)
def sweep_columns(
    columns: Columns,
    first_neg_grad: np.ndarray,
    mean: np.ndarray,
    spread: np.ndarray,
    curvature: np.ndarray,
    coef: np.ndarray,
    slope: np.ndarray,
    total_slope: float,
    total_curvature: float,
    l1: float,
    l2: float,
    positive: bool,
) -> float:
    """One sweep over the columns, less their `mean`. Gives a lower bound on the objective's fall.

    Updates `coef`, and `slope`: the change in each row's slope since `first_neg_grad` was taken.
    """
    places, dense, starts, rows, values = columns
    # A dense column's change reaches `slope` while the next one arrives from memory.
    fall, owed, last = 0.0, 0.0, 0  # the store fills its dense rows from 0
    for j, place in enumerate(places):
        if spread[j] <= 0:
            continue
        neg_grad, sparse = first_neg_grad[j] + mean[j] * total_slope, place - len(dense)
        if sparse < 0:
            for row in range(len(slope)):
                updated = slope[row] + owed * dense[last, row] * curvature[row]
                neg_grad -= dense[place, row] * updated
                slope[row] = updated
        else:
            _add_dense(dense, last, owed, curvature, slope)
            for entry in range(starts[sparse], starts[sparse + 1]):
                neg_grad -= values[entry] * slope[rows[entry]]
        new = _shrink(neg_grad + spread[j] * coef[j], l1, positive) / (spread[j] + l2)
        change, coef[j] = new - coef[j], new
        fall += change * change * (spread[j] + l2) / 2
        total_slope += change * mean[j] * total_curvature
        owed, last = (change, place) if sparse < 0 else (0.0, last)
        if sparse >= 0 and change != 0:
            for entry in range(starts[sparse], starts[sparse + 1]):
                slope[rows[entry]] += change * values[entry] * curvature[rows[entry]]
    _add_dense(dense, last, owed, curvature, slope)
    return fall


@kernel(fast_math=True)
def _add_dense(
    dense: np.ndarray, place: int, factor: float, curvature: np.ndarray, slope: np.ndarray
) -> None:
    if factor != 0:
        for row in range(len(slope)):
            slope[row] += factor * dense[place, row] * curvature[row]

"""The compiled loop that keeps a dense layer's sums up to date along a route."""

from typing import Any

import numpy as np

from schuss.engine.jit import helper, kernel
from schuss.engine.pointers import at, floats
from schuss.engine.records import LINE, PANEL
from schuss.engine.tiles import sparse_row

one_row = sparse_row(PANEL // LINE)


@helper
def add_rows(result: Any, start: Any, factors: Any, mask: int, weights: Any, width: int) -> None:
    """result = start + the rows of weights that `mask` names, each times its factor."""
    for left in range(0, width, PANEL):
        lines = min(PANEL, width - left) // LINE
        one_row(
            lines, mask, factors, 1, at(weights, left), width, at(start, left), at(result, left)
        )


@kernel
def follow(
    starts: np.ndarray,
    features: np.ndarray,
    old: np.ndarray,
    new: np.ndarray,
    length: int,
    firsts: np.ndarray,
    order: np.ndarray,
    weights: np.ndarray,
    inputs: np.ndarray,
    places: np.ndarray,
    sums: np.ndarray,
    stops: np.ndarray,
) -> int:
    """Fill `sums`, and give how many were needed. `stops` says which belong to each row and swap.

    The first five arguments are a route's. Feature f has the inputs `order[firsts[f]:firsts[f+1]]`,
    and those same rows of `weights`.
    """
    width, count = weights.shape[1], 0
    table, results = floats(weights.ctypes.data), floats(sums.ctypes.data)
    factors = np.empty(PANEL, np.float32)
    for i in range(len(places)):
        result, start = at(results, count * width), at(table, len(order) * width)
        for first in range(0, len(order), PANEL):
            mask = 0
            for k in range(min(PANEL, len(order) - first)):
                factors[k] = inputs[places[i, 0], order[first + k]]
                mask |= np.int64(factors[k] != 0) << k
            rows = at(table, first * width)
            add_rows(result, start, floats(factors.ctypes.data), mask, rows, width)
            start = result
        stops[i, 0] = count
        count += 1
        for swap in range(len(starts) - 1):
            last = stops[i, swap if swap % length else 0]
            for move in range(starts[swap], starts[swap + 1]):
                before, after = places[i, old[move]], places[i, new[move]]
                end = firsts[features[move] + 1]
                for first in range(firsts[features[move]], end, PANEL):
                    mask = 0
                    for k in range(min(PANEL, end - first)):
                        unit = order[first + k]
                        factors[k] = inputs[after, unit] - inputs[before, unit]
                        mask |= np.int64(factors[k] != 0) << k
                    if mask:
                        result, start = at(results, count * width), at(results, last * width)
                        rows = at(table, first * width)
                        add_rows(result, start, floats(factors.ctypes.data), mask, rows, width)
                        last = count
            stops[i, 1 + swap] = last
            count += last == count
    return count

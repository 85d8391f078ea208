"""The compiled loop that keeps a dense layer's sums up to date along a route.

It carries on through the dense layers that follow a ReLU. There so few inputs are above zero that
handing each row to the engine would take longer than the arithmetic.
"""

from typing import Any

import numpy as np

from schuss.engine import host, vectors
from schuss.engine.activations import RELU
from schuss.engine.jit import helper, kernel
from schuss.engine.operations.products import low_bits, one_row
from schuss.engine.pointers import at, floats, int64s
from schuss.engine.records import LINE, PANEL
from schuss.engine.tiles import row_mask

# The rows of a layer's table. A unit stays below zero while its inputs add up to less than its
# floor, and units come in the order of their floors.
BIAS, FLOORS, WEIGHTS = range(3)

relu = vectors.sweep(lambda z: RELU.value(z, 0))


@helper
def add_rows(result: Any, start: Any, x: Any, mask: int, rows: Any, width: int, units: int) -> None:
    """For the first `units`: result = start + the rows that `mask` names, each times its x."""
    for left in range(0, units, PANEL):
        lines = min(PANEL, units - left) // LINE
        one_row(
            lines, mask, x, 0, 1, at(rows, left), width, at(start, left), 0, at(result, left), 0
        )


@helper
def dense(result: Any, x: Any, depth: int, table: Any, width: int, units: int) -> None:
    start = at(table, BIAS * width)
    for first in range(0, depth, PANEL):
        mask = row_mask(at(x, first)) & low_bits(depth - first)
        rows = at(table, (WEIGHTS + first) * width)
        add_rows(result, start, at(x, first), mask, rows, width, units)
        start = result


@helper
def carry_on(sums: Any, weights: Any, layers: Any, count: int, x: Any, result: Any) -> Any:
    """The last layer's sums, from the first's. Most units of a trained layer are never above zero,
    and their floors prove it without their sums."""
    depth = layers[1]
    for layer in range(1, count):
        table, width = at(weights, layers[2 * layer]), layers[2 * layer + 1]
        relu(depth, x, sums)
        total, units = vectors.total(depth, x), LINE
        while units < width and table[FLOORS * width + units] <= total:
            units += LINE
        dense(result, x, depth, table, width, units)
        sums, depth = result, units
    return sums


@kernel
def follow(
    starts: np.ndarray,
    features: np.ndarray,
    old: np.ndarray,
    new: np.ndarray,
    length: int,
    firsts: np.ndarray,
    order: np.ndarray,
    all_weights: np.ndarray,
    layers: np.ndarray,
    inputs: np.ndarray,
    places: np.ndarray,
    scratch: np.ndarray,
    results: np.ndarray,
    stops: np.ndarray,
) -> int:
    """Fill `results` with the last layer's sums, and give how many rows that took. `stops` says
    which of them belongs to each row and swap.

    The first five arguments are a route's. Feature f has the inputs `order[firsts[f]:firsts[f+1]]`,
    and those rows of the first layer. A row of `layers` is a layer's offset and width.
    """
    caller_mode = host.float_mode()
    host.set_float_mode(caller_mode | host.FLUSH_DENORMALS)
    weights, width, count = floats(all_weights.ctypes.data), layers[0, 1], 0
    x, room, outputs = floats(scratch.ctypes.data), scratch.shape[1], results.shape[1]
    unswapped, swapped, spare = at(x, room), at(x, 2 * room), at(x, 3 * room)
    for i in range(len(places)):
        for k in range(len(order)):
            x[k] = inputs[places[i, 0], order[k]]
        dense(unswapped, x, len(order), weights, width, width)
        sums = unswapped
        for stop in range(stops.shape[1]):
            is_new, swap = stop == 0, stop - 1
            if stop and swap % length == 0:
                sums, stops[i, stop] = unswapped, stops[i, 0]
            elif stop:
                stops[i, stop] = stops[i, swap]
            for move in range(starts[max(swap, 0)], starts[stop]):
                before, after = places[i, old[move]], places[i, new[move]]
                end = firsts[features[move] + 1]
                for first in range(firsts[features[move]], end, PANEL):
                    mask = 0
                    for k in range(min(PANEL, end - first)):
                        x[k] = inputs[after, order[first + k]] - inputs[before, order[first + k]]
                        mask |= (1 if x[k] else 0) << k
                    if mask:
                        rows = at(weights, (WEIGHTS + first) * width)
                        add_rows(swapped, sums, x, mask, rows, width, width)
                        sums, is_new = swapped, True
            if is_new:
                last = carry_on(sums, weights, int64s(layers.ctypes.data), len(layers), x, spare)
                vectors.copy(outputs, at(floats(results.ctypes.data), count * outputs), last)
                stops[i, stop] = count
                count += 1
    host.set_float_mode(caller_mode)
    return count

"""Operations that look values up in a table: codes, bags of tokens and piecewise-linear maps.

Their outputs lie side by side in one row, so y and dy need not start on a line.
"""

from typing import Any

import numpy as np

from schuss.engine.jit import helper
from schuss.engine.operations import Operation
from schuss.engine.operations.inputs import LOOK_AHEAD, request_row
from schuss.engine.pointers import at, floats, int32s, int64s, prefetch, row
from schuss.engine.records import CURVES, LINE
from schuss.engine.vectors import fold

count_reached = fold(lambda edge, x: np.where(edge <= x, 1.0, 0.0))


@helper
def codes_of(task: Any, run: Any, i: int) -> Any:
    return at(int32s(run.codes), int64s(run.chosen)[i] * run.code_columns + task.first_column)


@helper
def add_scaled(count: int, total: Any, x: Any, factor: float) -> None:
    for j in range(count):
        total[j] += x[j] * factor


@helper
def destination(tensor: Any, run: Any) -> tuple[Any, np.float32]:
    """Where a table's gradient is added, and with what factor."""
    if tensor.direct:
        return floats(tensor.weights), np.float32(-run.rate)
    return floats(tensor.gradient), np.float32(1)


@Operation
def one_hot(task: Any, run: Any, part: Any) -> None:
    """For code column `first_column`. Codes below `skipped` have no column, and give all zeros."""
    for i in range(part.top, part.bottom):
        y = row(task.y, i)
        for j in range(task.width):
            y[j] = 0
        column = codes_of(task, run, i)[0] - task.skipped
        if column >= 0:
            y[column] = 1


@Operation
def embed(task: Any, run: Any, part: Any) -> None:
    """For each of `depth` code columns from `first_column` on, y gets that row of the table w."""
    size = task.w.stride
    for i in range(part.top, part.bottom):
        codes = codes_of(task, run, i)
        for column in range(task.depth):
            y, vector = at(row(task.y, i), column * size), row(task.w, codes[column])
            for j in range(size):
                y[j] = vector[j]


@Operation
def embed_back(task: Any, run: Any, part: Any) -> None:
    size = task.w.stride
    table, factor = destination(task.tensor, run)
    for i in range(run.rows):
        codes = codes_of(task, run, i)
        for column in range(task.depth):
            dy = at(row(task.dy, i), column * size)
            add_scaled(size, at(table, codes[column] * size), dy, factor)


@helper
def request_sparse_row(run: Any, i: int) -> None:
    """First where a later row starts and then, once that has come, its entries."""
    starts = int64s(run.starts)
    prefetch(at(starts, request_row(run, i)))
    soon = int64s(run.order)[min(run.position + i + LOOK_AHEAD // 2, run.total - 1)]
    for entry in range(starts[soon], starts[soon + 1] + LINE - 1, LINE):
        prefetch(at(int32s(run.columns), entry))
        prefetch(at(floats(run.values), entry))


@helper
def bag_output(task: Any, run: Any, chosen: int, j: int) -> np.float32:
    starts, columns, values = int64s(run.starts), int32s(run.columns), floats(run.values)
    table, size, first, depth = at(row(task.w, 0), j), task.w.stride, task.first_column, task.depth
    total = np.float32(0)
    for entry in range(starts[chosen], starts[chosen + 1]):
        token = np.uint64(columns[entry] - first)
        if token < np.uint64(depth):
            total += values[entry] * table[np.int64(token) * size]
    return total


@helper
def add_to_bag(task: Any, run: Any, chosen: int, table: Any, factor: Any) -> None:
    """Add the row's values, times `factor`, to one column of a table."""
    starts, columns, values = int64s(run.starts), int32s(run.columns), floats(run.values)
    size, first, depth = task.w.stride, task.first_column, task.depth
    for entry in range(starts[chosen], starts[chosen + 1] if factor else 0):
        token = np.uint64(columns[entry] - first)
        if token < np.uint64(depth):
            table[np.int64(token) * size] += values[entry] * factor


@Operation
def sum_bag(task: Any, run: Any, part: Any) -> None:
    """y = the sparse rows' `depth` columns from `first_column` on, times the table w."""
    for i in range(part.top, part.bottom):
        request_sparse_row(run, i)
        for j in range(task.width):
            row(task.y, i)[j] = bag_output(task, run, int64s(run.chosen)[i], j)


@Operation
def sum_bag_back(task: Any, run: Any, part: Any) -> None:
    table, factor = destination(task.tensor, run)
    for i in range(run.rows):
        for j in range(task.width):
            add_to_bag(task, run, int64s(run.chosen)[i], at(table, j), row(task.dy, i)[j] * factor)


# A piecewise-linear map learns how much each of its curves rises within each bin. `depth` columns
# of x are mapped. A row of `extra` describes one of them: its position in x, its number of bins,
# where its bins start in the table, and where its edges start in `edges`, the array of all edges.
# w holds the curves' heights at the edges, and dx keeps each row's bin and place in it.


@Operation
def accumulate_rises(task: Any, run: Any, part: Any) -> None:
    for column in range(task.depth):
        about = int32s(task.extra.address + 16 * column)
        rises = at(floats(task.tensor.weights), about[2] * CURVES)
        heights = row(task.w, about[2] + column)
        for j in range(about[1] * CURVES):
            heights[j + CURVES] = heights[j] + rises[j]


@Operation
def interpolate(task: Any, run: Any, part: Any) -> None:
    for column in range(task.depth):
        about = int32s(task.extra.address + 16 * column)
        position, bins, first_knot = about[0], about[1], about[2] + column
        edges = at(floats(task.edges), about[3])
        for i in range(part.top, part.bottom):
            x = row(task.x, i)[position]
            low = int(count_reached(bins - 1, at(edges, 1), x))
            share = (x - edges[low]) / (edges[low + 1] - edges[low])
            share = min(max(share, np.float32(0)), np.float32(1))
            place = at(row(task.dx, i), 2 * column)
            place[0], place[1] = low, share
            y, heights = at(row(task.y, i), CURVES * column), row(task.w, first_knot + low)
            for j in range(CURVES):
                y[j] = heights[j] + share * (heights[j + CURVES] - heights[j])


@Operation
def interpolate_back(task: Any, run: Any, part: Any) -> None:
    """A rise counts in full for the rows in later bins, and in part for those in its own."""
    by_bin = floats(part.temporary)
    for column in range(task.depth):
        about = int32s(task.extra.address + 16 * column)
        bins, gradient = about[1], at(floats(task.tensor.gradient), about[2] * CURVES)
        for j in range((bins + 1) * CURVES):
            by_bin[j] = 0
        for i in range(run.rows):
            place, dy = at(row(task.dx, i), 2 * column), at(row(task.dy, i), CURVES * column)
            low, share = int(place[0]) * CURVES, place[1]
            for j in range(CURVES):
                by_bin[low + j] += dy[j]
                gradient[low + j] += dy[j] * share
        for j in range(bins * CURVES - 1, -1, -1):
            gradient[j] += by_bin[j + CURVES]
            by_bin[j] += by_bin[j + CURVES]

"""Bring the batch's rows in from the caller's arrays, in place and in any order."""

from typing import Any

from schuss.engine import vectors
from schuss.engine.jit import helper
from schuss.engine.operations import Operation
from schuss.engine.pointers import at, doubles, floats, int32s, int64s, prefetch, row, uint8s
from schuss.engine.records import FLOAT32, FLOAT64, LINE
from schuss.engine.vectors import fold

# Shuffled rows come from main memory, so each is requested this many rows early.
LOOK_AHEAD = 8
MOST_BYTES_AHEAD = 1024
nan_unless_finite = fold(lambda x: x * 0)


@helper
def copy_row(y: Any, source: Any, step: int, width: int, can_overrun: bool) -> None:
    if step == 1 and can_overrun:
        vectors.copy(width, y, source)
    else:
        for j in range(width):
            y[j] = source[j * step]


@helper
def request_row(run: Any, i: int) -> int:
    """Start loading the target of the row that comes a little after row i, and give its number."""
    upcoming = int64s(run.order)[min(run.position + i + LOOK_AHEAD, run.total - 1)]
    prefetch(at(floats(run.targets), upcoming * run.target_columns))
    return upcoming


@helper
def read_row(run: Any, i: int, y: Any, width: int) -> None:
    step = run.column_bytes
    upcoming = uint8s(run.numbers + request_row(run, i) * run.row_bytes)
    for offset in range(0, min(width * step + 63, MOST_BYTES_AHEAD if step <= 8 else 0), 64):
        prefetch(at(upcoming, offset))
    address = run.numbers + int64s(run.chosen)[i] * run.row_bytes
    can_overrun = address + (width + LINE) * step <= run.numbers_end
    if run.numbers_type == FLOAT32:
        copy_row(y, floats(address), step >> 2, width, can_overrun)
    elif run.numbers_type == FLOAT64:
        copy_row(y, doubles(address), step >> 3, width, can_overrun)
    else:
        copy_row(y, uint8s(address), step, width, can_overrun)


@Operation
def gather(task: Any, run: Any, part: Any) -> None:
    """y = the rows' numbers as float32. A value that is not finite stops the run."""
    width = task.width
    for i in range(part.top, part.bottom):
        read_row(run, i, row(task.y, i), width)
    if nan_unless_finite((part.bottom - part.top) * task.y.stride, row(task.y, part.top)) != 0:
        for i in range(part.top, part.bottom):
            if nan_unless_finite(width, row(task.y, i)) != 0:
                run.bad_row = int64s(run.chosen)[i]
                return


@Operation
def gather_sparse(task: Any, run: Any, part: Any) -> None:
    """y = the sparse rows, written out. The product that follows skips the zeros again."""
    starts, columns, values = int64s(run.starts), int32s(run.columns), floats(run.values)
    for i in range(part.top, part.bottom):
        chosen, y = int64s(run.chosen)[i], row(task.y, i)
        vectors.copy(task.width, y, 0)
        for entry in range(starts[chosen], starts[chosen + 1]):
            y[columns[entry]] += values[entry]

"""Tasks, and their grouping into stages that threads can share without waiting for each other."""

from dataclasses import dataclass
from enum import Enum, auto
from typing import Any

import numpy as np

from schuss.engine.buffers import Memory
from schuss.engine.operations import Operation
from schuss.engine.records import (
    COLUMNS,
    EVERY_PART,
    LINE,
    MATRIX,
    ONE_PART,
    PANEL,
    ROW_CHUNK,
    ROWS,
    STAGE,
    TASK,
)

# Below this many cycles, a part costs more to hand to another core than to do.
CYCLES_PER_PART = 12_000


class Reach(Enum):
    """What one output of a task depends on, which decides how the task can be divided."""

    POINT = auto()  # the same row and column of its inputs
    ROW = auto()  # its row, of which it writes the whole
    PRODUCT = auto()  # its row, but columns can be computed apart
    COLUMN = auto()  # its column
    GRADIENT = auto()  # nothing else in its phase, and either axis can be divided
    SERIAL = auto()  # one thread does all of it


@dataclass
class Task:
    operation: Operation
    reach: Reach
    cycles: float  # a rough cost, for a full slice of rows
    fields: dict[str, Any]
    split: int | None = None

    @property
    def results(self) -> list[int]:
        """Addresses in the buffers that a task of a forward or backward pass writes."""
        fields = self.fields
        names = ["dx"] if "dx" in fields and "dy" in fields else ["y", "dx", "dy"]
        written = [fields[name] for name in names if fields.get(name)]
        if self.reach == Reach.ROW and "extra" in fields and fields["extra"].stride:
            written.append(fields["extra"])
        return [matrix.address for matrix in written]


Stage = list[Task]


def cycles_of(stage: Stage) -> float:
    return sum(task.cycles for task in stage)


def parts_of(stage: Stage, threads: int) -> int:
    return int(max(1, min(threads, cycles_of(stage) // CYCLES_PER_PART)))


def column_grain(width: int, parts: int) -> int:
    """Whole panels suit the kernels best, unless they would leave one thread with much more."""
    panels = -(-width // PANEL)
    return PANEL if -(-panels // parts) * PANEL * parts <= 1.1 * width else LINE


def prefers_columns(task: Task, rows: int, threads: int) -> bool:
    """Dividing by rows sends weights between cores, and dividing by columns sends activations."""
    width = task.fields["width"]
    is_large = task.cycles >= 2 * CYCLES_PER_PART and width >= 2 * LINE
    return threads > 1 and is_large and rows * 2 <= width * threads and rows < ROW_CHUNK * threads


def chain(tasks: list[Task], rows: int, threads: int, memory: Memory) -> list[Stage]:
    """Group tasks that each feed the next. A stage lasts until a part needs another's results."""
    stages: list[Stage] = []
    for task in tasks:
        last = stages[-1][-1] if stages else None
        follows_columns = (
            last is not None
            and last.split == COLUMNS
            and task.reach in (Reach.POINT, Reach.COLUMN)
            and last.fields["width"] == task.fields["width"]
        )
        is_wide_product = task.reach == Reach.PRODUCT and prefers_columns(task, rows, threads)
        if follows_columns or is_wide_product or task.reach == Reach.COLUMN:
            task.split = COLUMNS
        else:
            task.split = ONE_PART if task.reach == Reach.SERIAL else ROWS
        if (
            last is None
            or last.split != task.split
            or (task.split == COLUMNS and not follows_columns)
        ):
            stages.append([])
        stages[-1].append(task)
    return repeat_cheap_stages(stages, threads, memory)


def repeat_cheap_stages(stages: list[Stage], threads: int, memory: Memory) -> list[Stage]:
    """When every part needs all the rows of a cheap stage, each computes a copy of its own.

    That is quicker than waiting for them and fetching them from another core.
    """

    def buffers(tasks: list[Task]) -> set[range]:
        return {memory.buffer_at(address) for task in tasks for address in task.results}

    merged: list[Stage] = []
    for stage in stages:
        cheap, parts = merged[-1] if merged else [], parts_of(stage, threads)
        if (
            cheap
            and (cheap[0].split, stage[0].split, stage[0].reach) == (ROWS, COLUMNS, Reach.PRODUCT)
            and parts > 1
            and 2 * parts * cycles_of(cheap) < cycles_of(stage)
            and buffers(cheap).isdisjoint(
                buffers([task for each in stages if each is not cheap for task in each])
            )
        ):
            for task in cheap:
                # What goes to the caller is written once.
                task.split = EVERY_PART if task.results else ONE_PART
            merged[-1] = cheap + stage
        else:
            merged.append(stage)
    return merged


def side_by_side(tasks: list[Task]) -> list[Stage]:
    """One stage for tasks that are independent, each of which is divided in its own way."""
    return [tasks] if tasks else []


def own_split(task: Task, parts: int) -> int:
    if task.reach == Reach.SERIAL:
        return ONE_PART
    rows, width = task.fields.get("rows", 0), task.fields["width"]
    if task.reach == Reach.GRADIENT and rows > width and column_grain(width, parts) != PANEL:
        return ROWS
    return COLUMNS


def lay_out(stages: list[Stage], threads: int, memory: Memory) -> tuple[np.ndarray, np.ndarray]:
    """The TASK records of each part, and the STAGE records."""
    parts = [parts_of(stage, threads) for stage in stages]
    ends = np.cumsum([len(stage) for stage in stages]).tolist()
    table = np.array(list(zip([0, *ends], ends, parts, strict=False)), STAGE)
    records = np.zeros((max(parts), ends[-1]), TASK)
    private: dict[range, int] = {}
    placed = ((task, count) for stage, count in zip(stages, parts, strict=True) for task in stage)
    for number, (task, count) in enumerate(placed):
        split = own_split(task, count) if task.split is None else task.split
        row_grain = LINE if "rows" in task.fields else 2
        grain = row_grain if split == ROWS else column_grain(task.fields["width"], count)
        common = {
            "operation": task.operation.address,
            "split": split,
            "grain": grain,
            "owner": number,
        }
        for name, value in (common | task.fields).items():
            records[name][:, number] = tuple(value) if isinstance(value, tuple) else value
        if split == EVERY_PART:
            private |= dict.fromkeys(map(memory.buffer_at, task.results), count)
    for buffer, count in private.items():
        for part in range(1, count):
            move(records[part], buffer, memory.scratch(len(buffer) // 4))
    return records, table


def move(records: np.ndarray, buffer: range, address: int) -> None:
    """Point the tasks at another copy of a buffer."""
    for name in TASK.names or ():
        if TASK[name] == MATRIX:
            addresses = records[name]["address"]
            addresses[(addresses >= buffer.start) & (addresses < buffer.stop)] += (
                address - buffer.start
            )

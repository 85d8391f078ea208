"""Tasks, and their grouping into stages that threads can share without waiting for each other."""

from dataclasses import dataclass, field
from enum import Enum, auto
from typing import Any

import numpy as np

from schuss.engine.operations import Operation
from schuss.engine.records import COLUMNS, LINE, PANEL, ROWS, STAGE, TASK, WHOLE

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


@dataclass
class Stage:
    split: int
    tasks: list[Task] = field(default_factory=list)

    def parts(self, threads: int) -> int:
        cycles = sum(task.cycles for task in self.tasks)
        return int(max(1, min(threads, cycles // CYCLES_PER_PART)))


def column_grain(width: int, parts: int) -> int:
    """Whole panels suit the kernels best, unless they would leave one thread with much more."""
    panels = -(-width // PANEL)
    return PANEL if -(-panels // parts) * PANEL * parts <= 1.1 * width else LINE


def prefers_columns(task: Task, rows: int, threads: int) -> bool:
    """Dividing by rows sends weights between cores, and dividing by columns sends activations."""
    width = task.fields["width"]
    return (
        task.cycles >= 2 * CYCLES_PER_PART and width >= 2 * LINE and rows * MODE < width * threads
    )


MODE = float(__import__("os").environ.get("MODE", 4))


def chain(tasks: list[Task], rows: int, threads: int) -> list[Stage]:
    """Group tasks that each feed the next. A stage goes on while no part needs another's results."""
    stages: list[Stage] = []
    for task in tasks:
        last = stages[-1] if stages else None
        follows_columns = (
            last is not None
            and last.split == COLUMNS
            and task.reach in (Reach.POINT, Reach.COLUMN)
            and last.tasks[-1].fields["width"] == task.fields["width"]
        )
        if (
            follows_columns
            or task.reach == Reach.COLUMN
            or (task.reach == Reach.PRODUCT and prefers_columns(task, rows, threads))
        ):
            split = COLUMNS
        else:
            split = WHOLE if task.reach == Reach.SERIAL else ROWS
        if last is None or last.split != split or (split == COLUMNS and not follows_columns):
            stages.append(Stage(split))
        stages[-1].tasks.append(task)
    return stages


def side_by_side(tasks: list[Task]) -> list[Stage]:
    """One stage for tasks that are independent, each of which is divided in its own way."""
    return [Stage(-1, tasks)] if tasks else []


def own_split(task: Task, parts: int) -> int:
    if task.reach == Reach.SERIAL:
        return WHOLE
    rows, width = task.fields.get("rows", 0), task.fields["width"]
    if task.reach == Reach.GRADIENT and rows > width and column_grain(width, parts) != PANEL:
        return ROWS
    return COLUMNS


def lay_out(stages: list[Stage], threads: int) -> tuple[np.ndarray, np.ndarray]:
    """The arrays of `TASK` and `STAGE` records."""
    records = np.zeros(sum(len(stage.tasks) for stage in stages), TASK)
    table = np.zeros(len(stages), STAGE)
    number = 0
    for position, stage in enumerate(stages):
        parts = stage.parts(threads)
        table[position] = (number, number + len(stage.tasks), parts)
        for task in stage.tasks:
            split = own_split(task, parts) if stage.split < 0 else stage.split
            row_grain = LINE if "rows" in task.fields else 2
            grain = row_grain if split == ROWS else column_grain(task.fields["width"], parts)
            placed = {"operation": task.operation.address, "split": split, "grain": grain}
            for name, value in ({"owner": number} | placed | task.fields).items():
                records[name][number] = value
            number += 1
    return records, table

"""Group tasks into stages, within which threads need not wait for each other."""

import math
from dataclasses import replace
from typing import NamedTuple

from schuss.engine.buffers import Memory
from schuss.engine.records import COLUMNS, EVERY_PART, LINE, ONE_PART, PANEL, ROW_CHUNK, ROWS
from schuss.engine.tasks import Reach, Task

# Below this many cycles, a part costs more to hand to another core than to do.
CYCLES_PER_PART = 12_000

Stage = list[Task]


class Strategy(NamedTuple):
    """Dividing products by rows sends weights between cores; by columns, it sends activations."""

    threads: int
    columns_from: float = math.inf  # products at least this wide are divided by columns


def strategies(threads: int, rows: int) -> list[Strategy]:
    """The likeliest first, and a single thread last."""

    def likely(threads: int) -> Strategy:
        is_small_batch = threads > 1 and rows < ROW_CHUNK * threads
        return Strategy(threads, max(2 * LINE, 2 * rows / threads) if is_small_batch else math.inf)

    others = [Strategy(threads), Strategy(threads, 2 * LINE), likely(threads // 2)]
    return [likely(threads), *others, Strategy(1)] if threads > 1 else [Strategy(1)]


def cycles_of(stage: Stage) -> float:
    return sum(task.cycles for task in stage)


def parts_of(stage: Stage, threads: int) -> int:
    return int(max(1, min(threads, cycles_of(stage) // CYCLES_PER_PART)))


def column_grain(width: int, parts: int) -> int:
    """Whole panels suit the kernels best, unless they would leave one thread with much more."""
    panels = -(-width // PANEL)
    return PANEL if -(-panels // parts) * PANEL * parts <= 1.05 * width else LINE


def chain(tasks: list[Task], strategy: Strategy, memory: Memory) -> list[Stage]:
    """Group tasks that each feed the next. A stage lasts until a part needs another's results."""
    stages: list[Stage] = []
    for task in map(replace, tasks):
        last = stages[-1][-1] if stages else None
        follows_columns = (
            last is not None
            and last.split == COLUMNS
            and task.reach in (Reach.POINT, Reach.COLUMN)
            and last.fields["width"] == task.fields["width"]
        )
        is_wide_product = (
            task.reach == Reach.PRODUCT
            and task.fields["width"] >= strategy.columns_from
            and task.cycles >= 2 * CYCLES_PER_PART
        )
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
    return repeat_cheap_stages(stages, strategy.threads, memory)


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

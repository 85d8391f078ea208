"""Outputs for a few rows, where the arithmetic takes less time than setting up a run would."""

import time
from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np

from schuss.engine import team
from schuss.engine.buffers import Node
from schuss.engine.graph import Graph
from schuss.engine.operations import Operation, answers, lookups
from schuss.engine.plan import Plan
from schuss.engine.pool import assistants
from schuss.engine.program import CYCLES_TO_START_THREADS, Program
from schuss.engine.records import RUN, Matrix
from schuss.engine.settings import Feed, Mixture
from schuss.engine.stages import Strategy
from schuss.engine.tasks import Reach, Task
from schuss.threads import thread_count

_SLICE = 32
_ROWS_PER_THREAD = 8
_TOTAL, _POSITION, _BAD_ROW = map((RUN.names or ()).index, ("total", "position", "bad_row"))


class Responder:
    """A program that is bound once, to arrays of its own. One thread at a time may use it.

    With a `mixture`, it gives the average of the networks that `build` adds, and their weights
    must not change.
    """

    def __init__(self, build: Callable[[Graph], Node], rows: int, mixture: Mixture | None) -> None:
        self.program = program = Program(build, _SLICE)
        graph, constant = program.graph, program.graph.memory.constant
        # Beyond this, the larger slices of an ordinary run repay its set-up.
        cycles = program.cycles_per_row / (len(mixture.shares) if mixture else 1)
        self.rows = rows = min(rows, max(_SLICE // 4, int(CYCLES_TO_START_THREADS / cycles)))
        levels = np.array([graph.levels[column] for column in range(len(graph.levels))])
        self.numbers = np.zeros((rows, graph.numbers or 0))
        self.binding = program.bind(Feed(self.numbers, np.zeros((rows, len(levels)), np.int32)))
        self.codes, self.order = self.binding.arrays.get("codes"), np.arange(rows)
        self.outputs = self.results = program.run(self.binding, self.order)[1]

        first = _serial(answers.check_codes, extra=constant(levels, np.int32))
        tasks = [first, *graph.forward, _serial(answers.check_outputs)]
        if mixture is not None:
            self.results = np.zeros((rows, mixture.classes or 1))
            shares, y = (
                constant(np.array(mixture.shares), float),
                Matrix(self.results.ctypes.data, 0),
            )
            sizes = {"width": mixture.classes or 1, "depth": len(mixture.shares)}
            units = {"scale": mixture.scale, "parameter": mixture.centre}
            # The run above has worked out the curves' heights for good.
            tasks = [task for task in tasks if task.operation is not lookups.accumulate_rises]
            tasks.append(_serial(answers.average, y=y, extra=shares, **sizes, **units))
        graph.forward = tasks
        self.plan_for = cache(lambda threads: Plan(graph, Strategy(threads), penalises=False))
        self.serial = self.plan_for(1)
        self.fields = program.record.view(np.int64).data  # far quicker than by name

    def __call__(
        self, numbers: np.ndarray, codes: np.ndarray | None, threads: int | None
    ) -> np.ndarray | None:
        """None if an ordinary run is needed: for too many rows, or to name a bad value."""
        rows, fields, program = len(numbers), self.fields, self.program
        if rows > self.rows:
            return None
        self.numbers[:rows] = numbers
        if self.codes is not None:
            self.codes[:rows] = codes
        fields[_TOTAL], fields[_POSITION], fields[_BAD_ROW] = rows, 0, -1
        if rows >= 2 * _ROWS_PER_THREAD and program.is_worth_threads(rows):
            plan = self.plan_for(min(thread_count(threads), _SLICE // _ROWS_PER_THREAD))
            program.follow(plan)
            with assistants(program.address, plan.threads) as mailboxes:
                team.lead(program.address, mailboxes, rows)
        else:
            program.follow(self.serial)
            team.lead(program.address, 0, rows)
        program.ended = time.perf_counter()
        return self.results[:rows].copy() if fields[_BAD_ROW] < 0 else None


def _serial(operation: Operation, **fields: Any) -> Task:
    return Task(operation, Reach.SERIAL, 0, {"width": 1} | fields)

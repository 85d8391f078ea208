"""Outputs for a few rows, where the arithmetic takes less time than setting up a run would."""

from collections.abc import Callable

import numpy as np

from schuss.engine import team
from schuss.engine.buffers import Node
from schuss.engine.graph import Graph
from schuss.engine.operations.lookups import accumulate_rises
from schuss.engine.plan import Plan
from schuss.engine.program import Program
from schuss.engine.records import RUN
from schuss.engine.settings import Feed
from schuss.engine.stages import Strategy

_TOTAL, _POSITION, _BAD_ROW = map((RUN.names or ()).index, ("total", "position", "bad_row"))


class Responder:
    """A program that is bound once, to arrays of its own. One thread at a time may use it.

    `frozen` says that the weights will not change, so what follows from them alone is kept.
    """

    def __init__(self, build: Callable[[Graph], Node], rows: int, frozen: bool) -> None:
        self.program = program = Program(build, rows)
        graph = program.graph
        self.levels = np.array([graph.levels[at] for at in range(len(graph.levels))], np.uint32)
        self.numbers = np.zeros((rows, graph.numbers or 0))
        codes = np.zeros((rows, len(self.levels)), np.int32)
        self.binding, self.order = program.bind(Feed(self.numbers, codes)), np.arange(rows)
        self.codes = self.binding.arrays.get("codes", codes).view(np.uint32)
        self.outputs = program.run(self.binding, self.order)[1]
        if frozen:
            graph.forward = [t for t in graph.forward if t.operation is not accumulate_rises]
            program.plan = Plan(graph, Strategy(1), penalises=False)
            program.assign(**program.plan.run_fields)
        self.fields = memoryview(program.record.view(np.int64))  # far quicker than by name

    def __call__(self, numbers: np.ndarray, codes: np.ndarray | None) -> np.ndarray | None:
        """None if an input or an output is out of range, which an ordinary run will explain."""
        rows, fields = len(numbers), self.fields
        self.numbers[:rows] = numbers
        if len(self.levels):
            self.codes[:rows] = codes
            if np.count_nonzero(self.codes[:rows] >= self.levels):
                return None
        fields[_TOTAL], fields[_POSITION], fields[_BAD_ROW] = rows, 0, -1
        team.lead(self.program.address, 0, rows)
        outputs = self.outputs[:rows].copy()
        is_sound = fields[_BAD_ROW] < 0 and np.count_nonzero(np.isfinite(outputs)) == outputs.size
        return outputs if is_sound else None

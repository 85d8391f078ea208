"""Gradient descent on the network engine: a linear model is a network with no hidden layer."""

from collections import deque
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np
import scipy.sparse

from schuss.engine.buffers import Node
from schuss.engine.graph import Graph
from schuss.engine.parameters import AVERAGE, SECOND, WEIGHTS, Kernel, Parameter
from schuss.engine.program import Program
from schuss.engine.settings import Clock, Feed, Objective, Optimiser
from schuss.linear.data import Data
from schuss.linear.problem import Fit, Penalty
from schuss.linear.sparse_kernels import rows_of
from schuss.threads import thread_count

_STEPS_PER_RUN = 65_536  # bounds the memory of the schedule
_MOST_SPARE_NUMBERS = 100_000
_spare: "deque[SGDProgram]" = deque(maxlen=1)
_SLOTS = (WEIGHTS, AVERAGE, SECOND)  # the last holds the L1 penalty paid so far


@dataclass(frozen=True)
class SGDState:
    """All that the next step depends on."""

    slots: np.ndarray  # (3, columns + 1, outputs); the last row is the intercept
    clock: Clock = field(default_factory=Clock)

    @classmethod
    def at(cls, start: Fit | None, columns: int, outputs: int) -> Self:
        """Before the first step. None stands for zeros."""
        slots = np.zeros((len(_SLOTS), columns + 1, outputs), np.float32)
        if start is not None:
            slots[:2] = np.column_stack([start.coef, start.intercept]).T
        return cls(slots)

    def fit(self, averaged: bool) -> Fit:
        parameters = self.slots[int(averaged)].T.astype(np.float64)
        return Fit(parameters[:, :-1], parameters[:, -1])


@dataclass(frozen=True)
class ProgramSettings:
    """What a compiled program depends on. The penalty is added to each batch's mean loss."""

    objective: Objective
    penalty: Penalty
    batch_size: int
    columns: int
    outputs: int
    sparse: bool
    intercept: bool
    threads: int | None


class SGDProgram:
    """An engine program that can be fed any rows, and resume from any state."""

    def __init__(self, settings: ProgramSettings) -> None:
        self.settings = settings
        kind = Parameter if settings.sparse else Kernel
        self.coef = kind(np.zeros((settings.columns, settings.outputs)))
        self.bias = Parameter(np.zeros(settings.outputs), decays=False)
        penalty = settings.penalty
        optimiser = Optimiser(weight_decay=penalty.l2, lasso=penalty.l1, shrinks_in_arrears=True)
        threads = thread_count(settings.threads)
        self.program = Program(
            self._build, settings.batch_size, settings.objective, optimiser, threads=threads
        )

    @staticmethod
    def of(settings: ProgramSettings) -> "SGDProgram":
        """The spare one if it suits: a small fit takes less time than building its program."""
        with suppress(IndexError):
            if (spare := _spare.pop()).settings == settings:
                return spare
        return SGDProgram(settings)

    def retire(self) -> None:
        """Leave a small program to the next fit, such as the next fold's."""
        settings = self.settings
        if settings.columns * (settings.batch_size + settings.outputs) <= _MOST_SPARE_NUMBERS:
            _spare.append(self)

    def _build(self, graph: Graph) -> Node:
        bias = self.bias if self.settings.intercept else None
        if isinstance(self.coef, Kernel):
            rows = graph.read_numbers(graph.input_node(self.settings.columns))
            return graph.dense(rows, self.coef, bias)
        scores = graph.bag(graph.input_node(self.settings.outputs, True), 0, self.coef)
        return graph.scale_and_shift(scores, None, bias)

    def feed(self, data: Data) -> None:
        """The design's columns must be in the caller's order."""
        design, targets, weights = data
        self._held: SGDState | None = None  # what the program's buffers hold
        feed = Feed(numbers=design.dense, targets=targets.T, weights=weights)
        if design.sparse is not None:
            sparse = design.sparse
            if design.dense_width:
                sparse = rows_of(
                    scipy.sparse.hstack([scipy.sparse.csr_array(design.dense), design.csr])
                )
            feed = replace(feed, numbers=None, sparse=sparse)
        self._data: Any = self.program.bind(feed)

    def release(self) -> None:
        """Let go of the user's rows."""
        self._data = None

    def run(
        self,
        start: SGDState,
        rows: np.ndarray,
        rates: Callable[[np.ndarray], np.ndarray | float],
        average_from: int,
        on_step: Callable[[float, SGDState], None] | None = None,
    ) -> tuple[np.ndarray, SGDState]:
        """One step for each batch of `rows`. Gives each batch's mean loss before its step.

        Steps are numbered from 1. `average_from` is the first to be averaged, or 0 for none.
        """
        if start is not self._held:
            for slot, values in zip(_SLOTS, start.slots, strict=True):
                self.coef.write(values[:-1], slot)
                self.bias.write(values[-1], slot)
        self._held = None
        clock, size, all_losses = replace(start.clock), self.settings.batch_size, []
        stride = size * (1 if on_step else _STEPS_PER_RUN)
        for first in range(0, len(rows), stride):
            part = rows[first : first + stride]
            steps = np.arange(clock.step + 1.0, clock.step + 1 - (-len(part) // size))
            schedule = np.zeros((len(steps), 3))
            schedule[:, 0] = schedule[:, 1] = rates(steps)
            if average_from:
                schedule[:, 2] = (steps >= average_from) / np.maximum(steps - average_from + 1, 1)
            losses, _ = self.program.run(self._data, part, schedule=schedule, clock=clock)
            all_losses.append(losses)
            if on_step:
                on_step(float(losses[0]), self._state(clock))
        self._held = self._state(clock)
        return np.concatenate(all_losses), self._held

    def _state(self, clock: Clock) -> SGDState:
        slots = np.empty((len(_SLOTS), self.settings.columns + 1, self.settings.outputs), "f4")
        for slot, values in zip(_SLOTS, slots, strict=True):
            values[:-1], values[-1] = self.coef.read(slot), self.bias.read(slot)
        return SGDState(slots, replace(clock))

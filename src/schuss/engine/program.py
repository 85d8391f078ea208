"""A network made ready to run: trained on batches of one size, scored, or asked for outputs."""

import math
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

import numpy as np

from schuss.engine import team, updates
from schuss.engine.binding import Binding
from schuss.engine.buffers import Node
from schuss.engine.fusion import single_row_steps
from schuss.engine.graph import Graph
from schuss.engine.records import PANEL, PART, ROW_CHUNK, RUN, aligned_zeros, padded
from schuss.engine.settings import Clock, Feed, Objective, Optimiser
from schuss.engine.tasks import chain, cycles_of, lay_out, side_by_side

# A larger batch goes through in slices, which bounds memory and keeps activations in cache.
SLICE = 512
# Python gets control this often, for Ctrl-C and for progress.
SECONDS_PER_CALL = 0.1
CYCLES_PER_SECOND = 3e9
CYCLES_TO_START_THREADS = 1.5e6


class Program:
    """One thread at a time may use a program, since it owns the buffers.

    `build` adds the layers to a graph and returns the raw scores; it may call `graph.emit`.
    With an `objective` the program computes losses, and with an `optimiser` too it learns.
    `whole_batches` is for layers whose rows depend on each other.
    """

    def __init__(
        self,
        build: Callable[[Graph], Node],
        batch_size: int,
        objective: Objective | None = None,
        optimiser: Optimiser | None = None,
        *,
        threads: int = 1,
        whole_batches: bool = False,
    ) -> None:
        self.batch_size, self.objective = batch_size, objective
        rows = batch_size if whole_batches else min(batch_size, SLICE)
        settings = optimiser or Optimiser()
        accumulates = rows < batch_size or settings.clip_norm is not None
        self.graph = graph = Graph(rows, optimiser, accumulates)
        scores = build(graph)
        self.width = scores.width
        passes = graph.forward
        if objective is not None:
            graph.loss(scores, objective)
            passes = graph.tensors.penalty_tasks() + graph.forward + graph.backward[::-1]
        each_slice = chain(passes, rows, threads, graph.memory) + side_by_side(graph.gradients)
        each_step = side_by_side(graph.tensors.norm_tasks()) + side_by_side(
            graph.tensors.update_tasks()
        )
        fused = single_row_steps(graph) if batch_size == 1 else None
        if fused is not None:
            each_slice, each_step = [[fused]], []
        self.tasks, self.stages = lay_out(each_slice + each_step, threads, graph.memory)
        self.threads = len(self.tasks)
        self.cycles_per_row = sum(map(cycles_of, each_slice)) / rows
        self.rows_per_second = CYCLES_PER_SECOND / self.cycles_per_row / 4
        self.record = aligned_zeros(1, dtype=RUN)
        self.state, self.address = self.record[0], self.record.ctypes.data
        self.empty_mailboxes = self.graph.memory.scratch(2 * self.threads * team.MAILBOX)
        self.assign(
            stages=self.stages.ctypes.data,
            parts=self.make_parts(),
            step_stages=len(each_slice),
            all_stages=len(self.stages),
            batch_size=batch_size,
            slice_size=rows,
            row_losses=graph.memory.scratch(2 * rows),
            accumulates=accumulates,
            is_fused=fused is not None,
            rule=updates.RULES.index(settings.rule),
            share_1=settings.share_1,
            share_2=settings.share_2,
            epsilon=settings.epsilon,
            clip_value=settings.clip_value or math.inf,
            clip_norm=settings.clip_norm or math.inf,
            shrinkage=max(settings.weight_decay, settings.lasso),
        )

    def assign(self, **fields: float) -> None:
        for name, value in fields.items():
            self.state[name] = value

    def make_parts(self) -> int:
        graph = self.graph
        blocks = max(graph.memory.widest, graph.rows) // PANEL + 1
        floats = {
            "block": PANEL * PANEL,
            "masks": 2 * blocks * ROW_CHUNK,
            "sparse": 2 * blocks,
            "temporary": padded(graph.memory.widest),
        }
        self.parts = aligned_zeros(self.threads, dtype=PART)
        for name, size in floats.items():
            self.parts[name] = [graph.memory.scratch(size) for _ in self.parts]
        self.parts["tasks"] = [each.ctypes.data for each in self.tasks]
        return self.parts.ctypes.data

    def bind(self, feed: Feed) -> Binding:
        """Check the data once, for any number of runs."""
        return Binding(feed, self.graph, self.objective, self.width)

    def run(
        self,
        data: Binding,
        order: np.ndarray | None = None,
        *,
        schedule: np.ndarray | None = None,
        clock: Clock | None = None,
        progress: Callable[[int], None] | None = None,
    ) -> tuple[np.ndarray, np.ndarray]:
        """Visit the rows in `order`, and give each batch's mean loss and each row's outputs.

        Learning needs a `clock`, which is advanced, and a `schedule` with a row for each batch:
        the rate, the rate that the rule uses, and the share of the new weights in their average.
        `progress` gets the number of batches done; an exception from it stops the run.
        """
        order = np.arange(data.rows) if order is None else np.require(order, np.int64, "CA")
        total, clock = len(order), clock or Clock()
        batches = -(-total // self.batch_size)
        if total and order.view(np.uint64).max() >= data.rows:
            raise IndexError("a row number is out of range")
        if self.graph.optimiser is not None:
            schedule = np.require(Binding.expect("rates", schedule, (batches, 3)), np.float64, "CA")
        losses = np.zeros(batches)
        outputs = np.empty((total, self.graph.emitted), np.float32)
        self.assign(
            **data.fields,
            order=order.ctypes.data,
            total=total,
            outputs=outputs.ctypes.data,
            losses=0 if self.objective is None else losses.ctypes.data,
            schedule=0 if schedule is None else schedule.ctypes.data,
            position=0,
            bad_row=-1,
            seed=clock.seed,
            step=clock.step,
            rate_total=clock.rate_total,
            settled_total=clock.rate_total,
        )
        state = self.state
        try:
            if self.threads > 1 and total * self.cycles_per_row > CYCLES_TO_START_THREADS:
                with self.helpers() as mailboxes:
                    self.advance(total, mailboxes, progress)
            else:
                self.advance(total, self.empty_mailboxes, progress)
        finally:
            clock.step, clock.rate_total = int(state["step"]), float(state["rate_total"])
            if state["position"] < total or state["bad_row"] >= 0:
                self.graph.tensors.forget_gradients()
        if state["bad_row"] >= 0:
            raise data.bad_input(int(state["bad_row"]))
        return losses, outputs

    def advance(self, total: int, mailboxes: int, progress: Callable[[int], None] | None) -> None:
        position, size = 0, self.batch_size
        while position < total and self.state["bad_row"] < 0:
            stop = position + 1 + int(self.rows_per_second * SECONDS_PER_CALL)
            started = time.perf_counter()
            team.lead(self.address, mailboxes, min(stop, total))
            seconds = max(time.perf_counter() - started, 1e-6)
            before, position = position, int(self.state["position"])
            self.rows_per_second = (position - before) / seconds
            if progress is not None:
                progress(position // size if position < total else -(-total // size))

    @contextmanager
    def helpers(self) -> Iterator[int]:
        """Threads live for one run, so none is left over to trouble a fork or an exit."""
        mailboxes = np.zeros((self.threads, team.MAILBOX), np.int64)

        def assist(index: int) -> None:
            team.assist(self.address, mailboxes.ctypes.data, index)

        team.assist.compile(team.SIGNATURE)
        try:
            for index in range(1, self.threads):
                threading.Thread(target=assist, args=(index,), daemon=True).start()
            yield mailboxes.ctypes.data
        finally:
            mailboxes[:, 0] = team.CLOSED

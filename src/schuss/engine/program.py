"""A network made ready to run: trained on batches of one size, scored, or asked for outputs."""

import math
import time
from collections.abc import Callable

import numpy as np

from schuss.engine import team, updates
from schuss.engine.binding import Binding, needs_of
from schuss.engine.buffers import Node
from schuss.engine.chooser import Chooser
from schuss.engine.graph import Graph
from schuss.engine.operations.inputs import gather
from schuss.engine.plan import Plan
from schuss.engine.pool import assistants
from schuss.engine.records import RUN, aligned_zeros
from schuss.engine.settings import Clock, Feed, Objective, Optimiser
from schuss.engine.stages import cycles_of, strategies

# A larger batch goes through in slices, which bounds memory and keeps activations in cache.
SLICE = 512
CYCLES_PER_SECOND = 3e9
CYCLES_TO_START_THREADS = 1.5e6
# A call this soon after another finds its threads still waiting, so less work repays them.
SECONDS_BETWEEN_CALLS = 0.001
CYCLES_TO_REUSE_THREADS = 1e5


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
        if objective is not None:
            graph.loss(scores, objective)
        self.cycles_per_row = cycles_of(graph.forward + graph.backward + graph.gradients) / rows
        self.rows_per_second = CYCLES_PER_SECOND / self.cycles_per_row
        self.chooser = Chooser(
            lambda strategy: Plan(graph, strategy, penalises=objective is not None),
            strategies(threads, rows),
            rows / self.rows_per_second,
        )
        self.plan: Plan | None = None
        self.ended = -math.inf
        self.bound: dict[str, int] | None = None
        self.record = aligned_zeros(1, dtype=RUN)
        self.state, self.address = self.record[0], self.record.ctypes.data
        self.assign(
            batch_size=batch_size,
            slice_size=rows,
            row_losses=graph.memory.scratch(2 * rows),
            output_columns=graph.emitted,
            accumulates=accumulates,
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

    def follow(self, plan: Plan) -> None:
        if plan is not self.plan:
            self.assign(**plan.run_fields)
            self.plan = plan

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
        order = np.arange(data.rows) if order is None else np.require(order, np.int64, ["C", "A"])
        total, clock = len(order), clock or Clock()
        batches = -(-total // self.batch_size)
        if data.needs != needs_of(self.graph, self.objective, self.width):
            raise ValueError("the data was checked for another network")
        if total and order.view(np.uint64).max() >= data.rows:
            raise IndexError("a row number is out of range")
        if self.graph.optimiser is not None:
            schedule = np.require(
                Binding.expect("rates", schedule, (batches, 3)), np.float64, ["C", "A"]
            )
        losses = np.zeros(batches)
        outputs = np.empty((total, self.graph.emitted), np.float32)
        if data.fields is not self.bound:
            self.bound = data.fields
            self.assign(**data.fields)
        self.assign(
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
            self.advance(total, progress)
        finally:
            clock.step, clock.rate_total = int(state["step"]), float(state["rate_total"])
            if state["position"] < total or state["bad_row"] >= 0:
                self.graph.tensors.forget_gradients()
        if state["bad_row"] >= 0:
            raise data.bad_input(int(state["bad_row"]))
        return losses, outputs

    def is_worth_threads(self, rows: int) -> bool:
        is_repeated = time.perf_counter() - self.ended < SECONDS_BETWEEN_CALLS
        least = CYCLES_TO_REUSE_THREADS if is_repeated else CYCLES_TO_START_THREADS
        return rows * self.cycles_per_row >= least

    def advance(self, total: int, progress: Callable[[int], None] | None) -> None:
        chooser, size = self.chooser, self.batch_size
        is_short = not self.is_worth_threads(total)
        while (position := int(self.state["position"])) < total and self.state["bad_row"] < 0:
            plan, calls = (chooser.serial, [math.inf]) if is_short else chooser.next()
            self.follow(plan)
            with assistants(self.address, plan.threads) as mailboxes:
                spent = 0.0
                for seconds in calls:
                    stop = min(total, position + 1 + self.rows_per_second * seconds)
                    started, before = time.perf_counter(), position
                    team.lead(self.address, mailboxes, int(stop))
                    took, position = time.perf_counter() - started, int(self.state["position"])
                    spent += took
            # A call that the end of the data cut short says little about speed.
            if not is_short and position > before and (position < total or len(calls) == 1):
                self.rows_per_second = (position - before) / max(took, 1e-6)
                chooser.record(self.rows_per_second, spent)
            if progress is not None:
                progress(position // size if position < total else -(-total // size))
        self.ended = time.perf_counter()


def prepare() -> None:
    """Compile the engine now if need be, on a thread where Ctrl-C can stop it."""
    _ = gather.address

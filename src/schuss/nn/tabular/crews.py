"""Who trains the members: threads, a worker for each, or many workers for each."""

import math
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from schuss.executors import Executor, Handle
from schuss.nn.tabular.averaging import Plan, Rounds, adopt, copies_for
from schuss.nn.tabular.bulk import Bulk
from schuss.nn.tabular.member import CHECKS, OutOfTime, Supervisor, compile_member
from schuss.nn.tabular.mixing import mixed_blocks
from schuss.nn.tabular.workshop import Entry, Trained, Workshop
from schuss.threads import run_in_threads

# Under a time limit, the rest is for checking the validation rows, and for averaging.
TRAINING_SHARE, SHARE_WITH_AVERAGING = 0.95, 0.6


class Abandoned(Exception):
    """Another member failed, or the user interrupted."""


@dataclass
class Crew:
    """Trains members side by side, one to a thread."""

    workshop: Workshop
    bulk: Bulk | None
    executor: Executor
    threads: int
    deadline: float  # by `time.perf_counter`
    progress: Callable[[float], None] | None
    on_validation: Callable[[int, float], None] | None

    def __post_init__(self) -> None:
        self.planned = 1  # members, for progress
        self.done: dict[Entry, float] = {}
        self.abandoned = threading.Event()

    @property
    def side_by_side(self) -> int:
        return self.threads

    def train_all(self, entries: list[Entry], length: float) -> list[Trained]:
        """`length` is the share of their full runs that there is time for."""
        threads = max(1, self.threads // len(entries))

        def train_one(entry: Entry) -> Trained:
            steps, supervisor = self.steps(entry, length), self.supervisor(entry)
            return self.workshop.train(entry, steps, supervisor, threads, self.bulk)

        return run_in_threads(train_one, entries, self.threads, self.abandoned)

    def steps(self, entry: Entry, length: float) -> int:
        return math.ceil(length * self.workshop.steps(entry))

    def supervisor(self, entry: Entry) -> Supervisor:
        on_validation = self.on_validation if entry == (0, 0) else None
        return Supervisor(lambda share: self.report(entry, share), on_validation, self.deadline)

    def report(self, entry: Entry, share: float) -> None:
        if self.abandoned.is_set():
            raise Abandoned
        self.done[entry] = share
        if self.progress is not None:
            self.progress(min(1, sum(list(self.done.values())) / self.planned))

    @cached_property
    def seconds_per_member(self) -> float:
        """Measured on all threads at once."""
        workshops = [self.workshop] * self.threads
        return max(run_in_threads(Workshop.seconds_per_member, workshops, self.threads))

    def seconds_for(self, members: int) -> float:
        return math.ceil(members / self.side_by_side) * self.seconds_per_member / TRAINING_SHARE

    def affordable(self, *rounds: int) -> float:
        """The share of a full run that there is time for, given the members of each round."""
        if self.deadline == math.inf:
            return 1.0
        needed = sum(map(self.seconds_for, rounds))
        return min(1, max(1e-6, (self.deadline - time.perf_counter()) / needed))


class WorkerCrew(Crew):
    """For a table in memory: each member is a task, with the same result as on a thread."""

    @property
    def side_by_side(self) -> int:
        return self.executor.slots

    @cached_property
    def shared(self) -> Handle:
        return self.executor.share(self.workshop)

    @cached_property
    def seconds_per_member(self) -> float:
        return self.executor.fetch(self.executor.submit(Workshop.seconds_per_member, self.shared))

    def train_all(self, entries: list[Entry], length: float) -> list[Trained]:
        # Machines share no clock, so each task gets its share of the time as a span.
        seconds = (self.deadline - time.perf_counter()) / math.ceil(
            len(entries) / self.side_by_side
        )
        runs = [(entry, self.steps(entry, length)) for entry in entries]
        members = []
        for member in self.executor.map(train_on_worker, runs, self.shared, seconds):
            self.report(member.entry, member.done)
            members.append(member)
        return members


def train_on_worker(run: tuple[Entry, int], workshop: Workshop, seconds: float) -> Trained:
    return workshop.train(*run, Supervisor(deadline=time.perf_counter() + seconds), threads=1)


class AveragingCrew(WorkerCrew):
    """For a table that lies on the workers: all the members train at once, each as many copies."""

    def __post_init__(self) -> None:
        super().__post_init__()
        assert self.bulk is not None
        shop, goal = self.workshop, self.workshop.goal
        sample, kept = (shop.encoded, goal.target, goal.weight), [rows for rows, _ in shop.splits]
        self.blocks = mixed_blocks(self.executor, sample, kept, self.bulk, goal.scaled, shop.seed)
        list(self.executor.map(len, self.blocks))  # What time is left is known only after this.

    def seconds_for(self, members: int) -> float:
        copies = copies_for(self.workshop.steps(Entry(0, 0)))
        runs = max(members / self.side_by_side, min(members, 1) / copies)
        return runs * self.seconds_per_member / SHARE_WITH_AVERAGING

    def train_all(self, entries: list[Entry], length: float) -> list[Trained]:
        """In turns, so that the workers have the others' rounds while one member is checked."""
        trained: dict[Entry, Trained] = {}
        runs = {entry: self.stretches(entry, self.steps(entry, length)) for entry in entries}
        while len(trained) < len(entries):
            for entry in entries:
                if entry not in trained and (member := next(runs[entry])):
                    trained[entry] = member
        return [trained[entry] for entry in entries]

    def stretches(self, entry: Entry, steps: int) -> Iterator[Trained | None]:
        """None whenever the rounds up to the next check have been submitted; at last the member."""
        shop, settings = self.workshop, self.workshop.kinds[entry.kind]
        block_rows = shop.rows(entry) / len(self.blocks)
        plan = Plan.of(steps, copies_for(steps), settings.batch_size, block_rows)
        member, validation = shop.new_member(entry), shop.validation(entry)
        compile_member(member, shop.goal, settings, plan.rounds * plan.steps, threads=1)
        rounds = Rounds(self.blocks, plan, entry.split, [member.seed])
        supervisor = self.supervisor(entry)
        with suppress(OutOfTime):
            for numbers in np.array_split(np.arange(plan.rounds), min(CHECKS, plan.rounds)):
                latest = rounds.submit(self.executor, member, numbers)
                yield None
                adopt(member, self.executor.fetch(latest))
                if len(validation):
                    supervisor.consider(member, member.evaluate(validation))
                supervisor.advance(float(numbers[-1] + 1) / plan.rounds)
        yield shop.finish(entry, supervisor.best_of(member), supervisor, self.threads)


def crew_for(executor: Executor, bulk: Bulk | None) -> type[Crew]:
    if bulk is not None:
        return Crew if bulk.parts is None else AveragingCrew
    return WorkerCrew if executor.is_remote else Crew

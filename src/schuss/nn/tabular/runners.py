"""Where the members train: on threads, on a worker each, or on many workers each."""

import math
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np

from schuss.executors import Executor, Handle
from schuss.nn.tabular.averaging import RoundPlan, Rounds, adopt, copies_for
from schuss.nn.tabular.bulk import Bulk
from schuss.nn.tabular.member import CHECKS, JointProgress, OutOfTime, Supervisor, compile_member
from schuss.nn.tabular.mixing import mixed_blocks
from schuss.nn.tabular.trainer import MemberId, MemberTrainer, TrainedMember
from schuss.threads import run_in_threads

# Under a time limit, the rest is for checking the validation rows, and for averaging.
TRAINING_SHARE, SHARE_WITH_AVERAGING = 0.95, 0.6


@dataclass
class ThreadRunner:
    """Trains members side by side, one to a thread."""

    trainer: MemberTrainer
    bulk: Bulk | None
    executor: Executor
    threads: int
    deadline: float  # by `time.perf_counter`
    progress: JointProgress
    on_validation: Callable[[int, float], None] | None

    @property
    def side_by_side(self) -> int:
        return self.threads

    def train_all(self, ids: list[MemberId], length: float) -> list[TrainedMember]:
        """`length` is the share of their full runs that there is time for."""
        threads, seconds = max(1, self.threads // len(ids)), self.seconds_each(length)

        def train_one(which: MemberId) -> TrainedMember:
            steps, supervisor = self.steps(which, length), self.supervisor(which)
            return self.trainer.train(which, steps, supervisor, threads, self.bulk, seconds)

        return run_in_threads(train_one, ids, self.threads, self.progress.abandoned)

    def steps(self, which: MemberId, length: float) -> int:
        return math.ceil(length * self.trainer.steps(which))

    def seconds_each(self, length: float) -> float:
        """A full run is not paced, so that it follows from the seed alone."""
        return math.inf if length == 1 else length * self.seconds_for(1)

    def supervisor(self, which: MemberId) -> Supervisor:
        on_validation = self.on_validation if which == (0, 0) else None
        return Supervisor(partial(self.progress.report, which), on_validation, self.deadline)

    @cached_property
    def seconds_per_member(self) -> float:
        """Measured on all threads at once."""
        trainers = [self.trainer] * self.threads
        return max(run_in_threads(MemberTrainer.seconds_per_member, trainers, self.threads))

    def seconds_for(self, members: int) -> float:
        return math.ceil(members / self.side_by_side) * self.seconds_per_member / TRAINING_SHARE

    def affordable(self, *rounds: int) -> float:
        """The share of a full run that there is time for, given the members of each round."""
        if self.deadline == math.inf:
            return 1.0
        needed = sum(map(self.seconds_for, rounds))
        return min(1, max(1e-6, (self.deadline - time.perf_counter()) / needed))


class WorkerRunner(ThreadRunner):
    """For a table in memory: each member is a task, with the same result as on a thread."""

    @property
    def side_by_side(self) -> int:
        return self.executor.slots

    @cached_property
    def shared(self) -> Handle:
        return self.executor.share(self.trainer)

    @cached_property
    def seconds_per_member(self) -> float:
        probe = self.executor.submit(MemberTrainer.seconds_per_member, self.shared)
        return self.executor.fetch(probe)

    def train_all(self, ids: list[MemberId], length: float) -> list[TrainedMember]:
        # Machines share no clock, so each task gets its share of the time as a span.
        turns = math.ceil(len(ids) / self.side_by_side)
        spans = self.seconds_each(length), (self.deadline - time.perf_counter()) / turns
        runs = [(which, self.steps(which, length)) for which in ids]
        members = []
        for member in self.executor.map(train_on_worker, runs, self.shared, *spans):
            self.progress.report(member.id, member.done)
            members.append(member)
        return members


def train_on_worker(
    run: tuple[MemberId, int], trainer: MemberTrainer, seconds: float, most_seconds: float
) -> TrainedMember:
    supervisor = Supervisor(deadline=time.perf_counter() + most_seconds)
    return trainer.train(*run, supervisor, threads=1, seconds=seconds)


@dataclass
class AveragingRunner(WorkerRunner):
    """For a table that lies on the workers: all the members train at once, each as many copies."""

    def __post_init__(self) -> None:
        assert self.bulk is not None
        trainer, target = self.trainer, self.trainer.target
        sample = trainer.encoded, target.values, target.weight
        kept = [rows for rows, _ in trainer.splits]
        self.blocks = mixed_blocks(
            self.executor, sample, kept, self.bulk, target.scaled, trainer.seed
        )
        list(self.executor.map(len, self.blocks))  # What time is left is known only after this.

    def seconds_for(self, members: int) -> float:
        copies = copies_for(self.trainer.steps(MemberId(0, 0)))
        runs = max(members / self.side_by_side, min(members, 1) / copies)
        return runs * self.seconds_per_member / SHARE_WITH_AVERAGING

    def train_all(self, ids: list[MemberId], length: float) -> list[TrainedMember]:
        """In turns, so that the workers have the others' rounds while one member is checked."""
        trained: dict[MemberId, TrainedMember] = {}
        runs = {which: self.stretches(which, self.steps(which, length)) for which in ids}
        while len(trained) < len(ids):
            for which in ids:
                if which not in trained and (member := next(runs[which])):
                    trained[which] = member
        return [trained[which] for which in ids]

    def stretches(self, which: MemberId, steps: int) -> Iterator[TrainedMember | None]:
        """None whenever the rounds up to the next check have been submitted; at last the member."""
        trainer, settings = self.trainer, self.trainer.kinds[which.kind]
        block_rows = trainer.rows(which) / len(self.blocks)
        plan = RoundPlan.of(steps, copies_for(steps), settings.batch_size, block_rows)
        member, validation = trainer.new_member(which), trainer.validation(which)
        compile_member(member, trainer.target.loss, settings, plan.rounds * plan.steps, threads=1)
        rounds = Rounds(self.blocks, plan, which.split, [member.seed])
        supervisor = self.supervisor(which)
        with suppress(OutOfTime):
            for numbers in np.array_split(np.arange(plan.rounds), min(CHECKS, plan.rounds)):
                latest = rounds.submit(self.executor, member, numbers)
                yield None
                adopt(member, self.executor.fetch(latest))
                if len(validation):
                    supervisor.consider(member, member.evaluate(validation))
                supervisor.advance(float(numbers[-1] + 1) / plan.rounds)
        yield trainer.finish(which, supervisor.best_of(member), supervisor, self.threads)


def runner_for(executor: Executor, bulk: Bulk | None) -> type[ThreadRunner]:
    if bulk is not None:
        return ThreadRunner if bulk.parts is None else AveragingRunner
    return WorkerRunner if executor.is_remote else ThreadRunner

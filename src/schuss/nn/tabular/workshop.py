"""All that the members have in common, which a worker needs in order to train any of them."""

import time
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from schuss.encoded import Encoded
from schuss.nn.examples import Arrays
from schuss.nn.sequential import Sequential
from schuss.nn.tabular.bulk import Bulk, SampleAndBulk
from schuss.nn.tabular.ensemble import answers_of
from schuss.nn.tabular.goal import Goal
from schuss.nn.tabular.member import Supervisor, make_member, train_member
from schuss.nn.tabular.settings import Settings

if TYPE_CHECKING:
    from schuss.features import Layout

Split = tuple[np.ndarray, np.ndarray]  # training rows and validation rows
PROBE_STEPS = 40


class Entry(NamedTuple):
    kind: int
    split: int


@dataclass(frozen=True)
class Trained:
    entry: Entry
    network: Sequential
    answers: np.ndarray  # for its validation rows
    curve: list[float]  # their loss at each check
    done: float  # the share of its run that there was time for


@dataclass(frozen=True)
class Workshop:
    encoded: Encoded  # all the training rows or, beside a bulk, a random sample of them
    layout: "Layout"
    edges: dict[int, np.ndarray]
    goal: Goal
    kinds: list[Settings]
    splits: Sequence[Split]
    seed: int
    bulk_rows: int

    def rows(self, entry: Entry) -> int:
        return len(self.splits[entry.split][0]) + self.bulk_rows

    def steps(self, entry: Entry) -> int:
        return self.kinds[entry.kind].steps(self.rows(entry))

    def new_member(self, entry: Entry) -> Sequential:
        seed = int(np.random.SeedSequence([self.seed, *entry]).generate_state(1)[0])
        rows = len(self.encoded) + self.bulk_rows
        return make_member(self.layout, self.edges, self.goal, self.kinds[entry.kind], rows, seed)

    def validation(self, entry: Entry) -> Arrays:
        return Arrays(self.encoded, self.goal.target, self.goal.weight, self.splits[entry.split][1])

    def train(
        self,
        entry: Entry,
        steps: int,
        supervisor: Supervisor,
        threads: int,
        bulk: Bulk | None = None,
    ) -> Trained:
        goal = self.goal
        sample = self.encoded, goal.target, goal.weight, self.splits[entry.split][0]
        training = Arrays(*sample)
        if bulk is not None:
            training = SampleAndBulk(*sample, bulk=bulk, scaled=goal.scaled)
        data, settings = (training, self.validation(entry)), self.kinds[entry.kind]
        member = self.new_member(entry)
        member = train_member(member, goal, settings, steps, data, supervisor, threads)
        return self.finish(entry, member, supervisor, threads)

    def finish(
        self, entry: Entry, member: Sequential, supervisor: Supervisor, threads: int
    ) -> Trained:
        held = Arrays(self.encoded, rows=self.splits[entry.split][1])
        answers = answers_of(member, held, self.goal.classes, threads)
        return Trained(entry, member, answers, supervisor.curve, supervisor.done)

    def seconds_per_member(self) -> float:
        """For a full run on one thread, from a few steps."""
        times: dict[float, float] = {}
        supervisor = Supervisor(lambda share: times.update({share: time.perf_counter()}))
        kept, held = self.splits[0]
        replace(self, splits=[(kept, held[:0])]).train(Entry(0, 0), PROBE_STEPS, supervisor, 1)
        for_probe = float(np.median(np.diff([*times.values()]) / np.diff([*times])))
        return for_probe / PROBE_STEPS * self.steps(Entry(0, 0))

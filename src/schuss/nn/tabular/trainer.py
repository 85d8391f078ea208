"""Train any one member, from all that the members have in common. A worker gets a copy."""

import math
import time
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from schuss.encoded import Encoded
from schuss.held_out import HeldOut
from schuss.nn.data.arrays import Arrays
from schuss.nn.sequential import Sequential
from schuss.nn.tabular.architecture import make_member
from schuss.nn.tabular.bulk import Bulk, SampleAndBulk
from schuss.nn.tabular.ensemble import member_predictions
from schuss.nn.tabular.member import Pacer, Supervisor, train_member
from schuss.nn.tabular.settings import Settings
from schuss.nn.tabular.target import ScaledTarget

if TYPE_CHECKING:
    from schuss.features import Layout

Split = tuple[np.ndarray, np.ndarray]  # training rows and validation rows
PROBE_STEPS = 40


class MemberId(NamedTuple):
    kind: int
    split: int


@dataclass(frozen=True)
class TrainedMember:
    id: MemberId
    network: Sequential
    held: HeldOut  # its validation rows, with values in the network's units
    curve: list[float]  # their loss at each check
    done: float  # the share of its run that there was time for


@dataclass(frozen=True)
class MemberTrainer:
    encoded: Encoded  # all the training rows or, beside a bulk, a random sample of them
    layout: "Layout"
    edges: dict[int, np.ndarray]
    target: ScaledTarget
    kinds: list[Settings]
    splits: Sequence[Split]
    seed: int
    bulk_rows: int

    def rows(self, which: MemberId) -> int:
        return len(self.splits[which.split][0]) + self.bulk_rows

    def steps(self, which: MemberId) -> int:
        return self.kinds[which.kind].steps(self.rows(which))

    def new_member(self, which: MemberId) -> Sequential:
        seed = int(np.random.SeedSequence([self.seed, *which]).generate_state(1)[0])
        rows = len(self.encoded) + self.bulk_rows
        return make_member(self.layout, self.edges, self.target, self.kinds[which.kind], rows, seed)

    def validation(self, which: MemberId) -> Arrays:
        return Arrays(
            self.encoded, self.target.values, self.target.weight, self.splits[which.split][1]
        )

    def train(
        self,
        which: MemberId,
        steps: int,
        supervisor: Supervisor,
        threads: int,
        bulk: Bulk | None = None,
        seconds: float = math.inf,
    ) -> TrainedMember:
        """With `seconds`, the run takes that long, or as long as a full one if that is less."""
        target = self.target
        sample = self.encoded, target.values, target.weight, self.splits[which.split][0]
        training = Arrays(*sample)
        if bulk is not None:
            training = SampleAndBulk(*sample, bulk=bulk, scaled=target.scaled)
        data, settings = (training, self.validation(which)), self.kinds[which.kind]
        pacer = None
        if seconds < math.inf:
            end = min(time.perf_counter() + seconds, supervisor.deadline)
            pacer = Pacer(end, self.steps(which), settings.learning_rate)
        member = self.new_member(which)
        member = train_member(
            member, target.loss, settings, steps, data, supervisor, threads, pacer
        )
        return self.finish(which, member, supervisor, threads)

    def finish(
        self, which: MemberId, member: Sequential, supervisor: Supervisor, threads: int
    ) -> TrainedMember:
        rows = self.splits[which.split][1]
        validation = Arrays(self.encoded, rows=rows)
        held = HeldOut(rows, member_predictions(member, validation, self.target.classes, threads))
        return TrainedMember(which, member, held, supervisor.curve, supervisor.done)

    def seconds_per_member(self) -> float:
        """For a full run on one thread, from a few steps."""
        times: dict[float, float] = {}
        supervisor = Supervisor(lambda share: times.update({share: time.perf_counter()}))
        kept, held = self.splits[0]
        replace(self, splits=[(kept, held[:0])]).train(MemberId(0, 0), PROBE_STEPS, supervisor, 1)
        for_probe = float(np.median(np.diff([*times.values()]) / np.diff([*times])))
        return for_probe / PROBE_STEPS * self.steps(MemberId(0, 0))

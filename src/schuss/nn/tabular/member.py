"""One network's run of training: its optimiser, its checks on validation rows, its progress."""

import math
import threading
import time
from collections.abc import Callable, Hashable, Iterator
from contextlib import suppress
from typing import Any

import numpy as np

from schuss.nn import optimizers, schedules
from schuss.nn.callbacks import Callback
from schuss.nn.data.arrays import Arrays
from schuss.nn.data.dataset import Chunk, Seed
from schuss.nn.losses import Loss
from schuss.nn.sequential import Sequential
from schuss.nn.tabular.settings import Settings

CHECKS = 32  # of the validation rows, in one run
# Both are shares of the run.
WARM_UP, AVERAGED_OVER = 0.05, 0.05
FEW_ROWS, JOINED_ROWS = 2_000, 32_000


def schedule(peak: float, steps: int) -> schedules.CosineDecay:
    warm_up = math.ceil(WARM_UP * steps)
    return schedules.CosineDecay(
        peak / warm_up, max(1, steps - warm_up), warmup_target=peak, warmup_steps=warm_up
    )


def compile_member(
    member: Sequential, loss: Loss, settings: Settings, steps: int, threads: int
) -> None:
    rate = schedule(settings.learning_rate, steps)
    momentum = 1 - 1 / max(1, AVERAGED_OVER * steps)
    optimizer = optimizers.AdamW(
        rate, settings.weight_decay, beta_2=0.95, use_ema=True, ema_momentum=momentum
    )
    # Decay on the scales, the biases or the last layer would only limit how sure it can be.
    for layer in member.layers:
        for name, parameter in layer.own_weights.items():
            parameter.decays = name == "kernel" and layer is not member.layers[-1]
    member.compile(optimizer, loss, threads=threads)


class JoinedPasses(Arrays):
    """Many shuffled passes over a few rows as one chunk, since each chunk costs time in Python."""

    def chunks(self, seed: Seed) -> Iterator[Chunk]:
        rows = np.arange(len(self)) if self.rows is None else self.rows
        passes = np.tile(rows, (JOINED_ROWS // len(rows), 1))
        order = np.random.default_rng(seed).permuted(passes, axis=1).ravel()
        whole_batches = order[: len(order) - len(order) % self.batch_size]
        yield Chunk(self.x, self.y, self.weight, whole_batches, self.batch_size)


class Abandoned(Exception):
    """Another network failed, or the user interrupted."""


class JointProgress:
    """The share done by `count` networks together. Once it is abandoned, a report ends a run."""

    def __init__(self, progress: Callable[[float], None] | None, count: int = 1) -> None:
        self.progress, self.count = progress, count
        self.done: dict[Hashable, float] = {}
        self.abandoned = threading.Event()

    def report(self, network: Hashable, share: float) -> None:
        if self.abandoned.is_set():
            raise Abandoned
        self.done[network] = share
        if self.progress is not None:  # The list is a snapshot, since other threads report too.
            self.progress(min(1, sum(list(self.done.values())) / self.count))


class OutOfTime(Exception):
    """Ends a member's run with the best weights that it has."""


class Supervisor(Callback):
    """Keeps the weights with the least validation loss, and reports the share of the run done."""

    def __init__(
        self,
        report: Callable[[float], None] | None = None,
        on_validation: Callable[[int, float], None] | None = None,
        deadline: float = math.inf,  # by `time.perf_counter`
    ) -> None:
        self.report, self.on_validation, self.deadline = report, on_validation, deadline
        self.best_loss = math.inf
        self.best_weights: list[np.ndarray] | None = None
        self.curve: list[float] = []  # the validation loss at each check
        self.checks, self.done = 0, 0.0

    def on_progress(self, steps_done: int) -> None:
        self.advance((self.checks + steps_done / self.params["steps"]) / self.params["epochs"])

    def on_epoch_end(self, epoch: int, logs: Any = None) -> None:
        self.checks = epoch + 1
        if "val_loss" in logs:
            self.consider(self.model, logs["val_loss"])

    def advance(self, share: float) -> None:
        if time.perf_counter() > self.deadline:
            raise OutOfTime
        self.done = max(self.done, share)  # A `Pacer` may have lengthened the run.
        if self.report is not None:
            self.report(self.done)

    def consider(self, member: Sequential, loss: float) -> None:
        if loss < self.best_loss:
            self.best_loss, self.best_weights = loss, member.get_weights()
        self.curve.append(loss)
        if self.on_validation is not None:
            self.on_validation(len(self.curve) - 1, loss)

    def best_of(self, member: Sequential) -> Sequential:
        """The network at its best check, as a file would hold it, without training's buffers."""
        if self.best_weights is not None:
            member.set_weights(self.best_weights)
        return Sequential.from_state(member.to_state(include_optimizer=False))


class Pacer(Callback):
    """At each check, stretches or shortens the schedule so that the run ends on time.

    No estimate made beforehand holds: steps get quicker as more ReLUs give zeros, and slower
    whenever the machine is busy.
    """

    def __init__(self, end: float, most_steps: int, peak_rate: float) -> None:
        self.start, self.end = time.perf_counter(), end
        self.most_steps, self.peak_rate = most_steps, peak_rate

    def on_train_begin(self, logs: Any = None) -> None:
        self.most_checks = self.params["epochs"]

    def on_epoch_end(self, epoch: int, logs: Any = None) -> None:
        done = epoch + 1
        in_time = done * (self.end - self.start) / (time.perf_counter() - self.start)
        checks = self.params["epochs"] = max(done, min(int(in_time), self.most_checks))
        self.model.optimizer.learning_rate = schedule(self.peak_rate, checks * self.params["steps"])
        self.model.stop_training = checks == done


def train_member(
    member: Sequential,
    loss: Loss,
    settings: Settings,
    steps: int,
    data: tuple[Arrays, Arrays],
    supervisor: Supervisor,
    threads: int,
    pacer: Pacer | None = None,
) -> Sequential:
    """Run a new member, or one that has been trained before, through a whole schedule.

    With a `pacer`, `steps` is only a first guess at its length.
    """
    training, validation = data
    # Equal batches, so that no pass ends in a step on a few noisy rows.
    batch_size = math.ceil(len(training) / math.ceil(len(training) / settings.batch_size))
    if type(training) is Arrays and len(training) < FEW_ROWS:
        training = JoinedPasses(training.x, training.y, training.weight, training.rows)
    checks = max(1, min(CHECKS, steps // 10))
    between_checks = math.ceil(steps / checks)
    compile_member(member, loss, settings, checks * between_checks, threads)
    with suppress(OutOfTime):
        member.fit(
            training,
            batch_size=batch_size,
            epochs=checks if pacer is None else math.ceil(pacer.most_steps / between_checks),
            steps_per_epoch=between_checks,
            validation_data=validation if len(validation) else None,
            callbacks=[supervisor, pacer],
            verbose=0,
        )
    return supervisor.best_of(member)

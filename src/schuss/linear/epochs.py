"""Epochs of gradient descent, with scikit-learn's schedules and stopping rule."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace

import numpy as np

from schuss.engine import losses
from schuss.linear.data import Data
from schuss.linear.problem import Fit
from schuss.linear.sgd_program import SGDProgram, SGDState

# The slope of these losses grows without bound, so too long a step makes the next one longer.
_UNSTABLE = (losses.SQUARED, losses.SQUARED_EPSILON_INSENSITIVE, losses.SQUARED_HINGE)
_ROWS_TOGETHER = 65_536
_SLOWEST_ADAPTIVE_RATE = 1e-6


class Diverged(ArithmeticError):
    """Its argument is the epoch."""


@dataclass(frozen=True)
class Schedule:
    kind: str  # constant, adaptive, invscaling or optimal
    first: float
    power: float
    alpha: float
    ceiling: float = np.inf

    def rates(self, steps: np.ndarray) -> np.ndarray | float:
        rates: np.ndarray | float = self.first
        if self.kind == "invscaling":
            rates = self.first * steps.astype(np.float32) ** -self.power
        elif self.kind == "optimal":  # Bottou's rule, which starts at alpha^(-1/4)
            rates = 1 / (self.alpha**0.25 + self.alpha * (steps - 1))
        return np.minimum(rates, self.ceiling)


@dataclass(frozen=True)
class EpochPlan:
    schedule: Schedule
    epochs: int
    tolerance: float | None  # an epoch must gain this much ...
    patience: int  # ... at least once in this many
    shuffle: bool
    seed: int
    average_from: int
    record_steps: bool


@dataclass
class EpochLog:
    state: SGDState
    epoch_losses: list[float] = field(default_factory=list)
    steps: list[tuple[float, Fit]] = field(default_factory=list)  # loss before, parameters after
    settled: bool = False

    def fit(self, plan: EpochPlan) -> Fit:
        averaged = 0 < plan.average_from <= self.state.clock.step
        converged = self.settled or plan.tolerance is None
        return replace(
            self.state.fit(averaged), iterations=len(self.epoch_losses), converged=converged
        )


def run_epochs(
    program: SGDProgram,
    start: SGDState,
    rows: np.ndarray,
    plan: EpochPlan,
    worst_loss: float,
    validation_score: Callable[[Fit], float] | None = None,
) -> EpochLog:
    """Raises `Diverged` when an epoch's mean loss is above `worst_loss`."""
    log, schedule, size = EpochLog(start), plan.schedule, program.settings.batch_size
    whole_batch = size >= len(rows)
    shuffler = None
    if plan.shuffle and not whole_batch:
        shuffler = np.random.default_rng([plan.seed, start.clock.step])
    # Short epochs go to the engine several at a time, but never past a possible stop.
    joinable = len(rows) % size == 0 and validation_score is None
    most_together = max(1, _ROWS_TOGETHER // len(rows)) if joinable else 1

    def record(loss: float, state: SGDState) -> None:
        log.steps.append((loss, state.fit(averaged=False)))

    best, idle, curve = np.inf, 0, log.epoch_losses
    while len(curve) < plan.epochs:
        count = min(most_together, plan.epochs - len(curve))
        count = count if plan.tolerance is None else min(count, plan.patience - idle)
        order = np.tile(rows, (count, 1))
        if shuffler:
            shuffler.permuted(order, axis=1, out=order)
        step_losses, log.state = program.run(
            log.state, order.ravel(), schedule.rates, plan.average_from,
            record if plan.record_steps else None,
        )  # fmt: skip
        for loss in _epoch_means(step_losses.reshape(count, -1), size, len(rows)):
            curve.append(loss)
            if not loss <= worst_loss or (
                whole_batch and can_diverge(program) and _keeps_rising(curve)
            ):
                raise Diverged(len(curve))
            if plan.tolerance is not None:
                loss = -validation_score(log.fit(plan)) if validation_score else loss
                idle, best = idle + 1 if loss > best - plan.tolerance else 0, min(best, loss)
        if not np.isfinite(log.state.slots).all():
            raise Diverged(len(curve))
        if idle >= plan.patience:
            if schedule.kind != "adaptive" or schedule.first <= _SLOWEST_ADAPTIVE_RATE:
                log.settled = True
                break
            schedule, idle = replace(schedule, first=schedule.first / 5), 0
    return log


def _epoch_means(step_losses: np.ndarray, batch_size: int, rows: int) -> list[float]:
    """An epoch's last batch may be short."""
    missing = -rows % batch_size
    with np.errstate(all="ignore"):
        totals = step_losses.sum(axis=1) * batch_size - step_losses[:, -1] * missing
    return (totals / rows).tolist()


def can_diverge(program: SGDProgram) -> bool:
    return program.settings.objective.loss in _UNSTABLE


def _keeps_rising(curve: list[float]) -> bool:
    """Whole-batch steps at a stable rate never do."""
    if len(curve) < 4 or curve[-1] <= curve[0]:
        return False
    rises = np.diff(curve[-4:])
    return bool(1e-4 * curve[-1] < rises[0] < rises[1] < rises[2])


def stable_rate(data: Data) -> float:
    """A rate at which no row's step overshoots, for any of the losses."""
    design = data.design
    squares = np.einsum("ij,ij->i", design.dense, design.dense, dtype=np.float64) + 1
    if design.sparse is not None:
        squares += design.csr.astype(np.float64).power(2).sum(axis=1)
    return 0.5 / float(data.weighted(squares).max())

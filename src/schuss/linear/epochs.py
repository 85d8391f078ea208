"""Epochs of gradient descent, with scikit-learn's schedules and stopping rule."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace

import numpy as np

from schuss.engine import losses
from schuss.linear.descent import Descent, Progress
from schuss.linear.design import Design
from schuss.linear.problem import Fit

# The slope of these losses grows without bound, so too long a step makes the next one longer.
_UNSTABLE = (losses.SQUARED, losses.SQUARED_EPSILON_INSENSITIVE, losses.SQUARED_HINGE)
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
class Plan:
    schedule: Schedule
    epochs: int
    tolerance: float | None  # an epoch must gain this much ...
    patience: int  # ... at least once in this many
    shuffle: bool
    seed: int
    average_from: int
    record_steps: bool


@dataclass
class History:
    progress: Progress
    epoch_losses: list[float] = field(default_factory=list)
    steps: list[tuple[float, Fit]] = field(default_factory=list)  # loss before, parameters after
    settled: bool = False

    def fit(self, plan: Plan) -> Fit:
        averaged = 0 < plan.average_from <= self.progress.clock.step
        converged = self.settled or plan.tolerance is None
        return replace(
            self.progress.fit(averaged), iterations=len(self.epoch_losses), converged=converged
        )


def run_epochs(
    descent: Descent,
    start: Progress,
    rows: np.ndarray,
    plan: Plan,
    worst_loss: float,
    validation_score: Callable[[Fit], float] | None = None,
) -> History:
    """Raises `Diverged` when an epoch's mean loss is above `worst_loss`."""
    history, schedule = History(start), plan.schedule
    whole_batch = descent.recipe.batch_size >= len(rows)
    shuffler = None
    if plan.shuffle and not whole_batch:
        shuffler = np.random.default_rng([plan.seed, start.clock.step])

    def record(loss: float, progress: Progress) -> None:
        history.steps.append((loss, progress.fit(averaged=False)))

    best, idle = np.inf, 0
    for epoch in range(1, plan.epochs + 1):
        if shuffler:
            shuffler.shuffle(rows)
        before = history.progress
        loss, history.progress = descent.run(
            before, rows, schedule.rates, plan.average_from, record if plan.record_steps else None
        )
        history.epoch_losses.append(loss)
        if not (loss <= worst_loss and np.isfinite(history.progress.slots).all()):
            raise Diverged(epoch)
        if whole_batch and can_diverge(descent) and _keeps_rising(history.epoch_losses):
            raise Diverged(epoch)
        if plan.tolerance is None:
            continue
        if validation_score:
            loss = -validation_score(history.fit(plan))
        else:
            loss += descent.recipe.penalty.value(before.slots[0, :-1].astype(np.float64))
        idle, best = idle + 1 if loss > best - plan.tolerance else 0, min(best, loss)
        if idle >= plan.patience:
            if schedule.kind != "adaptive" or schedule.first <= _SLOWEST_ADAPTIVE_RATE:
                history.settled = True
                break
            schedule, idle = replace(schedule, first=schedule.first / 5), 0
    return history


def can_diverge(descent: Descent) -> bool:
    return descent.recipe.objective.loss in _UNSTABLE


def _keeps_rising(losses: list[float]) -> bool:
    """Whole-batch steps at a stable rate never do."""
    recent = np.array(losses[-4:])
    rising = len(recent) == 4 and (recent[1:] > recent[:-1] * 1.0001).all()
    return bool(rising and recent[-1] > losses[0] and (np.diff(recent, 2) > 0).all())


def stable_rate(design: Design, weights: np.ndarray | None) -> float:
    """A rate at which no row's step overshoots, for any of the losses."""
    squares = np.einsum("ij,ij->i", design.dense, design.dense, dtype=np.float64) + 1
    if design.sparse is not None:
        squares += design.csr.astype(np.float64).power(2).sum(axis=1)
    return 0.5 / float((squares if weights is None else squares * weights).max())

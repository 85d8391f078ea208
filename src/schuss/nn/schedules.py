"""Learning rates that change with the step, under Keras's names."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from schuss.errors import SchussError
from schuss.nn.arguments import number
from schuss.nn.registry import Configurable

Steps = Any  # one step, counted from 0, or an array of them


class LearningRateSchedule(Configurable):
    """Subclass this with a `__call__(step)` that gives the rate of one step, counted from 0."""

    def __call__(self, step: Steps) -> Any:
        raise NotImplementedError(f"{type(self).__name__} must define __call__(self, step).")

    def rates(self, first_step: int, count: int) -> np.ndarray:
        """The rates of `count` steps in a row, as float64."""
        if type(self).__call__.__module__ == __name__:  # ours take many steps at once
            rates = self(np.arange(first_step, first_step + count))
        else:
            rates = [self(step) for step in range(first_step, first_step + count)]
        rates = np.asarray(rates, dtype=np.float64)
        if len(bad := np.flatnonzero(~np.isfinite(rates) | (rates < 0))):
            raise SchussError(
                f"{type(self).__name__} gives a learning rate of {rates[bad[0]]} at step "
                f"{first_step + bad[0]}. Rates must be finite and not negative."
            )
        return rates


class UnsavedSchedule(LearningRateSchedule):
    """Stands in a model file for a user's own schedule, since the file holds no code."""

    def __call__(self, step: Steps) -> Any:
        raise SchussError(
            "This network was trained with a schedule of your own, which its file does not hold. "
            "To train on, set model.optimizer.learning_rate to that schedule."
        )


class _DecayByPeriods(LearningRateSchedule):
    def __init__(
        self,
        initial_learning_rate: float,
        decay_steps: int,
        decay_rate: float,
        staircase: bool = False,
        name: str | None = None,
    ) -> None:
        self.initial_learning_rate = initial_learning_rate
        self.decay_steps = number("decay_steps", decay_steps, positive=True)
        self.decay_rate = decay_rate
        self.staircase = staircase

    def _periods(self, step: Steps) -> Any:
        periods = step / self.decay_steps
        return np.floor(periods) if self.staircase else periods


class ExponentialDecay(_DecayByPeriods):
    """The rate is multiplied by `decay_rate` in every `decay_steps` steps."""

    def __call__(self, step: Steps) -> Any:
        return self.initial_learning_rate * self.decay_rate ** self._periods(step)


class InverseTimeDecay(_DecayByPeriods):
    """The first rate, divided by 1 + decay_rate * step / decay_steps."""

    def __call__(self, step: Steps) -> Any:
        return self.initial_learning_rate / (1 + self.decay_rate * self._periods(step))


class PiecewiseConstantDecay(LearningRateSchedule):
    """`values[i]` up to and including step `boundaries[i]`, and then the last value."""

    def __init__(
        self, boundaries: Sequence[int], values: Sequence[float], name: str | None = None
    ) -> None:
        if len(values) != len(boundaries) + 1 or np.any(np.diff(boundaries) < 0):
            raise SchussError(
                "PiecewiseConstantDecay needs rising boundaries and one more value than "
                f"boundaries, but got {boundaries} and {values}."
            )
        self.boundaries = boundaries
        self.values = values

    def __call__(self, step: Steps) -> Any:
        return np.take(self.values, np.searchsorted(self.boundaries, step))


class PolynomialDecay(LearningRateSchedule):
    """From the first rate to the last in `decay_steps`. With `cycle`, the horizon then moves on."""

    def __init__(
        self,
        initial_learning_rate: float,
        decay_steps: int,
        end_learning_rate: float = 0.0001,
        power: float = 1.0,
        cycle: bool = False,
        name: str | None = None,
    ) -> None:
        self.initial_learning_rate = initial_learning_rate
        self.decay_steps = number("decay_steps", decay_steps, positive=True)
        self.end_learning_rate = end_learning_rate
        self.power = power
        self.cycle = cycle

    def __call__(self, step: Steps) -> Any:
        periods = step / self.decay_steps
        done = periods / np.maximum(np.ceil(periods), 1) if self.cycle else np.minimum(periods, 1)
        fall = self.initial_learning_rate - self.end_learning_rate
        return self.end_learning_rate + fall * (1 - done) ** self.power


class CosineDecay(LearningRateSchedule):
    """An optional straight rise to `warmup_target`, then half a cosine down to `alpha` of that."""

    def __init__(
        self,
        initial_learning_rate: float,
        decay_steps: int,
        alpha: float = 0.0,
        name: str | None = None,
        warmup_target: float | None = None,
        warmup_steps: int = 0,
    ) -> None:
        if warmup_steps and warmup_target is None:
            raise SchussError("warmup_steps needs a warmup_target: the rate to rise to.")
        self.initial_learning_rate = initial_learning_rate
        self.decay_steps = number("decay_steps", decay_steps, positive=True)
        self.alpha = alpha
        self.warmup_target = warmup_target
        self.warmup_steps = warmup_steps

    def __call__(self, step: Steps) -> Any:
        first = self.initial_learning_rate
        peak = first if self.warmup_target is None else self.warmup_target
        rising = first + (peak - first) * step / (self.warmup_steps or 1)
        done = np.minimum((step - self.warmup_steps) / self.decay_steps, 1)
        falling = peak * (self.alpha + (1 - self.alpha) * (1 + np.cos(np.pi * done)) / 2)
        return np.where(step < self.warmup_steps, rising, falling)[()]

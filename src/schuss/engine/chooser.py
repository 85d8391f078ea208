"""Find the fastest plan by timing them on the run's own steps.

The best way to divide work depends on whether the cores share a cache, and on what else is running,
and both can change during a run. Every plan gives the same bits, so switching is safe.
"""

from collections.abc import Callable
from functools import cached_property

from schuss.engine.plan import Plan
from schuss.engine.stages import Strategy

# Python gets control this often, for Ctrl-C and for progress.
SECONDS_PER_CALL = 0.1
TRIAL_SECONDS = 0.0015
SLICES_BEFORE_TRIALS = 40
# The share of time that trials of slower plans may waste.
MOST_WASTE = 0.01


class Chooser:
    def __init__(
        self, make: Callable[[Strategy], Plan], strategies: list[Strategy], seconds_per_slice: float
    ) -> None:
        self.make, self.strategies = make, strategies
        self.until_trials = max(10 * TRIAL_SECONDS, SLICES_BEFORE_TRIALS * seconds_per_slice)
        self.trials: list[tuple[float, float]] = []  # the speed and the length of each so far

    @cached_property
    def best(self) -> Plan:
        return self.make(self.strategies[0])

    @cached_property
    def serial(self) -> Plan:
        return self.make(self.strategies[-1])

    @cached_property
    def plans(self) -> list[Plan]:
        plans = [self.best]
        for plan in map(self.make, dict.fromkeys(self.strategies[1:])):
            if not any(map(plan.is_like, plans)):
                plans.append(plan)
        return plans

    def next(self) -> tuple[Plan, list[float]]:
        """The plan to run now, and for how many seconds in each of one or two calls.

        A trial has two: the first moves the data to the cores that now need it, and the second is
        timed.
        """
        if len(self.strategies) == 1 or (self.until_trials <= 0 and len(self.plans) == 1):
            return self.best, [SECONDS_PER_CALL]
        if self.until_trials > 0:
            return self.best, [min(SECONDS_PER_CALL, self.until_trials + TRIAL_SECONDS)]
        return self.plans[len(self.trials)], [TRIAL_SECONDS / 4, TRIAL_SECONDS]

    def record(self, speed: float, seconds: float) -> None:
        if self.until_trials > 0:
            self.until_trials -= seconds
            return
        self.trials.append((speed, seconds))
        if len(self.trials) == len(self.plans):
            fastest = max(self.trials)
            self.best = self.plans[self.trials.index(fastest)]
            wasted = sum(seconds * (1 - speed / fastest[0]) for speed, seconds in self.trials)
            self.until_trials, self.trials = max(SECONDS_PER_CALL, wasted / MOST_WASTE), []

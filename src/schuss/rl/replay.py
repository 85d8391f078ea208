"""The latest steps that an agent took, to learn from again and again."""

from typing import Any, NamedTuple

import numpy as np


class Sample(NamedTuple):
    """An action is worth its `rewards`, plus `discounts` times the value of what comes `later`."""

    observations: np.ndarray
    actions: np.ndarray
    rewards: np.ndarray
    discounts: np.ndarray
    later: np.ndarray


class Replay:
    def __init__(self, capacity: int, width: int) -> None:
        self.capacity, self.added = capacity, 0
        self.before, self.after = np.zeros((2, capacity, width), np.float32)
        self.actions, self.rewards = np.zeros((2, capacity), np.float32)
        self.terminated, self.truncated = np.zeros((2, capacity), bool)

    def add(
        self, before: Any, action: int, reward: float, after: Any, terminated: bool, truncated: bool
    ) -> None:
        at = self.added % self.capacity
        self.before[at], self.actions[at], self.rewards[at] = before, action, reward
        self.after[at], self.terminated[at], self.truncated[at] = after, terminated, truncated
        self.added += 1

    def sample(self, count: int, lookahead: int, gamma: float, rng: np.random.Generator) -> Sample:
        """Runs of up to `lookahead` steps of one episode.

        Nothing follows a termination. A truncation only stopped the clock, so the value of its
        last observation still counts.
        """
        last = first = rng.integers(min(self.added, self.capacity), size=count)
        newest = (self.added - 1) % self.capacity
        rewards, discounts = self.rewards[first], np.full(count, gamma, np.float32)
        for _ in range(lookahead - 1):
            goes_on = ~(self.terminated[last] | self.truncated[last]) & (last != newest)
            last = (last + goes_on) % self.capacity
            rewards += goes_on * discounts * self.rewards[last]
            discounts[goes_on] *= gamma
        discounts *= ~self.terminated[last]
        before, later = self.before.take(first, axis=0), self.after.take(last, axis=0)
        return Sample(before, self.actions[first], rewards, discounts, later)

"""What fitting learns about a number. Fitting sees the training rows through this alone.

A distribution is distinct values with their counts, so those of two chunks add up to that of
both, and the order of the rows leaves no trace in any statistic.
"""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from schuss.features.lookups import changes

# Values closer than this, relative to their size, differ by rounding alone.
_ROUNDING = 8 * np.finfo(np.float64).eps
_SMALLEST_SPREAD = 1e-100


@dataclass(frozen=True)
class Distribution:
    values: np.ndarray  # distinct and rising
    ranks: np.ndarray  # how many rows hold each value or a lower one
    gaps: int

    @classmethod
    def of(cls, numbers: np.ndarray) -> Self:
        ordered = np.sort(numbers)
        count = int(ordered.searchsorted(np.nan))  # gaps sort last
        firsts = np.flatnonzero(changes(ordered[:count]))
        return cls(ordered[firsts] + 0.0, np.append(firsts, count)[1:], len(numbers) - count)

    def __add__(self, other: "Distribution") -> "Distribution":
        values = np.concatenate([self.values, other.values])
        order = values.argsort(kind="stable")  # which merges two rising runs in one sweep
        values, reached = values[order], np.concatenate([self.counts, other.counts])[order].cumsum()
        is_last = changes(values[::-1])[::-1]
        return Distribution(values[is_last], reached[is_last], self.gaps + other.gaps)

    @property
    def count(self) -> int:
        return int(self.ranks[-1]) if len(self.ranks) else 0

    @property
    def counts(self) -> np.ndarray:
        return np.diff(self.ranks, prepend=0)

    @property
    def is_constant(self) -> bool:
        return not self.count or self._is_negligible(self.values[-1] - self.values[0])

    @cached_property
    def median(self) -> float:
        return float(self.quantiles([0.5])[0])

    @property
    def mean(self) -> float:
        return self.median + self._average(self.values - self.median)

    @property
    def deviation(self) -> float:
        return math.sqrt(self._average((self.values - self.mean) ** 2))

    def quantiles(self, shares: np.ndarray | list[float]) -> np.ndarray:
        """As `numpy.quantile` gives them."""
        position = np.asarray(shares) * (self.count - 1)
        lower = self.values[np.searchsorted(self.ranks, np.floor(position), side="right")]
        upper = self.values[np.searchsorted(self.ranks, np.ceil(position), side="right")]
        return lower + (upper - lower) * (position % 1)

    def equal_cuts(self, parts: int) -> tuple[float, ...]:
        """Where each part but the first begins. Ties give fewer parts, never an empty one."""
        if len(self.values) < 2:
            return ()
        places = np.searchsorted(self.ranks, np.arange(1, parts) * self.count // parts, "right")
        return tuple(self.values[np.unique(np.maximum(places, 1))].tolist())

    def typical(self, how: str) -> float:
        """The "median", "mean" or "most_frequent" value; 0 if there are only gaps."""
        if not self.count:
            return 0.0
        if how == "most_frequent":
            return float(self.values[self.counts.argmax()])
        return self.median if how == "median" else self.mean

    def centre_and_scale(self, how: str) -> tuple[float, float]:
        """For "robust", "standard", "minmax" or "none"."""
        if how == "none":
            return 0.0, 1.0
        if self.is_constant:
            return self.typical("median"), 1.0
        span = float(self.values[-1] - self.values[0])
        if how == "minmax":
            return float(self.values[0]), span
        if how == "standard":
            return self.mean, self.deviation
        low, median, high = self.quantiles([0.25, 0.5, 0.75]).tolist()
        # A column that is mostly one value has no interquartile range.
        return median, span / 2 if self._is_negligible(high - low, median) else high - low

    def _average(self, per_value: np.ndarray) -> float:
        return float((per_value * self.counts).sum() / self.count)

    def _is_negligible(self, spread: float, size: float | None = None) -> bool:
        size = self.values[0] if size is None else size
        return bool(spread <= max(_ROUNDING * abs(size), _SMALLEST_SPREAD))

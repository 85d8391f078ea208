"""Fitting features on more training rows than memory holds.

Steps are planned on a random sample, as in memory, but every statistic is merged from all the
rows. Up to a bound on distinct values, the result is exactly that of the table in memory.
"""

import math
from collections import Counter
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache, partial
from typing import TYPE_CHECKING, Any, Protocol, Self, cast

import numpy as np

from schuss.features import ranks
from schuss.features.builder import StepBuilder
from schuss.features.feature import Source
from schuss.features.outliers import inliers, outermost
from schuss.features.statistics import Distribution
from schuss.features.steps import Step, kind_of, needed, run
from schuss.features.vocabulary import Label
from schuss.moments import Moments, moments_of

if TYPE_CHECKING:
    import polars as pl

MOST_VALUES = 2**15  # of a number. Beyond them, its quantiles come from the sample.
MOST_LABELS = 100_000  # of a category. Beyond them, those that the sample lacks are not counted.
_VALUES_IN_ALL, _LABELS_IN_ALL = 2**21, 2**21  # which the columns of a wide table share

Steps = list[tuple[int, Step]]


class AllRows(Protocol):
    def map(self, function: Callable[..., Any], columns: Collection[str], *shared: Any) -> Iterator:
        """`function(frame, *shared)` for each chunk of the training rows."""


@dataclass(frozen=True)
class Summary:
    """Of a number. Add two to merge them."""

    moments: Moments
    gaps: int
    lowest: float
    highest: float
    exact: Distribution | None

    @classmethod
    def of(cls, numbers: np.ndarray, in_detail: bool) -> Self:
        present = numbers[~np.isnan(numbers)]
        ends = float(present.min(initial=math.inf)), float(present.max(initial=-math.inf))
        exact = Distribution.of(numbers) if in_detail else None
        return cls(moments_of(present), len(numbers) - len(present), *ends, exact)

    def __add__(self, other: Self) -> Self:
        return type(self)(
            self.moments + other.moments,
            self.gaps + other.gaps,
            min(self.lowest, other.lowest),
            max(self.highest, other.highest),
            self.exact + other.exact if self.exact and other.exact else None,
        )

    @property
    def count(self) -> int:
        return int(self.moments.weight)

    def within(self, most: int) -> Self:
        return replace(self, exact=None) if self.exact and len(self.exact.values) > most else self


@dataclass(frozen=True)
class Sampled(Distribution):
    """The sample's values and the true extremes, with the gaps, mean and deviation of all rows.

    With `find`, the numbers that a linear model's coefficients depend on are exact too.
    """

    whole: Summary
    find: Callable[[tuple[int, ...]], ranks.Found] | None
    middle: Callable[[], np.ndarray]  # the two values nearest to the median

    @property
    def mean(self) -> float:
        return float(self.whole.moments.mean)

    @property
    def deviation(self) -> float:
        return math.sqrt(self.whole.moments.scatter / self.whole.count)

    def typical(self, how: str) -> float:
        if how != "median" or not self.gaps or self.find is None:
            return super().typical(how)
        lower, upper = self.middle()
        return float(lower + (upper - lower) / 2)

    def equal_cuts(self, parts: int) -> tuple[float, ...]:
        if self.find is None:
            return super().equal_cuts(parts)
        above_lowest = int(self.find((0,)).equal[0])
        places = {max(part * self.whole.count // parts, above_lowest) for part in range(1, parts)}
        return tuple(np.unique(ranks.as_numbers(self.find(tuple(places)).keys)).tolist())


class MergingBuilder(StepBuilder):
    def __init__(self, whole: AllRows, is_exact: bool, *arguments: Any) -> None:
        super().__init__(*arguments)
        self.whole, self.is_exact = whole, is_exact

    def read_ahead(self, sources: Sequence[Source], threads: int) -> None:
        firsts = (self.steps[position] for chain in self.chains(sources) for position in chain)
        self._merge([self.step(op, inputs) for op, inputs, _ in firsts])

    def distribution(self, number: int) -> Distribution:
        if number not in self._distributions:
            self._merge([number])
        return self._distributions[number]

    def counts(self, labels: int) -> dict[Label, int]:
        if labels not in self._counts:
            self._merge([labels])
        return self._counts[labels]

    def inlier_range(self, number: int) -> tuple[float, float] | None:
        """A sample has jumps that the other rows fill, so a pass checks any that it shows."""
        seen, found = self.distribution(number), super().inlier_range(number)
        if found is None or not isinstance(seen, Sampled):
            return found
        ends = np.empty(0)
        for more in self._map(_outermost, [number], number):
            ends = outermost(np.r_[ends, more])
        low, high = inliers(seen.values, ends)[[0, -1]].tolist()
        return None if (low, high) == (ends[0], ends[-1]) else (low, high)

    def _merge(self, positions: list[int]) -> None:
        """One pass, over only the columns that these steps need."""
        if not positions:
            return
        counts = {p: Counter[Label]() for p in positions if kind_of(self.steps, p) == "labels"}
        seen = {
            position: Distribution.of(self.values[position].take(self.rows))
            for position in positions
            if position not in counts
        }
        most_values = min(MOST_VALUES, _VALUES_IN_ALL // (len(seen) or 1))
        most_labels = min(MOST_LABELS, _LABELS_IN_ALL // (len(counts) or 1))
        in_detail = {at: len(sample.values) <= most_values for at, sample in seen.items()}
        summaries: dict[int, Summary] = {}
        bounded: set[int] = set()
        for numbers, labels in self._map(_summarise, positions, in_detail, list(counts)):
            for at, summary in numbers.items():
                merged = summaries[at] + summary if at in summaries else summary
                summaries[at] = merged.within(most_values)
            for position, more in labels.items():
                total = counts[position]
                total.update(
                    {k: more[k] for k in total.keys() & more} if position in bounded else more
                )
                if len(total) > most_labels and position not in bounded:
                    bounded.add(position)
                    sampled = self.values[position].counts(self.rows)
                    counts[position] = Counter({label: total[label] for label in sampled})
        self._counts |= {position: dict(total) for position, total in counts.items()}
        with_gaps = {at: s.count for at, s in summaries.items() if s.gaps and not s.exact}
        middles = cache(partial(self._middles, with_gaps))
        for at, summary in summaries.items():
            self._distributions[at] = summary.exact or self._sampled(at, seen[at], summary, middles)

    def _middles(self, counts: dict[int, int]) -> dict[int, np.ndarray]:
        """Of many numbers in the same few passes."""
        wanted = [((count - 1) // 2, count // 2) for count in counts.values()]
        found = ranks.as_numbers(self._find(list(counts), np.ravel(wanted)).keys)
        return dict(zip(counts, found.reshape(-1, 2), strict=True))

    def _find(self, positions: list[int], wanted: np.ndarray) -> ranks.Found:
        """Equally many ranks of each number."""
        return ranks.keys_at(wanted, partial(self._map, _count, positions, positions))

    def _sampled(
        self, position: int, sample: Distribution, whole: Summary, middles: Callable[[], dict]
    ) -> Sampled:
        def find(wanted: tuple[int, ...]) -> ranks.Found:
            return self._find([position], np.array(wanted))

        seen = sample + Distribution.of(np.array([whole.lowest, whole.highest]))
        exact = cache(find) if self.is_exact else None
        return Sampled(
            seen.values, seen.ranks, whole.gaps, whole, exact, lambda: middles()[position]
        )

    def _map(self, function: Callable[..., Any], positions: list[int], *shared: Any) -> Iterator:
        used = needed(self.steps, positions)
        steps = [pair for pair in enumerate(self.steps) if pair[0] in used]
        return self.whole.map(
            function, [name for name in self.schema if name in used], steps, *shared
        )


def _values(frame: "pl.DataFrame", steps: Steps) -> dict[Any, Any]:
    return run(steps, cast(Any, frame.to_dict()))


def _summarise(
    frame: "pl.DataFrame", steps: Steps, in_detail: dict[int, bool], labels: list[int]
) -> tuple[dict[int, Summary], dict[int, dict[Label, int]]]:
    values = _values(frame, steps)
    numbers = {at: Summary.of(values[at], detailed) for at, detailed in in_detail.items()}
    return numbers, {at: values[at].counts(slice(None)) for at in labels}


def _outermost(frame: "pl.DataFrame", steps: Steps, position: int) -> np.ndarray:
    return outermost(_values(frame, steps)[position])


def _count(
    frame: "pl.DataFrame", steps: Steps, positions: list[int], question: ranks.Question
) -> np.ndarray:
    values, counts = _values(frame, steps), []
    for at, beginnings in zip(
        positions, np.split(question.beginnings, len(positions)), strict=True
    ):
        keys = ranks.as_keys(values[at][~np.isnan(values[at])])
        counts.append(replace(question, beginnings=beginnings).count(keys))
    return np.vstack(counts)

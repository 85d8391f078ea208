"""The bins in which one column's rows are counted, and the changes that two counts show.

The last bin always holds the gaps. `changes` takes the counts of the others.
"""

import math
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar, NamedTuple, Self, get_args

import numpy as np

from schuss.features.dates import show_date
from schuss.features.lookups import LARGEST, Labels, map_labels
from schuss.model.drift.significance import effect, is_fall, is_rise
from schuss.model.drift.time_columns import PERIOD, could_be_times
from schuss.tables.cells import shown

_SHARES = np.array([0, 0.01, 0.05, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 0.95, 0.99, 1])
_MOST_LEVELS, _LONGEST_LEVEL = 1_000, 100


class Change(NamedTuple):
    """A share of the rows that differs from training's, beyond chance."""

    kind: str  # "gaps", "values" or "new_categories"
    rows: str  # ends the sentence "12% of rows ..."
    before: float
    now: float

    @property
    def size(self) -> float:
        return effect(self.before, self.now)

    def __str__(self) -> str:
        subject = "rows" if self.kind == "gaps" else "values"
        return f"{self.now:.0%} of {subject} {self.rows}, against {self.before:.0%} before"


@dataclass(frozen=True)
class Numbers:
    """Bins between quantiles. A value that many rows share has a bin of its own."""

    kind: ClassVar[str] = "numbers"

    quantiles: tuple[float, ...]

    @classmethod
    def fit(cls, values: np.ndarray) -> Self:
        ordered = np.sort(values)
        count = int(ordered.searchsorted(np.nan))  # gaps sort last
        places = np.rint(_SHARES * (count - 1)).astype(np.intp)
        return cls(tuple(ordered[places].tolist()) if count else ())

    @property
    def size(self) -> int:
        return len(self.edges) + 2

    @cached_property
    def _marks(self) -> list[tuple[float, float]]:
        """Each edge with the quantile that it lies beside: just beside, so that a value that was
        rounded to float32 on its way stays in its bin."""
        if not self.quantiles:
            return []
        low, high = self.quantiles[0], self.quantiles[-1]
        spread = self.quantiles[-2] - self.quantiles[1] or high - low or abs(high) or 1.0
        marks = []
        for value, repeats in Counter(self.quantiles).items():
            margin = min(max(1e-5 * abs(value), 1e-9 * spread), 1e-3 * spread)
            if value < high or repeats > 1:
                marks.append((value - margin, value))
            if value == high or repeats > 1:
                marks.append((max(value + margin, math.nextafter(value, math.inf)), value))
        return sorted(marks)

    @cached_property
    def edges(self) -> np.ndarray:
        return np.array([edge for edge, _ in self._marks])

    @cached_property
    def _edges_and_gap(self) -> np.ndarray:
        return np.append(self.edges, np.nan)

    def places(self, values: np.ndarray) -> np.ndarray:
        return self._edges_and_gap.searchsorted(values, side="right")

    def changes(self, before: np.ndarray, now: np.ndarray, chance: float) -> Iterator[Change]:
        """Of the shares below each edge, above it, and in each bin."""
        of, out_of, edges = int(before.sum()), int(now.sum()), len(self.edges)
        old, new = (np.append(counts.cumsum()[:-1], counts[1:-1]) for counts in (before, now))
        # The training row on an edge could count on either side of it.
        rose = is_rise(old + 1, of, new, out_of, chance / (2 * len(old)))
        fell = is_fall(old - 1, of, new, out_of, chance / (2 * len(old)))
        for place in np.flatnonzero(rose | fell).tolist():
            was, share = float(old[place] / of), float(new[place] / out_of)
            if place >= edges:
                yield Change("values", self._within(place - edges), was, share)
            elif rose[place]:
                yield Change("values", f"are {self._below(place)}", was, share)
            else:
                yield Change("values", f"are {self._above(place)}", 1 - was, 1 - share)

    def _below(self, place: int) -> str:
        edge, value = self._marks[place]
        return f"{'at most' if edge > value else 'below'} {_number(value)}"

    def _above(self, place: int) -> str:
        edge, value = self._marks[place]
        return f"{'above' if edge > value else 'at least'} {_number(value)}"

    def _within(self, place: int) -> str:
        if (value := self._marks[place][1]) == self._marks[place + 1][1]:
            return f"are {_number(value)}"
        return f"are {self._above(place)} and {self._below(place + 1)}"

    @classmethod
    def from_state(cls, state: dict[str, Any]) -> Self:
        if len(state["quantiles"]) not in (0, len(_SHARES)):
            raise ValueError("the profile has the wrong number of quantiles")
        return cls(_rising(state["quantiles"]))


@dataclass(frozen=True)
class Clock:
    """A column that moves forward with time. Only a move backward, or in scale, is a change."""

    kind: ClassVar[str] = "clock"
    size: ClassVar[int] = 4

    first: float
    last: float
    dated: bool  # whether those are microseconds since 1970

    def places(self, values: np.ndarray) -> np.ndarray:
        # Seconds that became milliseconds are not time passing.
        has_scale = could_be_times(self.first, self.last) and not self.dated
        edges = [self.first, 5 * self.last if has_scale else np.inf, np.nan]
        return np.searchsorted(edges, values, side="right")

    def changes(self, before: np.ndarray, now: np.ndarray, chance: float) -> Iterator[Change]:
        of, out_of = int(before.sum()), int(now.sum())
        early, _, huge = is_rise(before + 1, of, now, out_of, chance / 2)
        if early:
            start = show_date(self.first) if self.dated else _number(self.first)
            yield Change("values", f"come before {start}", 0.0, float(now[0] / out_of))
        if huge:
            yield Change("values", "are over 5 times too large", 0.0, float(now[2] / out_of))

    @classmethod
    def from_state(cls, state: dict[str, Any]) -> Self:
        first, last = _rising([state["first"], state["last"]])
        if state["dated"] and max(abs(first), abs(last)) >= 2**62:
            raise ValueError("the profile has a date that is out of range")
        return cls(first, last, bool(state["dated"]))


@dataclass(frozen=True)
class Calendar:
    """A part of the calendar, such as the month. Its values may come in any shares."""

    kind: ClassVar[str] = "calendar"
    size: ClassVar[int] = 3  # values that can be, values that cannot, and gaps

    highest: float | None = None  # of numbers, which must then be whole and not negative
    cycle: tuple[str, ...] = ()  # all the labels that there are, if training had them
    periods: bool = False  # whether labels must read as periods, such as 2024-Q1

    def places(self, values: np.ndarray | Labels) -> np.ndarray:
        if isinstance(values, Labels):
            return map_labels(values, self._place, np.intp)
        if self.highest is None:
            return 2 * np.isnan(values)
        is_odd = (values < 0) | (values > self.highest) | (values != np.rint(values))
        return is_odd.astype(np.intp) + np.isnan(values)

    def _place(self, label: str | None) -> int:
        if label is None:
            return 2
        if self.cycle:
            return label not in self.cycle
        return self.periods and not PERIOD.fullmatch(label)

    def changes(self, before: np.ndarray, now: np.ndarray, chance: float) -> Iterator[Change]:
        of, out_of = int(before.sum()), int(now.sum())
        if is_rise(before[1] + 1, of, now[1], out_of, chance):
            shares = float(before[1] / of), float(now[1] / out_of)
            if self.highest is None:
                yield Change("new_categories", "are new categories", *shares)
            else:
                yield Change("values", f"are not among 0, 1 ... {_number(self.highest)}", *shares)

    @classmethod
    def from_state(cls, state: dict[str, Any]) -> Self:
        highest = None if state["highest"] is None else _rising([state["highest"]])[0]
        return cls(highest, tuple(map(str, state["cycle"])), bool(state["periods"]))


@dataclass(frozen=True)
class Categories:
    """A bin for each level that enough training rows held, commonest first, and one for others."""

    kind: ClassVar[str] = "categories"

    levels: tuple[str, ...]
    min_count: int  # rows that a level needed to be listed
    common_levels: int  # how many of them would be listed with two rows less

    @classmethod
    def fit(cls, labels: Labels, fewest: int = 1) -> Self:
        counts = labels.counts(slice(None))
        named = sorted(
            (-count, label)
            for label, count in counts.items()
            if label is not None and count >= fewest and len(label) <= _LONGEST_LEVEL
        )
        if len(named) > _MOST_LEVELS:
            fewest = 1 - named[_MOST_LEVELS][0]
        levels = tuple(label for count, label in named if -count >= fewest)
        return cls(levels, fewest, sum(counts[level] >= fewest + 2 for level in levels))

    @property
    def size(self) -> int:
        return len(self.levels) + 2

    @cached_property
    def _places(self) -> dict[str | None, int]:
        return {**{level: at for at, level in enumerate(self.levels)}, None: len(self.levels) + 1}

    def places(self, values: Labels) -> np.ndarray:
        return map_labels(values, lambda label: self._places.get(label, len(self.levels)), np.intp)

    def others(self, values: Labels) -> dict[str, int]:
        """The rows of each label that is not listed."""
        counts = values.counts(slice(None))
        return {label: counts[label] for label in counts if label and label not in self._places}

    def changes(self, before: np.ndarray, now: np.ndarray, chance: float) -> Iterator[Change]:
        of, out_of, chance = int(before.sum()), int(now.sum()), chance / 3
        # Rows of rare levels show how often a fresh row has a level that training missed (Good
        # and Turing). Counting those seen twice too allows for the error of that estimate.
        rare = before[self.common_levels :].sum()
        if is_rise(rare, of, now[-1], out_of, chance) and effect(rare / of, now[-1] / out_of):
            shares = float(before[-1] / of), float(now[-1] / out_of)
            yield Change("new_categories", "are new or rare categories", *shares)
        old, new, chance = before[:-1], now[:-1], chance / max(len(self.levels), 1)
        # A level is listed for having `min_count` rows, so those rows are no evidence of its share.
        for moved in (
            is_rise(old, of, new, out_of, chance),
            is_fall(old - self.min_count, of, new, out_of, chance),
        ):
            if moved.any():  # together, since many small levels can make one large change
                places = np.flatnonzero(moved)
                places = places[np.argsort(-np.abs(new / out_of - old / of)[places], kind="stable")]
                named = either([self.levels[place] for place in places])
                shares = float(old[moved].sum() / of), float(new[moved].sum() / out_of)
                yield Change("values", f"are {named}", *shares)

    @classmethod
    def from_state(cls, state: dict[str, Any]) -> Self:
        levels, fewest, common = tuple(state["levels"]), state["min_count"], state["common_levels"]
        are_names = all(isinstance(level, str) for level in levels)
        if not (are_names and len(set(levels)) == len(levels) >= common >= 0 < fewest < 2**31):
            raise ValueError("the profile's categories are not distinct names")
        return cls(levels, int(fewest), int(common))


Bins = Numbers | Clock | Calendar | Categories  # the fields of each are its keys in the model file
KINDS: dict[str, type[Bins]] = {each.kind: each for each in get_args(Bins)}


def largest_change(
    bins: Bins, before: np.ndarray, now: np.ndarray, chance: float, bar: float = 1.0
) -> Change | None:
    """Of the gaps and the values, if any is both beyond `chance` and large enough to matter."""
    of, out_of, changes = int(before.sum()), int(now.sum()), []
    if not (of and out_of):
        return None
    gaps = before[-1], of, now[-1], out_of, chance / 10
    if (before[-1] or now[-1]) and (is_rise(*gaps) or is_fall(*gaps)):
        changes.append(Change("gaps", "are empty", float(before[-1] / of), float(now[-1] / out_of)))
    if before[-1] < of and now[-1] < out_of:
        changes += bins.changes(before[:-1], now[:-1], 0.8 * chance)
    changes = [change for change in changes if effect(change.before, change.now, bar)]
    # New categories also explain why the old ones became rarer.
    return max(changes, key=lambda c: (c.kind == "new_categories", c.size), default=None)


def either(labels: list[str]) -> str:
    """Such as "'a', 'b', 'c' or 5 others"."""
    names = [*map(shown, labels[:3] if len(labels) > 4 else labels)]
    if len(names) < len(labels):
        names.append(f"{len(labels) - len(names):,} others")
    return " or ".join(filter(None, [", ".join(names[:-1]), names[-1]]))


def _number(value: float) -> str:
    return f"{value:.0f}" if 1e3 <= abs(value) < 1e15 and value % 1 == 0 else f"{value:.5g}"


def _rising(state: list[Any]) -> tuple[float, ...]:
    values = tuple(map(float, state))
    if not all(abs(value) <= LARGEST for value in values) or list(values) != sorted(values):
        raise ValueError("the profile's quantiles are not finite and in order")
    return values
